//! Where weights and chains live. An [`engine::Engine`] holds a machine's weights in the forms that the CPU's kernels read, or
//! else on a device with memory of its own, whose [`Backend`] chains and steps then call in place of the kernels.

pub mod engine;
pub(crate) mod mirror;
mod operations;
pub(crate) mod weights;

pub use mirror::Pending;
pub(crate) use mirror::States;
pub(crate) use operations::fill;
pub use operations::{
    Backend, Draw, Ends, Factor, Form, Later, Link, NO_ROW, PANEL, Remote, Respond, Setting, Source, Step, TOTAL_UNITS,
    Visit, Weigh, statistics, vectors,
};
pub use weights::Weights;

use crate::units::layer::Layer;
use crate::{Error, Result};
use std::fmt;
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

    /// The most rows of these layers that the device is given at once.
    pub(crate) fn most_rows(&self, layers: &[Layer]) -> usize {
        let cells = self.0.as_ref().map_or(usize::MAX, |backend| backend.most_cells()).min(1 << 28);
        (cells / layers.iter().map(|layer| layer.bias().len()).sum::<usize>()).max(1)
    }

    /// The result of some work, unless the device failed during it.
    pub(crate) fn unless_failed<T>(&self, result: Result<T>) -> Result<T> {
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
