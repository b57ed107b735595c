//! One update of a network's parameters.

use super::UpdateContext;
use super::optimizer::{History, Rule};
use crate::backend::Weights;
use crate::dense::{Gradient, in_bands, in_shares, threads_for};
use crate::machine::{Coupling, Machine};
use crate::units::layer::LARGEST_PARAMETER;
use harmonium_kernels::{Matrix, largest_magnitude};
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
    trained: (&mut Machine, &mut History),
    gradients: &[Gradient],
    how: (Rule, f32),
    ceilings: &[Vec<f32>],
    context: UpdateContext,
) -> bool {
    descend_on(None, trained, gradients, how, ceilings, context)
}

/// The same for a network whose weights may be on a device.
pub fn descend_on(
    remote: Option<&Weights>,
    (network, history): (&mut Machine, &mut History),
    gradients: &[Gradient],
    (rule, decay): (Rule, f32),
    ceilings: &[Vec<f32>],
    context @ UpdateContext { isa, cluster, weight, .. }: UpdateContext,
) -> bool {
    let (rule, mut usable) = (rule.for_network(), true);
    let mut of_layers = gradients[0].layers.clone();
    gradients[1..]
        .iter()
        .for_each(|each| of_layers.iter_mut().zip(&each.layers).for_each(|(sum, own)| sum.add(1.0, own)));
    if let Some(remote) = remote {
        remote.begin_network(history);
        for (index, coupling) in network.couplings.iter().enumerate() {
            let factors = gradients.iter().map(|each| [&each.values[coupling.lower], &each.deltas[coupling.upper]]);
            remote.set_dense_gradient(index, factors);
        }
        remote.step_network(rule, decay, context);
    }
    let here = if remote.is_some() { &mut [] } else { &mut network.couplings[..] };
    let whole = |(index, Coupling { lower, upper, weights }): (usize, &Coupling)| {
        let mut sum = Matrix::zeros(weights.rows(), weights.columns());
        let shape = (index, [*lower, *upper], weights.columns());
        in_bands(&mut sum, weights.columns() * gradients[0].deltas[*upper].rows(), |rows, out| {
            gradients.iter().for_each(|each| each.add_to(isa, shape, rows.start, out));
        });
        sum
    };
    let mut given = Vec::from_iter(here.iter().enumerate().filter(|_| cluster.size() > 1).map(whole));
    cluster.sum(of_layers.iter_mut().chain(&mut given), weight);

    for (index, (coupling, memory)) in here.iter_mut().zip(&mut history.couplings).enumerate() {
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
            match given.get(index) {
                Some(sum) => steps.copy_from_slice(&sum.all()[band * size * stride..][..weights.len()]),
                None => {
                    steps.fill(0.0);
                    gradients
                        .iter()
                        .for_each(|each| each.add_to(isa, (index, [lower, upper], columns), band * size, steps));
                }
            }
            let usable = isa.vectorise(
                #[inline(always)]
                || {
                    for (row, (weights, step)) in weights.chunks_mut(stride).zip(steps.chunks_mut(stride)).enumerate() {
                        step.iter_mut().zip(&*weights).for_each(|(step, weight)| *step -= decay * weight);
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
    for (index, (layer, memory, step)) in
        itertools::izip!(&mut network.layers, &mut history.layers, of_layers).enumerate().skip(inputs)
    {
        let ceilings = index.checked_sub(outputs).map_or(&[][..], |part| &ceilings[part]);
        rule.move_layer(layer, step, memory, [&[], ceilings]);
        usable &= layer.is_usable();
    }
    usable
}
