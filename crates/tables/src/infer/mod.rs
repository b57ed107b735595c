//! Questions about rows: their missing values, their likelihood, and new rows that meet conditions.

mod belief;
mod denoise;
mod plan;
mod questions;
mod sampling;
mod witness;

pub use belief::Belief;
pub use sampling::{Condition, Test};

use crate::coding::Coding;
use crate::frame::Frame;
use harmonium_core::infer::{InferOptions, Known, survey};
use harmonium_core::{Model, Result, Run};
use witness::{Finding, Purpose, RowWitness};

/// The chains of a row, and their sweeps, unless the options give others.
const CHAINS: usize = 8;
const SWEEPS: usize = 120;

/// A machine with the coding of its rows.
#[derive(Clone, Copy)]
pub struct Engine<'a> {
    pub coding: &'a Coding,
    pub model: &'a Model,
    pub options: &'a InferOptions,
    pub run: Run<'a>,
}

impl Engine<'_> {
    fn effort(&self, purpose: &str) -> InferOptions {
        let mut options = self.options.clone();
        options.chains.get_or_insert(CHAINS);
        options.sweeps.get_or_insert(SWEEPS);
        options.seed = harmonium_core::Key::new(options.seed).named(purpose).below(usize::MAX) as u64;
        options
    }

    /// Infers the missing values of each row, and keeps what `conclude` makes of them and of the row's number.
    fn infer<T: Send>(
        &self,
        frame: &Frame,
        purpose: Purpose,
        options: &InferOptions,
        conclude: impl Fn(usize, Finding) -> T + Sync,
    ) -> Result<Vec<T>> {
        if frame.is_empty() {
            return Ok(Vec::new());
        }
        let conclude = &conclude;
        let tightness = plan::Tightness::of(self.coding);
        let begin = |row: usize| {
            RowWitness::new(self.coding, &tightness, self.coding.inward(frame.row(row)), purpose, move |found| {
                conclude(row, found)
            })
        };
        survey(self.model.conditional()?, Known::Cells(&self.coding.encode(frame).0), options, self.run, begin)
    }
}
