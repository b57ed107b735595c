//! What the methods of [`Chains`] ask of a device.
//!
//! A device keeps no inputs from one operation to the next. Summing them again costs less than storing them.

use super::chains::Chains;
use crate::backend::engine::Engine;
use crate::backend::mirror::Mirror;
use crate::backend::{Backend, Draw, Form, NO_ROW, Remote, Respond, Setting, Source, Visit, Weigh};
use crate::machine::Side;
use crate::machine::path::{Level, Levels};
use crate::rows::{Part, Rows};
use crate::units::layer::Layer;
use crate::units::state::State;
use harmonium_kernels::{Key, Matrix};

/// Each part of some rows, as states or, where it is grey, as probabilities.
pub(crate) struct RemoteRows(Vec<Remote>);

impl RemoteRows {
    /// `None` on the CPU, and for rows that are too many or have missing cells. The host then sends each batch.
    pub fn new(engine: &Engine, rows: &Rows) -> Option<RemoteRows> {
        let backend: &dyn Backend = &*engine.remote.as_ref()?.backend;
        let layers = engine.machine.visible_layers();
        let send = |(part, layer): (&Part, &Layer)| {
            let mut state = match part.is_grey() {
                true => State::Reals(Matrix::zeros(rows.len(), part.columns)),
                false => State::zeros(layer, rows.len()),
            };
            (0..rows.len()).for_each(|row| state.load(engine.isa, row, part, row, Key::new(0)));
            match &mut state {
                State::Bits(bits) => backend.bits(bits),
                reals => backend.floats(reals.reals_mut()),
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

impl Chains {
    fn there(&mut self, engine: &Engine) -> &mut Mirror {
        self.states.there(&engine.weights().backend, &engine.machine)
    }

    fn moved_there(&mut self) {
        self.states.moved_there();
        self.moved();
    }

    fn visit<'a>(&mut self, engine: &Engine, levels: impl Levels<'a>, layer: usize, tasks: Tasks) {
        let weights = engine.weights();
        let side = engine.machine.side_of(layer);
        let common = levels.common();
        let rows = if common.is_some() { 1 } else { self.len() };
        let settings = Vec::from_iter((0..rows).map(|row| setting(levels.of(row), layer)));
        // In training, the machine's own layers on the host are out of date.
        let is_own = common.is_some_and(|level| std::ptr::eq(level.layers, &engine.machine.layers[..]));
        let vectors = weights.learning.get().filter(|_| is_own).map(|learning| &learning.layers[layer]);

        let mirror = self.states.there(&weights.backend, &engine.machine);
        let clamp = self.clamps[layer].as_ref().map(|clamp| &clamp.held);
        if tasks.draw.is_some() && mirror.held[layer].as_ref().map(|held| &held.0) != clamp {
            mirror.held[layer] = clamp.map(|held| (held.clone(), mirror.backend.bits(held)));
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
        mirror.backend.visit(&Vec::from_iter(feeds.map(term)), &visit);
        if tasks.draw.is_some() {
            self.moved_there();
        }
    }

    pub(crate) fn sample_there<'a>(&mut self, engine: &Engine, levels: impl Levels<'a>, side: Side, key: Key) {
        for layer in engine.machine.side(side) {
            self.visit(engine, levels, layer, Tasks { receives: true, draw: Some(key), ..Tasks::default() });
        }
    }

    pub(crate) fn weigh_there<'a>(&mut self, engine: &Engine, levels: impl Levels<'a>, kept: Side, sign: f64) {
        for layer in 0..engine.machine.layers.len() {
            let receives = engine.machine.side_of(layer) != kept;
            let weigh = Some((kept, sign as i32, None));
            self.visit(engine, levels, layer, Tasks { receives, weigh, ..Tasks::default() });
        }
    }

    /// A step of annealing, which adds ln f before the sweep and subtracts it afterwards. Where a step has a neighbour, the
    /// two weigh the state between them as they draw: this one takes its summed side with the one `before`, and its kept side
    /// with the one `after`. That leaves one product for each side.
    pub(crate) fn anneal_there(
        &mut self,
        engine: &Engine,
        level: Level,
        [before, after]: [Option<Level>; 2],
        kept: Side,
        key: Key,
    ) {
        if before.is_none() {
            self.weigh_there(engine, level, kept, 1.0);
        }
        for (side, sign, neighbour) in [(kept.other(), 1, before), (kept, -1, after)] {
            let weigh = neighbour.map(|neighbour| (kept, sign, Some(neighbour)));
            for layer in engine.machine.side(side) {
                self.visit(engine, level, layer, Tasks { receives: true, draw: Some(key), weigh, respond: None });
            }
        }
        if after.is_none() {
            self.weigh_there(engine, level, kept, -1.0);
        }
    }

    /// Makes every hidden layer's responses, for [`crate::backend::Weights::set_gradients`].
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
                self.visit(engine, level, layer, tasks);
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
            mirror.backend.fetch(from, Some(&sources), how, to);
        }
        self.release();
        self.moved_there();
    }

    fn fetch_there(&mut self, other: &Chains, rows: Option<&[u32]>, how: Source) -> bool {
        let Some((own, theirs)) = self.states.mirror().zip(other.states.mirror()) else { return false };
        theirs.states.iter().zip(&own.states).for_each(|(from, to)| own.backend.fetch(from, rows, how, to));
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

    /// Sends the inputs of [`Chains::put_inputs`].
    pub(crate) fn put_inputs_there(&mut self, engine: &Engine) {
        let mirror = self.states.there(&engine.weights().backend, &engine.machine);
        for (remote, inputs) in mirror.inputs.iter().zip(&self.inputs).skip(engine.machine.visible) {
            mirror.backend.write(remote, bytemuck::cast_slice(inputs.all()));
        }
    }
}

fn setting(level: Level<'_>, layer: usize) -> Setting<'_> {
    (level.beta, &level.layers[layer])
}
