//! A seed gives the same bytes on any number of threads, and across a checkpoint.

use crate::check::assert_refused;
use crate::models::run;
use crate::models::with_lengths;
use crate::models::*;
use harmonium_core::base::Archive;
use harmonium_core::dense::{Observed, Pass};
use harmonium_core::estimate::MeanField;
use harmonium_core::estimate::Method::{Ais, Csl, Exact, Importance, Pseudo, Raise};
use harmonium_core::infer::{Conditions, InferOptions, SampleOptions};
use harmonium_core::learn::{Objective, Optimizer, Sampler, Schedule};
use harmonium_core::machine::{Basis, Machine, Site, Sites};
use harmonium_core::models::TrainOptions;
use harmonium_core::rows::Rows;
use harmonium_core::train::{Trainer, TrainingData};
use harmonium_core::units::Units::{Binary, Categorical, Counts, Drelu, Gaussian, Relu};
use harmonium_core::{Isa, Matrix, Model};
use itertools::{Itertools, iproduct};

#[track_caller]
pub fn assert_same_on_any_threads<T: PartialEq + Send>(what: &str, work: impl Fn() -> T + Sync) {
    let on = |threads: usize| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(&work);
    let first = on(1);
    (2..=3).for_each(|threads| assert!(on(threads) == first, "{what} differs on {threads} threads"));
}

pub fn checkpoint(trainer: &mut Trainer) -> Vec<u8> {
    let mut archive = Archive::default();
    archive.put_field("record", &trainer.record());
    trainer.model().store(&mut archive);
    trainer.store(&mut archive);
    archive.to_bytes()
}

pub fn run_to_the_end(mut trainer: Trainer) -> Vec<u8> {
    finish(&mut trainer).unwrap();
    checkpoint(&mut trainer)
}

pub fn draw(model: &Model, count: usize, seed: u64) -> Rows {
    let options = with(|o: &mut SampleOptions| (o.sweeps, o.seed) = (Some(5), seed));
    model.sample(count, Conditions::default(), &options, run()).unwrap().rows
}

/// The trainer shares an update among threads only if it is large, so these are.
#[test]
fn training_is_the_same_on_any_number_of_threads() {
    let machines = [
        rbm(&[(Binary, 70)], (Binary, 45)),
        rbm(&[(Binary, 70)], (Binary, 7)),
        rbm(&[(Binary, 40), (Gaussian, 37), (Categorical(3), 11)], (Binary, 33)),
        // Wide enough for rough products.
        rbm(&[(Binary, 70), (Gaussian, 37)], (Binary, 101)),
        rbm(&[(Categorical(5), 20)], (Drelu, 9)),
        rbm(&[(Counts, 100)], (Binary, 20)),
        rbm(&[(Binary, 100)], (Categorical(60), 1)),
        fully_visible((Categorical(3), 33)),
    ];
    for (like, sampler) in iproduct!(&machines, [Sampler::Pcd, Sampler::Cd]) {
        let mut rows = draw(&fitted(like), 900, 1);
        if sampler == Sampler::Cd && !like.is_lateral() {
            rows = to_rows(like, &with_missing(like, from_rows(&rows)));
        }
        let mut o = training(like);
        o.batch = Some(601);
        o.epochs = Some(2);
        o.no_monitor = rows.missing_cells() > 0;
        if !like.is_mixture() {
            o.sampler = Some(sampler);
            o.chains = Some(457);
            o.sweeps = Some(3);
            o.optimizer = Some(Optimizer::Adam);
            o.l1b = Some(0.01);
        }
        assert_same_on_any_threads(&name(like), || run_to_the_end(trainer(&rows, None, &o)));
    }
}

/// Each block sweeps only its rows with gaps, and only their layers. The members of the crew also share the sites.
#[test]
fn a_table_with_few_gaps_trains_alike_on_any_number_of_threads() {
    let like = rbm(&[(Categorical(4), 9), (Gaussian, 5), (Binary, 40)], (Binary, 45));
    let mut cells = from_rows(&draw(&fitted(&like), 900, 1));
    cells.iter_mut().step_by(7).for_each(|row| row[20] = f64::NAN);
    cells.iter_mut().step_by(300).for_each(|row| row[2] = f64::NAN);
    let rows = to_rows(&like, &cells);
    let functions = Matrix::from_fn(1, 4, |_, bin| bin as f32 - 1.5);
    let basis = Basis { duals: Matrix::from_fn(1, 4, |_, bin| functions.row(0)[bin] / 5.0), functions };
    let site = |column: usize| Site { states: 4, basis: column.is_multiple_of(2).then(|| basis.clone()) };
    let sites = Sites::from([(0..9).map(site).collect()]);
    let mut o = training(&like);
    (o.batch, o.chains, o.sweeps, o.epochs) = (Some(601), Some(457), Some(3), Some(2));
    (o.optimizer, o.l1b, o.no_monitor) = (Some(Optimizer::Adam), Some(0.01), true);
    let data = TrainingData { sites: Some(&sites), ..TrainingData::new(&rows) };
    assert_same_on_any_threads("the table", || run_to_the_end(Trainer::new(data, &o, isa()).unwrap()));
}

#[test]
fn a_mean_field_of_rough_products_is_near_the_exact_one_on_any_number_of_threads() {
    let machine =
        scaled(&deep(&[(Binary, 30), (Binary, 210)], &[(Binary, 200), (Binary, 40), (Categorical(3), 1)]), 0.1);
    let mut cells = from_rows(&draw(&fitted(&machine), 101, 1));
    cells.iter_mut().step_by(3).for_each(|row| row[30..100].fill(f64::NAN));
    let observed = Observed::of_range(&to_rows(&machine, &cells), 0..101, isa());
    let labels = Vec::from_iter((0..101).map(|row| (row % 4 < 3).then_some(row % 4)));
    let means = |isa: Isa| {
        let start = Pass::of(&machine, &observed, fitted(&machine).base(), isa).forward(None);
        MeanField::new(start, &observed, Some(&labels), 5).pass.values
    };
    assert_same_on_any_threads("the mean field", || means(isa().rough()));
    // A factor keeps at least 8 bits, so inputs of about 1 err by less than 2⁻⁸.
    for (rough, exact) in means(isa().rough()).iter().zip(means(isa())) {
        assert!(rough.cells().zip_eq(exact.cells()).all(|(rough, exact)| (rough - exact).abs() < 1.0 / 256.0));
    }
}

#[test]
fn samples_and_inferences_are_the_same_on_any_number_of_threads() {
    let options = with(|o: &mut InferOptions| (o.sweeps, o.chains) = (Some(6), Some(3)));
    for machine in &every_machine() {
        let model = fitted(machine);
        let whole = draw(&model, 301, 1);
        assert!(whole != draw(&model, 301, 2), "{} ignores the seed", name(machine));
        let gappy = to_rows(machine, &with_missing(machine, from_rows(&whole)));
        assert_same_on_any_threads(&name(machine), || {
            let completed = (!machine.has_counts()).then(|| model.complete(&gappy, 2, &options, run()).unwrap());
            (
                draw(&model, 301, 1),
                completed.map(|all| (all.best, all.uncertainty, all.draws)),
                (!machine.has_counts()).then(|| model.denoise(&whole, Some(0.2), &options, run()).unwrap()),
                machine.hidden().map(|_| model.encode(&gappy, None, &options, run()).unwrap()),
            )
        });
    }
}

#[test]
fn evaluations_are_the_same_on_any_number_of_threads() {
    let larger = [rbm(&[(Binary, 12)], (Binary, 9)), rbm(&[(Counts, 40)], (Binary, 8)), fully_visible((Binary, 11))];
    let (machines, with_csl) = ([every_machine(), larger.to_vec()].concat(), &larger[0]);
    for machine in &machines {
        let (model, mut methods) = (fitted(machine), vec![Ais, Raise, Importance]);
        let mut rows = draw(&model, 23, 1);
        methods.extend(is_summable(machine).then_some(Exact));
        match machine == with_csl {
            true => methods.extend([Csl, Pseudo]),
            false => rows = to_rows(machine, &with_missing(machine, from_rows(&rows))),
        }
        assert_same_on_any_threads(&name(machine), || {
            format!("{:?}", try_evaluate(&model, &rows, &evaluation(&methods, 10, 7)).unwrap())
        });
    }
}

#[track_caller]
pub fn assert_resumes(like: &Machine, init: Option<&Machine>, options: &TrainOptions) {
    let rows = to_rows(like, &with_missing(like, typical_rows(like, 23)));
    let mut whole = trainer(&rows, init, options);
    let mut checkpoints = vec![checkpoint(&mut whole)];
    while !whole.is_finished() {
        whole.step().unwrap();
        checkpoints.push(checkpoint(&mut whole));
    }
    assert!(checkpoints.iter().all_unique());
    for (update, bytes) in checkpoints.iter().enumerate() {
        let (archive, mut resumed) = (Archive::from_bytes(bytes).unwrap(), trainer(&rows, init, options));
        resumed.restore(archive.field("record").unwrap(), &archive).unwrap();
        assert!(Some(&run_to_the_end(resumed)) == checkpoints.last(), "{} from update {update}", name(like));
    }
}

#[test]
fn a_run_restored_at_any_update_ends_with_the_same_bytes() {
    let optimizers = [Optimizer::Adam, Optimizer::Momentum, Optimizer::Sgd].into_iter().cycle();
    for ((like, sampler), optimizer) in iproduct!(&trainable_machines(), [Sampler::Pcd, Sampler::Cd]).zip(optimizers) {
        let mut o = training(like);
        o.epochs = Some(2);
        if !like.is_mixture() {
            o.sampler = Some(sampler);
            o.optimizer = Some(optimizer);
            o.schedule = Some(Schedule::Cosine);
        }
        assert_resumes(like, None, &o);
    }
}

const TEMPERING: [Sampler; 4] =
    [Sampler::ParallelTempering, Sampler::SimulatedTempering, Sampler::TemperedTransitions, Sampler::Trajectory];

/// Long and steep enough for ladders to be tuned and models frozen, with a monitor that anneals.
#[test]
fn a_tempered_run_is_the_same_on_any_number_of_threads_and_across_a_checkpoint() {
    let machines = [
        rbm(&[(Binary, 70), (Gaussian, 3)], (Binary, 45)),
        rbm(&[(Counts, 100)], (Relu, 9)),
        rbm(&[(Counts, 60)], (Binary, 20)),
    ];
    for (like, sampler) in iproduct!(&machines, TEMPERING) {
        let rows = draw(&with_lengths(fitted(like), &[2.0, 9.0]), 400, 1);
        let mut o = training(like);
        (o.sampler, o.batch, o.chains, o.epochs) = (Some(sampler), Some(400), Some(45), Some(45));
        (o.learning_rate, o.no_monitor) = (Some(0.2), like.has_counts());
        assert_same_on_any_threads(&format!("{sampler} on {}", name(like)), || {
            let mut run = trainer(&rows, Some(like), &o);
            (0..rayon::current_num_threads() * 13).for_each(|_| run.step().unwrap());
            let (archive, mut resumed) =
                (Archive::from_bytes(&checkpoint(&mut run)).unwrap(), trainer(&rows, Some(like), &o));
            resumed.restore(archive.field("record").unwrap(), &archive).unwrap();
            run_to_the_end(resumed)
        });
    }
}

#[test]
fn a_run_resumes_exactly_with_a_monitor_a_first_model_or_no_chains() {
    let (binary, relu, lateral) = (with_large_weights(1.0), rbm(MIXED, (Relu, 2)), fully_visible((Binary, 5)));
    // These steps are large enough to take the weights from one fixed-point step to another.
    let mut o = training(&binary);
    (o.learning_rate, o.sparsity, o.sparsity_cost, o.no_monitor) = (Some(8.0), Some(0.1), Some(0.5), false);
    assert_resumes(&binary, Some(&binary), &o);
    assert_resumes(&relu, Some(&relu), &training(&relu));
    let mut o = training(&lateral);
    o.objective = Some(Objective::Pseudo);
    assert_resumes(&lateral, None, &o);
}

#[test]
fn a_checkpoint_of_other_data_or_settings_is_refused() {
    let like = rbm(&[(Binary, 5)], (Binary, 3));
    let (cells, mut options) = (typical_rows(&like, 21), training(&like));
    let [rows, others] = [&cells[1..], &cells[..20]].map(|cells| to_rows(&like, cells));
    let record = trainer(&rows, None, &options).record();
    assert_refused(trainer(&others, None, &options).check_same_run(&record), "other data");
    options.seed = 1;
    assert_refused(trainer(&rows, None, &options).check_same_run(&record), "seed 0, not 1");
}
