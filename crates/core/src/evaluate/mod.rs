//! The likelihood of rows under a machine, by every method, with errors.

pub mod annealed;
pub mod bounded;
mod csl;
pub mod exact;
pub mod gaps;
mod options;
pub mod pseudo;
mod result;
mod tolerance;

pub use options::{Effort, EvaluateOptions, Method, Start};
pub use result::{Estimate, Evaluation, Verdict};

use crate::chains::Chains;
use crate::collapsed::Collapsed;
use crate::engine::Engine;
use crate::error::check_memory;
use crate::infer::settle;
use crate::level::Path;
use crate::observer::{Observer, Progress, Silent};
use crate::population::blocks;
use crate::rows::Rows;
use crate::spacing::Spacing;
use crate::statistics::{effective_sample_size, jackknife_error, leave_one_out, log_mean_exp, mean_and_error};
use crate::{Fitted, Result};
use annealed::{Annealed, Annealer};
use gaps::Scorer;
use harmonium_kernels::{Isa, Key};
use rayon::prelude::*;
use std::collections::BTreeMap;

/// What takes figures from the machine's units to the user's.
#[derive(Default)]
pub struct Offsets {
    /// Added to each row's log-likelihood. Empty means nothing.
    pub rows: Vec<f64>,
    /// Added to ln Z.
    pub log_z: f64,
}

/// The rows' lengths. Rows of one length share a Z.
struct Lengths {
    distinct: Vec<f32>,
    /// Each row's place in `distinct`.
    index: Vec<usize>,
}

impl Lengths {
    fn of(rows: &Rows) -> Lengths {
        let all: Vec<f32> = (0..rows.len()).map(|row| rows.length(row)).collect();
        let mut distinct = all.clone();
        distinct.sort_by(f32::total_cmp);
        distinct.dedup();
        Lengths { index: all.iter().map(|length| distinct.partition_point(|other| other < length)).collect(), distinct }
    }

    /// One value for each length, as one for each row.
    fn spread(&self, values: &[f64]) -> Vec<f64> {
        self.index.iter().map(|&index| values[index]).collect()
    }
}

/// A weighted mean over rows of a score times a factor: the log-likelihood per row, or per word.
struct Average {
    weights: Vec<f32>,
    factors: Vec<f64>,
}

impl Average {
    fn of(&self, scores: &[f64]) -> f64 {
        let scaled: Vec<f64> = scores.iter().zip(&self.factors).map(|(score, factor)| score * factor).collect();
        mean_and_error(&scaled, Some(&self.weights)).0
    }

    /// The error that independent errors in the rows give the average.
    fn error(&self, errors: &[f64]) -> f64 {
        let squares =
            itertools::izip!(errors, &self.factors, &self.weights).map(|(e, f, &w)| (e * f * f64::from(w)).powi(2));
        squares.sum::<f64>().sqrt() / self.weights.iter().map(|&w| f64::from(w)).sum::<f64>()
    }

    /// The jackknife's error, where row `r`'s score is ln mean exp of `draws[index(r)]`.
    fn error_of_draws(&self, draws: &[Vec<f64>], index: impl Fn(usize) -> usize) -> f64 {
        let total: f64 = self.weights.iter().map(|&w| f64::from(w)).sum();
        let mut shares = vec![0.0; draws.len()];
        (0..self.weights.len())
            .for_each(|row| shares[index(row)] += f64::from(self.weights[row]) * self.factors[row] / total);
        let mut left_out = vec![0.0; draws[0].len()];
        for (draws, share) in draws.iter().zip(shares) {
            left_out.iter_mut().zip(leave_one_out(draws)).for_each(|(sum, value)| *sum += share * value);
        }
        jackknife_error(&left_out)
    }
}

/// One evaluation under way.
struct Job<'a> {
    annealer: Annealer<'a>,
    scorer: Scorer<'a>,
    rows: &'a Rows,
    lengths: Lengths,
    chains: usize,
    /// Per row, and for documents also per word.
    averages: Vec<Average>,
    /// Each row's ln f in the user's units, and its error.
    log_f: (Vec<f64>, Vec<f64>),
    /// Each row's ln Z by the best method so far, or else the start's.
    log_z: Vec<f64>,
    offsets: &'a Offsets,
    observer: &'a dyn Observer,
    result: Evaluation,
    /// For each gap of the spacing, the variance that it adds to the log weights of AIS and RAISE together.
    variances: Vec<f64>,
}

pub fn evaluate(
    model: &Fitted,
    rows: &Rows,
    offsets: &Offsets,
    options: &EvaluateOptions,
    isa: Isa,
    observer: &dyn Observer,
) -> Result<Evaluation> {
    let machine = &model.machine;
    let chains = options.chains.unwrap_or(100);
    options.check()?;
    machine.check_rows(rows)?;
    check_memory((4 * chains * machine.size()) as f64, "the chains", "use fewer --chains")?;
    bounded::check(machine)?;
    let methods = choose_methods(model, rows, &options.methods)?;
    if methods[0] == Method::Exact {
        exact::check(machine)?;
    }
    let (fast, exact) = (Engine::new(machine.clone(), isa), Engine::exact(machine.clone(), isa));
    let path = if options.start == Some(Start::Uniform) { Path::uniform(machine) } else { model.path() };
    let (key, spacing) = (Key::new(options.seed).named("evaluate"), &Spacing::even(1));
    let annealer =
        Annealer { fast: &fast, exact: &exact, path: &path, spacing, steps: options.steps.unwrap_or(20_000), key };
    let attempt = |spacing: &Spacing, steps: usize, key: Key| {
        let annealer = Annealer { spacing, steps, key, ..annealer };
        attempt(model, (rows, offsets), (options, &methods), annealer, observer)
    };
    let two_sided = methods.starts_with(&[Method::Ais, Method::Raise]);
    match options.tolerance.filter(|_| two_sided && options.steps.is_none()) {
        Some(tolerance) => tolerance::reach(tolerance, options.time_limit, key, attempt, observer),
        None => Ok(attempt(spacing, annealer.steps, key)?.0),
    }
}

/// An evaluation with one annealing schedule, and where along it the variance arose.
fn attempt(
    model: &Fitted,
    (rows, offsets): (&Rows, &Offsets),
    (options, methods): (&EvaluateOptions, &[Method]),
    annealer: Annealer,
    observer: &dyn Observer,
) -> Result<(Evaluation, Vec<f64>)> {
    let Annealer { exact, path, spacing, steps, .. } = annealer;
    // Grey levels become the same bits in every attempt.
    let (machine, isa, key) = (&model.machine, exact.isa, Key::new(options.seed).named("evaluate"));
    let effort = (methods[0] != Method::Exact).then_some(Effort { steps: (steps / 100).max(20), chains: 8 });
    let scorer = Scorer { engine: exact, base: &model.base, effort, key };
    let lengths = Lengths::of(rows);
    let (mut log_f, errors): (Vec<f64>, Vec<f64>) = scorer.log_f(rows, observer)?.into_iter().unzip();
    log_f.iter_mut().zip(&offsets.rows).for_each(|(log_f, offset)| *log_f += offset);

    let mut job = Job {
        annealer,
        variances: vec![0.0; spacing.gaps()],
        log_z: lengths
            .spread(&lengths.distinct.iter().map(|&length| path.log_z_start(isa, length)).collect::<Vec<_>>()),
        averages: averages(rows, machine.has_counts()),
        log_f: (log_f, errors),
        result: Evaluation {
            rows: rows.len(),
            log_z: BTreeMap::new(),
            log_likelihood: BTreeMap::new(),
            perplexity: BTreeMap::new(),
            gap: None,
            steps: methods.iter().any(|method| [Method::Ais, Method::Raise].contains(method)).then_some(steps),
            sweeps: 0,
            verdict: Verdict::OneSided,
            explanation: String::new(),
            scores: Vec::new(),
        },
        scorer,
        rows,
        lengths,
        chains: options.chains.unwrap_or(100),
        offsets,
        observer,
    };
    for &method in methods {
        match method {
            Method::Exact => job.exact()?,
            Method::Ais | Method::Importance => job.forward(method)?,
            Method::Raise => job.reverse()?,
            Method::Csl => job.csl()?,
            Method::Pseudo => {
                let scores = pseudo::log_pseudo_likelihood(exact, rows, key.named("grey"), observer)?;
                job.record(method, scores, |_| (0.0, 0.0));
            }
        }
    }
    job.result.judge(options.tolerance.unwrap_or(1.0), steps, options.start.unwrap_or_default());
    Ok((job.result, job.variances))
}

/// The methods to run, best first.
fn choose_methods(model: &Fitted, rows: &Rows, asked: &[Method]) -> Result<Vec<Method>> {
    let mut methods = asked.to_vec();
    if methods.is_empty() {
        let machine = &model.machine;
        let cheap = exact::cost(machine) + gaps::exact_cost(machine, rows, exact::CHEAP) <= exact::CHEAP;
        // Annealing would cost these more than their sum, however many rows have gaps.
        let simple = machine.couplings.is_empty() || machine.is_mixture();
        methods = if cheap || simple { vec![Method::Exact] } else { vec![Method::Ais, Method::Raise] };
    }
    methods.sort();
    methods.dedup();
    if methods.contains(&Method::Pseudo) {
        pseudo::check(rows)?;
    }
    if methods.contains(&Method::Csl) {
        csl::check(&model.machine)?;
    }
    Ok(methods)
}

fn averages(rows: &Rows, counts: bool) -> Vec<Average> {
    let each = || 0..rows.len();
    let mut averages =
        vec![Average { weights: each().map(|row| rows.weight(row)).collect(), factors: vec![1.0; rows.len()] }];
    if counts && each().any(|row| rows.length(row) > 0.0) {
        let weights = each().map(|row| rows.weight(row) * rows.length(row).min(1.0)).collect();
        averages
            .push(Average { weights, factors: each().map(|row| 1.0 / f64::from(rows.length(row).max(1.0))).collect() });
    }
    averages
}

impl Job<'_> {
    /// Enters a method's row scores. `adjust` gives what to add to an average of them, and its error.
    fn record(&mut self, method: Method, scores: Vec<f64>, adjust: impl Fn(&Average) -> (f64, f64)) {
        let estimate = |average: &Average| {
            let (shift, error) = adjust(average);
            let of_gaps = if method <= Method::Importance { average.error(&self.log_f.1) } else { 0.0 };
            Estimate::new(average.of(&scores) + shift, error.hypot(of_gaps))
        };
        self.result.log_likelihood.insert(method, estimate(&self.averages[0]));
        if let Some(per_word) = self.averages.get(1).map(estimate) {
            let perplexity = (-per_word.value).exp();
            self.result.perplexity.insert(method, Estimate::new(perplexity, perplexity * per_word.error));
        }
        if self.result.scores.is_empty() {
            let shift = adjust(&self.averages[0]).0;
            self.result.scores = scores.iter().map(|score| score + shift).collect();
        }
    }

    /// Enters ln Z for each length, and returns the rows' log-likelihoods.
    fn normalise(&mut self, method: Method, log_z: &[f64], error: f64, ess: Option<f64>) -> Vec<f64> {
        let log_z = self.lengths.spread(log_z);
        let value = self.averages[0].of(&log_z) + self.offsets.log_z;
        if self.result.log_z.is_empty() {
            self.log_z.clone_from(&log_z);
        }
        self.result.log_z.insert(method, Estimate { value, error, ess });
        self.log_f.0.iter().zip(log_z).map(|(log_f, log_z)| log_f - log_z).collect()
    }

    fn exact(&mut self) -> Result<()> {
        let log_z = exact::log_z(self.annealer.exact, &self.lengths.distinct, self.observer)?;
        let scores = self.normalise(Method::Exact, &log_z, 0.0, None);
        self.record(Method::Exact, scores, |_| (0.0, 0.0));
        Ok(())
    }

    /// The ladder of lengths, where it can serve.
    fn collapsed(&self) -> Option<Collapsed> {
        Collapsed::new(self.annealer.exact)
    }

    fn keep_variances(&mut self, annealed: Annealed) -> Vec<f64> {
        self.variances.iter_mut().zip(annealed.variances).for_each(|(sum, variance)| *sum += variance);
        annealed.log_weights
    }

    /// For each length, each chain's log weight. Simple importance sampling is AIS with a single step.
    fn log_weights(&mut self, method: Method, effort: Effort) -> Result<Vec<Vec<f64>>> {
        let observer = self.observer;
        let (machine, lengths) = (self.annealer.fast.machine(), &self.lengths.distinct);
        let annealer =
            Annealer { steps: effort.steps, key: self.annealer.key.named(&method.to_string()), ..self.annealer };
        let at_length = |length: f32, observer: &dyn Observer| {
            let mut blocks = blocks(machine, 0..effort.chains);
            blocks.iter_mut().for_each(|chains| chains.set_lengths(|_| length));
            annealer.forward(blocks, observer)
        };
        let collapsed = self.collapsed().filter(|_| method == Method::Ais);
        self.result.sweeps +=
            (effort.steps * effort.chains * if collapsed.is_some() { 1 } else { lengths.len() }) as u64;
        match collapsed {
            Some(collapsed) => collapsed.forward(annealer.exact, lengths, effort, annealer.key, observer),
            None if lengths.len() == 1 => {
                let annealed = at_length(lengths[0], observer)?;
                Ok(vec![self.keep_variances(annealed)])
            }
            None => {
                let each = lengths.iter().enumerate().map(|(done, &length)| {
                    observer.progress(Progress::new("AIS", done as u64, lengths.len() as u64, None));
                    Ok(at_length(length, &Silent(observer))?.log_weights)
                });
                each.collect()
            }
        }
    }

    /// AIS, or simple importance sampling with many more chains.
    fn forward(&mut self, method: Method) -> Result<()> {
        let affordable = 20_000_000 / self.annealer.fast.machine().size() / self.lengths.distinct.len();
        let effort = match method {
            Method::Ais => Effort { steps: self.annealer.steps, chains: self.chains },
            _ => Effort { steps: 1, chains: affordable.clamp(self.chains, 100 * self.chains) },
        };
        let log_weights = self.log_weights(method, effort)?;
        let index = self.lengths.index.clone();
        let error = |average: &Average| average.error_of_draws(&log_weights, |row| index[row]);
        let each =
            |summary: fn(&[f64]) -> f64| -> Vec<f64> { log_weights.iter().map(|weights| summary(weights)).collect() };
        let ess = self.averages[0].of(&self.lengths.spread(&each(effective_sample_size)));
        let scores = self.normalise(method, &each(log_mean_exp), error(&self.averages[0]), Some(ess));
        self.record(method, scores, |average| (0.0, error(average)));
        Ok(())
    }

    /// RAISE costs a run for each row, so it starts from a random few. It measures how far those fall below the scores
    /// already in hand, which varies little from row to row, and that difference is applied to all (a control variate).
    fn reverse(&mut self) -> Result<()> {
        if self.result.log_z.is_empty() && self.lengths.distinct.len() > 1 {
            // One difference cannot serve documents of all lengths until their scores are about right.
            let effort = Effort { steps: self.annealer.steps, chains: self.chains.div_ceil(10) };
            let log_weights = self.log_weights(Method::Ais, effort)?;
            self.log_z = self.lengths.spread(&log_weights.iter().map(|draws| log_mean_exp(draws)).collect::<Vec<_>>());
        }
        let (fast, key) = (self.annealer.fast, self.annealer.key.named("RAISE"));
        let mut chosen = key.named("rows").permutation(self.rows.len());
        chosen.retain(|&row| self.averages[self.averages.len() - 1].weights[row] > 0.0);
        chosen.truncate(self.chains);
        let runs = (2 * self.chains).div_ceil(chosen.len());
        let mut blocks = blocks(fast.machine(), 0..chosen.len() * runs);
        blocks.par_iter_mut().for_each(|chains: &mut Chains| {
            let row = |chain: usize| chosen[chain / runs];
            chains.load(fast, self.rows, |chain| (row(chain), self.scorer.key_of(row(chain))));
            if self.rows.gaps() > 0 {
                chains.clamp_observed(fast.machine(), self.rows, row);
                settle(chains, fast, self.annealer.path, (self.annealer.steps / 20).max(100), key.named("gaps"));
                chains.release();
            }
        });
        let annealer = Annealer { key, ..self.annealer };
        let log_weights = match self.collapsed() {
            Some(collapsed) => collapsed.reverse(annealer.exact, blocks, annealer.steps, key, self.observer)?,
            None if self.lengths.distinct.len() > 1 => annealer.reverse(blocks, self.observer)?.log_weights,
            None => self.keep_variances(annealer.reverse(blocks, self.observer)?),
        };
        self.result.sweeps += (annealer.steps * log_weights.len()) as u64;
        let draws: Vec<Vec<f64>> = log_weights.chunks(runs).map(<[f64]>::to_vec).collect();
        let shortfalls: Vec<f64> =
            draws.iter().zip(&chosen).map(|(draws, &row)| log_mean_exp(draws) + self.log_z[row]).collect();
        let scores = self.log_f.0.iter().zip(&self.log_z).map(|(log_f, log_z)| log_f - log_z).collect();
        self.record(Method::Raise, scores, |average| {
            let weights: Vec<f32> = chosen.iter().map(|&row| average.weights[row]).collect();
            let some = Average { factors: chosen.iter().map(|&row| average.factors[row]).collect(), weights };
            let scaled: Vec<f64> =
                shortfalls.iter().zip(&some.factors).map(|(shortfall, factor)| shortfall * factor).collect();
            let (mean, between_rows) = mean_and_error(&scaled, Some(&some.weights));
            // The spread between rows includes that between runs, but a few rows cannot show it.
            (
                mean,
                if chosen.len() < 10 { between_rows.max(some.error_of_draws(&draws, |row| row)) } else { between_rows },
            )
        });
        Ok(())
    }

    fn csl(&mut self) -> Result<()> {
        let sets =
            csl::log_likelihoods(self.annealer.fast, self.annealer.path, &self.scorer, self.rows, self.observer)?;
        let offset = |row: usize| self.offsets.rows.get(row).unwrap_or(&0.0);
        let draws: Vec<Vec<f64>> =
            (0..self.rows.len()).map(|row| sets.iter().map(|set| set[row] + offset(row)).collect()).collect();
        let scores = draws.iter().map(|draws| log_mean_exp(draws)).collect();
        self.record(Method::Csl, scores, |average| (0.0, average.error_of_draws(&draws, |row| row)));
        Ok(())
    }
}
