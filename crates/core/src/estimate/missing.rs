//! ln f of rows, with their missing cells summed out.
//!
//! Given its observed cells, a row's missing cells and the hidden units form a smaller machine. The row's weight is the observed
//! cells' own potential times that machine's Z, which is summed or annealed like any other.

use super::{ais, exact};
use crate::Result;
use crate::backend::{Chains, Engine};
use crate::base::{Observer, Silent, log_mean_exp_and_error};
use crate::dense::Observed;
use crate::machine::{Coupling, Groups, HiddenGaussian, Machine, Path};
use crate::mcmc::{Effort, GibbsPath, GroupPath, Population, SHARPNESS, map_blocks};
use crate::rows::Rows;
use crate::units::Layer;
use harmonium_kernels::{Key, Matrix};
use itertools::Itertools;

/// The columns of each part that are missing in a row.
pub fn missing_columns(rows: &Rows, row: usize) -> Vec<Vec<usize>> {
    (0..rows.parts.len()).map(|part| rows.missing_columns(part, row)).collect()
}

/// The machine over a row's missing cells, before the observed cells have raised its biases.
fn remainder(machine: &Machine, missing: &[Vec<usize>]) -> Machine {
    let kept: Vec<usize> = (0..missing.len()).filter(|&index| !missing[index].is_empty()).collect();
    let restricted = kept.iter().map(|&index| machine.layers[index].restricted(&missing[index]));
    let layers: Vec<Layer> = restricted.chain(machine.hidden_layers().iter().cloned()).collect();
    let moved = |hidden: usize| hidden - machine.visible + kept.len();
    let couple = |(lower, &index): (usize, &usize)| {
        let old = machine.couplings.get(index)?;
        let units = machine.layers[index].units_of_all(&missing[index]);
        let lateral = old.lower == old.upper;
        let (upper, columns) = if lateral { (0, units.len()) } else { (moved(old.upper), old.weights.columns()) };
        let weight = |i: usize, j: usize| old.weights.row(units[i])[if lateral { units[j] } else { j }];
        Some(Coupling { lower, upper, weights: Matrix::from_fn(units.len(), columns, weight) })
    };
    let above = machine.couplings.iter().skip(machine.visible);
    let above = above.map(|old| Coupling { lower: moved(old.lower), upper: moved(old.upper), ..old.clone() });
    Machine {
        couplings: kept.iter().enumerate().filter_map(couple).chain(above).collect(),
        visible: kept.len(),
        layers,
    }
}

/// Whether a row's weight needs no sum.
fn is_closed(machine: &Machine, missing: &[Vec<usize>]) -> bool {
    !machine.is_deep() && missing.iter().all(Vec::is_empty)
}

/// The work of summing Z, and of summing out every row's missing cells, or some figure past `enough`.
pub fn cost_with_rows(machine: &Machine, rows: &Rows, enough: f64) -> f64 {
    let mut total = exact::cost(machine);
    let mut open = (0..rows.len()).map(|row| missing_columns(rows, row)).filter(|missing| !is_closed(machine, missing));
    while total <= enough
        && let Some(missing) = open.next()
    {
        total += exact::cost(&remainder(machine, &missing));
    }
    total
}

/// The key that a row's grey levels are drawn with, so that every model is scored on the same bits.
pub fn grey_key(key: Key, row: usize) -> Key {
    key.named("grey").with(row as u64)
}

/// Scores rows under a machine with unrounded weights.
pub struct Scorer<'a> {
    pub engine: &'a Engine,
    pub groups: &'a Groups,
    /// What annealing may spend on one row's missing cells. With `None` they are always summed exactly.
    pub effort: Option<Effort>,
    pub key: Key,
}

impl Scorer<'_> {
    /// Each row's ln f, with its standard error.
    pub fn log_f(&self, rows: &Rows, observer: &dyn Observer) -> Result<Vec<(f64, f64)>> {
        let machine = self.engine.machine();
        let gaussian = machine.is_gaussian().then(|| HiddenGaussian::new(machine));
        let block = |mut chains: Chains| -> Vec<Result<(f64, f64)>> {
            if let Some(hidden) = &gaussian {
                return chains.numbers().map(|row| Ok((hidden.log_f(&rows.parts[0].observed(row))?, 0.0))).collect();
            }
            chains.load(self.engine, rows, |row| (row, grey_key(self.key, row)));
            let log_f = chains.log_f(self.engine);
            let score = |(row, whole): (usize, f64)| match missing_columns(rows, chains.first + row) {
                missing if is_closed(machine, &missing) => Ok((whole, 0.0)),
                missing => self.sum_out(rows, &chains, row, &missing, &Silent(observer)),
            };
            log_f.into_iter().enumerate().map(score).collect()
        };
        let sweeps = if rows.missing_cells() > 0 || machine.is_deep() { 20_000 } else { 1 };
        let mut scores = Vec::with_capacity(rows.len());
        map_blocks(machine, Population { count: rows.len(), group: 1, sweeps }, observer, "scoring", block, |some| {
            scores.extend(some)
        })?;
        scores.into_iter().collect()
    }

    /// The few groups that a row's observed cells point to, with only the missing columns.
    fn likely_groups(&self, rows: &Rows, row: usize, missing: &[Vec<usize>]) -> Groups {
        let isa = self.engine.isa;
        let chances = self.groups.responsibilities(&Observed::of_range(rows, row..row + 1, isa).cells, isa);
        let ranked =
            chances.cells().map(|chance| chance.powf(SHARPNESS)).enumerate().sorted_by(|a, b| b.1.total_cmp(&a.1));
        let likely = Vec::from_iter(ranked.take(4).filter(|&(_, weight)| weight > 0.01));
        let total: f32 = likely.iter().map(|&(_, weight)| weight).sum();
        let member = |&(group, _): &(usize, f32)| {
            let parts = self.groups.members()[group].iter().zip(missing).filter(|(_, missing)| !missing.is_empty());
            parts.map(|(layer, missing)| layer.restricted(missing)).collect()
        };
        Groups::new(likely.iter().map(|&(_, weight)| weight / total).collect(), likely.iter().map(member).collect())
    }

    /// ln f of a loaded row, whose inputs are current and whose missing cells hold zeros.
    fn sum_out(
        &self,
        rows: &Rows,
        chains: &Chains,
        row: usize,
        missing: &[Vec<usize>],
        observer: &dyn Observer,
    ) -> Result<(f64, f64)> {
        let isa = self.engine.isa;
        let machine = self.engine.machine();
        let mut observed: f64 =
            (0..machine.visible).map(|i| machine.layers[i].potential(isa, &chains.states[i], row)).sum();
        let mut small = remainder(machine, missing);
        if machine.is_lateral() {
            let input = chains.inputs[0].row(row);
            observed += 0.5 * chains.states[0].dot(isa, row, input);
            let units = machine.layers[0].units_of_all(&missing[0]);
            small.layers[0].bias_mut().iter_mut().zip(units).for_each(|(bias, unit)| *bias += input[unit]);
        } else {
            // The hidden layers further up hold zeros, so these inputs are those of the observed cells alone.
            for (layer, input) in small.layers[small.visible..].iter_mut().zip(&chains.inputs[machine.tier(1)]) {
                layer.bias_mut().iter_mut().zip(input.row(row)).for_each(|(bias, input)| *bias += input);
            }
        }
        let length = if small.has_counts() { chains.lengths[row] } else { 1.0 };
        if small.hidden().is_some() {
            // The smaller machine repeats this bias again.
            let repeats = small.bias_repeats(small.visible, length);
            small.layers[small.visible].parameters.scale(repeats.recip());
        }
        let affordable = |effort: &Effort| (4 * effort.steps * effort.chains * (small.size() + 100)) as f64;
        let Some(effort) = self.effort.filter(|effort| exact::cost(&small) > affordable(effort)) else {
            return Ok((observed + exact::log_z(&Engine::exact(small, isa), &[length], observer)?[0], 0.0));
        };

        let groups = self.likely_groups(rows, chains.first + row, missing);
        // The hidden units start with the input that the missing cells' means would give them, which is most of the way.
        let mut start = [&groups.members()[0], small.hidden_layers()].concat();
        for coupling in small.couplings.iter().filter(|coupling| coupling.lower != coupling.upper) {
            let of_groups = groups.members().iter().zip(&groups.shares).filter(|_| coupling.lower < small.visible);
            let mut sources =
                Vec::from_iter(of_groups.map(|(layers, &share)| (layers[coupling.lower].means(isa), share)));
            sources.extend(sources.is_empty().then(|| (start[coupling.lower].means(isa), 1.0)));
            for unit in 0..coupling.weights.rows() {
                let mean: f32 = sources.iter().map(|(means, share)| share * means[unit]).sum();
                let biases = start[coupling.upper].bias_mut().iter_mut().zip(coupling.weights.row(unit));
                biases.for_each(|(bias, weight)| *bias += mean * weight);
            }
        }
        let path = Path { start, target: small.layers.clone() };
        let mut block = vec![Chains::new(&small, 0, effort.chains)];
        block[0].set_lengths(|_| length);
        let fast = Engine::new(small.clone(), isa);
        let exact = Engine::exact(small, isa);
        let key = self.key.named("gaps").with((chains.first + row) as u64);
        let path = GroupPath::new(GibbsPath::for_ais(&fast, &exact, &path), &groups, &groups.shares);
        let log_weights = ais(&path, block, effort.steps, key, observer)?;
        let (log_z, error) = log_mean_exp_and_error(&log_weights);
        Ok((observed + log_z, error))
    }
}
