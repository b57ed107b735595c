//! Trajectory AIS (Béreux and others, 2025): ln Z of a model in training, from that of an earlier one.
//!
//! Following every update would pile up the noise of each step, and its bias, so the chains go along the straight line
//! from one measured model to the next.

use crate::backend::Engine;
use crate::base::{Archive, effective_sample_size, log_mean_exp, log_sum_exp};
use crate::machine::{Machine, Path, Side, Undirected};
use crate::mcmc::{Census, Effort, WeightedChains, resample};
use crate::{Device, Result, Run};
use harmonium_kernels::{Isa, Key};

pub const ONLINE_CHAINS: usize = 128;
/// The most models on the way. Each has its weights packed anew, and more would gain nothing over more sweeps at each.
const MODELS: usize = 64;
/// An estimate that is so many nats below another has missed a mode.
const MISSED: f64 = 3.0;
/// The share of the new chains in an average.
const FRESH_SHARE: f64 = 0.3;

pub struct OnlineAis {
    /// The last model, with chains whose mean weight is its Z.
    last: Machine,
    runs: WeightedChains,
    pub device: Device,
}

impl OnlineAis {
    /// At independent units, with the base rates.
    pub fn new(path: &Path, like: &Machine, device: &Device, isa: Isa, key: Key) -> OnlineAis {
        let engine = Engine::exact(path.first_machine(like), isa);
        let mut runs = WeightedChains::new(device.blocks(like, 0..ONLINE_CHAINS));
        runs.each(|chains, log_weights| {
            chains.sample(&engine, path.first(), Side::Visible, key);
            log_weights.fill(path.log_z_start(isa, 1.0));
        });
        OnlineAis { last: engine.machine, runs, device: device.clone() }
    }

    /// The ln Z of the model, unless the device failed.
    ///
    /// One wild stretch of training would lose part of Z for good, so new chains also come from the groups. If one
    /// way finds far more, the other has missed a mode. Otherwise they are averaged, so that a lucky estimate is soon forgotten.
    pub fn follow(&mut self, model: &Undirected, sweeps: usize, isa: Isa, key: Key) -> Option<f64> {
        let exact = &Engine::exact(model.machine.clone(), isa);
        let ours = self.anneal(exact, sweeps, key);
        let effort = Effort { steps: sweeps, chains: ONLINE_CHAINS };
        let afresh = Census::of_model(model, effort, &self.device, key.named("afresh"), Run::unobserved(isa)).ok()?;
        let theirs = log_mean_exp(&afresh.log_weights);
        if theirs > ours {
            self.runs = afresh.runs;
        }
        let higher = ours.max(theirs);
        if (ours - theirs).abs() > MISSED {
            return Some(higher);
        }
        let mean = log_sum_exp(&[ours + (1.0 - FRESH_SHARE).ln(), theirs + FRESH_SHARE.ln()]);
        self.runs.each(|_, log_weights| log_weights.iter_mut().for_each(|log_weight| *log_weight += mean - higher));
        Some(mean)
    }

    fn anneal(&mut self, exact: &Engine, sweeps: usize, key: Key) -> f64 {
        let weigh = |runs: &mut WeightedChains, engine: &Engine, sign: f64| {
            runs.each(|chains, log_weights| {
                chains.add_log_f(engine, engine.machine().level(), Side::Visible, sign, log_weights)
            });
        };
        weigh(&mut self.runs, &Engine::exact(self.last.clone(), exact.isa), -1.0);
        let models = MODELS.min(sweeps);
        for (model, key) in (1..=models).map(|model| (model, key.with(model as u64))) {
            let engine =
                Engine::on(&self.device, self.last.towards(exact.machine(), model as f32 / models as f32), exact.isa);
            weigh(&mut self.runs, &engine, 1.0);
            self.resample(key.named("resample"));
            let level = engine.machine().level();
            self.runs.each(|chains, log_weights| {
                (0..sweeps / models).for_each(|sweep| chains.sweep(&engine, level, key.with(sweep as u64)));
                chains.add_log_f(&engine, level, Side::Visible, -1.0, log_weights);
            });
        }
        weigh(&mut self.runs, exact, 1.0);
        self.last.clone_from(exact.machine());
        log_mean_exp(&self.runs.log_weights())
    }

    /// Once a few chains hold most of the weight, draws all anew from among them.
    fn resample(&mut self, key: Key) {
        let log_weights = self.runs.log_weights();
        if effective_sample_size(&log_weights) >= 0.3 * ONLINE_CHAINS as f64 {
            return;
        }
        self.runs.0.iter_mut().for_each(|(_, own)| own.fill(log_mean_exp(&log_weights)));
        resample(self.runs.0.iter_mut().map(|(chains, _)| chains).collect(), &log_weights, key);
    }

    pub fn store(&self, archive: &mut Archive) {
        let blocks: Vec<_> = self.runs.0.iter().map(|(chains, _)| chains.clone()).collect();
        archive.put_machine("trainer.followed.", &self.last);
        archive.put_chains("trainer.followers", &self.last, &blocks);
        // As bits, since JSON has no infinities.
        archive.put_field("follower_weights", &Vec::from_iter(self.runs.log_weights().into_iter().map(f64::to_bits)));
    }

    pub fn restore(&mut self, archive: &Archive) -> Result<()> {
        self.last = archive.machine("trainer.followed.", &self.last)?;
        let mut blocks = self.device.blocks(&self.last, 0..ONLINE_CHAINS);
        archive.fill_chains("trainer.followers", &self.last, &mut blocks)?;
        self.runs = WeightedChains::new(blocks);
        let own = self.runs.0.iter_mut().flat_map(|(_, log_weights)| log_weights);
        own.zip(archive.field::<Vec<u64>>("follower_weights")?).for_each(|(own, bits)| *own = f64::from_bits(bits));
        Ok(())
    }
}
