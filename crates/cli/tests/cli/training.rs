//! `train`: its files, its options, and runs that are cut short.

use crate::folder::{Folder, patterns};
use std::process::{Child, Stdio};
use std::time::Duration;

const QUICK: &str = "--hidden 4 --epochs 5 --sweeps 1";

fn folder() -> Folder {
    Folder::with("data.csv", patterns(0..300, 60))
}

#[test]
fn the_seed_decides_the_model_and_the_threads_do_not() {
    let folder = folder();
    for (name, options) in [("a", "--threads 1"), ("b", "--threads 2"), ("c", "--threads 3"), ("d", "--seed 1")] {
        folder.run(&format!("train data.csv -o {name} --hidden 200 --epochs 10 {options}"));
    }
    assert!(folder.bytes("a") == folder.bytes("b") && folder.bytes("a") == folder.bytes("c"));
    assert!(folder.bytes("a") != folder.bytes("d"));
}

#[test]
fn an_option_that_would_change_nothing_is_refused() {
    let folder = folder();
    // Each flag is idle with the first options, and changes the model with the second.
    for (flag, idle, active) in [
        ("--momentum 0.5", "--optimizer sgd", "--optimizer momentum"),
        ("--sparsity-cost 2", "", "--sparsity 0.1"),
        ("--least-sigma 2", "", "--visible-units gaussian"),
        ("--chains 7", "--sampler cd", "--sampler pcd"),
        ("--sweeps 3", "--model visible --objective pseudo", "--model visible"),
        ("--learning-rate 0.003", "--model mixture", ""),
        ("--weight-decay 0.5", "--model mixture", ""),
        ("--no-centring", "--model mixture", ""),
    ] {
        let train = |name: &str, options: &str| format!("train data.csv --epochs 2 -o {name} {options}");
        let name = flag.split(' ').next().unwrap();
        folder.refuses(&train("idle", &format!("{idle} {flag}")), 2, &format!("{name} would change nothing"));
        let [without, with] = [active.into(), format!("{active} {flag}")].map(|options| {
            folder.run(&train("model", &options));
            folder.run("export model -o plain.safetensors");
            folder.bytes("plain.safetensors")
        });
        assert!(without != with && !folder.has("idle"), "{flag}");
    }
    folder.refuses("train data.csv -o idle --model independent --epochs 2", 2, "--epochs would change nothing");
}

/// Starts ever longer runs until one is caught with a checkpoint. Returns it, and its options.
fn caught_running(folder: &Folder) -> (Child, String) {
    let attempt = |epochs: usize| {
        let options = format!("train data.csv --hidden 100 --optimizer adam --epochs {epochs} --threads 1");
        let mut child =
            folder.command(&format!("{options} -o model")).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        while child.try_wait().unwrap().is_none() {
            if folder.has("model.checkpoint")
                && folder.json("info model.checkpoint")["training"]["updates"].as_u64().unwrap() < 2 * epochs as u64
            {
                return Some((child, options));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        std::fs::remove_file(folder.path().join("model")).unwrap();
        None
    };
    (0..10).find_map(|doublings| attempt(2000 << doublings)).unwrap()
}

#[test]
fn a_killed_run_resumes_to_the_same_model() {
    let folder = folder();
    let (mut child, options) = caught_running(&folder);
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(!folder.has("model"));
    folder.refuses(&format!("{options} -o model --resume --seed 1"), 1, "it was trained with seed 0, not 1");
    folder.refuses(&format!("{options} -o model --resume --weight-decay 0.5"), 1, "it was trained with weight_decay");
    for copy in ["again", "defaults"] {
        std::fs::write(folder.path().join(format!("{copy}.checkpoint")), folder.bytes("model.checkpoint")).unwrap();
    }
    assert!(folder.notes(&format!("{options} -o model --resume")).contains("Resuming from update"));
    assert!(folder.notes(&format!("{options} -o whole --resume")).contains("starts afresh"));
    assert!(folder.bytes("model") == folder.bytes("whole") && !folder.has("model.checkpoint"));
    assert!(folder.notes(&format!("{options} -o model --resume")).contains("already finished"));

    // Another run sets the checkpoint aside, where its own command finds it without --resume.
    assert!(folder.notes(&format!("train data.csv -o again {QUICK}")).contains("kept as again.1.checkpoint"));
    assert!(folder.notes(&format!("{options} -o again")).contains("Resuming from update"));
    assert!(folder.bytes("again") == folder.bytes("whole") && !folder.has("again.1.checkpoint"));

    // A run with other settings than the defaults is what a release with other defaults would have left.
    assert!(folder.notes("train data.csv -o defaults --resume").contains("with its own hidden [100]"));
    assert!(folder.bytes("defaults") == folder.bytes("whole"));
}

#[cfg(unix)]
#[test]
fn ctrl_c_keeps_a_usable_model() {
    let folder = folder();
    let (mut child, _) = caught_running(&folder);
    std::process::Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(folder.json("info model")["training"]["finished"], false);
    assert!(folder.notes("encode model data.csv -o features.npy").contains("stopped before its end"));
}

#[test]
fn a_configuration_file_stands_for_flags_and_yields_to_them() {
    let folder = folder();
    folder.write(
        "recipe.toml",
        "\u{feff}hidden = [3]\r\nLearning_Rate = 0.02\r\nepochs = 9\r\nno-monitor = true\r\noptimizer = 'Adam'\r\n",
    );
    folder.run("train data.csv -o a --config recipe.toml --epochs 2");
    folder.run("train data.csv -o b --hidden 3 --learning-rate 0.02 --epochs 2 --no-monitor --optimizer adam");
    assert!(folder.bytes("a") == folder.bytes("b"));
    for (text, cause) in [
        ("hiden = 3", "`hiden` is not an option"),
        ("epochs = 'many'", "recipe.toml: invalid value"),
        ("epochs 3", "not TOML"),
    ] {
        folder.write("recipe.toml", text);
        folder.refuses("train data.csv -o c --config recipe.toml", 2, cause);
    }
}

#[test]
fn training_goes_on_from_a_model_and_watches_the_rows_it_is_given() {
    let folder = folder();
    folder.write("valid.csv", &patterns(300..350, 60).collect::<Vec<_>>().join("\n"));
    folder.run(&format!("train data.csv -o first {QUICK}"));
    let second = folder.json("train data.csv -o second --init first --epochs 100 --valid valid.csv");
    assert_eq!((&second["hidden"][0]["columns"], &second["training"]["rows"]), (&4.into(), &300.into()));
    let [before, after] = ["first", "second"].map(|model| folder.score(&format!("{model} valid.csv"), "exact"));
    assert!(after > before + 5.0, "{before} {after}");
    let curve = second["training"]["curve"].as_array().unwrap();
    assert!((curve[0]["held_out"].as_f64().unwrap() - before).abs() < 1e-3);
    folder.refuses("train data.csv -o third --init first --hidden 5", 2, "--init takes the architecture");
}

#[test]
fn failures_name_their_cause_and_leave_the_files_alone() {
    let folder = folder();
    let data = folder.bytes("data.csv");
    folder.write("empty.csv", "");
    for (arguments, status, cause) in [
        ("data.csv -o ./data.csv", 2, "is also an input"),
        ("data.csv -o absent/model", 1, "no folder"),
        ("empty.csv -o model", 1, "empty"),
        ("absent.csv -o model", 1, "no such file"),
        ("data.csv -o model --hidden 0", 2, "--hidden is 0"),
        ("data.csv -o model --learning-rate 1e30", 1, "diverged at update 1"),
        ("data.csv -o model --distributed", 1, "needs the Python package"),
    ] {
        folder.refuses(&format!("train {arguments}"), status, cause);
    }
    assert!(folder.bytes("data.csv") == data && std::fs::read_dir(folder.path()).unwrap().count() == 2);

    folder.run(&format!("train data.csv -o model {QUICK}"));
    std::fs::write(folder.path().join("cut"), &folder.bytes("model")[..900]).unwrap();
    folder.refuses("sample cut -o out.npy", 1, "cut short");
    folder.refuses("sample model -o out.fasta", 1, "need a name that ends in");
    folder.write("narrow.csv", "0,1\n1,0\n");
    folder.refuses("evaluate model narrow.csv", 1, "60");
}
