//! Samplers that cross between modes, by passing states along a ladder of models. Training and sampling share them.

mod moves;
mod rungs;
mod tally;
mod tuning;

pub use moves::{Mark, Track, deltas};
pub use rungs::{LadderPath, Rungs};
pub use tally::{Tally, acceptance};
pub use tuning::LadderSite;

use super::Spacing;
use crate::Result;
use crate::backend::Chains;
use crate::base::{Archive, require};
use crate::machine::Machine;
use harmonium_kernels::{Crew, Key};
use moves::Block;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tempering {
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
pub(crate) struct LadderState {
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
    method: Tempering,
    /// The most intervals that there is room and time for.
    most: usize,
    state: LadderState,
    /// Further chains, each set in blocks like the caller's.
    companions: Vec<Vec<Chains>>,
}

impl TemperingLadder {
    pub fn spacing(&self) -> &Spacing {
        &self.state.spacing
    }

    /// The sweeps that one step takes for each of the caller's chains.
    pub fn sweeps_per_step(&self) -> usize {
        self.companions.len().max(1)
    }

    /// Takes some steps. A tempered transition counts as one step for each of its sweeps.
    pub fn run(&mut self, rungs: &Rungs, top: &mut [Chains], steps: Range<usize>, crew: &Crew, key: Key) {
        let LadderState { spacing, lengths, differences, tracks, tally, .. } = &mut self.state;
        let mut tallies = vec![Tally::new(*lengths, spacing.intervals()); top.len()];
        let mut tracks = &mut tracks[..];
        let mut sets = Vec::from_iter(self.companions.iter_mut().map(|set| set.iter_mut()));
        let blocks = top.iter_mut().zip(&mut tallies).map(|(top, tally)| Block {
            companions: sets.iter_mut().filter_map(Iterator::next).collect(),
            tracks: tracks.split_off_mut(..top.len()).unwrap_or_default(),
            rungs,
            top,
            tally,
        });
        let method = self.method;
        let period = 2 * spacing.intervals();
        let renews = spacing.0[0] == 0.0;
        crew.share(blocks.collect(), |blocks| {
            for mut block in blocks {
                for (step, key) in steps.clone().map(|step| (step, key.with(step as u64))) {
                    match method {
                        Tempering::Parallel => block.parallel(step % 2 == 1, key),
                        Tempering::Simulated => block.simulated(differences, key),
                        Tempering::Transitions if step % period == 0 => block.transition(renews, key),
                        Tempering::Transitions => {}
                    }
                }
            }
        });
        tallies.iter().for_each(|part| tally.merge(part));
    }

    /// The share of the top rung's states that have been drawn afresh on rung 0 since this was last asked.
    pub fn take_renewal(&mut self) -> f64 {
        let tracks = &mut self.state.tracks;
        let fresh = tracks.iter().filter(|track| track.marks[track.marks.len() - 1].is_fresh()).count();
        tracks.iter_mut().flat_map(|track| &mut track.marks).for_each(Mark::age);
        fresh as f64 / tracks.len() as f64
    }

    /// The latest swap rates, and all round trips.
    pub fn report(&self) -> Ladder {
        let LadderState { spacing, tally, report, .. } = &self.state;
        let swap_rates = match self.method {
            _ if tally.is_empty() => return report.clone(),
            Tempering::Transitions => vec![tally.round_trips as f64 / tally.tries() as f64],
            _ => tally.swap_rates(),
        };
        Ladder { rungs: spacing.intervals() + 1, swap_rates, round_trips: report.round_trips + tally.round_trips }
    }

    /// Starts a new tally, on these rungs.
    fn restart(&mut self, spacing: Spacing) {
        self.state.report = self.report();
        self.state.tally = Tally::new(self.state.lengths, spacing.intervals());
        self.state.spacing = spacing;
    }

    /// Makes the ladder of parallel tempering out of some of its old rungs, which may repeat and may be the top one.
    pub fn rebuild(&mut self, lower: &[usize], top: &[Chains], spacing: Spacing) {
        self.companions = lower.iter().map(|&rung| self.companions.get(rung).map_or(top, |set| set).to_vec()).collect();
        for track in &mut self.state.tracks {
            track.marks = lower.iter().map(|&rung| track.marks[rung]).chain(track.marks.last().copied()).collect();
        }
        self.restart(spacing);
    }

    pub(crate) fn store(&self, archive: &mut Archive, machine: &Machine) {
        archive.put_field("ladder", &self.state);
        for (number, set) in self.companions.iter().enumerate() {
            archive.put_chains(&format!("trainer.ladder.{number}"), machine, set);
        }
    }

    pub(crate) fn restore(&mut self, archive: &Archive, machine: &Machine, top: &[Chains]) -> Result<()> {
        let state: LadderState = archive.field("ladder")?;
        let intervals = state.spacing.0.len().saturating_sub(1);
        let (sets, weighted) = match self.method {
            Tempering::Parallel => (intervals, 0),
            Tempering::Simulated => (1, state.lengths),
            Tempering::Transitions => (0, 0),
        };
        let fits =
            |track: &Track| track.length < state.lengths && track.marks.len() == sets + 1 && track.rung <= intervals;
        let whole = (1..=self.most).contains(&intervals)
            && state.spacing.0.iter().all(|position| (0.0..=1.0).contains(position))
            && state.tally.has_shape(state.lengths, intervals)
            && state.differences.iter().map(Vec::len).eq(vec![intervals; weighted])
            && state.tracks.len() == self.state.tracks.len()
            && state.tracks.iter().all(fits);
        require!(whole, Damaged, "its ladder does not match its settings");
        self.state = state;
        self.companions = vec![top.to_vec(); sets];
        let mut sets = self.companions.iter_mut().enumerate();
        sets.try_for_each(|(number, set)| archive.fill_chains(&format!("trainer.ladder.{number}"), machine, set))
    }
}
