//! Sharing the columns among a few layers. All sites of a layer have as many states as its largest, and each layer costs time.

use super::Variable;
use harmonium_core::units::Units;
use itertools::Itertools;

/// Roughly the cycles that a sweep spends on a layer of so many sites, each with so many states.
fn cost(sites: usize, states: usize) -> usize {
    400 + if states == 2 { sites } else { states * (12 * sites.div_ceil(16) + 5 * sites) }
}

/// Gives a site to each variable with more than one state, and returns the layers. Sites keep the order of their variables.
pub fn lay_out(variables: &mut [Variable], is_one_layer: bool) -> Vec<(Units, usize)> {
    let sizes = variables.iter().map(Variable::state_count).enumerate().filter(|pair| pair.1 > 1);
    let sizes = Vec::from_iter(sizes.sorted_by_key(|pair| pair.1));
    // For the first so many of those, the least cost and where the last layer then begins.
    let mut best = vec![(0, 0)];
    for end in 1..=sizes.len() {
        let starts = 0..if is_one_layer { 1 } else { end };
        best.extend(starts.map(|start| (best[start].0 + cost(end - start, sizes[end - 1].1), start)).min());
    }
    let mut layers = Vec::new();
    let mut end = sizes.len();
    while end > 0 {
        let own = &sizes[best[end].1..end];
        for (column, &(index, _)) in own.iter().sorted().enumerate() {
            variables[index].site = Some([layers.len(), column]);
        }
        let states = own[own.len() - 1].1;
        layers.push((if states == 2 { Units::Binary } else { Units::Categorical(states as u16) }, own.len()));
        end -= own.len();
    }
    layers
}
