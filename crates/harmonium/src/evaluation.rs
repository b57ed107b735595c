//! The likelihood of data, whether it is in memory or in its files.

use crate::InferOptions;
use crate::model::log_jacobian;
use crate::{Data, Error, EvaluateOptions, Evaluation, Method, Model, Observer, Progress, Result};
use harmonium_core::Run;
use harmonium_core::estimate::Offsets;
use harmonium_core::machine::plain;
use harmonium_core::rows::{Part, Rows, fingerprint};
use std::borrow::Cow;

impl Model {
    /// The log-likelihood of the rows: exact if that is cheap, and otherwise estimated from both sides.
    ///
    /// Missing values are summed out. Grey levels are scored as bits drawn from them with the options' seed.
    pub fn evaluate(&self, data: &Data, options: &EvaluateOptions, observer: &dyn Observer) -> Result<Evaluation> {
        let mut all = Vec::new();
        let mut result = self.evaluate_parts(data, options, observer, |_, _, scores| {
            all.extend(scores);
            Ok(())
        })?;
        result.scores = all;
        Ok(result)
    }

    /// Evaluates as [`Model::evaluate`] does, but passes each part's scores and their method to `take`, and does not
    /// keep them.
    #[doc(hidden)]
    pub fn evaluate_parts(
        &self,
        data: &Data,
        options: &EvaluateOptions,
        observer: &dyn Observer,
        mut take: impl FnMut(&Data, Method, &[f64]) -> Result<()>,
    ) -> Result<Evaluation> {
        let rows = data.sample_for(&self.schema)?;
        if rows.parts.iter().any(Part::is_grey) {
            observer.note(&format!(
                "The data has grey levels, so the score is that of bits drawn from them with seed {}. It cannot be \
                 compared with a score on thresholded pictures.",
                options.seed
            ));
        }
        let (rows, offsets) = self.scored(rows, options, observer)?;
        if self.record.as_ref().is_some_and(|record| record.data == fingerprint(&rows)) {
            observer.note("This is the model's training data, which flatters it. Score rows that it has not seen.");
        }
        if data.0.large.is_none() {
            let result = self.fitted.evaluate(&rows, &offsets, options, Run::new(observer)?)?;
            return take(data, result.best().0, &result.scores).map(|()| result);
        }
        let mut carried = self.fitted.evaluate_sample(&rows, &offsets, options, Run::new(observer)?)?;
        let mut done = 0;
        for part in data.parts() {
            let part = part?;
            let (rows, offsets) = self.scored(&part.0.rows, options, observer)?;
            let scores = carried.add(&rows, &offsets, observer)?;
            take(&part, carried.method(), &scores)?;
            done += scores.len() as u64;
            observer.progress(Progress::new("scoring", done, data.rows() as u64, None));
            if observer.interrupted() {
                return Err(Error::interrupted());
            }
        }
        Ok(carried.finish())
    }

    /// The machine's rows for the user's, and what brings their scores to the user's units.
    fn scored<'a>(
        &self,
        rows: &'a Rows,
        options: &EvaluateOptions,
        observer: &dyn Observer,
    ) -> Result<(Cow<'a, Rows>, Offsets)> {
        let machine = self.fitted.parameters().as_machine();
        let log_z = machine.map_or(0.0, |model| plain::log_z_offset(&model.machine, &self.scalings()));
        let Some(coded) = &self.coded else {
            let of_row = |row| log_jacobian(&self.schema, Some(self.fitted.family()), rows, row);
            return Ok((Cow::Borrowed(rows), Offsets { rows: (0..rows.len()).map(of_row).collect(), log_z }));
        };
        let frame = coded.frame(&self.schema, rows);
        let (cells, mut offsets) = coded.encode_frame(&frame, rows);
        let mut inferring = InferOptions::default();
        inferring.seed = options.seed;
        self.ask(&inferring, observer, |engine, _| Ok(engine.complete_offsets(&frame, &mut offsets)?))?;
        Ok((Cow::Owned(cells), Offsets { rows: offsets, log_z }))
    }
}
