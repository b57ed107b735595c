//! What stands under a table and is no row of it: footnotes, and a row of totals.

use super::Line;
use super::layout::is_word;
use crate::number::is_quantity;
use crate::words::{self, counted, excerpt};

/// The most lines that notes under a table may take.
const MOST_LINES: usize = 30;
/// How such notes often begin.
const OPENINGS: [&str; 9] = ["source", "note", "quelle", "fuente", "fonte", "bron", "nota", "hinweis", "anmerkung"];

/// What the rows of a table have in common.
pub(super) struct Body<'a> {
    pub width: usize,
    /// The columns that mostly hold numbers.
    pub numeric: &'a [usize],
}

fn opens_like_a_note(text: &str) -> bool {
    let label = text.split_once(':').map(|(label, _)| label.trim().to_lowercase());
    let is_labelled = label.is_some_and(|label| OPENINGS.contains(&label.trim_end_matches('s')));
    is_labelled || text.starts_with(['*', '†', '©', '(']) && text.contains(' ')
}

impl Body<'_> {
    fn could_be_row(&self, line: &Line) -> bool {
        let has_number = self.numeric.iter().any(|&column| is_quantity(line.cell(column)));
        line.cells.len() == self.width && (has_number || self.numeric.is_empty() && line.filled().count() > 1)
    }

    /// Whether a line is a note, and not a row that has only one value or was cut short.
    fn is_note(&self, line: &Line, above: &Line) -> bool {
        let Some(column) = (0..line.cells.len()).find(|&column| !line.cell(column).is_empty()) else { return false };
        let text = line.cell(column);
        let is_apart = line.number > above.number + 1;
        let is_misplaced = line.cells.len() != self.width || self.numeric.contains(&column);
        let is_rule = text.len() > 2 && !text.contains(char::is_alphanumeric);
        let is_prose = is_rule || text.split_whitespace().count() > 2;
        let signs = [is_apart, is_misplaced, is_prose].into_iter().filter(|&sign| sign).count();
        is_word(text) && (self.width > 1 || is_misplaced) && (opens_like_a_note(text) || signs > 1)
    }

    fn first_note(&self, lines: &[Line]) -> Option<usize> {
        // A note with a comma in it has several cells, as a row has. Its opening counts only if a blank line precedes
        // it, or if it stands where a number belongs.
        let stands_out = |at: usize| lines[at].number > lines[at - 1].number + 1 || self.numeric.contains(&0);
        let is_spare =
            |&at: &usize| !self.could_be_row(&lines[at]) || opens_like_a_note(lines[at].cell(0)) && stands_out(at);
        let spare = (1..lines.len()).rev().take(MOST_LINES).take_while(is_spare);
        spare.filter(|&at| self.is_note(&lines[at], &lines[at - 1])).last()
    }

    /// Removes the lines under the last row.
    pub fn remove_footer(&self, lines: &mut Vec<Line>, notes: &mut Vec<String>) {
        if let Some(first) = self.first_note(lines) {
            let start = excerpt(lines[first].filled().next().unwrap_or_default());
            notes.push(format!("Skipped {} under the table, from {start}.", counted(lines.len() - first, "line")));
            lines.truncate(first);
        }
        if lines.split_last().is_some_and(|(last, above)| is_total(last, above)) {
            notes.extend(lines.pop().map(|last| format!("Skipped line {}, which sums up the others.", last.number)));
        }
    }
}

/// Whether the last line sums up the others, and is not one more row that happens to begin with such a word.
fn is_total(last: &Line, above: &[Line]) -> bool {
    let labels = ["total", "totals", "grand total", "sum", "mean", "average"];
    let mut worded = (0..last.cells.len()).filter(|&column| is_word(last.cell(column)));
    let Some(column) = worded.next() else { return false };
    // The label may fill several merged cells.
    worded.all(|other| last.cell(other) == last.cell(column))
        && labels.contains(&words::key(last.cell(column)).trim_end_matches(':'))
        && last.filled().count() > 1
        && above.iter().all(|line| line.cell(column) != last.cell(column))
}
