//! The input with its gaps filled, and how sure each fill is.

use std::path::Path;

use harmonium_core::rows::Rows;

use super::write_tensor;
use crate::error::{Outcome, refuse};
use crate::number::Survey;
use crate::source::Source;
use crate::tensor::{Element, Tensor};
use crate::{Dataset, Error};

impl Dataset {
    /// Writes the input with each gap taken from `filled`, and every other cell as it was.
    ///
    /// Several draws are written one after another, and tables then begin with a `draw` column. Ratings are written
    /// as each user's unrated items, best first.
    pub fn write_completed(&self, path: &Path, filled: &[Rows]) -> Result<(), Error> {
        self.complete(path, filled).map_err(|problem| problem.writing(path))
    }

    /// Writes the uncertainty of each cell, and 0 for those observed.
    ///
    /// Gaussian cells of `spread` are standardised deviations, which are written in the user's units. Other cells
    /// are the probability that the guess is wrong.
    pub fn write_uncertainty(&self, path: &Path, spread: &Rows) -> Result<(), Error> {
        self.check_like(spread).map_err(|problem| problem.writing(path))?;
        let of_row = |row| {
            let sizes = self.schema.map_row(spread, row, |slot, cell| {
                f64::from(cell * slot.layer.scales.get(slot.column).map_or(1.0, |scale| scale.sd as f32))
            });
            sizes.into_iter().zip(self.gaps_in(row)).map(|(size, gap)| if gap { size } else { 0.0 })
        };
        let values: Vec<f64> = (0..self.rows.len()).flat_map(of_row).collect();
        self.write_per_row(path, &self.schema.header(), &values)
    }

    fn check_like(&self, rows: &Rows) -> Outcome<()> {
        self.schema.check_rows(rows)?;
        if rows.len() != self.rows.len() {
            refuse!("there are results for {} rows, and the data has {}", rows.len(), self.rows.len());
        }
        Ok(())
    }

    fn gaps_in(&self, row: usize) -> Vec<bool> {
        self.schema.map_row(&self.rows, row, |_, cell| cell.is_nan())
    }

    fn complete(&self, path: &Path, draws: &[Rows]) -> Outcome<()> {
        draws.iter().try_for_each(|draw| self.check_like(draw))?;
        match (self.schema.output_format(path)?, &*self.source) {
            (format, Source::Array(file)) if format.holds_array() || format.holds_cells() => {
                self.complete_numbers(path, draws, file.tensor.element, |row| self.array_row(file, row))
            }
            _ => self.complete_rows(path, draws),
        }
    }

    /// A row's fills in the numbers of the input, which are whole if all its observed numbers are.
    fn fills(&self, draw: &Rows, row: usize, whole: bool) -> Vec<f64> {
        if !self.schema.layers.iter().all(|layer| layer.is_two_valued()) {
            return self.schema.row_values(draw, row);
        }
        self.schema.map_row(draw, row, |slot, cell| match self.white {
            1.0 => slot.value(if whole { cell.round() } else { cell }),
            white => (white * f64::from(cell)).round(),
        })
    }

    fn complete_numbers(
        &self,
        path: &Path,
        draws: &[Rows],
        element: Element,
        observed: impl Fn(usize) -> Vec<f64>,
    ) -> Outcome<()> {
        let all = 0..self.rows.len();
        let whole = Survey::of(all.clone().flat_map(&observed)).whole;
        let narrowed = |fill: f64| if element == Element::F64 { fill } else { f64::from(fill as f32) };
        let mut values = Vec::new();
        for draw in draws {
            for row in all.clone() {
                let cells = observed(row).into_iter().zip(self.fills(draw, row, whole)).zip(self.gaps_in(row));
                values.extend(cells.map(|((seen, fill), gap)| if gap { narrowed(fill) } else { seen }));
            }
        }
        let shape = vec![draws.len() * self.rows.len(), self.schema.columns()];
        write_tensor(path, &Tensor::exact(shape, element, &values), self.schema.written_header().as_deref())
    }

    /// For formats that hold nothing but what the rows do.
    fn complete_rows(&self, path: &Path, draws: &[Rows]) -> Outcome<()> {
        let mut cells = vec![Vec::new(); self.rows.parts.len()];
        for draw in draws {
            for ((own, filled), cells) in self.rows.parts.iter().zip(&draw.parts).zip(&mut cells) {
                let pairs = (0..own.rows()).flat_map(|row| own.row(row).into_iter().zip(filled.row(row)));
                cells.extend(pairs.map(|(seen, fill)| if seen.is_nan() { fill } else { seen }));
            }
        }
        let names = self.row_names();
        self.schema.write_named_rows(path, &self.schema.dense_rows(cells), &|row| names[row % names.len()].clone())
    }
}
