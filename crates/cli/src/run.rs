//! What `train` and `finetune` share: their files, and a run that can be stopped and resumed.

use crate::context::{Context, Outcome, check_output};
use crate::inputs::{Inputs, paths};
use harmonium::{Data, Model, Purpose, ReadOptions, Training, bindings};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Run {
    /// A file or folder, its format told by its name; FILE.npz:NAME picks an array. For several inputs, NAME=DATA each
    #[arg(required = true)]
    data: Vec<String>,
    /// The model file to write
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// The rows' classes: a file, a table's column, `folder` for each file's folder, or `label` for svmlight's own
    #[arg(long, value_name = "L")]
    pub labels: Option<String>,
    /// Rows that choose the best model, and stop a run that overfits; for several inputs, a --valid each [default: a few are held out]
    #[arg(long, value_name = "DATA")]
    valid: Vec<String>,
    /// Their labels, if --labels is a file
    #[arg(long, value_name = "L", requires_all = ["valid", "labels"])]
    valid_labels: Option<String>,
    /// Go on from the checkpoint, with its settings for the flags that are left out; after a finished run, do nothing
    #[arg(long)]
    resume: bool,
    /// A TOML file whose keys are these flags; flags that are given win
    #[arg(long, value_name = "FILE.toml")]
    config: Option<PathBuf>,
}

impl Run {
    pub fn check_output(&self, [model, edges]: [Option<&Path>; 2], reading: &ReadOptions) -> anyhow::Result<()> {
        let labels = self.labels.iter().chain(&self.valid_labels).map(Path::new);
        let others = [model, edges, self.config.as_deref(), reading.vocabulary.as_deref()];
        let inputs = paths(&self.data).chain(paths(&self.valid)).chain(labels).chain(others.into_iter().flatten());
        check_output(&self.output, inputs.clone())?;
        harmonium_data::check_model_output(&self.output).map_err(harmonium::Error::from)?;
        check_output(&self.output.with_added_extension("checkpoint"), inputs)
    }

    /// The training rows and any validation rows.
    pub fn read(
        &self,
        context: &Context,
        model: Option<&Model>,
        reading: &ReadOptions,
    ) -> anyhow::Result<(Data, Option<Data>)> {
        let mut reading = context.reading(reading);
        reading.labels.clone_from(&self.labels);
        let data = context.read_quietly(model, &self.data, &read_for(Purpose::Train, &reading))?;
        let earlier = self.resume.then(|| self.read_as_before(context, &data, &reading));
        let data = context.heard(earlier.flatten().unwrap_or(data));
        // A column serves both files, but a file of labels belongs to one.
        let is_column = |labels: &String| !harmonium_data::input_paths(labels)[0].is_file();
        reading.labels = self.valid_labels.clone().or(reading.labels.filter(is_column));
        let valid = match Inputs::of(&self.valid)? {
            Inputs::One(name) => data.read_like(name, &reading),
            Inputs::Named(all) if all.is_empty() => return Ok((data, None)),
            Inputs::Named(all) => data.read_inputs_like(&all, &reading),
        }?;
        Ok((data, Some(context.heard(valid))))
    }

    /// The data as the run that is resumed read it, where the present defaults read it in another way.
    fn read_as_before(&self, context: &Context, data: &Data, reading: &ReadOptions) -> Option<Data> {
        let earlier = bindings::earlier_run(&self.output).filter(|run| bindings::read_otherwise(run, data, reading))?;
        let read = |purpose| context.read_quietly(Some(&earlier), &self.data, &read_for(purpose, reading)).ok();
        [Purpose::Train, Purpose::Any]
            .into_iter()
            .filter_map(read)
            .find(|data| bindings::was_trained_on(&earlier, data))
    }

    pub fn finish<'a>(
        &'a self,
        context: &Context,
        training: Training<'a>,
        valid: Option<&'a Data>,
    ) -> anyhow::Result<Outcome> {
        let training = valid.into_iter().fold(training.save_to(&self.output), Training::valid);
        let model = if self.resume { training.resume() } else { training }.run(&context.terminal)?;
        let mut outcome = Outcome::of(&model.info()).with_output(&self.output);
        outcome.finished = model.is_finished();
        if outcome.finished {
            outcome.text += &format!("\nWrote {}", self.output.display());
        }
        Ok(outcome)
    }
}

fn read_for(purpose: Purpose, reading: &ReadOptions) -> ReadOptions {
    let mut reading = reading.clone();
    reading.purpose = purpose;
    reading
}
