//! Drawn pictures as grey levels.
//!
//! A binary unit takes a grey level as its chance of being on, so what a model draws are bits. The picture that they stand for is
//! their chances, given the hidden units.

use crate::{InferOptions, Model, Observer, Result};
use harmonium_core::Run;
use harmonium_core::rows::{Cells, Part, Rows};
use harmonium_core::units::Units;

/// If more than this share of the pixels are mid-tones, bits are mostly noise.
const MOSTLY: f32 = 0.5;

impl Model {
    /// The parts that hold pictures in binary units, each with the share of its training pixels that were mid-tones.
    fn binary_pictures(&self) -> Vec<(usize, f32)> {
        let inputs = self.schema.inputs();
        let named = inputs.iter().map(|(input, schema)| (input.parts.start, schema));
        let pictures = named.chain([(0, &self.schema)]).filter(|(_, schema)| schema.picture_shape().is_some());
        let layers = &self.fitted.base().layers;
        let midtones = |part: usize| self.record.as_ref().and_then(|record| record.midtones.get(part).copied());
        pictures
            .filter(|&(part, _)| self.coded.is_none() && layers[part].units == Units::Binary)
            .map(|(part, _)| (part, midtones(part).unwrap_or(0.0)))
            .collect()
    }

    /// The parts that hold pictures with any grey in them, which look best as grey levels.
    pub(crate) fn grey_parts(&self) -> Vec<usize> {
        self.binary_pictures().into_iter().filter(|pair| pair.1 > 0.0).map(|pair| pair.0).collect()
    }

    /// The parts that hold pictures such as photographs, which cannot be made out as bits.
    pub(crate) fn midtone_parts(&self) -> Vec<usize> {
        self.binary_pictures().into_iter().filter(|pair| pair.1 > MOSTLY).map(|pair| pair.0).collect()
    }

    /// Drawn completions of some rows, in which the fills of a grey picture are grey too.
    pub(crate) fn shaded_fills(&self, rows: &Rows, draws: Vec<Rows>, observer: &dyn Observer) -> Result<Vec<Rows>> {
        let is_grey = |&(part, midtones): &(usize, f32)| midtones > MOSTLY || rows.parts[part].is_grey();
        let parts = Vec::from_iter(self.binary_pictures().into_iter().filter(is_grey).map(|pair| pair.0));
        draws.into_iter().map(|draw| Ok(self.shaded(&draw, &parts, Some(rows), observer)?.unwrap_or(draw))).collect()
    }

    /// Drawn rows with grey levels in some parts. The cells that are observed in `given` stay; it has one row, or one for each.
    /// There is no result without such parts, or if the model has no hidden units.
    pub(crate) fn shaded(
        &self,
        drawn: &Rows,
        parts: &[usize],
        given: Option<&Rows>,
        observer: &dyn Observer,
    ) -> Result<Option<Rows>> {
        if parts.is_empty() {
            return Ok(None);
        }
        let Some(mut means) = self.fitted.redrawn(drawn, &InferOptions::default(), Run::new(observer)?)? else {
            return Ok(None);
        };
        for (index, part) in means.parts.iter_mut().enumerate() {
            if !parts.contains(&index) {
                *part = drawn.parts[index].clone();
            } else if let (Some(given), Part { cells: Cells::Floats(levels), columns, .. }) = (given, part) {
                for (row, levels) in levels.chunks_mut(*columns).enumerate() {
                    let cells = levels.iter_mut().zip(given.parts[index].row(row % given.len()));
                    cells.filter(|(_, cell)| !cell.is_nan()).for_each(|(level, cell)| *level = cell);
                }
            }
        }
        Ok(Some(drawn.with_parts(means.parts)))
    }
}
