//! The conservative sampling-based likelihood (Bengio, Yao and Cho, 2013): ln of the mean of p(v | h) over sampled h.
//!
//! That mean is a mixture with a component for each sample, so the rows are scored as under any other mixture.

use crate::Result;
use crate::backend::{Chains, Engine, blocks};
use crate::base::{Observer, Silent, in_rounds, parallel, require};
use crate::estimate::Scorer;
use crate::machine::{Machine, Side};
use crate::mcmc::{AnnealingPath, GroupPath, rising};
use crate::rows::Rows;
use crate::units::{Layer, Units};
use harmonium_kernels::padded;

/// Independent sets of chains, which give the error.
const SETS: usize = 10;
const CHAINS: usize = 20;
const SAMPLES_PER_CHAIN: usize = 50;
const WARM_UP: usize = 1000;
const THINNING: usize = 50;

pub fn check(machine: &Machine) -> Result<()> {
    let suits = machine.hidden_layers().len() == 1 && !machine.has_counts();
    require!(suits, Options, "CSL needs a model with one hidden layer, and rows that are not word counts");
    Ok(())
}

/// For each set of chains, each row's ln mean p(v | h).
pub fn log_likelihoods(
    fast: &Engine,
    path: &GroupPath,
    scorer: &Scorer,
    rows: &Rows,
    observer: &dyn Observer,
) -> Result<Vec<Vec<f64>>> {
    let mut sets = Vec::new();
    in_rounds(observer, "CSL", SETS, |round| {
        for set in round {
            let engine = Engine::exact(sampled_mixture(fast, path, scorer, set), fast.isa);
            let scores = Scorer { engine: &engine, effort: None, ..*scorer }.log_f(rows, &Silent(observer));
            sets.push(scores.map(|scores| scores.into_iter().map(|(log_f, _)| log_f).collect()));
        }
    })?;
    sets.into_iter().collect()
}

/// A mixture with Z = 1.
fn sampled_mixture(fast: &Engine, path: &GroupPath, scorer: &Scorer, set: usize) -> Machine {
    let machine = fast.machine();
    let key = scorer.key.named("csl");
    let samples = CHAINS * SAMPLES_PER_CHAIN;
    let mut mixture =
        Machine::rbm(machine.visible_layers().to_vec(), Layer::neutral(Units::Categorical(samples as u16), 1));

    let mut blocks = blocks(machine, set * CHAINS..(set + 1) * CHAINS);
    for draw in 0..SAMPLES_PER_CHAIN {
        let end = WARM_UP + draw * THINNING;
        parallel::each(&mut blocks, |chains: &mut Chains| {
            if draw == 0 {
                path.draw_start(chains, key.named("start"));
            }
            path.anneal(chains, if draw == 0 { 0 } else { end - THINNING }..end, &rising(WARM_UP / 2), key, None);
            chains.receive(scorer.engine, Side::Visible);
        });
        for (chains, row) in blocks.iter().flat_map(Chains::places) {
            let component = draw * CHAINS + (chains.first + row) % CHAINS;
            let mut log_share = -(samples as f64).ln();
            for (index, layer) in machine.visible_layers().iter().enumerate() {
                let given = chains.given(fast, machine.level(), index, row);
                log_share -= layer.units.unit().cumulant(given, &mut vec![0.0; padded(layer.size())]);
                (0..layer.size())
                    .for_each(|unit| mixture.couplings[index].weights.row_mut(unit)[component] = given.input[unit]);
            }
            mixture.layers[machine.visible].bias_mut()[component] = log_share as f32;
        }
    }
    mixture
}
