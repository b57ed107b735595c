//! What Boltzmann learning of a fully visible machine keeps of the pseudo-likelihood's prior: which pairs of sites are coupled,
//! and how fast each pair's weights decay.

use super::{LearnerStart, Prior, REVISIONS, Shape};
use crate::machine::Machine;
use crate::rows::effective_rows;
use harmonium_kernels::Matrix;
use itertools::{iproduct, izip};

/// A faster decay would overshoot.
const FASTEST_DECAY: f32 = 1.0;

/// A decay for each pair of sites. It is negative for a pair that is not coupled.
pub struct Graph(pub Matrix);

impl Graph {
    /// The graph of a machine that training begins with, unless all its pairs are alike.
    pub fn of(machine: &Machine, LearnerStart { settings, inputs, .. }: LearnerStart) -> Option<Graph> {
        if !machine.is_lateral() || !(settings.learns_decay || settings.l1 > 0.0 || inputs.edges.is_some()) {
            return None;
        }
        let layer = &machine.layers[0];
        let weights = &machine.couplings[0].weights;
        let shape = Shape { sites: layer.columns, colours: layer.units.per_column() };
        let rows = effective_rows(&inputs.rows);
        let mut prior = Prior::new(shape, 0.0, inputs.edges.as_deref(), &inputs.base.layers[0].means(inputs.isa), rows);
        for [i, j] in prior.pairs().into_iter().filter(|_| settings.l1 > 0.0) {
            if iproduct!(layer.units_of(i), layer.units_of(j)).all(|(a, b)| weights.row(a)[b] == 0.0) {
                prior.set([i, j], f32::INFINITY);
            }
        }
        (0..REVISIONS).filter(|_| settings.learns_decay).for_each(|_| prior.learn(|i, j| weights.row(i)[j]));
        let decay = |i: usize, j: usize| match prior.precisions.row(i)[j] {
            f32::INFINITY => -1.0,
            precision => (precision / rows as f32).min(FASTEST_DECAY),
        };
        Some(Graph(Matrix::from_fn(shape.sites, shape.sites, decay)))
    }

    /// The decays of a unit's weights.
    fn decays(&self, unit: usize) -> impl Iterator<Item = &f32> {
        self.0.row(unit % self.0.rows())[..self.0.rows()].iter().cycle()
    }

    /// Adds the decays to a gradient, and removes that of the pairs which are not coupled.
    pub fn penalise(&self, gradient: &mut Matrix, weights: &Matrix) {
        for unit in 0..weights.rows() {
            izip!(gradient.row_mut(unit), weights.row(unit), self.decays(unit))
                .for_each(|(slope, weight, decay)| *slope -= decay * weight);
        }
        self.confine(gradient);
    }

    /// Sets the cells of those pairs to zero.
    pub fn confine(&self, weights: &mut Matrix) {
        for unit in 0..weights.rows() {
            let cells = izip!(weights.row_mut(unit), self.decays(unit));
            cells.filter(|(_, decay)| **decay < 0.0).for_each(|(weight, _)| *weight = 0.0);
        }
    }
}
