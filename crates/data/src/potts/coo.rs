//! The table of `dimod.serialization.coo`: lines `i j value` with units from 0, and with i = j for a field.
//!
//! Its values are energies, so their signs are the opposite of ours.

use std::io::{self, Write};

use harmonium_core::units::Units;

use super::Potts;
use crate::error::{Outcome, refuse};
use crate::words::excerpt;
use crate::{Schema, VisibleUnits, files};

pub(super) fn read(text: &str, asked: Option<VisibleUnits>) -> Outcome<Potts> {
    let (comments, lines): (Vec<_>, Vec<_>) =
        files::lines(text).partition(|(_, line)| line.trim_start().starts_with('#'));
    let says = |word: &str| {
        let mut comments = comments.iter().map(|(_, line)| line.to_lowercase());
        comments.any(|line| line.contains("vartype") && line.contains(word))
    };
    let units = match (says("spin"), says("binary"), asked) {
        (true, false, None) | (_, false, Some(VisibleUnits::Spin)) => Units::Spin,
        (false, true, None) | (false, _, Some(VisibleUnits::Binary)) => Units::Binary,
        _ => {
            refuse!("its units need either a first line `# vartype=SPIN` or BINARY, or --visible-units spin or binary")
        }
    };
    let mut entries = Vec::new();
    for (number, line) in lines {
        let entry = || {
            let [i, j, energy] = Vec::from_iter(line.split_whitespace())[..] else { return None };
            Some(([i.parse::<u32>().ok()? as usize, j.parse::<u32>().ok()? as usize], energy.parse::<f32>().ok()?))
        };
        let Some(entry) = entry() else { refuse!("line {number} is {}; it should be `i j value`", excerpt(line)) };
        entries.push(entry);
    }
    let Some(last) = entries.iter().flat_map(|entry| entry.0).max() else {
        refuse!("it has no line such as `0 1 -0.5`")
    };
    let mut potts = Potts::zeros(Schema::plain(units, last + 1))?;
    for ([i, j], energy) in entries {
        if i == j { potts.fields[i] -= energy } else { potts.add([i, j], -energy) }
    }
    Ok(potts)
}

pub(super) fn write(potts: &Potts, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "# vartype={}", if potts.units() == Units::Spin { "SPIN" } else { "BINARY" })?;
    potts.fields.iter().enumerate().try_for_each(|(i, field)| writeln!(out, "{i} {i} {}", -field))?;
    let mut coupled = potts.pairs().filter(|&pair| potts.coupling(pair) != 0.0);
    coupled.try_for_each(|[i, j]| writeln!(out, "{i} {j} {}", -potts.coupling([i, j])))
}
