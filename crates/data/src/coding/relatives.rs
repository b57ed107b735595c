//! Which sequences are nearly the same.

use std::collections::HashMap;

use harmonium_core::Result;
use harmonium_core::base::{Observer, in_rounds, isa, parallel};
use harmonium_kernels::LETTERS;

/// A task compares so many sequences with all earlier ones, of which it takes so many at a time to keep them in the cache.
const OWN: usize = 32;
const OTHERS: usize = 512;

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
}

/// The sites, from the most varied to the least. Unlike sequences show it soonest in that order.
fn most_varied_first(sequences: &[Vec<u8>]) -> Vec<usize> {
    let mut sites = Vec::from_iter(0..sequences[0].len());
    let some = sequences.iter().step_by(sequences.len().div_ceil(200));
    sites
        .sort_by_cached_key(|&site| some.clone().zip(some.clone().skip(1)).filter(|(a, b)| a[site] == b[site]).count());
    sites
}

/// Compares all pairs of distinct sequences, which are relatives if they differ in at most `allowed` sites.
pub(super) fn find(sequences: &[Vec<u8>], allowed: usize, observer: &dyn Observer) -> Result<Families> {
    let isa = isa()?;
    let sites = most_varied_first(sequences);
    let width = sites.len().div_ceil(LETTERS);
    let mut letters = Vec::new();
    let mut copies = Vec::new();
    let mut numbers = HashMap::new();
    let mut distinct_of = Vec::with_capacity(sequences.len());
    for sequence in sequences {
        let number = *numbers.entry(sequence).or_insert_with(|| {
            copies.push(0);
            letters.extend(sites.iter().map(|&site| sequence[site]));
            letters.resize(copies.len() * width * LETTERS, 0);
            copies.len() - 1
        });
        copies[number] += 1;
        distinct_of.push(number);
    }
    let count = copies.len();
    let letters = letters.as_chunks::<LETTERS>().0;
    // Each of a block's sequences, with its earlier relatives.
    let compare = |block: usize| {
        let mut found = Vec::from_iter((block * OWN..count.min((block + 1) * OWN)).map(|own| (own, Vec::new())));
        for first in (0..(block + 1) * OWN).step_by(OTHERS) {
            for (own, close) in found.iter_mut().filter(|(own, _)| *own > first) {
                let others = &letters[first * width..(first + OTHERS).min(*own) * width];
                let places = isa.close_sequences(&letters[*own * width..][..width], others, allowed);
                close.extend(places.into_iter().map(|place| (first + place) as u32));
            }
        }
        found
    };
    let mut links = Links::new(count);
    let blocks = count.div_ceil(OWN);
    // A block's work grows with its number, so an early and a late one take turns.
    let in_turn = |turn: usize| if turn.is_multiple_of(2) { turn / 2 } else { blocks - 1 - turn / 2 };
    in_rounds(observer, "weighting", blocks, |turns| {
        for (own, close) in parallel::map(turns.map(in_turn), compare).into_iter().flatten() {
            for other in close.into_iter().map(|other| other as usize) {
                links.relatives[own] += copies[other];
                links.relatives[other] += copies[own];
                links.join(own, other);
            }
        }
    })?;
    Ok(Families {
        relatives: distinct_of.iter().map(|&at| links.relatives[at] + copies[at]).collect(),
        clusters: distinct_of.iter().map(|&at| links.root(at) as u32).collect(),
    })
}
