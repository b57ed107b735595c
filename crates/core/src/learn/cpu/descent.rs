//! One step of a network's weights.

use crate::backend::Cpu;
use crate::dense::{CouplingShape, from_bands, in_shares, threads_for};
use crate::learn::{History, NetworkStep, NetworkUpdates, UpdateContext};
use crate::machine::{Coupling, Machine};
use crate::units::LARGEST_PARAMETER;
use harmonium_kernels::{Matrix, Penalties, WeightRows};
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};

/// The most rows of weights whose gradient is summed and used while it is in cache.
const BAND: usize = 96;

thread_local! {
    static STEPS: Cell<Matrix> = Cell::default();
}

impl NetworkUpdates for Cpu {
    fn step(&self, network: &mut Machine, history: &mut History, step: NetworkStep, context: UpdateContext) -> bool {
        let NetworkStep { gradients, of_layers, rule, paces, decay } = step;
        let UpdateContext { isa, cluster, weight, .. } = context;
        let whole = |(index, coupling): (usize, &Coupling)| {
            let shape = CouplingShape::of(index, coupling);
            let cost = shape.columns * gradients[0].deltas[shape.upper].rows();
            from_bands(coupling.weights.rows(), shape.columns, cost, |rows, out| {
                gradients.iter().for_each(|each| each.add_to(isa, shape, rows.start, out));
            })
        };
        let all_usable = AtomicBool::new(true);
        let mut given = Vec::from_iter(network.couplings.iter().enumerate().filter(|_| cluster.size() > 1).map(whole));
        cluster.sum(of_layers.iter_mut().chain(&mut given), weight);

        for (index, (coupling, memory)) in network.couplings.iter_mut().zip(&mut history.couplings).enumerate() {
            let shape = CouplingShape::of(index, coupling);
            let weights = &mut coupling.weights;
            let stride = weights.stride();
            let columns = weights.columns();
            let descent = rule.paced(paces, index).descent();
            let copies = memory.rows() / weights.rows();
            let threads = threads_for(
                weights.all().len() * gradients.iter().map(|each| each.deltas[shape.upper].rows()).sum::<usize>(),
            );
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
                        gradients.iter().for_each(|each| each.add_to(isa, shape, band * size, steps));
                    }
                }
                let rows = WeightRows { columns, weights, gradients: steps, memory, centring: None };
                let usable = isa.descend(descent, Penalties { decay, by_sign: None }, rows) <= LARGEST_PARAMETER;
                STEPS.set(buffer);
                usable
            };
            in_shares(bands.into_iter().enumerate().collect(), threads, |(band, (weights, memory))| {
                all_usable.fetch_and(update(band, weights, memory), Ordering::Relaxed);
            });
        }
        all_usable.into_inner()
    }
}
