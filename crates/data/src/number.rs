//! Numbers as people write them.

use unicode_normalization::UnicodeNormalization;

use crate::Decimal;

/// Values beyond this are refused along with infinity: their squares would overflow further on.
pub(crate) const LARGEST: f64 = 1e30;

/// Reads a number, which may have thousands separators, a typographic or trailing minus, or accountants' brackets.
pub(crate) fn parse(text: &str, decimal: Decimal) -> Option<f64> {
    let text = text.trim();
    if (decimal == Decimal::Point || !text.contains('.'))
        && let Ok(value) = text.parse::<f64>()
    {
        return Some(value).filter(|value| !value.is_nan());
    }
    if !text.contains(char::is_numeric) {
        return None;
    }
    // Compatibility forms cover wide digits and narrow spaces, but would also turn 10² into 102.
    let plain = |c: char| if c.is_whitespace() || c >= '\u{ff00}' { c.nfkc().next().unwrap_or(c) } else { c };
    let text: String = text.chars().map(|c| if matches!(c, '−' | '–') { '-' } else { plain(c) }).collect();
    let bracketed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let (sign, digits) = match bracketed.or(text.strip_prefix('-')).or(text.strip_suffix('-')) {
        Some(digits) => ("-", digits),
        None => ("", text.strip_prefix('+').unwrap_or(&text)),
    };
    let (mark, other) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let (whole, fraction) = digits.split_at(digits.find([mark, 'e', 'E']).unwrap_or(digits.len()));
    let groups: Vec<&str> = whole.split([other, ' ', '\'', '’']).collect();
    if let [first, middle @ .., last] = &groups[..] {
        let leads = (1..=3).contains(&first.len()) && !first.starts_with('0');
        if !leads || last.len() != 3 || middle.iter().any(|group| !(2..=3).contains(&group.len())) {
            return None;
        }
    }
    format!("{sign}{}{}", groups.concat(), fraction.replacen(mark, ".", 1)).parse().ok()
}

/// Reads a number with either decimal mark, preferring the point.
pub(crate) fn parse_any(text: &str) -> Option<f64> {
    parse(text, Decimal::Point).or_else(|| parse(text, Decimal::Comma))
}

/// Parts a quantity such as `$5`, `12.5 kg` or `40%` into the number's text and the unit, which may be empty.
pub(crate) fn split_unit(text: &str) -> (String, &str) {
    let text = text.trim();
    if let Some((at, sign)) = text.match_indices(['$', '€', '£', '¥', '₹']).next() {
        return ([&text[..at], &text[at + sign.len()..]].concat(), sign);
    }
    let in_unit = |c: char| c.is_alphabetic() || "%°℃/²³".contains(c);
    match text.trim_end_matches(in_unit) {
        "" => (text.to_owned(), ""),
        number => (number.to_owned(), &text[number.len()..]),
    }
}

/// The unit, perhaps empty, of a cell that holds a number.
pub(crate) fn unit(text: &str) -> Option<&str> {
    parse_any(text).map(|_| "").or_else(|| {
        let (digits, unit) = split_unit(text);
        parse_any(&digits).map(|_| unit)
    })
}

/// Whether a cell holds a number, with or without a unit.
pub(crate) fn is_quantity(text: &str) -> bool {
    unit(text).is_some()
}

/// The shortest text that reads back as `value`, in single precision if that holds it. A gap is `NaN`.
pub(crate) fn text(value: f64) -> String {
    if value.fract() == 0.0 && value.abs() < 1e15 {
        (value as i64).to_string()
    } else if f64::from(value as f32) == value {
        format!("{:?}", value as f32)
    } else {
        format!("{value:?}")
    }
}

/// The range and nature of some values. NaN is a gap.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Survey {
    pub lowest: f64,
    pub highest: f64,
    pub whole: bool,
    /// Whether every value is −1 or +1.
    pub signs: bool,
    pub observed: usize,
    pub gaps: usize,
}

impl Survey {
    pub fn of(values: impl IntoIterator<Item = f64>) -> Survey {
        let (lowest, highest) = (f64::INFINITY, f64::NEG_INFINITY);
        let mut survey = Survey { lowest, highest, whole: true, signs: true, observed: 0, gaps: 0 };
        for value in values {
            if value.is_nan() {
                survey.gaps += 1;
                continue;
            }
            survey.observed += 1;
            survey.lowest = survey.lowest.min(value);
            survey.highest = survey.highest.max(value);
            survey.whole &= value == value as i64 as f64;
            survey.signs &= value.abs() == 1.0;
        }
        survey
    }

    pub fn within(&self, lowest: f64, highest: f64) -> bool {
        self.lowest >= lowest && self.highest <= highest
    }

    pub fn bits(&self) -> bool {
        self.whole && self.within(0.0, 1.0)
    }

    pub fn counts(&self) -> bool {
        self.whole && self.lowest >= 0.0
    }

    pub fn range(&self) -> String {
        format!("{} to {}", text(self.lowest), text(self.highest))
    }
}
