//! Checks of a machine that came from outside, and of the rows that are given to one.

use super::{Coupling, Machine};
use crate::Result;
use crate::base::require;
use crate::rows::{LONGEST_DOCUMENT, Rows};
use crate::units::{LARGEST_PARAMETER, Position, Units};
use harmonium_kernels::{Matrix, largest_magnitude};
use itertools::Itertools;

impl Machine {
    /// Checks that the rows have this machine's columns, and can be averaged over.
    pub fn check_rows(&self, rows: &Rows) -> Result<()> {
        let describe = |layers: Vec<(Units, usize)>| -> String {
            layers
                .iter()
                .map(|(units, columns)| match units {
                    Units::Categorical(colours) => format!("{columns} categorical (of {colours} values)"),
                    _ => format!("{columns} {}", units.name()),
                })
                .collect::<Vec<_>>()
                .join(" and ")
        };
        let ours: Vec<_> = self.visible_layers().iter().map(|layer| (layer.units, layer.columns)).collect();
        let theirs: Vec<_> = rows.parts.iter().map(|part| (part.units, part.columns)).collect();
        require!(
            ours == theirs,
            Unsuitable,
            "the model has {} columns, but the data has {}",
            describe(ours),
            describe(theirs)
        );
        require!(!rows.is_empty(), Unsuitable, "the data has no rows");
        let usable = |weights: &Vec<f32>| {
            weights.iter().all(|weight| (0.0..f32::INFINITY).contains(weight))
                && weights.iter().any(|&weight| weight > 0.0)
        };
        require!(
            rows.weights.as_ref().is_none_or(usable),
            Unsuitable,
            "the rows' weights must be finite and not negative, and one at least must be above 0"
        );
        for (row, words) in (0..rows.len()).map(|row| (row + 1, rows.length(row))) {
            require!(
                words <= LONGEST_DOCUMENT,
                Unsuitable,
                "document {row} has {words} words, and the limit is {LONGEST_DOCUMENT}; split it, or scale its counts down"
            );
        }
        Ok(())
    }

    /// Checks a machine that came from outside: its shape, and that its parameters are usable.
    pub fn validate(&self) -> Result<()> {
        let hidden = self.layers.len().wrapping_sub(self.visible);
        let pairs: Vec<_> = self.couplings.iter().map(|coupling| (coupling.lower, coupling.upper)).collect();
        let known = match hidden {
            0 if pairs == [(0, 0)] => self.visible == 1 && self.layers[0].units.choices().is_some(),
            0 => pairs.is_empty(),
            _ => self.is_in_tiers(),
        };
        require!(known && self.visible > 0, Damaged, "its layers and couplings form no model that this version knows");
        for (index, layer) in self.layers.iter().enumerate() {
            let position = Position {
                is_first: index == 0,
                is_visible: index < self.visible,
                is_last: index + 1 == self.layers.len(),
                is_only_hidden: index == self.visible && hidden == 1,
                columns: layer.columns,
            };
            let allowed = layer.units.unit().may_stand_at(&position);
            require!(allowed, Damaged, "layer {index} cannot have {} units", layer.units.name());
        }
        self.check_parameters()
    }

    fn is_in_tiers(&self) -> bool {
        let couplings = &self.couplings;
        let hidden = self.visible..self.layers.len();
        let rises = |(k, each): (usize, &Coupling)| each.lower == k && each.upper > k;
        couplings.iter().enumerate().all(rises)
            && couplings.iter().map(|coupling| coupling.upper).dedup().eq(hidden)
            && couplings.iter().all(|each| self.tier_of(each.upper) == self.tier_of(each.lower) + 1)
            && self.roots().map(|root| self.tier_of(root)).all_equal()
    }

    /// Checks that the parameters have the shapes of their layers, and usable values.
    pub(crate) fn check_parameters(&self) -> Result<()> {
        for (index, layer) in self.layers.iter().enumerate() {
            let shape = (layer.units.unit().neutral().len(), layer.columns.saturating_mul(layer.units.per_column()));
            let found = (layer.parameters.rows(), layer.size());
            require!(
                found == shape && layer.size() > 0,
                Damaged,
                "layer {index} has {found:?} parameters, not {shape:?}"
            );
            check_values(&layer.parameters, &format!("the parameters of layer {index}"))?;
            require!(layer.is_usable(), Damaged, "layer {index} has a precision that is not positive");
        }
        for Coupling { lower, upper, weights } in &self.couplings {
            let shape = (self.layers[*lower].size(), self.layers[*upper].size());
            let found = (weights.rows(), weights.columns());
            require!(found == shape, Damaged, "the weights have shape {found:?}, but the biases call for {shape:?}");
            check_values(weights, "the weights")?;
            if lower == upper {
                let layer = &self.layers[*lower];
                let within = |i: usize| layer.units_of(i % layer.columns).all(|j| weights.row(i)[j] == 0.0);
                let valid = weights.all() == weights.transposed().all() && (0..layer.size()).all(within);
                require!(
                    valid,
                    Damaged,
                    "the weights of a fully visible model must be symmetric, with a zero diagonal"
                );
            }
        }
        Ok(())
    }
}

fn check_values(values: &Matrix, name: &str) -> Result<()> {
    let largest = largest_magnitude(values.all());
    require!(
        largest <= LARGEST_PARAMETER,
        Damaged,
        "{name} include {largest:e}; they must be finite and within ±{LARGEST_PARAMETER:e}"
    );
    Ok(())
}
