//! Fully visible models, to and from the files of other programs for them.

use crate::weights::{base_rates, read_rows_for};
use crate::{Error, ErrorKind, ImportOptions, Model, Observer, Result};
use harmonium_core::base::isa;
use harmonium_core::machine::{Undirected, plain};
use harmonium_data::potts::Potts;
use std::path::Path;

/// Stands in for a frequency that is smaller, or no frequency at all.
const RAREST: f32 = 1e-5;

impl Model {
    pub(crate) fn import_potts(path: &Path, options: &ImportOptions, observer: &dyn Observer) -> Result<Model> {
        if options.hidden_units.is_some() {
            return Err(Error::new(ErrorKind::Options, "that file has no hidden units; leave out --hidden-units"));
        }
        let Potts { schema, fields, couplings, frequencies } = Potts::read(path, &options.reading)?;
        let (units, sites) = schema.layers()[0];
        let shape = if units.per_column() > 1 { vec![sites, units.per_column()] } else { vec![sites] };
        let arrays = [("visible_weights", (shape.repeat(2), couplings)), ("visible_bias", (shape, fields))];
        let machine = plain::import(arrays.map(|(name, array)| (name.into(), array)).into(), Some(units), None)
            .and_then(|machine| plain::to_machine_units(machine, &[]))
            .map_err(|error| Error::from(error).about(format!("cannot import {}", path.display())))?;

        let Some(name) = &options.data else {
            let mut model = Undirected::without_data(machine);
            let base = &mut model.base.machine.layers[0];
            let units = Vec::from_iter((0..sites).flat_map(|site| base.units_of(site)));
            for (unit, frequency) in units.into_iter().zip(frequencies.into_iter().flatten()) {
                base.bias_mut()[unit] = if (RAREST..=1.0).contains(&frequency) { frequency } else { RAREST }.ln();
            }
            return Ok(Model::imported(model, schema));
        };
        let mut reading = options.reading.clone();
        reading.alphabet = schema.alphabet();
        let (rows, schema) = read_rows_for(&machine, name, reading, observer)?;
        Ok(Model::imported(Undirected::new(machine, base_rates(&rows, &[])?), schema))
    }

    pub(crate) fn as_potts(&self) -> Result<Potts> {
        let mut arrays = self.plain()?;
        let mut take = |name: &str| arrays.remove(name).map(|(_, values)| values);
        let is_plain =
            self.schema.layers() == [(self.fitted.base().layers[0].units, self.fitted.base().layers[0].columns)];
        let (Some(fields), Some(couplings), true) = (take("visible_bias"), take("visible_weights"), is_plain) else {
            let message = "that format holds only fields and couplings of the data's own columns; train with --model visible, or \
                           export to .safetensors or .npz";
            return Err(Error::new(ErrorKind::Input, message));
        };
        let base = &self.fitted.base().layers[0];
        let means = base.means(isa()?);
        let frequencies = (0..base.columns).flat_map(|site| base.units_of(site)).map(|unit| means[unit]).collect();
        Ok(Potts { schema: self.schema.clone(), fields, couplings, frequencies: Some(frequencies) })
    }
}
