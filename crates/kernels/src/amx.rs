//! Intel's matrix unit (AMX), which multiplies squares of 16 × 16 words. A word holds two factors in bfloat16, or four bytes.
//!
//! Rust has no stable intrinsics for the unit, so its instructions are assembly.

use crate::matrix::Line;
use std::arch::asm;
use std::cell::Cell;
use std::sync::LazyLock;

pub const SIDE: usize = 16;

/// The operands of one step of a product: two squares with the same terms. On the left they lie one above the other,
/// and on the right side by side.
pub type Step = [Line; 2 * SIDE];
const NO_STEP: Step = [Line([0; SIDE]); 2 * SIDE];

/// For each left-hand row, its sums with the two right-hand squares.
pub type Sums = [[Line; 2]; 2 * SIDE];
pub const NO_SUMS: Sums = [[Line([0; SIDE]); 2]; 2 * SIDE];

/// The tile configuration: palette 1, in which each of the eight registers has 16 rows of 64 bytes.
static SHAPES: Line = {
    let bytes = 0x0040_0040;
    let rows = 0x1010_1010;
    Line([1, 0, 0, 0, bytes, bytes, bytes, bytes, 0, 0, 0, 0, rows, rows, 0, 0])
};

thread_local! {
    static STEPS: Cell<Vec<Step>> = Cell::default();
}

/// Whether the CPU has the unit, and Linux lends it to this process. Ask only of a CPU with AVX-512.
pub fn is_usable() -> bool {
    const BF16_TILES_AND_BYTES: u32 = 1 << 22 | 1 << 24 | 1 << 25;
    const REQUEST_PERMISSION: libc::c_long = 0x1023;
    const TILE_DATA: libc::c_long = 18;
    static USABLE: LazyLock<bool> = LazyLock::new(|| {
        std::arch::x86_64::__cpuid_count(7, 0).edx & BF16_TILES_AND_BYTES == BF16_TILES_AND_BYTES
            // SAFETY: this call takes no pointer.
            && unsafe { libc::syscall(libc::SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) } == 0
    });
    *USABLE
}

/// Proof that this thread's tile registers are configured. A thread has one at a time.
pub struct Unit(());

/// Configures the tile registers, and calls `work` with them and with scratch space for some steps. The space is not
/// cleared.
#[inline(always)]
pub fn with_unit(count: usize, work: impl FnOnce(&Unit, &mut [Step])) {
    assert!(is_usable());
    let mut steps = STEPS.take();
    steps.resize(count.max(steps.len()), NO_STEP);
    // SAFETY: the unit is usable.
    unsafe { asm!("ldtilecfg [{}]", in(reg) &SHAPES, options(nostack, readonly)) };
    work(&Unit(()), &mut steps[..count]);
    // SAFETY: as above.
    unsafe { asm!("tilerelease", options(nostack, nomem)) };
    STEPS.set(steps);
}

/// Defines a product of two runs of steps, from the instructions for the two right-hand squares. The hints say which side
/// passes through the first-level cache without staying.
macro_rules! multiplication {
    ($name:ident, [$first:literal, $second:literal], hints: [$left:literal, $right:literal]) => {
        #[inline(always)]
        pub fn $name(&self, left: &[Step], right: &[Step], sums: &mut Sums) {
            assert!(left.len() == right.len() && !left.is_empty());
            // SAFETY: `self` proves that the registers are configured. Each turn reads a step of either side, and the stores fill `sums`.
            unsafe {
                asm!(
                    "tilezero tmm0", "tilezero tmm1", "tilezero tmm2", "tilezero tmm3",
                    "2:",
                    concat!("tileloadd", $left, " tmm4, [{left} + {line}]"),
                    concat!("tileloadd", $right, " tmm6, [{right} + {line}]"),
                    concat!($first, " tmm0, tmm4, tmm6"),
                    concat!("tileloadd", $right, " tmm7, [{right} + {line} + 1024]"),
                    concat!($second, " tmm1, tmm4, tmm7"),
                    concat!("tileloadd", $left, " tmm5, [{left} + {line} + 1024]"),
                    concat!($first, " tmm2, tmm5, tmm6"),
                    concat!($second, " tmm3, tmm5, tmm7"),
                    "add {left}, 2048", "add {right}, 2048", "dec {count}", "jnz 2b",
                    "tilestored [{sums} + 2 * {line}], tmm0",
                    "tilestored [{sums} + 2 * {line} + 64], tmm1",
                    "tilestored [{sums} + 2 * {line} + 2048], tmm2",
                    "tilestored [{sums} + 2 * {line} + 2112], tmm3",
                    left = inout(reg) left.as_ptr() => _,
                    right = inout(reg) right.as_ptr() => _,
                    count = inout(reg) left.len() => _,
                    line = in(reg) size_of::<Line>(),
                    sums = in(reg) sums.as_mut_ptr(),
                    options(nostack),
                );
            }
        }
    };
}

impl Unit {
    multiplication!(multiply_floats, ["tdpbf16ps", "tdpbf16ps"], hints: ["", "t1"]);
    // All bytes are signed but those of the first right-hand square.
    multiplication!(multiply_bytes, ["tdpbsud", "tdpbssd"], hints: ["t1", ""]);
}
