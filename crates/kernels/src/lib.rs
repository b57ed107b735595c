//! Internal to `harmonium`: the inner loops, over slices and shapes. They know nothing of models.
//!
//! Each kernel is a method of [`Isa`]. It has a plain scalar form in the `reference` beside it, and one vector form, written against
//! the traits of `simd` and compiled for each instruction set.

#![deny(clippy::undocumented_unsafe_blocks)]

mod activation;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod amx;
mod bits;
mod crew;
mod dense;
mod descent;
mod few;
mod isa;
mod ising;
mod letters;
mod lists;
mod math;
mod matrix;
mod packed;
mod product;
mod random;
mod rectified;
mod simd;

pub use activation::Field;
pub use bits::{Bits, ones};
pub use crew::Crew;
pub use descent::{Centring, Descent, Penalties, WeightRows};
pub use few::Entry;
pub use isa::{Isa, IsaError};
pub use ising::Ising;
pub use letters::LETTERS;
pub use lists::{Listing, Lists};
pub use matrix::{Blank, Matrix, TILE, padded};
pub use packed::{Band, Packed, Tile, largest_magnitude};
pub use product::{Rounded, Strided};
pub use random::Key;
pub use rectified::{Moment, Rectified};
