//! From a model's features to the probabilities of classes.

use super::imagined;
use crate::base::observer::Observer;
use crate::dense::{Observed, Pass, map_ranges};
use crate::estimate::mean_field::MeanField;
use crate::machine::network::Network;
use crate::rows::{Cells, Part, Rows};
use crate::units::Units;
use crate::units::layer::Layer;
use crate::{Fitted, Result};
use harmonium_kernels::{Isa, Matrix};
use std::borrow::Cow;
use std::ops::Range;

/// Sweeps of the mean field that a classifier reads.
const SWEEPS: usize = 10;

/// The model's upward pass under a last layer with zero weights: a softmax, or binary units where a row has several labels.
/// In a deep machine the first hidden layer also hears from the second one's mean field, which is a further input
/// (Salakhutdinov and Hinton, 2009). One with pathways has its recognition net instead.
pub fn classifier_for(model: &Fitted, classes: usize, several: bool) -> Network {
    let (units, columns) = if several { (Units::Binary, classes) } else { (Units::Categorical(classes as u16), 1) };
    let (mut chain, softmax) = (model.upward_chain(), Layer::neutral(units, columns));
    if !model.machine.is_deep() {
        return Network(chain.stacked(softmax));
    } else if model.is_forked() {
        return Network(model.first_guess().0.clone().stacked(softmax));
    }
    let first = chain.visible;
    let (second, weights) = (chain.layers[first + 1].clone(), chain.couplings[first].weights.transposed());
    let doubled = Network::bottom_up(&chain);
    chain.couplings[first..].clone_from_slice(&doubled.couplings[first..]);
    Network(chain.stacked(softmax)).with_input(second, weights)
}

/// The rows as the model's classifier takes them. A deep machine's mean field is kept in bytes, to be computed only once.
/// Where there are pathways, missing cells are filled instead.
pub fn with_mean_field<'a>(model: &Fitted, rows: &'a Rows, isa: Isa, observer: &dyn Observer) -> Result<Cow<'a, Rows>> {
    if model.is_forked() && rows.missing_cells() > 0 {
        return Ok(Cow::Owned(imagined(model, rows, isa, observer)?));
    } else if !model.machine.is_deep() || model.is_forked() {
        return Ok(Cow::Borrowed(rows));
    }
    let (guess, second, mut bytes) = (model.first_guess(), model.machine.visible + 1, Vec::new());
    let block = |range: Range<usize>| -> Vec<u8> {
        let observed = Observed::of(rows, &Vec::from_iter(range), None, isa);
        let field = MeanField::from_network((&model.machine, &guess), (&observed, &model.base), SWEEPS, isa);
        field.pass.values[second].cells().map(|mean| (255.0 * mean + 0.5) as u8).collect()
    };
    map_ranges(rows.len(), (observer, "mean field"), block, |some| bytes.extend(some))?;
    let mut rows = rows.clone();
    rows.parts.push(Part {
        units: Units::Binary,
        columns: model.machine.layers[second].size(),
        cells: Cells::Bytes(bytes),
    });
    Ok(Cow::Owned(rows))
}

impl Fitted {
    /// Whether its classifier gives a row several labels.
    pub fn has_several_labels(&self) -> bool {
        self.classifier.iter().filter_map(|network| network.layers.last()).any(|last| last.units == Units::Binary)
    }
}

/// Joins the probabilities that a function gives for each block of the rows.
pub fn in_blocks(
    rows: &Rows,
    (isa, observer): (Isa, &dyn Observer),
    probabilities: impl Fn(&Observed) -> Matrix + Sync,
) -> Result<Matrix> {
    let (mut all, block) =
        (Matrix::default(), |range| probabilities(&Observed::of(rows, &Vec::from_iter(range), None, isa)));
    map_ranges(rows.len(), (observer, "classifying"), block, |some| all.append(&some))?;
    Ok(all)
}

/// Rows × classes, for rows from [`with_mean_field`].
pub fn classify(network: &Network, base: &[Layer], rows: &Rows, isa: Isa, observer: &dyn Observer) -> Result<Matrix> {
    in_blocks(rows, (isa, observer), |observed| {
        Pass::of(network, observed, base, isa).forward(None).values.pop().unwrap_or_default()
    })
}
