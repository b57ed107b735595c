//! The choice of a back end, and the sizes of work that suit it.

use super::{Accelerator, Chains, blocks, largest_block};
use crate::base::require;
use crate::machine::Machine;
use crate::units::{Layer, Units};
use crate::{Error, Result};
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// Where a call computes. The default is the CPU.
#[derive(Clone, Default)]
pub struct Device(pub(crate) Option<Arc<dyn Accelerator>>);

impl Device {
    #[doc(hidden)]
    pub fn new(accelerator: impl Accelerator + 'static) -> Device {
        Device(Some(Arc::new(accelerator)))
    }

    #[doc(hidden)]
    pub fn is_cpu(&self) -> bool {
        self.0.is_none()
    }

    /// The threads that can share the work of one update. A card takes all its work from one.
    pub(crate) fn threads(&self) -> usize {
        if self.is_cpu() { rayon::current_num_threads() } else { 1 }
    }

    /// Blocks that cover these chains. A card takes all of them in one.
    pub(crate) fn blocks(&self, machine: &Machine, chains: Range<usize>) -> Vec<Chains> {
        match self.is_cpu() || chains.is_empty() {
            true => blocks(machine, chains),
            false => vec![Chains::new(machine, chains.start, chains.len())],
        }
    }

    /// The number of chains that keep it busy.
    pub(crate) fn chains_at_once(&self, machine: &Machine) -> usize {
        if self.is_cpu() {
            largest_block(machine) * self.threads()
        } else {
            self.most_rows(&machine.layers).min(1 << 17)
        }
    }

    /// Refuses layers for which it has no kernels.
    pub(crate) fn admit(&self, visible: &[Units], hidden: &[Units]) -> Result<()> {
        let lacks_visible = visible.iter().find(|units| **units == Units::Counts);
        match lacks_visible.or(hidden.iter().find(|units| !matches!(units, Units::Binary | Units::Spin))) {
            Some(Units::Categorical(_)) => self.refuse("a label unit"),
            Some(units) => self.refuse(&format!("{} units", units.name())),
            None => Ok(()),
        }
    }

    /// Refuses something that runs only on the CPU.
    pub(crate) fn refuse(&self, what: &str) -> Result<()> {
        require!(
            self.is_cpu(),
            Unsuitable,
            "the GPU has no kernels for {what}, only for an rbm or dbm with binary hidden units and binary, Gaussian or \
             categorical visible ones; use --device cpu"
        );
        Ok(())
    }

    /// The most rows of these layers that the device is given at once.
    pub(crate) fn most_rows(&self, layers: &[Layer]) -> usize {
        let cells = self.0.as_ref().map_or(usize::MAX, |accelerator| accelerator.most_cells()).min(1 << 28);
        (cells / layers.iter().map(|layer| layer.bias().len()).sum::<usize>()).max(1)
    }

    /// The result of some work, unless the device failed during it.
    pub(crate) fn unless_failed<T>(&self, result: Result<T>) -> Result<T> {
        let Some(fault) = self.0.as_ref().and_then(|accelerator| accelerator.fault()) else { return result };
        Err(Error::Unsuitable(format!("the GPU failed ({fault}); use fewer --chains, a smaller model or --device cpu")))
    }
}

/// Its name.
impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0.as_ref().map_or("cpu", |accelerator| accelerator.name()))
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Device) -> bool {
        self.is_cpu() == other.is_cpu()
    }
}
