//! The dense products of a pass, on either back end.

use super::{Pass, RoundedWeights, UNIT_COST, add_in_bands, from_bands, in_shares, threads_for};
use crate::backend::{Cpu, Gpu};
use crate::machine::Coupling;
use harmonium_kernels::{Blank, Isa, Matrix, Strided};

/// From this many weights on, a product is split in halves, so that each half stays in the cache of one core.
const MANY_WEIGHTS: usize = 50_000;

pub(crate) trait Products: Sync {
    /// The values of the layers before this one, times the weights that lead to it.
    fn upwards(&self, pass: &Pass, layer: usize) -> Matrix;

    /// Values of a coupling's upper layer, times its weights transposed.
    fn downwards(&self, pass: &Pass, coupling: usize, upper: &Matrix) -> Matrix;

    /// The weights in a form that is quicker for many sweeps, if there is one.
    fn rounded(&self, _: &Pass, _is_free: &dyn Fn(usize) -> bool) -> Option<RoundedWeights> {
        None
    }
}

impl Products for Cpu {
    fn upwards(&self, pass: &Pass, layer: usize) -> Matrix {
        let couplings = pass.graph.couplings.iter().filter(|coupling| coupling.upper == layer);
        let weights: usize = couplings.clone().map(|coupling| coupling.weights.all().len()).sum();
        // The split does not depend on the number of threads, so the sum does not either.
        let parts = if weights >= MANY_WEIGHTS { 2 } else { 1 };
        let threads = threads_for(pass.rows() * weights);
        let size = pass.rows().div_ceil(threads.div_ceil(parts)).max(1);
        let columns = pass.graph.layers[layer].size();
        let multiply = |halves: Vec<Vec<Blank>>| {
            let bands = halves.into_iter().enumerate().flat_map(|(part, bands)| {
                bands.into_iter().enumerate().map(move |(band, blank)| (part, band * size, blank))
            });
            in_shares(bands.collect(), threads, |(part, first, blank)| {
                let out = blank.zeros();
                for Coupling { lower, weights, .. } in couplings.clone() {
                    let terms = part * weights.rows() / parts..(part + 1) * weights.rows() / parts;
                    pass.isa.add_terms(Strided::rows_from(&pass.values[*lower], first), weights, terms, out);
                }
            })
        };
        if parts == 1 {
            return Matrix::from_blanks(pass.rows(), columns, size, |whole| multiply(vec![whole]));
        }
        let mut of_second = Matrix::default();
        let mut input = Matrix::from_blanks(pass.rows(), columns, size, |first| {
            of_second = Matrix::from_blanks(pass.rows(), columns, size, |second| multiply(vec![first, second]));
        });
        add_in_bands(pass.isa, &mut input, &of_second);
        input
    }

    /// Transposes either the rows and the result, or the weights, whichever are fewer. The sums are the same either
    /// way.
    fn downwards(&self, pass: &Pass, coupling: usize, upper: &Matrix) -> Matrix {
        let weights = &pass.graph.couplings[coupling].weights;
        if weights.all().len() < upper.rows() * (weights.rows() + weights.columns()) {
            return banded_product(pass.isa, upper, &transposed(pass.isa, weights));
        }
        transposed(pass.isa, &banded_product(pass.isa, weights, &transposed(pass.isa, upper)))
    }

    fn rounded(&self, pass: &Pass, is_free: &dyn Fn(usize) -> bool) -> Option<RoundedWeights> {
        pass.isa.has_fixed_products().then(|| RoundedWeights::of(pass, is_free))
    }
}

impl Products for Gpu {
    fn upwards(&self, pass: &Pass, layer: usize) -> Matrix {
        let mut input = Matrix::zeros(pass.rows(), pass.graph.layers[layer].size());
        for (index, coupling) in pass.graph.couplings.iter().enumerate().filter(|each| each.1.upper == layer) {
            input.add(1.0, &self.multiply(index, &pass.values[coupling.lower], false));
        }
        input
    }

    fn downwards(&self, _: &Pass, coupling: usize, upper: &Matrix) -> Matrix {
        self.multiply(coupling, upper, true)
    }
}

pub(crate) fn transposed(isa: Isa, matrix: &Matrix) -> Matrix {
    from_bands(matrix.columns(), matrix.rows(), UNIT_COST * matrix.rows(), |columns, out| {
        isa.write_columns(matrix, columns.start, out)
    })
}

pub(crate) fn banded_product(isa: Isa, left: &Matrix, right: &Matrix) -> Matrix {
    from_bands(left.rows(), right.columns(), right.all().len(), |rows, out| {
        isa.add_product(Strided::rows_from(left, rows.start), right, out)
    })
}

/// A product on the calling thread alone.
pub fn product(isa: Isa, left: &Matrix, right: &Matrix) -> Matrix {
    let mut out = Matrix::zeros(left.rows(), right.columns());
    isa.add_product(Strided::rows_of(left), right, out.all_mut());
    out
}
