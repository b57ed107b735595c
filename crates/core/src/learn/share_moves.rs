//! The moves of a model's biases that change its groups' shares, and their shapes least.
//!
//! Let φ be the visible side's states and the hidden side's means, M the groups' centred means of φ, and S its covariance within
//! groups. Adding S⁻¹M′t to the biases moves the log shares by Gt, where G = M S⁻¹M′.

use super::MOST_CELLS;
use crate::backend::{Chains, Engine};
use crate::base::column_means;
use crate::dense::{banded_product, product, transposed};
use crate::machine::{Side, Undirected};
use crate::mcmc::Census;
use crate::units::{Layer, Units};
use harmonium_kernels::{Isa, Matrix};
use itertools::izip;
use nalgebra::DMatrix;

/// The steps of conjugate gradients towards S⁻¹M′. More would fit the noise of S.
const SOLVER_STEPS: usize = 12;
/// S gets this much more on its diagonal, and this share of its diagonal again.
const RIDGE: [f32; 2] = [0.01, 0.05];

pub(super) struct ShareMoves {
    /// S⁻¹M′, with a row for each group.
    pub directions: Matrix,
    /// G.
    pub response: DMatrix<f64>,
}

/// φ for each chain, and the variance that the model adds to each unit's.
///
/// A document is scaled to the `usual` length. Otherwise the spread of the lengths would count as part of its group's shape, along
/// the very direction that moves the group's share.
fn statistics(engine: &Engine, chains: &mut Chains, usual: f32) -> (Matrix, Vec<f32>) {
    let machine = engine.machine();
    chains.receive(engine, Side::Hidden);
    let mut variances = Vec::new();
    let of_layer = |(index, layer): (usize, &Layer)| {
        if machine.side_of(index) == Side::Visible {
            // A Gaussian unit has its noise in every direction, even in those in which the rows hardly vary.
            let mut noises = vec![0.0; layer.bias().len()];
            if layer.units.is_real() {
                layer.units.unit().variance(layer.alone(engine.isa, 1.0), &mut noises);
            }
            variances.extend(&noises[..layer.size()]);
            let mut cells = chains.states[index].dense(engine.isa, layer);
            for (row, length) in chains.lengths.iter().enumerate().filter(|_| layer.units == Units::Counts) {
                cells.row_mut(row).iter_mut().for_each(|count| *count *= usual / length.max(1.0));
            }
            return cells;
        }
        let mut means = Matrix::zeros(chains.len(), layer.size());
        let mut own = means.clone();
        for row in 0..chains.len() {
            let given = chains.given(engine, machine.level(), index, row);
            let repeats = machine.bias_repeats(index, usual);
            layer.units.unit().mean(given, means.row_mut(row));
            layer.units.unit().variance(given, own.row_mut(row));
            means.row_mut(row).iter_mut().for_each(|mean| *mean *= repeats);
            own.row_mut(row).iter_mut().for_each(|variance| *variance *= repeats * repeats);
        }
        variances.extend(column_means(&own));
        means
    };
    let all = Matrix::abreast(&Vec::from_iter(machine.layers.iter().enumerate().map(of_layer)));
    (all, variances)
}

/// Solves (R′R + diag(extra)) x = b for each row b of `right`, by conjugate gradients with a diagonal preconditioner.
fn solve(residuals: &Matrix, extra: &[f32], right: &Matrix, isa: Isa) -> Matrix {
    let turned = transposed(isa, residuals);
    let spreads = (0..turned.rows()).map(|unit| isa.dot(turned.row(unit), turned.row(unit)) as f32);
    let (added, diagonal): (Vec<f32>, Vec<f32>) = izip!(spreads, extra)
        .map(|(spread, extra)| (extra + RIDGE[0] + RIDGE[1] * spread, extra + RIDGE[0] + (1.0 + RIDGE[1]) * spread))
        .unzip();
    let mut solution = Matrix::zeros(right.rows(), right.columns());
    let mut left = right.clone();
    let mut search = solution.clone();
    let mut sizes = vec![f32::INFINITY; right.rows()];
    for _ in 0..SOLVER_STEPS {
        for (row, last) in sizes.iter_mut().enumerate() {
            let size =
                izip!(left.row(row), &diagonal).map(|(left, diagonal)| left * left / diagonal).sum::<f32>() + 1e-20;
            let kept = size / std::mem::replace(last, size);
            izip!(search.row_mut(row), left.row(row), &diagonal)
                .for_each(|(way, left, diagonal)| *way = left / diagonal + kept * *way);
        }
        let mut images = banded_product(isa, &banded_product(isa, &search, &turned), residuals);
        for (row, size) in sizes.iter().enumerate() {
            izip!(images.row_mut(row), search.row(row), &added).for_each(|(image, way, added)| *image += added * way);
            let step = size / (isa.dot(search.row(row), images.row(row)) as f32 + 1e-20);
            izip!(solution.row_mut(row), search.row(row)).for_each(|(cell, way)| *cell += step * way);
            izip!(left.row_mut(row), images.row(row)).for_each(|(cell, image)| *cell -= step * image);
        }
    }
    solution
}

impl ShareMoves {
    /// From states of the visible side, which have these weights. Also returns the weights that give each group its share.
    pub fn of_groups(model: &Undirected, rows: &mut Chains, weights: &[f32], isa: Isa) -> (ShareMoves, Vec<f64>) {
        let groups = model.base.mixture();
        let chances = rows.responsibilities(&groups, isa);
        ShareMoves::new(model, rows, weights, &chances, &groups.shares, isa)
    }

    /// The same for any parts of the data, from each row's chances of being in them.
    fn new(
        model: &Undirected,
        rows: &mut Chains,
        weights: &[f32],
        chances: &Matrix,
        shares: &[f32],
        isa: Isa,
    ) -> (ShareMoves, Vec<f64>) {
        let count = shares.len();
        let mut averaging =
            Matrix::from_fn(count, rows.len(), |group, row| weights[row] * chances.row(row)[group] + 1e-9);
        for group in 0..count {
            let total: f32 = averaging.row(group).iter().sum();
            averaging.row_mut(group).iter_mut().for_each(|weight| *weight /= total);
        }
        let shares = Matrix::from_fn(1, count, |_, group| shares[group]);
        let weights = Vec::from_iter(product(isa, &shares, &averaging).cells().map(f64::from));
        let usual = model.base.median_length().max(1.0);
        let (mut residuals, variances) = statistics(&Engine::exact(model.machine.clone(), isa), rows, usual);
        let means = product(isa, &averaging, &residuals);
        residuals.add(-1.0, &product(isa, chances, &means));
        for (row, (&weight, length)) in izip!(&weights, &rows.lengths).enumerate() {
            let scale = (weight as f32 * length / usual).sqrt();
            residuals.row_mut(row).iter_mut().for_each(|cell| *cell *= scale);
        }
        let centre = product(isa, &shares, &means);
        let means = Matrix::from_fn(count, means.columns(), |group, unit| means.row(group)[unit] - centre.row(0)[unit]);
        let directions = solve(&residuals, &variances, &means, isa);
        let response = DMatrix::from_fn(count, count, |i, j| isa.dot(means.row(i), directions.row(j)));
        (ShareMoves { directions, response }, weights)
    }

    /// From the model's own states, in the census's parts, which should have these shares. Their response is the true one, where that
    /// of the rows misses how a model blurs its data.
    pub fn of_census(model: &Undirected, census: &Census, shares: &[f32], isa: Isa) -> ShareMoves {
        let count = census.groups.len().min(MOST_CELLS / model.machine.size()).max(1);
        let places = census.runs.0.iter().flat_map(|(chains, _)| chains.places());
        let mut rows = Chains::new(&model.machine, 0, count);
        for (row, (source, source_row)) in (0..count).zip(places) {
            rows.copy_chain(row, source, source_row);
            rows.lengths[row] = source.lengths[source_row];
        }
        let chances = Matrix::from_fn(count, shares.len(), |row, part| (census.groups[row] == part).into());
        ShareMoves::new(model, &mut rows, &vec![1.0; count], &chances, shares, isa).0
    }
}
