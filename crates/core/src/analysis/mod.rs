//! What is learned from looking at a trained model.

pub mod diagnose;
pub mod inspect;
