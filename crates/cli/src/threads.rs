//! How many threads to use when the user names no number.

use std::num::NonZero;

/// The cores that this process may use, within a rank's `share` of its machine, unless that is 0.
///
/// joblib, Dask and batch scripts tell each of their workers its part of the machine through `OMP_NUM_THREADS`.
pub fn available(share: usize) -> usize {
    let cores = NonZero::new(share).or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZero::get);
    variable("RAYON_NUM_THREADS").or(variable("OMP_NUM_THREADS")).map_or(cores, |limit| limit.get().min(cores))
}

/// OpenMP takes a list for nested levels, of which the first counts here.
fn variable(name: &str) -> Option<NonZero<usize>> {
    std::env::var(name).ok()?.split(',').next()?.trim().parse().ok()
}
