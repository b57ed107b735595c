//! Rows on their way in and out.

use crate::classes::{Data, Model, Stream};
use crate::job::{Job, raised};
use crate::options::{parse, seeded};
use harmonium::bindings::{self, Inputs, Like};
use harmonium::{ReadOptions, TrainOptions};
use harmonium_data::input::{Cells, Input};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use std::path::PathBuf;

#[derive(FromPyObject)]
enum Column<'py> {
    Singles(PyReadonlyArray1<'py, f32>),
    Doubles(PyReadonlyArray1<'py, f64>),
    Words(Vec<String>),
    Strings { strings: Vec<String> },
}

/// The forms of `harmonium._inputs.prepared`, told apart by their attributes.
#[derive(FromPyObject)]
enum Given<'py> {
    Named {
        name: String,
    },
    Array {
        shape: Vec<usize>,
        code: String,
        bytes: PyReadonlyArray1<'py, u8>,
    },
    Sparse {
        shape: [usize; 2],
        rows: PyReadonlyArray1<'py, i64>,
        columns: PyReadonlyArray1<'py, i64>,
        values: PyReadonlyArray1<'py, f64>,
    },
    Table {
        header: Vec<String>,
        #[pyo3(from_py_with = columns)]
        columns: Vec<Cells>,
    },
    Texts {
        texts: Vec<String>,
    },
    Sequences {
        sequences: Vec<String>,
    },
}

fn columns(given: &Bound<PyAny>) -> PyResult<Vec<Cells>> {
    let cells = |column| match column {
        Column::Singles(all) => Cells::Singles(all.as_array().to_vec()),
        Column::Doubles(all) => Cells::Doubles(all.as_array().to_vec()),
        Column::Words(all) => Cells::Words(all),
        Column::Strings { strings } => Cells::Strings(strings),
    };
    Ok(given.extract::<Vec<Column>>()?.into_iter().map(cells).collect())
}

impl Given<'_> {
    fn input(&self) -> PyResult<Input<'_>> {
        Ok(match self {
            Given::Named { name } => Input::Named(name),
            Given::Array { shape, code, bytes } => Input::Array { shape, code, bytes: bytes.as_slice()? },
            Given::Sparse { shape, rows, columns, values } => Input::Sparse {
                shape: *shape,
                rows: rows.as_slice()?,
                columns: columns.as_slice()?,
                values: values.as_slice()?,
            },
            Given::Table { header, columns } => Input::Table { header, columns },
            Given::Texts { texts } => Input::Texts(texts),
            Given::Sequences { sequences } => Input::Sequences(sequences),
        })
    }
}

/// The object whose schema says how new rows are read.
#[derive(FromPyObject)]
enum Pattern<'py> {
    Model(PyRef<'py, Model>),
    Data(PyRef<'py, Data>),
    Stream(PyRef<'py, Stream>),
}

/// What the rows are wanted for.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Wanted {
    labels: Option<String>,
    streams: bool,
    purpose: String,
}

#[pymethods]
impl Data {
    /// Reads one input, whose name is empty, or several. The flags are those for reading, and those of the model that they are for.
    #[new]
    fn new(
        py: Python,
        job: &Job,
        inputs: Vec<(String, Given)>,
        like: Option<Pattern>,
        flags: (Vec<String>, Vec<String>),
        wanted: Wanted,
    ) -> PyResult<Data> {
        let Wanted { labels, streams, purpose } = wanted;
        let mut options = seeded!(ReadOptions, &flags.0, job);
        options.purpose = serde_json::from_value(purpose.into()).expect("the package names a purpose");
        options.model = parse::<TrainOptions>(&flags.1)?.model;
        options.labels = labels;
        (options.window, options.readers) = if streams { (options.window, job.cluster.size()) } else { (Some(0), 0) };
        let named =
            inputs.iter().map(|(name, given)| Ok((name.as_str(), given.input()?))).collect::<PyResult<Vec<_>>>()?;
        let inputs = if let [("", one)] = named[..] { Inputs::One(one) } else { Inputs::Named(named) };
        let like = like.as_ref().map(|like| match like {
            Pattern::Model(model) => Like::Model(&model.0),
            Pattern::Data(data) => Like::Data(&data.0),
            Pattern::Stream(stream) => Like::Model(stream.0.reader()),
        });
        job.run_with_listener(py, |observer| {
            options.listener.0 = observer.clone();
            let data = bindings::read(inputs, like, &options)?;
            data.notes().iter().for_each(|note| observer.note(note));
            Ok(Data(data))
        })
    }

    fn with_labels(&self, labels: Vec<String>) -> PyResult<Data> {
        self.0.clone().with_labels(&labels).map(Data).map_err(raised)
    }

    fn with_weights(&self, weights: Vec<f32>) -> PyResult<Data> {
        self.0.clone().with_weights(&weights).map(Data).map_err(raised)
    }

    fn with_pictures(&self, name: &str) -> PyResult<Data> {
        self.0.clone().with_pictures(name).map(Data).map_err(raised)
    }

    fn __len__(&self) -> usize {
        self.0.rows()
    }

    fn names(&self) -> Vec<String> {
        bindings::row_names(&self.0)
    }

    /// The numbers of the training, validation and test rows, which are also written if there is a folder.
    fn split(
        &self,
        py: Python,
        job: &Job,
        shares: [f64; 2],
        folder: Option<PathBuf>,
        inputs: Vec<PathBuf>,
    ) -> PyResult<[Vec<usize>; 3]> {
        let inputs = Vec::from_iter(inputs.iter().map(PathBuf::as_path));
        job.run(py, |_| {
            let parts = self.0.split(shares[0], shares[1], job.seed)?;
            folder.map(|folder| harmonium::Data::write_parts(&parts, folder, &inputs)).transpose()?;
            Ok(parts.each_ref().map(bindings::row_numbers))
        })
    }

    /// Writes the rows as samples would be.
    fn write(&self, path: PathBuf) -> PyResult<()> {
        bindings::as_samples(&self.0).write(path).map_err(raised)
    }
}

#[pyclass(frozen, get_all, module = "harmonium._native")]
pub struct Grid {
    kind: String,
    header: Vec<String>,
    columns: usize,
    values: Py<PyArray1<f64>>,
    words: Vec<Option<Vec<String>>>,
    filled: Py<PyArray1<bool>>,
    places: Vec<usize>,
}

impl Grid {
    pub fn new(py: Python, grid: harmonium_data::Grid) -> Grid {
        let harmonium_data::Grid { kind, header, columns, values, words, filled, places } = grid;
        let values = values.into_pyarray(py).unbind();
        let filled = filled.into_pyarray(py).unbind();
        Grid { kind: format!("{kind:?}").to_lowercase(), header, columns, values, words, filled, places }
    }
}
