//! The container of models and checkpoints: a safetensors file, with a JSON header under one metadata key.

use super::{Error, Result, check_memory, require};
use harmonium_kernels::{Bits, Matrix, padded};
use safetensors::tensor::{Dtype, SafeTensors, TensorView};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use std::collections::{BTreeMap, HashMap};

/// The newest format that this version reads, and the one that it writes.
pub const FORMAT: u64 = 2;
const METADATA_KEY: &str = "harmonium";

/// A two-dimensional tensor of 32-bit cells.
#[derive(Clone)]
struct Tensor {
    dtype: Dtype,
    shape: [usize; 2],
    bytes: Vec<u8>,
}

impl Tensor {
    fn words(&self) -> impl Iterator<Item = u32> + '_ {
        self.bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes)
    }
}

#[derive(Clone)]
pub struct Archive {
    header: Map<String, Value>,
    tensors: BTreeMap<String, Tensor>,
}

impl Default for Archive {
    fn default() -> Archive {
        Archive { header: Map::from_iter([("format".into(), FORMAT.into())]), tensors: BTreeMap::new() }
    }
}

impl Archive {
    /// An archive with no tensors, and a header in JSON.
    pub fn with_header(json: &[u8]) -> Result<Archive> {
        let header =
            serde_json::from_slice(json).map_err(|error| Error::Damaged(format!("its header is not JSON: {error}")))?;
        let archive = Archive { header, tensors: BTreeMap::new() };
        let format: u64 = archive.field("format")?;
        require!(
            format <= FORMAT,
            Damaged,
            "it has format {format}, and this version reads up to {FORMAT}; upgrade harmonium"
        );
        Ok(archive)
    }

    /// The header, in JSON.
    pub fn header(&self) -> String {
        Value::Object(self.header.clone()).to_string()
    }

    pub fn put_field(&mut self, name: &str, value: &impl Serialize) {
        self.header.insert(name.into(), serde_json::to_value(value).expect("headers hold plain data"));
    }

    /// Reads a field of the header. An absent field reads as `null`.
    pub fn field<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        T::deserialize(self.header.get(name).unwrap_or(&Value::Null))
            .map_err(|error| Error::Damaged(format!("its '{name}' cannot be read: {error}")))
    }

    /// A copy with new names. Fields and tensors for which `rename` returns `None` are left out.
    pub(crate) fn renamed(&self, rename: impl Fn(&str) -> Option<String>) -> Archive {
        let mut kept = Archive::default();
        kept.header.extend(self.header.iter().filter_map(|(name, field)| Some((rename(name)?, field.clone()))));
        kept.tensors.extend(self.tensors.iter().filter_map(|(name, tensor)| Some((rename(name)?, tensor.clone()))));
        kept
    }

    /// Adds the fields and tensors of `other`, which replace any with the same names.
    pub(crate) fn extend(&mut self, other: Archive) {
        self.header.extend(other.header);
        self.tensors.extend(other.tensors);
    }

    fn put(&mut self, name: &str, dtype: Dtype, shape: [usize; 2], words: impl Iterator<Item = u32>) {
        let mut bytes = Vec::with_capacity(4 * shape[0] * shape[1]);
        words.for_each(|word| bytes.extend(word.to_le_bytes()));
        self.tensors.insert(name.into(), Tensor { dtype, shape, bytes });
    }

    fn get(&self, name: &str, dtype: Dtype) -> Result<&Tensor> {
        let found = self.tensors.get(name).filter(|tensor| tensor.dtype == dtype);
        found.ok_or_else(|| Error::Damaged(format!("it has no {dtype:?} matrix named '{name}'")))
    }

    /// The number of values in all the tensors.
    pub(crate) fn cells(&self) -> usize {
        self.tensors.values().map(|tensor| tensor.bytes.len() / 4).sum()
    }

    pub fn put_matrix(&mut self, name: &str, matrix: &Matrix) {
        self.put(name, Dtype::F32, [matrix.rows(), matrix.columns()], matrix.cells().map(f32::to_bits));
    }

    pub fn matrix(&self, name: &str) -> Result<Matrix> {
        let tensor = self.get(name, Dtype::F32)?;
        check_memory((tensor.shape[0] * padded(tensor.shape[1])) as f64, &format!("'{name}'"), "use a larger machine")?;
        let mut words = tensor.words();
        Ok(Matrix::from_fn(tensor.shape[0], tensor.shape[1], |_, _| f32::from_bits(words.next().unwrap_or(0))))
    }

    /// The name, shape and row-major values of each tensor of floats.
    pub fn floats(&self) -> impl Iterator<Item = (&str, [usize; 2], Vec<f32>)> {
        let floats = self.tensors.iter().filter(|(_, tensor)| tensor.dtype == Dtype::F32);
        floats.map(|(name, tensor)| (name.as_str(), tensor.shape, tensor.words().map(f32::from_bits).collect()))
    }

    /// Overwrites `matrix` with the stored tensor, which must have the same shape.
    pub(crate) fn fill_matrix(&self, name: &str, matrix: &mut Matrix) -> Result<()> {
        let found = self.matrix(name)?;
        require!(
            (found.rows(), found.columns()) == (matrix.rows(), matrix.columns()),
            Damaged,
            "'{name}' has the wrong shape"
        );
        *matrix = found;
        Ok(())
    }

    pub(crate) fn put_bits(&mut self, name: &str, bits: &Bits) {
        self.put(name, Dtype::U32, [bits.rows(), bits.row(0).len()], bits.all().iter().copied());
    }

    /// Overwrites `bits` with the stored tensor, which must have the same shape.
    pub(crate) fn fill_bits(&self, name: &str, bits: &mut Bits) -> Result<()> {
        let tensor = self.get(name, Dtype::U32)?;
        require!(tensor.shape == [bits.rows(), bits.row(0).len()], Damaged, "'{name}' has the wrong shape");
        bits.all_mut().iter_mut().zip(tensor.words()).for_each(|(word, stored)| *word = stored);
        let within = |row: usize| harmonium_kernels::ones(bits.row(row)).all(|unit| unit < bits.columns());
        require!((0..bits.rows()).all(within), Damaged, "'{name}' has bits past its last unit");
        Ok(())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let views = self.tensors.iter().map(|(name, tensor)| {
            (name, TensorView::new(tensor.dtype, tensor.shape.to_vec(), &tensor.bytes).expect("`put` fills the shape"))
        });
        // One key, because a map of several has no fixed order and files should be the same byte for byte.
        let metadata = HashMap::from([(METADATA_KEY.to_string(), self.header())]);
        safetensors::serialize(views, Some(metadata)).expect("the header is far below the format's limit")
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Archive> {
        let damaged = |error| Error::Damaged(format!("it is empty, cut short or not a safetensors file ({error})"));
        let file = SafeTensors::deserialize(bytes).map_err(damaged)?;
        let (_, metadata) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
        let Some(header) = metadata.metadata().as_ref().and_then(|metadata| metadata.get(METADATA_KEY)) else {
            return Err(Error::Damaged("it holds plain weights; make a model of them with `harmonium import`".into()));
        };
        let mut archive = Archive::with_header(header.as_bytes())?;
        for (name, view) in file.iter() {
            if let &[rows @ (1..), columns @ (1..)] = view.shape() {
                let tensor = Tensor { dtype: view.dtype(), shape: [rows, columns], bytes: view.data().to_vec() };
                archive.tensors.insert(name.into(), tensor);
            }
        }
        Ok(archive)
    }
}
