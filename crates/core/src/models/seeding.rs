//! An RBM of an alignment that starts with a hidden unit for each strongly coupled pair of sites.
//!
//! From random weights, hidden units learn a family's broad patterns and miss many contacts, each of which adds little to the
//! likelihood. A Potts model finds those at once. Most of a contact's block J_ij is one pattern, `σ u v'`, and a binary unit with
//! the weights `s u` at one site and `s v` at the other gives the coupling `s² Var(h) u v'`. Training keeps such a unit on its
//! two sites, which leaves the broad patterns to the other units.

use super::{StagePlan, untrained_rbm};
use crate::base::parallel;
use crate::machine::{Machine, PairScores, SEPARATION, Undirected, letter_weights};
use crate::units::{Layer, Units};
use harmonium_kernels::{Isa, Key, Matrix};
use nalgebra::DMatrix;
use std::ops::Range;

/// The seeded units for each site: of pairs that are far apart in the chain, and of near ones.
const FAR_PAIRS: f64 = 2.5;
const NEAR_PAIRS: f64 = 0.5;
/// So many units at the least start from random weights.
pub(crate) const FEWEST_FREE: usize = 50;
/// The variance of such a unit given a row. It would be 1/4 for small weights.
const VARIANCE: f64 = 0.2;

/// The usual number of hidden units for an alignment with so many sites.
pub(crate) fn seeded_width(sites: usize) -> usize {
    ((FAR_PAIRS + NEAR_PAIRS) * sites as f64) as usize + (sites / 2).max(2 * FEWEST_FREE)
}

/// The leading pattern of a pair's block, as a hidden unit's weights at each of the two sites. They have a mean of zero.
fn pattern(block: DMatrix<f64>, frequencies: [Vec<f64>; 2]) -> [Vec<f64>; 2] {
    let [left, right] =
        frequencies.each_ref().map(|own| Vec::from_iter(letter_weights(own).into_iter().map(f64::sqrt)));
    let weighted = DMatrix::from_fn(left.len(), right.len(), |a, b| left[a] * block[(a, b)] * right[b]);
    let decomposition = weighted.svd(true, true);
    let size = decomposition.singular_values[0].max(f64::MIN_POSITIVE);
    let u = decomposition.u.expect("it was asked for");
    let v = decomposition.v_t.expect("it was asked for");
    let vectors = [
        Vec::from_iter((0..left.len()).map(|a| u[(a, 0)] / left[a])),
        Vec::from_iter((0..right.len()).map(|b| v[(0, b)] / right[b])),
    ];
    let moment = |site: usize, power: i32| -> f64 {
        vectors[site].iter().zip(&frequencies[site]).map(|(weight, share)| share * weight.powi(power)).sum()
    };
    let spreads = [0, 1].map(|site| (moment(site, 2) - moment(site, 1).powi(2)).max(1e-6).sqrt());
    // Both sites get the same share in the unit's input.
    let scale = |site: usize| (size / VARIANCE * spreads[1 - site] / spreads[site]).sqrt();
    [0, 1].map(|site| vectors[site].iter().map(|weight| scale(site) * (weight - moment(site, 1))).collect())
}

/// The plan's RBM, with its last hidden units made from the strongest pairs of a Potts model. It has the base rates' frequencies.
pub(crate) fn seeded_rbm(potts: &Undirected, plan: &StagePlan, gap: Option<usize>, isa: Isa, key: Key) -> Undirected {
    let layer = &potts.base.layers[0];
    let means = layer.means(isa);
    let frequencies = |site: usize| Vec::from_iter(layer.units_of(site).map(|unit| f64::from(means[unit])));
    let scores = PairScores::new(layer, Some(&means), gap);
    let weights = &potts.machine.couplings[0].weights;
    let rows = |site: usize| weights.select(layer.units_of(site));
    let map = scores.corrected(parallel::map(0..layer.columns, |site| scores.norms(site, &rows(site))));

    let hidden = plan.hidden[0];
    let room = hidden.saturating_sub(FEWEST_FREE) as f64 / (FAR_PAIRS + NEAR_PAIRS);
    let best = |apart: Range<usize>, share: f64| {
        map.ranked(apart).into_iter().take((share * room.min(layer.columns as f64)) as usize)
    };
    let pairs = best(SEPARATION..layer.columns, FAR_PAIRS).chain(best(1..SEPARATION, NEAR_PAIRS));
    let pairs = Vec::from_iter(pairs.map(|(pair, _)| pair));
    let free =
        untrained_rbm(&potts.base, &StagePlan { hidden: vec![hidden - pairs.len()], ..plan.clone() }, isa, key).machine;
    let mut rbm = Undirected::new(
        Machine::rbm(free.visible_layers().to_vec(), Layer::neutral(Units::Binary, hidden)),
        potts.base.clone(),
    );
    let free_weights = &free.couplings[0].weights;
    rbm.machine.layers[1].bias_mut()[..free_weights.stride()].copy_from_slice(free.layers[1].bias());
    rbm.machine.couplings[0].weights =
        Matrix::abreast(&[free_weights.clone(), Matrix::zeros(layer.size(), pairs.len())]);
    for (unit, pair) in (free_weights.columns()..).zip(pairs) {
        let block = scores.block(pair, &rows(pair[0]));
        for (site, pattern) in pair.into_iter().zip(pattern(block, pair.map(frequencies))) {
            for (letter, weight) in layer.units_of(site).zip(pattern) {
                rbm.machine.couplings[0].weights.row_mut(letter)[unit] = weight as f32;
                // The bias takes back what the unit's free energy adds to this letter alone.
                rbm.machine.layers[0].bias_mut()[letter] -= (0.5 + 0.5 * weight.exp()).ln() as f32;
            }
        }
    }
    rbm
}
