//! Everything beyond the model that a run needs to go on exactly. Random streams are keyed by the update, so they need
//! no saving.

use super::{Reads, Record, Trainer};
use crate::archive::Archive;
use crate::error::require;
use crate::{Fitted, Result};

impl Trainer<'_> {
    /// Adds the trainer's own state to an archive of [`Trainer::model`] and [`Trainer::record`].
    pub fn store(&mut self, archive: &mut Archive) {
        self.work.store(archive);
        let own = matches!(self.stages[self.stage].reads, Reads::Input(_)).then(|| self.own_model());
        for (k, pathway) in self.pathways.iter().chain(&own).enumerate() {
            pathway.store_as(&format!("trainer.pathway.{k}."), archive);
        }
        self.monitor.iter().for_each(|monitor| monitor.store(archive));
    }

    /// Goes on from a checkpoint of the same run, in a trainer that has not passed its stage.
    pub fn restore(&mut self, record: Record, archive: &Archive) -> Result<()> {
        self.check_same_run(&record)?;
        let damaged = "its model does not match its settings";
        require!((self.stage..self.stages.len()).contains(&record.stage), Damaged, "{damaged}");
        while self.stage < record.stage {
            self.next_stage(self.work.model())?;
        }
        let pathway = |k: usize| Fitted::restore_as(&format!("trainer.pathway.{k}."), archive);
        for (k, own) in self.pathways.iter_mut().enumerate() {
            let stored = pathway(k)?;
            require!(stored.has_shape_of(own), Damaged, "{damaged}");
            *own = stored;
        }
        let model = match self.stages[self.stage].reads {
            Reads::Input(_) => pathway(self.pathways.len())?,
            _ => Fitted::restore(archive)?.upper().clone(),
        };
        let fits = model.has_shape_of(&self.work.model) && record.updates <= self.total();
        require!(fits && record.curve.is_sorted_by_key(|point| point.stage), Damaged, "{damaged}");
        (self.update, self.curve, self.order) = (record.updates, record.curve, Vec::new());
        let has_best = self.best().is_some();
        self.monitor.iter_mut().try_for_each(|monitor| monitor.restore(archive, &model, has_best))?;
        self.work.restore(archive, model)
    }

    /// Refuses the record of a run with other data or settings, naming what differs.
    pub fn check_same_run(&self, record: &Record) -> Result<()> {
        let remedy = "give the original command, or leave out --resume to start afresh";
        require!(record.data == self.fingerprint, Unsuitable, "it was trained on other data; {remedy}");
        require!(
            record.other_inputs == self.other_inputs,
            Unsuitable,
            "it had other labels, or another --init or --valid; {remedy}"
        );
        for pair in record.stages().rev().zip(self.stages.iter().rev()) {
            let [old, new] = [pair.0, pair.1].map(|settings| serde_json::json!(settings));
            for (name, value) in new.as_object().into_iter().flatten() {
                require!(
                    old[name] == *value,
                    Unsuitable,
                    "it was trained with {name} {}, not {value}; {remedy}",
                    old[name]
                );
            }
        }
        Ok(())
    }
}

impl Fitted {
    pub(super) fn has_shape_of(&self, other: &Fitted) -> bool {
        let shapes = |model: &Fitted| {
            let layers = model.graphs().flat_map(|graph| {
                graph.layers.iter().map(|layer| (graph.visible, graph.couplings.len(), layer.units, layer.columns))
            });
            (model.family(), layers.collect::<Vec<_>>())
        };
        shapes(self) == shapes(other)
    }
}
