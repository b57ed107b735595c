//! Rows together with their schema and the file that they came from.

use std::io::{BufRead, BufReader};
use std::sync::Arc;

use harmonium_core::models::Family;
use harmonium_core::rows::Rows;

use crate::coding::{self, Encoded};
use crate::error::{Outcome, Problem, refuse};
use crate::join::{self, InputFile, Origin};
use crate::labels;
use crate::large::{self, Large};
use crate::schema::Reading;
use crate::source::{self, ArrayFile, Container, Source, Texts};
use crate::table::Table;
use crate::tensor::{Element, Tensor, cell_count};
use crate::words::{counted, shape_text};
use crate::write::Piece;
use crate::{Error, Input, Kind, Purpose, ReadOptions, Schema};

/// An input, ready for a model.
#[derive(Clone, Debug)]
pub struct Dataset {
    /// One part for each of the schema's layers.
    pub rows: Rows,
    /// How the rows were made.
    pub schema: Schema,
    /// Sentences for the user about what was guessed, changed or left out.
    pub notes: Vec<String>,
    pub(crate) source: Arc<Source>,
    /// The source's row for each of ours.
    pub(crate) picked: Vec<usize>,
    /// The source's number for a binary unit that is on.
    pub(crate) white: f64,
    /// If labels were asked for, that of each of the source's rows.
    pub(crate) given: Option<Arc<Vec<Option<String>>>>,
    /// For each of several inputs, its own origin if that has every row. The source above is then the one that names the rows.
    pub(crate) origins: Vec<Option<Origin>>,
    /// Their files, if they were read to be split.
    pub(crate) files: Arc<[InputFile]>,
    pub(crate) pictures: Option<Arc<Tensor>>,
    /// Set if the rows are only a sample.
    pub large: Option<Arc<Large>>,
    /// Set if they are one part of large data.
    pub(crate) piece: Option<Piece>,
}

impl Dataset {
    /// Reads a file, a folder or `file.npz:name`, and infers its schema.
    pub fn read(spec: &str, options: &ReadOptions) -> Result<Dataset, Error> {
        Dataset::take(Input::Named(spec), None, options)
    }

    /// Reads an input exactly as the training file of `schema` was read.
    pub fn read_as(spec: &str, schema: &Schema, options: &ReadOptions) -> Result<Dataset, Error> {
        Dataset::take(Input::Named(spec), Some(schema), options)
    }

    /// Either of those, from a file or from memory.
    pub fn take(input: Input, schema: Option<&Schema>, options: &ReadOptions) -> Result<Dataset, Error> {
        let file = if let Input::Named(spec) = input { Some(spec) } else { None };
        Dataset::build((&input.to_string(), file), schema, options, |notes| input.open(schema, options, notes))
    }

    /// Takes values in C order as an array of floats in a file would be taken. NaN is a gap.
    pub fn from_array<T: Copy + Into<f64>>(
        values: &[T],
        shape: &[usize],
        schema: Option<&Schema>,
        options: &ReadOptions,
    ) -> Result<Dataset, Error> {
        Dataset::build(("the array", None), schema, options, |_| {
            if cell_count(shape)? != values.len() {
                refuse!("{} cannot fill the shape {}", counted(values.len(), "value"), shape_text(shape));
            }
            let values = values.iter().map(|&value| value.into());
            let single = values.clone().all(|value: f64| value.is_nan() || f64::from(value as f32) == value);
            let element = if single { Element::F32 } else { Element::F64 };
            Source::array(Tensor::new(shape.to_vec(), element, values), Container::Npy, schema, options)
        })
    }

    /// Takes a row for each text, as the words, tags or captions of a model.
    pub fn from_texts(texts: &[String], schema: &Schema) -> Result<Dataset, Error> {
        let worded = schema.inputs().into_iter().find(|(_, own)| own.kind() == Kind::Documents);
        let own = worded.as_ref().map_or(schema, |(_, own)| own);
        let (texts, names) = (texts.to_vec(), texts.to_vec());
        let source = Source::Texts(Texts { texts, names, folder: None, reading: Reading::Words });
        let data = Dataset::build(("the words", None), Some(own), &ReadOptions::default(), |_| Ok(source))?;
        match worded {
            Some((input, _)) => data.beside_nothing(&input.name, schema),
            None => Ok(data),
        }
    }

    /// The built-in 1,797 handwritten digits of 8 × 8 grey pixels, by E. Alpaydin and C. Kaynak (CC BY 4.0).
    pub fn digits() -> Dataset {
        let packed: &[u8] = include_bytes!("../assets/digits.csv.gz");
        let mut pixels: Vec<f32> = Vec::new();
        for line in BufReader::new(flate2::read::GzDecoder::new(packed)).lines().map_while(Result::ok) {
            pixels.extend(line.split(',').take(64).flat_map(str::parse::<f32>).map(|level| level / 16.0));
        }
        Dataset::from_array(&pixels, &[1797, 8, 8], None, &ReadOptions::default()).expect("the digits are intact")
    }

    fn build(
        (name, file): (&str, Option<&str>),
        schema: Option<&Schema>,
        options: &ReadOptions,
        open: impl FnOnce(&mut Vec<String>) -> Outcome<Source>,
    ) -> Result<Dataset, Error> {
        options.validate()?;
        schema.map_or(Ok(()), Schema::validate)?;
        if let Some(inputs) = schema.map(Schema::inputs).filter(|inputs| !inputs.is_empty()) {
            let named = Vec::from_iter(inputs.iter().map(|(input, _)| format!("{}=DATA", input.name))).join(" ");
            return Err(Error::Argument(format!("the model has several inputs; name each one that you give: {named}")));
        } else if let Some(family @ (Family::Gated | Family::Caption)) = options.model.filter(|_| schema.is_none()) {
            return Err(Error::Argument(join::needs(family)));
        } else if let Some(text) = options.for_input.first() {
            return Err(Error::Argument(format!("--for {text} is for one of several inputs; give the flag itself")));
        }
        let of = |source, notes| {
            let dataset = Dataset::of(source, schema, options, notes)?;
            match coding::idle_options(&dataset.source, &dataset.schema, options).first().filter(|_| schema.is_none()) {
                Some(flag) => {
                    refuse!("{flag} does not apply to {} read in this way; leave it out", dataset.source.description())
                }
                None => Ok(dataset),
            }
        };
        let read = || {
            let mut notes = Vec::new();
            let sample = file.map_or(Ok(None), |spec| large::sample(spec, schema, options, of))?;
            sample.map_or_else(|| of(open(&mut notes)?, notes), Ok)
        };
        read().map_err(|problem: Problem| problem.reading(name))?.labelled(options.labels.as_deref(), options)
    }

    /// The rows of a source, by a schema or else by the one that suits it.
    pub(crate) fn of(
        source: Source,
        schema: Option<&Schema>,
        options: &ReadOptions,
        mut notes: Vec<String>,
    ) -> Outcome<Dataset> {
        let mut source = coding::convert(source, schema, options, &mut notes)?;
        let schema = schema.cloned().map_or_else(|| coding::infer(&source, options, &mut notes), Ok)?;
        match (&mut source, options.purpose) {
            (Source::Table(table), Purpose::Complete) => coding::absent::add_columns(table, &schema, &mut notes),
            (Source::Array(file), Purpose::Denoise) => coding::noisy::clip(file, &schema, &mut notes),
            _ => {}
        }
        let Encoded { mut rows, white } = coding::encode(&mut source, &schema, options, &mut notes)?;
        source.frames().into_iter().for_each(|all| rows.groups = Some(all.iter().map(|at| at.0 as u32).collect()));
        let (picked, source) = ((0..rows.len()).collect(), Arc::new(source));
        Ok(Dataset {
            picked,
            rows,
            schema,
            notes,
            source,
            white,
            given: None,
            origins: Vec::new(),
            files: Arc::default(),
            pictures: None,
            large: None,
            piece: None,
        })
    }

    pub(crate) fn labelled(mut self, spec: Option<&str>, options: &ReadOptions) -> Result<Dataset, Error> {
        if let Some(spec) = spec {
            let given =
                self.read_labels(spec, options).map_err(|problem| problem.reading(format!("the labels {spec}")))?;
            self.given = Some(Arc::new(given));
        }
        Ok(self)
    }

    /// Takes the pictures of a file or folder as those of the source's first rows, only to be shown.
    pub fn show(&mut self, spec: &str) -> Result<(), Error> {
        let options = ReadOptions { features: Some(true), ..ReadOptions::default() };
        match source::open(spec, None, &options, &mut Vec::new()).map_err(|problem| problem.reading(spec))? {
            Source::Array(file) if file.tensor.picture_shape().is_some() => self.pictures = Some(Arc::new(file.tensor)),
            _ => {
                return Err(Problem(
                    "it holds no pictures in bytes; give a folder, or pictures × height × width".into(),
                )
                .reading(spec));
            }
        }
        Ok(())
    }

    /// The picture that a row stands for, with its height, width and channels.
    pub fn thumbnail(&self, row: usize) -> Option<(Vec<u8>, (usize, usize, usize))> {
        let own = if let Source::Array(file) = &*self.source { file.pictures.as_ref() } else { None };
        let all = self.pictures.as_deref().or(own).filter(|all| self.picked[row] < all.rows())?;
        Some((all.select(&[self.picked[row]]).bytes, all.picture_shape()?))
    }

    /// Refuses a sample, or a part, of large data.
    pub fn check_whole(&self) -> Result<(), Error> {
        let refusal = || Error::Argument("this needs all the rows at once; pass --window 0".into());
        (self.large.is_none() && self.piece.is_none()).then_some(()).ok_or_else(refusal)
    }

    /// The given rows, in the given order.
    pub fn select(&self, rows: &[usize]) -> Dataset {
        Dataset {
            rows: self.rows.select(rows),
            schema: self.schema.clone(),
            notes: self.notes.clone(),
            source: Arc::clone(&self.source),
            picked: rows.iter().map(|&row| self.picked[row]).collect(),
            white: self.white,
            given: self.given.clone(),
            files: Arc::clone(&self.files),
            pictures: self.pictures.clone(),
            large: None,
            piece: None,
            origins: self.origins.iter().map(|origin| Some(origin.as_ref()?.select(rows))).collect(),
        }
    }

    /// Each row's labels, if they were given or the input is svmlight and has any. Equal ones are spelled alike.
    pub fn labels(&self) -> Option<Vec<Vec<String>>> {
        if let Some(given) = &self.given {
            let several = self.has_several_labels();
            let of_row =
                |&row: &usize| given[row].iter().flat_map(|cell| labels::parted(cell, several)).map(crate::words::key);
            return Some(self.picked.iter().map(|row| of_row(row).collect()).collect());
        }
        let Source::Sparse(file) = &*self.source else { return None };
        let of_row = |&row: &usize| file.label(row).split_terminator(',').map(crate::words::key).collect();
        Some(self.picked.iter().map(of_row).collect::<Vec<Vec<_>>>())
            .filter(|all| all.iter().any(|row| !row.is_empty()))
    }

    /// The number of each row in the input, from 0. The captions of a picture give it once.
    pub fn row_numbers(&self) -> Vec<usize> {
        self.distinct_rows().into_iter().map(|row| self.picked[row]).collect()
    }

    /// What to call each row: its id, user, record, file or line, or else its number from 1 in the input.
    pub fn row_names(&self) -> Vec<String> {
        self.names_from(|_, _| true)
    }

    /// The same for a page that may be passed on, so never from a column that names people.
    pub fn impersonal_row_names(&self) -> Vec<String> {
        self.names_from(|table, column| !coding::may_name_people(table, column))
    }

    fn names_from(&self, is_allowed: impl Fn(&Table, usize) -> bool) -> Vec<String> {
        let ids = match &*self.source {
            Source::Table(table) => table.id_columns().find(|&column| is_allowed(table, column)),
            Source::Ratings(list) => Some(list.fields[0]).filter(|&column| is_allowed(&list.table, column)),
            _ => None,
        };
        let name = |&row: &usize| match (&*self.source, ids) {
            (Source::Table(table), Some(column)) => table.cell(row, column).trim().to_owned(),
            (Source::Array(ArrayFile { container: Container::Folder(folder), .. }), _) => folder.name(row),
            (Source::Array(ArrayFile { container: Container::Frames { folder, frames }, .. }), _) => {
                format!("{} #{}", folder.name(frames[row].0), frames[row].1 + 1)
            }
            (Source::Ratings(list), Some(_)) => list.users[row].clone(),
            (Source::Texts(texts), _) => texts.names[row].clone(),
            (Source::Alignment(alignment), _) if !alignment.records[row].name().is_empty() => {
                alignment.records[row].name().to_owned()
            }
            _ => (self.piece.as_ref().map_or(0, |piece| piece.rows.start) + row + 1).to_string(),
        };
        self.picked.iter().map(name).collect()
    }
}
