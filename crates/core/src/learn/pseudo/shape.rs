//! The parameters of a Potts or Ising model as one vector, in which each pair of sites stands once.

use std::ops::Range;

/// Each site has a segment of the vector: its fields, and then a block of couplings for each earlier site. A block has a row for
/// each of the later site's colours. A binary site counts as having one colour.
#[derive(Clone, Copy)]
pub struct Shape {
    pub sites: usize,
    pub colours: usize,
}

impl Shape {
    pub fn units(self) -> usize {
        self.sites * self.colours
    }

    pub fn block_size(self) -> usize {
        self.colours * self.colours
    }

    fn start(self, site: usize) -> usize {
        site * self.colours + site * site.saturating_sub(1) / 2 * self.block_size()
    }

    pub fn size(self) -> usize {
        self.start(self.sites)
    }

    pub fn fields(self, site: usize) -> Range<usize> {
        self.start(site)..self.start(site) + self.colours
    }

    /// A site's units, where those of each site lie together.
    pub fn units_of(self, site: usize) -> Range<usize> {
        site * self.colours..(site + 1) * self.colours
    }

    /// The number by which a machine knows a site's unit.
    #[inline]
    pub fn in_machine(self, site: usize, colour: usize) -> usize {
        colour * self.sites + site
    }

    /// The block of two different sites, given in any order.
    pub fn block(self, i: usize, j: usize) -> Range<usize> {
        let start = self.fields(i.max(j)).end + i.min(j) * self.block_size();
        start..start + self.block_size()
    }

    /// Calls `visit(a, b, J_ij(a, b))` for each coupling of two different sites.
    #[inline(always)]
    pub fn for_each_coupling(self, vector: &[f32], [i, j]: [usize; 2], mut visit: impl FnMut(usize, usize, f32)) {
        for (row, cells) in vector[self.block(i, j)].chunks_exact(self.colours).enumerate() {
            for (column, &cell) in cells.iter().enumerate() {
                if i > j { visit(row, column, cell) } else { visit(column, row, cell) }
            }
        }
    }

    /// Each site's fields and blocks, to be changed apart from the other sites'.
    pub fn segments(self, mut vector: &mut [f32]) -> Vec<(&mut [f32], &mut [f32])> {
        let mut segment = |site: usize| vector.split_off_mut(..self.start(site + 1) - self.start(site));
        (0..self.sites).filter_map(&mut segment).map(|segment| segment.split_at_mut(self.colours)).collect()
    }
}
