//! The core against an independent reference. `oracle`, `models` and `check` serve the other modules, which are tests.

mod check;
mod models;
mod oracle;

mod archive;
mod determinism;
mod diagnostics;
mod estimators;
mod gradients;
mod inference;
mod known_values;
mod plain;
mod sampling;
mod statistics;
mod tempering;
mod training;
mod units;
mod watching;
