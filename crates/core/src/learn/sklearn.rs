//! Persistent contrastive divergence as scikit-learn defines it (Tieleman, 2008): rows in their order, one sweep, a fixed rate
//! and no centring, with the rows' values taken as they are.
//!
//! Its batches are of about ten rows. The trainer's pass over every weight would then cost more than the products, so here an
//! update touches only the weights of visible units that are on.

use crate::Result;
use crate::base::{Observer, in_rounds};
use harmonium_kernels::{Crew, Entry, Field, Isa, Key, Matrix, TILE, ones};
use itertools::izip;
use std::ops::Range;

/// Rows as their cells that are not zero, in ascending order of column.
#[derive(Clone, Debug, Default)]
pub struct SparseRows {
    pub entries: Vec<Entry>,
    /// Where each row ends.
    pub ends: Vec<usize>,
}

impl SparseRows {
    pub fn push(&mut self, row: impl IntoIterator<Item = Entry>) {
        self.entries.extend(row.into_iter().filter(|entry| entry.1 != 0.0));
        self.ends.push(self.entries.len());
    }

    fn row(&self, row: usize) -> &[Entry] {
        &self.entries[row.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[row]]
    }
}

/// A binary RBM in training. Each bias is one row.
#[derive(Clone, Debug, PartialEq)]
pub struct SklearnRbm {
    pub weights: Matrix,
    pub visible_bias: Matrix,
    pub hidden_bias: Matrix,
    /// The hidden states of the chains, which are as many as the rows of a batch.
    pub chains: Matrix,
}

/// Some visible units with their weights, which stay in one core's cache.
struct Share {
    units: Range<usize>,
    weights: Matrix,
    bias: Matrix,
    /// These units in the chains, and then in the batch.
    states: SparseRows,
    /// What the chains put on them, and what the states put on the hidden units.
    below: Matrix,
    above: Matrix,
}

fn field<'a>(bias: &'a Matrix, input: &'a [f32]) -> Field<'a> {
    Field { bias: bias.row(0), beta: 1.0, input, units: bias.columns() }
}

impl Share {
    /// Takes the step that the states have earned. `responses` are the hidden means times the `rates`.
    fn learn(&mut self, responses: &Matrix, rates: &[f32], isa: Isa) {
        for (row, rate) in rates.iter().enumerate() {
            let entries = self.states.row(row);
            let bias = self.bias.row_mut(0);
            isa.scatter_row(responses.row(row), entries, &mut self.weights);
            entries.iter().for_each(|&(unit, value)| bias[unit as usize] += rate * value);
        }
    }

    fn meet(&mut self, chains: &Matrix, (rows, batch): (&SparseRows, Range<usize>), isa: Isa, key: Key) {
        let mut bits = vec![0; self.bias.stride() / TILE];
        let Range { start, end } = self.units.clone();
        self.states.entries.clear();
        self.states.ends.clear();
        isa.dots(chains, &self.weights, &mut self.below);
        for chain in 0..chains.rows() {
            isa.sample_bits(
                field(&self.bias, self.below.row(chain)),
                &[key.with(start as u64).with(chain as u64)],
                &mut bits,
            );
            self.states.push(ones(&bits).map(|unit| (unit as u32, 1.0)));
        }
        for row in batch.map(|row| rows.row(row)) {
            let [first, last] = [start, end].map(|edge| row.partition_point(|entry| (entry.0 as usize) < edge));
            self.states.push(row[first..last].iter().map(|&(unit, value)| (unit - start as u32, value)));
        }
        self.above.all_mut().fill(0.0);
        for row in 0..self.states.ends.len() {
            isa.gather_rows(&self.weights, self.states.row(row), self.above.row_mut(row));
        }
    }
}

impl SklearnRbm {
    /// Makes the updates of some epochs. Each row counts `rate`, so a short batch takes a short step. If the observer
    /// interrupts, the updates so far are kept.
    pub fn train(
        &mut self,
        rows: &SparseRows,
        (epochs, rate): (usize, f32),
        isa: Isa,
        key: Key,
        observer: &dyn Observer,
    ) -> Result<()> {
        let size = self.chains.rows();
        let visible = self.weights.rows();
        let hidden = self.weights.columns();
        // The shares do not depend on the threads, and so neither do the sums.
        let count = (1 << (visible * hidden * size / 400_000).clamp(1, 4).ilog2()).min(visible);
        let share = |units: Range<usize>| Share {
            weights: self.weights.select(units.clone()),
            bias: Matrix::from_fn(1, units.len(), |_, unit| self.visible_bias.row(0)[units.start + unit]),
            states: SparseRows::default(),
            below: Matrix::zeros(size, units.len()),
            above: Matrix::zeros(2 * size, hidden),
            units,
        };
        let mut shares = Vec::from_iter((0..count).map(|k| share(k * visible / count..(k + 1) * visible / count)));
        let crew = Crew::new(rayon::current_num_threads().min(count));
        let batches = rows.ends.len().div_ceil(size);
        let mut responses = Matrix::zeros(2 * size, hidden);
        let mut rates = Vec::new();
        let outcome = in_rounds(observer, "training", epochs.saturating_mul(batches), |updates| {
            for update in updates {
                let key = key.with(update as u64);
                let first = update % batches * size;
                let batch = first..rows.ends.len().min(first + size);
                crew.share(shares.iter_mut().collect(), |own| {
                    for share in own {
                        share.learn(&responses, &rates, isa);
                        share.meet(&self.chains, (rows, batch.clone()), isa, key);
                    }
                });
                rates = [vec![-rate * batch.len() as f32 / size as f32; size], vec![rate; batch.len()]].concat();
                self.respond(&shares, (&mut responses, &rates), isa, key.named("hidden"));
            }
        });
        self.weights = Matrix::default();
        for mut share in shares {
            share.learn(&responses, &rates, isa);
            self.weights.append(&share.weights);
            self.visible_bias.row_mut(0)[share.units.clone()].copy_from_slice(&share.bias.row(0)[..share.units.len()]);
        }
        outcome
    }

    /// The hidden units' part in an update: their responses, the chains' next states and their own step.
    fn respond(&mut self, shares: &[Share], (responses, rates): (&mut Matrix, &[f32]), isa: Isa, key: Key) {
        let bias = self.hidden_bias.clone();
        let mut bits = vec![0; responses.stride() / TILE];
        let mut inputs = shares[0].above.clone();
        shares[1..].iter().for_each(|share| inputs.add(1.0, &share.above));
        for (row, rate) in rates.iter().enumerate() {
            isa.sigmoid(field(&bias, inputs.row(row)), responses.row_mut(row));
            for (response, bias) in izip!(responses.row_mut(row), self.hidden_bias.row_mut(0)) {
                *response *= rate;
                *bias += *response;
            }
            if row < self.chains.rows() {
                isa.sample_bits(field(&bias, inputs.row(row)), &[key.with(row as u64)], &mut bits);
                self.chains.row_mut(row).fill(0.0);
                ones(&bits).for_each(|unit| self.chains.row_mut(row)[unit] = 1.0);
            }
        }
    }
}
