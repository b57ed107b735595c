//! Marking cells as missing where a mask says so.

use harmonium_core::rows::Cells;
use harmonium_core::units::Units;

use crate::coding::array::fit_shape;
use crate::error::{Outcome, refuse};
use crate::formats::Source;
use crate::missing::is_missing_word;
use crate::table::Table;
use crate::tensor::{Element, Tensor, cell_count};
use crate::words::{self, Names};
use crate::{Dataset, Error, ReadOptions, open};

impl Dataset {
    /// Marks as missing each cell that is not zero in a mask, which has the data's shape or is one row for all.
    ///
    /// A mask with a header needs only the columns that it blanks.
    pub fn blank(&mut self, mask_spec: &str) -> Result<(), Error> {
        self.apply_mask(mask_spec).map_err(|problem| problem.reading(mask_spec))
    }

    fn apply_mask(&mut self, spec: &str) -> Outcome<()> {
        if !self.origins.is_empty() {
            refuse!("a mask is for one input; leave the cells empty instead, or leave a whole input out");
        } else if self.schema.is_whitened() {
            refuse!("a whitened model takes no missing values; train with --whiten false to use a mask");
        }
        if self.schema.layers.iter().any(|layer| layer.units == Units::Counts) {
            refuse!("word counts have no missing values; train with --visible-units binary to use a mask");
        }
        let mask = self.read_mask(spec)?;
        let rows = self.rows.len();
        let slots = self.schema.slots();
        if ![1, rows].contains(&mask.rows()) {
            refuse!("the mask has {} rows and the data has {rows}; give as many, or one for all", mask.rows());
        }
        cell_count(&[rows, slots.len()])?;
        let dense = self.rows.parts.iter().map(|part| (0..rows).flat_map(|row| part.row(row)).collect());
        let mut cells: Vec<Vec<f32>> = dense.collect();
        for row in 0..rows {
            for (slot, _) in slots.iter().zip(mask.row(row % mask.rows())).filter(|(_, flag)| *flag != 0.0) {
                cells[slot.part][row * slot.layer.columns + slot.column] = f32::NAN;
            }
        }
        self.rows.parts.iter_mut().zip(cells).for_each(|(part, cells)| part.cells = Cells::Floats(cells));
        Ok(())
    }

    /// The mask, with a column for each modelled one.
    fn read_mask(&self, spec: &str) -> Outcome<Tensor> {
        let mut mask = match open::source(spec, Some(&self.schema), &ReadOptions::default(), &mut Vec::new())? {
            Source::Array(file) => file.tensor,
            Source::Table(table) => self.flags(&table)?,
            other => refuse!("it holds {}, and a mask is an array, a table or a picture", other.description()),
        };
        if let Source::Table(data) = &*self.source
            && data.width() != self.schema.columns()
            && mask.shape.last() == Some(&data.width())
        {
            let rows = mask.values().count() / data.width();
            let whole = &mask;
            let flags =
                (0..rows).flat_map(|row| data.modelled.iter().map(move |at| whole.get(row * data.width() + at)));
            mask = Tensor::new(vec![rows, data.modelled.len()], Element::F32, flags);
        }
        fit_shape(&mut mask, &self.schema)?;
        Ok(mask)
    }

    fn flags(&self, table: &Table) -> Outcome<Tensor> {
        let columns: Vec<Option<usize>> = match (&table.header, self.schema.written_header()) {
            (Some(_), Some(wanted)) => {
                let names = Names::new(&table.names);
                wanted.iter().map(|name| names.find(name)).collect()
            }
            _ => (0..table.width()).map(Some).collect(),
        };
        if columns.iter().all(Option::is_none) {
            refuse!("the mask names none of the model's columns, which are {}", words::listed(&self.schema.header()));
        }
        let is_set = |cell: &str| !is_missing_word(cell) && words::truth(cell) != Some(false);
        let flags = (0..table.rows())
            .flat_map(|row| columns.iter().map(move |at| at.is_some_and(|at| is_set(table.cell(row, at)))));
        Ok(Tensor::new(vec![table.rows(), columns.len()], Element::Bool, flags.map(f64::from)))
    }
}
