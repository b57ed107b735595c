//! Third-order models, in which one group of units gates the coupling between two others.
//!
//! Their parameters lie in a [`Machine`], so that they are stored and moved as any network's are, but only the code here
//! gives them a meaning. Rows are independent throughout, so each thread takes a block of them through a whole computation.

mod bleu;
mod caption;
mod components;
mod covariance;
mod gated;
mod hamiltonian;
mod sentences;
mod threefold;

pub use bleu::bleu;
pub use caption::{Captioner, END, UNKNOWN, tokens_of};
pub use components::Components;
pub use covariance::Covariance;
pub use gated::{Gated, H, X, Y};
pub use hamiltonian::{Hamiltonian, LEAPS};
pub(crate) use sentences::captioner;
pub use sentences::{Sentence, Wording, compose, pictures_for};
pub(crate) use threefold::{in_blocks, product};

use super::Family;
use crate::base::error::require;
use crate::machine::{Coupling, Machine};
use crate::rows::{Cells, Part, Rows};
use crate::units::Units;
use crate::units::layer::Layer;
use crate::{Fitted, Result};
use harmonium_kernels::{Isa, Matrix};
use serde::{Deserialize, Serialize};

/// Which model it is, with its sizes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Design {
    /// With no factors, every triple of units has a weight of its own.
    Gated {
        hidden: usize,
        factors: Option<usize>,
        joint: bool,
    },
    Covariance {
        hidden: usize,
        factors: usize,
        means: usize,
        components: usize,
    },
    Caption {
        hidden: usize,
        factors: usize,
        context: usize,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct ThreeWay {
    pub design: Design,
    pub graph: Machine,
    /// The axes of a covariance model's [`Components`].
    pub axes: Matrix,
    /// A covariance model's leapfrog step, as training tuned it.
    pub step: f32,
    /// A model of a covariance model's features, with which it forms a belief net.
    pub above: Option<Box<Fitted>>,
}

/// Each layer's units and size, and the ends of each coupling.
type Plan = (Vec<(Units, usize)>, Vec<(usize, usize)>);

/// The kind given to a layer of factors or other plain sums. At most its bias is used.
const SUMS: Units = Units::Binary;

impl Design {
    pub fn family(self) -> Family {
        match self {
            Design::Gated { .. } => Family::Gated,
            Design::Covariance { .. } => Family::Covariance,
            Design::Caption { .. } => Family::Caption,
        }
    }

    /// Refuses visible layers that it cannot model.
    fn plan(self, base: &[Layer]) -> Result<Plan> {
        let shapes = Vec::from_iter(base.iter().map(|layer| (layer.units, layer.columns)));
        let plan = match self {
            Design::Gated { hidden, factors, .. } => gated::plan(&shapes, hidden, factors),
            Design::Covariance { hidden, factors, means, components } => {
                covariance::plan(&shapes, components, hidden, factors, means)
            }
            Design::Caption { hidden, factors, context } => caption::plan(&shapes, hidden, factors, context),
        };
        let needs = match self {
            Design::Gated { .. } => "x= and y=, each with columns that are all binary or all real",
            Design::Covariance { .. } => {
                "at most 1,024 columns, all real, and no more --components than those; for pictures, add --visible-units gaussian"
            }
            Design::Caption { .. } => "image=, with columns that are all real or all binary, and text=",
        };
        plan.ok_or_else(|| crate::Error::Unsuitable(format!("a {} model needs {needs}", self.family())))
    }

    /// The number of weights, and that of all the values that a row gives rise to.
    pub fn sizes(self, base: &[Layer]) -> Result<(f64, f64)> {
        let (layers, couplings) = self.plan(base)?;
        let size = |layer: usize| layers[layer].1 as f64;
        Ok((couplings.iter().map(|&(lower, upper)| size(lower) * size(upper)).sum(), (0..layers.len()).map(size).sum()))
    }
}

impl ThreeWay {
    /// With neutral layers and zero weights.
    pub fn blank(design: Design, base: &[Layer]) -> Result<ThreeWay> {
        let (layers, couplings) = design.plan(base)?;
        let couple = |(lower, upper): (usize, usize)| Coupling {
            lower,
            upper,
            weights: Matrix::zeros(layers[lower].1, layers[upper].1),
        };
        let graph = Machine {
            couplings: couplings.into_iter().map(couple).collect(),
            layers: layers.iter().map(|&(units, columns)| Layer::neutral(units, columns)).collect(),
            visible: 0,
        };
        let columns = if design.family() == Family::Covariance { base[0].columns } else { 0 };
        let axes = Matrix::from_fn(columns, columns, |k, i| f32::from(k == i));
        Ok(ThreeWay { design, graph, axes, step: 0.1, above: None })
    }

    pub fn components(&self, isa: Isa) -> Components<'_> {
        Components { axes: &self.axes, leading: self.graph.layers[0].size(), isa }
    }

    /// The units whose means are a row's features.
    pub fn hidden_layers(&self) -> Vec<&Layer> {
        let layers = &self.graph.layers;
        match self.design {
            Design::Gated { .. } => vec![&layers[H]],
            Design::Covariance { .. } => layers[covariance::POOLS..].iter().collect(),
            Design::Caption { .. } => vec![&layers[caption::PICTURE]],
        }
    }

    pub fn feature_count(&self) -> usize {
        self.hidden_layers().into_iter().map(Layer::size).sum()
    }
}

/// Features as the rows of the model above them.
pub fn as_rows(features: &Matrix, of: &Rows) -> Rows {
    let bytes = features.cells().map(|mean| (255.0 * mean + 0.5) as u8).collect();
    let part = Part { units: Units::Binary, columns: features.columns(), cells: Cells::Bytes(bytes) };
    Rows { weights: of.weights.clone(), groups: of.groups.clone(), ..Rows::new(vec![part]) }
}

pub(crate) fn check_whole(rows: &Rows) -> Result<()> {
    let (missing, remedy) = (rows.missing_cells(), "fill them with an rbm and `complete` first");
    require!(missing == 0, Unsuitable, "this kind of model needs whole rows, but these have {missing} gaps; {remedy}");
    Ok(())
}

impl Fitted {
    pub fn design(&self) -> Option<Design> {
        self.three_way.as_ref().map(|three_way| three_way.design)
    }

    /// The model above a first layer, or else this one.
    pub fn upper(&self) -> &Fitted {
        self.three_way.as_ref().and_then(|three_way| three_way.above.as_deref()).unwrap_or(self)
    }

    /// Whether it is a covariance model under another one.
    pub fn has_first_layer(&self) -> bool {
        self.three_way.as_ref().is_some_and(|three_way| three_way.above.is_some())
    }

    /// This covariance model as the first layer of another.
    pub fn under(&self, above: Fitted) -> Fitted {
        let mut whole = self.clone();
        whole.three_way.iter_mut().for_each(|three_way| three_way.above = Some(Box::new(above.clone())));
        whole
    }

    /// Refuses a third-order model.
    pub fn check_pairwise(&self, task: &str) -> Result<()> {
        require!(self.three_way.is_none(), Unsuitable, "a {} model cannot {task}", self.family());
        Ok(())
    }
}
