//! From a coupling's product to its step: centring, the penalties, and the coordinates in which the optimiser works.

use crate::dense::{in_bands, in_shares, threads_for};
use crate::learn::{Rule, Whitening};
use crate::machine::{Site, SiteMap, map_sites};
use harmonium_kernels::{Isa, Matrix, TILE};
use itertools::izip;

/// About so many multiplications take as long as the optimiser's work on one weight.
const WEIGHT_COST: usize = 16;

/// The terms of the weights' gradient that are the same for every row.
pub struct Terms<'a> {
    pub isa: Isa,
    pub rule: Rule,
    pub decay: f32,
    /// Multiplies the row's visible mean.
    pub by_mean: &'a [f32],
    /// Multiplies the weight's sign.
    pub by_sign: Option<&'a [f32]>,
    pub upper_offsets: &'a [f32],
    pub centring: bool,
}

impl Terms<'_> {
    /// Centres one row of the product, whose unit has this mean.
    #[inline(always)]
    pub fn centre(&self, gradients: &mut [f32], mean: f32) {
        gradients.iter_mut().zip(self.by_mean).for_each(|(gradient, by_mean)| *gradient += mean * by_mean);
    }

    /// Adds the gradients of the weight decay and of the L1b penalty to those of one row of weights.
    #[inline(always)]
    pub fn penalise(&self, gradients: &mut [f32], weights: &[f32]) {
        let decay = self.decay;
        let cells = gradients.iter_mut().zip(weights);
        match self.by_sign {
            Some(sizes) => izip!(cells, sizes).for_each(|((cell, w), size)| *cell -= decay * w + size.copysign(*w)),
            None => cells.for_each(|(cell, weight)| *cell -= decay * weight),
        }
    }

    /// Replaces the whole product of a coupling whose lower layer has these sites by its step. The penalties and the optimiser act
    /// on the `free` weights.
    pub fn step_by_sites(
        &self,
        product: &mut Matrix,
        sites: &[Site],
        free: &Matrix,
        means: &[f32],
        memory: &mut Matrix,
    ) {
        let isa = self.isa;
        isa.vectorise(
            #[inline(always)]
            || {
                izip!(product.all_mut().chunks_mut(free.stride()), means)
                    .for_each(|(row, &mean)| self.centre(row, mean))
            },
        );
        let mut step = map_sites(isa, sites, product, SiteMap::Functions);
        let width = memory.all().len() / free.rows();
        isa.vectorise(
            #[inline(always)]
            || {
                for (column, site) in sites.iter().enumerate() {
                    for unit in (column..).step_by(sites.len()).take(site.freedom()) {
                        self.penalise(step.row_mut(unit), free.row(unit));
                        self.rule.step(step.row_mut(unit), &mut memory.all_mut()[unit * width..][..width]);
                    }
                }
            },
        );
        *product = map_sites(isa, sites, &step, SiteMap::Transposed);
    }

    /// The same for a lower layer that is whitened. The penalties act on the weights themselves.
    pub fn step_whitened(
        &self,
        product: &mut Matrix,
        whitening: &Whitening,
        weights: &Matrix,
        means: &[f32],
        memory: &mut Matrix,
    ) {
        let stride = weights.stride();
        in_bands(product, WEIGHT_COST * stride, |units, rows| {
            self.isa.vectorise(
                #[inline(always)]
                || {
                    for (unit, row) in units.zip(rows.chunks_mut(stride)) {
                        self.centre(row, means[unit]);
                        self.penalise(row, weights.row(unit));
                    }
                },
            )
        });
        whitening.apply(product);
        let width = memory.all().len() / weights.rows();
        let tiles = izip!(product.all_mut().chunks_mut(TILE * stride), memory.all_mut().chunks_mut(TILE * width));
        in_shares(tiles.collect(), threads_for(WEIGHT_COST * weights.all().len()), |(rows, memory)| {
            self.isa.vectorise(
                #[inline(always)]
                || {
                    izip!(rows.chunks_mut(stride), memory.chunks_mut(width))
                        .for_each(|(row, own)| self.rule.step(row, own))
                },
            )
        });
        whitening.apply(product);
    }
}
