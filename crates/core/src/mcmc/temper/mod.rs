//! Samplers that cross between modes, by passing states along a ladder of models. Training and sampling share them.

mod moves;
mod rungs;
mod tally;
mod tuning;

pub use rungs::{LadderPath, Rungs};

use super::chains::Chains;
use super::spacing::Spacing;
use crate::Result;
use crate::base::archive::Archive;
use crate::base::error::require;
use crate::machine::Machine;
use harmonium_kernels::{Crew, Key};
use moves::{Block, Mark, Track};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::ops::Range;
use tally::Tally;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Parallel,
    Simulated,
    Transitions,
}

/// How well states moved along a ladder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ladder {
    /// The number of models, the target included.
    pub rungs: usize,
    /// The chance of crossing each interval, from the simplest model up; one near 0 cuts the ladder. Tempered transitions
    /// have a single figure, the share that were taken.
    pub swap_rates: Vec<f64>,
    /// How often a state went from one end to the other and back, in all chains together.
    pub round_trips: u64,
}

impl fmt::Display for Ladder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} rungs, ", self.rungs)?;
        let rates = || self.swap_rates.iter().copied();
        match (rates().reduce(f64::min), rates().reduce(f64::max)) {
            (Some(low), Some(high)) if low < high => write!(f, "swap rates {low:.2} to {high:.2}, ")?,
            (Some(rate), _) => write!(f, "swap rate {rate:.2}, ")?,
            _ => {}
        }
        write!(f, "{} round trips", self.round_trips)
    }
}

/// Everything about a ladder except its states.
#[derive(Clone, Serialize, Deserialize)]
struct Plan {
    spacing: Spacing,
    /// How many different lengths the chains have.
    lengths: usize,
    /// In simulated tempering, for each length and interval, the difference in ln Z.
    differences: Vec<Vec<f64>>,
    tracks: Vec<Track>,
    /// Since the last tuning.
    tally: Tally,
    /// Up to the last tuning.
    report: Ladder,
}

/// A ladder under some blocks of chains, which are its top rung and belong to the caller.
pub struct TemperingLadder {
    method: Method,
    /// The most intervals that there is room and time for.
    most: usize,
    plan: Plan,
    /// Further chains, each set in blocks like the caller's.
    companions: Vec<Vec<Chains>>,
}

impl TemperingLadder {
    pub fn spacing(&self) -> &Spacing {
        &self.plan.spacing
    }

    /// The sweeps that one step takes for each of the caller's chains.
    pub fn sweeps_per_step(&self) -> usize {
        self.companions.len().max(1)
    }

    /// Takes some steps. A tempered transition counts as one step for each of its sweeps.
    pub fn run(&mut self, rungs: &Rungs, top: &mut [Chains], steps: Range<usize>, crew: &Crew, key: Key) {
        let Plan { spacing, lengths, differences, tracks, tally, .. } = &mut self.plan;
        let mut tallies = vec![Tally::new(*lengths, spacing.intervals()); top.len()];
        let (mut tracks, mut sets) =
            (&mut tracks[..], Vec::from_iter(self.companions.iter_mut().map(|set| set.iter_mut())));
        let blocks = top.iter_mut().zip(&mut tallies).map(|(top, tally)| Block {
            companions: sets.iter_mut().filter_map(Iterator::next).collect(),
            tracks: tracks.split_off_mut(..top.len()).unwrap_or_default(),
            rungs,
            top,
            tally,
        });
        let (method, period, renews) = (self.method, 2 * spacing.intervals(), spacing.0[0] == 0.0);
        crew.share(blocks.collect(), |blocks| {
            for mut block in blocks {
                for (step, key) in steps.clone().map(|step| (step, key.with(step as u64))) {
                    match method {
                        Method::Parallel => block.parallel(step % 2 == 1, key),
                        Method::Simulated => block.simulated(differences, key),
                        Method::Transitions if step % period == 0 => block.transition(renews, key),
                        Method::Transitions => {}
                    }
                }
            }
        });
        tallies.iter().for_each(|part| tally.merge(part));
    }

    /// The share of the top rung's states that have been drawn afresh on rung 0 since this was last asked.
    pub fn take_renewal(&mut self) -> f64 {
        let tracks = &mut self.plan.tracks;
        let fresh = tracks.iter().filter(|track| track.marks[track.marks.len() - 1].is_fresh()).count();
        tracks.iter_mut().flat_map(|track| &mut track.marks).for_each(Mark::age);
        fresh as f64 / tracks.len() as f64
    }

    /// The latest swap rates, and all round trips.
    pub fn report(&self) -> Ladder {
        let Plan { spacing, tally, report, .. } = &self.plan;
        let swap_rates = match self.method {
            _ if tally.is_empty() => return report.clone(),
            Method::Transitions => vec![tally.round_trips as f64 / tally.tries() as f64],
            _ => tally.swap_rates(),
        };
        Ladder { rungs: spacing.intervals() + 1, swap_rates, round_trips: report.round_trips + tally.round_trips }
    }

    /// Starts a new tally, on these rungs.
    fn restart(&mut self, spacing: Spacing) {
        self.plan.report = self.report();
        self.plan.tally = Tally::new(self.plan.lengths, spacing.intervals());
        self.plan.spacing = spacing;
    }

    /// Makes the ladder of parallel tempering out of some of its old rungs, which may repeat and may be the top one.
    pub fn rebuild(&mut self, lower: &[usize], top: &[Chains], spacing: Spacing) {
        self.companions = lower.iter().map(|&rung| self.companions.get(rung).map_or(top, |set| set).to_vec()).collect();
        for track in &mut self.plan.tracks {
            track.marks = lower.iter().map(|&rung| track.marks[rung]).chain(track.marks.last().copied()).collect();
        }
        self.restart(spacing);
    }

    pub(crate) fn store(&self, archive: &mut Archive, machine: &Machine) {
        archive.put_field("ladder", &self.plan);
        for (number, set) in self.companions.iter().enumerate() {
            archive.put_chains(&format!("trainer.ladder.{number}"), machine, set);
        }
    }

    pub(crate) fn restore(&mut self, archive: &Archive, machine: &Machine, top: &[Chains]) -> Result<()> {
        let plan: Plan = archive.field("ladder")?;
        let intervals = plan.spacing.0.len().saturating_sub(1);
        let (sets, weighted) = match self.method {
            Method::Parallel => (intervals, 0),
            Method::Simulated => (1, plan.lengths),
            Method::Transitions => (0, 0),
        };
        let fits =
            |track: &Track| track.length < plan.lengths && track.marks.len() == sets + 1 && track.rung <= intervals;
        let whole = (1..=self.most).contains(&intervals)
            && plan.spacing.0.iter().all(|position| (0.0..=1.0).contains(position))
            && plan.tally.has_shape(plan.lengths, intervals)
            && plan.differences.iter().map(Vec::len).eq(vec![intervals; weighted])
            && plan.tracks.len() == self.plan.tracks.len()
            && plan.tracks.iter().all(fits);
        require!(whole, Damaged, "its ladder does not match its settings");
        (self.plan, self.companions) = (plan, vec![top.to_vec(); sets]);
        let mut sets = self.companions.iter_mut().enumerate();
        sets.try_for_each(|(number, set)| archive.fill_chains(&format!("trainer.ladder.{number}"), machine, set))
    }
}
