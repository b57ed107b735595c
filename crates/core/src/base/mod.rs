//! What every other layer uses: errors, limits, threads, ranks, the archive and plain numerical methods.

pub mod archive;
pub(crate) mod choice;
pub(crate) mod cluster;
pub(crate) mod error;
pub mod memory;
pub mod nearest;
pub mod observer;
pub(crate) mod parallel;
pub mod principal;
pub mod statistics;
