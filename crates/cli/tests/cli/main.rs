//! The command as users run it.

mod folder;

mod defaults;
mod modes;
mod recipes;
mod reference;
mod scoring;
mod tables;
mod training;
mod views;
