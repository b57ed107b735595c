//! The inputs that the layers of some chains put on each other, as sums of rows of weights.

use crate::backend::{Chains, Engine, Link, Receipt};
use crate::machine::Side;
use crate::units::State;
use harmonium_kernels::{Listing, Matrix};

impl Chains {
    /// Brings the inputs of one side up to date, on the CPU.
    pub(crate) fn receive(&mut self, engine: &Engine, side: Side) {
        let receipt = self.receipts[side as usize];
        if receipt.current && receipt.version == engine.version {
            return;
        }
        let isa = engine.isa;
        let machine = &engine.machine;
        let count = self.len();
        for target in machine.side(side) {
            if self.inputs[target].columns() == 0 {
                self.inputs[target] = Matrix::zeros(count, machine.layers[target].size());
            }
        }
        // Fixed-point inputs are exact, so they can be carried: add and subtract the rows of the units that flipped,
        // unless it is quicker to list the units afresh.
        let bits = |source: usize| if let State::Bits(bits) = &self.states[source] { Some(bits) } else { None };
        let packed = |&(index, ..): &(usize, usize, usize)| matches!(engine.links[index], Link::Packed { .. });
        let sources: Vec<_> = engine
            .feeds(side)
            .filter(packed)
            .filter_map(|(index, source, target)| {
                bits(source)
                    .map(|bits| (index, source, bits, Listing::choose(isa, bits, machine.layers[target].size())))
            })
            .collect();
        let carries = sources.len() == engine.feeds(side).count();
        let mut savings = vec![0; count];
        for (_, source, bits, listing) in sources.iter().filter(|_| carries && receipt.version == engine.version) {
            listing.add_savings(isa, &self.sent[*source], bits, &mut savings);
        }
        // Bundles take all the chains or none.
        if sources.iter().any(|(.., listing)| matches!(listing, Listing::Bundled(_))) {
            let total = savings.iter().sum();
            savings.fill(total);
        }
        let carried = Vec::from_iter(savings.iter().map(|&saving| saving > 0));

        for (index, source, target) in engine.feeds(side).filter(|feed| !self.settled.contains(&feed.2)) {
            let replace = !engine.feeds(side).take(index).any(|earlier| earlier.2 == target);
            self.lists.reset(machine.layers[source].size());
            let listing = sources.iter().find(|each| each.0 == index && carried.contains(&false)).map(|each| &each.3);
            if let Some(Listing::Anchored(anchor)) = listing {
                self.lists.anchor_at(isa, anchor);
            }
            match &self.states[source] {
                State::Bits(bits) if matches!(listing, Some(Listing::Bundled(_))) => {
                    self.lists.push_bundles(isa, bits, replace)
                }
                State::Bits(bits) => self.lists.push_changes(isa, &self.sent[source], bits, &carried, replace),
                State::Words(rows) => rows.iter().for_each(|words| self.lists.push(words, replace)),
                State::Reals(_) if replace => self.inputs[target].all_mut().fill(0.0),
                State::Reals(_) => {}
            }
            engine.add_input(index, target, &self.states[source], &self.lists, &mut self.inputs[target]);
            if source == 0 {
                machine.add_bias_repeats(target, &self.lengths, &mut self.inputs[target]);
            }
        }
        for source in machine.side(side.other()).filter(|_| carries) {
            if let State::Bits(bits) = &self.states[source] {
                self.sent[source].copy_from(bits);
            }
        }
        self.receipts[side as usize] = Receipt { version: engine.version, current: true };
    }
}
