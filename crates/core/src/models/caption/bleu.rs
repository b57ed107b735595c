//! Corpus BLEU (Papineni and others, 2002), unsmoothed.

use itertools::Itertools;

/// BLEU-1 to BLEU-4, from 0 to 100, of sentences that each have some references. The brevity penalty takes the reference of
/// the closest length, and of two the shorter.
pub fn corpus_bleu(all: &[(Vec<u32>, Vec<Vec<u32>>)]) -> [f64; 4] {
    let mut matched = [0; 4];
    let mut proposed = [0; 4];
    let mut expected = 0;
    for (sentence, references) in all {
        let lengths = references.iter().map(Vec::len);
        expected += lengths.min_by_key(|&length| (length.abs_diff(sentence.len()), length)).unwrap_or(0);
        for (n, (gram, count)) in
            (1..=4).flat_map(|n| sentence.windows(n).counts().into_iter().map(move |each| (n, each)))
        {
            let within = |reference: &Vec<u32>| reference.windows(n).filter(|other| *other == gram).count();
            matched[n - 1] += count.min(references.iter().map(within).max().unwrap_or(0));
            proposed[n - 1] += count;
        }
    }
    let brevity = (1.0 - expected as f64 / proposed[0].max(1) as f64).min(0.0);
    let log_precision = |n: usize| (matched[n] as f64 / proposed[n].max(1) as f64).ln();
    [1, 2, 3, 4].map(|most| 100.0 * (brevity + (0..most).map(log_precision).sum::<f64>() / most as f64).exp())
}
