//! A Gaussian RBM with its visible units integrated out, which leaves an Ising model on its binary hidden ones.
//!
//! With biases b and c and precisions γ, `ln f(h) = c·h + Σ (b + W h)² / 2γ`, and so the couplings are `J = W′ γ⁻¹ W`. A sweep of
//! that model moves a chain about as far as a Gibbs sweep does. It costs a row of J for each unit that flips, whatever the number
//! of columns.

use crate::backend::{Chains, Engine};
use crate::dense::{banded_product, product, transposed};
use crate::machine::Machine;
use crate::mcmc::HiddenPath;
use crate::units::{Layer, Units};
use harmonium_kernels::{Isa, Ising, Key, Matrix};
use itertools::{iproduct, izip};

/// A Gibbs sweep takes as long as an Ising sweep for every so many columns. At most so many stand in for it.
const COLUMNS_PER_SWEEP: usize = 64;
const MOST_SWEEPS: usize = 32;

pub struct HiddenIsing {
    /// The hidden layer, with what the visible ones add to its biases.
    layer: Layer,
    couplings: Matrix,
    /// The sweeps that stand in for one Gibbs sweep.
    sweeps: usize,
    isa: Isa,
}

impl HiddenIsing {
    /// With fewer columns, its sweeps save too little to pay for its couplings.
    pub const FEWEST_COLUMNS: usize = 3 * COLUMNS_PER_SWEEP;

    /// Whether the machine is an RBM with binary hidden units and enough visible ones, which are all Gaussian.
    pub fn suits(machine: &Machine) -> bool {
        let visible = machine.visible_layers();
        visible.iter().all(|layer| layer.units == Units::Gaussian)
            && visible.iter().map(Layer::size).sum::<usize>() >= HiddenIsing::FEWEST_COLUMNS
            && HiddenPath::suits(machine)
    }

    pub fn new(engine: &Engine) -> HiddenIsing {
        let Engine { isa, ref machine, .. } = *engine;
        let mut layer = machine.hidden_layers()[0].clone();
        // The rows of W, each over the root of its precision.
        let mut scaled = Matrix::default();
        machine.couplings.iter().for_each(|coupling| scaled.append(&coupling.weights));
        let units =
            machine.visible_layers().iter().flat_map(|own| izip!(&own.bias()[..own.size()], own.parameters.row(1)));
        for (unit, (visible_bias, precision)) in units.enumerate() {
            let spread = precision.sqrt().recip();
            isa.vectorise(
                #[inline(always)]
                || {
                    for (weight, bias) in izip!(scaled.row_mut(unit), layer.bias_mut()) {
                        *weight *= spread;
                        *bias += *weight * visible_bias * spread;
                    }
                },
            );
        }
        let mut couplings = banded_product(isa, &transposed(isa, &scaled), &scaled);
        for unit in 0..layer.size() {
            layer.bias_mut()[unit] += 0.5 * std::mem::take(&mut couplings.row_mut(unit)[unit]);
        }
        HiddenIsing { layer, couplings, sweeps: (scaled.rows() / COLUMNS_PER_SWEEP).min(MOST_SWEEPS), isa }
    }

    /// Moves the chains' hidden units for as long as so many Gibbs sweeps would take. Their visible ones must then be drawn anew.
    pub fn advance(&self, chains: &mut Chains, gibbs_sweeps: usize, key: Key) {
        let state = chains.states.last_mut().expect("the machine has a hidden layer");
        let mut inputs = product(self.isa, &state.dense(self.isa, &self.layer), &self.couplings);
        let ising = Ising { bias: self.layer.bias(), beta: 1.0, weights: &self.couplings, held: None };
        let scratch = &mut chains.scratch.all_mut()[..inputs.stride()];
        for (row, sweep) in iproduct!(0..inputs.rows(), 0..gibbs_sweeps * self.sweeps) {
            let key = key.with((chains.first + row) as u64).with(sweep as u64);
            self.isa.sweep_ising(ising, key, state.bits_mut().row_mut(row), inputs.row_mut(row), scratch);
        }
        chains.moved();
    }
}
