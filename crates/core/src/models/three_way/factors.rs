//! The factored three-way coupling (Memisevic and Hinton, 2010), on one thread's block of rows.
//!
//! Each of three groups of units is projected onto the same factors. The input to one group is the product of the other
//! two projections, gathered back through its own weights.

use crate::dense::{Gradient, in_shares, product, threads_for, transposed};
use crate::units::{Given, Layer, State};
use harmonium_kernels::{Isa, Key, Matrix, Strided};
use std::ops::Range;

/// One group's weights, with a row for each unit, ready for both directions.
pub struct Projection<'a> {
    isa: Isa,
    pub weights: &'a Matrix,
    turned: Matrix,
}

impl<'a> Projection<'a> {
    pub fn new(weights: &'a Matrix, isa: Isa) -> Projection<'a> {
        let turned = transposed(isa, weights);
        Projection { isa, weights, turned }
    }

    pub fn project(&self, values: &Matrix) -> Matrix {
        product(self.isa, values, self.weights)
    }

    pub fn gather(&self, factors: &Matrix) -> Matrix {
        product(self.isa, factors, &self.turned)
    }
}

/// The matrix whose cells are `combine(row, left cell, right cell)`, which must keep zeros at zero.
#[inline(always)]
pub fn cellwise(isa: Isa, left: &Matrix, right: &Matrix, combine: impl Fn(usize, f32, f32) -> f32) -> Matrix {
    let mut out = left.clone();
    isa.vectorise(
        #[inline(always)]
        || {
            for row in 0..left.rows() {
                out.row_mut(row)
                    .iter_mut()
                    .zip(right.row(row))
                    .for_each(|(own, &other)| *own = combine(row, *own, other));
            }
        },
    );
    out
}

pub fn times(isa: Isa, left: &Matrix, right: &Matrix) -> Matrix {
    cellwise(isa, left, right, |_, left, right| left * right)
}

/// The same, with each row multiplied by its coefficient.
pub fn weighted(isa: Isa, left: &Matrix, right: &Matrix, coefficients: &[f32]) -> Matrix {
    cellwise(isa, left, right, |row, left, right| coefficients[row] * left * right)
}

pub(crate) fn given_input<'a>(isa: Isa, layer: &'a Layer, input: &'a [f32]) -> Given<'a> {
    Given { isa, layer, beta: 1.0, input, length: 1.0 }
}

pub fn layer_means(isa: Isa, layer: &Layer, input: &Matrix) -> Matrix {
    let mut out = Matrix::zeros(input.rows(), layer.size());
    (0..input.rows())
        .for_each(|row| layer.units.unit().mean(given_input(isa, layer, input.row(row)), out.row_mut(row)));
    out
}

/// Row `r` draws from random stream `first + r`.
pub fn layer_draws(isa: Isa, layer: &Layer, input: &Matrix, key: Key, first: usize) -> Matrix {
    let mut state = State::zeros(layer, input.rows());
    let mut scratch = vec![0.0; input.stride()];
    for row in 0..input.rows() {
        let units = given_input(isa, layer, input.row(row));
        let key = key.with((first + row) as u64);
        layer.units.unit().sample(units, key, &mut state, row, &mut scratch);
    }
    if let State::Reals(reals) = state { reals } else { state.dense(isa, layer) }
}

impl Gradient {
    /// Adds the rows' weighted statistics to the gradient of a layer's own parameters.
    pub(crate) fn tally(&mut self, isa: Isa, index: usize, layer: &Layer, values: &Matrix, coefficients: &[f32]) {
        let sums = &mut self.layers[index];
        isa.add_product(Strided { values: coefficients, row_stride: 0, column_stride: 1 }, values, sums.row_mut(0));
        for (row, &coefficient) in coefficients.iter().enumerate().filter(|_| layer.units.is_real()) {
            layer.units.unit().add_shape_statistics(values.row(row), coefficient, sums);
        }
    }
}

/// Runs `work` on blocks of at most `most` rows, each of which costs about `cost` multiplications. The blocks do not depend
/// on the threads, and so neither does a sum over them.
pub fn in_blocks<T: Send>(rows: usize, most: usize, cost: usize, work: impl Fn(Range<usize>) -> T + Sync) -> Vec<T> {
    let count = rows.div_ceil(most).next_multiple_of(2).min(rows);
    let mut results = Vec::from_iter((0..count).map(|_| None));
    in_shares(results.iter_mut().enumerate().collect(), threads_for(rows * cost), |(block, result)| {
        *result = Some(work(block * rows / count..(block + 1) * rows / count));
    });
    results.into_iter().flatten().collect()
}
