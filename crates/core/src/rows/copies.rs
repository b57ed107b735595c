//! Which equal rows are copies of one record, and which are equal by chance.
//!
//! A copy in the test rows flatters a model, so copies must stay together. But short discrete rows repeat because they are
//! likely, and keeping those together would take whole modes away from training or from testing.

use super::Rows;
use harmonium_kernels::Key;
use std::collections::HashMap;

/// A row is compared with the others in this many blocks of neighbouring columns.
const BLOCKS: usize = 4;
/// A row that chance would give fewer times than this is unlikely to repeat, unless it is copied.
const UNLIKELY: f64 = 0.1;
/// A discrete row that occurs this often is a mode of the data, if it is short or a large share of the rows.
const MODE_COUNT: usize = 5;
const SHORT_BITS: f64 = 32.0;
const MODE_SHARE: f64 = 0.02;

/// A hash of the cells in each block of a row.
type Blocks = [u64; BLOCKS];

/// The sets of rows that are copies of each other, in the order of their first rows.
pub fn copies(rows: &Rows) -> Vec<Vec<usize>> {
    let columns: usize = rows.parts.iter().map(|part| part.columns).sum();
    // Nothing can show that a single value was copied.
    if columns < 2 {
        return Vec::new();
    }
    let mut equal: HashMap<Blocks, Vec<usize>> = HashMap::new();
    for row in 0..rows.len() {
        equal.entry(blocks_of(rows, row, columns)).or_default().push(row);
    }
    if equal.len() == rows.len() {
        return Vec::new();
    }
    let chance = Chance::of(&equal, columns.min(BLOCKS));
    let mut sets = Vec::from_iter(equal.into_iter().map(|(blocks, set)| (chance.expected(blocks, set.len()), set)));

    // The rows that chance cannot explain show how often a row is copied. By Bayes's rule, a repeat is then more
    // likely a copy than not if chance would give it less often than that.
    let unlikely = sets.iter().filter(|(expected, _)| *expected < UNLIKELY);
    let copy_rate = unlikely.clone().filter(|(_, set)| set.len() > 1).count() as f64 / unlikely.count().max(1) as f64;
    let mode_count = least_count_of_a_mode(rows);
    sets.retain(|(expected, set)| *expected < copy_rate && (2..mode_count).contains(&set.len()));
    let mut sets = Vec::from_iter(sets.into_iter().map(|(_, set)| set));
    sets.sort_unstable();
    sets
}

fn blocks_of(rows: &Rows, row: usize, columns: usize) -> Blocks {
    let key = Key::new(0);
    let mut blocks: Blocks = [0; BLOCKS];
    let mut first = 0;
    for part in &rows.parts {
        // A sentence lists its words in their order, which is part of what it is.
        let mut place = [0; BLOCKS];
        part.for_each_entry(row, |column, cell| {
            let block = (first + column) * columns.min(BLOCKS) / columns;
            let value = if cell.is_nan() { u32::MAX } else { cell.to_bits() };
            let hash = key.with((first + column) as u64 | u64::from(value) << 32).with(place[block]).below(usize::MAX);
            blocks[block] = blocks[block].wrapping_add(hash as u64);
            place[block] += 1;
        });
        first += part.columns;
    }
    blocks
}

/// Data that is a few fixed patterns, such as bars and stripes, has no rows in between from which to expect them.
fn least_count_of_a_mode(rows: &Rows) -> usize {
    let bits = rows.parts.iter().map(|part| {
        let choices = part.units.choices().map_or(f64::INFINITY, |choices| choices as f64);
        (!part.units.is_real() && !part.is_grey()).then(|| part.columns as f64 * choices.log2())
    });
    match bits.sum::<Option<f64>>() {
        Some(..=SHORT_BITS) => MODE_COUNT,
        Some(_) => MODE_COUNT.max((MODE_SHARE * rows.len() as f64).ceil() as usize),
        None => usize::MAX,
    }
}

/// How many rows share the cells of a block, and how many share all cells outside it.
struct Chance {
    rows: usize,
    inside: Vec<HashMap<u64, usize>>,
    outside: Vec<HashMap<u64, usize>>,
}

/// A hash of the cells outside one block.
fn outside(blocks: Blocks, block: usize) -> u64 {
    blocks.into_iter().fold(0, u64::wrapping_add).wrapping_sub(blocks[block])
}

impl Chance {
    fn of(equal: &HashMap<Blocks, Vec<usize>>, blocks: usize) -> Chance {
        let mut chance =
            Chance { rows: 0, inside: vec![HashMap::new(); blocks], outside: vec![HashMap::new(); blocks] };
        for (&row, set) in equal {
            chance.rows += set.len();
            for block in 0..blocks {
                *chance.inside[block].entry(row[block]).or_default() += set.len();
                *chance.outside[block].entry(outside(row, block)).or_default() += set.len();
            }
        }
        chance
    }

    /// How often the other rows would lead one to expect a row that occurs `count` times.
    ///
    /// It is the larger of two estimates. One takes the blocks as independent. The other allows for correlations: it
    /// counts the rows that differ in just one block, times the odds of this row's cells in that block.
    fn expected(&self, row: Blocks, count: usize) -> f64 {
        let blocks = self.inside.len();
        let mut independent = self.rows as f64;
        let mut from_neighbours = 0.0;
        for block in 0..blocks {
            let share = (self.inside[block][&row[block]] - count) as f64 / (self.rows - count + 1) as f64;
            let neighbours = (self.outside[block][&outside(row, block)] - count) as f64;
            independent *= share;
            from_neighbours += neighbours * share / (1.0 - share) / blocks as f64;
        }
        independent.max(from_neighbours)
    }
}
