//! Scouts, which look for modes that no chain of the negative phase has found.
//!
//! The gradient cannot lower a mode that no chain visits. On many sharp columns such modes arise beside the data's, and may end
//! with most of the probability. A scout is annealed on the hidden units alone. If it ends in a state about as likely as any
//! chain's, it takes the place of a chain, as in a Metropolis move.

use super::{Phases, UpdateContext};
use crate::backend::{Chains, Engine};
use crate::machine::Side;
use crate::mcmc::{AnnealingPath, FLIPS, HiddenPath, rising};

/// The times that a scout draws each hidden unit.
const DRAWS: usize = 40;

/// The steps of all scouts, as a share of the sweeps of the chains.
const EFFORT: f64 = 0.03;

/// The fewest updates between two searches, and the most scouts in one.
const PERIOD: u64 = 32;
const MOST_SCOUTS: usize = 8;

/// The nats by which a scout's state may be less likely than the likeliest chain's.
const MARGIN: f64 = 3.0;

/// Sends out scouts, if it is time.
pub(crate) fn scout(engine: &Engine, phases: &mut Phases, context: UpdateContext) {
    let machine = engine.machine();
    if !HiddenPath::suits(machine) {
        return;
    }
    let steps = (DRAWS * machine.hidden_layers()[0].size()).div_ceil(FLIPS);
    let budget = EFFORT * (context.settings.chains * context.settings.sweeps) as f64 * PERIOD as f64;
    if !(context.update + 1).is_multiple_of(PERIOD * (steps as f64 / budget).ceil() as u64) {
        return;
    }
    let key = context.key_for("scouts");
    let exact = Engine::exact(engine.latest(), engine.isa);
    let path = HiddenPath::new(&exact);
    let log_f = |chains: &mut Chains| {
        let mut totals = vec![0.0; chains.len()];
        path.add_log_f(chains, 1.0, 1.0, &mut totals);
        totals
    };
    let mut scouts = Chains::new(machine, 0, (budget as usize / steps).clamp(1, MOST_SCOUTS));
    path.draw_start(&mut scouts, key.named("start"));
    path.anneal(&mut scouts, 0..steps, &rising(steps), key, None);
    path.draw_side(&mut scouts, Side::Visible, key.named("rows"));

    let blocks = &mut phases.negative.blocks;
    let of_chains =
        Vec::from_iter(blocks.iter().filter(|chains| !chains.is_empty()).flat_map(|chains| log_f(&mut chains.clone())));
    let least = of_chains.iter().copied().fold(f64::MIN, f64::max) - MARGIN;
    for (scout, own) in log_f(&mut scouts).into_iter().enumerate() {
        let key = key.named("place").with(scout as u64);
        let chain = key.below(of_chains.len());
        let is_taken = own > least && key.with(0).uniform().ln() < own - of_chains[chain];
        for chains in blocks.iter_mut().filter(|chains| is_taken && chains.numbers().contains(&chain)) {
            chains.copy_chain(chain - chains.first, &scouts, scout);
        }
    }
}
