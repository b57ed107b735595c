//! The base distribution, from which every annealing path starts.

use super::{Groups, Machine};
use crate::Result;
use crate::base::require;
use crate::rows::Rows;
use crate::units::Layer;
use harmonium_kernels::Key;
use std::ops::Deref;
use std::sync::Arc;

/// The bias of a unit that is never on.
pub(crate) const FORBIDDEN: f32 = -1e5;

/// Independent visible units that resemble the training data.
#[derive(Clone, Debug, PartialEq)]
pub struct BaseRates {
    /// A machine with no couplings.
    pub machine: Machine,
    /// Evenly spaced quantiles of the documents' lengths, or just 1 for other rows.
    pub lengths: Vec<f32>,
    /// The data's groups, if they were looked for.
    pub groups: Option<Arc<Groups>>,
}

impl Deref for BaseRates {
    type Target = Machine;

    fn deref(&self) -> &Machine {
        &self.machine
    }
}

impl BaseRates {
    pub fn new(layers: Vec<Layer>, lengths: Vec<f32>) -> BaseRates {
        BaseRates { machine: Machine::independent(layers), lengths, groups: None }
    }

    pub fn of_rows(rows: &Rows) -> Result<BaseRates> {
        let machine = Machine::independent((0..rows.parts.len()).map(|part| Layer::base_rates(rows, part)).collect());
        machine.check_rows(rows)?;
        let lengths = if machine.has_counts() { length_quantiles(rows)? } else { vec![1.0] };
        Ok(BaseRates { machine, lengths, groups: None })
    }

    /// A machine's own visible layers, for want of data.
    pub fn of_machine(machine: &Machine) -> BaseRates {
        BaseRates::new(machine.visible_layers().to_vec(), vec![if machine.has_counts() { 100.0 } else { 1.0 }])
    }

    /// Its groups, or else the base rates as the only one.
    pub fn mixture(&self) -> Arc<Groups> {
        self.groups.clone().unwrap_or_else(|| Arc::new(Groups::one(self.layers.clone())))
    }

    /// The same base rates and groups, with their layers changed alike.
    pub(crate) fn changed(&self, change: impl Fn(&[Layer]) -> Vec<Layer>) -> BaseRates {
        let groups = self.groups.as_ref().map(|groups| Arc::new(groups.changed(&change)));
        BaseRates { groups, ..BaseRates::new(change(&self.layers), self.lengths.clone()) }
    }

    pub(crate) fn median_length(&self) -> f32 {
        self.lengths[self.lengths.len() / 2]
    }

    /// The length of a sample: the one that was asked for, or else one like the training data's.
    pub(crate) fn sample_length(&self, asked: Option<usize>, key: Key, sample: usize) -> f32 {
        let typical = self.lengths[key.named("length").with(sample as u64).below(self.lengths.len())];
        asked.map_or(typical, |length| length as f32)
    }
}

impl Layer {
    /// Makes one colour of a categorical layer impossible, except where it is clamped.
    pub(crate) fn forbid_colour(&mut self, colour: usize) {
        let sites = self.columns;
        self.bias_mut()[colour * sites..][..sites].fill(FORBIDDEN);
    }
}

/// Persistent chains take these lengths, so they must be weighted as the rows are in the gradient.
fn length_quantiles(rows: &Rows) -> Result<Vec<f32>> {
    const QUANTILES: u32 = 100;
    let all = (0..rows.len()).map(|row| (rows.length(row), f64::from(rows.weight(row))));
    let mut documents: Vec<(f32, f64)> = all.filter(|&(length, weight)| length > 0.0 && weight > 0.0).collect();
    require!(!documents.is_empty(), Unsuitable, "every document is empty");
    documents.sort_by(|a, b| a.0.total_cmp(&b.0));
    (1..documents.len()).for_each(|k| documents[k].1 += documents[k - 1].1);
    let share = |k: u32| (f64::from(k) + 0.5) / f64::from(QUANTILES) * documents[documents.len() - 1].1;
    Ok((0..QUANTILES).map(|k| documents[documents.partition_point(|document| document.1 <= share(k))].0).collect())
}
