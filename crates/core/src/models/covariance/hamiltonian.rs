//! Hamiltonian Monte Carlo (Duane and others, 1987) on a covariance model's rows.
//!
//! At β a row has the log weight `−|v|² / 2 + β × gain`, so annealing starts from a standard normal.

use super::Covariance;
use crate::backend::Chains;
use crate::mcmc::{AnnealingPath, Betas};
use harmonium_kernels::{Key, Matrix};
use itertools::izip;
use std::ops::Range;

/// The leapfrog steps of one move in training.
pub const LEAPS: usize = 20;

pub struct Hamiltonian<'a> {
    pub model: &'a Covariance<'a>,
    pub step: f32,
    pub leaps: usize,
    /// Values of the hidden units, a row for each chain of the whole job. Without them they are summed out.
    pub held: Option<&'a [Matrix]>,
    /// ln Z of the start.
    pub log_volume: f64,
}

impl Hamiltonian<'_> {
    /// A standard normal row for each of some chains.
    pub fn noise(&self, chains: Range<usize>, columns: usize, key: Key) -> Matrix {
        let mut noise = Matrix::zeros(chains.len(), columns);
        for (row, chain) in chains.enumerate() {
            self.model.isa.normals(key.with(chain as u64), noise.row_mut(row));
            noise.row_mut(row)[columns..].fill(0.0);
        }
        noise
    }

    fn held_by(&self, chains: Range<usize>) -> Option<Vec<Matrix>> {
        self.held.map(|all| all.iter().map(|each| each.select(chains.clone())).collect())
    }

    /// One move of chains `first..`, which is its own reverse. Returns each one's gain before and after.
    pub fn leap(&self, rows: &mut Matrix, first: usize, beta: f32, key: Key) -> Vec<(f64, f64)> {
        let model = self.model;
        let isa = self.model.isa;
        let chains = first..first + rows.rows();
        let held = self.held_by(chains.clone());
        let mut place = rows.clone();
        let mut momentum = self.noise(chains.clone(), rows.columns(), key.named("momentum"));
        let kinetic = |place: &Matrix, momentum: &Matrix, row: usize| {
            0.5 * (isa.dot(place.row(row), place.row(row)) + isa.dot(momentum.row(row), momentum.row(row)))
        };
        let energies = Vec::from_iter((0..rows.rows()).map(|row| kinetic(&place, &momentum, row)));
        // Steps of one length can go round and end where they began.
        let jitter = |chain: usize| 0.8 + 0.4 * key.named("step").with(chain as u64).uniform() as f32;
        let steps = Vec::from_iter(chains.clone().map(|chain| self.step * jitter(chain)));
        let mut seen = model.see(&place);
        let before = model.gains(&place, &seen, held.as_deref());
        for leap in 0..=self.leaps {
            let slopes = match &held {
                Some(held) => model.slopes(&seen, held),
                None => model.slopes(&seen, &model.hidden(&seen)),
            };
            for (row, step) in steps.iter().enumerate() {
                let kick = if leap == 0 || leap == self.leaps { 0.5 * step } else { *step };
                let drift = if leap == self.leaps { 0.0 } else { *step };
                let cells = izip!(place.row_mut(row), momentum.row_mut(row), slopes.row(row));
                isa.vectorise(
                    #[inline(always)]
                    || {
                        for (place, momentum, slope) in cells {
                            *momentum += kick * (beta * slope - *place);
                            *place += drift * *momentum;
                        }
                    },
                );
            }
            if leap < self.leaps {
                seen = model.see(&place);
            }
        }
        let after = model.gains(&place, &seen, held.as_deref());
        let accept = |(row, chain): (usize, usize)| {
            let odds = f64::from(beta) * (after[row] - before[row]) + energies[row] - kinetic(&place, &momentum, row);
            let taken = key.named("accept").with(chain as u64).uniform().ln() < odds;
            taken.then(|| rows.row_mut(row).copy_from_slice(place.row(row)));
            (before[row], if taken { after[row] } else { before[row] })
        };
        chains.enumerate().map(accept).collect()
    }
}

/// The weights leave out `−|v|² / 2`, which all steps share.
impl AnnealingPath for Hamiltonian<'_> {
    fn draw_start(&self, chains: &mut Chains, key: Key) {
        *chains.states[0].reals_mut() = self.noise(chains.numbers(), self.model.columns(), key);
    }

    fn log_z_start(&self, _: f32) -> f64 {
        self.log_volume
    }

    fn add_log_f(&self, chains: &mut Chains, beta: f64, sign: f64, totals: &mut [f64]) {
        let held = self.held_by(chains.numbers());
        let rows = chains.states[0].reals_mut();
        let gains = self.model.gains(rows, &self.model.see(rows), held.as_deref());
        totals.iter_mut().zip(gains).for_each(|(total, gain)| *total += sign * beta * gain);
    }

    fn anneal(
        &self,
        chains: &mut Chains,
        steps: Range<usize>,
        betas: Betas,
        key: Key,
        mut log_weights: Option<&mut [f64]>,
    ) {
        let first = chains.first;
        for step in steps {
            let beta = betas(step) as f32;
            let gains = self.leap(chains.states[0].reals_mut(), first, beta, key.with(step as u64));
            for (log_weight, (before, after)) in log_weights.iter_mut().flat_map(|all| all.iter_mut()).zip(gains) {
                *log_weight += f64::from(beta) * (before - after);
            }
        }
    }
}
