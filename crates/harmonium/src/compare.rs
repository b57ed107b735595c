//! Which of several models is better on the same rows, by how much, and how surely.

use crate::{Data, Error, ErrorKind, EvaluateOptions, Evaluation, Method, Model, Observer, Result, Verdict};
use harmonium_core::base::mean_and_error;
use harmonium_core::rows::Rows;
use serde::Serialize;
use std::fmt;

/// Models from best to worst.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The number of rows scored.
    pub rows: usize,
    /// The models, best first.
    pub models: Vec<Ranked>,
}

/// One model's place in a [`Comparison`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Ranked {
    /// What the caller named it.
    pub name: String,
    /// 1 plus the number of models that are surely better, so that ties share a rank.
    pub rank: usize,
    /// Its own scores.
    #[serde(flatten)]
    pub evaluation: Evaluation,
    /// How far it falls behind the model before it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub behind: Option<Difference>,
}

/// A difference of mean log-likelihoods, in nats for each row.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// The better model's figure minus the worse one's.
    pub value: f64,
    /// One standard error, from both models' annealing and from the choice of rows.
    pub error: f64,
    /// True unless the better model's lower estimate exceeds the worse one's upper estimate by two errors.
    pub tie: bool,
}

/// Scores each named model on its own reading of the same rows, which [`Model::read`] gives.
pub fn compare(
    entries: &[(&str, &Model, &Data)],
    options: &EvaluateOptions,
    observer: &dyn Observer,
) -> Result<Comparison> {
    let [first, others @ ..] = entries else { return Err(Error::new(ErrorKind::Options, "no models were given")) };
    for other in others {
        check_comparable(first, other)?;
    }
    let mut models = Vec::new();
    for &(name, model, data) in entries {
        let evaluation = model.evaluate(data, options, observer).map_err(|error| error.about(name))?;
        models.push(Ranked { name: name.into(), rank: 1, evaluation, behind: None });
    }
    models.sort_by(|a, b| b.evaluation.best().1.value.total_cmp(&a.evaluation.best().1.value));
    let rows = &first.2.0.rows;
    for place in 1..models.len() {
        let worse = &models[place].evaluation;
        let differences: Vec<_> =
            models[..place].iter().map(|better| difference(&better.evaluation, worse, rows)).collect();
        models[place].rank += differences.iter().filter(|difference| !difference.tie).count();
        models[place].behind = differences.last().copied();
    }
    Ok(Comparison { rows: rows.len(), models })
}

/// Refuses two models whose likelihoods are of different things, such as a density and a probability, or two
/// vocabularies.
fn check_comparable(a: &(&str, &Model, &Data), b: &(&str, &Model, &Data)) -> Result<()> {
    let [ours, theirs] = [a, b].map(|&(_, model, data)| {
        let rows = &data.0.rows;
        let schema = &model.schema;
        let real: usize = rows.parts.iter().filter(|part| part.units.is_real()).map(|part| part.columns).sum();
        let lengths: Vec<f32> = (0..rows.len()).map(|row| rows.length(row)).collect();
        let mut words = schema.vocabulary().unwrap_or_default().to_vec();
        words.sort();
        let conditional = model.fitted.family().given_part().is_some();
        (schema.columns(), real, lengths, words, conditional)
    });
    let cause = match () {
        _ if ours.4 != theirs.4 => "one scores an input given the other, and one both together".into(),
        _ if ours.0 != theirs.0 => format!("one models {} columns and the other {}", ours.0, theirs.0),
        _ if ours.1 != theirs.1 => format!("one treats {} columns as real numbers and the other {}", ours.1, theirs.1),
        _ if ours.2 != theirs.2 || ours.3 != theirs.3 && !ours.3.is_empty() && !theirs.3.is_empty() => {
            "they see different rows or words in the data".into()
        }
        _ => return Ok(()),
    };
    let message = format!("{} and {} cannot be compared: {cause}; train both with the same reading options", a.0, b.0);
    Err(Error::new(ErrorKind::Input, message))
}

/// The lowest and highest figures that the evaluation leaves possible, apart from their errors.
fn span(evaluation: &Evaluation) -> (f64, f64) {
    let (method, best) = evaluation.best();
    let other = evaluation.log_likelihood.get(&Method::Raise).filter(|_| method == Method::Ais).unwrap_or(&best);
    (best.value.min(other.value), best.value.max(other.value))
}

fn difference(better: &Evaluation, worse: &Evaluation, rows: &Rows) -> Difference {
    let paired: Vec<f64> = better.scores.iter().zip(&worse.scores).map(|(a, b)| a - b).collect();
    let a = better.best().1;
    let b = worse.best().1;
    let error = mean_and_error(&paired, rows.weights.as_deref()).1.hypot(a.error).hypot(b.error);
    Difference { value: a.value - b.value, error, tie: span(better).0 - span(worse).1 <= 2.0 * error }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let width = self.models.iter().map(|model| model.name.chars().count()).max().unwrap_or(0).max(5);
        writeln!(f, "rank  {:<width$}  {:<9}  nats per row, on {} rows", "model", "verdict", self.rows)?;
        for Ranked { name, rank, evaluation, .. } in &self.models {
            let figures = evaluation.log_likelihood.iter().map(|(method, estimate)| {
                let perplexity = evaluation.perplexity.get(method).map(|p| format!(" (perplexity {:.1})", p.value));
                format!("{method} {estimate}{}", perplexity.unwrap_or_default())
            });
            let figures = figures.collect::<Vec<_>>().join(", ");
            writeln!(f, "{rank:<4}  {name:<width$}  {:<9}  {figures}", evaluation.verdict)?;
        }
        for pair in self.models.windows(2) {
            let Some(behind) = pair[1].behind else { continue };
            let better = &pair[0].name;
            let worse = &pair[1].name;
            let amount = format!("{:.2} ± {:.2} nats per row", behind.value, behind.error);
            match behind.tie {
                true => write!(f, "\n{better} and {worse} tie: a difference of {amount} is too uncertain to call.")?,
                false => write!(f, "\n{better} is better than {worse}, by {amount}.")?,
            }
        }
        for model in
            self.models.iter().filter(|m| matches!(m.evaluation.verdict, Verdict::Disagree | Verdict::OneSided))
        {
            write!(f, "\n{}: {}", model.name, model.evaluation.explanation)?;
        }
        Ok(())
    }
}
