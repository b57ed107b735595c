//! Bundles: four lists whose common rows are summed once.
//!
//! A bundle sorts the matrix's rows into classes, by which of its four lists hold them, and each class is summed once for all of
//! those. Where half of the bits are set, that reads less than half as many rows. It is a step of the mailman algorithm (Liberty
//! and Zucker, 2009).

use super::{Lists, Origin, Span};
use crate::bits::Bits;
use crate::isa::Isa;
use crate::matrix::TILE;

/// The number of lists in a bundle, and of the classes into which they sort their rows.
pub(crate) const BUNDLE: usize = 4;
pub(crate) const CLASSES: usize = (1 << BUNDLE) - 1;

/// The lists of a bundle that hold a class's rows, as bits. It is Gray's code, so a class differs from the last in one list.
#[inline(always)]
pub(crate) fn members(class: usize) -> usize {
    (class + 1) ^ (class + 1) >> 1
}

/// That list. After the last class it is the only one left.
#[inline(always)]
pub(crate) fn toggled_before(class: usize) -> usize {
    ((class + 1) | 1 << (BUNDLE - 1)).trailing_zeros() as usize
}

impl Lists {
    /// Fills empty lists with the set bits of each row, four rows to a bundle. Like an anchor, that is for packed matrices alone.
    pub fn push_bundles(&mut self, isa: Isa, bits: &Bits, replace: bool) {
        assert!(self.used == 0 && self.spans.is_empty() && self.is_narrow());
        self.bundled = Some(bits.rows());
        let finder = self.finder(isa);
        let words = self.width.div_ceil(TILE);
        let mut lists = [(); BUNDLE].map(|()| vec![[0; 8]; words.div_ceil(8)]);
        let mut classes = vec![[0; 8]; CLASSES * words.div_ceil(8)];
        isa.vectorise(
            #[inline(always)]
            || {
                for bundle in bits.all().chunks(BUNDLE * words) {
                    let mut rows = bundle.chunks(words);
                    for list in &mut lists {
                        match rows.next() {
                            Some(row) => list.as_flattened_mut()[..words].copy_from_slice(row),
                            None => list.fill([0; 8]),
                        }
                    }
                    sort_into_classes(&lists, &mut classes);
                    for class in classes.chunks(words.div_ceil(8)).map(|class| &class.as_flattened()[..words]) {
                        let added = self.run_of_bits(finder, class, class, 0);
                        self.spans.push(Span::new(added, 0, Origin::Nothing, replace));
                    }
                }
            },
        );
    }
}

/// Writes the bits of each class of a bundle in turn.
#[inline(always)]
fn sort_into_classes(lists: &[Vec<[u32; 8]>; BUNDLE], classes: &mut [[u32; 8]]) {
    let length = lists[0].len();
    for part in 0..length {
        let own = [lists[0][part], lists[1][part], lists[2][part], lists[3][part]];
        for class in 0..CLASSES {
            let mut bits = [u32::MAX; 8];
            for (list, own) in own.iter().enumerate() {
                let flip = (members(class) as u32 >> list & 1).wrapping_sub(1);
                (0..8).for_each(|word| bits[word] &= own[word] ^ flip);
            }
            classes[class * length + part] = bits;
        }
    }
}
