//! Work shared among processes. Each runs the same program, and they meet only to sum and to gather.

use super::{Result, require};
use bytemuck::Pod;
use harmonium_kernels::{Key, Matrix};
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// The processes of one job, as MPI has them. All make the same calls in the same order.
///
/// A call cannot fail: a process that loses the others, or that meets an error of its own, should end the whole job.
pub trait Ranks: Send + Sync {
    /// This process's number, from 0.
    fn rank(&self) -> usize;

    /// The number of processes.
    fn size(&self) -> usize;

    /// Replaces the values by their sums over all processes, which must come out the same in each.
    fn sum(&self, values: &mut [f32]);

    /// Returns the bytes that each process passed, in the order of their ranks.
    fn gather(&self, bytes: &[u8]) -> Vec<Vec<u8>>;
}

/// The processes that share a call. By default there is just this one.
#[derive(Clone, Default)]
pub struct Cluster(Option<Arc<dyn Ranks>>);

impl Cluster {
    /// Joins the processes of a job. Each must then make the same call, with the same data, model and options.
    pub fn new(ranks: impl Ranks + 'static) -> Cluster {
        Cluster((ranks.size() > 1).then(|| Arc::new(ranks) as _))
    }

    #[doc(hidden)]
    pub fn size(&self) -> usize {
        self.0.as_ref().map_or(1, |ranks| ranks.size())
    }

    pub(crate) fn rank(&self) -> usize {
        self.0.as_ref().map_or(0, |ranks| ranks.rank())
    }

    /// Whether this is rank 0, the only process that prints and writes files.
    #[doc(hidden)]
    pub fn leads(&self) -> bool {
        self.rank() == 0
    }

    /// This process's number among those on its own machine. All ranks must ask together.
    #[doc(hidden)]
    pub fn local_rank(&self) -> usize {
        let hosts = self.each(sysinfo::System::host_name().unwrap_or_default().as_bytes());
        hosts[..self.rank()].iter().filter(|host| **host == hosts[self.rank()]).count()
    }

    /// This rank's range among `count` items. A larger `count` never gives a shorter range.
    pub(crate) fn share(&self, count: usize) -> Range<usize> {
        let edge = |rank: usize| rank * (count / self.size()) + rank.min(count % self.size());
        edge(self.rank())..edge(self.rank() + 1)
    }

    /// Derives from `key` a random stream that no other rank uses.
    pub(crate) fn key(&self, key: Key) -> Key {
        if self.leads() { key } else { key.named("rank").with(self.rank() as u64) }
    }

    pub(crate) fn each<T: Pod>(&self, own: &[T]) -> Vec<Vec<T>> {
        let Some(ranks) = &self.0 else { return vec![own.to_vec()] };
        let typed = |bytes: &Vec<u8>| bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect();
        ranks.gather(bytemuck::cast_slice(own)).iter().map(typed).collect()
    }

    /// Concatenates the values of all ranks, in the order of the ranks.
    pub(crate) fn joined<T: Pod>(&self, own: &[T]) -> Vec<T> {
        self.each(own).concat()
    }

    /// Returns the values of rank 0 to every rank.
    #[doc(hidden)]
    pub fn first<T: Pod>(&self, own: &[T]) -> Vec<T> {
        self.each(if self.leads() { own } else { &[] }).swap_remove(0)
    }

    pub(crate) fn totals<const N: usize>(&self, mut own: [f32; N]) -> [f32; N] {
        self.0.iter().for_each(|ranks| ranks.sum(&mut own));
        own
    }

    /// For each flag, whether any rank has it.
    #[doc(hidden)]
    pub fn any<const N: usize>(&self, own: [bool; N]) -> [bool; N] {
        self.totals(own.map(f32::from)).map(|count| count > 0.0)
    }

    /// Replaces the matrices by their sums over the ranks, each of which multiplies its own by its `weight`.
    pub(crate) fn sum<'a>(&self, matrices: impl IntoIterator<Item = &'a mut Matrix>, weight: f32) {
        let Some(ranks) = &self.0 else { return };
        let matrices = Vec::from_iter(matrices);
        let mut all = Vec::with_capacity(matrices.iter().map(|matrix| matrix.all().len()).sum());
        matrices.iter().for_each(|matrix| all.extend(matrix.all().iter().map(|cell| weight * cell)));
        ranks.sum(&mut all);
        let mut rest = &all[..];
        for cells in matrices.into_iter().map(Matrix::all_mut) {
            cells.copy_from_slice(rest.split_off(..cells.len()).unwrap_or_default());
        }
    }

    /// Fails unless all ranks were given the same job. `describe` returns the text that the ranks compare.
    pub(crate) fn check_same(&self, describe: impl FnOnce() -> String) -> Result<()> {
        let all = self.0.as_ref().map(|_| self.each(describe().as_bytes())).unwrap_or_default();
        let odd = all.iter().position(|each| *each != all[0]);
        require!(
            odd.is_none(),
            Unsuitable,
            "rank {} has other data, options or seed than rank 0, or another model; give every rank the same, and each \
             will take its share",
            odd.unwrap_or(0)
        );
        Ok(())
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Cluster({})", self.size())
    }
}

impl PartialEq for Cluster {
    fn eq(&self, other: &Cluster) -> bool {
        (self.rank(), self.size()) == (other.rank(), other.size())
    }
}
