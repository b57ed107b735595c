//! The real shaders against the oracle and the CPU. Mesa's software driver will do for an adapter, and recent versions of it
//! have cooperative matrices too.

use crate::check::{
    assert_all_near, assert_estimates, assert_follows, assert_keeps, assert_near, assert_refused, mean,
};
use crate::cluster::on_ranks;
use crate::determinism::{assert_resumes, draw};
use crate::gradients::{self, ROWS, assert_steps_along, likelihood_gradient, unusual_rows};
use crate::models::Parts;
use crate::models::run;
use crate::models::undirected;
use crate::models::*;
use crate::oracle::Oracle;
use harmonium_core::backend::{Chains, Engine};
use harmonium_core::estimate::Method::{Ais, Raise};
use harmonium_core::infer::{Conditions, SampleOptions, Sampling};
use harmonium_core::learn::{Optimizer, Sampler};
use harmonium_core::machine::{Machine, Side};
use harmonium_core::mcmc::{AnnealingPath, GibbsPath, rising};
use harmonium_core::models::{Family, Pretraining, TrainOptions};
use harmonium_core::rows::{Cells, Rows};
use harmonium_core::units::Units::{Binary, Categorical, Counts, Gaussian, Relu, Spin};
use harmonium_core::{Device, Error, Key, Result};
use harmonium_gpu::{DeviceName, Limits};
use itertools::{Itertools, iproduct};
use std::io::Write;
use std::sync::LazyLock;

/// A card, or else a software adapter. Under `CI` there must be one.
fn open(limits: Limits) -> Option<Device> {
    let named = |name| harmonium_gpu::open(name, 0, limits);
    let opened = named(DeviceName::Gpu).or_else(|_| named(DeviceName::Software));
    assert!(opened.is_ok() || std::env::var_os("CI").is_none(), "{opened:?}");
    // Past the test harness, which hides what a passing test prints.
    opened.inspect_err(|error| drop(writeln!(std::io::stderr(), "skipped: {error}"))).ok()
}

/// The adapter as users get it, and then with its work cut as finely as can be, with and without tensor cores. The tests share
/// them, so that each shader is compiled once.
static GPUS: LazyLock<Vec<Device>> = LazyLock::new(|| {
    let cut = |tensor_cores| Limits { tensor_cores, work: 1, depth: 48 };
    [Limits::default(), cut(true), cut(false)].into_iter().map_while(open).collect()
});

fn gpu() -> Option<Device> {
    GPUS.first().cloned()
}

fn small_rbms() -> Vec<Machine> {
    vec![rbm(&[(Binary, 5)], (Binary, 3)), rbm(MIXED, (Spin, 3))]
}

fn small_dbm() -> Machine {
    deep(&[(Binary, 4)], &[(Binary, 3), (Binary, 2), (Binary, 2)])
}

/// No size is a multiple of a panel.
fn wide_rbm() -> Machine {
    rbm_of_strength(&[(Binary, 135), (Gaussian, 37), (Categorical(5), 67)], (Binary, 71), 0.5)
}

fn wide_dbm() -> Machine {
    deep(&[(Binary, 135)], &[(Binary, 71), (Binary, 45), (Binary, 3)])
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
    Ok(fitted(machine).sample(count, Conditions { fixed, ..Default::default() }, &options, run())?.rows)
}

#[test]
fn samples_follow_the_exact_distribution_with_and_without_fixed_cells() {
    let Some(gpu) = gpu() else { return };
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
fn assert_takes_the_cpus_path(gpu: &Device, machine: &Machine, chains: usize) {
    let [found, expected] = [gpu, &Device::default()]
        .map(|device| from_rows(&sample_on(device, machine, chains, (Sampling::Gibbs, 2), None).unwrap()));
    let same = |(a, b): &(&Vec<f64>, &Vec<f64>)| a.iter().zip_eq(*b).all(|(a, b)| (a - b).abs() < 0.02);
    let count = found.iter().zip_eq(&expected).filter(same).count();
    assert!(count as f64 > 0.89 * chains as f64, "{}: {count} of {chains} chains are the CPU's", name(machine));
}

#[test]
fn wide_chains_take_the_cpus_path_however_the_work_is_cut() {
    for (gpu, machine) in iproduct!(GPUS.iter(), [wide_rbm(), wide_dbm()]) {
        assert_takes_the_cpus_path(gpu, &machine, 203);
    }
}

#[test]
fn many_chains_take_the_cpus_path_in_large_tiles() {
    let Some(gpu) = gpu() else { return };
    assert_takes_the_cpus_path(&gpu, &rbm_of_strength(&[(Binary, 135), (Gaussian, 5)], (Binary, 150), 0.5), 16_001);
}

#[test]
fn log_weights_are_the_cpus_and_do_not_depend_on_where_rounds_end() {
    let Some(gpu) = gpu() else { return };
    for (machine, kept) in [(wide_rbm(), Side::Visible), (wide_dbm(), Side::Hidden)] {
        let path = undirected(&machine).path();
        let climb = |engine: &Engine, ends: &[usize]| {
            let mut chains = Chains::new(&machine, 0, 101);
            let mut log_weights = vec![0.0; chains.len()];
            let gibbs = GibbsPath { kept, ..GibbsPath::new(engine, &path) };
            ends.windows(2).for_each(|ends| {
                gibbs.anneal(&mut chains, ends[0]..ends[1], &rising(5), Key::new(1), Some(&mut log_weights))
            });
            log_weights
        };
        let engine = Engine::on(&gpu, machine.clone(), isa());
        let found = climb(&engine, &[0, 4]);
        assert_eq!(found, climb(&engine, &[0, 1, 3, 4]));
        let expected = climb(&Engine::exact(machine.clone(), isa()), &[0, 4]);
        let count = found.iter().zip(expected).filter(|&(found, expected)| (found - expected).abs() < 0.02).count();
        assert!(count > 89, "{}: {count} of 101 log weights are the CPU's", name(&machine));
    }
}

#[test]
fn ais_and_raise_match_the_oracle() {
    let Some(gpu) = gpu() else { return };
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
    let Some(gpu) = gpu() else { return };
    let wide = rbm_of_strength(&[(Binary, 135), (Gaussian, 37), (Categorical(5), 67)], (Binary, 3), 0.3);
    for mut model in [small_dbm(), wide].iter().map(fitted) {
        model.parameters_mut().base_mut().machine.layers = model.machine().visible_layers().to_vec();
        let (rows, mut options) = (draw(&model, 3, 1), evaluation(&[Ais], 100, 61));
        let exact = try_evaluate(&model, &rows, &Default::default()).unwrap().log_z.into_values().next().unwrap();
        options.device = gpu.clone();
        assert_eq!(exact.error, 0.0);
        assert_estimates(
            try_evaluate(&model, &rows, &options).unwrap().log_z[&Ais],
            exact.value,
            name(model.machine()),
        );
    }
}

#[test]
fn updates_follow_the_gradient_of_weighted_rows_with_and_without_gaps() {
    let Some(gpu) = gpu() else { return };
    for (machine, gaps) in small_rbms().iter().zip([true, false]) {
        let cells = unusual_rows(machine);
        let mut rows = to_rows(machine, &if gaps { with_missing(machine, cells) } else { cells });
        rows.weights = Some((0..ROWS).map(|row| (row % 4) as f32).collect());
        let options =
            gradients::options(machine, |o| (o.chains, o.sweeps, o.device) = (Some(31), Some(5), gpu.clone()));
        assert_steps_along(machine, &rows, &options, likelihood_gradient(machine, &rows));
    }
}

/// The CPU's updates, which the oracle checks, are the reference. A chain that rounding sends another way moves a mean by
/// 1 / 150 at most.
fn assert_moves_as_on_the_cpu(gpu: &Device, rows: &Rows, init: Option<&Machine>, options: &TrainOptions) {
    let [found, expected, start] =
        [(gpu, 2), (&Device::default(), 2), (&Device::default(), 0)].map(|(device, epochs)| {
            let mut options = options.clone();
            options.device = device.clone();
            options.epochs = Some(epochs);
            let machine = finish(&mut trainer(rows, init, &options)).unwrap().machine().clone();
            machine.matrices().map(|matrix| matrix.cells().map(f64::from).collect_vec()).collect_vec()
        });
    for (index, expected) in expected.iter().enumerate() {
        let apart = |other: &[f64]| mean(&expected.iter().zip_eq(other).map(|(a, b)| (a - b).abs()).collect_vec());
        let case = format!("matrix {index} with {options:?}");
        assert_near(apart(&found[index]) / apart(&start[index]), 0.0, 0.03, &case);
        assert_all_near(&found[index], expected, 0.02, &case);
    }
}

#[test]
fn every_optimiser_and_penalty_moves_wide_and_deep_machines_as_on_the_cpu() {
    let machine = wide_rbm();
    let mut rows = draw(&fitted(&machine), 150, 1);
    rows.parts[0].cells = Cells::Floats((0..150 * 135).map(|cell| (cell % 7) as f32 / 6.0).collect());
    let cases = [
        (Optimizer::Sgd, Sampler::Cd),
        (Optimizer::Momentum, Sampler::Pcd),
        (Optimizer::Adam, Sampler::Cd),
        (Optimizer::Sgd, Sampler::Pcd),
    ];
    for (gpu, (case, (optimizer, sampler))) in iproduct!(GPUS.iter().skip(1), cases.into_iter().enumerate()) {
        let mut o = training(&machine);
        (o.optimizer, o.sampler, o.batch, o.chains, o.sweeps) =
            (Some(optimizer), Some(sampler), Some(150), Some(150), Some(1));
        (o.learning_rate, o.weight_decay, o.l1b, o.sparsity, o.sparsity_cost) =
            (Some(1e-3), Some(0.5), Some(1.0), Some(0.1), Some(0.3));
        o.no_centring = case == 1;
        if case == 3 {
            (o.model, o.hidden, o.pretraining) = (Some(Family::Dbm), Some(vec![71, 45]), Some(Pretraining::None));
            (o.hidden_units, o.objective, o.l1b, o.sparsity, o.sparsity_cost) = Default::default();
        }
        assert_moves_as_on_the_cpu(gpu, &rows, None, &o);
    }
}

/// Both layers fill their panels, so the biases' row and column of the gradient each begin a new one. Each phase has three
/// slices, whose sums are cut into stretches.
#[test]
fn a_large_batch_of_weighted_rows_moves_a_machine_as_on_the_cpu() {
    let Some(gpu) = open(Limits { work: 1 << 21, depth: 48, ..Limits::default() }) else { return };
    let machine = rbm_of_strength(&[(Binary, 32), (Gaussian, 16)], (Binary, 32), 0.5);
    let mut rows = draw(&fitted(&machine), 2000, 1);
    rows.weights = Some((0..rows.len()).map(|row| (row % 4) as f32).collect());
    let mut options = training(&machine);
    options.batch = Some(1100);
    options.chains = Some(1030);
    // From weights near zero, the hidden biases' gradient would be nothing but noise.
    assert_moves_as_on_the_cpu(&gpu, &rows, Some(&scaled(&machine, 0.5)), &options);
}

#[test]
fn ranks_sum_their_gradients() {
    let Some(gpu) = gpu() else { return };
    let machine = rbm(MIXED, (Binary, 3));
    let rows = to_rows(&machine, &unusual_rows(&machine)[1..]);
    on_ranks(2, |cluster| {
        assert_eq!(cluster.local_rank(), usize::from(!cluster.leads()));
        let mut options = gradients::options(&machine, |o| (o.batch, o.chains) = (Some(11), Some(61)));
        options.sweeps = Some(5);
        options.cluster = cluster;
        options.device = gpu.clone();
        assert_steps_along(&machine, &rows, &options, likelihood_gradient(&machine, &rows));
    });
}

#[test]
fn divergence_is_reported_with_its_update_and_leaves_the_device_usable() {
    let Some(gpu) = gpu() else { return };
    let like = rbm(MIXED, (Binary, 3));
    let rows = to_rows(&like, &typical_rows(&like, 20));
    let mut options = training(&like);
    options.device = gpu;
    for rate in [1e12, 1e38] {
        options.learning_rate = Some(rate);
        assert!(matches!(finish(&mut trainer(&rows, None, &options)), Err(Error::Diverged { update: 1, .. })));
    }
    options.learning_rate = Some(0.01);
    finish(&mut trainer(&rows, None, &options)).unwrap();
}

#[test]
fn a_run_resumes_exactly() {
    let Some(gpu) = gpu() else { return };
    let like = rbm(MIXED, (Binary, 3));
    for sampler in [Sampler::Pcd, Sampler::Cd, Sampler::ParallelTempering] {
        let mut o = training(&like);
        (o.sampler, o.optimizer, o.epochs, o.device) = (Some(sampler), Some(Optimizer::Adam), Some(1), gpu.clone());
        o.batch = Some(12);
        assert_resumes(&like, None, &o);
    }
}

#[test]
fn a_model_without_kernels_is_refused() {
    let Some(gpu) = gpu() else { return };
    for machine in [rbm(&[(Counts, 4)], (Binary, 3)), rbm(MIXED, (Relu, 2)), fully_visible((Binary, 5))] {
        assert_refused(sample_on(&gpu, &machine, 1, (Sampling::Gibbs, 1), None), "the GPU has no kernels for");
    }
}

#[test]
fn annealing_from_groups_matches_the_oracle() {
    let Some(device) = gpu() else { return };
    for machine in &small_rbms() {
        let mut options = evaluation(&[Ais], 50, 400);
        options.device = device.clone();
        let rows = to_rows(machine, &typical_rows(machine, 1));
        let found = try_evaluate(&crate::groups::with_random_groups(machine), &rows, &options).unwrap();
        assert_estimates(found.log_z[&Ais], Oracle::new(machine).log_z(), name(machine));
    }
}
