//! The states of a block of chains, which are wherever they were last changed.

use super::{Accelerator, Form, Later, Remote, TOTAL_UNITS, fill};
use crate::machine::Machine;
use crate::units::{Layer, State};
use harmonium_kernels::{Bits, Matrix};
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, OnceLock};

/// What a block has on the device, for each layer.
pub(crate) struct Mirror {
    pub accelerator: Arc<dyn Accelerator>,
    pub states: Vec<Remote>,
    pub inputs: Vec<Remote>,
    /// A clamp's mask, and its copy.
    pub held: Vec<Option<(Bits, Remote)>>,
    /// Used in training, and only by hidden layers.
    pub responses: Vec<Remote>,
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
            *total += words.iter().zip(TOTAL_UNITS).map(|(&word, unit)| unit * f64::from(word as i32)).sum::<f64>();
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
    fn new(accelerator: &Arc<dyn Accelerator>, machine: &Machine, rows: usize) -> Mirror {
        let each = |make: &dyn Fn(&Layer) -> Remote| machine.layers.iter().map(make).collect();
        let form = |layer: &Layer| if layer.units.is_real() { Form::Floats } else { Form::Bits };
        Mirror {
            accelerator: Arc::clone(accelerator),
            states: each(&|layer| accelerator.zeros(rows, layer.size(), form(layer))),
            inputs: each(&|layer| accelerator.zeros(rows, layer.size(), Form::Floats)),
            held: machine.layers.iter().map(|_| None).collect(),
            responses: each(&|layer| accelerator.zeros(rows, layer.size() + 1, Form::Halves)),
            totals: accelerator.zeros(1, 2 * rows, Form::Floats),
            weighed: false,
        }
    }

    fn read(&self) -> Vec<State> {
        let asked = Vec::from_iter(self.states.iter().map(|state| self.accelerator.read(state)));
        let state = |(remote, words): (&Remote, Later)| {
            if remote.form == Form::Bits {
                let mut bits = Bits::zeros(remote.rows, remote.columns);
                bits.all_mut().copy_from_slice(&words());
                return State::Bits(bits);
            }
            let mut reals = Matrix::zeros(remote.rows, remote.columns);
            fill(&mut reals, words);
            State::Reals(reals)
        };
        self.states.iter().zip(asked).map(state).collect()
    }
}

impl States {
    pub fn new(states: Vec<State>) -> States {
        States { here: states.into(), mirror: None, mirrored: false }
    }

    /// Their copy on a device, brought up to date.
    pub fn there(&mut self, accelerator: &Arc<dyn Accelerator>, machine: &Machine) -> &mut Mirror {
        let here = self.here.get().filter(|_| !self.mirrored);
        let new = || Box::new(Mirror::new(accelerator, machine, here.map_or(0, |states| states[0].rows())));
        let mirror = self.mirror.get_or_insert_with(new);
        if let Some(states) = here {
            mirror.states.iter().zip(states).for_each(|(remote, state)| accelerator.write(remote, words(state)));
            self.mirrored = true;
        }
        mirror
    }

    /// That copy, if it is up to date.
    pub fn mirror(&self) -> Option<&Mirror> {
        self.mirror.as_deref().filter(|_| self.mirrored)
    }

    /// To be called after that copy was changed.
    pub fn moved_there(&mut self) {
        self.here.take();
    }

    /// Asks for what the device has added to the log weights, which then starts anew.
    pub fn ask_weights(&mut self) -> Option<Later> {
        let mirror = self.mirror.as_mut().filter(|mirror| mirror.weighed)?;
        let later = mirror.accelerator.read(&mirror.totals);
        mirror.accelerator.clear(&mirror.totals);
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
