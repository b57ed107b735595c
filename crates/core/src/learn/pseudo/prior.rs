//! The penalties on a Potts or Ising model's parameters, as the negative log of a prior.
//!
//! A pair of sites costs `λ ‖J‖² + κ ‖J‖`. The pseudo-likelihood counts each pair twice, so λ is the prior's precision.
//!
//! One λ for all pairs suits proteins, but it shrinks the strong couplings of a sparse graph of spins, which the data bound only
//! from below. So between binary sites each pair has a variance of its own, drawn from one wide distribution whose scale is
//! learned too. That makes the prior a Cauchy distribution. The variances follow MacKay's (1992) rule for the evidence.

use super::Shape;
use crate::base::parallel;
use harmonium_kernels::{Isa, Matrix};
use itertools::izip;

/// The degrees of freedom of the variances' distribution.
const FREEDOM: f64 = 1.0;
/// The norm is rounded off within this distance of zero, so that it has a gradient there.
const ROUNDING: f32 = 1e-3;

pub struct Prior {
    pub shape: Shape,
    /// Each pair's λ, in both orders. It is infinite for a pair that is not coupled.
    pub precisions: Matrix,
    /// κ, and the factor of the squared fields.
    pub l1: f32,
    pub field_penalty: f32,
    /// Each unit's variance times the root of the rows' weight. The product of two is what the rows tell of their coupling.
    spreads: Vec<f32>,
    root: f32,
}

fn square(block: &[f32]) -> f32 {
    block.iter().map(|cell| cell * cell).sum()
}

impl Prior {
    /// A prior with one precision and no other penalty, for rows of this total weight and these frequencies. With `edges`, no
    /// other pairs are coupled.
    pub fn new(shape: Shape, precision: f32, edges: Option<&[[usize; 2]]>, frequencies: &[f32], weight: f64) -> Prior {
        let usual = if edges.is_some() { f32::INFINITY } else { precision };
        let root = (weight as f32).max(1.0).sqrt();
        let mut prior = Prior {
            shape,
            precisions: Matrix::from_fn(shape.sites, shape.sites, |i, j| if i == j { f32::INFINITY } else { usual }),
            l1: 0.0,
            field_penalty: 0.0,
            spreads: frequencies.iter().map(|f| root * f * (1.0 - f) + 0.5 / root).collect(),
            root,
        };
        edges.into_iter().flatten().for_each(|&pair| prior.set(pair, precision));
        prior
    }

    pub fn set(&mut self, [i, j]: [usize; 2], precision: f32) {
        self.precisions.row_mut(i)[j] = precision;
        self.precisions.row_mut(j)[i] = precision;
    }

    /// The pairs that are coupled, with the later site first.
    pub fn pairs(&self) -> Vec<[usize; 2]> {
        let all = (0..self.shape.sites).flat_map(|i| (0..i).map(move |j| [i, j]));
        all.filter(|&[i, j]| self.precisions.row(i)[j].is_finite()).collect()
    }

    /// Sets the couplings of all other pairs to zero.
    pub fn confine(&self, parameters: &mut [f32]) {
        for (i, (_, blocks)) in self.shape.segments(parameters).into_iter().enumerate() {
            let blocks = blocks.chunks_exact_mut(self.shape.block_size()).zip(self.precisions.row(i));
            blocks.filter(|(_, precision)| precision.is_infinite()).for_each(|(block, _)| block.fill(0.0));
        }
    }

    /// Adds the penalty's gradient, and writes the inverse of an estimate of each parameter's curvature. Returns the penalty, and
    /// the number of parameters that the rows determine rather than the prior.
    pub fn add(&self, parameters: &[f32], gradient: &mut [f32], scales: &mut [f32], isa: Isa) -> [f64; 2] {
        let sites = izip!(0.., self.shape.segments(gradient), self.shape.segments(scales));
        let parts = parallel::map(sites, |(site, gradient, scales)| {
            isa.vectorise(
                #[inline(always)]
                || self.add_at(site, parameters, gradient, scales),
            )
        });
        [0, 1].map(|which| parts.iter().map(|part| part[which]).sum())
    }

    #[inline(always)]
    fn add_at(
        &self,
        i: usize,
        parameters: &[f32],
        gradient: (&mut [f32], &mut [f32]),
        scales: (&mut [f32], &mut [f32]),
    ) -> [f64; 2] {
        let shape = self.shape;
        let spreads = &self.spreads[shape.units_of(i)];
        let fields = &parameters[shape.fields(i)];
        for (field, slope, scale, spread) in izip!(fields, gradient.0, scales.0, spreads) {
            *slope += 2.0 * self.field_penalty * field;
            *scale = 1.0 / (self.root * spread + 2.0 * self.field_penalty);
        }
        let mut penalty = f64::from(self.field_penalty * square(fields));
        let mut determined = shape.colours as f64;
        let size = shape.block_size();
        let mut shares = vec![0.0; shape.colours];
        for (j, slopes, scales) in izip!(0..i, gradient.1.chunks_exact_mut(size), scales.1.chunks_exact_mut(size)) {
            let precision = self.precisions.row(i)[j];
            if precision.is_infinite() {
                slopes.fill(0.0);
                scales.fill(0.0);
                continue;
            }
            let block = &parameters[shape.block(i, j)];
            let square = square(block);
            let norm = (square + ROUNDING * ROUNDING).sqrt();
            let pull = 2.0 * precision + self.l1 / norm;
            penalty += f64::from(precision * square + self.l1 * norm);
            izip!(slopes, block).for_each(|(slope, coupling)| *slope += pull * coupling);
            for (scales, own) in scales.chunks_exact_mut(shape.colours).zip(spreads) {
                for (scale, share, other) in izip!(scales, &mut shares, &self.spreads[shape.units_of(j)]) {
                    *scale = 1.0 / (pull + 2.0 * own * other);
                    *share += 2.0 * own * other * *scale;
                }
            }
        }
        determined += f64::from(shares.iter().sum::<f32>());
        [penalty, determined]
    }

    /// Uncouples each pair for which a Newton step with the true norm would end at zero. The gradient includes the penalty's.
    pub fn prune(&mut self, parameters: &[f32], gradient: &[f32], scales: &[f32]) {
        for [i, j] in self.pairs() {
            let block = self.shape.block(i, j);
            let cells = izip!(&parameters[block.clone()], &gradient[block.clone()], &scales[block]);
            let force: f32 = cells.map(|(coupling, slope, scale)| (coupling / scale - slope).powi(2)).sum();
            if force.sqrt() <= self.l1 {
                self.set([i, j], f32::INFINITY);
            }
        }
    }

    /// Learns each pair's precision from the couplings of binary sites.
    pub fn learn(&mut self, coupling: impl Fn(usize, usize) -> f32) {
        let pairs = self.pairs();
        let squares = Vec::from_iter(pairs.iter().map(|&[i, j]| f64::from(coupling(i, j)).powi(2)));
        let determined = |&[i, j]: &[usize; 2]| {
            let information = self.spreads[i] * self.spreads[j];
            f64::from(information / (information + self.precisions.row(i)[j]))
        };
        let counts = Vec::from_iter(pairs.iter().map(determined));
        let precisions = |scale: f64| {
            izip!(&squares, &counts).map(move |(square, count)| (count + FREEDOM) / (square + FREEDOM * scale))
        };
        // The distribution's scale is the harmonic mean of the variances. Its floor keeps every precision finite.
        let mean = |sum: f64| (sum / pairs.len().max(1) as f64).max(1e-9);
        let scale =
            (0..20).fold(mean(squares.iter().sum()), |scale, _| (1.0 / mean(precisions(scale).sum())).max(1e-9));
        izip!(&pairs, precisions(scale)).for_each(|(&pair, precision)| self.set(pair, precision as f32));
    }
}
