//! Training on a device. The parameters, their gradients and the optimiser's memory all stay there, so that the host
//! queues one update after another and waits for none.

use super::UpdateContext;
use super::optimizer::{History, Rule};
use super::step::TRACKING;
use crate::Cluster;
use crate::backend::weights::{Learning, Workspace};
use crate::backend::{Ends, Form, Step, Weights, fill, statistics, vectors};
use crate::machine::Machine;
use crate::mcmc::chains::Chains;
use crate::units::layer::Layer;
use harmonium_kernels::Matrix;
use itertools::izip;
use std::ops::Range;

/// A gradient has too few tiles to keep a large card busy, so its sum over a phase's rows is shared among slices. Each has
/// at least so many rows, and a phase's slices have at most so many cells in all.
const SLICE_ROWS: usize = 512;
const SLICED_CELLS: usize = 1 << 23;

impl Weights {
    fn learning(&self) -> &Learning {
        self.learning.get().expect("training has begun")
    }

    /// Sends what the training of a machine remembers, unless it has begun. `rows` are those of the two phases.
    pub(crate) fn begin_machine(&self, machine: &Machine, means: &[Matrix], history: &History, rows: [usize; 2]) {
        let send = |(layer, means, memory): (&Layer, &Matrix, &Matrix)| {
            let stride = layer.bias().len();
            let mut all = Matrix::zeros(1, vectors::COUNT * stride);
            for (first, own) in
                [(vectors::PARAMETERS, &layer.parameters), (vectors::MEMORY, memory), (vectors::MEANS, means)]
            {
                all.all_mut()[first * stride..][..own.all().len()].copy_from_slice(own.all());
            }
            self.backend.floats(&all)
        };
        let workspace = |(index, memory): (usize, &Matrix)| {
            let lower = &machine.layers[machine.couplings[index].lower];
            let height = statistics(lower.size(), lower.units.is_real());
            let columns = machine.couplings[index].weights.columns() + 1;
            let most = (SLICED_CELLS / (height * columns)).clamp(1, 64);
            let slices = rows.map(|rows| rows.div_ceil(SLICE_ROWS).min(most));
            let gradient = self.backend.zeros((slices[0] + slices[1]) * height, columns, Form::Floats);
            Workspace { gradient, slices, memory: self.backend.floats(memory) }
        };
        self.learning.get_or_init(|| Learning {
            couplings: history.couplings.iter().enumerate().map(workspace).collect(),
            layers: izip!(&machine.layers, means, &history.layers).map(send).collect(),
            alarm: self.backend.zeros(1, 1, Form::Floats),
        });
    }

    /// The same for a network.
    pub(crate) fn begin_network(&self, history: &History) {
        let workspace = |(index, memory): (usize, &Matrix)| {
            let weights = &self.links[index].exact;
            let gradient = self.backend.zeros(weights.rows, weights.columns, Form::Floats);
            Workspace { gradient, slices: [1, 0], memory: self.backend.floats(memory) }
        };
        self.learning.get_or_init(|| Learning {
            couplings: history.couplings.iter().enumerate().map(workspace).collect(),
            layers: Vec::new(),
            alarm: self.backend.zeros(1, 1, Form::Floats),
        });
    }

    /// Brings back what training remembers, if it has begun.
    pub(crate) fn read_memory(&self, means: &mut [Matrix], history: &mut History) {
        self.read_vectors(vectors::MEANS, means);
        self.read_vectors(vectors::MEMORY, &mut history.layers);
        let workspaces = self.learning.get().into_iter().flat_map(|learning| &learning.couplings);
        for (own, memory) in workspaces.zip(&mut history.couplings) {
            fill(memory, self.backend.read(&own.memory));
        }
    }

    /// The first update, counted from 1, that would have made a parameter unusable. This waits for the device.
    pub(crate) fn divergence(&self) -> Option<u64> {
        let alarm = self.backend.read(&self.learning.get()?.alarm)()[0];
        (alarm != 0).then(|| u64::from(!alarm) + 1)
    }

    /// Sets a machine's gradients from the two phases' chains, which have responded, and the factor on each phase.
    pub(crate) fn set_gradients(&self, machine: &Machine, phases: [(&Chains, f32); 2]) {
        for (coupling, own) in machine.couplings.iter().zip(&self.learning().couplings) {
            for ((chains, scale), slices) in phases.into_iter().zip(own.phases()) {
                let mirror = chains.states.mirror().expect("the chains have responded there");
                let states = &mirror.states[coupling.lower];
                self.backend.gradient(states, &mirror.responses[coupling.upper], scale, &own.gradient, slices);
            }
        }
    }

    /// Sets the gradient of a network's coupling to a sum of lower values, transposed, times upper deltas.
    pub(crate) fn set_dense_gradient<'a>(&self, index: usize, terms: impl Iterator<Item = [&'a Matrix; 2]>) {
        let sent = Vec::from_iter(terms.map(|pair| pair.map(|matrix| self.backend.floats(matrix))));
        let factors = Vec::from_iter(sent.iter().map(|[lower, upper]| [(lower, true), (upper, false)]));
        self.backend.product(&factors, &self.learning().couplings[index].gradient);
    }

    /// Replaces the gradients by their sums over all ranks, each of which ends up in the first slice of its phase.
    fn sum_gradients(&self, cluster: &Cluster, weight: f32) {
        for own in self.learning().couplings.iter().filter(|_| cluster.size() > 1) {
            let mut all = self.backend.matrix(&own.gradient);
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
            self.backend.write(&own.gradient, bytemuck::cast_slice(all.all()));
        }
    }

    /// Moves every coupling along all ranks' gradients, with the layers that `ends` gives for it.
    fn step<'a>(&'a self, rule: Rule, decay: f32, context: UpdateContext, ends: impl Fn(usize) -> Option<Ends<'a>>) {
        self.sum_gradients(context.cluster, context.weight);
        let Learning { couplings, alarm, .. } = self.learning();
        let update = context.update.min(u64::from(u32::MAX - 1)) as u32;
        for (index, (link, Workspace { gradient, slices, memory })) in self.links.iter().zip(couplings).enumerate() {
            let ends = ends(index);
            self.backend.step(&Step {
                link,
                gradient,
                slices: *slices,
                memory,
                rule: rule.numbers(),
                decay,
                alarm,
                update,
                ends,
            });
        }
    }

    pub(crate) fn step_network(&self, rule: Rule, decay: f32, context: UpdateContext) {
        self.step(rule, decay, context, |_| None);
    }

    /// Moves every parameter of a machine, with each Gaussian unit's precision held under its ceiling.
    pub(crate) fn step_machine(&self, machine: &Machine, rule: Rule, ceilings: &[Vec<f32>], context: UpdateContext) {
        let settings = context.settings;
        let layers = &self.learning().layers;
        if settings.l1b > 0.0 {
            let weights = Vec::from_iter(self.links.iter().map(|link| &link.exact));
            self.backend.magnitudes(&weights, &layers[machine.visible]);
        }
        let lower_units: usize = self.links.iter().map(|link| link.exact.rows).sum();
        let [up, down] = settings.scales();
        let ends = |index: usize| {
            let coupling = &machine.couplings[index];
            let is_last = machine.couplings[index + 1..].iter().all(|later| later.upper != coupling.upper);
            Some(Ends {
                vectors: [&layers[coupling.lower], &layers[coupling.upper]],
                steps: [coupling.lower < machine.visible, is_last],
                scales: [down, up],
                is_gaussian: machine.layers[coupling.lower].units.is_real(),
                ceilings: ceilings.get(coupling.lower).map_or(&[], Vec::as_slice),
                centring: settings.centring,
                tracking: TRACKING,
                sparsity: settings.sparsity.map_or([0.0; 2], |target| [target as f32, settings.sparsity_cost as f32]),
                l1b: (settings.l1b / lower_units as f64) as f32,
            })
        };
        self.step(rule, settings.weight_decay as f32, context, ends);
    }
}
