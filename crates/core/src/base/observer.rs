//! Progress and cancellation for long work.

use super::{Error, Result};
use std::ops::Range;
use std::time::{Duration, Instant};

/// How far a stage of the work has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// A few words, such as "training" or "AIS".
    pub stage: &'static str,
    pub done: u64,
    pub total: u64,
    /// In training, the latest rough measure of the held-out rows.
    pub monitor: Option<f64>,
    /// The name of that measure: "log-likelihood" (in nats per row), "squared error" or "Brier score".
    pub measure: &'static str,
    /// In training, the stage of the run, counted from 1, and the number of stages.
    pub part: (usize, usize),
}

impl Progress {
    #[doc(hidden)]
    pub fn new(stage: &'static str, done: u64, total: u64, monitor: Option<f64>) -> Progress {
        Progress { stage, done, total, monitor, measure: "log-likelihood", part: (1, 1) }
    }
}

/// Receives the progress of long work several times a second. `()` is the observer that ignores everything.
pub trait Observer: Sync {
    fn progress(&self, _progress: Progress) {}

    /// A sentence for the user: an assumption that was made, or a warning.
    fn note(&self, _note: &str) {}

    /// Return true to stop the work.
    fn interrupted(&self) -> bool {
        false
    }
}

impl Observer for () {}

/// An observer that drops progress and notes and passes on interruptions, for work that is a small part of a stage.
pub struct Silent<'a>(pub &'a dyn Observer);

impl Observer for Silent<'_> {
    fn interrupted(&self) -> bool {
        self.0.interrupted()
    }
}

/// Reports a stage's progress as that of one part of a larger whole.
pub(crate) struct PartOf<'a> {
    pub observer: &'a dyn Observer,
    pub part: Range<usize>,
    pub whole: usize,
}

impl Observer for PartOf<'_> {
    fn progress(&self, progress: Progress) {
        let done = self.part.start as u64 * progress.total + self.part.len() as u64 * progress.done;
        self.observer.progress(Progress { done, total: self.whole as u64 * progress.total, ..progress });
    }

    fn interrupted(&self) -> bool {
        self.observer.interrupted()
    }
}

/// Covers `0..total` in rounds of about a tenth of a second, reporting after each. The result of `work` must not depend
/// on where the rounds begin.
pub fn in_rounds(
    observer: &dyn Observer,
    stage: &'static str,
    total: usize,
    work: impl FnMut(Range<usize>),
) -> Result<()> {
    in_rounds_of(1, observer, stage, total, work)
}

/// The same for rounds that begin only at multiples of `size`.
pub(crate) fn in_rounds_of(
    mut size: usize,
    observer: &dyn Observer,
    stage: &'static str,
    total: usize,
    mut work: impl FnMut(Range<usize>),
) -> Result<()> {
    let mut done = 0;
    while done < total {
        if observer.interrupted() {
            return Err(Error::Interrupted);
        }
        let start = Instant::now();
        let end = total.min(done + size);
        work(done..end);
        done = end;
        if start.elapsed() < Duration::from_millis(70) {
            size *= 2;
        }
        observer.progress(Progress::new(stage, done as u64, total as u64, None));
    }
    Ok(())
}
