//! Updates of directed models. Under an RBM, wake-sleep is the up-down algorithm (Hinton, Osindero and Teh, 2006), and with
//! several draws for each row it is reweighted (Bornschein and Bengio, 2015).

use super::{Directed, Stack, Wake, label_log_f};
use crate::Result;
use crate::base::{log_sum_exp, pick};
use crate::dense::{Gradient, Pass, copy_row_of_each};
use crate::learn::{
    Batch, Inputs, Learner, LearnerStart, NetworkLearner, Origin, Resumable, UpdateContext, average_coefficients,
};
use crate::machine::Undirected;
use crate::models::{Dbn, Helmholtz, Model, Stage, StageKind, StagePlan};
use harmonium_kernels::Matrix;

impl Directed {
    /// A learner of its top RBM. A trained one is centred on the data, with any label unit at its base rates.
    pub(crate) fn learner_of(&self, top: &Undirected, start: LearnerStart, has_lifetime: bool) -> Result<Learner> {
        let mut learner = Learner::new(top, start, has_lifetime)?;
        if start.origin != Origin::Untrained {
            let Inputs { base, isa, .. } = start.inputs;
            let some = start.inputs.observe(&start.rows_for_centring(), Some(start.key));
            let up = self.stack.draw_up(&self.stack.start(&some, base, *isa), start.key);
            let mut values = self.stack.highest(up.values);
            for label in &top.base.layers[values.len()..] {
                let means = label.means(*isa);
                values.push(Matrix::from_fn(up.lengths.len(), label.size(), |_, class| means[class]));
            }
            let pass = Pass::new(&top.machine, 0, &up.lengths, values, *isa).forward(None);
            learner.centre_on(&pass.values[top.machine.visible..]);
        }
        Ok(learner)
    }
}

/// Trains the top RBM on these values of its first layers. A row without a label draws one.
pub(crate) fn update_top(
    learner: &mut Learner,
    mut drawn: Vec<Matrix>,
    inputs: &Inputs,
    chosen: &[usize],
    context: UpdateContext,
) -> bool {
    let top = learner.engine.machine();
    if let Some(unit) = top.visible_layers().get(drawn.len()) {
        let mut labels = inputs.labels_of(chosen).unwrap_or_else(|| vec![None; chosen.len()]);
        let unknown = Vec::from_iter((0..chosen.len()).filter(|&row| labels[row].is_none()));
        for (&row, each) in
            unknown.iter().zip(label_log_f(top, &[drawn[0].select(unknown.iter().copied())], context.isa))
        {
            labels[row] = Some(pick(&each, context.key_for("label").with(row as u64)) as u16);
        }
        drawn.push(Matrix::from_fn(chosen.len(), unit.size(), |row, class| {
            f32::from(labels[row] == Some(class as u16))
        }));
    }
    learner.update(Batch { drawn: &drawn, ..Batch::of_rows(&inputs.rows, chosen) }, context, &[])
}

pub(crate) struct WakeSleep {
    /// The top machine of this model is out of date while the learner has it.
    model: Directed,
    learner: Option<Learner>,
    up: NetworkLearner,
    down: NetworkLearner,
    /// The draws for each row.
    samples: usize,
}

impl WakeSleep {
    pub fn new(model: &Directed, plan: &StagePlan, start: LearnerStart) -> Result<WakeSleep> {
        // Chains hardly ever leave a mode, so beside a label they must be renewed, or one mode comes to outweigh any input.
        let learner =
            model.top.as_ref().map(|top| model.learner_of(top, start, start.inputs.labels.is_some())).transpose()?;
        let [up, down] = model.stack.learners(start);
        let samples = if let StageKind::WakeSleep { samples } = plan.stage { samples } else { 1 };
        Ok(WakeSleep { model: model.clone(), learner, up, down, samples })
    }
}

impl Stack {
    /// The optimisers of `up` and of `down`.
    pub(crate) fn learners(&self, start: LearnerStart) -> [NetworkLearner; 2] {
        [(0, &self.up), (1, &self.down)].map(|(number, network)| {
            NetworkLearner::new(number, network, start.settings.optimizer, &start.inputs.device)
        })
    }
}

impl Stage for WakeSleep {
    fn model(&self) -> Model {
        let model = Directed { top: self.learner.as_ref().map(Learner::model), ..self.model.clone() };
        if model.top.is_some() { Model::Dbn(Dbn(model)) } else { Model::Helmholtz(Helmholtz(model)) }
    }

    fn state(&mut self) -> Vec<&mut dyn Resumable> {
        let learner = self.learner.iter_mut().map(|learner| learner as &mut dyn Resumable);
        learner.chain([&mut self.up as _, &mut self.down as _]).collect()
    }

    fn learner(&self) -> Option<&Learner> {
        self.learner.as_ref()
    }

    fn update(&mut self, inputs: &Inputs, chosen: &[usize], context: UpdateContext) -> bool {
        let stack = &mut self.model.stack;
        let samples = self.samples;
        let observed = inputs.observe(chosen, Some(context.key_for("grey")));
        let coefficients = inputs.coefficients(chosen, true);
        let start = stack.start(&observed, &inputs.base, context.isa);
        let wake = |draw: usize| stack.wake(stack.draw_up(&start, context.key_for("up").with(draw as u64)), &observed);
        let wakes: Vec<Wake> = (0..samples).map(wake).collect();

        let top = self.learner.as_ref().map(|learner| learner.engine.machine());
        let labels = inputs.labels_of(chosen);
        let weigh =
            |wake: &Wake| if samples > 1 { wake.log_weights(top, labels.as_deref()) } else { vec![0.0; chosen.len()] };
        let by_draw: Vec<Vec<f64>> = wakes.iter().map(weigh).collect();
        let by_row = Vec::from_iter((0..chosen.len()).map(|row| Vec::from_iter(by_draw.iter().map(|draw| draw[row]))));
        let mut usable = true;
        if let Some(learner) = &mut self.learner {
            let mut values = wakes[0].down.values[..stack.down.visible].to_vec();
            for (row, log_weights) in by_row.iter().enumerate() {
                let kept = &wakes[pick(log_weights, context.key_for("kept").with(row as u64))];
                copy_row_of_each(&mut values, &kept.down.values, row);
            }
            usable = update_top(learner, values, inputs, chosen, context);
        }

        let mut ups = vec![sleep(stack, self.learner.as_ref(), &observed.lengths, context)];
        let mut downs = Vec::new();
        let totals: Vec<f64> = by_row.iter().map(|log_weights| log_sum_exp(log_weights)).collect();
        for (Wake { up, down }, log_weights) in wakes.into_iter().zip(by_draw) {
            // A share that is next to nothing would make subnormal numbers, which are slow.
            let share = |row: usize| Some((log_weights[row] - totals[row]).exp() as f32).filter(|&share| share > 1e-6);
            let shares = Vec::from_iter((0..chosen.len()).map(|row| coefficients[row] * share(row).unwrap_or(0.0)));
            downs.push(down.local_gradient(&shares));
            // With one draw this would have mean zero.
            ups.extend((samples > 1).then(|| up.local_gradient(&shares)));
        }
        usable
            && self.up.centred_step(&mut stack.up, ups, 0.0, &[], context)
            && self.down.centred_step(&mut stack.down, downs, context.decay(), &inputs.ceilings, context)
    }
}

/// The recognition net's gradient on the model's own rows, which come down from the top machine's chains if it has one.
fn sleep(stack: &Stack, learner: Option<&Learner>, lengths: &[f32], context: UpdateContext) -> Gradient {
    let mut top = vec![Matrix::default(); stack.down.visible];
    for chains in learner.iter().flat_map(|learner| &learner.phases.negative.blocks).filter(|chains| !chains.is_empty())
    {
        for (all, state, layer) in itertools::izip!(&mut top, chains.states(), &stack.down.layers) {
            all.append(&state.dense(context.isa, layer));
        }
    }
    let lengths = Vec::from_iter(lengths.iter().copied().cycle().take(top.first().map_or(lengths.len(), Matrix::rows)));
    let mut hidden = stack.dream(top, 0, &lengths, context.isa, context.key_for("sleep")).values;
    let values = hidden.split_off(stack.depth()).into_iter().chain(hidden.into_iter().rev()).collect();
    let mut up = Pass::new(&stack.up, 0, &lengths, values, context.isa);
    (stack.up.visible..stack.up.layers.len()).for_each(|layer| up.receive(layer));
    up.local_gradient(&average_coefficients(&Vec::from_iter(lengths.iter().map(|&length| (1.0, length))), 1.0))
}
