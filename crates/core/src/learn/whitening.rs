//! Coordinates in which the leading principal components of some real columns are no larger than the rest.
//!
//! Adam moves every weight by about its rate. Where columns are strongly correlated, as in pictures, those moves add up along the
//! leading components, which are just the directions in which chains are slowest to follow. The modes' shares then swing by tens
//! of nats. So Adam is given the gradient P g, and its step s is taken as P s, where P = I − Σ (1 − √(λ₀/λ)) u u′ over the axes u
//! with variances λ above λ₀. That is training on whitened columns (Melchior, Wang and Wiskott, 2017), with the model left as it is.

use super::{LearnerStart, MOST_CELLS, Optimizer, Sampler};
use crate::base::{centred, column_means, leading_axes};
use crate::dense::{banded_product, in_bands, product};
use crate::units::Units;
use harmonium_kernels::{Isa, Key, Matrix, Strided};

/// The most axes, and the rows that each needs.
const AXES: usize = 64;
const ROWS_PER_AXIS: usize = 8;
const ROWS: usize = 2048;
/// The rounds of subspace iteration. Axes of like variance may stay mixed, since they are scaled alike.
const ROUNDS: usize = 5;

pub struct Whitening {
    /// A row for each axis u.
    axes: Matrix,
    /// A column for each, of −(1 − √(λ₀/λ)) u.
    corrections: Matrix,
    isa: Isa,
}

impl Whitening {
    /// For each part of a stage's rows, its whitening, if the stage's steps need one.
    pub fn of_parts(LearnerStart { settings, inputs, .. }: LearnerStart) -> Vec<Option<Whitening>> {
        let is_gaussian = |part: usize| inputs.base.layers[part].units == Units::Gaussian;
        let has_grouped_chains = settings.sampler == Sampler::Grouped && settings.chains > 0;
        let is_wanted = has_grouped_chains && settings.centring && settings.optimizer == Optimizer::Adam;
        if !is_wanted || !(0..inputs.base.visible).any(is_gaussian) {
            return Vec::new();
        }
        // Held-out rows count too, so that a run which is resumed after they have rejoined finds the same axes.
        let key = Key::new(settings.seed).named("whitening");
        let mut chosen = key.permutation(inputs.rows.len());
        chosen.truncate(ROWS.min(MOST_CELLS / inputs.base.size()));
        let cells = inputs.observe(&chosen, None).filled(&inputs.base, inputs.isa);
        let of_part = |(part, cells)| is_gaussian(part).then(|| Whitening::of(cells, inputs.isa, key)).flatten();
        cells.iter().enumerate().map(of_part).collect()
    }

    /// λ₀ is the columns' mean variance, or that of the last axis if it is more. It is `None` if no axis is above that.
    fn of(points: &Matrix, isa: Isa, key: Key) -> Option<Whitening> {
        let points = centred(points, &column_means(points));
        let count = AXES.min(points.columns()).min(points.rows() / ROWS_PER_AXIS);
        let axes = (count > 1).then(|| leading_axes(&points, count, ROUNDS, isa, key))?;
        let along = (axes.columns() > 1).then(|| product(isa, &points, &axes).transposed())?;
        let squares = Vec::from_iter((0..along.rows()).map(|axis| isa.dot(along.row(axis), along.row(axis))));
        let usual = isa.dot(points.all(), points.all()) / points.columns() as f64;
        let floor = usual.max(squares[squares.len() - 1]);
        let kept = Vec::from_iter((0..squares.len()).filter(|&axis| squares[axis] > floor));
        let correction =
            |unit: usize, k: usize| ((floor / squares[kept[k]]).sqrt() - 1.0) as f32 * axes.row(unit)[kept[k]];
        (!kept.is_empty()).then(|| Whitening {
            axes: axes.transposed().select(kept.iter().copied()),
            corrections: Matrix::from_fn(axes.rows(), kept.len(), correction),
            isa,
        })
    }

    /// Multiplies a matrix that has a row for each column of data by P.
    pub fn apply(&self, matrix: &mut Matrix) {
        let along = banded_product(self.isa, &self.axes, matrix);
        in_bands(matrix, along.all().len(), |rows, out| {
            self.isa.add_product(Strided::rows_from(&self.corrections, rows.start), &along, out)
        });
    }
}
