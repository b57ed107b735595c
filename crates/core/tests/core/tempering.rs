//! The samplers that cross between modes, against the exact distribution.

use crate::check::{LIMIT, assert_draws, assert_follows, assert_keeps, assert_near, assert_refused};
use crate::models::run;
use crate::models::without_data;
use crate::models::*;
use crate::models::{undirected, with_lengths};
use crate::oracle::{Oracle, Row};
use harmonium_core::backend::{Chains, Engine, blocks};
use harmonium_core::infer::{Conditions, Drawn, SampleOptions, Sampling};
use harmonium_core::machine::{Machine, Undirected};
use harmonium_core::mcmc::{LadderPath, LadderSite, Tempering, TemperingLadder, append_visible, no_rows};
use harmonium_core::units::Layer;
use harmonium_core::units::Units::{Binary, Counts, Drelu};
use harmonium_core::{Key, Matrix, Model};
use harmonium_kernels::Crew;
use itertools::{Itertools, iproduct};

const SAMPLES: usize = 1000;
const TEMPERING: [Sampling; 4] =
    [Sampling::ParallelTempering, Sampling::SimulatedTempering, Sampling::TemperedTransitions, Sampling::Trajectory];

/// With a trajectory that bends away from the straight line.
fn with_trajectory(machine: &Machine) -> Model {
    let model = undirected(machine);
    let first = model.path().first_machine(machine);
    Undirected { trajectory: vec![first.clone(), first.towards(&scaled(machine, 0.7), 0.8)], ..model }.into()
}

fn draw(model: &Model, conditions: Conditions, change: impl FnOnce(&mut SampleOptions)) -> Drawn {
    model.sample(SAMPLES, conditions, &with(change), run()).unwrap()
}

/// The steps in which a small model's states are renewed a few times.
fn enough(sampler: Sampling) -> Option<usize> {
    Some(if matches!(sampler, Sampling::ParallelTempering | Sampling::Trajectory) { 24 } else { 80 })
}

#[test]
fn tempering_leaves_the_exact_distribution_unchanged_and_reaches_it_from_a_cold_start() {
    for ((number, machine), (turn, sampler)) in iproduct!(every_machine().iter().enumerate(), (0..).zip(TEMPERING)) {
        let exact = Oracle::new(machine).distribution();
        // The cold start takes far longer, so the samplers take turns at it.
        let (start, sweeps) = match number % TEMPERING.len() == turn {
            true => (vec![exact.0[0].0.clone()], enough(sampler)),
            false => (exact.draw(SAMPLES, Key::new(1)), Some(12)),
        };
        let from = Conditions { from: Some(&to_rows(machine, &start)), fixed: None, label: None };
        let drawn = draw(&with_trajectory(machine), from, |o| (o.sampler, o.sweeps) = (Some(sampler), sweeps));
        assert_follows(machine, &drawn.rows, &exact, format_args!("{sampler} from {} rows", start.len()));
    }
}

#[test]
fn tempering_keeps_fixed_cells_held_units_and_a_temperature_together() {
    let machine = rbm(MIXED, (Drelu, 2));
    let cooled = scaled(&machine, 1.25);
    let oracle = Oracle { held: vec![(1, -1.5)], ..Oracle::new(&cooled) };
    let given: Row = [vec![1.0], oracle.blank()[1..].to_vec()].concat();
    let fixed = Conditions { from: None, fixed: Some(&to_rows(&machine, std::slice::from_ref(&given))), label: None };
    for sampler in TEMPERING {
        let drawn = draw(&with_trajectory(&machine), fixed, |o| {
            (o.sampler, o.sweeps, o.temperature, o.clamp_hidden) =
                (Some(sampler), enough(sampler), Some(0.8), vec![(1, -1.5)]);
        });
        from_rows(&drawn.rows).iter().for_each(|row| assert_keeps(&given, row));
        assert_follows(&machine, &drawn.rows, &oracle.posterior(&given), sampler);
    }
}

#[test]
fn documents_of_several_lengths_share_a_ladder() {
    let machine = rbm(&[(Counts, 4)], (Binary, 3));
    for sampler in TEMPERING {
        let model = with_lengths(with_trajectory(&machine), &[1.0, 6.0]);
        let rows =
            draw(&model, Conditions::default(), |o| (o.sampler, o.sweeps) = (Some(sampler), enough(sampler))).rows;
        for length in [1, 6] {
            let own = rows.select(&(0..rows.len()).filter(|&row| rows.length(row) == length as f32).collect_vec());
            assert_follows(&machine, &own, &Oracle { length, ..Oracle::new(&machine) }.distribution(), sampler);
        }
    }
}

const WIDTH: usize = 12;

/// All units are off or, with about four times the weight, on. Gibbs sampling takes millions of sweeps to cross.
fn two_modes() -> Machine {
    let mut machine = Machine::rbm(vec![Layer::neutral(Binary, WIDTH)], Layer::neutral(Binary, 6));
    machine.couplings[0].weights = Matrix::from_fn(WIDTH, 6, |_, _| 3.0);
    machine.layers[0].bias_mut()[..WIDTH].fill(-9.0 + 0.12);
    machine.layers[1].bias_mut()[..6].fill(-18.0);
    machine
}

fn is_heavy(row: &Row) -> f64 {
    f64::from(row.iter().sum::<f64>() > WIDTH as f64 / 2.0)
}

#[track_caller]
fn assert_true_shares(rows: &[Row], what: impl std::fmt::Display) {
    let exact = Oracle::new(&two_modes()).distribution().moments(is_heavy);
    assert_near(exact.0, 0.81, 0.01, "the heavy mode's share");
    assert_draws(&rows.iter().map(is_heavy).collect_vec(), exact, what);
}

#[test]
fn from_the_lighter_mode_tempering_finds_the_true_shares_and_gibbs_does_not() {
    let machine = two_modes();
    let light = Conditions { from: Some(&to_rows(&machine, &[vec![0.0; WIDTH]])), fixed: None, label: None };
    let stuck = draw(&fitted(&machine), light, |o| o.sweeps = Some(300));
    assert!(stuck.mixing.is_none() && from_rows(&stuck.rows).iter().all(|row| is_heavy(row) == 0.0));

    let first = Machine::rbm(vec![Layer::neutral(Binary, WIDTH)], Layer::neutral(Binary, 6));
    // These base rates are the visible biases, which lie within the lighter mode.
    let model = Model::from(Undirected { trajectory: vec![first], ..Undirected::without_data(machine.clone()) });
    for sampler in TEMPERING {
        let drawn = model.sample(200, light, &with(|o: &mut SampleOptions| o.sampler = Some(sampler)), run()).unwrap();
        assert_true_shares(&from_rows(&drawn.rows), sampler);
        let mixing = drawn.mixing.unwrap();
        assert!(mixing.equilibrium && mixing.ladder.round_trips > 200, "{mixing}");
        assert!(mixing.ladder.swap_rates.iter().all(|&rate| rate > 0.2), "{mixing}");
    }
    let default = draw(&without_data(machine), Conditions::default(), |_| ());
    assert_true_shares(&from_rows(&default.rows), "the default");
    assert_eq!(default.mixing.unwrap().sampler, Sampling::SimulatedTempering);
}

/// The ladder is made under a model whose weight is all in the lighter mode, so every rung starts there.
#[test]
fn a_ladder_whose_every_chain_is_in_the_lighter_mode_tunes_itself_and_finds_the_true_shares() {
    let (machine, mut tilted, crew) = (two_modes(), two_modes(), Crew::new(1));
    tilted.layers[0].bias_mut()[..WIDTH].fill(-30.0);
    let [(engine, path), (first_engine, first_path)] = [&machine, &tilted]
        .map(|machine| (Engine::new(machine.clone(), isa()), harmonium_core::machine::Path::uniform(machine)));
    for method in [Tempering::Parallel, Tempering::Simulated, Tempering::Transitions] {
        let (mut top, ladder_path): (Vec<Chains>, _) =
            (blocks(&machine, 0..600), LadderPath::Temperatures(&first_engine, &first_path));
        let mut tempering = TemperingLadder::new(
            method,
            256,
            LadderSite { path: ladder_path, crew: &crew, observer: &() },
            &mut top,
            200,
            Key::new(1),
        )
        .unwrap();
        let rows = |top: &[Chains]| {
            let mut rows = no_rows(&machine);
            top.iter().for_each(|chains| append_visible(chains.states(), &mut rows));
            from_rows(&rows)
        };
        assert!(rows(&top).iter().all(|row| is_heavy(row) == 0.0));
        for stage in 0..12 {
            tempering.tune(&top);
            let (rungs, steps) = (
                LadderPath::Temperatures(&engine, &path).rungs(tempering.spacing()),
                400 / tempering.sweeps_per_step(),
            );
            tempering.run(&rungs, &mut top, 0..steps, &crew, Key::new(stage));
        }
        assert_true_shares(&rows(&top), format_args!("{method:?}"));
    }
}

#[test]
fn a_run_too_short_to_renew_its_samples_says_so() {
    let model = fitted(&two_modes());
    let mixing = draw(&model, Conditions::default(), |o| o.sweeps = Some(10)).mixing.unwrap();
    assert!(!mixing.equilibrium && mixing.renewed < 0.5, "{mixing}");
    let options = with(|o: &mut SampleOptions| o.sampler = Some(Sampling::Trajectory));
    assert_refused(model.sample(1, Conditions::default(), &options, run()), "holds no trajectory");
}

#[test]
fn swaps_and_transitions_are_taken_at_their_exact_rates() {
    const CHAINS: usize = 20_000;
    let machine = crate::known_values::rbm();
    let (engine, path) = (Engine::new(machine.clone(), isa()), harmonium_core::machine::Path::uniform(&machine));
    let (ladder_path, crew) = (LadderPath::Temperatures(&engine, &path), Crew::new(2));
    let rungs = ladder_path.rungs(&harmonium_core::mcmc::Spacing(vec![0.25, 0.5, 1.0]));
    for (method, exact) in [(Tempering::Parallel, 0.7366538922), (Tempering::Transitions, 0.6847586538)] {
        let mut top = blocks(&machine, 0..CHAINS);
        let mut tempering = TemperingLadder::new(
            method,
            2,
            LadderSite { path: ladder_path, crew: &crew, observer: &() },
            &mut top,
            20,
            Key::new(1),
        )
        .unwrap();
        tempering.run(&rungs, &mut top, 0..60, &crew, Key::new(2));
        tempering.take_last_variance();
        tempering.run(&rungs, &mut top, 0..2, &crew, Key::new(3));
        let found = tempering.report().swap_rates.pop().unwrap();
        assert_near(found, exact, LIMIT * (exact * (1.0 - exact) / CHAINS as f64).sqrt(), format_args!("{method:?}"));
    }
}
