//! IDX, the format of MNIST: two zero bytes, a type, a rank, the sides and the cells, all big-endian.

use std::io::{self, Read, Write};

use crate::error::{Outcome, refuse};
use crate::tensor::{Element, Tensor};

const TYPES: [(u8, Element); 6] = [
    (0x08, Element::U8),
    (0x09, Element::I8),
    (0x0b, Element::I16),
    (0x0c, Element::I32),
    (0x0d, Element::F32),
    (0x0e, Element::F64),
];

pub(crate) fn read(mut reader: impl Read) -> Outcome<Tensor> {
    let mut word = || {
        let mut bytes = [0; 4];
        reader.read_exact(&mut bytes).map(|()| bytes)
    };
    let [first, second, code, rank] = word()?;
    let Some(&(_, element)) = TYPES.iter().find(|(known, _)| [first, second, code] == [0, 0, *known]) else {
        refuse!("it does not begin as an IDX file does; save or copy it again");
    };
    let shape = (0..rank).map(|_| Ok(u32::from_be_bytes(word()?) as usize)).collect::<Outcome<_>>()?;
    Tensor::read(reader, shape, element, true)
}

pub(crate) fn write(out: &mut dyn Write, tensor: &Tensor) -> io::Result<()> {
    let Some(&(code, _)) = TYPES.iter().find(|(_, element)| *element == tensor.element) else {
        let values: Vec<f64> = tensor.values().collect();
        return write(out, &Tensor::exact(tensor.shape.clone(), Element::U8, &values));
    };
    out.write_all(&[0, 0, code, tensor.shape.len() as u8])?;
    tensor.shape.iter().try_for_each(|&side| out.write_all(&(side as u32).to_be_bytes()))?;
    let mut swapped = tensor.clone();
    swapped.swap_bytes();
    out.write_all(&swapped.bytes)
}
