//! A machine in training: a positive phase, a negative phase and an optimiser.

use super::word_prior::pull_on_words;
use super::{
    Batch, ChainStart, Graph, History, Inputs, LearnerParts, MachineUpdates, Moves, NegativePhase, Objective, Phases,
    Resumable, Rule, Settings, UpdateContext, Whitening, chain_length,
};
use crate::Result;
use crate::backend::{Chains, Engine};
use crate::base::{Archive, check_memory, column_means, parallel};
use crate::machine::{BaseRates, Machine, Side, Sites, Undirected};
use crate::mcmc::GibbsPath;
use crate::rows::Rows;
use crate::units::Layer;
use harmonium_kernels::{Isa, Key, Matrix};
use std::sync::Arc;

/// The share of the running hidden means that each batch replaces.
pub(crate) const TRACKING: f32 = 0.05;
/// The rows that give their first values.
const FOR_CENTRING: usize = 500;

/// What training remembers between updates, apart from the chains.
pub struct Memory {
    /// Each layer's mean over the data: fixed for visible layers, and running for hidden ones.
    pub means: Vec<Matrix>,
    pub history: History,
    /// The sites whose weights are moved by their coefficients.
    pub sites: Sites,
    /// For each of the first couplings, the coordinates in which the CPU takes its steps, if they are not its own.
    pub(crate) whitenings: Arc<[Option<Whitening>]>,
    pub graph: Option<Graph>,
    /// What a prior adds to the gradient of each word's bias.
    pub(crate) word_pulls: Vec<f32>,
}

impl Memory {
    /// The offsets that each layer is centred on as the upper one of a coupling. Above a bias that counts for each word there
    /// are none, since that bias could not make up for them.
    pub fn offsets(&self, machine: &Machine, settings: &Settings) -> Vec<Vec<f32>> {
        let of_layer = |(layer, means): (usize, &Matrix)| {
            let centred = settings.centring && !(machine.has_counts() && machine.tier_of(layer) > 1);
            means.all().iter().map(|mean| if centred { *mean } else { 0.0 }).collect()
        };
        self.means.iter().enumerate().map(of_layer).collect()
    }
}

/// Where the model with which a stage begins comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Untrained,
    /// It is trained, so new chains must be annealed to it.
    Trained,
    /// It is trained, and the chains that were stored with it are about to be restored.
    Stored,
}

/// How a learner begins.
#[derive(Clone, Copy)]
pub struct LearnerStart<'a> {
    /// The stage's settings, with this rank's part of the batch and the chains.
    pub settings: &'a Settings,
    pub inputs: &'a Inputs<'a>,
    pub origin: Origin,
    /// The instruction set for products that may be rough.
    pub rough_isa: Isa,
    pub key: Key,
}

impl LearnerStart<'_> {
    /// The rows on which a trained machine's hidden layers are first centred.
    pub(crate) fn rows_for_centring(&self) -> Vec<usize> {
        self.inputs.some_training(FOR_CENTRING, self.key.named("centring"))
    }
}

pub struct Learner {
    pub engine: Engine,
    pub(crate) phases: Phases,
    pub(crate) memory: Memory,
    pub(crate) negative: Box<dyn NegativePhase>,
    backend: Box<dyn MachineUpdates>,
    base: BaseRates,
}

impl Learner {
    /// With `has_lifetime`, persistent chains start again at the data now and then.
    pub fn new(model: &Undirected, start: LearnerStart, has_lifetime: bool) -> Result<Learner> {
        let LearnerStart { settings, inputs: Inputs { isa, device, cluster, .. }, .. } = start;
        let machine = &model.machine;
        let rows = &start.inputs.rows;
        let reals: usize = rows.parts.iter().filter(|part| part.lists_observed()).map(|part| part.columns).sum();
        check_memory(2.0 * reals as f64 * rows.len() as f64, "the draws of the missing cells", "use fewer rows")?;
        // Threads cost more than they save on an update of a few microseconds.
        let work = (machine.weight_count() + 50 * machine.size()) * settings.sweeps_per_update();
        let mut phases = Phases::new(machine, settings, device.threads().min(work / 2_000_000).clamp(1, 16));
        let path = model.path();
        let means_of = |layer: &Layer| {
            let means = layer.means(*isa);
            Matrix::from_fn(1, layer.size(), |_, unit| means[unit])
        };
        let shape = |layer: &Layer| (layer.units, layer.columns);
        let reads_rows = machine.visible_layers().iter().map(shape).eq(start.inputs.base.layers.iter().map(shape));
        let has_features = reads_rows && machine.hidden().is_some();
        let memory = Memory {
            sites: if has_features { Arc::clone(&start.inputs.sites) } else { Sites::default() },
            whitenings: if has_features { Whitening::of_parts(start).into() } else { Arc::default() },
            means: path.start.iter().map(means_of).collect(),
            history: History::new(settings.optimizer, machine),
            graph: Graph::of(machine, start),
            word_pulls: pull_on_words(machine, start.inputs),
        };
        // A ladder's moves, and the bound on the weights of real-valued hidden units, need exact products.
        let is_tempered = settings.sampler.is_tempered();
        let is_exact = is_tempered || machine.hidden_layers().iter().any(|layer| layer.units.is_real());
        let engine = Engine::for_training_on(device, machine.clone(), if is_exact { *isa } else { start.rough_isa });
        let key = cluster.key(start.key.named("start"));
        parallel::each(&mut phases.negative.blocks, |chains| {
            chains.set_lengths(|chain| chain_length(&model.base.lengths, chain, settings.chains, 0));
            GibbsPath::new(&engine, &path).burn_in(chains, if start.origin == Origin::Trained { 200 } else { 1 }, key);
            chains.sample(&engine, engine.machine().level(), Side::Hidden, key.named("hidden"));
        });
        let key = key.named("ladder");
        let negative = settings.sampler.begin(ChainStart {
            model,
            engine: &engine,
            phases: &mut phases,
            settings,
            has_lifetime,
            key,
        })?;
        let backend = engine.updates(is_tempered || machine.is_deep());
        Ok(Learner { engine, phases, memory, negative, backend, base: model.base.clone() })
    }

    /// Prepares to read these rows itself. Their missing cells, and a deep machine's hidden units, start as independent draws.
    pub fn meet(&mut self, rows: &Rows, key: Key) {
        self.backend.meet(&self.engine, rows);
        self.phases.fills.clear();
        let machine = self.engine.machine();
        if rows.missing_cells() > 0 || machine.is_deep() {
            let mut layers = self.base.layers.clone();
            layers.extend(
                machine
                    .hidden_layers()
                    .iter()
                    .filter(|_| machine.is_deep())
                    .map(|layer| Layer::neutral(layer.units, layer.columns)),
            );
            let independent = Engine::new(Machine::independent(layers), self.engine.isa);
            let mut chains = Chains::new(independent.machine(), 0, rows.len());
            chains.sample(&independent, independent.machine().level(), Side::Visible, key.named("start").named("gaps"));
            self.phases.fills = std::mem::take(&mut chains.states);
        }
    }

    /// Centres the hidden layers on their values for some rows.
    ///
    /// They otherwise begin centred on one half. The first steps of a trained machine would then be far too large along its layers'
    /// means, and could switch a whole layer on or off for good.
    pub fn centre_on(&mut self, hidden: &[Matrix]) {
        for (means, values) in self.memory.means[self.engine.machine.visible..].iter_mut().zip(hidden) {
            means.row_mut(0)[..values.columns()].copy_from_slice(&column_means(values));
        }
    }

    /// Takes the statistics of both phases on one batch.
    pub fn run_phases(&mut self, batch: Batch, context: UpdateContext) {
        self.backend.begin(&self.engine, &self.memory, context.settings);
        let mut offsets = self.memory.offsets(&self.engine.machine, context.settings);
        if context.settings.objective == Objective::Pseudo {
            offsets[0].fill(0.0);
        }
        self.negative.prepare(&self.engine, &mut self.phases, batch, context);
        let moves = Moves::new(&self.engine, batch, self.negative.restarts_at_data(), context);
        self.backend.run(&mut self.phases, &moves, &offsets);
        self.phases.keep_fills(batch.chosen);
        self.negative.follow(&self.engine, &mut self.phases, context);
    }

    /// Makes one update, with each Gaussian unit's precision held under its ceiling. Returns false if it is known to have diverged.
    pub fn update(&mut self, batch: Batch, context: UpdateContext, ceilings: &[Vec<f32>]) -> bool {
        self.run_phases(batch, context);
        let rule = Rule::new(context.settings, context.remembered, context.share, self.negative.pace());
        let parts = LearnerParts { engine: &mut self.engine, phases: &self.phases, memory: &mut self.memory };
        self.backend.step(parts, rule, ceilings, context)
    }

    /// Each layer's mean over the data.
    pub fn means(&self) -> Vec<Matrix> {
        let mut means = self.memory.means.clone();
        self.engine.holder().read_memory(&mut means, &mut History { layers: Vec::new(), couplings: Vec::new() });
        means
    }

    /// The machine as it stands, without its trajectory.
    pub fn model(&self) -> Undirected {
        Undirected::new(self.engine.latest(), self.base.clone())
    }

    fn matrices(&mut self) -> impl Iterator<Item = (String, &mut Matrix)> {
        let means =
            self.memory.means.iter_mut().enumerate().map(|(index, means)| (format!("trainer.means.{index}"), means));
        let graph = self.memory.graph.iter_mut().map(|graph| ("trainer.graph".into(), &mut graph.0));
        means.chain(graph).chain(self.memory.history.named("trainer.".into()))
    }
}

impl Resumable for Learner {
    fn store(&mut self, common: &mut Archive, own: &mut Archive) {
        self.engine.holder().read_memory(&mut self.memory.means, &mut self.memory.history);
        self.matrices().for_each(|(name, matrix)| common.put_matrix(&name, matrix));
        own.put_chains("trainer.chains", &self.engine.machine, &self.phases.negative.blocks);
        for (index, state) in self.phases.fills.iter().enumerate() {
            own.put_state(&format!("trainer.fills.{index}"), state);
        }
        self.negative.store(own, &self.engine.machine);
    }

    fn restore(&mut self, archive: &Archive) -> Result<()> {
        self.matrices().try_for_each(|(name, matrix)| archive.fill_matrix(&name, matrix))?;
        archive.fill_chains("trainer.chains", &self.engine.machine, &mut self.phases.negative.blocks)?;
        for (index, state) in self.phases.fills.iter_mut().enumerate() {
            archive.fill_state(&format!("trainer.fills.{index}"), state)?;
        }
        self.negative.restore(archive, &self.engine.machine, &self.phases.negative.blocks)
    }

    fn divergence(&self) -> Option<u64> {
        self.engine.holder().divergence()
    }
}
