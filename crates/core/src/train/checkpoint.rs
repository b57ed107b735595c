//! Everything beyond the model that a run needs to go on exactly. Random streams are keyed by the update, so they need
//! no saving.

use super::Trainer;
use crate::archive::Archive;
use crate::engine::Engine;
use crate::error::require;
use crate::state::State;
use crate::{Fitted, Result};
use harmonium_kernels::Matrix;

impl Trainer<'_> {
    fn matrices(&mut self) -> impl Iterator<Item = (String, &mut Matrix)> {
        let memory = &mut self.memory;
        let groups = [("means", &mut memory.means), ("layer", &mut memory.layers), ("coupling", &mut memory.couplings)];
        let named = groups.into_iter().flat_map(|(group, matrices)| {
            matrices.iter_mut().enumerate().map(move |(index, matrix)| (format!("trainer.{group}.{index}"), matrix))
        });
        named.filter(|(_, matrix)| matrix.rows() > 0)
    }

    /// The persistent chains of each layer, in one piece.
    fn chain_states(&self) -> Vec<State> {
        let join = |(index, layer)| {
            let mut state = State::zeros(layer, self.settings.chains);
            let places = self.phases.negative.places().enumerate();
            places.for_each(|(chain, (chains, row))| state.copy_row(chain, &chains.states[index], row));
            state
        };
        self.engine.machine().layers.iter().enumerate().filter(|_| self.settings.chains > 0).map(join).collect()
    }

    /// Adds the trainer's own state to an archive of [`Trainer::model`] and [`Trainer::record`].
    pub fn store(&mut self, archive: &mut Archive) {
        self.matrices().for_each(|(name, matrix)| archive.put_matrix(&name, matrix));
        for (group, states) in [("chains", &self.chain_states()), ("fills", &self.phases.fills)] {
            states
                .iter()
                .enumerate()
                .for_each(|(index, state)| archive.put_state(&format!("trainer.{group}.{index}"), state));
        }
    }

    /// Goes on from a checkpoint of the same run.
    pub fn restore(&mut self, record: super::Record, archive: &Archive) -> Result<()> {
        self.check_same_run(&record)?;
        let machine = Fitted::restore(archive)?.machine;
        let shapes = |machine: &crate::machine::Machine| {
            machine.layers.iter().map(|layer| (layer.units, layer.columns)).collect::<Vec<_>>()
        };
        let fits = shapes(&machine) == shapes(self.engine.machine()) && machine.family() == self.settings.model;
        require!(fits && record.updates <= self.total, Damaged, "its model does not match its settings");
        self.engine = Engine::for_training(machine, self.engine.isa);
        self.matrices().try_for_each(|(name, matrix)| archive.fill_matrix(&name, matrix))?;
        let mut states = self.chain_states();
        for (group, states) in [("chains", &mut states), ("fills", &mut self.phases.fills)] {
            states
                .iter_mut()
                .enumerate()
                .try_for_each(|(index, state)| archive.fill_state(&format!("trainer.{group}.{index}"), state))?;
        }
        for chains in &mut self.phases.negative.blocks {
            for (own, all) in chains.states.iter_mut().zip(&states) {
                (0..own.rows()).for_each(|row| own.copy_row(row, all, chains.first + row));
            }
            chains.moved();
        }
        (self.update, self.curve, self.order) = (record.updates, record.curve, Vec::new());
        Ok(())
    }

    /// Refuses the record of a run with other data or settings, naming what differs.
    pub fn check_same_run(&self, record: &super::Record) -> Result<()> {
        let remedy = "give the original command, or leave out --resume to start afresh";
        require!(record.data == self.fingerprint, Unsuitable, "it was trained on other data; {remedy}");
        require!(record.other_inputs == self.other_inputs, Unsuitable, "it had another --init or --valid; {remedy}");
        let [old, new] = [&record.settings, &self.settings].map(|settings| serde_json::json!(settings));
        for (name, value) in new.as_object().into_iter().flatten() {
            require!(
                old[name] == *value,
                Unsuitable,
                "it was trained with {name} {}, not {value}; {remedy}",
                old[name]
            );
        }
        Ok(())
    }
}
