//! The likelihood under a covariance model, whose Z is annealed by Hamiltonian moves from a standard normal.

use super::{Covariance, CovarianceRbm, Hamiltonian};
use crate::backend::{Chains, blocks};
use crate::base::Observer;
use crate::dense::{Observed, collect_ranges, product};
use crate::estimate::{Density, Method, Origins, Partition, RowWeight, Weighing};
use crate::mcmc::AnnealingPath;
use crate::models::{Family, ModelFamily, check_method, check_whole};
use crate::rows::Rows;
use crate::{Result, Run};
use harmonium_kernels::Matrix;
use std::ops::Range;

/// The leapfrog steps of each annealing move.
const ANNEALING_LEAPS: usize = 10;
const METHODS: [Method; 2] = [Method::Ais, Method::Raise];

pub(crate) struct CovarianceDensity<'a> {
    pub rbm: &'a CovarianceRbm,
    pub model: Covariance<'a>,
}

impl Density for CovarianceDensity<'_> {
    fn partition(&self) -> Option<&dyn Partition> {
        Some(self)
    }

    fn usual_methods(&self, _: &Rows) -> Vec<Method> {
        METHODS.to_vec()
    }

    fn usual_steps(&self) -> usize {
        2000
    }

    fn check(&self, method: Method, _: &Rows) -> Result<()> {
        check_method(Family::Covariance, method, &METHODS)
    }

    /// ln f is `−|v|² / 2` over all the components v of a row, plus the gain of the leading ones and any contrast's Jacobian.
    fn weigh(&self, rows: &Rows, _: Weighing, observer: &dyn Observer) -> Result<Vec<RowWeight>> {
        check_whole(rows)?;
        let isa = self.model.isa;
        let components = self.rbm.components(isa);
        let reader = components.reader(self.rbm.axes.rows());
        collect_ranges(rows.len(), Run { isa, observer }, "scoring", |range| {
            let read = product(isa, &Observed::of_range(rows, range, isa).cells[0], &reader);
            let all = components.normalised(read.clone());
            let leading = Matrix::from_fn(all.rows(), components.leading, |row, k| all.row(row)[k]);
            let jacobian =
                |row| components.contrast.as_ref().map_or(0.0, |contrast| contrast.log_jacobian(read.row(row)));
            let rest = |row| jacobian(row) - 0.5 * isa.dot(all.row(row), all.row(row));
            let gains = self.model.gains(&leading, &self.model.see(&leading), None).into_iter().enumerate();
            gains.map(|(row, gain)| RowWeight::tight((gain + rest(row), 0.0))).collect()
        })
    }

    fn load(&self, chains: &mut Chains, Origins { rows, row, .. }: Origins) -> Vec<f64> {
        let chosen = Vec::from_iter(chains.numbers().map(row));
        *chains.states[0].reals_mut() = self.rbm.components(self.model.isa).leading_of(rows, &chosen);
        Vec::new()
    }
}

impl Partition for CovarianceDensity<'_> {
    fn size(&self) -> usize {
        5 * self.rbm.three_way.graph.size()
    }

    fn blocks(&self, chains: Range<usize>) -> Vec<Chains> {
        blocks(self.rbm.base(), chains)
    }

    fn path(&self, _: Method) -> Box<dyn AnnealingPath + '_> {
        let log_volume = self.rbm.components(self.model.isa).log_volume();
        Box::new(Hamiltonian {
            model: &self.model,
            step: self.rbm.step,
            leaps: ANNEALING_LEAPS,
            held: None,
            log_volume,
        })
    }
}
