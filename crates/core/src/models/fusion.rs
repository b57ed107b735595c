//! The fused code of several inputs.
//!
//! A joint layer's means follow the input that holds the most information, and a picture holds far more than a few tags do. In the
//! code, what each pathway sends to the joint layer is first standardised, so that all inputs have an equal say.

use super::{Layered, Model};
use crate::base::column_means;
use crate::dense::{Observed, map_observed, product};
use crate::estimate::MeanField;
use crate::infer::{InferOptions, rows_of_groups};
use crate::rows::Rows;
use crate::{Result, Run};
use harmonium_kernels::{Key, Matrix};
use itertools::izip;

/// So many rows stand in for the training data.
const STAND_INS: usize = 1000;

impl Model {
    /// The model as tiers, if it has pathways and knows its data's groups. An autoencoder is trained to give every input back, so its
    /// code needs no help.
    pub(super) fn fusing(&self) -> Option<&dyn Layered> {
        let suits = self.code().is_none() && self.base().groups.is_some();
        self.layered().filter(|_| suits && self.parameters().upward().is_forked())
    }
}

/// For each row and joint unit, the sigmoid of the mean of the pathways' standardised inputs to that unit.
pub(super) fn fused_code(model: &dyn Layered, rows: &Rows, options: &InferOptions, run: Run) -> Result<Matrix> {
    let machine = model.parameters().upward();
    let joint = machine.layers.len() - 1;
    let pathways = Vec::from_iter(machine.couplings.iter().filter(|coupling| coupling.upper == joint));
    let beliefs = model.beliefs(options.sweeps.unwrap_or(MeanField::SWEEPS), run.isa);
    let inputs = |observed: &Observed| {
        let means = beliefs(observed);
        Vec::from_iter(pathways.iter().map(|pathway| product(run.isa, &means[pathway.lower], &pathway.weights)))
    };

    let mut usual = vec![Matrix::zeros(0, machine.layers[joint].size()); pathways.len()];
    for own in rows_of_groups(model.base(), STAND_INS, Key::new(0), run)? {
        let found = inputs(&Observed::of_range(&own, 0..own.len(), run.isa));
        usual.iter_mut().zip(&found).for_each(|(all, found)| all.append(found));
    }
    let moments = Vec::from_iter(usual.iter().map(centre_and_spread));

    map_observed(rows, run, "encoding", |observed| {
        let found = inputs(observed);
        Matrix::from_fn(found[0].rows(), found[0].columns(), |row, unit| {
            let scores =
                izip!(&found, &moments).map(|(input, (centre, spread))| (input.row(row)[unit] - centre[unit]) / spread);
            1.0 / (1.0 + (-scores.sum::<f32>() / found.len() as f32).exp())
        })
    })
}

/// Each column's mean, and the root mean square of all the cells' distances from those.
fn centre_and_spread(inputs: &Matrix) -> (Vec<f32>, f32) {
    let centre = column_means(inputs);
    let squares = inputs.cells().zip(centre.iter().cycle()).map(|(cell, mean)| f64::from(cell - mean).powi(2));
    let spread = (squares.sum::<f64>() / (inputs.rows() * inputs.columns()) as f64).sqrt();
    (centre, (spread as f32).max(1e-4))
}
