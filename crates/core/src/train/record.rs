//! How a model was made, as its file keeps it.

use super::{Objective, Point, Reads, Settings, Stage, TrainingData};
use crate::mcmc::temper::Ladder;
use crate::models::Family;
use crate::rows::split::fingerprint;
use harmonium_kernels::Key;
use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// Those of the last stage.
    pub settings: Settings,
    /// Those of any stages before it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pretraining: Vec<Settings>,
    /// The training data's fingerprint.
    pub data: String,
    /// That of the validation rows, the labels and the starting model.
    pub other_inputs: String,
    pub rows: usize,
    pub held_out_rows: usize,
    /// The stage that the run has reached, counted from 0, and the updates made in it.
    pub stage: usize,
    pub updates: u64,
    pub finished: bool,
    /// The update that the model is from: the last, unless validation rows chose an earlier one.
    pub kept: u64,
    pub ladder: Option<Ladder>,
    pub curve: Vec<Point>,
}

pub fn other_inputs(training_data: TrainingData) -> String {
    let key = Key::new(0).named(&training_data.valid.map(fingerprint).unwrap_or_default());
    let key =
        training_data.init.into_iter().chain(training_data.first_layer).fold(key, |key, model| model.mixed_into(key));
    let labels = training_data.labels.iter().flat_map(|labels| labels.of_rows.iter().chain(labels.of_valid));
    let key = labels.fold(key, |key, label| key.with(label.map_or(u64::MAX, u64::from)));
    let sets = training_data.labels.iter().flat_map(|labels| labels.several).flatten().flat_map(|sets| sets.cells());
    let key = sets.fold(key, |key, cell| key.with(cell as u64));
    let key = training_data
        .paged
        .iter()
        .fold(key, |key, paged| key.with(paged.pages.rows() as u64).with(paged.window as u64));
    format!("{:016x}", key.below(usize::MAX))
}

impl Record {
    pub fn stages(&self) -> impl DoubleEndedIterator<Item = &Settings> {
        self.pretraining.iter().chain([&self.settings])
    }

    /// The last stage's point of the curve that is nearest to the model.
    fn kept_point(&self) -> Option<&Point> {
        self.curve.iter().rfind(|point| point.stage == self.pretraining.len() && point.update <= self.kept)
    }

    /// The log-likelihood of the training rows at the start and at the end, if it fell by more than the curve's noise.
    pub fn setback(&self) -> Option<[f64; 2]> {
        let (settings, first, last) = (&self.settings, self.curve.first()?, self.kept_point()?);
        // A pathway's curve is of its own input alone.
        let comparable = settings.pathways.is_empty() || first.stage == last.stage;
        let noise = match settings.stage {
            Stage::Flat => 0.1,
            Stage::Joint { .. } | Stage::WakeSleep { .. } if comparable && settings.chains > 0 => 0.5,
            _ => return None,
        };
        let [start, end] = [first.training, last.training];
        (start - end > 1.0 + noise * start.abs()).then_some([start, end])
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Settings { model, sampler, sweeps, chains, batch, epochs, seed, .. } = self.settings;
        let Settings { optimizer, learning_rate, schedule, weight_decay, l1b, .. } = self.settings;
        let stopped = match self.stage < self.pretraining.len() {
            _ if self.finished => String::new(),
            true => format!(", not begun: stopped at update {} of stage {}", self.updates, self.stage + 1),
            false => format!(", stopped at update {}", self.updates),
        };
        for Settings { hidden, epochs, sampler, sweeps, reads, .. } in &self.pretraining {
            let whose = if let Reads::Input(name) = reads { format!(" of {name}") } else { String::new() };
            writeln!(
                f,
                "{:<11} layer {}{whose}, {epochs} epochs of {sampler} with {sweeps} sweeps",
                "pretraining",
                hidden.len()
            )?;
        }
        let stage = self.settings.stage;
        write!(
            f,
            "{:<11} {} rows",
            if matches!(stage, Stage::Classification { .. }) { "fine-tuning" } else { "training" },
            self.rows
        )?;
        match (model, self.settings.objective) {
            (Family::Independent, _) => write!(f, ", by their frequencies")?,
            (Family::Mixture, _) => write!(f, ", {epochs} epochs of EM, seed {seed}{stopped}")?,
            (_, objective) => {
                writeln!(f, ", {epochs} epochs in batches of {batch}, seed {seed}{stopped}")?;
                match objective {
                    Objective::Pseudo => writeln!(f, "{:<11} pseudo-likelihood", "objective")?,
                    _ if chains == 0 => {}
                    _ => writeln!(f, "{:<11} {sampler}, {chains} chains, {sweeps} sweeps", "sampler")?,
                }
                write!(f, "{:<11} {optimizer}, learning rate {learning_rate:.2e} ({schedule})", "optimizer")?;
                write!(f, ", weight decay {weight_decay:.1e}")?;
                if l1b > 0.0 {
                    write!(f, ", l1b {l1b}")?;
                }
            }
        }
        if let Some(ladder) = &self.ladder {
            write!(f, "\n{:<11} {ladder}", "ladder")?;
        }
        if self.kept < self.updates {
            let (kept, updates) = (self.kept, self.updates);
            write!(
                f,
                "\n{:<11} update {kept}, the best on the validation rows of the {updates} that were made",
                "kept"
            )?;
        }
        if let Some(Point { training, held_out: Some(held_out), .. }) = self.kept_point() {
            write!(f, "\n{:<11} ", "held out")?;
            match stage.measure() {
                "log-likelihood" => {
                    write!(f, "about {held_out:.2} nats per row on {} rows", self.held_out_rows)?;
                    write!(f, " (training rows {training:.2}); `evaluate` gives a figure to trust")?;
                }
                measure => {
                    write!(f, "{measure} {held_out:.4} on {} rows (training rows {training:.4})", self.held_out_rows)?
                }
            }
        }
        Ok(())
    }
}
