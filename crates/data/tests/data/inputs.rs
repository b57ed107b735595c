//! Several inputs, matched by name, by number or by position.

use harmonium_data::picture::grid_png;
use harmonium_data::{Dataset, Error, ReadOptions};

use crate::support::{Scratch, options};

/// A folder `photos` with a red, a green and a blue picture.
fn photos() -> Scratch {
    let scratch = Scratch::new();
    for (k, name) in ["a.png", "B.png", "more/c.png"].iter().enumerate() {
        let pixels = (0..48).map(|at| if at % 3 == k { 250 } else { at as u8 }).collect();
        scratch.put(&format!("photos/{name}"), grid_png(&[pixels], (4, 4, 3), 1, 1 + k));
    }
    scratch
}

fn beside(scratch: &Scratch, input: &str, table: &str, options: &ReadOptions) -> Result<Dataset, Error> {
    Dataset::read_inputs(
        &[(input, &scratch.put("table.csv", table)), ("Image", &scratch.spec("photos"))],
        None,
        options,
    )
}

/// Each file's name and its words.
fn words(data: &Dataset, input: &str) -> Vec<String> {
    let (_, input, schema) = data.schema.input(input).unwrap();
    let line = |(row, name): (usize, String)| {
        let mut own = schema.leading_words(&data.rows.only(input.parts.clone()), row, 99);
        own.sort();
        format!("{name}: {}", if data.rows.has(&input, row) { own.join("+") } else { "?".into() })
    };
    let mut lines: Vec<String> = data.row_names().into_iter().enumerate().map(line).collect();
    lines.sort();
    lines
}

#[test]
fn tags_are_the_same_however_they_are_written() {
    let scratch = photos();
    for table in [
        "file,tags\nmore/c.png,sea 2024\na.png,sky sea\n",
        "Holiday photos\n\nFile;Tags\nC.PNG;Sea, 2024\n;\nA.png;Sky, sea\nb.png;\n",
        "tags\tname\nsea|2024\tC:\\photos\\more\\c.png\n#sky|#sea\t./a.png\n",
        "image,tag\nc,sea\na,sky\nc,2024\na,sea\n",
        ",file,keywords\n0,c.png,\"['sea', '2024']\"\n1,a.png,\"['sky', 'sea']\"\n",
        "file,tag 1,tag 2\nc.png,sea,2024\na.png,sky,sea\nb.png,,\n",
        "c.png,sea 2024\na.png,sky sea\n",
    ] {
        let data = beside(&scratch, "tags", table, &options!()).unwrap_or_else(|error| panic!("{table}: {error}"));
        assert_eq!(words(&data, "tags"), ["B.png: ?", "a.png: sea+sky", "more/c.png: 2024+sea"], "{table}");
    }
    let data = beside(&scratch, "tags", "file,tags\na.png,new york; sky\nb.png,new york\n", &options!()).unwrap();
    assert_eq!(words(&data, "tags")[..2], ["B.png: new york", "a.png: new york+sky"]);
}

#[test]
fn unmatched_names_are_reported_and_doubtful_tables_refused() {
    let scratch = photos();
    let notes =
        beside(&scratch, "tags", "file,tags\na.png,sky\nd.png,sea\nb.png,sky\n", &options!()).unwrap().notes.join("\n");
    assert!(notes.contains("image lacks: `d.png`") && notes.contains("nothing for `more/c.png`"), "{notes}");
    for (input, table, cause) in [
        ("tags", "file,tags\nx.png,sky\ny.png,sea\nz.png,sea\n", "names the files"),
        ("size", "file,width\na.png,1.5\na.png,2.5\nb.png,3.5\n", "two rows for `a.png`"),
        ("tags", "row,tags\n1,sky\n2,sea\n3,sea\n", "count from 0 to 2"),
    ] {
        let error = beside(&scratch, input, table, &options!()).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    let error = beside(&scratch, "tags", "file,tags\na.png,sky\n", &options!("identity": 0.5)).unwrap_err().to_string();
    assert!(error.contains("--identity applies to none"), "{error}");
}

#[test]
fn pictures_become_features_unless_one_input_is_told_otherwise() {
    let scratch = photos();
    let table = "file,tags\na.png,sky\n";
    let data = beside(&scratch, "tags", table, &options!()).unwrap();
    let red = data.row_names().iter().position(|name| name == "a.png").unwrap();
    let features = data.schema.row_values(&data.rows, red);
    // The colours with most red and least of the others, and the first cell's mean red.
    assert_eq!((features.len(), features[48].round(), (255.0 * features[64]).round()), (241, 1.0, 250.0));
    let plain = options!("for": ["IMAGE:features=False", "image:image_size=2", "tags:visible-units=counts"]);
    assert_eq!(
        beside(&scratch, "tags", table, &plain).unwrap().rows.parts.iter().map(|part| part.columns).collect::<Vec<_>>(),
        [1, 12]
    );
}

#[test]
fn each_caption_is_a_row_beside_its_picture() {
    let scratch = photos();
    let options = options!("model": "caption");
    let first =
        beside(&scratch, "text", "file,caption\na.png,A red dog.\nc.png,\"Blue, 2 dogs\"\na.png,red dog\n", &options)
            .unwrap();
    assert_eq!(words(&first, "text"), ["a.png: a red dog", "a.png: red dog", "more/c.png: blue 2 dogs"]);
    assert_eq!(first.rows.groups.as_ref().map(|groups| groups[0] == groups[1]), Some(true));
    let bare =
        beside(&scratch, "text", "a.png#0\tA red dog.\nc.png#0\tBlue, 2 dogs\na.png#1\tred dog\n", &options).unwrap();
    assert_eq!(bare.rows, first.rows);
    let later = Dataset::from_texts(&["A green dog".into()], &first.schema).unwrap();
    assert_eq!(words(&later, "text"), ["A green dog: a (unknown) dog"]);
}

#[test]
fn tables_are_matched_by_their_ids_and_frames_paired() {
    let scratch = Scratch::new();
    let table = |name: &str, order: &[usize]| {
        scratch.put(
            &format!("{name}.csv"),
            format!("id,{name}\n{}", order.iter().map(|k| format!("p{k},{k}.5\n")).collect::<String>()),
        )
    };
    let forward = Vec::from_iter(0..30);
    let backward = Vec::from_iter((0..30).rev());
    let data = Dataset::read_inputs(&[("a", &table("a", &forward)), ("b", &table("b", &backward))], None, &options!())
        .unwrap();
    assert_eq!(data.rows.parts[0], data.rows.parts[1]);
    let pairs = Dataset::read_inputs(&[("frames", &scratch.spec("a.csv"))], None, &options!("model": "gated")).unwrap();
    assert_eq!((pairs.rows.len(), pairs.schema.display_row(&pairs.rows, 28)), (29, vec!["28.5".into(), "29.5".into()]));
}
