//! The clusters that a user sees on a map of the data: those of k-means on its leading principal axes.
//!
//! A model's samples are blurrier than its data, so a broad group collects some from every mode. With all the groups' shares
//! right, a mode can thus have a few points too many. Clusters do not heed the blur.

use crate::backend::Chains;
use crate::base::{KMeans, centred, leading_axes};
use crate::dense::product;
use crate::machine::Machine;
use harmonium_kernels::{Isa, Key, Matrix};
use itertools::izip;

const AXES: usize = 8;
const ROUNDS: usize = 6;
const CLUSTERS: usize = 16;

pub(super) struct MapClusters {
    /// A column for each axis.
    axes: Matrix,
    centres: KMeans,
    /// Each cluster's share of the rows.
    pub shares: Vec<f32>,
}

fn cells(machine: &Machine, chains: &Chains, isa: Isa) -> Matrix {
    Matrix::abreast(&chains.visible_cells(machine.visible_layers(), isa))
}

fn places(cells: &Matrix, axes: &Matrix, isa: Isa) -> Vec<Vec<f64>> {
    let along = product(isa, cells, axes);
    (0..along.rows()).map(|row| along.row(row)[..along.columns()].iter().copied().map(f64::from).collect()).collect()
}

impl MapClusters {
    /// The rows' weights add up to 1. There are no clusters if all rows are the same.
    pub fn fit(machine: &Machine, rows: &Chains, weights: &[f64], isa: Isa, key: Key) -> Option<MapClusters> {
        let cells = cells(machine, rows, isa);
        let mean = product(isa, &Matrix::from_fn(1, weights.len(), |_, row| weights[row] as f32), &cells);
        let mut points = centred(&cells, &mean.row(0)[..cells.columns()]);
        for (row, weight) in weights.iter().enumerate() {
            points.row_mut(row).iter_mut().for_each(|cell| *cell *= weight.sqrt() as f32);
        }
        let axes = leading_axes(&points, AXES, ROUNDS, isa, key);
        let places = (axes.columns() > 0).then(|| places(&cells, &axes, isa))?;
        let centres = KMeans::fit(&places, weights, CLUSTERS);

        let mut shares = vec![1e-6; CLUSTERS];
        izip!(centres.clusters(&places), weights).for_each(|(cluster, &weight)| shares[cluster] += weight as f32);
        Some(MapClusters { axes, centres, shares })
    }

    pub fn of_chains(&self, machine: &Machine, chains: &Chains, isa: Isa) -> Vec<usize> {
        self.centres.clusters(&places(&cells(machine, chains, isa), &self.axes, isa))
    }
}
