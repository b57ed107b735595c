//! The Helmholtz machine (Dayan, Hinton, Neal and Zemel, 1995): directed layers, the highest of which has its own biases.

use super::{
    Beliefs, Defaults, Directed, Family, Layered, MOST_LAYERS, Model, ModelFamily, Parameters, Recipe, Request, Stack,
    Stage, StageKind, StagePlan, WakeSleep, blank_layers, check_unconditional,
};
use crate::base::require;
use crate::estimate::{Density, EvaluateOptions};
use crate::infer::{Conditional, Conditions, Drawn, SampleOptions};
use crate::learn::{Inputs, LearnerStart};
use crate::{Result, Run};
use harmonium_kernels::{Isa, Key};

#[derive(Clone, Debug, PartialEq)]
pub struct Helmholtz(pub Directed);

pub(super) const RECIPE: Recipe = Recipe {
    layers: 1..=MOST_LAYERS,
    takes: &[&["samples"]],
    runs_on_gpu: false,
    plan,
    untrained,
    ..super::rbm::RECIPE
};

fn plan(request: &Request) -> Result<Vec<StagePlan>> {
    let options = request.options;
    let task = request.task();
    let task = task.clone().with_hidden(options.hidden.clone().unwrap_or(vec![task.usual_width().min(200); 2]));
    let samples = options.samples.unwrap_or(5);
    let usual = task.network_defaults(options, 1.0, 1.0 + samples as f64);
    // Its gradient has no noise from chains, so it can take larger steps.
    let defaults = Defaults { adam_rate: (2.0 * usual.adam_rate).min(0.01), ..usual };
    Ok(vec![task.plan(StageKind::WakeSleep { samples }, options, defaults)?])
}

fn untrained(plan: &StagePlan, inputs: &Inputs, key: Key) -> Result<Model> {
    let mut stack = Stack::tied(&blank_layers(plan, inputs)).with_own_prior();
    stack.up.randomise(1.0, inputs.isa, key.named("up"));
    stack.down.randomise(1.0, inputs.isa, key.named("down"));
    Ok(Model::Helmholtz(Helmholtz(Directed::new(&inputs.base, stack, None))))
}

impl ModelFamily for Helmholtz {
    fn family(&self) -> Family {
        Family::Helmholtz
    }

    fn parameters(&self) -> &dyn Parameters {
        &self.0
    }

    fn parameters_mut(&mut self) -> &mut dyn Parameters {
        &mut self.0
    }

    fn new_stage(&self, plan: &StagePlan, start: LearnerStart) -> Result<Box<dyn Stage>> {
        Ok(Box::new(WakeSleep::new(&self.0, plan, start)?))
    }

    fn layered(&self) -> Option<&dyn Layered> {
        Some(self)
    }

    fn draw(&self, count: usize, conditions: Conditions, options: &SampleOptions, run: Run) -> Result<Drawn> {
        check_unconditional(conditions)?;
        let flags = "--sampler, --sweeps, --temperature and --clamp-hidden";
        let has_no_chain = !options.steers() && options.sweeps.is_none();
        require!(has_no_chain, Options, "a Helmholtz machine is sampled exactly, with no chain; leave out {flags}");
        Ok(Drawn { rows: self.0.pass_down(None, count, options.length, Key::new(options.seed), run)?, mixing: None })
    }

    fn conditional(&self) -> Result<Conditional<'_>> {
        Ok(self.0.conditional())
    }

    fn density(&self, options: &EvaluateOptions, isa: Isa) -> Result<Box<dyn Density + '_>> {
        self.0.density(1000, options, isa)
    }
}

impl Layered for Helmholtz {
    fn as_stack(&self, _: [f32; 2]) -> Stack {
        self.0.stack.clone()
    }

    fn beliefs(&self, sweeps: usize, isa: Isa) -> Beliefs<'_> {
        self.0.beliefs(sweeps, isa)
    }

    fn cut_above(&self, tier: usize, means: &[Vec<f32>]) -> Option<Model> {
        self.0.cut_above(tier, &means[tier - 1])
    }

    fn without_column(&self, part: usize, column: usize, isa: Isa) -> Model {
        Model::Helmholtz(Helmholtz(self.0.without_column(part, column, isa)))
    }
}
