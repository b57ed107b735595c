//! The families of models by name, and how each is trained.

use super::{Model, Request, StagePlan};
use crate::Result;
use crate::base::choice;
use crate::learn::Inputs;
use harmonium_kernels::Key;
use std::ops::RangeInclusive;

choice! {
    /// A kind of model.
    Family {
        /// A restricted Boltzmann machine
        Rbm,
        /// Independent columns, the baseline
        Independent,
        /// A fully visible Boltzmann machine or Potts model
        Visible,
        /// A mixture of independent components, fitted by EM
        Mixture,
        /// A deep Boltzmann machine
        Dbm,
        /// A deep belief network: directed layers under an RBM
        Dbn,
        /// A deep autoencoder, which gives codes and has no likelihood
        Autoencoder,
        /// A Helmholtz machine: directed layers, trained by wake-sleep
        Helmholtz,
        /// A deep Boltzmann machine with a pathway for each input, NAME=DATA, under one joint layer
        Multimodal,
        /// A gated RBM of the changes from x=DATA to y=DATA
        Gated,
        /// A covariance RBM or mcRBM of real rows, such as patches
        Covariance,
        /// A language model of text=TABLE, gated by image=DATA
        Caption,
    }
}

/// How a family's parameters are found.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fitting {
    Counting,
    ExpectationMaximisation,
    Gradient,
}

/// All that training needs to know of a family before it has a model.
pub(crate) struct Recipe {
    pub fitting: Fitting,
    /// How many numbers `--hidden` takes.
    pub layers: RangeInclusive<usize>,
    /// The options that it takes, of those that not every family does.
    pub takes: &'static [&'static [&'static str]],
    /// Whether its energy joins units in pairs only. Several inputs are then alike to it, and its weight decay is a prior.
    pub is_pairwise: bool,
    pub is_centred: bool,
    pub runs_on_gpu: bool,
    /// The part of a row on which its likelihood is conditional.
    pub given_part: Option<usize>,
    pub plan: fn(&Request) -> Result<Vec<StagePlan>>,
    /// The model with which its last stage begins, if no other model comes before.
    pub untrained: fn(&StagePlan, &Inputs, Key) -> Result<Model>,
}

/// The options of a family that has Markov chains.
pub(crate) const CHAIN_OPTIONS: &[&str] = &["sampler", "sweeps", "chains"];

pub(crate) const RECIPES: &[(Family, &Recipe)] = &[
    (Family::Rbm, &super::rbm::RECIPE),
    (Family::Independent, &super::independent::RECIPE),
    (Family::Visible, &super::visible::RECIPE),
    (Family::Mixture, &super::mixture::RECIPE),
    (Family::Dbm, &super::dbm::RECIPE),
    (Family::Dbn, &super::dbn::RECIPE),
    (Family::Autoencoder, &super::autoencoder::RECIPE),
    (Family::Helmholtz, &super::helmholtz::RECIPE),
    (Family::Gated, &super::gated::RECIPE),
    (Family::Covariance, &super::covariance::RECIPE),
    (Family::Caption, &super::caption::RECIPE),
];

impl Family {
    /// A multimodal model is an RBM or a DBM of several inputs, and has no recipe of its own.
    pub(crate) fn recipe(self) -> &'static Recipe {
        RECIPES.iter().find(|pair| pair.0 == self).map_or(&super::rbm::RECIPE, |pair| pair.1)
    }

    /// Whether its chains are annealed from the data's groups.
    pub(crate) fn has_groups(self) -> bool {
        self.recipe().is_pairwise && self.recipe().takes.contains(&CHAIN_OPTIONS)
    }

    /// The name that a model of this family has when it reads several inputs.
    #[doc(hidden)]
    pub fn of_several_inputs(self) -> Family {
        if matches!(self, Family::Rbm | Family::Dbm) { Family::Multimodal } else { self }
    }

    /// The part of a row on which its likelihood is conditional.
    #[doc(hidden)]
    pub fn given_part(self) -> Option<usize> {
        self.recipe().given_part
    }
}
