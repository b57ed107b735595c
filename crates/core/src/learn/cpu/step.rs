//! One update of the parameters.
//!
//! The step is taken in the centred parameters (Montavon and Müller, 2012; Melchior, Fischer and Wiskott, 2016), whose
//! energy couples `v − o` with `h − λ`. Only plain parameters are stored, so a step ΔW also moves the visible biases by
//! `−ΔW λ` and the hidden ones by `−ΔW' o`.

use super::terms::Terms;
use super::uppers;
use crate::backend::{Engine, Link};
use crate::dense::with_crew;
use crate::learn::{LearnerParts, Memory, Phases, Rule, TRACKING, UpdateContext};
use crate::machine::mean_magnitudes;
use crate::units::{LARGEST_PARAMETER, Layer};
use harmonium_kernels::{Blank, Centring, Matrix, Penalties, TILE, Tile, WeightRows, largest_magnitude};
use itertools::izip;
use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

/// The L1b penalty spares a hidden unit whose mean absolute weight is below this. Weights that round to zero in fixed point would
/// have no gradient, and could never grow again.
const FAINT: f32 = 0.0005;

/// What a coupling's step leaves for the biases to make up: ΔW λ, and ΔW' o in a row for each tile.
struct Moved {
    lower_shifts: Vec<f32>,
    upper_shifts: Matrix,
    largest: f32,
}

/// Up to 32 rows of one coupling.
struct WeightTile<'a> {
    weights: &'a mut [f32],
    memory: &'a mut [f32],
    /// ΔW λ for each row.
    lower_shifts: &'a mut [f32],
    packed: Option<Tile<'a>>,
}

/// The numbers of a run of tiles.
fn numbers<T>(tiles: &[(usize, T)]) -> Range<usize> {
    tiles.first().map_or(0..0, |&(first, _)| first..first + tiles.len())
}

/// The whole product of a coupling's factors.
pub fn whole_product(phases: &Phases, engine: &Engine, index: usize) -> Matrix {
    let isa = engine.isa;
    let weights = &engine.machine.couplings[index].weights;
    Matrix::from_blanks(weights.rows(), weights.columns(), TILE, |tiles| {
        phases.crew.share(tiles.into_iter().enumerate().collect(), |tiles| {
            let mut product = phases.product(isa, index, numbers(&tiles));
            tiles.into_iter().for_each(|(tile, blank)| product.write_tile(tile, blank.zeros(), &[]));
        });
    })
}

/// Turns the product of a layer's coupling to itself into the centred gradient: symmetric, and zero within a column.
fn make_lateral(gradient: &mut Matrix, layer: &Layer, means: &[f32], by_mean: &[f32]) {
    for (unit, mean) in means.iter().enumerate().take(layer.size()) {
        gradient.row_mut(unit).iter_mut().zip(by_mean).for_each(|(cell, by_mean)| *cell += mean * by_mean);
        layer.units_of(unit % layer.columns).for_each(|other| gradient.row_mut(unit)[other] = 0.0);
    }
    let mirror = gradient.transposed();
    gradient.all_mut().iter_mut().zip(mirror.all()).for_each(|(cell, mirror)| *cell = 0.5 * (*cell + mirror));
}

/// Steps along a coupling's product in `phases`, or else along the `given` one, and packs the new weights.
fn move_coupling(
    LearnerParts { engine, phases, memory }: LearnerParts,
    index: usize,
    given: Option<&Matrix>,
    terms: &Terms,
) -> Moved {
    let isa = engine.isa;
    let weights = &mut engine.machine.couplings[index].weights;
    let stride = weights.stride();
    let columns = weights.columns();
    let tiles = weights.rows().div_ceil(TILE);
    let copies = memory.history.couplings[index].rows() / weights.rows();
    let mut memories = memory.history.couplings[index].all_mut().chunks_mut((copies * TILE * stride).max(1));
    let mut packed = match &mut engine.links[index] {
        Link::Packed { up, down } => up.tiles(down).into_iter(),
        Link::Floats { .. } => Vec::new().into_iter(),
    };
    let mut lower_shifts = vec![0.0; tiles * TILE];
    let tiles: Vec<WeightTile> = izip!(weights.all_mut().chunks_mut(TILE * stride), lower_shifts.chunks_mut(TILE))
        .map(|(weights, lower_shifts)| WeightTile {
            weights,
            lower_shifts,
            memory: memories.next().unwrap_or_default(),
            packed: packed.next(),
        })
        .collect();
    let move_tiles = |tiles: Vec<(usize, (WeightTile, Blank))>| {
        let mut product = phases.product(isa, index, numbers(&tiles));
        let mut products = Matrix::zeros(TILE, columns);
        let zeros = vec![0.0; stride];
        let update = |(tile, (mut rows, upper_shifts)): (usize, (WeightTile, Blank))| {
            let products = &mut products.all_mut()[..rows.weights.len()];
            match given {
                Some(gradient) => {
                    products.copy_from_slice(&gradient.all()[tile * TILE * stride..][..rows.weights.len()])
                }
                None => product.write_tile(tile, products, rows.weights),
            }
            let first = tile * TILE;
            let means = &memory.means[index].all()[first..];
            let mut terms = *terms;
            if let Some(graph) = &memory.graph {
                terms.step_in_graph(graph, first, products, rows.weights, means, rows.memory);
                terms = terms.taken(&zeros);
            }
            let centring = Some(Centring {
                means,
                by_mean: terms.by_mean,
                lower_offsets: &terms.lower_offsets[first..],
                upper_offsets: terms.upper_offsets,
                lower_shifts: rows.lower_shifts,
                upper_shifts: upper_shifts.zeros(),
            });
            let own = WeightRows { columns, weights: rows.weights, gradients: products, memory: rows.memory, centring };
            let largest = isa.descend(terms.descent, terms.penalties, own);
            if let Some(tile) = &mut rows.packed {
                isa.pack_tile(rows.weights, tile, phases.crew.size() > 1 && phases.streaming.is_on());
            }
            largest
        };
        tiles.into_iter().map(update).collect::<Vec<f32>>()
    };
    let mut largest = Vec::new();
    let upper_shifts = Matrix::from_blanks(tiles.len(), columns, 1, |blanks| {
        largest = phases.crew.share(tiles.into_iter().zip(blanks).enumerate().collect(), move_tiles);
    });
    Moved { lower_shifts, upper_shifts, largest: largest_magnitude(&largest.concat()) }
}

/// Moves every parameter along the gradient in all ranks' `phases`. Returns false if one is no longer usable.
pub fn take_step(
    engine: &mut Engine,
    phases: &Phases,
    memory: &mut Memory,
    UpdateContext { settings, scales, cluster, weight, share, .. }: UpdateContext,
    rule: Rule,
    ceilings: &[Vec<f32>],
) -> bool {
    let isa = engine.isa;
    let lateral = engine.machine.is_lateral();
    let machine = &engine.machine;
    let offsets = memory.offsets(machine, settings);
    let sites = Arc::clone(&memory.sites);
    let [mut gradients, mut negatives] = [&phases.positive, &phases.negative]
        .map(|phase| Vec::from_iter((0..machine.layers.len()).filter_map(|layer| phase.total(isa, layer))));
    let whitenings = Arc::clone(&memory.whitenings);
    let is_mapped = !sites.is_empty() || whitenings.iter().any(Option::is_some);
    let whole = (0..machine.couplings.len()).filter(|_| lateral || cluster.size() > 1 || is_mapped);
    let mut given = Vec::from_iter(whole.map(|index| whole_product(phases, engine, index)));
    cluster.sum(gradients.iter_mut().chain(&mut negatives).chain(&mut given), weight);
    for (means, data) in memory.means.iter_mut().zip(&gradients).skip(machine.visible) {
        means.all_mut().iter_mut().zip(data.row(0)).for_each(|(mean, now)| *mean += TRACKING * (now - *mean));
    }
    gradients.iter_mut().zip(&negatives).for_each(|(gradient, negative)| gradient.add(1.0, negative));
    gradients[0].row_mut(0).iter_mut().zip(&memory.word_pulls).for_each(|(gradient, pull)| *gradient += pull);

    // Centring subtracts o times the hidden gradient. Sparsity adds its pull times v − o, whose mean is then zero.
    let centring_term =
        |gradient: &Matrix| Vec::from_iter(gradient.row(0).iter().map(|g| if settings.centring { -g } else { 0.0 }));
    let mut by_means: Vec<Vec<f32>> = gradients.iter().map(centring_term).collect();
    for (target, layer) in itertools::iproduct!(settings.sparsity, machine.features()) {
        let gradients = &mut gradients[layer].row_mut(0)[..machine.layers[layer].size()];
        for (gradient, by_mean, mean) in izip!(gradients, &mut by_means[layer], memory.means[layer].all()) {
            let pull = settings.sparsity_cost_at(share) as f32 * (target as f32 - mean);
            *gradient += pull;
            *by_mean += if settings.centring { 0.0 } else { pull };
        }
    }

    let free = machine.free_weights(&sites, isa, &phases.crew);
    let l1b_sizes = |upper: usize| {
        let (means, _) = mean_magnitudes(&free[machine.couplings_into(upper)], isa, &phases.crew);
        let l1b = settings.l1b_at(machine.tier_of(upper)) as f32;
        Vec::from_iter(means.iter().map(|&mean| if mean < FAINT { 0.0 } else { l1b * mean }))
    };
    let mut by_sign = vec![None; machine.layers.len()];
    for upper in uppers(machine).filter(|_| settings.l1b > 0.0) {
        by_sign[upper] = Some(l1b_sizes(upper));
    }
    let free = Vec::from_iter(free.into_iter().take(sites.len()).map(Cow::into_owned));
    if let Some(gradient) = given.first_mut().filter(|_| lateral) {
        make_lateral(gradient, &machine.layers[0], memory.means[0].all(), &by_means[0]);
        by_means[0].fill(0.0);
        // Each pair has one weight, so its penalty must be the same from both ends.
        if let Some(sizes) = by_sign[0].take() {
            let weights = &engine.machine.couplings[0].weights;
            for (i, j) in
                itertools::iproduct!(0..weights.rows(), 0..weights.rows()).filter(|&(i, j)| weights.row(i)[j] != 0.0)
            {
                gradient.row_mut(i)[j] -= (0.5 * (sizes[i] + sizes[j])).copysign(weights.row(i)[j]);
            }
        }
    }
    let decay = settings.weight_decay as f32;
    let mut shifts: Vec<Vec<f32>> = engine.machine.layers.iter().map(|layer| vec![0.0; layer.bias().len()]).collect();
    let mut usable = true;
    let [up, down] = scales;
    for index in 0..engine.machine.couplings.len() {
        let upper = engine.machine.couplings[index].upper;
        let means = memory.means[index].all();
        let zeros = vec![0.0; by_means[upper].len()];
        let mut terms = Terms {
            isa,
            descent: rule.descent(),
            penalties: Penalties { decay, by_sign: by_sign[upper].as_deref() },
            by_mean: &by_means[upper],
            lower_offsets: &Vec::from_iter(means.iter().map(|&mean| if settings.centring { mean } else { 0.0 })),
            upper_offsets: &offsets[upper],
        };
        let history = &mut memory.history.couplings[index];
        if let Some(sites) = sites.get(index).filter(|sites| !sites.is_empty()) {
            terms.step_by_sites(&mut given[index], sites, &free[index], means, history, &phases.crew);
            terms = terms.taken(&zeros);
        } else if let Some(Some(whitening)) = whitenings.get(index) {
            let weights = &engine.machine.couplings[index].weights;
            let step = || terms.step_whitened(&mut given[index], whitening, weights, means, history);
            with_crew(Arc::clone(&phases.crew), step);
            terms = terms.taken(&zeros);
        }
        let Moved { lower_shifts, upper_shifts, largest } =
            move_coupling(LearnerParts { engine, phases, memory }, index, given.get(index), &terms);
        for tile in upper_shifts.all().chunks(terms.by_mean.len()).filter(|_| !lateral) {
            let cells = shifts[upper].iter_mut().zip(tile);
            isa.vectorise(
                #[inline(always)]
                || cells.for_each(|(shift, part)| *shift += up * part),
            );
        }
        shifts[index].iter_mut().zip(lower_shifts).for_each(|(shift, part)| *shift += down * part);
        if lateral {
            // The optimiser's guard against subnormal numbers nudges even weights that have no gradient.
            let layer = &engine.machine.layers[0];
            let weights = &mut engine.machine.couplings[0].weights;
            (0..layer.size()).for_each(|i| layer.units_of(i % layer.columns).for_each(|j| weights.row_mut(i)[j] = 0.0));
        }
        engine.refresh(index, largest);
        usable &= largest <= LARGEST_PARAMETER;
    }

    let visible = engine.machine.visible;
    for (index, (layer, mut step, shifts)) in izip!(&mut engine.machine.layers, gradients, shifts).enumerate() {
        if index >= visible {
            layer.units.unit().fix_scale(&mut step);
        }
        let ceilings = ceilings.get(index).map_or(&[][..], Vec::as_slice);
        rule.move_layer(layer, step, &mut memory.history.layers[index], &shifts, ceilings);
        usable &= layer.is_usable();
    }
    usable
}
