//! The command as users run it.

mod folder;

mod deep;
mod defaults;
mod fetch;
mod inputs;
mod labels;
mod modes;
mod numbers;
mod outputs;
mod recipes;
mod reference;
mod relations;
mod scoring;
mod tables;
mod training;
mod views;
mod warnings;
