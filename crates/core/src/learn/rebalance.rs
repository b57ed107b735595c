//! Moving a model's biases until each group has the data's share.
//!
//! Chains that cannot cross between groups learn the groups' shapes, and nothing of their shares. Let φ be the visible side's
//! states and the hidden side's means, M the groups' centred means of φ, and S its covariance within groups. Adding S⁻¹M′t to the
//! biases moves the log shares by Gt, where G = M S⁻¹M′, and of all such moves it changes the groups' shapes least.

use super::MOST_CELLS;
use super::word_scouts::{highest_per_word, word_modes};
use crate::backend::{Chains, Engine};
use crate::base::{column_means, dot, log_sum_exp};
use crate::dense::product;
use crate::machine::{Machine, Side, Undirected};
use crate::mcmc::{Census, Effort, Share, sorted_by_label};
use crate::units::{Layer, Units};
use crate::{Device, Result, Run};
use harmonium_kernels::{Isa, Key, Matrix};
use itertools::izip;
use nalgebra::{DMatrix, DVector};

/// The steps of conjugate gradients towards S⁻¹M′. More would fit the noise of S.
const SOLVER_STEPS: usize = 12;
/// S gets this much more on its diagonal, and this share of its diagonal again.
const RIDGE: [f32; 2] = [0.01, 0.05];
/// The chains of a first census.
const FIRST_CHAINS: usize = 256;
/// While the shares are far off, so many more censuses are taken whatever the budget.
const SURE_ROUNDS: u64 = 2;
/// While a finished model's shares are uncertain by more than this in all, it may overspend its budget so many times, up to so many
/// weights visited.
const ROUGH: f64 = 0.015;
const OVERDRAFT: usize = 4;
const OVERDRAFT_WORK: usize = 600_000_000_000;
const FEWEST_STEPS: usize = 50;
/// In a finished model the shares count once more for so many bits in a row, and may cost so many nats for each bit.
const BITS_PER_NAT: f64 = 15.0;
const ALLOWANCE_PER_BIT: f64 = 0.0006;
/// The shares of fewer rows are themselves uncertain, and may cost less.
const ENOUGH_ROWS: f64 = 4000.0;
/// The largest variance t′Gt that a step may add to the log weights within a group. Beyond it, the census says little of the
/// new model. A step that has many nats to gain may cost a quarter of them, which is half this variance.
const LARGEST_SPREAD: f64 = 1.0;
const MOST_CHAINS: usize = 16_384;
/// Log weights with a larger variance show how far each group's chains lag, and not its share. Steps taken by them spoil a model.
const MOST_NOISE: f64 = 8.0;
/// The same for a model that is still in training, where the gradient sets the shares better than a rough census does.
const MOST_NOISE_IN_TRAINING: f64 = 4.0;
/// Below this part of that limit, the next census of the same size will very likely be usable too.
const SAFE_NOISE: f64 = 0.7;
/// Shares that are known to this standard error, and to this part of themselves, need no larger census.
const ACCURACY: [f64; 2] = [0.003, 0.04];

/// The words from which a far mode is sought, before a step is taken.
const SUSPECT_WORDS: usize = 128;

/// The nats for each word that long documents lose to a mode of one word, which no chain of a census has found.
fn lost_to_word_modes(engine: &Engine, census: &mut Census) -> f64 {
    let Some(mut scouts) = word_modes(engine, SUSPECT_WORDS, Key::new(0)) else { return 0.0 };
    let known = census.runs.0.iter_mut().map(|(chains, _)| highest_per_word(engine, chains).1).fold(f64::MIN, f64::max);
    (highest_per_word(engine, &mut scouts).1 - known).max(0.0)
}

/// What the rows say about how to move the shares of one model.
pub struct Rebalancer<'a> {
    /// Rows of data, as states of the machine's visible side.
    rows: Chains,
    /// Their weights, which give each group its share.
    weights: Vec<f64>,
    /// S⁻¹M′, with a row for each group.
    directions: Matrix,
    /// G.
    response: DMatrix<f64>,
    /// κ: the nats of likelihood that a nat of divergence between the data's shares and the model's is worth.
    worth: f64,
    /// The nats of likelihood that steps may yet lose for the sake of the shares.
    allowance: f64,
    /// Whether the model will be trained no more.
    is_finished: bool,
    device: &'a Device,
    isa: Isa,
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
    let turned = residuals.transposed();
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
        let mut images = product(isa, &product(isa, &search, &turned), residuals);
        for (row, size) in sizes.iter().enumerate() {
            izip!(images.row_mut(row), search.row(row), &added).for_each(|(image, way, added)| *image += added * way);
            let step = size / (isa.dot(search.row(row), images.row(row)) as f32 + 1e-20);
            izip!(solution.row_mut(row), search.row(row)).for_each(|(cell, way)| *cell += step * way);
            izip!(left.row_mut(row), images.row(row)).for_each(|(cell, image)| *cell -= step * image);
        }
    }
    solution
}

impl<'a> Rebalancer<'a> {
    /// `rows` hold the visible side's states for some rows of data, which have these `weights`.
    pub fn new(model: &Undirected, mut rows: Chains, weights: &[f32], device: &'a Device, isa: Isa) -> Rebalancer<'a> {
        let groups = model.base.mixture();
        let chances = rows.responsibilities(&groups, isa);
        let mut averaging =
            Matrix::from_fn(groups.count(), rows.len(), |group, row| weights[row] * chances.row(row)[group] + 1e-9);
        for group in 0..groups.count() {
            let total: f32 = averaging.row(group).iter().sum();
            averaging.row_mut(group).iter_mut().for_each(|weight| *weight /= total);
        }
        let shares = Matrix::from_fn(1, groups.count(), |_, group| groups.shares[group]);
        let weights = Vec::from_iter(product(isa, &shares, &averaging).cells().map(f64::from));
        let usual = model.base.median_length().max(1.0);
        let (mut residuals, variances) = statistics(&Engine::exact(model.machine.clone(), isa), &mut rows, usual);
        let means = product(isa, &averaging, &residuals);
        residuals.add(-1.0, &product(isa, &chances, &means));
        for (row, (&weight, length)) in izip!(&weights, &rows.lengths).enumerate() {
            let scale = (weight as f32 * length / usual).sqrt();
            residuals.row_mut(row).iter_mut().for_each(|cell| *cell *= scale);
        }
        let centre = product(isa, &shares, &means);
        let means = Matrix::from_fn(groups.count(), means.columns(), |group, unit| {
            means.row(group)[unit] - centre.row(0)[unit]
        });
        let directions = solve(&residuals, &variances, &means, isa);
        let response =
            DMatrix::from_fn(groups.count(), groups.count(), |i, j| isa.dot(means.row(i), directions.row(j)));
        Rebalancer { rows, weights, directions, response, worth: 1.0, allowance: 0.0, is_finished: false, device, isa }
    }

    /// Lets the shares cost a little likelihood, which hardly heeds them beside many columns. Training would undo that, so it is for
    /// a finished model.
    pub fn insist(&mut self, visible: &[Layer], rows: usize) {
        let bits = |layer: &Layer| layer.columns as f64 * (layer.units.choices().unwrap_or(2).max(2) as f64).log2();
        let bits: f64 = visible.iter().map(bits).sum();
        self.is_finished = true;
        self.worth = 1.0 + bits / BITS_PER_NAT;
        self.allowance = (ALLOWANCE_PER_BIT * bits * (rows as f64 / ENOUGH_ROWS).min(1.0)).max(0.1);
    }

    /// The t that best explains a census, or `None` if its noise alone does.
    ///
    /// The true errors r of the log shares are taken to come from a drift of the parameters, and so to have the covariance τ²G,
    /// with τ chosen by its evidence. With the census's variances E and the data's shares π, t = (G + E / τ² + 1 / κπ)⁻¹ r. The last
    /// term weighs the change of shapes against the shares, so the step is short for groups that overlap.
    fn multipliers(&self, wanted: &[f32], found: &[Option<Share>]) -> Option<Matrix> {
        let (seen, found): (Vec<usize>, Vec<Share>) =
            found.iter().enumerate().filter_map(|(group, share)| Some((group, (*share)?))).unzip();
        let size = seen.len();
        let errors = DVector::from_fn(size, |k, _| f64::from(wanted[seen[k]]).ln() - found[k].log);
        let noise = DMatrix::from_diagonal(&DVector::from_fn(size, |k, _| found[k].variance + 1e-6));
        let response = self.response.select_rows(&seen).select_columns(&seen);
        // Adding a constant to every log share changes nothing, so any constant is allowed for.
        let covariance = |drift: f64| ((&response + response.transpose()) * (0.5 * drift) + &noise).add_scalar(1e4);
        let evidence = |drift: f64| {
            let factors = covariance(drift).cholesky()?;
            Some((-0.5 * (errors.dot(&factors.solve(&errors)) + factors.ln_determinant()), drift))
        };
        let (best, drift) = (-16..=6)
            .filter_map(|power| evidence(10f64.powf(0.5 * f64::from(power))))
            .max_by(|a, b| a.0.total_cmp(&b.0))?;
        if best < evidence(0.0)?.0 + 0.5 {
            return None;
        }
        let damping =
            DMatrix::from_diagonal(&DVector::from_fn(size, |k, _| (self.worth * f64::from(wanted[seen[k]])).recip()));
        let multipliers = (&response + noise / drift + damping).add_scalar(1e8).lu().solve(&errors)?;
        let spread = multipliers.dot(&(response * &multipliers));
        let divergence: f64 = izip!(&seen, &errors).map(|(&group, error)| f64::from(wanted[group]) * error).sum();
        let multipliers = multipliers * (LARGEST_SPREAD.max(0.5 * divergence) / spread).sqrt().min(1.0);

        let of_group =
            |group: usize| seen.iter().position(|&each| each == group).map_or(0.0, |k| multipliers[k] as f32);
        Some(Matrix::from_fn(1, wanted.len(), |_, group| of_group(group)))
    }

    /// The machine after the step that a census calls for, if some part of that step raises the likelihood of the rows, with
    /// that of their groups counted κ times. It may spend this `part` of the allowance.
    fn step(&mut self, model: &Undirected, census: &mut Census, part: f64) -> Option<Machine> {
        let wanted = &model.base.mixture().shares;
        let multipliers = self.multipliers(wanted, &census.shares())?;
        let shifts = product(self.isa, &multipliers, &self.directions);

        let mut old = Vec::new();
        let mut try_share = |share: f32| {
            let mut machine = model.machine.clone();
            let biases = machine.layers.iter_mut().flat_map(|layer| {
                let size = layer.size();
                &mut layer.bias_mut()[..size]
            });
            biases.zip(shifts.row(0)).for_each(|(bias, shift)| *bias += share * shift);
            let engine = Engine::exact(machine, self.isa);
            let mut log_f = Vec::from_iter(census.runs.0.iter_mut().flat_map(|(chains, _)| chains.log_f(&engine)));
            if old.is_empty() {
                old.clone_from(&log_f);
            }
            izip!(&mut log_f, &old, &census.log_weights).for_each(|(new, old, log_weight)| *new += log_weight - old);
            // Documents are scored by the word, as in training.
            let per_word = |log_f: f64, length: f32| log_f / f64::from(length.max(1.0));
            let of_rows = Vec::from_iter(
                izip!(self.rows.log_f(&engine), &self.rows.lengths).map(|(own, &length)| per_word(own, length)),
            );
            let log_z = census.log_z_by_length(&log_f);
            let of_model: f64 = log_z.iter().map(|(&length, &own)| per_word(own, length as f32)).sum();
            let gain = dot(&of_rows, &self.weights) / self.weights.iter().sum::<f64>() - of_model / log_z.len() as f64;
            let gain = gain - lost_to_word_modes(&engine, census);
            izip!(&mut log_f, census.lengths()).for_each(|(log_f, length)| *log_f -= log_z[&length]);
            let by_group = sorted_by_label(&log_f, census.groups.iter().copied());
            let total = log_sum_exp(&log_f);
            let of_groups: f64 =
                by_group.iter().map(|(&group, own)| f64::from(wanted[group]) * (log_sum_exp(own) - total)).sum();
            (gain * f64::from(model.base.median_length()), of_groups, engine.machine)
        };
        let (likelihood, of_groups, _) = try_share(0.0);
        let tried = [1.5, 1.0, 0.5, 0.25].into_iter().map(try_share);
        let changes =
            tried.map(|(own, groups, machine)| (likelihood - own, (self.worth - 1.0) * (groups - of_groups), machine));
        let allowed = changes.filter(|(loss, gain, _)| gain > loss && *loss <= part * self.allowance);
        // The step also changes the shapes a little. A finished model must not overshoot its shares for what that may gain.
        let merit = |&(loss, gain, _): &(f64, f64, Machine)| gain - if self.is_finished { loss.max(0.0) } else { loss };
        let (loss, _, machine) = allowed.max_by(|a, b| merit(a).total_cmp(&merit(b)))?;
        self.allowance -= loss.max(0.0);
        Some(machine)
    }

    /// Takes censuses and steps until the shares are right, or until about `budget` sweeps are spent. Returns whether it moved.
    ///
    /// While the shares are far off, small censuses serve. Then each is larger than the last. Its steps are those that give the log
    /// weights a variance of about 1, and the rest of its size is in chains.
    pub fn run(&mut self, model: &mut Undirected, budget: usize, key: Key) -> Result<bool> {
        let most = MOST_CHAINS.min(8 * MOST_CELLS / model.machine.size()).max(FIRST_CHAINS);
        let mut effort = Effort { steps: (budget / (16 * FIRST_CHAINS)).clamp(100, 500), chains: FIRST_CHAINS };
        let wanted = model.base.mixture().shares.clone();
        let overdraft = (OVERDRAFT * budget).min(OVERDRAFT_WORK / model.machine.sweep_cost());
        let most_noise = if self.is_finished { MOST_NOISE } else { MOST_NOISE_IN_TRAINING };
        let mut spent = 0;
        let mut has_moved = false;
        for round in 0.. {
            let mut census = Census::of_model(model, effort, self.device, key.with(round), Run::unobserved(self.isa))?;
            let found =
                || izip!(&wanted, census.shares()).filter_map(|(wanted, found)| Some((f64::from(*wanted), found?)));
            let is_far =
                found().any(|(wanted, found)| (wanted.ln() - found.log).abs() > 1.0 + 3.0 * found.variance.sqrt());
            let is_known = found().all(|(wanted, found)| found.variance.sqrt() < ACCURACY[1].min(ACCURACY[0] / wanted));
            let is_near = found().all(|(wanted, found)| (wanted.ln() - found.log).abs() < 0.15);
            let uncertainty = found().map(|(wanted, found)| wanted * wanted * found.variance).sum::<f64>().sqrt();
            let noise = census.noise();
            let size = effort.steps * effort.chains;
            // A small census would spend the allowance on its own noise, and leave none for the large ones that follow.
            let left = (budget + if uncertainty > ROUGH { overdraft } else { 0 }).saturating_sub(spent);
            let part = if is_known || left < 2 * size { 1.0 } else { size as f64 / left as f64 };
            let stepped = if noise <= most_noise { self.step(model, &mut census, part) } else { None };
            let moves = stepped.is_some();

            has_moved |= moves;
            model.machine = stepped.unwrap_or_else(|| model.machine.clone());
            spent += size;
            let is_rough = uncertainty > ROUGH || is_far && moves;
            let limit = budget + if self.is_finished && is_rough { overdraft } else { 0 };
            let room = limit.saturating_sub(spent) as f64 / size as f64;
            let is_settled = is_known && (is_near || !moves);
            if is_settled || room < 1.0 && !(is_far && moves && round < SURE_ROUNDS) {
                break;
            }
            let factor = if is_far && moves && noise < SAFE_NOISE * most_noise || is_known {
                1.0
            } else if room < 2.0 {
                room
            } else {
                (0.5 * room).min(3.0)
            };
            let steps = ((effort.steps as f64 * noise.clamp(0.3, factor.max(1.0))) as usize).max(FEWEST_STEPS);
            let sweeps = size as f64 * factor;
            effort = Effort { steps, chains: ((sweeps / steps as f64) as usize).clamp(FIRST_CHAINS, most) };
        }
        Ok(has_moved)
    }
}
