//! Everything beyond the model that a run needs to go on exactly. Random streams are keyed by the update, so they need
//! no saving.

use super::Trainer;
use crate::archive::Archive;
use crate::engine::Engine;
use crate::error::require;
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

    /// Adds the trainer's own state to an archive of [`Trainer::model`] and [`Trainer::record`].
    pub fn store(&mut self, archive: &mut Archive) {
        self.matrices().for_each(|(name, matrix)| archive.put_matrix(&name, matrix));
        let machine = self.engine.machine();
        archive.put_chains("trainer.chains", machine, &self.phases.negative.blocks);
        (0..)
            .zip(&self.phases.fills)
            .for_each(|(index, state)| archive.put_state(&format!("trainer.fills.{index}"), state));
        self.stirring.iter().for_each(|stirring| stirring.store(archive, machine));
        self.monitor.iter().for_each(|monitor| monitor.store(archive));
    }

    /// Goes on from a checkpoint of the same run.
    pub fn restore(&mut self, record: super::Record, archive: &Archive) -> Result<()> {
        self.check_same_run(&record)?;
        let model = Fitted::restore(archive)?;
        let machine = &model.machine;
        let shapes = |machine: &crate::machine::Machine| {
            machine.layers.iter().map(|layer| (layer.units, layer.columns)).collect::<Vec<_>>()
        };
        let fits = shapes(machine) == shapes(self.engine.machine()) && machine.family() == self.settings.model;
        require!(fits && record.updates <= self.total, Damaged, "its model does not match its settings");
        self.engine = Engine::for_training(machine.clone(), self.engine.isa);
        self.matrices().try_for_each(|(name, matrix)| archive.fill_matrix(&name, matrix))?;
        archive.fill_chains("trainer.chains", machine, &mut self.phases.negative.blocks)?;
        for (index, state) in self.phases.fills.iter_mut().enumerate() {
            archive.fill_state(&format!("trainer.fills.{index}"), state)?;
        }
        if let Some(stirring) = &mut self.stirring {
            stirring.restore(archive, &model, &self.engine, &self.phases.negative.blocks)?;
        }
        let has_best = self.validates && super::monitor::best(&record.curve).is_some();
        self.monitor.iter_mut().try_for_each(|monitor| monitor.restore(archive, &model, has_best))?;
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
