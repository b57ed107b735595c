//! Annealing from the data's groups, against enumeration, and the shares that training gives them.

use crate::check::{LIMIT, assert_draws, assert_estimates, assert_follows, assert_near, assert_replicates, mean};
use crate::models::*;
use crate::oracle::{Oracle, Row, log_sum};
use harmonium_core::backend::{Chains, Engine};
use harmonium_core::estimate::Method::{Ais, Raise};
use harmonium_core::estimate::Verdict;
use harmonium_core::infer::{Conditions, InferOptions, SampleOptions};
use harmonium_core::learn::{Optimizer, Rebalancer, Sampler, Schedule, Settings};
use harmonium_core::machine::{BaseRates, Groups, Machine, Undirected};
use harmonium_core::mcmc::{Census, Effort};
use harmonium_core::models::{Family, Freedom, TrainOptions};
use harmonium_core::train::{Trainer, TrainingData};
use harmonium_core::units::Layer;
use harmonium_core::units::Units::{Binary, Categorical, Counts};
use harmonium_core::{Device, Model};
use harmonium_kernels::{Key, Matrix};
use itertools::Itertools;
use std::f64::consts::LN_2;
use std::sync::Arc;

const COLUMNS: usize = 24;

/// With three groups that overlap, and that have nothing to do with the machine.
pub fn with_random_groups(machine: &Machine) -> Model {
    let layer = |group: u64, (own, index): (&Layer, u64)| {
        let mut layer = random_layer((own.units, own.columns), Key::new(group).with(index));
        if own.units == Counts {
            let total = layer.bias()[..own.columns].iter().map(|bias| bias.exp()).sum::<f32>().ln();
            layer.bias_mut()[..own.columns].iter_mut().for_each(|bias| *bias -= total);
        }
        layer
    };
    let member = |group: u64| machine.visible_layers().iter().zip(0..).map(|pair| layer(group, pair)).collect();
    let mut model = undirected(machine);
    model.base.groups = Some(Arc::new(Groups::new(vec![0.6, 0.3, 0.1], (0..3).map(member).collect())));
    model.into()
}

/// Two modes that no Gibbs chain crosses between: all off, and all on with this share. Each cell is flipped in 2% of the rows.
fn two_modes(share: f32) -> Machine {
    let mut machine = Machine::rbm(vec![Layer::neutral(Binary, COLUMNS)], Layer::neutral(Binary, 1));
    let odds = 49f32.ln();
    machine.couplings[0].weights = Matrix::from_fn(COLUMNS, 1, |_, _| 2.0 * odds);
    machine.layers[0].bias_mut()[..COLUMNS].fill(-odds);
    machine.layers[1].bias_mut()[0] = (share / (1.0 - share)).ln() - COLUMNS as f32 * odds;
    machine
}

/// Rows of those modes, of which every `period`th is of the second.
fn rows_of_modes(count: usize, period: usize) -> Vec<Row> {
    let flip = |row: usize, column: usize| Key::new(7).with(row as u64).with(column as u64).uniform() < 0.02;
    let row =
        |row: usize| (0..COLUMNS).map(|column| f64::from(row.is_multiple_of(period) != flip(row, column))).collect();
    (0..count).map(row).collect()
}

fn with_groups_of(machine: &Machine, cells: &[Row]) -> Model {
    let rows = to_rows(machine, cells);
    Undirected::new(machine.clone(), BaseRates::of_rows(&rows).unwrap().with_groups(&rows, isa(), Key::new(1))).into()
}

fn is_on(row: &Row) -> f64 {
    f64::from(2.0 * row.iter().sum::<f64>() > COLUMNS as f64)
}

/// The exact share of the second mode, from the visible cells' distribution given each hidden state.
fn share_of_second(machine: &Machine) -> f64 {
    let hidden = transposed(machine);
    let states = Oracle::new(&hidden);
    let mean_row =
        |state: &Row| states.hidden_posteriors(state).iter().map(|cell| cell.moments(|row| row[0]).0).collect_vec();
    states.distribution().moments(|state| is_on(&mean_row(state))).0
}

#[test]
fn ais_and_raise_from_groups_match_the_oracle() {
    for machine in every_machine().iter().filter(|machine| !machine.couplings.is_empty()) {
        let oracle = Oracle::new(machine);
        let cells = with_missing(machine, typical_rows(machine, 100));
        let options = evaluation(&[Ais, Raise], 150, 400);
        let found = try_evaluate(&with_random_groups(machine), &to_rows(machine, &cells), &options).unwrap();
        assert_estimates(found.log_z[&Ais], oracle.log_z(), name(machine));
        assert_estimates(found.log_likelihood[&Raise], mean(&oracle.log_likelihoods(&cells)), name(machine));
    }
}

#[test]
fn ais_and_raise_on_the_hidden_units_alone_match_the_oracle() {
    let mut options = evaluation(&[Ais, Raise], 100, 400);
    options.start = Some(harmonium_core::estimate::Start::Hidden);
    for machine in rbms().iter().filter(|machine| machine.hidden_layers()[0].units == Binary && !machine.has_counts()) {
        let oracle = Oracle::new(machine);
        let cells = with_missing(machine, typical_rows(machine, 100));
        let found = try_evaluate(&fitted(machine), &to_rows(machine, &cells), &options).unwrap();
        assert_estimates(found.log_z[&Ais], oracle.log_z(), name(machine));
        assert_estimates(found.log_likelihood[&Raise], mean(&oracle.log_likelihoods(&cells)), name(machine));
    }
}

#[test]
fn a_population_from_groups_has_the_exact_distribution() {
    let options = with(|o: &mut SampleOptions| o.sweeps = Some(60));
    for machine in &every_machine() {
        let drawn = with_random_groups(machine).sample(4000, Conditions::default(), &options, run()).unwrap();
        assert_follows(machine, &drawn.rows, &Oracle::new(machine).distribution(), "from groups");
    }
}

#[test]
fn groups_are_found_with_their_shares() {
    for period in [2, 10, 50] {
        let groups = with_groups_of(&two_modes(0.5), &rows_of_modes(1000, period)).base().mixture();
        let of_second = groups.members().iter().zip(&groups.shares).filter(|(layers, _)| layers[0].bias()[0] > 0.0);
        assert_near(of_second.map(|(_, &share)| f64::from(share)).sum(), 1.0 / period as f64, 1e-3, period);
    }
}

#[test]
fn rows_with_many_rare_values_make_no_groups_of_their_own() {
    let like = Machine::independent(vec![Layer::neutral(Categorical(20), 40)]);
    let cell = |row: u64, column: u64| {
        let key = Key::new(8).with(row).with(column);
        if key.uniform() < 0.3 { key.named("value").below(20) as f64 } else { (row % 2) as f64 }
    };
    let cells = (0..1000).map(|row| (0..40).map(|column| cell(row, column)).collect()).collect_vec();
    assert_eq!(with_groups_of(&like, &cells).base().mixture().count(), 2);
}

#[test]
fn samples_and_likelihoods_have_the_shares_of_the_model_and_not_those_of_the_data() {
    let machine = two_modes(0.7);
    let cells = rows_of_modes(500, 5);
    let model = with_groups_of(&machine, &cells);
    let options = with(|o: &mut SampleOptions| o.sweeps = Some(200));
    let drawn = from_rows(&model.sample(4000, Conditions::default(), &options, run()).unwrap().rows);
    assert_draws(&drawn.iter().map(is_on).collect_vec(), (0.7, 0.21), "the second mode");

    let rows = to_rows(&machine, &cells);
    let exact = try_evaluate(&model, &rows, &Default::default()).unwrap().best().1.value;
    let found = try_evaluate(&model, &rows, &evaluation(&[Ais, Raise], 300, 200)).unwrap();
    [Ais, Raise].into_iter().for_each(|method| assert_estimates(found.log_likelihood[&method], exact, method));
    assert_eq!(found.verdict, Verdict::Agree);
}

#[test]
fn a_census_has_the_shares_of_groups_and_doubts_one_heavy_chain() {
    let model = with_groups_of(&two_modes(0.7), &rows_of_modes(500, 5));
    let own = model.parameters().undirected().unwrap();
    let second = own.base.mixture().shares.iter().position(|&share| share < 0.5).unwrap();
    let effort = Effort { steps: 50, chains: 1000 };
    let mut census = Census::of_model(own, effort, &Device::default(), Key::new(2), run()).unwrap();
    let found = census.shares()[second].unwrap();
    assert_near(found.log, 0.7f64.ln(), LIMIT * found.variance.sqrt(), "the second mode's log share");

    // Without a chain that has half of its group's weight, the total would fall by ln 2.
    let members = census.groups.iter().positions(|&group| group == second).collect_vec();
    let others = log_sum(members[1..].iter().map(|&chain| census.log_weights[chain]));
    census.log_weights[members[0]] = others;
    assert_near(census.shares()[second].unwrap().variance, LN_2 * LN_2, 0.01, "the variance beside a heavy chain");
}

#[test]
fn two_censuses_on_different_scales_join_into_a_better_one() {
    let model = with_groups_of(&two_modes(0.7), &rows_of_modes(500, 5));
    let own = model.parameters().undirected().unwrap();
    let second = own.base.mixture().shares.iter().position(|&share| share < 0.5).unwrap();
    let effort = Effort { steps: 5, chains: 1000 };
    let [mut census, mut other] =
        [2, 3].map(|seed| Census::of_model(own, effort, &Device::default(), Key::new(seed), run()).unwrap());
    let variances = [&census, &other].map(|each| each.shares()[second].unwrap().variance);
    other.log_weights.iter_mut().for_each(|log_weight| *log_weight += 30.0);
    census.join(other);
    let found = census.shares()[second].unwrap();
    assert_near(found.log, 0.7f64.ln(), LIMIT * found.variance.sqrt(), "the second mode's log share");
    assert!(found.variance < 0.6 * mean(&variances), "{} from {variances:?}", found.variance);
}

#[test]
fn one_lucky_chain_does_not_take_over_a_population_but_one_beyond_luck_does() {
    let layers = vec![Layer::neutral(Binary, COLUMNS)];
    let mut own = undirected(&two_modes(0.2));
    own.base.groups = Some(Arc::new(Groups::new(vec![0.05; 20], vec![layers; 20])));
    let effort = Effort { steps: 2, chains: 1000 };
    let mut census = Census::of_model(&own, effort, &Device::default(), Key::new(2), run()).unwrap();
    // Twenty groups of equal weight, with noise.
    census.groups = (0..1000).map(|chain| chain % 20).collect();
    census.log_weights = (0..1000).map(|chain| 4.0 * Key::new(3).with(chain).uniform()).collect();
    let total = log_sum(census.log_weights.iter().copied().step_by(20));
    let mut share_of_first = |luck: f64| {
        census.log_weights[0] = total + luck;
        let damped = census.damped_log_weights();
        (log_sum(damped.iter().copied().step_by(20)) - log_sum(damped.iter().copied())).exp()
    };
    assert_near(share_of_first(6.0), 0.05, 0.01, "the share of a lucky chain's group");
    assert!(share_of_first(40.0) > 0.99);
}

#[test]
fn a_large_job_is_shortened_if_its_model_is_easy() {
    // The model is its one group, so annealing has no noise.
    let mut machine = Machine::rbm(vec![Layer::neutral(Binary, 400)], Layer::neutral(Binary, 400));
    machine.layers[0].bias_mut()[..400].fill(3f32.ln());
    let mut model = undirected(&machine);
    model.base.groups = Some(Arc::new(Groups::one(machine.visible_layers().to_vec())));
    let drawn = Model::from(model).sample(4096, Conditions::default(), &SampleOptions::default(), run()).unwrap();
    // So many chains of a hard model would get 500 sweeps.
    assert!(drawn.mixing.unwrap().sweeps < 250);
    assert_draws(&from_rows(&drawn.rows).concat(), (0.75, 0.1875), "a cell");
}

#[test]
fn fills_weigh_the_modes_by_what_is_observed() {
    let machine = two_modes(0.05);
    let model = with_groups_of(&machine, &rows_of_modes(1000, 20));
    let mut row = vec![f64::NAN; COLUMNS];
    row[..3].fill(1.0);
    let found = model.complete(&to_rows(&machine, &vec![row; 100]), 0, &InferOptions::default(), run()).unwrap();
    assert!(from_rows(&found.best).iter().all(|row| is_on(row) == 1.0));
    let of_first = 1.0 / (1.0 + 49f64.powi(3) / 19.0);
    let doubts = from_rows(&found.uncertainty).iter().map(|row| row[COLUMNS - 1]).collect_vec();
    // A row's eight chains seldom include the first mode, whose part is then lost.
    assert_replicates(&doubts, 0.02 + 0.96 * of_first, of_first, "the doubt");
}

fn small_model() -> TrainOptions {
    with(|o: &mut TrainOptions| o.hidden = Some(vec![4]))
}

/// Rebalancing goes on until it knows a share to 4% of itself.
#[track_caller]
fn assert_has_share(model: &Model, share: f64) {
    assert_near(share_of_second(model.machine()), share, LIMIT * 0.04 * share, "the second mode's share");
}

#[test]
fn default_training_gives_each_group_its_share() {
    for period in [3, 25] {
        let rows = to_rows(&two_modes(0.5), &rows_of_modes(600, period));
        assert_has_share(&finish(&mut trainer(&rows, None, &small_model())).unwrap(), 1.0 / period as f64);
    }
}

#[test]
fn a_finished_model_gets_the_shares_of_clusters_that_its_groups_do_not_tell_apart() {
    let machine = two_modes(0.5);
    let rows = to_rows(&machine, &rows_of_modes(600, 3));
    let mut chains = Chains::new(&machine, 0, rows.len());
    chains.load(&Engine::exact(machine.clone(), isa()), &rows, |row| (row, Key::new(0)));
    let share_after = |is_finished: bool| {
        let mut model = undirected(&machine);
        let layers = vec![Layer::neutral(Binary, COLUMNS)];
        model.base.groups = Some(Arc::new(Groups::new(vec![0.5; 2], vec![layers; 2])));
        let device = Device::default();
        let mut rebalancer = Rebalancer::new(&model, chains.clone(), &vec![1.0; rows.len()], &device, isa());
        if is_finished {
            rebalancer.insist(machine.visible_layers(), rows.len());
        }
        rebalancer.run(&mut model, 2_000_000, Key::new(1)).unwrap();
        share_of_second(&model.machine)
    };
    assert_near(share_after(false), 0.5, 0.01, "the share that groups alone leave");
    // The step is taken by at least 1,024 chains.
    assert_near(share_after(true), 1.0 / 3.0, LIMIT * (2.0 / 9.0 / 1024.0_f64).sqrt(), "the second mode's share");
}

#[test]
fn a_belief_net_starts_from_the_default_rbm_with_steady_shares() {
    let rows = to_rows(&two_modes(0.5), &rows_of_modes(600, 25));
    let rbm = trainer(&rows, None, &small_model()).record().last;
    let options = with(|o: &mut TrainOptions| (o.model, o.hidden) = (Some(Family::Dbn), Some(vec![4, 4])));
    let first = trainer(&rows, None, &options).record().pretraining.remove(0);
    assert!(first.freedom.tunes_penalty);
    assert_eq!(first.freedom, Freedom { lets_shares_swing: false, steady_rate: None, ..rbm.freedom });
    let steady = Settings { learning_rate: 0.005, momentum: 0.9, schedule: Schedule::Linear, ..rbm.settings };
    assert_eq!(first.settings, steady);
}

#[test]
fn the_default_sparsity_of_topics_fades_and_a_given_one_does_not() {
    let like = Machine::independent(vec![Layer::neutral(Counts, 8)]);
    let document = |row: u64| (0..8).map(|word| Key::new(row).with(word).below(4) as f64 + 1.0).collect_vec();
    let rows = to_rows(&like, &(0..100).map(document).collect_vec());
    let mut runs = [None, Some(0.1)].map(|sparsity| {
        let mut o = with(|o: &mut TrainOptions| (o.hidden, o.epochs, o.no_monitor) = (Some(vec![32]), Some(20), true));
        o.sparsity = sparsity;
        trainer(&rows, None, &o)
    });
    let mut are_alike = || {
        runs.iter_mut().for_each(|run| run.step().unwrap());
        runs[0].model().machine() == runs[1].model().machine()
    };
    // The cost begins to fall after two fifths of the updates.
    assert_eq!((0..20).position(|_| !are_alike()), Some(9));
}

#[test]
fn groups_of_documents_keep_their_shares_over_all_lengths() {
    // Every fourth document takes its words from the second half of the vocabulary.
    let like = Machine::independent(vec![Layer::neutral(Counts, 16)]);
    let document = |row: u64| {
        let key = Key::new(9).with(row);
        let mut counts = vec![0.0; 16];
        let first = if row.is_multiple_of(4) { 8 } else { 0 };
        (0..12 + key.below(50) as u64).for_each(|word| counts[first + key.with(word).below(8)] += 1.0);
        counts
    };
    let rows = to_rows(&like, &(0..400).map(document).collect_vec());
    let model = finish(&mut trainer(&rows, None, &small_model())).unwrap();
    let options = with(|o: &mut SampleOptions| o.sweeps = Some(60));
    let drawn = from_rows(&model.sample(4000, Conditions::default(), &options, run()).unwrap().rows);
    let is_second = |row: &Row| f64::from(row[8..].iter().sum::<f64>() > row[..8].iter().sum());
    let error = (0.04 * 0.25f64).hypot((0.25 * 0.75 / 4000.0f64).sqrt());
    assert_near(mean(&drawn.iter().map(is_second).collect_vec()), 0.25, LIMIT * error, "the second group's share");
}

#[test]
fn a_mode_of_one_word_is_found_and_lowered() {
    // With every hidden unit on, a document repeats word 0. That state beats all others, behind a barrier that no chain crosses.
    let mut machine = Machine::rbm(vec![Layer::neutral(Counts, 16)], Layer::neutral(Binary, 40));
    machine.layers[0].bias_mut()[0] = -4.0;
    machine.layers[1].bias_mut()[..40].fill(-0.12);
    machine.couplings[0].weights.row_mut(0)[..40].fill(0.3);
    let per_word = |machine: &Machine, on: f32| {
        let field = |word: usize| {
            machine.layers[0].bias()[word] + on * machine.couplings[0].weights.row(word).iter().sum::<f32>()
        };
        f64::from(on * machine.layers[1].bias().iter().sum::<f32>()) + log_sum((0..16).map(|word| field(word).into()))
    };
    let document = |row: u64| {
        let mut counts = vec![0.0; 16];
        (0..200).for_each(|word| counts[1 + Key::new(row).with(word).below(15)] += 1.0);
        counts
    };
    let rows = to_rows(&machine, &(0..400).map(document).collect_vec());
    let [plain, scouted] = [Sampler::Pcd, Sampler::Grouped].map(|sampler| {
        let mut o = with(|o: &mut TrainOptions| (o.optimizer, o.learning_rate) = (Some(Optimizer::Sgd), Some(0.02)));
        (o.sampler, o.epochs, o.no_monitor) = (Some(sampler), Some(40), true);
        (o.weight_decay, o.sparsity_cost) = (Some(0.0), Some(0.0));
        let model = finish(&mut trainer(&rows, Some(&machine), &o)).unwrap();
        per_word(model.machine(), 1.0) - per_word(model.machine(), 0.0)
    });
    assert!(plain > 0.0 && scouted < 0.0, "the mode leads by {plain} after PCD, and by {scouted} with scouts");
}

#[test]
fn a_stream_keeps_the_share_of_a_group_that_its_first_chunk_lacks() {
    let like = two_modes(0.5);
    let cells = rows_of_modes(1000, 5);
    let first = to_rows(&like, &cells.iter().filter(|row| is_on(row) == 0.0).take(100).cloned().collect_vec());
    let data = TrainingData { is_chunk: true, ..TrainingData::new(&first) };
    let mut stream = Trainer::new(data, &small_model(), isa()).unwrap().into_stream(false, 0, &()).unwrap();
    let rows = to_rows(&like, &cells);
    (0..100).for_each(|_| stream.feed(TrainingData::new(&rows), &()).unwrap());
    assert_has_share(&stream.model().unwrap(), 0.2);
}
