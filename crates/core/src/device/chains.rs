//! What the methods of [`Chains`] ask of a device.

use super::mirror::Mirror;
use super::{Backend, Draw, Factor, Later, Remote, Setting, Source, Statistic, Weights};
use crate::chains::Chains;
use crate::engine::Engine;
use crate::layer::Layer;
use crate::level::{Level, Levels};
use crate::machine::Side;
use crate::rows::{Part, Rows};
use crate::state::State;
use crate::units::Units;
use harmonium_kernels::{Key, Matrix};

/// More cells than this stay with the host, which sends each batch.
const MOST_CELLS: usize = 1 << 28;

/// Each part of some rows, as states or, where it is grey, as probabilities.
pub(crate) struct RemoteRows(Vec<Remote>);

impl RemoteRows {
    /// `None` on the CPU, and for rows that are too many or have gaps.
    pub fn new(engine: &Engine, rows: &Rows) -> Option<RemoteRows> {
        let (backend, layers) = (&engine.remote.as_ref()?.backend, engine.machine.visible_layers());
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
        let fits = rows.len() * layers.iter().map(|layer| layer.bias().len()).sum::<usize>() <= MOST_CELLS;
        (fits && rows.gaps() == 0).then(|| RemoteRows(rows.parts.iter().zip(layers).map(send).collect()))
    }
}

/// One for all rows if they have the same level.
fn settings<'a>(levels: impl Levels<'a>, layer: usize, rows: usize) -> Vec<Setting<'a>> {
    let same = |a: Level, b: Level| a.beta == b.beta && std::ptr::eq(a.layers, b.layers);
    let count = if (1..rows).all(|row| same(levels.of(row), levels.of(0))) { 1 } else { rows };
    (0..count).map(|row| levels.of(row)).map(|level| (level.beta, &level.layers[layer])).collect()
}

impl Mirror {
    /// Brings a side's inputs up to date, and makes the draw that `draw` gives for each of its layers.
    fn receive<'a>(&'a self, engine: &Engine, weights: &Weights, side: Side, draw: impl Fn(usize) -> Option<Draw<'a>>) {
        for target in engine.machine.side(side) {
            if self.received[side as usize] != engine.version {
                let term = |(index, source, _): (usize, usize, usize)| {
                    [(&self.states[source], false), (&weights.couplings[index], source > target)]
                };
                let terms = Vec::from_iter(engine.feeds(side).filter(|feed| feed.2 == target).map(term));
                self.backend.product(&terms, &self.inputs[target], draw(target));
            } else if let Some(draw) = draw(target) {
                self.backend.draw(&self.inputs[target], draw);
            }
        }
    }
}

impl Chains {
    fn there(&mut self, engine: &Engine) -> &mut Mirror {
        self.states.there(&engine.weights().backend, &engine.machine)
    }

    fn moved_there(&mut self, sides: impl IntoIterator<Item = Side>) {
        self.states.moved_there(sides.into_iter().map(|side| side as usize));
        self.moved();
    }

    pub(crate) fn receive_there(&mut self, engine: &Engine, side: Side) {
        let mirror = self.there(engine);
        mirror.receive(engine, engine.weights(), side, |_| None);
        mirror.received[side as usize] = engine.version;
    }

    pub(crate) fn sample_there<'a>(&mut self, engine: &Engine, levels: impl Levels<'a>, side: Side, key: Key) {
        let (first, layers) = (self.first, 0..engine.machine.layers.len());
        let settings = Vec::from_iter(layers.map(|layer| settings(levels, layer, self.len())));
        let mirror = self.states.there(&engine.weights().backend, &engine.machine);
        for (held, clamp) in mirror.held.iter_mut().zip(&self.clamps) {
            if held.as_ref().map(|held| &held.0) != clamp.as_ref().map(|clamp| &clamp.held) {
                *held = clamp.as_ref().map(|clamp| (clamp.held.clone(), mirror.backend.bits(&clamp.held)));
            }
        }
        mirror.receive(engine, engine.weights(), side, |layer| {
            let (state, held) = (&mirror.states[layer], mirror.held[layer].as_ref().map(|held| &held.1));
            Some(Draw { settings: &settings[layer], key: key.with(layer as u64), first, state, held })
        });
        mirror.received[side as usize] = engine.version;
        self.moved_there([side.other()]);
    }

    pub(crate) fn weigh_there<'a>(&mut self, engine: &Engine, levels: impl Levels<'a>, kept: Side, sign: f64) {
        self.receive_there(engine, kept.other());
        let (rows, mirror) = (self.len(), self.there(engine));
        for layer in 0..engine.machine.layers.len() {
            let summed = engine.machine.side_of(layer) != kept;
            let of = if summed { &mirror.inputs[layer] } else { &mirror.states[layer] };
            mirror.backend.weigh(&settings(levels, layer, rows), (of, summed), sign as f32, &mirror.totals);
        }
        mirror.weighed = true;
    }

    /// As [`Chains::load`], for a block that starts at chain 0.
    pub(crate) fn load_there(&mut self, engine: &Engine, rows: &RemoteRows, source: impl Fn(usize) -> usize, key: Key) {
        let (chosen, mirror) = (Vec::from_iter((0..self.len()).map(|row| Some(source(row)))), self.there(engine));
        for (layer, (from, to)) in rows.0.iter().zip(&mirror.states).enumerate() {
            let how = if from.bits == to.bits { Source::Copied } else { Source::Drawn { key, layer } };
            mirror.backend.fetch(from, &chosen, how, to);
        }
        self.release();
        self.moved_there([Side::Visible, Side::Hidden]);
    }

    /// Takes the states of these rows of another block, or exchanges them. False unless both blocks are on a device.
    pub(crate) fn fetch_there(&mut self, other: &Chains, rows: impl Iterator<Item = usize>, how: Source) -> bool {
        let Some((own, theirs)) = self.states.mirror().zip(other.states.mirror()) else { return false };
        let mut chosen = vec![None; self.len()];
        rows.for_each(|row| chosen[row] = Some(row));
        theirs.states.iter().zip(&own.states).for_each(|(from, to)| own.backend.fetch(from, &chosen, how, to));
        self.moved_there([Side::Visible, Side::Hidden]);
        true
    }

    pub(crate) fn swap_there(&mut self, other: &mut Chains, rows: &[usize]) -> bool {
        let swapped = self.fetch_there(other, rows.iter().copied(), Source::Swapped);
        if swapped {
            other.moved_there([Side::Visible, Side::Hidden]);
        }
        swapped
    }

    /// Sends the inputs of [`Chains::put_inputs`].
    pub(crate) fn put_inputs_there(&mut self, engine: &Engine) {
        let mirror = self.states.there(&engine.weights().backend, &engine.machine);
        for (remote, inputs) in mirror.inputs.iter().zip(&self.inputs).skip(engine.machine.visible) {
            mirror.backend.write(remote, bytemuck::cast_slice(inputs.all()));
        }
        mirror.received = [0; 2];
    }

    /// Makes the responses of chains that have their inputs, and asks for each layer's tally.
    pub(crate) fn record_there(
        &mut self,
        engine: &Engine,
        level: Level,
        coefficients: &[f32],
        offsets: &[Vec<f32>],
    ) -> Vec<Later> {
        let (machine, mirror) = (&engine.machine, self.there(engine));
        let backend: &dyn Backend = &*mirror.backend;
        for (index, layer) in machine.layers.iter().enumerate().skip(mirror.records.len()) {
            let rows = if index < machine.visible { 0 } else { coefficients.len() };
            let sizes = [(rows, layer.bias().len()), (1, layer.parameters.all().len())];
            mirror.records.push(sizes.map(|(rows, width)| backend.zeros(rows, width, false)));
        }
        let record = |(index, [responses, sums]): (usize, &[Remote; 2])| {
            let (setting, offsets) = ((level.beta, &level.layers[index]), &offsets[index][..]);
            let (of, statistic) = match setting.1.units {
                _ if index >= machine.visible => {
                    (&mirror.inputs[index], Statistic::Mean { setting, offsets, responses })
                }
                Units::Gaussian => (&mirror.states[index], Statistic::Moments),
                _ => (&mirror.states[index], Statistic::Value),
            };
            backend.clear(sums);
            backend.tally(of, coefficients, statistic, sums);
            backend.read(sums)
        };
        mirror.records.iter().enumerate().map(record).collect()
    }

    /// The block's term in the product of a coupling between these layers, once it is recorded.
    pub(crate) fn factors(&self, lower: usize, upper: usize) -> [Factor<'_>; 2] {
        let mirror = self.states.mirror().expect("it was recorded there");
        [(&mirror.states[lower], true), (&mirror.records[upper][0], false)]
    }
}
