//! Tempering for as long as it takes to reach equilibrium, and the evidence that it did.

use super::Sampling;
use crate::backend::engine::Engine;
use crate::base::observer::{Observer, Share, Silent, in_rounds};
use crate::base::statistics::{jackknife_error, leave_one_out, log_mean_exp, mean_and_error};
use crate::estimate::annealed::Annealer;
use crate::machine::path::Path;
use crate::mcmc::chains::Chains;
use crate::mcmc::spacing::Spacing;
use crate::mcmc::temper::{Ladder, LadderPath, Method, Rungs, TemperingLadder};
use crate::models::fitted::FORBIDDEN;
use crate::{Cluster, Fitted, Result};
use harmonium_kernels::{Crew, Key};
use serde::Serialize;
use std::fmt;

/// The share of the samples that must have come from fresh draws during the last half of a run.
const RENEWAL: f64 = 0.95;
/// The most sweeps that place the rungs, and that settle the samples; the fewest in a stage that ends a run early.
const PLACING: usize = 4000;
const SETTLING: usize = 2000;
const LONG_STAGE: usize = 1000;

/// How the chains of a tempering sampler fared.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Mixing {
    /// The sampler that ran.
    pub sampler: Sampling,
    /// The sweeps of each chain, after the rungs were placed.
    pub sweeps: usize,
    /// Where many samples needed several ladders, the first one, with the round trips of all.
    #[serde(flatten)]
    pub ladder: Ladder,
    /// The share of the samples that were drawn afresh, at the foot of the ladder, during the last half of the run.
    pub renewed: f64,
    /// Whether nearly all were, and their mean energy had stopped drifting. That is evidence, not proof.
    pub equilibrium: bool,
}

impl Mixing {
    /// Takes in the last of so many equal batches.
    pub(super) fn merge(&mut self, other: Mixing, batches: usize) {
        self.ladder.round_trips += other.ladder.round_trips;
        self.renewed += (other.renewed - self.renewed) / batches as f64;
        self.sweeps = self.sweeps.max(other.sweeps);
        self.equilibrium &= other.equilibrium;
    }

    /// Takes in the other ranks' ladders. Only the leader is heard, so it warns for them.
    pub(super) fn gather(&mut self, cluster: &Cluster, observer: &dyn Observer) {
        let own = [self.ladder.round_trips as f64, self.renewed, self.sweeps as f64, self.equilibrium.into()];
        let warned = !self.equilibrium;
        let others = cluster.each(&own).into_iter().enumerate().filter(|(rank, _)| *rank != cluster.rank());
        for (batches, (_, theirs)) in (2..).zip(others) {
            let ladder = Ladder { round_trips: theirs[0] as u64, ..Ladder::default() };
            let (renewed, sweeps, equilibrium) = (theirs[1], theirs[2] as usize, theirs[3] > 0.0);
            self.merge(Mixing { sampler: self.sampler, sweeps, ladder, renewed, equilibrium }, batches);
        }
        self.warning().into_iter().filter(|_| !warned).for_each(|warning| observer.note(&warning));
    }

    pub(super) fn warning(&self) -> Option<String> {
        let cause = match self.renewed < RENEWAL {
            true => {
                format!("only {:.0}% of them were renewed in the last half of the run", (100.0 * self.renewed).floor())
            }
            false => "their energy was still drifting, or some were not renewed".into(),
        };
        let other = match self.sampler {
            Sampling::Trajectory => "",
            _ => ", or train with --sampler trajectory, whose ladder is often easier to cross",
        };
        let text = format!(
            "The samples may not be in equilibrium, so the modes' shares may be wrong: {cause}. Try --sweeps {}{other}.",
            self.sweeps.max(250).saturating_mul(4)
        );
        (!self.equilibrium).then_some(text)
    }
}

impl fmt::Display for Mixing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let verdict = if self.equilibrium { "in equilibrium" } else { "not shown to be in equilibrium" };
        writeln!(f, "{:<11} {}, {} sweeps", "sampler", self.sampler, self.sweeps)?;
        write!(f, "{:<11} {}\n{:<11} {verdict}, {:.0}% renewed", "ladder", self.ladder, "samples", 100.0 * self.renewed)
    }
}

/// How long the chains run.
#[derive(Clone, Copy)]
pub enum Duration {
    /// So many sweeps on each rung.
    Exactly(usize),
    /// Until equilibrium, or so many sweeps for each sample on all rungs together.
    AtMost(usize),
}

impl Duration {
    fn sweeps(self) -> usize {
        let (Duration::Exactly(sweeps) | Duration::AtMost(sweeps)) = self;
        sweeps
    }
}

/// The path from the base rates or from neutral units, whichever finds more of Z. A ladder that starts in one mode can
/// make round trips for ever without a sign of the others.
pub fn broadest_path(
    model: &Fitted,
    engine: &Engine,
    duration: Duration,
    key: Key,
    observer: &dyn Observer,
) -> Result<Path> {
    let (base, mut neutral) = (model.path(), Path::uniform(&model.machine));
    for (layer, base) in neutral.start.iter_mut().zip(&model.base) {
        let biases = layer.bias_mut().iter_mut().zip(base.bias());
        biases.filter(|(_, base)| **base == FORBIDDEN).for_each(|(bias, base)| *bias = *base);
    }
    let found = |path: &Path| -> Result<f64> {
        let mut chains = engine.blocks(0..128);
        chains.iter_mut().for_each(|chains| chains.set_lengths(|_| model.lengths[model.lengths.len() / 2]));
        let (steps, spacing) = (duration.sweeps().clamp(50, 1000), &Spacing::even(1));
        let annealer = Annealer { fast: engine, exact: engine, path, spacing, steps, key };
        let log_weights = annealer.forward(chains, &Silent(observer))?.log_weights;
        Ok(log_mean_exp(&log_weights) - jackknife_error(&leave_one_out(&log_weights)))
    };
    Ok(if found(&neutral)? > found(&base)? { neutral } else { base })
}

/// One batch of chains on one ladder.
pub struct Tempered<'a> {
    pub sampler: Sampling,
    pub ladder_path: LadderPath<'a>,
    pub duration: Duration,
    /// Whether the chains go on from their present states, and not from annealed ones.
    pub keeps_starts: bool,
}

impl Tempered<'_> {
    /// Runs in stages, each as long as all before it. The ladder is tuned between them and fixed within them.
    pub fn run(&self, top: &mut [Chains], key: Key, observer: &dyn Observer) -> Result<Mixing> {
        let (crew, budget) = (Crew::new(rayon::current_num_threads()), self.duration.sweeps());
        let mut annealed = self.keeps_starts.then(|| top.to_vec());
        // A sweep of parallel tempering is one on every rung, so far more can be spared.
        let spare = matches!((self.method().0, self.duration), (Method::Parallel, Duration::Exactly(_)));
        let (placed, sweeps) = (
            annealed.as_deref_mut().unwrap_or(top),
            PLACING.min(if spare { budget.saturating_mul(4) } else { budget / 2 }),
        );
        let mut tempering = TemperingLadder::new(
            self.method(),
            self.ladder_path,
            placed,
            sweeps,
            (&crew, observer),
            key.named("rungs"),
        )?;
        let total = match self.duration {
            Duration::Exactly(sweeps) => sweeps,
            Duration::AtMost(sweeps) => (sweeps / tempering.sweeps_per_step()).max(128),
        };
        let ends = (0..).map(|halvings| total >> halvings).take_while(|&end| end == total || end >= 32);
        let mut done = 0;
        for end in Vec::from_iter(ends).into_iter().rev() {
            let (rungs, key) = (self.ladder_path.rungs(tempering.spacing()), key.with(end as u64));
            let (before, observer) = (log_f(&rungs, top), &Share { observer, part: done..end, whole: total });
            in_rounds(observer, "tempering", end - done, |steps| tempering.run(&rungs, top, steps, &crew, key))?;
            let changes: Vec<f64> =
                log_f(&rungs, top).iter().zip(before).map(|(after, before)| after - before).collect();
            let ((drift, error), renewed) = (mean_and_error(&changes, None), tempering.take_renewal());
            let equilibrium = renewed >= RENEWAL && drift.abs() <= 4.0 * error + 1e-6;
            let long = (end - done) * tempering.sweeps_per_step() >= LONG_STAGE;
            if end == total || equilibrium && long && matches!(self.duration, Duration::AtMost(_)) {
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
    fn method(&self) -> (Method, usize) {
        let machine = self.ladder_path.engine().machine();
        let (method, most) = match self.sampler {
            Sampling::SimulatedTempering => (Method::Simulated, 100_000_000 / machine.size()),
            Sampling::TemperedTransitions => {
                (Method::Transitions, (100_000_000 / machine.size()).min(self.duration.sweeps() / 32).min(4096))
            }
            Sampling::Trajectory => (Method::Parallel, 100_000_000 / (machine.weight_count() + 64 * machine.size())),
            _ => (Method::Parallel, 2_000_000 / machine.size()),
        };
        (method, most.max(8))
    }
}

fn log_f(rungs: &Rungs, top: &mut [Chains]) -> Vec<f64> {
    top.iter_mut().flat_map(|chains| rungs.log_f(chains, |_| rungs.top())).collect()
}
