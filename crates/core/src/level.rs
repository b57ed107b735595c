//! The models that a chain can be moved under: the target, and those on the way to it.

use crate::layer::Layer;
use crate::machine::Machine;
use harmonium_kernels::Isa;

/// A machine's weights times `beta`, with these layers in place of its own.
#[derive(Clone, Copy)]
pub struct Level<'a> {
    pub beta: f32,
    pub layers: &'a [Layer],
}

impl Machine {
    /// The machine itself.
    pub fn level(&self) -> Level<'_> {
        Level { beta: 1.0, layers: &self.layers }
    }
}

/// The geometric path from independent units, at β = 0, to a target, at β = 1.
///
/// It is geometric on visible and hidden units together (Salakhutdinov and Murray, 2008), which is not the same as
/// scaling the free energy.
#[derive(Clone)]
pub struct Path {
    pub start: Vec<Layer>,
    pub target: Vec<Layer>,
    /// The target's own factor on the weights: 1, unless it is at another temperature.
    pub reach: f32,
}

impl Path {
    /// From the given visible layers, and neutral hidden ones.
    pub fn new(visible: &[Layer], machine: &Machine) -> Path {
        let hidden = machine.hidden().map(|layer| Layer::neutral(layer.units, layer.columns));
        Path { start: visible.iter().cloned().chain(hidden).collect(), target: machine.layers.clone(), reach: 1.0 }
    }

    /// From neutral layers throughout.
    pub fn uniform(machine: &Machine) -> Path {
        let neutral = |layer: &Layer| Layer::neutral(layer.units, layer.columns);
        Path::new(&machine.visible_layers().iter().map(neutral).collect::<Vec<_>>(), machine)
    }

    /// Divides the target's whole energy by a temperature.
    pub fn at_temperature(mut self, temperature: f32) -> Path {
        self.target.iter_mut().flat_map(|layer| layer.parameters.all_mut()).for_each(|value| *value /= temperature);
        Path { reach: self.reach / temperature, ..self }
    }

    pub fn first(&self) -> Level<'_> {
        Level { beta: 0.0, layers: &self.start }
    }

    pub fn last(&self) -> Level<'_> {
        Level { beta: self.reach, layers: &self.target }
    }

    /// The target as a machine of its own, given the one whose weights it scales.
    pub(crate) fn last_machine(&self, machine: &Machine) -> Machine {
        let mut last = Machine { layers: self.target.clone(), ..machine.clone() };
        last.couplings
            .iter_mut()
            .flat_map(|coupling| coupling.weights.all_mut())
            .for_each(|weight| *weight *= self.reach);
        last
    }

    /// The level at `beta`, written into `layers`, which began as a copy of the start.
    pub fn at<'a>(&self, isa: Isa, beta: f32, layers: &'a mut [Layer]) -> Level<'a> {
        for ((layer, start), target) in layers.iter_mut().zip(&self.start).zip(&self.target) {
            let cells = layer.parameters.all_mut().iter_mut().zip(start.parameters.all()).zip(target.parameters.all());
            isa.vectorise(
                #[inline(always)]
                || cells.for_each(|((cell, start), target)| *cell = (1.0 - beta) * start + beta * target),
            );
        }
        Level { beta: beta * self.reach, layers }
    }

    /// ln Z of the start, for rows of one length.
    pub fn log_z_start(&self, isa: Isa, length: f32) -> f64 {
        let cumulant =
            |layer: &Layer| layer.units.unit().cumulant(layer.alone(isa, length), &mut vec![0.0; layer.bias().len()]);
        self.start.iter().map(cumulant).sum()
    }
}
