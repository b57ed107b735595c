//! The exchange of models that are not one Boltzmann machine. Their arrays are those of the model's file, and one more lays them out.

use crate::{Error, ErrorKind, Model, Result};
use harmonium_core::Matrix;
use harmonium_core::base::Archive;
use harmonium_core::machine::plain::Arrays;
use harmonium_data::LAYOUT;

/// Text as an array, with one number for each byte.
pub(crate) fn to_array(bytes: Vec<u8>) -> (Vec<usize>, Vec<f32>) {
    (vec![bytes.len()], bytes.into_iter().map(f32::from).collect())
}

pub(crate) fn to_bytes(values: &[f32]) -> Vec<u8> {
    values.iter().map(|&byte| byte as u8).collect()
}

impl Model {
    /// Its matrices, without the record of its training.
    pub(crate) fn laid_out(&self) -> Arrays {
        let archive = Model { record: None, finetuning: None, ..self.clone() }.archive();
        let matrices = archive.floats().map(|(name, shape, values)| (name.into(), (shape.to_vec(), values)));
        matrices.chain([(LAYOUT.into(), to_array(archive.header().into_bytes()))]).collect()
    }

    pub(crate) fn from_layout(layout: &[f32], arrays: &Arrays) -> Result<Model> {
        let mut archive = Archive::with_header(&to_bytes(layout))?;
        for (name, (shape, values)) in arrays {
            let &[rows @ (1..), columns @ (1..)] = &shape[..] else {
                return Err(Error::new(ErrorKind::Input, format!("'{name}' has shape {shape:?}, and is no matrix")));
            };
            archive.put_matrix(name, &Matrix::from_fn(rows, columns, |row, column| values[row * columns + column]));
        }
        let model = Model::restore(&archive)?;
        let used = model.laid_out();
        match arrays.keys().find(|&name| !used.contains_key(name)) {
            Some(name) => Err(Error::new(ErrorKind::Input, format!("it has an array that would be ignored: {name}"))),
            None => Ok(model),
        }
    }
}
