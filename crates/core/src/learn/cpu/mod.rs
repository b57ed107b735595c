//! Updates on the CPU. The members of a crew each take a block of both phases, and then a share of the weights.

mod confine;
mod descent;
mod product;
mod recorder;
mod step;
mod streaming;
mod terms;

pub use product::{Product, ResponseRows, Responses};
pub use recorder::{Slot, uppers};
pub use step::whole_product;
pub use streaming::Streaming;

use super::{LearnerParts, MachineUpdates, Moves, Objective, Phases, Rule, UpdateContext};
use crate::backend::{Chains, Cpu};
use crate::dense::with_crew;
use crate::machine::Side;
use confine::confine;
use recorder::Recorder;
use std::sync::Arc;
use std::time::Instant;
use step::take_step;

impl MachineUpdates for Cpu {
    fn run(&self, phases: &mut Phases, moves: &Moves, offsets: &[Vec<f32>]) {
        let Moves { engine, batch, settings, up, .. } = *moves;
        phases.streaming.tick(Instant::now());
        let coefficients = phases.coefficients(moves);
        let sizes = Vec::from_iter(phases.positive.blocks.iter().chain(&phases.negative.blocks).map(Chains::len));
        let largest = harmonium_kernels::largest_magnitude(&coefficients);
        let mut shares = Vec::from_iter(
            phases.responses.iter_mut().map(|each| each.shares(sizes.iter().copied(), largest).into_iter()),
        );
        let recorder = Recorder { engine, level: up, offsets, pseudo: settings.objective == Objective::Pseudo };
        let (of_data, of_chains) = coefficients.split_at(phases.positive.rows);
        let positive = phases.positive.slots(of_data, &mut shares);
        let negative = phases.negative.slots(of_chains, &mut shares);
        let fills = &phases.fills;
        let ising = with_crew(Arc::clone(&phases.crew), || moves.hidden_ising());

        let run_block = |(mut data, mut model): (Slot, Slot)| {
            let mut run_chains = |data: &Chains| {
                let key = match &ising {
                    Some(ising) => moves.advance_by(ising, model.chains),
                    None => moves.advance(model.chains, data),
                };
                model.chains.sample(engine, up, Side::Hidden, key);
                recorder.receive(model.chains);
                recorder.record(&mut model);
            };
            // Persistent chains go first, so that the data meets the upward weights while they are still in cache.
            if settings.chains > 0 && !moves.restarts {
                run_chains(data.chains);
            }
            moves.load(data.chains, fills);
            if batch.fields.is_empty() {
                recorder.receive(data.chains);
            }
            recorder.record(&mut data);
            if settings.chains > 0 && moves.restarts {
                run_chains(data.chains);
            }
        };
        phases
            .crew
            .share(positive.into_iter().zip(negative).collect(), |blocks| blocks.into_iter().for_each(run_block));

        for (layer, (state, _)) in phases.states.iter_mut().enumerate() {
            for (first, phase) in [(0, &phases.positive), (phases.positive.rows, &phases.negative)] {
                phase.blocks.iter().for_each(|chains| state.put_rows(first + chains.first, &chains.states[layer]));
            }
        }
    }

    fn step(&self, learner: LearnerParts, rule: Rule, ceilings: &[Vec<f32>], context: UpdateContext) -> bool {
        let LearnerParts { engine, phases, memory } = learner;
        let offsets = memory.offsets(&engine.machine, context.settings);
        let usable = take_step(engine, phases, memory, context, rule, ceilings);
        if usable {
            confine(engine, &offsets[offsets.len() - 1]);
        }
        usable
    }
}
