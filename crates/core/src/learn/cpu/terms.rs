//! From a coupling's product to its step: centring, the penalties, and the coordinates in which the optimiser works.

use crate::dense::{in_bands, in_shares, threads_for};
use crate::learn::{Graph, Whitening};
use crate::machine::{Site, SiteMap, share_sites};
use harmonium_kernels::{Crew, Descent, Isa, Matrix, Penalties, TILE};
use itertools::izip;

/// About so many multiplications take as long as the optimiser's work on one weight.
const WEIGHT_COST: usize = 16;

/// The terms of the weights' gradient that are the same for every row.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    pub isa: Isa,
    pub descent: Descent,
    pub penalties: Penalties<'a>,
    /// Multiplies the row's visible mean.
    pub by_mean: &'a [f32],
    /// What each layer is centred on.
    pub lower_offsets: &'a [f32],
    pub upper_offsets: &'a [f32],
}

impl<'a> Terms<'a> {
    /// For a product that is already a step. `zeros` is a padded row.
    pub fn taken(self, zeros: &'a [f32]) -> Terms<'a> {
        Terms { descent: Descent::UNCHANGED, penalties: Penalties::default(), by_mean: zeros, ..self }
    }

    /// Centres one row of the product, whose unit has this mean.
    #[inline(always)]
    fn centre(&self, gradients: &mut [f32], mean: f32) {
        gradients.iter_mut().zip(self.by_mean).for_each(|(gradient, by_mean)| *gradient += mean * by_mean);
    }

    /// Replaces some rows of the product of a coupling that has a graph, from the row `first` on, by their steps.
    pub fn step_in_graph(
        &self,
        graph: &Graph,
        first: usize,
        rows: &mut [f32],
        weights: &[f32],
        means: &[f32],
        memory: &mut [f32],
    ) {
        let stride = self.by_mean.len();
        let width = memory.len() * stride / rows.len();
        self.isa.vectorise(
            #[inline(always)]
            || {
                for (row, step, weights, &mean) in izip!(0.., rows.chunks_mut(stride), weights.chunks(stride), means) {
                    self.centre(step, mean);
                    self.penalties.add_to(step, weights);
                    graph.penalise(first + row, step, weights);
                    self.descent.step(step, &mut memory[row * width..][..width]);
                    graph.confine(first + row, step, weights);
                }
            },
        )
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
        crew: &Crew,
    ) {
        let isa = self.isa;
        let width = memory.all().len() / free.rows();
        let memories = memory.all_mut().chunks_mut(width.max(1)).chain(std::iter::repeat_with(Default::default));
        let units = product.all_mut().chunks_mut(free.stride()).zip(memories);
        share_sites(crew, sites.len(), units, |column, mut units| {
            let site = &sites[column];
            let unit = |state: usize| state * sites.len() + column;
            let mut gradient = Matrix::zeros(site.states, free.columns());
            isa.vectorise(
                #[inline(always)]
                || {
                    for (state, (product, _)) in units[..site.states].iter().enumerate() {
                        gradient.row_mut(state).copy_from_slice(product);
                        self.centre(gradient.row_mut(state), means[unit(state)]);
                    }
                },
            );
            let mut step = site.map(isa, gradient, SiteMap::Functions);
            isa.vectorise(
                #[inline(always)]
                || {
                    for (k, (_, memory)) in units[..site.freedom()].iter_mut().enumerate() {
                        self.penalties.add_to(step.row_mut(k), free.row(unit(k)));
                        self.descent.step(step.row_mut(k), memory);
                    }
                },
            );
            let step = site.map(isa, step, SiteMap::Transposed);
            for (state, (product, _)) in units.into_iter().enumerate() {
                if state < site.states { product.copy_from_slice(step.row(state)) } else { product.fill(0.0) }
            }
        });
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
                        self.penalties.add_to(row, weights.row(unit));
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
                        .for_each(|(row, own)| self.descent.step(row, own))
                },
            )
        });
        whitening.apply(product);
    }
}
