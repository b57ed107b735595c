//! Threads for a long series of short parallel steps.
//!
//! A training update takes a fraction of a millisecond. A work-stealing pool would spend as long again on waking its
//! threads, and on moving weights between their caches. Here a member always gets the same share of the work, and waits
//! for the next step by spinning.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// A member with nothing to do for this long goes to sleep.
const PATIENCE: Duration = Duration::from_millis(1);

/// The work of one step, given a member's number. It does not unwind.
type Job<'a> = &'a (dyn Fn(usize) + Sync);

#[derive(Default)]
struct Shared {
    /// `None` at a new step ends the members.
    job: Mutex<Option<Job<'static>>>,
    step: AtomicUsize,
    /// The members that have yet to finish this step, apart from the caller.
    working: AtomicUsize,
}

/// The calling thread, and others that serve it.
pub struct Crew {
    shared: Arc<Shared>,
    others: Vec<JoinHandle<()>>,
    one_step_at_a_time: Mutex<()>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Spins, giving way to other programs, and calls `rest` in place of that once patience has run out.
fn wait_until(ready: impl Fn() -> bool, rest: fn()) {
    let start = Instant::now();
    while !(0..50).inspect(|_| std::hint::spin_loop()).any(|_| ready()) {
        if start.elapsed() < PATIENCE { thread::yield_now() } else { rest() }
    }
}

impl Crew {
    /// It is smaller than `size` if the system refuses threads.
    pub fn new(size: usize) -> Crew {
        let shared = Arc::<Shared>::default();
        let spawn = |member: usize| {
            let shared = Arc::clone(&shared);
            let serve = move || {
                for step in 1.. {
                    wait_until(|| shared.step.load(Ordering::Acquire) == step, thread::park);
                    let Some(job) = *lock(&shared.job) else { return };
                    job(member);
                    shared.working.fetch_sub(1, Ordering::Release);
                }
            };
            thread::Builder::new().spawn(serve).ok()
        };
        Crew { others: (1..size).map_while(spawn).collect(), shared, one_step_at_a_time: Mutex::new(()) }
    }

    pub fn size(&self) -> usize {
        self.others.len() + 1
    }

    fn start(&self, job: Option<Job<'static>>) {
        *lock(&self.shared.job) = job;
        self.shared.working.store(self.others.len(), Ordering::Relaxed);
        self.shared.step.fetch_add(1, Ordering::Release);
        self.others.iter().for_each(|other| other.thread().unpark());
    }

    /// Gives each member an even run of the items, in order, and returns the result of each run.
    pub fn share<T: Send, R: Send>(&self, mut items: Vec<T>, work: impl Fn(Vec<T>) -> R + Sync) -> Vec<R> {
        let (count, size) = (items.len(), self.size());
        let mut runs: Vec<_> = (0..size).rev().map(|k| Mutex::new((items.split_off(k * count / size), None))).collect();
        runs.reverse();
        let job = |member: usize| {
            let (run, result) = &mut *lock(&runs[member]);
            *result = Some(catch_unwind(AssertUnwindSafe(|| work(std::mem::take(run)))));
        };
        {
            let _step = lock(&self.one_step_at_a_time);
            // SAFETY: members use the job only until they count themselves done, and nothing between here and the end of
            // the wait for that can unwind.
            self.start(Some(unsafe { std::mem::transmute::<Job<'_>, Job<'static>>(&job) }));
            job(0);
            let nap = || thread::sleep(PATIENCE / 10);
            wait_until(|| self.shared.working.load(Ordering::Acquire) == 0, nap);
            *lock(&self.shared.job) = None;
        }
        let results = runs.iter().filter_map(|run| lock(run).1.take());
        results.map(|result| result.unwrap_or_else(|panic| resume_unwind(panic))).collect()
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.start(None);
        self.others.drain(..).for_each(|other| drop(other.join()));
    }
}
