//! Many sweeps through a machine with the same weights. These are rounded once, and each thread then takes its own rows through all
//! the sweeps, with no barrier between them.
//!
//! Most units settle in the first few sweeps. So each product is carried from one sweep to the next, and takes only the changes.

use super::{CELL_COST, Pass, Products, add_in_bands, alone, from_bands, map_shares, threads_for};
use crate::machine::Coupling;
use harmonium_kernels::{Isa, Matrix, Rounded, largest_magnitude};
use itertools::izip;
use std::ops::Range;
use std::sync::Mutex;

/// A change is passed on once it exceeds this share of the largest value in its row. Smaller ones wait until they add up.
const LEAST_CHANGE: f32 = 1.0 / 1024.0;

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

/// Replaces a row's values by the changes that are to be passed on, and adds those to `sent`.
fn take_changes(isa: Isa, values: &mut [f32], sent: &mut [f32]) {
    isa.vectorise(
        #[inline(always)]
        || {
            let least = LEAST_CHANGE * largest_magnitude(values);
            for (value, sent) in izip!(values, sent) {
                *value = if (*value - *sent).abs() <= least { 0.0 } else { *value - *sent };
                *sent += *value;
            }
        },
    )
}

/// The product of some values with a coupling's weights, in one direction.
#[derive(Clone, Default)]
struct Carried {
    /// The values that the product is of.
    sent: Matrix,
    product: Matrix,
}

impl Carried {
    /// Brings the product up to date. It has the given number of columns.
    fn follow(&mut self, isa: Isa, values: &Matrix, weights: &[Rounded], columns: usize) -> &Matrix {
        if self.product.columns() == 0 {
            *self = Carried { sent: values.clone(), product: Matrix::zeros(values.rows(), columns) };
            isa.add_rounded_product(values, weights, self.product.all_mut());
            return &self.product;
        }
        let bits = bytemuck::cast_slice::<f32, u32>;
        let rows = Vec::from_iter((0..values.rows()).filter(|&row| bits(values.row(row)) != bits(self.sent.row(row))));
        let mut changes = values.select(rows.iter().copied());
        (0..).zip(&rows).for_each(|(place, &row)| take_changes(isa, changes.row_mut(place), self.sent.row_mut(row)));
        let mut products = self.product.select(rows.iter().copied());
        isa.add_rounded_product(&changes, weights, products.all_mut());
        (0..).zip(rows).for_each(|(place, row)| self.product.row_mut(row).copy_from_slice(products.row(place)));
        &self.product
    }
}

/// The products of one band of rows, upwards and downwards for each coupling.
struct CarriedProducts<'a> {
    weights: &'a RoundedWeights,
    carried: Mutex<Vec<[Carried; 2]>>,
}

impl Products for CarriedProducts<'_> {
    fn upwards(&self, pass: &Pass, layer: usize) -> Matrix {
        let mut carried = self.carried.lock().expect("one thread has the band");
        let columns = pass.graph.layers[layer].size();
        let mut input = Matrix::zeros(pass.rows(), columns);
        for (coupling, [weights, _], [carried, _]) in izip!(&pass.graph.couplings, &self.weights.0, &mut *carried) {
            if coupling.upper == layer {
                add_in_bands(
                    pass.isa,
                    &mut input,
                    carried.follow(pass.isa, &pass.values[coupling.lower], weights, columns),
                );
            }
        }
        input
    }

    fn downwards(&self, pass: &Pass, coupling: usize, upper: &Matrix) -> Matrix {
        let [_, carried] = &mut self.carried.lock().expect("one thread has the band")[coupling];
        let columns = pass.graph.couplings[coupling].weights.rows();
        carried.follow(pass.isa, upper, &self.weights.0[coupling][1], columns).clone()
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
            let products =
                CarriedProducts { weights: &weights, carried: vec![Default::default(); weights.0.len()].into() };
            let mut band = Pass::new(self.graph, self.first + first, lengths, values, self.isa).on(&products);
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
