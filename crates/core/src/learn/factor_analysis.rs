//! Factor analysis of the observed cells alone, by variational Bayes (Ilin and Raiko, 2010).
//!
//! ```text
//! x = w'(1, h) + noise        h ~ N(0, I) for each row        w ~ N(m, C) for each column
//! ```
//!
//! Each h and each w has a normal posterior, and m and C are those of all the columns together. So a column with few cells leans on
//! the others, and factors that the data cannot support fade away. The result is an RBM whose units are all Gaussian.

use super::{Inputs, LearnerStart, Origin, Resumable};
use crate::Result;
use crate::base::{Archive, Normal, parallel};
use crate::machine::{HiddenGaussian, Machine};
use crate::units::{Layer, Units};
use harmonium_kernels::{Isa, Matrix};
use itertools::{Itertools, izip};
use nalgebra::{DMatrix, DVector};

/// A column's noise is drawn towards that of all columns, as if by so many more cells.
const PRIOR_CELLS: f64 = 20.0;
/// A column with so few cells keeps half of what sets its weights apart. They were fitted to its own rows, and would flatter those.
const FEW_CELLS: f64 = 5.0;
/// The variance that the factors begin with, together: in the means of the weights, and again in their uncertainty.
const FIRST_VARIANCE: f64 = 0.25;
/// The least prior variance of the weights in any direction.
const FLOOR: f64 = 1e-6;

/// The observed cells of a row or a column, each with its place.
type Line = Vec<(u32, f32)>;

/// For each of some normal vectors, its mean and then the lower triangle of its second moment, times the precision of its cells.
struct Evidence {
    terms: Vec<Vec<f64>>,
    size: usize,
}

fn triangle(size: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..size).flat_map(move |j| (j..size).map(move |i| (i, j)))
}

impl Evidence {
    fn of<'a>(size: usize, normals: impl Iterator<Item = (&'a Normal, f64)>) -> Evidence {
        let terms = parallel::map(normals, |(Normal { mean, covariance }, gamma)| {
            let second = triangle(size).map(|(i, j)| covariance[(i, j)] + mean[i] * mean[j]);
            mean.iter().copied().chain(second).map(|moment| gamma * moment).collect()
        });
        Evidence { terms, size }
    }

    /// The field and the precision that some cells put on the vector which they all share.
    fn of_line(&self, cells: &Line, isa: Isa) -> (DVector<f64>, DMatrix<f64>) {
        let mut field = DVector::zeros(self.size);
        let mut lower = vec![0.0; self.terms[0].len() - self.size];
        isa.vectorise(
            #[inline(always)]
            || {
                for &(place, cell) in cells {
                    let (first, second) = self.terms[place as usize].split_at(self.size);
                    izip!(field.as_mut_slice(), first).for_each(|(sum, x)| *sum += f64::from(cell) * x);
                    izip!(&mut lower, second).for_each(|(sum, x)| *sum += x);
                }
            },
        );
        let mut precision = DMatrix::zeros(self.size, self.size);
        triangle(self.size).zip(lower).for_each(|((i, j), sum)| (precision[(i, j)], precision[(j, i)]) = (sum, sum));
        (field, precision)
    }
}

fn mean_of_means(normals: &[Normal]) -> DVector<f64> {
    normals.iter().map(|each| &each.mean).sum::<DVector<f64>>() / normals.len() as f64
}

fn mean_second_moment(normals: &[Normal]) -> DMatrix<f64> {
    let mut sum = DMatrix::zeros(normals[0].mean.len(), normals[0].mean.len());
    for Normal { mean, covariance } in normals {
        sum += covariance;
        sum.ger(1.0, mean, mean, 1.0);
    }
    sum / normals.len() as f64
}

/// What turns the weights on vectors (1, h) of these distributions into the weights on standard normal h.
fn standardising(rows: &[Normal]) -> Option<DMatrix<f64>> {
    Some(mean_second_moment(rows).cholesky()?.unpack().transpose())
}

pub(crate) struct FactorAnalysis {
    rows: Vec<Line>,
    columns: Vec<Line>,
    /// For each column: the variance of its noise, and then the mean and the covariance of its w.
    posteriors: Matrix,
    /// The length of a w.
    size: usize,
    isa: Isa,
}

impl FactorAnalysis {
    pub fn new(machine: &Machine, LearnerStart { inputs, origin, key, .. }: LearnerStart) -> Result<FactorAnalysis> {
        let Inputs { rows, training, isa, .. } = inputs;
        let rows = parallel::map(training, |&row| rows.parts[0].observed(row));
        let mut columns = vec![Line::new(); machine.layers[0].size()];
        for (row, cells) in (0..).zip(&rows) {
            cells.iter().for_each(|&(column, cell)| columns[column as usize].push((row, cell)));
        }
        let size = 1 + machine.layers[1].size();
        let variance = FIRST_VARIANCE / size as f64;
        let spread = if origin == Origin::Untrained { variance.sqrt() } else { 0.0 };
        let hidden = HiddenGaussian::new(machine);
        let map = standardising(&[hidden.given(&[])?.after_one()]).ok_or_else(crate::machine::infinite_z)?;
        let first = |column: usize| {
            let (bias, gamma, weights) = hidden.visible[column].clone();
            let random = |k: usize, _| spread * key.named("factors").with(column as u64).with(k as u64).normal();
            let mean = &map * weights.insert_row(0, bias) / gamma + DVector::from_fn(size, random);
            (Normal { mean, covariance: DMatrix::identity(size, size) * variance }, gamma.recip())
        };
        let posteriors = packed(Vec::from_iter((0..columns.len()).map(first)));
        Ok(FactorAnalysis { rows, columns, posteriors, size, isa: *isa })
    }

    /// Each column's w, and the variance of its noise.
    fn unpacked(&self) -> (Vec<Normal>, Vec<f64>) {
        let size = self.size;
        let of_column = |column: usize| {
            let mut cells = self.posteriors.row(column).iter().map(|&cell| f64::from(cell));
            let noise = cells.next().expect("the noise comes first");
            let mean = DVector::from_iterator(size, cells.by_ref().take(size));
            (Normal { mean, covariance: DMatrix::from_iterator(size, size, cells.take(size * size)) }, noise)
        };
        (0..self.columns.len()).map(of_column).unzip()
    }

    /// Updates the posteriors of the rows, and then those of the columns. Returns `None` if one ceased to be a distribution.
    pub fn iterate(&mut self, ceilings: &[f32]) -> Option<()> {
        let FactorAnalysis { size, isa, .. } = *self;
        let (weights, noises) = self.unpacked();
        let of_weights = Evidence::of(size, weights.iter().zip(noises.iter().map(|noise| noise.recip())));
        let of_row = |cells: &Line| {
            let (field, precision) = of_weights.of_line(cells, isa);
            let field = (field - precision.column(0)).remove_row(0);
            let precision = precision.remove_row(0).remove_column(0) + DMatrix::identity(size - 1, size - 1);
            Normal::of_precision(precision, &field).map(Normal::after_one)
        };
        let factors: Vec<Normal> = parallel::map(&self.rows, of_row).into_iter().collect::<Option<_>>()?;
        // They are standardised at every step, which plain EM would take many steps to do.
        let map = standardising(&factors)?;

        let centre = mean_of_means(&weights);
        let spread = mean_second_moment(&weights) - &centre * centre.transpose();
        let prior = (spread + DMatrix::identity(size, size) * FLOOR).cholesky()?.inverse();
        let of_factors = Evidence::of(size, factors.iter().map(|each| (each, 1.0)));
        let of_column = |(cells, noise): (&Line, &f64)| {
            let (field, precision) = of_factors.of_line(cells, isa);
            let own = Normal::of_precision(&precision / *noise + &prior, &(&field / *noise + &prior * &centre))?;
            let squares: f64 = cells.iter().map(|cell| f64::from(cell.1).powi(2)).sum();
            Some((own.mapped(&map), squares - 2.0 * own.mean.dot(&field) + own.second_moment().dot(&precision)))
        };
        let found: Vec<_> =
            parallel::map(izip!(&self.columns, &noises), of_column).into_iter().collect::<Option<_>>()?;

        let count: usize = self.columns.iter().map(Vec::len).sum();
        let pooled = found.iter().map(|(_, errors)| errors).sum::<f64>() / count as f64;
        let with_noise = |((own, errors), cells, ceiling): ((Normal, f64), &Line, &f32)| {
            let noise = (errors + PRIOR_CELLS * pooled) / (cells.len() as f64 + PRIOR_CELLS);
            (own, noise.max(f64::from(ceiling.recip())))
        };
        self.posteriors = packed(izip!(found, &self.columns, ceilings).map(with_noise).collect());
        Some(())
    }

    /// The RBM of the mean weights, in which their uncertainty adds to the noise. Its strongest hidden unit is the first.
    pub fn machine(&self) -> Machine {
        let (weights, noises) = self.unpacked();
        let columns = weights.len();
        let gammas = izip!(&weights, noises).map(|(own, noise)| (noise + own.covariance.trace()).recip()).collect_vec();
        let means = DVector::from_fn(columns, |i, _| weights[i].mean[0]);
        let centre = mean_of_means(&weights);
        let kept = self.columns.iter().map(|cells| 1.0 - FEW_CELLS / (cells.len() as f64 + FEW_CELLS)).collect_vec();
        let loading = |i: usize, k: usize| centre[1 + k] + kept[i] * (weights[i].mean[1 + k] - centre[1 + k]);
        let loadings = DMatrix::from_fn(columns, self.size - 1, loading);
        let pulls = DMatrix::from_fn(columns, self.size - 1, |i, k| gammas[i] * loadings[(i, k)]);
        // Given a row, h has the precision I + W'ΓW. Along its axes, the factors are independent as an RBM's hidden units must be.
        let axes = loadings.tr_mul(&pulls).symmetric_eigen();
        let order = (0..self.size - 1).sorted_by(|&a, &b| axes.eigenvalues[b].total_cmp(&axes.eigenvalues[a]));
        let scaled = order.map(|k| axes.eigenvectors.column(k) / (1.0 + axes.eigenvalues[k]).sqrt()).collect_vec();
        let couplings = pulls * DMatrix::from_columns(&scaled);

        let mut visible = Layer::neutral(Units::Gaussian, columns);
        visible.parameters = Matrix::from_fn(2, columns, |k, i| (gammas[i] * [means[i], 1.0][k]) as f32);
        let mut hidden = Layer::neutral(Units::Gaussian, self.size - 1);
        izip!(hidden.bias_mut(), &couplings.tr_mul(&means)).for_each(|(bias, input)| *bias = -input as f32);
        let mut machine = Machine::rbm(vec![visible], hidden);
        machine.couplings[0].weights = Matrix::from_fn(columns, self.size - 1, |i, k| couplings[(i, k)] as f32);
        machine
    }
}

/// The columns' posteriors as a checkpoint keeps them, so that a run goes on from one exactly.
fn packed(columns: Vec<(Normal, f64)>) -> Matrix {
    let size = columns[0].0.mean.len();
    let mut all = Matrix::zeros(columns.len(), 1 + size + size * size);
    for (column, (own, noise)) in columns.iter().enumerate() {
        let values = [noise].into_iter().chain(&own.mean).chain(&own.covariance);
        izip!(all.row_mut(column), values).for_each(|(cell, value)| *cell = *value as f32);
    }
    all
}

impl Resumable for FactorAnalysis {
    fn store(&mut self, common: &mut Archive, _: &mut Archive) {
        common.put_matrix("trainer.posteriors", &self.posteriors);
    }

    fn restore(&mut self, archive: &Archive) -> Result<()> {
        archive.fill_matrix("trainer.posteriors", &mut self.posteriors)
    }
}
