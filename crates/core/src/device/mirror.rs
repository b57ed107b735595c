//! The states of a block of chains, which are wherever they were last changed.

use super::{Backend, Later, Remote};
use crate::machine::Machine;
use crate::state::State;
use harmonium_kernels::{Bits, Matrix, TILE, padded};
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, OnceLock};

/// What a block has on the device, for each layer.
pub(crate) struct Mirror {
    pub backend: Arc<dyn Backend>,
    sizes: Vec<usize>,
    pub states: Vec<Remote>,
    pub inputs: Vec<Remote>,
    /// A clamp's mask, and its copy.
    pub held: Vec<Option<(Bits, Remote)>>,
    /// In training, the responses and the tallies.
    pub records: Vec<[Remote; 2]>,
    /// For each side, the version of the weights that its inputs are from, or 0 if the states have moved since.
    pub received: [u64; 2],
    /// The log weights that were added since they were last asked for.
    pub totals: Remote,
    pub weighed: bool,
}

/// Reading them here brings them back from a device, and changing them here makes the device's copy stale.
pub(crate) struct States {
    here: OnceLock<Vec<State>>,
    mirror: Option<Box<Mirror>>,
    mirrored: bool,
}

/// Log weights, of which a device may still be working out a part.
pub struct Pending(pub(crate) Vec<f64>, pub(crate) Option<Later>);

impl Pending {
    pub fn wait(mut self) -> Vec<f64> {
        for (total, words) in self.0.iter_mut().zip(self.1.map_or(Vec::new(), |later| later()).chunks(2)) {
            *total += f64::from(words[1] as i32) + f64::from(words[0]) / f64::from(1 << 24);
        }
        self.0
    }
}

fn words(state: &State) -> &[u32] {
    match state {
        State::Bits(bits) => bits.all(),
        State::Reals(reals) => bytemuck::cast_slice(reals.all()),
        State::Words(_) => unreachable!("no device admits counts"),
    }
}

impl Mirror {
    fn new(backend: &Arc<dyn Backend>, machine: &Machine, rows: usize) -> Mirror {
        let layers = || machine.layers.iter().map(|layer| (padded(layer.size()), !layer.units.is_real()));
        let state = |(width, bits): (usize, bool)| backend.zeros(rows, if bits { width / TILE } else { width }, bits);
        Mirror {
            backend: Arc::clone(backend),
            sizes: machine.layers.iter().map(|layer| layer.size()).collect(),
            states: layers().map(state).collect(),
            inputs: layers().map(|(width, _)| backend.zeros(rows, width, false)).collect(),
            held: layers().map(|_| None).collect(),
            records: Vec::new(),
            received: [0; 2],
            totals: backend.zeros(rows, 2, false),
            weighed: false,
        }
    }

    fn read(&self) -> Vec<State> {
        let asked = Vec::from_iter(self.states.iter().map(|state| self.backend.read(state)));
        let state = |(remote, &size, words): (&Remote, &usize, Later)| match remote.bits {
            true => {
                let mut bits = Bits::zeros(remote.rows, size);
                bits.all_mut().copy_from_slice(&words());
                State::Bits(bits)
            }
            false => {
                let mut reals = Matrix::zeros(remote.rows, size);
                super::backend::fill(&mut reals, words);
                State::Reals(reals)
            }
        };
        itertools::izip!(&self.states, &self.sizes, asked).map(state).collect()
    }
}

impl States {
    pub fn new(states: Vec<State>) -> States {
        States { here: states.into(), mirror: None, mirrored: false }
    }

    /// Their copy on a device, brought up to date.
    pub fn there(&mut self, backend: &Arc<dyn Backend>, machine: &Machine) -> &mut Mirror {
        let here = self.here.get().filter(|_| !self.mirrored);
        let new = || Box::new(Mirror::new(backend, machine, here.map_or(0, |states| states[0].rows())));
        let mirror = self.mirror.get_or_insert_with(new);
        if let Some(states) = here {
            mirror.states.iter().zip(states).for_each(|(remote, state)| backend.write(remote, words(state)));
            (mirror.received, self.mirrored) = ([0; 2], true);
        }
        mirror
    }

    /// That copy, if it is up to date.
    pub fn mirror(&self) -> Option<&Mirror> {
        self.mirror.as_deref().filter(|_| self.mirrored)
    }

    /// To be called after that copy was changed. The inputs of these sides are then stale.
    pub fn moved_there(&mut self, sides: impl IntoIterator<Item = usize>) {
        self.here.take();
        sides.into_iter().for_each(|side| self.mirror.iter_mut().for_each(|mirror| mirror.received[side] = 0));
    }

    /// Asks for what the device has added to the log weights, which then starts anew.
    pub fn ask_weights(&mut self) -> Option<Later> {
        let mirror = self.mirror.as_mut().filter(|mirror| mirror.weighed)?;
        let later = mirror.backend.read(&mirror.totals);
        mirror.backend.clear(&mirror.totals);
        mirror.weighed = false;
        Some(later)
    }
}

impl Deref for States {
    type Target = Vec<State>;

    #[inline]
    fn deref(&self) -> &Vec<State> {
        self.here.get_or_init(|| self.mirror.as_ref().expect("states that are not here are there").read())
    }
}

impl DerefMut for States {
    #[inline]
    fn deref_mut(&mut self) -> &mut Vec<State> {
        let _: &Vec<State> = self;
        self.mirrored = false;
        self.here.get_mut().expect("they were just fetched")
    }
}

impl Clone for States {
    fn clone(&self) -> States {
        States::new(self.to_vec())
    }
}
