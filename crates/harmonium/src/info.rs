//! What a model is, in words and as data.

use crate::{Family, Kind, Model};
use harmonium_core::layer::Layer;
use harmonium_core::train::Record;
use serde::Serialize;
use std::fmt;

/// A description of a model, to display or to serialise.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ModelInfo {
    /// The kind of model.
    pub model: Family,
    /// The sort of data that it reads.
    pub kind: Kind,
    /// The number of modelled columns.
    pub columns: usize,
    /// The number of learned values.
    pub parameters: usize,
    visible: Vec<LayerInfo>,
    hidden: Vec<LayerInfo>,
    /// The number of earlier models that the file holds.
    trajectory: usize,
    training: Option<Record>,
}

#[derive(Clone, Debug, Serialize)]
struct LayerInfo {
    units: &'static str,
    columns: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    colours: Option<usize>,
}

impl Model {
    /// Describes the model.
    pub fn info(&self) -> ModelInfo {
        let machine = &self.fitted.machine;
        let describe = |layer: &Layer| LayerInfo {
            units: layer.units.name(),
            columns: layer.columns,
            colours: Some(layer.units.per_column()).filter(|&colours| colours > 1),
        };
        let first = &machine.layers[0];
        let weights = match machine.is_lateral() {
            true => first.size() * (first.size() - first.units.per_column()) / 2,
            false => machine.weight_count(),
        };
        ModelInfo {
            model: machine.family(),
            kind: self.schema.kind(),
            columns: self.schema.columns(),
            parameters: weights + machine.layers.iter().map(|layer| layer.parameters.cells().count()).sum::<usize>(),
            visible: machine.visible_layers().iter().map(describe).collect(),
            hidden: machine.layers[machine.visible..].iter().map(describe).collect(),
            trajectory: self.fitted.trajectory.len(),
            training: self.record.clone(),
        }
    }
}

impl fmt::Display for ModelInfo {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{:<11} {}", "model", self.model)?;
        for (side, layers) in [("visible", &self.visible), ("hidden", &self.hidden)] {
            for LayerInfo { units, columns, colours } in layers {
                let colours = colours.map(|colours| format!(", {colours} colours")).unwrap_or_default();
                writeln!(f, "{side:<11} {columns} {units}{colours}")?;
            }
        }
        writeln!(f, "{:<11} {}", "parameters", self.parameters)?;
        if self.trajectory > 0 {
            writeln!(f, "{:<11} {} earlier models", "trajectory", self.trajectory)?;
        }
        match &self.training {
            Some(record) => write!(f, "{record}"),
            None => write!(f, "{:<11} imported from plain weights", "training"),
        }
    }
}
