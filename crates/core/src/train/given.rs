//! Which settings of a run the user chose. The others are defaults, which a checkpoint overrules.

use crate::models::{FinetuneOptions, StagePlan, TrainOptions};
use serde_json::{Map, Value};

/// The names of those settings, as [`by_name`] has them.
#[derive(Clone, Default)]
pub struct ChosenSettings {
    last_stage: Vec<&'static str>,
    pretraining: Vec<&'static str>,
}

fn chosen<const N: usize>(settings: [(&'static str, bool); N]) -> Vec<&'static str> {
    settings.into_iter().filter(|&(_, given)| given).map(|(name, _)| name).collect()
}

impl ChosenSettings {
    pub fn training(options: &TrainOptions) -> ChosenSettings {
        let given = options.given();
        let setting = |name: &&'static str| match *name {
            "pathway" => "pathways",
            "lookback" => "context",
            name => name.strip_prefix("no_").unwrap_or(name),
        };
        let last_stage = given.iter().map(setting).chain(["model", "seed"]).collect();
        let mut pretraining = chosen([("epochs", given.contains(&"pretraining_epochs"))]);
        pretraining.extend(["sparsity", "tolerance", "field_decay"].into_iter().filter(|name| given.contains(name)));
        ChosenSettings { last_stage, pretraining }
    }

    pub fn finetuning(options: &FinetuneOptions) -> ChosenSettings {
        let mut given = ChosenSettings::training(&options.shared());
        given.last_stage.extend(chosen([
            ("dropout", options.dropout.is_some()),
            ("input_dropout", options.input_dropout.is_some()),
            ("adversarial", options.adversarial.is_some()),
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
pub fn differences(stored: &[StagePlan], planned: &[StagePlan]) -> Vec<Difference> {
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
fn by_name(settings: &StagePlan) -> Map<String, Value> {
    let mut named = Map::new();
    let mut pending = vec![serde_json::json!(settings)];
    while let Some(Value::Object(fields)) = pending.pop() {
        // What a stage may decide follows from the options, and is no setting itself.
        for (name, value) in fields.into_iter().filter(|field| field.0 != "freedom") {
            if value.is_object() {
                pending.push(value);
            } else {
                named.entry(name).or_insert(value);
            }
        }
    }
    named
}
