//! How one list lies among the slots, and what its sum begins from.

use std::ops::Range;

/// What a list's rows are added to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Origin {
    Nothing,
    /// The sum of the rows that most lists hold.
    Anchor,
    /// The sum of the list before.
    Previous,
}

/// One list: the number of slots that it adds, and the number after those that it subtracts.
///
/// It is a single word, because the row sums are limited by their loads. Both numbers are multiples of four, so their low bits hold
/// the rest.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span(u64);

impl Span {
    #[inline(always)]
    pub fn new(added: usize, subtracted: usize, origin: Origin, replaces: bool) -> Span {
        assert!((added | subtracted) & !0xffff_fffc == 0, "a list is whole groups, and not too many");
        Span((subtracted as u64 | u64::from(replaces)) << 32 | added as u64 | origin as u64)
    }

    #[inline(always)]
    pub fn added(self) -> usize {
        (self.0 as u32 & !3) as usize
    }

    #[inline(always)]
    pub fn subtracted(self) -> usize {
        (self.0 >> 32 & !3) as usize
    }

    #[inline(always)]
    pub fn origin(self) -> Origin {
        match self.0 & 3 {
            0 => Origin::Nothing,
            1 => Origin::Anchor,
            _ => Origin::Previous,
        }
    }

    /// Whether the sum takes the place of what the output held.
    #[inline(always)]
    pub fn replaces(self) -> bool {
        self.0 >> 32 & 1 == 1
    }

    /// The slots that are added and those that are subtracted, if the list begins at `start`.
    #[inline(always)]
    pub fn slots(self, start: usize) -> [Range<usize>; 2] {
        let middle = start + self.added();
        [start..middle, middle..middle + self.subtracted()]
    }
}
