//! The ways to make a [`Dataset`] of one input: from a file, from memory, or from the built-in digits.

use std::io::{BufRead, BufReader};
use std::sync::Arc;

use harmonium_core::models::Family;

use crate::dataset::large;
use crate::error::{Outcome, Problem, refuse};
use crate::formats::{Container, Source, Texts};
use crate::schema::Reading;
use crate::tensor::{Element, Tensor, cell_count};
use crate::words::{counted, shape_text};
use crate::{Dataset, Error, Input, Kind, ReadOptions, Schema, coding, join, open};

impl Dataset {
    /// Reads a file, a folder or `file.npz:name`, and infers its schema.
    pub fn read(spec: &str, options: &ReadOptions) -> Result<Dataset, Error> {
        Dataset::take(Input::Named(spec), None, options)
    }

    /// Reads an input exactly as the training file of `schema` was read.
    pub fn read_as(spec: &str, schema: &Schema, options: &ReadOptions) -> Result<Dataset, Error> {
        Dataset::take(Input::Named(spec), Some(schema), options)
    }

    /// Reads a file or values in memory, by the given schema or else by one that is inferred.
    pub fn take(input: Input, schema: Option<&Schema>, options: &ReadOptions) -> Result<Dataset, Error> {
        let file = if let Input::Named(spec) = input { Some(spec) } else { None };
        Dataset::build(&input.to_string(), file, schema, options, |notes| input.open(schema, options, notes))
    }

    /// Takes values in C order as an array of floats in a file would be taken. NaN is a missing value.
    pub fn from_array<T: Copy + Into<f64>>(
        values: &[T],
        shape: &[usize],
        schema: Option<&Schema>,
        options: &ReadOptions,
    ) -> Result<Dataset, Error> {
        Dataset::build("the array", None, schema, options, |_| {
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
        let source = Source::Texts(Texts {
            texts: texts.to_vec(),
            names: texts.to_vec(),
            folder: None,
            reading: Reading::Words,
        });
        let data = Dataset::build("the words", None, Some(own), &ReadOptions::default(), |_| Ok(source))?;
        match worded {
            Some((input, _)) => data.with_others_absent(&input.name, schema),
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
        name: &str,
        file: Option<&str>,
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
        let blame = |problem: Problem| {
            if options.listener.0.interrupted() { Error::Interrupted } else { problem.reading(name) }
        };
        read().map_err(blame)?.labelled(options.labels.as_deref(), options)
    }

    /// Attaches the pictures of a file or folder to the source's first rows. They are only shown, and never modelled.
    pub fn show(&mut self, spec: &str) -> Result<(), Error> {
        let options = ReadOptions { features: Some(true), ..ReadOptions::default() };
        match open::source(spec, None, &options, &mut Vec::new()).map_err(|problem| problem.reading(spec))? {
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
}
