//! `evaluate`, `compare`, `import` and `export`.

use crate::folder::{Folder, patterns, uniform};
use harmonium_data::arrays::read_named;
use serde_json::Value;

const TRAINING: &str = "--hidden 4 --epochs 200 --sweeps 2";

fn keys(value: &Value) -> Vec<&str> {
    value.as_object().unwrap().keys().map(String::as_str).collect()
}

fn folder() -> Folder {
    let folder = Folder::with("data.csv", patterns(0..150, 12));
    folder.write("test.csv", &patterns(150..250, 12).collect::<Vec<_>>().join("\n"));
    folder
}

#[test]
fn evaluate_gives_the_methods_that_ran_and_each_rows_score() {
    let folder = folder();
    folder.run(&format!("train data.csv -o model {TRAINING}"));
    let exact = folder.json("evaluate model test.csv -o scores.csv");
    assert_eq!(
        (keys(&exact["log_likelihood"]), &exact["verdict"], &exact["rows"]),
        (vec!["exact"], &"exact".into(), &100.into())
    );
    let mean = folder.cells("scores.csv").iter().map(|row| row[0].parse::<f64>().unwrap()).sum::<f64>() / 100.0;
    assert!((mean - exact["log_likelihood"]["exact"]["value"].as_f64().unwrap()).abs() < 1e-4);

    let both = folder.json("evaluate model test.csv --method ais,raise --steps 500");
    assert_eq!(keys(&both), ["rows", "log_z", "log_likelihood", "gap", "steps", "sweeps", "verdict", "explanation"]);
    assert_eq!((keys(&both["log_z"]["ais"]), &both["verdict"]), (vec!["value", "error", "ess"], &"agree".into()));
    assert_eq!(folder.json("evaluate model test.csv --method ais --steps 50")["verdict"], "one-sided");
    assert!(folder.notes("evaluate model data.csv").contains("training data"));
    assert!(!folder.notes("evaluate model test.csv").contains("training data"));
}

#[test]
fn imported_weights_give_the_likelihood_of_their_definition() {
    // One hidden unit over two visible ones: f(v) = exp(v·b) (1 + exp(c + v·w)).
    let folder = Folder::with("data.csv", ["1,0".to_string()]);
    let arrays = [
        ("weights", vec![2, 1], vec![2.0, -1.0]),
        ("visible_bias", vec![2], vec![0.5, 0.25]),
        ("hidden_bias", vec![1], vec![-0.5]),
    ];
    let arrays = folder.write_arrays("plain.npz", arrays);
    let f = |x: f64, y: f64| (0.5 * x + 0.25 * y).exp() * (1.0 + (-0.5 + 2.0 * x - y).exp());
    let z = f(0.0, 0.0) + f(0.0, 1.0) + f(1.0, 0.0) + f(1.0, 1.0);
    for data in ["", "--data data.csv"] {
        folder.run(&format!("import plain.npz -o model {data}"));
        assert!((folder.score("model data.csv", "exact") - (f(1.0, 0.0) / z).ln()).abs() < 1e-6);
        folder.run("export model -o again.safetensors");
        assert_eq!(read_named(&folder.path().join("again.safetensors")).unwrap(), arrays);
    }
    folder.refuses("evaluate again.safetensors data.csv", 1, "harmonium import");
}

#[test]
fn every_kind_of_data_keeps_its_likelihood_through_export_and_import() {
    type Cell = fn(usize, usize) -> String;
    let real: Cell =
        |row, column| format!("{:.4}", (uniform(row, 9) + uniform(row, column)) * [0.01, 5000.0, 1.0][column]);
    let word: Cell = |row, column| ["red", "green", "blue"][(row + column) % 3].into();
    let kinds: [(&str, Cell); 5] = [
        ("--visible-units spin --hidden-units spin", |row, column| {
            if uniform(row, column) < 0.3 { "1" } else { "-1" }.into()
        }),
        ("--visible-units counts", |row, column| ((5.0 * uniform(row, column)) as usize).to_string()),
        ("", real),
        ("--hidden-units drelu", word),
        (
            "",
            |row, column| {
                if column == 0 { ["yes", "no"][row % 2].into() } else { format!("{:.3}", uniform(row, column)) }
            },
        ),
    ];
    for (options, cell) in kinds {
        let rows = (0..60).map(|row| [0, 1, 2].map(|column| cell(row, column)).join(","));
        let folder = Folder::with("data.csv", ["a,b,c".into()].into_iter().chain(rows));
        folder.run(&format!("train data.csv -o model {TRAINING} {options}"));
        folder.run("export model -o plain.npz");
        folder.run("import plain.npz --data data.csv -o again");
        let [before, after] = ["model", "again"].map(|model| folder.score(&format!("{model} data.csv"), "exact"));
        assert!((before - after).abs() < 1e-3, "{options}: {before} became {after}");
    }
}

#[test]
fn a_density_is_in_the_datas_own_units() {
    let values = |scale: f64| (0..400).map(move |row| format!("{:.6}", scale * (3.0 + uniform(row, 0))));
    let score = |units: &str, scale: f64| {
        let folder = Folder::with("data.csv", ["x".into()].into_iter().chain(values(scale)));
        folder.run(&format!("train data.csv -o model --model independent --visible-units {units}"));
        folder.score("model data.csv", "exact")
    };
    // The best Gaussian for a uniform number has variance 1/12. Four hundred rows give its logarithm to 0.023.
    assert!(
        (score("gaussian", 1.0) + 0.5 * (std::f64::consts::TAU * std::f64::consts::E / 12.0).ln()).abs() < 4.0 * 0.023
    );
    // The true density is 1. A histogram of k pieces gains about χ²(k) / 2 nats over all its own rows, and k is about 40.
    assert!(score("ordered", 1.0).abs() < (40.0 + 4.0 * 80f64.sqrt()) / 800.0);
    for units in ["gaussian", "ordered"] {
        assert!((score(units, 1.0) - score(units, 1000.0) - 1000f64.ln()).abs() < 1e-3, "{units}");
    }
}

#[test]
fn compare_ranks_models_and_calls_a_tie_a_tie() {
    let folder = folder();
    folder.run("train data.csv -o flat --model independent");
    folder.run(&format!("train data.csv -o rbm {TRAINING}"));
    std::fs::copy(folder.path().join("rbm"), folder.path().join("twin")).unwrap();
    let result = folder.json("compare flat rbm twin --data test.csv");
    let models = result["models"].as_array().unwrap();
    let places: Vec<_> =
        models.iter().map(|model| (model["name"].as_str().unwrap(), model["rank"].as_u64().unwrap())).collect();
    assert_eq!(places, [("rbm", 1), ("twin", 1), ("flat", 3)]);
    assert_eq!((&models[1]["behind"]["tie"], &models[2]["behind"]["tie"]), (&true.into(), &false.into()));

    folder.run("train data.csv -o real --model independent --visible-units gaussian");
    folder.refuses("compare flat real --data test.csv", 1, "cannot be compared");
}
