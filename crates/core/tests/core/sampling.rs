//! Samples against the exact distribution. Each comes from a chain of its own, so they are independent.

use crate::check::{Feature, ROUNDING, assert_draws, assert_follows, assert_keeps, assert_near, assert_refused};
use crate::models::Parts;
use crate::models::run;
use crate::models::*;
use crate::oracle::{LENGTH, Oracle};
use harmonium_core::backend::Engine;
use harmonium_core::estimate::Method;
use harmonium_core::infer::{Conditions, SampleOptions, Sampling};
use harmonium_core::machine::Machine;
use harmonium_core::rows::Rows;
use harmonium_core::units::Units::{Binary, Categorical, Counts, Drelu, Gaussian, Relu, Spin};
use harmonium_core::{Isa, Key, Run};
use itertools::{Itertools, iproduct};

const SAMPLES: usize = 4000;
const FREE: Conditions = Conditions { from: None, fixed: None, label: None };

fn options(sampler: Sampling, sweeps: usize) -> SampleOptions {
    with(|o: &mut SampleOptions| (o.sampler, o.sweeps) = (Some(sampler), Some(sweeps)))
}

fn draw(machine: &Machine, conditions: Conditions, options: &SampleOptions, isa: Isa) -> Rows {
    fitted(machine).sample(SAMPLES, conditions, options, Run::unobserved(isa)).unwrap().rows
}

#[track_caller]
fn assert_stationary(machine: &Machine, isa: Isa) {
    let exact = Oracle::new(machine).distribution();
    let start = to_rows(machine, &exact.draw(SAMPLES, Key::new(1)));
    let samples = draw(machine, Conditions { from: Some(&start), ..FREE }, &options(Sampling::Gibbs, 3), isa);
    assert_follows(machine, &samples, &exact, format_args!("from exact samples on {}", isa.name()));
}

#[track_caller]
fn assert_converges(machine: &Machine, isa: Isa) {
    let exact = Oracle::new(machine).distribution();
    let start = to_rows(machine, &[exact.0[0].0.clone()]);
    let samples = draw(machine, Conditions { from: Some(&start), ..FREE }, &options(Sampling::Gibbs, 30), isa);
    assert_follows(machine, &samples, &exact, format_args!("from a cold start on {}", isa.name()));
}

#[test]
fn gibbs_leaves_the_exact_distribution_unchanged_on_every_instruction_set() {
    iproduct!(&every_machine(), Isa::available()).for_each(|(machine, isa)| assert_stationary(machine, isa));
}

#[test]
fn gibbs_reaches_the_exact_distribution_from_a_cold_start() {
    every_machine().iter().for_each(|machine| assert_converges(machine, isa()));
}

#[test]
fn annealing_reaches_the_exact_distribution() {
    for machine in &every_machine() {
        let samples = draw(machine, FREE, &options(Sampling::Anneal, 40), isa());
        assert_follows(machine, &samples, &Oracle::new(machine).distribution(), "annealed");
    }
}

#[test]
fn large_weights_are_sampled_rightly_both_rounded_and_unrounded() {
    for (isa, (size, rounded)) in iproduct!(Isa::available(), [(25.0, true), (300.0, false)]) {
        let machine = with_large_weights(size);
        assert_eq!(Engine::new(machine.clone(), isa).is_rounded(), rounded);
        assert_converges(&machine, isa);
    }
}

#[test]
fn weights_below_half_a_step_of_the_fixed_point_are_not_lost() {
    // The first visible unit makes the step 1/256. Every hidden unit is on, which gives each of the others the field 0.75.
    let mut machine = rbm(&[(Binary, 65)], (Binary, 500));
    machine.couplings[0].weights = harmonium_core::Matrix::from_fn(65, 500, |i, _| if i == 0 { 20.0 } else { 0.0015 });
    machine.layers[0].bias_mut()[..65].fill(0.0);
    machine.layers[1].bias_mut()[..500].fill(10.0);
    assert!(Engine::new(machine.clone(), isa()).is_rounded());
    let drawn = fitted(&machine).sample(100, FREE, &options(Sampling::Gibbs, 3), run()).unwrap();
    let cells = from_rows(&drawn.rows).iter().flat_map(|row| row[1..].to_vec()).collect_vec();
    let on = 1.0 / (1.0 + (-0.75f64).exp());
    assert_draws(&cells, (on, on * (1.0 - on)), "the units that are on");
}

#[test]
fn modes_that_weights_in_the_hundreds_hold_apart_keep_their_shares() {
    let mut machine = rbm(&[(Binary, 5)], (Binary, 3));
    machine.couplings[0].weights.row_mut(0)[0] = 600.0;
    machine.layers.iter_mut().for_each(|layer| layer.bias_mut()[0] = -300.0);
    Isa::available().into_iter().for_each(|isa| assert_stationary(&machine, isa));
}

#[test]
fn hidden_layers_that_end_within_a_vector_are_sampled_rightly() {
    for (isa, size) in iproduct!(Isa::available(), [17, 33, 70]) {
        assert_stationary(&rbm(&[(Binary, 4)], (Binary, size)), isa);
    }
}

/// The oracle enumerates the three hidden units, and sums out the wide layer as if that were the hidden one.
#[test]
fn visible_layers_that_end_within_a_vector_are_sampled_rightly() {
    for shape in [(Binary, 17), (Binary, 70), (Gaussian, 37), (Categorical(3), 19), (Categorical(21), 3)] {
        let machine = rbm(&[shape], (Binary, 3));
        let other_way = transposed(&machine);
        let oracle = Oracle::new(&other_way);
        let given = oracle.distribution().0.iter().map(|(h, p)| (oracle.hidden_posteriors(h), *p)).collect_vec();
        for isa in Isa::available() {
            let samples = from_rows(&draw(&machine, FREE, &options(Sampling::Gibbs, 20), isa));
            for (feature, order) in iproduct!(Feature::all(&machine), [1, 2]) {
                let power = |k: i32| -> f64 {
                    given.iter().map(|(v, p)| p * v[feature.column].moments(|x| feature.of(x[0]).powi(k)).0).sum()
                };
                let values = samples.iter().map(|row| feature.of(row[feature.column]).powi(order)).collect_vec();
                let what = format!("{} on {}, {feature:?} to the power {order}", name(&machine), isa.name());
                assert_draws(&values, (power(order), power(2 * order) - power(order).powi(2)), what);
            }
        }
    }
}

#[test]
fn a_vocabulary_that_ends_within_a_vector_is_sampled_rightly() {
    let machine = rbm(&[(Counts, 70)], (Binary, 3));
    let exact = Oracle { length: 1, ..Oracle::new(&machine) }.distribution();
    for (isa, sampler) in iproduct!(Isa::available(), [Sampling::Gibbs, Sampling::Anneal]) {
        let mut options = options(sampler, 10);
        options.length = Some(1);
        assert_follows(&machine, &draw(&machine, FREE, &options, isa), &exact, isa.name());
    }
}

#[test]
fn a_site_with_a_single_colour_always_has_it() {
    let machine = fully_visible((Categorical(1), 3));
    let options = evaluation(&[Method::Ais], 10, 10);
    let found = try_evaluate(&fitted(&machine), &to_rows(&machine, &[vec![0.0; 3]]), &options).unwrap();
    assert_near(found.scores[0], 0.0, ROUNDING, "ln p of the only state");
}

/// One machine for each way that samples are drawn.
fn some_machines() -> Vec<Machine> {
    let others = every_machine().into_iter().skip(rbms().len());
    let rbms = [rbm(&[(Binary, 5)], (Binary, 3)), rbm(&[(Counts, 4)], (Binary, 3)), rbm(MIXED, (Drelu, 2))];
    rbms.into_iter().chain(others).collect()
}

#[test]
fn a_temperature_divides_the_whole_energy() {
    for (machine, sampler, temperature) in iproduct!(&some_machines(), [Sampling::Gibbs, Sampling::Anneal], [0.7, 2.0])
    {
        let mut options = options(sampler, 40);
        options.temperature = Some(temperature);
        let exact = Oracle::new(&scaled(machine, 1.0 / temperature as f32)).distribution();
        assert_follows(machine, &draw(machine, FREE, &options, isa()), &exact, format!("{sampler:?} at {temperature}"));
    }
}

#[test]
fn fixed_cells_never_move_and_the_rest_follow_them() {
    for machine in some_machines().iter().filter(|machine| !machine.has_counts()) {
        let (oracle, typical) = (Oracle::new(machine), typical_rows(machine, 2));
        let start = to_rows(machine, &typical[1..]);
        let mut given = oracle.blank();
        [0, 2].into_iter().for_each(|column| given[column] = typical[0][column]);
        let fixed = to_rows(machine, std::slice::from_ref(&given));
        for (sampler, from) in [(Sampling::Anneal, None), (Sampling::Gibbs, None), (Sampling::Gibbs, Some(&start))] {
            let samples =
                draw(machine, Conditions { from, fixed: Some(&fixed), label: None }, &options(sampler, 30), isa());
            from_rows(&samples).iter().for_each(|row| assert_keeps(&given, row));
            assert_follows(machine, &samples, &oracle.posterior(&given), format_args!("{sampler:?} with fixed cells"));
        }
    }
}

#[test]
fn clamped_hidden_units_steer_the_samples() {
    // The hidden layer, what the user asks for, and the oracle's column and cell.
    let clamps = [
        ((Binary, 3), (1, 1.0), (1, 1.0)),
        ((Spin, 3), (2, -1.0), (2, 0.0)),
        ((Relu, 2), (0, 1.5), (0, 1.5)),
        ((Drelu, 2), (1, -2.0), (1, -2.0)),
        ((Categorical(3), 1), (2, 1.0), (0, 2.0)),
    ];
    for (visible, (hidden, asked, held)) in iproduct!([MIXED, &[(Counts, 4)]], clamps) {
        let (machine, mut options) = (rbm(visible, hidden), options(Sampling::Anneal, 25));
        options.clamp_hidden = vec![asked];
        let exact = Oracle { held: vec![held], ..Oracle::new(&machine) }.distribution();
        assert_follows(&machine, &draw(&machine, FREE, &options, isa()), &exact, "clamped");
    }
}

#[test]
fn a_mixture_of_documents_weighs_its_components_at_their_length() {
    let machine = rbm(&[(Counts, 4)], (Categorical(3), 1));
    let samples = draw(&machine, FREE, &options(Sampling::Anneal, 100), isa());
    assert!((0..samples.len()).all(|row| samples.length(row) == LENGTH as f32));
    assert_follows(&machine, &samples, &Oracle::new(&machine).distribution(), "annealed");
}

#[test]
fn annealing_frames_go_from_the_base_rates_to_the_model() {
    let model = fitted(&rbm(&[(Binary, 5)], (Binary, 3)));
    let frames = model.frames(SAMPLES, &[0.0, 0.5, 1.0], 200, isa(), Key::new(1)).unwrap();
    for (frame, machine) in
        [(&frames[0], &Machine::independent(model.base().layers.clone())), (&frames[2], model.machine())]
    {
        assert_follows(machine, frame, &Oracle::new(machine).distribution(), "a frame");
    }
}

#[test]
fn a_forbidden_colour_is_never_drawn() {
    for machine in [rbm(&[(Categorical(3), 3)], (Binary, 3)), fully_visible((Categorical(3), 3))] {
        for colour in 0..3 {
            let mut model = fitted(&machine);
            model.forbid_colour(0, colour);
            let samples = model.sample(SAMPLES, FREE, &options(Sampling::Anneal, 3), run()).unwrap().rows;
            assert!(from_rows(&samples).concat().iter().all(|&cell| cell != colour as f64));
        }
    }
}

#[test]
fn impossible_requests_are_refused() {
    let model = fitted(&rbm(&[(Binary, 5)], (Binary, 3)));
    let ask = |count: usize, change: fn(&mut SampleOptions)| model.sample(count, FREE, &with(change), run());
    assert_refused(ask(0, |_| ()), "at least 1");
    assert_refused(ask(usize::MAX, |_| ()), "ask for fewer");
    assert_refused(ask(1, |o| o.temperature = Some(f64::NAN)), "--temperature");
    assert_refused(ask(1, |o| o.length = Some(3)), "word counts");
    assert_refused(ask(1, |o| o.clamp_hidden = vec![(3, 1.0)]), "has 3 hidden units");
    assert_refused(ask(1, |o| o.clamp_hidden = vec![(0, 0.5)]), "0 or 1");
}
