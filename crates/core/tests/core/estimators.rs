//! Every way to a likelihood against the oracle's, and the verdicts.

use crate::check::{ROUNDING, assert_all_near, assert_estimates, assert_near, assert_refused, assert_replicates, mean};
use crate::models::run;
use crate::models::*;
use crate::oracle::{Oracle, Row};
use harmonium_core::backend::{Chains, Engine};
use harmonium_core::base::Observer;
use harmonium_core::estimate::Method::{Ais, Csl, Exact, Importance, Pseudo, Raise};
use harmonium_core::estimate::{EvaluateOptions, Offsets, Scorer, Start, Verdict, least_log_z};
use harmonium_core::machine::{Machine, Path};
use harmonium_core::mcmc::{AnnealingPath, Effort, GibbsPath, falling, rising};
use harmonium_core::rows::{Cells, Part, Rows};
use harmonium_core::units::Layer;
use harmonium_core::units::Units::{Binary, Categorical, Counts, Drelu, Gaussian, Relu};
use harmonium_core::{Error, Isa, Key, Matrix, Run};
use itertools::{Itertools, iproduct};

/// Documents of several lengths, one of them empty.
fn documents() -> Vec<Row> {
    [[2, 0, 1, 1], [0, 0, 0, 0], [0, 1, 0, 0], [3, 2, 0, 1], [0, 1, 1, 0]].map(|row| row.map(f64::from).into()).into()
}

#[test]
fn exact_scores_match_the_oracle_on_every_instruction_set_with_gaps_summed_out() {
    let wide = [17, 33, 70].map(|size| rbm(&[(Binary, 4)], (Binary, size)));
    for machine in every_machine().iter().filter(|machine| is_summable(machine)).chain(&wide) {
        let oracle = Oracle::new(machine);
        let rows = match machine.has_counts() {
            true => documents(),
            false => [with_missing(machine, typical_rows(machine, 20)), vec![oracle.blank()]].concat(),
        };
        let (expected, rows) = (oracle.log_likelihoods(&rows), to_rows(machine, &rows));
        for isa in Isa::available() {
            let found = fitted(machine)
                .evaluate(&rows, &Offsets::default(), &Default::default(), Run::unobserved(isa))
                .unwrap();
            let what = format!("{} on {}", name(machine), isa.name());
            assert_eq!(found.verdict, Verdict::Exact, "{what}");
            assert_all_near(&found.scores, &expected, ROUNDING, &what);
            assert_estimates(found.best().1, mean(&expected), &what);
        }
    }
}

#[test]
fn a_sum_of_many_blocks_is_the_same_from_either_side() {
    let machine = rbm(&[(Binary, 37)], (Binary, 11));
    let expected = Oracle::new(&transposed(&machine)).log_z();
    for machine in [transposed(&machine), machine] {
        let found = score(&machine, &[vec![0.0; machine.layers[0].columns]], Exact);
        assert_near(found.log_z[&Exact].value, expected, ROUNDING, name(&machine));
    }
}

fn assert_annealing_agrees(start: Start, gaps: bool) {
    for machine in every_machine().iter().filter(|machine| !(gaps && machine.has_counts())) {
        let (oracle, mut rows) = (Oracle::new(machine), typical_rows(machine, 100));
        if gaps {
            rows = with_missing(machine, rows);
        }
        let mut options = evaluation(&[Ais, Raise], 150, 200);
        options.start = Some(start);
        let found = try_evaluate(&fitted(machine), &to_rows(machine, &rows), &options).unwrap();
        let (expected, what) = (oracle.log_likelihoods(&rows), name(machine));
        assert_estimates(found.log_z[&Ais], oracle.log_z(), format_args!("{what}, ln Z"));
        for method in [Ais, Raise] {
            assert_estimates(found.log_likelihood[&method], mean(&expected), format_args!("{what}, {method}"));
        }
        if !gaps {
            let shift = oracle.log_z() - found.log_z[&Ais].value;
            assert_all_near(&found.scores, &expected.iter().map(|log_p| log_p + shift).collect_vec(), ROUNDING, &what);
        }
        assert_eq!(found.verdict, Verdict::Agree, "{what}");
    }
}

#[test]
fn ais_and_raise_match_the_oracle_from_the_base_rates() {
    assert_annealing_agrees(Start::BaseRate, false);
}

#[test]
fn ais_and_raise_match_the_oracle_from_the_uniform_start() {
    assert_annealing_agrees(Start::Uniform, false);
}

#[test]
fn ais_and_raise_match_the_oracle_on_rows_with_gaps() {
    assert_annealing_agrees(Start::BaseRate, true);
}

/// Fine steps are weighed in pairs, which single steps cannot be.
#[test]
fn fine_steps_weigh_the_same_however_they_are_divided() {
    let steps = 1000;
    for (machine, is_rising) in iproduct!(&[every_machine(), dbms()].concat(), [true, false]) {
        let engine = Engine::new(machine.clone(), run().isa);
        let path = Path::uniform(machine);
        let gibbs = GibbsPath::for_ais(&engine, &engine, &path);
        let betas = |step: usize| if is_rising { rising(steps)(step) } else { falling(steps)(step) };
        let in_rounds_of = |size: usize| {
            let mut chains = Chains::new(machine, 0, 3);
            chains.set_lengths(|_| if machine.has_counts() { 4.0 } else { 1.0 });
            gibbs.draw_start(&mut chains, Key::new(1));
            let mut log_weights = vec![0.0; chains.len()];
            for first in (0..steps).step_by(size) {
                gibbs.anneal(&mut chains, first..steps.min(first + size), &betas, Key::new(2), Some(&mut log_weights));
            }
            log_weights
        };
        assert_eq!(in_rounds_of(16), in_rounds_of(steps), "{}", name(machine));
        // Each step rounds on its own, so the errors grow as the root of their number.
        assert_all_near(&in_rounds_of(steps), &in_rounds_of(1), ROUNDING * (steps as f64).sqrt(), name(machine));
    }
}

#[test]
fn fine_annealing_matches_the_oracle() {
    for machine in &every_machine() {
        let rows = to_rows(machine, &typical_rows(machine, 1));
        let found = try_evaluate(&fitted(machine), &rows, &evaluation(&[Ais], 1000, 30)).unwrap();
        assert_estimates(found.log_z[&Ais], Oracle::new(machine).log_z(), name(machine));
    }
}

#[test]
fn importance_sampling_matches_the_oracle() {
    for machine in &every_machine() {
        let rows = to_rows(machine, &typical_rows(machine, 1));
        let found = try_evaluate(&fitted(machine), &rows, &evaluation(&[Importance], 1, 800)).unwrap();
        assert_estimates(found.log_z[&Importance], Oracle::new(machine).log_z(), name(machine));
        assert_eq!(found.verdict, Verdict::OneSided);
    }
}

#[test]
fn each_length_of_document_has_its_own_z() {
    for hidden in [(Binary, 3), (Relu, 2)] {
        let (machine, rows) = (rbm(&[(Counts, 4)], hidden), documents());
        let expected = Oracle::new(&machine).log_likelihoods(&rows);
        let per_word = rows.iter().zip(&expected).map(|(row, log_p)| log_p / row.iter().sum::<f64>());
        let perplexity = (-mean(&per_word.filter(|log_p| log_p.is_finite()).collect_vec())).exp();
        let many = to_rows(&machine, &rows).select(&(0..100).map(|k| k % rows.len()).collect_vec());
        for methods in [&[Ais, Raise][..], &[Raise], &[Importance]] {
            let found = try_evaluate(&fitted(&machine), &many, &evaluation(methods, 200, 200)).unwrap();
            for method in methods {
                let what = format!("{}, {method} of {methods:?}", name(&machine));
                assert_estimates(found.log_likelihood[method], mean(&expected), &what);
                assert_estimates(found.perplexity[method], perplexity, &what);
            }
            assert_all_near(&found.scores[..rows.len()], &expected, 0.15, format!("{methods:?}"));
        }
    }
}

#[test]
fn long_documents_are_annealed_as_well_as_short_ones() {
    let machine = rbm(&[(Counts, 70)], (Binary, 6));
    let rows = (0..100).map(|row| (0..70).map(|word| ((row * word) % 7 * (row % 5)) as f64).collect()).collect_vec();
    let found =
        try_evaluate(&fitted(&machine), &to_rows(&machine, &rows), &evaluation(&[Exact, Ais], 500, 200)).unwrap();
    assert_estimates(found.log_z[&Ais], found.log_z[&Exact].value, "ln Z");
}

#[test]
fn csl_converges_to_the_likelihood_of_a_small_model() {
    let machines = [rbm(&[(Binary, 5)], (Binary, 3)), rbm(&[(Gaussian, 2)], (Binary, 3)), rbm(MIXED, (Relu, 2))];
    for machine in &machines {
        let rows = with_missing(machine, typical_rows(machine, 10));
        let expected = mean(&Oracle::new(machine).log_likelihoods(&rows));
        assert_estimates(score(machine, &rows, Csl).best().1, expected, name(machine));
    }
}

#[test]
fn the_pseudo_likelihood_matches_the_oracle_or_is_refused() {
    for machine in &every_machine() {
        let (rows, options) = (typical_rows(machine, 10), evaluation(&[Pseudo], 1, 2));
        let found = try_evaluate(&fitted(machine), &to_rows(machine, &rows), &options);
        if machine.visible_layers().iter().any(|layer| layer.units.choices().is_none()) {
            assert_refused(found, "not defined");
            continue;
        }
        let expected = rows.iter().map(|row| Oracle::new(machine).log_pseudo_likelihood(row)).collect_vec();
        assert_all_near(&found.unwrap().scores, &expected, ROUNDING, name(machine));
        assert_refused(
            try_evaluate(&fitted(machine), &to_rows(machine, &with_missing(machine, rows)), &options),
            "missing cells",
        );
    }
}

/// Twelve gaps beside as many hidden units are too many to sum at this effort. The weight, not its logarithm, is unbiased.
#[test]
fn annealing_over_a_rows_gaps_is_unbiased() {
    let machines = [rbm(&[(Binary, 14)], (Binary, 12)), fully_visible((Binary, 14)), rbm(MIXED, (Drelu, 2))];
    for machine in &machines {
        let (oracle, model) = (Oracle::new(machine), fitted(machine));
        let row = [&[1.0, 1.0], &oracle.blank()[2..]].concat();
        let (engine, effort) = (Engine::exact(machine.clone(), isa()), Some(Effort { steps: 20, chains: 4 }));
        let scorer = Scorer { engine: &engine, groups: &model.base().mixture(), effort, key: Key::new(1) };
        let found = scorer.log_f(&to_rows(machine, &vec![row.clone(); 400]), &()).unwrap();
        assert!(found.iter().all(|(_, error)| *error > 0.0), "{} was summed exactly", name(machine));
        let expected = oracle.log_f(&row);
        assert_replicates(
            &found.iter().map(|(log_f, _)| (log_f - expected).exp()).collect_vec(),
            1.0,
            0.0,
            name(machine),
        );
    }
}

#[test]
fn rounded_weights_bias_neither_ais_nor_raise() {
    // One large weight makes the step 1/256. Each of the others is the largest that its random number rounds to zero.
    let mut machine = Machine::rbm(vec![Layer::neutral(Binary, 6)], Layer::neutral(Binary, 100));
    machine.layers.iter_mut().for_each(|layer| layer.parameters = Matrix::from_fn(1, layer.size(), |_, _| 1.5));
    machine.couplings[0].weights.row_mut(0)[0] = 20.0;
    machine.layers[1].bias_mut()[0] = -25.0;
    let weights = &mut machine.couplings[0].weights;
    for (i, j) in iproduct!(0..6, 1..100) {
        let uniform = Key::new(0).named("rounding").draw(i * weights.stride() + j) as f32 / 2f32.powi(31);
        let largest = if uniform < 0.49 { 1.0 - uniform } else { 0.49 };
        weights.row_mut(i)[j] = 0.99 * largest / 256.0;
    }

    let (oracle, rows) = (Oracle::new(&machine), typical_rows(&machine, 100));
    let log_f = |engine: Engine| {
        let mut chains = Chains::new(&machine, 0, 1);
        chains.load(&engine, &to_rows(&machine, &[vec![1.0; 6]]), |_| (0, Key::new(0)));
        chains.log_f(&engine)[0]
    };
    assert!(log_f(Engine::exact(machine.clone(), isa())) - log_f(Engine::new(machine.clone(), isa())) > 0.7);

    let found =
        try_evaluate(&fitted(&machine), &to_rows(&machine, &rows), &evaluation(&[Ais, Raise], 300, 400)).unwrap();
    for method in [Ais, Raise] {
        assert_estimates(found.log_likelihood[&method], mean(&oracle.log_likelihoods(&rows)), method);
    }
}

#[test]
fn weights_in_the_hundreds_are_evaluated_rightly() {
    let machine = with_large_weights(300.0);
    let rows = typical_rows(&machine, 100);
    let mut model = fitted(&machine);
    model.parameters_mut().base_mut().machine.layers[0].bias_mut()[0] = 30.0;
    let found = try_evaluate(&model, &to_rows(&machine, &rows), &evaluation(&[Exact, Ais, Raise], 150, 200)).unwrap();
    let expected = Oracle::new(&machine).log_likelihoods(&rows);
    // An `f32` resolves a bias of 1,500 to 1e-4.
    assert_all_near(&found.scores, &expected, 5e-4, "exact");
    [Ais, Raise].iter().for_each(|method| assert_estimates(found.log_likelihood[method], mean(&expected), method));
}

#[test]
fn stated_errors_match_the_spread_between_seeds() {
    let machine = rbm(&[(Binary, 5)], (Binary, 3));
    let (model, rows) = (fitted(&machine), to_rows(&machine, &typical_rows(&machine, 50)));
    let mut options = evaluation(&[Ais, Raise], 20, 50);
    let run = |seed: u64| {
        options.seed = seed;
        try_evaluate(&model, &rows, &options).unwrap().log_likelihood
    };
    let runs = (0..300).map(run).collect_vec();
    for method in [Ais, Raise] {
        let centre = mean(&runs.iter().map(|run| run[&method].value).collect_vec());
        let excess = runs.iter().map(|run| (run[&method].value - centre).powi(2) - run[&method].error.powi(2));
        assert_replicates(
            &excess.collect_vec(),
            0.0,
            0.0,
            format_args!("the variance of {method}, less the stated one"),
        );
    }
}

#[test]
fn row_weights_and_offsets_enter_every_figure() {
    let machine = rbm(&[(Binary, 5)], (Binary, 3));
    let (oracle, cells) = (Oracle::new(&machine), typical_rows(&machine, 120));
    let weights = cells.iter().map(|row| 3.0 * row[0] + row[1]).collect_vec();
    let offsets = Offsets { rows: cells.iter().map(|row| 2.0 * row[2] - 5.0).collect(), log_z: 7.0 };
    let scores = oracle.log_likelihoods(&cells).into_iter().zip(&offsets.rows).map(|(a, b)| a + b);
    let expected = scores.zip(&weights).map(|(score, w)| score * w).sum::<f64>() / weights.iter().sum::<f64>();
    let rows = Rows { weights: Some(weights.iter().map(|&w| w as f32).collect()), ..to_rows(&machine, &cells) };
    let options = evaluation(&[Exact, Ais, Raise, Importance, Csl], 150, 200);
    let found = fitted(&machine).evaluate(&rows, &offsets, &options, run()).unwrap();
    options.methods.iter().for_each(|method| assert_estimates(found.log_likelihood[method], expected, method));
    found.log_z.iter().for_each(|(method, log_z)| assert_estimates(*log_z, oracle.log_z() + 7.0, method));
}

#[test]
fn bytes_floats_and_sparse_cells_score_alike() {
    let model = fitted(&rbm(&[(Binary, 3)], (Binary, 3)));
    let forms = [
        Cells::Floats(vec![1.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0]),
        Cells::Bytes(vec![255, 0, 255, 0, 0, 0, 0, 255, 0]),
        Cells::Sparse { starts: vec![0, 2, 2, 3], columns: vec![0, 2, 1], values: vec![1.0; 3] },
    ];
    let results = forms.map(|cells| {
        let rows = Rows::new(vec![Part { units: Binary, columns: 3, cells }]);
        (try_evaluate(&model, &rows, &Default::default()).unwrap().scores, harmonium_core::rows::fingerprint(&rows))
    });
    assert!(results.iter().all_equal(), "{results:?}");
}

#[test]
fn grey_levels_are_scored_as_bits_drawn_with_those_probabilities() {
    let machine = rbm(&[(Binary, 2)], (Binary, 3));
    let log_p = Oracle::new(&machine).log_likelihoods(&[vec![0.0, 1.0], vec![1.0, 1.0]]);
    for cells in [Cells::Bytes([51, 255].repeat(5000)), Cells::Floats([0.2, 1.0].repeat(5000))] {
        let rows = Rows::new(vec![Part { units: Binary, columns: 2, cells }]);
        let scores = try_evaluate(&fitted(&machine), &rows, &Default::default()).unwrap().scores;
        assert_replicates(&scores, 0.8 * log_p[0] + 0.2 * log_p[1], ROUNDING, "the mean score");
    }
}

#[test]
fn a_mode_that_annealing_misses_gets_the_verdict_disagree_unless_another_start_finds_it() {
    // All units off, or all on: the second holds nearly all of Z, and lies far from the start.
    let mut machine = Machine::rbm(vec![Layer::neutral(Binary, 30)], Layer::neutral(Binary, 30));
    machine.couplings[0].weights = Matrix::from_fn(30, 30, |_, _| 1.0);
    machine.layers.iter_mut().for_each(|layer| layer.parameters = Matrix::from_fn(1, 30, |_, _| -14.5));
    let rows = to_rows(&machine, &vec![vec![1.0; 30]; 20]);
    let mut options = evaluation(&[Ais, Raise], 100, 20);
    let checked = try_evaluate(&fitted(&machine), &rows, &options).unwrap();
    options.start = Some(Start::BaseRate);
    let found = try_evaluate(&fitted(&machine), &rows, &options).unwrap();
    assert!(checked.gap.unwrap() < 0.5 * found.gap.unwrap(), "{checked}");
    assert_eq!(found.verdict, Verdict::Disagree, "{found}");
    assert!(found.gap.unwrap() > 10.0 && found.explanation.contains("--steps"), "{found}");
}

#[test]
fn the_likeliest_hidden_states_give_all_of_z_where_they_are_few_and_never_more() {
    let bound = |machine: &Machine| least_log_z(&Engine::exact(machine.clone(), isa()), 10, Key::new(1));
    // The first runs cannot end in all 4,096 states, so the search must find the rest.
    let small = rbm(&[(Binary, 6)], (Binary, 12));
    assert_near(bound(&small), Oracle::new(&small).log_z(), ROUNDING, "every state");
    let large = rbm(&[(Binary, 6)], (Binary, 40));
    assert!(bound(&large) < Oracle::new(&large).log_z());
}

#[test]
fn a_small_mode_that_annealing_misses_is_within_the_errors() {
    // No row has the hidden unit on, which it is in 2% of the model.
    let odds = 49f32.ln();
    let mut machine = Machine::rbm(vec![Layer::neutral(Binary, 60)], Layer::neutral(Binary, 1));
    machine.couplings[0].weights = Matrix::from_fn(60, 1, |_, _| 2.0 * odds);
    machine.layers[0].bias_mut()[..60].fill(-odds);
    machine.layers[1].bias_mut()[0] = -61.0 * odds;
    let rows = to_rows(&machine, &vec![vec![0.0; 60]; 20]);
    let found = try_evaluate(&fitted(&machine), &rows, &evaluation(&[Ais, Raise], 200, 100)).unwrap();
    for method in [Ais, Raise] {
        assert_estimates(found.log_likelihood[&method], 61.0 * 0.98f64.ln(), method);
    }
}

#[test]
fn errors_as_large_as_the_tolerance_are_no_agreement() {
    let machine = rbm(&[(Binary, 5)], (Binary, 3));
    let mut options = evaluation(&[Ais, Raise], 10, 10);
    options.tolerance = Some(1e-3);
    let found = try_evaluate(&fitted(&machine), &to_rows(&machine, &typical_rows(&machine, 1)), &options).unwrap();
    assert_eq!(found.verdict, Verdict::Disagree, "{found}");
}

#[test]
fn a_large_model_gets_as_many_steps_as_its_path_needs() {
    let steps = [0.02, 8.0].map(|strength| {
        let machine = rbm_of_strength(&[(Binary, 2400)], (Binary, 4), strength);
        let rows = to_rows(&machine, &vec![vec![0.0; 2400]; 4]);
        let mut options = evaluation(&[Ais, Raise], 1, 12);
        (options.steps, options.start) = (None, Some(Start::BaseRate));
        let found = try_evaluate(&fitted(&machine), &rows, &options).unwrap();
        if strength < 1.0 {
            assert_estimates(found.log_z[&Ais], Oracle::new(&transposed(&machine)).log_z(), "ln Z");
        }
        found.steps.unwrap()
    });
    assert!(steps[0] <= 6000 && steps[1] >= 20_000, "{steps:?}");
}

#[test]
fn an_infinite_z_is_detected_in_the_directions_that_the_units_allow() {
    // Z is finite while (w·h)² < |h|² for every allowed h.
    for (hidden, weights, finite) in [
        (Relu, [0.7, 0.7], true),
        (Relu, [0.72, 0.72], false),
        (Relu, [0.9, -0.9], true),
        (Drelu, [0.9, -0.9], false),
        (Relu, [0.1, -1.1], false),
        (Gaussian, [0.7, -0.7], true),
        (Gaussian, [0.72, -0.72], false),
    ] {
        let mut machine = Machine::rbm(vec![Layer::neutral(Gaussian, 1)], Layer::neutral(hidden, 2));
        machine.couplings[0].weights.row_mut(0)[..2].copy_from_slice(&weights);
        match try_evaluate(&fitted(&machine), &to_rows(&machine, &[vec![0.0]]), &evaluation(&[Ais], 2, 2)) {
            found if finite => assert!(found.is_ok(), "{weights:?}"),
            found => assert_refused(found, "Z is infinite"),
        }
    }
}

#[test]
fn what_cannot_be_evaluated_is_refused_with_the_cause() {
    let ask = |machine: &Machine, rows: &Rows, options: &EvaluateOptions| try_evaluate(&fitted(machine), rows, options);
    let zeros = |machine: &Machine| to_rows(machine, &[vec![0.0; machine.layers[0].columns]]);
    let (small, large) = (rbm(&[(Binary, 5)], (Binary, 3)), rbm(&[(Binary, 60)], (Binary, 60)));
    let (real, words) = (rbm(&[(Gaussian, 2)], (Relu, 2)), rbm(&[(Counts, 4)], (Binary, 3)));
    let (exact, both) = (evaluation(&[Exact], 1, 2), evaluation(&[Ais, Raise], 2, 2));
    assert_refused(ask(&large, &zeros(&large), &exact), "2^60");
    assert_refused(ask(&real, &zeros(&real), &exact), "--method ais,raise");
    assert_refused(ask(&words, &zeros(&words), &evaluation(&[Csl], 1, 2)), "CSL needs");
    assert_refused(ask(&small, &zeros(&large), &exact), "5 binary columns, but the data has 60 binary");
    assert_refused(ask(&small, &to_rows(&small, &[]), &exact), "no rows");
    assert_refused(ask(&small, &zeros(&small), &evaluation(&[Ais], 0, 2)), "--steps");
    assert_refused(ask(&small, &Rows { weights: Some(vec![0.0]), ..zeros(&small) }, &both), "weight");
    assert_refused(ask(&words, &to_rows(&words, &[vec![3e5, 0.0, 0.0, 0.0]]), &both), "300000 words");
    let [three, four] = [3, 4].map(|colours| rbm(&[(Categorical(colours), 2)], (Binary, 3)));
    assert_refused(ask(&three, &zeros(&four), &exact), "of 4 values");
}

#[test]
fn every_method_stops_when_interrupted() {
    struct Impatient;
    impl Observer for Impatient {
        fn interrupted(&self) -> bool {
            true
        }
    }
    let machine = rbm(&[(Binary, 5)], (Binary, 3));
    let rows = to_rows(&machine, &typical_rows(&machine, 3));
    for method in [Exact, Ais, Raise, Importance, Csl, Pseudo] {
        let found = fitted(&machine).evaluate(
            &rows,
            &Offsets::default(),
            &evaluation(&[method], 9, 9),
            Run { isa: isa(), observer: &Impatient },
        );
        assert!(matches!(found, Err(Error::Interrupted)), "{method}");
    }
}

#[test]
fn a_tolerance_raises_the_effort_until_it_is_met_or_the_time_is_up() {
    let machine = rbm_of_strength(&[(Binary, 10)], (Binary, 8), 4.0);
    let (cells, mut options) = (typical_rows(&machine, 100), evaluation(&[Ais, Raise], 1, 100));
    let (rows, exact) = (to_rows(&machine, &cells), mean(&Oracle::new(&machine).log_likelihoods(&cells)));
    (options.steps, options.tolerance) = (None, Some(0.02));
    let found = try_evaluate(&fitted(&machine), &rows, &options).unwrap();
    let steps = found.steps.unwrap();
    assert!(found.verdict == Verdict::Agree && found.gap.unwrap().abs() <= 0.02, "{found}");
    assert!(steps > 500 && found.sweeps > 300 * steps as u64, "{found}");
    found.log_likelihood.values().for_each(|estimate| assert_estimates(*estimate, exact, "with tuned temperatures"));

    options.time_limit = Some(0.0);
    let cut = try_evaluate(&fitted(&machine), &rows, &options).unwrap();
    assert!(cut.verdict == Verdict::Disagree && cut.explanation.contains("time limit") && cut.steps == Some(500));
}
