//! Checks that an array fits in memory before it is allocated.

use super::{Result, require};
use std::sync::LazyLock;
use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

/// The bytes that the machine has, or fewer if this process's container or batch job allows fewer.
static INSTALLED: LazyLock<u64> = LazyLock::new(|| installed().unwrap_or(1 << 40));

fn installed() -> Option<u64> {
    let mut system = System::new().ok()?;
    let own = sysinfo::get_current_pid().ok()?;
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let details = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, details);
    // The system's own limits are those of the root control group, and a scheduler puts its jobs in groups below that.
    let limits = system.process(own).and_then(|process| process.cgroup_limits());
    Some(limits.map_or(system.total_memory(), |limits| limits.total_memory))
}

/// Returns a phrase for an error message, "would take ...", if this many more bytes cannot be allocated.
pub fn shortage(bytes: f64) -> Option<String> {
    let size =
        |bytes: f64| if bytes < 1e9 { format!("{:.0} MB", bytes / 1e6) } else { format!("{:.1} GB", bytes / 1e9) };
    // A reservation touches no page, so it is cheap, but it fails as an allocation would under `ulimit`.
    let granted = |bytes: f64| std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(bytes as usize).is_ok();
    if bytes < 5e7 || bytes <= *INSTALLED as f64 && granted(bytes) {
        return None;
    }
    let room = (0..200).map(|step| *INSTALLED as f64 * 0.95f64.powi(step)).find(|&room| room < bytes && granted(room));
    Some(format!("would take {}, and there is room for {}", size(bytes), size(room.unwrap_or(0.0))))
}

/// Refuses a job whose arrays would hold this many floats.
pub(crate) fn check_memory(floats: f64, what: &str, remedy: &str) -> Result<()> {
    let shortage = shortage(4.0 * floats);
    require!(shortage.is_none(), Unsuitable, "{what} {}; {remedy}", shortage.unwrap_or_default());
    Ok(())
}
