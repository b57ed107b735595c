//! The context that every long computation is given.

use super::{Error, Observer, Result};
use harmonium_kernels::Isa;

/// The instruction set that a computation uses, and the observer that hears of its progress.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub isa: Isa,
    pub observer: &'a dyn Observer,
}

impl<'a> Run<'a> {
    pub fn new(observer: &'a dyn Observer) -> Result<Run<'a>> {
        Ok(Run { isa: isa()?, observer })
    }

    pub fn unobserved(isa: Isa) -> Run<'a> {
        Run { isa, observer: &() }
    }
}

/// The instruction set that `HARMONIUM_ISA` names, or else the fastest.
pub fn isa() -> Result<Isa> {
    Isa::from_env().map_err(|error| Error::Options(error.to_string()))
}
