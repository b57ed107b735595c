//! Diagnostics that need no data: the autocorrelation of Gibbs chains, and dead hidden units.

use super::{Axes, Space};
use crate::backend::{Chains, Engine, blocks};
use crate::base::{PartOf, column_means, in_rounds, parallel, pearson};
use crate::machine::Machine;
use crate::rows::Rows;
use crate::{Result, Run};
use harmonium_kernels::{Key, Matrix};

const CHAINS: usize = 256;

/// Starts plain Gibbs chains at some samples. After 1, 2, 4, ... sweeps, up to `most`, gives the highest correlation
/// along any axis between where they are and where they began. It ends when that has fallen below 1/e.
pub fn autocorrelations(
    machine: &Machine,
    samples: &Rows,
    space: &Space,
    axes: &Axes,
    most: usize,
    key: Key,
    Run { isa, observer }: Run,
) -> Result<Vec<(usize, f64)>> {
    let engine = Engine::new(machine.clone(), isa);
    let level = machine.level();
    let mut blocks = blocks(machine, 0..CHAINS.min(samples.len()));
    blocks.iter_mut().for_each(|chains| chains.load(&engine, samples, |row| (row, key)));
    let places = |blocks: &[Chains]| {
        let each = blocks.iter().map(|chains| axes.project(&space.points_of(chains)));
        each.reduce(|all, more| all.into_iter().zip(more).map(|(all, more)| [all, more].concat()).collect())
    };
    let start = places(&blocks).unwrap_or_default();
    let mut curve = Vec::new();
    for end in (0..=most.max(1).ilog2()).map(|power| 1 << power) {
        let observer = PartOf { observer, part: end / 2..end, whole: most };
        in_rounds(&observer, "mixing time", end - end / 2, |sweeps| {
            let keys = sweeps.map(|sweep| key.with((end / 2 + sweep) as u64));
            parallel::each(&mut blocks, |chains| keys.clone().for_each(|key| chains.sweep(&engine, level, key)));
        })?;
        let now = places(&blocks).unwrap_or_default();
        let correlation = start.iter().zip(&now).filter_map(|(start, now)| pearson(start, now)).fold(0.0, f64::max);
        curve.push((end, correlation));
        if correlation < (-1.0_f64).exp() {
            break;
        }
    }
    Ok(curve)
}

/// The hidden units whose means, given as rows × units, have a standard deviation below 0.01.
pub fn dead_units(means: &Matrix) -> Vec<usize> {
    let centres = column_means(means);
    let squares =
        |unit: usize| (0..means.rows()).map(|row| (means.row(row)[unit] - centres[unit]).powi(2)).sum::<f32>();
    (0..means.columns()).filter(|&unit| squares(unit) < 1e-4 * means.rows() as f32).collect()
}
