//! Options that would change nothing in a run, and are therefore refused.

use super::Trainer;
use super::options::{Optimizer, Sampler, TrainOptions};
use crate::Result;
use crate::base::error::require;
use crate::models::Family;

impl Trainer<'_> {
    /// Refuses an option that no stage would use. `options` are those that the trainer was made with.
    pub fn refuse_idle(&self, options: &TrainOptions) -> Result<()> {
        let last = &self.stages[self.stages.len() - 1];
        let model = last.model;

        let of_gradients = [
            ("learning-rate", options.learning_rate.is_some()),
            ("optimizer", options.optimizer.is_some()),
            ("schedule", options.schedule.is_some()),
            ("momentum", options.momentum.is_some()),
            ("weight-decay", options.weight_decay.is_some()),
            ("l1b", options.l1b.is_some()),
        ];
        let has_gradients = !matches!(model, Family::Independent | Family::Mixture);
        refuse_unless(has_gradients, of_gradients, &format!("--model {model} takes no gradient steps"))?;

        let of_passes = [("epochs", options.epochs.is_some()), ("batch", options.batch.is_some())];
        refuse_unless(model != Family::Independent, of_passes, "--model independent only counts the rows")?;

        let is_centred = has_gradients && model != Family::Helmholtz && !model.is_third_order();
        refuse_unless(
            is_centred,
            [("no-centring", options.no_centring)],
            &format!("--model {model} is never centred"),
        )?;

        let chains = ("chains", options.chains.is_some());
        let of_sampling = [("sampler", options.sampler.is_some()), ("sweeps", options.sweeps.is_some()), chains];
        refuse_unless(last.chains > 0, of_sampling, "this kind of training draws no samples")?;
        refuse_unless(last.sampler != Sampler::Cd, [chains], "--sampler cd has a chain for each row of the --batch")?;

        let momentum = [("momentum", options.momentum.is_some())];
        refuse_unless(last.optimizer != Optimizer::Sgd, momentum, "the --optimizer is sgd, not momentum or adam")?;

        // A cost of 0 turns off a default sparsity, whether or not this data has one.
        let cost = [("sparsity-cost", options.sparsity_cost.is_some_and(|cost| cost > 0.0))];
        refuse_unless(self.stages.iter().any(|stage| stage.sparsity.is_some()), cost, "there is no --sparsity")?;

        let has_gaussian = self.training_data.rows.parts.iter().any(|part| part.units.is_real());
        refuse_unless(has_gaussian, [("least-sigma", options.least_sigma.is_some())], "no column has Gaussian units")
    }
}

/// Refuses the first of some flags that is given, unless they apply.
fn refuse_unless<const N: usize>(applies: bool, flags: [(&str, bool); N], reason: &str) -> Result<()> {
    for (flag, is_given) in flags {
        require!(applies || !is_given, Options, "--{flag} would change nothing, since {reason}; leave it out");
    }
    Ok(())
}
