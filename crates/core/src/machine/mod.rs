//! A machine: layers of units, joined by couplings.

pub mod bounded;
pub mod network;
pub mod path;
pub mod plain;
mod stored;

use crate::Result;
use crate::base::error::require;
use crate::rows::{LONGEST_DOCUMENT, Rows};
use crate::units::Units;
use crate::units::layer::{LARGEST_PARAMETER, Layer};
use harmonium_kernels::{Isa, Key, Matrix, largest_magnitude};
use itertools::Itertools;
use std::ops::Range;

/// The weights between two layers, with a row for each unit of `lower`.
///
/// A layer coupled to itself has symmetric weights, zero within a column, and each pair counts once.
#[derive(Clone, Debug, PartialEq)]
pub struct Coupling {
    pub lower: usize,
    pub upper: usize,
    pub weights: Matrix,
}

impl Coupling {
    /// Draws every weight anew, with this standard deviation.
    pub fn randomise(&mut self, spread: f32, isa: Isa, key: Key) {
        let columns = self.weights.columns();
        for unit in 0..self.weights.rows() {
            isa.normals(key.with(unit as u64), self.weights.row_mut(unit));
            self.weights.row_mut(unit)[columns..].fill(0.0);
        }
        self.weights.scale(spread);
    }
}

/// The two groups of layers. Given one, the units of the other are independent, unless a layer is coupled to itself.
/// In a deep machine, every second tier of hidden layers is on the visible side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Visible,
    Hidden,
}

impl Side {
    pub fn other(self) -> Side {
        if self == Side::Visible { Side::Hidden } else { Side::Visible }
    }
}

/// One of three shapes: visible layers alone; one visible layer coupled to itself; or tiers of layers, in which coupling `k`
/// joins layer `k` to one in the next tier. A tier has several hidden layers where each input has a pathway of its own. A
/// single categorical hidden unit makes a mixture, or at the top of a deep machine holds a label.
#[derive(Clone, Debug, PartialEq)]
pub struct Machine {
    /// Tier after tier, from the visible layers up.
    pub layers: Vec<Layer>,
    pub visible: usize,
    pub couplings: Vec<Coupling>,
}

impl Machine {
    pub fn independent(visible: Vec<Layer>) -> Machine {
        Machine { visible: visible.len(), layers: visible, couplings: Vec::new() }
    }

    /// A restricted Boltzmann machine with zero weights.
    pub fn rbm(visible: Vec<Layer>, hidden: Layer) -> Machine {
        let upper = visible.len();
        let couple = |(lower, layer): (usize, &Layer)| Coupling {
            lower,
            upper,
            weights: Matrix::zeros(layer.size(), hidden.size()),
        };
        let couplings = visible.iter().enumerate().map(couple).collect();
        Machine { layers: [visible, vec![hidden]].concat(), visible: upper, couplings }
    }

    /// A fully visible machine with zero weights.
    pub fn fully_visible(layer: Layer) -> Machine {
        let coupling = Coupling { lower: 0, upper: 0, weights: Matrix::zeros(layer.size(), layer.size()) };
        Machine { layers: vec![layer], visible: 1, couplings: vec![coupling] }
    }

    /// With one more hidden layer, above all of the top tier. Its weights are zero.
    pub fn stacked(mut self, layer: Layer) -> Machine {
        let upper = self.layers.len();
        for lower in self.roots() {
            let weights = Matrix::zeros(self.layers[lower].size(), layer.size());
            self.couplings.push(Coupling { lower, upper, weights });
        }
        self.layers.push(layer);
        self
    }

    /// Pathways of one depth, side by side.
    pub fn abreast(pathways: &[Machine]) -> Machine {
        let all = (0..pathways.len()).flat_map(|path| (0..pathways[path].layers.len()).map(move |layer| (path, layer)));
        let order = Vec::from_iter(all.sorted_by_key(|&(path, layer)| pathways[path].tier_of(layer)));
        let couple = |(lower, &(path, layer)): (usize, &(usize, usize))| {
            let old = pathways[path].couplings.get(layer)?;
            Some(Coupling { lower, upper: order.iter().position(|&each| each == (path, old.upper))?, ..old.clone() })
        };
        Machine {
            layers: order.iter().map(|&(path, layer)| pathways[path].layers[layer].clone()).collect(),
            visible: pathways.iter().map(|pathway| pathway.visible).sum(),
            couplings: order.iter().enumerate().filter_map(couple).collect(),
        }
    }

    /// The RBM that some visible layers form with the hidden one above them.
    pub fn pathway(&self, parts: Range<usize>) -> Machine {
        let hidden = self.layers[self.couplings[parts.start].upper].clone();
        let mut rbm = Machine::rbm(self.layers[parts.clone()].to_vec(), hidden);
        rbm.couplings
            .iter_mut()
            .zip(&self.couplings[parts])
            .for_each(|(new, old)| new.weights.clone_from(&old.weights));
        rbm
    }

    /// Without the tiers of hidden layers above the first `depth`, of which there is one at least.
    pub fn truncated(mut self, depth: usize) -> Machine {
        let kept = self.tier(depth).end;
        self.layers.truncate(kept);
        self.couplings.retain(|coupling| coupling.upper < kept);
        self
    }

    /// How far a layer lies above the visible ones.
    #[inline]
    pub fn tier_of(&self, mut layer: usize) -> usize {
        let mut tier = 0;
        while layer >= self.visible {
            tier += 1;
            let Some(below) = self.couplings.iter().find(|coupling| coupling.upper == layer) else { break };
            layer = below.lower;
        }
        tier
    }

    /// The layers of a tier.
    pub fn tier(&self, tier: usize) -> Range<usize> {
        let below = |tier: usize| (0..self.layers.len()).filter(|&layer| self.tier_of(layer) < tier).count();
        below(tier)..below(tier + 1)
    }

    /// The layers of the top tier.
    pub fn roots(&self) -> Range<usize> {
        self.couplings.len()..self.layers.len()
    }

    /// Whether its inputs have pathways of their own.
    pub fn is_forked(&self) -> bool {
        self.tier(1).len() > 1
    }

    #[inline]
    pub fn side_of(&self, layer: usize) -> Side {
        if self.tier_of(layer).is_multiple_of(2) { Side::Visible } else { Side::Hidden }
    }

    #[inline]
    pub fn side(&self, side: Side) -> impl Iterator<Item = usize> + Clone {
        (0..self.layers.len()).filter(move |&layer| self.side_of(layer) == side)
    }

    pub fn hidden_layers(&self) -> &[Layer] {
        &self.layers[self.visible..]
    }

    pub fn is_deep(&self) -> bool {
        self.hidden_layers().len() > 1
    }

    /// The label unit at the top of a deep machine.
    pub fn label(&self) -> Option<&Layer> {
        self.layers.last().filter(|top| self.is_deep() && matches!(top.units, Units::Categorical(_)))
    }

    /// The hidden layers, without a label's.
    pub fn features(&self) -> Range<usize> {
        self.visible..self.layers.len() - usize::from(self.label().is_some())
    }

    /// The number of their tiers.
    pub fn depth(&self) -> usize {
        self.features().last().map_or(0, |top| self.tier_of(top))
    }

    pub fn visible_layers(&self) -> &[Layer] {
        &self.layers[..self.visible]
    }

    /// The first hidden layer.
    pub fn hidden(&self) -> Option<&Layer> {
        self.layers.get(self.visible)
    }

    pub fn is_lateral(&self) -> bool {
        self.couplings.iter().any(|coupling| coupling.lower == coupling.upper)
    }

    pub fn is_mixture(&self) -> bool {
        self.hidden().is_some_and(|hidden| matches!(hidden.units, Units::Categorical(_)))
    }

    /// Whether the first part of a row is a document. Each length then has its own Z, and multiplies the first hidden bias.
    pub fn has_counts(&self) -> bool {
        self.layers[0].units == Units::Counts
    }

    /// The number of units in all layers.
    pub fn size(&self) -> usize {
        self.layers.iter().map(Layer::size).sum()
    }

    /// The number of weights.
    pub fn weight_count(&self) -> usize {
        self.couplings.iter().map(|coupling| coupling.weights.rows() * coupling.weights.columns()).sum()
    }

    /// Roughly what a sweep of one chain costs, in weights visited. A rectified unit's draw takes as long as thousands.
    pub fn sweep_cost(&self) -> usize {
        let rectified = self.hidden().filter(|hidden| hidden.units.is_real()).map_or(0, Layer::size);
        self.weight_count() + 100 * self.size() + 2000 * rectified + 20_000
    }

    /// All parameters: those of the layers, then those of the couplings.
    pub fn matrices(&self) -> impl Iterator<Item = &Matrix> {
        let layers = self.layers.iter().map(|layer| &layer.parameters);
        layers.chain(self.couplings.iter().map(|coupling| &coupling.weights))
    }

    pub fn matrices_mut(&mut self) -> impl Iterator<Item = &mut Matrix> {
        let layers = self.layers.iter_mut().map(|layer| &mut layer.parameters);
        layers.chain(self.couplings.iter_mut().map(|coupling| &mut coupling.weights))
    }

    /// The machine that lies a share of the way along the straight line to another of the same shape.
    pub fn towards(&self, other: &Machine, share: f32) -> Machine {
        let mut between = self.clone();
        for (own, theirs) in between.matrices_mut().zip(other.matrices()) {
            let cells = own.all_mut().iter_mut().zip(theirs.all());
            cells.for_each(|(own, theirs)| *own = (1.0 - share) * *own + share * theirs);
        }
        between
    }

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
            let allowed = match layer.units {
                Units::Counts => index == 0,
                Units::Relu | Units::Drelu => index == self.visible && hidden == 1,
                Units::Gaussian => index < self.visible || index + 1 == self.layers.len(),
                Units::Categorical(_) => index < self.visible || index + 1 == self.layers.len() && layer.columns == 1,
                Units::Spin => index < self.visible || hidden == 1,
                Units::Binary => true,
            };
            require!(allowed, Damaged, "layer {index} cannot have {} units", layer.units.name());
        }
        self.check_parameters()
    }

    fn is_in_tiers(&self) -> bool {
        let (couplings, hidden) = (&self.couplings, self.visible..self.layers.len());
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
