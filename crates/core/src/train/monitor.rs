//! A rough likelihood of held-out and training rows, now and then during a run.

use crate::Fitted;
use crate::evaluate::{EvaluateOptions, Method, Offsets, evaluate, exact};
use crate::rows::Rows;
use harmonium_kernels::{Isa, Key};
use serde::{Deserialize, Serialize};

/// Measurements in a run, after the one at its start.
pub const POINTS: u64 = 30;
const CHAINS: usize = 16;

/// One point of a learning curve, in nats per row. Short annealing flatters a model, so read it as a trend.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub epoch: f64,
    pub training: f64,
    pub held_out: Option<f64>,
}

/// What is added to a row's log-likelihood to state it in the user's units.
pub type Jacobian<'a> = &'a (dyn Fn(&Rows, usize) -> f64 + Sync);

pub struct Monitor {
    training: (Rows, Offsets),
    held_out: Option<(Rows, Offsets)>,
    steps: usize,
}

impl Monitor {
    /// Watches a sample of each list of rows. `sweeps` is the whole run's number of chain sweeps, of which the monitor
    /// spends a twentieth or so.
    pub fn new(
        training: (&Rows, &[usize]),
        held_out: (&Rows, &[usize]),
        jacobian: Jacobian,
        sweeps: u64,
        key: Key,
    ) -> Monitor {
        let most = if training.0.gaps() + held_out.0.gaps() > 0 { 100 } else { 1000 };
        let sample = |(rows, chosen): (&Rows, &[usize])| {
            let rows = rows
                .select(&key.permutation(chosen.len()).into_iter().take(most).map(|k| chosen[k]).collect::<Vec<_>>());
            let offsets = Offsets { rows: (0..rows.len()).map(|row| jacobian(&rows, row)).collect(), log_z: 0.0 };
            (rows, offsets)
        };
        let steps = (sweeps / (80 * POINTS * CHAINS as u64)).clamp(100, 3000) as usize;
        Monitor { training: sample(training), held_out: (!held_out.1.is_empty()).then(|| sample(held_out)), steps }
    }

    /// `None` if the model has no likelihood just now.
    pub fn measure(&self, model: &Fitted, epoch: f64, isa: Isa) -> Option<Point> {
        let machine = &model.machine;
        let cheap = exact::cost(machine) <= (self.steps * CHAINS * machine.size()) as f64;
        let methods = vec![if cheap && self.training.0.gaps() == 0 || machine.is_mixture() {
            Method::Exact
        } else {
            Method::Ais
        }];
        // One seed throughout, so that both sets of rows share an estimate of Z.
        let options = EvaluateOptions { methods, steps: Some(self.steps), chains: Some(CHAINS), ..Default::default() };
        let score = |(rows, offsets): &(Rows, Offsets)| {
            evaluate(model, rows, offsets, &options, isa, &())
                .ok()
                .map(|result| result.best().1.value)
                .filter(|value| value.is_finite())
        };
        Some(Point { epoch, training: score(&self.training)?, held_out: self.held_out.as_ref().and_then(score) })
    }
}
