//! Random splits that keep relatives together.

use crate::rows::Rows;
use harmonium_kernels::Key;
use std::collections::BTreeMap;

/// Sets of at most the given numbers of rows, followed by the rest. Each lists its rows in their order.
pub fn split(rows: &Rows, sizes: &[usize], key: Key) -> Vec<Vec<usize>> {
    let mut groups: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for row in 0..rows.len() {
        groups.entry(rows.groups.as_ref().map_or(row, |groups| groups[row] as usize)).or_default().push(row);
    }
    let groups: Vec<Vec<usize>> = groups.into_values().collect();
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
