//! Comparisons of aligned sequences, with a byte for each letter.

use crate::Isa;

/// Letters are compared this many at a time.
pub const LETTERS: usize = 64;

impl Isa {
    /// The places of those `others` that differ from `own` in at most `allowed` letters. Each is as long as `own`. Most are given up
    /// early.
    pub fn close_sequences(self, own: &[[u8; LETTERS]], others: &[[u8; LETTERS]], allowed: usize) -> Vec<usize> {
        let mut found = Vec::new();
        self.vectorise(
            #[inline(always)]
            || {
                'others: for (place, other) in others.chunks_exact(own.len()).enumerate() {
                    let mut differing = 0;
                    for (own, other) in own.iter().zip(other) {
                        differing += usize::from((0..LETTERS).map(|at| u8::from(own[at] != other[at])).sum::<u8>());
                        if differing > allowed {
                            continue 'others;
                        }
                    }
                    found.push(place);
                }
            },
        );
        found
    }
}
