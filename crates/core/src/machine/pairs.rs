//! How strongly two categorical sites are coupled.
//!
//! A pair's score is the Frobenius norm of `J_ij` without the alignment gap, less the average product correction (Dunn, Wahl and
//! Gloor, 2008). The couplings of rare letters are mostly noise. So where the frequencies are known, each letter counts by the
//! root of its own, in the norm and in the gauge (after Haldane and others, 2016). Otherwise the gauge is the zero-sum one.

use crate::units::Layer;
use harmonium_kernels::Matrix;
use itertools::iproduct;
use nalgebra::DMatrix;
use std::ops::Range;

/// Sites that are closer than this along the chain touch anyway.
pub const SEPARATION: usize = 5;

#[derive(Clone, Debug)]
pub struct ContactMap {
    pub sites: usize,
    /// Sites × sites, symmetric, and zero on the diagonal.
    pub scores: Vec<f64>,
}

impl ContactMap {
    /// The pairs `i < j` that are so far `apart`, best first.
    pub fn ranked(&self, apart: Range<usize>) -> Vec<([usize; 2], f64)> {
        let pairs =
            iproduct!(0..self.sites, apart).map(|(i, apart)| [i, i + apart]).filter(|pair| pair[1] < self.sites);
        let mut ranked: Vec<_> = pairs.map(|[i, j]| ([i, j], self.scores[i * self.sites + j])).collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked
    }
}

/// How much each letter of a site counts. The mean is 1.
pub(crate) fn letter_weights(frequencies: &[f64]) -> Vec<f64> {
    let roots = frequencies.iter().map(|frequency| (frequency + 1e-3).sqrt());
    let mean = roots.clone().sum::<f64>() / frequencies.len() as f64;
    roots.map(|root| root / mean).collect()
}

pub struct PairScores {
    /// Each site's [`letter_weights`].
    weights: Vec<Vec<f64>>,
    gap: Option<usize>,
}

impl PairScores {
    /// The scores of a layer's sites, given each unit's frequency if it is known, and the colour of any alignment gap.
    pub fn new(layer: &Layer, frequencies: Option<&[f32]>, gap: Option<usize>) -> PairScores {
        let frequency = |unit: usize| frequencies.map_or(1.0, |all| f64::from(all[unit]));
        let of_site = |site: usize| letter_weights(&Vec::from_iter(layer.units_of(site).map(frequency)));
        PairScores { weights: (0..layer.columns).map(of_site).collect(), gap }
    }

    /// `J_ij` in the gauge in which its weighted rows and columns add up to zero. `couplings` has a row for each letter of site i.
    pub fn block(&self, [i, j]: [usize; 2], couplings: &Matrix) -> DMatrix<f64> {
        let colours = couplings.rows();
        let mut block =
            DMatrix::from_fn(colours, colours, |a, b| f64::from(couplings.row(a)[b * self.weights.len() + j]));
        for site in [i, j] {
            for column in block.as_mut_slice().chunks_mut(colours) {
                let mean = column.iter().zip(&self.weights[site]).map(|(cell, weight)| cell * weight).sum::<f64>();
                column.iter_mut().for_each(|cell| *cell -= mean / colours as f64);
            }
            block.transpose_mut();
        }
        block
    }

    /// The norm of a site's block with each site.
    pub fn norms(&self, i: usize, couplings: &Matrix) -> Vec<f64> {
        let letters = (0..couplings.rows()).filter(|&letter| Some(letter) != self.gap);
        let norm = |j: usize| {
            let block = self.block([i, j], couplings);
            let square = |(b, a): (usize, usize)| self.weights[i][a] * self.weights[j][b] * block[(a, b)].powi(2);
            iproduct!(letters.clone(), letters.clone()).map(square).sum::<f64>().sqrt()
        };
        (0..self.weights.len()).map(|j| if j == i { 0.0 } else { norm(j) }).collect()
    }

    /// The scores, from every site's norms.
    pub fn corrected(&self, norms: Vec<Vec<f64>>) -> ContactMap {
        let sites = self.weights.len();
        let sums: Vec<f64> = norms.iter().map(|row| row.iter().sum()).collect();
        let total = sums.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let score =
            |(i, j): (usize, usize)| if i == j { 0.0 } else { norms[i.min(j)][i.max(j)] - sums[i] * sums[j] / total };
        ContactMap { sites, scores: iproduct!(0..sites, 0..sites).map(score).collect() }
    }
}
