//! A machine, with its weights in the forms that the kernels read, or on a device.

use super::{Backend, Chains, Cpu, Device, Gpu};
use crate::base::parallel;
use crate::machine::{Coupling, Machine, Side};
use crate::units::State;
use harmonium_kernels::{Isa, Key, Lists, Matrix, Packed, Strided, TILE, largest_magnitude};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// A half holds eleven significant bits, so up to this size rounding moves a weight by 1/128 at most, and most by far less.
const LARGEST_HALF: f32 = 32.0;

/// So many weights repay waking other threads to round and pack them.
const WORTH_THREADS: usize = 100_000;

/// A coupling's weights, ready for both directions.
#[derive(Clone)]
pub(crate) enum Link {
    /// Both directions hold the same rounded weights, so chains sample the rounded model exactly. Real values go up
    /// through the machine's own weights, which are rounded to match.
    Packed { up: Packed, down: Packed },
    /// The machine's own weights serve upwards.
    Floats { down: Matrix },
}

#[derive(Clone)]
pub struct Engine {
    pub isa: Isa,
    pub(crate) machine: Machine,
    pub(crate) links: Vec<Link>,
    /// The weights on a card, in place of the links. Training there leaves `machine` out of date.
    pub(crate) gpu: Option<Arc<Gpu>>,
    /// Differs between any two sets of weights, so that chains know when the inputs they carry are stale.
    pub(crate) version: u64,
}

impl Engine {
    /// The fast form: weights to discrete hidden units are rounded to fixed point where that is fine enough.
    ///
    /// They are rounded up or down at random, with no bias. A sparse model has many weights below half a step, whose signs go with
    /// the data's groups, and losing them all would move those groups' shares.
    pub fn new(machine: Machine, isa: Isa) -> Engine {
        let mut engine = Engine { isa, machine, links: Vec::new(), gpu: None, version: next_version() };
        for index in 0..engine.machine.couplings.len() {
            let mut rounded = engine.machine.couplings[index].clone();
            let step = fixed_step(&engine.machine, &rounded, isa.largest_magnitude(rounded.weights.all()));
            if let Some(step) = step {
                round_at_random(&mut rounded.weights, step, Key::new(index as u64).named("rounding"), isa);
            }
            engine.links.push(engine.link(&rounded, step));
            if engine.machine.layers[rounded.lower].units.is_real() {
                engine.machine.couplings[index] = rounded;
            }
        }
        engine
    }

    /// With each weight rounded to the nearest step. The machine's own stay as they are, to take steps finer than that.
    pub(crate) fn for_training(machine: Machine, isa: Isa) -> Engine {
        let mut engine = Engine { isa, machine, links: Vec::new(), gpu: None, version: next_version() };
        let link = |coupling: &Coupling| {
            engine.link(coupling, fixed_step(&engine.machine, coupling, isa.largest_magnitude(coupling.weights.all())))
        };
        engine.links = engine.machine.couplings.iter().map(link).collect();
        engine
    }

    /// The form with unrounded weights, for every figure that is reported.
    pub fn exact(machine: Machine, isa: Isa) -> Engine {
        let links =
            machine.couplings.iter().map(|coupling| Link::Floats { down: coupling.weights.transposed() }).collect();
        Engine { isa, machine, links, gpu: None, version: next_version() }
    }

    /// With its weights on the device, where those between discrete units are rounded to halves if that is fine enough. On
    /// the CPU it is [`Engine::new`].
    pub fn on(device: &Device, machine: Machine, isa: Isa) -> Engine {
        let is_fine = |coupling: &Coupling| largest_magnitude(coupling.weights.all()) <= LARGEST_HALF;
        Engine::placed(device, machine, isa, is_fine, Engine::new)
    }

    /// The same for [`Engine::for_training`]. A device rounds weights of any size, since the host does not watch them grow.
    pub(crate) fn for_training_on(device: &Device, machine: Machine, isa: Isa) -> Engine {
        Engine::placed(device, machine, isa, |_| true, Engine::for_training)
    }

    fn placed(
        device: &Device,
        machine: Machine,
        isa: Isa,
        is_fine: fn(&Coupling) -> bool,
        here: fn(Machine, Isa) -> Engine,
    ) -> Engine {
        let rounds = |coupling: &Coupling| !machine.layers[coupling.lower].units.is_real() && is_fine(coupling);
        match Gpu::new(device, &machine, rounds) {
            Some(weights) => {
                Engine { isa, machine, links: Vec::new(), gpu: Some(weights.into()), version: next_version() }
            }
            None => here(machine, isa),
        }
    }

    pub(crate) fn backend(&self) -> &dyn Backend {
        self.gpu.as_deref().map_or(&Cpu, |gpu| gpu)
    }

    pub(crate) fn device(&self) -> Device {
        self.backend().device()
    }

    pub(crate) fn blocks(&self, chains: Range<usize>) -> Vec<Chains> {
        self.device().blocks(&self.machine, chains)
    }

    pub(crate) fn gpu(&self) -> &Gpu {
        self.gpu.as_ref().expect("the engine is on a device")
    }

    /// The machine with its parameters as training has left them.
    pub(crate) fn latest(&self) -> Machine {
        let mut machine = self.machine.clone();
        self.backend().read(&mut machine);
        machine
    }

    /// Another machine, in the same place and in the form of training.
    pub(crate) fn with(&self, machine: Machine) -> Engine {
        Engine::for_training_on(&self.device(), machine, self.isa)
    }

    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    /// Whether any weights are rounded.
    pub fn is_rounded(&self) -> bool {
        self.links.iter().any(|link| matches!(link, Link::Packed { .. }))
    }

    fn link(&self, coupling: &Coupling, step: Option<f32>) -> Link {
        let weights = &coupling.weights;
        let Some(step) = step else { return Link::Floats { down: weights.transposed() } };
        let mut up = Packed::zeros(weights.rows(), weights.columns());
        let mut down = Packed::zeros(weights.columns(), weights.rows());
        up.step = step;
        down.step = step;
        let tiles = up.tiles(&mut down).into_iter().zip(weights.all().chunks(TILE * weights.stride()));
        for_tiles(tiles.collect(), weights.all().len(), |(mut tile, rows)| self.isa.pack_tile(rows, &mut tile, false));
        Link::Packed { up, down }
    }

    /// Finishes a change to one coupling, whose packed tiles the caller has already refilled at their old step. The link
    /// ends up just as [`Engine::for_training`] would make it, which is what lets a resumed run go on exactly.
    pub(crate) fn refresh(&mut self, index: usize, largest: f32) {
        let coupling = &self.machine.couplings[index];
        match (fixed_step(&self.machine, coupling, largest), self.links.get_mut(index)) {
            (_, None) => {}
            (Some(step), Some(Link::Packed { up, .. })) if up.step == step => {}
            (None, Some(Link::Floats { down })) => coupling.weights.transpose_into(down),
            (step, _) => self.links[index] = self.link(coupling, step),
        }
        self.version = next_version();
    }

    /// The couplings that feed one side, each with its source and target layer.
    pub(crate) fn feeds(&self, side: Side) -> impl Iterator<Item = (usize, usize, usize)> + Clone {
        self.machine.couplings.iter().enumerate().filter_map(move |(index, &Coupling { lower, upper, .. })| {
            let mut ways = [(index, upper, lower), (index, lower, upper)].into_iter();
            ways.find(|&(.., target)| self.machine.side_of(target) == side)
        })
    }

    /// Adds to `out` the input that `source` puts on the layer `target` through a coupling. Discrete states come as `lists`.
    pub(crate) fn add_input(&self, index: usize, target: usize, source: &State, lists: &Lists, out: &mut Matrix) {
        let Coupling { lower, weights, .. } = &self.machine.couplings[index];
        let floats = match (&self.links[index], target != *lower) {
            (_, true) if matches!(source, State::Reals(_)) => weights,
            (Link::Packed { up, .. }, true) => return self.isa.add_packed_rows(up, lists, out.all_mut()),
            (Link::Packed { down, .. }, false) => return self.isa.add_packed_rows(down, lists, out.all_mut()),
            (Link::Floats { .. }, true) => weights,
            (Link::Floats { down }, false) => down,
        };
        match source {
            State::Reals(reals) => self.isa.add_product(Strided::rows_of(reals), floats, out.all_mut()),
            _ => self.isa.add_float_rows(floats, lists, out.all_mut()),
        }
    }
}

/// Calls `work` on the tiles of a matrix of so many weights, on several threads if that pays.
fn for_tiles<T: Send>(tiles: Vec<T>, weights: usize, work: impl Fn(T) + Sync + Send) {
    if weights < WORTH_THREADS { tiles.into_iter().for_each(work) } else { parallel::each(tiles, work) }
}

/// Moves each weight to its nearest step or, with the chance that leaves no bias, to the one on its other side.
fn round_at_random(weights: &mut Matrix, step: f32, key: Key, isa: Isa) {
    let [count, tile] = [weights.all().len(), TILE * weights.stride()];
    let per_step = step.recip();
    for_tiles((0..).step_by(tile).zip(weights.all_mut().chunks_mut(tile)).collect(), count, |(first, weights)| {
        isa.vectorise(
            #[inline(always)]
            || {
                for (place, weight) in weights.iter_mut().enumerate() {
                    let nearest = (*weight * per_step).round_ties_even();
                    let rest = *weight * per_step - nearest;
                    let is_beyond = (key.draw(first + place) as i32 as f32) < rest.abs() * Key::RANGE;
                    *weight = (nearest + f32::from(is_beyond).copysign(rest)) * step;
                }
            },
        )
    });
}

/// The fixed-point step for weights as large as `largest`, or `None` if they need floats.
///
/// It is a power of two, so sums of steps are exact in `f32` and carried inputs never drift. Rounding moves a
/// state's log weight by about `step * sqrt(active pairs / 12)`; the limits hold that under 0.15.
fn fixed_step(machine: &Machine, coupling: &Coupling, largest: f32) -> Option<f32> {
    let [lower, upper] = [coupling.lower, coupling.upper].map(|index| &machine.layers[index]);
    let suits = coupling.lower != coupling.upper && !upper.units.is_real();
    let pairs = (lower.columns * upper.columns) as f32;
    let coarsest = (2.5 / pairs.sqrt()).min(1.0 / 256.0);
    let mut steps = (8..=14).rev().map(|bits| 1.0 / (1 << bits) as f32);
    let short = lower.columns.max(upper.columns) <= Packed::LONGEST_LIST;
    steps.find(|step| largest <= step * Packed::LIMIT).filter(|&step| suits && short && step <= coarsest)
}

impl Machine {
    /// Sets the weights to those that the chains of training see, which every fast engine then holds exactly.
    pub(crate) fn round_weights(&mut self) {
        for index in 0..self.couplings.len() {
            let coupling = &self.couplings[index];
            let Some(step) = fixed_step(self, coupling, largest_magnitude(coupling.weights.all())) else { continue };
            let round = |weight: &mut f32| *weight = (*weight / step).round_ties_even() * step;
            self.couplings[index].weights.all_mut().iter_mut().for_each(round);
        }
    }
}

fn next_version() -> u64 {
    static VERSIONS: AtomicU64 = AtomicU64::new(1);
    VERSIONS.fetch_add(1, Ordering::Relaxed)
}
