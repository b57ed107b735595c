//! Which sequences are nearly the same.

use std::collections::HashMap;

use rayon::prelude::*;

/// Letters are compared this many at a time.
const WORD: usize = 8;

pub(super) struct Families {
    /// For each sequence, how many lie within the distance, itself included.
    pub relatives: Vec<usize>,
    /// For each sequence, its cluster. Relatives share one, so a chain of relatives does too.
    pub clusters: Vec<u32>,
}

/// The relatives found so far among the distinct sequences: their counts, and their clusters as a union-find forest.
struct Links {
    relatives: Vec<usize>,
    parents: Vec<usize>,
}

impl Links {
    fn new(count: usize) -> Links {
        Links { relatives: vec![0; count], parents: (0..count).collect() }
    }

    fn root(&mut self, mut at: usize) -> usize {
        while self.parents[at] != at {
            self.parents[at] = self.parents[self.parents[at]];
            at = self.parents[at];
        }
        at
    }

    /// Joins two clusters under the lower root, so that the result does not depend on the order of joins.
    fn join(&mut self, a: usize, b: usize) {
        let a = self.root(a);
        let b = self.root(b);
        self.parents[a.max(b)] = a.min(b);
    }

    fn merge(mut self, other: Links) -> Links {
        for at in 0..self.parents.len() {
            self.relatives[at] += other.relatives[at];
            self.join(at, other.parents[at]);
        }
        self
    }
}

/// Whether two packed sequences differ in at most `allowed` letters. Most pairs are given up early.
fn are_close(a: &[u64], b: &[u64], mut allowed: usize) -> bool {
    const ONES: u64 = u64::MAX / 255;
    for (a, b) in a.iter().zip(b) {
        // Colours are below 128, so adding 127 sets the top bit of just the bytes that differ. The product sums them.
        let differing = (((a ^ b) + 127 * ONES) >> 7 & ONES).wrapping_mul(ONES) >> 56;
        let Some(left) = allowed.checked_sub(differing as usize) else { return false };
        allowed = left;
    }
    true
}

/// Compares all pairs of distinct sequences, which are relatives if they differ in at most `allowed` sites.
pub(super) fn find(sequences: &[Vec<u8>], allowed: usize) -> Families {
    let mut packed = Vec::new();
    let mut copies = Vec::new();
    let mut numbers = HashMap::new();
    let mut distinct_of = Vec::with_capacity(sequences.len());
    for sequence in sequences {
        let number = *numbers.entry(sequence).or_insert_with(|| {
            packed.extend(
                sequence
                    .chunks(WORD)
                    .map(|letters| letters.iter().fold(0, |word, &letter| word << 8 | u64::from(letter))),
            );
            copies.push(0);
            copies.len() - 1
        });
        copies[number] += 1;
        distinct_of.push(number);
    }
    let count = copies.len();
    let words = packed.len() / copies.len();
    // The tasks take sequences in turn, because the number of pairs to compare varies along the list.
    let tasks = 4 * rayon::current_num_threads();
    let compare = |task: usize| {
        let mut links = Links::new(count);
        for i in (task..count).step_by(tasks) {
            let (earlier, own) = packed[..(i + 1) * words].split_at(i * words);
            for (j, other) in earlier.chunks_exact(words).enumerate() {
                if are_close(own, other, allowed) {
                    links.relatives[i] += copies[j];
                    links.relatives[j] += copies[i];
                    links.join(i, j);
                }
            }
        }
        links
    };
    let mut links = (0..tasks).into_par_iter().map(compare).reduce(|| Links::new(count), Links::merge);
    Families {
        relatives: distinct_of.iter().map(|&at| links.relatives[at] + copies[at]).collect(),
        clusters: distinct_of.iter().map(|&at| links.root(at) as u32).collect(),
    }
}
