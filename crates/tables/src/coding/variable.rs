//! One column: its own distribution, what it follows from, and its place in the machine.

use crate::relations::Relation;
use crate::states::{Bins, Chances, Grid, States};
use harmonium_core::Key;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variable {
    pub grid: Grid,
    /// Its distribution by itself, whose states are the machine's unless it has a relation.
    pub own: States,
    pub relation: Option<Relation>,
    /// Its layer and its column there. It has none if only one state is possible, or if a table gives its value.
    pub site: Option<[usize; 2]>,
}

impl Variable {
    pub fn parents(&self) -> Vec<usize> {
        self.relation.as_ref().map(Relation::parents).unwrap_or_default()
    }

    /// Whether a row has its value, which is at `index`, and those of its parents.
    pub fn is_known(&self, index: usize, row: &[f64]) -> bool {
        !row[index].is_nan() && self.parents().iter().all(|&parent| !row[parent].is_nan())
    }

    /// The bins that its states stand for, if they are bins.
    pub fn bins(&self) -> Option<&Bins> {
        match &self.relation {
            None => self.own.bins(),
            Some(Relation::Formula(formula)) => Some(&formula.residuals),
            Some(Relation::Lookup(_)) => None,
        }
    }

    pub fn state_count(&self) -> usize {
        match &self.relation {
            None => self.own.count(),
            Some(_) => self.bins().map_or(1, Bins::count),
        }
    }

    /// A value's cell, and its density given that cell and the parents in its row.
    #[inline]
    pub fn locate(&self, value: f64, row: &[f64]) -> (f32, f64) {
        match &self.relation {
            None => self.own.locate(value),
            Some(Relation::Lookup(lookup)) => (0.0, lookup.density(value, row, self.own.marginal(value))),
            Some(Relation::Formula(formula)) => {
                let (residual, slope) = formula.residual(value, row, &self.grid);
                let (bin, density) = formula.residuals.locate(residual);
                // Samples stay within the column's own range, so a value beyond it is rare however well it fits the formula.
                let falloff = self.own.bins().map_or(1.0, |own| own.falloff_at(value));
                (bin as f32, (density * slope * falloff).max(1e-200))
            }
        }
    }

    /// A value's density, given the hidden units and the parents in its row.
    #[inline]
    pub fn density(&self, value: f64, row: &[f64], chances: Chances) -> f64 {
        if self.relation.is_none() {
            return self.own.density(value, chances);
        }
        let (cell, density) = self.locate(value, row);
        density * chances.of(cell as usize)
    }

    /// Draws a value that has this cell, given the parents in its row.
    pub fn draw_within(&self, cell: f32, row: &[f64], key: Key) -> f64 {
        match &self.relation {
            None => self.grid.snap(self.own.draw_within(cell, key)),
            Some(Relation::Lookup(lookup)) => {
                lookup.draw(row, key).unwrap_or_else(|| self.grid.snap(self.own.draw_marginal(key)))
            }
            Some(Relation::Formula(formula)) => {
                let bin = (cell as usize).min(formula.residuals.count() - 1);
                formula.value(formula.residuals.draw(bin, key), row, &self.grid)
            }
        }
    }

    /// Draws a value, given the hidden units and the parents in its row.
    pub fn draw(&self, row: &[f64], chances: Chances, key: Key) -> f64 {
        match self.relation {
            None => self.grid.snap(self.own.draw(chances, key)),
            Some(_) => self.draw_within(chances.draw(self.state_count(), key.with(0)) as f32, row, key.with(1)),
        }
    }

    /// Whether its relation has led where no training row was: out of the column's range, or to keys that were never together.
    pub fn is_astray(&self, value: f64, row: &[f64]) -> bool {
        match (&self.relation, self.own.bins()) {
            (Some(Relation::Lookup(lookup)), _) => lookup.entries_for(row).is_empty(),
            (Some(Relation::Formula(_)), Some(bins)) if !self.grid.is_date => {
                let ends = [bins.pieces(0).first(), bins.pieces(bins.count() - 1).last()];
                let [Some(lowest), Some(highest)] = ends else { return false };
                value < lowest.value.unwrap_or(lowest.low) || value > highest.value.unwrap_or(highest.high)
            }
            _ => false,
        }
    }
}
