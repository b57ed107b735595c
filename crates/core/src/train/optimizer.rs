//! From gradients to steps.

use super::options::Optimizer;
use super::settings::Settings;
use harmonium_kernels::Matrix;
use itertools::izip;

/// Adam's memory for squared gradients.
const SQUARES_KEPT: f64 = 0.999;
/// Adam's steps shrink for gradients below this, so that a column which is hardly ever on does not wander.
const SMALL_GRADIENT: f32 = 1e-4;
/// Keeps running means of zero gradients from becoming subnormal, which is slow.
const TINY: f32 = 1e-15;

/// The optimiser at one update.
#[derive(Clone, Copy)]
pub struct Rule {
    kind: Optimizer,
    rate: f32,
    momentum: f32,
    /// Undoes the bias of Adam's mean square towards its start at zero.
    square_scale: f32,
}

impl Rule {
    /// `pace` multiplies the schedule's rate.
    pub fn new(settings: &Settings, update: u64, total: u64, pace: f64) -> Rule {
        let warmed = |kept: f64| 1.0 - kept.powf((update + 1) as f64);
        let correction = if settings.optimizer == Optimizer::Adam { warmed(settings.momentum) } else { 1.0 };
        Rule {
            kind: settings.optimizer,
            rate: (pace * settings.rate(update as f64 / total as f64) / correction) as f32,
            momentum: settings.momentum as f32,
            square_scale: (1.0 / warmed(SQUARES_KEPT)) as f32,
        }
    }

    /// What the optimiser remembers about a matrix: for each of its rows, none, one or two rows.
    pub fn memory(kind: Optimizer, of: &Matrix) -> Matrix {
        let copies = match kind {
            Optimizer::Sgd => 0,
            Optimizer::Momentum => 1,
            Optimizer::Adam => 2,
        };
        Matrix::zeros(copies * of.rows(), of.columns())
    }

    /// Replaces one row's gradient, which has no padding, by its step.
    #[inline(always)]
    pub fn step(self, gradient: &mut [f32], memory: &mut [f32]) {
        match self.kind {
            Optimizer::Sgd => gradient.iter_mut().for_each(|g| *g *= self.rate),
            Optimizer::Momentum => {
                for (g, velocity) in gradient.iter_mut().zip(memory) {
                    *velocity = self.momentum * *velocity + self.rate * *g + TINY;
                    *g = *velocity;
                }
            }
            Optimizer::Adam => {
                let (means, squares) = memory.split_at_mut(memory.len() / 2);
                for (g, mean, square) in izip!(gradient, means, squares) {
                    let size = g.abs() + TINY;
                    *mean = self.momentum * *mean + (1.0 - self.momentum) * *g + TINY;
                    *square += (1.0 - SQUARES_KEPT) as f32 * (size * size - *square);
                    *g = self.rate * *mean / ((self.square_scale * *square).sqrt() + SMALL_GRADIENT);
                }
            }
        }
    }
}
