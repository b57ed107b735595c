//! Published data sets, from `shared/data` beside the workspace or under `HARMONIUM_SHARED`.

use std::io::Write;
use std::path::PathBuf;

use harmonium_core::rows::Cells;
use harmonium_core::units::Units;
use harmonium_data::Dataset;

use crate::support::*;

fn published(name: &str) -> Option<Dataset> {
    let beside = || PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../../shared");
    let path = std::env::var_os("HARMONIUM_SHARED").map_or_else(beside, PathBuf::from).join("data").join(name);
    if !path.exists() {
        // Past the test harness, which hides what a passing test prints.
        writeln!(std::io::stderr(), "skipped: {} is absent", path.display()).ok();
        return None;
    }
    Some(Dataset::read(path.to_str().unwrap(), &options!()).unwrap())
}

#[test]
fn mnist_takes_a_byte_a_pixel() {
    let Some(data) = published("mnist/train-images-idx3-ubyte.gz") else { return };
    assert_eq!(data.schema.picture_shape(), Some((28, 28, 1)));
    assert!(matches!(&data.rows.parts[0].cells, Cells::Bytes(bytes) if bytes.capacity() == 60_000 * 784));
}

#[test]
fn protein_families_have_their_effective_sizes() {
    for (family, expected) in [("Kunitz", 4072.97), ("WW", 2682.41)] {
        let Some(data) = published(&format!("proteins/{family}_domain_MSA.fasta.gz")) else { return };
        assert_close(data.summary().effective_rows.unwrap(), expected, 0.005);
    }
}

#[test]
fn newsgroups_keep_every_document_and_word() {
    let Some(data) = published("20newsgroups/test.svm.gz") else { return };
    assert_eq!((data.rows.len(), data.schema.vocabulary().unwrap().len()), (7532, 2000));
    assert_eq!((0..7532).map(|row| data.rows.length(row)).sum::<f32>(), 721_643.0);
}

#[test]
fn reuters_stories_are_documents() {
    let Some(data) = published("reuters21578/test_text.tsv.gz") else { return };
    assert_eq!((data.rows.len(), data.schema.layers()), (3019, vec![(Units::Counts, 2000)]));
}
