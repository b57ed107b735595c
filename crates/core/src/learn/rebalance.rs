//! Moving a model's biases until each group has the data's share.
//!
//! Chains that cannot cross between groups learn the groups' shapes, and nothing of their shares. A census finds the shares, and
//! [`ShareMoves`] has the moves that change them.

use super::MOST_CELLS;
use super::map_clusters::MapClusters;
use super::share_moves::ShareMoves;
use super::word_scouts::{highest_per_word, word_modes};
use crate::backend::{Chains, Engine};
use crate::base::{dot, log_sum_exp};
use crate::dense::product;
use crate::machine::{Machine, Undirected};
use crate::mcmc::{Census, Effort, Share, sorted_by_label};
use crate::units::Layer;
use crate::{Device, Result, Run};
use harmonium_kernels::{Isa, Key, Matrix};
use itertools::izip;
use nalgebra::{DMatrix, DVector};

/// The chains of a first census.
const FIRST_CHAINS: usize = 256;
/// So many show the shapes of the groups as well as rows of data do.
const TELLING_CHAINS: usize = 1024;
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
/// The clusters may cost this part of that again.
const CLUSTERS_PART: f64 = 0.5;
/// The clusters get a step only if the share of one is off by this much more than two standard errors.
const CLUSTER_ERROR: f64 = 0.01;
/// With more columns, a move between the clusters of one mode can shift the modes' own shares by points.
const MOST_MAPPED_COLUMNS: usize = 512;
/// The shares of fewer rows are themselves uncertain, and may cost less.
const ENOUGH_ROWS: f64 = 4000.0;
/// The largest variance t′Gt that a step may add to the log weights within a group. Beyond it, the census says little of the
/// new model. A step that has many nats to gain may cost a quarter of them, which is half this variance.
const LARGEST_SPREAD: f64 = 1.0;
const MOST_CHAINS: usize = 16_384;
/// Log weights with a larger variance show how far each group's chains lag, and not its share. Steps taken by them spoil a model.
const MOST_NOISE: f64 = 8.0;
/// The same for clusters, and for a model that is still in training, where the gradient sets the shares better than a rough census.
const CLEAR_NOISE: f64 = 4.0;
/// Below this part of that limit, the next census of the same size will very likely be usable too.
const SAFE_NOISE: f64 = 0.7;
/// An earlier census is still used if the variance of its log weights is larger by no more than this.
const MOST_ADDED_NOISE: f64 = 0.7;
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

/// What a step is to mend.
#[derive(Clone, Copy)]
struct Aim<'a> {
    wanted: &'a [f32],
    found: &'a [Option<Share>],
    /// The part of the allowance that it may spend.
    part: f64,
}

/// What the rows say about how to move the shares of one model.
pub struct Rebalancer<'a> {
    /// Rows of data, as states of the machine's visible side.
    rows: Chains,
    /// Their weights, which give each group its share.
    weights: Vec<f64>,
    share_moves: ShareMoves,
    /// κ: the nats of likelihood that a nat of divergence between the data's shares and the model's is worth.
    worth: f64,
    /// The nats of likelihood that steps may yet lose for the sake of the shares.
    allowance: f64,
    /// Whether the model will be trained no more.
    is_finished: bool,
    device: &'a Device,
    isa: Isa,
}

impl<'a> Rebalancer<'a> {
    /// `rows` hold the visible side's states for some rows of data, which have these `weights`.
    pub fn new(model: &Undirected, mut rows: Chains, weights: &[f32], device: &'a Device, isa: Isa) -> Rebalancer<'a> {
        let (share_moves, weights) = ShareMoves::of_groups(model, &mut rows, weights, isa);
        Rebalancer { rows, weights, share_moves, worth: 1.0, allowance: 0.0, is_finished: false, device, isa }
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
    fn multipliers(&self, Aim { wanted, found, .. }: Aim) -> Option<Matrix> {
        let (seen, found): (Vec<usize>, Vec<Share>) =
            found.iter().enumerate().filter_map(|(group, share)| Some((group, (*share)?))).unzip();
        let size = seen.len();
        let errors = DVector::from_fn(size, |k, _| f64::from(wanted[seen[k]]).ln() - found[k].log);
        let noise = DMatrix::from_diagonal(&DVector::from_fn(size, |k, _| found[k].variance + 1e-6));
        let response = self.share_moves.response.select_rows(&seen).select_columns(&seen);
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
    /// that of their groups counted κ times. The census is reweighted for that machine.
    fn step(&mut self, model: &Undirected, census: &mut Census, aim: Aim) -> Option<Machine> {
        let Aim { wanted, part, .. } = aim;
        let multipliers = self.multipliers(aim)?;
        let shifts = product(self.isa, &multipliers, &self.share_moves.directions);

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
            (gain * f64::from(model.base.median_length()), of_groups, (engine.machine, log_f))
        };
        let (likelihood, of_groups, _) = try_share(0.0);
        let tried = [1.5, 1.0, 0.5, 0.25].into_iter().map(try_share);
        let changes =
            tried.map(|(own, groups, moved)| (likelihood - own, (self.worth - 1.0) * (groups - of_groups), moved));
        let allowed = changes.filter(|(loss, gain, _)| gain > loss && *loss <= part * self.allowance);
        // The step also changes the shapes a little. A finished model must not overshoot its shares for what that may gain.
        let merit = |&(loss, gain, _): &(f64, f64, _)| gain - if self.is_finished { loss.max(0.0) } else { loss };
        let (loss, _, (machine, log_weights)) = allowed.max_by(|a, b| merit(a).total_cmp(&merit(b)))?;
        self.allowance -= loss.max(0.0);
        census.log_weights = log_weights;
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
        let most_noise = if self.is_finished { MOST_NOISE } else { CLEAR_NOISE };
        let mut spent = 0;
        let for_clusters = CLUSTERS_PART * self.allowance;
        let mut has_moved = false;
        let mut earlier: Option<Census> = None;
        let mut was_far = false;
        for round in 0.. {
            let mut census = Census::of_model(model, effort, self.device, key.with(round), Run::unobserved(self.isa))?;
            let noise = census.noise();
            // A step by the last census alone would trade the errors of the others for its own.
            let is_of_use = |earlier: &Census| {
                !was_far && earlier.groups.len() <= most && earlier.noise() < noise + MOST_ADDED_NOISE
            };
            if let Some(earlier) = earlier.take().filter(is_of_use) {
                census.join(earlier);
            }
            let shares = census.shares();
            let found = || izip!(&wanted, &shares).filter_map(|(wanted, found)| Some((f64::from(*wanted), (*found)?)));
            let is_far =
                found().any(|(wanted, found)| (wanted.ln() - found.log).abs() > 1.0 + 3.0 * found.variance.sqrt());
            let is_known = found().all(|(wanted, found)| found.variance.sqrt() < ACCURACY[1].min(ACCURACY[0] / wanted));
            let is_near = found().all(|(wanted, found)| (wanted.ln() - found.log).abs() < 0.15);
            let uncertainty = found().map(|(wanted, found)| wanted * wanted * found.variance).sum::<f64>().sqrt();

            let size = effort.steps * effort.chains;
            // A small census would spend the allowance on its own noise, and leave none for the large ones that follow.
            let left = (budget + if uncertainty > ROUGH { overdraft } else { 0 }).saturating_sub(spent);
            let part = if is_known || left < 2 * size { 1.0 } else { size as f64 / left as f64 };
            if self.is_finished && census.groups.len() >= TELLING_CHAINS {
                self.share_moves = ShareMoves::of_census(model, &census, &wanted, self.isa);
            }
            let aim = Aim { wanted: &wanted, found: &shares, part };
            let stepped = if noise <= most_noise { self.step(model, &mut census, aim) } else { None };
            let moves = stepped.is_some();

            has_moved |= moves;
            model.machine = stepped.unwrap_or_else(|| model.machine.clone());
            spent += size;
            earlier = self.is_finished.then_some(census);
            was_far = is_far;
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
        self.allowance += for_clusters;
        // The distances between documents are mostly those of their lengths.
        let columns: usize = model.base.layers.iter().map(|layer| layer.columns).sum();
        let has_map = !model.machine.has_counts() && columns <= MOST_MAPPED_COLUMNS;
        let last = earlier.filter(|census| has_map && census.groups.len() >= TELLING_CHAINS);
        if let Some(machine) = last.and_then(|census| self.step_for_clusters(model, census, key.named("clusters"))) {
            model.machine = machine;
            has_moved = true;
        }
        Ok(has_moved)
    }

    /// The machine after a step that gives the clusters on the data's map their shares too, by the chains of the last census.
    fn step_for_clusters(&mut self, model: &Undirected, mut census: Census, key: Key) -> Option<Machine> {
        let clusters = MapClusters::fit(&model.machine, &self.rows, &self.weights, self.isa, key)?;
        let shares = &clusters.shares;
        census.relabel(shares.len(), |chains| clusters.of_chains(&model.machine, chains, self.isa));
        if census.noise() > CLEAR_NOISE {
            return None;
        }
        // The errors are relative, and not in logarithms, so that those of a mode's clusters cancel if its total is right. Chains are
        // dealt out to the groups, but fall into the clusters by chance.
        let chance = census.noise().exp() / census.groups.len() as f64;
        let relative = |(&wanted, found): (&f32, Option<Share>)| {
            let wanted = f64::from(wanted);
            let ratio = found?.log.exp() / wanted;
            Some(Share {
                log: wanted.ln() + ratio - 1.0,
                variance: (ratio * ratio * found?.variance).max(chance / wanted),
            })
        };
        let found = Vec::from_iter(izip!(shares, census.shares()).map(relative));
        // A step disturbs the shares of small modes, so it is taken only for a clear error.
        let is_off = |(&wanted, found): (&f32, &Option<Share>)| {
            let wanted = f64::from(wanted);
            found.is_some_and(|found| {
                wanted * ((found.log - wanted.ln()).abs() - 2.0 * found.variance.sqrt()) > CLUSTER_ERROR
            })
        };
        if !izip!(shares, &found).any(is_off) {
            return None;
        }
        self.share_moves = ShareMoves::of_census(model, &census, shares, self.isa);
        self.step(model, &mut census, Aim { wanted: shares, found: &found, part: 1.0 })
    }
}
