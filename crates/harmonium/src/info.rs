//! What a model is, in words and as data.

use crate::{Family, Kind, Model};
use harmonium_core::machine::Machine;
use harmonium_core::models::three_way::{Design, ThreeWay};
use harmonium_core::train::Record;
use harmonium_core::units::layer::Layer;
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
    /// The names of its inputs, if it has several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    design: Option<Design>,
    visible: Vec<LayerInfo>,
    hidden: Vec<LayerInfo>,
    /// The number of earlier models that the file holds.
    trajectory: usize,
    training: Option<Record>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    classes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    finetuning: Option<Record>,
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
        let (machine, inputs, upper) = (&self.fitted.machine, self.schema.inputs(), self.fitted.upper());
        let describe = |layer: &Layer| LayerInfo {
            units: layer.units.name(),
            columns: layer.columns,
            colours: Some(layer.units.per_column()).filter(|&colours| colours > 1),
        };
        let first = &machine.layers[0];
        // The inputs of a network have no parameters of their own.
        let own = |(index, graph): (usize, &Machine)| {
            let unused = if index > 0 {
                graph.visible
            } else if upper.stack.is_some() && graph.hidden().is_none() {
                graph.layers.len()
            } else {
                0
            };
            graph.weight_count()
                + graph.layers[unused..].iter().map(|layer| layer.parameters.cells().count()).sum::<usize>()
        };
        let parameters = match machine.is_lateral() {
            true => first.size() * (first.size() - first.units.per_column()) / 2 + first.size(),
            false if self.fitted.three_way.is_some() && !self.fitted.has_first_layer() => 0,
            false => upper.graphs().enumerate().map(own).sum(),
        };
        let three_way = self.fitted.three_way.iter();
        let of_three_way = |three_way: &ThreeWay| {
            three_way.graph.weight_count() + three_way.hidden_layers().iter().map(|each| each.size()).sum::<usize>()
        };
        let parameters = parameters + three_way.clone().map(of_three_way).sum::<usize>();
        ModelInfo {
            model: match self.fitted.family() {
                Family::Dbm | Family::Rbm if !inputs.is_empty() => Family::Multimodal,
                Family::Covariance if self.fitted.has_first_layer() => Family::Dbn,
                family => family,
            },
            inputs: inputs.into_iter().map(|(input, _)| input.name).collect(),
            design: self.fitted.design(),
            kind: self.schema.kind(),
            columns: self.schema.columns(),
            parameters,
            visible: machine.visible_layers().iter().map(describe).collect(),
            hidden: three_way.flat_map(ThreeWay::hidden_layers).chain(upper.hidden_layers()).map(describe).collect(),
            trajectory: upper.undirected().trajectory.len(),
            training: self.record.clone(),
            classes: self.classes.clone(),
            finetuning: self.finetuning.clone(),
        }
    }
}

impl fmt::Display for ModelInfo {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{:<11} {}", "model", self.model)?;
        if !self.inputs.is_empty() {
            writeln!(f, "{:<11} {}", "inputs", self.inputs.join(", "))?;
        }
        match self.design {
            Some(Design::Gated { factors: None, .. }) | None => {}
            Some(
                Design::Gated { factors: Some(factors), .. }
                | Design::Covariance { factors, .. }
                | Design::Caption { factors, .. },
            ) => {
                writeln!(f, "{:<11} {factors}", "factors")?;
            }
        }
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
        if let Some(last) = self.classes.last() {
            let shown = if self.classes.len() > 12 {
                format!("{}, …, {last}", self.classes[..8].join(", "))
            } else {
                self.classes.join(", ")
            };
            writeln!(f, "{:<11} {shown}", "classes")?;
        }
        match &self.training {
            Some(record) => write!(f, "{record}"),
            None => write!(f, "{:<11} imported from plain weights", "training"),
        }?;
        self.finetuning.iter().try_for_each(|record| write!(f, "\n{record}"))
    }
}
