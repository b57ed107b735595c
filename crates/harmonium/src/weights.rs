//! Plain weights, to and from other programs.

use crate::{Error, ErrorKind, HiddenUnits, Model, Observer, ReadOptions, Result, VisibleUnits};
use harmonium_core::machine::{BaseRates, Undirected, plain};
use harmonium_core::units::Units;
use harmonium_data::arrays::{Array, read_named, write_named};
use harmonium_data::{Dataset, Schema, check_weights_output};
use std::path::Path;

/// What plain weights do not say about themselves.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ImportOptions {
    /// The training data, or some like it. It gives the columns their names and annealing its base rates; without it
    /// annealing starts from the visible biases, which is often far worse.
    pub data: Option<String>,
    /// How to read it. Its `visible_units` also marks weights as those of spins or counts.
    pub reading: ReadOptions,
    /// Marks the weights as those of hidden spins.
    pub hidden_units: Option<HiddenUnits>,
}

const VISIBLE_UNITS: [(VisibleUnits, Units); 5] = [
    (VisibleUnits::Binary, Units::Binary),
    (VisibleUnits::Spin, Units::Spin),
    (VisibleUnits::Gaussian, Units::Gaussian),
    (VisibleUnits::Counts, Units::Counts),
    (VisibleUnits::Categorical, Units::Categorical(0)),
];

/// The means and standard deviations of real columns. Weights on whitened columns are exchanged as they are.
pub(crate) fn scalings(schema: &Schema) -> Vec<Option<(Vec<f64>, Vec<f64>)>> {
    (0..schema.layers().len()).map(|part| schema.scaling(part).filter(|_| !schema.is_whitened())).collect()
}

impl Model {
    /// Makes a model of the plain weights in a `.safetensors` or `.npz` file.
    pub fn import(weights: impl AsRef<Path>, options: &ImportOptions, observer: &dyn Observer) -> Result<Model> {
        let path = weights.as_ref();
        let blame = |error| Error::from(error).about(format!("cannot import {}", path.display()));
        let arrays = read_named(path)?.into_iter().map(|(name, array)| (name, (array.shape, array.values))).collect();
        let asked = VISIBLE_UNITS.iter().find(|pair| Some(pair.0) == options.reading.visible_units).map(|pair| pair.1);
        let machine = plain::import(arrays, asked, options.hidden_units.map(Units::from)).map_err(blame)?;
        let first = &machine.layers[0];

        let Some(name) = &options.data else {
            if machine.visible > 1 {
                let message = "weights for columns of several kinds need --data, to say which column is which";
                return Err(Error::new(ErrorKind::Options, message));
            }
            let schema = Schema::plain(first.units, first.columns);
            let machine = plain::to_machine_units(machine, &scalings(&schema)).map_err(blame)?;
            return Ok(Model::imported(Undirected::without_data(machine), schema));
        };
        let mut reading = options.reading.clone();
        if machine.visible == 1 {
            reading.visible_units = VISIBLE_UNITS.iter().find(|pair| pair.1.name() == first.units.name()).map(|p| p.0);
        }
        let Dataset { rows, schema, notes, .. } = Dataset::read(name, &reading)?;
        notes.iter().for_each(|note| observer.note(note));
        machine.check_rows(&rows).map_err(|error| Error::from(error).about(name))?;
        let machine = plain::to_machine_units(machine, &scalings(&schema)).map_err(blame)?;
        let base =
            BaseRates::of_rows(&rows)?.with_groups(&rows, harmonium_core::base::isa()?, harmonium_core::Key::new(0));
        Ok(Model::imported(Undirected::new(machine, base), schema))
    }

    /// Writes plain, uncentred weights over the user's own units, as `.safetensors` or `.npz`. They replace only
    /// other plain weights.
    pub fn export(&self, path: impl AsRef<Path>) -> Result<()> {
        check_weights_output(path.as_ref())?;
        let arrays = self.plain()?.into_iter().map(|(name, (shape, values))| (name, Array { shape, values })).collect();
        Ok(write_named(path.as_ref(), &arrays)?)
    }

    #[doc(hidden)]
    pub fn plain(&self) -> Result<plain::Arrays> {
        let machine = self.fitted.parameters().as_machine().map(|model| &model.machine);
        let Some(machine) = machine.filter(|machine| !machine.is_forked()) else {
            let message = "plain weights describe a Boltzmann machine with no directed layers, pathways or factors; this model's own file is safetensors, which other programs can read";
            return Err(Error::new(ErrorKind::Input, message));
        };
        Ok(plain::export(machine, &scalings(&self.schema)))
    }
}
