//! The training of `BernoulliRBM`, whose state is NumPy arrays.

use crate::job::Job;
use harmonium_core::base::isa;
use harmonium_core::learn::SklearnRbm;
use harmonium_core::{Key, Matrix, learn};
use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

#[derive(FromPyObject)]
enum Dense<'py> {
    Singles(PyReadonlyArray2<'py, f32>),
    Doubles(PyReadonlyArray2<'py, f64>),
}

#[pyclass(frozen, module = "harmonium._native")]
pub struct SparseRows(learn::SparseRows);

#[pymethods]
impl SparseRows {
    #[staticmethod]
    fn dense(rows: Dense) -> SparseRows {
        let mut all = learn::SparseRows::default();
        match rows {
            Dense::Singles(rows) => {
                rows.as_array().outer_iter().for_each(|row| all.push((0..).zip(row.iter().copied())))
            }
            Dense::Doubles(rows) => {
                rows.as_array().outer_iter().for_each(|row| all.push((0..).zip(row.iter().map(|&x| x as f32))))
            }
        }
        SparseRows(all)
    }

    /// Takes the rows of a CSR matrix in canonical form.
    #[staticmethod]
    fn sparse(ends: Vec<usize>, columns: PyReadonlyArray1<u32>, values: PyReadonlyArray1<f32>) -> SparseRows {
        let entries = columns.as_array().iter().copied().zip(values.as_array().iter().copied()).collect();
        SparseRows(learn::SparseRows { entries, ends })
    }

    /// Returns each column's sum, with values clipped to [0, 1], and whether any value was clipped.
    fn survey(&self, columns: usize) -> (Vec<f64>, bool) {
        let mut sums = vec![0.0; columns];
        self.0.entries.iter().for_each(|&(column, value)| sums[column as usize] += f64::from(value.clamp(0.0, 1.0)));
        (sums, self.0.entries.iter().any(|entry| !(0.0..=1.0).contains(&entry.1)))
    }
}

/// The state is the weights, the two biases as rows, and the chains. It is returned as far as training came.
/// `run` is the epochs and each row's rate.
#[pyfunction]
pub fn train_sklearn<'py>(
    py: Python<'py>,
    job: &Job,
    state: [PyReadonlyArray2<f32>; 4],
    rows: &SparseRows,
    run: (usize, f32),
    seed: u64,
) -> PyResult<[Bound<'py, PyArray2<f32>>; 4]> {
    let [weights, visible_bias, hidden_bias, chains] = state.map(|array| {
        let array = array.as_array();
        Matrix::from_fn(array.nrows(), array.ncols(), |i, j| array[[i, j]])
    });
    let sizes = [visible_bias.columns(), hidden_bias.columns(), chains.columns()];
    let fits = rows.0.entries.iter().all(|entry| (entry.0 as usize) < weights.rows()) && chains.rows() > 0;
    if sizes != [weights.rows(), weights.columns(), weights.columns()] || !fits {
        return Err(PyValueError::new_err("components_, the intercepts, h_samples_ and X do not fit each other"));
    }
    let mut model = SklearnRbm { weights, visible_bias, hidden_bias, chains };
    job.run(py, |observer| {
        // The only error here is an interruption, which the job raises later.
        model.train(&rows.0, run, isa()?, Key::new(seed), observer).ok();
        Ok(())
    })?;
    let array =
        |all: Matrix| Array2::from_shape_fn((all.rows(), all.columns()), |(i, j)| all.row(i)[j]).into_pyarray(py);
    Ok([model.weights, model.visible_bias, model.hidden_bias, model.chains].map(array))
}
