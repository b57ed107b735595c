//! The binary file of `plmc -o`, which EVcouplings reads.
//!
//! Its numbers have 32 bits and are little-endian. In order it holds: the sites, the letters, the sequences that were used and
//! those that were not, and the iterations; five floats about the fit; the alphabet; each sequence's weight; the wild type and its
//! residue numbers; the frequencies and the fields; and for the pairs of sites, all frequencies and then all couplings.

use std::io::{self, Write};

use super::Potts;
use crate::Alphabet;
use crate::error::{Outcome, Problem, refuse};
use crate::schema::Reference;

const HEADER: usize = 40;

fn words(bytes: &[u8]) -> impl Iterator<Item = u32> {
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes)
}

pub(super) fn read(bytes: &[u8]) -> Outcome<Potts> {
    let damaged =
        || Problem::damaged("a parameter file of plmc in single precision", "its size is not what its header says");
    let counts = Vec::from_iter(words(bytes).take(4).map(|count| count as usize));
    let [sites @ 1..=100_000, colours @ 2..=255, used, unused] = counts[..] else { return Err(damaged()) };
    let pairs = sites * (sites - 1) / 2 * colours * colours;
    let units = sites * colours;
    let sizes = [HEADER, colours, 4 * (used + unused), sites, 4 * sites, 4 * units, 4 * units, 4 * pairs, 4 * pairs];
    if sizes.iter().sum::<usize>() != bytes.len() {
        return Err(damaged());
    }
    let mut rest = bytes;
    let [_, letters, _, wild_type, numbers, frequencies, fields, _, couplings] =
        sizes.map(|size| rest.split_off(..size).unwrap_or_default());
    let alphabet: Alphabet = String::from_utf8_lossy(letters).parse().map_err(Problem)?;
    if alphabet.letters().len() != colours {
        refuse!("its alphabet is damaged; save or copy it again");
    }
    // Without a focus sequence, plmc writes no wild type.
    let has_wild_type = wild_type.iter().all(|&letter| alphabet.colour(letter).is_some());
    let numbers = Vec::from_iter(words(numbers).map(|number| number as usize));
    let reference = has_wild_type.then(|| Reference {
        name: "the wild type".into(),
        letters: String::from_utf8_lossy(wild_type).to_ascii_uppercase(),
        numbers: if numbers.is_sorted_by(|a, b| a < b) { numbers } else { Vec::new() },
    });
    let mut potts = Potts::of_sequences(alphabet, sites, reference)?;
    potts.fields = words(fields).map(f32::from_bits).collect();
    potts.frequencies = Some(words(frequencies).map(f32::from_bits).collect());
    potts.pairs().zip(words(couplings)).for_each(|(pair, coupling)| potts.add(pair, f32::from_bits(coupling)));
    Ok(potts)
}

/// A model keeps no sequences and no pair frequencies. So the file lists none of the first, and products for the second.
pub(super) fn write(potts: &Potts, out: &mut dyn Write) -> io::Result<()> {
    let schema = &potts.schema;
    let letters = potts.letters();
    let uniform = vec![1.0 / letters.len() as f32; potts.fields.len()];
    let frequencies = potts.frequencies.as_ref().unwrap_or(&uniform);
    let wild_type =
        schema.reference().map(|colours| colours.iter().map(|&colour| letters[usize::from(colour)]).collect());
    let mut bytes =
        Vec::from_iter([schema.columns() as u32, letters.len() as u32].into_iter().flat_map(u32::to_le_bytes));
    bytes.resize(HEADER, 0);
    bytes.extend(&letters);
    bytes.extend::<Vec<u8>>(wild_type.unwrap_or(vec![b'?'; schema.columns()]));
    bytes.extend(schema.site_numbers().into_iter().flat_map(|number| (number as u32).to_le_bytes()));
    out.write_all(&bytes)?;
    let of_sites = frequencies.iter().chain(&potts.fields).copied();
    let products = potts.pairs().map(|[a, b]| frequencies[a] * frequencies[b]);
    let mut floats = of_sites.chain(products).chain(potts.pairs().map(|pair| potts.coupling(pair)));
    floats.try_for_each(|float| out.write_all(&float.to_le_bytes()))
}
