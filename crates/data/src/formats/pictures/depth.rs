//! Levels of more than 8 bits, which stay the numbers that they are unless bytes are called for.

use crate::number::Survey;
use crate::schema::Form;
use crate::tensor::{Element, Tensor};
use crate::{ReadOptions, Schema, VisibleUnits};

/// The levels that cameras and programs take for white.
const WHITES: [f64; 4] = [1.0, 255.0, 4095.0, 65_535.0];

/// How the levels of pictures with more than 8 bits are converted, which depends on their use.
#[derive(Clone, Copy)]
pub(super) enum Depth {
    /// The levels are kept, unless some pictures have only 8 bits.
    Own,
    /// Binary units take fractions as they are, and other levels as a share of their type's range.
    Fractions,
    /// A model of grey levels takes them as a share of their type's range.
    Bytes,
    /// Features need bytes that keep each picture's contrast.
    Contrast,
}

impl Depth {
    pub fn wanted(schema: Option<&Schema>, options: &ReadOptions) -> Depth {
        match schema {
            Some(Schema { form: Form::Array(array), .. }) if array.grey => Depth::Bytes,
            Some(schema) if schema.layers[0].is_two_valued() => Depth::Fractions,
            None if matches!(options.visible_units, Some(VisibleUnits::Binary | VisibleUnits::Spin)) => {
                Depth::Fractions
            }
            _ => Depth::Own,
        }
    }

    fn as_bytes(self, levels: Tensor) -> Tensor {
        if levels.element == Element::U8 {
            return levels;
        }
        let highest = Survey::of(levels.values()).highest;
        let least = match (levels.element, self) {
            (Element::U16, Depth::Contrast) => highest.max(255.0),
            (Element::U16, _) => u16::MAX.into(),
            _ => highest,
        };
        let white = WHITES.into_iter().find(|&white| white >= least).unwrap_or(highest);
        let bytes = levels.values().map(|level| (255.0 * level / white).round() as u8).collect();
        Tensor { element: Element::U8, bytes, ..levels }
    }

    /// Gives the levels of all pictures one type.
    pub fn unify(self, all: Vec<Tensor>, notes: &mut Vec<String>) -> Vec<Tensor> {
        let has = |element| all.iter().any(|levels| levels.element == element);
        let are_kept = match self {
            Depth::Own => !has(Element::U8),
            Depth::Fractions => {
                all.iter().all(|own| own.element != Element::U8 && Survey::of(own.values()).within(0.0, 1.0))
            }
            Depth::Bytes | Depth::Contrast => false,
        };
        match (has(Element::U16), has(Element::F32)) {
            (false, false) => all,
            (true, true) if are_kept => {
                all.iter().map(|levels| Tensor::new(levels.shape.clone(), Element::F32, levels.values())).collect()
            }
            _ if are_kept => all,
            _ => {
                notes.push("Levels of more than 8 bits are rounded to the 256 from black to white.".into());
                all.into_iter().map(|levels| self.as_bytes(levels)).collect()
            }
        }
    }
}
