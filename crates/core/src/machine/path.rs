//! The models that a chain can be moved under: the target, and those on the way to it.

use super::{Groups, Machine};
use crate::units::Layer;
use harmonium_kernels::Isa;

/// A machine's weights times `beta`, with these layers in place of its own.
#[derive(Clone, Copy)]
pub struct Level<'a> {
    pub beta: f32,
    pub layers: &'a [Layer],
}

/// The level of each chain of a block.
#[derive(Clone, Copy)]
pub enum Levels<'a> {
    Common(Level<'a>),
    Each(&'a [Level<'a>]),
}

impl<'a> From<Level<'a>> for Levels<'a> {
    fn from(level: Level<'a>) -> Levels<'a> {
        Levels::Common(level)
    }
}

impl<'a> Levels<'a> {
    #[inline]
    pub fn of(self, row: usize) -> Level<'a> {
        match self {
            Levels::Common(level) => level,
            Levels::Each(levels) => levels[row],
        }
    }

    /// The level, if all chains have the same.
    pub fn common(self) -> Option<Level<'a>> {
        let Levels::Each(levels) = self else { return Some(self.of(0)) };
        let first = *levels.first()?;
        levels.iter().all(|level| level.beta == first.beta && std::ptr::eq(level.layers, first.layers)).then_some(first)
    }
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
}

impl Path {
    /// From the given visible layers, and neutral hidden ones.
    pub fn new(visible: &[Layer], machine: &Machine) -> Path {
        let hidden = machine.hidden_layers().iter().map(|layer| Layer::neutral(layer.units, layer.columns));
        Path { start: visible.iter().cloned().chain(hidden).collect(), target: machine.layers.clone() }
    }

    /// From the first of some groups, to which the other groups add their differences.
    pub fn from_groups(groups: &Groups, machine: &Machine) -> Path {
        Path::new(&groups.members()[0], machine)
    }

    /// From neutral layers throughout.
    pub fn uniform(machine: &Machine) -> Path {
        let neutral = |layer: &Layer| Layer::neutral(layer.units, layer.columns);
        Path::new(&machine.visible_layers().iter().map(neutral).collect::<Vec<_>>(), machine)
    }

    pub fn first(&self) -> Level<'_> {
        Level { beta: 0.0, layers: &self.start }
    }

    pub fn last(&self) -> Level<'_> {
        Level { beta: 1.0, layers: &self.target }
    }

    /// The start as a machine with the same shape as the target, and zero weights.
    pub fn first_machine(&self, target: &Machine) -> Machine {
        let mut first = Machine { layers: self.start.clone(), ..target.clone() };
        first.couplings.iter_mut().for_each(|coupling| coupling.weights.all_mut().fill(0.0));
        first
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
        Level { beta, layers }
    }

    /// ln Z of the start, for rows of one length.
    pub fn log_z_start(&self, isa: Isa, length: f32) -> f64 {
        let cumulant =
            |layer: &Layer| layer.units.unit().cumulant(layer.alone(isa, length), &mut vec![0.0; layer.bias().len()]);
        self.start.iter().map(cumulant).sum()
    }
}
