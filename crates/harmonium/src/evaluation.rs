//! The likelihood of data, whether it is in memory or in its files.

use crate::model::log_jacobian;
use crate::{Data, Error, EvaluateOptions, Evaluation, Method, Model, Observer, Progress, Result};
use harmonium_core::Run;
use harmonium_core::estimate::Offsets;
use harmonium_core::machine::plain;
use harmonium_core::rows::{Part, Rows, fingerprint};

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
        if self.record.as_ref().is_some_and(|record| record.data == fingerprint(rows)) {
            observer.note("This is the model's training data, which flatters it. Score rows that it has not seen.");
        }
        if data.0.large.is_none() {
            let result = self.fitted.evaluate(rows, &self.offsets(rows), options, Run::new(observer)?)?;
            return take(data, result.best().0, &result.scores).map(|()| result);
        }
        let mut carried = self.fitted.evaluate_sample(rows, &self.offsets(rows), options, Run::new(observer)?)?;
        let mut done = 0;
        for part in data.parts() {
            let part = part?;
            let scores = carried.add(&part.0.rows, &self.offsets(&part.0.rows), observer)?;
            take(&part, carried.method(), &scores)?;
            done += scores.len() as u64;
            observer.progress(Progress::new("scoring", done, data.rows() as u64, None));
            if observer.interrupted() {
                return Err(Error::interrupted());
            }
        }
        Ok(carried.finish())
    }

    fn offsets(&self, rows: &Rows) -> Offsets {
        Offsets {
            rows: (0..rows.len())
                .map(|row| log_jacobian(&self.schema, Some(self.fitted.family()), rows, row))
                .collect(),
            log_z: self
                .fitted
                .parameters()
                .as_machine()
                .map_or(0.0, |model| plain::log_z_offset(&model.machine, &crate::weights::scalings(&self.schema))),
        }
    }
}
