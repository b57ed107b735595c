//! The deep belief network (Hinton, Osindero and Teh, 2006): directed layers under an RBM.

use super::{
    Beliefs, CHAIN_OPTIONS, Defaults, Directed, Family, Layered, Layerwise, MOST_LAYERS, Model, ModelFamily,
    PRETRAINING_OPTIONS, Parameters, Recipe, Request, Stack, Stage, StageKind, StagePlan, TopLayerStage, WakeSleep,
    check_unconditional, label_log_f, never_untrained,
};
use crate::base::log_sum_exp;
use crate::dense::{Observed, Pass, map_observed};
use crate::estimate::{Density, EvaluateOptions};
use crate::infer::{Conditional, Conditions, Drawn, InferOptions, SampleOptions, annealing_frames, sample_machine};
use crate::learn::LearnerStart;
use crate::machine::Undirected;
use crate::rows::{Cells, Part, Rows};
use crate::units::Layer;
use crate::{Result, Run};
use harmonium_kernels::{Isa, Key, Matrix};

#[derive(Clone, Debug, PartialEq)]
pub struct Dbn(pub Directed);

pub(super) const RECIPE: Recipe = Recipe {
    layers: 2..=MOST_LAYERS,
    takes: &[CHAIN_OPTIONS, PRETRAINING_OPTIONS, &["samples", "labels"]],
    runs_on_gpu: false,
    plan,
    untrained: never_untrained,
    ..super::rbm::RECIPE
};

fn plan(request: &Request) -> Result<Vec<StagePlan>> {
    let whole = request.deep_task(|task| vec![task.usual_width(); 2])?;
    let (mut stages, options) =
        request.pretrain(&whole, Layerwise { is_for_likelihood: true, scales: &|_| [1.0; 2] })?;
    // A directed pathway cannot infer its input in one pass, as mean field does, so only complete rows are used.
    let task = if whole.is_forked { whole.on(&request.views[request.views.len() - 1]) } else { whole };
    let usual = task.network_defaults(&options, 0.25, 2.0);
    let defaults = Defaults { chains: 100, sweeps: usual.sweeps.min(5), caution: 0.2, ..usual };
    stages.push(task.plan(StageKind::WakeSleep { samples: options.samples.unwrap_or(1) }, &options, defaults)?);
    Ok(stages)
}

impl Dbn {
    pub fn top(&self) -> &Undirected {
        self.0.top.as_ref().expect("a belief net has a top machine")
    }
}

impl ModelFamily for Dbn {
    fn family(&self) -> Family {
        Family::Dbn
    }

    fn parameters(&self) -> &dyn Parameters {
        &self.0
    }

    fn parameters_mut(&mut self) -> &mut dyn Parameters {
        &mut self.0
    }

    fn new_stage(&self, plan: &StagePlan, start: LearnerStart) -> Result<Box<dyn Stage>> {
        Ok(match plan.stage {
            StageKind::Pretraining { .. } => Box::new(TopLayerStage::new(self, plan, start)?),
            _ => Box::new(WakeSleep::new(&self.0, plan, start)?),
        })
    }

    fn machine_states(&self, observed: &Observed, isa: Isa, key: Key) -> Vec<Matrix> {
        let Directed { base, stack, .. } = &self.0;
        stack.highest(stack.draw_up(&stack.start(observed, base, isa), key).values)
    }

    fn layered(&self) -> Option<&dyn Layered> {
        Some(self)
    }

    fn label_units(&self) -> Option<usize> {
        self.0.label().map(Layer::size)
    }

    /// Samples of the top machine, and then one pass down.
    fn draw(&self, count: usize, conditions: Conditions, options: &SampleOptions, run: Run) -> Result<Drawn> {
        check_unconditional(conditions)?;
        let part = |(layer, cell): (&Layer, f32)| Part {
            units: layer.units,
            columns: layer.columns,
            cells: Cells::Floats(vec![cell; layer.columns]),
        };
        let fixed = conditions
            .label
            .map(|label| Rows::new(self.top().base.layers.iter().zip([f32::NAN, label.into()]).map(part).collect()));
        let conditions = Conditions { fixed: fixed.as_ref(), ..Conditions::default() };
        let top =
            sample_machine(self.top(), count, conditions, &SampleOptions { length: None, ..options.clone() }, run)?;
        let rows = self.0.pass_down(Some(&top.rows), count, options.length, Key::new(options.seed), run)?;
        Ok(Drawn { rows, mixing: top.mixing })
    }

    fn frames(&self, count: usize, betas: &[f32], sweeps: usize, isa: Isa, key: Key) -> Option<Vec<Rows>> {
        let down = |top: &Rows| self.0.pass_down(Some(top), count, None, key, Run::unobserved(isa)).ok();
        annealing_frames(self.top(), count, betas, sweeps, isa, key).iter().map(down).collect()
    }

    fn conditional(&self) -> Result<Conditional<'_>> {
        Ok(self.0.conditional())
    }

    fn generate(
        &self,
        rows: &Rows,
        draws: usize,
        options: &InferOptions,
        run: Run,
    ) -> Result<(Vec<Rows>, Option<Rows>)> {
        self.0.generate(self, rows, draws, options, run)
    }

    fn label_probabilities(&self, rows: &Rows, run: Run) -> Result<Matrix> {
        let Directed { base, stack, .. } = &self.0;
        map_observed(rows, run, "classifying", |observed| {
            let highest = stack.highest(Pass::of(&stack.up, observed, base, run.isa).forward(None).values);
            let log_f = label_log_f(&self.top().machine, &highest, run.isa);
            let totals: Vec<f64> = log_f.iter().map(|each| log_sum_exp(each)).collect();
            Matrix::from_fn(log_f.len(), log_f[0].len(), |row, class| (log_f[row][class] - totals[row]).exp() as f32)
        })
    }

    fn density(&self, options: &EvaluateOptions, isa: Isa) -> Result<Box<dyn Density + '_>> {
        self.0.density(100, options, isa)
    }
}

impl Layered for Dbn {
    fn as_stack(&self, scales: [f32; 2]) -> Stack {
        let recognition = self.0.upward();
        let old = self.0.stack.generative_chain();
        let mut generative = recognition.clone();
        generative.layers[..old.layers.len()].clone_from_slice(&old.layers);
        generative.couplings[..old.couplings.len()].clone_from_slice(&old.couplings);
        old.roots()
            .rev()
            .zip(&self.top().machine.layers)
            .for_each(|(root, layer)| generative.layers[root].clone_from(layer));
        Stack::with_scaled_top(recognition, generative, scales)
    }

    fn beliefs(&self, sweeps: usize, isa: Isa) -> Beliefs<'_> {
        self.0.beliefs(sweeps, isa)
    }

    fn cut_above(&self, tier: usize, means: &[Vec<f32>]) -> Option<Model> {
        self.0.cut_above(tier, &means[tier - 1])
    }

    fn without_column(&self, part: usize, column: usize, isa: Isa) -> Model {
        Model::Dbn(Dbn(self.0.without_column(part, column, isa)))
    }
}
