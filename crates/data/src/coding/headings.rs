//! What a column's name says about it.

use crate::number::Survey;
use crate::reasons;
use crate::words::tally;

/// Things that are given ids, in names written as one word such as `USERID`.
const IDENTIFIED: &str = "account client customer doc document employee event household item member movie order \
    participant passenger pat patient person product record resp respondent row sample session student subj subject \
    transaction user visit";
/// Words that end in `id` by chance, as do their compounds.
const ORDINARY_ENDINGS: &str = "acid fluid hybrid lipid liquid paid solid steroid thyroid valid";
const ORDINARY_WORDS: &str = "aid bid covid grid humid madrid medicaid mid rapid";

/// Whether a word is in a list of words that are separated by spaces.
pub(super) fn is_listed(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// The words of a column's name in lower case: `PassengerId` and `passenger_id` give the same.
#[derive(Default)]
pub(super) struct Heading {
    pub words: Vec<String>,
    /// Whether the table has a header.
    exists: bool,
}

impl Heading {
    pub fn new(name: &str) -> Heading {
        let mut parted = String::new();
        for (before, letter) in std::iter::once(' ').chain(name.chars()).zip(name.chars()) {
            if before.is_lowercase() && letter.is_uppercase() {
                parted.push(' ');
            }
            parted.extend(letter.to_lowercase());
        }
        let words = parted.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        Heading { words: words.map(str::to_owned).collect(), exists: true }
    }

    pub fn has_any(&self, list: &str) -> bool {
        self.words.iter().any(|word| is_listed(word, list))
    }

    /// Whether the name is that of ids. One that merely ends in those letters needs values that are `all_different`.
    pub fn names_ids(&self, all_different: impl FnOnce() -> bool) -> bool {
        let is_id = |word: &String| {
            let thing = word.strip_suffix("id").or(word.strip_prefix("id"));
            is_listed(word, "id uuid guid identifier idno idnr idnum idnumber idcode")
                || thing.is_some_and(|thing| is_listed(thing, IDENTIFIED))
        };
        let could_be_id = |word: &String| {
            word.ends_with("id")
                && !is_listed(word, ORDINARY_WORDS)
                && !ORDINARY_ENDINGS.split(' ').any(|ending| word.ends_with(ending))
        };
        [self.words.first(), self.words.last()].into_iter().flatten().any(is_id)
            || self.words.last().is_some_and(could_be_id) && all_different()
    }

    /// Whether numbers stand for times. Seconds since 1970 are this large, and a spreadsheet's day numbers lie in that range.
    pub fn names_times(&self, survey: &Survey) -> bool {
        survey.lowest > 1e7 && self.has_any("date time timestamp datetime at")
            || survey.within(2e4, 7e4) && self.has_any("date")
    }

    /// What a column of numbers holds if it is no measurement, but an index.
    pub fn bookkeeping(&self, values: &[f64], survey: &Survey) -> Option<&'static str> {
        // pandas stores an index under this name, and the rows of joined frames repeat its numbers.
        if self.words.join(" ").starts_with("index level ") {
            return Some(reasons::ROW_NUMBERS);
        }
        let counts_up = values.len() >= 5 && values.windows(2).all(|pair| pair[1] == pair[0] + 1.0);
        let index_names = ["", "index", "idx", "row", "no", "nr", "key", "unnamed 0"];
        let is_index = self.exists && index_names.contains(&self.words.join(" ").as_str());
        (survey.whole && (counts_up || is_index && values.len() > 2 && are_different(values)))
            .then_some(reasons::ROW_NUMBERS)
    }
}

/// Whether no number occurs twice.
pub(super) fn are_different(values: &[f64]) -> bool {
    let observed = values.iter().filter(|value| !value.is_nan());
    tally(observed.map(|value| value.to_bits())).values().all(|&count| count == 1)
}
