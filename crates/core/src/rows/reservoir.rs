//! An even sample of rows that arrive in chunks. Each row draws a ticket, and those with the lowest stay.

use super::Rows;
use harmonium_kernels::Key;
use itertools::Itertools;

pub(crate) struct Reservoir {
    pub rows: Rows,
    tickets: Vec<f64>,
    size: usize,
}

impl Reservoir {
    /// Room for so many rows like these.
    pub fn new(like: &Rows, size: usize) -> Reservoir {
        Reservoir { rows: like.select(&[]), tickets: Vec::new(), size }
    }

    pub fn add(&mut self, rows: &Rows, key: Key) {
        let bar = self.tickets.get(self.size - 1).copied().unwrap_or(1.0);
        let drawn = (0..rows.len()).map(|row| (row, key.with(row as u64).uniform())).filter(|pair| pair.1 < bar);
        let (entering, tickets): (Vec<usize>, Vec<f64>) =
            drawn.k_smallest_by(self.size, |a, b| a.1.total_cmp(&b.1)).unzip();
        if entering.is_empty() {
            return;
        }
        let all = self.tickets.iter().copied().chain(tickets).enumerate();
        let (kept, tickets): (Vec<usize>, Vec<f64>) = all.k_smallest_by(self.size, |a, b| a.1.total_cmp(&b.1)).unzip();
        self.rows = self.rows.followed_by(&rows.select(&entering)).select(&kept);
        self.tickets = tickets;
    }
}
