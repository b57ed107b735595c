//! Training on a device. The parameters, their gradients and the optimiser's memory all stay there, so that the host
//! queues one update after another and waits for none.

use super::{
    History, LearnerParts, MachineUpdates, Memory, Moves, NetworkStep, NetworkUpdates, Phases, Rule, Settings,
    TRACKING, UpdateContext,
};
use crate::Cluster;
use crate::backend::{
    Backend, Chains, Ends, Engine, Form, Gpu, Learning, RemoteRows, RowWeights, Step, Stimulus, Workspace, fill,
    statistics, vectors,
};
use crate::machine::Machine;
use crate::rows::Rows;
use crate::units::Layer;
use harmonium_kernels::Matrix;
use itertools::izip;
use std::ops::Range;

/// A gradient has too few tiles to keep a large card busy, so its sum over a phase's rows is shared among slices. Each has
/// at least so many rows, and a phase's slices have at most so many cells in all.
const SLICE_ROWS: usize = 512;
const SLICED_CELLS: usize = 1 << 23;

impl Gpu {
    fn learning(&self) -> &Learning {
        self.learning.get().expect("training has begun")
    }

    /// Sends what the training of a machine remembers, unless it has begun. `rows` are those of the two phases.
    fn begin_machine(&self, machine: &Machine, means: &[Matrix], history: &History, rows: [usize; 2]) {
        let send = |(layer, means, memory): (&Layer, &Matrix, &Matrix)| {
            let stride = layer.bias().len();
            let mut all = Matrix::zeros(1, vectors::COUNT * stride);
            for (first, own) in
                [(vectors::PARAMETERS, &layer.parameters), (vectors::MEMORY, memory), (vectors::MEANS, means)]
            {
                all.all_mut()[first * stride..][..own.all().len()].copy_from_slice(own.all());
            }
            self.accelerator.floats(&all)
        };
        let workspace = |(index, memory): (usize, &Matrix)| {
            let lower = &machine.layers[machine.couplings[index].lower];
            let height = statistics(lower.size(), lower.units.is_real());
            let columns = machine.couplings[index].weights.columns() + 1;
            let most = (SLICED_CELLS / (height * columns)).clamp(1, 64);
            let slices = rows.map(|rows| rows.div_ceil(SLICE_ROWS).min(most));
            let gradient = self.accelerator.zeros((slices[0] + slices[1]) * height, columns, Form::Floats);
            Workspace { gradient, slices, memory: self.accelerator.floats(memory) }
        };
        self.learning.get_or_init(|| Learning {
            couplings: history.couplings.iter().enumerate().map(workspace).collect(),
            layers: izip!(&machine.layers, means, &history.layers).map(send).collect(),
            alarm: self.accelerator.zeros(1, 1, Form::Floats),
        });
    }

    /// The same for a network.
    fn begin_network(&self, history: &History) {
        let workspace = |(index, memory): (usize, &Matrix)| {
            let weights = &self.links[index].exact;
            let gradient = self.accelerator.zeros(weights.rows, weights.columns, Form::Floats);
            Workspace { gradient, slices: [1, 0], memory: self.accelerator.floats(memory) }
        };
        self.learning.get_or_init(|| Learning {
            couplings: history.couplings.iter().enumerate().map(workspace).collect(),
            layers: Vec::new(),
            alarm: self.accelerator.zeros(1, 1, Form::Floats),
        });
    }

    /// Sets a machine's gradients from the two phases' chains, which have responded, and the factor on each phase.
    fn set_gradients(&self, machine: &Machine, phases: [(&Chains, f32); 2]) {
        for (coupling, own) in machine.couplings.iter().zip(&self.learning().couplings) {
            for ((chains, scale), slices) in phases.into_iter().zip(own.phases()) {
                let mirror = chains.states.mirror().expect("the chains have responded there");
                let states = &mirror.states[coupling.lower];
                self.accelerator.gradient(states, &mirror.responses[coupling.upper], scale, &own.gradient, slices);
            }
        }
    }

    /// Sets the gradient of a network's coupling to a sum of lower values, transposed, times upper deltas.
    fn set_dense_gradient<'a>(&self, index: usize, terms: impl Iterator<Item = [&'a Matrix; 2]>) {
        let sent = Vec::from_iter(terms.map(|pair| pair.map(|matrix| self.accelerator.floats(matrix))));
        let factors = Vec::from_iter(sent.iter().map(|[lower, upper]| [(lower, true), (upper, false)]));
        self.accelerator.product(&factors, &self.learning().couplings[index].gradient);
    }

    /// Replaces the gradients by their sums over all ranks, each of which ends up in the first slice of its phase.
    fn sum_gradients(&self, cluster: &Cluster, weight: f32) {
        for own in self.learning().couplings.iter().filter(|_| cluster.size() > 1) {
            let mut all = self.accelerator.matrix(&own.gradient);
            let height = all.rows() / own.phases()[1].end;
            let phases = Vec::from_iter(own.phases().into_iter().filter(|slices| !slices.is_empty()));
            let total = |slices: &Range<usize>| {
                Matrix::from_fn(height, all.columns(), |i, j| slices.clone().map(|k| all.row(k * height + i)[j]).sum())
            };
            let mut totals = Vec::from_iter(phases.iter().map(total));
            cluster.sum(&mut totals, weight);
            all.all_mut().fill(0.0);
            for (slices, total) in phases.iter().zip(&totals) {
                let cells = total.all().len();
                all.all_mut()[slices.start * cells..][..cells].copy_from_slice(total.all());
            }
            self.accelerator.write(&own.gradient, bytemuck::cast_slice(all.all()));
        }
    }

    /// Moves every coupling along all ranks' gradients, with the layers that `ends` gives for it.
    fn step_couplings<'a>(
        &'a self,
        rule: Rule,
        paces: &[f32],
        decay: f32,
        context: UpdateContext,
        ends: impl Fn(usize) -> Option<Ends<'a>>,
    ) {
        self.sum_gradients(context.cluster, context.weight);
        let Learning { couplings, alarm, .. } = self.learning();
        let update = context.update.min(u64::from(u32::MAX - 1)) as u32;
        for (index, (link, Workspace { gradient, slices, memory })) in self.links.iter().zip(couplings).enumerate() {
            let ends = ends(index);
            self.accelerator.step(&Step {
                link,
                gradient,
                slices: *slices,
                memory,
                rule: rule.paced(paces, index).numbers(),
                decay,
                alarm,
                update,
                ends,
            });
        }
    }

    /// Moves every parameter of a machine, with each Gaussian unit's precision held under its ceiling.
    fn step_machine(&self, machine: &Machine, rule: Rule, ceilings: &[Vec<f32>], context: UpdateContext) {
        let settings = context.settings;
        let layers = &self.learning().layers;
        let weights_into = |upper: usize| self.links[machine.couplings_into(upper)].iter().map(|link| &link.exact);
        for upper in (machine.visible..layers.len()).filter(|_| settings.l1b > 0.0) {
            self.accelerator.magnitudes(&Vec::from_iter(weights_into(upper)), &layers[upper]);
        }
        let [up, down] = context.scales;
        let ends = |index: usize| {
            let coupling = &machine.couplings[index];
            let is_last = machine.couplings[index + 1..].iter().all(|later| later.upper != coupling.upper);
            let lower_units: usize = weights_into(coupling.upper).map(|weights| weights.rows).sum();
            Some(Ends {
                vectors: [&layers[coupling.lower], &layers[coupling.upper]],
                steps: [coupling.lower < machine.visible, is_last],
                scales: [down, up],
                is_gaussian: machine.layers[coupling.lower].units.is_real(),
                ceilings: ceilings.get(coupling.lower).map_or(&[], Vec::as_slice),
                centring: settings.centring,
                tracking: TRACKING,
                sparsity: settings
                    .sparsity
                    .map_or([0.0; 2], |target| [target as f32, settings.sparsity_cost_at(context.share) as f32]),
                l1b: (settings.l1b_at(machine.tier_of(coupling.upper)) / lower_units as f64) as f32,
            })
        };
        self.step_couplings(rule, &[], settings.weight_decay as f32, context, ends);
    }
}

impl NetworkUpdates for Gpu {
    fn step(&self, network: &mut Machine, history: &mut History, step: NetworkStep, context: UpdateContext) -> bool {
        self.begin_network(history);
        for (index, coupling) in network.couplings.iter().enumerate() {
            let factors =
                step.gradients.iter().map(|each| [&each.values[coupling.lower], &each.deltas[coupling.upper]]);
            self.set_dense_gradient(index, factors);
        }
        self.step_couplings(step.rule, step.paces, step.decay, context, |_| None);
        context.cluster.sum(step.of_layers, context.weight);
        true
    }

    fn read_weights(&self, network: &mut Machine) {
        self.read(network);
    }

    fn read_memory(&self, means: &mut [Matrix], history: &mut History) {
        self.read_vectors(vectors::MEANS, means);
        self.read_vectors(vectors::MEMORY, &mut history.layers);
        let workspaces = self.learning.get().into_iter().flat_map(|learning| &learning.couplings);
        for (own, memory) in workspaces.zip(&mut history.couplings) {
            fill(memory, self.accelerator.read(&own.memory));
        }
    }

    fn divergence(&self) -> Option<u64> {
        let alarm = self.accelerator.read(&self.learning.get()?.alarm)()[0];
        (alarm != 0).then(|| u64::from(!alarm) + 1)
    }
}

pub(crate) struct GpuUpdates {
    /// The training rows, if the card holds them.
    pub rows: Option<RemoteRows>,
    /// Whether the host reads the layers after each step. It builds a ladder's rungs, and runs mean field, from its own copy.
    pub shows_layers: bool,
}

impl MachineUpdates for GpuUpdates {
    fn meet(&mut self, engine: &Engine, rows: &Rows) {
        // The old rows go first, so that the card never holds both.
        self.rows = None;
        self.rows = RemoteRows::new(engine, rows);
    }

    fn begin(&self, engine: &Engine, memory: &Memory, settings: &Settings) {
        engine.gpu().begin_machine(&engine.machine, &memory.means, &memory.history, [settings.batch, settings.chains]);
    }

    /// Each phase is one block, and the gradients stay on the card.
    fn run(&self, phases: &mut Phases, moves: &Moves, _: &[Vec<f32>]) {
        let Moves { engine, batch, settings, up, .. } = *moves;
        let data = &mut phases.positive.blocks[0];
        let model = &mut phases.negative.blocks[0];
        let of_data = relative_weights(batch.rows, batch.chosen);
        let of_chains = match moves.restarts {
            true => relative_weights(batch.rows, &batch.chosen[..batch.chosen.len().min(model.len())]),
            false => RowWeights { counted: if of_data.counted > 0 { model.len() } else { 0 }, weights: Vec::new() },
        };

        match &self.rows {
            Some(rows) if phases.fills.is_empty() => data.load_there(engine, rows, batch.chosen, moves.grey_key()),
            _ => moves.load(data, &phases.fills),
        }
        let stimulus = if batch.fields.is_empty() { Stimulus::Present } else { Stimulus::Given };
        data.respond_there(engine, up, stimulus, &of_data, settings.centring);
        let key = moves.advance(model, data);
        model.respond_there(engine, up, Stimulus::Drawn(key), &of_chains, settings.centring);

        let share = |rows: &RowWeights| {
            1.0 / if rows.weights.is_empty() { rows.counted.max(1) as f32 } else { rows.weights.iter().sum() }
        };
        engine.gpu().set_gradients(engine.machine(), [(data, share(&of_data)), (model, -share(&of_chains))]);
    }

    fn step(
        &self,
        LearnerParts { engine, .. }: LearnerParts,
        rule: Rule,
        ceilings: &[Vec<f32>],
        context: UpdateContext,
    ) -> bool {
        engine.gpu().step_machine(&engine.machine, rule, ceilings, context);
        if let Some(gpu) = engine.gpu.as_ref().filter(|_| self.shows_layers) {
            gpu.read_layers(&mut engine.machine.layers);
        }
        true
    }
}

/// The weights of the chosen rows, as shares of the largest.
fn relative_weights(rows: &Rows, chosen: &[usize]) -> RowWeights {
    let Some(all) = &rows.weights else { return RowWeights { counted: chosen.len(), weights: Vec::new() } };
    let largest = chosen.iter().map(|&row| all[row]).fold(0.0, f32::max);
    let counted = if largest > 0.0 { chosen.len() } else { 0 };
    RowWeights { counted, weights: chosen[..counted].iter().map(|&row| all[row] / largest).collect() }
}
