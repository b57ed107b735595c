//! The RBM of real columns that are mostly missing, such as ratings: Gaussian hidden units, fitted to the observed cells alone.
//!
//! Chains of the missing cells would drown those few out, and would take most of the time.

use super::{Defaults, Freedom, Model, Request, Stage, StageKind, StagePlan, TrainOptions};
use crate::Result;
use crate::base::check_memory;
use crate::learn::{FactorAnalysis, Inputs, LearnerStart, Resumable, Settings, UpdateContext};
use crate::machine::Undirected;
use crate::units::{HiddenUnits, Units};

/// The share of missing cells from which this is the default.
const MOSTLY: f64 = 0.75;
/// The options that it takes. Any other asks for gradient steps.
const OPTIONS: [&str; 5] = ["hidden", "hidden_units", "epochs", "least_sigma", "no_monitor"];
const EPOCHS: usize = 20;
/// The most factors by default, and at all. An epoch takes time in proportion to their square.
const MOST_FACTORS: [usize; 2] = [20, 128];

/// The stage, if the rows and the options call for it.
pub(super) fn plan_factor_analysis(request: &Request) -> Result<Option<StagePlan>> {
    let options = request.options;
    let Inputs { rows, modalities, device, .. } = &request.views[0];
    let [part] = &rows.parts[..] else { return Ok(None) };
    let is_mostly_missing = || {
        let cells = rows.len() * part.columns;
        (1..=((1.0 - MOSTLY) * cells as f64) as usize).contains(&(cells - part.missing_cells()))
    };
    let suits_rows =
        part.units == Units::Gaussian && request.is_whole && modalities.is_empty() && rows.weights.is_none();
    // A row's posterior then has about as many numbers as the row.
    let factors = options.hidden.as_ref().map_or(part.columns.isqrt().min(MOST_FACTORS[0]), |sizes| sizes[0]);
    let suits_options = options.given().iter().all(|name| OPTIONS.contains(name))
        && options.hidden_units.is_none_or(|units| units == HiddenUnits::Gaussian)
        && factors <= MOST_FACTORS[1]
        && device.is_cpu();
    if !(suits_rows && suits_options && is_mostly_missing()) {
        return Ok(None);
    }
    let floats = 5.0 * (rows.len() + part.columns) as f64 * (1.0 + factors as f64).powi(2);
    check_memory(floats, "the posteriors of the factors", "use fewer --hidden units")?;
    let task = request.task().with_hidden(vec![factors]);
    let options = &TrainOptions { hidden_units: Some(HiddenUnits::Gaussian), ..options.clone() };
    let defaults = Defaults { chains: 0, weight_decay: 0.0, ..task.machine_defaults(options) };
    let plan = task.plan(StageKind::FactorAnalysis, options, defaults)?;
    let settings = Settings { batch: task.count, epochs: options.epochs.unwrap_or(EPOCHS), ..plan.settings };
    Ok(Some(StagePlan { settings, freedom: Freedom::default(), ..plan }))
}

pub(super) struct FactorStage {
    fit: FactorAnalysis,
    model: Undirected,
}

impl FactorStage {
    pub fn new(model: &Undirected, start: LearnerStart) -> Result<FactorStage> {
        Ok(FactorStage { fit: FactorAnalysis::new(&model.machine, start)?, model: model.clone() })
    }
}

impl Stage for FactorStage {
    fn update(&mut self, inputs: &Inputs, _: &[usize], _: UpdateContext) -> bool {
        self.fit.iterate(&inputs.ceilings[0]).map(|()| self.model.machine = self.fit.machine()).is_some()
    }

    fn model(&self) -> Model {
        self.model.clone().into()
    }

    fn state(&mut self) -> Vec<&mut dyn Resumable> {
        vec![&mut self.fit]
    }
}
