//! What the user is told when training fails, each on a run that is built to fail.

use crate::folder::{Folder, patterns};

const WORSE: &str = "made the model worse";
const KEPT: &str = "starting model, so that one was kept";
const CONSTANT: &str = "almost the same features";

#[test]
fn a_chain_that_misses_a_mode_does_not_ruin_the_model() {
    let rows = ["1,1,1,1,1,1,0,0,0,0,0,0", "0,0,0,0,0,0,1,1,1,1,1,1"];
    let folder = Folder::with("data.csv", (0..100).map(|row| rows[row % 2].into()));
    // Each state of the hidden unit gives one of the two rows, with probability ½. Flipping it costs 96 nats.
    let signs = |size: f32| Vec::from_iter([size; 6].into_iter().chain([-size; 6]));
    let arrays = [
        ("weights", vec![12, 1], signs(16.0)),
        ("visible_bias", vec![12], signs(-8.0)),
        ("hidden_bias", vec![1], vec![0.0]),
    ];
    folder.write_arrays("plain.npz", arrays);
    folder.run("import plain.npz --data data.csv -o start");

    // A single Gibbs chain stays in the mode where it begins, whichever that is, so every update makes that mode less likely.
    let train = "train data.csv -o model --init start --chains 1 --batch 100 --epochs 2000 --optimizer sgd \
        --learning-rate 0.002 --weight-decay 0";
    assert!(folder.notes(&format!("{train} --sampler pcd")).contains(KEPT));
    assert_eq!(folder.score("model data.csv", "exact"), folder.score("start data.csv", "exact"));
}

#[test]
fn contrastive_divergence_is_left_as_it_ends_with_a_warning() {
    let folder = Folder::with("data.csv", patterns(0..300, 24));
    folder.run("train data.csv -o start --hidden 6 --epochs 300");
    let wiping = "train data.csv -o model --init start --sampler cd --optimizer sgd --weight-decay 10 --learning-rate 0.05 --epochs 100";
    assert!(folder.notes(wiping).contains(WORSE));
}

#[test]
fn a_deep_model_that_gets_worse_is_not_kept() {
    let folder = Folder::with("data.csv", patterns(0..300, 24));
    for family in ["dbm", "dbn"] {
        assert!(!folder.notes(&format!("train data.csv -o start --model {family} --hidden 6,4")).contains(KEPT));
        // This decay wipes out the weights, and the likelihood falls from about −6 to the −15.5 of independent columns.
        let wiping = "train data.csv -o model --init start --weight-decay 10 --learning-rate 0.05 --epochs 100";
        assert!(folder.notes(wiping).contains(KEPT), "{family}");
    }
}

#[test]
fn a_model_that_learned_nothing_comes_with_a_warning() {
    let folder = Folder::with("data.csv", patterns(0..300, 60));
    folder.write("same.csv", &"0,1,1,0\n".repeat(30));
    assert!(folder.notes("train same.csv -o model --hidden 4 --epochs 5 --sweeps 1").contains(CONSTANT));
    assert!(!folder.notes("train data.csv -o model --hidden 4 --epochs 50").contains(CONSTANT));
}
