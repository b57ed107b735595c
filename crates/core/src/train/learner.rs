//! A machine in training: a positive phase, a negative phase and an optimiser.

use super::optimizer::{History, Rule};
use super::options::{Family, Objective, Sampler};
use super::phases::{Batch, Phases};
use super::settings::Settings;
use super::step::{self, Memory};
use super::stirring::Stirring;
use super::{Clock, confine, mixture};
use crate::archive::Archive;
use crate::chains::Chains;
use crate::engine::Engine;
use crate::infer::{InferOptions, hidden_means, settle};
use crate::inspect::column_means;
use crate::layer::Layer;
use crate::machine::{Machine, Side};
use crate::rows::Rows;
use crate::{Fitted, Result};
use harmonium_kernels::{Isa, Key, Matrix};
use rayon::prelude::*;

pub struct Learner {
    pub engine: Engine,
    pub phases: Phases,
    pub stirring: Option<Stirring>,
    memory: Memory,
    /// The quantiles of the documents' lengths.
    lengths: Vec<f32>,
}

impl Learner {
    /// Gives the chains and the hidden offsets their first values. `own` are the rows and the numbers of those to
    /// train on, if the machine reads them itself. A `trained` machine's chains are annealed to it.
    pub fn new(
        model: &Fitted,
        trained: bool,
        settings: &Settings,
        own: Option<(&Rows, &[usize])>,
        isa: Isa,
        key: Key,
    ) -> Result<Learner> {
        let (machine, base, start) = (&model.machine, &model.base, key.named("start"));
        // Threads cost more than they save on an update of a few microseconds.
        let work =
            (machine.weight_count() + 50 * machine.size()) * (settings.batch + settings.chains * settings.sweeps);
        let mut phases =
            Phases::new(machine, settings, rayon::current_num_threads().min(work / 2_000_000).clamp(1, 16));
        let as_row = |layer: &Layer, means: Vec<f32>| Matrix::from_fn(1, layer.size(), |_, unit| means[unit]);
        let means = model.path().start.iter().map(|layer| as_row(layer, layer.means(isa))).collect();
        let mut memory = Memory { means, history: History::new(settings.optimizer, machine) };
        let mut engine = Engine::for_training(machine.clone(), isa);
        if let Some((rows, training)) = own.filter(|_| settings.model == Family::Mixture) {
            mixture::empty_sums(machine, &mut memory);
            if !trained {
                mixture::initialise(&mut engine, rows, training, base, &mut memory, start);
            }
        }
        let path = crate::level::Path::new(base, engine.machine());
        phases.negative.blocks.par_iter_mut().for_each(|chains| {
            chains.set_lengths(|chain| length_of(&model.lengths, chain, settings.chains, 0));
            settle(chains, &engine, &path, if trained { 200 } else { 1 }, start);
            chains.sample(&engine, engine.machine().level(), Side::Hidden, start.named("hidden"));
        });
        if let Some((rows, training)) = own.filter(|_| trained && settings.model == Family::Rbm) {
            let options = InferOptions { sweeps: Some(2), chains: Some(1), seed: 0 };
            if let Ok(means) =
                hidden_means(model, &rows.select(&training[..training.len().min(200)]), &options, isa, &())
            {
                memory.means[machine.visible] = as_row(&machine.layers[machine.visible], column_means(&means));
            }
        }
        let stirring = Stirring::new(settings, &engine, path, &mut phases, start.named("ladder"))?;
        Ok(Learner { engine, phases, stirring, memory, lengths: model.lengths.clone() })
    }

    /// Draws the first values of some rows' gaps from the base rates.
    pub fn start_gaps(&mut self, rows: &Rows, base: &[Layer], key: Key) {
        self.phases.fills.clear();
        if rows.gaps() > 0 {
            let path = crate::level::Path::new(base, self.engine.machine());
            let independent = Engine::new(Machine::independent(base.to_vec()), self.engine.isa);
            let mut chains = Chains::new(independent.machine(), 0, rows.len());
            chains.sample(&independent, path.first(), Side::Visible, key.named("start").named("gaps"));
            self.phases.fills = chains.states;
        }
    }

    /// Makes one update, with each Gaussian unit's precision held under its ceiling. Returns false if it diverged.
    pub fn update(&mut self, batch: Batch, clock: Clock, ceilings: &[Vec<f32>]) -> bool {
        let (Clock { settings, update, key, .. }, machine) = (clock, self.engine.machine());
        for (means, drawn) in
            self.memory.means.iter_mut().zip(batch.drawn).skip(machine.visible).filter(|_| update == 0)
        {
            means.row_mut(0)[..drawn.columns()].copy_from_slice(&column_means(drawn));
        }
        let mut offsets = self.memory.offsets(machine, settings);
        if settings.objective == Objective::Pseudo {
            offsets[0].fill(0.0);
        }
        if machine.has_counts() && settings.sampler == Sampler::Pcd {
            let length = |chain: usize| length_of(&self.lengths, chain, settings.chains, update);
            self.phases.negative.blocks.iter_mut().for_each(|chains| chains.set_lengths(length));
        }
        if let Some(stirring) = &mut self.stirring {
            stirring.stir(&self.engine, &mut self.phases, update, key.named("ladder"));
        }
        self.phases.run(&self.engine, batch, &offsets, settings, key.with(update));
        if settings.model == Family::Mixture {
            let weight = batch.chosen.iter().map(|&row| batch.rows.weight(row)).sum();
            mixture::accumulate(&self.engine, &self.phases, &mut self.memory, weight);
            if (update + 1).is_multiple_of(clock.total / settings.epochs as u64) {
                mixture::maximise(&mut self.engine, &mut self.memory);
            }
            return true;
        }
        let rule = Rule::new(settings, update, clock.total, self.stirring.as_ref().map_or(1.0, Stirring::pace));
        let usable = step::take(&mut self.engine, &self.phases, &mut self.memory, settings, rule, ceilings);
        usable.then(|| confine::confine(&mut self.engine, &offsets[offsets.len() - 1])).is_some()
    }

    fn matrices(&mut self) -> impl Iterator<Item = (String, &mut Matrix)> {
        let means =
            self.memory.means.iter_mut().enumerate().map(|(index, means)| (format!("trainer.means.{index}"), means));
        means.chain(self.memory.history.named("trainer.".into()))
    }

    pub fn store(&mut self, archive: &mut Archive) {
        self.matrices().for_each(|(name, matrix)| archive.put_matrix(&name, matrix));
        let machine = self.engine.machine();
        archive.put_chains("trainer.chains", machine, &self.phases.negative.blocks);
        (0..)
            .zip(&self.phases.fills)
            .for_each(|(index, state)| archive.put_state(&format!("trainer.fills.{index}"), state));
        self.stirring.iter().for_each(|stirring| stirring.store(archive, machine));
    }

    pub fn restore(&mut self, archive: &Archive, model: &Fitted) -> Result<()> {
        self.engine = Engine::for_training(model.machine.clone(), self.engine.isa);
        self.matrices().try_for_each(|(name, matrix)| archive.fill_matrix(&name, matrix))?;
        archive.fill_chains("trainer.chains", &model.machine, &mut self.phases.negative.blocks)?;
        for (index, state) in self.phases.fills.iter_mut().enumerate() {
            archive.fill_state(&format!("trainer.fills.{index}"), state)?;
        }
        let top = &self.phases.negative.blocks;
        self.stirring.iter_mut().try_for_each(|stirring| stirring.restore(archive, model, &self.engine, top))
    }
}

/// The words of one of `count` persistent chains. A long document's chain is frozen in its mode, so each chain goes
/// slowly up and down through the lengths, melting and setting again, while together they always have the data's.
fn length_of(quantiles: &[f32], chain: usize, count: usize, update: u64) -> f32 {
    let period = 2 * quantiles.len();
    let place = ((2 * chain + 1) * period / (2 * count) + (update % period as u64) as usize) % period;
    quantiles[place.min(period - 1 - place)]
}
