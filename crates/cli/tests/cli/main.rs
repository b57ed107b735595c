//! The command as users run it.

mod folder;

mod deep;
mod defaults;
mod fetch;
mod inputs;
mod labels;
mod modes;
mod outputs;
mod recipes;
mod reference;
mod scoring;
mod tables;
mod training;
mod views;
mod warnings;
