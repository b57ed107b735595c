//! Tables as people and programs save them.

use crate::support::*;

const CLEAN: &str = "name,height,smoker,city\nAnn,1.62,yes,Zürich\nBob,-1.8,no,Oslo\nCy,1700.5,no,Zürich\n\
                     Di,1.55,yes,Oslo\nEd,1.9,no,Oslo\n";

#[track_caller]
fn assert_like_clean(name: &str, content: impl AsRef<[u8]>) {
    let data = read(name, content);
    let clean = read("t.csv", CLEAN);
    assert_eq!((shown(&data), data.schema.header()), (shown(&clean), clean.schema.header()));
    assert_eq!(data.rows, clean.rows);
}

fn each_line(change: impl Fn(&str) -> String) -> String {
    CLEAN.lines().map(|line| change(line) + "\n").collect()
}

#[test]
fn the_clean_table() {
    assert_eq!(shown(&read("t.csv", CLEAN))[..2], ["1.62|yes|Zürich", "-1.8|no|Oslo"]);
}

#[test]
fn line_ends_and_encodings() {
    assert_like_clean("t.csv", CLEAN.replace('\n', "\r\n"));
    assert_like_clean("t.csv", CLEAN.replace('\n', "\r"));
    assert_like_clean("T.CSV", CLEAN.trim_end());
    let marked = format!("\u{feff}{CLEAN}");
    assert_like_clean("t.csv", &marked);
    assert_like_clean("t.csv", marked.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
    assert_like_clean("t.txt", marked.replace(',', "\t").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
}

#[test]
fn an_unmarked_encoding_is_detected_or_named() {
    let latin: Vec<u8> = CLEAN.chars().map(|letter| letter as u8).collect();
    assert_like_clean("t.csv", &latin);
    assert_noted(&read("t.csv", &latin), "windows-1252");
    let named = read_with("t.csv", &latin, &options!("encoding": "windows-1251")).unwrap();
    assert_eq!(shown(&named)[0], "1.62|yes|Zьrich");
    assert_refused(read_with("t.csv", &latin, &options!("encoding": "utf-8")), &["line 2", "not UTF-8"]);
    assert_refused(read_with("t.csv", "a\0,\0b\0", &options!()), &["line 1", "NUL", "UTF-16"]);
}

#[test]
fn separators_and_quotes() {
    for separator in [";", "\t", "|", "::", ", "] {
        assert_like_clean("t.csv", CLEAN.replace(',', separator));
    }
    assert_like_clean("t.dat", CLEAN.replace(',', "   "));
    assert_like_clean("t.csv", format!("sep=;\n{}", CLEAN.replace(',', ";")));
    assert_like_clean("t.csv", each_line(|line| format!("\"{}\"", line.replace(',', "\", \""))));
    assert_like_clean("t.csv", each_line(|line| format!("{line},")));
    assert_like_clean("t.csv", CLEAN.replace("Ann", "\"Ann, \"\"the\"\"\nfirst\""));
    assert_like_clean("t.tsv", CLEAN.replace(',', "\t").replace("Ann", "\"Ann\" B"));
}

#[test]
fn a_single_column_beside_an_unnamed_index_keeps_its_name() {
    for table in [",x\n0,1.5\n1,2.5\n2,0.5\n", "\"\",\"x\"\n\"1\",ash\n\"2\",elm\n\"3\",ash\n"] {
        let data = read("t.csv", table);
        assert_eq!((data.rows.len(), data.schema.header()), (3, vec!["x".to_owned()]), "{table}");
    }
}

#[test]
fn spellings_of_numbers_and_words() {
    assert_like_clean("t.csv", CLEAN.replace(',', ";").replace('.', ",").replace("1700", "1.700"));
    assert_like_clean("t.csv", CLEAN.replace("1700.5", "\"1,700.5\"").replace("-1.8", "(1.8)"));
    assert_like_clean("t.csv", CLEAN.replace("1700.5", "1.7005E+03").replace('-', "−"));
    assert_like_clean("t.csv", CLEAN.replace("1.9,no,Oslo", " 1.9 ,NO,oslo."));
    assert_eq!(shown(&read("t.csv", "price,mass\n$5,1.5 kg\n$7,2.5 kg\n")), ["5|1.5", "7|2.5"]);
    assert_eq!(shown(&read("t.csv", "height\n1,5\n2,25\n")), ["1.5", "2.25"]);
}

#[test]
fn a_mark_that_could_mean_thousands_needs_an_option() {
    let table = "a;b\n1,234;5\n2,500;7\n";
    assert_refused(read_with("t.csv", table, &options!()), &["line 2", "`a`", "1,234", "--decimal"]);
    assert_eq!(shown(&read_with("t.csv", table, &options!("decimal": "comma")).unwrap())[0], "1.234|5");
    assert_eq!(shown(&read_with("t.csv", table, &options!("decimal": "point")).unwrap())[0], "1234|5");
}

#[test]
fn titles_units_totals_and_empty_rows_are_skipped() {
    assert_like_clean("t.csv", format!("Survey, spring\n\n{CLEAN}"));
    assert_like_clean("t.csv", format!("Survey,,,\n,,,\n{CLEAN},,,\n\n"));
    assert_like_clean("t.csv", CLEAN.replace("Bob", "\n  \n,,,\n# checked\nBob"));
    assert_like_clean("t.csv", CLEAN.replace("Bob", "name,height,smoker,city\nBob"));
    assert_like_clean("t.csv", CLEAN.replace("Ann", ",m,,\nAnn"));
    assert_like_clean("t.csv", CLEAN.replace("Ann", ",-,,\nAnn"));
    assert_like_clean("t.csv", format!("{CLEAN}Total,1703.77,,\n"));
    assert_noted(&read("t.csv", format!("Survey\n{CLEAN}")), "Skipped 1 line above the table");
    assert_noted(&read("t.csv", "x\n1.5\n\"\"\n2.5\n"), "Skipped 1 line with only empty cells");
}

#[test]
fn headers_of_numpy_pandas_and_r() {
    for (name, table, header) in [
        ("t.txt", "# a b\n1.5 2.5\n3.5 4.5\n", ["a", "b"]),
        ("t.csv", "# a,b\n1.5,2.5\n3.5,4.5\n", ["a", "b"]),
        ("t.csv", "0,1\n1.5,2.5\n3.5,4.5\n", ["0", "1"]),
        ("t.tsv", "a\tb\nx\t1.5\t2.5\nx\t3.5\t4.5\n", ["a", "b"]),
    ] {
        let data = read(name, table);
        assert_eq!(data.schema.header(), header, "{table}");
        assert_eq!(shown(&data), ["1.5|2.5", "3.5|4.5"]);
    }
    let indexed = read("t.csv", ",0,1\n0,1,0\n1,0,0\n2,1,1\n");
    assert_eq!(shown(&indexed), ["1|0", "0|0", "1|1"]);
    assert_noted(&indexed, "--header false");
}

#[test]
fn a_first_row_of_numbers_is_data() {
    let table = "1,2,3,4\n5,9,7,8\n";
    let data = read("t.csv", table);
    assert_eq!(shown(&data), ["1|2|3|4", "5|9|7|8"]);
    assert_noted(&data, "--header true");
    assert_eq!(read_with("t.csv", table, &options!("header": true)).unwrap().rows.len(), 1);
    assert_eq!(shown(&read("t.csv", "0,1,2,3\n")), ["0|1|2|3"]);
}

#[test]
fn broken_tables_are_refused_with_the_line() {
    let refusal = |table: &str| read_with("t.csv", table, &options!());
    assert_refused(refusal(&CLEAN.replace("no,Zürich", "no")), &["t.csv", "line 4", "3 cells", "4"]);
    assert_refused(refusal(&CLEAN.replace("Bob", "Bob,Jr").replace('\n', "\r\n")), &["line 3", "5 cells"]);
    assert_refused(refusal(&CLEAN.replace("Cy", "\"Cy")), &["line 4", "never closed"]);
    assert_refused(refusal(&CLEAN.replace("1.55", "tall")), &["line 5", "`height`", "`tall`", "--column"]);
    assert_refused(refusal(&CLEAN.replace("1.55", "inf")), &["line 5", "`height`", "infinite"]);
    assert_refused(refusal("a,b\n"), &["no rows"]);
    assert_refused(refusal("\n \n"), &["no cells"]);
}

#[test]
fn a_few_western_words_are_windows_1252_and_other_scripts_are_known() {
    use encoding_rs::{SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};
    let western = ["Tromsø", "Liège", "µg", "£ high", "naïve", "don’t know"].map(|word| (WINDOWS_1252, [word, "x"]));
    for (encoding, cells) in
        western.into_iter().chain([(WINDOWS_1251, ["Москва", "Казань"]), (SHIFT_JIS, ["東京", "大阪"])])
    {
        assert_eq!(first_column(&read("t.csv", encoding.encode(&column("v", &cells)).0))[..2], cells);
    }
}

#[test]
fn nothing_reaches_inside_quotes() {
    for separator in ["::", ", ", " ", ";"] {
        let cells = ["a::b", "c, \"d\"", "e  f;", "g\r\nh"];
        let line = |row: usize| format!("\"{}\"{separator}{row}.5\n", cells[row % 4].replace('"', "\"\""));
        let table = format!("\"v\"{separator}\"y\"\n{}", (0..20).map(line).collect::<String>());
        assert_eq!(first_column(&read("t.csv", table))[..4], cells, "{separator}");
    }
}

#[test]
fn a_long_file_is_cut_rightly_where_its_cells_hold_line_breaks() {
    let cell = |row: usize| format!("{}{}", ["red", "blue"][row % 2], "\n1,2".repeat(100));
    let table = format!("v,y\n{}", (0..2000).map(|row| format!("\"{}\",{row}.5\n", cell(row))).collect::<String>());
    assert_eq!(first_column(&read("t.csv", &table)), Vec::from_iter((0..2000).map(cell)));
    assert_refused(read_with("t.csv", table + "red,1,2\nred,1\n", &options!()), &["line 202002 has 3 cells"]);
}

#[test]
fn rs_write_table() {
    let quoted =
        "\"size\" \"grade\"\n\"1\" 1.5 \"very low\"\n\"2\" NA \"a \\\"b\\\"\"\n\"3\" 4 NA\n\"4\" 2 \"very low\"\n";
    let plain = "size grade\n1 1.5 low\n2 NA high\n3 4 NA\n4 2 low\n  \n";
    for name in ["t.txt", "t.csv"] {
        assert_eq!(shown(&read(name, quoted)), ["1.5|very low", "|a \"b\"", "4|", "2|very low"]);
        assert_eq!(shown(&read(name, plain)), ["1.5|low", "|high", "4|", "2|low"]);
    }
}

#[test]
fn notes_under_a_table_are_skipped_and_rows_are_not() {
    for notes in
        ["\nSource: own survey, 2020\n", ",,,\nFigures are provisional,,,\n1) estimated,,,\n", "(5 rows)\n", "=====\n"]
    {
        assert_like_clean("t.csv", format!("{CLEAN}{notes}"));
    }
    for last in ["New South Wales,\n", "Note: seen twice,3.5\n"] {
        assert_eq!(read("t.csv", column("v", &["a", "b"]) + last).rows.len(), 61, "{last}");
    }
}
