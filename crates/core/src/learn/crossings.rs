//! The regions of groups between which persistent chains have lately crossed by themselves.

use crate::Result;
use crate::base::Archive;
use crate::machine::MOST_GROUPS;
use harmonium_kernels::Matrix;
use itertools::{iproduct, izip};

/// A crossing links two groups for so many counts of the chains.
const MEMORY: f32 = 8.0;

/// Stands for the group of a chain that has not been counted yet.
const UNKNOWN: f32 = -1.0;

pub(crate) struct Crossings {
    groups: usize,
    /// Each chain's group at the last count.
    last: Matrix,
    /// For each two groups, the counts that are left until the last crossing from the first to the second is forgotten. It has room
    /// for any number of groups, since a stream finds its own anew as it goes.
    links: Matrix,
}

impl Crossings {
    pub fn new(groups: usize, chains: usize) -> Crossings {
        Crossings {
            groups,
            // An archive cannot hold an empty tensor.
            last: Matrix::from_fn(1, chains.max(1), |_, _| UNKNOWN),
            links: Matrix::zeros(MOST_GROUPS, MOST_GROUPS),
        }
    }

    /// Notes each chain's present group, and returns each group's region, which is named by the first group in it.
    pub fn regions(&mut self, groups: &[usize]) -> Vec<usize> {
        let count = self.groups;
        self.links.all_mut().iter_mut().for_each(|left| *left = (*left - 1.0).max(0.0));
        for (last, &group) in izip!(self.last.row_mut(0), groups) {
            let before = std::mem::replace(last, group as f32);
            if (0.0..count as f32).contains(&before) {
                self.links.row_mut(before as usize)[group] = MEMORY;
            }
        }
        let mut regions = Vec::from_iter(0..count);
        for (a, b) in iproduct!(0..count, 0..count).filter(|&(a, b)| self.links.row(a)[b] > 0.0) {
            let kept = regions[a].min(regions[b]);
            let joined = regions[a].max(regions[b]);
            regions.iter_mut().filter(|region| **region == joined).for_each(|region| *region = kept);
        }
        regions
    }

    /// Notes that a chain was put in a group, which is no crossing.
    pub fn place(&mut self, chain: usize, group: usize) {
        self.last.row_mut(0)[chain] = group as f32;
    }

    pub fn store(&self, archive: &mut Archive) {
        archive.put_matrix("trainer.crossings.last", &self.last);
        archive.put_matrix("trainer.crossings.links", &self.links);
    }

    pub fn restore(&mut self, archive: &Archive) -> Result<()> {
        archive.fill_matrix("trainer.crossings.last", &mut self.last)?;
        archive.fill_matrix("trainer.crossings.links", &mut self.links)
    }
}
