//! The conditional distributions that a posterior's chains pass through, for a caller that draws its own conclusions.

use super::{Conditional, InferOptions, Inference};
use crate::backend::Chains;
use crate::machine::Side;
use crate::rows::{Part, Rows};
use crate::units::Layer;
use crate::{Result, Run};
use harmonium_kernels::{Key, Matrix};
use itertools::izip;
use std::borrow::Cow;

/// What is known of the rows.
#[derive(Clone, Copy)]
pub enum Known<'a> {
    /// The cells that are not missing.
    Cells(&'a Rows),
    /// No cell for certain, but for each visible layer what every row adds to the fields of its units.
    Evidence(&'a [Matrix]),
}

/// The visible units of one chain, given its hidden ones.
pub struct Conditionals {
    /// For each layer, the means of its units, and for a real-valued one their variances.
    pub means: Vec<Vec<f32>>,
    pub variances: Vec<Vec<f32>>,
    /// The share of this moment of this chain in its row's posterior.
    pub share: f64,
    /// A random stream that no other moment has.
    pub key: Key,
}

/// Sees each moment of one row's chains.
pub trait Witness {
    type Finding: Send;

    fn see(&mut self, conditionals: &Conditionals);

    fn conclude(self) -> Self::Finding;
}

/// Runs the chains of each row's posterior, before the witness that `begin` makes for that row.
pub fn survey<W: Witness>(
    model: Conditional,
    known: Known,
    options: &InferOptions,
    run: Run,
    begin: impl Fn(usize) -> W + Sync,
) -> Result<Vec<W::Finding>> {
    let absent = |layer: &Layer, evidence: &Matrix| Part::absent(layer.units, layer.columns, evidence.rows());
    let rows = match known {
        Known::Cells(rows) => Cow::Borrowed(rows),
        Known::Evidence(all) => {
            Cow::Owned(Rows::new(izip!(&model.base.layers, all).map(|(a, b)| absent(a, b)).collect()))
        }
    };
    let inference = Inference::new(model, &rows, options, run)?;
    let machine = inference.engine.machine();
    let block = |mut chains: Chains| {
        let row = |chain: usize| chain / inference.chains;
        inference.clamp(&mut chains, &row);
        if let Known::Evidence(all) = known {
            let rows = chains.numbers().map(row);
            izip!(&mut chains.evidence, all).for_each(|(own, all)| *own = Some(all.select(rows.clone())));
        }
        let mut witnesses = Vec::from_iter(chains.numbers().step_by(inference.chains).map(row).map(&begin));
        let zeros = Vec::from_iter(machine.visible_layers().iter().map(|layer| vec![0.0; layer.bias().len()]));
        let mut seen = Conditionals { means: zeros.clone(), variances: zeros, share: 0.0, key: inference.key };
        let mut keys = inference.averaged_keys();
        let mut buffer = Vec::new();
        inference.visit(&mut chains, Side::Visible, |chains, shares| {
            let key = keys.next().unwrap_or(inference.key).named("witness");
            for (place, chain) in chains.numbers().enumerate() {
                for (index, layer) in machine.visible_layers().iter().enumerate() {
                    let given = inference.given(chains, index, place, &mut buffer);
                    layer.units.unit().mean(given, &mut seen.means[index]);
                    if layer.units.is_real() {
                        layer.units.unit().variance(given, &mut seen.variances[index]);
                    }
                }
                seen.share = shares[place];
                seen.key = key.with(chain as u64);
                witnesses[place / inference.chains].see(&seen);
            }
        });
        Vec::from_iter(witnesses.into_iter().map(W::conclude))
    };
    let mut found = Vec::with_capacity(rows.len());
    inference.map_blocks(rows.len(), block, |some| found.extend(some)).map(|()| found)
}
