//! The memory of L-BFGS (Nocedal, 1980), and the arithmetic of its long vectors.

use crate::base::parallel;
use harmonium_kernels::{Isa, Matrix, TILE};
use itertools::izip;

/// Threads take a vector in pieces of this many cells, so that a sum does not depend on their number.
const PIECE: usize = 1 << 14;

/// Adds `factor × from` to `to`.
pub fn add(isa: Isa, to: &mut Matrix, factor: f64, from: &Matrix) {
    let factor = factor as f32;
    parallel::each(izip!(to.all_mut().chunks_mut(PIECE), from.all().chunks(PIECE)), |(to, from)| {
        isa.vectorise(
            #[inline(always)]
            || izip!(to, from).for_each(|(to, from)| *to += factor * from),
        );
    });
}

/// The sum of the products of some vectors' cells. It is the same on every instruction set, so that all ranks decide alike.
pub fn dot<const N: usize>(isa: Isa, vectors: [&Matrix; N]) -> f64 {
    let length = vectors[0].all().len();
    let piece = |start: usize| {
        let pieces = vectors.map(|vector| vector.all()[start..length.min(start + PIECE)].as_chunks::<TILE>().0);
        isa.vectorise(
            #[inline(always)]
            || {
                let mut sums = [0.0; TILE];
                for (tile, mut products) in pieces[0].iter().copied().enumerate() {
                    pieces[1..].iter().for_each(|piece| izip!(&mut products, &piece[tile]).for_each(|(a, b)| *a *= b));
                    izip!(&mut sums, &products).for_each(|(sum, product)| *sum += product);
                }
                sums.into_iter().map(f64::from).sum::<f64>()
            },
        )
    };
    parallel::map((0..length).step_by(PIECE), piece).iter().sum()
}

/// One step, the change of the gradient over it, and their product.
pub struct Secant {
    pub step: Matrix,
    pub change: Matrix,
    pub product: f64,
}

impl Secant {
    pub fn new(isa: Isa, step: Matrix, change: Matrix) -> Secant {
        Secant { product: dot(isa, [&step, &change]), step, change }
    }
}

/// Writes the quasi-Newton step, from the latest secants in their order. `scales` is the diagonal of a first guess at the inverse
/// Hessian, which is multiplied by `caution` while there is no secant to scale it by.
pub fn write_step(isa: Isa, secants: &[Secant], [gradient, scales]: [&Matrix; 2], caution: f64, out: &mut Matrix) {
    out.all_mut().copy_from_slice(gradient.all());
    let mut factors = Vec::new();
    for Secant { step, change, product } in secants.iter().rev() {
        let factor = dot(isa, [step, out]) / product;
        add(isa, out, -factor, change);
        factors.push(factor);
    }
    let size = secants.last().map_or(caution, |last| last.product / dot(isa, [&last.change, &last.change, scales]));
    izip!(out.all_mut(), scales.all()).for_each(|(cell, scale)| *cell *= -size as f32 * scale);
    for (Secant { step, change, product }, factor) in secants.iter().zip(factors.into_iter().rev()) {
        add(isa, out, -factor - dot(isa, [change, out]) / product, step);
    }
}
