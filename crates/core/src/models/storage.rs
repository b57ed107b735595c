//! A model's place in an archive.
//!
//! Every model has a machine at the top of its header. For a model that is not one Boltzmann machine, that is its base rates.

use super::{
    Autoencoder, CaptionModel, Classifier, Code, Contrast, CovarianceDbn, CovarianceRbm, Dbm, Dbn, Design, Directed,
    Family, GatedRbm, Helmholtz, Model, Rbm, Stack, ThreeWay,
};
use crate::base::{Archive, require};
use crate::machine::{BaseRates, Coupling, Groups, MOST_GROUPS, Machine, Network, Undirected};
use crate::rows::LONGEST_DOCUMENT;
use crate::units::{Layer, Units};
use crate::{Error, Result};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// The sweeps of a classifier whose file does not give them, as in version 0.1.0.
const UNSTATED_SWEEPS: usize = 10;

/// The part of a file's header that describes the tensors.
#[derive(Default, Serialize, Deserialize)]
struct Shape {
    #[serde(flatten)]
    graph: GraphShape,
    lengths: Vec<f32>,
    trajectory: usize,
    /// The share of each group.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    groups: Vec<f32>,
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
    /// Whether the classifier's last layer also reads the pathways.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    reads_pathways: bool,
    /// The sweeps of the mean field that the classifier reads.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    classifier_sweeps: Option<u8>,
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

#[derive(Default, Serialize, Deserialize)]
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

/// The names in an archive that begin with one prefix.
struct Section<'a> {
    archive: &'a Archive,
    prefix: String,
}

impl Model {
    pub fn store(&self, archive: &mut Archive) {
        self.store_as("", archive);
    }

    pub fn restore(archive: &Archive) -> Result<Model> {
        Model::restore_as("", archive)
    }

    /// Stores it under names that begin with `prefix`.
    pub(crate) fn store_as(&self, prefix: &str, archive: &mut Archive) {
        let base = self.base();
        let undirected = self.parameters().as_machine();
        let machine = undirected.map_or(&base.machine, |model| &model.machine);
        let trajectory = undirected.map_or(&[][..], |model| &model.trajectory);
        let mut shape = Shape {
            graph: GraphShape::of(machine),
            lengths: base.lengths.clone(),
            trajectory: trajectory.len(),
            ..Shape::default()
        };
        archive.put_machine(prefix, machine);
        base.layers
            .iter()
            .enumerate()
            .for_each(|(i, layer)| archive.put_matrix(&format!("{prefix}base.{i}"), &layer.parameters));
        trajectory
            .iter()
            .enumerate()
            .for_each(|(k, knot)| archive.put_machine(&format!("{prefix}trajectory.{k}."), knot));
        if let Some(groups) = &base.groups {
            shape.groups.clone_from(&groups.shares);
            for (group, layers) in groups.members().iter().enumerate() {
                archive.put_machine(&format!("{prefix}group.{group}."), &Machine::independent(layers.clone()));
            }
        }
        self.store_rest(prefix, &mut shape, archive);
        archive.put_field(&format!("{prefix}machine"), &shape);
    }

    /// Stores what its family has besides a machine and base rates.
    fn store_rest(&self, prefix: &str, shape: &mut Shape, archive: &mut Archive) {
        let name = |name: &str| format!("{prefix}{name}");
        let mut directed = |Directed { stack, top, .. }: &Directed, kind: TopKind| {
            archive.put_machine(&name("up."), &stack.up);
            archive.put_machine(&name("down."), &stack.down);
            top.iter().for_each(|top| Model::from(top.clone()).store_as(&name("top."), archive));
            Some(StackShape { up: GraphShape::of(&stack.up), top: kind })
        };
        match self {
            Model::Independent(_) | Model::Visible(_) | Model::Mixture(_) | Model::Rbm(_) => {}
            Model::Dbm(Dbm { recognition, .. }) => {
                shape.recognition = recognition.is_some();
                recognition.iter().for_each(|network| archive.put_machine(&name("recognition."), network));
            }
            Model::Dbn(model) => shape.stack = directed(&model.0, TopKind::Machine),
            Model::Helmholtz(model) => shape.stack = directed(&model.0, TopKind::Independent),
            Model::Autoencoder(model) => shape.stack = directed(&model.layers, TopKind::Code(model.code)),
            Model::Gated(GatedRbm(model)) | Model::Caption(CaptionModel(model)) => {
                shape.three_way = Some(ThreeWayShape { design: model.design, step: 0.1, above: false });
                archive.put_machine(&name("third."), &model.graph);
            }
            Model::Covariance(first) | Model::CovarianceDbn(CovarianceDbn { first, .. }) => {
                let above = self.has_first_layer();
                shape.three_way = Some(ThreeWayShape { design: first.three_way.design, step: first.step, above });
                archive.put_machine(&name("third."), &first.three_way.graph);
                archive.put_matrix(&name("third.axes"), &first.axes);
                first.contrast.iter().for_each(|variances| archive.put_matrix(&name("third.contrast"), variances));
                if above {
                    self.upper().store_as(&name("above."), archive);
                }
            }
            Model::Classifier(classifier) => {
                shape.classifier = Some(classifier.classes() as u16);
                shape.several_labels = classifier.has_several_labels();
                shape.reads_pathways = classifier.reads_pathways();
                shape.classifier_sweeps = Some(classifier.sweeps as u8);
                archive.put_machine(&name("classifier."), &classifier.network);
                classifier.model.store_rest(prefix, shape, archive);
            }
        }
    }

    pub(crate) fn restore_as(prefix: &str, archive: &Archive) -> Result<Model> {
        let shape: Shape = archive.field(&format!("{prefix}machine"))?;
        let section = Section { archive, prefix: prefix.into() };
        let machine = shape.graph.read(archive, prefix)?;
        let mut base =
            BaseRates::new(read_layers(archive, &section.name("base"), shape.graph.visible.iter())?, shape.lengths);
        base.validate()?;
        base.groups = section.groups(shape.groups, &base)?;
        let longest = if machine.has_counts() { LONGEST_DOCUMENT } else { 1.0 };
        let are_whole =
            !base.lengths.is_empty() && base.lengths.iter().all(|n| (1.0..=longest).contains(n) && n.fract() == 0.0);
        require!(are_whole, Damaged, "its document lengths are not whole numbers from 1 to {longest}");
        let is_discrete = machine.hidden_layers().iter().all(|layer| layer.units.choices().is_some());
        let is_bare = machine.couplings.is_empty() && !shape.recognition && !prefix.ends_with("top.");
        let model = match (shape.stack, shape.three_way) {
            (Some(stack), None) if is_bare => section.directed(stack, base)?,
            (None, Some(three_way)) if is_bare && !prefix.ends_with("above.") => section.three_way(three_way, &base)?,
            (None, None) if !machine.is_deep() && !shape.recognition => {
                section.undirected(machine, base, shape.trajectory)?.into()
            }
            (None, None) if is_discrete && machine.depth() > 1 && machine.roots().len() == 1 => {
                let recognition =
                    shape.recognition.then(|| section.machine("recognition.", &machine).map(Network)).transpose()?;
                Model::Dbm(Dbm { undirected: section.undirected(machine, base, shape.trajectory)?, recognition })
            }
            _ => return Err(Error::Damaged("its layers and networks form no model that this version knows".into())),
        };
        let Some(classes) = shape.classifier.map(usize::from) else { return Ok(model) };
        let sweeps = shape.classifier_sweeps.map_or(UNSTATED_SWEEPS, usize::from);
        let classifier = section.classifier(&model, classes, shape.several_labels, shape.reads_pathways)?;
        Ok(Model::Classifier(Classifier { sweeps, ..classifier }))
    }
}

impl Section<'_> {
    fn name(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    fn machine(&self, name: &str, like: &Machine) -> Result<Machine> {
        self.archive.machine(&self.name(name), like)
    }

    fn groups(&self, shares: Vec<f32>, base: &BaseRates) -> Result<Option<Arc<Groups>>> {
        let are_shares = shares.len() <= MOST_GROUPS && shares.iter().all(|share| (1e-30..=1.0).contains(share));
        require!(are_shares, Damaged, "it needs at most {MOST_GROUPS} groups, each with a share above 0 and at most 1");
        let member = |group: usize| Ok(self.machine(&format!("group.{group}."), base)?.layers);
        let members = (0..shares.len()).map(member).collect::<Result<Vec<_>>>()?;
        Ok((!members.is_empty()).then(|| Arc::new(Groups::new(shares, members))))
    }

    fn undirected(&self, machine: Machine, base: BaseRates, knots: usize) -> Result<Undirected> {
        let trajectory =
            (0..knots).map(|k| self.machine(&format!("trajectory.{k}."), &machine)).collect::<Result<_>>()?;
        Ok(Undirected { machine, base, trajectory })
    }

    fn directed(&self, StackShape { up, top }: StackShape, base: BaseRates) -> Result<Model> {
        let up = up.read(self.archive, &self.name("up."))?;
        require!(up.hidden().is_some(), Damaged, "its networks have no hidden layer");
        let mut stack = Stack::tied(&up);
        stack.down.0 = self.machine("down.", &stack.down)?;
        let shapes = |layers: &[Layer]| Vec::from_iter(layers.iter().map(|layer| (layer.units, layer.columns)));
        let highest = shapes(stack.down.visible_layers());
        let is_binary = up.hidden_layers().iter().all(|layer| layer.units == Units::Binary);
        let model = match top {
            _ if shapes(up.visible_layers()) != shapes(&base.layers) => None,
            TopKind::Machine => match Model::restore_as(&self.name("top."), self.archive)? {
                Model::Rbm(Rbm(top)) if is_binary => {
                    // The top machine sees the highest layers, and beside a single one perhaps a label.
                    let rest = shapes(top.machine.visible_layers()).strip_prefix(&highest[..]).map(<[_]>::to_vec);
                    let fits = matches!(
                        (highest.len(), rest.as_deref()),
                        (_, Some([])) | (1, Some([(Units::Categorical(_), 1)]))
                    );
                    fits.then_some(Model::Dbn(Dbn(Directed { base, stack, top: Some(top) })))
                }
                _ => None,
            },
            _ if highest.len() > 1 => None,
            TopKind::Independent => {
                is_binary.then(|| Model::Helmholtz(Helmholtz(Directed::new(&base, stack.with_own_prior(), None))))
            }
            TopKind::Code(code) => {
                let fits = is_binary || code == Code::Real && !matches!(highest[0].0, Units::Categorical(_));
                fits.then(|| Autoencoder::of_stack(&base, stack, code))
            }
        };
        model.ok_or_else(|| Error::Damaged("its networks do not fit its layers".into()))
    }

    fn three_way(&self, ThreeWayShape { design, step, above }: ThreeWayShape, base: &BaseRates) -> Result<Model> {
        let fits =
            design.sizes(&base.layers).is_ok_and(|(weights, units)| weights + units <= self.archive.cells() as f64);
        require!(fits && step > 0.0, Damaged, "its third-order model does not fit its layers");
        let mut three_way = ThreeWay::blank(design, base)?;
        three_way.graph = self.machine("third.", &three_way.graph)?;
        match design {
            Design::Gated { .. } if !above => return Ok(Model::Gated(GatedRbm(three_way))),
            Design::Caption { .. } if !above => return Ok(Model::Caption(CaptionModel(three_way))),
            _ => {}
        }
        let axes = self.archive.matrix(&self.name("third.axes"))?;
        let size = base.layers[0].columns;
        let is_whole =
            [axes.rows(), axes.columns()] == [size; 2] && (0..size).all(|k| axes.row(k).iter().any(|&x| x != 0.0));
        require!(is_whole && design.family() == Family::Covariance, Damaged, "its components do not fit its columns");
        let has_contrast = matches!(design, Design::Covariance { has_contrast: true, .. });
        let contrast = has_contrast.then(|| self.archive.matrix(&self.name("third.contrast"))).transpose()?;
        let fits = contrast.as_ref().is_none_or(|variances| Contrast::is_sound(variances, size));
        require!(fits, Damaged, "its contrast does not fit its components");
        let first = CovarianceRbm { three_way, axes, contrast, step };
        if !above {
            return Ok(Model::Covariance(first));
        }
        let above = Model::restore_as(&self.name("above."), self.archive)?;
        let shapes = above.base().layers.iter().map(|layer| (layer.units, layer.columns));
        require!(
            shapes.eq([(Units::Binary, first.three_way.feature_count())]),
            Damaged,
            "its upper layers do not fit its first"
        );
        Ok(first.under(above))
    }

    fn classifier(&self, model: &Model, classes: usize, several: bool, reads_pathways: bool) -> Result<Classifier> {
        require!(model.layered().is_some() && classes > 0, Damaged, "its classifier does not fit it");
        // The stored layer vouches for the number of classes before anything of that size is made.
        let last = Classifier::blank(model, 1, true, reads_pathways)?.network.layers.len() - 1;
        let found = self.archive.matrix(&self.name(&format!("classifier.layer.{last}")))?.columns();
        require!(found == classes, Damaged, "its classifier does not fit it");
        let blank = Classifier::blank(model, classes, several, reads_pathways)?;
        Ok(Classifier { network: Network(self.machine("classifier.", &blank.network)?), ..blank })
    }
}
