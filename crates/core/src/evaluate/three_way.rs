//! The likelihood under a third-order model. A gated model's is that of y given x, and a caption model's that of a sentence
//! given its picture.

use super::{Offsets, methods};
use crate::base::error::require;
use crate::base::memory::check_memory;
use crate::base::observer::{Observer, Silent, in_rounds};
use crate::base::parallel;
use crate::base::statistics::{effective_sample_size, log_mean_exp, mean_and_error};
use crate::dense::{Observed, map_ranges};
use crate::estimate::averages::{Average, averages};
use crate::estimate::missing::grey_key;
use crate::estimate::{Estimate, EvaluateOptions, Evaluation, Method, Start};
use crate::mcmc::anneal::{Runs, falling, rising};
use crate::mcmc::chains::Chains;
use crate::mcmc::population::blocks;
use crate::models::three_way::{
    Captioner, Covariance, Design, END, Gated, Hamiltonian, ThreeWay, Wording, bleu, check_whole, compose, product,
    tokens_of,
};
use crate::rows::Rows;
use crate::{Fitted, Result};
use harmonium_kernels::{Isa, Key, Matrix};
use itertools::Itertools;
use std::ops::Range;

const STEPS: usize = 2000;
/// The leapfrog steps of each annealing move.
const LEAPS: usize = 10;

struct Job<'a> {
    model: &'a Fitted,
    three_way: &'a ThreeWay,
    rows: &'a Rows,
    offsets: &'a Offsets,
    options: &'a EvaluateOptions,
    average: Average,
    steps: usize,
    isa: Isa,
    key: Key,
    observer: &'a dyn Observer,
}

pub(super) fn evaluate(
    (model, three_way): (&Fitted, &ThreeWay),
    (rows, offsets): (&Rows, &Offsets),
    options: &EvaluateOptions,
    isa: Isa,
    observer: &dyn Observer,
) -> Result<Evaluation> {
    check_whole(rows)?;
    let remedy = "evaluate the first layer's own file";
    require!(
        three_way.above.is_none(),
        Unsuitable,
        "a belief net on a covariance model has no likelihood here; {remedy}"
    );
    require!(options.samples.is_none(), Options, "--samples is only for deep models");
    require!(
        options.tolerance.is_none() || options.steps.is_some(),
        Options,
        "a {} model does not anneal to a --tolerance; give --steps beside it",
        model.family()
    );
    let (steps, key) = (options.steps.unwrap_or(STEPS), Key::new(options.seed).named("evaluate"));
    let average = averages(rows, false).remove(0);
    let job = Job { model, three_way, rows, offsets, options, average, steps, isa, key, observer };
    let mut result = match three_way.design {
        Design::Gated { .. } => job.of_pairs()?,
        Design::Covariance { .. } => job.annealed()?,
        Design::Caption { .. } => job.of_sentences()?,
    };
    result.judge(options.tolerance.unwrap_or(1.0), steps, options.start.unwrap_or_default());
    Ok(result)
}

impl Job<'_> {
    /// Those that were asked for, or else all that suit.
    fn methods(&self, suitable: &[Method]) -> Result<Vec<Method>> {
        let (asked, names) = (&self.options.methods, suitable.iter().join(" and "));
        let suits = asked.iter().all(|method| suitable.contains(method));
        require!(suits, Options, "a {} model is evaluated only by {names}; leave out --method", self.model.family());
        Ok(suitable.iter().copied().filter(|method| asked.is_empty() || asked.contains(method)).collect())
    }

    /// Enters each row's log-likelihood in the machine's units, and the error of their mean.
    fn record(&self, result: &mut Evaluation, method: Method, scores: impl Iterator<Item = f64>, error: f64) {
        let scores = self.offsets.added_to(scores.map(|score| (score, 0.0)).collect()).0;
        result.log_likelihood.insert(method, Estimate::new(self.average.of(&scores), error));
        if result.scores.is_empty() {
            result.scores = scores;
        }
    }

    /// Each x leaves an RBM of its own, which is evaluated like any other.
    fn of_pairs(&self) -> Result<Evaluation> {
        let (gated, outputs) = (Gated::new(&self.three_way.graph, self.isa), self.rows.only(1..2));
        let rbm = |row: usize| {
            let x = Observed::of(self.rows, &[row], Some(&|row| grey_key(self.key, row)), self.isa).cells.remove(0);
            Fitted::new(gated.given(&x), self.model.base[1..].to_vec(), vec![1.0])
        };
        // A sum that is cheap for one row may not be for all.
        let first = rbm(0);
        let cheap = crate::estimate::exact::cost(&first.machine) * self.rows.len() as f64
            <= 10.0 * crate::estimate::exact::CHEAP;
        let usual = if cheap { vec![Method::Exact] } else { vec![Method::Ais, Method::Raise] };
        let asked = if self.options.methods.is_empty() { &usual } else { &self.options.methods };
        let methods = methods::choose(&first, &outputs, asked)?;
        let of_row = |row: usize| {
            let (chains, seed) = (self.options.chains.or(Some(4)), self.key.with(row as u64).below(usize::MAX) as u64);
            let (methods, steps) = (methods.clone(), Some(self.steps));
            let options = EvaluateOptions { methods, steps, chains, seed, ..self.options.clone() };
            let own = Rows::new(outputs.select(&[row]).parts);
            super::evaluate(&rbm(row), &own, &Offsets::default(), &options, self.isa, &Silent(self.observer))
        };
        let mut each = Vec::new();
        in_rounds(self.observer, "scoring", self.rows.len(), |round| each.extend(parallel::map(round, of_row)))?;
        let each: Vec<Evaluation> = each.into_iter().collect::<Result<_>>()?;
        let mut result = Evaluation::empty(self.rows.len(), &methods, self.steps);
        for &method in &methods {
            let figures = || each.iter().map(|row| row.log_likelihood[&method]);
            let error = self.average.error(&Vec::from_iter(figures().map(|figure| figure.error)));
            self.record(&mut result, method, figures().map(|figure| figure.value), error);
        }
        result.sweeps = each.iter().map(|row| row.sweeps).sum();
        Ok(result)
    }

    /// AIS and RAISE by Hamiltonian moves, from a standard normal.
    fn annealed(&self) -> Result<Evaluation> {
        let (methods, chains) = (self.methods(&[Method::Ais, Method::Raise])?, self.options.chains.unwrap_or(100));
        require!(self.options.start != Some(Start::Uniform), Options, "real rows have no uniform --start");
        check_memory(20.0 * (chains * self.three_way.graph.size()) as f64, "the chains", "use fewer --chains")?;
        let (model, components) =
            (&Covariance::new(&self.three_way.graph, self.isa), self.three_way.components(self.isa));
        let (columns, steps) = (components.leading, self.steps);
        let [leading, all] = [columns, components.axes.rows()].map(|count| components.reader(count));
        let read = |chosen: &[usize], reader: &Matrix| {
            product(self.isa, &Observed::of(self.rows, chosen, None, self.isa).cells[0], reader)
        };
        let cells = |chosen: &[usize]| read(chosen, &leading);
        let add_gains = |rows: &Matrix, sign: f64, totals: &mut [f64]| {
            totals
                .iter_mut()
                .zip(model.gains(rows, &model.see(rows), None))
                .for_each(|(sum, gain)| *sum += sign * gain);
        };
        // Each row's ln f, less the start's ln Z.
        let (mut log_f, start) = (Vec::new(), components.log_volume());
        let block = |range: Range<usize>| {
            let chosen = Vec::from_iter(range);
            let rows = read(&chosen, &all);
            let mut totals =
                Vec::from_iter((0..rows.rows()).map(|k| -0.5 * self.isa.dot(rows.row(k), rows.row(k)) - start));
            add_gains(&cells(&chosen), 1.0, &mut totals);
            totals
        };
        map_ranges(self.rows.len(), (self.observer, "scoring"), block, |some| log_f.extend(some))?;

        let mut result = Evaluation::empty(self.rows.len(), &methods, steps);
        let (up, down) = (rising(steps), falling(steps));
        let ladder =
            Hamiltonian { model, step: self.three_way.step, leaps: LEAPS, schedule: &up, held: None, key: self.key };
        if methods.contains(&Method::Ais) {
            let mut runs = Runs::new(blocks(&self.model.machine, 0..chains));
            runs.each(|chains, _| {
                let noise = ladder.noise(chains.first..chains.first + chains.len(), columns, self.key.named("start"));
                *chains.states[0].reals_mut() = noise;
            });
            runs.climb(&ladder, 0..steps - 1, (self.observer, "AIS"))?;
            runs.each(|chains, log_weights| add_gains(chains.states[0].reals_mut(), 1.0, log_weights));
            let draws = [runs.log_weights()];
            let (log_z, error) = (log_mean_exp(&draws[0]), self.average.error_of_draws(&draws, |_| 0));
            let (value, ess) = (log_z + start + self.offsets.log_z, Some(effective_sample_size(&draws[0])));
            result.log_z.insert(Method::Ais, Estimate { value, error, ess });
            self.record(&mut result, Method::Ais, log_f.iter().map(|log_f| log_f - log_z), error);
            result.sweeps += (steps * chains) as u64;
        }
        if methods.contains(&Method::Raise) {
            let (key, weights) = (self.key.named("RAISE"), &self.average.weights);
            let all = key.permutation(self.rows.len()).into_iter().filter(|&row| weights[row] > 0.0);
            let chosen = Vec::from_iter(all.take(chains));
            let each = (2 * chains).div_ceil(chosen.len());
            let mut runs = Runs::new(blocks(&self.model.machine, 0..chosen.len() * each));
            runs.each(|chains: &mut Chains, log_weights| {
                let rows =
                    cells(&Vec::from_iter((chains.first..).take(chains.len()).map(|chain| chosen[chain / each])));
                add_gains(&rows, -1.0, log_weights);
                *chains.states[0].reals_mut() = rows;
            });
            runs.climb(&Hamiltonian { schedule: &down, key, ..ladder }, 0..steps, (self.observer, "RAISE"))?;
            let draws = Vec::from_iter(runs.log_weights().chunks(each).map(<[f64]>::to_vec));
            let some = averages(&self.rows.select(&chosen), false).remove(0);
            let (shift, error) =
                mean_and_error(&Vec::from_iter(draws.iter().map(|draws| log_mean_exp(draws))), Some(&some.weights));
            let error = error.max(some.error_of_draws(&draws, |row| row));
            self.record(&mut result, Method::Raise, log_f.iter().map(|log_f| log_f + shift), error);
            result.sweeps += (steps * chosen.len() * each) as u64;
        }
        Ok(result)
    }

    fn of_sentences(&self) -> Result<Evaluation> {
        let (methods, rows) = (self.methods(&[Method::Exact])?, self.rows);
        let tokens = self.average.of(&Vec::from_iter((0..rows.len()).map(|row| rows.length(row).into())));
        require!(tokens > 0.0, Unsuitable, "these pictures have no captions to score; give text= too");
        let mut result = Evaluation::empty(rows.len(), &methods, self.steps);
        let scores = sentence_scores(self.three_way, rows, self.isa, self.observer)?;
        let perplexity = (-self.average.of(&scores) / tokens).exp();
        result.log_likelihood.insert(Method::Exact, Estimate::new(self.average.of(&scores), 0.0));
        result.perplexity.insert(Method::Exact, Estimate::new(perplexity, 0.0));
        result.scores = scores;

        let picture = |row: &usize| rows.groups.as_ref().map_or(*row, |groups| groups[*row] as usize);
        let sorted = (0..rows.len()).filter(|&row| rows.length(row) > 0.0).sorted_by_key(picture);
        let pictures = Vec::from_iter(sorted.chunk_by(picture).into_iter().map(|(_, own)| Vec::from_iter(own)));
        let firsts = rows.select(&Vec::from_iter(pictures.iter().map(|own| own[0])));
        let best = compose(self.model, &firsts, Wording::Best { beam: 3 }, self.isa, self.observer)?;
        let words = |tokens: &[u32]| tokens.strip_suffix(&[END]).unwrap_or(tokens).to_vec();
        let references = |own: &Vec<usize>| own.iter().map(|&row| words(&tokens_of(rows, row))).collect();
        let all = best.iter().map(|best| words(&best[0].tokens)).zip(pictures.iter().map(references));
        result.bleu = Some(bleu(&Vec::from_iter(all)));
        Ok(result)
    }
}

/// Each row's ln p of its sentence, given its picture.
pub(crate) fn sentence_scores(
    three_way: &ThreeWay,
    rows: &Rows,
    isa: Isa,
    observer: &dyn Observer,
) -> Result<Vec<f64>> {
    let (model, mut scores) = (Captioner::new(&three_way.graph, isa), Vec::new());
    let few = |chosen: &[usize]| {
        let sentences = Vec::from_iter(chosen.iter().map(|&row| tokens_of(rows, row)));
        let pictures = model.look(&model.features(rows, chosen), None);
        model.log_p(&pictures, &Vec::from_iter(sentences.iter().map(Vec::as_slice).enumerate()))
    };
    let block = |range: Range<usize>| Vec::from_iter(Vec::from_iter(range).chunks(8).flat_map(few));
    map_ranges(rows.len(), (observer, "scoring"), block, |some| scores.extend(some))?;
    Ok(scores)
}
