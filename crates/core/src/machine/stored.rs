//! A machine's place in an archive.

use super::Machine;
use crate::Result;
use crate::base::Archive;

impl Archive {
    /// Stores a machine's parameters under names that begin with `prefix`.
    pub(crate) fn put_machine(&mut self, prefix: &str, machine: &Machine) {
        names(prefix, machine).zip(machine.matrices()).for_each(|(name, matrix)| self.put_matrix(&name, matrix));
    }

    /// Reads a machine that has the shape of `like`.
    pub(crate) fn machine(&self, prefix: &str, like: &Machine) -> Result<Machine> {
        let mut machine = like.clone();
        names(prefix, like).zip(machine.matrices_mut()).try_for_each(|(name, cells)| self.fill_matrix(&name, cells))?;
        machine.check_parameters()?;
        Ok(machine)
    }
}

/// The tensors of a machine, in the order of [`Machine::matrices`].
fn names<'a>(prefix: &'a str, machine: &Machine) -> impl Iterator<Item = String> + use<'a> {
    let layers = (0..machine.layers.len()).map(move |index| format!("{prefix}layer.{index}"));
    layers.chain((0..machine.couplings.len()).map(move |index| format!("{prefix}coupling.{index}")))
}
