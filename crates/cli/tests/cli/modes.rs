//! Tempering, tolerances and diagnostics, on data with far-apart clusters.

use crate::folder::{Folder, patterns};

fn trained(options: &str) -> Folder {
    let folder = Folder::with("data.csv", patterns(0..300, 18));
    folder.write("test.csv", &patterns(300..600, 18).collect::<Vec<_>>().join("\n"));
    folder.run(&format!("train data.csv -o model --hidden 4 --sweeps 2 {options}"));
    folder
}

#[test]
fn sample_says_whether_its_chains_reached_equilibrium() {
    let folder = trained("--epochs 300");
    let mixing = &folder.json("sample model -o out.npy --sampler simulated-tempering")["mixing"];
    assert_eq!((&mixing["sampler"], &mixing["equilibrium"]), (&"simulated-tempering".into(), &true.into()));
    assert!(mixing["round_trips"].as_u64() > Some(100));
    assert!(
        folder
            .notes("sample model -o out.npy --sampler simulated-tempering --sweeps 4")
            .contains("may not be in equilibrium")
    );
    folder.refuses("sample model -o out.npy --sampler trajectory", 1, "holds no trajectory");
}

#[test]
fn a_trajectory_stays_in_the_file_and_becomes_the_default() {
    let folder = trained("--epochs 1000 --sampler trajectory --learning-rate 0.05");
    assert!(folder.json("info model")["trajectory"].as_u64() > Some(1));
    assert_eq!(folder.json("sample model -o out.npy")["mixing"]["sampler"], "trajectory");
}

#[test]
fn a_tolerance_is_met_or_said_to_be_missed() {
    let folder = trained("--epochs 300");
    let met = folder.json("evaluate model test.csv --method ais,raise --tolerance 0.1");
    assert!(met["verdict"] == "agree" && met["gap"].as_f64().unwrap().abs() <= 0.1, "{met}");
    let missed = folder.json("evaluate model test.csv --method ais,raise --tolerance 0.00001 --time-limit 0");
    assert!(missed["verdict"] == "disagree" && missed["explanation"].as_str().unwrap().contains("time limit"));
}

#[test]
fn diagnostics_tell_a_good_model_from_one_without_the_clusters() {
    // With the default decay, so few rows give samples with nearly twice the data's noise, and the checks can see that.
    let folder = trained("--epochs 1000 --sampler parallel-tempering --weight-decay 0.001 --no-monitor");
    folder.run("train data.csv -o flat --model independent");
    let [good, flat] = ["model", "flat"].map(|model| {
        folder.json(&format!("report {model} test.csv --train data.csv -o page.html --steps 100"))["diagnostics"].take()
    });
    for check in ["covariances", "pca", "neighbours"] {
        assert!(good[check]["ok"] == true && flat[check]["ok"] == false, "{}\n{}", good[check], flat[check]);
    }
    assert!(good["privacy"]["loss"].is_number() && folder.read("page.html").contains("Diagnostics"));
}
