//! Grey levels under noise: y = x + σ ε, cut off at black and white, where ε is standard normal. Besides that, some
//! cells may be impulses, which are black or white whatever x was ("salt and pepper").
//!
//! A model knows a grey level only as the probability that a unit is on, which does not say how the levels are spread.
//! So that is learned from the noisy levels themselves, by empirical Bayes (Kiefer and Wolfowitz, 1956; Efron, 2016).
//! The cells are put in strata by what the model expects of each, and every stratum gets a prior of its own.

use crate::base::parallel;
use harmonium_kernels::Key;
use itertools::izip;

/// Noisy levels are counted in this many bins.
const LEVELS: usize = 256;
const EM_STEPS: usize = 50;
/// A prior is pulled towards the uniform one as if by this many cells.
const UNIFORM_CELLS: f64 = 4.0;
const MOST_STRATA: usize = 32;
/// Two values of σ fit equally well if their log-likelihoods differ by less than this, plus that for each cell.
const TIE: f64 = 2.0;
const TIE_PER_CELL: f64 = 0.002;
/// Where more than this share of the cells is black or white, the fit depends less on EM's last steps, and ties are closer.
const MANY_CLIPPED: f64 = 1.0 / 3.0;
const CLOSE_TIE_PER_CELL: f64 = 0.0007;
/// Impulses must gain this much for each cell, which is more than they gain by making up for a σ that is a little off.
const IMPULSE_GAIN: f64 = 0.005;
/// If more cells than this seem to be impulses, it is rather the model that cannot tell black from white.
const MOST_IMPULSES: f64 = 0.3;
/// Below this σ the priors can explain impulses as clean levels, so that the likelihood cannot tell.
const NEGLIGIBLE_SIGMA: f64 = 0.02;

#[derive(Clone, Copy)]
pub struct Noise {
    pub sigma: f64,
    /// The share of cells that are impulses, half of them black and half white.
    pub impulses: f64,
}

/// How many cells have each noisy level.
type Histogram = [f64; LEVELS];

fn level_of(cell: f32) -> usize {
    (cell * (LEVELS - 1) as f32).round() as usize
}

/// The chance of each noisy level, given each clean level on a grid.
struct Channel {
    grid: Vec<f64>,
    /// For each noisy level, the first clean level that can give it, and the chances from there on.
    chances: Vec<(usize, Vec<f64>)>,
}

impl Channel {
    fn new(Noise { sigma, impulses }: Noise) -> Channel {
        // The grid has two points to a standard deviation.
        let points = ((2.0 / sigma).ceil() as usize + 1).clamp(33, LEVELS);
        let grid = Vec::from_iter((0..points).map(|point| point as f64 / (points - 1) as f64));
        let chance_below = |level: usize, clean: f64| match level {
            0 => 0.0,
            LEVELS => 1.0,
            _ => 0.5 * libm::erfc((clean - (level as f64 - 0.5) / (LEVELS - 1) as f64) / (sigma * 2f64.sqrt())),
        };
        let of_level = |level: usize| {
            let as_impulse = if level == 0 || level == LEVELS - 1 { impulses / 2.0 } else { 0.0 };
            let as_gaussian = |clean: f64| chance_below(level + 1, clean) - chance_below(level, clean);
            let all = grid.iter().map(|&clean| (1.0 - impulses) * as_gaussian(clean) + as_impulse);
            let is_negligible = |chance: &f64| *chance < 1e-7;
            let first = all.clone().take_while(is_negligible).count();
            (first, all.skip(first).take_while(|chance| !is_negligible(chance)).collect())
        };
        Channel { chances: (0..LEVELS).map(of_level).collect(), grid }
    }

    /// The points of the grid that can give a noisy level, each with p(x) p(y | x).
    fn joint<'a>(&'a self, prior: &'a [f64], level: usize) -> impl Iterator<Item = (usize, f64)> + 'a {
        let (first, chances) = &self.chances[level];
        (*first..).zip(izip!(&prior[*first..], chances).map(|(prior, chance)| prior * chance))
    }

    /// p(y), under a prior of the clean levels.
    fn marginal(&self, prior: &[f64], level: usize) -> f64 {
        self.joint(prior, level).map(|(_, joint)| joint).sum()
    }

    /// The prior of the clean levels that explains some noisy ones, by expectation maximisation.
    fn prior(&self, counts: &Histogram) -> Vec<f64> {
        let points = self.grid.len();
        let total = counts.iter().sum::<f64>() + UNIFORM_CELLS;
        let uniform = vec![UNIFORM_CELLS / total / points as f64; points];
        // EM starts from the noisy levels, as it is slow to gather a uniform prior at black and white.
        let mut prior = uniform.clone();
        for (level, count) in counts.iter().enumerate() {
            prior[(level * (points - 1) + (LEVELS - 1) / 2) / (LEVELS - 1)] += count / total;
        }
        for _ in 0..EM_STEPS {
            let mut next = uniform.clone();
            for level in (0..LEVELS).filter(|&level| counts[level] > 0.0) {
                let weight = counts[level] / total / self.marginal(&prior, level);
                self.joint(&prior, level).for_each(|(point, joint)| next[point] += weight * joint);
            }
            prior = next;
        }
        prior
    }

    /// E[x | y] for each noisy level, under the prior that explains the counts.
    fn posterior_means(&self, counts: &Histogram) -> Histogram {
        let prior = self.prior(counts);
        std::array::from_fn(|level| {
            let moment: f64 = self.joint(&prior, level).map(|(point, joint)| joint * self.grid[point]).sum();
            moment / self.marginal(&prior, level)
        })
    }

    /// The log-likelihood of each half of some cells, under the prior of the other half.
    fn cross_validate(&self, halves: &[Histogram; 2]) -> f64 {
        let score = |half: usize| -> f64 {
            let prior = self.prior(&halves[1 - half]);
            (0..LEVELS).map(|level| halves[half][level] * self.marginal(&prior, level).ln()).sum()
        };
        score(0) + score(1)
    }
}

/// For each noisy cell, ln p(y | unit on) − ln p(y | unit off), where a unit is on with the clean level's probability.
///
/// The model has yet to be asked, so the noise is estimated as if each column were expected at its mean.
pub fn evidence(noisy: &[f32], columns: usize, sigma: Option<f64>) -> Vec<f32> {
    let rows = noisy.len() / columns;
    let mean = |column: usize| noisy[column..].iter().step_by(columns).sum::<f32>() / rows as f32;
    let noise = Strata::new(noisy, &Vec::from_iter((0..columns).map(mean)).repeat(rows)).estimate_noise(sigma);
    let mut counts = [0.0; LEVELS];
    noisy.iter().for_each(|&cell| counts[level_of(cell)] += 1.0);
    let means = Channel::new(noise).posterior_means(&counts);
    let overall = izip!(&counts, &means).map(|(count, mean)| count * mean).sum::<f64>() / noisy.len() as f64;
    let of_level = means.map(|mean| (logit(mean.clamp(1e-3, 1.0 - 1e-3)) - logit(overall)) as f32);
    noisy.iter().map(|&cell| of_level[level_of(cell)]).collect()
}

pub fn logit(probability: f64) -> f64 {
    let probability = probability.clamp(1e-9, 1.0 - 1e-9);
    (probability / (1.0 - probability)).ln()
}

/// Noisy cells, row after row, beside the level that the model expects of each from the rest of its row.
pub struct Strata<'a> {
    noisy: &'a [f32],
    expected: &'a [f32],
    /// The expected levels at which one stratum ends and the next begins.
    bounds: Vec<f32>,
    /// For each stratum, the counts of two random halves of its cells.
    halves: Vec<[Histogram; 2]>,
}

impl<'a> Strata<'a> {
    pub fn new(noisy: &'a [f32], expected: &'a [f32]) -> Strata<'a> {
        let count = (noisy.len().isqrt() / 4).clamp(2, MOST_STRATA);
        let mut sorted = expected.to_vec();
        sorted.sort_unstable_by(f32::total_cmp);
        let bounds = (1..count).map(|stratum| sorted[stratum * sorted.len() / count]).collect();
        let mut strata = Strata { noisy, expected, bounds, halves: vec![[[0.0; LEVELS]; 2]; count] };
        let key = Key::new(0).named("halves");
        for (index, &cell) in noisy.iter().enumerate() {
            let stratum = strata.stratum_of(index);
            strata.halves[stratum][key.with(index as u64).below(2)][level_of(cell)] += 1.0;
        }
        strata
    }

    fn stratum_of(&self, index: usize) -> usize {
        self.bounds.partition_point(|&bound| bound <= self.expected[index])
    }

    /// The noise that best predicts held-out cells, with this σ if one is given.
    pub fn estimate_noise(&self, sigma: Option<f64>) -> Noise {
        let (gaussian, score) = self.fit_sigma(sigma, 0.0);
        let impulses = self.seeming_impulses();
        if impulses == 0.0 || impulses > MOST_IMPULSES {
            return gaussian;
        }
        let (mixed, mixed_score) = self.fit_sigma(sigma, impulses);
        let gains = mixed_score > score + TIE + IMPULSE_GAIN * self.noisy.len() as f64;
        if gains || gaussian.sigma < NEGLIGIBLE_SIGMA { mixed } else { gaussian }
    }

    /// Impulses fall on all cells alike, so the quarter of the strata with the fewest black or white cells bounds them.
    fn seeming_impulses(&self) -> f64 {
        let least_share = |quarter: &[[Histogram; 2]]| {
            let count = |level: usize| quarter.as_flattened().iter().map(|counts| counts[level]).sum::<f64>();
            count(0).min(count(LEVELS - 1)) / (0..LEVELS).map(count).sum::<f64>()
        };
        // An empty quarter gives NaN, which `min` passes over.
        2.0 * self.halves.chunks(self.halves.len().div_ceil(4)).map(least_share).fold(0.5, f64::min)
    }

    /// The noise with these impulses and the best σ, and the highest log-likelihood of any σ.
    ///
    /// Little noise on widely spread levels may fit as well as much noise on narrowly spread ones. Of those values the one
    /// nearest to the cells' roughness is taken. But pictures with many black or white cells are rough by themselves, and
    /// get the least, which does no harm.
    fn fit_sigma(&self, given: Option<f64>, impulses: f64) -> (Noise, f64) {
        let sigmas = given.map_or_else(|| (0..27).map(|step| 0.005 * 1.2f64.powi(step)).collect(), |sigma| vec![sigma]);
        let scored = parallel::map(sigmas, |sigma| {
            let channel = Channel::new(Noise { sigma, impulses });
            (sigma, self.halves.iter().map(|halves| channel.cross_validate(halves)).sum::<f64>())
        });
        let best = scored.iter().map(|&(_, score)| score).fold(f64::MIN, f64::max);
        let cells = self.noisy.len() as f64;
        let clipped = self.halves.as_flattened().iter().map(|counts| counts[0] + counts[LEVELS - 1]).sum::<f64>();
        let is_clipped = clipped > MANY_CLIPPED * cells;
        let least = best - TIE - cells * if is_clipped { CLOSE_TIE_PER_CELL } else { TIE_PER_CELL };
        let tied = Vec::from_iter(scored.into_iter().filter(|&(_, score)| score >= least).map(|(sigma, _)| sigma));
        let sigma = if is_clipped { tied[0] } else { self.roughness().clamp(tied[0], tied[tied.len() - 1]) };
        (Noise { sigma, impulses }, best)
    }

    /// The σ that the median second difference of the residuals shows, if the clean residuals are smooth along a row
    /// (Donoho and Johnstone, 1994). A second difference has the variance 6 σ², and its median size is 0.6745 of its spread.
    fn roughness(&self) -> f64 {
        let residual = |index: usize| self.noisy[index] - self.expected[index];
        let size = |index: usize| (residual(index - 2) - 2.0 * residual(index - 1) + residual(index)).abs();
        let mut sizes = Vec::from_iter((2..self.noisy.len()).map(size));
        sizes.sort_unstable_by(f32::total_cmp);
        sizes.get(sizes.len() / 2).map_or(0.0, |&median| f64::from(median) / (0.6745 * 6f64.sqrt()))
    }

    /// Each cell's mean, given its noisy level and its stratum.
    pub fn posterior_means(&self, noise: Noise) -> Vec<f32> {
        let channel = Channel::new(noise);
        let whole = |[one, other]: &[Histogram; 2]| std::array::from_fn(|level| one[level] + other[level]);
        let means = Vec::from_iter(self.halves.iter().map(|halves| channel.posterior_means(&whole(halves))));
        let mean = |(index, &cell): (usize, &f32)| means[self.stratum_of(index)][level_of(cell)] as f32;
        self.noisy.iter().enumerate().map(mean).collect()
    }
}
