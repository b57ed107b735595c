//! Clean rows in the shape, type and scale of the noisy input, with its names and unmodelled columns.

use std::path::Path;

use harmonium_core::rows::Rows;

use super::subset::write_archive;
use super::write_tensor;
use crate::error::Outcome;
use crate::formats::folder::Folder;
use crate::formats::{ArrayFile, Container, Format, Source};
use crate::overwrite::check_outside;
use crate::picture::grid_png;
use crate::schema::Slot;
use crate::tensor::Tensor;
use crate::{Bundle, Dataset, Error, Grid, number, write_atomically};

/// A guess at each row of some noisy data.
#[derive(Clone, Debug)]
pub struct Denoised {
    /// The input, in which each cell that changes is missing. The other cells keep their spelling.
    blanked: Dataset,
    clean: Rows,
}

impl Denoised {
    pub fn new(noisy: &Dataset, clean: &Rows) -> Denoised {
        let mut blanks = Vec::new();
        let mut guesses = Vec::new();
        for ((layer, seen), clean) in noisy.schema.layers.iter().zip(&noisy.rows.parts).zip(&clean.parts) {
            let grey = seen.is_grey();
            // An autoencoder gives probabilities, where the input had bits.
            let guess = |cell: f32| if layer.is_two_valued() && !grey { cell.round() } else { cell };
            let guessed = Vec::from_iter((0..clean.rows()).flat_map(|row| clean.row(row)).map(guess));
            let kept = |(seen, &guess): (f32, &f32)| if seen == guess && !grey { seen } else { f32::NAN };
            blanks.push((0..seen.rows()).flat_map(|row| seen.row(row)).zip(&guessed).map(kept).collect());
            guesses.push(guessed);
        }
        let mut blanked = noisy.clone();
        blanked.rows.parts = noisy.schema.dense_rows(blanks).parts;
        Denoised { blanked, clean: Rows { numbers: clean.numbers.clone(), ..noisy.schema.dense_rows(guesses) } }
    }

    /// One of several inputs, if its own file has every row.
    pub fn input(&self, name: &str) -> Result<Option<Denoised>, Error> {
        let (_, input, _) = self.blanked.schema.input(name)?;
        Ok(self.blanked.own_input(name)?.map(|blanked| Denoised { blanked, clean: self.clean.only(input.parts) }))
    }

    fn array(&self) -> Option<&ArrayFile> {
        if let Source::Array(file) = &*self.blanked.source { Some(file) } else { None }.filter(|_| self.is_one_input())
    }

    fn is_one_input(&self) -> bool {
        self.blanked.schema.inputs().is_empty()
    }

    /// A grey level on the input's scale.
    fn level(&self, slot: &Slot, cell: f32) -> Option<f64> {
        self.blanked.grey_level(slot, cell).filter(|_| self.is_one_input())
    }

    /// Rows × modelled columns, in row-major order. Those of an array are numbers that its type can hold.
    pub fn values(&self) -> Vec<f64> {
        let element = self.array().map(|file| file.tensor.element);
        let value = |slot: &Slot, cell| {
            let value = self.level(slot, cell).unwrap_or_else(|| slot.value(cell));
            element.map_or(value, |element| element.nearest(value))
        };
        (0..self.clean.len()).flat_map(|row| self.blanked.schema.map_row(&self.clean, row, value)).collect()
    }

    /// A row's cells as text.
    pub fn text(&self, row: usize) -> Vec<String> {
        let text = |slot: &Slot, cell| self.level(slot, cell).map_or_else(|| slot.text(cell), number::text);
        match self.blanked.white {
            1.0 => self.blanked.schema.display_row(&self.clean, row),
            _ => self.blanked.schema.map_row(&self.clean, row, text),
        }
    }

    /// The clean rows, as a completion of the cells that change.
    pub fn grid(&self) -> Result<Grid, Error> {
        if !self.is_one_input() {
            return self.blanked.schema.grid(&self.clean);
        }
        let grid = self.blanked.completed_grid(&self.clean)?;
        Ok(if self.array().is_some() { Grid { values: self.values(), ..grid } } else { grid })
    }

    pub fn write(&self, path: &Path) -> Result<(), Error> {
        let data = &self.blanked;
        if let Some(file) = self.array().filter(|_| path.extension().is_none())
            && let (Container::Folder(folder), Some(shape)) = (&file.container, data.schema.picture_shape())
        {
            return self.write_pictures(path, folder, shape);
        }
        let format = data.schema.output_format(path).map_err(|problem| problem.writing(path))?;
        match (self.array(), data.schema.picture_shape()) {
            _ if !self.is_one_input() => {
                let lines = (0..self.clean.len()).map(|row| (row, data.schema.display_row(&self.clean, row)));
                match format.holds_array() {
                    true => data.schema.write_rows(path, &self.clean),
                    false => data.write_lines(path, &data.schema.header(), lines.collect()),
                }
            }
            // A single picture keeps its size, whereas a grid of pictures is enlarged.
            (_, Some(shape)) if format == Format::Png && self.clean.len() == 1 => self.write_picture(path, 0, shape),
            (Some(file), _) if format.holds_array() => {
                self.write_array(path, format, file).map_err(|problem| problem.writing(path))
            }
            (Some(_), _) if format.holds_table() && data.source.folder().is_some() => {
                data.write_per_row(path, &data.schema.header(), &self.values())
            }
            _ => data.write_completed(path, std::slice::from_ref(&self.clean)),
        }
    }

    fn write_picture(&self, path: &Path, row: usize, shape: (usize, usize, usize)) -> Result<(), Error> {
        let png = grid_png(&[self.blanked.schema.to_pixels(&self.clean, row)], shape, 1, 1);
        write_atomically(path, |out| out.write_all(&png))
    }

    /// Writes a PNG file for each picture, under its own name. Another format's extension stays in the name.
    fn write_pictures(&self, path: &Path, folder: &Folder, shape: (usize, usize, usize)) -> Result<(), Error> {
        check_outside(path, &[&folder.root])?;
        let bundle = Bundle::new(path, "denoise")?;
        for (row, file) in self.blanked.picked.iter().map(|&at| &folder.files[at]).enumerate() {
            let name =
                if Format::of(file) == Some(Format::Png) { file.clone() } else { file.with_added_extension("png") };
            bundle.write(&name.to_string_lossy(), |path| self.write_picture(path, row, shape))?;
        }
        bundle.finish(&[], &[&folder.root]).map(drop)
    }

    fn write_array(&self, path: &Path, format: Format, file: &ArrayFile) -> Outcome<()> {
        let rows = (!file.is_lone_row).then_some(self.clean.len());
        let shape = rows.into_iter().chain(file.tensor.shape[1..].iter().copied()).collect();
        let clean = Tensor::new(shape, file.tensor.element, self.values());
        match &file.container {
            Container::Npz { path: archive, name } if format == Format::Npz => {
                write_archive(path, archive, (name, Some(clean)), file.tensor.rows(), &self.blanked.picked)
            }
            _ => write_tensor(path, &clean, None),
        }
    }
}
