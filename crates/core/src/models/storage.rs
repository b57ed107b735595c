//! A model's place in an archive.

use super::deep::{Stack, Top, classifier_for};
use super::three_way::{Design, ThreeWay};
use super::{Code, Family};
use crate::base::archive::Archive;
use crate::base::error::require;
use crate::machine::network::Network;
use crate::machine::{Coupling, Machine};
use crate::rows::LONGEST_DOCUMENT;
use crate::units::Units;
use crate::units::layer::Layer;
use crate::{Fitted, Result};
use serde::{Deserialize, Serialize};

/// The part of a file's header that describes the tensors.
#[derive(Serialize, Deserialize)]
struct Shape {
    #[serde(flatten)]
    graph: GraphShape,
    lengths: Vec<f32>,
    trajectory: usize,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    recognition: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    stack: Option<StackShape>,
    /// The number of classes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    classifier: Option<u16>,
    /// Whether a row can have several of them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    several_labels: bool,
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "third")]
    three_way: Option<ThreeWayShape>,
}

#[derive(Serialize, Deserialize)]
struct ThreeWayShape {
    #[serde(flatten)]
    design: Design,
    step: f32,
    above: bool,
}

#[derive(Serialize, Deserialize)]
struct GraphShape {
    visible: Vec<LayerShape>,
    hidden: Vec<LayerShape>,
    couplings: Vec<[usize; 2]>,
}

#[derive(Serialize, Deserialize)]
struct LayerShape {
    units: Units,
    columns: usize,
}

#[derive(Serialize, Deserialize)]
struct StackShape {
    up: GraphShape,
    top: TopKind,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum TopKind {
    Machine,
    Independent,
    Code(Code),
}

impl GraphShape {
    fn of(machine: &Machine) -> GraphShape {
        let shapes = |layers: &[Layer]| {
            layers.iter().map(|layer| LayerShape { units: layer.units, columns: layer.columns }).collect()
        };
        GraphShape {
            visible: shapes(machine.visible_layers()),
            hidden: shapes(machine.hidden_layers()),
            couplings: machine.couplings.iter().map(|coupling| [coupling.lower, coupling.upper]).collect(),
        }
    }

    fn read(&self, archive: &Archive, prefix: &str) -> Result<Machine> {
        let coupling = |(k, &[lower, upper]): (usize, &[usize; 2])| {
            Ok(Coupling { lower, upper, weights: archive.matrix(&format!("{prefix}coupling.{k}"))? })
        };
        let machine = Machine {
            layers: read_layers(archive, &format!("{prefix}layer"), self.visible.iter().chain(&self.hidden))?,
            visible: self.visible.len(),
            couplings: self.couplings.iter().enumerate().map(coupling).collect::<Result<_>>()?,
        };
        machine.validate()?;
        Ok(machine)
    }
}

fn read_layers<'a>(archive: &Archive, name: &str, shapes: impl Iterator<Item = &'a LayerShape>) -> Result<Vec<Layer>> {
    let layer = |(i, &LayerShape { units, columns }): (usize, &LayerShape)| {
        Ok(Layer { units, columns, parameters: archive.matrix(&format!("{name}.{i}"))? })
    };
    shapes.enumerate().map(layer).collect()
}

impl Fitted {
    pub fn store(&self, archive: &mut Archive) {
        self.store_as("", archive);
    }

    pub fn restore(archive: &Archive) -> Result<Fitted> {
        Fitted::restore_as("", archive)
    }

    /// Under names that begin with `prefix`.
    pub(crate) fn store_as(&self, prefix: &str, archive: &mut Archive) {
        let stack = self.stack.as_ref().map(|stack| StackShape {
            up: GraphShape::of(&stack.up),
            top: match stack.top {
                Top::Machine(_) => TopKind::Machine,
                Top::Independent => TopKind::Independent,
                Top::Code(code) => TopKind::Code(code),
            },
        });
        let shape = Shape {
            graph: GraphShape::of(&self.machine),
            lengths: self.lengths.clone(),
            trajectory: self.trajectory.len(),
            recognition: self.recognition.is_some(),
            classifier: self.classifier.as_ref().and_then(|network| Some(network.layers.last()?.size() as u16)),
            several_labels: self.has_several_labels(),
            three_way: self.three_way.as_ref().map(|three_way| ThreeWayShape {
                design: three_way.design,
                step: three_way.step,
                above: three_way.above.is_some(),
            }),
            stack,
        };
        archive.put_field(&format!("{prefix}machine"), &shape);
        archive.put_machine(prefix, &self.machine);
        (0..)
            .zip(&self.base)
            .for_each(|(i, layer)| archive.put_matrix(&format!("{prefix}base.{i}"), &layer.parameters));
        (0..)
            .zip(&self.trajectory)
            .for_each(|(k, knot)| archive.put_machine(&format!("{prefix}trajectory.{k}."), knot));
        let stack = self.stack.as_ref();
        for (name, network) in [
            ("recognition", self.recognition.as_ref()),
            ("up", stack.map(|stack| &stack.up)),
            ("down", stack.map(|stack| &stack.down)),
            ("classifier", self.classifier.as_ref()),
        ] {
            network.into_iter().for_each(|network| archive.put_machine(&format!("{prefix}{name}."), network));
        }
        if let Some(three_way) = &self.three_way {
            archive.put_machine(&format!("{prefix}third."), &three_way.graph);
            if three_way.axes.rows() > 0 {
                archive.put_matrix(&format!("{prefix}third.axes"), &three_way.axes);
            }
            three_way.above.iter().for_each(|above| above.store_as(&format!("{prefix}above."), archive));
        }
        stack.and_then(Stack::top_model).into_iter().for_each(|top| top.store_as(&format!("{prefix}top."), archive));
    }

    pub(crate) fn restore_as(prefix: &str, archive: &Archive) -> Result<Fitted> {
        let shape: Shape = archive.field(&format!("{prefix}machine"))?;
        let machine = shape.graph.read(archive, prefix)?;
        let base = Machine::independent(read_layers(archive, &format!("{prefix}base"), shape.graph.visible.iter())?);
        base.validate()?;
        let longest = if machine.has_counts() { LONGEST_DOCUMENT } else { 1.0 };
        let valid =
            !shape.lengths.is_empty() && shape.lengths.iter().all(|n| (1.0..=longest).contains(n) && n.fract() == 0.0);
        require!(valid, Damaged, "its document lengths are not whole numbers from 1 to {longest}");
        let discrete = machine.hidden_layers().iter().all(|layer| layer.units.choices().is_some());
        let whole = if machine.is_deep() {
            discrete && machine.depth() > 1 && machine.roots().len() == 1
        } else {
            !shape.recognition
        };
        let alone = shape.stack.is_none() || machine.couplings.is_empty() && !prefix.ends_with("top.");
        let first = shape.three_way.is_none()
            || machine.couplings.is_empty()
                && shape.stack.is_none()
                && !prefix.ends_with("top.")
                && !prefix.ends_with("above.");
        require!(whole && alone && first, Damaged, "its layers and networks form no model that this version knows");

        let read = |name: &str, like: &Machine| archive.machine(&format!("{prefix}{name}."), like);
        let mut model = Fitted::new(machine.clone(), base.layers, shape.lengths);
        model.trajectory =
            (0..shape.trajectory).map(|k| read(&format!("trajectory.{k}"), &machine)).collect::<Result<_>>()?;
        model.recognition = shape.recognition.then(|| read("recognition", &machine).map(Network)).transpose()?;
        if let Some(StackShape { up, top }) = shape.stack {
            let top = match top {
                TopKind::Machine => Top::Machine(Box::new(Fitted::restore_as(&format!("{prefix}top."), archive)?)),
                TopKind::Independent => Top::Independent,
                TopKind::Code(code) => Top::Code(code),
            };
            let up = up.read(archive, &format!("{prefix}up."))?;
            require!(up.hidden().is_some(), Damaged, "its networks have no hidden layer");
            let mut stack = Stack::tied(&up, top);
            stack.down.0 = read("down", &stack.down)?;
            stack.validate(&model.base)?;
            model.stack = Some(stack);
        }
        model.three_way = shape.three_way.map(|shape| shape.read(archive, prefix, &model.base)).transpose()?;
        if let Some(classes) = shape.classifier.map(usize::from) {
            let suits = model.family() == Family::Rbm || model.family().is_deep();
            require!(suits && classes > 0, Damaged, "its classifier does not fit it");
            let last = classifier_for(&model, 1, true).layers.len() - 1;
            let found = archive.matrix(&format!("{prefix}classifier.layer.{last}"))?.columns();
            require!(found == classes, Damaged, "its classifier does not fit it");
            model.classifier =
                Some(Network(read("classifier", &classifier_for(&model, classes, shape.several_labels))?));
        }
        Ok(model)
    }
}

impl ThreeWayShape {
    fn read(self, archive: &Archive, prefix: &str, base: &[Layer]) -> Result<ThreeWay> {
        let sizes = self.design.sizes(base).ok().filter(|(weights, units)| weights + units <= archive.cells() as f64);
        require!(sizes.is_some() && self.step > 0.0, Damaged, "its third-order model does not fit its layers");
        let blank = ThreeWay::blank(self.design, base)?;
        let above = self.above.then(|| Fitted::restore_as(&format!("{prefix}above."), archive)).transpose()?;
        let fits = |above: &Fitted| {
            self.design.family() == Family::Covariance
                && above
                    .base
                    .iter()
                    .map(|layer| (layer.units, layer.columns))
                    .eq([(Units::Binary, blank.feature_count())])
        };
        require!(above.iter().all(fits), Damaged, "its upper layers do not fit its first");
        let graph = archive.machine(&format!("{prefix}third."), &blank.graph)?;
        let size = blank.axes.rows();
        let axes = if size > 0 { archive.matrix(&format!("{prefix}third.axes"))? } else { blank.axes.clone() };
        let whole =
            (axes.rows(), axes.columns()) == (size, size) && (0..size).all(|k| axes.row(k).iter().any(|&x| x != 0.0));
        require!(whole, Damaged, "its components do not fit its columns");
        Ok(ThreeWay { graph, axes, step: self.step, above: above.map(Box::new), ..blank })
    }
}
