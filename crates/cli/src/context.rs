//! What every command has to hand: the seed, the terminal, where it computes, and the care of its files.

use crate::inputs::Inputs;
use crate::terminal::Terminal;
use anyhow::Result;
use harmonium::{Cluster, Data, Device, Model, Observer, Progress, ReadOptions};
use harmonium_core::base::Silent;
use harmonium_data::{Claim, Listener, check_not_input, check_writable};
use serde::Serialize;
use serde_json::{Value, json};
use std::fmt::Display;
use std::path::Path;
use std::sync::{Arc, Mutex};

pub struct Context {
    pub seed: u64,
    pub terminal: Terminal,
    pub device: Device,
    pub cluster: Cluster,
    pub claims: Mutex<Vec<Claim>>,
}

impl Context {
    /// An output, unless it is another rank's to write.
    pub fn own<'a>(&self, output: &'a Path) -> Option<&'a Path> {
        self.cluster.leads().then_some(output)
    }

    /// [`check_output`], after which no other run can write it.
    pub fn claim<'a>(&self, output: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
        check_output(output, inputs)?;
        self.claims.lock().expect("no holder panics").push(Claim::new(output).map_err(harmonium::Error::from)?);
        Ok(())
    }

    pub fn reading(&self, options: &ReadOptions) -> ReadOptions {
        let mut options = options.clone();
        options.seed = self.seed;
        options.listener = Listener(Arc::new(self.terminal.clone()));
        options
    }

    /// Reads data, for a model if there is one, and passes on the reader's notes.
    pub fn read(&self, model: Option<&Model>, arguments: &[String], options: &ReadOptions) -> Result<Data> {
        Ok(self.heard(self.read_quietly(model, arguments, options)?))
    }

    pub fn read_quietly(&self, model: Option<&Model>, arguments: &[String], options: &ReadOptions) -> Result<Data> {
        let options = &self.reading(options);
        Ok(match (Inputs::of(arguments)?, model) {
            (Inputs::One(name), None) => Data::read(name, options),
            (Inputs::One(name), Some(model)) => model.read(name, options),
            (Inputs::Named(all), None) => Data::read_inputs(&all, options),
            (Inputs::Named(all), Some(model)) => model.read_inputs(&all, options),
        }?)
    }

    /// The same for an option that may not have been given.
    pub fn read_any(&self, model: &Model, arguments: &[String], options: &ReadOptions) -> Result<Option<Data>> {
        (!arguments.is_empty()).then(|| self.read(Some(model), arguments, options)).transpose()
    }

    /// Calls `work` on each part of the data, with an observer to pass on.
    pub fn each_part(&self, data: &Data, mut work: impl FnMut(&Data, &dyn Observer) -> Result<()>) -> Result<()> {
        let mut done = 0;
        for part in data.parts() {
            let part = part?;
            if part.rows() == data.rows() {
                return work(&part, &self.terminal);
            }
            work(&part, &Silent(&self.terminal))?;
            done += part.rows() as u64;
            self.terminal.progress(Progress::new("rows", done, data.rows() as u64, None));
            anyhow::ensure!(!self.terminal.interrupted(), harmonium::Error::interrupted());
        }
        Ok(())
    }

    pub fn heard(&self, data: Data) -> Data {
        data.notes().iter().for_each(|note| self.terminal.note(note));
        data
    }

    pub fn load(&self, path: &Path) -> Result<Model> {
        let model = Model::load(path)?;
        if !model.is_finished() {
            self.terminal.note(&format!("The training of {} was stopped before its end.", path.display()));
        }
        Ok(model)
    }
}

/// Refuses, before any work, an output that cannot be written or that is one of the inputs.
pub fn check_output<'a>(output: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    check_not_input(output, inputs).map_err(harmonium::Error::from)?;
    Ok(check_writable(output).map_err(harmonium::Error::from)?)
}

/// A command's result, in both forms.
pub struct Outcome {
    pub text: String,
    pub json: Value,
    /// False if Ctrl-C cut the work short.
    pub finished: bool,
}

impl Outcome {
    pub fn of(result: &(impl Display + Serialize)) -> Outcome {
        Outcome { text: result.to_string(), json: json!(result), finished: true }
    }

    /// For a command whose result is a file with this many rows.
    pub fn wrote(rows: usize, what: &str, output: &Path) -> Outcome {
        let text = format!("Wrote {rows} {what} to {}", output.display());
        Outcome { text, json: json!({"rows": rows}), finished: true }.with_output(output)
    }

    pub fn with_output(mut self, output: &Path) -> Outcome {
        self.json["output"] = output.to_string_lossy().into();
        self
    }
}
