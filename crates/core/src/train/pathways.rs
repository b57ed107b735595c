//! The stages of a deep model in which each input has a pathway of its own, under one joint layer.

use super::Inputs;
use super::defaults::Task;
use super::options::TrainOptions;
use super::settings::Reads;
use crate::Result;
use crate::base::error::require;
use crate::units::Units;
use itertools::Itertools;

/// For each input the sizes of its pathway, and then those of the whole model's tiers.
pub fn sizes(options: &TrainOptions, whole: &Task, inputs: &Inputs) -> Result<(Vec<Vec<usize>>, Vec<usize>)> {
    let names = || inputs.modalities.iter().map(|modality| &modality.name);
    for (name, _) in &options.pathway {
        let known = names().contains(name);
        require!(known, Options, "--pathway names {name}, but the inputs are {}", names().join(" and "));
    }
    let asked = |name: &String| options.pathway.iter().rfind(|pathway| pathway.0 == *name).map(|own| own.1.clone());
    let depth = options.pathway.first().map_or(1, |pathway| pathway.1.len());
    let usual = options.hidden.clone().unwrap_or_else(|| vec![whole.usual_width(); depth + 1]);
    let (joint, below) = usual.split_last().expect("--hidden has a layer");
    let pathways = Vec::from_iter(names().map(|name| asked(name).unwrap_or_else(|| below.to_vec())));
    require!(
        pathways.iter().all(|sizes| sizes.len() == below.len()),
        Options,
        "every --pathway needs a size for each of the layers below the joint one, which is the last of --hidden"
    );
    let tiers = (0..below.len()).map(|tier| pathways.iter().map(|sizes| sizes[tier]).sum()).chain([*joint]).collect();
    Ok((pathways, tiers))
}

/// The tasks whose layers are pretrained in turn, each with one of those layers and its number of rows: every pathway on its
/// own input, and then the joint layer on the rows that have them all.
pub fn layers(whole: &Task, views: &[Inputs]) -> Vec<(Task, usize, usize)> {
    let (depth, mut all) = (whole.hidden.len(), Vec::new());
    for (view, sizes) in views.iter().filter(|view| matches!(view.reads, Reads::Input(_))).zip(&whole.pathways) {
        let mut task = Task::new((whole.model, whole.stage), Units::Binary, &view.rows, view.training.len());
        (task.hidden, task.reads) = ([sizes, &whole.hidden[depth - 1..]].concat(), view.reads.clone());
        all.extend((0..depth - 1).map(|layer| (task.clone(), layer, view.training.len())));
    }
    let count = views[views.len() - 1].training.len();
    all.push((whole.on(Reads::Complete, count as f64 / views[0].training.len() as f64), depth - 1, count));
    all
}
