//! Random splits that keep relatives, and copies of a row, together.

use super::{Rows, copies};
use harmonium_kernels::Key;
use std::collections::BTreeMap;

/// Sets of at most the given numbers of rows, followed by the rest. Each lists its rows in their order.
pub fn split(rows: &Rows, sizes: &[usize], key: Key) -> Vec<Vec<usize>> {
    split_keeping(rows, &copies(rows), sizes, key)
}

/// The rows of each group, where groups that share a set of `copies` are one.
fn groups(rows: &Rows, copies: &[Vec<usize>]) -> Vec<Vec<usize>> {
    // A union-find forest over the groups' numbers, which lists only those that are no roots.
    let mut parents: BTreeMap<usize, usize> = BTreeMap::new();
    let root = |parents: &mut BTreeMap<usize, usize>, row: usize| {
        let own = rows.groups.as_ref().map_or(row, |groups| groups[row] as usize);
        let root = std::iter::successors(Some(own), |group| parents.get(group).copied()).last().unwrap_or(own);
        parents.entry(own).and_modify(|parent| *parent = root);
        root
    };
    for pair in copies.iter().flat_map(|set| set.windows(2)) {
        let one = root(&mut parents, pair[0]);
        let other = root(&mut parents, pair[1]);
        if one != other {
            parents.insert(one.max(other), one.min(other));
        }
    }
    let mut groups: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    (0..rows.len()).for_each(|row| groups.entry(root(&mut parents, row)).or_default().push(row));
    groups.into_values().collect()
}

/// [`split`], where it is known which rows are copies.
pub(crate) fn split_keeping(rows: &Rows, copies: &[Vec<usize>], sizes: &[usize], key: Key) -> Vec<Vec<usize>> {
    let groups = groups(rows, copies);
    let mut sets = vec![Vec::new(); sizes.len() + 1];
    for group in key.permutation(groups.len()).into_iter().map(|index| &groups[index]) {
        // The emptiest set with room, so that none gets all the large groups.
        let roomy = (0..sizes.len()).filter(|&set| sets[set].len() + group.len() <= sizes[set]);
        let set = roomy.min_by_key(|&set| (sets[set].len() << 16) / sizes[set]).unwrap_or(sizes.len());
        sets[set].extend(group);
    }
    sets.iter_mut().for_each(|set| set.sort_unstable());
    sets
}

/// A number that tells one data set from another, however its cells are stored.
pub fn fingerprint(rows: &Rows) -> String {
    let mut key = Key::new(rows.len() as u64);
    for row in 0..rows.len() {
        let mut sum = u64::from(rows.weight(row).to_bits());
        for (index, part) in rows.parts.iter().enumerate() {
            part.for_each_nonzero(row, |column, x| {
                let value = if x.is_nan() { u32::MAX } else { x.to_bits() };
                sum = sum.wrapping_add(
                    key.with((column + (index << 24)) as u64 ^ u64::from(value) << 32).below(usize::MAX) as u64,
                );
            });
        }
        key = key.with(sum);
    }
    format!("{:016x}", key.below(usize::MAX))
}
