//! The families of models: what each holds besides a machine, and how it is stored.

pub mod deep;
mod family;
pub(crate) mod fitted;
mod on_device;
mod storage;
pub mod three_way;

pub use family::{Code, Family};
