//! What belief nets, Helmholtz machines and autoencoders share: directed layers, with or without an RBM above them.

mod posterior;
mod stack;
mod wake_sleep;

pub use stack::{Stack, Wake, label_log_f};
pub(crate) use wake_sleep::{WakeSleep, update_top};

use super::{Beliefs, Helmholtz, Layered, Model, Parameters};
use crate::base::require;
use crate::dense::{Observed, Pass, map_ranges, to_rows};
use crate::estimate::MeanField;
use crate::infer::{Conditions, InferOptions, generate_by_chains};
use crate::machine::{BaseRates, Machine, Undirected};
use crate::mcmc::no_rows;
use crate::rows::Rows;
use crate::units::Layer;
use crate::{Result, Run};
use harmonium_kernels::{Isa, Key};
use std::ops::Range;

#[derive(Clone, Debug, PartialEq)]
pub struct Directed {
    pub base: BaseRates,
    pub stack: Stack,
    /// An RBM whose first visible layers are the stack's highest, in the order of `down`. A further one holds a label.
    pub top: Option<Undirected>,
}

impl Parameters for Directed {
    fn base(&self) -> &BaseRates {
        &self.base
    }

    fn base_mut(&mut self) -> &mut BaseRates {
        &mut self.base
    }

    fn undirected(&self) -> Option<&Undirected> {
        self.top.as_ref()
    }

    fn undirected_mut(&mut self) -> Option<&mut Undirected> {
        self.top.as_mut()
    }

    fn networks(&self) -> Vec<&Machine> {
        vec![&self.stack.up, &self.stack.down]
    }

    fn upward(&self) -> Machine {
        let up = &self.stack.up;
        let Some(top) = self.top_machine() else { return up.0.clone() };
        let mut chain = up.0.clone().stacked(top.layers[top.visible].clone());
        let last = chain.couplings.iter_mut().rev().take(up.roots().len());
        last.zip(&top.couplings).for_each(|(own, theirs)| own.weights.clone_from(&theirs.weights));
        chain
    }

    fn bottom(&self) -> Machine {
        self.stack.generative_chain().truncated(1)
    }

    fn generating_layers(&mut self, part: usize) -> Vec<&mut Layer> {
        let first = self.stack.depth();
        vec![&mut self.stack.down.layers[first + part]]
    }
}

impl Directed {
    pub fn new(base: &BaseRates, stack: Stack, top: Option<Undirected>) -> Directed {
        Directed { base: base.clone(), stack, top }
    }

    /// The Helmholtz machine of the layers up to a tier, whose units are then independent and have these means.
    pub(crate) fn cut_above(&self, tier: usize, means: &[f32]) -> Option<Model> {
        (!self.stack.up.is_forked()).then(|| {
            let mut generative = self.stack.generative_chain().truncated(tier);
            let top = generative.layers.len() - 1;
            let odds = means.iter().map(|mean| (mean + 1e-3) / (1.0 - mean + 1e-3));
            generative.layers[top].bias_mut().iter_mut().zip(odds).for_each(|(bias, odds)| *bias = odds.ln());
            let stack = Stack::new(self.stack.up.0.clone().truncated(tier), &generative).with_own_prior();
            Model::Helmholtz(Helmholtz(Directed::new(&self.base, stack, None)))
        })
    }

    pub fn top_machine(&self) -> Option<&Machine> {
        self.top.as_ref().map(|top| &top.machine)
    }

    /// The top machine's label unit, if it has one.
    pub fn label(&self) -> Option<&Layer> {
        self.top_machine()?.visible_layers().get(self.stack.up.roots().len())
    }

    pub(crate) fn without_column(&self, part: usize, column: usize, isa: Isa) -> Directed {
        let means = self.base.layers[part].means(isa);
        // Nothing flows from a generated column to the layer above it.
        let generative = self.stack.generative_chain().without_column(part, column, &vec![0.0; means.len()]);
        let mut stack = Stack::new(self.stack.up.without_column(part, column, &means), &generative);
        stack.down.visible = self.stack.down.visible;
        Directed { base: self.base.without_column(part, column), stack, top: self.top.clone() }
    }

    /// One pass upwards, with missing cells at their base rates. With pathways, a pass downwards then infers what is absent.
    pub(crate) fn beliefs(&self, sweeps: usize, isa: Isa) -> Beliefs<'_> {
        let Directed { base, stack, .. } = self;
        let upward = self.upward();
        Box::new(move |observed| {
            let mut values = Pass::of(&upward, observed, base, isa).forward(None).values;
            if !observed.has_missing || !upward.is_forked() {
                return values;
            }
            let mut highest = stack.highest(values.clone());
            if let Some(top) = &self.top {
                // The pathways have the order of the first tier, which the top machine reverses.
                for (cells, first) in highest.iter_mut().zip(stack.up.tier(1).rev()) {
                    let parts = stack.up.couplings.iter().filter(|each| each.upper == first).map(|each| each.lower);
                    let size = cells.columns();
                    let absent = (0..cells.rows()).filter(|&row| observed.lacks(parts.clone(), row));
                    absent.for_each(|row| cells.row_mut(row)[..size].fill(f32::NAN));
                }
                let seen = Observed {
                    first: 0,
                    lengths: vec![1.0; observed.lengths.len()],
                    cells: highest,
                    has_missing: true,
                };
                let guess = Pass::of(&top.machine, &seen, &top.base, isa).forward(None);
                highest = MeanField::new(guess.with_graph(&top.machine), &seen, None, sweeps).pass.values;
                values.splice(stack.up.layers.len().., highest.pop());
            }
            let down = Pass::new(&stack.down, 0, &observed.lengths, highest, isa).forward(None);
            for (part, layer) in stack.outputs().enumerate() {
                values[part].clone_from(&down.values[layer]);
                observed.impose(part, &mut values[part]);
            }
            values
        })
    }

    /// Pathways give the means of one pass down, which have no uncertainty. A chain would hardly ever carry word from one
    /// pathway to another.
    pub(crate) fn generate(
        &self,
        model: &dyn Layered,
        rows: &Rows,
        draws: usize,
        options: &InferOptions,
        run: Run,
    ) -> Result<(Vec<Rows>, Option<Rows>)> {
        if !self.stack.up.is_forked() {
            return generate_by_chains(model.conditional()?, rows, draws, options, run);
        }
        require!(
            draws == 0,
            Options,
            "directed pathways give only best guesses; for --draws, train with --model multimodal"
        );
        self.base.check_rows(rows)?;
        Ok((vec![model.imagined(rows, run)?], None))
    }

    /// So many rows, each by one pass down from a row of the top machine or from the highest layer's own biases.
    pub(crate) fn pass_down(
        &self,
        top: Option<&Rows>,
        count: usize,
        length: Option<usize>,
        key: Key,
        run: Run,
    ) -> Result<Rows> {
        let Directed { base, stack, .. } = self;
        let mut rows = no_rows(base);
        let block = |range: Range<usize>| {
            let lengths = Vec::from_iter(range.clone().map(|row| base.sample_length(length, key, row)));
            let top = top.into_iter().flat_map(|top| Observed::of_range(top, range.clone(), run.isa).cells);
            let top = top.take(stack.down.visible).collect();
            stack.dream(top, range.start, &lengths, run.isa, key.named("down")).values.split_off(stack.depth())
        };
        map_ranges(count, run, "sampling", block, |values| to_rows(&base.layers, &values, &mut rows)).map(|()| rows)
    }
}

/// Refuses conditions on the visible units, which a pass downwards cannot meet.
pub(crate) fn check_unconditional(conditions: Conditions) -> Result<()> {
    require!(
        conditions.from.or(conditions.fixed).is_none(),
        Options,
        "this model draws its rows in one pass from the top, so it takes neither --from nor --fix; to hold some cells, use \
         `complete --draws`"
    );
    Ok(())
}
