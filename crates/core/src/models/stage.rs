//! One stage of training under way, and the model with which it begins.

use super::{
    Autoencoder, Classifier, Code, Dbm, Family, Layered, Model, Pretraining, StageKind, StagePlan, add_layer,
    seeded_rbm,
};
use crate::estimate::Offsets;
use crate::learn::{Batch, Inputs, Learner, LearnerStart, Origin, Resumable, UpdateContext};
use crate::machine::Machine;
use crate::rows::Rows;
use crate::{Error, Result, Run};
use harmonium_kernels::{Key, Matrix};
use itertools::izip;
use std::borrow::Cow;

/// Some rows whose scores make the learning curve.
pub struct Watched {
    pub rows: Rows,
    /// What takes their likelihood to the user's units.
    pub offsets: Offsets,
    /// What a classifier should say of them.
    pub targets: Matrix,
}

pub trait Stage: Send + Sync {
    /// Takes one step on the chosen rows. Returns false if a parameter is no longer usable.
    fn update(&mut self, inputs: &Inputs, chosen: &[usize], context: UpdateContext) -> bool;

    /// Whether more updates would change nothing that matters.
    fn has_converged(&self) -> bool {
        false
    }

    /// The model as it stands, without its trajectory.
    fn model(&self) -> Model;

    /// All that it remembers besides the model.
    fn state(&mut self) -> Vec<&mut dyn Resumable>;

    /// The learner of the model's Boltzmann machine, if the stage trains one.
    fn learner(&self) -> Option<&Learner> {
        None
    }

    /// A new chunk of rows, in the form that its updates take.
    fn prepare<'a>(&self, rows: &'a Rows, _run: Run) -> Result<Cow<'a, Rows>> {
        Ok(Cow::Borrowed(rows))
    }

    /// Prepares for batches from these rows.
    fn meet(&mut self, _rows: &Rows, _key: Key) {}

    /// Each row's figure for the learning curve, unless that is the likelihood under a Z which the monitor estimates.
    fn scores(&self, _watched: &Watched, _run: Run) -> Option<Result<Vec<f64>>> {
        None
    }
}

/// The model that a run has when a stage begins.
#[derive(Clone, Copy)]
pub(crate) enum Before<'a> {
    Nothing,
    /// A model that the user gave.
    Given(&'a Model),
    /// Pretrained layers, whose top RBM had its inputs multiplied by these scales.
    Pretrained(&'a Model, [f32; 2]),
}

impl StagePlan {
    /// Whether the stage puts new layers above a given RBM.
    fn grows_from(&self, model: &Model) -> bool {
        model.family() == Family::Rbm && matches!(self.stage, StageKind::Pretraining { .. } | StageKind::Joint { .. })
    }

    /// The model with which the stage begins, and where that comes from.
    pub(crate) fn first_model(&self, before: Before, inputs: &Inputs, key: Key) -> Result<(Model, Origin)> {
        let untrained = |family: Family| {
            let mut model = (family.recipe().untrained)(self, inputs, key)?;
            if let Some(own) = model.parameters_mut().undirected_mut().filter(|_| family.has_groups()) {
                izip!(&mut own.machine.layers, &inputs.ceilings)
                    .for_each(|(layer, ceilings)| layer.limit_precisions(ceilings));
            }
            Ok((model, Origin::Untrained))
        };
        let before = match before {
            Before::Given(model) if self.grows_from(model) => Before::Pretrained(model.without_classifier(), [1.0; 2]),
            other => other,
        };
        let model = match (self.stage, before) {
            (StageKind::Pretraining { mirrored, .. }, Before::Pretrained(model, scales)) => {
                let origin = if mirrored { Origin::Trained } else { Origin::Untrained };
                return Ok((add_layer(self, model, scales, mirrored, inputs, key)?, origin));
            }
            (StageKind::Pretraining { .. }, _) => {
                return untrained(Family::Rbm);
            }
            (StageKind::Pseudo, Before::Nothing) => return untrained(Family::Visible),
            (StageKind::Flat, Before::Pretrained(Model::Visible(potts), _)) if self.model == Family::Rbm => {
                seeded_rbm(&potts.0, self, inputs.gap, inputs.isa, key).into()
            }
            (_, Before::Nothing) => return untrained(self.model),
            (StageKind::Joint { pretraining: Pretraining::First, .. }, Before::Pretrained(Model::Rbm(rbm), _)) => {
                Dbm::grown(&rbm.0.machine, self, inputs, key)
            }
            (StageKind::Joint { pretraining, .. }, Before::Pretrained(model, scales)) => {
                Dbm::assembled(&model.tiers()?.as_stack(scales), pretraining, inputs)
            }
            (StageKind::Reconstruction, Before::Given(model) | Before::Pretrained(model, _)) => {
                Autoencoder::unrolled(model.tiers()?, self.code.unwrap_or(Code::Real), &inputs.base)
            }
            (StageKind::Classification { random_start, reads_pathways, .. }, Before::Given(model)) => {
                Classifier::untrained(model.without_classifier(), random_start, reads_pathways, inputs, key)?
            }
            (_, Before::Given(model) | Before::Pretrained(model, _)) => {
                let mut model = model.without_classifier().clone();
                *model.parameters_mut().base_mut() = inputs.base.clone();
                model.set_trajectory(Vec::new());
                model
            }
        };
        Ok((model, Origin::Trained))
    }
}

impl Model {
    /// The stage that trains this model from where it stands.
    pub(crate) fn stage(&self, plan: &StagePlan, start: LearnerStart) -> Result<Box<dyn Stage>> {
        let mut stage = match self {
            Model::Classifier(classifier) => classifier.new_stage(plan, start)?,
            _ => self.new_stage(plan, start)?,
        };
        stage.meet(&start.inputs.rows, start.inputs.cluster.key(start.key));
        Ok(stage)
    }

    pub(crate) fn set_trajectory(&mut self, trajectory: Vec<Machine>) {
        if let Some(model) = self.parameters_mut().undirected_mut() {
            model.trajectory = trajectory;
        }
    }

    /// The model as tiers of features, or else a refusal.
    pub fn tiers(&self) -> Result<&dyn Layered> {
        let message = "this model has no hidden features to fine-tune; train an rbm or a deep model, on a covariance one with --first-layer";
        self.layered().ok_or_else(|| Error::Unsuitable(message.into()))
    }
}

/// The stage of a machine that reads the rows itself.
pub(crate) struct MachineStage(pub Learner);

impl Stage for MachineStage {
    fn update(&mut self, inputs: &Inputs, chosen: &[usize], context: UpdateContext) -> bool {
        self.0.update(Batch::of_rows(&inputs.rows, chosen), context, &inputs.ceilings)
    }

    fn model(&self) -> Model {
        self.0.model().into()
    }

    fn state(&mut self) -> Vec<&mut dyn Resumable> {
        vec![&mut self.0]
    }

    fn learner(&self) -> Option<&Learner> {
        Some(&self.0)
    }

    fn meet(&mut self, rows: &Rows, key: Key) {
        self.0.meet(rows, key);
    }
}
