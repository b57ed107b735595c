//! From a user's options to the stages of a run.

use super::{
    Code, Family, FinetuneOptions, Model, RECIPES, StagePlan, Task, TrainOptions, plan_classifier, plan_reconstruction,
};
use crate::base::require;
use crate::learn::{Inputs, Objective, Sampler, Settings};
use crate::units::{HIDDEN_UNITS, Layer, Units};
use crate::{Error, Result};
use itertools::Itertools;

/// What a family plans its stages for.
pub(crate) struct Request<'a> {
    pub family: Family,
    pub options: &'a TrainOptions,
    /// The model that training starts from. Only the last stage then runs, unless it is the first layer of a deeper one.
    pub init: Option<&'a Model>,
    /// All the rows, followed by those of each input and by the rows that have every input.
    pub views: &'a [Inputs<'a>],
    /// Whether the rows are pictures, over which hidden units start sparse.
    pub are_pictures: bool,
    /// Whether the rows are whitened pictures, which have defaults of their own.
    pub whitened_pictures: bool,
    pub is_alignment: bool,
    /// Whether all the rows are at hand, and not in pages or chunks.
    pub is_whole: bool,
    /// Whether there are held-out rows that no model of the run has seen, and an end to the run.
    pub can_compare: bool,
    /// The settings that the starting model was last trained with, if they are known.
    pub init_settings: Option<&'a Settings>,
}

impl Request<'_> {
    pub fn task(&self) -> Task {
        let view = &self.views[0];
        let ordered = view.sites.iter().flatten().any(|site| site.basis.is_some());
        Task {
            is_labelled: view.classes.is_some(),
            ordered,
            is_alignment: self.is_alignment,
            ..Task::new(self.family, &view.rows, view.count())
        }
    }

    /// The starting model's L1b penalty, if it had one.
    pub fn init_l1b(&self) -> Option<f64> {
        self.init_settings.map(|settings| settings.l1b).filter(|&l1b| l1b > 0.0)
    }

    /// Whether the first layer is a given RBM, which needs no pretraining.
    pub fn grows(&self) -> bool {
        self.init.is_some_and(|model| model.family() != self.family)
    }

    pub fn stages(&self) -> Result<Vec<StagePlan>> {
        let Inputs { rows, labels, modalities, classes, device, .. } = &self.views[0];
        self.options.check()?;
        require!(
            labels.is_none_or(|labels| labels.several.is_none() && modalities.is_empty()),
            Options,
            "a label unit takes one input and one label a row; train without --labels, and use `finetune --labels`"
        );
        require!(
            !self.grows() || modalities.is_empty(),
            Options,
            "a deep model of several inputs has pathways of its own, and cannot grow from an RBM; leave out --init"
        );
        self.refuse_foreign_options()?;
        // Many sharp real features would leave no hidden unit free to heed the other inputs.
        let is_wide = self.views.len() > 1 && rows.parts.iter().any(|part| part.units.is_real() && part.columns >= 100);
        let options =
            &TrainOptions { least_sigma: self.options.least_sigma.or(is_wide.then_some(0.7)), ..self.options.clone() };
        let stages = (self.family.recipe().plan)(&Request { options, ..*self })?;
        let last = &stages[stages.len() - 1];
        require!(
            options.pathway.is_empty() || !last.pathways.is_empty(),
            Options,
            "--pathway is only for deep models of several inputs"
        );
        let hidden =
            Vec::from_iter([last.hidden_units.into()].into_iter().chain(classes.map(|_| Units::Categorical(2))));
        self.family.admit(device, &Vec::from_iter(rows.parts.iter().map(|part| part.units)), &hidden).map(|()| stages)
    }

    /// Refuses options that belong to other families.
    fn refuse_foreign_options(&self) -> Result<()> {
        let Request { family, options, .. } = *self;
        let mut given = options.given();
        given.retain(|&name| name != "l1b" || options.l1b > Some(0.0));
        given.retain(|&name| name != "objective" || options.objective == Some(Objective::Pseudo));
        for name in given {
            let takers =
                RECIPES.iter().filter(|pair| pair.1.takes.concat().contains(&name)).map(|pair| pair.0).collect_vec();
            let flag = name.replace('_', "-");
            let list = takers.iter().join(", ");
            require!(
                takers.is_empty() || takers.contains(&family),
                Options,
                "--{flag} is only for --model {list}; leave it out"
            );
        }
        require!(
            self.views[0].labels.is_none() || family.recipe().takes.concat().contains(&"labels"),
            Options,
            "--labels is only for the label unit of a dbm or dbn. For a classifier, train without it (--column NAME=ignore leaves a column out) and use `finetune --labels`"
        );
        require!(
            self.views[0].classes.is_none() || options.sampler != Some(Sampler::Grouped),
            Options,
            "--sampler grouped is not for a model with a label unit; leave it out"
        );
        let layers = &family.recipe().layers;
        if let Some(sizes) = options.hidden.as_ref().filter(|sizes| !layers.contains(&sizes.len())) {
            return Err(Error::Options(match (*layers.start(), *layers.end()) {
                (_, 0) => "this kind of model has no hidden units; leave out --hidden".into(),
                (_, 1) => "this kind of model has one hidden layer, so --hidden takes one number; for more, use --model dbm or dbn".into(),
                (2, _) if sizes.len() < 2 => format!("a {family} has two hidden layers or more, such as --hidden 500,1000"),
                (fewest, most) => format!("--hidden takes from {fewest} to {most} numbers for a {family} model"),
            }));
        }
        let is_tempered = options.sampler.is_some_and(Sampler::is_tempered);
        require!(
            !is_tempered || options.chains <= Some(20_000),
            Options,
            "a tempering sampler takes at most 20000 --chains"
        );
        Ok(())
    }
}

impl TrainOptions {
    /// The family that the options amount to, for data with or without several inputs and a first layer.
    pub(crate) fn family(&self, has_several_inputs: bool, has_first_layer: bool) -> Result<Family> {
        let is_flat = self.hidden.as_ref().is_some_and(|sizes| sizes.len() == 1);
        let is_dbn = self.model.is_none_or(|model| model == Family::Dbn);
        require!(!has_first_layer || is_dbn, Options, "--first-layer is only for --model dbn");
        let family = match self.model {
            Some(Family::Multimodal) | None if has_several_inputs => {
                if is_flat {
                    Family::Rbm
                } else {
                    Family::Dbm
                }
            }
            _ if has_first_layer => {
                if is_flat {
                    Family::Rbm
                } else {
                    Family::Dbn
                }
            }
            model => model.unwrap_or(Family::Rbm),
        };
        let example = "such as image=photos tags=tags.csv";
        require!(
            family != Family::Multimodal,
            Options,
            "a multimodal model takes NAME=DATA for each of its inputs, {example}"
        );
        Ok(family)
    }

    /// Whether a run may choose between Adam and SGD.
    pub(crate) fn leaves_optimiser_open(&self) -> bool {
        self.optimizer.is_none() && self.learning_rate.is_none() && self.momentum.is_none()
    }

    /// The deep family that is asked for above the model that training starts from, if that is an RBM.
    pub(crate) fn family_above(&self, model: &Model) -> Option<Family> {
        self.model.filter(|asked| model.family() == Family::Rbm && [Family::Dbm, Family::Dbn].contains(asked))
    }

    /// The options of a deep model whose first layer is this RBM.
    pub(crate) fn above(&self, rbm: &Model) -> Result<TrainOptions> {
        let Layer { units, columns: size, .. } = rbm.hidden_layers()[0];
        let hidden = self.hidden.clone().unwrap_or(vec![size; 2]);
        require!(units == Units::Binary, Unsuitable, "a deep model grows only from an RBM with binary hidden units");
        require!(
            hidden.first() == Some(&size),
            Options,
            "the RBM of --init is the first layer, so --hidden must begin with its {size} units, such as {size},{size}"
        );
        let pretrains = self.model == Some(Family::Dbn);
        let has_epochs = |each: &Vec<usize>| pretrains && each.len() == 1;
        require!(
            self.pretraining.is_none() && self.pretraining_epochs.as_ref().is_none_or(has_epochs),
            Options,
            "the RBM of --init stands for the first layer's pretraining; only a dbn takes one number of --pretraining-epochs, for \
             its other layers"
        );
        Ok(TrainOptions { hidden: Some(hidden), ..self.clone() })
    }

    /// The options, with the architecture of the model that training starts from.
    pub(crate) fn with_architecture_of(&self, model: &Model) -> Result<TrainOptions> {
        let family = model.family();
        let own_units = model.hidden_layers().first().filter(|_| family == Family::Rbm).map(|layer| layer.units);
        let found = TrainOptions {
            hidden: Some(model.hidden_sizes()).filter(|sizes| !sizes.is_empty()),
            hidden_units: HIDDEN_UNITS.iter().find(|pair| Some(pair.1) == own_units).map(|pair| pair.0),
            code: model.code(),
            ..self.clone()
        };
        let fixed = ["pathway", "factors", "lookback", "components", "joint", "pretraining", "pretraining_epochs"];
        let agrees = self.model.is_none_or(|asked| asked == family || asked == family.of_several_inputs())
            && (self.hidden.is_none() || self.hidden == found.hidden)
            && (self.hidden_units.is_none() || self.hidden_units == found.hidden_units)
            && (self.code.is_none() || self.code == found.code)
            && !self.given().iter().any(|name| fixed.contains(name));
        require!(
            agrees,
            Options,
            "--init takes the architecture from its model; leave out --model, --hidden, --code, any pretraining and the like"
        );
        Ok(found)
    }
}

impl FinetuneOptions {
    /// The one stage that makes a classifier of a model or, without labels, an autoencoder.
    pub(crate) fn stage(&self, model: &Model, inputs: &Inputs, are_pictures: bool) -> Result<StagePlan> {
        self.check()?;
        let task =
            Task::new(model.tiers()?.family(), &inputs.rows, inputs.training.len()).with_hidden(model.hidden_sizes());
        if inputs.labels.is_some() {
            require!(self.code.is_none(), Options, "--code is for an autoencoder; leave out --labels");
            return plan_classifier(model, &task, self, inputs, are_pictures);
        }
        require!(
            self.dropout.or(self.input_dropout).or(self.adversarial).is_none() && !self.random_start,
            Options,
            "--dropout, --input-dropout, --adversarial and --random-start are for a classifier, which needs --labels"
        );
        let code = self.code.or(model.code()).unwrap_or(Code::Real);
        let is_binary = model.hidden_layers().last().is_some_and(|top| top.units == Units::Binary);
        require!(is_binary || code == Code::Real, Options, "a binary code needs a model whose top units are binary");
        plan_reconstruction(&Task { family: Family::Autoencoder, code: Some(code), ..task }, &self.shared())
    }
}
