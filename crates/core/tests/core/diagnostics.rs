//! The measures that compare samples with data, on points whose answers are known.

use crate::check::{LIMIT, assert_near};
use crate::models::*;
use crate::models::{Parts, run};
use harmonium_core::analysis::diagnose::{
    Axes, Fit, Space, adversarial_accuracy, autocorrelations, dead_units, largest_share_gap, moments, share_of_copies,
};
use harmonium_core::machine::Machine;
use harmonium_core::mcmc::Spacing;
use harmonium_core::units::Layer;
use harmonium_core::units::Units::Binary;
use harmonium_core::{Key, Matrix};
use itertools::Itertools;

fn normals(rows: usize, scales: &[f32], seed: u64) -> Matrix {
    Matrix::from_fn(rows, scales.len(), |i, k| scales[k] * Key::new(seed).with(i as u64).with(k as u64).normal() as f32)
}

#[test]
fn adversarial_accuracy_is_a_half_for_like_sets_zero_for_copies_and_one_for_far_sets() {
    let (real, alike) = (normals(1000, &[1.0; 5], 1), normals(1000, &[1.0; 5], 2));
    assert_near(adversarial_accuracy(&real, &alike, isa()).aats, 0.5, LIMIT * 0.5 / 1000f64.sqrt(), "like sets");
    assert_eq!(adversarial_accuracy(&real, &real.clone(), isa()).aats, 0.0);
    let far = Matrix::from_fn(1000, 5, |i, k| alike.row(i)[k] + 20.0);
    assert_eq!(adversarial_accuracy(&real, &far, isa()).aats, 1.0);
    // Every distance is a tie.
    assert_eq!(adversarial_accuracy(&Matrix::zeros(4, 3), &Matrix::zeros(4, 3), isa()).aats, 0.5);
}

#[test]
fn copies_are_counted_cell_for_cell() {
    let machine = rbm(&[(Binary, 2)], (Binary, 1));
    let rows = to_rows(&machine, &[vec![0.0, 1.0], vec![0.0, 1.0], vec![1.0, 0.0], vec![0.0, 0.0]]);
    assert_eq!(share_of_copies(&rows, &to_rows(&machine, &[vec![0.0, 1.0], vec![1.0, 1.0]])), 0.5);
}

#[test]
fn the_axes_are_the_directions_of_most_variance_and_no_more_than_there_are() {
    let points = normals(2000, &[0.1, 3.0, 0.1, 9.0, 1.0, 0.3], 1);
    let places = Axes::of(&points, isa(), Key::new(1)).project(&points);
    for (along, column) in places.into_iter().zip_eq([3, 1, 4, 5]) {
        let own = (0..2000).map(|row| f64::from(points.row(row)[column])).collect();
        assert!(Fit::of(&[along, own]).unwrap().pearson.abs() > 0.99);
    }
    for (scales, axes) in [(&[1.0, 0.0, 2.0][..], 2), (&[0.0, 0.0], 0)] {
        let flat = normals(50, scales, 1);
        assert_eq!(Axes::of(&flat, isa(), Key::new(1)).project(&flat).len(), axes);
    }
    assert_eq!(largest_share_gap(&[vec![0.0, 0.0, 0.0, 1.0]], &[vec![0.0, 1.0]]), 0.25);
}

#[test]
fn moments_leave_out_pairs_within_a_column_and_a_fit_shows_shrinkage() {
    let points = Matrix::from_fn(2, 3, |i, k| [[1.0, 0.0, 4.0], [0.0, 1.0, 0.0]][i][k]);
    assert_eq!(moments(&points, &[(0, 0), (0, 0), (0, 1)], isa()), [vec![0.5, 0.5, 2.0], vec![1.0, -1.0]]);
    let fit = Fit::of(&[vec![-2.0, 2.0], vec![-1.0, 1.0]]).unwrap();
    assert_eq!([fit.pearson, fit.slope, fit.rms_error], [1.0, 0.5, 1.0]);
    assert_eq!(dead_units(&Matrix::from_fn(4, 3, |i, k| [1.0, i as f32 / 4.0, i as f32 / 1000.0][k])), [0, 2]);
}

/// Each unit copies the other with probability p, so a sweep keeps (2p − 1)² of the correlation.
#[test]
fn the_memory_of_a_pair_of_units_fades_at_its_exact_rate() {
    let mut machine = Machine::rbm(vec![Layer::neutral(Binary, 1)], Layer::neutral(Binary, 1));
    machine.couplings[0].weights.row_mut(0)[0] = 8.0;
    machine.layers.iter_mut().for_each(|layer| layer.bias_mut()[0] = -4.0);
    let (model, rows) = (fitted(&machine), to_rows(&machine, &typical_rows(&machine, 256)));
    let space = Space::new(model.base(), isa());
    let axes = Axes::of(&space.points(&rows, &rows, Key::new(1)), isa(), Key::new(1));
    let curve = autocorrelations(model.machine(), &rows, &space, &axes, 1000, Key::new(1), run()).unwrap();
    for &(sweeps, left) in &curve {
        let exact = 2f64.tanh().powi(2 * sweeps as i32);
        assert_near(left, exact, LIMIT * ((1.0 - exact * exact) / 256.0).sqrt(), sweeps);
    }
    assert!([16, 32].contains(&curve.last().unwrap().0));
}

#[test]
fn an_evened_spacing_keeps_its_ends_and_crowds_where_it_is_hard() {
    for seed in 0..50 {
        let difficulties = (0..7).map(|k| Key::new(seed).with(k).uniform().powi(6) * (seed % 5) as f64).collect_vec();
        let Spacing(positions) = Spacing::even(3).evened(&difficulties, 1 + seed as usize);
        assert!(positions.is_sorted() && positions[0] == 0.0 && positions[1 + seed as usize] == 1.0);
    }
    assert_near(Spacing::even(2).evened(&[0.0, 2.0], 22).0[1], 0.5, 1e-6, "one gap for the easy half");
}
