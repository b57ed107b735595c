//! The place of chains in a checkpoint.

use super::{Chains, chain_count};
use crate::Result;
use crate::base::Archive;
use crate::machine::Machine;
use crate::units::State;

impl Archive {
    /// Stores each layer's states in all the blocks as one tensor, so that a file does not depend on the threads.
    pub(crate) fn put_chains(&mut self, name: &str, machine: &Machine, blocks: &[Chains]) {
        for (index, layer) in machine.layers.iter().enumerate().filter(|_| chain_count(blocks) > 0) {
            let mut state = State::zeros(layer, chain_count(blocks));
            for chains in blocks {
                (0..chains.len()).for_each(|row| state.copy_row(chains.first + row, &chains.states[index], row));
            }
            self.put_state(&format!("{name}.{index}"), &state);
        }
    }

    pub(crate) fn fill_chains(&self, name: &str, machine: &Machine, blocks: &mut [Chains]) -> Result<()> {
        let count = chain_count(blocks);
        for (index, layer) in machine.layers.iter().enumerate().filter(|_| count > 0) {
            let mut state = State::zeros(layer, count);
            self.fill_state(&format!("{name}.{index}"), &mut state)?;
            for chains in &mut *blocks {
                (0..chains.len()).for_each(|row| chains.states[index].copy_row(row, &state, chains.first + row));
                chains.moved();
            }
        }
        Ok(())
    }

    /// Words are left out: they are drawn afresh from the hidden units before each use.
    pub(crate) fn put_state(&mut self, name: &str, state: &State) {
        match state {
            State::Bits(bits) => self.put_bits(name, bits),
            State::Reals(reals) => self.put_matrix(name, reals),
            State::Words(_) => {}
        }
    }

    /// Reads a state over one of the same shape.
    pub(crate) fn fill_state(&self, name: &str, state: &mut State) -> Result<()> {
        match state {
            State::Bits(bits) => self.fill_bits(name, bits),
            State::Reals(reals) => self.fill_matrix(name, reals),
            State::Words(_) => Ok(()),
        }
    }
}
