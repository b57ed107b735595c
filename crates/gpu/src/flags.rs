//! The flags of a job, which Rust and the shaders share.

/// Declares each flag with its bit, and lists them for the shaders.
macro_rules! flags {
    ($($(#[$doc:meta])* $name:ident = $bit:literal,)+) => {
        $($(#[$doc])* pub const $name: u32 = 1 << $bit;)+
        pub const ALL: &[(&str, usize)] = &[$((stringify!($name), 1 << $bit)),+];
    };
}

flags! {
    // The tasks of a visit.
    /// The sums are added to those that are stored.
    KEEP = 0,
    DRAW = 1,
    /// Some units are held.
    HOLD = 2,
    WEIGH_INPUTS = 3,
    WEIGH_STATE = 4,
    /// The other setting is weighed too.
    WEIGH_OTHER = 5,
    RESPOND = 6,
    CENTRE = 7,
    /// The layer is Gaussian.
    REAL = 8,

    // The flags of a step.
    /// The layers move with the weights.
    HAS_ENDS = 0,
    LOWER_STEPS = 1,
    UPPER_STEPS = 2,
    /// The lower layer is Gaussian.
    REAL_LOWER = 3,
    CENTRING = 4,
    /// The weights have a copy in halves.
    ROUNDS = 5,
    /// Magnitudes are added to those of an earlier coupling.
    ADDS = 6,
}

/// Combines the flags whose conditions hold into one bit mask.
pub fn raised<const N: usize>(flags: [(u32, bool); N]) -> u32 {
    flags.into_iter().filter(|&(_, holds)| holds).map(|(flag, _)| flag).sum()
}
