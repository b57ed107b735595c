//! Every command on the deep families.

use crate::folder::{Folder, assert_estimates, patterns};

fn folder() -> Folder {
    let folder = Folder::with("data.csv", patterns(0..300, 16));
    folder.write("test.csv", &patterns(300..390, 16).collect::<Vec<_>>().join("\n"));
    for (name, count) in [("labels.txt", 300), ("test-labels.txt", 90)] {
        folder.write(name, &["ash\n", "<b>elm\n", "oak\n"].concat().repeat(count / 3));
    }
    folder
}

#[test]
fn generative_models_score_sample_complete_encode_and_report() {
    let folder = folder();
    folder.write("gaps.csv", "1,0,0,1,0,0,1,0,0,1,0,0,NA,NA,NA,NA\n");
    folder.refuses("train data.csv -o model --model dbn --hidden 6,4 --pretraining-epochs 1,2,3", 2, "each of the 2");
    for (family, estimator) in [("dbm", "ais"), ("dbn", "ais"), ("helmholtz", "importance")] {
        let info = folder.json(&format!("train data.csv -o model --model {family} --hidden 6,4"));
        assert_eq!((&info["model"], &info["hidden"][1]["columns"]), (&family.into(), &4.into()));
        let exact = folder.score("model test.csv", "exact");
        let found = folder.json("evaluate model test.csv --method bound --steps 2000");
        assert_estimates(&found["log_likelihood"][estimator], exact, 0.05);
        let [estimate, bound] =
            [estimator, "bound"].map(|method| found["log_likelihood"][method]["value"].as_f64().unwrap());
        // Independent columns get −10.3.
        assert!(exact > -5.5 && bound <= estimate, "{family}: {exact}, {found}");

        folder.run("complete model gaps.csv -o filled.csv");
        assert!(folder.read("filled.csv").trim_end().ends_with("1,0,0,1"), "{family}");
        folder.run("sample model -n 5 -o samples.npy");
        for (layer, columns) in [("", 4), ("--layer 1", 6)] {
            assert_eq!(folder.json(&format!("encode model test.csv -o features.npy {layer}"))["columns"], columns);
        }
        folder.refuses("encode model test.csv -o features.npy --layer 3", 2, "from 1 to 2");
        folder.run("report model test.csv -o page.html --steps 100");
        assert!(
            ["16 × 6 × 4", "log-likelihood up to it", "Layer 2"]
                .iter()
                .all(|part| folder.read("page.html").contains(part))
        );
    }
}

#[test]
fn every_family_becomes_a_classifier_that_keeps_its_labels_names() {
    let folder = folder();
    for family in
        ["rbm --hidden 6", "dbm --hidden 8,6", "dbn --hidden 8,6", "autoencoder --hidden 6,2", "helmholtz --hidden 6"]
    {
        folder.run(&format!("train data.csv -o model --epochs 100 --model {family}"));
        folder.refuses("predict model test.csv -o out.csv", 1, "knows no labels");
        folder.run("finetune model data.csv --labels labels.txt -o classifier");
        let found =
            folder.json("predict classifier test.csv --labels test-labels.txt -o out.csv --probabilities p.csv");
        assert!(found["error_rate"].as_f64().unwrap() < 0.05, "{family}: {found}");
        assert_eq!(folder.cells("out.csv")[..3], [["ash"], ["<b>elm"], ["oak"]]);
        assert!((folder.cells("p.csv")[0].iter().map(|p| p.parse::<f64>().unwrap()).sum::<f64>() - 1.0).abs() < 1e-4);
    }
    assert_eq!(folder.score("classifier test.csv", "exact"), folder.score("model test.csv", "exact"));
    folder.run("report classifier test.csv --labels test-labels.txt -o page.html");
    assert!(folder.read("page.html").contains("confusion matrix") && !folder.read("page.html").contains("<b>elm"));
    folder.refuses("predict classifier test.csv -o out.npy", 1, "classes that are words");
    folder.refuses("finetune model data.csv --labels labels.txt -o labels.txt", 2, "is also an input");
    folder.refuses("finetune model data.csv --labels labels.txt --valid test.csv -o other", 2, "--valid-labels");
}

#[test]
fn a_label_unit_predicts_and_steers_samples() {
    let folder = folder();
    for family in ["dbm", "dbn"] {
        folder.run(&format!("train data.csv -o model --model {family} --hidden 8,8 --labels labels.txt"));
        assert!(folder.json("predict model test.csv --labels test-labels.txt")["error_rate"].as_f64().unwrap() < 0.05);
        folder.run("sample model -n 300 --fix label=Oak -o samples.csv");
        folder.run("predict model samples.csv -o out.csv");
        assert!(folder.cells("out.csv").iter().filter(|row| row[0] == "oak").count() > 225, "{family}");
        folder.refuses("sample model --fix label=yew -o samples.csv", 2, "the classes are");
    }
    folder.refuses("train data.csv -o other --labels labels.txt", 2, "finetune --labels");
}

#[test]
fn an_autoencoder_gives_codes_errors_and_a_map_but_no_likelihood() {
    let folder = folder();
    folder.run("train data.csv -o model --model autoencoder --hidden 8,2");
    // The average row would miss by 3.6.
    assert!(folder.json("evaluate model test.csv")["squared_error"].as_f64().unwrap() < 1.0);
    folder.refuses("evaluate model test.csv --method ais", 1, "has no likelihood");
    folder.assert_travels("model", "test.csv");
    folder.refuses("import weights.npz --data data.csv -o other", 2, "leave out --data");
    folder.run("denoise model test.csv -o clean.csv");
    folder.run("report model test.csv --labels test-labels.txt -o page.html");
    assert!(folder.read("page.html").contains("Map") && !folder.read("page.html").contains("<b>elm"));

    folder.run("train data.csv -o bits --model autoencoder --hidden 8,4 --code binary");
    folder.run("encode bits test.csv -o codes.csv");
    let codes = folder.cells("codes.csv").concat();
    assert!(codes.len() == 90 * 4 && codes.iter().all(|bit| bit == "0" || bit == "1"));
    let found = folder.json("search bits --collection data.csv --query test.csv --top 1");
    let right =
        |(query, found): &(u64, &serde_json::Value)| found["matches"][0]["row"].as_u64().unwrap() % 3 == query % 3;
    assert!((0..).zip(found["queries"].as_array().unwrap()).filter(right).count() > 80);

    folder.run("train data.csv -o rbm --hidden 4");
    assert_eq!(folder.json("finetune rbm data.csv -o unrolled")["model"], "autoencoder");
}

#[test]
fn options_that_do_not_suit_a_family_are_refused() {
    let folder = folder();
    for (options, cause) in [
        ("--model dbm --hidden 5", "two hidden layers or more"),
        ("--hidden 5,5", "use --model dbm or dbn"),
        ("--model dbn --mean-field 2", "only for --model dbm"),
        ("--model helmholtz --sweeps 2", "--sweeps is only for --model rbm"),
        ("--model dbm --mean-field 0", "must be from 1"),
        ("--model dbm --pretraining first --pretraining-epochs 1,2", "one number for --pretraining-epochs"),
    ] {
        folder.refuses(&format!("train data.csv -o model {options}"), 2, cause);
    }
    folder.run("train data.csv -o model --model dbm --hidden 5,4,3 --mean-field 1 --epochs 2 --pretraining-epochs 2");
}
