//! Updates of directed models. Under an RBM, wake-sleep is the up-down algorithm (Hinton, Osindero and Teh, 2006), and with
//! several draws for each row it is reweighted (Bornschein and Bengio, 2015).

use super::descent::descend;
use super::learner::Learner;
use super::phases::{Batch, average};
use super::work::Work;
use super::{Inputs, UpdateContext};
use crate::base::statistics::log_sum_exp;
use crate::dense::{Gradient, Pass};
use crate::models::Family;
use crate::models::deep::{Stack, Wake, label_log_f, pick};
use harmonium_kernels::Matrix;

/// Trains the top RBM on these values of its first layers. A row without a label draws one.
fn update_top(
    learner: &mut Learner,
    mut drawn: Vec<Matrix>,
    (inputs, chosen): (&Inputs, &[usize]),
    context: UpdateContext,
) -> bool {
    let top = learner.engine.machine();
    if let Some(unit) = top.visible_layers().get(drawn.len()) {
        let mut labels = inputs.labels_of(chosen).unwrap_or_else(|| vec![None; chosen.len()]);
        let unknown = Vec::from_iter((0..chosen.len()).filter(|&row| labels[row].is_none()));
        for (&row, each) in
            unknown.iter().zip(label_log_f(top, &[drawn[0].select(unknown.iter().copied())], context.isa))
        {
            labels[row] = Some(pick(&each, context.now("label").with(row as u64)) as u16);
        }
        drawn.push(Matrix::from_fn(chosen.len(), unit.size(), |row, class| {
            f32::from(labels[row] == Some(class as u16))
        }));
    }
    learner.update(Batch { rows: &inputs.rows, chosen, drawn: &drawn, fields: &[] }, context, &[])
}

/// An update of the top RBM alone. An autoencoder's layers pass their means up, as they will when it is unrolled.
pub fn pretrain(work: &mut Work, inputs: &Inputs, chosen: &[usize], context: UpdateContext) -> bool {
    let (Some(learner), Some(stack)) = (&mut work.learner, &work.model.stack) else {
        unreachable!("the stage began with both")
    };
    let noisy = context.settings.model != Family::Autoencoder;
    let observed = inputs.observe(chosen, noisy.then(|| context.now("grey")));
    let up = Pass::of(&stack.up, &observed, &inputs.base.base, context.isa).on(work.remote.as_ref());
    let mut up = up.forward(noisy.then(|| context.now("up")));
    stack.up.roots().filter(|_| !noisy).for_each(|root| up.values[root] = up.draws(root, context.now("up")));
    update_top(learner, stack.highest(up.values), (inputs, chosen), context)
}

pub fn update(work: &mut Work, inputs: &Inputs, chosen: &[usize], samples: usize, context: UpdateContext) -> bool {
    let (Some(stack), [up_history, down_history]) = (&mut work.model.stack, &mut work.histories[..]) else {
        unreachable!("the stage began with both")
    };
    let (observed, coefficients) =
        (inputs.observe(chosen, Some(context.now("grey"))), inputs.coefficients(chosen, true));
    let start = stack.start(&observed, &inputs.base.base, context.isa);
    let wake = |draw: usize| stack.wake(stack.draw_up(&start, context.now("up").with(draw as u64)), &observed);
    let wakes: Vec<Wake> = (0..samples).map(wake).collect();

    let (top, labels) = (work.learner.as_ref().map(|learner| learner.engine.machine()), inputs.labels_of(chosen));
    let weigh =
        |wake: &Wake| if samples > 1 { wake.log_weights(top, labels.as_deref()) } else { vec![0.0; chosen.len()] };
    let by_draw: Vec<Vec<f64>> = wakes.iter().map(weigh).collect();
    let by_row = Vec::from_iter((0..chosen.len()).map(|row| Vec::from_iter(by_draw.iter().map(|draw| draw[row]))));
    let mut usable = true;
    if let Some(learner) = &mut work.learner {
        let mut values = wakes[0].down.values[..stack.down.visible].to_vec();
        for (row, log_weights) in by_row.iter().enumerate() {
            let kept = &wakes[pick(log_weights, context.now("kept").with(row as u64))];
            values
                .iter_mut()
                .zip(&kept.down.values)
                .for_each(|(own, kept)| own.row_mut(row).copy_from_slice(kept.row(row)));
        }
        usable = update_top(learner, values, (inputs, chosen), context);
    }

    let (mut ups, mut downs) = (vec![sleep(stack, work.learner.as_ref(), &observed.lengths, context)], Vec::new());
    let totals: Vec<f64> = by_row.iter().map(|log_weights| log_sum_exp(log_weights)).collect();
    for (Wake { up, down }, log_weights) in wakes.into_iter().zip(by_draw) {
        // A share that is next to nothing would make subnormal numbers, which are slow.
        let share = |row: usize| Some((log_weights[row] - totals[row]).exp() as f32).filter(|&share| share > 1e-6);
        let shares = Vec::from_iter((0..chosen.len()).map(|row| coefficients[row] * share(row).unwrap_or(0.0)));
        downs.push(down.local_gradient(&shares));
        // With one draw this would have mean zero.
        ups.extend((samples > 1).then(|| up.local_gradient(&shares)));
    }
    let (rule, decay) = (context.rule(), context.settings.weight_decay as f32);
    usable
        && descend((&mut stack.up, up_history), &ups, (rule, 0.0), &[], context)
        && descend((&mut stack.down, down_history), &downs, (rule, decay), &inputs.ceilings, context)
}

/// The recognition net's gradient on the model's own rows, which come down from the top machine's chains if it has one.
fn sleep(stack: &Stack, learner: Option<&Learner>, lengths: &[f32], context: UpdateContext) -> Gradient {
    let mut top = vec![Matrix::default(); stack.down.visible];
    for chains in learner.iter().flat_map(|learner| &learner.phases.negative.blocks).filter(|chains| !chains.is_empty())
    {
        for (all, state, layer) in itertools::izip!(&mut top, chains.states(), &stack.down.layers) {
            all.append(&state.dense(context.isa, layer));
        }
    }
    let lengths = Vec::from_iter(lengths.iter().copied().cycle().take(top.first().map_or(lengths.len(), Matrix::rows)));
    let mut hidden = stack.dream(top, (0, &lengths), context.isa, context.now("sleep")).values;
    let values = hidden.split_off(stack.depth()).into_iter().chain(hidden.into_iter().rev()).collect();
    let mut up = Pass::new(&stack.up, (0, &lengths), values, context.isa);
    (stack.up.visible..stack.up.layers.len()).for_each(|layer| up.receive(layer));
    up.local_gradient(&average(&Vec::from_iter(lengths.iter().map(|&length| (1.0, length))), 1.0))
}
