//! Text as counts of the words in a vocabulary.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use harmonium_core::rows::Cells;
use unicode_normalization::UnicodeNormalization;

use crate::error::{Outcome, refuse};
use crate::schema::Reading;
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

pub(super) fn folded(text: &str) -> String {
    if text.is_ascii() { text.to_ascii_lowercase() } else { text.nfkc().flat_map(char::to_lowercase).collect() }
}

/// The runs of letters in folded text.
fn tokens(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphabetic()).filter(|token| !token.is_empty())
}

/// The entries of a list of tags, however it is written: `a, b`, `a;b`, `#a|#b` or `['a', 'b']`.
fn tags(text: &str) -> impl Iterator<Item = &str> {
    let bare = |tag| str::trim_matches(tag, |c: char| c.is_whitespace() || "[]{}'\"#".contains(c));
    text.split([',', ';', '|', '\n']).map(bare).filter(|tag| !tag.is_empty())
}

/// At most `size` of the tokens that occur at least `least` times, commonest first.
pub(super) fn commonest<'a>(tokens: impl Iterator<Item = &'a str>, least: usize, size: usize) -> Vec<String> {
    let mut counts: HashMap<&str, usize> = HashMap::new();
    tokens.for_each(|token| *counts.entry(token).or_default() += 1);
    let mut ranked: Vec<(&str, usize)> = counts.into_iter().filter(|(_, count)| *count >= least).collect();
    ranked.sort_unstable_by_key(|&(word, count)| (std::cmp::Reverse(count), word));
    ranked.into_iter().take(size).map(|(word, _)| word.to_owned()).collect()
}

/// The commonest tags, or words of two or more letters that are not stop words.
pub(super) fn build(texts: &[&str], reading: Reading, size: usize) -> Outcome<Vec<String>> {
    let texts: Vec<String> = texts.iter().map(|text| folded(text)).collect();
    let stopped: HashSet<&str> = STOP_WORDS.split(' ').collect();
    let words = texts.iter().flat_map(|text| tokens(text)).filter(|word| word.len() > 1 && !stopped.contains(word));
    let found = match reading {
        Reading::Tags => commonest(texts.iter().flat_map(|text| tags(text)), 1, size),
        _ => commonest(words, 1, size),
    };
    if found.is_empty() {
        refuse!("it has no words to count; if it is a table, pass --format csv");
    }
    Ok(found)
}

/// Reads a word a line. Whatever follows a tab, such as a frequency, is dropped.
pub(super) fn read(path: &Path, options: &ReadOptions) -> Outcome<Vec<String>> {
    let words = || {
        let text = crate::text::read(path, options, &mut Vec::new())?;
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
pub(super) fn used(texts: &[&str], reading: Reading, vocabulary: Vec<String>) -> Outcome<Vec<String>> {
    if matches!(count(texts, reading, &vocabulary), Cells::Sparse { values, .. } if values.is_empty()) {
        refuse!("it has none of the words of --vocabulary ({}); list one word a line", listed(&vocabulary));
    }
    Ok(vocabulary)
}

/// Counts the known words or tags of a text. A tag that is not in the vocabulary as a whole is split into several.
pub(super) fn count(texts: &[&str], reading: Reading, vocabulary: &[String]) -> Cells {
    let columns: HashMap<String, u32> =
        vocabulary.iter().enumerate().rev().map(|(at, word)| (folded(word), at as u32)).collect();
    super::sparse(texts.iter().map(|text| {
        let text = folded(text);
        let parted = |tag| {
            if columns.contains_key(tag) { vec![tag] } else { str::split_whitespace(tag).flat_map(tags).collect() }
        };
        let all: Vec<&str> =
            if reading == Reading::Tags { tags(&text).flat_map(parted).collect() } else { tokens(&text).collect() };
        let counts = tally(all.into_iter().filter_map(|token| columns.get(token).copied()));
        counts.into_iter().map(|(column, count)| (column, count as f32))
    }))
}
