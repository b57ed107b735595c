//! The core's batch operations as wgpu compute shaders. Internal: use the `harmonium` crate.

mod accelerator;
mod adapter;
mod encoder;
mod fetch;
mod flags;
mod matrix;
mod queue;
mod shader;
mod step;
mod visit;

pub use adapter::DeviceName;
pub use queue::Limits;

use harmonium_core::{Device, Error, Result};

/// Opens a device. Plain `gpu` gives the processes of one machine its cards in turn, by their `local_rank`.
pub fn open(name: DeviceName, local_rank: usize, limits: Limits) -> Result<Device> {
    if name == DeviceName::Cpu {
        return Ok(Device::default());
    }
    let queue = adapter::choose(name, local_rank).and_then(|adapter| queue::Queue::open(&adapter, limits));
    let queue = queue.map_err(|cause| Error::Unsuitable(format!("no GPU could be opened: {cause}")))?;
    Ok(Device::new(accelerator::Gpu(queue.into())))
}
