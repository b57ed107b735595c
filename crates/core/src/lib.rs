//! Internal to `harmonium`.

pub mod rows;
pub mod units;
