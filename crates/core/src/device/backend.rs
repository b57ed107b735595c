//! The batch operations that a device supplies.

use crate::layer::Layer;
use crate::train::Terms;
use harmonium_kernels::{Bits, Key, Matrix, TILE};
use std::any::Any;

/// A matrix on the device, laid out as a `Matrix` or as `Bits` is.
pub struct Remote {
    pub rows: usize,
    /// The 32-bit words in a row.
    pub width: usize,
    pub bits: bool,
    pub memory: Box<dyn Any + Send + Sync>,
}

impl Remote {
    /// The cells in a row, padding included.
    pub fn columns(&self) -> usize {
        self.width * if self.bits { TILE } else { 1 }
    }
}

/// Waits for a matrix's words, as they were when they were asked for.
pub type Later = Box<dyn FnOnce() -> Vec<u32> + Send + Sync>;

/// A matrix, and whether it is taken transposed.
pub type Factor<'a> = (&'a Remote, bool);

/// A layer's parameters, and what multiplies its input. An operation takes one for all rows, or one for each.
pub type Setting<'a> = (f32, &'a Layer);

/// New states for a layer. Row `r` draws from `key.with(first + r)`, just as on the CPU.
#[derive(Clone, Copy)]
pub struct Draw<'a> {
    pub settings: &'a [Setting<'a>],
    pub key: Key,
    pub first: usize,
    pub state: &'a Remote,
    /// The units that stay as they are.
    pub held: Option<&'a Remote>,
}

/// What is summed over rows.
#[derive(Clone, Copy)]
pub enum Statistic<'a> {
    Value,
    Magnitude,
    /// The value, and in a second stretch of the sums −x² / 2.
    Moments,
    /// A binary unit's mean, given its input. Each row's coefficient times (mean − offset) goes to `responses`.
    Mean {
        setting: Setting<'a>,
        offsets: &'a [f32],
        responses: &'a Remote,
    },
}

/// What is done to rows as they are fetched.
#[derive(Clone, Copy)]
pub enum Source {
    Copied,
    /// They are exchanged with the target's, which have the same numbers.
    Swapped,
    /// They are probabilities, and row `r` draws bits with `key.with(r).with(layer)`.
    Drawn {
        key: Key,
        layer: usize,
    },
}

/// Operations are queued in order, and may run at any time before a result is waited for. None fails by itself; after a
/// [`Backend::fault`], results mean nothing.
pub trait Backend: Send + Sync {
    fn name(&self) -> &str;

    fn fault(&self) -> Option<String>;

    fn zeros(&self, rows: usize, width: usize, bits: bool) -> Remote;

    fn write(&self, to: &Remote, words: &[u32]);

    fn read(&self, from: &Remote) -> Later;

    fn clear(&self, matrix: &Remote);

    /// Sets `out` to a sum of products. With `draw`, those are a layer's inputs, and its states are drawn too.
    fn product(&self, terms: &[[Factor; 2]], out: &Remote, draw: Option<Draw>);

    fn draw(&self, inputs: &Remote, draw: Draw);

    /// Adds to each row's total `sign` times the layer's potential in a state or, if `summed`, its cumulant given an input.
    /// A total is two words: 2⁻²⁴ths, and a signed whole number.
    fn weigh(&self, settings: &[Setting], of: (&Remote, bool), sign: f32, totals: &Remote);

    /// Gives each row of `to` the row of `from` that is named for it, if any is.
    fn fetch(&self, from: &Remote, rows: &[Option<usize>], how: Source, to: &Remote);

    /// Adds Σ coefficient × statistic of each column to `sums`, which is one row.
    fn tally(&self, of: &Remote, coefficients: &[f32], statistic: Statistic, sums: &Remote);

    /// Turns the products into steps and takes them, as `Terms::apply` does. The matrices are the weights, the products,
    /// the optimiser's memory and the results, each row of which gets the row's
    /// ΔW λ and its largest weight.
    fn step(&self, matrices: [&Remote; 4], columns: usize, means: &[f32], terms: &Terms);
}

impl dyn Backend + '_ {
    pub(crate) fn floats(&self, matrix: &Matrix) -> Remote {
        let remote = self.zeros(matrix.rows(), matrix.stride(), false);
        self.write(&remote, bytemuck::cast_slice(matrix.all()));
        remote
    }

    pub(crate) fn bits(&self, bits: &Bits) -> Remote {
        let remote = self.zeros(bits.rows(), bits.columns().div_ceil(TILE), true);
        self.write(&remote, bits.all());
        remote
    }
}

pub(crate) fn fill(matrix: &mut Matrix, words: Later) {
    matrix.all_mut().copy_from_slice(bytemuck::cast_slice(&words()));
}
