//! The parameter files of other programs for Potts and Ising models. The extension picks the format.

mod adabmdca;
mod coo;
mod plmc;

use std::io::{self, Write};
use std::path::Path;

use harmonium_core::base::shortage;
use harmonium_core::units::Units;

use crate::error::{Outcome, Problem, refuse};
use crate::replace::replace;
use crate::schema::Reference;
use crate::{Alphabet, Error, ReadOptions, Schema, files};

/// A fully visible model, with `log f(v) = v·fields + v' couplings v / 2`. A site's colours lie together.
pub struct Potts {
    pub schema: Schema,
    pub fields: Vec<f32>,
    pub couplings: Vec<f32>,
    /// Each unit's frequency in the data, if it is known.
    pub frequencies: Option<Vec<f32>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Plmc,
    Adabmdca,
    Coo,
}

impl Format {
    fn of(path: &Path) -> Option<Format> {
        match files::extension(path).as_str() {
            "params" | "model" => Some(Format::Plmc),
            "dat" => Some(Format::Adabmdca),
            "coo" => Some(Format::Coo),
            _ => None,
        }
    }
}

impl Potts {
    /// Whether a file's name is that of one of these formats.
    pub fn is_named(path: &Path) -> bool {
        Format::of(path).is_some()
    }

    /// The options may give the letters or the units, where the file does not.
    pub fn read(path: &Path, options: &ReadOptions) -> Result<Potts, Error> {
        let read = || {
            let bytes = files::read_parameters(path)?;
            let format = Format::of(path);
            if matches!(format, Some(Format::Plmc)) {
                return plmc::read(&bytes);
            }
            let text = String::from_utf8_lossy(&bytes);
            let text = text.trim_start_matches('\u{feff}');
            match format {
                Some(Format::Adabmdca) => adabmdca::read(text, options.alphabet),
                _ => coo::read(text, options.visible_units),
            }
        };
        read().map_err(|problem| problem.reading(path.display()))
    }

    pub fn write(&self, path: &Path) -> Result<(), Error> {
        let write = || {
            let write: &dyn Fn(&mut dyn Write) -> io::Result<()> = match (Format::of(path), &self.schema.alphabet()) {
                (Some(Format::Coo), _) if self.colours() == 1 => &|out| coo::write(self, out),
                (Some(Format::Coo), _) => refuse!("a .coo file holds binary units or spins; use .safetensors or .npz"),
                (_, None) => refuse!("that format holds a model of aligned sequences; use .safetensors or .npz"),
                (Some(Format::Plmc), _) => &|out| plmc::write(self, out),
                _ => &|out| adabmdca::write(self, out),
            };
            replace(path, |out| write(out))
        };
        write().map_err(|problem: Problem| problem.writing(path))
    }

    /// A model of that schema whose parameters are all zero.
    fn zeros(schema: Schema) -> Outcome<Potts> {
        let layer = &schema.layers[0];
        let units = layer.columns * layer.units.per_column();
        if let Some(shortage) = shortage(12.0 * (units as f64).powi(2)) {
            refuse!("the couplings of its {} sites {shortage}", layer.columns);
        }
        Ok(Potts { schema, fields: vec![0.0; units], couplings: vec![0.0; units * units], frequencies: None })
    }

    fn of_sequences(alphabet: Alphabet, sites: usize, reference: Option<Reference>) -> Outcome<Potts> {
        Potts::zeros(Schema::of_sequences(alphabet, sites, reference))
    }

    fn units(&self) -> Units {
        self.schema.layers[0].units
    }

    fn colours(&self) -> usize {
        self.units().per_column()
    }

    fn letters(&self) -> Vec<u8> {
        self.schema.alphabet().map(|alphabet| alphabet.letters().to_vec()).unwrap_or_default()
    }

    /// The two units of each coupling: for the pairs of sites i < j in turn, and within a pair row after row.
    fn pairs(&self) -> impl Iterator<Item = [usize; 2]> + use<> {
        let sites = self.schema.columns();
        let colours = self.colours();
        let pairs = (0..sites).flat_map(move |i| (i + 1..sites).map(move |j| [i * colours, j * colours]));
        pairs.flat_map(move |[i, j]| (i..i + colours).flat_map(move |a| (j..j + colours).map(move |b| [a, b])))
    }

    fn coupling(&self, [a, b]: [usize; 2]) -> f32 {
        self.couplings[a * self.fields.len() + b]
    }

    /// Adds to the coupling of two units, which is kept in both orders.
    fn add(&mut self, [a, b]: [usize; 2], coupling: f32) {
        self.couplings[a * self.fields.len() + b] += coupling;
        self.couplings[b * self.fields.len() + a] += coupling;
    }
}
