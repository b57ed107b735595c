//! Whether a crew writes its new weights past the caches.
//!
//! Between cores that share no cache, that is quicker than claiming each line from those who read it. Between neighbours it is
//! slower. Threads may be moved from one kind to the other, so both ways are timed again and again. The results are the same.

use std::time::{Duration, Instant};

/// The updates from one trial to the next, and those that each way gets in a trial.
const PERIOD: usize = 400;
const TURN: usize = 8;

#[derive(Default)]
pub struct Streaming {
    /// The present update's place in the period, and when it began.
    update: Option<(usize, Instant)>,
    /// The shortest update of the last trial, through the caches and past them.
    shortest: [Duration; 2],
}

impl Streaming {
    /// To be called as each update begins.
    pub fn tick(&mut self, now: Instant) {
        let place = self.update.map_or(0, |(place, _)| (place + 1) % PERIOD);
        // The first update of a turn reads weights that were written the other way.
        if let Some((last, began)) = self.update.replace((place, now)).filter(|(last, _)| *last < 2 * TURN) {
            let shortest = &mut self.shortest[last / TURN];
            *shortest = if last % TURN == 0 { Duration::MAX } else { (now - began).min(*shortest) };
        }
    }

    pub fn is_on(&self) -> bool {
        match self.update {
            Some((place, _)) if place < 2 * TURN => place >= TURN,
            _ => self.shortest[1] < self.shortest[0],
        }
    }
}
