//! An array of numbers, kept in the type that its file used.

use std::io::Read;

use harmonium_core::base::shortage;
use npyz::half::{bf16, f16};

use crate::error::{Outcome, refuse};
use crate::words::shape_text;

/// The most columns that a row may have.
pub(crate) const MOST_COLUMNS: usize = 10_000_000;

/// The most cells that dense data may have in memory.
const MOST_CELLS: usize = 2_000_000_000;

/// The number of cells in a shape. Refuses a shape that is too large to hold at the given number of bytes per cell.
pub(crate) fn cells_of_size(shape: &[usize], size: usize) -> Outcome<usize> {
    let remedy = "unless the file is damaged, use a part of the data, or a .npy or Parquet file with --window";
    let cells = shape.iter().try_fold(1usize, |cells, &side| cells.checked_mul(side.max(1)));
    let Some(cells) = cells.filter(|&cells| cells <= MOST_CELLS) else {
        refuse!("{} cells are more than the limit of {MOST_CELLS}; {remedy}", shape_text(shape));
    };
    match shortage((cells * size) as f64) {
        Some(shortage) => refuse!("{} cells {shortage}; {remedy}", shape_text(shape)),
        None => Ok(shape.iter().product()),
    }
}

/// Like [`cells_of_size`], for cells that are floats.
pub(crate) fn cell_count(shape: &[usize]) -> Outcome<usize> {
    cells_of_size(shape, 4)
}

/// The type of a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Element {
    Bool,
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F16,
    BF16,
    F32,
    F64,
}

impl Element {
    pub fn size(self) -> usize {
        match self {
            Element::Bool | Element::U8 | Element::I8 => 1,
            Element::U16 | Element::I16 | Element::F16 | Element::BF16 => 2,
            Element::U32 | Element::I32 | Element::F32 => 4,
            Element::U64 | Element::I64 | Element::F64 => 8,
        }
    }

    #[inline(always)]
    fn decode(self, bytes: &[u8]) -> f64 {
        let bits = match *bytes {
            [a] => a.into(),
            [a, b] => u16::from_le_bytes([a, b]).into(),
            [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
            _ => u64::from_le_bytes(bytes.try_into().expect("a cell has 1, 2, 4 or 8 bytes")),
        };
        match self {
            Element::Bool => f64::from(bits != 0),
            Element::U8 | Element::U16 | Element::U32 | Element::U64 => bits as f64,
            Element::I8 => f64::from(bits as i8),
            Element::I16 => f64::from(bits as i16),
            Element::I32 => f64::from(bits as i32),
            Element::I64 => bits as i64 as f64,
            Element::F16 => f16::from_bits(bits as u16).to_f64(),
            Element::BF16 => bf16::from_bits(bits as u16).to_f64(),
            Element::F32 => f64::from(f32::from_bits(bits as u32)),
            Element::F64 => f64::from_bits(bits),
        }
    }

    /// A value as little-endian bytes, of which only the first `size` are used.
    #[inline(always)]
    fn encode(self, value: f64) -> [u8; 8] {
        let bits = match self {
            Element::F16 => u64::from(f16::from_f64(value).to_bits()),
            Element::BF16 => u64::from(bf16::from_f64(value).to_bits()),
            Element::F32 => u64::from((value as f32).to_bits()),
            Element::F64 => value.to_bits(),
            _ => value as i64 as u64,
        };
        bits.to_le_bytes()
    }

    /// The nearest number that the type can hold.
    pub fn nearest(self, value: f64) -> f64 {
        let span = 256f64.powi(self.size() as i32);
        match self {
            Element::Bool => value.round().clamp(0.0, 1.0),
            Element::U8 | Element::U16 | Element::U32 | Element::U64 => value.round().clamp(0.0, span - 1.0),
            Element::I8 | Element::I16 | Element::I32 | Element::I64 => {
                value.round().clamp(-span / 2.0, span / 2.0 - 1.0)
            }
            _ => self.decode(&self.encode(value)[..self.size()]),
        }
    }

    /// This type if it holds all the values, and otherwise the shortest floats that do.
    pub fn or_floats_for<T: Copy + Into<f64>>(self, values: &[T]) -> Element {
        let fits = |element: &Element| values.iter().all(|&value| element.holds(value.into()));
        [self, Element::F32].into_iter().find(fits).unwrap_or(Element::F64)
    }

    #[inline(always)]
    fn holds(self, value: f64) -> bool {
        let stored = if self == Element::F32 {
            f64::from(value as f32)
        } else {
            self.decode(&self.encode(value)[..self.size()])
        };
        stored == value || stored.is_nan() && value.is_nan()
    }
}

/// Little-endian cells in C order.
#[derive(Clone, Debug)]
pub(crate) struct Tensor {
    pub shape: Vec<usize>,
    pub element: Element,
    pub bytes: Vec<u8>,
}

impl Tensor {
    pub fn new(shape: Vec<usize>, element: Element, values: impl IntoIterator<Item = f64>) -> Tensor {
        let mut bytes = Vec::with_capacity(shape.iter().product::<usize>() * element.size() + 8);
        for value in values {
            // Copying all eight bytes is quicker than copying a number of them that varies.
            bytes.extend_from_slice(&element.encode(value));
            bytes.truncate(bytes.len() - 8 + element.size());
        }
        Tensor { shape, element, bytes }
    }

    /// Stores the values in the preferred type if that loses nothing, and otherwise as floats.
    pub fn exact<T: Copy + Into<f64>>(shape: Vec<usize>, preferred: Element, values: &[T]) -> Tensor {
        let element = preferred.or_floats_for(values);
        Tensor::new(shape, element, values.iter().map(|&value| value.into()))
    }

    /// Reads the cells that a header announced, which must be all that is left.
    pub fn read(mut reader: impl Read, shape: Vec<usize>, element: Element, big_endian: bool) -> Outcome<Tensor> {
        let size = cells_of_size(&shape, element.size())? * element.size();
        let mut bytes = Vec::with_capacity(size);
        reader.by_ref().take(size as u64).read_to_end(&mut bytes)?;
        let announced = shape_text(&shape);
        if bytes.len() < size {
            let held = bytes.len();
            refuse!("it is cut short: {announced} cells need {size} bytes and it holds {held}; save or copy it again");
        }
        if reader.read(&mut [0])? > 0 {
            refuse!("it holds more than the {announced} cells that its header announces; save it again as one array");
        }
        let mut tensor = Tensor { shape, element, bytes };
        if big_endian {
            tensor.swap_bytes();
        }
        Ok(tensor)
    }

    pub fn swap_bytes(&mut self) {
        if self.element.size() > 1 {
            self.bytes.chunks_exact_mut(self.element.size()).for_each(<[u8]>::reverse);
        }
    }

    /// The same array, given that its bytes are at present in Fortran order.
    pub fn reordered(self) -> Tensor {
        let size = self.element.size();
        let mut bytes = vec![0; self.bytes.len()];
        for (index, cell) in self.bytes.chunks_exact(size).enumerate() {
            let digit = |(rest, target), &side| (rest / side, target * side + rest % side);
            let (_, target): (usize, usize) = self.shape.iter().fold((index, 0), digit);
            bytes[target * size..][..size].copy_from_slice(cell);
        }
        Tensor { bytes, ..self }
    }

    /// The height, width and channels of the tensor's rows, if they are pictures in bytes.
    pub fn picture_shape(&self) -> Option<(usize, usize, usize)> {
        let (&[_, height, width] | &[_, height, width, 1 | 3]) = &self.shape[..] else { return None };
        (self.element == Element::U8 && !self.bytes.is_empty()).then(|| (height, width, self.width() / height / width))
    }

    pub fn rows(&self) -> usize {
        self.shape.first().copied().unwrap_or(0)
    }

    /// The number of cells in a row.
    pub fn width(&self) -> usize {
        self.shape.iter().skip(1).product()
    }

    pub fn get(&self, index: usize) -> f64 {
        let size = self.element.size();
        self.element.decode(&self.bytes[index * size..][..size])
    }

    /// The values, with one in single precision as the decimal that it stands for.
    pub fn decimals(&self) -> impl Iterator<Item = f64> {
        let widened = |value: f64| (value as f32).to_string().parse().unwrap_or(value);
        self.values().map(move |value| if self.element == Element::F32 { widened(value) } else { value })
    }

    pub fn values(&self) -> impl Iterator<Item = f64> + Clone {
        self.bytes.chunks_exact(self.element.size()).map(|cell| self.element.decode(cell))
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = f64> {
        let width = self.width();
        (row * width..(row + 1) * width).map(|index| self.get(index))
    }

    pub fn select(&self, rows: &[usize]) -> Tensor {
        let size = self.width() * self.element.size();
        let bytes = rows.iter().flat_map(|row| &self.bytes[row * size..][..size]).copied().collect();
        Tensor { shape: [&[rows.len()], &self.shape[1..]].concat(), element: self.element, bytes }
    }
}
