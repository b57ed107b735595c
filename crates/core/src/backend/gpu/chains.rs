//! What the methods of [`Chains`] ask of a device.
//!
//! A device keeps no inputs from one operation to the next. Summing them again costs less than storing them.

use super::{Accelerator, Draw, Form, Gpu, Mirror, NO_ROW, Remote, Respond, Setting, Source, Visit, Weigh, fill};
use crate::backend::{AnnealedSweeps, Backend, Chains, Device, Engine};
use crate::machine::{Level, Levels, Machine, Side};
use crate::rows::{Part, Rows};
use crate::units::{Layer, State};
use harmonium_kernels::{Key, Matrix};
use std::sync::Arc;

/// Each part of some rows, as states or, where it is grey, as probabilities.
pub(crate) struct RemoteRows(Vec<Remote>);

impl RemoteRows {
    /// `None` on the CPU, and for rows that are too many or have missing cells. The host then sends each batch.
    pub fn new(engine: &Engine, rows: &Rows) -> Option<RemoteRows> {
        let accelerator: &dyn Accelerator = &*engine.gpu.as_ref()?.accelerator;
        let layers = engine.machine.visible_layers();
        let send = |(part, layer): (&Part, &Layer)| {
            let mut state = match part.is_grey() {
                true => State::Reals(Matrix::zeros(rows.len(), part.columns)),
                false => State::zeros(layer, rows.len()),
            };
            (0..rows.len()).for_each(|row| state.load(engine.isa, row, part, row, Key::new(0)));
            match &mut state {
                State::Bits(bits) => accelerator.bits(bits),
                reals => accelerator.floats(reals.reals_mut()),
            }
        };
        let fits = rows.len() <= engine.device().most_rows(layers);
        (fits && rows.missing_cells() == 0).then(|| RemoteRows(rows.parts.iter().zip(layers).map(send).collect()))
    }
}

/// The weights of one phase's rows in an average. [`Respond`] describes the fields.
pub(crate) struct RowWeights {
    pub counted: usize,
    pub weights: Vec<f32>,
}

/// How the hidden layers of a phase come by the inputs that they respond to.
#[derive(Clone, Copy)]
pub(crate) enum Stimulus {
    /// They have those of [`Chains::put_inputs`].
    Given,
    /// They take them from the present states.
    Present,
    /// The hidden side is drawn with this key, from the inputs that it responds to.
    Drawn(Key),
}

/// The parts of a [`Visit`] that are not the block's own.
#[derive(Clone, Copy, Default)]
struct Tasks<'a> {
    /// Whether the inputs are summed from the neighbours' states.
    receives: bool,
    draw: Option<Key>,
    /// The side that is kept, the sign, and a level to weigh with the opposite sign.
    weigh: Option<(Side, i32, Option<Level<'a>>)>,
    /// The rows' weights, and whether the responses are centred.
    respond: Option<(&'a RowWeights, bool)>,
}

impl Backend for Gpu {
    fn device(&self) -> Device {
        Device(Some(Arc::clone(&self.accelerator)))
    }

    fn read(&self, machine: &mut Machine) {
        for (coupling, link) in machine.couplings.iter_mut().zip(&self.links) {
            fill(&mut coupling.weights, self.accelerator.read(&link.exact));
        }
        self.read_layers(&mut machine.layers);
    }

    fn sample(&self, engine: &Engine, chains: &mut Chains, levels: Levels, side: Side, key: Key) {
        for layer in engine.machine.side(side) {
            chains.visit(engine, levels, layer, Tasks { receives: true, draw: Some(key), ..Tasks::default() });
        }
    }

    fn weigh(&self, engine: &Engine, chains: &mut Chains, levels: Levels, kept: Side, sign: f64, _: &mut [f64]) {
        for layer in 0..engine.machine.layers.len() {
            let receives = engine.machine.side_of(layer) != kept;
            chains.visit(
                engine,
                levels,
                layer,
                Tasks { receives, weigh: Some((kept, sign as i32, None)), ..Tasks::default() },
            );
        }
    }

    /// Two neighbouring steps weigh the state between them as they draw. A step weighs its summed side together with the step
    /// before it, and its kept side together with the step after it. That leaves one product for each side.
    fn anneal(&self, engine: &Engine, chains: &mut Chains, sweeps: &AnnealedSweeps, log_weights: &mut [f64]) {
        let AnnealedSweeps { path, ref steps, betas, kept, key } = *sweeps;
        let mut levels = [(); 3].map(|_| (0.0, path.start.clone()));
        let set = |(beta, layers): &mut (f32, Vec<Layer>), step: usize| {
            *beta = path.at(engine.isa, betas(step) as f32, layers).beta;
        };
        steps.clone().take(1).for_each(|step| set(&mut levels[2], step));
        for step in steps.clone() {
            let is_first = step == steps.start;
            let is_last = step + 1 == steps.end;
            levels.rotate_left(1);
            if !is_last {
                set(&mut levels[2], step + 1);
            }
            let [before, level, after] = levels.each_ref().map(|(beta, layers)| Level { beta: *beta, layers });
            if is_first {
                self.weigh(engine, chains, level.into(), kept, 1.0, log_weights);
            }
            for (side, sign, neighbour, is_alone) in [(kept.other(), 1, before, is_first), (kept, -1, after, is_last)] {
                let weigh = (!is_alone).then_some((kept, sign, Some(neighbour)));
                let tasks = Tasks { receives: true, draw: Some(key.with(step as u64)), weigh, respond: None };
                engine.machine.side(side).for_each(|layer| chains.visit(engine, level.into(), layer, tasks));
            }
            if is_last {
                self.weigh(engine, chains, level.into(), kept, -1.0, log_weights);
            }
        }
        chains.collect(log_weights);
    }

    fn take_inputs(&self, engine: &Engine, chains: &mut Chains) {
        let mirror = chains.states.there(&self.accelerator, &engine.machine);
        for (remote, inputs) in mirror.inputs.iter().zip(&chains.inputs).skip(engine.machine.visible) {
            self.accelerator.write(remote, bytemuck::cast_slice(inputs.all()));
        }
    }
}

impl Chains {
    fn there(&mut self, engine: &Engine) -> &mut Mirror {
        self.states.there(&engine.gpu().accelerator, &engine.machine)
    }

    fn moved_there(&mut self) {
        self.states.moved_there();
        self.moved();
    }

    fn visit(&mut self, engine: &Engine, levels: Levels, layer: usize, tasks: Tasks) {
        let weights = engine.gpu();
        let side = engine.machine.side_of(layer);
        let common = levels.common();
        let rows = if common.is_some() { 1 } else { self.len() };
        let settings = Vec::from_iter((0..rows).map(|row| setting(levels.of(row), layer)));
        // In training, the machine's own layers on the host are out of date.
        let is_own = common.is_some_and(|level| std::ptr::eq(level.layers, &engine.machine.layers[..]));
        let vectors = weights.learning.get().filter(|_| is_own).map(|learning| &learning.layers[layer]);

        let mirror = self.states.there(&weights.accelerator, &engine.machine);
        let clamp = self.clamps[layer].as_ref().map(|clamp| &clamp.held);
        if tasks.draw.is_some() && mirror.held[layer].as_ref().map(|held| &held.0) != clamp {
            mirror.held[layer] = clamp.map(|held| (held.clone(), mirror.accelerator.bits(held)));
        }
        mirror.weighed |= tasks.weigh.is_some();
        let feeds = engine.feeds(side).filter(|&(.., target)| tasks.receives && target == layer);
        let term = |(index, source, _): (usize, usize, usize)| {
            [(&mirror.states[source], false), weights.factor(index, source > layer)]
        };
        let visit = Visit {
            settings: &settings,
            vectors,
            state: &mirror.states[layer],
            inputs: &mirror.inputs[layer],
            draw: tasks.draw.map(|key| Draw {
                key: key.with(layer as u64),
                first: self.first,
                held: mirror.held[layer].as_ref().map(|held| &held.1),
            }),
            weigh: tasks.weigh.map(|(kept, sign, other)| Weigh {
                summed: side != kept,
                sign,
                other: other.map(|level| setting(level, layer)),
                totals: &mirror.totals,
            }),
            respond: tasks.respond.map(|(rows, centring)| Respond {
                responses: &mirror.responses[layer],
                counted: rows.counted,
                weights: &rows.weights,
                centring,
            }),
        };
        mirror.accelerator.visit(&Vec::from_iter(feeds.map(term)), &visit);
        if tasks.draw.is_some() {
            self.moved_there();
        }
    }

    /// Makes every hidden layer's responses, for [`Gpu::set_gradients`].
    pub(crate) fn respond_there(
        &mut self,
        engine: &Engine,
        level: Level,
        stimulus: Stimulus,
        rows: &RowWeights,
        centring: bool,
    ) {
        let machine = &engine.machine;
        let receives = !matches!(stimulus, Stimulus::Given);
        for side in [Side::Hidden, Side::Visible] {
            let draw = if let (Stimulus::Drawn(key), Side::Hidden) = (stimulus, side) { Some(key) } else { None };
            for layer in machine.side(side).filter(|&layer| layer >= machine.visible) {
                let tasks = Tasks { receives, draw, weigh: None, respond: Some((rows, centring)) };
                self.visit(engine, level.into(), layer, tasks);
            }
        }
    }

    /// As [`Chains::load`], for a block that starts at chain 0. The chains take the chosen rows in turn.
    pub(crate) fn load_there(&mut self, engine: &Engine, rows: &RemoteRows, chosen: &[usize], key: Key) {
        let mut sources =
            Vec::from_iter(chosen.iter().map(|&row| row as u32)).repeat(self.len().div_ceil(chosen.len()));
        sources.truncate(self.len());
        let mirror = self.there(engine);
        for (layer, (from, to)) in rows.0.iter().zip(&mirror.states).enumerate() {
            let is_grey = from.form == Form::Floats && to.form == Form::Bits;
            let how = if is_grey { Source::Drawn { key, layer } } else { Source::Copied };
            mirror.accelerator.fetch(from, Some(&sources), how, to);
        }
        self.release();
        self.moved_there();
    }

    fn fetch_there(&mut self, other: &Chains, rows: Option<&[u32]>, how: Source) -> bool {
        let Some((own, theirs)) = self.states.mirror().zip(other.states.mirror()) else { return false };
        theirs.states.iter().zip(&own.states).for_each(|(from, to)| own.accelerator.fetch(from, rows, how, to));
        self.moved_there();
        true
    }

    /// Takes the states of another block. Returns false unless both are on a device.
    pub(crate) fn copy_there(&mut self, other: &Chains) -> bool {
        self.fetch_there(other, None, Source::Copied)
    }

    /// Exchanges some rows with another block. Returns false unless both are on a device.
    pub(crate) fn swap_there(&mut self, other: &mut Chains, rows: &[usize]) -> bool {
        if self.states.mirror().is_none() {
            return false;
        }
        let mut sources = vec![NO_ROW; self.len()];
        rows.iter().for_each(|&row| sources[row] = row as u32);
        let swapped = self.fetch_there(other, Some(&sources), Source::Swapped);
        if swapped {
            other.moved_there();
        }
        swapped
    }
}

fn setting(level: Level<'_>, layer: usize) -> Setting<'_> {
    (level.beta, &level.layers[layer])
}
