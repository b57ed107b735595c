//! Plain weights: they must mean what the textbook energies say, and come back as the same machine.

use crate::check::{ROUNDING, assert_all_near, assert_near, assert_refused};
use crate::models::*;
use crate::oracle::{Oracle, Row, columns, matrices};
use harmonium_core::machine::Machine;
use harmonium_core::machine::plain::{Arrays, Scalings, export, import, log_z_offset, to_machine_units};
use harmonium_core::units::Units;
use harmonium_core::units::Units::{Binary, Categorical, Counts, Gaussian, Relu, Spin};
use itertools::{Itertools, iproduct};

fn scalings(machine: &Machine) -> Vec<Option<(Vec<f64>, Vec<f64>)>> {
    let of_columns = |count: usize| ([3.0, -0.02][..count].to_vec(), [2.5, 0.01][..count].to_vec());
    machine.visible_layers().iter().map(|layer| (layer.units == Gaussian).then(|| of_columns(layer.columns))).collect()
}

fn read(arrays: Arrays, scalings: &Scalings) -> harmonium_core::Result<Machine> {
    to_machine_units(import(arrays, None, None)?, scalings)
}

#[test]
fn every_machine_comes_back_with_the_same_parameters_and_likelihood() {
    for machine in &every_machine() {
        let mut back = read(export(machine, &scalings(machine)), &scalings(machine)).unwrap();
        assert_eq!(name(&back), name(machine));
        let rows = typical_rows(machine, 10);
        let [before, after] = [machine, &back].map(|machine| Oracle::new(machine).log_likelihoods(&rows));
        assert_all_near(&after, &before, ROUNDING, name(machine));
        let cells =
            |machine: &mut Machine| matrices(machine).iter().flat_map(|m| m.cells()).map(f64::from).collect_vec();
        assert_all_near(&cells(&mut back), &cells(&mut machine.clone()), 1e-5, name(machine));
    }
}

/// −E of a row in the user's units and a state of discrete hidden units, from the arrays alone.
fn log_weight(arrays: &Arrays, machine: &Machine, row: &Row, hidden: &[f64]) -> f64 {
    let at = |name: &str, place: usize| arrays.get(name).map_or(0.0, |array| f64::from(array.1[place]));
    let length = if machine.has_counts() { row.iter().sum() } else { 1.0 };
    let mut total: f64 = hidden.iter().enumerate().map(|(j, h)| length * at("hidden_bias", j) * h).sum();
    let mut earlier: Vec<(usize, f64)> = Vec::new();
    for ((index, column), &cell) in columns(machine).zip(row) {
        let (layer, prefix) =
            (&machine.layers[index], if index == 0 { String::new() } else { format!("part_{}.", index + 1) });
        let at = |name: &str, place: usize| at(&format!("{prefix}{name}"), place);
        let (place, mut x) = match layer.units {
            Categorical(colours) => (column * usize::from(colours) + cell as usize, 1.0),
            _ => (column, cell),
        };
        if layer.units == Gaussian {
            total -= 0.5 * ((x - at("visible_bias", place)) / at("sigma", place)).powi(2);
            x /= at("sigma", place);
        } else {
            total += at("visible_bias", place) * x;
        }
        total += hidden.iter().enumerate().map(|(j, h)| x * at("weights", place * hidden.len() + j) * h).sum::<f64>();
        total +=
            earlier.iter().map(|(other, y)| x * at("visible_weights", place * layer.size() + other) * y).sum::<f64>();
        earlier.push((place, x));
    }
    total
}

fn hidden_states(machine: &Machine) -> Vec<Vec<f64>> {
    let Some(hidden) = machine.hidden() else { return vec![Vec::new()] };
    let values = if hidden.units == Spin { [-1.0, 1.0] } else { [0.0, 1.0] };
    let states = (0..hidden.size()).map(|_| values).multi_cartesian_product();
    states.filter(|h| !machine.is_mixture() || h.iter().sum::<f64>() == 1.0).collect()
}

#[test]
fn exported_arrays_give_the_same_likelihood_by_the_textbook_energies() {
    for machine in every_machine().iter().filter(|machine| !machine.hidden().is_some_and(|layer| layer.units.is_real()))
    {
        let (oracle, scalings) = (Oracle::new(machine), scalings(machine));
        let (arrays, log_z) = (export(machine, &scalings), oracle.log_z() + log_z_offset(machine, &scalings));
        let log_stretch: f64 = scalings.iter().flatten().flat_map(|(_, sds)| sds).map(|sd| sd.ln()).sum();
        let rows = typical_rows(machine, 10);
        for (row, log_p) in rows.iter().zip(oracle.log_likelihoods(&rows)) {
            let as_given = |((index, column), &x): ((usize, usize), &f64)| match &scalings[index] {
                Some((means, sds)) => means[column] + sds[column] * x,
                None if machine.layers[index].units == Spin => 2.0 * x - 1.0,
                None => x,
            };
            let row = columns(machine).zip(row).map(as_given).collect();
            let f: f64 = hidden_states(machine).iter().map(|h| log_weight(&arrays, machine, &row, h).exp()).sum();
            assert_near(f.ln() - log_z, log_p - log_stretch, ROUNDING, name(machine));
        }
    }
}

#[test]
fn imported_spins_become_the_equivalent_binary_units() {
    let given = rbm(&[(Binary, 4)], (Binary, 3));
    let machine = to_machine_units(import(export(&given, &[]), Some(Spin), Some(Spin)).unwrap(), &[]).unwrap();
    let (weights, mut expected) = (&given.couplings[0].weights, scaled(&given, 2.0));
    for (i, j) in iproduct!(0..4, 0..3) {
        expected.couplings[0].weights.row_mut(i)[j] *= 2.0;
        expected.layers[0].bias_mut()[i] -= 2.0 * weights.row(i)[j];
        expected.layers[1].bias_mut()[j] -= 2.0 * weights.row(i)[j];
    }
    let rows = typical_rows(&expected, 10);
    let [found, expected] = [&machine, &expected].map(|machine| Oracle::new(machine).log_likelihoods(&rows));
    assert_all_near(&found, &expected, ROUNDING, "ln p");
    let biases: f32 = given.layers.iter().flat_map(|layer| layer.bias()).sum();
    assert_near(log_z_offset(&machine, &[]), (weights.cells().sum::<f32>() - biases).into(), ROUNDING, "the offset");
}

#[test]
fn arrays_that_make_no_model_are_refused() {
    let changed = |machine: Machine, change: fn(&mut Arrays)| {
        let mut arrays = export(&machine, &[]);
        change(&mut arrays);
        read(arrays, &[])
    };
    fn array<'a>(arrays: &'a mut Arrays, name: &str) -> &'a mut (Vec<usize>, Vec<f32>) {
        arrays.entry(name.into()).or_insert((vec![1], vec![1.0]))
    }
    let of = |visible: Units, hidden: Units| rbm(&[(visible, 4)], (hidden, 3));
    assert_refused(changed(of(Binary, Binary), |a| array(a, "weights").0.reverse()), "transpose it");
    assert_refused(changed(of(Binary, Binary), |a| array(a, "weights").1[5] = f32::NAN), "finite");
    assert_refused(changed(of(Spin, Spin), |a| array(a, "hidden_bias").1[0] = f32::INFINITY), "finite");
    assert_refused(changed(of(Binary, Binary), |a| drop(a.remove("hidden_bias"))), "no array 'hidden_bias'");
    assert_refused(changed(of(Binary, Binary), |a| array(a, "stray").1.clear()), "ignored: stray");
    assert_refused(changed(of(Binary, Binary), |a| array(a, "hidden_counts").1.clear()), "cannot have counts");
    assert_refused(changed(of(Binary, Binary), |a| *array(a, "visible_bias") = (vec![0], vec![])), "shape [0]");
    assert_refused(changed(of(Gaussian, Binary), |a| array(a, "sigma").1[1] = 0.0), "positive");
    assert_refused(changed(of(Counts, Relu), |a| array(a, "hidden_gamma").1[1] = -1.0), "positive");
    assert_refused(changed(fully_visible((Binary, 4)), |a| array(a, "visible_weights").1[1] += 1.0), "symmetric");
    assert_refused(changed(fully_visible((Spin, 4)), |a| array(a, "visible_weights").1[0] = 1.0), "zero diagonal");
    assert_refused(changed(of(Binary, Binary), Arrays::clear), "no array 'visible_bias'");
    assert_refused(import(export(&of(Gaussian, Binary), &[]), Some(Binary), None), "gaussian visible units");
}
