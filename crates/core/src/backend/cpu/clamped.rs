//! Spares clamped chains the work that could change nothing. In most tables, few rows and few columns have gaps.

use crate::backend::{Chains, Clamp};
use crate::machine::Machine;
use crate::units::State;
use harmonium_kernels::Bits;

impl Chains {
    /// Runs `sweeps` on the chains that have a free visible unit, or on all those of a deep machine. Layers that are wholly held get
    /// no inputs. The states that result are those of sweeping every chain, apart from an RBM's hidden ones.
    pub(super) fn with_free_units(&mut self, machine: &Machine, sweeps: impl FnOnce(&mut Chains)) {
        let is_held = |layer: usize, row: usize| {
            let count = |clamp: &Clamp| clamp.held.row(row).iter().map(|word| word.count_ones() as usize).sum();
            self.clamps[layer].as_ref().map(count) == Some(machine.layers[layer].size())
        };
        let (settled, open): (Vec<usize>, Vec<usize>) =
            (0..machine.visible).partition(|&layer| (0..self.len()).all(|row| is_held(layer, row)));
        let moves = |&row: &usize| machine.is_deep() || !open.iter().all(|&layer| is_held(layer, row));
        let rows = Vec::from_iter((0..self.len()).filter(moves));
        if rows.len() == self.len() {
            self.settled = settled;
            sweeps(self);
        } else if !rows.is_empty() {
            let mut some = Chains { settled, ..self.pick(machine, &rows) };
            sweeps(&mut some);
            for (layer, (place, &row)) in itertools::iproduct!(open, rows.iter().enumerate()) {
                self.states[layer].copy_row(row, &some.states[layer], place);
            }
            self.moved();
        }
    }

    /// A copy of some chains, with their clamps and their evidence.
    fn pick(&self, machine: &Machine, rows: &[usize]) -> Chains {
        let mut some = Chains::new(machine, self.first, rows.len());
        some.picked = Some(rows.to_vec());
        for (place, &row) in rows.iter().enumerate() {
            some.lengths[place] = self.lengths[row];
            some.copy_chain(place, self, row);
        }
        for (index, layer) in machine.layers.iter().enumerate() {
            some.evidence[index] = self.evidence[index].as_ref().map(|all| all.select(rows.iter().copied()));
            let Some(all) = &self.clamps[index] else { continue };
            let mut own =
                Clamp { held: Bits::zeros(rows.len(), layer.size()), values: State::zeros(layer, rows.len()) };
            for (place, &row) in rows.iter().enumerate() {
                own.held.row_mut(place).copy_from_slice(all.held.row(row));
                own.values.copy_row(place, &all.values, row);
            }
            some.clamps[index] = Some(own);
        }
        some
    }
}
