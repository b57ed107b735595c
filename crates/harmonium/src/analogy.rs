//! Analogies: a gated model infers the transformation in a pair of rows, and applies it to another row.

use crate::{Data, Error, ErrorKind, Family, Model, Observer, Result, Samples};
use harmonium_core::Run;
use harmonium_core::rows::{Cells, Rows};
use harmonium_core::units::Units;

impl Model {
    /// Does to each `new` x what turned the x of its pair in `like` into that y. One pair serves all rows. A joint model also
    /// takes a new y, and undoes the change. Binary cells are rounded unless the new rows have grey levels.
    pub fn transform(&self, new: &Data, like: &Data, observer: &dyn Observer) -> Result<Samples> {
        let rows = self.rows_of(new)?;
        if rows.missing_cells() == 0 && self.fitted.family() == Family::Gated {
            return Err(Error::new(
                ErrorKind::Options,
                "--like makes one input of the other, so give only x= or only y=",
            ));
        }
        self.transformed(rows, self.rows_of(like)?, observer)
    }

    /// Takes each pair as two frames of a sequence, and gives the third.
    pub fn next_frames(&self, pairs: &Data, observer: &dyn Observer) -> Result<Samples> {
        let rows = self.rows_of(pairs)?;
        let refuse = |kind: ErrorKind, message: &str| Err(Error::new(kind, message));
        match pairs.0.advanced() {
            _ if self.fitted.family() != Family::Gated => {
                refuse(ErrorKind::Input, "only a gated model predicts frames")
            }
            _ if rows.lacks(0, 0) || rows.lacks(1, 0) => refuse(
                ErrorKind::Options,
                "give --like X Y for the change to make, or else both x= and y=, or frames=, for the frames that follow",
            ),
            None => refuse(ErrorKind::Input, "the model's x and y are of different kinds, so no frame follows them"),
            Some(new) => self.transformed(&new, rows, observer),
        }
    }

    pub(crate) fn transformed(&self, new: &Rows, pairs: &Rows, observer: &dyn Observer) -> Result<Samples> {
        let mut part = self.fitted.transform(new, pairs, Run::new(observer)?)?;
        let given = usize::from(new.lacks(0, 0));
        if let Cells::Floats(cells) = &mut part.cells
            && part.units != Units::Gaussian
            && !new.parts[given].is_grey()
        {
            cells.iter_mut().for_each(|cell| *cell = cell.round());
        }
        Ok(Samples::new(self.schema.inputs().swap_remove(1 - given).1, Rows::new(vec![part])))
    }
}
