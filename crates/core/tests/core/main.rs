//! The core against an independent reference. The first four modules serve the others, which are tests.

mod check;
mod deep_oracle;
mod models;
mod oracle;

mod archive;
mod cluster;
mod contrast;
mod copies;
mod deep_estimators;
mod deep_training;
mod deep_values;
mod determinism;
mod diagnostics;
mod estimators;
mod factor_analysis;
mod gaussian;
mod gpu;
mod gradients;
mod groups;
mod guard;
mod inference;
mod known_values;
mod multimodal;
mod plain;
mod pseudo;
mod sampling;
mod statistics;
mod steps;
mod tempering;
mod third_order;
mod training;
mod units;
mod watching;
