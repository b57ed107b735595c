//! The core's batch operations as wgpu compute shaders. Internal: use the `harmonium` crate.

mod bands;
mod kernels;
mod queue;

use harmonium_core::{Device, Error, Result};

/// The most capable adapter that there is. No buffer will hold more than `most_bytes`, or than the adapter allows.
pub fn open(most_bytes: u64) -> Result<Device> {
    let queue = queue::Queue::open(most_bytes).map_err(|cause| {
        Error::Unsuitable(format!(
            "no GPU could be opened ({cause}); install a Vulkan, Metal or DirectX 12 driver, or use --device cpu"
        ))
    })?;
    Ok(Device::new(kernels::Gpu(queue.into())))
}
