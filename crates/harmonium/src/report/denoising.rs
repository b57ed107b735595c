//! Pictures that are made noisy, and the model's guesses at the clean ones.

use super::Study;
use crate::Result;
use harmonium_core::rows::{Cells, Part, Rows};
use harmonium_core::units::Units;
use harmonium_report::{Block, Figure, Section, Tiles};

/// How many pictures give the errors, and how many of those are shown.
const SCORED: usize = 32;
const SHOWN: usize = 8;
/// The noise's standard deviation for grey levels, and the chance that a bit is flipped.
const GREY_NOISE: f64 = 0.2;
const BIT_NOISE: f64 = 0.1;

impl Study<'_> {
    pub(super) fn denoised_pictures(&self) -> Result<Option<Section>> {
        let clean = self.rows.select(self.examples(SCORED));
        let part = &clean.parts[0];
        let suits = matches!(part.units, Units::Binary | Units::Spin)
            && clean.missing_cells() == 0
            && self.model.coded.is_none();
        let Some(shape) = self.schema.picture_shape().filter(|_| suits) else { return Ok(None) };
        let grey = part.is_grey();
        let spoil = |(index, cell): (usize, f32)| {
            let key = self.key.named("noise").with(index as u64);
            match grey {
                true => (cell + (GREY_NOISE * key.normal()) as f32).clamp(0.0, 1.0),
                false if key.uniform() < BIT_NOISE => 1.0 - cell,
                false => cell,
            }
        };
        let cells = (0..clean.len()).flat_map(|row| part.row(row)).enumerate().map(spoil).collect();
        let noisy = Rows::new(vec![Part { cells: Cells::Floats(cells), ..*part }]);
        let noise = if grey { GREY_NOISE } else { BIT_NOISE };
        let guessed = self.model.fitted.denoise(&noisy, Some(noise), &self.inferring(), self.run())?;

        let [noisy, guessed, clean] = [noisy, guessed, clean].map(|rows| self.pixels(&rows));
        let error = |label: &str, pictures: &[Vec<u8>]| {
            let pairs = pictures.iter().flatten().zip(clean.iter().flatten());
            let squares = Vec::from_iter(pairs.map(|(own, truth)| f64::from(own.abs_diff(*truth)).powi(2)));
            Figure::new(label, format!("{:.1}", (squares.iter().sum::<f64>() / squares.len() as f64).sqrt()))
        };
        let figures =
            vec![error("RMS error of the noisy pictures, in levels", &noisy), error("After denoising", &guessed)];
        let shown = clean.len().min(SHOWN);
        let pixels = [&noisy, &guessed, &clean].map(|pictures| &pictures[..shown]).concat();
        let tiles = Tiles { columns: Some(shown), ..Tiles::new("", shape, pixels) };
        let guide = format!(
            "From the top: pictures with noise added, the model's guesses under --noise {noise}, and the truth."
        );
        Ok(Some(Section::new("Denoising", guide, vec![Block::Figures(figures), Block::Tiles(tiles)])))
    }
}
