//! Options that would change nothing in a run, and are therefore refused.

use super::Trainer;
use crate::learn::{Optimizer, Sampler};
use crate::models::{CHAIN_OPTIONS, Fitting, StagePlan, TrainOptions};
use crate::{Error, Result};

impl Trainer<'_> {
    /// Refuses an option that no stage would use. `options` are those that the trainer was made with.
    pub fn refuse_idle(&self, options: &TrainOptions) -> Result<()> {
        let StagePlan { model, settings, .. } = &self.stages[self.stages.len() - 1];
        let recipe = model.recipe();
        let mut given = options.given();
        // A cost of 0 turns off a default sparsity, whether or not this data has one.
        given.retain(|&name| name != "sparsity_cost" || options.sparsity_cost > Some(0.0));
        let refuse_unless =
            |applies: bool, names: &[&str], reason: &str| match names.iter().find(|name| given.contains(name)) {
                Some(name) if !applies => Err(Error::Options(format!(
                    "--{} would change nothing, since {reason}; leave it out",
                    name.replace('_', "-")
                ))),
                _ => Ok(()),
            };
        let of_gradients = ["learning_rate", "optimizer", "schedule", "momentum", "weight_decay", "l1b"];
        refuse_unless(
            recipe.fitting == Fitting::Gradient,
            &of_gradients,
            &format!("--model {model} takes no gradient steps"),
        )?;
        refuse_unless(
            recipe.fitting != Fitting::Counting,
            &["epochs", "batch"],
            &format!("--model {model} only counts the rows"),
        )?;
        refuse_unless(recipe.is_centred, &["no_centring"], &format!("--model {model} is never centred"))?;
        let reason =
            "no stage is fitted by L-BFGS, which takes whole rows in memory and none of the options of gradient steps";
        refuse_unless(self.stages[0].is_convex(), &["tolerance", "field_decay"], reason)?;
        refuse_unless(settings.chains > 0, CHAIN_OPTIONS, "this kind of training draws no samples")?;
        refuse_unless(
            settings.sampler != Sampler::Cd,
            &["chains"],
            "--sampler cd has a chain for each row of the --batch",
        )?;
        refuse_unless(
            settings.optimizer != Optimizer::Sgd,
            &["momentum"],
            "the --optimizer is sgd, not momentum or adam",
        )?;
        let is_sparse = self.stages.iter().any(|stage| stage.settings.sparsity.is_some());
        refuse_unless(is_sparse, &["sparsity_cost"], "there is no --sparsity")?;
        let has_gaussian = self.training_data.rows.parts.iter().any(|part| part.units.is_real());
        refuse_unless(has_gaussian, &["least_sigma"], "no column has Gaussian units")
    }
}
