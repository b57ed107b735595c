//! The weights' gradient: over the rows of both phases, Σ visible state × response.

use crate::units::State;
use harmonium_kernels::{Band, Isa, Lists, Matrix, Packed, Strided, TILE};
use std::ops::Range;

/// For each row, its coefficient times its centred hidden means.
pub enum Responses {
    /// Where the means are bounded and the visible states are bits.
    Packed(Packed),
    Floats(Matrix),
}

/// One block's rows of the responses.
pub enum ResponseRows<'a> {
    Packed(Band<'a>),
    Floats(&'a mut [f32]),
}

impl Responses {
    /// Splits the rows among blocks of the given sizes. No coefficient exceeds `largest`.
    pub fn shares(&mut self, sizes: impl Iterator<Item = usize>, largest: f32) -> Vec<ResponseRows<'_>> {
        match self {
            Responses::Packed(packed) => {
                packed.step = largest.max(1e-20) / (Packed::LIMIT - 1.0);
                packed.bands(sizes).into_iter().map(ResponseRows::Packed).collect()
            }
            Responses::Floats(floats) => {
                let stride = floats.stride();
                let mut rest = floats.all_mut();
                sizes
                    .map(|size| ResponseRows::Floats(rest.split_off_mut(..size * stride).unwrap_or_default()))
                    .collect()
            }
        }
    }
}

/// One thread's part of the product, which it takes a tile of 32 rows at a time.
pub struct Product<'a> {
    isa: Isa,
    states: &'a State,
    responses: &'a Responses,
    lists: Lists,
    /// For words: the part's first row, and all its rows. A further one takes the words of other parts.
    of_words: (usize, Matrix),
}

impl<'a> Product<'a> {
    pub fn new(isa: Isa, states: &'a State, responses: &'a Responses, tiles: Range<usize>) -> Product<'a> {
        let mut of_words = (tiles.start * TILE, Matrix::default());
        if let (State::Words(documents), Responses::Floats(responses)) = (states, responses) {
            let first = of_words.0;
            let count = tiles.len() * TILE;
            of_words.1 = Matrix::zeros(count + 1, responses.columns());
            let mut rows = Vec::new();
            for (place, words) in documents.iter().enumerate() {
                rows.clear();
                rows.extend(words.iter().map(|&word| word.wrapping_sub(first as u32).min(count as u32)));
                isa.add_to_rows(responses.row(place), &rows, &mut of_words.1);
            }
        }
        Product { isa, states, responses, lists: Lists::default(), of_words }
    }

    /// `next` is what the caller will read afterwards, which can be fetched meanwhile.
    pub fn write_tile(&mut self, tile: usize, out: &mut [f32], next: &[f32]) {
        let isa = self.isa;
        let lists = &mut self.lists;
        match (self.states, self.responses) {
            (State::Bits(bits), Responses::Packed(responses)) => {
                lists.set_to_columns(isa, bits, tile, true);
                isa.add_packed_rows_before(responses, lists, out, next);
            }
            (State::Bits(bits), Responses::Floats(responses)) => {
                lists.set_to_columns(isa, bits, tile, false);
                isa.add_float_rows(responses, lists, out);
            }
            (State::Reals(reals), Responses::Floats(responses)) => {
                out.fill(0.0);
                isa.add_product(Strided::columns_of(reals, tile * TILE), responses, out);
            }
            (State::Words(_), Responses::Floats(_)) => {
                let (first, sums) = &self.of_words;
                out.copy_from_slice(&sums.all()[(tile * TILE - first) * sums.stride()..][..out.len()]);
            }
            (_, Responses::Packed(_)) => unreachable!("responses are packed only beside bits"),
        }
    }
}
