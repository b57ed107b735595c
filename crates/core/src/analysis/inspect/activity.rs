//! Statistics of binary rows that a pairwise model is not fitted to, and by which it is therefore tested (Tkačik and others, 2014).
//! Rows count by their weights. They have one part, and no missing cells.

use crate::base::parallel;
use crate::rows::Rows;

fn shares(rows: &Rows) -> Vec<f64> {
    let total: f64 = (0..rows.len()).map(|row| f64::from(rows.weight(row))).sum();
    (0..rows.len()).map(|row| f64::from(rows.weight(row)) / total).collect()
}

/// For each column, the rows in which it is on.
fn active_rows(rows: &Rows) -> Vec<Vec<usize>> {
    let mut columns = vec![Vec::new(); rows.parts[0].columns];
    (0..rows.len()).for_each(|row| rows.parts[0].for_each_nonzero(row, |column, _| columns[column].push(row)));
    columns
}

/// P(K), the share of rows in which K units are on, from K = 0.
pub fn active_counts(rows: &Rows) -> Vec<f64> {
    let mut counts = vec![0.0; rows.parts[0].columns + 1];
    for (row, share) in shares(rows).into_iter().enumerate() {
        let mut active = 0;
        rows.parts[0].for_each_nonzero(row, |_, _| active += 1);
        counts[active] += share;
    }
    counts
}

/// The same if the units were independent, with the rows' rates.
pub fn independent_counts(rows: &Rows) -> Vec<f64> {
    let shares = shares(rows);
    let with_unit = |counts: Vec<f64>, active: &Vec<usize>| {
        let rate: f64 = active.iter().map(|&row| shares[row]).sum();
        let off = counts.iter().chain([&0.0]);
        let on = [&0.0].into_iter().chain(&counts);
        off.zip(on).map(|(off, on)| (1.0 - rate) * off + rate * on).collect()
    };
    active_rows(rows).iter().fold(vec![1.0], with_unit)
}

/// The connected correlation `⟨(x_i − f_i)(x_j − f_j)(x_k − f_k)⟩` of each triplet of columns.
pub fn triplet_correlations(rows: &Rows, triplets: &[[usize; 3]]) -> Vec<f64> {
    let shares = shares(rows);
    let active = active_rows(rows);
    let rates = Vec::from_iter(active.iter().map(|own| own.iter().map(|&row| shares[row]).sum::<f64>()));
    let mut is_on = vec![vec![false; rows.len()]; active.len()];
    active.iter().zip(&mut is_on).for_each(|(own, is_on)| own.iter().for_each(|&row| is_on[row] = true));
    let together = |i: usize, j: usize, k: usize| -> f64 {
        active[i].iter().map(|&row| if is_on[j][row] & is_on[k][row] { shares[row] } else { 0.0 }).sum()
    };
    parallel::map(triplets, |&[i, j, k]| {
        let pairs = rates[i] * together(j, k, k) + rates[j] * together(i, k, k) + rates[k] * together(i, j, j);
        together(i, j, k) - pairs + 2.0 * rates[i] * rates[j] * rates[k]
    })
}
