//! Files come back exactly, and a damaged one is an error.

use crate::check::assert_refused;
use crate::models::Parts;
use crate::models::with_lengths;
use crate::models::*;
use harmonium_core::base::{Archive, FORMAT};
use harmonium_core::estimate::Method;
use harmonium_core::learn::Optimizer;
use harmonium_core::machine::Machine;
use harmonium_core::models::Record;
use harmonium_core::units::Units::{Binary, Categorical, Counts, Drelu};
use harmonium_core::{Key, Matrix, Model, Result};

fn archive_of(model: &Model) -> Archive {
    let mut archive = Archive::default();
    model.store(&mut archive);
    archive
}

fn read(bytes: &[u8]) -> Result<Model> {
    Model::restore(&Archive::from_bytes(bytes)?)
}

fn some_machines() -> [Machine; 3] {
    [rbm(MIXED, (Drelu, 2)), rbm(&[(Counts, 4)], (Binary, 3)), fully_visible((Categorical(3), 2))]
}

/// Copies of a file with one byte changed. Digits become other digits, which keeps the header readable.
fn damaged_copies(bytes: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    itertools::iproduct!(0..bytes.len(), 0..2).map(|(place, turn)| {
        let (mut copy, key) = (bytes.to_vec(), Key::new(turn).with(place as u64));
        copy[place] = if copy[place].is_ascii_digit() { b'0' + key.below(10) as u8 } else { key.below(256) as u8 };
        copy
    })
}

#[test]
fn every_model_comes_back_exactly() {
    for model in every_machine().iter().map(fitted) {
        let bytes = archive_of(&model).to_bytes();
        assert_eq!(read(&bytes).unwrap(), model);
        assert_eq!(archive_of(&read(&bytes).unwrap()).to_bytes(), bytes);
    }
}

#[test]
fn a_file_cut_anywhere_is_an_error() {
    for machine in &some_machines() {
        let bytes = archive_of(&fitted(machine)).to_bytes();
        (0..bytes.len()).for_each(|length| assert_refused(read(&bytes[..length]), "cut short"));
    }
}

#[test]
fn a_changed_byte_gives_an_error_or_a_model_that_works() {
    for machine in &some_machines() {
        let (rows, bytes) = (to_rows(machine, &typical_rows(machine, 2)), archive_of(&fitted(machine)).to_bytes());
        let models: Vec<Model> = damaged_copies(&bytes).filter_map(|copy| read(&copy).ok()).collect();
        assert!(models.len() < bytes.len(), "most damage is to the header, and should be noticed");
        for model in models {
            if let Ok(found) = try_evaluate(&model, &rows, &evaluation(&[Method::Ais], 2, 2)) {
                assert!(found.scores.iter().all(|score| score.is_finite()), "{found}");
            }
        }
    }
}

#[test]
fn a_changed_byte_in_a_checkpoint_gives_an_error_or_a_usable_model() {
    let like = rbm(MIXED, (Binary, 3));
    let (rows, mut options) = (to_rows(&like, &with_missing(&like, typical_rows(&like, 8))), training(&like));
    (options.optimizer, options.chains, options.epochs) = (Some(Optimizer::Momentum), Some(3), Some(2));
    let mut first = trainer(&rows, None, &options);
    first.step().unwrap();
    let (record, mut archive): (Record, _) = (first.record(), archive_of(&first.model()));
    first.store(&mut archive);
    for copy in damaged_copies(&archive.to_bytes()) {
        let Ok(archive) = Archive::from_bytes(&copy) else { continue };
        let mut second = trainer(&rows, None, &options);
        if let Ok(model) = second.restore(record.clone(), &archive).and_then(|()| finish(&mut second)) {
            model.machine().validate().unwrap();
        }
    }
}

#[test]
fn a_file_that_does_not_hold_together_is_refused_with_the_cause() {
    let model = fitted(&rbm(&[(Counts, 4)], (Drelu, 2)));
    let changed = |change: &dyn Fn(&mut Archive)| {
        let mut archive = archive_of(&model);
        change(&mut archive);
        read(&archive.to_bytes())
    };
    let filled = |rows: usize, columns: usize, value: f32| Matrix::from_fn(rows, columns, |_, _| value);
    assert_refused(changed(&|a| a.put_field("format", &(FORMAT + 1))), "upgrade");
    assert_refused(changed(&|a| a.put_field("machine", &7)), "'machine' cannot be read");
    assert_refused(changed(&|a| a.put_matrix("coupling.0", &filled(4, 2, f32::NAN))), "finite");
    assert_refused(changed(&|a| a.put_matrix("coupling.0", &filled(2, 4, 0.0))), "shape (2, 4)");
    assert_refused(changed(&|a| a.put_matrix("layer.1", &filled(4, 2, 0.0))), "not positive");
    assert_refused(changed(&|a| a.put_matrix("base.0", &filled(1, 5, 0.0))), "(1, 5)");
    assert_refused(changed(&|a| with_lengths(model.clone(), &[0.5]).store(a)), "lengths");
}
