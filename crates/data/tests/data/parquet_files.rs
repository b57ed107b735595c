//! Parquet's types and structure, in and out.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use harmonium_data::Dataset;
use parquet::data_type::{ByteArrayType, DataType, FixedLenByteArrayType, FloatType, Int32Type, Int64Type};
use parquet::file::metadata::KeyValue;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;

use crate::support::*;

type Group<'a> = SerializedRowGroupWriter<'a, Vec<u8>>;

/// A file of these fields, in which pandas has marked the column `grade` as one of categories.
fn file(fields: &str, fill: impl FnOnce(&mut Group)) -> Vec<u8> {
    let schema = Arc::new(parse_message_type(&format!("message schema {{ {fields} }}")).unwrap());
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Default::default()).unwrap();
    let marks = r#"{"columns": [{"name": "grade", "pandas_type": "categorical"}]}"#;
    writer.append_key_value_metadata(KeyValue::new("pandas".into(), marks.to_owned()));
    let mut group = writer.next_row_group().unwrap();
    fill(&mut group);
    group.close().unwrap();
    writer.into_inner().unwrap()
}

/// `levels` are those of definition and of repetition.
fn add<T: DataType>(group: &mut Group, values: &[T::T], levels: [&[i16]; 2]) {
    let [definitions, repetitions] = levels.map(|own| Some(own).filter(|own| !own.is_empty()));
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<T>().write_batch(values, definitions, repetitions).unwrap();
    column.close().unwrap();
}

const REQUIRED: [&[i16]; 2] = [&[], &[]];

fn typed() -> Vec<u8> {
    let fields = "optional binary country (STRING); required binary zip (STRING); required int32 grade; \
        optional int32 price (DECIMAL(6, 2)); required int32 day (DATE); required fixed_len_byte_array(16) token (UUID); \
        required group vector (LIST) { repeated group list { optional float element; } } \
        required group tags (LIST) { repeated group list { required binary element (STRING); } }";
    file(fields, |group| {
        add::<ByteArrayType>(group, &["NA", "Peru", "Peru"].map(Into::into), [&[1, 1, 0, 1], &[]]);
        add::<ByteArrayType>(group, &["10001", "94110", "10001", "94110"].map(Into::into), REQUIRED);
        add::<Int32Type>(group, &[10, 30, 30, 20], REQUIRED);
        add::<Int32Type>(group, &[150, 275, -125], [&[1, 0, 1, 1], &[]]);
        add::<Int32Type>(group, &[18_628; 4], REQUIRED);
        add::<FixedLenByteArrayType>(group, &[0xfe, 1, 2, 3].map(|byte| vec![byte; 16].into()), REQUIRED);
        add::<FloatType>(group, &[0.5, 2.0, 1.5, 4.0, 2.5, 3.5, 6.0], [&[2, 2, 2, 2, 2, 1, 2, 2], &[0, 1].repeat(4)]);
        add::<ByteArrayType>(group, &["a", "b", "c", "a"].map(Into::into), [&[1, 1, 0, 1, 1], &[0, 1, 0, 0, 0]]);
    })
}

/// The schema and the rows, as the library prints them.
fn printed(path: &Path) -> (String, Vec<String>) {
    let reader = SerializedFileReader::new(File::open(path).unwrap()).unwrap();
    let schema = format!("{:?}", reader.metadata().file_metadata().schema().get_fields());
    (schema, reader.get_row_iter(None).unwrap().map(|row| row.unwrap().to_string()).collect())
}

#[test]
fn the_files_types_decide() {
    let data = read("t.parquet", typed());
    assert_eq!(data.schema.header(), ["country", "zip", "grade", "price", "day", "vector[0]", "vector[1]"]);
    assert_eq!(readings(&data)[..4], ["categorical", "categorical", "categorical", "numeric"]);
    assert_eq!(shown(&data)[0], "NA|10001|10|1.5|2021-01-01|0.5|2");
    let text = written("t.tsv", |path| data.write_subset(path, &[0]));
    assert!(text.contains("1.50\t2021-01-01\tfefefefe-fefe-fefe-fefe-fefefefefefe\t0.5\t2\t"), "{text}");
}

#[test]
fn a_table_comes_back_with_its_schema_and_only_its_gaps_changed() {
    let scratch = Scratch::new();
    scratch.put("t.parquet", typed());
    let data = scratch.read("t.parquet", &options!()).unwrap();
    data.write_completed(&scratch.path("c.parquet"), &[constant(&data, 0.0)]).unwrap();
    let (schema, mut rows) = printed(&scratch.path("t.parquet"));
    rows[1] = rows[1].replace("price: null", "price: 1.00");
    rows[2] = rows[2].replace("country: null", "country: \"NA\"").replace("[2.5, null]", "[2.5, 4.0]");
    assert_eq!(printed(&scratch.path("c.parquet")), (schema, rows));
    assert_eq!(readings(&scratch.read("c.parquet", &options!()).unwrap()), readings(&data));
    assert_eq!(data.extension(), "parquet");
}

#[test]
fn categories_keep_their_order_and_those_that_no_row_has() {
    let scratch = Scratch::new();
    let grades = ["low", "medium", "high", "high"].repeat(50);
    let table = file("optional binary grade (STRING); required int32 x;", |group| {
        let grades = Vec::from_iter(grades.iter().map(|&grade| grade.into()));
        add::<ByteArrayType>(group, &grades, [&[[1].repeat(200), vec![0]].concat(), &[]]);
        add::<Int32Type>(group, &Vec::from_iter((0..201).map(|row| row % 7)), REQUIRED);
    });
    scratch.put("t.parquet", table);
    let data = scratch.read("t.parquet", &options!()).unwrap();
    let rows = Vec::from_iter((0..201).rev().filter(|row| row % 4 != 1));
    data.write_subset(&scratch.path("s.parquet"), &rows).unwrap();

    let all = printed(&scratch.path("t.parquet")).1;
    assert_eq!(printed(&scratch.path("s.parquet")).1, Vec::from_iter(rows.iter().map(|&row| all[row].clone())));
    let reader = SerializedFileReader::new(File::open(scratch.path("s.parquet")).unwrap()).unwrap();
    let dictionary = reader.get_row_group(0).unwrap().get_column_page_reader(0).unwrap().next().unwrap().unwrap();
    assert_eq!(dictionary.buffer()[..], *b"\x03\0\0\0low\x06\0\0\0medium\x04\0\0\0high");
}

#[test]
fn text_becomes_parquet_with_its_codes_intact() {
    let scratch = Scratch::new();
    let data = read("t.csv", "code;size;day\n007;1,5;2021-01-01\n012;;2021-01-02\n007;2,5;2021-01-03\n");
    data.write_completed(&scratch.path("c.parquet"), &[constant(&data, 0.0)]).unwrap();
    assert_eq!(printed(&scratch.path("c.parquet")).1[1], "{code: \"012\", size: 2.0, day: 2021-01-02}");
}

#[test]
fn a_time_that_is_modelled_as_a_number_is_its_stored_count() {
    let bytes = file("optional int64 at (TIME(NANOS, false));", |group| {
        add::<Int64Type>(group, &[1_000_000_000, 3_000_000_000], [&[1, 0, 1], &[]]);
    });
    let data = read_with("t.parquet", bytes, &options!("column": ["at=numeric"])).unwrap();
    assert_eq!(shown(&data), ["1000000000", "", "3000000000"]);
    let scratch = Scratch::new();
    data.write_completed(&scratch.path("c.parquet"), &[constant(&data, 0.0)]).unwrap();
    let completed = scratch.read_as("c.parquet", &data.schema).unwrap();
    assert_eq!(written("c.csv", |path| completed.write_subset(path, &[1])), "at\n00:00:02\n");
}

fn words(words: &[&str]) -> Vec<u8> {
    let values = Vec::from_iter(words.iter().map(|&word| word.into()));
    file("required binary colour (STRING);", |group| add::<ByteArrayType>(group, &values, REQUIRED))
}

#[test]
fn partition_folders_are_columns() {
    let scratch = Scratch::new();
    for folder in ["site=a%20b/year=2020", "site=NA/year=2021", "site=__HIVE_DEFAULT_PARTITION__/year=2020"] {
        scratch.put(&format!("in/{folder}/part-0.parquet"), words(&["red", "blue"]));
    }
    let data = scratch.read("in", &options!()).unwrap();
    assert_eq!(data.schema.header(), ["colour", "site", "year"]);
    assert_eq!(Vec::from_iter(shown(&data).into_iter().step_by(2)), ["red|NA|2021", "red||2020", "red|a b|2020"]);
}

#[test]
fn streamed_data_has_the_categories_that_its_sample_lacks() {
    // Rows this wide make the sample a small share of them.
    const ROWS: usize = 2000;
    const LENGTH: usize = 4000;
    let fields = "required binary colour (STRING); repeated int32 bits;";
    let colour = |row| if row == ROWS - 2 { "rare" } else { ["red", "blue"][row % 2] };
    let scratch = Scratch::new();
    let bytes = file(fields, |group| {
        add::<ByteArrayType>(group, &Vec::from_iter((0..ROWS).map(|row| colour(row).into())), REQUIRED);
        let repetitions = Vec::from_iter((0..ROWS * LENGTH).map(|at| i16::from(at % LENGTH > 0)));
        add::<Int32Type>(group, &vec![0; ROWS * LENGTH], [&vec![1; ROWS * LENGTH], &repetitions]);
    });
    fs::write(scratch.path("t.parquet"), bytes).unwrap();
    let data: Dataset = scratch.read("t.parquet", &options!("window": 100)).unwrap();
    assert!(data.rows.len() < ROWS / 2);
    assert_eq!(data.schema.colour_names(0, 0), ["blue", "rare", "red", "(other)"]);
}
