//! The command as users run it.

mod folder;

mod defaults;
mod reference;
mod scoring;
mod tables;
mod training;
mod views;
