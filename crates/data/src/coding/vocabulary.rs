//! Text as counts of the words in a vocabulary.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use harmonium_core::rows::Cells;
use unicode_normalization::UnicodeNormalization;

use crate::error::{Outcome, refuse};
use crate::words::{listed, tally};
use crate::{ReadOptions, files};

pub(super) const USUAL_SIZE: usize = 2000;

/// English words that say nothing of a topic, and would otherwise head every one.
const STOP_WORDS: &str = "about above after again against all also am an and any are aren as at be because been \
    before being below between both but by can cannot could couldn did didn do does doesn doing don down during each \
    few for from further had hadn has hasn have haven having he her here hers herself him himself his how if in into \
    is isn it its itself just ll may me might more most must my myself no nor not now of off on once only or other our \
    ours ourselves out over own re same shall she should shouldn so some such than that the their theirs them \
    themselves then there these they this those through to too under until up us ve very was wasn we were weren what \
    when where which while who whom why will with would wouldn you your yours yourself yourselves";

fn folded(text: &str) -> String {
    if text.is_ascii() { text.to_ascii_lowercase() } else { text.nfkc().flat_map(char::to_lowercase).collect() }
}

/// The runs of letters in folded text.
fn tokens(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphabetic()).filter(|token| !token.is_empty())
}

/// The commonest words of two or more letters that are not stop words, commonest first.
pub(super) fn build(texts: &[&str], size: usize) -> Outcome<Vec<String>> {
    let texts: Vec<String> = texts.iter().map(|text| folded(text)).collect();
    let mut counts: HashMap<&str, usize> = HashMap::new();
    texts.iter().flat_map(|text| tokens(text)).for_each(|token| *counts.entry(token).or_default() += 1);
    for word in STOP_WORDS.split(' ') {
        counts.remove(word);
    }
    let mut ranked: Vec<(&str, usize)> = counts.into_iter().filter(|(word, _)| word.len() > 1).collect();
    if ranked.is_empty() {
        refuse!("it has no words to count; if it is a table, pass --format csv");
    }
    ranked.sort_unstable_by_key(|&(word, count)| (std::cmp::Reverse(count), word));
    Ok(ranked.into_iter().take(size).map(|(word, _)| word.to_owned()).collect())
}

/// Reads a word a line. Whatever follows a tab, such as a frequency, is dropped.
pub(super) fn read(path: &Path, options: &ReadOptions) -> Outcome<Vec<String>> {
    let words = || {
        let text = files::read_text(path, options)?;
        let mut words = Vec::new();
        for (number, line) in files::lines(&text) {
            if number != words.len() + 1 {
                refuse!("line {} is blank, which leaves the later words' numbers in doubt; remove it", words.len() + 1);
            }
            words.extend(line.trim().split('\t').next().map(str::to_owned));
        }
        if words.is_empty() {
            refuse!("it has no words; write one a line");
        }
        Ok(words)
    };
    words().map_err(|problem| problem.within(format!("vocabulary {}", path.display())))
}

/// The user's vocabulary, unless it is of no use for these texts.
pub(super) fn used(texts: &[&str], vocabulary: Vec<String>) -> Outcome<Vec<String>> {
    let words: HashSet<String> = vocabulary.iter().map(|word| folded(word)).collect();
    if !texts.iter().any(|text| tokens(&folded(text)).any(|token| words.contains(token))) {
        refuse!("it has none of the words of --vocabulary ({}); list one word a line", listed(&vocabulary));
    }
    Ok(vocabulary)
}

pub(super) fn count(texts: &[&str], vocabulary: &[String]) -> Cells {
    let columns: HashMap<String, u32> =
        vocabulary.iter().enumerate().rev().map(|(at, word)| (folded(word), at as u32)).collect();
    super::sparse(texts.iter().map(|text| {
        let counts = tally(tokens(&folded(text)).filter_map(|token| columns.get(token).copied()));
        counts.into_iter().map(|(column, count)| (column, count as f32))
    }))
}
