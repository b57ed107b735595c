//! Joint training by mean field for the data, and by chains for the model (Salakhutdinov and Hinton, 2009). The recognition net learns
//! to predict the mean field (Salakhutdinov and Larochelle, 2010).

use super::Dbm;
use crate::Result;
use crate::dense::Pass;
use crate::estimate::MeanField;
use crate::learn::{
    Batch, Inputs, Learner, LearnerStart, NetworkLearner, Optimizer, Resumable, Settings, UpdateContext,
};
use crate::machine::Network;
use crate::models::{Model, Stage};

/// The learning rate of the recognition net, which always learns by Adam.
const RECOGNITION_RATE: f64 = 0.002;

pub(super) struct MeanFieldStage {
    learner: Learner,
    recognition: Network,
    recognition_learner: NetworkLearner,
    /// The sweeps of mean field.
    sweeps: usize,
}

impl MeanFieldStage {
    pub fn new(model: &Dbm, sweeps: usize, start: LearnerStart) -> Result<MeanFieldStage> {
        // Chains hardly ever leave a mode. Where an input is tied to another or to a label, Adam would follow their wrong shares
        // until one mode outweighs whatever the input says.
        let has_lifetime = model.undirected.machine.is_forked() || start.inputs.labels.is_some();
        let recognition = model.first_guess();
        Ok(MeanFieldStage {
            learner: model.learner(start, has_lifetime)?,
            recognition_learner: NetworkLearner::new(0, &recognition, Optimizer::Adam, &start.inputs.device),
            recognition,
            sweeps,
        })
    }
}

impl Stage for MeanFieldStage {
    fn update(&mut self, inputs: &Inputs, chosen: &[usize], context: UpdateContext) -> bool {
        let MeanFieldStage { learner, recognition, recognition_learner, sweeps } = self;
        let observed = inputs.observe(chosen, Some(context.key_for("grey")));
        let guess =
            Pass::of(recognition, &observed, &inputs.base, context.isa).on(&*recognition_learner.backend).forward(None);
        let pass = guess.with_graph(learner.engine.machine()).on(learner.engine.holder());
        let field = MeanField::new(pass, &observed, inputs.labels_of(chosen).as_deref(), *sweeps);
        let coefficients = inputs.coefficients(chosen, true);
        let mut deltas = guess.no_deltas();
        for (layer, deltas) in deltas.iter_mut().enumerate().skip(recognition.visible) {
            *deltas = guess.errors(layer, &field.pass.values[layer], &coefficients);
        }
        guess.propagate(&mut deltas, 0.0);
        let gradient = guess.gradient(deltas);
        let drawn = &field.draws(context.key_for("posterior"));
        let fields = &{ field.pass.inputs };
        let settings = &Settings {
            optimizer: Optimizer::Adam,
            learning_rate: RECOGNITION_RATE,
            momentum: 0.9,
            ..context.settings.clone()
        };
        recognition_learner.step(recognition, &[gradient], 0.0, &[], UpdateContext { settings, ..context })
            && learner.update(
                Batch { drawn, fields, ..Batch::of_rows(&inputs.rows, chosen) },
                context,
                &inputs.ceilings,
            )
    }

    fn model(&self) -> Model {
        let mut recognition = self.recognition.clone();
        self.recognition_learner.backend.read_weights(&mut recognition);
        Model::Dbm(Dbm { undirected: self.learner.model(), recognition: Some(recognition) })
    }

    fn state(&mut self) -> Vec<&mut dyn Resumable> {
        vec![&mut self.learner, &mut self.recognition_learner]
    }

    fn learner(&self) -> Option<&Learner> {
        Some(&self.learner)
    }
}
