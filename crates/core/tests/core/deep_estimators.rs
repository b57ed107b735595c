//! The deep models' likelihoods, samples and posteriors against enumeration.

use crate::check::*;
use crate::deep_oracle::*;
use crate::inference::assert_best_guesses;
use crate::models::Parts;
use crate::models::run;
use crate::models::*;
use crate::oracle::{Distribution, Oracle, Row, log_sum};
use harmonium_core::estimate::Method::{Ais, Bound, Csl, Exact, Importance, Raise};
use harmonium_core::infer::{Conditions, InferOptions, SampleOptions, Sampling};
use harmonium_core::models::{Autoencoder, Code, Family};
use harmonium_core::units::Units::{Binary, Categorical, Counts};
use harmonium_core::{Key, Model};
use itertools::{Itertools, iproduct};

const DISCRETE: &[Shape] = &[(Binary, 3), (Categorical(3), 1)];

fn every_model() -> Vec<Model> {
    let directed = [DISCRETE, MIXED, &[(Counts, 4)]].into_iter().flat_map(directed_models);
    dbms().iter().map(fitted).chain(directed).collect()
}

fn label(model: &Model) -> String {
    format!("{:?}, {}", model.family(), name(&model.parameters().upward()))
}

fn some_rows(model: &Model, count: usize) -> Vec<Row> {
    typical_rows(model.machine(), count)
}

#[test]
fn every_method_finds_the_likelihood_with_and_without_gaps() {
    for (model, gaps) in iproduct!(&every_model(), [false, true]) {
        let cells = if gaps { with_missing(model.machine(), some_rows(model, 12)) } else { some_rows(model, 12) };
        let (rows, exact) = (to_rows(model.machine(), &cells), log_likelihoods(model, &cells));
        let summed = try_evaluate(model, &rows, &Default::default()).unwrap();
        assert_all_near(&summed.scores, &exact, 5.0 * ROUNDING, label(model));
        assert_eq!(summed.best().0, Exact);

        let estimators = if model.family() == Family::Helmholtz { vec![Importance] } else { vec![Ais, Raise] };
        let mut options = evaluation(&[&estimators[..], &[Bound]].concat(), 80, 150);
        options.samples = Some(1000);
        let found = try_evaluate(model, &rows, &options).unwrap().log_likelihood;
        estimators
            .iter()
            .for_each(|method| assert_estimates(found[method], mean(&exact), format!("{method}, {}", label(model))));
        if gaps {
            assert!(found[&Bound].value < mean(&exact) + LIMIT * found[&Bound].error, "{}", label(model));
        } else {
            let bounds = cells.iter().map(|row| bound(model, row, None)).collect_vec();
            assert_estimates(found[&Bound], mean(&bounds), format!("the bound, {}", label(model)));
        }
    }
}

/// Holding the top layer at a state is the same as giving the layer below its input.
#[test]
fn a_deep_machine_that_is_cut_keeps_the_input_from_above() {
    let machine = deep(DISCRETE, &[(Binary, 3), (Binary, 2)]);
    let model = fitted(&machine);
    let cut = model.tiers().unwrap().cut_above(1, &[vec![0.5; 3], vec![1.0, 0.0]]).unwrap();
    let mut held = machine.clone();
    held.layers[3].bias_mut()[..2].copy_from_slice(&[40.0, -40.0]);
    let cells = some_rows(&model, 12);
    let found = try_evaluate(&cut, &to_rows(&machine, &cells), &Default::default()).unwrap();
    assert_all_near(&found.scores, &log_likelihoods(&fitted(&held), &cells), 5.0 * ROUNDING, "the cut machine");
}

#[test]
fn methods_that_do_not_suit_are_refused() {
    let [dbn, _, helmholtz] = directed_models(DISCRETE);
    let rows = to_rows(dbn.machine(), &some_rows(&dbn, 3));
    assert_refused(try_evaluate(&helmholtz, &rows, &evaluation(&[Ais], 5, 5)), "no Z to anneal");
    assert_refused(try_evaluate(&dbn, &rows, &evaluation(&[Csl], 5, 5)), "not for deep models");
    let autoencoder = Autoencoder::of_stack(dbn.base(), dbn.tiers().unwrap().as_stack([1.0; 2]), Code::Real);
    assert_refused(try_evaluate(&autoencoder, &rows, &Default::default()), "has no likelihood");
    assert_refused(autoencoder.sample(1, Conditions::default(), &Default::default(), run()), "no distribution");
}

#[test]
fn every_sampler_reaches_a_deep_machines_distribution() {
    use Sampling::*;
    for (machine, sampler) in
        iproduct!(&dbms(), [Gibbs, Anneal, ParallelTempering, SimulatedTempering, TemperedTransitions])
    {
        let options = with(|o: &mut SampleOptions| (o.sampler, o.sweeps) = (Some(sampler), Some(60)));
        let drawn = fitted(machine).sample(600, Conditions::default(), &options, run()).unwrap();
        assert_follows(machine, &drawn.rows, &Oracle::new(machine).distribution(), sampler);
    }
}

#[test]
fn directed_models_give_their_own_distribution() {
    for model in &directed_models(DISCRETE) {
        let options = with(|o: &mut SampleOptions| o.sweeps = model.parameters().undirected().map(|_| 60));
        let drawn = model.sample(4000, Conditions::default(), &options, run()).unwrap();
        assert_follows(
            model.machine(),
            &drawn.rows,
            &posterior(model, &Oracle::new(model.machine()).blank()),
            label(model),
        );
    }
}

#[test]
fn samples_follow_a_held_label_or_hidden_unit() {
    let (dbm, dbn) = (fitted(dbms().last().unwrap()), directed_models(DISCRETE)[1].clone());
    let (mut options, held) =
        (with(|o: &mut SampleOptions| o.sweeps = Some(60)), Conditions { label: Some(1), ..Default::default() });
    // A large bias makes a class certain.
    let (mut certain_dbm, mut certain_dbn) = (dbm.clone(), dbn.clone());
    certain_dbm.parameters_mut().undirected_mut().unwrap().machine.layers[3].bias_mut()[1] += 40.0;
    parameters(&mut certain_dbn)[1].row_mut(0)[1] += 40.0;
    for (model, certain) in [(&dbm, &certain_dbm), (&dbn, &certain_dbn)] {
        let exact = posterior(certain, &Oracle::new(model.machine()).blank());
        assert_follows(model.machine(), &model.sample(6000, held, &options, run()).unwrap().rows, &exact, label(model));
    }
    options.clamp_hidden = vec![(1, 1.0)];
    let exact = Oracle { held: vec![(1, 1.0)], ..Oracle::new(dbm.machine()) }.distribution();
    assert_follows(
        dbm.machine(),
        &dbm.sample(6000, Conditions::default(), &options, run()).unwrap().rows,
        &exact,
        "held",
    );
}

#[test]
fn completions_and_denoising_follow_the_posterior() {
    let dbm = fitted(&deep(DISCRETE, &[(Binary, 3), (Binary, 2)]));
    for model in directed_models(DISCRETE).iter().chain([&dbm]) {
        let (row, options) = (
            vec![1.0, f64::NAN, f64::NAN, f64::NAN],
            with(|o: &mut InferOptions| (o.sweeps, o.chains) = (Some(80), Some(1))),
        );
        let draws =
            model.complete(&to_rows(model.machine(), &vec![row.clone(); 3000]), 1, &options, run()).unwrap().draws;
        assert_follows(model.machine(), &draws[0], &posterior(model, &row), label(model));

        let prior = posterior(model, &Oracle::new(model.machine()).blank());
        for noisy in [vec![1.0, 0.0, 1.0, 2.0], vec![0.0, 1.0, 0.0, 0.0]] {
            let seen = |(column, x): (usize, &f64)| match column {
                _ if *x == noisy[column] => 0.6,
                3 => 0.2,
                _ => 0.4,
            };
            let weigh =
                |(row, p): &(Row, f64)| (row.clone(), (p * row.iter().enumerate().map(seen).product::<f64>()).ln());
            let exact = Distribution::from_log_weights(prior.0.iter().map(weigh).collect());
            let rows = to_rows(model.machine(), &vec![noisy.clone(); 150]);
            assert_best_guesses(model.machine(), &model.denoise(&rows, Some(0.4), &options, run()).unwrap(), &exact);
        }
    }
}

#[test]
fn features_are_the_mean_field_or_the_upward_pass_at_any_layer() {
    for model in &every_model() {
        let (cells, chain) = (some_rows(model, 5), model.parameters().upward());
        for (layer, (place, row)) in iproduct!(1..=model.hidden_layers().len(), cells.iter().enumerate()) {
            let found =
                model.encode(&to_rows(model.machine(), &cells), Some(layer), &Default::default(), run()).unwrap();
            let expected = match model.stack() {
                None => mean_field(model, row, None).swap_remove(layer - 1),
                Some(_) => forward(&chain, unit_values(model, row), chain.visible + layer - 1).pop().unwrap(),
            };
            assert_all_near(&found.select([place]).cells().map(f64::from).collect_vec(), &expected, 1e-4, label(model));
        }
    }
}

#[test]
fn label_units_give_class_probabilities() {
    let (dbm, dbn) = (fitted(dbms().last().unwrap()), directed_models(&[(Binary, 4)])[1].clone());
    let row = vec![1.0, 0.0, 0.0, 1.0];
    let (top, highest) = (
        &dbn.parameters().undirected().unwrap().machine,
        forward(&dbn.stack().unwrap().up, vec![row.clone()], 2).remove(2),
    );
    let log_f = [0.0, 1.0, 2.0].map(|class| Oracle::new(top).log_f(&[&highest[..], &[class]].concat()));
    let by_energy = log_f.map(|own| (own - log_sum(log_f.into_iter())).exp()).to_vec();
    for (model, expected) in [(&dbm, mean_field(&dbm, &row, None).remove(2)), (&dbn, by_energy)] {
        let found = model.class_probabilities(&to_rows(model.machine(), std::slice::from_ref(&row)), run()).unwrap();
        assert_all_near(&found.cells().map(f64::from).collect_vec(), &expected, 1e-4, label(model));
    }
}

#[test]
fn a_directed_model_without_a_column_has_it_summed_out() {
    for (model, (place, column)) in iproduct!(&directed_models(MIXED), [((0, 1), 1), ((1, 0), 2), ((2, 0), 3)]) {
        let mut row = Oracle::new(model.machine()).distribution().draw(1, Key::new(column as u64)).remove(0);
        row[column] = f64::NAN;
        let expected = log_p(model, &row);
        row.remove(column);
        assert_near(
            log_p(&model.tiers().unwrap().without_column(place.0, place.1, isa()), &row),
            expected,
            1e-5,
            label(model),
        );
    }
}
