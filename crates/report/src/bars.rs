//! Two shares for each of a few categories.

use crate::drawing::{Drawing, Fit, Ink};

const LINE: f64 = 18.0;
/// The most characters of a label that fit.
const LABEL: usize = 11;

/// A small drawing with a blue and an orange bar for each label, and the blue one's share in figures.
pub fn paired_bars(title: &str, shares: &[(String, [f64; 2])]) -> Drawing {
    let mut drawing = Drawing::new(title, Fit::Small, [220.0, LINE * shares.len() as f64 + 8.0]);
    let longest = shares.iter().flat_map(|(_, pair)| *pair).fold(f64::MIN_POSITIVE, f64::max);
    let letters = shares.iter().map(|(label, _)| label.chars().count().min(LABEL)).max().unwrap_or(0);
    let left = 8.0 * letters as f64 + 10.0;
    for (line, (label, pair)) in shares.iter().enumerate() {
        let middle = LINE * (line as f64 + 0.5) + 4.0;
        let cut = label.chars().take(LABEL - 1).chain(['…']).collect::<String>();
        drawing.text([left - 5.0, middle], "end", if label.chars().count() > LABEL { &cut } else { label });
        let lengths = pair.map(|share| (180.0 - left) * share / longest);
        drawing.rectangle([left, middle - 6.5], [lengths[0], 6.0], Ink::Blue);
        drawing.rectangle([left, middle + 0.5], [lengths[1], 6.0], Ink::Orange);
        drawing.text([left + lengths[0].max(lengths[1]) + 4.0, middle], "start", &format!("{:.0}%", 100.0 * pair[0]));
    }
    drawing
}
