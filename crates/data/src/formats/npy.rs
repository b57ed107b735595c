//! NumPy's `.npy`.

use std::io::{self, Read, Write};

use npyz::{DType, Endianness, NpyHeader, Order};

use crate::error::{Outcome, Problem, refuse};
use crate::tensor::{Element, Tensor};

const TYPES: [(&str, Element); 12] = [
    ("b1", Element::Bool),
    ("u1", Element::U8),
    ("u2", Element::U16),
    ("u4", Element::U32),
    ("u8", Element::U64),
    ("i1", Element::I8),
    ("i2", Element::I16),
    ("i4", Element::I32),
    ("i8", Element::I64),
    ("f2", Element::F16),
    ("f4", Element::F32),
    ("f8", Element::F64),
];

/// NumPy's own limit, in bytes.
const LONGEST_HEADER: usize = 10_000;

/// Reads the header. The parser's time doubles with each nested bracket, so a header with more than the two that a
/// plain array has is refused first.
pub(crate) fn header(mut reader: impl Read) -> Outcome<NpyHeader> {
    let what = "a NumPy array";
    let mut bytes = Vec::new();
    let mut more = |count: usize, bytes: &mut Vec<u8>| {
        reader.by_ref().take(count as u64).read_to_end(bytes).map_err(|cause| Problem::damaged(what, cause))
    };
    more(8, &mut bytes)?;
    if let [0x93, b'N', b'U', b'M', b'P', b'Y', version, _] = bytes[..] {
        more(if version == 1 { 2 } else { 4 }, &mut bytes)?;
        let start = bytes.len();
        let length = bytes[8..].iter().rfold(0, |sum, &byte| sum << 8 | usize::from(byte));
        more(length.min(LONGEST_HEADER), &mut bytes)?;
        if memchr::memmem::find(&bytes[start..], b"'descr': [").is_some() {
            refuse!("it is a structured array, which is not read; save it as a table, or as a plain array");
        } else if bytes[start..].iter().filter(|byte| b"([{".contains(byte)).count() > 2 {
            refuse!("its header is damaged; save it again");
        } else if length > LONGEST_HEADER {
            refuse!("its header claims {length} bytes, and the limit is {LONGEST_HEADER}; save it again");
        }
    }
    Problem::guard(what, || NpyHeader::from_reader(&bytes[..]).map_err(|cause| Problem::damaged(what, cause)))
}

pub(crate) fn element(code: &str) -> Option<Element> {
    TYPES.iter().find(|(own, _)| *own == code).map(|(_, element)| *element)
}

/// The type of the cells, and whether they are big-endian.
pub(crate) fn cell_type(header: &NpyHeader) -> Outcome<(Element, bool)> {
    let DType::Plain(cell) = header.dtype() else {
        refuse!("its header is damaged; save it again");
    };
    let Some(element) = element(&cell.to_string()[1..]) else {
        let held = if cell.uses_pickled_array() { "pickled objects".into() } else { format!("cells of type {cell}") };
        refuse!("it holds {held}, which are not read; save it with .astype(float), or as a table");
    };
    Ok((element, cell.endianness() == Endianness::Big))
}

pub(crate) fn read(mut reader: impl Read) -> Outcome<Tensor> {
    let header = header(&mut reader)?;
    let (element, big_endian) = cell_type(&header)?;
    let shape = header.shape().iter().map(|&side| side as usize).collect();
    let tensor = Tensor::read(reader, shape, element, big_endian)?;
    Ok(if header.order() == Order::Fortran { tensor.reordered() } else { tensor })
}

pub(crate) fn write(out: &mut dyn Write, tensor: &Tensor) -> io::Result<()> {
    write_header(out, &tensor.shape, tensor.element)?;
    out.write_all(&tensor.bytes)
}

/// Writes numbers as floats, some at a time, so that no copy of them all is held.
pub(crate) fn write_floats<T: Copy + Into<f64>>(out: &mut dyn Write, shape: &[usize], values: &[T]) -> io::Result<()> {
    let element = Element::F32.or_floats_for(values);
    write_header(out, shape, element)?;
    let bytes = |some: &[T]| Tensor::new(vec![some.len()], element, some.iter().map(|&value| value.into())).bytes;
    values.chunks(1 << 16).try_for_each(|some| out.write_all(&bytes(some)))
}

pub(crate) fn write_header(out: &mut dyn Write, shape: &[usize], element: Element) -> io::Result<()> {
    let (code, _) = TYPES.iter().find(|(_, own)| *own == element).ok_or(io::ErrorKind::Unsupported)?;
    let order = if element.size() == 1 { '|' } else { '<' };
    let sides: String = shape.iter().map(|side| format!("{side}, ")).collect();
    let header = format!("{{'descr': '{order}{code}', 'fortran_order': False, 'shape': ({sides}), }}");
    // Ten bytes come before the header, a line feed ends it, and the cells start on a multiple of 64.
    let padded = (header.len() + 11).next_multiple_of(64) - 11;
    out.write_all(b"\x93NUMPY\x01\x00")?;
    out.write_all(&(padded as u16 + 1).to_le_bytes())?;
    writeln!(out, "{header:padded$}")
}
