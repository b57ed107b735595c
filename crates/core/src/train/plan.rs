//! From options to the stages of a run.

use super::defaults::Task;
use super::options::{FinetuneOptions, HiddenUnits, Objective, Pretraining, Sampler, TrainOptions};
use super::settings::{Reads, Settings, Stage};
use super::{Inputs, TrainingData, pathways, three_way};
use crate::base::error::require;
use crate::models::{Code, Family};
use crate::rows::{Part, Rows};
use crate::units::Units;
use crate::{Fitted, Result};

const MOST_LAYERS: usize = 16;

/// For each layer of a deep machine, its RBM's multipliers up and down, and that of its weights in the machine. The shares
/// of a layer's input that the RBMs below and above it give, `weights / up` and `weights / down`, then add up to 1.
pub fn multipliers(scheme: Pretraining, layer: usize, depth: usize) -> [f32; 3] {
    let top = layer + 1 == depth;
    match (scheme, layer) {
        (Pretraining::None, _) => [1.0; 3],
        (Pretraining::Doubled, _) => [if top { 1.0 } else { 2.0 }, if layer == 0 { 1.0 } else { 2.0 }, 1.0],
        (Pretraining::Tripled, 0) => [3.0, 1.0, 1.0],
        (Pretraining::Tripled, _) => [if top { 2.0 } else { 4.0 }, if layer == 1 { 3.0 } else { 4.0 }, 2.0],
    }
}

/// The options, with the architecture of the model that training starts from.
fn with_architecture(options: &TrainOptions, model: &Fitted) -> Result<TrainOptions> {
    let (all, family) =
        ([HiddenUnits::Binary, HiddenUnits::Spin, HiddenUnits::Relu, HiddenUnits::Drelu], model.family());
    let own = model.machine.hidden().filter(|_| family == Family::Rbm);
    let found = TrainOptions {
        model: Some(family),
        hidden: Some(model.hidden_sizes()).filter(|sizes| !sizes.is_empty()),
        hidden_units: own.and_then(|layer| all.into_iter().find(|&units| layer.units == units.into())),
        code: model.code(),
        ..options.clone()
    };
    let asked =
        options.model.filter(|&asked| asked != Family::Multimodal || !matches!(family, Family::Rbm | Family::Dbm));
    let agrees = (asked.is_none() || asked == found.model)
        && (options.hidden.is_none() || options.hidden == found.hidden)
        && options.pathway.is_empty()
        && options.factors.or(options.lookback).or(options.components).is_none()
        && !options.joint
        && (options.hidden_units.is_none() || options.hidden_units == found.hidden_units)
        && (options.code.is_none() || options.code == found.code)
        && options.pretraining.is_none()
        && options.pretraining_epochs.is_none();
    require!(
        agrees,
        Options,
        "--init takes the architecture from its model; leave out --model, --hidden, --code, any pretraining and the like"
    );
    Ok(found)
}

/// The options, with the family that they amount to.
fn with_family(options: &TrainOptions, training_data: TrainingData) -> Result<TrainOptions> {
    let (several, flat) =
        (!training_data.modalities.is_empty(), options.hidden.as_ref().is_some_and(|sizes| sizes.len() == 1));
    let model = match options.model {
        Some(Family::Multimodal) | None if several && flat => Family::Rbm,
        Some(Family::Multimodal) | None if several => Family::Dbm,
        Some(Family::Dbn) | None if training_data.first_layer.is_some() => {
            if flat {
                Family::Rbm
            } else {
                Family::Dbn
            }
        }
        model => model.unwrap_or(Family::Rbm),
    };
    let example = "such as image=photos tags=tags.csv";
    require!(
        model != Family::Multimodal,
        Options,
        "a multimodal model takes NAME=DATA for each of its inputs, {example}"
    );
    require!(
        training_data.first_layer.is_none() || options.model.is_none_or(|model| model == Family::Dbn),
        Options,
        "--first-layer is only for --model dbn"
    );
    Ok(TrainOptions { model: Some(model), ..options.clone() })
}

/// The stages that train a model. From `init`, only the last one runs.
pub fn training(options: &TrainOptions, training_data: TrainingData, views: &[Inputs]) -> Result<Vec<Settings>> {
    options.check()?;
    let (TrainingData { rows, init, .. }, count) = (training_data, views[0].count());
    let options =
        &init.map_or_else(|| with_family(options, training_data), |model| with_architecture(options, model))?;
    check_family(options, training_data)?;
    // Many sharp real features would leave no hidden unit free to heed the other inputs.
    let is_wide = |part: &Part| part.units.is_real() && part.columns >= 100;
    let least_sigma = options.least_sigma.or((views.len() > 1 && rows.parts.iter().any(is_wide)).then_some(0.7));
    let options = &TrainOptions { least_sigma, ..options.clone() };
    let model = options.model.unwrap_or(Family::Rbm);
    if model.is_third_order() {
        return Ok(vec![three_way::settings(model, options, init, &views[0])?]);
    }
    let pretraining =
        if init.is_some() { Pretraining::None } else { options.pretraining.unwrap_or(Pretraining::Doubled) };
    let stage = match model {
        Family::Dbm => Stage::Joint { pretraining, mean_field: options.mean_field.unwrap_or(3) },
        Family::Dbn => Stage::WakeSleep { samples: options.samples.unwrap_or(1) },
        Family::Helmholtz => Stage::WakeSleep { samples: options.samples.unwrap_or(5) },
        Family::Autoencoder => Stage::Reconstruction,
        _ => Stage::Flat,
    };
    let mut task = Task::new((model, stage), options.hidden_units.map_or(Units::Binary, Units::from), rows, count);
    task.hidden = options.hidden.clone().unwrap_or_else(|| task.usual_sizes());
    let stacked = matches!(model, Family::Dbm | Family::Dbn | Family::Autoencoder);
    if stacked && views.len() > 1 && init.is_none() && task.hidden.len() > 1 {
        (task.pathways, task.hidden) = pathways::sizes(options, &task, &views[0])?;
    }
    let forked = !task.pathways.is_empty() || init.is_some_and(Fitted::is_forked);
    task.forked = forked;
    require!(options.pathway.is_empty() || forked, Options, "--pathway is only for deep models of several inputs");
    task.code = (model == Family::Autoencoder).then(|| options.code.unwrap_or(Code::Real));

    let depth = task.hidden.len();
    require!(
        options.pretraining_epochs.as_ref().is_none_or(|each| [1, depth].contains(&each.len())),
        Options,
        "--pretraining-epochs takes one number, or one for each of the {depth} hidden layers"
    );
    let TrainOptions { batch, sparsity, sparsity_cost, least_sigma, no_centring, no_monitor, seed, .. } = *options;
    let pretrain = |(task, layer, count): (Task, usize, usize)| {
        let [up, down, _] =
            multipliers(if model == Family::Dbm { pretraining } else { Pretraining::None }, layer, depth);
        let task = task.of_layer(layer, [up, down]);
        let epochs = options.pretraining_epochs.as_ref().map(|each| each[layer % each.len()]);
        let sparsity = sparsity.filter(|_| task.code.is_none());
        // Only a belief net's layers have a likelihood to watch.
        let no_monitor = no_monitor || model != Family::Dbn || matches!(task.reads, Reads::Input(_));
        let options = TrainOptions {
            epochs,
            batch,
            sparsity,
            sparsity_cost,
            least_sigma,
            no_centring,
            no_monitor,
            seed,
            ..Default::default()
        };
        Settings::new(&options, &task, count)
    };
    let layers = match stacked && pretraining != Pretraining::None {
        true if forked => pathways::layers(&task, views),
        true => (0..depth).map(|layer| (task.clone(), layer, count)).collect(),
        false => Vec::new(),
    };
    // A directed pathway cannot infer its input in one pass, as mean field does.
    let own = if forked && model == Family::Dbn { &views[views.len() - 1] } else { &views[0] };
    let task = task.on(own.reads.clone(), own.count() as f64 / count as f64);
    // A lasting pull on the biases makes the weights between hidden layers grow against it, until the layers lock together.
    let last = TrainOptions { sparsity: sparsity.filter(|_| layers.is_empty()), ..options.clone() };
    layers.into_iter().map(pretrain).chain([Settings::new(&last, &task, own.count())]).collect()
}

/// The one stage that makes a classifier of a model or, without labels, an autoencoder.
pub fn finetuning(
    options: &FinetuneOptions,
    model: &Fitted,
    (rows, count): (&Rows, usize),
    labelled: bool,
) -> Result<Vec<Settings>> {
    options.check()?;
    require!(
        model.family() == Family::Rbm || model.family().is_deep(),
        Unsuitable,
        "this model has no hidden features to fine-tune; train an rbm or a deep model, on a covariance one with --first-layer"
    );
    require!(
        labelled || options.dropout.or(options.input_dropout).is_none() && !options.random_start,
        Options,
        "--dropout, --input-dropout and --random-start are for a classifier, which needs --labels"
    );
    let classification = Stage::Classification {
        dropout: options.dropout.unwrap_or(0.3) as f32,
        input_dropout: options.input_dropout.unwrap_or(0.2) as f32,
        random_start: options.random_start,
    };
    let kind = if labelled { (model.family(), classification) } else { (Family::Autoencoder, Stage::Reconstruction) };
    let mut task = Task::new(kind, Units::Binary, rows, count);
    task.hidden = model.hidden_sizes();
    let binary = model.hidden_layers().last().is_some_and(|top| top.units == Units::Binary);
    task.code = (!labelled).then_some(options.code.or(model.code()).unwrap_or(Code::Real));
    require!(!labelled || options.code.is_none(), Options, "--code is for an autoencoder; leave out --labels");
    require!(
        binary || task.code != Some(Code::Binary),
        Options,
        "a binary code needs a model whose top units are binary"
    );
    Ok(vec![Settings::new(&options.shared(), &task, count)?])
}

/// Refuses options that the family or the data cannot honour.
fn check_family(options: &TrainOptions, TrainingData { rows, labels, modalities, .. }: TrainingData) -> Result<()> {
    let (model, labelled) = (options.model.unwrap_or(Family::Rbm), labels.is_some());
    require!(
        labels.is_none_or(|labels| labels.several.is_none() && modalities.is_empty()),
        Options,
        "a label unit takes one input and one label a row; train without --labels, and use `finetune --labels`"
    );
    let discrete = rows.parts.iter().all(|part| part.units.choices().is_some());
    if let Some(sizes) = &options.hidden {
        require!(
            !matches!(model, Family::Independent | Family::Visible),
            Options,
            "this kind of model has no hidden units; leave out --hidden"
        );
        match model {
            Family::Dbm | Family::Dbn => {
                require!(
                    sizes.len() > 1,
                    Options,
                    "a {model} has two hidden layers or more, such as --hidden 500,1000"
                );
            }
            Family::Autoencoder | Family::Helmholtz => {}
            _ if model.is_third_order() => {}
            _ => {
                require!(
                    sizes.len() == 1,
                    Options,
                    "this kind of model has one hidden layer, so --hidden takes one number; for more, use --model dbm or dbn"
                );
            }
        }
        require!((1..=MOST_LAYERS).contains(&sizes.len()), Options, "--hidden takes from 1 to {MOST_LAYERS} layers");
        require!(
            model != Family::Mixture || sizes[0] <= 65_535,
            Options,
            "a mixture can have at most 65535 components"
        );
    }
    require!(options.hidden_units.is_none() || model == Family::Rbm, Options, "--hidden-units is only for --model rbm");
    let stacked = matches!(model, Family::Dbm | Family::Dbn | Family::Autoencoder);
    for (flag, given, suits, whose) in [
        (
            "pretraining-epochs",
            options.pretraining_epochs.is_some(),
            stacked && options.pretraining != Some(Pretraining::None),
            "a pretrained dbm, dbn or autoencoder",
        ),
        ("pretraining", options.pretraining.is_some(), model == Family::Dbm, "--model dbm"),
        ("mean-field", options.mean_field.is_some(), model == Family::Dbm, "--model dbm"),
        (
            "samples",
            options.samples.is_some(),
            matches!(model, Family::Dbn | Family::Helmholtz),
            "--model dbn and helmholtz",
        ),
        ("factors", options.factors.is_some(), model.is_third_order(), "--model gated, covariance and caption"),
        ("components", options.components.is_some(), model == Family::Covariance, "--model covariance"),
        ("joint", options.joint, model == Family::Gated, "--model gated"),
        ("lookback", options.lookback.is_some(), model == Family::Caption, "--model caption"),
        ("pathway", !options.pathway.is_empty(), stacked, "deep models of several inputs"),
        ("code", options.code.is_some(), model == Family::Autoencoder, "--model autoencoder"),
        (
            "l1b",
            options.l1b.is_some_and(|l1b| l1b > 0.0),
            !model.is_deep() && !model.is_third_order(),
            "pairwise models with at most one hidden layer",
        ),
        (
            "labels",
            labelled,
            matches!(model, Family::Dbm | Family::Dbn),
            "the label unit of a dbm or dbn. For a classifier, train without it (--column NAME=ignore leaves a column out) and use `finetune --labels`",
        ),
    ] {
        require!(suits || !given, Options, "--{flag} is only for {whose}");
    }
    let chained = options.sampler.is_some() || options.sweeps.is_some() || options.chains.is_some();
    require!(
        !chained || !matches!(model, Family::Autoencoder | Family::Helmholtz),
        Options,
        "this kind of model has no chains to set; leave out --sampler, --sweeps and --chains"
    );
    let binary =
        (model == Family::Rbm || stacked) && !options.hidden_units.is_some_and(|units| Units::from(units).is_real());
    require!(options.sparsity.is_none() || binary, Options, "--sparsity needs binary or spin hidden units; try --l1b");
    let pseudo = options.objective == Some(Objective::Pseudo);
    let tempered = options.sampler.is_some_and(|sampler| !matches!(sampler, Sampler::Cd | Sampler::Pcd));
    let samples = !pseudo && matches!(model, Family::Rbm | Family::Visible | Family::Dbm | Family::Dbn);
    require!(
        !tempered || samples || model.is_third_order(),
        Options,
        "this kind of training draws no samples; leave out --sampler"
    );
    require!(!tempered || options.chains <= Some(20_000), Options, "a tempering sampler takes at most 20000 --chains");
    require!(!pseudo || model == Family::Visible, Options, "--objective pseudo is only for --model visible");
    require!(
        model != Family::Visible || discrete && rows.parts.len() == 1,
        Unsuitable,
        "a fully visible model needs columns that are all binary, or all categorical with equally many values; use --model rbm"
    );
    require!(
        model != Family::Mixture || discrete,
        Unsuitable,
        "a mixture needs binary or categorical columns; use --model rbm"
    );
    Ok(())
}
