//! Progress and notes on standard error, and Ctrl-C.

use harmonium::{Observer, Progress};
use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use std::collections::HashSet;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// In a log file, where a bar cannot be redrawn, progress is a line this often.
const LOG_WAIT: Duration = Duration::from_secs(10);

/// The stage whose progress is being shown.
struct Stage {
    name: &'static str,
    bar: ProgressBar,
    /// The time of its first report, and the work that was done by then.
    start: (Instant, u64),
    logged: Instant,
}

#[derive(Clone)]
pub struct Terminal {
    quiet: bool,
    interrupted: Arc<AtomicBool>,
    stage: Arc<Mutex<Option<Stage>>>,
    said: Arc<Mutex<HashSet<String>>>,
}

impl Terminal {
    /// Takes over Ctrl-C and SIGTERM: the first signal asks the work to stop, and a second ends the program. SIGHUP is
    /// left as it is, so that `nohup` protects a run.
    pub fn new(quiet: bool) -> anyhow::Result<Terminal> {
        let interrupted = Arc::<AtomicBool>::default();
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_shutdown(signal, crate::INTERRUPTED.into(), Arc::clone(&interrupted))?;
            flag::register(signal, Arc::clone(&interrupted))?;
        }
        Ok(Terminal { quiet, interrupted, stage: Arc::default(), said: Arc::default() })
    }

    pub fn clear(&self) {
        if let Some(stage) = self.stage.lock().expect("no holder panics").take() {
            stage.bar.finish_and_clear();
        }
    }
}

impl Observer for Terminal {
    fn progress(&self, progress: Progress) {
        if self.quiet {
            return;
        }
        let mut shown = self.stage.lock().expect("no holder panics");
        shown.take_if(|stage| stage.name != progress.stage || stage.bar.position() > progress.done);
        let stage = shown.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{prefix:<9} {bar:24} {percent:>3}%  {wide_msg}");
            let bar = ProgressBar::new(progress.total).with_style(style.expect("the template is valid"));
            let now = Instant::now();
            Stage {
                name: progress.stage,
                bar: bar.with_prefix(progress.stage),
                start: (now, progress.done),
                logged: now,
            }
        });
        let mut parts = Vec::new();
        if progress.done > stage.start.1 {
            let share = progress.total.saturating_sub(progress.done) as f64 / (progress.done - stage.start.1) as f64;
            let left = Duration::try_from_secs_f64(stage.start.0.elapsed().as_secs_f64() * share);
            parts.extend(left.map(|left| format!("{} left", HumanDuration(left))));
        }
        parts.extend((progress.part.1 > 1).then(|| format!("stage {} of {}", progress.part.0, progress.part.1)));
        let digits = if progress.monitor.is_some_and(|value| value.abs() < 1.0) { 4 } else { 2 };
        parts.extend(progress.monitor.map(|value| format!("held-out {} about {value:.digits$}", progress.measure)));
        let message = parts.join(", ");
        if stage.bar.is_hidden() && stage.logged.elapsed() >= LOG_WAIT {
            writeln!(io::stderr(), "{} {}%: {message}", stage.name, 100 * progress.done / progress.total.max(1)).ok();
            stage.logged = Instant::now();
        }
        stage.bar.set_message(message);
        stage.bar.set_position(progress.done);
    }

    fn note(&self, note: &str) {
        if self.quiet || !self.said.lock().expect("no holder panics").insert(note.into()) {
            return;
        }
        let say = || drop(writeln!(io::stderr(), "note: {note}"));
        match &*self.stage.lock().expect("no holder panics") {
            Some(stage) => stage.bar.suspend(say),
            None => say(),
        }
    }

    fn interrupted(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }
}
