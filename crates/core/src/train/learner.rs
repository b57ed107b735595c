//! A machine in training: a positive phase, a negative phase and an optimiser.

use super::optimizer::{History, Rule};
use super::options::{Objective, Sampler};
use super::phases::{Batch, Phases};
use super::settings::{Reads, Settings};
use super::step::{self, Memory};
use super::tempered_chains::TemperedChains;
use super::{Inputs, UpdateContext, confine, mixture};
use crate::backend::engine::Engine;
use crate::base::archive::Archive;
use crate::base::parallel;
use crate::base::statistics::column_means;
use crate::infer::{InferOptions, hidden_means};
use crate::machine::path::{Level, Path};
use crate::machine::{Machine, Side};
use crate::mcmc::anneal::anneal_and_burn_in;
use crate::mcmc::chains::Chains;
use crate::mcmc::on_device::RemoteRows;
use crate::models::Family;
use crate::rows::Rows;
use crate::units::layer::Layer;
use crate::{Fitted, Result};
use harmonium_kernels::{Key, Matrix};

/// The updates that chains last before they start again at the data, in a deep model that ties an input to another or to a
/// label. They hardly ever leave a mode, and Adam follows their wrong shares until one mode outweighs whatever the input says.
const LIFETIME: u64 = 20;

pub struct Learner {
    pub engine: Engine,
    pub phases: Phases,
    pub tempered_chains: Option<TemperedChains>,
    memory: Memory,
    /// The quantiles of the documents' lengths.
    lengths: Vec<f32>,
    /// Whether the chains have a [`LIFETIME`].
    renews: bool,
}

impl Learner {
    /// Gives the chains and the hidden offsets their first values. A `flat` machine reads the rows itself.
    /// A `trained` machine's chains are annealed to it.
    pub fn new(
        model: &Fitted,
        [trained, flat]: [bool; 2],
        settings: &Settings,
        inputs @ Inputs { isa, device, cluster, .. }: &Inputs,
        key: Key,
    ) -> Result<Learner> {
        let (machine, base, start) = (&model.machine, &model.base, key.named("start"));
        let (isa, own) = (*isa, flat.then_some((&*inputs.rows, &inputs.training)));
        // Threads cost more than they save on an update of a few microseconds.
        let work =
            (machine.weight_count() + 50 * machine.size()) * (settings.batch + settings.chains * settings.sweeps);
        let threads = if device.is_cpu() { rayon::current_num_threads().min(work / 2_000_000).clamp(1, 16) } else { 1 };
        let mut phases = Phases::new(machine, settings, threads);
        let as_row = |layer: &Layer, means: Vec<f32>| Matrix::from_fn(1, layer.size(), |_, unit| means[unit]);
        let means = model.path().start.iter().map(|layer| as_row(layer, layer.means(isa))).collect();
        let mut memory = Memory { means, history: History::new(settings.optimizer, machine) };
        // A ladder's moves, and the bound on real hidden units' weights, need exact products.
        let forgiving = matches!(settings.sampler, Sampler::Cd | Sampler::Pcd)
            && !machine.hidden_layers().iter().any(|layer| layer.units.is_real());
        let precision = if forgiving { settings.precision(isa) } else { isa };
        let mut engine = Engine::for_training_on(device, machine.clone(), precision);
        if let Some((rows, training)) = own.filter(|_| settings.model == Family::Mixture) {
            mixture::empty_sums(machine, &mut memory);
            if !trained {
                mixture::initialise(&mut engine, rows, training, base, &mut memory, start);
            }
        }
        let (path, start) = (Path::new(base, engine.machine()), cluster.key(start));
        parallel::each(&mut phases.negative.blocks, |chains| {
            chains.set_lengths(|chain| length_of(&model.lengths, chain, settings.chains, 0));
            anneal_and_burn_in(chains, &engine, &path, if trained { 200 } else { 1 }, start);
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
        let tempered_chains = TemperedChains::new(settings, &engine, path, &mut phases, start.named("ladder"))?;
        let joins_pathways = settings.model == Family::Dbm && (model.is_forked() || settings.reads == Reads::Complete);
        let renews = settings.sampler == Sampler::Pcd && (joins_pathways || !flat && inputs.labels.is_some());
        Ok(Learner { engine, phases, tempered_chains, memory, lengths: model.lengths.clone(), renews })
    }

    /// Sends some rows to any device, and draws the first values of their missing cells from the base rates.
    pub fn meet(&mut self, rows: &Rows, base: &[Layer], key: Key) {
        self.phases.resident = None;
        self.phases.resident = RemoteRows::new(&self.engine, rows);
        self.phases.fills.clear();
        if rows.missing_cells() > 0 {
            let path = Path::new(base, self.engine.machine());
            let independent = Engine::new(Machine::independent(base.to_vec()), self.engine.isa);
            let mut chains = Chains::new(independent.machine(), 0, rows.len());
            chains.sample(&independent, path.first(), Side::Visible, key.named("start").named("gaps"));
            self.phases.fills = std::mem::take(&mut chains.states);
        }
    }

    /// Makes one update, with each Gaussian unit's precision held under its ceiling. Returns false if it diverged, which
    /// a device tells only when it is asked.
    pub fn update(&mut self, batch: Batch, context: UpdateContext, ceilings: &[Vec<f32>]) -> bool {
        let (UpdateContext { settings, update, key, .. }, machine) = (context, self.engine.machine());
        for (means, drawn) in
            self.memory.means.iter_mut().zip(batch.drawn).skip(machine.visible).filter(|_| update == 0)
        {
            means.row_mut(0)[..drawn.columns()].copy_from_slice(&column_means(drawn));
            context.cluster.sum([means], 1.0 / context.cluster.size() as f32);
        }
        if let Some(remote) = &self.engine.remote {
            remote.begin_machine(machine, &self.memory.means, &self.memory.history, [settings.batch, settings.chains]);
        }
        let mut offsets = self.memory.offsets(machine, settings);
        if settings.objective == Objective::Pseudo {
            offsets[0].fill(0.0);
        }
        if machine.has_counts() && settings.sampler == Sampler::Pcd {
            let length = |chain: usize| length_of(&self.lengths, chain, settings.chains, update);
            self.phases.negative.blocks.iter_mut().for_each(|chains| chains.set_lengths(length));
        }
        if self.renews && (update + 1).is_multiple_of(LIFETIME) {
            let up = Level { beta: settings.scales()[0], layers: &machine.layers };
            for chains in &mut self.phases.negative.blocks {
                chains.put(0, batch.drawn, |chain| chain % batch.chosen.len());
                if batch.drawn.len() < machine.layers.len() {
                    chains.sample(&self.engine, up, Side::Hidden, context.now("renewal"));
                }
            }
        }
        if let Some(tempered_chains) = &mut self.tempered_chains {
            tempered_chains.exchange(&self.engine, &mut self.phases, update, key.named("ladder"));
        }
        self.phases.run(&self.engine, batch, &offsets, settings, key.with(update));
        if settings.model == Family::Mixture {
            let counted = batch.chosen.iter().filter(|_| context.weight > 0.0);
            let weight = counted.map(|&row| batch.rows.weight(row)).sum();
            mixture::accumulate(&self.engine, &self.phases, &mut self.memory, (context.cluster, weight));
            if (update + 1).is_multiple_of(context.total / settings.epochs as u64) {
                mixture::maximise(&mut self.engine, &mut self.memory);
            }
            return true;
        }
        let rule =
            Rule::new(settings, update, context.total, self.tempered_chains.as_ref().map_or(1.0, TemperedChains::pace));
        if let Some(remote) = &self.engine.remote {
            remote.step_machine(&self.engine.machine, rule, ceilings, context);
            // The host builds a ladder's rungs, and runs mean field, from its own copy of the layers.
            if self.tempered_chains.is_some() || self.engine.machine.is_deep() {
                remote.read_layers(&mut self.engine.machine.layers);
            }
            return true;
        }
        let usable = step::take(&mut self.engine, &self.phases, &mut self.memory, context, rule, ceilings);
        usable.then(|| confine::confine(&mut self.engine, &offsets[offsets.len() - 1])).is_some()
    }

    fn matrices(&mut self) -> impl Iterator<Item = (String, &mut Matrix)> {
        let means =
            self.memory.means.iter_mut().enumerate().map(|(index, means)| (format!("trainer.means.{index}"), means));
        means.chain(self.memory.history.named("trainer.".into()))
    }

    /// What all ranks share goes into `common`.
    pub fn store(&mut self, [common, archive]: [&mut Archive; 2]) {
        self.engine
            .remote
            .iter()
            .for_each(|remote| remote.read_memory(&mut self.memory.means, &mut self.memory.history));
        self.matrices().for_each(|(name, matrix)| common.put_matrix(&name, matrix));
        let machine = self.engine.machine();
        archive.put_chains("trainer.chains", machine, &self.phases.negative.blocks);
        (0..)
            .zip(&self.phases.fills)
            .for_each(|(index, state)| archive.put_state(&format!("trainer.fills.{index}"), state));
        self.tempered_chains.iter().for_each(|tempered_chains| tempered_chains.store(archive, machine));
    }

    pub fn restore(&mut self, archive: &Archive, model: &Fitted) -> Result<()> {
        self.matrices().try_for_each(|(name, matrix)| archive.fill_matrix(&name, matrix))?;
        self.engine = Engine::for_training_on(&self.engine.device(), model.machine.clone(), self.engine.isa);
        archive.fill_chains("trainer.chains", &model.machine, &mut self.phases.negative.blocks)?;
        for (index, state) in self.phases.fills.iter_mut().enumerate() {
            archive.fill_state(&format!("trainer.fills.{index}"), state)?;
        }
        let top = &self.phases.negative.blocks;
        self.tempered_chains
            .iter_mut()
            .try_for_each(|tempered_chains| tempered_chains.restore(archive, model, &self.engine, top))
    }
}

/// The words of one of `count` persistent chains. A long document's chain is frozen in its mode, so each chain goes
/// slowly up and down through the lengths, melting and setting again, while together they always have the data's.
fn length_of(quantiles: &[f32], chain: usize, count: usize, update: u64) -> f32 {
    let period = 2 * quantiles.len();
    let place = ((2 * chain + 1) * period / (2 * count) + (update % period as u64) as usize) % period;
    quantiles[place.min(period - 1 - place)]
}
