//! A machine with what it remembers of its training data.

use super::deep::Stack;
use super::three_way::ThreeWay;
use crate::Result;
use crate::base::error::require;
use crate::machine::Machine;
use crate::machine::network::Network;
use crate::machine::path::Path;
use crate::rows::Rows;
use crate::units::layer::Layer;
use harmonium_kernels::Key;

/// The bias of a unit that is never on.
pub(crate) const FORBIDDEN: f32 = -1e5;

#[derive(Clone, Debug, PartialEq)]
pub struct Fitted {
    /// Beside a `stack` or a `third`, just the base rates.
    pub machine: Machine,
    /// Independent visible layers that resemble the data. Annealing starts from them.
    pub base: Vec<Layer>,
    /// Evenly spaced quantiles of the documents' lengths, or just 1 for other rows.
    pub lengths: Vec<f32>,
    /// Machines that training passed through, from one with zero weights on. Empty unless they were kept.
    pub trajectory: Vec<Machine>,
    /// A deep machine's learned guess at its mean field.
    pub recognition: Option<Network>,
    /// The layers of a directed model.
    pub stack: Option<Stack>,
    pub classifier: Option<Network>,
    pub three_way: Option<ThreeWay>,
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

impl Fitted {
    pub fn new(machine: Machine, base: Vec<Layer>, lengths: Vec<f32>) -> Fitted {
        Fitted {
            machine,
            base,
            lengths,
            trajectory: Vec::new(),
            recognition: None,
            stack: None,
            classifier: None,
            three_way: None,
        }
    }

    /// With the base rates and lengths of the rows.
    pub fn with_data(machine: Machine, rows: &Rows) -> Result<Fitted> {
        machine.check_rows(rows)?;
        let base = (0..rows.parts.len()).map(|part| Layer::base_rates(rows, part)).collect();
        let lengths = if machine.has_counts() { length_quantiles(rows)? } else { vec![1.0] };
        Ok(Fitted::new(machine, base, lengths))
    }

    /// With the machine's own visible layers as its base rates.
    pub fn without_data(machine: Machine) -> Fitted {
        let lengths = vec![if machine.has_counts() { 100.0 } else { 1.0 }];
        let base = machine.visible_layers().to_vec();
        Fitted::new(machine, base, lengths)
    }

    /// A model of the same data that is this machine and nothing else.
    pub fn with_machine(&self, machine: Machine) -> Fitted {
        Fitted::new(machine, self.base.clone(), self.lengths.clone())
    }

    /// The path from the base rates.
    pub fn path(&self) -> Path {
        Path::new(&self.base, &self.machine)
    }

    /// The machine, and those of its trajectory.
    pub(crate) fn machines_mut(&mut self) -> impl Iterator<Item = &mut Machine> {
        self.trajectory.iter_mut().chain([&mut self.machine])
    }

    /// Makes one colour of a categorical layer impossible, except where it is clamped.
    pub fn forbid_colour(&mut self, layer: usize, colour: usize) {
        let sites = self.base[layer].columns;
        let forbid = |layers: &mut [Layer]| layers[layer].bias_mut()[colour * sites..][..sites].fill(FORBIDDEN);
        forbid(&mut self.base);
        self.machines_mut().for_each(|machine| forbid(&mut machine.layers));
        if let Some(stack) = &mut self.stack {
            let outputs = stack.outputs();
            forbid(&mut stack.down.layers[outputs]);
        }
    }

    /// A number that tells one model's parameters from another's.
    pub(crate) fn fingerprint(&self) -> usize {
        self.mixed_into(Key::new(0)).below(usize::MAX)
    }

    pub(crate) fn mixed_into(&self, key: Key) -> Key {
        let cells = self.graphs().flat_map(Machine::matrices).flat_map(|matrix| matrix.cells());
        cells.fold(key, |key, value| key.with(value.to_bits().into()))
    }

    /// The machine and the networks, in a fixed order.
    pub fn graphs(&self) -> impl Iterator<Item = &Machine> {
        let directed = self.stack.iter().flat_map(|stack| [&stack.up, &stack.down]);
        let networks = self.recognition.iter().chain(directed).chain(&self.classifier);
        let three_way = self.three_way.iter().map(|three_way| &three_way.graph);
        [&self.undirected().machine].into_iter().chain(networks.map(|network| &network.0)).chain(three_way)
    }
}
