//! The rows of each update.
//!
//! Each rank owns one stretch of the training rows, and takes its share of every batch from there. Rows in memory are
//! shuffled as a whole. Others are cut into blocks, and each window of the shuffled blocks is read, and shuffled within.

use super::Inputs;
use crate::Result;
use crate::rows::Rows;
use harmonium_kernels::Key;
use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

/// Rows that are read when they are needed.
pub trait Pages: Send + Sync {
    fn rows(&self) -> usize;

    /// How many separate stretches a window can have without being much slower to read.
    fn stretches(&self) -> usize;

    /// These rows, whose ranges ascend.
    fn read(&self, ranges: &[Range<usize>]) -> Result<Rows>;
}

/// All the rows, of which a run's own are only a sample.
#[derive(Clone, Copy)]
pub struct Paged<'a> {
    pub pages: &'a Arc<dyn Pages>,
    /// The number that each row of the sample has there. They ascend.
    pub sampled: &'a [usize],
    /// The rows to hold at once, in all ranks together.
    pub window: usize,
}

type Ranges = Vec<Range<usize>>;

pub struct Batches<'a> {
    /// This rank's training rows, and how many of them an update takes.
    own: Range<usize>,
    batch: usize,
    /// The rows in memory that it takes from, and the update at which its first epoch begins.
    rows: Vec<usize>,
    origin: u64,
    per_epoch: u64,
    per_window: u64,
    /// Where the held-out rows are in the pages.
    held: Vec<usize>,
    key: Key,
    /// The first update of the present window, and its rows in their order.
    first: Option<u64>,
    order: Vec<usize>,
    window: Option<(Ranges, Inputs<'a>)>,
    ahead: Option<(Ranges, JoinHandle<Result<Rows>>)>,
}

impl<'a> Batches<'a> {
    /// `batch` is that of all ranks together.
    pub fn new(inputs: &Inputs, batch: usize, key: Key) -> Batches<'a> {
        Batches::of(inputs, inputs.training.clone(), batch, key, 0)
    }

    /// The batches of the training rows and the held-out ones together, from an update on.
    pub fn of_all(inputs: &Inputs, batch: usize, key: Key, origin: u64) -> Batches<'a> {
        Batches::of(inputs, [&inputs.training, inputs.spared()].concat(), batch, key.named("all rows"), origin)
    }

    fn of(inputs: &Inputs, rows: Vec<usize>, batch: usize, key: Key, origin: u64) -> Batches<'a> {
        let count = inputs.count() + rows.len() - inputs.training.len();
        let cluster = &inputs.cluster;
        let whole = cluster.share(batch);
        let last = cluster.share(count % batch);
        let per_epoch = count.div_ceil(batch);
        let held = |paged: Paged| Vec::from_iter(inputs.spared().iter().map(|&row| paged.sampled[row]));
        Batches {
            own: count / batch * whole.start + last.start..count / batch * whole.end + last.end,
            batch: whole.len(),
            per_epoch: per_epoch as u64,
            per_window: inputs.paged.map_or(per_epoch, |paged| paged.window.div_ceil(batch)) as u64,
            held: inputs.paged.map(held).unwrap_or_default(),
            key: cluster.key(key).named("order"),
            rows,
            origin,
            first: None,
            order: Vec::new(),
            window: None,
            ahead: None,
        }
    }

    pub fn per_epoch(&self) -> u64 {
        self.per_epoch
    }

    pub fn ends_epoch(&self, update: u64) -> bool {
        (update + 1 - self.origin).is_multiple_of(self.per_epoch)
    }

    /// Gets ready for an update. Returns the rows if they are new.
    pub fn reach(&mut self, inputs: &Inputs<'a>, update: u64) -> Result<Option<&Inputs<'a>>> {
        let update = update.saturating_sub(self.origin);
        let epoch = update / self.per_epoch;
        let first = update - update % self.per_epoch % self.per_window;
        if self.first.replace(first) == Some(first) {
            return Ok(None);
        }
        let Some(paged) = inputs.paged else {
            let own = &self.rows[self.own.clone()];
            self.order = self.key.with(epoch).permutation(own.len()).into_iter().map(|k| own[k]).collect();
            return Ok(None);
        };
        let ranges = self.ranges(paged, first);
        let numbers = ranges.iter().cloned().flatten().enumerate();
        let usable = Vec::from_iter(numbers.filter(|(_, row)| self.held.binary_search(row).is_err()));
        let order = self.key.named("window").with(first).permutation(usable.len());
        self.order = order.into_iter().map(|k| usable[k].0).collect();
        let is_new = self.window.as_ref().is_none_or(|window| window.0 != ranges);
        if is_new {
            self.window = None;
            let rows = match self.ahead.take().filter(|ahead| ahead.0 == ranges) {
                Some((_, reader)) => reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                None => paged.pages.read(&ranges),
            };
            self.window = Some((ranges.clone(), Inputs { rows: Cow::Owned(rows?), ..inputs.clone() }));
        }
        let next = self.ranges(paged, (first + self.per_window).min((epoch + 1) * self.per_epoch));
        if next != ranges {
            let pages = Arc::clone(paged.pages);
            self.ahead = Some((next.clone(), thread::spawn(move || pages.read(&next))));
        }
        Ok(self.window.as_ref().map(|window| &window.1).filter(|_| is_new))
    }

    /// The rows in hand, if they are read a window at a time.
    pub fn window(&self) -> Option<&Inputs<'a>> {
        self.window.as_ref().map(|window| &window.1)
    }

    /// The stretches of the pages that hold the window which begins at an update.
    fn ranges(&self, paged: Paged, first: u64) -> Ranges {
        let mut skipped = (first % self.per_epoch) as usize * self.batch;
        let mut wanted = self.per_window as usize * self.batch;
        let block = wanted.div_ceil(paged.pages.stretches());
        let mut taken = Ranges::new();
        for index in self.key.with(first / self.per_epoch).permutation(self.own.len().div_ceil(block)) {
            let start = self.own.start + index * block;
            let length = block.min(self.own.end - start);
            let from = skipped.min(length);
            let count = wanted.min(length - from);
            taken.extend((count > 0).then_some(start + from..start + from + count));
            skipped -= from;
            wanted -= count;
        }
        // A rank that has no part in an epoch's last batch still needs a row to stand in.
        taken.extend(taken.is_empty().then_some(self.own.start..self.own.start + 1));
        taken.sort_by_key(|range| range.start);
        taken.dedup_by(|next, last| (last.end == next.start).then(|| last.end = next.end).is_some());
        let in_pages = |row: usize| self.held.iter().fold(row, |row, &held| row + usize::from(held <= row));
        taken.iter().map(|range| in_pages(range.start)..in_pages(range.end - 1) + 1).collect()
    }

    /// For the update that was reached: the rows, those chosen, and this rank's share of all ranks' weight.
    pub fn take<'s>(&'s self, inputs: &'s Inputs<'a>, update: u64) -> (&'s Inputs<'a>, &'s [usize], f32) {
        let inputs = self.window.as_ref().map_or(inputs, |window| &window.1);
        let update = update - self.origin;
        let count = self.own.len().saturating_sub((update % self.per_epoch) as usize * self.batch).min(self.batch);
        let place = (update % self.per_epoch % self.per_window) as usize * self.batch;
        let chosen = if count > 0 { &self.order[place..place + count] } else { &self.order[..1] };
        if inputs.cluster.size() == 1 {
            return (inputs, chosen, 1.0);
        }
        let own: f32 = chosen[..count].iter().map(|&row| inputs.rows.weight(row)).sum();
        (inputs, chosen, own / inputs.cluster.totals([own])[0].max(f32::MIN_POSITIVE))
    }
}
