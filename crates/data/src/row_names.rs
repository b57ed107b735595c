//! Finding rows by the names that another file gives them.

use std::collections::HashMap;
use std::path::Path;

use crate::words;

/// Finds a row by its name or, if that is a file's, by the name without its folder or its extension.
pub(crate) struct RowNames(HashMap<String, Option<usize>>);

/// The form in which names are compared. A table may call the file `007.png` by the number 7.
fn key(name: &str) -> String {
    name.trim().parse::<u32>().map_or_else(|_| words::key(name), |number| number.to_string())
}

impl RowNames {
    pub fn new(names: &[String]) -> RowNames {
        let mut rows = HashMap::new();
        for (row, name) in names.iter().enumerate() {
            let forms = [Some(name.as_ref()), Path::new(name).file_name(), Path::new(name).file_stem()];
            for form in forms.into_iter().flatten().map(|form| key(&form.to_string_lossy())) {
                let alone = |found: &mut Option<usize>| *found = found.filter(|&old| old == row);
                rows.entry(form).and_modify(alone).or_insert(Some(row));
            }
        }
        RowNames(rows)
    }

    /// The row of a name, which may begin with more folders, and end in `#` and the number of a caption.
    pub fn find(&self, name: &str) -> Option<usize> {
        let name = name.replace('\\', "/");
        let tails = [0].into_iter().chain(name.match_indices('/').map(|(at, _)| at + 1)).map(|at| &name[at..]);
        let forms = tails.flat_map(|tail| [Some(tail), tail.rsplit_once('#').map(|(file, _)| file)]).flatten();
        forms.into_iter().find_map(|form| self.0.get(&key(form))).copied().flatten()
    }

    /// How many different rows some names find.
    pub fn matches<'a>(&self, names: impl Iterator<Item = &'a str>) -> usize {
        words::tally(names.filter_map(|name| self.find(name))).len()
    }
}
