//! The models that a device has kernels for.

use super::Family;
use crate::base::error::require;
use crate::units::Units;
use crate::{Device, Fitted, Result};

impl Device {
    /// Refuses a model that has no kernels there.
    pub(crate) fn admit(&self, family: Family, layers: impl IntoIterator<Item = (Units, bool)>) -> Result<()> {
        let lacks = |(units, visible): &(Units, bool)| match units {
            Units::Binary | Units::Spin => false,
            Units::Gaussian | Units::Categorical(_) => !visible,
            _ => true,
        };
        let lacking = match layers.into_iter().find(lacks) {
            _ if !matches!(family, Family::Rbm | Family::Dbm) => Some(format!("{family} models")),
            Some((Units::Categorical(_), _)) => Some("a label unit".into()),
            found => found.map(|(units, _)| format!("{} units", units.name())),
        };
        require!(
            self.is_cpu() || lacking.is_none(),
            Unsuitable,
            "the GPU has no kernels for {}, only for an rbm or dbm with binary hidden units and binary, Gaussian or \
             categorical visible ones; use --device cpu",
            lacking.unwrap_or_default()
        );
        Ok(())
    }

    pub(crate) fn admit_model(&self, model: &Fitted) -> Result<()> {
        let layers = model.machine.layers.iter().enumerate();
        self.admit(model.family(), layers.map(|(index, layer)| (layer.units, index < model.machine.visible)))
    }
}
