//! The known sentence that best suits a picture.

use super::{InferOptions, hidden_means};
use crate::base::error::require;
use crate::base::nearest::nearest;
use crate::base::observer::Observer;
use crate::dense::map_ranges;
use crate::models::three_way::{captioner, tokens_of};
use crate::rows::Rows;
use crate::{Fitted, Result};
use harmonium_kernels::Isa;
use std::ops::Range;

/// The known sentences of the likest pictures, among which the nearest one is chosen.
const SHORTLIST: usize = 25;

/// For each row's picture, the known row whose sentence suits it best, by ln p for each token, with that sentence's ln p.
pub fn nearest_sentences(
    model: &Fitted,
    [rows, known]: [&Rows; 2],
    isa: Isa,
    observer: &dyn Observer,
) -> Result<Vec<(usize, f64)>> {
    let (captioner, mut all) = (captioner(model, &[rows, known], isa)?, Vec::new());
    let worded = Vec::from_iter((0..known.len()).filter(|&row| known.length(row) > 0.0));
    require!(!worded.is_empty(), Unsuitable, "the known pictures have no sentences");
    let features = |rows: &Rows| hidden_means(model, rows, &InferOptions::default(), isa, observer);
    let (collection, queries) = (features(&known.select(&worded))?, features(rows)?);
    let lists = nearest(&collection, Some(&queries), (SHORTLIST, false), isa, observer)?;
    let of_row = |row: usize| {
        let sentences = Vec::from_iter(lists[row].iter().map(|found| tokens_of(known, worded[found.0])));
        let picture = captioner.look(&captioner.features(rows, &[row]), None);
        let log_p = captioner.log_p(&picture, &Vec::from_iter(sentences.iter().map(|tokens| (0, &tokens[..]))));
        let per_token = |k: &usize| log_p[*k] / sentences[*k].len() as f64;
        let best = (0..sentences.len()).rev().max_by(|a, b| per_token(a).total_cmp(&per_token(b))).unwrap_or(0);
        (worded[lists[row][best].0], log_p[best])
    };
    let block = |range: Range<usize>| Vec::from_iter(range.map(of_row));
    map_ranges(rows.len(), (observer, "searching"), block, |some| all.extend(some))?;
    Ok(all)
}
