//! Exact draws from an RBM whose units are all Gaussian.
//!
//! Gibbs sampling would hardly move in a wide one, since its free visible units pin the hidden ones down. Here they are integrated out.

use super::{ClampedGibbs, Inference, PosteriorSampler};
use crate::backend::{Chains, Engine};
use crate::dense::collect_ranges;
use crate::machine::{HiddenGaussian, Machine, Side};
use crate::rows::Rows;
use crate::{Result, Run};
use harmonium_kernels::{Key, Matrix, ones};
use itertools::Itertools;
use nalgebra::{DMatrix, DVector};

/// The most pairs of draws that a chain averages over. The two of a pair mirror each other, so their mean is exact.
const MOST_PAIRS: usize = 8;

/// The hidden units' mean, and the root of their covariance, for each run of chains that hold the same cells.
pub(super) struct ExactDraws {
    runs: Vec<(DVector<f64>, DMatrix<f64>)>,
    run_length: usize,
}

impl ExactDraws {
    /// The machine must have a finite Z.
    pub fn new(hidden: &HiddenGaussian, chains: &Chains, run_length: usize) -> ExactDraws {
        let of_run = |row: usize| {
            let clamp = chains.clamps[0].iter();
            let held = clamp.flat_map(|clamp| {
                ones(clamp.held.row(row)).map(|unit| (unit as u32, clamp.values.reals().row(row)[unit]))
            });
            let normal = hidden.given(&held.collect_vec()).expect("holding cells keeps Z finite");
            (normal.mean.clone(), normal.root())
        };
        ExactDraws { runs: (0..chains.len()).step_by(run_length).map(of_run).collect(), run_length }
    }

    /// Draws all free units. The other `sign` gives the mirror image of the hidden ones.
    pub fn draw(&self, engine: &Engine, chains: &mut Chains, sign: f64, key: Key) {
        let of_chain = |row: usize| {
            let (mean, root) = &self.runs[row / self.run_length];
            let key = key.named("hidden").with(chains.stream(row));
            mean + root * DVector::from_fn(mean.len(), |unit, _| sign * key.with(unit as u64).normal())
        };
        let drawn = (0..chains.len()).map(of_chain).collect_vec();
        let hidden =
            Matrix::from_fn(chains.len(), engine.machine.layers[1].size(), |row, unit| drawn[row][unit] as f32);
        let first = chains.first;
        chains.put(1, &[hidden], |chain| chain - first);
        chains.sample(engine, engine.machine.level(), Side::Visible, key.with(u64::from(sign > 0.0)));
    }
}

/// The means of the hidden units, given each row's observed cells.
pub(super) fn exact_hidden_means(machine: &Machine, rows: &Rows, run: Run) -> Result<Matrix> {
    let hidden = HiddenGaussian::new(machine);
    let mean = |row: usize| hidden.given(&rows.parts[0].observed(row)).map(|normal| normal.mean);
    let means = collect_ranges(rows.len(), run, "encoding", |range| range.map(mean).collect())?;
    let means: Vec<_> = means.into_iter().try_collect()?;
    Ok(Matrix::from_fn(rows.len(), machine.layers[1].size(), |row, unit| means[row][unit] as f32))
}

/// The hidden units of the machine, which must have a finite Z.
pub(super) struct ExactPosterior(pub HiddenGaussian);

impl PosteriorSampler for ExactPosterior {
    fn run(&self, inference: &Inference, chains: &mut Chains, visit: &mut dyn FnMut(&mut Chains, &[f64])) {
        if chains.evidence.iter().any(Option::is_some) {
            return ClampedGibbs.run(inference, chains, visit);
        }
        let draws = ExactDraws::new(&self.0, chains, inference.chains);
        let sweeps = inference.averaged_keys().count();
        let pairs = sweeps.min(MOST_PAIRS);
        // These draws stand for all the sweeps.
        let shares = vec![sweeps as f64 / (2 * pairs * inference.chains) as f64; chains.len()];
        for (key, sign) in inference.averaged_keys().take(pairs).flat_map(|key| [(key, 1.0), (key, -1.0)]) {
            draws.draw(&inference.engine, chains, sign, key);
            visit(chains, &shares);
        }
    }
}
