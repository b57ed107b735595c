//! Fills, predictions, explanations, and the likelihood of values that follow from missing ones.

use super::witness::{Finding, Purpose};
use super::{Belief, Engine};
use crate::frame::Frame;
use crate::relations::Relation;
use harmonium_core::base::Silent;
use harmonium_core::{Error, Key, Result, Run};

/// The chains and the sweeps for each cell that is explained, unless the options give others.
const EXPLAINING: [usize; 2] = [4, 60];

fn incomplete(frame: &Frame) -> Vec<usize> {
    (0..frame.len()).filter(|&row| frame.row(row).iter().any(|value| value.is_nan())).collect()
}

impl Engine<'_> {
    /// The best guess at each missing value, and its uncertainty, which is 0 for an observed one.
    pub fn fill(&self, frame: &Frame) -> Result<[Frame; 2]> {
        let chosen = incomplete(frame);
        let found = self
            .infer(&frame.select(&chosen), Purpose::Beliefs, &self.effort("fill"), |_, found| self.guesses(&found))?;
        let mut filled = [frame.clone(), Frame { cells: vec![0.0; frame.cells.len()], ..*frame }];
        for (&row, own) in chosen.iter().zip(found) {
            filled
                .iter_mut()
                .zip(own)
                .for_each(|(frame, own)| frame.row_mut(row).copy_from_slice(&own[..self.coding.width()]));
        }
        Ok(filled)
    }

    /// A value that an exact relation fixes follows the guesses at its parents, so that the relation holds in the filled row.
    fn guesses(&self, found: &Finding) -> [Vec<f64>; 2] {
        let mut values = found.row().to_vec();
        let mut uncertainties = vec![0.0; values.len()];
        for &index in self.coding.order.iter().filter(|&&index| found.row()[index].is_nan()) {
            let variable = &self.coding.variables[index];
            let belief = found.belief(self.coding, index);
            uncertainties[index] = belief.guess().1;
            values[index] = belief.inward_guess().0;
            let is_exact = variable.relation.as_ref().is_some_and(Relation::is_exact);
            let fixed = is_exact.then(|| variable.draw_within(0.0, &values, Key::new(0)));
            // Where the draws agree on a value, the guess stands.
            if let Some(fixed) = fixed.filter(|&own| uncertainties[index] > 1e-9 && !variable.is_astray(own, &values)) {
                values[index] = fixed;
                uncertainties[index] =
                    belief.probabilities().get(fixed as usize).map_or(uncertainties[index], |chance| 1.0 - chance);
            }
        }
        [self.coding.outward(&values), uncertainties]
    }

    /// So many draws of the missing values of every row.
    pub fn draw_fills(&self, frame: &Frame, draws: usize) -> Result<Vec<Frame>> {
        let chosen = incomplete(frame);
        let mut options = self.effort("draws");
        options.chains = options.chains.max(Some(draws.min(10_000)));
        let conclude =
            |_, found: Finding| Vec::from_iter((0..draws).map(|number| self.coding.outward(&found.draw(number))));
        let mut all = vec![frame.clone(); draws];
        for (&row, own) in chosen.iter().zip(self.infer(&frame.select(&chosen), Purpose::Draws, &options, conclude)?) {
            all.iter_mut().zip(own).for_each(|(frame, own)| frame.row_mut(row).copy_from_slice(&own));
        }
        Ok(all)
    }

    /// For each row, what `answer` makes of one column's distribution given the other columns.
    pub fn predict<T: Send>(
        &self,
        frame: &Frame,
        column: usize,
        answer: impl Fn(usize, Belief) -> T + Sync,
    ) -> Result<Vec<T>> {
        let conclude = |row: usize, found: Finding| answer(row, found.belief(self.coding, column));
        self.infer(&frame.without(column), Purpose::Beliefs, &self.effort("predict"), conclude)
    }

    /// For each observed cell, its surprise given the rest of its row, and for each cell the value that was expected.
    pub fn explain(&self, frame: &Frame) -> Result<[Frame; 2]> {
        let mut options = self.options.clone();
        options.chains.get_or_insert(EXPLAINING[0]);
        options.sweeps.get_or_insert(EXPLAINING[1]);
        let quiet =
            Engine { options: &options, run: Run { observer: &Silent(self.run.observer), ..self.run }, ..*self };
        let mut found = [frame.clone(), frame.clone()];
        for column in 0..frame.width {
            let answer = |row: usize, belief: Belief| {
                let value = frame.row(row)[column];
                [if value.is_nan() { value } else { belief.surprise(value) }, belief.guess().0]
            };
            for (row, own) in quiet.predict(frame, column, answer)?.into_iter().enumerate() {
                found.iter_mut().zip(own).for_each(|(frame, own)| frame.row_mut(row)[column] = own);
            }
            self.run.observer.progress(harmonium_core::base::Progress::new(
                "explaining",
                column as u64 + 1,
                frame.width as u64,
                None,
            ));
            if self.run.observer.interrupted() {
                return Err(Error::Interrupted);
            }
        }
        Ok(found)
    }

    /// The rows in which an observed value follows from a missing one.
    fn open_rows(&self, frame: &Frame) -> Vec<usize> {
        let is_open = |&row: &usize| {
            let values = self.coding.inward(frame.row(row));
            self.coding
                .variables
                .iter()
                .enumerate()
                .any(|(index, own)| !values[index].is_nan() && !own.is_known(index, &values))
        };
        incomplete(frame).into_iter().filter(is_open).collect()
    }

    /// Fills the rows whose cells would otherwise say nothing of some observed value.
    pub fn fill_open_rows(&self, frame: &mut Frame) -> Result<()> {
        let chosen = self.open_rows(frame);
        let [filled, _] = self.fill(&frame.select(&chosen))?;
        chosen.iter().zip(filled.rows()).for_each(|(&row, own)| frame.row_mut(row).copy_from_slice(own));
        Ok(())
    }

    /// Adds to each row's offset the log-likelihood of its observed values that follow from missing ones, given its cells.
    pub fn complete_offsets(&self, frame: &Frame, offsets: &mut [f64]) -> Result<()> {
        let chosen = self.open_rows(frame);
        let found =
            self.infer(&frame.select(&chosen), Purpose::Score, &self.effort("score"), |_, found| found.log_weight)?;
        chosen.iter().zip(found).for_each(|(&row, own)| offsets[row] += own);
        Ok(())
    }
}
