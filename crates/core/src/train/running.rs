//! A stage under way, with the threads that it keeps busy.

use crate::base::Archive;
use crate::dense::with_crew;
use crate::learn::{Inputs, LearnerStart, Origin, UpdateContext};
use crate::models::{Stage, StagePlan};
use crate::{Model, Result};
use harmonium_kernels::{Crew, Key};
use std::sync::Arc;

pub(crate) struct Running {
    pub stage: Box<dyn Stage>,
    /// The crew of the stage's learner, if it has one.
    crew: Arc<Crew>,
}

impl Running {
    /// Begins to train a model as a plan says.
    pub fn new(model: &Model, origin: Origin, plan: &StagePlan, inputs: &Inputs, key: Key) -> Result<Running> {
        let settings = &plan.settings.share(&inputs.cluster)?;

        let stage =
            model.stage(plan, LearnerStart { settings, inputs, origin, rough_isa: plan.precision(inputs.isa), key })?;
        let own = || Arc::new(Crew::new(rayon::current_num_threads().min(16)));
        let crew = stage.learner().map_or_else(own, |learner| Arc::clone(&learner.phases.crew));
        Ok(Running { stage, crew })
    }

    /// Makes one update on some of the rows. Returns false if it diverged.
    pub fn update(&mut self, inputs: &Inputs, chosen: &[usize], context: UpdateContext) -> bool {
        with_crew(Arc::clone(&self.crew), || self.stage.update(inputs, chosen, context))
    }

    /// All that this rank remembers besides the model.
    pub fn state(&mut self) -> Archive {
        let mut common = Archive::default();
        let mut own = Archive::default();
        self.stage.state().into_iter().for_each(|part| part.store(&mut common, &mut own));
        common.extend(own);
        common
    }

    pub fn restore(&mut self, state: &Archive) -> Result<()> {
        self.stage.state().into_iter().try_for_each(|part| part.restore(state))
    }

    /// The first update that diverged on a card, which this waits for.
    pub fn divergence(&mut self) -> Option<u64> {
        self.stage.state().iter().filter_map(|part| part.divergence()).min()
    }
}
