//! Deep models in which each input has a pathway of its own, under one joint layer (Srivastava and Salakhutdinov, 2012).

use super::{Autoencoder, Code, Defaults, Model, Request, Stack, StagePlan, Task};
use crate::Result;
use crate::base::require;
use crate::learn::{Inputs, Reads, Sampler};
use crate::machine::{BaseRates, Machine};
use crate::rows::Modality;
use crate::units::{Layer, Units};
use itertools::Itertools;

/// The range of what multiplies Adam's rate for an input's weights in a classifier. Pretraining leaves them large, so all need more
/// than the new last layer does.
const SLOWEST_PACE: f32 = 3.0;
const FASTEST_PACE: f32 = 20.0;
/// The precision of the prior on a discrete pathway's weights, for each unit to one that is on, and at the most.
const PRECISION_PER_RARITY: f64 = 0.04;
const MOST_PRECISION: f64 = 5.0;

/// The task with a pathway for each input, of the sizes that the options give.
pub(crate) fn with_pathways(task: Task, Request { options, views, .. }: &Request) -> Result<Task> {
    let names = || views[0].modalities.iter().map(|modality| &modality.name);
    for (name, _) in &options.pathway {
        require!(
            names().contains(name),
            Options,
            "--pathway names {name}, but the inputs are {}",
            names().join(" and ")
        );
    }
    let asked = |name: &String| options.pathway.iter().rfind(|pathway| pathway.0 == *name).map(|own| own.1.clone());
    let depth = options.pathway.first().map_or(1, |pathway| pathway.1.len());
    let width = (task.units / 2).min(task.rows as usize / 3).clamp(32, 256);
    let usual = options.hidden.clone().unwrap_or_else(|| vec![width; depth + 1]);
    let (joint, below) = usual.split_last().expect("--hidden has a layer");
    let pathways = Vec::from_iter(names().map(|name| asked(name).unwrap_or_else(|| below.to_vec())));
    require!(
        pathways.iter().all(|sizes| sizes.len() == below.len()),
        Options,
        "every --pathway needs a size for each of the layers below the joint one, which is the last of --hidden"
    );
    let tiers = (0..below.len()).map(|tier| pathways.iter().map(|sizes| sizes[tier]).sum()).chain([*joint]).collect();
    Ok(Task { pathways, is_forked: true, ..task }.with_hidden(tiers))
}

/// The layers that are pretrained in turn, each with its task: every pathway's on its own input, and then the joint layer on the
/// rows that have all the inputs.
pub(crate) fn layers_of_pathways(whole: &Task, views: &[Inputs]) -> Vec<(Task, usize)> {
    let joint = whole.hidden.len() - 1;
    let mut all = Vec::new();
    for (view, sizes) in views.iter().filter(|view| matches!(view.reads, Reads::Input(_))).zip(&whole.pathways) {
        let task = Task::new(whole.family, &view.rows, view.training.len())
            .with_hidden([sizes, &whole.hidden[joint..]].concat());
        all.extend((0..joint).map(|layer| (Task { reads: view.reads.clone(), ..task.clone() }, layer)));
    }
    all.push((whole.on(&views[views.len() - 1]), joint));
    all
}

/// What the other inputs say of this one comes down through this layer, so it must be a fair density of its input. Contrastive
/// divergence gives each rare tag a code of large weights, from which the tags' rates cannot be read back.
pub(crate) fn for_first_of_pathway(task: &Task, usual: Defaults) -> Defaults {
    let persistent = Defaults { sampler: Sampler::Pcd, sweeps: 3, ..usual };
    match task {
        Task { gaussian: true, .. } => Defaults { caution: 0.5, ..persistent },
        Task { counts: true, .. } => usual,
        _ => {
            // Only rare units need much decay. It would keep a few common ones from being heard at all.
            let precision = (PRECISION_PER_RARITY * task.units as f64 / task.active).min(MOST_PRECISION);
            let adam_rate = (0.02 / task.active.sqrt()).min(0.03);
            Defaults { adam_rate, weight_decay: precision / task.rows, ..persistent }
        }
    }
}

pub(crate) fn for_joint_layer(task: &Task, usual: Defaults) -> Defaults {
    let usual = Defaults { updates: task.updates(0.1, task.cost()), weight_decay: 1.5 / task.rows, ..usual };
    if task.real_hidden { usual } else { Defaults { sweeps: 3, adam_rate: 0.003, ..usual } }
}

/// For each part of several inputs that share a hidden layer, what multiplies Adam's rate in a classifier.
///
/// Adam moves all weights alike, so a unit hears an input in proportion to the root of how many of its cells are not zero. At one
/// rate, a classifier would overfit hundreds of features before it had learned from a few tags.
pub(crate) fn input_paces(inputs: &Inputs) -> Vec<f32> {
    let of_layer = |layer: &Layer| match layer.units {
        Units::Binary | Units::Spin => layer.means(inputs.isa).iter().sum(),
        Units::Counts => inputs.base.median_length(),
        _ => layer.columns as f32,
    };
    let active = |input: &Modality| inputs.base.layers[input.parts.clone()].iter().map(of_layer).sum::<f32>().max(1.0);
    let most = inputs.modalities.iter().map(active).fold(1.0, f32::max);
    let of_input =
        |input: &Modality| vec![(most / active(input)).sqrt().clamp(SLOWEST_PACE, FASTEST_PACE); input.parts.len()];
    inputs.modalities.iter().flat_map(of_input).collect()
}

/// Binary layers of the plan's sizes on the base rates, with pathways if it has them. All weights are zero.
pub(crate) fn blank_layers(plan: &StagePlan, inputs: &Inputs) -> Machine {
    let pathway = |(input, sizes): (&Modality, &Vec<usize>)| {
        Machine::independent(inputs.base.layers[input.parts.clone()].to_vec()).with_binary_layers(sizes)
    };
    match &Vec::from_iter(inputs.modalities.iter().zip(&plan.pathways).map(pathway))[..] {
        [] => inputs.base.machine.clone().with_binary_layers(&plan.hidden),
        pathways => Machine::abreast(pathways).with_binary_layers(&plan.hidden[plan.hidden.len() - 1..]),
    }
}

/// The pathways that have been pretrained and are not yet joined. Each is held as an autoencoder of its input.
#[derive(Default)]
pub(crate) struct Pathways(pub Vec<Model>);

impl Pathways {
    /// Takes the model that the `last` stage made, and returns the one on which the `next` builds, if any.
    pub fn hand_over(
        &mut self,
        model: Model,
        last: &StagePlan,
        next: &StagePlan,
        base: &BaseRates,
    ) -> Result<Option<Model>> {
        if !matches!(last.reads, Reads::Input(_)) || next.reads == last.reads {
            return Ok(Some(model));
        }
        self.0.push(Autoencoder::of_stack(model.base(), model.tiers()?.as_stack(last.scales()), Code::Real));
        if matches!(next.reads, Reads::Input(_)) {
            return Ok(None);
        }
        let stacks =
            self.0.drain(..).map(|pathway| Ok(pathway.tiers()?.as_stack([1.0; 2]))).collect::<Result<Vec<_>>>()?;
        Ok(Some(Autoencoder::of_stack(base, Stack::abreast(&stacks), Code::Real)))
    }
}
