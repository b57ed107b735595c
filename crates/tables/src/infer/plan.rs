//! How a row's missing values are drawn, given the hidden units, and the weight of such a draw.
//!
//! A value is drawn from its own distribution or, if an observed column follows from it closely, solved for from that column's
//! formula. The weight is the density of all that the machine's cells do not settle, over the density of the draw.

use crate::coding::{Coding, Variable};
use crate::numeric::{choose, moments};
use crate::relations::{Formula, Relation};
use crate::states::{Bins, States};
use harmonium_core::Key;
use harmonium_core::infer::Conditionals;

/// The share of a solved value's draws that come from its own distribution instead, which finds its spikes.
const DEFENSIVE: f64 = 0.15;

enum Step {
    /// Draws from the variable's own distribution: among these values, if there are any.
    Forward { variable: usize, among: Vec<f64> },
    /// Solves a child's formula. `defensive` is 0 unless the variable's own parents are known by then.
    Solve { variable: usize, child: usize, defensive: f64 },
}

pub struct Plan {
    steps: Vec<Step>,
    /// The variables whose densities enter the weight once all are drawn.
    weighed: Vec<usize>,
}

/// The width of a uniform distribution with the entropy of some bins.
fn spread(bins: &Bins) -> f64 {
    (-bins.sharpness()).exp()
}

fn mean(bins: &Bins) -> f64 {
    moments((0..bins.count()).map(|bin| (bins.moments(bin).0, bins.share(bin)))).0.abs().max(1e-300)
}

/// What the plans of all rows need to know of each formula.
pub struct Tightness {
    /// For each variable, the share of its own spread that its parents leave.
    forward: Vec<f64>,
    /// A child, one of its terms, the same share for that term, and the size of that term's steps in those of the residual.
    backward: Vec<(usize, usize, f64, f64)>,
}

impl Tightness {
    pub fn of(coding: &Coding) -> Tightness {
        let mut found = Tightness { forward: vec![1.0; coding.variables.len()], backward: Vec::new() };
        for (child, variable) in coding.variables.iter().enumerate() {
            let (Some(Relation::Formula(formula)), Some(own)) = (&variable.relation, variable.own.bins()) else {
                found.forward[child] = if variable.relation.is_some() { 0.0 } else { 1.0 };
                continue;
            };
            let left = spread(&formula.residuals) * if formula.is_ratio { mean(own) } else { 1.0 };
            found.forward[child] = if formula.is_exact() { 0.0 } else { left / spread(own) };
            for term in &formula.terms {
                let parent = &coding.variables[term.column];
                let Some(theirs) = parent.own.bins().filter(|_| !matches!(parent.relation, Some(Relation::Lookup(_))))
                else {
                    continue;
                };
                let slope = term.coefficient.abs() * if formula.is_product { mean(own) / mean(theirs) } else { 1.0 };
                found.backward.push((
                    child,
                    term.column,
                    left / slope / spread(theirs),
                    slope * parent.grid.step / left,
                ));
            }
        }
        found
    }
}

impl Plan {
    /// The plan that draws the `wanted` variables of a row, which are missing, and include all missing ancestors of any that is
    /// observed or wanted.
    pub fn new(coding: &Coding, tightness: &Tightness, row: &[f64], mut wanted: Vec<usize>) -> Plan {
        let variables = &coding.variables;
        let mut is_known = Vec::from_iter(row.iter().map(|value| !value.is_nan()));
        let mut weighed =
            Vec::from_iter((0..row.len()).filter(|&index| is_known[index] && !variables[index].is_known(index, row)));
        let mut steps = Vec::new();
        while !wanted.is_empty() {
            let unknown =
                |index: usize| Vec::from_iter(variables[index].parents().into_iter().filter(|&own| !is_known[own]));
            let pending = || tightness.backward.iter().filter(|link| is_known[link.0] && !is_known[link.1]);
            // Of two parts of a total, the coarser is drawn and the finer solved for.
            let forward = |&variable: &usize| {
                let coarseness = pending().filter(|link| link.1 == variable).map(|link| link.3).fold(0.0, f64::max);
                (tightness.forward[variable] - 1e-6 * coarseness.min(1e3), variable, None)
            };
            let forwards = wanted.iter().filter(|&&variable| unknown(variable).is_empty()).map(forward);
            let solves = pending()
                .filter(|link| link.2 < 1.0 && unknown(link.0) == [link.1])
                .map(|link| (link.2, link.1, Some(link.0)));
            let Some((_, variable, child)) = forwards.chain(solves).min_by(|a, b| a.0.total_cmp(&b.0)) else { break };
            steps.push(match child {
                Some(child) => {
                    Step::Solve { variable, child, defensive: DEFENSIVE * f64::from(unknown(variable).is_empty()) }
                }
                None => Step::Forward { variable, among: support(coding, row, variable) },
            });
            weighed.extend(child.map(|_| variable));
            is_known[variable] = true;
            wanted.retain(|&other| other != variable);
        }
        Plan { steps, weighed }
    }

    /// Draws the variables into `row`, and returns the logarithm of the weight.
    pub fn draw(&self, coding: &Coding, row: &mut [f64], given: &Conditionals, key: Key) -> f64 {
        let density = |index: usize, value: f64, row: &[f64]| {
            let variable = &coding.variables[index];
            variable.density(value, row, coding.chances(variable, given))
        };
        let mut log_weight = 0.0;
        for (step, key) in self.steps.iter().zip((0..).map(|number| key.with(number))) {
            match *step {
                Step::Forward { variable, ref among } if among.is_empty() => {
                    let own = &coding.variables[variable];
                    row[variable] = own.draw(row, coding.chances(own, given), key);
                }
                Step::Forward { variable, ref among } => {
                    let densities = Vec::from_iter(among.iter().map(|&value| density(variable, value, row)));
                    row[variable] = among[choose(densities.iter().copied(), key.uniform())];
                    log_weight +=
                        (densities.iter().sum::<f64>() * cell_width(&coding.variables[variable], row[variable])).ln();
                }
                Step::Solve { variable, child, defensive } => {
                    let solver = Solver { coding, given, variable, child };
                    let own = &coding.variables[variable];
                    let is_forward = key.with(0).uniform() < defensive;
                    let value = if is_forward {
                        own.draw(row, coding.chances(own, given), key.with(1))
                    } else {
                        solver.draw(row, key.with(1))
                    };
                    if !value.is_finite() || solver.is_wild(value) {
                        return f64::NEG_INFINITY;
                    }
                    let forward = if defensive > 0.0 { defensive * density(variable, value, row) } else { 0.0 };
                    let proposed = forward + (1.0 - defensive) * solver.density(value, row);
                    if proposed <= 0.0 {
                        return f64::NEG_INFINITY;
                    }
                    log_weight -= proposed.ln();
                    row[variable] = value;
                }
            }
        }
        log_weight + self.weighed.iter().map(|&index| density(index, row[index], row).ln()).sum::<f64>()
    }
}

/// The width by which a frequent value's density is its probability.
fn cell_width(variable: &Variable, value: f64) -> f64 {
    let States::Bins(bins) = &variable.own else { return 1.0 };
    let spike = bins.pieces(bins.locate(value).0).iter().find(|piece| piece.value == Some(value));
    spike.map_or(variable.grid.step.max(1e-12), |piece| piece.high - piece.low)
}

/// The values of a key that agree with the observed columns that it fixes. It is empty if there are none, or no such columns.
fn support(coding: &Coding, row: &[f64], variable: usize) -> Vec<f64> {
    let mut among: Option<Vec<f64>> = None;
    for (child, own) in coding.variables.iter().enumerate().filter(|(child, _)| !row[*child].is_nan()) {
        let Some(Relation::Lookup(lookup)) = &own.relation else { continue };
        let Some(place) = lookup.keys.iter().position(|&key| key == variable) else { continue };
        let agrees =
            |keys: &[f64; 2]| lookup.keys.iter().zip(keys).all(|(&key, value)| row[key].is_nan() || row[key] == *value);
        let entries = lookup.entries.iter().filter(|entry| lookup.matches(entry.1, row[child]) && agrees(&entry.0));
        let mut values = crate::numeric::sorted(entries.map(|entry| entry.0[place]));
        values.dedup();
        values.retain(|value| {
            among.as_ref().is_none_or(|earlier| earlier.binary_search_by(|own| own.total_cmp(value)).is_ok())
        });
        among = Some(values).filter(|values| !values.is_empty()).or(among);
    }
    among.unwrap_or_default()
}

/// Proposes values of a variable by drawing its child's residual.
struct Solver<'a> {
    coding: &'a Coding,
    given: &'a Conditionals,
    variable: usize,
    child: usize,
}

impl Solver<'_> {
    fn formula(&self) -> (&Formula, &Variable) {
        let child = &self.coding.variables[self.child];
        let Some(Relation::Formula(formula)) = &child.relation else { unreachable!("only formulas are solved") };
        (formula, child)
    }

    fn draw(&self, row: &[f64], key: Key) -> f64 {
        let (formula, child) = self.formula();
        let own = &self.coding.variables[self.variable];
        let bin = self.coding.chances(child, self.given).draw(formula.residuals.count(), key.with(0));
        let centre = own.own.bins().map_or(0.0, |bins| 0.5 * bins.range().iter().sum::<f64>());
        let line = formula.line(row[self.child], row, self.variable, child.grid.period);
        line.map_or(f64::NAN, |line| own.grid.snap(line.solve(formula.residuals.draw_spread(bin, key.with(1)), centre)))
    }

    /// Whether a solution lies so far outside its column that the child must rather be an outlier, which an exact formula rules out.
    fn is_wild(&self, value: f64) -> bool {
        let Some([low, high]) = self.coding.variables[self.variable].own.bins().map(Bins::range) else { return false };
        !self.formula().0.is_exact()
            && !self.coding.variables[self.variable].grid.is_date
            && (value - value.clamp(low, high)).abs() > high - low
    }

    /// The probability of the residuals that lead to a value, over the width of the values that are rounded to it.
    fn density(&self, value: f64, row: &[f64]) -> f64 {
        let (formula, child) = self.formula();
        let own = &self.coding.variables[self.variable];
        let range = own.own.bins().map_or(1.0, |bins| bins.range()[1] - bins.range()[0]);
        let width = if own.grid.step > 0.0 { own.grid.step } else { (1e-9 * range).max(1e-13 * value.abs()) };
        let Some(line) = formula.line(row[self.child], row, self.variable, child.grid.period) else { return 0.0 };
        let chances = self.coding.chances(child, self.given);
        let below = |side: f64| formula.residuals.below(line.residual_at(value + side * width), |bin| chances.of(bin));
        // A smaller difference is rounding.
        Some((below(0.5) - below(-0.5)).abs()).filter(|&chance| chance > 1e-15).unwrap_or(0.0) / width
    }
}
