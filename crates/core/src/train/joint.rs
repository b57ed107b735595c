//! An update of a whole deep machine: mean field for the data, and chains for the model. The recognition net learns to
//! foresee the mean field (Salakhutdinov and Larochelle, 2010).

use super::descent::descend_on;
use super::optimizer::Rule;
use super::options::Optimizer;
use super::phases::Batch;
use super::settings::Settings;
use super::work::Work;
use super::{Inputs, UpdateContext};
use crate::dense::Pass;
use crate::estimate::mean_field::MeanField;

const RECOGNITION_RATE: f64 = 0.002;

pub fn update(work: &mut Work, inputs: &Inputs, chosen: &[usize], sweeps: usize, context: UpdateContext) -> bool {
    let (Some(learner), Some(network)) = (&mut work.learner, &mut work.model.recognition) else {
        unreachable!("the stage began with both")
    };
    let (observed, labels) = (inputs.observe(chosen, Some(context.now("grey"))), inputs.labels_of(chosen));
    let guess = Pass::of(network, &observed, &inputs.base.base, context.isa).on(work.remote.as_ref()).forward(None);
    let field = MeanField::new(
        (learner.engine.machine(), learner.engine.remote.as_deref()),
        &observed,
        &guess,
        labels.as_deref(),
        sweeps,
    );

    let (mut deltas, coefficients) = (guess.no_deltas(), inputs.coefficients(chosen, true));
    for (layer, deltas) in deltas.iter_mut().enumerate().skip(network.visible) {
        *deltas = guess.errors(layer, &field.pass.values[layer], &coefficients);
    }
    guess.propagate(&mut deltas, 0.0);
    let (gradient, drawn, fields) = (guess.gradient(deltas), field.draws(context.now("posterior")), field.pass.inputs);

    let own = Settings {
        optimizer: Optimizer::Adam,
        learning_rate: RECOGNITION_RATE,
        momentum: 0.9,
        ..context.settings.clone()
    };
    let rule = Rule::new(&own, context.update, context.total, 1.0);
    descend_on(work.remote.as_ref(), (network, &mut work.histories[0]), &[gradient], (rule, 0.0), &[], context)
        && learner.update(
            Batch { rows: &inputs.rows, chosen, drawn: &drawn, fields: &fields },
            context,
            &inputs.ceilings,
        )
}
