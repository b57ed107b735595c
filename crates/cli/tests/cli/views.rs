//! `report`, `inspect` and `search`.

use crate::folder::Folder;
use serde_json::Value;

const HOSTILE: &str = "<script>alert(1)</script>";
const TRAINING: &str = "--epochs 40 --batch 20 --optimizer adam --learning-rate 0.03 --weight-decay 0.01";
const SCORING: &str = "--steps 16 --chains 4";

impl Folder {
    /// Trains the file `model`.
    fn train(&self, data: &str, family: &str) {
        let options = match family {
            "rbm" => format!("--hidden 6 --sweeps 2 {TRAINING}"),
            "visible" => format!("--objective pseudo {TRAINING}"),
            "mixture" => "--hidden 2 --epochs 5".into(),
            _ => String::new(),
        };
        self.run(&format!("train {data} -o model --model {family} {options}"));
    }

    /// The report on `model`, which must have these parts.
    fn report(&self, data: &str, parts: &[&str]) -> String {
        self.run(&format!("report model {data} -o page.html {SCORING}"));
        self.page("page.html", &[parts, &["Likelihood", "Samples", "Settings"]].concat())
    }

    /// A page, which must stand alone and have these parts.
    fn page(&self, name: &str, parts: &[&str]) -> String {
        let page = self.read(name);
        parts.iter().for_each(|part| assert!(page.contains(&format!("<h2>{part}</h2>")), "no part {part}"));
        for target in ["src=\"", "href=\""].iter().flat_map(|attribute| page.split(attribute).skip(1)) {
            assert!(target.starts_with("data:") || target.starts_with('#'), "a link to {}", &target[..20]);
        }
        // The pictures' own letters may spell anything.
        for piece in page.split('"').filter(|piece| !piece.starts_with("data:")) {
            assert!(!["<script", "url(", "NaN"].iter().any(|bad| piece.contains(bad)), "{piece}");
        }
        page
    }
}

fn shows_hostile_text(page: &str) -> bool {
    page.contains("&#60;script&#62;alert(1)")
}

fn entries<'a>(list: &'a Value, field: &'a str) -> Vec<&'a Value> {
    list.as_array().unwrap().iter().map(|entry| &entry[field]).collect()
}

/// Whether a list has several entries, and a field of theirs never rises.
fn descends(list: &Value, field: &str) -> bool {
    let values = Vec::from_iter(entries(list, field).into_iter().map(|value| value.as_f64().unwrap()));
    values.len() > 1 && values.is_sorted_by(|a, b| a >= b)
}

/// Pictures of 3 × 3 with one line on.
fn pictures() -> Folder {
    let picture = |row: usize| (0..9).map(|at| if at / 3 == row % 3 { "1" } else { "0" }).collect::<Vec<_>>().join(",");
    Folder::with("data.csv", (0..60).map(picture))
}

/// Heavy rows are red, and light ones have a hostile colour.
fn table() -> Folder {
    let line = |row: usize| {
        let (weight, colour) = [(80.0, "red"), (50.0, "=cmd()"), (50.0, "blue")][row % 3];
        let age = if row.is_multiple_of(7) { String::new() } else { (20 + row * 13 % 50).to_string() };
        format!("=id{row}(),{},{colour},{age},{}", weight + (row * 7 % 11) as f64 / 4.0, ["yes", "no"][row % 2])
    };
    Folder::with("data.csv", [format!("id,{HOSTILE},=colour(),age,smoker")].into_iter().chain((0..60).map(line)))
}

/// Residues 11 to 18, of which 12 and 18 go together. The wild type is ACDEFGHK.
fn alignment() -> Folder {
    let mut random = 1u32;
    let record = |row: usize| {
        let mut letter = |pair: &str| {
            random = random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            pair.as_bytes()[usize::from(row > 0 && random >> 31 == 1)] as char
        };
        let mut letters = ["AL", "CM", "DN", "EP", "FQ", "GR", "HS"].map(&mut letter).iter().collect::<String>();
        letters.push(if letters.contains('C') { 'K' } else { 'T' });
        format!(">{HOSTILE}{row}/11-18\n{letters}")
    };
    Folder::with("data.fasta", (0..200).map(record))
}

/// Documents of label 0 use words 1 to 4, and those of label 1 words 5 to 8.
fn documents() -> Folder {
    let line = |row: usize| {
        let counts = (0..4).map(|word| format!(" {}:{}", row % 2 * 4 + word + 1, 1 + (row / 2 * (word + 1)) % 5));
        format!("{}{}", row % 2, counts.collect::<String>())
    };
    let folder = Folder::with("data.svm", (0..40).map(line).chain(["0".into()]));
    folder.write("vocab.txt", &format!("cat\ndog\nhen\n{HOSTILE}\nred\nblue\ngreen\n=cmd()\n"));
    folder
}

#[test]
fn every_family_has_a_report_and_filters() {
    let folder = pictures();
    for (family, parts) in [
        ("independent", &[][..]),
        ("visible", &["From both sides", "Annealing path"]),
        ("mixture", &["From both sides", "A row and its features"]),
        ("rbm", &["From both sides", "Learning curve", "Annealing path", "A row and its features"]),
    ] {
        folder.train("data.csv", family);
        folder.report("data.csv", &[parts, &["Filters", "Completions", "Unusual rows"]].concat());
        folder.run("inspect model -o filters.png");
        assert!(folder.bytes("filters.png").starts_with(b"\x89PNG"));
    }
    folder.run("export model -o plain.npz");
    folder.run("import plain.npz -o model");
    assert!(!folder.report("data.csv", &["Filters", "Completions"]).contains("Learning curve"));
}

#[test]
fn a_report_states_what_evaluate_does_on_any_number_of_threads() {
    let folder = pictures();
    folder.train("data.csv", "rbm");
    let options = format!("model data.csv --method ais,raise --seed 3 {SCORING}");
    let reported = folder.json(&format!("report {options} -o one.html --threads 1"));
    assert_eq!(reported["log_likelihood"], folder.json(&format!("evaluate {options}"))["log_likelihood"]);
    assert!(folder.output(&format!("report {options} -o two.html --threads 2 --quiet")).stderr.is_empty());
    assert!(folder.read("one.html") == folder.read("two.html") && folder.read("one.html").contains("flatters"));
    folder.refuses("report model data.csv -o data.csv", 2, "also an input");
    folder.refuses("report model data.csv -o page.pdf", 1, ".html");
    folder.refuses("report model data.csv -o page.html --steps 0", 2, "--steps");
}

#[test]
fn the_smallest_data_has_a_report() {
    for (name, text) in [("a.csv", "x\n1\n"), ("a.csv", "x\n2.5\n"), ("a.fasta", ">a\nW\n"), ("a.svm", "0 1:2\n")] {
        let folder = Folder::with(name, [text.into()]);
        folder.run(&format!("train {name} -o model --hidden 1 --epochs 2"));
        folder.report(name, &["Annealing path"]);
        assert_eq!(folder.json("inspect model")["units"][0]["unit"], "hidden_0");
        assert_eq!(folder.json(&format!("search model --collection {name} --query {name}"))["top"], 1);
    }
}

#[test]
fn a_table_keeps_its_names_as_text() {
    let folder = table();
    folder.train("data.csv", "rbm");
    let page = folder.report("data.csv", &["Columns", "Unusual rows", "Imputation", "Strongest columns"]);
    assert!(shows_hostile_text(&page) && !page.contains("(other)"));

    let units = &folder.json("inspect model --top 100")["units"];
    assert!(descends(units, "norm"));
    let weights = units[0]["weights"].as_array().unwrap();
    let weight = |name: &str| weights.iter().find(|entry| entry["name"] == name).unwrap()["weight"].as_f64().unwrap();
    assert!(
        ["red", "=cmd()", "blue"].map(|colour| weight(&format!("=colour()={colour}"))).iter().sum::<f64>().abs() < 1e-4
    );
    assert!(weights.len() == 6 && weight(HOSTILE) * weight("=colour()=red") > 0.0);

    folder.run("inspect model -o weights.csv");
    folder.run("search model --collection data.csv --query data.csv -o matches.csv");
    for text in ["weights.csv", "matches.csv"].map(|name| folder.read(name)) {
        assert!(text.contains(",'=") && !text.split([',', '\n']).any(|cell| cell.starts_with('=')), "{text}");
    }
    folder.refuses("inspect model -o weights.png", 1, ".html, .csv");
    folder.refuses("inspect model --show contacts", 1, "aligned sequences");
    folder.refuses("inspect model --top 0", 2, "--top");
}

#[test]
fn ratings_have_recommendations() {
    let line = |k: usize| format!("user{},{HOSTILE}{},{}", k / 4, (k / 4 + k % 4) % 7, 1 + k * 3 % 5);
    let folder = Folder::with("data.csv", ["user,item,stars".into()].into_iter().chain((0..120).map(line)));
    folder.train("data.csv --ratings", "rbm");
    let page = folder.report("data.csv", &["Recommendations", "Imputation", "Columns"]);
    assert!(shows_hostile_text(&page) && page.contains("30 hidden ratings"));
}

#[test]
fn sparse_ratings_are_fitted_without_chains_and_set_beside_each_items_mean() {
    // Each item has 20 ratings, which are all 1 or all 5.
    let line = |k: usize| format!("user{},item{},{}", k / 4, k * 7 % 20, 1 + 4 * (k % 2));
    let folder = Folder::with("data.csv", ["user,item,stars".into()].into_iter().chain((0..400).map(line)));
    assert!(folder.run("train data.csv -o model").contains("epochs of EM"));
    assert_eq!(folder.json("evaluate model data.csv")["verdict"], "exact");
    let page = folder.report("data.csv", &["Recommendations"]);
    // The mean counts one more rating of 3, and so is off by 2 / 21.
    assert!(page.split_once("The same for each item").unwrap().1[..80].contains("0.095"));
    assert!(!page.contains("From both sides") && !page.contains("--weight-decay"));

    folder.run("export model -o weights.npz");
    folder.run("import weights.npz --data data.csv -o again");
    let [own, again] = ["model", "again"].map(|name| folder.json(&format!("evaluate {name} data.csv")));
    let score = |found: &serde_json::Value| found["log_likelihood"]["exact"]["value"].as_f64().unwrap();
    assert!((score(&own) - score(&again)).abs() < 1e-3);
}

#[test]
fn documents_have_topics_and_find_their_own_kind() {
    let folder = documents();
    folder.train("data.svm", "rbm");
    let page = folder.report("data.svm", &["Topics", "Retrieval"]);
    assert!(shows_hostile_text(&page) && page.contains("Perplexity"));
    let topics = folder.json("inspect model --show topics --top 4");
    let words = entries(&topics["units"][0]["weights"], "name");
    let colours = words.iter().filter(|word| ["red", "blue", "green", "=cmd()"].iter().any(|colour| **word == colour));
    assert!(words.len() == 4 && matches!(colours.count(), 0 | 4), "{topics}");

    // The last two queries have the wrong label, and two labels.
    folder.write("query.svm", "0 1:3 2:4\n1.0 6:5 8:2\n0 5:4 7:4\n7,1 5:3 6:3\n");
    let search = "search model --collection data.svm --query query.svm --top 5";
    let result = folder.json(search);
    assert!(result["precision"] == 0.75 && result["top"] == 5, "{result}");
    let matches = &result["queries"][1]["matches"];
    assert!(entries(matches, "row").iter().all(|row| row.as_u64().unwrap() % 2 == 1));
    assert!(descends(matches, "score"));
    assert!(folder.run(&format!("{search} -o matches.tsv")).contains("precision at 5: 0.7500"));
    assert_eq!(folder.read("matches.tsv").lines().count(), 1 + 4 * 5);

    let own = folder.json("search model --collection data.svm --query data.svm --top 99");
    assert!(own["top"] == 40 && entries(&own["queries"][3]["matches"], "row").iter().all(|row| **row != 3));
    folder.refuses(&format!("{search} -o matches.png"), 1, ".csv");
    folder.train("data.svm", "independent");
    folder.report("data.svm", &["Topics"]);
    folder.refuses(search, 1, "no hidden units");
}

#[test]
fn contacts_go_by_the_residue_numbers() {
    let folder = alignment();
    for (family, options) in [("visible", ""), ("rbm", "--show contacts"), ("rbm", "--data data.fasta")] {
        folder.train("data.fasta --weights none", family);
        let result = folder.json(&format!("inspect model {options} -o map.svg"));
        assert_eq!(result["contacts"][0]["sites"], serde_json::json!([12, 18]), "{result}");
        assert!(shows_hostile_text(&folder.page("map.svg", &[])));
    }
    folder.run("inspect model -o logos.html");
    assert!(shows_hostile_text(&folder.page("logos.html", &["Weight logos"])));
    folder.report("data.fasta", &["Samples against data", "Weight logos", "Contacts", "Mutation scan", "Completions"]);
    folder.train("data.fasta", "mixture");
    folder.refuses("inspect model --show contacts", 1, "--model rbm");
    assert!(!folder.report("data.fasta", &["Mutation scan"]).contains("<h2>Contacts"));
}

#[test]
fn variants_score_as_differences_of_likelihoods() {
    let folder = alignment();
    folder.train("data.fasta --weights none", "rbm");
    let likelihood = |letters: &str| {
        folder.write("one.fasta", &format!(">one\n{letters}\n"));
        folder.json("evaluate model one.fasta")["log_likelihood"]["exact"]["value"].as_f64().unwrap()
    };
    let truth = ["AMDEFGHK", "AMDEFGHT", "ACDEFGHK"].map(|letters| likelihood(letters) - likelihood("ACDEFGHK"));
    assert!(truth[0] < truth[1] - 1.0, "the second change makes up for the first: {truth:?}");
    let agrees = |score: &Value, truth: f64| (score.as_f64().unwrap() - truth).abs() < 1e-3;

    folder.write("list.txt", "\u{feff}mutant\r\nC12M\r\n\r\n# both\r\nc12m:K18T \r\nWT\r\nA3G\r\nK18*");
    folder.write("list.csv", "Assay 2;\nfitness;mutant\n0,1;C12M\n0,9;C12M:K18T\n1;WT\n0,5;A3G\n0;K18*\n");
    folder.write("bare.csv", "C12M\nC12M:K18T\nWT\nA3G\nK18*\n");
    let named = "--variant C12M --variant C12M:K18T --variant WT --variant A3G --variant K18*";
    for source in [named, "--variants list.txt", "--variants list.csv", "--variants bare.csv"] {
        let result = folder.json(&format!("inspect model {source}"));
        let scores = entries(&result["variants"], "score");
        assert!(scores.len() == 5 && (0..3).all(|k| agrees(scores[k], truth[k])), "{source}: {result}");
        assert!(
            scores[3].is_null() && scores[4].is_null() && result["variants"][3]["problem"] == "site 3 is not modelled"
        );
        assert!(
            ["residue numbers of", "negative"]
                .iter()
                .all(|said| result["explanation"].as_str().unwrap().contains(said))
        );
    }
    folder.write("other.fasta", ">other\nAMDEFGHK\n");
    for wild_type in ["AMDEFGHK", "other.fasta"] {
        let result = folder.json(&format!("inspect model --wild-type {wild_type} --variant M12C"));
        assert!(agrees(&result["variants"][0]["score"], -truth[0]), "{result}");
    }
    let scan = folder.json("inspect model --show mutations -o scan.csv");
    let place = entries(&scan["variants"], "variant").iter().position(|name| *name == "C12M").unwrap();
    assert!(
        agrees(&scan["variants"][place]["score"], truth[0]) && folder.read("scan.csv").lines().count() == 1 + 8 * 20
    );

    folder.refuses("inspect model --variant A12M", 2, "the wild type has C at 12");
    folder.refuses("inspect model --variant A3G", 2, "site 3 is not modelled");
    folder.refuses("inspect model --variant C12M --variant 12M", 2, "as in A23G");
    folder.refuses("inspect model --wild-type ACD", 2, "8 aligned letters");
    folder.write("two.csv", "first,second\nC12M,K18T\nA11L,D13N\n");
    folder.refuses("inspect model --variants two.csv", 1, "--column NAME=text");
    assert_eq!(
        entries(&folder.json("inspect model --variants two.csv --column second=text")["variants"], "variant"),
        ["K18T", "D13N"]
    );
}
