//! The likelihood of rows under a machine, by every method, with errors.

mod carry;
pub mod latent;
mod methods;
mod three_way;

pub use carry::Carried;
pub(crate) use three_way::sentence_scores;

use crate::backend::engine::Engine;
use crate::base::error::require;
use crate::base::memory::check_memory;
use crate::base::observer::{Observer, Progress, Silent};
use crate::base::parallel;
use crate::base::statistics::{effective_sample_size, log_mean_exp, mean_and_error};
use crate::estimate::annealed::{Annealed, Annealer};
use crate::estimate::averages::{Average, Lengths, averages};
use crate::estimate::missing::{Scorer, grey_key};
use crate::estimate::{Effort, Estimate, EvaluateOptions, Evaluation, Method, Start, csl, exact, pseudo, tolerance};
use crate::machine::bounded;
use crate::machine::path::Path;
use crate::mcmc::anneal::anneal_and_burn_in;
use crate::mcmc::chains::Chains;
use crate::mcmc::collapsed::Collapsed;
use crate::mcmc::spacing::Spacing;
use crate::models::Family;
use crate::rows::Rows;
use crate::rows::split::fingerprint;
use crate::{Cluster, Device, Fitted, Result};
use harmonium_kernels::{Isa, Key};
use latent::{Latent, Weighed};

/// What takes figures from the machine's units to the user's.
#[derive(Default)]
pub struct Offsets {
    /// Added to each row's log-likelihood. Empty means nothing.
    pub rows: Vec<f64>,
    /// Added to ln Z.
    pub log_z: f64,
}

impl Offsets {
    /// The rows' figures in the user's units, and their errors.
    fn added_to(&self, figures: Vec<(f64, f64)>) -> (Vec<f64>, Vec<f64>) {
        let offsets = self.rows.iter().chain(std::iter::repeat(&0.0));
        figures.into_iter().zip(offsets).map(|((value, error), offset)| (value + offset, error)).unzip()
    }
}

/// A deep model's draws, which serve every attempt.
struct Deep<'a> {
    latent: Latent<'a>,
    weighed: Vec<Weighed>,
}

impl<'a> Deep<'a> {
    fn of(
        (model, rows): (&'a Fitted, &Rows),
        (options, methods): (&EvaluateOptions, &[Method]),
        (isa, key): (Isa, Key),
        observer: &dyn Observer,
    ) -> Result<Option<Deep<'a>>> {
        let samples = options.samples.unwrap_or(if model.family() == Family::Helmholtz { 1000 } else { 100 });
        let Some(latent) = Latent::new(model, samples, isa, key) else {
            require!(options.samples.is_none(), Options, "--samples is only for deep models");
            return Ok(None);
        };
        let weighed = if methods == [Method::Exact] { Vec::new() } else { latent.weigh(rows, observer)? };
        Ok(Some(Deep { latent, weighed }))
    }

    fn log_f(&self) -> Vec<(f64, f64)> {
        self.weighed.iter().map(|row| row.log_f).collect()
    }
}

/// One evaluation under way.
struct Job<'a> {
    annealer: Annealer<'a>,
    scorer: Scorer<'a>,
    deep: Option<&'a Deep<'a>>,
    rows: &'a Rows,
    lengths: Lengths,
    chains: usize,
    cluster: &'a Cluster,
    /// Per row, and for documents also per word.
    averages: Vec<Average>,
    /// Each row's ln f in the user's units, and its error.
    log_f: (Vec<f64>, Vec<f64>),
    /// Each row's ln Z by the best method so far, or else the start's.
    log_z: Vec<f64>,
    offsets: &'a Offsets,
    observer: &'a dyn Observer,
    result: Evaluation,
    /// For each interval of the spacing, the variance that it adds to the log weights of AIS and RAISE together.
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
    let machine = &model.undirected().machine;
    let chains = options.chains.unwrap_or(100);
    options.check()?;
    model.machine.check_rows(rows)?;
    let EvaluateOptions { device, cluster, .. } = options;
    device.admit_model(model)?;
    let plain = EvaluateOptions { device: Device::default(), ..options.clone() };
    cluster.check_same(|| format!("{} {} {plain:?}", model.fingerprint(), fingerprint(rows)))?;
    if let Some(three_way) = &model.three_way {
        require!(
            cluster.size() == 1,
            Unsuitable,
            "a {} model is evaluated by one process; leave out --distributed",
            model.family()
        );
        return three_way::evaluate((model, three_way), (rows, offsets), options, isa, observer);
    }
    check_memory((4 * chains * machine.size()) as f64, "the chains", "use fewer --chains")?;
    bounded::check(machine)?;
    let methods = methods::choose(model, rows, &options.methods)?;
    if !device.is_cpu() && methods.iter().any(|method| matches!(method, Method::Exact | Method::Pseudo)) {
        observer.note("Exact sums run on the CPU. The GPU runs the chains of --method ais,raise.");
    }
    let (fast, exact) = (Engine::on(device, machine.clone(), isa), Engine::exact(machine.clone(), isa));
    let path = if options.start == Some(Start::Uniform) { Path::uniform(machine) } else { model.undirected().path() };
    let (key, spacing) = (Key::new(options.seed).named("evaluate"), &Spacing::even(1));
    let annealer =
        Annealer { fast: &fast, exact: &exact, path: &path, spacing, steps: options.steps.unwrap_or(20_000), key };
    let deep = Deep::of((model, rows), (options, &methods), (isa, key), observer)?;
    let attempt = |spacing: &Spacing, steps: usize, key: Key| {
        let annealer = Annealer { spacing, steps, key, ..annealer };
        attempt((model, deep.as_ref()), (rows, offsets), (options, &methods), annealer, observer)
    };
    let two_sided = methods.starts_with(&[Method::Ais, Method::Raise]);
    device.unless_failed(match options.tolerance.filter(|_| two_sided && options.steps.is_none()) {
        Some(tolerance) => tolerance::reach(tolerance, options.time_limit, (key, cluster), attempt, observer),
        None => attempt(spacing, annealer.steps, key).map(|found| found.0),
    })
}

fn scorer<'a>(
    model: &'a Fitted,
    exact: &'a Engine,
    (options, methods): (&EvaluateOptions, &[Method]),
    steps: usize,
) -> Scorer<'a> {
    let effort = (methods[0] != Method::Exact).then_some(Effort { steps: (steps / 100).max(20), chains: 8 });
    // Grey levels become the same bits in every attempt.
    Scorer { engine: exact, base: &model.base, effort, key: Key::new(options.seed).named("evaluate") }
}

/// Each row's ln f for a method, and its error.
fn log_f(
    (model, deep): (&Fitted, Option<&Deep>),
    rows: &Rows,
    (scorer, method): (&Scorer, Method),
    observer: &dyn Observer,
) -> Result<Vec<(f64, f64)>> {
    Ok(match (deep, &model.stack) {
        (Some(deep), _) if method != Method::Exact => deep.log_f(),
        (Some(deep), Some(stack)) => deep.latent.sum(stack, rows, observer)?.into_iter().map(|x| (x, 0.0)).collect(),
        _ => scorer.log_f(rows, observer)?,
    })
}

/// An evaluation with one annealing schedule, and where along it the variance arose.
fn attempt(
    (model, deep): (&Fitted, Option<&Deep>),
    (rows, offsets): (&Rows, &Offsets),
    (options, methods): (&EvaluateOptions, &[Method]),
    annealer: Annealer,
    observer: &dyn Observer,
) -> Result<(Evaluation, Vec<f64>)> {
    let Annealer { exact, path, spacing, steps, .. } = annealer;
    let (machine, isa, scorer) = (&model.machine, exact.isa, scorer(model, exact, (options, methods), steps));
    let lengths = Lengths::of(rows, exact.machine().has_counts() && model.stack.is_none());
    let log_f = log_f((model, deep), rows, (&scorer, methods[0]), observer)?;

    let mut job = Job {
        annealer,
        variances: vec![0.0; spacing.intervals()],
        log_z: lengths
            .spread(&lengths.distinct.iter().map(|&length| path.log_z_start(isa, length)).collect::<Vec<_>>()),
        averages: averages(rows, machine.has_counts() && machine.visible == 1),
        log_f: offsets.added_to(log_f),
        result: Evaluation::empty(rows.len(), methods, steps),
        scorer,
        deep,
        rows,
        lengths,
        chains: options.chains.unwrap_or(100),
        cluster: &options.cluster,
        offsets,
        observer,
    };
    let normalised = model.family() == Family::Helmholtz;
    if normalised {
        job.log_z.fill(0.0);
    }
    for &method in methods {
        if let Some(deep) = deep.filter(|_| method != Method::Exact) {
            job.log_f = offsets.added_to(deep.log_f());
        }
        match method {
            Method::Exact | Method::Importance if normalised => job.record(method, job.log_f.0.clone(), |_| (0.0, 0.0)),
            Method::Bound => job.bound(),
            Method::Exact => job.exact()?,
            Method::Ais | Method::Importance => job.forward(method)?,
            Method::Raise => job.reverse()?,
            Method::Csl => job.csl()?,
            Method::Pseudo => {
                let scores = pseudo::log_pseudo_likelihood(exact, rows, job.scorer.key.named("grey"), observer)?;
                job.record(method, scores, |_| (0.0, 0.0));
            }
        }
    }
    job.result.judge(options.tolerance.unwrap_or(1.0), steps, options.start.unwrap_or_default());
    Ok((job.result, job.variances))
}

impl Job<'_> {
    /// Enters a method's row scores. `adjust` gives what to add to an average of them, and its error.
    fn record(&mut self, method: Method, scores: Vec<f64>, adjust: impl Fn(&Average) -> (f64, f64)) {
        let estimate = |average: &Average| {
            let (shift, error) = adjust(average);
            let of_missing = if method <= Method::Importance { average.error(&self.log_f.1) } else { 0.0 };
            Estimate::new(average.of(&scores) + shift, error.hypot(of_missing))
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

    /// The bound is tight unless the model is deep.
    fn bound(&mut self) {
        let own = self.deep.map(|deep| self.offsets.added_to(deep.weighed.iter().map(|row| row.bound).collect()));
        let (bounds, errors) = own.unwrap_or_else(|| self.log_f.clone());
        let scores = bounds.iter().zip(&self.log_z).map(|(bound, log_z)| bound - log_z).collect();
        let of_z = self.result.log_z.values().next().map_or(0.0, |log_z| log_z.error);
        self.record(Method::Bound, scores, |average| {
            (0.0, average.error(&errors).hypot(of_z * average.of(&vec![1.0; errors.len()])))
        });
    }

    /// The ladder of lengths, where it can serve.
    fn collapsed(&self) -> Option<Collapsed> {
        Collapsed::new(self.annealer.exact)
    }

    fn keep_variances(&mut self, annealed: Annealed) -> Vec<f64> {
        // A rank with fewer than two chains has none to give.
        let known = self.cluster.each(if annealed.log_weights.len() > 1 { &annealed.variances } else { &[] });
        let count = known.iter().filter(|own| !own.is_empty()).count() as f64;
        for own in known {
            self.variances.iter_mut().zip(own).for_each(|(sum, variance)| *sum += variance / count);
        }
        annealed.log_weights
    }

    /// For each length, each chain's log weight. Simple importance sampling is AIS with a single step.
    fn log_weights(&mut self, method: Method, effort: Effort) -> Result<Vec<Vec<f64>>> {
        let observer = self.observer;
        let (own, lengths) = (self.cluster.share(effort.chains), &self.lengths.distinct);
        let annealer =
            Annealer { steps: effort.steps, key: self.annealer.key.named(&method.to_string()), ..self.annealer };
        let at_length = |length: f32, observer: &dyn Observer| {
            let mut blocks = annealer.fast.blocks(own.clone());
            blocks.iter_mut().for_each(|chains| chains.set_lengths(|_| length));
            annealer.forward(blocks, observer)
        };
        let collapsed = self.collapsed().filter(|_| method == Method::Ais);
        self.result.sweeps +=
            (effort.steps * effort.chains * if collapsed.is_some() { 1 } else { lengths.len() }) as u64;
        let found = match collapsed {
            Some(collapsed) => collapsed.forward(annealer.exact, lengths, (effort.steps, own), annealer.key, observer),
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
        };
        Ok(found?.iter().map(|own| self.cluster.joined(own)).collect())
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
        let mut blocks = fast.blocks(self.cluster.share(chosen.len() * runs));
        let row = |chain: usize| chosen[chain / runs];
        // For a deep model, how far each chain's own estimate of ln f lies above its row's.
        let start = |chains: &mut Chains| -> Vec<f64> {
            if let Some(deep) = self.deep {
                let own = deep.latent.start(chains, self.rows, row, key.named("proposals")).into_iter();
                return own
                    .zip(chains.first..)
                    .map(|(log_f, chain)| log_f - deep.weighed[row(chain)].log_f.0)
                    .collect();
            }
            chains.load(fast, self.rows, |chain| (row(chain), grey_key(self.scorer.key, row(chain))));
            if self.rows.missing_cells() > 0 {
                chains.clamp_observed(fast.machine(), self.rows, row);
                anneal_and_burn_in(
                    chains,
                    fast,
                    self.annealer.path,
                    (self.annealer.steps / 20).max(100),
                    key.named("gaps"),
                );
                chains.release();
            }
            Vec::new()
        };
        let excesses = parallel::map(&mut blocks, start).concat();
        let annealer = Annealer { key, ..self.annealer };
        let mut log_weights = match self.collapsed() {
            Some(collapsed) => collapsed.reverse(annealer.exact, blocks, annealer.steps, key, self.observer)?,
            None if self.lengths.distinct.len() > 1 => annealer.reverse(blocks, self.observer)?.log_weights,
            None => self.keep_variances(annealer.reverse(blocks, self.observer)?),
        };
        log_weights.iter_mut().zip(excesses).for_each(|(log_weight, excess)| *log_weight += excess);
        let log_weights = self.cluster.joined(&log_weights);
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
