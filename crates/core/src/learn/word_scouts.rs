//! Scouts for the modes in which a document repeats one word.
//!
//! In a replicated softmax, hidden states have the weight exp(N g(h)). The units that favour one word can together make it so likely
//! that g is higher there than at any topic. Such a mode is a single state, so no chain finds it, yet it takes over all long
//! documents. A word w gives the bound max g ≥ b_w + Σ_j max(0, a_j + W_wj), which shows where to look.

use super::{Phases, UpdateContext};
use crate::backend::{Chains, Engine};
use crate::machine::{Machine, Side};
use crate::mcmc::Collapsed;
use harmonium_kernels::{Key, Matrix};
use itertools::{Itertools, izip};

/// The updates between two searches, and the scouts in one.
const PERIOD: u64 = 4;
const SCOUTS: usize = 8;
/// The sweeps that take a scout from its word to the nearest mode, and a length at which they only climb.
const SWEEPS: u64 = 2;
const FROZEN: f64 = 10_000.0;

/// Words to start from. The bound is loose by some tenths of a nat, so it is blurred by as much before the highest are taken.
fn suspects(machine: &Machine, count: usize, key: Key) -> Vec<usize> {
    let [words, hidden] = [0, 1].map(|index| &machine.layers[index]);
    let bound = |word: usize| {
        let inputs = izip!(machine.couplings[0].weights.row(word), hidden.bias());
        words.bias()[word] + inputs.map(|(weight, bias)| (weight + bias).max(0.0)).sum::<f32>()
    };
    let blurred =
        Vec::from_iter((0..words.size()).map(|word| bound(word) + 0.5 * key.with(word as u64).uniform() as f32));
    (0..words.size()).k_largest_by(count, |&a, &b| blurred[a].total_cmp(&blurred[b])).collect()
}

/// The row of the chain with the highest g(h), and that g.
pub(crate) fn highest_per_word(engine: &Engine, chains: &mut Chains) -> (usize, f64) {
    let mut totals = vec![0.0; chains.len()];
    chains.add_log_f(engine, engine.machine().level(), Side::Hidden, 1.0, &mut totals);
    let per_word = izip!(totals, &chains.lengths).map(|(total, length)| total / f64::from(length.max(1.0)));
    per_word.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((0, f64::MIN))
}

/// Up to `count` chains at the modes that lie nearest to single words, unless the machine is no replicated softmax.
pub(crate) fn word_modes(engine: &Engine, count: usize, key: Key) -> Option<Chains> {
    let collapsed = Collapsed::new(engine)?;
    let machine = engine.machine();
    let words = suspects(machine, count, key.named("words"));
    let hidden = &machine.layers[1];
    let input = |scout: usize, unit: usize| machine.couplings[0].weights.row(words[scout])[unit] + hidden.bias()[unit];
    let favouring = Matrix::from_fn(words.len(), hidden.size(), |scout, unit| f32::from(input(scout, unit) > 0.0));
    let mut scouts = Chains::new(machine, 0, words.len());
    scouts.put(1, &[favouring], |scout| scout);
    (0..SWEEPS).for_each(|sweep| collapsed.sweep(engine, &mut scouts, |_, _| FROZEN, key.with(sweep), None));
    Some(scouts)
}

/// Sends out scouts, if it is time. One that beats every chain takes the place of a long one, where the gradient will lower it.
pub(crate) fn scout_words(engine: &Engine, phases: &mut Phases, context: UpdateContext) {
    let key = context.key_for("scouts");
    let is_time = (context.update + 1).is_multiple_of(PERIOD);
    let Some(mut scouts) = is_time.then(|| word_modes(engine, SCOUTS, key)).flatten() else { return };
    let (scout, found) = highest_per_word(engine, &mut scouts);
    let lengths = Vec::from_iter(phases.negative.places().map(|(chains, row)| chains.lengths[row]));
    let mut blocks = Vec::from_iter(phases.negative.blocks.iter_mut().filter(|chains| !chains.is_empty()));
    if blocks.iter_mut().any(|chains| highest_per_word(engine, chains).1 >= found) {
        return;
    }
    let longest =
        (0..lengths.len()).k_largest_by(lengths.len().div_ceil(20), |&a, &b| lengths[a].total_cmp(&lengths[b]));
    let longest = Vec::from_iter(longest);
    let chain = longest[key.named("place").below(longest.len())];
    scouts.set_lengths(|_| lengths[chain]);
    scouts.sample(engine, engine.machine().level(), Side::Visible, key);
    for chains in blocks.into_iter().filter(|chains| chains.numbers().contains(&chain)) {
        chains.copy_chain(chain - chains.first, &scouts, scout);
    }
}
