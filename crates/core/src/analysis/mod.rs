//! Analyses of a trained model: its filters, contacts and mutation scores, and diagnostics of its samples.

pub mod diagnose;
pub mod inspect;
