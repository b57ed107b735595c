//! The real shaders against the oracle and the CPU. Mesa's software driver will do for an adapter.

use crate::check::{
    assert_all_near, assert_estimates, assert_follows, assert_keeps, assert_near, assert_refused, mean,
};
use crate::determinism::{assert_resumes, draw};
use crate::gradients::{self, ROWS, assert_steps_along, likelihood_gradient, unusual_rows, values};
use crate::models::*;
use crate::oracle::Oracle;
use harmonium_core::evaluate::Method::{Ais, Raise};
use harmonium_core::infer::{Conditions, SampleOptions, Sampling, sample};
use harmonium_core::machine::Machine;
use harmonium_core::rows::{Cells, Rows};
use harmonium_core::train::{Family, Optimizer, Pretraining, Sampler};
use harmonium_core::units::Units::{Binary, Categorical, Counts, Gaussian, Relu, Spin};
use harmonium_core::{Device, Result};
use itertools::{Itertools, iproduct};
use std::io::Write;

/// With buffers of at most so many bytes. Under `CI` there must be an adapter.
fn gpu(most_bytes: u64) -> Option<Device> {
    let opened = harmonium_gpu::open(most_bytes);
    assert!(opened.is_ok() || std::env::var_os("CI").is_none(), "{opened:?}");
    // Past the test harness, which hides what a passing test prints.
    opened.inspect_err(|error| drop(writeln!(std::io::stderr(), "skipped: {error}"))).ok()
}

fn small_rbms() -> Vec<Machine> {
    vec![rbm(&[(Binary, 5)], (Binary, 3)), rbm(MIXED, (Spin, 3))]
}

fn small_dbm() -> Machine {
    deep(&[(Binary, 4)], &[(Binary, 3), (Binary, 2), (Binary, 2)])
}

/// No size is a multiple of a tile.
fn wide_rbm() -> Machine {
    rbm_of_strength(&[(Binary, 135), (Gaussian, 37), (Categorical(5), 67)], (Binary, 71), 0.5)
}

fn sample_on(
    device: &Device,
    machine: &Machine,
    count: usize,
    how: (Sampling, usize),
    fixed: Option<&Rows>,
) -> Result<Rows> {
    let options =
        with(|o: &mut SampleOptions| (o.sampler, o.sweeps, o.device) = (Some(how.0), Some(how.1), device.clone()));
    Ok(sample(&fitted(machine), count, Conditions { fixed, ..Default::default() }, &options, isa(), &())?.rows)
}

#[test]
fn samples_follow_the_exact_distribution_with_and_without_fixed_cells() {
    let Some(gpu) = gpu(u64::MAX) else { return };
    for machine in &small_rbms() {
        let oracle = Oracle::new(machine);
        let mut given = oracle.blank();
        [0, 2].into_iter().for_each(|column| given[column] = typical_rows(machine, 1)[0][column]);
        let fixed = to_rows(machine, std::slice::from_ref(&given));
        let held = sample_on(&gpu, machine, 1001, (Sampling::Anneal, 16), Some(&fixed)).unwrap();
        from_rows(&held).iter().for_each(|row| assert_keeps(&given, row));
        assert_follows(machine, &held, &oracle.posterior(&given), "with fixed cells");
        let sampler = if machine.visible == 1 { Sampling::ParallelTempering } else { Sampling::Gibbs };
        let samples = sample_on(&gpu, machine, 1001, (sampler, 16), None).unwrap();
        assert_follows(machine, &samples, &oracle.distribution(), format_args!("{sampler:?}"));
    }
}

/// Both draw the same numbers, so only a draw that rounding tips over can part two chains.
#[test]
fn wide_chains_take_the_cpus_path_in_whole_and_in_split_buffers() {
    let machines = [wide_rbm(), deep(&[(Binary, 135)], &[(Binary, 71), (Binary, 45), (Binary, 3)])];
    for (machine, most_bytes) in iproduct!(&machines, [u64::MAX, 1]) {
        let Some(gpu) = gpu(most_bytes) else { return };
        let [found, expected] = [gpu, Device::default()]
            .map(|device| from_rows(&sample_on(&device, machine, 203, (Sampling::Gibbs, 2), None).unwrap()));
        let same = |(a, b): &(&Vec<f64>, &Vec<f64>)| a.iter().zip_eq(*b).all(|(a, b)| (a - b).abs() < 0.02);
        let count = found.iter().zip_eq(&expected).filter(same).count();
        assert!(count > 180, "{}: {count} of 203 chains are the CPU's", name(machine));
    }
}

#[test]
fn ais_and_raise_match_the_oracle() {
    let Some(gpu) = gpu(1) else { return };
    for machine in &small_rbms() {
        let (oracle, rows, mut options) =
            (Oracle::new(machine), typical_rows(machine, 100), evaluation(&[Ais, Raise], 100, 101));
        options.device = gpu.clone();
        let found = try_evaluate(&fitted(machine), &to_rows(machine, &rows), &options).unwrap();
        assert_estimates(found.log_z[&Ais], oracle.log_z(), name(machine));
        for method in [Ais, Raise] {
            assert_estimates(found.log_likelihood[&method], mean(&oracle.log_likelihoods(&rows)), name(machine));
        }
    }
}

#[test]
fn the_log_z_of_deep_and_wide_machines_is_the_exact_one() {
    let Some(gpu) = gpu(u64::MAX) else { return };
    let wide = rbm_of_strength(&[(Binary, 135), (Gaussian, 37), (Categorical(5), 67)], (Binary, 3), 0.3);
    for mut model in [small_dbm(), wide].iter().map(fitted) {
        model.base = model.machine.visible_layers().to_vec();
        let (rows, mut options) = (draw(&model, 3, 1), evaluation(&[Ais], 100, 61));
        let exact = try_evaluate(&model, &rows, &Default::default()).unwrap().log_z.into_values().next().unwrap();
        options.device = gpu.clone();
        assert_eq!(exact.error, 0.0);
        assert_estimates(try_evaluate(&model, &rows, &options).unwrap().log_z[&Ais], exact.value, name(&model.machine));
    }
}

#[test]
fn updates_follow_the_gradient_of_weighted_rows_with_and_without_gaps() {
    let Some(gpu) = gpu(u64::MAX) else { return };
    for (machine, gaps) in small_rbms().iter().zip([true, false]) {
        let cells = unusual_rows(machine);
        let mut rows = to_rows(machine, &if gaps { with_gaps(machine, cells) } else { cells });
        rows.weights = Some((0..ROWS).map(|row| (row % 4) as f32).collect());
        let options =
            gradients::options(machine, |o| (o.chains, o.sweeps, o.device) = (Some(31), Some(5), gpu.clone()));
        assert_steps_along(machine, &rows, &options, likelihood_gradient(machine, &rows));
    }
}

/// The CPU's updates, which the oracle checks, are the reference. A chain that rounding sends another way moves a mean by
/// 1 / 150.
#[test]
fn every_optimiser_and_penalty_moves_wide_and_deep_machines_as_on_the_cpu() {
    let Some(gpu) = gpu(1) else { return };
    let machine = wide_rbm();
    let mut rows = draw(&fitted(&machine), 150, 1);
    rows.parts[0].cells = Cells::Floats((0..150 * 135).map(|cell| (cell % 7) as f32 / 6.0).collect());
    let cases = [
        (Optimizer::Sgd, Sampler::Cd),
        (Optimizer::Momentum, Sampler::Pcd),
        (Optimizer::Adam, Sampler::Cd),
        (Optimizer::Sgd, Sampler::Pcd),
    ];
    for (case, (optimizer, sampler)) in cases.into_iter().enumerate() {
        let mut o = training(&machine);
        (o.optimizer, o.sampler, o.batch, o.chains, o.sweeps) =
            (Some(optimizer), Some(sampler), Some(150), Some(150), Some(1));
        (o.learning_rate, o.weight_decay, o.l1b, o.sparsity, o.sparsity_cost) =
            (Some(1e-3), Some(0.5), Some(1.0), Some(0.1), Some(0.3));
        if case == 3 {
            (o.model, o.hidden, o.pretraining) = (Some(Family::Dbm), Some(vec![71, 45]), Some(Pretraining::None));
            (o.hidden_units, o.objective, o.l1b, o.sparsity, o.sparsity_cost) = Default::default();
        }
        let [found, expected, start] =
            [(gpu.clone(), 2), (Device::default(), 2), (Device::default(), 0)].map(|(device, epochs)| {
                (o.device, o.epochs) = (device, Some(epochs));
                values(finish(&mut trainer(&rows, None, &o)).unwrap().machine)
            });
        let apart = |other: &[f64]| mean(&expected.iter().zip_eq(other).map(|(a, b)| (a - b).abs()).collect_vec());
        assert_near(apart(&found) / apart(&start), 0.0, 0.03, case);
        assert_all_near(&found, &expected, 0.02, case);
    }
}

#[test]
fn a_run_resumes_exactly() {
    let Some(gpu) = gpu(u64::MAX) else { return };
    let like = rbm(MIXED, (Binary, 3));
    for sampler in [Sampler::Pcd, Sampler::Cd] {
        let mut o = training(&like);
        (o.sampler, o.optimizer, o.epochs, o.device) = (Some(sampler), Some(Optimizer::Adam), Some(1), gpu.clone());
        assert_resumes(&like, None, &o);
    }
}

#[test]
fn a_model_without_kernels_is_refused() {
    let Some(gpu) = gpu(u64::MAX) else { return };
    for machine in [rbm(&[(Counts, 4)], (Binary, 3)), rbm(MIXED, (Relu, 2)), fully_visible((Binary, 5))] {
        assert_refused(sample_on(&gpu, &machine, 1, (Sampling::Gibbs, 1), None), "the GPU has no kernels for");
    }
}
