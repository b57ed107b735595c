//! Runs long work on threads of its own. The calling thread releases the GIL, passes on progress and watches for
//! Ctrl-C.

use harmonium::{Cluster, Device, ErrorKind, Observer, Progress};
use pyo3::exceptions::{PyFloatingPointError, PyKeyboardInterrupt, PyOSError, PyValueError};
use pyo3::prelude::*;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub fn raised(error: harmonium::Error) -> PyErr {
    let message = error.to_string();
    match error.kind() {
        ErrorKind::Output => PyOSError::new_err(message),
        ErrorKind::Diverged => PyFloatingPointError::new_err(message),
        ErrorKind::Interrupted => PyKeyboardInterrupt::new_err(message),
        _ => PyValueError::new_err(message),
    }
}

/// The progress and notes that the work has reported since the calling thread last looked.
#[derive(Default)]
struct Mailbox {
    progress: Mutex<Option<Progress>>,
    notes: Mutex<Vec<String>>,
    stop: AtomicBool,
}

impl Observer for Mailbox {
    fn progress(&self, progress: Progress) {
        *self.progress.lock().expect("no holder panics") = Some(progress);
    }

    fn note(&self, note: &str) {
        self.notes.lock().expect("no holder panics").push(note.into());
    }

    fn interrupted(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }
}

/// The threads, seed and listener of one call. Its pool is its own, so a forked process never waits for threads that it lacks.
#[pyclass(frozen, module = "harmonium._native")]
pub struct Job {
    pool: rayon::ThreadPool,
    pub seed: u64,
    pub device: Device,
    pub cluster: Cluster,
    listener: Py<PyAny>,
    /// The exception that interrupted the work, kept until its partial result has been stored.
    interruption: Mutex<Option<PyErr>>,
}

#[pymethods]
impl Job {
    #[new]
    fn new(jobs: isize, seed: u64, listener: Py<PyAny>, device: &str, world: Option<&Bound<PyAny>>) -> PyResult<Job> {
        let device = device.parse().map_err(PyValueError::new_err)?;
        let (cluster, share) = world.map(crate::ranks::join).transpose()?.unwrap_or_default();
        let device = harmonium::device(device, &cluster).map_err(raised)?;
        // As in scikit-learn, −1 is all that there are, −2 is one fewer, and so on.
        let all_but = |_| harmonium_cli::threads::available(share).saturating_add_signed(jobs + 1).max(1);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(usize::try_from(jobs).unwrap_or_else(all_but)).build();
        let pool = pool.map_err(|error| PyOSError::new_err(error.to_string()))?;
        Ok(Job { pool, seed, device, cluster, listener, interruption: Mutex::default() })
    }

    /// Raises the exception that interrupted the work, if any. Python calls this once it has stored the result.
    fn finish(&self) -> PyResult<()> {
        self.interruption.lock().expect("no holder panics").take().map_or(Ok(()), Err)
    }
}

impl Job {
    fn deliver(&self, py: Python, mail: &Mailbox) -> PyResult<()> {
        let notes = std::mem::take(&mut *mail.notes.lock().expect("no holder panics"));
        let progress = mail.progress.lock().expect("no holder panics").take();
        notes.into_iter().try_for_each(|note| self.listener.call_method1(py, "note", (note,)).map(drop))?;
        if let Some(Progress { stage, done, total, measure, monitor, .. }) = progress {
            self.listener.call_method1(py, "progress", (stage, done, total, measure, monitor))?;
        }
        py.check_signals()
    }

    pub fn run<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&dyn Observer) -> harmonium::Result<T> + Send,
    ) -> PyResult<T> {
        self.run_with_listener(py, |observer| work(&*observer))
    }

    /// The same for work that keeps its observer in its options.
    pub fn run_with_listener<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(Arc<dyn Observer + Send>) -> harmonium::Result<T> + Send,
    ) -> PyResult<T> {
        self.finish()?;
        let mail = &Arc::<Mailbox>::default();
        let (sender, receiver) = channel();
        let mut interruption = None;
        let mut look = |py: Python| {
            if let Err(error) = self.deliver(py, mail) {
                mail.stop.store(true, Ordering::Relaxed);
                interruption.get_or_insert(error);
            }
        };
        let wait = &mut look;
        let result = py.detach(move || {
            self.pool.in_place_scope(|scope| {
                scope.spawn(move |_| drop(sender.send(work(mail.clone()))));
                loop {
                    match receiver.recv_timeout(Duration::from_millis(50)) {
                        Err(RecvTimeoutError::Timeout) => Python::attach(&mut *wait),
                        result => return result.ok(),
                    }
                }
            })
        });
        look(py);
        match (result.expect("the scope passes a panic on"), interruption) {
            (Ok(value), interruption) => {
                *self.interruption.lock().expect("no holder panics") = interruption;
                Ok(value)
            }
            (Err(error), interruption) => Err(interruption.unwrap_or_else(|| raised(error))),
        }
    }
}
