//! What the chains of one row say about its missing values.

use super::belief::Belief;
use super::plan::{Plan, Tightness};
use crate::coding::Coding;
use crate::numeric::choose;
use crate::relations::Rule;
use crate::states::States;
use harmonium_core::Key;
use harmonium_core::base::log_sum_exp;
use harmonium_core::infer::{Conditionals, Witness};

/// The logarithm of the weight that is left to a draw for each rule that it breaks. It is not 0, since the observed cells may leave
/// no other.
const BROKEN: f64 = -14.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// The likelihood of the observed values that follow from missing ones.
    Score,
    /// A distribution for each missing value.
    Beliefs,
    /// Draws of all of them together, which keep every rule.
    Draws,
}

/// Weighted draws of a row's missing values.
pub struct Finding {
    row: Vec<f64>,
    /// The variables that were drawn, and each draw's values of them, one draw after another.
    drawn: Vec<usize>,
    values: Vec<f64>,
    /// The draws' shares, and the logarithm of their total weight.
    shares: Vec<f64>,
    pub log_weight: f64,
    /// The variables that nothing depends on, and the probabilities of their states. These vary less than draws would.
    summed: Vec<(usize, Vec<f64>)>,
    key: Key,
}

impl Finding {
    pub fn row(&self) -> &[f64] {
        &self.row
    }

    pub fn belief<'a>(&self, coding: &'a Coding, index: usize) -> Belief<'a> {
        let variable = &coding.variables[index];
        if let Some((_, chances)) = self.summed.iter().find(|pair| pair.0 == index) {
            return Belief::of_states(variable, chances.clone());
        }
        let Some(place) = self.drawn.iter().position(|&own| own == index) else {
            return Belief::of_draws(variable, [(self.row[index], 1.0)].into_iter());
        };
        let values = self.values.iter().skip(place).step_by(self.drawn.len());
        Belief::of_draws(variable, values.copied().zip(self.shares.iter().copied()))
    }

    /// The row with one of its draws, chosen by their weights. Each `number` makes a choice of its own.
    pub fn draw(&self, number: usize) -> Vec<f64> {
        let chosen = choose(self.shares.iter().copied(), self.key.named("chosen").with(number as u64).uniform());
        let mut row = self.row.clone();
        self.drawn
            .iter()
            .zip(&self.values[chosen * self.drawn.len()..])
            .for_each(|(&index, &value)| row[index] = value);
        row
    }
}

pub struct RowWitness<'a, F> {
    coding: &'a Coding,
    plan: Plan,
    /// The rules that a draw could break, and the variables whose relations could lead it astray.
    rules: Vec<&'a Rule>,
    derived: Vec<usize>,
    scratch: Vec<f64>,
    log_weights: Vec<f64>,
    /// The largest of those so far, by which the sums are divided.
    peak: f64,
    found: Finding,
    conclude: F,
}

impl<'a, F> RowWitness<'a, F> {
    pub fn new(
        coding: &'a Coding,
        tightness: &Tightness,
        row: Vec<f64>,
        purpose: Purpose,
        conclude: F,
    ) -> RowWitness<'a, F> {
        let variables = &coding.variables;
        let is_open = |rule: &&Rule| {
            let counts = purpose == Purpose::Draws || purpose == Purpose::Beliefs && matches!(rule, Rule::Order(_));
            counts && rule.columns().iter().any(|&column| row[column].is_nan())
        };
        let rules = Vec::from_iter(coding.rules.iter().filter(is_open));
        let mut is_needed = Vec::from_iter(row.iter().zip(variables).map(|(value, variable)| match purpose {
            _ if !value.is_nan() => true,
            Purpose::Score => false,
            Purpose::Beliefs => variable.relation.is_some() || matches!(variable.own, States::Normal { .. }),
            Purpose::Draws => true,
        }));
        rules.iter().flat_map(|rule| rule.columns()).for_each(|column| is_needed[column] = true);
        for &index in coding.order.iter().rev() {
            let parents = if is_needed[index] { variables[index].parents() } else { Vec::new() };
            parents.into_iter().for_each(|parent| is_needed[parent] = true);
        }
        let (drawn, rest): (Vec<usize>, Vec<usize>) =
            (0..row.len()).filter(|&index| row[index].is_nan()).partition(|&index| is_needed[index]);
        let summed = rest.into_iter().filter(|_| purpose == Purpose::Beliefs);
        let summed = summed.map(|index| (index, vec![0.0; variables[index].state_count()])).collect();
        let is_derived = |index: &usize| purpose != Purpose::Score && variables[*index].relation.is_some();
        RowWitness {
            plan: Plan::new(coding, tightness, &row, drawn.clone()),
            derived: drawn.iter().copied().filter(is_derived).collect(),
            scratch: row.clone(),
            log_weights: Vec::new(),
            peak: f64::MIN,
            found: Finding {
                row,
                drawn,
                values: Vec::new(),
                shares: Vec::new(),
                log_weight: 0.0,
                summed,
                key: Key::new(0),
            },
            coding,
            rules,
            conclude,
        }
    }
}

impl<T: Send, F: FnOnce(Finding) -> T> Witness for RowWitness<'_, F> {
    type Finding = T;

    fn see(&mut self, given: &Conditionals) {
        let RowWitness { coding, scratch, found, .. } = self;
        let mut log_weight = given.share.ln() + self.plan.draw(coding, scratch, given, given.key);
        let astray =
            self.derived.iter().filter(|&&index| coding.variables[index].is_astray(scratch[index], scratch)).count();
        log_weight += BROKEN * (astray + self.rules.iter().filter(|rule| rule.is_broken(scratch)).count()) as f64;
        found.key = given.key;
        if !log_weight.is_finite() {
            return;
        }
        self.log_weights.push(log_weight);
        found.values.extend(found.drawn.iter().map(|&index| scratch[index]));
        if log_weight > self.peak {
            let factor = (std::mem::replace(&mut self.peak, log_weight) - log_weight).exp();
            found.summed.iter_mut().flat_map(|pair| &mut pair.1).for_each(|sum| *sum *= factor);
        }
        let weight = (log_weight - self.peak).exp();
        for (index, sums) in &mut found.summed {
            let chances = coding.chances(&coding.variables[*index], given);
            sums.iter_mut().enumerate().for_each(|(state, sum)| *sum += weight * chances.of(state));
        }
    }

    fn conclude(mut self) -> T {
        if self.log_weights.is_empty() {
            // No formula had a solution, so each value is drawn as if the others told nothing of it.
            let draw = |&index: &usize| {
                let variable = &self.coding.variables[index];
                variable.grid.snap(variable.own.draw_marginal(self.found.key.with(index as u64)))
            };
            self.found.values = self.found.drawn.iter().map(draw).collect();
            self.log_weights.push(2.0 * BROKEN);
            for (index, sums) in &mut self.found.summed {
                sums.iter_mut()
                    .enumerate()
                    .for_each(|(state, sum)| *sum = self.coding.variables[*index].own.share(state));
            }
        }
        self.found.log_weight = log_sum_exp(&self.log_weights);
        self.found.shares = self.log_weights.iter().map(|own| (own - self.found.log_weight).exp()).collect();
        (self.conclude)(self.found)
    }
}
