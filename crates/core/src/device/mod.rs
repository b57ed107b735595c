//! Work on a device with memory of its own. The algorithms stay as they are: an [`Engine`](crate::engine::Engine) on a
//! device makes chains and steps call a [`Backend`] where they would call the CPU's kernels.

mod backend;
mod chains;
mod learning;
mod mirror;
mod weights;

pub use backend::{
    Backend, Draw, Ends, Factor, Form, Later, Link, NO_ROW, PANEL, Remote, Respond, Setting, Source, Step, TOTAL_UNITS,
    Visit, Weigh, statistics, vectors,
};
pub(crate) use chains::{RemoteRows, RowWeights, Stimulus};
use learning::Learning;
pub use mirror::Pending;
pub(crate) use mirror::States;
pub use weights::Weights;

use crate::chains::Chains;
use crate::error::require;
use crate::layer::Layer;
use crate::machine::Machine;
use crate::train::Family;
use crate::units::Units;
use crate::{Error, Fitted, Result};
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// Where a call computes. The default is the CPU.
#[derive(Clone, Default)]
pub struct Device(pub(crate) Option<Arc<dyn Backend>>);

impl Device {
    #[doc(hidden)]
    pub fn new(backend: impl Backend + 'static) -> Device {
        Device(Some(Arc::new(backend)))
    }

    #[doc(hidden)]
    pub fn is_cpu(&self) -> bool {
        self.0.is_none()
    }

    /// Blocks that cover these chains. A device takes all in one.
    pub(crate) fn blocks(&self, machine: &Machine, chains: Range<usize>) -> Vec<Chains> {
        match self.is_cpu() || chains.is_empty() {
            true => crate::population::blocks(machine, chains),
            false => vec![Chains::new(machine, chains.start, chains.len())],
        }
    }

    /// The most rows of these layers that the device is given at once.
    pub(crate) fn most_rows(&self, layers: &[Layer]) -> usize {
        let cells = self.0.as_ref().map_or(usize::MAX, |backend| backend.most_cells()).min(1 << 28);
        (cells / layers.iter().map(|layer| layer.bias().len()).sum::<usize>()).max(1)
    }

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

    /// The result of some work, unless the device failed during it.
    pub(crate) fn vouch<T>(&self, result: Result<T>) -> Result<T> {
        let Some(fault) = self.0.as_ref().and_then(|backend| backend.fault()) else { return result };
        Err(Error::Unsuitable(format!("the GPU failed ({fault}); use fewer --chains, a smaller model or --device cpu")))
    }
}

/// Its name.
impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0.as_ref().map_or("cpu", |backend| backend.name()))
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Device) -> bool {
        self.is_cpu() == other.is_cpu()
    }
}
