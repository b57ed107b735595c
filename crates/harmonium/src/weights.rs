//! Plain weights, to and from other programs.

use crate::coded::Coded;
use crate::layout::{to_array, to_bytes};
use crate::{Error, ErrorKind, HiddenUnits, Model, Observer, ReadOptions, Result, VisibleUnits};
use harmonium_core::machine::Site;
use harmonium_core::machine::{BaseRates, Machine, Undirected, plain};
use harmonium_core::rows::Rows;
use harmonium_core::units::Units;
use harmonium_data::arrays::{Array, read_named, write_named};
use harmonium_data::potts::Potts;
use harmonium_data::{Dataset, LAYOUT, Schema, check_weights_output};
use std::path::Path;
use std::sync::Arc;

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

/// The array in which the schema and the coding of a table travel, as the bytes of JSON.
const CODING: &str = "coding";

/// The means and standard deviations of real columns. Weights on whitened columns are exchanged as they are.
fn scalings(schema: &Schema) -> Vec<Option<(Vec<f64>, Vec<f64>)>> {
    (0..schema.layers().len()).map(|part| schema.scaling(part).filter(|_| !schema.is_whitened())).collect()
}

pub(crate) fn base_rates(rows: &Rows, sites: &[Vec<Site>]) -> Result<BaseRates> {
    let mut base = BaseRates::of_rows(rows)?;
    base.machine.close_unused(sites);
    Ok(base.with_groups(rows, harmonium_core::base::isa()?, harmonium_core::Key::new(0)))
}

/// Reads the data that an imported machine was trained on, as the units that the machine has.
pub(crate) fn read_rows_for(
    machine: &Machine,
    name: &str,
    mut reading: ReadOptions,
    observer: &dyn Observer,
) -> Result<(Rows, Schema)> {
    if machine.visible == 1 {
        let units = machine.layers[0].units;
        reading.visible_units = VISIBLE_UNITS.iter().find(|pair| pair.1.name() == units.name()).map(|pair| pair.0);
    }
    let Dataset { rows, schema, notes, .. } = Dataset::read(name, &reading)?;
    notes.iter().for_each(|note| observer.note(note));
    machine.check_rows(&rows).map_err(|error| Error::from(error).about(name))?;
    Ok((rows, schema))
}

impl Model {
    /// Makes a model of the plain weights in a `.safetensors` or `.npz` file, or of the parameters of plmc (`.params`, `.model`),
    /// adabmDCA (`.dat`) or dimod (`.coo`).
    pub fn import(weights: impl AsRef<Path>, options: &ImportOptions, observer: &dyn Observer) -> Result<Model> {
        let path = weights.as_ref();
        if Potts::is_named(path) {
            return Model::import_potts(path, options, observer);
        }
        let blame = |error| Error::from(error).about(format!("cannot import {}", path.display()));
        let mut arrays: plain::Arrays =
            read_named(path)?.into_iter().map(|(name, array)| (name, (array.shape, array.values))).collect();
        if let Some((_, layout)) = arrays.remove(LAYOUT) {
            if options.data.is_some() || options.hidden_units.is_some() || options.reading.visible_units.is_some() {
                let message = format!(
                    "the '{LAYOUT}' of these weights gives their columns and units; leave out --data and the units"
                );
                return Err(Error::new(ErrorKind::Options, message));
            }
            return Model::from_layout(&layout, &arrays)
                .map_err(|error| error.about(format!("cannot import {}", path.display())));
        }
        if let Some((_, bytes)) = arrays.remove(CODING) {
            let model = Model::import_coded(arrays, &bytes, options, observer);
            return model.map_err(|error| error.about(format!("cannot import {}", path.display())));
        }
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
        let (rows, schema) = read_rows_for(&machine, name, options.reading.clone(), observer)?;
        let machine = plain::to_machine_units(machine, &scalings(&schema)).map_err(blame)?;
        Ok(Model::imported(Undirected::new(machine, base_rates(&rows, &[])?), schema))
    }

    fn import_coded(
        arrays: plain::Arrays,
        bytes: &[f32],
        options: &ImportOptions,
        observer: &dyn Observer,
    ) -> Result<Model> {
        let (schema, coded): (Schema, Coded) = serde_json::from_slice(&to_bytes(bytes))
            .map_err(|cause| Error::new(ErrorKind::Input, format!("its '{CODING}' cannot be read: {cause}")))?;
        schema.validate()?;
        let machine = plain::import(arrays, None, options.hidden_units.map(Units::from))?;
        let plain = Model::imported(Undirected::without_data(machine.clone()), schema);
        let model = Model { coded: Some(Arc::new(coded)), ..plain }.checked()?;
        let (Some(name), Some(coded)) = (&options.data, &model.coded) else { return Ok(model) };
        let data = model.read(name, &options.reading)?;
        data.notes().iter().for_each(|note| observer.note(note));
        let base = base_rates(&model.cells(&data.0.rows), &coded.coding.sites(false))?;
        Ok(Model { fitted: Undirected::new(machine, base).into(), ..model })
    }

    /// The scaling of each visible layer.
    pub(crate) fn scalings(&self) -> Vec<Option<(Vec<f64>, Vec<f64>)>> {
        self.coded.as_ref().map_or_else(|| scalings(&self.schema), |coded| vec![None; coded.coding.layers().len()])
    }

    /// Writes plain, uncentred weights over the user's own units, as `.safetensors` or `.npz`. They replace only
    /// other plain weights. A fully visible model can also be written for plmc (`.params`, `.model`), adabmDCA (`.dat`) or
    /// dimod (`.coo`). A model with directed layers, pathways or factors is written as the matrices of its file.
    pub fn export(&self, path: impl AsRef<Path>) -> Result<()> {
        check_weights_output(path.as_ref())?;
        if Potts::is_named(path.as_ref()) {
            return Ok(self.as_potts()?.write(path.as_ref())?);
        }
        let arrays = match (self.plain(), &self.coded) {
            (Err(_), _) => self.laid_out(),
            (Ok(arrays), None) => arrays,
            (Ok(mut arrays), Some(coded)) => {
                let bytes = serde_json::to_vec(&(&self.schema, &**coded)).expect("both hold plain data");
                arrays.insert(CODING.into(), to_array(bytes));
                arrays
            }
        };
        let arrays = arrays.into_iter().map(|(name, (shape, values))| (name, Array { shape, values })).collect();
        Ok(write_named(path.as_ref(), &arrays)?)
    }

    #[doc(hidden)]
    pub fn plain(&self) -> Result<plain::Arrays> {
        let machine = self.fitted.parameters().as_machine().map(|model| &model.machine);
        let Some(machine) = machine.filter(|machine| !machine.is_forked()) else {
            let message = "plain weights describe a Boltzmann machine with no directed layers, pathways or factors; `export` writes this model's matrices";
            return Err(Error::new(ErrorKind::Input, message));
        };
        Ok(plain::export(machine, &self.scalings()))
    }
}
