//! Updates by back-propagation: of a classifier, and of an autoencoder.

use super::descent::descend;
use super::work::Work;
use super::{Inputs, UpdateContext};
use crate::dense::{Observed, Pass};
use crate::models::Code;
use crate::rows::Modality;
use harmonium_kernels::{Key, Matrix};

/// The noise in a binary code's input, which can be beaten only by being firmly on or off (Salakhutdinov and Hinton, 2009).
const CODE_NOISE: f32 = 4.0;

/// `dropped` are the shares of the inputs and of the hidden units that are dropped out.
pub fn classify(work: &mut Work, inputs: &Inputs, chosen: &[usize], dropped: [f32; 2], context: UpdateContext) -> bool {
    let (Some(network), Some(labels)) = (&mut work.model.classifier, inputs.labels) else {
        unreachable!("the stage began with both")
    };
    let (last, key) = (network.layers.len() - 1, context.now("dropout"));
    let mut pass = Pass::of(network, &inputs.observe(chosen, None), &inputs.base.base, context.isa);
    (0..network.visible).for_each(|layer| pass.drop_out(layer, dropped[0], key));
    for layer in network.visible..last {
        pass.receive(layer);
        pass.values[layer] = pass.means(layer);
        pass.drop_out(layer, dropped[1], key);
    }
    pass.receive(last);
    let targets = labels.targets(false, chosen);
    let mut deltas = pass.no_deltas();
    deltas[last] = pass.errors(last, &targets, &inputs.coefficients(chosen, false));
    pass.propagate(&mut deltas, dropped[1]);
    let (gradient, decay) = (pass.gradient(deltas), context.settings.weight_decay as f32);
    descend((network, &mut work.histories[0]), &[gradient], (context.rule(), decay), &[], context)
}

/// Raises each row's probability under the means that its code gives: the cross-entropy of discrete and grey cells, and the
/// squared error of real ones.
pub fn reconstruct(work: &mut Work, inputs: &Inputs, chosen: &[usize], context: UpdateContext) -> bool {
    let noisy = work.model.code() == Some(Code::Binary);
    let (Some(stack), [up_history, down_history]) = (&mut work.model.stack, &mut work.histories[..]) else {
        unreachable!("the stage began with both")
    };
    let (observed, code, isa) = (inputs.observe(chosen, None), stack.up.layers.len() - 1, context.isa);
    let shown =
        (!inputs.modalities.is_empty()).then(|| withheld(&observed, inputs.modalities, context.now("withheld")));
    let mut up = Pass::of(&stack.up, shown.as_ref().unwrap_or(&observed), &inputs.base.base, isa).forward(None);
    if noisy {
        let mut noise = Matrix::zeros(chosen.len(), stack.up.layers[code].size());
        (0..chosen.len()).for_each(|row| isa.normals(context.now("noise").with(row as u64), noise.row_mut(row)));
        up.inputs[code].add(CODE_NOISE, &noise);
        up.values[code] = up.means(code);
    }
    let (down, coefficients) = (stack.decode(&up), inputs.coefficients(chosen, true));
    let (mut up_deltas, mut down_deltas) = (up.no_deltas(), down.no_deltas());
    stack
        .outputs()
        .zip(&observed.cells)
        .for_each(|(layer, cells)| down_deltas[layer] = down.errors(layer, cells, &coefficients));
    down.propagate(&mut down_deltas, 0.0);
    up_deltas[code] = up.through(code, &down.pull(0, &down_deltas), 0.0);
    up.propagate(&mut up_deltas, 0.0);
    let (gradients, how) =
        ([up.gradient(up_deltas), down.gradient(down_deltas)], (context.rule(), context.settings.weight_decay as f32));
    descend((&mut stack.up, up_history), &gradients[..1], how, &[], context)
        && descend((&mut stack.down, down_history), &gradients[1..], how, &[], context)
}

/// The rows, most of which go without one of their inputs, so that the others learn to stand in for it (Ngiam and others,
/// 2011).
fn withheld(observed: &Observed, modalities: &[Modality], key: Key) -> Observed {
    let mut shown = Observed { has_missing: true, ..observed.clone() };
    for row in 0..observed.lengths.len() {
        let held = Vec::from_iter(modalities.iter().filter(|each| !observed.lacks(each.parts.clone(), row)));
        let Some(chosen) = held.get(key.with(row as u64).below(held.len() + 1)).filter(|_| held.len() > 1) else {
            continue;
        };
        for cells in &mut shown.cells[chosen.parts.clone()] {
            let columns = cells.columns();
            cells.row_mut(row)[..columns].fill(f32::NAN);
        }
    }
    shown
}
