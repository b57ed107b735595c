//! The training of a covariance model, whose negative phase makes Hamiltonian moves.

use super::energy::split_off_means;
use super::{Components, Covariance, CovarianceRbm, Hamiltonian, LEAPS};
use crate::base::Archive;
use crate::dense::Gradient;
use crate::estimate::{EvaluateOptions, Method};
use crate::learn::{Inputs, LearnerStart, NetworkLearner, Optimizer, Resumable, Sampler, Settings, UpdateContext};
use crate::models::{
    BLOCK_ROWS, Design, Model, ModelFamily, Request, Stage, StagePlan, ThreeWayDefaults, TrainOptions, Watched,
    adam_rate, check_whole, in_blocks,
};
use crate::rows::Rows;
use crate::{Result, Run};
use harmonium_kernels::Matrix;
use std::borrow::Cow;

/// How fast a covariance model's R, P, W and remaining biases learn, against each other (Ranzato and Hinton, 2010).
const PACES: [f32; 4] = [2.0, 0.02, 0.2, 0.02];

/// The share of Hamiltonian moves that the leapfrog step is tuned to have refused.
const REFUSED: f32 = 0.1;

/// The checkpoint's name for the persistent chains.
const PARTICLES: &str = "trainer.particles";

/// At most 20,000 of the training rows.
fn some_rows(inputs: &Inputs) -> Matrix {
    let some = inputs.training.iter().copied().step_by(inputs.training.len().div_ceil(20_000));
    inputs.observe(&Vec::from_iter(some), None).cells.remove(0)
}

/// The contrast of a new model, if it is to have one.
pub(crate) fn training_contrast(inputs: &Inputs, design: Design, axes: &Matrix) -> Option<Matrix> {
    let Design::Covariance { components, has_contrast: true, .. } = design else { return None };
    Some(Components { axes, leading: components, contrast: None, isa: inputs.isa }.fit_contrast(&some_rows(inputs)))
}

/// The axes of a new model, and the largest standard deviation that a component has on them.
pub(crate) fn stretched_axes(inputs: &Inputs, design: Design) -> (Matrix, f32) {
    let (mut axes, _) = Components::fit(&some_rows(inputs));
    let Design::Covariance { components, means, is_stretched: true, .. } = design else { return (axes, 1.0) };
    let stretches = Components { axes: &axes, leading: components, contrast: None, isa: inputs.isa }.stretches(means);
    for (axis, stretch) in stretches.iter().enumerate() {
        axes.row_mut(axis).iter_mut().for_each(|cell| *cell /= stretch);
    }
    (axes, stretches[0])
}

pub(crate) fn plan_covariance(request: &Request) -> Result<Vec<StagePlan>> {
    let TrainOptions { factors, components, .. } = *request.options;
    let design = request.design(|sizes| {
        // The smallest design shows whether the columns suit, before their axes are sought.
        Design::Covariance { hidden: 1, factors: 1, means: 0, components: 1, is_stretched: false, has_contrast: false }
            .sizes(&request.views[0].base.layers)?;
        let components = components.unwrap_or_else(|| Components::fit(&some_rows(&request.views[0])).1);
        let usual = factors.unwrap_or((2 * components).clamp(32, 256));
        let hidden = sizes.first().copied().unwrap_or(usual);
        let means = if sizes.is_empty() { components.clamp(16, 100) } else { sizes.get(1).copied().unwrap_or(0) };
        // The components of patches stay white, so that the filters find edges.
        let has_contrast = request.whitened_pictures;
        let is_stretched = means > 0 && !has_contrast;
        Ok(Design::Covariance {
            hidden,
            factors: factors.unwrap_or(hidden),
            means,
            components,
            is_stretched,
            has_contrast,
        })
    })?;
    let components = if let Design::Covariance { components, .. } = design { components } else { 1 };
    design.sizes(&request.views[0].base.layers)?;
    let slowing = if request.whitened_pictures { 2.0 } else { stretched_axes(&request.views[0], design).1 };
    let defaults = ThreeWayDefaults {
        batch: 128,
        updates: |weights, _| 1.5e8 / weights,
        copies: 6.0,
        optimizer: Optimizer::Sgd,
        // Few components give small gradients. But larger steps outrun the chains, and switch the units off for good,
        // the more so while the mean units have much to catch up on, or take long steps.
        rate: (15.0 / components as f64).clamp(0.3, 1.0) / f64::from(slowing),
        weight_decay: 0.0,
        samplers: &[Sampler::Pcd, Sampler::Cd],
        least_sigma: 0.05,
    };
    let options = &TrainOptions { l1: request.options.l1.or(Some(1e-3)), ..request.options.clone() };
    Request { options, ..*request }.three_way_stage(design, defaults)
}

/// The rate at which the mean units learn by Adam, if they do. Stretched components differ widely in scale. On white ones the units
/// have next to no gradient until their weights are long, and need large steps to get there.
fn means_rate(design: Design) -> Option<f64> {
    match design {
        Design::Covariance { means: means @ 1.., is_stretched: true, .. } => Some(adam_rate(means)),
        Design::Covariance { means: means @ 1.., has_contrast: true, .. } => Some(3.0 * adam_rate(means)),
        _ => None,
    }
}

/// The states of the persistent chains. Contrastive divergence has none.
struct Particles(Matrix);

impl Resumable for Particles {
    fn store(&mut self, _: &mut Archive, own: &mut Archive) {
        if self.0.rows() > 0 {
            own.put_matrix(PARTICLES, &self.0);
        }
    }

    fn restore(&mut self, archive: &Archive) -> Result<()> {
        if self.0.rows() > 0 { archive.fill_matrix(PARTICLES, &mut self.0) } else { Ok(()) }
    }
}

pub(crate) struct CovarianceStage {
    model: CovarianceRbm,
    learner: NetworkLearner,
    /// Adam for the mean units, and its largest rate.
    means_learner: Option<(NetworkLearner, f64)>,
    particles: Particles,
}

impl CovarianceStage {
    /// Persistent chains start at rows of the data.
    pub fn new(model: &CovarianceRbm, LearnerStart { settings, inputs, key, .. }: LearnerStart) -> CovarianceStage {
        let key = inputs.cluster.key(key).named("particles");
        let count = if settings.sampler == Sampler::Cd { 0 } else { settings.chains };
        let rows = Vec::from_iter(
            (0..count).map(|chain| inputs.training[key.with(chain as u64).below(inputs.training.len())]),
        );
        CovarianceStage {
            model: model.clone(),
            learner: NetworkLearner::new(0, &model.three_way.graph, settings.optimizer, &inputs.device),
            means_learner: means_rate(model.three_way.design)
                .map(|rate| (NetworkLearner::new(1, &model.three_way.graph, Optimizer::Adam, &inputs.device), rate)),
            particles: Particles(model.components(inputs.isa).leading_of(&inputs.rows, &rows)),
        }
    }

    /// The gradient of both phases, in blocks. This also moves the chains, and tunes the leapfrog step.
    fn gradients(&mut self, inputs: &Inputs, chosen: &[usize], context: UpdateContext) -> Vec<Gradient> {
        let graph = &self.model.three_way.graph;
        let model = &Covariance::new(graph, context.isa);
        let rows = self.model.components(inputs.isa).leading_of(&inputs.rows, chosen);
        let coefficients = inputs.coefficients(chosen, false);
        let mut paces = PACES;

        // The pools wait until the filters mean something.
        paces[1] *= f32::from(context.share >= 0.1);
        let (starts, shares) = match self.particles.0.rows() {
            0 => (&rows, coefficients.iter().map(|share| -share).collect()),
            count => (&self.particles.0, vec![-1.0 / count as f32; count]),
        };
        let mover = Hamiltonian { model, step: self.model.step, leaps: LEAPS, held: None, log_volume: 0.0 };
        let moved = in_blocks(starts.rows(), BLOCK_ROWS, 2 * LEAPS * graph.weight_count(), |own| {
            let mut states = starts.select(own.clone());
            let keys = (0..context.settings.sweeps).map(|sweep| context.key_for("chains").with(sweep as u64));
            let refused = keys
                .flat_map(|key| mover.leap(&mut states, own.start, 1.0, key))
                .filter(|gains| gains.0 == gains.1)
                .count();
            (model.statistics(&states, &shares[own], paces), states, refused)
        });
        let mut gradients = in_blocks(rows.rows(), BLOCK_ROWS, 2 * graph.weight_count(), |own| {
            model.statistics(&rows.select(own.clone()), &coefficients[own], paces)
        });
        let refused: usize = moved.iter().map(|block| block.2).sum();
        let [refused, moves] =
            context.cluster.totals([refused as f32, (starts.rows() * context.settings.sweeps) as f32]);
        self.model.step = (self.model.step * if refused > REFUSED * moves { 0.99 } else { 1.01 }).clamp(0.001, 0.25);
        if self.particles.0.rows() > 0 {
            self.particles.0 = Matrix::default();
            moved.iter().for_each(|block| self.particles.0.append(&block.1));
        }
        gradients.extend(moved.into_iter().map(|block| block.0));
        gradients
    }
}

impl Stage for CovarianceStage {
    fn update(&mut self, inputs: &Inputs, chosen: &[usize], context: UpdateContext) -> bool {
        let mut gradients = self.gradients(inputs, chosen, context);
        let graph = &mut self.model.three_way.graph;
        let length = Covariance::filter_length(graph);
        let mut usable = true;
        if let Some((learner, largest)) = &mut self.means_learner {
            let own = Vec::from_iter(gradients.iter_mut().map(|gradient| split_off_means(gradient, graph)));
            let learning_rate = context.settings.learning_rate.min(*largest);
            let settings = &Settings { optimizer: Optimizer::Adam, learning_rate, ..context.settings.clone() };
            usable = learner.step(graph, &own, 0.0, &[], UpdateContext { settings, ..context });
        }
        usable &= self.learner.step(graph, &gradients, context.decay(), &[], context);
        // The L1 penalty on R and W is a soft threshold.
        let shrinkage = context.settings.l1 as f32 * context.rate();
        for (coupling, pace) in graph.couplings.iter_mut().zip(PACES).step_by(2) {
            coupling
                .weights
                .all_mut()
                .iter_mut()
                .for_each(|weight| *weight -= weight.clamp(-pace * shrinkage, pace * shrinkage));
        }
        Covariance::restrain(graph, length);
        usable
    }

    fn model(&self) -> Model {
        Model::Covariance(self.model.clone())
    }

    fn state(&mut self) -> Vec<&mut dyn Resumable> {
        let means = self.means_learner.iter_mut().map(|(learner, _)| learner as &mut dyn Resumable);
        means.chain([&mut self.learner as _, &mut self.particles as _]).collect()
    }

    fn prepare<'a>(&self, rows: &'a Rows, _: Run) -> Result<Cow<'a, Rows>> {
        check_whole(rows).map(|()| Cow::Borrowed(rows))
    }

    fn scores(&self, watched: &Watched, run: Run) -> Option<Result<Vec<f64>>> {
        let options =
            EvaluateOptions { methods: vec![Method::Ais], steps: Some(200), chains: Some(16), ..Default::default() };
        Some(self.model.score(&watched.rows, &watched.offsets, &options, run).map(|found| found.scores))
    }
}
