//! Which sites of an alignment are coupled directly, and so likely to touch.
//!
//! The couplings of an RBM are `J_ij(a, b) = Σ_μ W_iaμ W_jbμ ⟨Var(h_μ | v)⟩`, its cumulant to second order in the
//! weights (Tubiana, Cocco and Monasson, 2019). A pair's score is the Frobenius norm of `J_ij` in the zero-sum gauge,
//! without the alignment gap, less the average product correction (Dunn, Wahl and Gloor, 2008).

use super::Filters;
use crate::Result;
use crate::backend::Engine;
use crate::base::{Observer, in_rounds, parallel};
use crate::machine::{Machine, Side};
use crate::mcmc::map_rows;
use crate::rows::Rows;
use harmonium_kernels::{Isa, Key, Matrix, Strided, padded};

/// Sites that are closer than this along the chain touch anyway, and are not ranked.
pub const SEPARATION: usize = 5;

#[derive(Clone, Debug)]
pub struct ContactMap {
    pub sites: usize,
    /// Sites × sites, symmetric, and zero on the diagonal.
    pub scores: Vec<f64>,
}

impl ContactMap {
    /// The pairs `i < j` that are at least [`SEPARATION`] apart, best first.
    pub fn ranked(&self) -> Vec<([usize; 2], f64)> {
        let pairs = (0..self.sites).flat_map(|i| (i + SEPARATION..self.sites).map(move |j| [i, j]));
        let mut ranked: Vec<_> = pairs.map(|[i, j]| ([i, j], self.scores[i * self.sites + j])).collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked
    }
}

/// Each hidden unit's variance given a row, as a weighted mean over rows with no missing cells. The machine is an RBM.
pub fn hidden_variances(machine: &Machine, rows: &Rows, isa: Isa, observer: &dyn Observer) -> Result<Vec<f32>> {
    let engine = Engine::exact(machine.clone(), isa);
    let hidden = &machine.layers[machine.visible];
    let each = map_rows(&engine, rows, Key::new(0), observer, |chains| {
        chains.receive(&engine, Side::Hidden);
        let of_row = |row: usize| {
            let mut variances = vec![0.0; padded(hidden.size())];
            hidden.units.unit().variance(chains.given(&engine, machine.level(), machine.visible, row), &mut variances);
            variances
        };
        (0..chains.len()).map(of_row).collect()
    })?;
    let weighted = || each.iter().enumerate().map(|(row, variances)| (f64::from(rows.weight(row)), variances));
    let total: f64 = weighted().map(|(weight, _)| weight).sum();
    let mean = |unit: usize| weighted().map(|(weight, all)| weight * f64::from(all[unit])).sum::<f64>() / total;
    Ok((0..hidden.size()).map(|unit| mean(unit) as f32).collect())
}

/// The scores of a Potts model, or of an RBM with these [`hidden_variances`]. Its one visible layer is categorical,
/// with the alignment gap as colour 0.
pub fn contact_map(machine: &Machine, variances: &[f32], isa: Isa, observer: &dyn Observer) -> Result<ContactMap> {
    let filters = Filters::of(machine, |layer, _| machine.layers[layer].units.per_column()).parts.swap_remove(0);
    let layer = &machine.layers[0];
    let sites = layer.columns;
    let letters = layer.units.per_column() - 1;
    let norms_at = |i: usize| -> Vec<f64> {
        let unit = |letter: usize| (letter + 1) * sites + i;
        let mut couplings = Matrix::zeros(letters, layer.size());
        if machine.is_lateral() {
            (0..letters).for_each(|letter| couplings.row_mut(letter).copy_from_slice(filters.row(unit(letter))));
        } else {
            let own = Matrix::from_fn(letters, filters.rows(), |a, mu| filters.row(mu)[unit(a)] * variances[mu]);
            isa.add_product(Strided::rows_of(&own), &filters, couplings.all_mut());
        }
        let square = |j: usize| -> f64 {
            let block = itertools::iproduct!(0..letters, layer.units_of(j).skip(1));
            block.map(|(letter, other)| f64::from(couplings.row(letter)[other]).powi(2)).sum()
        };
        (0..sites).map(|j| if j == i { 0.0 } else { square(j).sqrt() }).collect()
    };
    let mut norms: Vec<Vec<f64>> = Vec::new();
    in_rounds(observer, "contacts", sites, |some| norms.extend(parallel::map(some, norms_at)))?;

    let sums: Vec<f64> = norms.iter().map(|row| row.iter().sum()).collect();
    let total = sums.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    let score =
        |(i, j): (usize, usize)| if i == j { 0.0 } else { norms[i.min(j)][i.max(j)] - sums[i] * sums[j] / total };
    Ok(ContactMap { sites, scores: itertools::iproduct!(0..sites, 0..sites).map(score).collect() })
}
