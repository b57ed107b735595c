//! A stage under way: the model, and what each of its parts remembers between updates.

use super::learner::Learner;
use super::optimizer::History;
use super::options::Optimizer;
use super::phases::Batch;
use super::settings::{Settings, Stage};
use super::{Inputs, UpdateContext, backward, joint, three_way, wake_sleep};
use crate::backend::Weights;
use crate::base::archive::Archive;
use crate::dense::with_crew;
use crate::models::Family;
use crate::{Device, Fitted, Result};
use harmonium_kernels::{Crew, Key, Matrix};
use std::sync::Arc;

pub struct Work {
    /// Its undirected machine is out of date while a learner has it.
    pub model: Fitted,
    pub learner: Option<Learner>,
    /// For each network that the stage trains.
    pub histories: Vec<History>,
    /// On a device, the weights of the recognition net, which is then out of date too, or of the frozen layers.
    pub remote: Option<Weights>,
    /// A covariance model's persistent chains.
    pub particles: Matrix,
    /// The learner's, if there is one.
    crew: Arc<Crew>,
}

/// Whether its machine reads the rows itself.
fn is_flat(model: &Fitted) -> bool {
    model.stack.is_none() && !model.machine.is_deep()
}

impl Work {
    pub fn new(model: Fitted, trained: bool, settings: &Settings, inputs: &Inputs, key: Key) -> Result<Work> {
        let history = |graph| History::new(settings.optimizer, graph);
        let (has_machine, histories) = match settings.stage {
            Stage::Flat | Stage::Pretraining { .. } => (true, Vec::new()),
            Stage::Joint { .. } => (true, vec![History::new(Optimizer::Adam, &model.first_guess())]),
            Stage::ThreeWay(_) => (false, model.three_way.iter().map(|three_way| history(&three_way.graph)).collect()),
            Stage::Classification { .. } => {
                (false, model.classifier.iter().map(|network| history(&network.0)).collect())
            }
            _ => (
                model.family() == Family::Dbn,
                model.stack.iter().flat_map(|stack| [history(&stack.up.0), history(&stack.down.0)]).collect(),
            ),
        };
        let learner =
            has_machine.then(|| Learner::new(model.undirected(), [trained, is_flat(&model)], settings, inputs, key));
        let learner = learner.transpose()?;
        let crew = learner.as_ref().map_or_else(
            || Arc::new(Crew::new(rayon::current_num_threads().min(16))),
            |learner| Arc::clone(&learner.phases.crew),
        );
        let key = inputs.cluster.key(key);
        let mut work = Work {
            particles: three_way::particles(&model, settings, inputs, key),
            remote: None,
            learner,
            histories,
            model,
            crew,
        };
        work.send_network(&inputs.device);
        work.meet(inputs, key);
        Ok(work)
    }

    fn send_network(&mut self, device: &Device) {
        let network = self.model.recognition.as_ref().or(self.model.stack.as_ref().map(|stack| &stack.up));
        self.remote = network.and_then(|network| Weights::new(device, network, |_| false));
    }

    /// Prepares for new rows.
    pub fn meet(&mut self, inputs: &Inputs, key: Key) {
        if let Some(learner) = self.learner.as_mut().filter(|_| is_flat(&self.model)) {
            learner.meet(&inputs.rows, &self.model.base, key);
        }
    }

    /// Makes one update on some of the rows. Returns false if it diverged.
    pub fn update(&mut self, inputs: &Inputs, chosen: &[usize], context: UpdateContext) -> bool {
        with_crew(Arc::clone(&self.crew), || match (context.settings.stage, &mut self.learner) {
            (Stage::Joint { mean_field, .. }, _) => joint::update(self, inputs, chosen, mean_field, context),
            (Stage::ThreeWay(_), _) => three_way::update(self, inputs, chosen, context),
            (Stage::Reconstruction, _) => backward::reconstruct(self, inputs, chosen, context),
            (Stage::Classification { dropout, input_dropout, .. }, _) => {
                backward::classify(self, inputs, chosen, [input_dropout, dropout], context)
            }
            (_, Some(learner)) if self.model.stack.is_none() => {
                learner.update(Batch { rows: &inputs.rows, chosen, drawn: &[], fields: &[] }, context, &inputs.ceilings)
            }
            (Stage::WakeSleep { samples }, _) => wake_sleep::update(self, inputs, chosen, samples, context),
            _ => wake_sleep::pretrain(self, inputs, chosen, context),
        })
    }

    /// The first update that diverged on a device, which this waits for.
    pub fn divergence(&self) -> Option<u64> {
        let of_machine = self.learner.iter().filter_map(|learner| learner.engine.remote.as_deref());
        of_machine.chain(&self.remote).filter_map(Weights::divergence).min()
    }

    /// The model as it stands, without its trajectory.
    pub fn model(&self) -> Fitted {
        let mut model = self.model.clone();
        if let Some(learner) = &self.learner {
            let own = model.undirected_mut();
            (own.machine, own.trajectory) = (learner.engine.latest().into_owned(), Vec::new());
        }
        self.remote.iter().zip(&mut model.recognition).for_each(|(remote, network)| remote.read(network));
        model
    }

    fn matrices(&mut self) -> impl Iterator<Item = (String, &mut Matrix)> {
        let histories = self.histories.iter_mut().enumerate();
        histories.flat_map(|(k, history)| history.named(format!("trainer.network.{k}.")))
    }

    /// What all ranks share goes into `common`, and this one's chains into `own`.
    pub fn store(&mut self, [common, own]: [&mut Archive; 2]) {
        self.learner.iter_mut().for_each(|learner| learner.store([common, own]));
        self.remote.iter().zip(&mut self.histories).for_each(|(remote, history)| remote.read_memory(&mut [], history));
        self.matrices().for_each(|(name, matrix)| common.put_matrix(&name, matrix));
        if self.particles.rows() > 0 {
            own.put_matrix("trainer.particles", &self.particles);
        }
    }

    /// Takes up a checkpoint, whose model has the shape of its own.
    pub fn restore(&mut self, archive: &Archive, model: Fitted, device: &Device) -> Result<()> {
        self.learner.iter_mut().try_for_each(|learner| learner.restore(archive, model.undirected()))?;
        self.model = model;
        self.matrices().try_for_each(|(name, matrix)| archive.fill_matrix(&name, matrix))?;
        self.send_network(device);
        if self.particles.rows() > 0 { archive.fill_matrix("trainer.particles", &mut self.particles) } else { Ok(()) }
    }
}
