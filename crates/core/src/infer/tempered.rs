//! Tempering for as long as it takes to reach equilibrium, and the evidence that it did.

use super::Sampling;
use crate::backend::{Chains, Engine};
use crate::base::{Observer, PartOf, Silent, in_rounds, log_mean_exp_and_error, mean_and_error};
use crate::estimate::ais;
use crate::machine::{FORBIDDEN, Path, Undirected};
use crate::mcmc::{GibbsPath, Ladder, LadderPath, LadderSite, Rungs, Tempering, TemperingLadder};
use crate::{Cluster, Result};
use harmonium_kernels::{Crew, Key};
use serde::Serialize;
use std::fmt;

/// The share of the samples that must have come from fresh draws during the last half of a run.
const RENEWAL: f64 = 0.95;
/// The most sweeps that place the rungs, and that settle the samples; the fewest in a stage that ends a run early.
const PLACING: usize = 4000;
const SETTLING: usize = 2000;
const LONG_STAGE: usize = 1000;

/// How the chains of a tempering sampler, or of a population, fared.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Mixing {
    /// The sampler that ran.
    pub sampler: Sampling,
    /// The sweeps of each chain, after the rungs were placed.
    pub sweeps: usize,
    /// Where many samples needed several ladders, the first one, with the round trips of all. A population's has no rungs.
    #[serde(flatten)]
    pub ladder: Ladder,
    /// The share of the samples that were drawn afresh, at the foot of the ladder, during the last half of the run.
    pub renewed: f64,
    /// Whether nearly all were, and their mean energy had stopped drifting; for a population, whether its weights varied little.
    /// That is evidence, not proof.
    pub equilibrium: bool,
}

impl Mixing {
    /// Takes in the last of so many equal batches.
    pub(crate) fn merge(&mut self, other: Mixing, batches: usize) {
        self.ladder.round_trips += other.ladder.round_trips;
        self.renewed += (other.renewed - self.renewed) / batches as f64;
        self.sweeps = self.sweeps.max(other.sweeps);
        self.equilibrium &= other.equilibrium;
    }

    /// Takes in the other ranks' ladders. Only the leader is heard, so it warns for them.
    pub(crate) fn gather(&mut self, cluster: &Cluster, observer: &dyn Observer) {
        let own = [self.ladder.round_trips as f64, self.renewed, self.sweeps as f64, self.equilibrium.into()];
        let warned = !self.equilibrium;
        let others = cluster.each(&own).into_iter().enumerate().filter(|(rank, _)| *rank != cluster.rank());
        for (batches, (_, theirs)) in (2..).zip(others) {
            let ladder = Ladder { round_trips: theirs[0] as u64, ..Ladder::default() };
            let renewed = theirs[1];
            let sweeps = theirs[2] as usize;
            let equilibrium = theirs[3] > 0.0;
            self.merge(Mixing { sampler: self.sampler, sweeps, ladder, renewed, equilibrium }, batches);
        }
        self.warning().into_iter().filter(|_| !warned).for_each(|warning| observer.note(&warning));
    }

    pub(crate) fn warning(&self) -> Option<String> {
        let cause = match self.renewed < RENEWAL {
            _ if self.sampler == Sampling::Population => {
                "the annealing was too short to weigh them, so they lean to the data's".into()
            }
            true => {
                format!("only {:.0}% of them were renewed in the last half of the run", (100.0 * self.renewed).floor())
            }
            false => "their energy was still drifting, or some were not renewed".into(),
        };
        let text = format!(
            "The samples may not be in equilibrium, so the modes' shares may be wrong: {cause}. Try --sweeps {}.",
            self.sweeps.max(250).saturating_mul(4)
        );
        (!self.equilibrium).then_some(text)
    }
}

impl fmt::Display for Mixing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let verdict = if self.equilibrium { "in equilibrium" } else { "not shown to be in equilibrium" };
        writeln!(f, "{:<11} {}, {} sweeps", "sampler", self.sampler, self.sweeps)?;
        if self.sampler == Sampling::Population {
            return write!(f, "{:<11} {verdict}", "samples");
        }
        write!(f, "{:<11} {}\n{:<11} {verdict}, {:.0}% renewed", "ladder", self.ladder, "samples", 100.0 * self.renewed)
    }
}

/// How long the chains run.
#[derive(Clone, Copy)]
pub enum Budget {
    /// So many sweeps on each rung.
    Exactly(usize),
    /// Until equilibrium, or so many sweeps for each sample on all rungs together.
    AtMost(usize),
}

impl Budget {
    fn sweeps(self) -> usize {
        let (Budget::Exactly(sweeps) | Budget::AtMost(sweeps)) = self;
        sweeps
    }
}

/// The path from the base rates or from neutral units, whichever finds more of Z. A ladder that starts in one mode can
/// make round trips for ever without a sign of the others.
pub fn broadest_path(
    model: &Undirected,
    engine: &Engine,
    duration: Budget,
    key: Key,
    observer: &dyn Observer,
) -> Result<Path> {
    let base = model.path();
    let mut neutral = Path::uniform(&model.machine);
    for (layer, base) in neutral.start.iter_mut().zip(&model.base.layers) {
        let biases = layer.bias_mut().iter_mut().zip(base.bias());
        biases.filter(|(_, base)| **base == FORBIDDEN).for_each(|(bias, base)| *bias = *base);
    }
    let found = |path: &Path| -> Result<f64> {
        let mut chains = engine.blocks(0..128);
        chains.iter_mut().for_each(|chains| chains.set_lengths(|_| model.base.median_length()));
        let steps = duration.sweeps().clamp(50, 1000);
        let (log_z, error) = log_mean_exp_and_error(&ais(
            &GibbsPath::for_ais(engine, engine, path),
            chains,
            steps,
            key,
            &Silent(observer),
        )?);
        Ok(log_z - error)
    };
    Ok(if found(&neutral)? > found(&base)? { neutral } else { base })
}

/// One batch of chains on one ladder.
pub struct Tempered<'a> {
    pub sampler: Sampling,
    pub ladder_path: LadderPath<'a>,
    pub duration: Budget,
    /// Whether the chains go on from their present states, and not from annealed ones.
    pub keeps_starts: bool,
}

impl Tempered<'_> {
    /// Runs in stages, each as long as all before it. The ladder is tuned between them and fixed within them.
    pub fn run(&self, top: &mut [Chains], key: Key, observer: &dyn Observer) -> Result<Mixing> {
        let crew = Crew::new(rayon::current_num_threads());
        let budget = self.duration.sweeps();
        let mut annealed = self.keeps_starts.then(|| top.to_vec());
        // A sweep of parallel tempering is one on every rung, so far more can be spared.
        let spare = matches!((self.method().0, self.duration), (Tempering::Parallel, Budget::Exactly(_)));
        let placed = annealed.as_deref_mut().unwrap_or(top);
        let sweeps = PLACING.min(if spare { budget.saturating_mul(4) } else { budget / 2 });
        let (method, most) = self.method();
        let site = LadderSite { path: self.ladder_path, crew: &crew, observer };
        let mut tempering = TemperingLadder::new(method, most, site, placed, sweeps, key.named("rungs"))?;
        let total = match self.duration {
            Budget::Exactly(sweeps) => sweeps,
            Budget::AtMost(sweeps) => (sweeps / tempering.sweeps_per_step()).max(128),
        };
        let ends = (0..).map(|halvings| total >> halvings).take_while(|&end| end == total || end >= 32);
        let mut done = 0;
        for end in Vec::from_iter(ends).into_iter().rev() {
            let rungs = self.ladder_path.rungs(tempering.spacing());
            let key = key.with(end as u64);
            let before = log_f(&rungs, top);
            let observer = &PartOf { observer, part: done..end, whole: total };
            in_rounds(observer, "tempering", end - done, |steps| tempering.run(&rungs, top, steps, &crew, key))?;
            let changes: Vec<f64> =
                log_f(&rungs, top).iter().zip(before).map(|(after, before)| after - before).collect();
            let (drift, error) = mean_and_error(&changes, None);
            let renewed = tempering.take_renewal();
            let equilibrium = renewed >= RENEWAL && drift.abs() <= 4.0 * error + 1e-6;
            let long = (end - done) * tempering.sweeps_per_step() >= LONG_STAGE;
            if end == total || equilibrium && long && matches!(self.duration, Budget::AtMost(_)) {
                // States that have seen little of the top rung can at least settle within their modes.
                let settling = if equilibrium { 0 } else { SETTLING.min(budget / 2) };
                in_rounds(&Silent(observer), "settling", settling, |sweeps| {
                    crew.share(top.iter_mut().collect(), |blocks| {
                        for chains in blocks {
                            let keys = sweeps.clone().map(|sweep| key.named("settling").with(sweep as u64));
                            keys.for_each(|key| rungs.sweep(chains, |_| rungs.top(), key));
                        }
                    });
                })?;
                if self.ladder_path.engine().machine().has_counts() {
                    top.iter_mut().for_each(|chains| rungs.complete(chains, key.named("words")));
                }
                return Ok(Mixing {
                    sampler: self.sampler,
                    sweeps: end,
                    ladder: tempering.report(),
                    renewed,
                    equilibrium,
                });
            }
            tempering.tune(top);
            done = end;
        }
        unreachable!("the last stage returns")
    }

    /// The method, and the most intervals that time and about a gigabyte allow.
    fn method(&self) -> (Tempering, usize) {
        let machine = self.ladder_path.engine().machine();
        let (method, most) = match self.sampler {
            Sampling::SimulatedTempering => (Tempering::Simulated, 100_000_000 / machine.size()),
            Sampling::TemperedTransitions => {
                (Tempering::Transitions, (100_000_000 / machine.size()).min(self.duration.sweeps() / 32).min(4096))
            }
            Sampling::Trajectory => (Tempering::Parallel, 100_000_000 / (machine.weight_count() + 64 * machine.size())),
            _ => (Tempering::Parallel, 2_000_000 / machine.size()),
        };
        (method, most.max(8))
    }
}

fn log_f(rungs: &Rungs, top: &mut [Chains]) -> Vec<f64> {
    top.iter_mut().flat_map(|chains| rungs.log_f(chains, |_| rungs.top())).collect()
}
