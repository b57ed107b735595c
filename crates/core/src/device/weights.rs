//! The couplings of a machine or a network on a device, with what their training needs.

use super::backend::fill;
use super::{Backend, Device, Factor, Remote, Statistic};
use crate::machine::Machine;
use crate::train::{Moved, Terms};
use harmonium_kernels::{Matrix, padded};
use std::sync::Arc;

/// What a coupling has in training.
struct Workspace {
    products: Remote,
    memory: Remote,
    /// Two numbers for each row, and one for each column.
    results: [Remote; 2],
}

pub struct Weights {
    pub(crate) backend: Arc<dyn Backend>,
    pub(super) couplings: Vec<Remote>,
    shapes: Vec<[usize; 2]>,
    workspaces: Vec<Workspace>,
}

impl Weights {
    /// `None` on the CPU. For training, `memories` are the optimiser's for each coupling.
    pub(crate) fn new(device: &Device, graph: &Machine, memories: &[Matrix]) -> Option<Weights> {
        let (backend, matrices) = (device.0.as_ref()?, || graph.couplings.iter().map(|coupling| &coupling.weights));
        let workspace = |(weights, memory): (&Matrix, &Matrix)| {
            let (rows, stride) = (weights.rows(), weights.stride());
            let sizes = [(rows, stride), (rows, memory.all().len() / rows), (rows, 2), (1, stride)];
            let [products, kept, of_rows, of_columns] = sizes.map(|(rows, width)| backend.zeros(rows, width, false));
            backend.write(&kept, bytemuck::cast_slice(memory.all()));
            Workspace { products, memory: kept, results: [of_rows, of_columns] }
        };
        Some(Weights {
            backend: Arc::clone(backend),
            couplings: matrices().map(|weights| backend.floats(weights)).collect(),
            shapes: matrices().map(|weights| [weights.rows(), weights.columns()]).collect(),
            workspaces: matrices().zip(memories).map(workspace).collect(),
        })
    }

    /// Brings the weights back.
    pub(crate) fn read(&self, graph: &mut Machine) {
        for (coupling, remote) in graph.couplings.iter_mut().zip(&self.couplings) {
            fill(&mut coupling.weights, self.backend.read(remote));
        }
    }

    pub(crate) fn read_memories(&self, memories: &mut [Matrix]) {
        memories
            .iter_mut()
            .zip(&self.workspaces)
            .for_each(|(memory, own)| fill(memory, self.backend.read(&own.memory)));
    }

    /// Dense rows times a coupling's weights or, `downwards`, their transpose.
    pub(crate) fn multiply(&self, index: usize, values: &Matrix, downwards: bool) -> Matrix {
        let mut out = Matrix::zeros(values.rows(), self.shapes[index][usize::from(!downwards)]);
        let (values, remote) = (self.backend.floats(values), self.backend.zeros(out.rows(), out.stride(), false));
        self.backend.product(&[[(&values, false), (&self.couplings[index], downwards)]], &remote, None);
        fill(&mut out, self.backend.read(&remote));
        out
    }

    /// Makes this sum of products the gradient of a coupling.
    pub(crate) fn set_product(&self, index: usize, terms: &[[Factor; 2]]) {
        self.backend.product(terms, &self.workspaces[index].products, None);
    }

    /// The same for lower values, transposed, times upper deltas.
    pub(crate) fn set_dense_product(&self, index: usize, terms: &[[&Matrix; 2]]) {
        let sent = Vec::from_iter(terms.iter().map(|pair| pair.map(|matrix| self.backend.floats(matrix))));
        self.set_product(index, &Vec::from_iter(sent.iter().map(|[lower, upper]| [(lower, true), (upper, false)])));
    }

    pub(crate) fn read_product(&self, index: usize) -> Matrix {
        let mut product = Matrix::zeros(self.shapes[index][0], self.shapes[index][1]);
        fill(&mut product, self.backend.read(&self.workspaces[index].products));
        product
    }

    /// Σ coefficient × statistic over the rows of the weights or of their step.
    fn column_sums(&self, index: usize, of: &Remote, coefficients: &[f32], statistic: Statistic) -> Vec<f32> {
        let sums = &self.workspaces[index].results[1];
        self.backend.clear(sums);
        self.backend.tally(of, coefficients, statistic, sums);
        self.backend.read(sums)().into_iter().map(f32::from_bits).collect()
    }

    /// Each column's sum of absolute weights.
    pub(crate) fn magnitudes(&self, index: usize) -> Vec<f32> {
        self.column_sums(index, &self.couplings[index], &vec![1.0; self.shapes[index][0]], Statistic::Magnitude)
    }

    /// Steps along the product that was set, or else along the `given` one.
    pub(crate) fn step(&self, index: usize, given: Option<&Matrix>, means: &[f32], terms: &Terms) -> Moved {
        let (Workspace { products, memory, results }, [rows, columns]) = (&self.workspaces[index], self.shapes[index]);
        given.iter().for_each(|given| self.backend.write(products, bytemuck::cast_slice(given.all())));
        self.backend.step([&self.couplings[index], products, memory, &results[0]], columns, &means[..rows], terms);
        let of_rows = self.backend.read(&results[0]);
        let upper_shifts = match terms.centring {
            true => self.column_sums(index, products, &means[..rows], Statistic::Value),
            false => vec![0.0; padded(columns)],
        };
        let of_rows = of_rows();
        Moved {
            lower_shifts: of_rows.chunks(2).map(|row| f32::from_bits(row[0])).collect(),
            largest: f32::from_bits(of_rows.chunks(2).map(|row| row[1]).max().unwrap_or(0)),
            upper_shifts,
        }
    }
}
