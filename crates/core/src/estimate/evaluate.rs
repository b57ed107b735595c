//! The likelihood of rows under any density, by every method, with errors.

use super::{
    Annealed, Annealer, Average, Density, Estimate, EvaluateOptions, Evaluation, Lengths, Marginal, Method, Offsets,
    Opening, Origins, Partition, RowWeight, Weighing, anneal_to_agreement, anneal_to_tolerance, csl, exact, pseudo,
    share_corrections,
};
use crate::backend::Chains;
use crate::base::{
    Observer, PartOf, check_memory, effective_sample_size, log_mean_exp, mean_and_error, parallel, require,
};
use crate::mcmc::{Effort, Spacing};
use crate::rows::Rows;
use crate::{Cluster, Result};
use harmonium_kernels::Key;
use itertools::izip;

/// The methods to run, best first.
fn choose_methods(density: &dyn Density, rows: &Rows, asked: &[Method]) -> Result<Vec<Method>> {
    let mut methods = if asked.is_empty() { density.usual_methods(rows) } else { asked.to_vec() };
    // The bound needs a Z, and the draws behind it give the estimate as well.
    if methods.contains(&Method::Bound) && !methods.contains(&Method::Exact) {
        methods.push(if density.partition().is_some() { Method::Ais } else { Method::Importance });
    }
    methods.sort();
    methods.dedup();
    methods.iter().try_for_each(|&method| density.check(method, rows)).map(|()| methods)
}

pub fn evaluate(
    density: &dyn Density,
    rows: &Rows,
    offsets: &Offsets,
    options: &EvaluateOptions,
    observer: &dyn Observer,
) -> Result<Evaluation> {
    let chains = options.chains.unwrap_or(100);
    let size = density.partition().map_or(0, Partition::size);
    check_memory((4 * chains * size) as f64, "the chains", "use fewer --chains")?;
    let methods = choose_methods(density, rows, &options.methods)?;
    require!(options.samples.is_none() || density.is_variational(), Options, "--samples is only for deep models");
    if !options.device.is_cpu() && methods.iter().any(|method| matches!(method, Method::Exact | Method::Pseudo)) {
        observer.note("Exact sums run on the CPU. The GPU runs the chains of --method ais,raise.");
    }
    let usual = Weighing { is_exact: methods[0] == Method::Exact, steps: 0, key: options.key() };
    // The draws of a deep model serve every attempt.
    let is_drawn = density.is_variational() && methods != [Method::Exact];
    let drawn = is_drawn.then(|| density.weigh(rows, Weighing { is_exact: false, ..usual }, observer)).transpose()?;
    let attempt = |spacing: &Spacing, steps: usize, key: Key| {
        let weighing = Weighing { steps, ..usual };
        let first =
            drawn.clone().filter(|_| !usual.is_exact).map_or_else(|| density.weigh(rows, weighing, observer), Ok)?;
        let mut job = Job {
            density,
            rows,
            offsets,
            chains,
            weighing,
            spacing,
            key,
            observer,
            cluster: &options.cluster,
            lengths: Lengths::of(rows, density.partition().is_some_and(Partition::depends_on_length)),
            averages: [Average::per_row(rows)].into_iter().chain(Average::per_word(rows)).collect(),
            weights: &first,
            log_z: vec![0.0; rows.len()],
            variances: vec![0.0; spacing.intervals()],
            corrections: Vec::new(),
            result: Evaluation::empty(rows.len(), &methods, steps),
        };
        for &method in &methods {
            job.weights = drawn.as_ref().filter(|_| method != Method::Exact).unwrap_or(&first);
            job.run(method)?;
        }
        job.result.judge(options, steps);
        Ok((job.result, job.variances))
    };
    let is_two_sided = methods.starts_with(&[Method::Ais, Method::Raise]);
    let once = |steps: usize| attempt(&Spacing::even(1), steps, usual.key).map(|found| found.0);
    options.device.unless_failed(match (options.steps, options.tolerance) {
        (None, Some(tolerance)) if is_two_sided => {
            anneal_to_tolerance(tolerance, options.time_limit, usual.key, &options.cluster, &attempt, observer)
        }
        (None, None) if is_two_sided => {
            let cost = density.partition().map_or(1, Partition::sweep_cost);
            // Documents of many lengths share their runs, which then measure no variances.
            let opening = match density.partition().is_some_and(Partition::depends_on_length) {
                true => Opening::even(density.usual_steps()),
                false => Opening::planned(density.usual_steps(), cost, usual.key, &attempt)?,
            };
            anneal_to_agreement(opening, cost, usual.key, &attempt, observer)
        }
        (steps, _) => once(steps.unwrap_or(density.usual_steps())),
    })
}

/// An evaluation with one annealing schedule.
struct Job<'a> {
    density: &'a dyn Density,
    rows: &'a Rows,
    offsets: &'a Offsets,
    chains: usize,
    weighing: Weighing,
    spacing: &'a Spacing,
    key: Key,
    observer: &'a dyn Observer,
    cluster: &'a Cluster,
    lengths: Lengths,
    /// The average per row and, for documents, the one per word.
    averages: Vec<Average>,
    weights: &'a [RowWeight],
    /// Each row's ln Z by the best method so far.
    log_z: Vec<f64>,
    /// For each interval of the spacing, the variance that it adds to the log weights of AIS and RAISE together.
    variances: Vec<f64>,
    /// What AIS found of the groups' shares, for RAISE.
    corrections: Vec<f64>,
    result: Evaluation,
}

impl Job<'_> {
    fn run(&mut self, method: Method) -> Result<()> {
        match (method, self.density.partition(), self.density.marginal()) {
            (Method::Bound, ..) => self.bound(),
            (Method::Csl, _, Some(marginal)) => self.csl(marginal)?,
            (Method::Pseudo, _, Some(marginal)) => {
                let key = self.weighing.key.named("grey");
                let scores = pseudo::log_pseudo_likelihood(&marginal.partition.exact, self.rows, key, self.observer)?;
                self.record(method, scores, |_| (0.0, 0.0));
            }
            (Method::Exact, Some(partition), _) => {
                let engine = partition.summable().expect("the method was checked");
                let log_z = exact::log_z(engine, &self.lengths.distinct, self.observer)?;
                let scores = self.normalise(method, &log_z, 0.0, None);
                self.record(method, scores, |_| (0.0, 0.0));
            }
            (Method::Raise, Some(partition), _) => self.reverse(partition)?,
            (_, Some(partition), _) => self.forward(partition, method)?,
            (_, None, _) => self.record(method, self.scores(&self.log_z), |_| (0.0, 0.0)),
        }
        Ok(())
    }

    /// Each row's log-likelihood in the user's units, given its ln Z.
    fn scores(&self, log_z: &[f64]) -> Vec<f64> {
        self.offsets.added_to(self.weights.iter().zip(log_z).map(|(row, log_z)| row.log_f.0 - log_z))
    }

    /// Enters a method's row scores. `adjust` gives what to add to an average of them, and its error.
    fn record(&mut self, method: Method, scores: Vec<f64>, adjust: impl Fn(&Average) -> (f64, f64)) {
        let errors = Vec::from_iter(self.weights.iter().map(|row| row.log_f.1));
        let estimate = |average: &Average| {
            let (shift, error) = adjust(average);
            let of_missing = if method <= Method::Importance { average.error(&errors) } else { 0.0 };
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
        self.scores(&log_z)
    }

    fn bound(&mut self) {
        let scores =
            self.offsets.added_to(self.weights.iter().zip(&self.log_z).map(|(row, log_z)| row.bound.0 - log_z));
        let errors = Vec::from_iter(self.weights.iter().map(|row| row.bound.1));
        let of_z = self.result.log_z.values().next().map_or(0.0, |log_z| log_z.error);
        self.record(Method::Bound, scores, |average| {
            (0.0, average.error(&errors).hypot(of_z * average.of(&vec![1.0; errors.len()])))
        });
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
    fn log_weights(&mut self, partition: &dyn Partition, method: Method, effort: Effort) -> Result<Vec<Vec<f64>>> {
        let Job { spacing, observer, cluster, .. } = *self;
        let path = &*partition.path(method);
        let annealer =
            Annealer { path, spacing, steps: effort.steps, key: self.key.named(&method.to_string()), observer };
        let blocks_of = |length: f32| {
            let mut blocks = partition.blocks(cluster.share(effort.chains));
            blocks.iter_mut().for_each(|chains| chains.set_lengths(|_| length));
            blocks
        };
        let lengths = self.lengths.distinct.clone();
        let longest = lengths[lengths.len() - 1];
        let stops: Option<Vec<f64>> = lengths.iter().map(|&length| path.beta_of_length(length, longest)).collect();
        self.result.sweeps += (effort.steps * effort.chains * if stops.is_some() { 1 } else { lengths.len() }) as u64;
        let at_length = |(done, &length): (usize, &f32)| {
            let observer = &PartOf { observer, part: done..done + 1, whole: lengths.len() };
            Ok(Annealer { observer, ..annealer }.forward(blocks_of(length))?.log_weights)
        };
        let found = match stops {
            _ if lengths.len() == 1 => {
                let annealed = annealer.forward(blocks_of(longest))?;
                if method == Method::Ais {
                    let all = cluster.joined(&annealed.log_weights);
                    self.corrections = share_corrections(&all, &cluster.joined(&annealed.groups), path.log_shares());
                }
                vec![self.keep_variances(annealed)]
            }
            Some(stops) => annealer.forward_past(blocks_of(longest), &stops)?,
            None => lengths.iter().enumerate().map(at_length).collect::<Result<_>>()?,
        };
        Ok(found.iter().map(|own| cluster.joined(own)).collect())
    }

    /// AIS, or simple importance sampling with many more chains.
    fn forward(&mut self, partition: &dyn Partition, method: Method) -> Result<()> {
        let affordable = 20_000_000 / partition.size() / self.lengths.distinct.len();
        let effort = match method {
            Method::Ais => Effort { steps: self.weighing.steps, chains: self.chains },
            _ => Effort { steps: 1, chains: affordable.clamp(self.chains, 100 * self.chains) },
        };
        let log_weights = self.log_weights(partition, method, effort)?;
        let index = self.lengths.index.clone();
        let error = |average: &Average| average.error_of_draws(&log_weights, |row| index[row]);
        let each = |summary: fn(&[f64]) -> f64| Vec::from_iter(log_weights.iter().map(|weights| summary(weights)));
        let ess = self.averages[0].of(&self.lengths.spread(&each(effective_sample_size)));
        let scores = self.normalise(method, &each(log_mean_exp), error(&self.averages[0]), Some(ess));
        self.record(method, scores, |average| (0.0, error(average)));
        Ok(())
    }

    /// RAISE costs a run for each row, so it starts from a random few. It measures how far those fall below the scores
    /// already in hand, which varies little from row to row, and that difference is applied to all (a control variate).
    fn reverse(&mut self, partition: &dyn Partition) -> Result<()> {
        let Job { density, rows, weighing, weights, spacing, observer, .. } = *self;
        let steps = weighing.steps;
        if self.result.log_z.is_empty() && self.lengths.distinct.len() > 1 {
            // One difference cannot serve documents of all lengths until their scores are about right.
            let log_weights =
                self.log_weights(partition, Method::Ais, Effort { steps, chains: self.chains.div_ceil(10) })?;
            self.log_z = self.lengths.spread(&Vec::from_iter(log_weights.iter().map(|draws| log_mean_exp(draws))));
        }
        let key = self.key.named("RAISE");
        let mut chosen = key.named("rows").permutation(rows.len());
        chosen.retain(|&row| self.averages[self.averages.len() - 1].weights[row] > 0.0);
        chosen.truncate(self.chains);
        let runs = (2 * self.chains).div_ceil(chosen.len());
        let mut blocks = partition.blocks(self.cluster.share(chosen.len() * runs));
        let row = &|chain: usize| chosen[chain / runs];
        // In a deep model, each chain's own estimate of ln f lies somewhat above or below that of its row.
        let load = |chains: &mut Chains| {
            let own = density.load(chains, Origins { rows, row, weighing, key }).into_iter().zip(chains.numbers());
            Vec::from_iter(own.map(|(log_f, chain)| log_f - weights[row(chain)].log_f.0))
        };
        let excesses = parallel::map(&mut blocks, load).concat();
        let annealed =
            Annealer { path: &*partition.path(Method::Raise), spacing, steps, key, observer }.reverse(blocks)?;
        let corrections =
            Vec::from_iter(annealed.groups.iter().map(|&group| self.corrections.get(group).copied().unwrap_or(0.0)));
        let mut log_weights =
            if self.lengths.distinct.len() > 1 { annealed.log_weights } else { self.keep_variances(annealed) };
        log_weights.iter_mut().zip(excesses).for_each(|(log_weight, excess)| *log_weight += excess);
        izip!(&mut log_weights, corrections).for_each(|(log_weight, correction)| *log_weight += correction);
        let log_weights = self.cluster.joined(&log_weights);
        self.result.sweeps += (steps * log_weights.len()) as u64;
        let draws = Vec::from_iter(log_weights.chunks(runs).map(<[f64]>::to_vec));
        let shortfalls =
            Vec::from_iter(draws.iter().zip(&chosen).map(|(draws, &row)| log_mean_exp(draws) + self.log_z[row]));
        self.record(Method::Raise, self.scores(&self.log_z), |average| {
            let weights = chosen.iter().map(|&row| average.weights[row]).collect();
            let some = Average { factors: chosen.iter().map(|&row| average.factors[row]).collect(), weights };
            let scaled =
                Vec::from_iter(shortfalls.iter().zip(&some.factors).map(|(shortfall, factor)| shortfall * factor));
            let (mean, between_rows) = mean_and_error(&scaled, Some(&some.weights));
            // The spread between rows includes that between runs, but a few rows cannot show it.
            let between_runs = if chosen.len() < 10 { some.error_of_draws(&draws, |row| row) } else { 0.0 };
            (mean, between_rows.max(between_runs))
        });
        Ok(())
    }

    fn csl(&mut self, marginal: &Marginal) -> Result<()> {
        let fast = &marginal.partition.fast;
        let path = &marginal.partition.group_path(false);
        let sets = csl::log_likelihoods(fast, path, &marginal.scorer(self.weighing), self.rows, self.observer)?;
        let draws = Vec::from_iter((0..self.rows.len()).map(|row| Vec::from_iter(sets.iter().map(|set| set[row]))));
        let scores = self.offsets.added_to(draws.iter().map(|draws| log_mean_exp(draws)));
        self.record(Method::Csl, scores, |average| (0.0, average.error_of_draws(&draws, |row| row)));
        Ok(())
    }
}
