//! Which weights of a machine's first coupling training may move, and how fast each decays.
//!
//! A fully visible machine keeps these from the prior of its pseudo-likelihood. In an RBM of categorical sites, a hidden unit that
//! joins just two sites stands for their direct coupling, and stays on them.

use super::{LearnerStart, Prior, REVISIONS, Shape};
use crate::machine::Machine;
use crate::rows::effective_rows;
use harmonium_kernels::Matrix;
use itertools::{iproduct, izip};

/// A faster decay would overshoot.
const FASTEST_DECAY: f32 = 1.0;
/// Marks a weight that stays zero.
const ABSENT: f32 = -1.0;
/// The precision of the prior on the weights of a unit that joins two sites. An L1b penalty hardly touches so few.
const PAIR_PRECISION: f32 = 2.0;

/// The decays of a site's weights, as a row for each site.
pub struct Graph(pub Matrix);

impl Graph {
    /// The graph of a machine that training begins with, unless all its weights are alike.
    pub fn of(machine: &Machine, start: LearnerStart) -> Option<Graph> {
        let LearnerStart { settings, inputs, .. } = start;
        let rows = || effective_rows(&inputs.rows);
        if machine.is_lateral() {
            let has_graph = settings.learns_decay || settings.l1 > 0.0 || inputs.edges.is_some();
            return has_graph.then(|| Graph::of_pairs(machine, start, rows()));
        }
        let [layer, _] = &machine.layers[..] else { return None };
        if layer.units.per_column() == 1 || layer.columns < 3 || !inputs.sites.is_empty() {
            return None;
        }
        let weights = &machine.couplings[0].weights;
        let is_on = |site: usize, hidden: usize| layer.units_of(site).any(|unit| weights.row(unit)[hidden] != 0.0);
        let is_pair = |hidden: usize| (0..layer.columns).filter(|&site| is_on(site, hidden)).take(3).count() == 2;
        let are_pairs = Vec::from_iter((0..weights.columns()).map(is_pair));
        are_pairs.contains(&true).then(|| {
            let own = PAIR_PRECISION / rows() as f32;
            let decay = |site: usize, hidden: usize| match are_pairs[hidden] {
                false => 0.0,
                true if is_on(site, hidden) => own,
                true => ABSENT,
            };
            Graph(Matrix::from_fn(layer.columns, weights.columns(), decay))
        })
    }

    fn of_pairs(machine: &Machine, LearnerStart { settings, inputs, .. }: LearnerStart, rows: f64) -> Graph {
        let layer = &machine.layers[0];
        let weights = &machine.couplings[0].weights;
        let shape = Shape { sites: layer.columns, colours: layer.units.per_column() };
        let frequencies = inputs.base.layers[0].means(inputs.isa);
        let mut prior = Prior::new(shape, 0.0, inputs.edges.as_deref(), &frequencies, rows);
        for [i, j] in prior.pairs().into_iter().filter(|_| settings.l1 > 0.0) {
            if iproduct!(layer.units_of(i), layer.units_of(j)).all(|(a, b)| weights.row(a)[b] == 0.0) {
                prior.set([i, j], f32::INFINITY);
            }
        }
        (0..REVISIONS).filter(|_| settings.learns_decay).for_each(|_| prior.learn(|i, j| weights.row(i)[j]));
        let decay = |site: usize, unit: usize| match prior.precisions.row(site)[unit % shape.sites] {
            f32::INFINITY => ABSENT,
            precision => (precision / rows as f32).min(FASTEST_DECAY),
        };
        Graph(Matrix::from_fn(shape.sites, layer.size(), decay))
    }

    /// Whether a hidden unit of an RBM joins just two sites.
    pub fn is_pair(&self, hidden: usize) -> bool {
        self.0.row(0)[hidden] != 0.0
    }

    /// Adds the decays of a unit's weights to their gradient.
    #[inline(always)]
    pub fn penalise(&self, unit: usize, gradient: &mut [f32], weights: &[f32]) {
        izip!(gradient, weights, self.0.row(unit % self.0.rows()))
            .for_each(|(slope, weight, decay)| *slope -= decay * weight);
    }

    /// Replaces the steps of a unit's absent weights by those that take them to zero.
    #[inline(always)]
    pub fn confine(&self, unit: usize, steps: &mut [f32], weights: &[f32]) {
        for (step, weight, decay) in izip!(steps, weights, self.0.row(unit % self.0.rows())) {
            *step = if *decay == ABSENT { -weight } else { *step };
        }
    }
}
