//! Everything beyond the model that a run needs to go on exactly. Random streams are keyed by the update, so they need
//! no saving.

use super::{Inputs, Reads, Record, Trainer};
use crate::archive::Archive;
use crate::error::require;
use crate::{Fitted, Result};

impl Trainer<'_> {
    /// Adds the trainer's own state to an archive of [`Trainer::model`] and [`Trainer::record`]. All ranks must call
    /// it, and each gets the chains of all. Those of the others stand under `rank.N.`.
    pub fn store(&mut self, archive: &mut Archive) {
        let (mut own, cluster) = (Archive::default(), &self.views[0].cluster);
        self.work.store([archive, &mut own]);
        if cluster.size() > 1 {
            for (rank, bytes) in cluster.each(&own.to_bytes()).iter().enumerate().skip(1) {
                let theirs = Archive::from_bytes(bytes).expect("another rank just made it");
                archive.extend(theirs.renamed(|name| Some(format!("rank.{rank}.{name}"))));
            }
            archive.put_field("ranks", &cluster.size());
        }
        archive.extend(own);
        let own = matches!(self.stages[self.stage].reads, Reads::Input(_)).then(|| self.own_model());
        for (k, pathway) in self.pathways.iter().chain(&own).enumerate() {
            pathway.store_as(&format!("trainer.pathway.{k}."), archive);
        }
        self.monitor.iter().for_each(|monitor| monitor.store(archive));
    }

    /// Goes on from a checkpoint of the same run, in a trainer that has not passed its stage.
    pub fn restore(&mut self, record: Record, archive: &Archive) -> Result<()> {
        // The run may have begun under another release's defaults.
        let mut asked = self.asked;
        for (own, old) in self.stages.iter_mut().rev().zip(record.stages().rev()) {
            let [rate, decay] = std::mem::take(&mut asked);
            (own.learning_rate, own.weight_decay) =
                (rate.unwrap_or(old.learning_rate), decay.unwrap_or(old.weight_decay));
        }
        self.check_same_run(&record)?;
        let (ranks, Inputs { cluster, device, .. }) = (archive.field("ranks").unwrap_or(1), &self.views[0]);
        let (cluster, device) = (cluster.clone(), device.clone());
        require!(ranks == cluster.size(), Unsuitable, "it has the chains of {ranks} rank(s); go on with as many");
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
        (self.update, self.curve) = (record.updates, record.curve);
        // The gaps that were stored are those of the last update's window.
        self.update.checked_sub(1).map(|last| self.reach(last)).transpose()?;
        let has_best = self.best().is_some();
        self.monitor.iter_mut().try_for_each(|monitor| monitor.restore(archive, &model, has_best))?;
        if cluster.leads() {
            return self.work.restore(archive, model, &device);
        }
        let (mut own, prefix) = (archive.renamed(|name| Some(name.into())), format!("rank.{}.", cluster.rank()));
        own.extend(archive.renamed(|name| name.strip_prefix(&prefix).map(String::from)));
        self.work.restore(&own, model, &device)
    }

    /// Refuses the record of a run with other data or settings, naming what differs.
    pub fn check_same_run(&self, record: &Record) -> Result<()> {
        let remedy = "give the original command, or leave out --resume to start afresh";
        require!(record.data == self.fingerprint, Unsuitable, "it was trained on other data; {remedy}");
        require!(
            record.other_inputs == self.other_inputs,
            Unsuitable,
            "it had other labels, or another --init, --valid or --window; {remedy}"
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
