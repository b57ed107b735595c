//! Which sites of an alignment are coupled directly, and so likely to touch.
//!
//! The couplings of an RBM are `J_ij(a, b) = Σ_μ W_iaμ W_jbμ ⟨Var(h_μ | v)⟩`, its cumulant to second order in the
//! weights (Tubiana, Cocco and Monasson, 2019).

use crate::Result;
use crate::backend::Engine;
use crate::base::{Observer, in_rounds, parallel};
use crate::machine::{ContactMap, Machine, PairScores, Side};
use crate::mcmc::map_rows;
use crate::rows::Rows;
use harmonium_kernels::{Isa, Key, Matrix, Strided, padded};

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

/// The scores of a Potts model, or of an RBM with these [`hidden_variances`]. Its one visible layer is categorical.
pub fn contact_map(
    machine: &Machine,
    variances: &[f32],
    scores: &PairScores,
    isa: Isa,
    observer: &dyn Observer,
) -> Result<ContactMap> {
    let layer = &machine.layers[0];
    let weights = &machine.couplings[0].weights;
    let filters = (!machine.is_lateral()).then(|| weights.transposed());
    let norms_at = |site: usize| {
        let mut own = weights.select(layer.units_of(site));
        let Some(filters) = &filters else { return scores.norms(site, &own) };
        for letter in 0..own.rows() {
            own.row_mut(letter).iter_mut().zip(variances).for_each(|(weight, variance)| *weight *= variance);
        }
        let mut couplings = Matrix::zeros(own.rows(), layer.size());
        isa.add_product(Strided::rows_of(&own), filters, couplings.all_mut());
        scores.norms(site, &couplings)
    };
    let mut norms: Vec<Vec<f64>> = Vec::new();
    in_rounds(observer, "contacts", layer.columns, |some| norms.extend(parallel::map(some, norms_at)))?;
    Ok(scores.corrected(norms))
}
