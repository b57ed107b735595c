//! Raw text and vocabularies.

use harmonium_core::units::Units;
use harmonium_data::{Kind, input_paths};

use crate::support::*;

const LINES: [&str; 3] = ["The moon, the MOON and a rocket.", "Café on the moon", "A rocket's café: rocket!"];
const BAGS: [&str; 3] = ["moon ×2|rocket", "moon|café", "rocket ×2|café"];

#[test]
fn each_line_is_a_document() {
    let data = read("a.txt", LINES.join("\r\n\r\n"));
    assert_eq!(data.schema.vocabulary().unwrap(), ["moon", "rocket", "café"]);
    assert_eq!(shown(&data), BAGS);
    assert_eq!(data.row_names(), ["1", "3", "5"]);
    assert_eq!(shown(&read_as(&data, "b.txt", "unknown cafe\u{301}\nnothing known").unwrap()), ["café", ""]);
}

#[test]
fn each_file_of_a_folder_is_a_document() {
    let scratch = Scratch::new();
    for (name, text) in ["in/2.txt", "in/10.txt", "in/more/3"].into_iter().zip(LINES) {
        scratch.put(name, text);
    }
    scratch.put("in/.hidden.txt", "moon");
    scratch.put("in/notes.pdf", "moon");
    let data = scratch.read("in", &options!()).unwrap();
    assert_eq!(shown(&data), BAGS);
    assert_eq!(data.row_names()[..2], ["2.txt", "10.txt"]);
    assert_noted(&data, "skipped 1 other file");
    assert!(input_paths(&scratch.spec("in")).contains(&scratch.path("in/2.txt")));
}

#[test]
fn a_column_of_sentences_is_read_when_named_or_alone() {
    let lines: String = LINES.iter().zip([5, 9, 2]).map(|(line, n)| format!("{n}\t{line}\n")).collect();
    assert_eq!(shown(&read("a.tsv", format!("id\tbody\n{lines}{}", "7\tto be or not\n")))[..3], BAGS);
    let rated = format!("stars\tbody\n{lines}");
    assert_eq!(read("a.tsv", &rated).schema.kind(), Kind::Table);
    assert_eq!(shown(&read_with("a.tsv", &rated, &options!("column": ["body=text"])).unwrap()), BAGS);
}

#[test]
fn text_that_looks_like_another_format_says_how_to_force_it() {
    let quoted = "> the moon\nrocket, rocket!\n";
    assert_refused(read_with("a.txt", quoted, &options!()), &["--format txt"]);
    assert_eq!(shown(&read_with("a.txt", quoted, &options!("format": "txt")).unwrap()), ["moon", "rocket ×2"]);
}

#[test]
fn the_vocabulary_can_be_cut_or_given() {
    let scratch = Scratch::new();
    let text = LINES.join("\n");
    let cut = read_with("a.txt", &text, &options!("vocabulary-size": 1)).unwrap();
    assert_eq!(shown(&cut), ["moon ×2", "moon", ""]);
    let with = |words: &str| read_with("a.txt", &text, &options!("vocabulary": scratch.put("words", words)));
    assert_eq!(cells(&with("\u{feff}the\r\nRocket\t17\r\n").unwrap()), [2.0, 1.0, 1.0, 0.0, 0.0, 2.0]);
    assert_refused(with("the\n\nmoon\n"), &["line 2 is blank"]);
    assert_refused(with("1 moon\n2 rocket\n"), &["none of the words", "`1 moon`"]);
}

#[test]
fn svmlight_takes_its_words_from_the_list_beside_it() {
    let scratch = Scratch::new();
    scratch.put("a.svm", "0 1:2 2:1\n");
    assert_refused(read_as(&scratch.read("a.svm", &options!()).unwrap(), "b.txt", "moon"), &["--vocabulary"]);
    scratch.put("vocab.txt", "moon\nrocket\ncafé\n");
    let data = scratch.read("a.svm", &options!()).unwrap();
    assert_eq!(shown(&read_as(&data, "b.txt", LINES.join("\n")).unwrap()), BAGS);
}

#[test]
fn counts_can_be_damped_or_reduced_to_presence() {
    let counts = "0 1:1 2:3 3:4 4:20\n";
    let damped = read_with("a.svm", counts, &options!("log-counts": true)).unwrap();
    assert_eq!(cells(&damped), [1.0, 1.0, 2.0, 3.0]);
    assert_eq!(read_as(&damped, "b.svm", counts).unwrap().rows, damped.rows);
    let present = read_with("a.svm", counts, &options!("visible-units": "binary")).unwrap();
    assert_eq!((present.schema.layers(), cells(&present)), (vec![(Units::Binary, 4)], vec![1.0; 4]));
}

#[test]
fn a_table_of_counts_names_its_words_and_takes_no_gaps() {
    let counts = options!("visible-units": "counts");
    assert_eq!(
        shown(&read_with("a.csv", "moon,rocket\n2,1\n0,3\n", &counts).unwrap()),
        ["moon ×2|rocket", "rocket ×3"]
    );
    assert_refused(read_with("a.csv", "moon,rocket\n2,1\n,3\n", &counts), &["row 2, column 1", "no missing values"]);
}
