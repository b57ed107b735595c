//! Where the rungs go, and how many there are.

use super::{Ladder, LadderPath, LadderState, Mark, Rungs, Tally, Tempering, TemperingLadder, Track, deltas};
use crate::Result;
use crate::backend::Chains;
use crate::base::{Observer, PartOf, in_rounds, log_mean_exp};
use crate::mcmc::{Spacing, resample};
use harmonium_kernels::{Crew, Key};
use itertools::Itertools;

const FEWEST_INTERVALS: usize = 4;
const ENOUGH_TO_AVERAGE: usize = 16;
/// The most intervals of a ladder that has chains on each rung, or that a chain must wander along.
const MOST_INTERVALS: usize = 256;
/// The variance of a tempered transition's log ratio at which about a third are taken.
const TRANSITION_VARIANCE: f64 = 1.5;

/// How hard each of so many equal shares of the intervals is to cross. Swaps over a difficulty of 1 succeed about half the
/// time, which gives the most round trips for the work.
fn difficulties(variances: &[f64], shares: usize) -> Vec<f64> {
    let of_share = |share: usize| {
        let intervals = &variances[share * variances.len() / shares..(share + 1) * variances.len() / shares];
        (intervals.len() as f64 * intervals.iter().sum::<f64>().max(0.0)).sqrt()
    };
    (0..shares).map(of_share).collect()
}

/// Sweeps on one rung. Returns each chain's values of Δ across the interval below and the interval above, once it has settled.
fn stay(rungs: &Rungs, chains: &mut Chains, rung: usize, sweeps: usize, key: Key) -> Vec<[Vec<f64>; 2]> {
    let mut seen = vec![[Vec::new(), Vec::new()]; chains.len()];
    for left in (0..sweeps).rev() {
        rungs.sweep(chains, |_| rung, key.with(left as u64));
        let settled = left < sweeps - sweeps.div_ceil(4);
        if rung > 0 && settled && left < 4 {
            seen.iter_mut()
                .zip(deltas(rungs, chains, [rung - 1, rung], true))
                .for_each(|(seen, delta)| seen[0].push(delta));
        }
        if rung < rungs.top() && settled {
            seen.iter_mut()
                .zip(deltas(rungs, chains, [rung, rung + 1], false))
                .for_each(|(seen, delta)| seen[1].push(delta));
        }
    }
    seen
}

/// The path along which a new ladder is placed, and who does and watches that work.
#[derive(Clone, Copy)]
pub struct LadderSite<'a> {
    pub path: LadderPath<'a>,
    pub crew: &'a Crew,
    pub observer: &'a dyn Observer,
}

impl TemperingLadder {
    /// Places the rungs by annealing the chains three times, in about `sweeps` sweeps altogether, and leaves every rung
    /// with annealed states. The ladder will have at most `most` intervals.
    pub fn new(
        method: Tempering,
        most: usize,
        site: LadderSite,
        top: &mut [Chains],
        sweeps: usize,
        key: Key,
    ) -> Result<TemperingLadder> {
        let all = || top.iter().flat_map(|chains| &chains.lengths).map(|&length| length as u32);
        let lengths = all().sorted().dedup().collect_vec();
        let track = |(chain, length): (usize, u32)| Track {
            length: lengths.partition_point(|&other| other < length),
            marks: Vec::new(),
            rung: 0,
            rising: chain % 2 == 0,
        };
        let first_intervals = if let LadderPath::Trajectory(_, knots) = site.path { knots.len() } else { 0 };
        let spacing = Spacing::even(first_intervals.max(16).min(most));
        let state = LadderState {
            lengths: lengths.len(),
            differences: Vec::new(),
            tracks: all().enumerate().map(track).collect(),
            tally: Tally::new(lengths.len(), spacing.intervals()),
            report: Ladder::default(),
            spacing,
        };
        let mut tempering = TemperingLadder { method, most, state, companions: Vec::new() };
        for part in [0..1, 1..3, 3..8] {
            if part.start > 0 {
                tempering.restart(tempering.evened(&tempering.state.tally.estimates(&[]).0));
            }
            let sweeps = sweeps * part.len() / 8;
            let key = key.with(part.start as u64);
            let observer = &PartOf { observer: site.observer, part, whole: 8 };
            tempering.anneal(LadderSite { observer, ..site }, top, sweeps, key)?;
        }
        let (variances, differences) = tempering.state.tally.estimates(&[]);
        let mut spacing = tempering.state.spacing.clone();
        match method {
            Tempering::Parallel => {}
            Tempering::Simulated => tempering.state.differences = differences,
            Tempering::Transitions => {
                let difficulties = difficulties(&variances, variances.len());
                let intervals = difficulties.iter().sum::<f64>().powi(2) / TRANSITION_VARIANCE;
                spacing = spacing.evened(&difficulties, (intervals as usize).max(FEWEST_INTERVALS).min(most));
            }
        }
        tempering.restart(spacing);
        tempering.state.report = Ladder { rungs: tempering.spacing().intervals() + 1, ..Ladder::default() };
        let marks = vec![Mark::default(); tempering.companions.len() + 1];
        tempering.state.tracks.iter_mut().for_each(|track| track.marks.clone_from(&marks));
        Ok(tempering)
    }

    /// Takes the chains up the rungs, tallying each interval and leaving the companions behind.
    ///
    /// Annealing alone fixes the modes' shares where they part, and a ladder takes long to correct that. So before each
    /// interval the chains are resampled by their weights across it. Those are averaged over the rung's sweeps, which leaves
    /// little but what a chain's mode adds.
    fn anneal(&mut self, site: LadderSite, top: &mut [Chains], sweeps: usize, key: Key) -> Result<()> {
        let LadderSite { path, crew, observer } = site;
        let rungs = &path.rungs(self.spacing());
        let intervals = rungs.top();
        let lengths = self.state.lengths;
        let each = (sweeps / (intervals + 1)).max(2);
        self.companions = if self.method == Tempering::Simulated { vec![top.to_vec()] } else { Vec::new() };
        in_rounds(observer, "placing rungs", intervals + 1, |round| {
            for (rung, key) in round.map(|rung| (rung, key.with(rung as u64))) {
                let stay = |chains: &mut Chains| stay(rungs, chains, rung, each, key);
                let seen = crew
                    .share(top.iter_mut().collect(), |blocks| blocks.into_iter().flat_map(stay).collect_vec())
                    .concat();
                for (track, [below, above]) in self.state.tracks.iter().zip(&seen) {
                    below.iter().for_each(|&delta| self.state.tally.one_side(track.length, rung - 1, true, delta, 0.0));
                    above.iter().for_each(|&delta| self.state.tally.one_side(track.length, rung, false, delta, 0.0));
                }
                self.leave_companions(rung, intervals, top);
                if lengths == 1 && seen[0][1].len() >= ENOUGH_TO_AVERAGE {
                    let log_weights = seen.iter().map(|[_, above]| log_mean_exp(above)).collect_vec();
                    resample(top.iter_mut().collect(), &log_weights, key.named("resample"));
                }
            }
        })
    }

    /// Parallel tempering has all the chains on each rung, and simulated tempering some.
    fn leave_companions(&mut self, rung: usize, intervals: usize, top: &[Chains]) {
        match self.method {
            Tempering::Parallel if rung < intervals => self.companions.push(top.to_vec()),
            Tempering::Simulated => {
                // The golden ratio spreads any run of chains evenly over the rungs.
                let start = |chain: usize| ((chain as f64 * 0.618_034).fract() * (intervals + 1) as f64) as usize;
                for (companions, chains) in self.companions[0].iter_mut().zip(top) {
                    let numbers = (chains.first - top[0].first..).take(chains.len()).enumerate();
                    for (row, chain) in numbers.filter(|&(_, chain)| start(chain) == rung) {
                        companions.copy_chain(row, chains, row);
                        self.state.tracks[chain].rung = rung;
                    }
                }
            }
            _ => {}
        }
    }

    /// A spacing whose intervals all have the difficulty 1.
    fn evened(&self, variances: &[f64]) -> Spacing {
        let difficulties = difficulties(variances, variances.len());
        let intervals = (difficulties.iter().sum::<f64>().ceil() as usize).max(FEWEST_INTERVALS);
        self.state.spacing.evened(&difficulties, intervals.min(self.most).min(MOST_INTERVALS))
    }

    /// Fits the ladder to what the chains have seen since it was last fitted. Rungs move only if they are far off, since
    /// that takes their chains out of equilibrium for a while.
    pub fn tune(&mut self, top: &[Chains]) {
        if self.state.tally.is_empty() {
            return;
        }
        let (variances, differences) = self.state.tally.estimates(&self.state.differences);
        if self.method == Tempering::Transitions {
            return self.restart(self.for_transitions(&variances));
        }
        let old = self.state.spacing.clone();
        let new = self.evened(&variances);
        let suits = variances.iter().all(|&variance| variance < 2.5) && 2 * old.intervals() < 3 * new.intervals();
        let new = if suits { old.clone() } else { new };
        if self.method == Tempering::Parallel {
            let lower = new.0[..new.intervals()].iter().map(|&position| old.nearest(position)).collect_vec();
            return if suits { self.restart(new) } else { self.rebuild(&lower, top, new) };
        }
        // Across an old interval, ln Z is a parabola whose curvature is the variance.
        let log_z = |differences: &[f64], position: f64| {
            let (interval, across) = old.locate(position);
            let bend = variances[interval].max(0.0) * (1.0 - across) / 2.0;
            differences[..interval].iter().sum::<f64>() + across * (differences[interval] - bend)
        };
        let carried = |own: &Vec<f64>| new.0.windows(2).map(|ends| log_z(own, ends[1]) - log_z(own, ends[0])).collect();
        self.state.differences = differences.iter().map(carried).collect();
        self.state.tracks.iter_mut().for_each(|track| track.rung = new.nearest(old.0[track.rung]));
        self.restart(new);
    }

    /// More rungs if few transitions are taken. If there can be no more, the ladder stops short of independent units.
    fn for_transitions(&self, variances: &[f64]) -> Spacing {
        let old = self.spacing();
        let taken = self.report().swap_rates[0];
        let (factor, stretch) = match taken {
            _ if taken < 0.02 && old.intervals() == self.most => (1.0, 0.6),
            _ if taken < 0.25 => (2.0, 1.0),
            _ if old.0[0] > 0.0 => (1.0, 1.3),
            _ => (if taken > 0.6 { 0.7 } else { 1.0 }, 1.0),
        };
        let intervals = ((factor * old.intervals() as f64) as usize).max(FEWEST_INTERVALS).min(self.most);
        let mut new = old.evened(&difficulties(variances, variances.len().min(16)), intervals);
        let depth = 1.0 - old.0[0];
        let new_depth = (stretch * (1.0 - old.0[0])).clamp(1e-6, 1.0);
        new.0.iter_mut().for_each(|position| *position = 1.0 - (1.0 - *position) / depth * new_depth);
        new
    }

    /// In parallel tempering, the variance of the interval that would join two rungs.
    pub fn variance_between(&mut self, rungs: &Rungs, ends: [usize; 2], top: &mut [Chains]) -> f64 {
        let [below, above] = [0, 1].map(|end| {
            let blocks = self.companions.get_mut(ends[end]).map_or(&mut *top, |set| set);
            blocks.iter_mut().flat_map(|chains| deltas(rungs, chains, ends, end == 1)).sum::<f64>()
        });
        (above - below) / self.state.tracks.len() as f64
    }

    /// The variance of the highest interval. It starts a new tally.
    pub fn take_last_variance(&mut self) -> f64 {
        let last = self.state.tally.estimates(&[]).0[self.spacing().intervals() - 1];
        self.restart(self.spacing().clone());
        last
    }
}
