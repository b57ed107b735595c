//! The options with every default filled in, and the machine that they start from.

use super::defaults::Task;
use super::options::{Family, HiddenUnits, Objective, Optimizer, Sampler, Schedule, TrainOptions};
use crate::Result;
use crate::error::{check_memory, require};
use crate::layer::Layer;
use crate::machine::Machine;
use crate::rows::Rows;
use crate::units::Units;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub model: Family,
    /// 0 for a model without hidden units.
    pub hidden: usize,
    pub hidden_units: HiddenUnits,
    pub sampler: Sampler,
    pub objective: Objective,
    pub sweeps: usize,
    pub chains: usize,
    pub batch: usize,
    pub epochs: usize,
    pub learning_rate: f64,
    pub schedule: Schedule,
    pub optimizer: Optimizer,
    pub momentum: f64,
    pub weight_decay: f64,
    pub l1b: f64,
    pub sparsity: Option<f64>,
    pub sparsity_cost: f64,
    pub least_sigma: f64,
    pub centring: bool,
    pub monitor: bool,
    pub seed: u64,
}

impl Machine {
    pub fn family(&self) -> Family {
        match self.hidden() {
            Some(_) if self.is_mixture() => Family::Mixture,
            Some(_) => Family::Rbm,
            None if self.is_lateral() => Family::Visible,
            None => Family::Independent,
        }
    }
}

/// The options, with the architecture of the model that training starts from.
fn with_architecture(options: &TrainOptions, machine: &Machine) -> Result<TrainOptions> {
    let all = [HiddenUnits::Binary, HiddenUnits::Spin, HiddenUnits::Relu, HiddenUnits::Drelu];
    let found = TrainOptions {
        model: Some(machine.family()),
        hidden: machine.hidden().map(|layer| vec![layer.size()]),
        hidden_units: machine.hidden().and_then(|layer| all.into_iter().find(|&units| layer.units == units.into())),
        ..options.clone()
    };
    let agrees = (options.model.is_none() || options.model == found.model)
        && (options.hidden.is_none() || options.hidden == found.hidden)
        && (options.hidden_units.is_none() || options.hidden_units == found.hidden_units);
    require!(
        agrees,
        Options,
        "--init takes the architecture from its model; leave out --model, --hidden and --hidden-units"
    );
    Ok(found)
}

impl Settings {
    /// Fills in the defaults for `count` of the rows.
    pub fn new(options: &TrainOptions, init: Option<&Machine>, rows: &Rows, count: usize) -> Result<Settings> {
        options.check()?;
        let options = &init.map_or(Ok(options.clone()), |machine| with_architecture(options, machine))?;
        check_family(options, rows)?;
        let model = options.model.unwrap_or(Family::Rbm);
        let hidden_units = options.hidden_units.unwrap_or(HiddenUnits::Binary);
        let task = Task::new(model, hidden_units.into(), rows, count);
        let hidden = match (model, options.hidden.as_deref()) {
            (Family::Independent | Family::Visible, _) => 0,
            (_, Some(&[hidden])) => hidden,
            _ => task.hidden(),
        };
        let batch = options.batch.unwrap_or(100).min(count).min(100_000);
        let sampler = options.sampler.unwrap_or(Sampler::Pcd);
        let objective = options.objective.unwrap_or(Objective::Likelihood);
        let chains = match sampler {
            _ if objective == Objective::Pseudo || matches!(model, Family::Mixture | Family::Independent) => 0,
            Sampler::Cd => batch,
            _ => options.chains.unwrap_or(100),
        };
        let (units, weights) = (task.units, task.weights(hidden));
        check_memory(6.0 * weights, "the weights and their optimiser", "use fewer --hidden units or columns")?;
        check_memory(
            3.0 * ((batch + chains) * (units + hidden)) as f64,
            "the chains",
            "use a smaller --batch or fewer --chains",
        )?;

        let epochs = match model {
            Family::Independent => 0,
            Family::Mixture => options.epochs.unwrap_or(30),
            _ => options.epochs.unwrap_or(task.updates(hidden).div_ceil(count.div_ceil(batch))),
        };
        let optimizer = options.optimizer.unwrap_or(task.optimizer());
        Ok(Settings {
            model,
            hidden,
            hidden_units,
            sampler,
            objective,
            sweeps: options.sweeps.unwrap_or(task.sweeps(hidden)),
            chains,
            batch,
            epochs,
            learning_rate: options.learning_rate.unwrap_or(task.learning_rate(optimizer, sampler)),
            schedule: options.schedule.unwrap_or(Schedule::Linear),
            optimizer,
            momentum: options.momentum.unwrap_or(0.9),
            weight_decay: options.weight_decay.unwrap_or(task.weight_decay()),
            l1b: options.l1b.unwrap_or(0.0),
            sparsity: options.sparsity.or(task.sparsity(hidden)),
            sparsity_cost: options.sparsity_cost.unwrap_or(0.4),
            least_sigma: options.least_sigma.unwrap_or(0.05),
            centring: !options.no_centring && model != Family::Mixture,
            monitor: !options.no_monitor,
            seed: options.seed,
        })
    }

    /// The machine with zero weights over these visible layers.
    pub fn machine(&self, mut visible: Vec<Layer>) -> Machine {
        match self.model {
            Family::Rbm => Machine::rbm(visible, Layer::neutral(self.hidden_units.into(), self.hidden)),
            Family::Mixture => Machine::rbm(visible, Layer::neutral(Units::Categorical(self.hidden as u16), 1)),
            Family::Independent => Machine::independent(visible),
            Family::Visible => Machine::fully_visible(visible.swap_remove(0)),
        }
    }

    /// The learning rate when a share of the run is done.
    pub fn rate(&self, share: f64) -> f64 {
        self.learning_rate
            * match self.schedule {
                Schedule::Constant => 1.0,
                Schedule::Linear => 1.0 - share,
                Schedule::Cosine => 0.5 + 0.5 * (std::f64::consts::PI * share).cos(),
                Schedule::Inverse => 1.0 / (1.0 + 99.0 * share),
            }
    }
}

/// Refuses options that the family or the data cannot honour.
fn check_family(options: &TrainOptions, rows: &Rows) -> Result<()> {
    let model = options.model.unwrap_or(Family::Rbm);
    let discrete = rows.parts.iter().all(|part| part.units.choices().is_some());
    if let Some(sizes) = &options.hidden {
        require!(
            matches!(model, Family::Rbm | Family::Mixture),
            Options,
            "this kind of model has no hidden units; leave out --hidden"
        );
        require!(sizes.len() == 1, Options, "this kind of model has one hidden layer, so --hidden takes one number");
        require!(
            model != Family::Mixture || sizes[0] <= 65_535,
            Options,
            "a mixture can have at most 65535 components"
        );
    }
    require!(options.hidden_units.is_none() || model == Family::Rbm, Options, "--hidden-units is only for --model rbm");
    let binary = model == Family::Rbm && !options.hidden_units.is_some_and(|units| Units::from(units).is_real());
    require!(options.sparsity.is_none() || binary, Options, "--sparsity needs binary or spin hidden units; try --l1b");
    let pseudo = options.objective == Some(Objective::Pseudo);
    let tempered = options.sampler.is_some_and(|sampler| !matches!(sampler, Sampler::Cd | Sampler::Pcd));
    let samples = !pseudo && matches!(model, Family::Rbm | Family::Visible);
    require!(!tempered || samples, Options, "this kind of training draws no samples; leave out --sampler");
    require!(!tempered || options.chains <= Some(20_000), Options, "a tempering sampler takes at most 20000 --chains");
    require!(!pseudo || model == Family::Visible, Options, "--objective pseudo is only for --model visible");
    require!(
        model != Family::Visible || discrete && rows.parts.len() == 1,
        Unsuitable,
        "a fully visible model needs columns that are all binary, or all categorical with equally many values; use --model rbm"
    );
    require!(
        model != Family::Mixture || discrete,
        Unsuitable,
        "a mixture needs binary or categorical columns; use --model rbm"
    );
    Ok(())
}
