//! One update of a network's parameters.

use super::optimizer::{History, Rule};
use crate::dense::{Gradient, in_shares, threads_for};
use crate::machine::{LARGEST_PARAMETER, Machine};
use harmonium_kernels::{Isa, Matrix, largest_magnitude};
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};

/// The most rows of weights whose gradient is summed and used while it is in cache.
const BAND: usize = 96;

thread_local! {
    static STEPS: Cell<Matrix> = Cell::default();
}

/// Moves the network along the sum of some gradients. `ceilings` belong to its last layers. Returns false if a parameter
/// is no longer usable.
pub fn descend(
    (network, history): (&mut Machine, &mut History),
    gradients: &[Gradient],
    (rule, decay): (Rule, f32),
    ceilings: &[Vec<f32>],
    isa: Isa,
) -> bool {
    let (rule, mut usable) = (rule.for_network(), true);
    for (index, (coupling, memory)) in network.couplings.iter_mut().zip(&mut history.couplings).enumerate() {
        let (lower, upper, weights) = (coupling.lower, coupling.upper, &mut coupling.weights);
        let (stride, columns, copies) = (weights.stride(), weights.columns(), memory.rows() / weights.rows());
        let threads =
            threads_for(weights.all().len() * gradients.iter().map(|each| each.deltas[upper].rows()).sum::<usize>());
        let size = weights.rows().div_ceil(weights.rows().div_ceil(BAND).next_multiple_of(threads));
        let mut memories = memory.all_mut().chunks_mut((copies * size * stride).max(1));
        let bands = Vec::from_iter(
            weights.all_mut().chunks_mut(size * stride).map(|band| (band, memories.next().unwrap_or_default())),
        );
        let update = |band: usize, weights: &mut [f32], memory: &mut [f32]| {
            let mut buffer = STEPS.take();
            if buffer.all().len() < weights.len() {
                buffer = Matrix::zeros(BAND, columns);
            }
            let steps = &mut buffer.all_mut()[..weights.len()];
            isa.vectorise(
                #[inline(always)]
                || steps.iter_mut().zip(&*weights).for_each(|(step, weight)| *step = -decay * weight),
            );
            gradients.iter().for_each(|each| each.add_to(isa, (index, [lower, upper], columns), band * size, steps));
            let usable = isa.vectorise(
                #[inline(always)]
                || {
                    for (row, (weights, step)) in weights.chunks_mut(stride).zip(steps.chunks_mut(stride)).enumerate() {
                        rule.step(step, &mut memory[row * copies * stride..][..copies * stride]);
                        weights[..columns].iter_mut().zip(step).for_each(|(weight, step)| *weight += *step);
                    }
                    largest_magnitude(weights) <= LARGEST_PARAMETER
                },
            );
            STEPS.set(buffer);
            usable
        };
        let all_usable = AtomicBool::new(true);
        in_shares(bands.into_iter().enumerate().collect(), threads, |(band, (weights, memory))| {
            all_usable.fetch_and(update(band, weights, memory), Ordering::Relaxed);
        });
        usable &= all_usable.into_inner();
    }
    let (inputs, outputs) = (network.visible, network.layers.len() - ceilings.len());
    for (index, (layer, memory)) in network.layers.iter_mut().zip(&mut history.layers).enumerate().skip(inputs) {
        let mut step = gradients[0].layers[index].clone();
        gradients[1..].iter().for_each(|gradient| step.add(1.0, &gradient.layers[index]));
        let ceilings = index.checked_sub(outputs).map_or(&[][..], |part| &ceilings[part]);
        rule.move_layer(layer, step, memory, [&[], ceilings]);
        usable &= layer.is_usable();
    }
    usable
}
