//! Checks of a model's samples against data, each with what it means and what to try.

mod table;

pub(crate) use table::{Detection, Nearest, Pair, Pairs};

use crate::{InferOptions, Model, Observer, Result};
use harmonium_core::analysis::diagnose;
use harmonium_core::analysis::diagnose::{
    Accuracy, Axes, Fit, Space, adversarial_accuracy, draw_rows, largest_share_gap,
};
use harmonium_core::base::isa;
use harmonium_core::machine::Machine;
use harmonium_core::rows::{Rows, fingerprint};
use harmonium_core::{Key, Run};
use serde::Serialize;
use std::fmt;

/// The fewest and the most rows in each set that is compared.
const FEWEST: usize = 10;
pub(crate) const MOST: usize = 1000;
/// The budget for finding the mixing time, in weights visited. It is some seconds' work.
const WORK: usize = 1_000_000_000_000;

/// What a report found out about a model, to display or to serialise. A check that does not apply is left out.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Diagnostics {
    /// The rows in each set that was compared: two halves of the data, and the samples.
    pub rows: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) mixing_time: Option<Check<MixingTime>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) means: Option<Check<Moments>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) covariances: Option<Check<Moments>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) pca: Option<Check<Overlay>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) neighbours: Option<Check<Beside<Accuracy>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) privacy: Option<Check<Privacy>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) dead_units: Option<Check<Dead>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) detection: Option<Check<Detection>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) pairs: Option<Check<Pairs>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) nearest_rows: Option<Check<Nearest>>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Check<T> {
    #[serde(flatten)]
    pub figures: T,
    pub ok: bool,
    pub explanation: String,
}

/// A measure between data and samples, beside the same between the two halves of the data.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Beside<T> {
    #[serde(flatten)]
    pub samples: T,
    pub data: T,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct MixingTime {
    /// The mixing time in sweeps, or `None` if it is longer than the curve.
    pub sweeps: Option<usize>,
    /// Sweeps, and the correlation that is left after them.
    pub curve: Vec<(usize, f64)>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Moments {
    #[serde(flatten)]
    pub fit: Beside<Fit>,
    /// The statistic's values in the data, and in the samples.
    #[serde(skip)]
    pub values: [Vec<f64>; 2],
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Overlay {
    pub share_gap: f64,
    pub share_gap_in_data: f64,
    /// The coordinates on each axis, of the data and of the samples.
    #[serde(skip)]
    pub places: [Vec<Vec<f64>>; 2],
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Privacy {
    pub loss: f64,
    pub training_aats: f64,
    pub copies: f64,
    pub copies_in_data: f64,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Dead {
    pub units: Vec<usize>,
}

impl Model {
    /// Compares samples with data, and with the training rows if they are given as well.
    pub(crate) fn diagnose(
        &self,
        [samples, data]: [&Rows; 2],
        training: Option<&Rows>,
        seed: u64,
        observer: &dyn Observer,
    ) -> Result<Diagnostics> {
        let isa = isa()?;
        let key = Key::new(seed).named("diagnose");
        let fitted = &self.for_drawing();
        let table = self.check_table([samples, data], training, key);
        let copies = training
            .map(|all| [samples, &draw_rows(data, 2 * MOST, key)].map(|rows| diagnose::share_of_copies(rows, all)));
        let [samples, data] = [samples, data].map(|rows| self.cells(rows));
        let [samples, data] = [&*samples, &*data];
        let training = training.map(|rows| self.cells(rows));
        let training = training.as_deref();
        let drawn = draw_rows(data, 2 * MOST, key);
        let trained = training.map(|rows| draw_rows(rows, MOST, key.named("training")));
        let size = (drawn.len() / 2).min(samples.len()).min(trained.as_ref().map_or(MOST, Rows::len));
        if size < FEWEST {
            return Ok(Diagnostics::default());
        }
        let some = |rows: &Rows, first: usize| rows.select(&Vec::from_iter(first..first + size));
        let space = Space::new(fitted.base(), isa);
        let first = some(&drawn, 0);
        let second = some(&drawn, size);
        // The samples get the other half's missing cells, so that both sets are measured alike.
        let sets = [(&first, &first), (&some(samples, 0), &second), (&second, &second)];
        let [real, made, other] = [0, 1, 2].map(|set| space.points(sets[set].0, sets[set].1, key.with(set as u64)));

        let moments = [&real, &made, &other].map(|points| diagnose::moments(points, &space.columns(), isa));
        let moments = |order: usize| [0, 1, 2].map(|set| moments[set][order].clone());
        // The axes are fitted to both halves, because a set varies more along axes that were fitted to it alone.
        let axes = Axes::of(&space.points(&drawn, &drawn, key.named("axes")), isa, key);
        let accuracy =
            Beside { samples: adversarial_accuracy(&real, &made, isa), data: adversarial_accuracy(&real, &other, isa) };
        let privacy = copies.zip(trained).map(|([copies, copies_in_data], trained)| {
            let trained = space.points(&some(&trained, 0), &trained, key.named("training"));
            let training_aats = adversarial_accuracy(&trained, &made, isa).aats;

            privacy(
                Privacy { loss: accuracy.samples.aats - training_aats, training_aats, copies, copies_in_data },
                size,
            )
        });
        let mut found = Diagnostics {
            rows: size,
            means: moments_check("means", moments(0), size),
            covariances: moments_check("covariances", moments(1), size),
            pca: overlay([&real, &made, &other].map(|points| axes.project(points)), size),
            neighbours: Some(neighbours(
                accuracy,
                size,
                training.is_some() || self.record.as_ref().is_some_and(|record| record.data == fingerprint(data)),
            )),
            privacy,
            ..table
        };
        if let Some(machine) = fitted.pairwise() {
            let most = (WORK / (256 * machine.sweep_cost())).clamp(64, 8192);
            found.mixing_time = Some(mixing_time(diagnose::autocorrelations(
                machine,
                samples,
                &space,
                &axes,
                most,
                key,
                Run::new(observer)?,
            )?));
        }
        if let Some(hidden) = fitted.hidden_layers().last().filter(|hidden| hidden.units.per_column() == 1) {
            let mut options = InferOptions::default();
            options.sweeps = Some(20);
            options.chains = Some(1);
            options.seed = seed;
            let units = diagnose::dead_units(&self.fitted.hidden_means(&drawn, None, &options, Run::new(observer)?)?);
            found.dead_units =
                Some(dead(units, hidden.size(), self.fitted.shallow().is_some_and(Machine::is_gaussian)));
        }
        Ok(found)
    }
}

fn mixing_time(curve: Vec<(usize, f64)>) -> Check<MixingTime> {
    let (last, left) = curve[curve.len() - 1];
    let sweeps = (left < (-1.0_f64).exp()).then_some(last);
    let remedy = "so never judge the model by a short Gibbs run. The default sampler does not depend on it.";
    let explanation = match sweeps {
        Some(..=1024) => format!(
            "A plain Gibbs chain forgets its start in about {last} sweeps, so any sampler will do, given several times as many."
        ),
        Some(_) => format!("A plain Gibbs chain takes about {last} sweeps to forget its start, {remedy}"),
        None => format!("A plain Gibbs chain still remembers its start after {last} sweeps, {remedy}"),
    };
    Check { ok: sweeps.is_some_and(|sweeps| sweeps <= 1024), explanation, figures: MixingTime { sweeps, curve } }
}

fn moments_check(name: &str, [real, made, other]: [Vec<f64>; 3], size: usize) -> Option<Check<Moments>> {
    let data = Fit::of(&[real.clone(), other])?;
    let values = [real, made];
    let samples = Fit::of(&values)?;
    // The error of a few figures is itself uncertain, and so is that of figures which vary together.
    let ok = samples.rms_error <= data.rms_error * (2.0 + 6.0 / (values[0].len().min(size) as f64).sqrt());
    let verdict = match ok {
        true => "so they match about as well as so many rows can show.",
        false if samples.slope < 0.8 * data.slope => {
            "so the samples' are too weak: try more --epochs or a weaker penalty."
        }
        false => "so the samples are off: try more --epochs or more --hidden units.",
    };
    let explanation = format!(
        "The samples' {name} follow the data's with Pearson {:.3} and an error of {:.2e}, where two halves of the data have \
         {:.3} and {:.2e}, {verdict}",
        samples.pearson, samples.rms_error, data.pearson, data.rms_error
    );
    Some(Check { ok, explanation, figures: Moments { fit: Beside { samples, data }, values } })
}

fn overlay([real, made, other]: [Vec<Vec<f64>>; 3], size: usize) -> Option<Check<Overlay>> {
    let share_gap = largest_share_gap(&real, &made);
    let share_gap_in_data = largest_share_gap(&real, &other);
    // Sets from one distribution exceed this distance, on any of four axes, once in a hundred times.
    let chance = 1.83 * (2.0 / size as f64).sqrt();
    let verdict = match share_gap <= chance {
        true => "so no cluster is seen to be missing or to have the wrong share.",
        false => "so some region has the wrong share: try more --hidden units or more --epochs.",
    };
    let explanation = format!(
        "Across the leading principal components, the shares of samples and of data on one side of a cut differ by up to \
         {:.1} points, where chance allows {:.1}, {verdict}",
        100.0 * share_gap,
        100.0 * chance
    );
    let has_axes = !real.is_empty();
    let figures = Overlay { share_gap, share_gap_in_data, places: [real, made] };
    has_axes.then_some(Check { ok: share_gap <= chance, explanation, figures })
}

/// How far from its ideal an accuracy may be: 0.05, and two and a half standard errors.
fn allowance(size: usize) -> f64 {
    0.05 + 1.25 / (size as f64).sqrt()
}

fn neighbours(figures: Beside<Accuracy>, size: usize, sees_training: bool) -> Check<Beside<Accuracy>> {
    let Accuracy { aats, truth, synthetic } = figures.samples;
    let (ok, verdict) = match aats - 0.5 {
        off if off < -allowance(size) => (
            false,
            "samples lie too close to these rows, as copies would. Try more --weight-decay, fewer --hidden units, or --valid",
        ),
        off if off > allowance(size) => (false, "samples can be told from data. Try more --hidden units or --epochs"),
        _ if (truth - synthetic).abs() > 4.0 * allowance(size) => {
            (false, "the two parts cancel, as one set is more spread out than the other. Try more --epochs")
        }
        _ => (true, "nearest neighbours cannot tell samples from data"),
    };
    let copying =
        if sees_training { "" } else { " Copying shows only against the training rows, which --train gives." };
    let explanation = format!(
        "A row's nearest neighbour is of its own kind {aats:.2} of the time (AATS; {truth:.2} for data and {synthetic:.2} for \
         samples), and 0.5 is ideal: {verdict}.{copying}"
    );
    Check { figures, ok, explanation }
}

fn privacy(figures: Privacy, size: usize) -> Check<Privacy> {
    let Privacy { loss, copies, copies_in_data, .. } = figures;
    let ok = loss <= allowance(size) && copies <= copies_in_data + allowance(size);
    let verdict = match ok {
        true => "That is no sign of copying, though no guarantee of privacy either.",
        false => "The samples give training rows away: try more --weight-decay, fewer --hidden units, or --valid.",
    };
    let explanation = format!(
        "The privacy loss is {loss:.2}, where 0 is ideal and copying gives about 0.5. {:.1}% of the samples are training rows, \
         as are {:.1}% of the data's. {verdict}",
        100.0 * copies,
        100.0 * copies_in_data
    );
    Check { figures, ok, explanation }
}

/// Factor analysis lets the factors that it does not need fade away.
fn dead(units: Vec<usize>, all: usize, are_factors: bool) -> Check<Dead> {
    let ok = are_factors || 10 * units.len() <= all;
    let explanation = match units.len() {
        0 => format!("All {all} hidden units respond to the data."),
        count if are_factors => {
            format!("The data supports {} of the {all} factors, and the others have faded away.", all - count)
        }
        count if ok => format!("{count} of the {all} hidden units hardly differ from row to row, too few to matter."),
        count => format!(
            "{count} of the {all} hidden units hardly differ from row to row, and so do nothing: fewer --hidden units would \
             do as well, and less --weight-decay or more --epochs may put them to use."
        ),
    };
    Check { figures: Dead { units }, ok, explanation }
}

impl Diagnostics {
    /// Each check's name, whether it passed, and its explanation.
    pub(crate) fn lines(&self) -> Vec<(&'static str, bool, &str)> {
        fn line<'a, T>(name: &'static str, check: &'a Option<Check<T>>) -> Option<(&'static str, bool, &'a str)> {
            check.as_ref().map(|check| (name, check.ok, check.explanation.as_str()))
        }
        let lines = [
            line("detection", &self.detection),
            line("pairs", &self.pairs),
            line("distances", &self.nearest_rows),
            line("mixing time", &self.mixing_time),
            line("means", &self.means),
            line("covariances", &self.covariances),
            line("clusters", &self.pca),
            line("neighbours", &self.neighbours),
            line("privacy", &self.privacy),
            line("dead units", &self.dead_units),
        ];
        lines.into_iter().flatten().collect()
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let lines = self.lines().into_iter().map(|(name, _, explanation)| format!("{name:<11} {explanation}"));
        match self.rows {
            0 => write!(f, "Samples are not compared with fewer than {} rows of data.", 2 * FEWEST),
            _ => f.write_str(&lines.collect::<Vec<_>>().join("\n")),
        }
    }
}
