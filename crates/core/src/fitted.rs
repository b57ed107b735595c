//! A machine with what it remembers of its training data.

use crate::Result;
use crate::archive::Archive;
use crate::error::require;
use crate::layer::Layer;
use crate::level::Path;
use crate::machine::{Coupling, Machine};
use crate::rows::Rows;
use crate::units::Units;
use serde::{Deserialize, Serialize};

/// The most words in a document.
pub const LONGEST_DOCUMENT: f32 = 250_000.0;

/// The bias of a unit that is never on.
pub(crate) const FORBIDDEN: f32 = -1e5;

#[derive(Clone, Debug, PartialEq)]
pub struct Fitted {
    pub machine: Machine,
    /// Independent visible layers that resemble the data. Annealing starts from them.
    pub base: Vec<Layer>,
    /// Evenly spaced quantiles of the documents' lengths, or just 1 for other rows.
    pub lengths: Vec<f32>,
    /// Machines that training passed through, from one with zero weights on. Empty unless they were kept.
    pub trajectory: Vec<Machine>,
}

/// The part of a file's header that describes the tensors.
#[derive(Serialize, Deserialize)]
struct Shape {
    visible: Vec<LayerShape>,
    hidden: Vec<LayerShape>,
    couplings: Vec<[usize; 2]>,
    lengths: Vec<f32>,
    trajectory: usize,
}

#[derive(Serialize, Deserialize)]
struct LayerShape {
    units: Units,
    columns: usize,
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
    /// With the base rates and lengths of the rows.
    pub fn with_data(machine: Machine, rows: &Rows) -> Result<Fitted> {
        machine.check_rows(rows)?;
        let base = (0..rows.parts.len()).map(|part| Layer::base_rates(rows, part)).collect();
        let lengths = if machine.has_counts() { length_quantiles(rows)? } else { vec![1.0] };
        Ok(Fitted { machine, base, lengths, trajectory: Vec::new() })
    }

    /// With the machine's own visible layers as its base rates.
    pub fn without_data(machine: Machine) -> Fitted {
        let lengths = vec![if machine.has_counts() { 100.0 } else { 1.0 }];
        Fitted { base: machine.visible_layers().to_vec(), machine, lengths, trajectory: Vec::new() }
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
    }

    pub fn store(&self, archive: &mut Archive) {
        let machine = &self.machine;
        let shapes = |layers: &[Layer]| {
            layers.iter().map(|layer| LayerShape { units: layer.units, columns: layer.columns }).collect()
        };
        let shape = Shape {
            visible: shapes(machine.visible_layers()),
            hidden: shapes(&machine.layers[machine.visible..]),
            couplings: machine.couplings.iter().map(|coupling| [coupling.lower, coupling.upper]).collect(),
            lengths: self.lengths.clone(),
            trajectory: self.trajectory.len(),
        };
        archive.put_field("machine", &shape);
        archive.put_machine("", machine);
        self.base.iter().enumerate().for_each(|(i, layer)| archive.put_matrix(&format!("base.{i}"), &layer.parameters));
        self.trajectory.iter().enumerate().for_each(|(k, knot)| archive.put_machine(&format!("trajectory.{k}."), knot));
    }

    pub fn restore(archive: &Archive) -> Result<Fitted> {
        let shape: Shape = archive.field("machine")?;
        let layer = |prefix: &str, (i, shape): (usize, &LayerShape)| {
            Ok(Layer {
                units: shape.units,
                columns: shape.columns,
                parameters: archive.matrix(&format!("{prefix}.{i}"))?,
            })
        };
        let coupling = |(k, &[lower, upper]): (usize, &[usize; 2])| {
            Ok(Coupling { lower, upper, weights: archive.matrix(&format!("coupling.{k}"))? })
        };
        let machine = Machine {
            layers: shape
                .visible
                .iter()
                .chain(&shape.hidden)
                .enumerate()
                .map(|each| layer("layer", each))
                .collect::<Result<_>>()?,
            visible: shape.visible.len(),
            couplings: shape.couplings.iter().enumerate().map(coupling).collect::<Result<_>>()?,
        };
        let base = Machine::independent(
            shape.visible.iter().enumerate().map(|each| layer("base", each)).collect::<Result<_>>()?,
        );
        machine.validate()?;
        base.validate()?;
        let longest = if machine.has_counts() { LONGEST_DOCUMENT } else { 1.0 };
        let valid =
            !shape.lengths.is_empty() && shape.lengths.iter().all(|n| (1.0..=longest).contains(n) && n.fract() == 0.0);
        require!(valid, Damaged, "its document lengths are not whole numbers from 1 to {longest}");
        let knot = |k: usize| archive.machine(&format!("trajectory.{k}."), &machine);
        let trajectory = (0..shape.trajectory).map(knot).collect::<Result<_>>()?;
        Ok(Fitted { machine, base: base.layers, lengths: shape.lengths, trajectory })
    }
}
