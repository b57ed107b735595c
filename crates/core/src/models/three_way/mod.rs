//! What the third-order models share, in which one group of units gates the coupling between two others.
//!
//! Their parameters lie in a [`Machine`], so that they are stored and moved as any network's are, but only each family's code
//! gives them a meaning. Rows are independent throughout, so each thread takes a block of them through a whole computation.

mod factors;

pub(crate) use factors::given_input;
pub use factors::{Projection, cellwise, in_blocks, layer_draws, layer_means, times, weighted};

use super::{
    Defaults, Family, H, PICTURE, POOLS, Parameters, Recipe, Request, StageKind, StagePlan, Task, caption_layout,
    covariance_layout, gated_layout,
};
use crate::base::{check_memory, require};
use crate::estimate::{EvaluateOptions, Method};
use crate::learn::{Inputs, Optimizer, Sampler};
use crate::machine::{BaseRates, Coupling, Machine};
use crate::rows::Rows;
use crate::units::{Layer, Units};
use crate::{Error, Result};
use harmonium_kernels::Matrix;
use itertools::Itertools;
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
        /// Whether the strongest components are left for the mean units to explain.
        #[serde(default)]
        is_stretched: bool,
        /// Whether each row's contrast is divided out.
        #[serde(default)]
        has_contrast: bool,
    },
    Caption {
        hidden: usize,
        factors: usize,
        context: usize,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct ThreeWay {
    pub base: BaseRates,
    pub design: Design,
    pub graph: Machine,
}

/// Each layer's units and size, and the ends of each coupling.
pub(crate) type Layout = (Vec<(Units, usize)>, Vec<(usize, usize)>);

/// The kind given to a layer of factors or other plain sums. At most its bias is used.
pub(crate) const SUMS: Units = Units::Binary;

impl Design {
    pub fn family(self) -> Family {
        match self {
            Design::Gated { .. } => Family::Gated,
            Design::Covariance { .. } => Family::Covariance,
            Design::Caption { .. } => Family::Caption,
        }
    }

    pub fn factors(self) -> Option<usize> {
        match self {
            Design::Gated { factors, .. } => factors,
            Design::Covariance { factors, .. } | Design::Caption { factors, .. } => Some(factors),
        }
    }

    /// Refuses visible layers that it cannot model.
    fn layout(self, base: &[Layer]) -> Result<Layout> {
        let shapes = Vec::from_iter(base.iter().map(|layer| (layer.units, layer.columns)));
        let layout = match self {
            Design::Gated { hidden, factors, .. } => gated_layout(&shapes, hidden, factors),
            Design::Covariance { hidden, factors, means, components, .. } => {
                covariance_layout(&shapes, components, hidden, factors, means)
            }
            Design::Caption { hidden, factors, context } => caption_layout(&shapes, hidden, factors, context),
        };
        let needs = match self {
            Design::Gated { .. } => "x= and y=, each with columns that are all binary or all real",
            Design::Covariance { .. } => {
                "at most 1,024 columns, all real, and no more --components than those; for pictures, add --visible-units gaussian"
            }
            Design::Caption { .. } => "image=, with columns that are all real or all binary, and text=",
        };
        layout.ok_or_else(|| Error::Unsuitable(format!("a {} model needs {needs}", self.family())))
    }

    /// The number of weights, and that of all the values that a row gives rise to.
    pub fn sizes(self, base: &[Layer]) -> Result<(f64, f64)> {
        let (layers, couplings) = self.layout(base)?;
        let size = |layer: usize| layers[layer].1 as f64;
        Ok((couplings.iter().map(|&(lower, upper)| size(lower) * size(upper)).sum(), (0..layers.len()).map(size).sum()))
    }
}

impl ThreeWay {
    /// With neutral layers and zero weights.
    pub fn blank(design: Design, base: &BaseRates) -> Result<ThreeWay> {
        let (layers, couplings) = design.layout(&base.layers)?;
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
        Ok(ThreeWay { base: base.clone(), design, graph })
    }

    /// The units whose means are a row's features.
    pub fn hidden_layers(&self) -> &[Layer] {
        match self.design {
            Design::Gated { .. } => &self.graph.layers[H..=H],
            Design::Covariance { .. } => &self.graph.layers[POOLS..],
            Design::Caption { .. } => &self.graph.layers[PICTURE..=PICTURE],
        }
    }

    pub fn feature_count(&self) -> usize {
        self.hidden_layers().iter().map(Layer::size).sum()
    }
}

pub(crate) fn check_whole(rows: &Rows) -> Result<()> {
    let missing = rows.missing_cells();
    let remedy = "fill them with an rbm and `complete` first";
    require!(
        missing == 0,
        Unsuitable,
        "this kind of model needs whole rows, but these have {missing} missing cells; {remedy}"
    );
    Ok(())
}

impl Parameters for ThreeWay {
    fn base(&self) -> &BaseRates {
        &self.base
    }

    fn base_mut(&mut self) -> &mut BaseRates {
        &mut self.base
    }

    fn networks(&self) -> Vec<&Machine> {
        vec![&self.graph]
    }

    fn count(&self) -> usize {
        self.graph.weight_count() + self.feature_count()
    }

    fn design(&self) -> Option<Design> {
        Some(self.design)
    }

    fn hidden_layers(&self) -> Vec<Layer> {
        self.hidden_layers().to_vec()
    }

    fn hidden_sizes(&self) -> Vec<usize> {
        vec![self.feature_count()]
    }
}

/// The most rows that a thread takes at once.
pub(crate) const BLOCK_ROWS: usize = 64;

/// What the recipes of third-order models have in common.
pub(crate) const THIRD_ORDER: Recipe =
    Recipe { is_pairwise: false, is_centred: false, runs_on_gpu: false, ..super::rbm::RECIPE };

/// What a third-order family wants of its one stage.
pub(crate) struct ThreeWayDefaults {
    pub batch: usize,
    /// The number of updates, given the number of weights.
    pub updates: fn(f64, &Task) -> f64,
    /// What a row takes in memory, as a multiple of the values that it gives rise to.
    pub copies: f64,
    pub optimizer: Optimizer,
    pub rate: f64,
    pub weight_decay: f64,
    /// The samplers that it takes, the default first.
    pub samplers: &'static [Sampler],
    pub least_sigma: f64,
}

impl Request<'_> {
    /// The sizes of the model that training starts from, or else those that `new` makes of the options.
    pub fn design(&self, new: impl FnOnce(&[usize]) -> Result<Design>) -> Result<Design> {
        let Inputs { rows, valid, .. } = &self.views[0];
        [&**rows].into_iter().chain(valid.as_deref()).try_for_each(check_whole)?;
        require!(
            self.options.factors != Some(0) || self.family == Family::Gated,
            Options,
            "only a gated model can have --factors 0"
        );
        let given = self.init.and_then(|model| model.parameters().design());
        given.map_or_else(|| new(self.options.hidden.as_deref().unwrap_or_default()), Ok)
    }

    pub fn three_way_stage(&self, design: Design, wanted: ThreeWayDefaults) -> Result<Vec<StagePlan>> {
        let Request { family, options, .. } = *self;
        let ThreeWayDefaults { optimizer, rate, weight_decay, samplers, least_sigma, .. } = wanted;
        let base = &self.views[0].base;
        let (weights, values) = design.sizes(&base.layers)?;
        let names = samplers.iter().join(" or ");
        require!(
            options.sampler.iter().all(|own| samplers.contains(own)),
            Options,
            "a {family} model takes --sampler {names}"
        );
        let task = self.task();
        let batch = options.batch.unwrap_or(wanted.batch).min(task.count);
        let floats = 6.0 * weights + wanted.copies * values * batch.max(options.chains.unwrap_or(0)) as f64;
        check_memory(floats, "the model and a batch", "use fewer --factors or --hidden units, or a smaller --batch")?;
        let task = task.with_hidden(ThreeWay::blank(design, base)?.hidden_layers().iter().map(Layer::size).collect());
        let defaults = Defaults {
            batch,
            sampler: samplers.first().copied().unwrap_or(Sampler::Pcd),
            chains: if samplers.is_empty() { 0 } else { batch },
            sweeps: 1,
            updates: (wanted.updates)(weights, &task)
                .clamp(1000.0, 20_000.0)
                .min(300.0 * task.count.div_ceil(batch) as f64) as usize,
            optimizer,
            sgd_rate: rate,
            adam_rate: rate,
            caution: 1.0,
            weight_decay,
            sparsity: None,
            least_sigma,
        };
        Ok(vec![task.plan(StageKind::ThreeWay(design), options, defaults)?])
    }
}

impl StagePlan {
    /// The model of a third-order stage, with neutral layers and zero weights.
    pub(crate) fn blank_three_way(&self, inputs: &Inputs) -> Result<ThreeWay> {
        let StageKind::ThreeWay(design) = self.stage else {
            return Err(Error::Damaged("its stage does not suit its family".into()));
        };
        ThreeWay::blank(design, &inputs.base)
    }
}

/// Refuses options that only models with one Z can honour.
pub(crate) fn check_conditional(family: Family, rows: &Rows, options: &EvaluateOptions) -> Result<()> {
    require!(
        options.cluster.size() == 1,
        Unsuitable,
        "a {family} model is evaluated by one process; leave out --distributed"
    );
    require!(options.samples.is_none(), Options, "--samples is only for deep models");
    let has_steps = options.tolerance.is_none() || options.steps.is_some();
    require!(has_steps, Options, "a {family} model does not anneal to a --tolerance; give --steps beside it");
    check_whole(rows)
}

/// Refuses any method but the suitable ones.
pub(crate) fn check_method(family: Family, method: Method, suitable: &[Method]) -> Result<()> {
    let names = suitable.iter().join(" and ");
    require!(suitable.contains(&method), Options, "a {family} model is evaluated only by {names}; leave out --method");
    Ok(())
}
