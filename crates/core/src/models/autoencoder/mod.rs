//! The deep autoencoder (Hinton and Salakhutdinov, 2006): pretrained layers, unrolled into an encoder and a decoder.

mod training;

use super::{
    Beliefs, Defaults, Directed, Family, Layered, Layerwise, MOST_LAYERS, Model, ModelFamily, PRETRAINING_OPTIONS,
    Parameters, Recipe, Request, Stack, Stage, StageKind, StagePlan, Task, TrainOptions, guesses, never_untrained,
};
use crate::base::choice;
use crate::dense::{Observed, Pass, collect_ranges, map_ranges};
use crate::infer::InferOptions;
use crate::learn::LearnerStart;
use crate::machine::{BaseRates, Coupling, Machine};
use crate::rows::{Cells, Part, Rows};
use crate::units::Units;
use crate::{Error, Result, Run};
use harmonium_kernels::{Isa, Matrix};
use itertools::izip;
use std::ops::Range;
use training::Reconstruction;

choice! {
    /// The values of an autoencoder's code.
    Code {
        /// Real numbers
        Real,
        /// Bits, for search by Hamming distance
        Binary,
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Autoencoder {
    pub layers: Directed,
    pub code: Code,
}

pub(super) const RECIPE: Recipe = Recipe {
    layers: 1..=MOST_LAYERS,
    takes: &[PRETRAINING_OPTIONS, &["code"]],
    runs_on_gpu: false,
    plan,
    untrained: never_untrained,
    ..super::rbm::RECIPE
};

fn plan(request: &Request) -> Result<Vec<StagePlan>> {
    let usual = |task: &Task| {
        let first = if task.counts { task.affordable(250) } else { task.usual_width() };
        vec![first, first.div_ceil(2), (task.columns / 8).clamp(2, 30)]
    };
    let task = Task { code: request.options.code.or(Some(Code::Real)), ..request.deep_task(usual)? };
    let (mut stages, options) =
        request.pretrain(&task, Layerwise { is_for_likelihood: false, scales: &|_| [1.0; 2] })?;
    stages.push(plan_reconstruction(&task, &options)?);
    Ok(stages)
}

pub(crate) fn plan_reconstruction(task: &Task, options: &TrainOptions) -> Result<StagePlan> {
    // A decoder soon learns the training documents' rare words by heart.
    let usual = task.network_defaults(options, if task.counts { 0.05 } else { 1.0 }, 3.0);
    task.plan(StageKind::Reconstruction, options, Defaults { weight_decay: 0.0, ..usual })
}

impl Autoencoder {
    pub fn of_stack(base: &BaseRates, stack: Stack, code: Code) -> Model {
        Model::Autoencoder(Autoencoder { layers: Directed::new(base, stack, None), code })
    }

    /// The autoencoder that has a model's weights, with no noise: its real outputs are plain means.
    pub(crate) fn unrolled(model: &dyn Layered, code: Code, base: &BaseRates) -> Model {
        let mut stack = model.as_stack([1.0; 2]);
        stack.down.visible = 1;
        let Machine { layers, couplings, .. } = &mut stack.down.0;
        for Coupling { upper, weights, .. } in couplings {
            let layer = &mut layers[*upper];
            let is_gaussian = layer.units == Units::Gaussian;
            for unit in (0..layer.size()).filter(|_| is_gaussian) {
                let precision = std::mem::replace(&mut layer.parameters.row_mut(1)[unit], 1.0);
                layer.bias_mut()[unit] /= precision;
                (0..weights.rows()).for_each(|row| weights.row_mut(row)[unit] /= precision);
            }
        }
        Autoencoder::of_stack(base, stack, code)
    }

    /// The means of the visible layers, given the codes of some rows.
    fn decoded(&self, observed: &Observed, isa: Isa) -> Vec<Matrix> {
        let Directed { base, stack, .. } = &self.layers;
        stack.decode(&Pass::of(&stack.up, observed, base, isa).forward(None)).values.split_off(stack.depth())
    }

    /// Each row's squared distance from those means, summed over its observed units. Words count as shares of their document.
    fn squared_errors(&self, rows: &Rows, run: Run) -> Result<Vec<f64>> {
        collect_ranges(rows.len(), run, "decoding", |range| {
            let observed = Observed::of_range(rows, range, run.isa);
            let means = self.decoded(&observed, run.isa);
            let of_row = |(row, length): (usize, &f32)| {
                let cells = observed
                    .cells
                    .iter()
                    .zip(&means)
                    .flat_map(|(cells, means)| cells.row(row).iter().zip(means.row(row)));
                cells
                    .map(|(x, mean)| f64::from((x - mean) / length.max(1.0)).powi(2))
                    .filter(|square| !square.is_nan())
                    .sum()
            };
            observed.lengths.iter().enumerate().map(of_row).collect()
        })
    }
}

impl Model {
    /// Each row's squared error of reconstruction, which only an autoencoder has.
    pub fn squared_errors(&self, rows: &Rows, run: Run) -> Result<Vec<f64>> {
        self.base().check_rows(rows)?;
        let Model::Autoencoder(model) = self.without_classifier() else {
            return Err(Error::Unsuitable("only an autoencoder reconstructs its rows".into()));
        };
        model.squared_errors(rows, run)
    }
}

impl ModelFamily for Autoencoder {
    fn family(&self) -> Family {
        Family::Autoencoder
    }

    fn parameters(&self) -> &dyn Parameters {
        &self.layers
    }

    fn parameters_mut(&mut self) -> &mut dyn Parameters {
        &mut self.layers
    }

    fn new_stage(&self, _: &StagePlan, start: LearnerStart) -> Result<Box<dyn Stage>> {
        Ok(Box::new(Reconstruction { model: self.clone(), learners: self.layers.stack.learners(start) }))
    }

    fn remedy(&self) -> &'static str {
        "an autoencoder has no likelihood and no distribution, so use `denoise` for its reconstructions, or train with --model dbn"
    }

    fn layered(&self) -> Option<&dyn Layered> {
        Some(self)
    }

    fn has_likelihood(&self) -> bool {
        false
    }

    fn code(&self) -> Option<Code> {
        Some(self.code)
    }

    fn generate(
        &self,
        rows: &Rows,
        draws: usize,
        options: &InferOptions,
        run: Run,
    ) -> Result<(Vec<Rows>, Option<Rows>)> {
        self.layers.generate(self, rows, draws, options, run)
    }

    /// It knows no noise, and gives each row back: the mean of a grey, real or counted cell, and the likeliest value of any other.
    fn denoise(&self, rows: &Rows, _: Option<f64>, _: &InferOptions, run: Run) -> Result<Rows> {
        self.base().check_rows(rows)?;
        let grey = Vec::from_iter(rows.parts.iter().map(Part::is_grey));
        let mut all = vec![Vec::new(); rows.parts.len()];
        let block = |range: Range<usize>| self.decoded(&Observed::of_range(rows, range, run.isa), run.isa);
        map_ranges(rows.len(), run, "decoding", block, |means| {
            izip!(&mut all, &self.base().layers, &means, &grey)
                .for_each(|(cells, layer, means, &grey)| cells.extend(guesses(layer, means, grey)));
        })?;
        Ok(Rows::new(
            izip!(&rows.parts, all).map(|(part, cells)| Part { cells: Cells::Floats(cells), ..*part }).collect(),
        ))
    }
}

impl Layered for Autoencoder {
    fn as_stack(&self, _: [f32; 2]) -> Stack {
        self.layers.stack.clone()
    }

    fn beliefs(&self, sweeps: usize, isa: Isa) -> Beliefs<'_> {
        self.layers.beliefs(sweeps, isa)
    }

    fn without_column(&self, part: usize, column: usize, isa: Isa) -> Model {
        Model::Autoencoder(Autoencoder { layers: self.layers.without_column(part, column, isa), code: self.code })
    }
}
