//! The families of models, and which one a model belongs to.

use super::deep::Top;
use super::three_way::Design;
use crate::Fitted;
use crate::base::choice::choice;
use crate::machine::Machine;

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

impl Family {
    pub(crate) fn is_deep(self) -> bool {
        matches!(self, Family::Dbm | Family::Dbn | Family::Autoencoder | Family::Helmholtz)
    }

    #[doc(hidden)]
    pub fn is_third_order(self) -> bool {
        matches!(self, Family::Gated | Family::Covariance | Family::Caption)
    }
}

choice! {
    /// The values of an autoencoder's code.
    Code {
        /// Real numbers
        Real,
        /// Bits, for search by Hamming distance
        Binary,
    }
}

impl Machine {
    pub fn family(&self) -> Family {
        match self.hidden() {
            Some(_) if self.is_deep() => Family::Dbm,
            Some(_) if self.is_mixture() => Family::Mixture,
            Some(_) => Family::Rbm,
            None if self.is_lateral() => Family::Visible,
            None => Family::Independent,
        }
    }
}

impl Fitted {
    pub fn family(&self) -> Family {
        let own = self.design().map_or(self.machine.family(), Design::family);
        self.stack.as_ref().map_or(own, |stack| match stack.top {
            Top::Machine(_) => Family::Dbn,
            Top::Independent => Family::Helmholtz,
            Top::Code(_) => Family::Autoencoder,
        })
    }
}
