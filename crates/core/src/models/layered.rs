//! Models with tiers of features, which can be unrolled into an autoencoder or fine-tuned into a classifier.

use super::{Model, ModelFamily, Stack};
use crate::base::check_memory;
use crate::dense::{Observed, map_ranges};
use crate::estimate::MeanField;
use crate::machine::{Network, Undirected};
use crate::rows::{Cells, Part, Rows};
use crate::units::{Layer, Moments};
use crate::{Result, Run};
use harmonium_kernels::{Isa, Matrix};
use itertools::izip;
use std::borrow::Cow;
use std::ops::Range;

/// Gives the means of every layer, given what there is of some rows.
pub type Beliefs<'a> = Box<dyn Fn(&Observed) -> Vec<Matrix> + Sync + 'a>;

pub trait Layered: ModelFamily {
    /// The model as two networks. An RBM on top was trained with its inputs multiplied by `scales`, on the way up and down.
    fn as_stack(&self, scales: [f32; 2]) -> Stack;

    /// The beliefs after so many sweeps of mean field, where that is needed.
    fn beliefs(&self, sweeps: usize, isa: Isa) -> Beliefs<'_>;

    /// The model without one column of a part, which must leave another.
    fn without_column(&self, part: usize, column: usize, isa: Isa) -> Model;

    /// The model of the layers up to a tier, with all that those above it do replaced by its average. `means` are each tier's means
    /// over the data. Not every model can be cut.
    fn cut_above(&self, _tier: usize, _means: &[Vec<f32>]) -> Option<Model> {
        None
    }

    /// The pass upwards, under a last layer with zero weights.
    fn classifier(&self, last: Layer) -> Network {
        Network(self.parameters().upward().stacked(last))
    }

    /// The rows as that classifier takes them, with any mean field after so many sweeps.
    fn classifier_inputs<'a>(&self, rows: &'a Rows, _sweeps: usize, _run: Run) -> Result<Cow<'a, Rows>> {
        Ok(Cow::Borrowed(rows))
    }

    /// The rows with each missing cell at its mean, or at its likeliest colour.
    fn imagined(&self, rows: &Rows, run: Run) -> Result<Rows> {
        let columns: usize = rows.parts.iter().map(|part| part.columns).sum();
        check_memory(columns as f64 * rows.len() as f64, "the completions", "use fewer rows")?;
        let beliefs = self.beliefs(MeanField::SWEEPS, run.isa);
        let mut all = vec![Vec::new(); rows.parts.len()];
        let block = |range: Range<usize>| beliefs(&Observed::of_range(rows, range, run.isa));
        map_ranges(rows.len(), run, "inferring", block, |values| {
            izip!(&mut all, values, &self.base().layers)
                .for_each(|(cells, means, layer)| cells.extend(guesses(layer, &means, true)));
        })?;
        Ok(rows.with_parts(
            izip!(&rows.parts, all).map(|(part, cells)| Part { cells: Cells::Floats(cells), ..*part }).collect(),
        ))
    }
}

/// The best guess at each cell, row after row, from the means of a layer's units.
pub(crate) fn guesses(layer: &Layer, means: &Matrix, keeps_means: bool) -> impl Iterator<Item = f32> {
    (0..means.rows()).flat_map(move |row| {
        let means = Vec::from_iter(means.row(row).iter().copied().map(f64::from));
        let moments = Moments { squares: means.clone(), means };
        (0..layer.columns).map(move |column| layer.units.unit().guess(layer, &moments, column, keeps_means).0 as f32)
    })
}

/// The beliefs of a Boltzmann machine, by mean field from a network's guess.
pub(crate) fn mean_field_beliefs(model: &Undirected, guess: Network, sweeps: usize, isa: Isa) -> Beliefs<'_> {
    Box::new(move |observed| {
        MeanField::from_network(&model.machine, &guess, &model.base, observed, sweeps, isa).pass.values
    })
}
