//! Checking a coding that came from a file.

use super::fit::ancestral_order;
use super::{Coding, Variable};
use crate::frame::Kind;
use crate::relations::Relation;
use crate::states::States;
use harmonium_core::units::Units;
use itertools::izip;

impl Coding {
    /// Whether it is consistent, and is one of columns of these kinds. No method panics on one that passes.
    pub fn validate(&self, kinds: &[Kind]) -> bool {
        let count = self.variables.len();
        let blocks = self.blocks.iter().map(|block| Kind::Categories(block.len() + 1));
        let has_kind = |(kind, variable): (Kind, &Variable)| match (kind, &variable.own) {
            (Kind::Categories(count), States::Pools(pools)) => pools.categories() == count,
            (Kind::Categories(_), _) | (_, States::Pools(_)) => false,
            _ => true,
        };
        let are_sites = |(part, &(units, columns)): (usize, &(Units, usize))| {
            let fits = |(column, (_, own)): (usize, (usize, &Variable))| {
                own.site == Some([part, column]) && (2..=units.choices().unwrap_or(0)).contains(&own.state_count())
            };
            self.variables_of(part).count() == columns && self.variables_of(part).enumerate().all(fits)
        };
        count == kinds.len() + self.blocks.len()
            && self.blocks.iter().all(|block| block.start < block.end && block.end <= kinds.len())
            && izip!(kinds.iter().copied().chain(blocks), &self.variables).all(has_kind)
            && self.variables.iter().all(|variable| self.is_sound(variable))
            && self.order.len() == count
            && self.order == ancestral_order(&self.variables)
            && self.layers.iter().enumerate().all(are_sites)
            && self.rules.iter().all(|rule| rule.columns().iter().all(|&column| column < count))
            && self.missingness.fits(kinds.len())
            && self.rows >= 1.0
    }

    fn is_sound(&self, variable: &Variable) -> bool {
        let has_place = variable.site.map_or(variable.state_count() == 1, |site| site[0] < self.layers.len());
        let suits = match &variable.relation {
            None => true,
            Some(Relation::Formula(formula)) => {
                variable.own.bins().is_some() && formula.terms.iter().all(|term| term.coefficient != 0.0)
            }
            Some(Relation::Lookup(lookup)) => {
                (1..=2).contains(&lookup.keys.len())
                    && lookup.doubt.min(lookup.width) > 0.0
                    && lookup.entries.iter().all(|entry| entry.2 > 0.0)
                    && lookup.entries.is_sorted_by(|a, b| a.0 <= b.0)
            }
        };
        has_place
            && suits
            && variable.grid.is_sound()
            && variable.parents().iter().all(|&parent| parent < self.variables.len())
    }
}
