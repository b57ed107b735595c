//! The other processes of a job, reached through `harmonium._mpi`.

use harmonium::{Cluster, Ranks};
use numpy::{PyArray1, PyArrayMethods};
use pyo3::prelude::*;

struct Mpi {
    world: Py<PyAny>,
    rank: usize,
    size: usize,
}

impl Mpi {
    /// The others would wait for ever for a rank that failed, so a failure ends them all.
    fn call<T>(&self, work: impl FnOnce(&Bound<PyAny>) -> PyResult<T>) -> T {
        Python::attach(|py| {
            work(self.world.bind(py)).unwrap_or_else(|error| {
                error.print(py);
                self.world.call_method1(py, "abort", (1,)).ok();
                std::process::exit(1)
            })
        })
    }
}

impl Ranks for Mpi {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn sum(&self, values: &mut [f32]) {
        self.call(|world| {
            let array = PyArray1::from_slice(world.py(), values);
            world.call_method1("sum", (&array,))?;
            values.copy_from_slice(array.readonly().as_slice()?);
            Ok(())
        })
    }

    fn gather(&self, bytes: &[u8]) -> Vec<Vec<u8>> {
        self.call(|world| world.call_method1("gather", (bytes,))?.extract())
    }
}

/// The cluster of a `World`, and the threads that are this rank's share of its machine.
pub fn join(world: &Bound<PyAny>) -> PyResult<(Cluster, usize)> {
    let number = |name: &str| world.getattr(name)?.extract();
    Ok((
        Cluster::new(Mpi { world: world.clone().unbind(), rank: number("rank")?, size: number("size")? }),
        number("threads")?,
    ))
}
