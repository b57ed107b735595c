//! The three ways between rungs, for one block of chains. Each leaves every rung's distribution unchanged.

use super::{Rungs, Tally, acceptance};
use crate::backend::Chains;
use harmonium_kernels::Key;
use serde::{Deserialize, Serialize};

/// Where a state has been. It goes with the state from rung to rung.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mark(u8);

impl Mark {
    /// On rung 0 since [`Mark::age`].
    const FRESH: u8 = 1;
    /// On rung 0 at some time.
    const STARTED: u8 = 2;
    /// And on the top rung since then.
    const RETURNING: u8 = 4;

    pub fn is_fresh(self) -> bool {
        self.0 & Mark::FRESH != 0
    }

    pub fn age(&mut self) {
        self.0 &= !Mark::FRESH;
    }

    fn reach_bottom(&mut self, tally: &mut Tally) {
        tally.round_trips += u64::from(self.0 & Mark::RETURNING != 0);
        self.0 = Mark::FRESH | Mark::STARTED;
    }

    fn reach_top(&mut self) {
        self.0 |= if self.0 & Mark::STARTED != 0 { Mark::RETURNING } else { 0 };
    }
}

/// What belongs to one chain of the top rung, apart from states.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Track {
    /// The number of its length among all the chains'.
    pub length: usize,
    /// One for each of its companions, then its own.
    pub marks: Vec<Mark>,
    /// In simulated tempering, its companion's rung, and whether that is on its way up.
    pub rung: usize,
    pub rising: bool,
}

pub struct Block<'a> {
    pub rungs: &'a Rungs<'a>,
    pub top: &'a mut Chains,
    /// In parallel tempering the chains of each lower rung, and in simulated tempering those that wander.
    pub companions: Vec<&'a mut Chains>,
    pub tracks: &'a mut [Track],
    pub tally: &'a mut Tally,
}

impl Block<'_> {
    fn accepts(&self, row: usize, log_ratio: f64, key: Key) -> bool {
        key.named("accept").with((self.top.first + row) as u64).uniform() < acceptance(log_ratio)
    }

    /// The chains of a rung and of the next, in parallel tempering.
    fn pair(&mut self, interval: usize) -> [&mut Chains; 2] {
        let (below, above) = self.companions.split_at_mut(interval + 1);
        [below[interval], above.first_mut().map_or(self.top, |above| above)]
    }

    /// Parallel tempering: a sweep on every rung, then swaps across every other interval. Taking even and odd intervals in turn
    /// keeps a state moving in one direction until a swap fails (Syed and others, 2022).
    pub fn parallel(&mut self, odd: bool, key: Key) {
        let rungs = self.rungs;
        let top = self.rungs.top();
        for (rung, chains) in self.companions.iter_mut().chain([&mut self.top]).enumerate() {
            rungs.sweep(chains, |_| rung, key.with(rung as u64));
        }
        for track in &mut *self.tracks {
            track.marks[0].reach_bottom(self.tally);
            track.marks[top].reach_top();
        }
        let ask = |interval: usize| {
            let [below, above] = self.pair(interval);
            (
                interval,
                [
                    ask_deltas(rungs, below, [interval, interval + 1], false),
                    ask_deltas(rungs, above, [interval, interval + 1], true),
                ],
            )
        };
        for (interval, asked) in Vec::from_iter((usize::from(odd)..top).step_by(2).map(ask)) {
            let [below, above] = asked.map(|wait| wait());
            let mut swapped = Vec::new();
            for row in 0..self.tracks.len() {
                let log_ratio = self.tally.both_sides(self.tracks[row].length, interval, below[row], above[row]);
                if self.accepts(row, log_ratio, key.with(interval as u64)) {
                    self.tracks[row].marks.swap(interval, interval + 1);
                    swapped.push(row);
                }
            }
            let [below, above] = self.pair(interval);
            below.swap_chains(above, &swapped);
        }
    }

    /// Simulated tempering: each companion has a sweep, then tries the next rung in its direction, and turns round if
    /// that fails. `differences` in ln Z, by length and interval, even out its visits. On the top rung it changes places with
    /// its chain (Salakhutdinov, 2010), which so has a sample at any time: a wanderer's last state on the top rung would
    /// favour the modes that are easy to leave.
    pub fn simulated(&mut self, differences: &[Vec<f64>], key: Key) {
        let rungs = self.rungs;
        let top = self.rungs.top();
        let tracks = &*self.tracks;
        let next = |track: &Track| if track.rising { top.min(track.rung + 1) } else { track.rung.saturating_sub(1) };
        rungs.sweep(self.companions[0], |row| tracks[row].rung, key);
        let here = rungs.ask_log_f(self.companions[0], |row| tracks[row].rung);
        let there = rungs.log_f(self.companions[0], |row| next(&tracks[row]));
        let here = here.wait();
        let mut swapped = Vec::new();
        for row in 0..self.tracks.len() {
            let Track { length, rung, rising, .. } = self.tracks[row];
            let next = next(&self.tracks[row]);
            let sign = if rising { 1.0 } else { -1.0 };
            let interval = rung.min(next);
            let gain = there[row] - here[row];
            let moves = next != rung && {
                let log_ratio = gain - sign * differences[length][interval];
                self.tally.one_side(length, interval, !rising, sign * gain, log_ratio);
                self.accepts(row, log_ratio, key)
            };
            let track = &mut self.tracks[row];
            (track.rung, track.rising) = if moves { (next, rising) } else { (rung, !rising) };
            if rung == 0 {
                track.marks[0].reach_bottom(self.tally);
            }
            // Once each time that it turns round there: two swaps would undo each other.
            if track.rung == top && !track.rising {
                track.marks.swap(0, 1);
                swapped.push(row);
            }
            track.marks.iter_mut().skip(usize::from(track.rung < top)).for_each(Mark::reach_top);
        }
        self.companions[0].swap_chains(self.top, &swapped);
    }

    /// A tempered transition (Neal, 1996): down the ladder and up again, taken or refused as a whole. `renews` says
    /// whether the ladder reaches independent units.
    pub fn transition(&mut self, renews: bool, key: Key) {
        let rungs = self.rungs;
        let mut moved = self.top.clone();
        let mut on_the_way_down = Vec::new();
        for interval in (0..rungs.top()).rev() {
            on_the_way_down.push(deltas(rungs, &mut moved, [interval, interval + 1], true));
            rungs.sweep(&mut moved, |_| interval, key.named("down").with(interval as u64));
        }
        let mut log_ratios = vec![0.0; moved.len()];
        for (interval, above) in on_the_way_down.into_iter().rev().enumerate() {
            rungs.sweep(&mut moved, |_| interval, key.named("up").with(interval as u64));
            for (row, below) in deltas(rungs, &mut moved, [interval, interval + 1], false).into_iter().enumerate() {
                log_ratios[row] += self.tally.both_sides(self.tracks[row].length, interval, below, above[row]);
            }
        }
        let taken: Vec<usize> = (0..moved.len()).filter(|&row| self.accepts(row, log_ratios[row], key)).collect();
        self.top.swap_chains(&mut moved, &taken);
        self.tally.round_trips += taken.len() as u64;
        taken.iter().filter(|_| renews).for_each(|&row| self.tracks[row].marks[0] = Mark(Mark::FRESH));
    }
}

/// Each chain's log weight on the upper of two rungs, less that on the lower. The chains' own rung comes first, as their
/// inputs are from its weights.
pub fn deltas(rungs: &Rungs, chains: &mut Chains, ends: [usize; 2], above: bool) -> Vec<f64> {
    ask_deltas(rungs, chains, ends, above)()
}

fn ask_deltas(rungs: &Rungs, chains: &mut Chains, ends: [usize; 2], above: bool) -> impl FnOnce() -> Vec<f64> + use<> {
    let [own, other] = [above, !above].map(|upper| rungs.ask_log_f(chains, |_| ends[usize::from(upper)]));
    move || {
        own.wait().iter().zip(other.wait()).map(|(own, other)| if above { own - other } else { other - own }).collect()
    }
}
