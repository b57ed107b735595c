//! The likelihood, how its estimates converge, and how it rose in training.

use super::Study;
use crate::{Estimate, Evaluation, Method, Result, Verdict};
use harmonium_core::base::Observer;
use harmonium_core::machine::Machine;
use harmonium_report::{Block, Chart, Figure, Ink, Mark, Section, Series, Table};

/// The most steps that are tried where the exact value is known, unless the options give a number.
const STEPS_BESIDE_EXACT: usize = 2000;
const SIDES: [Method; 2] = [Method::Ais, Method::Raise];

/// Passes on progress and interruptions, for work whose notes have been heard already.
pub(super) struct Repeat<'a>(pub &'a dyn Observer);

impl Observer for Repeat<'_> {
    fn progress(&self, progress: crate::Progress) {
        self.0.progress(progress);
    }

    fn interrupted(&self) -> bool {
        self.0.interrupted()
    }
}

fn sides(evaluation: &Evaluation) -> Option<[Estimate; 2]> {
    let [ais, raise] = SIDES.map(|method| evaluation.log_likelihood.get(&method).copied());
    Some([ais?, raise?])
}

/// A shorter run is so far off that it would squeeze the rest of the chart.
const FEWEST_STEPS: usize = 8;

impl Study<'_> {
    pub(super) fn likelihood(&self, mut notes: Vec<String>) -> Option<Section> {
        let Evaluation { rows, log_likelihood, log_z, perplexity, bleu, verdict, explanation, .. } = self.evaluation?;
        let mut figures = Vec::new();
        for (method, estimate) in log_likelihood {
            let kind = if *method == Method::Pseudo { "Log pseudo-likelihood" } else { "Log-likelihood" };
            figures.push(Figure::new(format!("{kind}, {method}"), estimate));
        }
        let each = perplexity.iter();
        figures.extend(
            each.map(|(method, estimate)| {
                Figure::new(format!("Perplexity, {method}"), format!("{:.1}", estimate.value))
            }),
        );
        figures.extend(bleu.map(|bleu| Figure::new("BLEU-4", format!("{:.1}", bleu[3]))));
        let good = (*verdict != Verdict::OneSided).then_some(*verdict != Verdict::Disagree);
        figures.push(Figure { good, ..Figure::new("Verdict", verdict) });

        for (method, estimate) in log_z {
            let ess =
                estimate.ess.map(|ess| format!(", from an effective sample of {ess:.1} runs")).unwrap_or_default();
            notes.push(format!("Log Z ({method}) is {estimate}{ess}."));
        }
        let mut guide = format!(
            "The mean log-likelihood of {rows} rows, in nats per row, with one standard error: higher is better"
        );
        guide += match self.family.given_part() {
            Some(_) if bleu.is_some() => {
                ". It is that of a sentence given its picture; perplexity is per word, and lower is better."
            }
            Some(_) => ". It is that of y given x.",
            _ if perplexity.is_empty() => ".",
            _ => "; perplexity is per word, averaged over documents, and lower is better.",
        };
        if log_likelihood.values().any(|estimate| estimate.value > 0.0) {
            guide += " It is that of a density, and so can be positive.";
        }
        let blocks = vec![Block::Figures(figures), Block::Text(explanation.clone()), Block::Notes(notes)];
        Some(Section::new("Likelihood", guide, blocks))
    }

    /// AIS and RAISE at ever more steps. Each rung has an eighth of the next one's, so all but the last are cheap.
    pub(super) fn convergence(&self) -> Result<Option<Section>> {
        let Some(evaluation) = self.evaluation else { return Ok(None) };
        let own = sides(evaluation);
        let exact = evaluation.log_likelihood.get(&Method::Exact);
        // A normal distribution has its Z in closed form, and chains are slow to anneal to it.
        let is_normal = self.model.fitted.shallow().is_some_and(Machine::is_gaussian);
        if !self.model.fitted.has_partition() || own.is_none() && (is_normal || !self.options.methods.is_empty()) {
            return Ok(None);
        }
        let most = evaluation.steps.or(self.options.steps).unwrap_or(STEPS_BESIDE_EXACT);
        let mut rungs = Vec::new();
        for steps in (0..5).rev().map(|rung| most >> (3 * rung)).filter(|&steps| steps >= FEWEST_STEPS.min(most)) {
            let mut options = self.options.clone();
            options.methods = SIDES.to_vec();
            options.steps = Some(steps);
            options.start = options.start.or(evaluation.start);
            // Each run would draw a deep model's hidden units for every row again.
            options.samples = (self.model.fitted.layered().is_some() && !self.is_flat()).then_some(20);
            let pair = match own.filter(|_| steps == most) {
                None => sides(&self.model.evaluate(self.data, &options, &Repeat(self.observer))?),
                known => known,
            };
            rungs.extend(pair.map(|pair| (steps, pair)));
        }

        let side = |index: usize, name: &'static str, ink: Ink| {
            let points = rungs.iter().map(|(steps, pair)| [*steps as f64, pair[index].value, 2.0 * pair[index].error]);
            Series { name, ink, mark: Mark::Estimates, points: points.collect() }
        };
        let level =
            exact.into_iter().flat_map(|exact| [rungs[0].0, most].map(|steps| [steps as f64, exact.value, 0.0]));
        let level = Series { name: "exact", ink: Ink::Plain, mark: Mark::Reference, points: level.collect() };
        let series = vec![side(0, "AIS", Ink::Blue), side(1, "RAISE", Ink::Orange), level];
        let chart =
            Chart { title: "Nats per row", x_label: "annealing steps", log_x: true, series, ..Chart::default() };
        let lines = rungs.iter().map(|(steps, [ais, raise])| {
            vec![
                steps.to_string(),
                ais.to_string(),
                raise.to_string(),
                format!("{:.2}", ais.value - raise.value).replace("-0.00", "0.00"),
            ]
        });
        let table = Table::new(&["steps", "AIS", "RAISE", "gap"], lines);
        let guide = "AIS and RAISE anneal in opposite directions, so trust the figure on which they close in as the \
                     steps grow; bars are two standard errors.";
        Ok(Some(Section::new("From both sides", guide, vec![Block::Drawings(vec![chart.draw()]), Block::Table(table)])))
    }

    pub(super) fn learning_curves(&self) -> Option<Section> {
        let mut drawings = Vec::new();
        let mut notes = Vec::new();
        for record in self.model.record.iter().chain(&self.model.finetuning) {
            for (number, plan) in record.stages().enumerate() {
                let curve = Vec::from_iter(record.curve.iter().filter(|point| point.stage == number));
                // The untrained model scores so badly that it would flatten the rest.
                let (start, points) = curve.split_at(usize::from(curve.len() > 3));
                let line = |name, ink, points| Series { name, ink, mark: Mark::Line, points };
                let held_out = points.iter().filter_map(|point| Some([point.epoch, point.held_out?, 0.0]));
                let series = vec![
                    line(
                        "training rows",
                        Ink::Blue,
                        points.iter().map(|point| [point.epoch, point.training, 0.0]).collect(),
                    ),
                    line("held-out rows", Ink::Orange, held_out.collect()),
                ];
                let name = plan.name();
                let title = &capitalised(plan.measure().name());
                let x_label = &format!("epoch of {name}");
                drawings
                    .extend((points.len() > 1).then(|| Chart { title, x_label, series, ..Chart::default() }.draw()));
                notes.extend(
                    start.iter().map(|point| format!("Before {name}, the training rows scored {:.2}.", point.training)),
                );
                let stopped = number == record.stage && record.kept < record.updates;
                let kept = curve.iter().filter(|point| stopped && point.update == record.kept);
                notes.extend(kept.map(|point| {
                    format!("The model is that of epoch {:.1}, the best on the held-out rows.", point.epoch)
                }));
            }
        }
        let guide = "Rough estimates for each row, made during training, to be read as a trend: if held-out rows get worse \
                     while training rows get better, the model is overfitting.";
        (!drawings.is_empty())
            .then(|| Section::new("Learning curve", guide, vec![Block::Drawings(drawings), Block::Notes(notes)]))
    }
}

fn capitalised(words: &str) -> String {
    words[..1].to_uppercase() + &words[1..]
}
