//! Runs the real binary.

use harmonium_data::arrays::{Array, write_named};
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Output};

/// A temporary folder in which commands run.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn with(name: &str, lines: impl IntoIterator<Item = String>) -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        folder.write(name, &lines.into_iter().map(|line| line + "\n").collect::<String>());
        folder
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.0.path().join(name), text).unwrap();
    }

    /// Writes arrays that are given by name, shape and values, and returns them.
    pub fn write_arrays(&self, name: &str, arrays: [(&str, Vec<usize>, Vec<f32>); 3]) -> BTreeMap<String, Array> {
        let arrays = arrays.map(|(name, shape, values)| (name.to_string(), Array { shape, values })).into();
        write_named(&self.path().join(name), &arrays).unwrap();
        arrays
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.0.path().join(name)).unwrap()
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.path().join(name).exists()
    }

    /// A table's cells, without its header.
    pub fn cells(&self, name: &str) -> Vec<Vec<String>> {
        self.read(name).lines().skip(1).map(|line| line.split(',').map(String::from).collect()).collect()
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn command(&self, command: &str) -> Command {
        let mut binary = Command::new(env!("CARGO_BIN_EXE_harmonium"));
        binary.args(command.split_whitespace()).current_dir(self.0.path());
        binary
    }

    pub fn output(&self, command: &str) -> Output {
        self.command(command).output().unwrap()
    }

    /// What a command that succeeds says on standard error.
    pub fn notes(&self, command: &str) -> String {
        let output = self.output(command);
        let notes = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{command}: {notes}");
        notes
    }

    /// The mean log-likelihood that `evaluate` gives by one method.
    pub fn score(&self, arguments: &str, method: &str) -> f64 {
        self.json(&format!("evaluate {arguments} --method {method}"))["log_likelihood"][method]["value"]
            .as_f64()
            .unwrap()
    }

    /// Checks that a model comes back from `export` and `import` with the same features of some data.
    #[track_caller]
    pub fn assert_travels(&self, model: &str, data: &str) {
        self.run(&format!("export {model} -o weights.npz"));
        self.run("import weights.npz -o imported");
        let [before, after] = [model, "imported"].map(|name| {
            self.run(&format!("encode {name} {data} -o features.npy"));
            self.bytes("features.npy")
        });
        assert!(before == after, "the imported model has other features");
    }

    pub fn run(&self, command: &str) -> String {
        let output = self.output(command);
        assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn json(&self, command: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{command} --json"))).unwrap()
    }

    pub fn refuses(&self, command: &str, status: i32, cause: &str) {
        let output = self.output(command);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(status) && message.contains(cause), "{command}: {message}");
    }
}

/// Checks that an estimate lies within four of its standard errors of the truth. The error must be below `largest_error`,
/// since a vague estimate would agree with anything.
#[track_caller]
pub fn assert_estimates(estimate: &Value, truth: f64, largest_error: f64) {
    let [value, error] = ["value", "error"].map(|field| estimate[field].as_f64().unwrap());
    assert!(error < largest_error && (value - truth).abs() < 4.0 * error, "{estimate} for {truth}");
}

/// A fixed number from 0 to 1 for each row and column.
pub fn uniform(row: usize, column: usize) -> f64 {
    // The first draws of neighbouring seeds are correlated.
    fastrand::Rng::with_seed((row << 20 | column) as u64).fork().f64()
}

/// Rows of bits, each a noisy copy of one of three patterns.
pub fn patterns(rows: std::ops::Range<usize>, columns: usize) -> impl Iterator<Item = String> {
    let bit =
        |row: usize, column: usize| if (column % 3 == row % 3) != (uniform(row, column) < 0.05) { "1" } else { "0" };
    rows.map(move |row| (0..columns).map(|column| bit(row, column)).collect::<Vec<_>>().join(","))
}

/// 300 rows of real numbers, from three groups in turn, which lie so far apart that no Gibbs chain passes between them.
pub fn far_groups() -> impl Iterator<Item = String> {
    let cell = |row: usize, at: usize| format!("{:.2}", uniform(row, at) + if at % 3 == row % 3 { 4.0 } else { 0.0 });
    (0..300).map(move |row| Vec::from_iter((0..30).map(|at| cell(row, at))).join(","))
}
