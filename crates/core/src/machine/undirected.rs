//! A Boltzmann machine, with the ways by which chains can reach it.

use super::{BaseRates, Machine, Path};

#[derive(Clone, Debug, PartialEq)]
pub struct Undirected {
    pub machine: Machine,
    pub base: BaseRates,
    /// Machines that training passed through, from one with zero weights on. It is empty unless they were kept.
    pub trajectory: Vec<Machine>,
}

impl Undirected {
    pub fn new(machine: Machine, base: BaseRates) -> Undirected {
        Undirected { machine, base, trajectory: Vec::new() }
    }

    pub fn without_data(machine: Machine) -> Undirected {
        let base = BaseRates::of_machine(&machine);
        Undirected::new(machine, base)
    }

    /// The annealing path from the base rates.
    pub fn path(&self) -> Path {
        Path::new(&self.base.layers, &self.machine)
    }

    /// The machines of the trajectory, and then the machine itself.
    pub(crate) fn machines_mut(&mut self) -> impl Iterator<Item = &mut Machine> {
        self.trajectory.iter_mut().chain([&mut self.machine])
    }
}
