//! What a model remembers of a table's columns, and rows as the machine's cells.

mod fit;
mod labels;
mod layout;
mod missingness;
mod validate;
mod variable;

pub use fit::Design;
pub(crate) use variable::Variable;

use crate::frame::Frame;
use crate::numeric::moments;
use crate::relations::Rule;
use crate::states::{Chances, States, basis};
use harmonium_core::Key;
use harmonium_core::base::parallel;
use harmonium_core::infer::Conditionals;
use harmonium_core::machine::{Site, Sites};
use harmonium_core::rows::{Cells, Part, Rows};
use harmonium_core::units::Units;
use missingness::Missingness;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// The rows that a thread codes at a time.
const BLOCK: usize = 4096;

/// One that was deserialised must pass [`Coding::validate`] before any other use.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Coding {
    /// The user's columns, and then one for each one-hot block, which says which of its columns is on.
    pub(crate) variables: Vec<Variable>,
    pub(crate) blocks: Vec<Range<usize>>,
    /// The variables in an order in which each comes after those that it follows from.
    pub(crate) order: Vec<usize>,
    pub(crate) rules: Vec<Rule>,
    /// The units and the number of columns of each of the machine's visible layers.
    pub(crate) layers: Vec<(Units, usize)>,
    /// The number of training rows.
    pub(crate) rows: f64,
    missingness: Missingness,
}

/// Which of a block's columns is on, counted from 1, or 0 for none. It is NaN if a missing one may be.
fn block_value(bits: &[f64]) -> f64 {
    match bits.iter().position(|&bit| bit == 1.0) {
        Some(on) => (on + 1) as f64,
        None if bits.iter().any(|bit| bit.is_nan()) => f64::NAN,
        None => 0.0,
    }
}

impl Coding {
    /// The number of the user's columns.
    pub fn width(&self) -> usize {
        self.variables.len() - self.blocks.len()
    }

    pub fn layers(&self) -> &[(Units, usize)] {
        &self.layers
    }

    /// The value of every variable for a row as the user wrote it.
    pub(crate) fn inward(&self, row: &[f64]) -> Vec<f64> {
        let own = row.iter().zip(&self.variables).map(|(&value, variable)| variable.grid.inward(value));
        own.chain(self.blocks.iter().map(|block| block_value(&row[block.clone()]))).collect()
    }

    pub(crate) fn outward(&self, values: &[f64]) -> Vec<f64> {
        let own = values.iter().zip(&self.variables).take(self.width());
        own.map(|(&value, variable)| variable.grid.outward(value)).collect()
    }

    /// The variable at each site of a layer.
    fn variables_of(&self, part: usize) -> impl Iterator<Item = (usize, &Variable)> {
        self.variables.iter().enumerate().filter(move |(_, own)| own.site.is_some_and(|site| site[0] == part))
    }

    /// The sites of the machine's layers. Those of numbers are ordered units if `is_smooth`.
    pub fn sites(&self, is_smooth: bool) -> Sites {
        let site = |(_, variable): (usize, &Variable)| Site {
            states: variable.state_count(),
            basis: variable.bins().filter(|_| is_smooth).map(|bins| basis(bins, self.rows)),
        };
        let of_layer = |(part, &(units, _)): (usize, &(Units, usize))| {
            self.variables_of(part).filter(|_| units != Units::Binary).map(site).collect()
        };
        self.layers.iter().enumerate().map(of_layer).collect()
    }

    /// One variable's distribution, given the hidden units.
    #[inline]
    pub(crate) fn chances<'a>(&self, variable: &Variable, given: &'a Conditionals) -> Chances<'a> {
        let Some([part, column]) = variable.site else { return Chances::Certain };
        match self.layers[part] {
            (Units::Categorical(_), sites) => Chances::Strided(&given.means[part][column..], sites),
            (Units::Gaussian, _) => {
                Chances::Normal(given.means[part][column].into(), given.variances[part][column].into())
            }
            _ => Chances::Bit(given.means[part][column].into()),
        }
    }

    /// The machine's rows, and what is added to the log-likelihood of each to have that of the user's values. A value that follows
    /// from a missing one has a missing cell, and adds nothing.
    pub fn encode(&self, frame: &Frame) -> (Rows, Vec<f64>) {
        let block = |cells: &[f64]| self.encode_values(cells.chunks(frame.width).map(|row| self.inward(row)));
        let blocks = parallel::map(frame.cells.chunks(BLOCK * frame.width), block);
        let part = |(index, &(units, columns)): (usize, &(Units, usize))| {
            let cells = blocks.iter().flat_map(|block| &block.0[index]).copied();
            let are_bits = units == Units::Binary && !cells.clone().any(f32::is_nan);
            let cells = if are_bits {
                Cells::Bytes(cells.map(|cell| 255 * cell as u8).collect())
            } else {
                Cells::Floats(cells.collect())
            };
            Part { units, columns, cells }
        };
        let rows = Rows::new(self.layers.iter().enumerate().map(part).collect());
        (rows, blocks.into_iter().flat_map(|block| block.1).collect())
    }

    fn encode_values(&self, rows: impl Iterator<Item = Vec<f64>>) -> (Vec<Vec<f32>>, Vec<f64>) {
        let mut parts = vec![Vec::new(); self.layers.len()];
        let mut offsets = Vec::new();
        for (row, values) in rows.enumerate() {
            parts.iter_mut().zip(&self.layers).for_each(|(cells, layer)| cells.resize((row + 1) * layer.1, f32::NAN));
            // A row that breaks a rule is as rare as one that training did not see.
            let mut offset =
                -(self.rules.iter().filter(|rule| rule.is_broken(&values)).count() as f64) * self.rows.ln();
            for (index, variable) in
                self.variables.iter().enumerate().filter(|(index, own)| own.is_known(*index, &values))
            {
                let (cell, density) = variable.locate(values[index], &values);
                offset += density.ln();
                if let Some([part, column]) = variable.site {
                    parts[part][row * self.layers[part].1 + column] = cell;
                }
            }
            offsets.push(offset);
        }
        (parts, offsets)
    }

    /// Values for the machine's rows, drawn within their states. Those that are not missing in `fixed` are kept.
    pub fn decode(&self, rows: &Rows, fixed: Option<&[f64]>, key: Key) -> Frame {
        let start = fixed.map_or(vec![f64::NAN; self.variables.len()], |row| self.inward(row));
        let of_row = |row: usize| {
            let mut values = start.clone();
            for &index in self.order.iter().filter(|&&index| start[index].is_nan()) {
                let variable = &self.variables[index];
                let cell = variable.site.map_or(0.0, |[part, column]| rows.parts[part].cell(row, column));
                values[index] = variable.draw_within(cell, &values, key.with(row as u64).with(index as u64));
            }
            self.outward(&values)
        };
        Frame::from_rows(self.width(), (0..rows.len()).map(of_row))
    }

    /// Empties cells of whole rows where, and as often as, the training rows had missing values. Some columns are `kept`.
    pub fn add_missing(&self, frame: &mut Frame, kept: &[usize], key: Key) {
        (0..frame.len()).for_each(|row| self.missingness.apply(frame.row_mut(row), kept, key.with(row as u64)));
    }

    /// Whether it does more than give each bit a binary unit.
    pub fn is_needed(&self) -> bool {
        let is_bit = |own: &Variable| own.relation.is_none() && own.own.bins().is_none() && own.own.count() <= 2;
        !self.variables.iter().all(is_bit) || self.missingness != Missingness::default()
    }

    /// Makes the columns that follow from one stand by themselves, in as many states as they had.
    pub fn detach(&mut self, column: usize) {
        for variable in self.variables.iter_mut().filter(|own| own.parents().contains(&column)) {
            variable.own = match &variable.own {
                States::Bins(bins) => States::Bins(bins.coarsened(variable.state_count())),
                States::Pools(pools) => States::Pools(pools.pooled()),
                other => other.clone(),
            };
            variable.relation = None;
        }
        self.order = fit::ancestral_order(&self.variables);
    }

    /// At the site of a number, how much a function of its state rises with each standard deviation.
    pub fn slope(&self, site: [usize; 2], of_state: impl Fn(usize) -> f64) -> Option<f64> {
        Some(self.variables.iter().find(|own| own.site == Some(site))?.bins()?.slope(of_state))
    }

    /// One figure for each column from a function of its site and a state, such as a hidden unit's weight. For a number it is the slope
    /// of the best straight line, for two categories the difference, and for more the standard deviation.
    pub fn trends(&self, of_state: impl Fn([usize; 2], usize) -> f64) -> Vec<f64> {
        let trend = |variable: &Variable| {
            let Some(site) = variable.site else { return 0.0 };
            let states = 0..variable.state_count();
            let Some(bins) = variable.bins() else {
                let spread =
                    || moments(states.clone().map(|state| (of_state(site, state), variable.own.share(state)))).1;
                return if states.len() == 2 { of_state(site, 1) - of_state(site, 0) } else { spread() };
            };
            bins.slope(|bin| of_state(site, bin)) / bins.spread()
        };
        self.variables[..self.width()].iter().map(trend).collect()
    }
}
