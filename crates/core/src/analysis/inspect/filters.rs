//! Each unit's weights on the visible layers, in the zero-sum gauge.

use crate::machine::{Coupling, Machine};
use crate::rows::{Cells, Part, Rows};
use crate::units::{Given, Layer, Units};
use harmonium_kernels::{Isa, Matrix, Strided};

/// A filter for each hidden unit. A fully visible machine has one for each of its own units, and an independent one a
/// single filter that holds its biases.
///
/// Exactly one colour of a site is on, so a constant added to the weights of all of them can be taken back from a bias.
/// The same holds for the words of a document and the components of a mixture. Each such set here sums to zero.
#[derive(Clone, Debug)]
pub struct Filters {
    /// For each visible layer, filters × its units.
    pub parts: Vec<Matrix>,
}

/// Subtracts the mean of the first `kept` cells in `among` from each of those cells, and sets the rest to zero.
fn centre(cells: &mut [f32], among: impl Iterator<Item = usize> + Clone, kept: usize) {
    let mean = among.clone().take(kept).map(|at| f64::from(cells[at])).sum::<f64>() / kept as f64;
    among.enumerate().for_each(|(k, at)| cells[at] = if k < kept { cells[at] - mean as f32 } else { 0.0 });
}

impl Filters {
    /// Takes the filters of a machine. Only the first `used(layer, site)` categories of a site count, and the rest are zero.
    pub fn of(machine: &Machine, used: impl Fn(usize, usize) -> usize) -> Filters {
        let of_layer = |index: usize| {
            let layer = &machine.layers[index];
            let centre_rows = |mut matrix: Matrix| {
                for row in 0..matrix.rows() {
                    match layer.units {
                        Units::Counts => centre(matrix.row_mut(row), 0..layer.size(), layer.size()),
                        Units::Categorical(_) => {
                            (0..layer.columns)
                                .for_each(|site| centre(matrix.row_mut(row), layer.units_of(site), used(index, site)));
                        }
                        _ => {}
                    }
                }
                matrix
            };
            let Some(coupling) = machine.couplings.get(index) else {
                return centre_rows(Matrix::from_fn(1, layer.size(), |_, unit| layer.bias()[unit]));
            };
            let mut weights = coupling.weights.clone();
            if machine.is_lateral() {
                weights = centre_rows(weights);
            } else if machine.is_mixture() {
                let components = weights.columns();
                (0..weights.rows()).for_each(|unit| centre(weights.row_mut(unit), 0..components, components));
            }
            centre_rows(weights.transposed())
        };
        Filters { parts: (0..machine.visible).map(of_layer).collect() }
    }

    /// Each filter's Euclidean length.
    pub fn norms(&self) -> Vec<f64> {
        self.lengths(|_, _| 1.0)
    }

    /// Each filter's length, with each weight counted by its unit's variance in the `base` layers. Large weights on a
    /// pixel that is never on then count for nothing.
    pub fn reaches(&self, base: &[Layer], isa: Isa) -> Vec<f64> {
        let of_layer = |layer: &Layer| {
            let mut variances = vec![0.0; layer.parameters.stride()];
            layer.units.unit().variance(layer.alone(isa, 1.0), &mut variances);
            variances
        };
        let variances: Vec<Vec<f32>> = base.iter().map(of_layer).collect();
        self.lengths(|part, unit| variances[part][unit])
    }

    fn lengths(&self, scale: impl Fn(usize, usize) -> f32) -> Vec<f64> {
        let square = |filter: usize, (part, filters): (usize, &Matrix)| -> f64 {
            (0..filters.columns()).map(|unit| f64::from(scale(part, unit) * filters.row(filter)[unit].powi(2))).sum()
        };
        let length = |filter: usize| self.parts.iter().enumerate().map(|part| square(filter, part)).sum::<f64>().sqrt();
        (0..self.parts[0].rows()).map(length).collect()
    }
}

/// For each row of values of the first tier of hidden units, the mean of every visible column; of a categorical one, its
/// likeliest colour. Spins enter as 0 or 1. In a fully visible machine, the visible units stand in for the hidden ones.
pub fn visible_means(machine: &Machine, hidden: &Matrix, isa: Isa) -> Rows {
    let of_layer = |(layer, coupling): (&Layer, &Coupling)| {
        let before: usize = machine.layers.iter().take(coupling.upper).skip(machine.visible).map(Layer::size).sum();
        let own =
            Matrix::from_fn(hidden.rows(), coupling.weights.columns(), |row, unit| hidden.row(row)[before + unit]);
        let mut inputs = Matrix::zeros(hidden.rows(), layer.size());
        isa.add_product(Strided::rows_of(&own), &coupling.weights.transposed(), inputs.all_mut());
        let mut means = vec![0.0; inputs.stride()];
        let mut cells = Vec::new();
        for row in 0..hidden.rows() {
            layer.units.unit().mean(Given { isa, layer, beta: 1.0, input: inputs.row(row), length: 1.0 }, &mut means);
            cells.extend((0..layer.columns).map(|column| {
                let Units::Categorical(_) = layer.units else { return means[column] };
                let likeliest = layer.units_of(column).max_by(|&a, &b| means[a].total_cmp(&means[b]));
                (likeliest.unwrap_or(0) / layer.columns) as f32
            }));
        }
        Part { units: layer.units, columns: layer.columns, cells: Cells::Floats(cells) }
    };
    Rows::new(machine.layers.iter().zip(&machine.couplings).map(of_layer).collect())
}
