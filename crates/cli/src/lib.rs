//! Internal to `harmonium`: arguments become calls, and results become text or JSON.

mod commands;
mod config;
mod context;
mod download;
mod inputs;
mod run;
mod terminal;

use clap::{Args, Parser, ValueEnum};
use commands::Command;
use context::Context;
use harmonium::ErrorKind;
use std::ffi::OsString;
use std::io::{self, Write};

/// Boltzmann machines: fast training, and likelihoods estimated from both sides
#[derive(Parser)]
#[command(name = "harmonium", version, max_term_width = 110, after_help = "Start with: harmonium demo")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Args)]
#[command(next_help_heading = "Everywhere")]
struct Global {
    /// Seed of all random numbers
    #[arg(long, global = true, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Threads, which do not change any result [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Where to compute
    #[arg(long, global = true, default_value = "cpu", ignore_case = true)]
    device: Device,
    /// Print the result as one JSON object
    #[arg(long, global = true)]
    json: bool,
    /// Show no progress and no notes
    #[arg(long, short, global = true)]
    quiet: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Device {
    Cpu,
    Gpu,
}

/// Arguments that are wrong in themselves.
#[derive(Debug)]
struct Misuse(String);

impl std::fmt::Display for Misuse {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Misuse {}

/// The user pressed Ctrl-C, and has been told what was kept.
const INTERRUPTED: u8 = 130;

/// Runs a command line, the program's name included, and returns its exit status.
pub fn run(arguments: Vec<OsString>) -> u8 {
    let error = match execute(arguments) {
        Ok(status) => return status,
        Err(error) => error,
    };
    if let Some(error) = error.downcast_ref::<clap::Error>() {
        error.print().ok();
        return if error.use_stderr() { 2 } else { 0 };
    }
    writeln!(io::stderr(), "error: {error:#}").ok();
    match error.downcast_ref::<harmonium::Error>().map(harmonium::Error::kind) {
        Some(ErrorKind::Options) => 2,
        Some(ErrorKind::Interrupted) => INTERRUPTED,
        _ if error.is::<Misuse>() => 2,
        _ => 1,
    }
}

fn execute(arguments: Vec<OsString>) -> anyhow::Result<u8> {
    let Cli { command, global } = config::parse(arguments)?;
    anyhow::ensure!(global.device == Device::Cpu, "this version has no GPU back end; use --device cpu");
    let pool = rayon::ThreadPoolBuilder::new().num_threads(global.threads.unwrap_or(0).into()).build()?;
    let context = Context::new(global.seed, global.quiet)?;
    let outcome = pool.install(|| command.run(&context));
    context.terminal.clear();
    let outcome = outcome?;
    let text = if global.json { outcome.json.to_string() } else { outcome.text };
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(if outcome.finished { 0 } else { INTERRUPTED }),
    }
}
