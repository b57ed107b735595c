//! What a table's rows were before noise was added to them.
//!
//! A noisy value is evidence about its column's state. One that follows from other columns is weighed against what they predict.

use super::Engine;
use super::plan::Tightness;
use super::witness::{Finding, Purpose, RowWitness};
use crate::coding::Variable;
use crate::frame::Frame;
use crate::relations::Relation;
use crate::states::States;
use harmonium_core::infer::{Known, survey};
use harmonium_core::units::Units;
use harmonium_core::{Error, Matrix, Result};

/// The rows whose evidence is held at once.
const BLOCK: usize = 4096;

/// For each state, the log-likelihood of a noisy value but for a constant.
fn evidence(variable: &Variable, value: f64, noise: f64) -> Vec<f64> {
    let states = 0..variable.state_count();
    match &variable.own {
        States::Bins(bins) => {
            let sd = noise * bins.spread();
            let of_bin =
                |(mean, within): (f64, f64)| -0.5 * ((value - mean) / sd.hypot(within)).powi(2) - sd.hypot(within).ln();
            let all = Vec::from_iter(states.map(|bin| of_bin(bins.moments(bin))));
            let peak = all.iter().copied().fold(f64::MIN, f64::max);
            all.iter().map(|own| (own - peak).max(-100.0)).collect()
        }
        own => {
            let (cell, within) = own.locate(value);
            let odds = (1.0 - noise) / noise * (states.len() - 1) as f64;
            states.map(|state| if state as f32 == cell { (within * odds + 1.0 - within).ln() } else { 0.0 }).collect()
        }
    }
}

impl Engine<'_> {
    /// `noise` is the chance that a category was changed, and a number's error as a share of its column's standard deviation.
    pub fn denoise(&self, frame: &Frame, noise: f64) -> Result<Frame> {
        let coding = self.coding;
        let most = if coding.variables.iter().all(|own| own.own.bins().is_some()) { 100.0 } else { 0.499 };
        if !(0.001..=most).contains(&noise) {
            return Err(Error::Options(format!("--noise must be from 0.001 to {most}, not {noise}")));
        }
        if let missing @ 1.. = frame.cells.iter().filter(|cell| cell.is_nan()).count() {
            return Err(Error::Unsuitable(format!(
                "the rows have {missing} missing cells; fill them with `complete` before denoising"
            )));
        }
        let tightness = Tightness::of(coding);
        let mut clean = Vec::new();
        for (number, cells) in frame.cells.chunks(BLOCK * frame.width).enumerate() {
            let rows = Vec::from_iter(cells.chunks(frame.width).map(|row| coding.inward(row)));
            let mut fields = Vec::from_iter(
                coding.layers.iter().map(|(units, sites)| Matrix::zeros(rows.len(), sites * units.per_column())),
            );
            for (index, variable) in coding.variables.iter().enumerate().filter(|pair| pair.1.relation.is_none()) {
                let Some([part, column]) = variable.site else { continue };
                for (row, values) in rows.iter().enumerate() {
                    let own = evidence(variable, values[index], noise);
                    let cells = &mut fields[part].row_mut(row)[column..];
                    match coding.layers[part] {
                        (Units::Binary, _) => cells[0] = (own[1] - own[0]) as f32,
                        (_, sites) => {
                            cells.iter_mut().step_by(sites).zip(own).for_each(|(cell, own)| *cell = own as f32)
                        }
                    }
                }
            }
            let rows = &rows;
            let begin = |row: usize| {
                let conclude = move |found: Finding| self.cleaned(&found, &rows[row], noise);
                RowWitness::new(coding, &tightness, vec![f64::NAN; coding.variables.len()], Purpose::Beliefs, conclude)
            };
            let options = self.effort(&format!("denoise {number}"));
            clean.extend(survey(self.model.conditional()?, Known::Evidence(&fields), &options, self.run, begin)?);
        }
        Ok(Frame::from_rows(frame.width, clean))
    }

    fn cleaned(&self, found: &Finding, noisy: &[f64], noise: f64) -> Vec<f64> {
        let mut values = noisy.to_vec();
        for &index in &self.coding.order {
            let variable = &self.coding.variables[index];
            let (guess, uncertainty) = found.belief(self.coding, index).inward_guess();
            let is_exact = variable.relation.as_ref().is_some_and(Relation::is_exact);
            values[index] = match &variable.own {
                _ if is_exact => variable.draw_within(0.0, &values, harmonium_core::Key::new(0)),
                States::Bins(bins) => {
                    // The evidence has told a plain number's bin, and says nothing of where it lies within that.
                    let open =
                        if variable.relation.is_some() { uncertainty } else { bins.moments(bins.locate(guess).0).1 };
                    let share = open.powi(2) / (open.powi(2) + (noise * bins.spread()).powi(2)).max(1e-300);
                    let [low, high] = bins.range();
                    let inset = (0.5 * variable.grid.step).min(0.5 * (high - low));
                    variable.grid.snap((guess + share * (noisy[index] - guess)).max(low + inset).min(high - inset))
                }
                own if variable.relation.is_none() && own.locate(guess).0 == own.locate(noisy[index]).0 => noisy[index],
                _ => guess,
            };
        }
        self.coding.outward(&values)
    }
}
