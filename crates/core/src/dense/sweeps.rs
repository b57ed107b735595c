//! Many sweeps through a machine with the same weights. These are rounded once, and each thread then takes its own rows through all
//! the sweeps, with no barrier between them.

use super::{CELL_COST, Pass, Products, alone, from_bands, map_shares, threads_for};
use crate::machine::Coupling;
use harmonium_kernels::{Matrix, Rounded};
use std::ops::Range;

/// For each coupling, the slices of its weights, and those of their transpose if they are used.
pub(crate) struct RoundedWeights(Vec<[Vec<Rounded>; 2]>);

impl RoundedWeights {
    /// `is_free` says which layers will receive from above.
    pub(super) fn of(pass: &Pass, is_free: &dyn Fn(usize) -> bool) -> RoundedWeights {
        let isa = pass.isa;
        let slices = |terms: usize| (0..terms).step_by(Rounded::TERMS).map(move |k| k..terms.min(k + Rounded::TERMS));
        let of_coupling = |Coupling { lower, weights, .. }: &Coupling| {
            let threads = threads_for(CELL_COST * weights.all().len());
            let stride = weights.stride();
            let upward = |rows: Range<usize>| isa.round(&weights.all()[rows.start * stride..rows.end * stride], stride);
            let downward = |columns: Range<usize>| {
                let mut rows = Matrix::zeros(columns.len(), weights.rows());
                isa.write_columns(weights, columns.start, rows.all_mut());
                isa.round(rows.all(), rows.stride())
            };
            let columns = if is_free(*lower) { weights.columns() } else { 0 };
            [
                map_shares(slices(weights.rows()).collect(), threads, upward),
                map_shares(slices(columns).collect(), threads, downward),
            ]
        };
        RoundedWeights(pass.graph.couplings.iter().map(of_coupling).collect())
    }
}

impl Products for RoundedWeights {
    fn upwards(&self, pass: &Pass, layer: usize) -> Matrix {
        let mut input = Matrix::zeros(pass.rows(), pass.graph.layers[layer].size());
        for (coupling, [upward, _]) in pass.graph.couplings.iter().zip(&self.0).filter(|each| each.0.upper == layer) {
            pass.isa.add_rounded_product(&pass.values[coupling.lower], upward, input.all_mut());
        }
        input
    }

    fn downwards(&self, pass: &Pass, coupling: usize, upper: &Matrix) -> Matrix {
        let mut input = Matrix::zeros(upper.rows(), pass.graph.couplings[coupling].weights.rows());
        pass.isa.add_rounded_product(upper, &self.0[coupling][1], input.all_mut());
        input
    }
}

impl Pass<'_> {
    /// Calls `sweeps` with a pass over each band of the rows, and that band's range, and joins the values and inputs. `is_free` says
    /// which layers `sweeps` updates.
    pub(crate) fn sweep(&mut self, is_free: &dyn Fn(usize) -> bool, sweeps: impl Fn(&mut Pass, Range<usize>) + Sync) {
        let count = self.rows();
        let Some(weights) = self.products.rounded(self, is_free).filter(|_| count > 0) else {
            return sweeps(self, 0..count);
        };
        let threads = threads_for(count * self.graph.weight_count());
        let size = count.div_ceil(threads);
        let bands = map_shares((0..count).step_by(size).collect(), threads, |first| {
            let rows = first..count.min(first + size);
            let values = self.values.iter().map(|all| all.select(rows.clone())).collect();
            let lengths = &self.lengths[rows.clone()];
            let mut band = Pass::new(self.graph, self.first + first, lengths, values, self.isa).on(&weights);
            alone(|| sweeps(&mut band, rows));
            [band.values, band.inputs]
        });
        for (kind, all) in [&mut self.values, &mut self.inputs].into_iter().enumerate() {
            for (layer, all) in all.iter_mut().enumerate().filter(|each| is_free(each.0)) {
                let stride = bands[0][kind][layer].stride();
                *all = from_bands(count, bands[0][kind][layer].columns(), CELL_COST * stride, |rows, out| {
                    for (row, out) in rows.zip(out.chunks_mut(stride)) {
                        out.copy_from_slice(bands[row / size][kind][layer].row(row % size));
                    }
                });
            }
        }
    }
}
