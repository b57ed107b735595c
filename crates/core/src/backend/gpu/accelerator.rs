//! The batch operations that a graphics card supplies. The crate `harmonium-gpu` implements them as shaders.

use crate::units::Layer;
use harmonium_kernels::{Bits, Key, Matrix};
use std::any::Any;
use std::ops::Range;

/// A device works on this many neighbouring columns at once.
pub const PANEL: usize = 16;

/// How a matrix holds its cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    Bits,
    /// Floats of 16 bits, which never cross to the host.
    Halves,
    Floats,
}

/// A matrix on the device.
pub struct Remote {
    pub rows: usize,
    pub columns: usize,
    pub form: Form,
    pub memory: Box<dyn Any + Send + Sync>,
}

/// Waits for a matrix's words, as they were when they were asked for, in the layout of a `Matrix` or of `Bits`.
pub type Later = Box<dyn FnOnce() -> Vec<u32> + Send + Sync>;

/// A matrix, and whether it is taken transposed.
pub type Factor<'a> = (&'a Remote, bool);

/// β, which multiplies a layer's input, and the layer's parameters.
pub type Setting<'a> = (f32, &'a Layer);

/// A layer in training is one row of floats on the device: these vectors, each padded as the layer's bias is.
pub mod vectors {
    /// The bias, and then a Gaussian layer's precision.
    pub const PARAMETERS: usize = 0;
    /// Up to two vectors of the optimiser's memory for each of those.
    pub const MEMORY: usize = 2;
    /// The units' means over the data.
    pub const MEANS: usize = 6;
    /// What the present update centres a hidden layer on.
    pub const OFFSETS: usize = 7;
    /// Each hidden unit's sum of absolute weights, for the L1b penalty.
    pub const MAGNITUDES: usize = 8;
    pub const COUNT: usize = 9;
}

/// What is done with a layer's inputs while they are at hand. Each task is optional.
#[derive(Clone, Copy)]
pub struct Visit<'a> {
    /// One setting for all rows, or one for each.
    pub settings: &'a [Setting<'a>],
    /// The layer's [`vectors`], if they hold its parameters in place of the setting.
    pub vectors: Option<&'a Remote>,
    pub state: &'a Remote,
    /// Room for the inputs, which the device may overwrite. Without products, the inputs are read from here.
    pub inputs: &'a Remote,
    pub draw: Option<Draw<'a>>,
    pub weigh: Option<Weigh<'a>>,
    pub respond: Option<Respond<'a>>,
}

/// Draws new states. Row `r` draws from `key.with(first + r)`, just as on the CPU.
#[derive(Clone, Copy)]
pub struct Draw<'a> {
    pub key: Key,
    pub first: usize,
    /// The units that stay as they are.
    pub held: Option<&'a Remote>,
}

/// Adds `sign` times the layer's log weight to each row's total.
#[derive(Clone, Copy)]
pub struct Weigh<'a> {
    /// Whether the layer is summed out given its inputs. If not, its state is weighed, after any draw.
    pub summed: bool,
    pub sign: i32,
    /// A second setting, whose log weight is added with the opposite sign.
    pub other: Option<Setting<'a>>,
    /// One row with two signed whole numbers for each chain, in the [`TOTAL_UNITS`]. Such sums are exact in any order.
    pub totals: &'a Remote,
}

pub const TOTAL_UNITS: [f64; 2] = [1.0 / 16.0, 1.0 / (1 << 20) as f64];

/// Writes each row's weight times (mean − offset) for each binary unit, and in a further column the weight itself.
#[derive(Clone, Copy)]
pub struct Respond<'a> {
    pub responses: &'a Remote,
    /// The rows after so many have no weight.
    pub counted: usize,
    /// The weights of the counted rows, from 0 to 1. If there are none, each is 1.
    pub weights: &'a [f32],
    /// Whether the offsets are the layer's means, and not zero.
    pub centring: bool,
}

/// What is done to rows as they are fetched.
#[derive(Clone, Copy)]
pub enum Source {
    /// Floats are rounded if the target holds halves.
    Copied,
    /// They are exchanged with the target's, which have the same numbers.
    Swapped,
    /// They are probabilities, and row `r` draws bits with `key.with(r).with(layer)`.
    Drawn { key: Key, layer: usize },
}

/// The source of a row that is to stay as it is.
pub const NO_ROW: u32 = u32::MAX;

/// The number of a layer's sufficient statistics: its units x, for real units also −x² / 2, and last the constant 1. The
/// first two are padded to whole panels.
pub fn statistics(units: usize, real: bool) -> usize {
    units.next_multiple_of(PANEL) * (1 + usize::from(real)) + 1
}

/// A coupling's weights.
pub struct RemoteLink {
    pub exact: Remote,
    /// The same as halves, if chains use those.
    pub rounded: Option<Remote>,
}

/// A step of one coupling's weights, as `learn::step` takes it on the CPU.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub link: &'a RemoteLink,
    /// Slices of equal height, one above the other, whose sum is the gradient. The step overwrites them.
    pub gradient: &'a Remote,
    /// The number of the data's slices, which come first, and of the chains'.
    pub slices: [usize; 2],
    pub memory: &'a Remote,
    /// The optimiser's rate and momentum, and for Adam the share of each new square, their scale and the small gradient.
    pub rule: [f32; 5],
    pub decay: f32,
    /// If a parameter would become unusable it stays as it is, and this word rises to the complement of `update`.
    pub alarm: &'a Remote,
    pub update: u32,
    /// `None` in a network, whose layers the host moves.
    pub ends: Option<Ends<'a>>,
}

/// The two layers of a coupling, which move with its weights.
#[derive(Clone, Copy)]
pub struct Ends<'a> {
    /// The [`vectors`] of the lower layer and of the upper one.
    pub vectors: [&'a Remote; 2],
    /// Whether each takes its own step now. Both always make up for the centring of this coupling.
    pub steps: [bool; 2],
    /// What multiplies each layer's input.
    pub scales: [f32; 2],
    /// Whether the lower layer is Gaussian, and any ceilings on its precisions.
    pub is_gaussian: bool,
    pub ceilings: &'a [f32],
    pub centring: bool,
    /// The share of the hidden means that this batch replaces.
    pub tracking: f32,
    /// The hidden units' target mean, and the strength of the pull towards it.
    pub sparsity: [f32; 2],
    /// Multiplies a hidden unit's magnitude in the L1b penalty.
    pub l1b: f32,
}

/// Operations are queued in order, and may run at any time before a result is waited for. None fails by itself; after a
/// [`Accelerator::fault`], results mean nothing.
pub trait Accelerator: Send + Sync {
    fn name(&self) -> &str;

    fn fault(&self) -> Option<String>;

    /// The most floats that one matrix can hold.
    fn most_cells(&self) -> usize;

    /// A matrix takes no memory until it is used.
    fn zeros(&self, rows: usize, columns: usize, form: Form) -> Remote;

    /// Takes the words of a `Matrix` or of `Bits`.
    fn write(&self, to: &Remote, words: &[u32]);

    fn read(&self, from: &Remote) -> Later;

    fn clear(&self, matrix: &Remote);

    /// Gives each row of `to` the row of `from` that is named for it or, without names, the one with the same number.
    fn fetch(&self, from: &Remote, rows: Option<&[u32]>, how: Source, to: &Remote);

    /// Sets `out` to a sum of products.
    fn product(&self, terms: &[[Factor; 2]], out: &Remote);

    /// Visits a layer whose inputs are a sum of products.
    fn visit(&self, terms: &[[Factor; 2]], visit: &Visit);

    /// Writes `scale` times the [`statistics`] of some states, transposed, times their responses. The sum over the rows is
    /// shared among some slices of `gradient`.
    fn gradient(&self, states: &Remote, responses: &Remote, scale: f32, gradient: &Remote, slices: Range<usize>);

    /// Sets a hidden layer's magnitudes from all the weights that reach it.
    fn magnitudes(&self, weights: &[&Remote], vectors: &Remote);

    fn step(&self, step: &Step);
}

impl dyn Accelerator + '_ {
    pub(crate) fn floats(&self, matrix: &Matrix) -> Remote {
        let remote = self.zeros(matrix.rows(), matrix.columns(), Form::Floats);
        self.write(&remote, bytemuck::cast_slice(matrix.all()));
        remote
    }

    pub(crate) fn bits(&self, bits: &Bits) -> Remote {
        let remote = self.zeros(bits.rows(), bits.columns(), Form::Bits);
        self.write(&remote, bits.all());
        remote
    }

    /// Waits for a matrix of floats.
    pub(crate) fn matrix(&self, remote: &Remote) -> Matrix {
        let mut matrix = Matrix::zeros(remote.rows, remote.columns);
        fill(&mut matrix, self.read(remote));
        matrix
    }
}

pub(crate) fn fill(matrix: &mut Matrix, words: Later) {
    matrix.all_mut().copy_from_slice(bytemuck::cast_slice(&words()));
}
