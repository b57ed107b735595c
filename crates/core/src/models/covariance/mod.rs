//! The covariance RBM and the mcRBM (Ranzato and Hinton, 2010), alone or as the first layer of a belief net.

mod components;
mod contrast;
mod density;
mod energy;
mod hamiltonian;
mod training;

pub use components::Components;
pub use contrast::Contrast;
pub use energy::Covariance;
pub(crate) use energy::{POOLS, covariance_layout};
pub use hamiltonian::{Hamiltonian, LEAPS};

use super::{
    CHAIN_OPTIONS, Family, Model, ModelFamily, Parameters, Recipe, Stage, StagePlan, THIRD_ORDER, ThreeWay, check_whole,
};
use crate::backend::blocks;
use crate::base::{check_memory, require};
use crate::dense::{Observed, map_observed, product};
use crate::estimate::{Density, EvaluateOptions, Start};
use crate::infer::{Conditions, Drawn, InferOptions, SampleOptions};
use crate::learn::LearnerStart;
use crate::mcmc::{AnnealingPath, anneal_blocks, append_visible, no_rows, rising_then_level};
use crate::rows::{Cells, Part, Rows, to_bytes};
use crate::units::{Layer, State, Units};
use crate::{Result, Run};
use density::CovarianceDensity;
use harmonium_kernels::{Isa, Key, Matrix};
use training::{CovarianceStage, plan_covariance, stretched_axes, training_contrast};

/// The Hamiltonian moves of each sample.
const MOVES: usize = 500;

#[derive(Clone, Debug, PartialEq)]
pub struct CovarianceRbm {
    pub three_way: ThreeWay,
    /// The axes of its [`Components`].
    pub axes: Matrix,
    /// The rows a and b of any [`Contrast`].
    pub contrast: Option<Matrix>,
    /// The leapfrog step, as training tuned it.
    pub step: f32,
}

pub(super) const RECIPE: Recipe = Recipe {
    layers: 1..=2,
    takes: &[CHAIN_OPTIONS, &["factors", "components", "l1"]],
    plan: plan_covariance,
    untrained: |plan, inputs, key| {
        let mut three_way = plan.blank_three_way(inputs)?;
        Covariance::initialise(&mut three_way.graph, inputs.isa, key.named("weights"));
        let (axes, _) = stretched_axes(inputs, three_way.design);
        let contrast = training_contrast(inputs, three_way.design, &axes);
        Ok(Model::Covariance(CovarianceRbm { three_way, axes, contrast, step: 0.1 }))
    },
    ..THIRD_ORDER
};

impl CovarianceRbm {
    pub fn components(&self, isa: Isa) -> Components<'_> {
        let leading = self.three_way.graph.layers[0].size();
        let contrast = self.contrast.as_ref().map(|variances| Contrast::new(variances, leading));
        Components { axes: &self.axes, leading, contrast, isa }
    }

    /// The rows that a model above this one reads.
    pub fn feature_rows(&self, rows: &Rows, run: Run) -> Result<Rows> {
        self.base().check_rows(rows)?;
        let means = self.means(rows, 1, &InferOptions::default(), run)?;
        Ok(rows.with_parts(vec![Part {
            units: Units::Binary,
            columns: means.columns(),
            cells: Cells::Bytes(to_bytes(&means)),
        }]))
    }

    /// The belief net of which this is the first layer.
    pub fn under(&self, above: Model) -> Model {
        Model::CovarianceDbn(CovarianceDbn { first: self.clone(), above: Box::new(above) })
    }

    /// Rows that are annealed from noise, with the hidden units summed out or else held at a row of `held` for each.
    fn anneal(&self, count: usize, moves: usize, held: Option<&[Matrix]>, key: Key, run: Run) -> Result<Rows> {
        let ThreeWay { base, graph, .. } = &self.three_way;
        check_memory(20.0 * count as f64 * graph.size() as f64, "the samples", "ask for fewer")?;
        let path = Hamiltonian {
            model: &Covariance::new(graph, run.isa),
            step: self.step,
            leaps: LEAPS,
            held,
            log_volume: 0.0,
        };
        let mut blocks = blocks(base, 0..count);
        blocks.iter_mut().for_each(|chains| path.draw_start(chains, key.named("start")));
        anneal_blocks(&path, &mut blocks, moves, &rising_then_level(moves), key, run.observer)?;
        let mut rows = no_rows(base);
        for mut chains in blocks {
            let noise = path.noise(chains.numbers(), base.layers[0].columns, key.named("others"));
            append_visible(
                &[State::Reals(self.components(run.isa).rows(chains.states[0].reals_mut(), noise))],
                &mut rows,
            );
        }
        Ok(rows)
    }
}

/// Refuses conditions, and unless a Gibbs chain runs above, the options that steer one.
fn check_annealed(conditions: Conditions, steers: bool) -> Result<()> {
    require!(
        conditions.from.or(conditions.fixed).is_none() && !steers,
        Options,
        "a covariance model is annealed from noise by Hamiltonian moves; of the options that steer, it takes only --sweeps"
    );
    Ok(())
}

impl ModelFamily for CovarianceRbm {
    fn family(&self) -> Family {
        Family::Covariance
    }

    fn parameters(&self) -> &dyn Parameters {
        &self.three_way
    }

    fn parameters_mut(&mut self) -> &mut dyn Parameters {
        &mut self.three_way
    }

    fn new_stage(&self, _: &StagePlan, start: LearnerStart) -> Result<Box<dyn Stage>> {
        Ok(Box::new(CovarianceStage::new(self, start)))
    }

    fn has_partition(&self) -> bool {
        true
    }

    fn draw(&self, count: usize, conditions: Conditions, options: &SampleOptions, run: Run) -> Result<Drawn> {
        check_annealed(conditions, options.steers())?;
        Ok(Drawn { rows: self.anneal(count, options.sweeps.unwrap_or(MOVES), None, options.key(), run)?, mixing: None })
    }

    /// The means of the covariance units, and beside them those of any mean units.
    fn means(&self, rows: &Rows, _: usize, _: &InferOptions, run: Run) -> Result<Matrix> {
        check_whole(rows)?;
        let model = Covariance::new(&self.three_way.graph, run.isa);
        let components = self.components(run.isa);
        let reader = components.reader(model.columns());
        map_observed(rows, run, "inferring", |observed| {
            let leading = components.normalised(product(run.isa, &observed.cells[0], &reader));
            Matrix::abreast(&model.hidden(&model.see(&leading)))
        })
    }

    fn density(&self, options: &EvaluateOptions, isa: Isa) -> Result<Box<dyn Density + '_>> {
        require!(
            !matches!(options.start, Some(Start::Uniform | Start::Hidden)),
            Options,
            "a covariance model has no such --start"
        );
        Ok(Box::new(CovarianceDensity { rbm: self, model: Covariance::new(&self.three_way.graph, isa) }))
    }
}

/// A belief net whose first layer is a covariance model, and whose other layers model that one's features.
#[derive(Clone, Debug, PartialEq)]
pub struct CovarianceDbn {
    pub first: CovarianceRbm,
    pub above: Box<Model>,
}

impl ModelFamily for CovarianceDbn {
    fn family(&self) -> Family {
        Family::Dbn
    }

    fn parameters(&self) -> &dyn Parameters {
        &self.first.three_way
    }

    fn parameters_mut(&mut self) -> &mut dyn Parameters {
        &mut self.first.three_way
    }

    fn new_stage(&self, plan: &StagePlan, start: LearnerStart) -> Result<Box<dyn Stage>> {
        self.above.stage(plan, start)
    }

    fn remedy(&self) -> &'static str {
        "it stands on a covariance model, so evaluate the first layer's own file"
    }

    fn hidden_layers(&self) -> Vec<Layer> {
        [self.first.hidden_layers(), self.above.hidden_layers()].concat()
    }

    fn hidden_sizes(&self) -> Vec<usize> {
        [self.first.hidden_sizes(), self.above.hidden_sizes()].concat()
    }

    fn own_parameter_count(&self) -> usize {
        self.first.own_parameter_count() + self.above.own_parameter_count()
    }

    fn has_likelihood(&self) -> bool {
        false
    }

    fn label_units(&self) -> Option<usize> {
        self.above.label_units()
    }

    /// The first layer's hidden units are held at samples of the layers above.
    fn draw(&self, count: usize, conditions: Conditions, options: &SampleOptions, run: Run) -> Result<Drawn> {
        check_annealed(conditions, false)?;
        let above = self.above.draw(count, conditions, options, run)?;
        let features = Observed::of_range(&above.rows, 0..count, run.isa).cells.remove(0);
        let mut end = 0;
        let own = |layer: &Layer| {
            end += layer.size();
            Matrix::from_fn(count, layer.size(), |row, unit| features.row(row)[end - layer.size() + unit])
        };
        let held = Vec::from_iter(self.first.hidden_layers().iter().map(own));
        Ok(Drawn { rows: self.first.anneal(count, MOVES, Some(&held), options.key(), run)?, mixing: above.mixing })
    }

    fn means(&self, rows: &Rows, tier: usize, options: &InferOptions, run: Run) -> Result<Matrix> {
        match tier {
            1 => self.first.means(rows, 1, options, run),
            _ => self.above.means(&self.first.feature_rows(rows, run)?, tier - 1, options, run),
        }
    }

    fn label_probabilities(&self, rows: &Rows, run: Run) -> Result<Matrix> {
        self.above.class_probabilities(&self.first.feature_rows(rows, run)?, run)
    }
}
