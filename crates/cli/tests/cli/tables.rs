//! `complete`, `denoise`, `sample`, `encode` and `split`, in the user's own columns.

use crate::folder::{Folder, patterns, uniform};

/// Red rows are heavy. `again` repeats `smoker`, and is often left out.
fn people() -> Folder {
    let line = |row: usize| {
        let (colour, weight) = [("red", 90.0), ("green", 50.0), ("blue", 50.0)][row % 3];
        let smoker = if uniform(row, 0) < 0.5 { "yes" } else { "no" };
        let again = if uniform(row, 1) < 0.3 { "" } else { smoker };
        let weight = if row % 10 == 5 { String::new() } else { format!("{:.2}", weight + 8.0 * uniform(row, 2)) };
        let children =
            if row % 10 == 7 { String::new() } else { ((30.0 * uniform(row, 3).powi(4)) as usize).to_string() };
        format!("P{row},{colour},{weight},{children},{smoker},{again}")
    };
    let folder = Folder::with(
        "data.csv",
        ["id,colour,weight,children,smoker,again".into()].into_iter().chain((0..180).map(line)),
    );
    folder.run("train data.csv -o model");
    folder
}

#[test]
fn a_table_with_gaps_needs_no_options() {
    let folder = people();
    let result = folder.json("complete model data.csv -o filled.csv --uncertainty doubt.csv");
    let (data, filled) = (folder.cells("data.csv"), folder.cells("filled.csv"));
    assert_eq!(result["filled"], data.iter().flatten().filter(|cell| cell.is_empty()).count());
    assert_eq!(folder.json("info data.csv")["missing"], result["filled"]);
    for (before, after) in data.iter().zip(&filled) {
        assert!(before.iter().zip(after).all(|(before, after)| before.is_empty() || before == after), "{after:?}");
        assert_eq!(after[5], after[4]);
        assert_eq!(after[2].parse::<f64>().unwrap() > 74.0, after[1] == "red", "{after:?}");
        after[3].parse::<usize>().unwrap();
    }
    assert_eq!(folder.cells("doubt.csv").len(), data.len());

    folder.run("sample model -n 200 --sweeps 300 --fix colour=red -o samples.csv");
    let samples = folder.cells("samples.csv");
    assert!(samples.iter().all(|row| row[1] == "red" && row[3].parse::<usize>().is_ok()));
    assert!(samples.iter().filter(|row| row[2].parse::<f64>().unwrap() > 74.0).count() > 180);

    folder.write("new.csv", "again,id,smoker,colour,weight,children\nno,A,no,red,93,1\nno,B,no,mauve,93,1\n");
    folder.run("evaluate model new.csv --steps 200 -o scores.csv");
    let scores: Vec<f64> = folder.cells("scores.csv").iter().map(|row| row[1].parse().unwrap()).collect();
    assert!(scores[1].is_finite() && scores[1] < scores[0], "{scores:?}");
    folder.run("encode model new.csv -o features.csv");
    assert_eq!(folder.cells("features.csv")[1][0], "B");
}

#[test]
fn an_absent_column_is_completed_as_an_empty_one_is() {
    let folder = people();
    folder.write("empty.csv", "id,colour,children,smoker,weight,again\nA,red,1,no,,\nB,blue,1,yes,,\n");
    folder.write("absent.csv", "id,colour,children,smoker\nA,red,1,no\nB,blue,1,yes\n");
    folder.run("complete model empty.csv -o expected.csv");
    assert!(folder.notes("complete model absent.csv -o filled.csv").contains("lacks the model's columns `weight`"));
    assert_eq!(folder.read("filled.csv"), folder.read("expected.csv"));
    folder.refuses("encode model absent.csv -o features.csv", 1, "lacks the model's columns");
}

#[test]
fn hidden_models_and_fully_visible_ones_mend_damaged_rows() {
    let folder = Folder::with("data.csv", patterns(0..150, 18));
    let clean = "1,0,0,".repeat(6).trim_end_matches(',').to_string();
    folder.write("noisy.csv", &format!("0,1{}\n", &clean[3..]));
    folder.write("mask.csv", &format!("1,1{}\n", ",0".repeat(16)));
    for family in ["rbm", "visible", "mixture --hidden 8"] {
        folder.run(&format!("train data.csv -o model --model {family}"));
        for command in ["denoise model noisy.csv --noise 0.2", "complete model noisy.csv --mask mask.csv"] {
            folder.run(&format!("{command} -o mended.csv"));
            assert_eq!(folder.read("mended.csv").lines().last().unwrap(), clean, "{family}: {command}");
        }
    }
}

#[test]
fn split_keeps_every_row_and_each_group_on_one_side() {
    let rows = (0..100).map(|row| format!("family{},{:.3}", row / 4, uniform(row, 0)));
    let folder = Folder::with("data.csv", ["family,x".into()].into_iter().chain(rows));
    folder.run("split data.csv -o parts --group family --valid 0.2 --test 0.2");
    let parts = ["train", "valid", "test"].map(|name| folder.cells(&format!("parts/{name}.csv")));
    assert_eq!(parts.each_ref().map(Vec::len), [60, 20, 20]);
    assert!(parts.iter().all(|part| part.chunks(4).all(|group| group.iter().all(|row| row[0] == group[0][0]))));
    folder.refuses("split parts/train.csv -o parts", 2, "is also an input");
    folder.refuses("split data.csv -o parts --test 20", 2, "must be shares");
}

#[test]
fn split_keeps_the_words_of_numbered_columns() {
    let folder = Folder::with("news.svm", (0..20).map(|row| format!("0 1:2 {}:3", 2 + row % 2)));
    folder.write("vocab.txt", "moon\nrocket\nstar\n");
    folder.run("split news.svm -o parts");
    assert!(folder.notes("info parts/train.svm").contains("words are taken from"));
    assert_eq!(folder.read("parts/vocab.txt"), folder.read("vocab.txt"));
    folder.write("parts/vocab.txt", "Mond\nRakete\nStern\n");
    folder.refuses("split news.svm -o parts", 1, "vocab.txt is there");
    assert!(folder.read("parts/vocab.txt").starts_with("Mond"));
    folder.run("split news.svm -o .");
}

#[test]
fn neither_the_model_nor_its_report_names_people() {
    let line = |row: usize| {
        let doctor = ["Placeholder One", "Placeholder Two"][row % 2];
        format!("placeholder{row}@example.org,{doctor},{:.2},{}", uniform(row, 0), ["a", "b", "refused"][row % 3])
    };
    let folder = Folder::with("data.csv", ["mail,doctor_name,x,answer".into()].into_iter().chain((0..60).map(line)));
    folder.run("train data.csv --model independent --na-values refused -o model");
    folder.run("report model data.csv -o page.html");
    for name in ["model", "page.html"] {
        assert!(!String::from_utf8_lossy(&folder.bytes(name)).contains("laceholder"), "{name}");
    }
    assert!(folder.read("page.html").contains("Taken as missing"));
    assert_eq!(folder.json("complete model data.csv -o filled.parquet")["filled"], 20);
}
