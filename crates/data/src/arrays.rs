//! Files of named arrays, `.safetensors` and `.npz`, in which plain weights travel.

use std::collections::BTreeMap;
use std::path::Path;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use crate::error::{Outcome, Problem, refuse};
use crate::formats::npz;
use crate::replace::replace;
use crate::tensor::{Element, Tensor};
use crate::words::shape_text;
use crate::{Error, files};

const OTHER_FORMAT: &str = "plain weights belong in a file whose name ends in .safetensors or .npz or, for a fully visible model, in .params (plmc), .dat (adabmDCA) or .coo (dimod)";

/// Numbers in C order.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// As many values as the product of the shape.
    pub values: Vec<f32>,
}

/// Reads every array of a file, whatever its numeric type.
pub fn read_named(path: &Path) -> Result<BTreeMap<String, Array>, Error> {
    let narrow = |tensor: Tensor| Array { values: tensor.values().map(|x| x as f32).collect(), shape: tensor.shape };
    let tensors = read_tensors(path).map_err(|problem| problem.reading(path.display()))?;
    Ok(tensors.into_iter().map(|(name, tensor)| (name, narrow(tensor))).collect())
}

fn read_tensors(path: &Path) -> Outcome<Vec<(String, Tensor)>> {
    match files::extension(path).as_str() {
        "npz" => {
            let mut archive = npz::Archive::open(path)?;
            archive.names().into_iter().map(|name| archive.tensor(&name).map(|tensor| (name, tensor))).collect()
        }
        "safetensors" => {
            let bytes = files::read_parameters(path)?;
            let file = SafeTensors::deserialize(&bytes).map_err(|cause| Problem::damaged("safetensors", cause))?;
            file.iter().map(|(name, view)| Ok((name.to_owned(), from_view(name, &view)?))).collect()
        }
        _ => refuse!("{OTHER_FORMAT}"),
    }
}

fn from_view(name: &str, view: &TensorView) -> Outcome<Tensor> {
    let element = match view.dtype() {
        Dtype::F16 => Element::F16,
        Dtype::BF16 => Element::BF16,
        Dtype::F32 => Element::F32,
        Dtype::F64 => Element::F64,
        Dtype::U8 => Element::U8,
        Dtype::I32 => Element::I32,
        Dtype::I64 => Element::I64,
        other => refuse!("`{name}` has the type {other:?}; save it as float32"),
    };
    Ok(Tensor { shape: view.shape().to_vec(), element, bytes: view.data().to_vec() })
}

/// Writes the arrays as float32, atomically.
pub fn write_named(path: &Path, arrays: &BTreeMap<String, Array>) -> Result<(), Error> {
    write_tensors(path, arrays).map_err(|problem| problem.writing(path))
}

fn write_tensors(path: &Path, arrays: &BTreeMap<String, Array>) -> Outcome<()> {
    let mut tensors = Vec::new();
    for (name, Array { shape, values }) in arrays {
        if values.len() != shape.iter().product::<usize>() {
            refuse!("`{name}` has {} values for the shape {}", values.len(), shape_text(shape));
        }
        tensors.push((name.as_str(), Tensor::new(shape.clone(), Element::F32, values.iter().map(|&x| x.into()))));
    }
    match files::extension(path).as_str() {
        "npz" => replace(path, |out| npz::write(out, tensors.iter().map(|(name, tensor)| (*name, tensor)))),
        "safetensors" => {
            let views = tensors.iter().map(|(name, Tensor { shape, bytes, .. })| {
                TensorView::new(Dtype::F32, shape.clone(), bytes).map(|view| (*name, view))
            });
            let bytes = views.collect::<Result<Vec<_>, _>>().and_then(|views| safetensors::serialize(views, None));
            let bytes = bytes.map_err(|cause| Problem(cause.to_string()))?;
            replace(path, |out| out.write_all(&bytes))
        }
        _ => refuse!("{OTHER_FORMAT}"),
    }
}
