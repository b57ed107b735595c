//! All that is particular to a unit type.

use super::{Layer, State};
use harmonium_kernels::{Field, Isa, Key, Matrix};

/// One row of a layer, with the input that its neighbours give it.
#[derive(Clone, Copy)]
pub(crate) struct Given<'a> {
    pub isa: Isa,
    pub layer: &'a Layer,
    /// Multiplies `input`.
    pub beta: f32,
    pub input: &'a [f32],
    /// The row's number of words; 1 in a machine without counts.
    pub length: f32,
}

impl<'a> Given<'a> {
    #[inline]
    pub fn field(&self) -> Field<'a> {
        Field { bias: self.layer.bias(), beta: self.beta, input: self.input, units: self.layer.size() }
    }

    /// With further input that `beta` does not scale. `buffer` holds the sum.
    pub fn with_evidence<'b>(self, evidence: &[f32], buffer: &'b mut Vec<f32>) -> Given<'b>
    where
        'a: 'b,
    {
        buffer.clear();
        buffer.extend(self.input.iter().zip(evidence).map(|(input, evidence)| self.beta * input + evidence));
        Given { beta: 1.0, input: buffer, ..self }
    }
}

/// How chains hold the states of a layer.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Packing {
    Bits,
    Words,
    Reals,
}

/// Where a layer stands in its machine.
pub(crate) struct Position {
    pub is_first: bool,
    pub is_visible: bool,
    pub is_last: bool,
    pub is_only_hidden: bool,
    pub columns: usize,
}

/// Weighted sums over the observed cells of some rows.
pub(crate) struct ColumnSums {
    /// For each column, the weight of the rows in which it is observed.
    pub observed: Vec<f64>,
    /// Σ x for each unit. A categorical column's first category is left at zero.
    pub values: Vec<f64>,
    /// Σ x² for each column.
    pub squares: Vec<f64>,
}

/// The moments of a layer's units under a posterior.
#[derive(Clone)]
pub(crate) struct Moments {
    pub means: Vec<f64>,
    /// The means of x², for real-valued units only.
    pub squares: Vec<f64>,
}

/// A unit type. Its equations take a whole row at a time, and slices are padded rows.
pub(crate) trait Unit: Sync {
    fn name(&self) -> &'static str;

    fn packing(&self) -> Packing;

    fn may_stand_at(&self, position: &Position) -> bool;

    /// The value of each row of parameters in an untrained layer.
    fn neutral(&self) -> &'static [f32] {
        &[0.0]
    }

    /// Sets a visible layer to the independent units that resemble some rows. Every frequency is smoothed, as if by one more
    /// row of each kind, so that no value is impossible.
    fn fit(&self, _layer: &mut Layer, _sums: &ColumnSums) {}

    /// Γ = ln Σₓ exp(log weight of x). Summing the row out adds Γ to ln f.
    fn cumulant(&self, given: Given, scratch: &mut [f32]) -> f64;

    /// What Γ gains from one level to another, with the same input.
    fn cumulant_change(&self, from: Given, to: Given, scratch: &mut [f32]) -> f64 {
        self.cumulant(to, scratch) - self.cumulant(from, scratch)
    }

    /// Each column's own part of Γ, for a layer with no input.
    fn column_cumulants(&self, layer: &Layer, isa: Isa) -> Vec<f64> {
        let of_column = |column: usize| {
            let own = layer.restricted(&[column]);
            self.cumulant(own.alone(isa, 1.0), &mut vec![0.0; own.bias().len()])
        };
        (0..layer.columns).map(of_column).collect()
    }

    /// Writes ⟨x⟩, the derivative of Γ by each unit's input.
    fn mean(&self, given: Given, out: &mut [f32]);

    /// Writes the second derivative of Γ by each unit's input. For a unit that is on or off, that is p (1 − p).
    fn variance(&self, given: Given, out: &mut [f32]) {
        self.mean(given, out);
        out.iter_mut().for_each(|mean| *mean *= 1.0 - *mean);
    }

    fn sample(&self, given: Given, key: Key, state: &mut State, row: usize, scratch: &mut [f32]);

    /// Draws a row for each key, from `first` on. They differ only in their inputs, which follow each other in `given`.
    fn sample_rows(&self, given: Given, keys: &[Key], state: &mut State, first: usize, scratch: &mut [f32]) {
        for (row, input, &key) in itertools::izip!(first.., given.input.chunks(given.layer.bias().len()), keys) {
            self.sample(Given { input, ..given }, key, state, row, scratch);
        }
    }

    /// A column's best guess, and the uncertainty of that guess. With `keeps_means`, a binary unit gives its probability.
    fn guess(&self, _layer: &Layer, moments: &Moments, column: usize, _keeps_means: bool) -> (f64, f64) {
        let mean = moments.means[column];
        (mean, (moments.squares[column] - mean * mean).max(0.0).sqrt())
    }

    /// If a unit cannot be held at this value, the words for the values that it does take.
    fn refuses(&self, value: f64) -> Option<&'static str> {
        (!(-1e6..1e6).contains(&value)).then_some("a number")
    }

    /// The rows of parameters that hold the precision γ for x ≥ 0 and for x < 0, if x is unbounded on that side.
    fn precision_rows(&self) -> [Option<usize>; 2] {
        [None; 2]
    }

    /// The names of a hidden layer's shapes in plain weights.
    fn shape_names(&self) -> &'static [&'static str] {
        &[]
    }

    /// Σ shape[k] * T_k(x), the part of the log weight that is not linear in x.
    fn shape_potential(&self, _layer: &Layer, _x: &[f32]) -> f64 {
        0.0
    }

    /// Adds `weight * T_k(x)` to row `k` of `out`, for each shape.
    fn add_shape_statistics(&self, _x: &[f32], _weight: f32, _out: &mut Matrix) {}

    /// Adds `weight * ⟨T_k⟩` to row `k` of `out`, for each shape.
    fn add_expected_shape_statistics(&self, _given: Given, _weight: f32, _out: &mut Matrix) {}

    /// Removes from a hidden layer's gradient the part that only rescales its units, which leaves p(v) unchanged.
    fn fix_scale(&self, _gradient: &mut Matrix) {}

    /// Turns the gradient by the parameters into one by the coordinates that training moves.
    fn to_coordinates(&self, _parameters: &Matrix, _gradient: &mut Matrix) {}

    /// Moves the shapes by a step in those coordinates.
    fn move_shapes(&self, _parameters: &mut Matrix, _step: &Matrix) {}
}
