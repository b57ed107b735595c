//! Which settings of a run the user chose. The others are defaults, which a checkpoint overrules.

use super::options::{FinetuneOptions, TrainOptions};
use super::settings::Settings;
use serde_json::{Map, Value};

/// The names of those settings, as [`by_name`] has them.
#[derive(Clone, Default)]
pub struct Given {
    last_stage: Vec<&'static str>,
    pretraining: Vec<&'static str>,
}

fn chosen<const N: usize>(settings: [(&'static str, bool); N]) -> Vec<&'static str> {
    settings.into_iter().filter(|&(_, given)| given).map(|(name, _)| name).collect()
}

impl Given {
    pub fn training(options: &TrainOptions) -> Given {
        let last_stage = chosen([
            ("model", true),
            ("seed", true),
            ("hidden", options.hidden.is_some()),
            ("pathways", !options.pathway.is_empty()),
            ("factors", options.factors.is_some()),
            ("components", options.components.is_some()),
            ("joint", options.joint),
            ("context", options.lookback.is_some()),
            ("hidden_units", options.hidden_units.is_some()),
            ("sampler", options.sampler.is_some()),
            ("objective", options.objective.is_some()),
            ("sweeps", options.sweeps.is_some()),
            ("chains", options.chains.is_some()),
            ("batch", options.batch.is_some()),
            ("epochs", options.epochs.is_some()),
            ("learning_rate", options.learning_rate.is_some()),
            ("schedule", options.schedule.is_some()),
            ("optimizer", options.optimizer.is_some()),
            ("momentum", options.momentum.is_some()),
            ("weight_decay", options.weight_decay.is_some()),
            ("l1b", options.l1b.is_some()),
            ("sparsity", options.sparsity.is_some()),
            ("sparsity_cost", options.sparsity_cost.is_some()),
            ("least_sigma", options.least_sigma.is_some()),
            ("pretraining", options.pretraining.is_some()),
            ("mean_field", options.mean_field.is_some()),
            ("samples", options.samples.is_some()),
            ("code", options.code.is_some()),
            ("centring", options.no_centring),
            ("monitor", options.no_monitor),
        ]);
        let pretraining =
            chosen([("epochs", options.pretraining_epochs.is_some()), ("sparsity", options.sparsity.is_some())]);
        Given { last_stage, pretraining }
    }

    pub fn finetuning(options: &FinetuneOptions) -> Given {
        let mut given = Given::training(&options.shared());
        given.last_stage.extend(chosen([
            ("dropout", options.dropout.is_some()),
            ("input_dropout", options.input_dropout.is_some()),
            ("random_start", options.random_start),
            ("code", options.code.is_some()),
        ]));
        given
    }

    pub fn includes(&self, difference: &Difference) -> bool {
        let names = if difference.in_pretraining { &self.pretraining } else { &self.last_stage };
        names.contains(&difference.name.as_str())
    }
}

/// A setting in which a stored run differs from the planned one.
pub struct Difference {
    pub name: String,
    pub stored: Value,
    pub planned: Value,
    pub in_pretraining: bool,
}

/// The differences between two runs, from their last stages backwards.
pub fn differences(stored: &[Settings], planned: &[Settings]) -> Vec<Difference> {
    let mut found = Vec::new();
    for (from_end, (stored, planned)) in stored.iter().rev().zip(planned.iter().rev()).enumerate() {
        let mut stored = by_name(stored);
        for (name, planned) in by_name(planned) {
            let stored = stored.remove(&name).unwrap_or_default();
            found.extend((stored != planned).then_some(Difference {
                name,
                stored,
                planned,
                in_pretraining: from_end > 0,
            }));
        }
    }
    found
}

/// The fields of the settings, followed by those that are nested in their `stage`.
fn by_name(settings: &Settings) -> Map<String, Value> {
    let mut named = Map::new();
    let mut pending = vec![serde_json::json!(settings)];
    while let Some(Value::Object(fields)) = pending.pop() {
        for (name, value) in fields {
            if value.is_object() {
                pending.push(value);
            } else {
                named.entry(name).or_insert(value);
            }
        }
    }
    named
}
