//! New rows that keep the table's rules, and meet the user's conditions.

use super::Engine;
use super::witness::{Finding, Purpose};
use crate::frame::Frame;
use harmonium_core::infer::{Conditions, Drawn, Mixing, SampleOptions};
use harmonium_core::models::Family;
use harmonium_core::rows::Rows;
use harmonium_core::{Error, Key, Result};

/// Ordered units are trained with few sweeps, and need few. Each of many chains gets this over the cube root of their number.
const MANY: usize = 1000;
const SWEEPS_OF_ONE: f64 = 3500.0;

/// The chains and the sweeps that redraw a part of a sample, and how often that is tried.
const REPAIRING: [usize; 2] = [2, 40];
const REPAIRS: usize = 4;

/// A range or a set is met by drawing more rows. At most so many are drawn at once, and after so many the share that meets it must
/// be at least this.
const LARGEST_BATCH: usize = 50_000;
const TRIAL: usize = 20_000;
const RAREST: f64 = 2e-4;

#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    OneOf(Vec<f64>),
    /// Above a value, or with `or_at` from it on.
    Above {
        value: f64,
        or_at: bool,
    },
    Below {
        value: f64,
        or_at: bool,
    },
}

/// What one column of every sample must be.
#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    pub column: usize,
    pub test: Test,
}

impl Test {
    pub fn holds(&self, own: f64) -> bool {
        match *self {
            Test::OneOf(ref values) => values.contains(&own),
            Test::Above { value, or_at } => own > value || or_at && own == value,
            Test::Below { value, or_at } => own < value || or_at && own == value,
        }
    }
}

impl Condition {
    /// Draws batches of rows until so many meet all the conditions. `draw` is given a batch's size and its number.
    pub fn gather<E: From<Error>>(
        all: &[Condition],
        count: usize,
        mut draw: impl FnMut(usize, u64) -> std::result::Result<Frame, E>,
    ) -> std::result::Result<Frame, E> {
        let mut kept = Frame::default();
        let mut found = 0;
        let mut tried = 0;
        for batch in 0.. {
            let wanted = if tried == 0 {
                count
            } else {
                (1.2 * (count - found) as f64 * tried as f64 / (found as f64 + 0.5)) as usize
            };
            let frame =
                draw(if tried == 0 { count } else { wanted.clamp(1, LARGEST_BATCH.min(10 * tried + 1000)) }, batch)?;
            tried += frame.len();
            kept.width = frame.width;
            let meeting =
                frame.rows().filter(|row| all.iter().all(|condition| condition.test.holds(row[condition.column])));
            kept.cells.extend(meeting.take(count - found).flatten());
            found = kept.len();
            if found == count {
                break;
            } else if tried >= TRIAL && (found as f64) < RAREST * tried as f64 {
                return Err(Error::Unsuitable(format!(
                    "only {found} of {tried} samples met the ranges and sets of --fix; widen them, or fix single values"
                ))
                .into());
            }
        }
        Ok(kept)
    }
}

impl Engine<'_> {
    /// So many rows that have the values which are not missing in `fixed`. Chains start at the machine's rows `from`, if there are any.
    pub fn sample(
        &self,
        count: usize,
        from: Option<&Rows>,
        fixed: Option<&[f64]>,
        label: Option<u16>,
        options: &SampleOptions,
    ) -> Result<(Frame, Option<Mixing>)> {
        let coding = self.coding;
        let held = fixed.map(|row| coding.inward(row));
        let is_tied = |values: &Vec<f64>| {
            coding
                .variables
                .iter()
                .enumerate()
                .any(|(index, own)| !values[index].is_nan() && !own.is_known(index, values))
        };
        let one = fixed.map(|row| Frame::from_rows(coding.width(), [row]));
        if let Some(one) = one.as_ref().filter(|_| held.as_ref().is_some_and(is_tied)) {
            // No cell of the machine stands for a value whose parents are free, so each sample is a draw from a posterior.
            if from.is_some() || label.is_some() || options.steers() {
                let message = "a column of --fix follows from others, which rules out --from, --sampler, --temperature, --clamp-hidden and a label";
                return Err(Error::Options(message.into()));
            }
            let mut drawn = self.draw_fills(&one.select(&vec![0; count]), 1)?.swap_remove(0);
            self.repair(&mut drawn, held.as_deref())?;
            return Ok((drawn, None));
        }
        let mut options = options.clone();
        let is_population = self.model.family() == Family::Rbm
            && self.model.parameters().undirected().is_some_and(|own| own.trajectory.is_empty());
        if is_population
            && count > MANY
            && from.is_none()
            && !options.steers()
            && coding.variables.iter().any(|own| own.bins().is_some())
        {
            options.sweeps.get_or_insert((SWEEPS_OF_ONE / libm::cbrt(count as f64)).max(100.0) as usize);
        }
        let cells = one.map(|one| coding.encode(&one).0);
        let Drawn { rows, mixing } =
            self.model.sample(count, Conditions { from, fixed: cells.as_ref(), label }, &options, self.run)?;
        let mut drawn = coding.decode(&rows, fixed, Key::new(options.seed).named("values"));
        self.repair(&mut drawn, held.as_deref())?;
        Ok((drawn, mixing))
    }

    /// The variables of a row that break a rule, or that a relation has led astray.
    fn faults(&self, values: &[f64]) -> Vec<usize> {
        let variables = self.coding.variables.iter().enumerate();
        let astray = variables.filter(|(index, own)| own.is_astray(values[*index], values)).map(|pair| pair.0);
        self.coding
            .rules
            .iter()
            .filter(|rule| rule.is_broken(values))
            .flat_map(|rule| rule.columns())
            .chain(astray)
            .collect()
    }

    /// Draws the faulty values of each row anew, given the others. Throwing such rows away would thin out the rare kinds, which
    /// break rules most often. Each round frees more: first those values, then their parents too, and at last all.
    fn repair(&self, frame: &mut Frame, held: Option<&[f64]>) -> Result<()> {
        let coding = self.coding;
        let mut chosen = Vec::from_iter(0..frame.len());
        for round in 0..REPAIRS {
            let mut blanked = Frame { width: frame.width, cells: Vec::new() };
            chosen.retain(|&row| {
                let mut values = coding.inward(frame.row(row));
                let mut is_free = vec![false; values.len()];
                let may_change = |index: usize| held.is_none_or(|held| held[index].is_nan());
                self.faults(&values).into_iter().for_each(|index| is_free[index] = true);
                if !is_free.contains(&true) {
                    return false;
                }
                for &index in coding.order.iter().rev() {
                    let variable = &coding.variables[index];
                    let is_bound = round > 0 || variable.site.is_none();
                    let parents = if is_free[index] && is_bound { variable.parents() } else { Vec::new() };
                    parents.into_iter().for_each(|parent| is_free[parent] = true);
                }
                for &index in &coding.order {
                    let follows = coding.variables[index].parents().iter().any(|&parent| is_free[parent]);
                    is_free[index] = may_change(index) && (is_free[index] || follows || round + 1 == REPAIRS);
                    values[index] = if is_free[index] { f64::NAN } else { values[index] };
                }
                blanked.cells.extend(coding.outward(&values).into_iter().filter(|_| is_free.contains(&true)));
                is_free.contains(&true)
            });
            let mut options = self.effort(&format!("repair {round}"));
            options.chains = Some(REPAIRING[0] << round);
            options.sweeps = Some(REPAIRING[1]);
            let repaired =
                self.infer(&blanked, Purpose::Draws, &options, |_, found: Finding| coding.outward(&found.draw(0)))?;
            chosen.iter().zip(repaired).for_each(|(&row, own)| frame.row_mut(row).copy_from_slice(&own));
        }
        Ok(())
    }
}
