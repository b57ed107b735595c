//! The one trainer: a positive phase, a negative phase and an optimiser.

mod checkpoint;
mod confine;
mod defaults;
mod follower;
mod mixture;
mod monitor;
mod optimizer;
mod options;
mod phases;
mod product;
mod record;
mod settings;
mod step;
mod stirring;

pub use defaults::for_patches;
pub use monitor::{Jacobian, Point};
pub use options::{Family, HiddenUnits, Objective, Optimizer, Sampler, Schedule, TrainOptions};
pub use record::Record;
pub use settings::Settings;

use crate::chains::Chains;
use crate::engine::Engine;
use crate::error::require;
use crate::infer::settle;
use crate::layer::Layer;
use crate::machine::{Machine, Side};
use crate::observer::Progress;
use crate::rows::Rows;
use crate::split::{fingerprint, split};
use crate::units::Units;
use crate::{Error, Fitted, Result};
use harmonium_kernels::{Isa, Key, Matrix};
use monitor::{Monitor, POINTS};
use optimizer::Rule;
use phases::Phases;
use rayon::prelude::*;
use step::Memory;
use stirring::Stirring;

/// What a model is trained on.
#[derive(Clone, Copy)]
pub struct Material<'a> {
    pub rows: &'a Rows,
    /// These choose the best model of the run. Without them, a few of the rows are held out for the monitor.
    pub valid: Option<&'a Rows>,
    pub init: Option<&'a Machine>,
    /// For each Gaussian part, the step between its columns' values, in standardised units.
    pub resolutions: &'a [Vec<f32>],
    pub jacobian: Jacobian<'a>,
}

impl<'a> Material<'a> {
    pub fn new(rows: &'a Rows) -> Material<'a> {
        Material { rows, valid: None, init: None, resolutions: &[], jacobian: &|_, _| 0.0 }
    }
}

pub struct Trainer<'a> {
    settings: Settings,
    rows: &'a Rows,
    fingerprint: String,
    other_inputs: String,
    /// The rows that are not held out, and this epoch's order of them.
    training: Vec<usize>,
    order: Vec<usize>,
    held_out_rows: usize,
    engine: Engine,
    /// The base rates and lengths, around an independent machine.
    base: Fitted,
    /// The largest precision of each Gaussian unit.
    ceilings: Vec<Vec<f32>>,
    phases: Phases,
    memory: Memory,
    stirring: Option<Stirring>,
    monitor: Option<Monitor>,
    /// Whether the held-out rows choose the model, and may end the run early.
    validates: bool,
    curve: Vec<Point>,
    update: u64,
    total: u64,
    key: Key,
}

impl<'a> Trainer<'a> {
    pub fn new(material: Material<'a>, options: &TrainOptions, isa: Isa) -> Result<Trainer<'a>> {
        let (rows, key) = (material.rows, Key::new(options.seed).named("train"));
        require!(!rows.is_empty(), Unsuitable, "the data has no rows");
        let neutral = rows.parts.iter().map(|part| Layer::neutral(part.units, part.columns)).collect();
        let base = Fitted::with_data(Machine::independent(neutral), rows)?;
        material.valid.iter().try_for_each(|valid| base.machine.check_rows(valid))?;
        material.init.iter().try_for_each(|machine| machine.check_rows(rows))?;

        let holds_out = material.valid.is_none() && !options.no_monitor && options.model != Some(Family::Independent);
        let spare = if holds_out && rows.len() >= 200 { (rows.len() / 10).min(1000) } else { 0 };
        let [spared, training] =
            <[_; 2]>::try_from(split(rows, &[spare], key.named("held out"))).expect("one set, and the rest");
        let held_out = material.valid.map_or((rows, spared), |valid| (valid, (0..valid.len()).collect()));
        let settings = Settings::new(options, material.init, rows, training.len())?;
        let total = settings.epochs as u64 * training.len().div_ceil(settings.batch) as u64;
        let sweeps = total.saturating_mul((settings.batch + settings.chains * settings.sweeps) as u64);

        let machine = material.init.cloned().unwrap_or_else(|| initial_machine(&settings, &base.base, isa, key));
        // Threads cost more than they save on an update of a few microseconds.
        let work =
            (machine.weight_count() + 50 * machine.size()) * (settings.batch + settings.chains * settings.sweeps);
        let threads = rayon::current_num_threads().min(work / 2_000_000).clamp(1, 16);
        let mut trainer = Trainer {
            monitor: settings.monitor.then(|| {
                let (model, sets) = (
                    Fitted { machine: machine.clone(), ..base.clone() },
                    [(rows, &training[..]), (held_out.0, &held_out.1)],
                );
                Monitor::new(&model, sets, material.jacobian, sweeps, isa, key)
            }),
            validates: material.valid.is_some(),
            stirring: None,
            phases: Phases::new(&machine, &settings, threads),
            memory: Memory {
                means: base.path_means(&machine, isa),
                layers: machine
                    .layers
                    .iter()
                    .map(|layer| Rule::memory(settings.optimizer, &layer.parameters))
                    .collect(),
                couplings: machine
                    .couplings
                    .iter()
                    .map(|coupling| Rule::memory(settings.optimizer, &coupling.weights))
                    .collect(),
            },
            ceilings: ceilings(rows, material.resolutions, settings.least_sigma as f32),
            engine: Engine::for_training(machine, isa),
            fingerprint: fingerprint(rows),
            other_inputs: record::other_inputs(material),
            held_out_rows: held_out.1.len(),
            order: Vec::new(),
            curve: Vec::new(),
            update: 0,
            settings,
            rows,
            training,
            base,
            total,
            key,
        };
        trainer.start(material.init.is_some())?;
        trainer.watch();
        Ok(trainer)
    }

    /// Gives the chains, the gaps and the hidden offsets their first values.
    fn start(&mut self, from_model: bool) -> Result<()> {
        let (key, base) = (self.key.named("start"), &self.base.base);
        if self.settings.model == Family::Mixture {
            mixture::empty_sums(self.engine.machine(), &mut self.memory);
            if !from_model {
                mixture::initialise(&mut self.engine, self.rows, &self.training, base, &mut self.memory, key);
            }
        }
        let (engine, machine, lengths) = (&self.engine, self.engine.machine(), &self.base.lengths);
        let (path, count) = (crate::level::Path::new(base, machine), self.settings.chains);
        self.phases.negative.blocks.par_iter_mut().for_each(|chains| {
            chains.set_lengths(|chain| length_of(lengths, chain, count, 0));
            settle(chains, engine, &path, if from_model { 200 } else { 1 }, key);
            chains.sample(engine, machine.level(), Side::Hidden, key.named("hidden"));
        });
        if self.rows.gaps() > 0 {
            let independent = Engine::new(Machine::independent(base.clone()), engine.isa);
            let mut chains = Chains::new(independent.machine(), 0, self.rows.len());
            chains.sample(&independent, path.first(), Side::Visible, key.named("gaps"));
            self.phases.fills = chains.states;
        }
        if from_model && self.settings.model == Family::Rbm {
            let some = self.rows.select(&self.training[..self.training.len().min(200)]);
            let options = crate::infer::InferOptions { sweeps: Some(2), chains: Some(1), seed: 0 };
            if let Ok(means) = crate::infer::hidden_means(&self.bare_model(), &some, &options, engine.isa, &()) {
                let mean = |_, unit: usize| {
                    (0..means.rows()).map(|row| means.row(row)[unit]).sum::<f32>() / means.rows() as f32
                };
                self.memory.means[machine.visible] = Matrix::from_fn(1, means.columns(), mean);
            }
        }
        self.stirring = Stirring::new(&self.settings, engine, path, &mut self.phases, key.named("ladder"))?;
        Ok(())
    }

    pub fn is_finished(&self) -> bool {
        self.update >= self.total || self.validates && monitor::is_overfitting(&self.curve)
    }

    pub fn progress(&self) -> Progress {
        let monitor = self.curve.last().and_then(|point| point.held_out);
        Progress::new("training", self.update, self.total, monitor)
    }

    /// Makes one update. After an error the trainer is of no more use.
    pub fn step(&mut self) -> Result<()> {
        let (settings, per_epoch) = (&self.settings, self.training.len().div_ceil(self.settings.batch) as u64);
        let (epoch, place) = (self.update / per_epoch, (self.update % per_epoch) as usize);
        if place == 0 || self.order.is_empty() {
            let order = self.key.named("order").with(epoch).permutation(self.training.len());
            self.order = order.into_iter().map(|k| self.training[k]).collect();
        }
        let batch = &self.order[place * settings.batch..self.order.len().min((place + 1) * settings.batch)];
        let upper = self.engine.machine().couplings[0].upper;
        let mut offsets = self.memory.offsets(upper, settings);
        if settings.objective == Objective::Pseudo {
            offsets.fill(0.0);
        }
        if self.engine.machine().has_counts() && settings.sampler == Sampler::Pcd {
            let length = |chain: usize| length_of(&self.base.lengths, chain, settings.chains, self.update);
            self.phases.negative.blocks.iter_mut().for_each(|chains| chains.set_lengths(length));
        }
        if let Some(stirring) = &mut self.stirring {
            stirring.stir(&self.engine, &mut self.phases, self.update, self.key.named("ladder"));
        }
        self.phases.run(&self.engine, self.rows, batch, &offsets, settings, self.key.with(self.update));
        if settings.model == Family::Mixture {
            mixture::accumulate(
                &self.engine,
                &self.phases,
                &mut self.memory,
                batch.iter().map(|&row| self.rows.weight(row)).sum(),
            );
            if place as u64 + 1 == per_epoch {
                mixture::maximise(&mut self.engine, &mut self.memory);
            }
        } else {
            let rule = Rule::new(settings, self.update, self.total, self.stirring.as_ref().map_or(1.0, Stirring::pace));
            if !step::take(&mut self.engine, &self.phases, &mut self.memory, settings, rule, &self.ceilings) {
                return Err(Error::Diverged { update: self.update + 1, learning_rate: settings.learning_rate });
            }
            confine::confine(&mut self.engine, &offsets);
        }
        self.update += 1;
        let points = POINTS.min(if settings.model == Family::Mixture {
            settings.epochs as u64
        } else {
            self.total.div_ceil(50)
        });
        if self.update * points / self.total > (self.update - 1) * points / self.total {
            self.watch();
        }
        Ok(())
    }

    /// Adds a point to the learning curve.
    fn watch(&mut self) {
        let epoch = self.update as f64 / self.training.len().div_ceil(self.settings.batch) as f64;
        let model = self.bare_model();
        let Some(monitor) = &mut self.monitor else { return };
        self.curve.extend(monitor.measure(&model, self.update, epoch, self.engine.isa));
        if self.validates && monitor::best(&self.curve).is_some_and(|best| best.update == self.update) {
            monitor.best = Some(model.machine);
        }
    }

    fn bare_model(&self) -> Fitted {
        Fitted { machine: self.engine.machine().clone(), ..self.base.clone() }
    }

    /// At the end of a run with validation rows, the best machine and its update.
    fn chosen(&self) -> Option<(&Machine, u64)> {
        let machine = self.monitor.as_ref()?.best.as_ref().filter(|_| self.is_finished())?;
        Some((machine, monitor::best(&self.curve)?.update))
    }

    /// The model as it stands, or the best one of a finished run.
    pub fn model(&self) -> Fitted {
        let (machine, update) = self.chosen().unwrap_or((self.engine.machine(), self.update));
        let trajectory = self.stirring.iter().flat_map(|stirring| stirring.trajectory(update)).collect();
        Fitted { machine: machine.clone(), trajectory, ..self.base.clone() }
    }

    pub fn record(&self) -> Record {
        Record {
            settings: self.settings.clone(),
            data: self.fingerprint.clone(),
            other_inputs: self.other_inputs.clone(),
            rows: self.training.len(),
            held_out_rows: self.held_out_rows,
            updates: self.update,
            finished: self.is_finished(),
            kept: self.chosen().map_or(self.update, |chosen| chosen.1),
            ladder: self.stirring.as_ref().map(Stirring::report),
            curve: self.curve.clone(),
        }
    }
}

impl Fitted {
    /// The mean of each layer of a machine at the start of its path.
    fn path_means(&self, machine: &Machine, isa: Isa) -> Vec<Matrix> {
        let start = crate::level::Path::new(&self.base, machine).start;
        let means = |layer: &Layer| (layer.size(), layer.means(isa));
        start.iter().map(means).map(|(size, means)| Matrix::from_fn(1, size, |_, unit| means[unit])).collect()
    }
}

/// The words of one of `count` persistent chains. A long document's chain is frozen in its mode, so each chain goes
/// slowly up and down through the lengths, melting and setting again, while together they always have the data's.
fn length_of(quantiles: &[f32], chain: usize, count: usize, update: u64) -> f32 {
    let period = 2 * quantiles.len();
    let place = ((2 * chain + 1) * period / (2 * count) + (update % period as u64) as usize) % period;
    quantiles[place.min(period - 1 - place)]
}

/// The base rates, with small random weights to tell the hidden units apart. The biases make up for the weights' mean
/// input, so that the untrained model keeps the data's frequencies.
fn initial_machine(settings: &Settings, base: &[Layer], isa: Isa, key: Key) -> Machine {
    let mut machine = settings.machine(base.to_vec());
    if settings.model != Family::Rbm {
        return machine;
    }
    let (visible, hidden) = machine.layers.split_at_mut(machine.visible);
    let hidden_means = hidden[0].means(isa);
    let spread = 0.01_f32.min(0.3 / (base.iter().map(|layer| layer.columns).sum::<usize>() as f32).sqrt());
    for (index, (layer, coupling)) in visible.iter_mut().zip(&mut machine.couplings).enumerate() {
        for (unit, mean) in layer.means(isa).into_iter().enumerate().take(layer.size()) {
            let row = coupling.weights.row_mut(unit);
            isa.normals(key.named("weights").with(index as u64).with(unit as u64), row);
            row[settings.hidden..].fill(0.0);
            for (weight, bias, hidden_mean) in itertools::izip!(row, hidden[0].bias_mut(), &hidden_means) {
                *weight *= spread;
                *bias -= mean * *weight;
                layer.bias_mut()[unit] -= *weight * hidden_mean;
            }
        }
    }
    machine
}

/// A learned variance would collapse onto a constant or coarsely stepped column, so each has a floor.
fn ceilings(rows: &Rows, resolutions: &[Vec<f32>], least: f32) -> Vec<Vec<f32>> {
    let of_part = |(index, part): (usize, &crate::rows::Part)| {
        let step = |column: usize| resolutions.get(index).and_then(|steps| steps.get(column)).copied().unwrap_or(0.0);
        let columns = if part.units == Units::Gaussian { part.columns } else { 0 };
        (0..columns).map(|column| (0.4 * step(column)).clamp(least, least.max(1.0)).powi(-2)).collect()
    };
    rows.parts.iter().enumerate().map(of_part).collect()
}
