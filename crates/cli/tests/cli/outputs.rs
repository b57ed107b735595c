//! Outputs destroy and leak nothing: what a model may replace, and the parts of a split.

use crate::folder::{Folder, uniform};
use std::collections::{BTreeMap, HashSet};

fn numbers(row: usize) -> String {
    Vec::from_iter((0..4).map(|column| format!("{:.4}", uniform(row, column)))).join(",")
}

fn table(rows: impl Iterator<Item = usize>) -> Folder {
    Folder::with("data.csv", ["a,b,c,d".into()].into_iter().chain(rows.map(numbers)))
}

/// Every file in a folder, hidden ones too.
fn contents(folder: &Folder, name: &str) -> BTreeMap<String, Vec<u8>> {
    let names = std::fs::read_dir(folder.path().join(name)).unwrap().map(|entry| entry.unwrap().file_name());
    names.map(|file| (file.display().to_string(), folder.bytes(&format!("{name}/{}", file.display())))).collect()
}

#[test]
fn a_model_replaces_only_a_model() {
    let folder = table(0..50);
    folder.write("other.csv", "a\n1\n");
    folder.write("arrays.npz", "PK");
    folder.run("train data.csv -o model.safetensors --epochs 1");
    folder.run("train data.csv -o model.safetensors --epochs 2");
    folder.run("export model.safetensors -o weights.npz");
    folder.run("export model.safetensors -o weights.npz");
    folder.run("train data.csv -o second.safetensors --epochs 1");
    let before = contents(&folder, ".");
    folder.refuses("train data.csv -o other.csv", 1, "holds no model");
    folder.refuses("finetune model.safetensors data.csv -o other.csv", 1, "holds no model");
    folder.refuses("import weights.npz -o other.csv", 1, "holds no model");
    folder.refuses("export model.safetensors -o arrays.npz", 1, "holds no plain weights");
    folder.refuses("export model.safetensors -o second.safetensors", 1, "holds no plain weights");
    assert!(contents(&folder, ".") == before);
}

#[test]
fn a_split_replaces_only_its_own_parts() {
    let folder = table(0..100);
    folder.write("test.csv", "the user's");
    folder.refuses("split data.csv -o .", 1, "test.csv is there");
    // It would pass for a part even of a split that has no test rows.
    folder.refuses("split data.csv -o . --test 0", 1, "test.csv is there");
    assert_eq!(Vec::from_iter(contents(&folder, ".").into_keys()), ["data.csv", "test.csv"]);

    folder.run("split data.csv -o parts");
    folder.write("parts/notes.txt", "the user's");
    assert!(folder.run("split data.csv -o parts --valid 0 --seed 1").contains("Removed"));
    assert!(!folder.has("parts/valid.csv") && folder.has("parts/notes.txt"));
    folder.write("parts/test.csv", "edited");
    let before = contents(&folder, "parts");
    folder.refuses("split data.csv -o parts --seed 2", 1, "changed since");
    assert!(contents(&folder, "parts") == before);
}

#[test]
fn a_split_in_another_format_leaves_no_part_of_the_first() {
    let folder = table(0..100);
    folder.write("data.tsv", &folder.read("data.csv").replace(',', "\t"));
    folder.run("split data.csv -o parts");
    folder.run("split data.tsv -o parts");
    assert!(folder.has("parts/train.tsv") && !folder.has("parts/train.csv") && !folder.has("parts/test.csv"));
}

#[cfg(unix)]
#[test]
fn replaced_files_stay_private() {
    use std::os::unix::fs::PermissionsExt;
    let folder = table(0..100);
    let files = ["model", "features.csv", "parts/train.csv"].map(|name| folder.path().join(name));
    let write = |seed: u64| {
        for command in
            ["train data.csv -o model --epochs 1", "encode model data.csv -o features.csv", "split data.csv -o parts"]
        {
            folder.run(&format!("{command} --seed {seed}"));
        }
    };
    write(0);
    files.iter().for_each(|file| std::fs::set_permissions(file, PermissionsExt::from_mode(0o600)).unwrap());
    write(1);
    assert!(files.iter().all(|file| file.metadata().unwrap().permissions().mode() & 0o777 == 0o600));
}

#[test]
fn copies_stay_on_one_side_of_a_split() {
    let folder = table((0..300).chain(0..300));
    folder.run("split data.csv -o parts");
    let [train, valid, test] = ["train", "valid", "test"].map(|name| folder.cells(&format!("parts/{name}.csv")));
    assert_eq!([train.len(), valid.len(), test.len()], [480, 60, 60]);
    let seen = HashSet::<_>::from_iter(train);
    assert!(valid.iter().chain(&test).all(|row| !seen.contains(row)));
}

#[test]
fn several_inputs_are_split_alike() {
    let folder = table(0..60);
    // Each line ends in the row that it belongs to, which the parts number anew.
    let lines = |word: &'static str| (0..120).rev().map(move |line| format!("{},{word}{}\n", line % 60, line % 60));
    folder.write("tags.csv", &format!("row,tags\n{}", String::from_iter(lines("tag"))));
    folder.write("captions.csv", &format!("row,caption\n{}", String::from_iter(lines("a dog and "))));
    for (name, file, model) in [("tags", "tags.csv", "multimodal"), ("text", "captions.csv", "caption")] {
        folder.run(&format!("split image=data.csv {name}={file} -o parts"));
        for (part, count) in [("train", 48), ("valid", 6), ("test", 6)] {
            let [image, words] = ["image", name].map(|input| folder.cells(&format!("parts/{part}/{input}.csv")));
            assert_eq!([image.len(), words.len()], [count, 2 * count]);
            for line in words {
                let original = line[1].trim_start_matches(|c: char| !c.is_ascii_digit()).parse().unwrap();
                assert_eq!(image[line[0].parse::<usize>().unwrap()].join(","), numbers(original));
            }
        }
        folder.run(&format!("info image=parts/train/image.csv {name}=parts/train/{name}.csv --model {model}"));
    }
    assert!(!folder.has("parts/train/tags.csv"));
}

#[test]
fn the_demo_replaces_no_file_of_the_users() {
    let folder = Folder::with("report.html", ["the user's".into()]);
    folder.refuses("demo -o .", 1, "report.html is there");
    assert_eq!(Vec::from_iter(contents(&folder, ".").into_keys()), ["report.html"]);
}
