//! Replicated softmax (Salakhutdinov and Hinton, 2009): a row is `length` words drawn from one softmax.
//!
//! Probabilities are of the ordered sequence of words, so there is no multinomial coefficient.

use super::{Given, Unit};
use crate::state::State;
use harmonium_kernels::{Key, TILE};

pub struct Counts;

impl Unit for Counts {
    fn cumulant(&self, given: Given, scratch: &mut [f32]) -> f64 {
        f64::from(given.length) * given.isa.softmax(given.field(), scratch)
    }

    fn mean(&self, given: Given, out: &mut [f32]) {
        given.isa.softmax(given.field(), out);
        out.iter_mut().for_each(|p| *p *= given.length);
    }

    fn sample(&self, given: Given, key: Key, state: &mut State, row: usize, scratch: &mut [f32]) {
        given.isa.softmax(given.field(), scratch);
        // Running sums down each of 32 columns take one vector addition for 32 words. A draw picks a column by the
        // columns' totals, then a word within it.
        let table = scratch.as_chunks_mut::<TILE>().0;
        let mut totals = [0.0; TILE];
        given.isa.vectorise(
            #[inline(always)]
            || {
                for line in table.iter_mut() {
                    totals = std::array::from_fn(|column| totals[column] + line[column]);
                    *line = totals;
                }
            },
        );
        let mut running = totals;
        (1..TILE).for_each(|column| running[column] += running[column - 1]);
        // Below 1, so that a search never runs off the end.
        let uniform = |position: usize| key.draw(position) as f32 * (0.999_999_9 / (1u32 << 31) as f32);
        let words = state.words_mut(row);
        words.clear();
        words.extend((0..given.length as usize).map(|k| {
            let across = uniform(2 * k) * running[TILE - 1];
            let column = running.partition_point(|&sum| sum < across) % TILE;
            let down = uniform(2 * k + 1) * totals[column];
            (table.partition_point(|line| line[column] < down) * TILE + column) as u32
        }));
    }
}
