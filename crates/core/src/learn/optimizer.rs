//! From gradients to steps.

use super::{Optimizer, Settings};
use crate::machine::Machine;
use crate::units::Layer;
use harmonium_kernels::{Descent, Matrix};
use itertools::izip;

/// Adam's memory for squared gradients.
const SQUARES_KEPT: f64 = 0.999;

/// The optimiser at one update.
#[derive(Clone, Copy)]
pub struct Rule {
    kind: Optimizer,
    rate: f32,
    momentum: f32,
    /// Undoes the bias of Adam's mean square towards its start at zero.
    square_scale: f32,
    small: f32,
}

/// What the optimiser remembers about each layer and each coupling.
pub struct History {
    pub layers: Vec<Matrix>,
    pub couplings: Vec<Matrix>,
}

impl History {
    pub fn new(kind: Optimizer, graph: &Machine) -> History {
        let mut layers: Vec<Matrix> = graph.matrices().map(|matrix| Rule::memory(kind, matrix)).collect();
        History { couplings: layers.split_off(graph.layers.len()), layers }
    }

    /// Each matrix that holds anything, under its name in a checkpoint.
    pub fn named(&mut self, prefix: String) -> impl Iterator<Item = (String, &mut Matrix)> {
        let groups = [("layer", &mut self.layers), ("coupling", &mut self.couplings)].into_iter();
        let all = groups
            .flat_map(|(group, all)| (0..).zip(all).map(move |(index, matrix): (usize, _)| (group, index, matrix)));
        all.filter(|each| each.2.rows() > 0)
            .map(move |(group, index, matrix)| (format!("{prefix}{group}.{index}"), matrix))
    }
}

impl Rule {
    /// The rule after so many `remembered` updates. `pace` multiplies the rate that the schedule has when a `share` of it is done.
    pub fn new(settings: &Settings, remembered: u64, share: f64, pace: f64) -> Rule {
        let warmed = |kept: f64| 1.0 - kept.powf((remembered + 1) as f64);
        let correction = if settings.optimizer == Optimizer::Adam { warmed(settings.momentum) } else { 1.0 };
        Rule {
            kind: settings.optimizer,
            rate: (pace * settings.rate(share) / correction) as f32,
            momentum: settings.momentum as f32,
            small: settings.adam_epsilon as f32,
            square_scale: (1.0 / warmed(SQUARES_KEPT)) as f32,
        }
    }

    /// The rate, the momentum, and Adam's share of each new square, their scale and its small gradient.
    pub fn numbers(self) -> [f32; 5] {
        [self.rate, self.momentum, (1.0 - SQUARES_KEPT) as f32, self.square_scale, self.small]
    }

    /// For a network, whose gradients have no noise from chains and are far smaller.
    pub fn for_network(self) -> Rule {
        Rule { small: 1e-6, ..self }
    }

    /// For a coupling, whose rate is multiplied by its own among the `paces` if it has one.
    pub fn paced(self, paces: &[f32], coupling: usize) -> Rule {
        Rule { rate: self.rate * paces.get(coupling).unwrap_or(&1.0), ..self }
    }

    /// Takes a step in a layer's parameters, with the biases lowered by `shifts` and the precisions held under `ceilings`.
    pub fn move_layer(
        self,
        layer: &mut Layer,
        mut step: Matrix,
        memory: &mut Matrix,
        shifts: &[f32],
        ceilings: &[f32],
    ) {
        let unit = layer.units.unit();
        let size = layer.size();
        unit.to_coordinates(&layer.parameters, &mut step);
        let width = memory.all().len() / step.rows();
        for k in 0..step.rows() {
            self.descent().step(&mut step.row_mut(k)[..size], &mut memory.all_mut()[k * width..][..width]);
        }
        let mut moves = step.row(0).to_vec();
        izip!(&mut moves, shifts).for_each(|(own, shift)| *own -= shift);
        izip!(layer.bias_mut(), moves).for_each(|(bias, own)| *bias += own);
        unit.move_shapes(&mut layer.parameters, &step);
        layer.limit_precisions(ceilings);
    }

    /// What the optimiser remembers about a matrix: for each of its rows, none, one or two rows.
    fn memory(kind: Optimizer, of: &Matrix) -> Matrix {
        let copies = match kind {
            Optimizer::Sgd => 0,
            Optimizer::Momentum => 1,
            Optimizer::Adam => 2,
        };
        Matrix::zeros(copies * of.rows(), of.columns())
    }

    pub fn descent(self) -> Descent {
        let [rate, momentum, fresh, square_scale, small] = self.numbers();
        match self.kind {
            Optimizer::Sgd => Descent::Plain { rate },
            Optimizer::Momentum => Descent::Momentum { rate, momentum },
            Optimizer::Adam => Descent::Adam { rate, momentum, fresh, square_scale, small },
        }
    }
}
