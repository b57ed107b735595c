//! The choice of instruction set, and the one point where kernels are dispatched on it.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Level {
    Scalar,
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

/// How a product rounds its factors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rough {
    /// To whole numbers of 16 bits, of which a vector multiplies twice as many as floats.
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "NEON multiplies floats sooner"))]
    Fixed,
    /// To bfloat16, for the matrix unit.
    #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
    Amx,
}

/// An instruction set that this CPU can run. Detection is the only way to get one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa {
    pub(crate) level: Level,
    pub(crate) rough: Option<Rough>,
}

/// `HARMONIUM_ISA` names no instruction set that this CPU has.
#[derive(Debug)]
pub struct IsaError(String);

impl fmt::Display for IsaError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let names: Vec<_> = Isa::available().iter().map(|isa| isa.name()).collect();
        write!(
            f,
            "HARMONIUM_ISA is '{}', but this CPU can run only {}; choose one, or unset it",
            self.0,
            names.join(", ")
        )
    }
}

impl std::error::Error for IsaError {}

impl Isa {
    /// The vectors that every CPU has.
    pub const PORTABLE: Isa = Isa { level: Level::Portable, rough: None };

    /// Every instruction set that this CPU can run, slowest first.
    pub fn available() -> Vec<Isa> {
        #[allow(unused_mut)]
        let mut levels = vec![Level::Scalar, Level::Portable];
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::is_x86_feature_detected as has;
            if has!("avx2") && has!("fma") && has!("bmi1") && has!("popcnt") {
                levels.push(Level::Avx2);
                if has!("avx512f") && has!("avx512dq") && has!("avx512bw") && has!("avx512vl") {
                    levels.push(Level::Avx512);
                }
            }
        }
        levels.into_iter().map(|level| Isa { level, rough: None }).collect()
    }

    /// The instruction set that `HARMONIUM_ISA` names, or else the fastest.
    pub fn from_env() -> Result<Isa, IsaError> {
        let wanted = std::env::var("HARMONIUM_ISA").unwrap_or_default();
        let name = wanted.trim().to_lowercase().replace('-', "");
        Isa::available().into_iter().rfind(|isa| name.is_empty() || isa.name() == name).ok_or(IsaError(wanted))
    }

    /// This instruction set, with leave for matrix products to round their factors to 8 bits or more. That is enough for a
    /// gradient.
    pub fn rough(self) -> Isa {
        let rough = match self.level {
            #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
            Level::Avx512 if crate::amx::is_usable() => Some(Rough::Amx),
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 if is_x86_feature_detected!("avx512vnni") => Some(Rough::Fixed),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 | Level::Portable => Some(Rough::Fixed),
            _ => None,
        };
        Isa { rough, ..self }
    }

    pub(crate) fn has_matrix_unit(self) -> bool {
        self.rough().rough.is_some_and(|rough| rough != Rough::Fixed)
    }

    pub fn name(self) -> &'static str {
        match self.level {
            Level::Scalar => "scalar",
            Level::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => "avx2",
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => "avx512",
        }
    }

    /// Runs plain loops with this instruction set open to the compiler's vectoriser. Mark the closure
    /// `#[inline(always)]`. Rust neither fuses nor reorders float operations, so the result is the same on all.
    #[inline(always)]
    pub fn vectorise<T>(self, work: impl FnOnce() -> T) -> T {
        match self.level {
            Level::Scalar | Level::Portable => work(),
            // SAFETY: an `Isa` of this level exists only if `available` detected its features.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { with_avx2(work) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { with_avx512(work) },
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,bmi1,popcnt")]
pub(crate) fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,bmi1,popcnt,avx512f,avx512dq,avx512bw,avx512vl")]
pub(crate) fn with_avx512<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// Calls the `reference::kernel` in scope, or the generic `kernel` with the vector type of the instruction set.
macro_rules! dispatch {
    ($isa:expr, $kernel:ident($($argument:expr),*)) => {
        match $isa.level {
            $crate::isa::Level::Scalar => reference::$kernel($($argument),*),
            _ => $crate::isa::dispatch_vectors!($isa, $kernel($($argument),*)),
        }
    };
}
pub(crate) use dispatch;

/// The same for a kernel that has no scalar form.
macro_rules! dispatch_vectors {
    ($isa:expr, $kernel:ident($($argument:expr),*)) => {
        match $isa.level {
            $crate::isa::Level::Scalar | $crate::isa::Level::Portable => $kernel::<$crate::simd::portable::F>($($argument),*),
            #[cfg(target_arch = "x86_64")]
            $crate::isa::Level::Avx2 => {
                let work = $crate::isa::identity(#[inline(always)] || $kernel::<$crate::simd::avx2::F>($($argument),*));
                // SAFETY: an `Isa` of this level exists only if `Isa::available` detected its features.
                unsafe { $crate::isa::with_avx2(work) }
            }
            #[cfg(target_arch = "x86_64")]
            $crate::isa::Level::Avx512 => {
                let work = $crate::isa::identity(#[inline(always)] || $kernel::<$crate::simd::avx512::F>($($argument),*));
                // SAFETY: as above.
                unsafe { $crate::isa::with_avx512(work) }
            }
        }
    };
}
pub(crate) use dispatch_vectors;

/// Returns its argument. It lets a closure carry an attribute, which Rust allows only on an argument.
#[cfg(target_arch = "x86_64")]
pub(crate) fn identity<T, W: FnOnce() -> T>(work: W) -> W {
    work
}
