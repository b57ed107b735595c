//! The parts of a step as plain loops. Together they are the definition that the vector form is tested against, and they serve
//! one at a time where other work comes between them.

use super::{Descent, Penalties, TINY, WeightRows};
use crate::matrix::padded;
use crate::packed::largest_magnitude;

impl Penalties<'_> {
    /// Adds their gradients to those of one row of weights.
    #[inline(always)]
    pub fn add_to(self, gradients: &mut [f32], weights: &[f32]) {
        let decay = self.decay;
        let cells = gradients.iter_mut().zip(weights);
        match self.by_sign {
            Some(sizes) => cells.zip(sizes).for_each(|((cell, w), size)| *cell -= decay * w + size.copysign(*w)),
            None => cells.for_each(|(cell, weight)| *cell -= decay * weight),
        }
    }
}

impl Descent {
    /// The step is the gradient itself.
    pub const UNCHANGED: Descent = Descent::Plain { rate: 1.0 };

    /// Replaces one row's gradient by its step. `memory` is that row's own.
    #[inline(always)]
    pub fn step(self, gradient: &mut [f32], memory: &mut [f32]) {
        match self {
            Descent::Plain { rate } => gradient.iter_mut().for_each(|g| *g *= rate),
            Descent::Momentum { rate, momentum } => {
                for (g, velocity) in gradient.iter_mut().zip(memory) {
                    *velocity = momentum * *velocity + rate * *g + TINY;
                    *g = *velocity;
                }
            }
            Descent::Adam { rate, momentum, fresh, square_scale, small } => {
                let (means, squares) = memory.split_at_mut(memory.len() / 2);
                for ((g, mean), square) in gradient.iter_mut().zip(means).zip(squares) {
                    let size = g.abs() + TINY;
                    *mean = momentum * *mean + (1.0 - momentum) * *g + TINY;
                    *square += fresh * (size * size - *square);
                    *g = rate * *mean / ((square_scale * *square).sqrt() + small);
                }
            }
        }
    }
}

pub fn descend(descent: Descent, penalties: Penalties, mut rows: WeightRows) -> f32 {
    let stride = padded(rows.columns);
    let width = rows.memory.len() * stride / rows.weights.len();
    for (row, weights) in rows.weights.chunks_exact_mut(stride).enumerate() {
        let mut steps = rows.gradients[row * stride..][..rows.columns].to_vec();
        if let Some(centring) = &rows.centring {
            steps.iter_mut().zip(centring.by_mean).for_each(|(step, by_mean)| *step += centring.means[row] * by_mean);
        }
        penalties.add_to(&mut steps, weights);
        descent.step(&mut steps, &mut rows.memory[row * width..][..width]);
        weights.iter_mut().zip(&steps).for_each(|(weight, step)| *weight += step);
        if let Some(centring) = &mut rows.centring {
            let offset = centring.lower_offsets[row];
            centring.upper_shifts.iter_mut().zip(&steps).for_each(|(shift, step)| *shift += offset * step);
            centring.lower_shifts[row] = steps.iter().zip(centring.upper_offsets).map(|(step, own)| step * own).sum();
        }
    }
    largest_magnitude(rows.weights)
}
