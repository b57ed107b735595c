//! Statistics by which samples are compared with data. Rows count by their weights, and missing cells not at all.

use crate::base::parallel;
use crate::rows::Rows;

/// The categories of the first part as a list for each site, and their number. That number also marks a missing cell.
fn by_site(rows: &Rows) -> (Vec<Vec<u16>>, usize) {
    let part = &rows.parts[0];
    let colours = rows.parts[0].units.per_column();
    let mut sites = vec![vec![0; rows.len()]; part.columns];
    let colour = |x: f32| if x.is_nan() { colours as u16 } else { x as u16 };
    (0..rows.len()).for_each(|row| part.for_each_nonzero(row, |site, x| sites[site][row] = colour(x)));
    (sites, colours)
}

/// The share of each of `bins` bins among the rows that fall in one.
fn shares(rows: &Rows, bins: usize, bin_of: impl Fn(usize) -> Option<usize>) -> Vec<f64> {
    let mut sums = vec![0.0; bins];
    for row in 0..rows.len() {
        bin_of(row).into_iter().for_each(|bin| sums[bin] += f64::from(rows.weight(row)));
    }
    let total = sums.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    sums.iter().map(|sum| sum / total).collect()
}

/// `f_i(a)` of categorical rows, as sites × colours.
pub fn frequencies(rows: &Rows) -> Vec<f64> {
    let (sites, colours) = by_site(rows);
    sites.iter().flat_map(|site| shares(rows, colours, |row| Some(site[row].into()).filter(|&a| a < colours))).collect()
}

/// `f_ij(a, b) − f_i(a) f_j(b)` of categorical rows, as pairs × colours × colours, over the rows that have both sites.
pub fn connected_correlations(rows: &Rows, pairs: &[[usize; 2]]) -> Vec<f64> {
    let (sites, q) = by_site(rows);
    let of_pair = |&[i, j]: &[usize; 2]| {
        let joint = shares(rows, q * q, |row| {
            let a = usize::from(sites[i][row]);
            let b = usize::from(sites[j][row]);
            (a < q && b < q).then_some(a * q + b)
        });
        let first: Vec<f64> = joint.chunks(q).map(|row| row.iter().sum()).collect();
        let second: Vec<f64> = (0..q).map(|b| joint[b..].iter().step_by(q).sum()).collect();
        Vec::from_iter((0..q * q).map(|at| joint[at] - first[at / q] * second[at % q]))
    };
    parallel::map(pairs, of_pair).concat()
}
