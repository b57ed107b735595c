//! Work for the threads of the current rayon pool.

use rayon::prelude::*;
use std::sync::Mutex;

/// Maps the items in parallel, and keeps their order. Each item costs a lock, so `work` should take far longer than
/// that.
pub fn map<T: Send, R: Send>(items: impl IntoIterator<Item = T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    let slots = Vec::from_iter(items.into_iter().map(|item| Mutex::new((Some(item), None))));
    each_number(slots.len(), &|k| {
        let (item, result) = &mut *slots[k].lock().expect("a slot is locked once");
        *result = item.take().map(&work);
    });
    slots.into_iter().map(|slot| slot.into_inner().ok().and_then(|slot| slot.1).expect("all work is done")).collect()
}

pub fn each<T: Send>(items: impl IntoIterator<Item = T>, work: impl Fn(T) + Sync) {
    map(items, work);
}

/// Calls `work` on each number below `count`. It is not generic, so that rayon's slow code is compiled only once.
fn each_number(count: usize, work: &(dyn Fn(usize) + Sync)) {
    (0..count).into_par_iter().for_each(work);
}
