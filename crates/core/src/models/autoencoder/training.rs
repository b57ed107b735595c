//! Fine-tuning of an autoencoder by back-propagation.
//!
//! It raises each row's probability under the means that its code gives. That is the cross-entropy of discrete and grey cells,
//! and the squared error of real ones.

use super::{Autoencoder, Code};
use crate::dense::Pass;
use crate::learn::{Inputs, NetworkLearner, Resumable, UpdateContext};
use crate::models::{Model, Stage, Watched};
use crate::{Result, Run};
use harmonium_kernels::Matrix;
use itertools::izip;

/// The noise in a binary code's input, which can be beaten only by being firmly on or off (Salakhutdinov and Hinton, 2009).
const CODE_NOISE: f32 = 4.0;

pub(crate) struct Reconstruction {
    pub model: Autoencoder,
    /// The optimisers of the encoder and of the decoder.
    pub learners: [NetworkLearner; 2],
}

impl Stage for Reconstruction {
    fn update(&mut self, inputs: &Inputs, chosen: &[usize], context: UpdateContext) -> bool {
        let stack = &mut self.model.layers.stack;
        let code = stack.up.layers.len() - 1;
        let observed = inputs.observe(chosen, None);
        let shown =
            (!inputs.modalities.is_empty()).then(|| observed.withheld(inputs.modalities, context.key_for("withheld")));
        let mut up = Pass::of(&stack.up, shown.as_ref().unwrap_or(&observed), &inputs.base, context.isa).forward(None);
        if self.model.code == Code::Binary {
            let mut noise = Matrix::zeros(chosen.len(), stack.up.layers[code].size());
            (0..chosen.len())
                .for_each(|row| context.isa.normals(context.key_for("noise").with(row as u64), noise.row_mut(row)));
            up.inputs[code].add(CODE_NOISE, &noise);
            up.values[code] = up.means(code);
        }
        let down = stack.decode(&up);
        let coefficients = inputs.coefficients(chosen, true);
        let [mut up_deltas, mut down_deltas] = [&up, &down].map(Pass::no_deltas);
        for (layer, cells) in stack.outputs().zip(&observed.cells) {
            down_deltas[layer] = down.errors(layer, cells, &coefficients);
        }
        down.propagate(&mut down_deltas, 0.0);
        up_deltas[code] = up.through(code, &down.pull(0, &down_deltas), 0.0);
        up.propagate(&mut up_deltas, 0.0);
        let gradients = [up.gradient(up_deltas), down.gradient(down_deltas)];
        izip!(&mut self.learners, [&mut stack.up, &mut stack.down], gradients)
            .all(|(learner, network, gradient)| learner.step(network, &[gradient], context.decay(), &[], context))
    }

    fn model(&self) -> Model {
        Model::Autoencoder(self.model.clone())
    }

    fn state(&mut self) -> Vec<&mut dyn Resumable> {
        self.learners.iter_mut().map(|learner| learner as _).collect()
    }

    fn scores(&self, watched: &Watched, run: Run) -> Option<Result<Vec<f64>>> {
        Some(self.model.squared_errors(&watched.rows, run))
    }
}
