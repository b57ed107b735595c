//! Dates and times of day as numbers, and back in the spelling that they came in.

use chrono::format::{Item, Parsed, StrftimeItems, parse};
use chrono::{DateTime, Datelike, FixedOffset, Month, NaiveDate, NaiveTime, Timelike, Weekday};
use serde::{Deserialize, Serialize};

const DAY: f64 = 86_400.0;

/// The seconds from 1970 to the first day of the year 1, and to the last of the year 9999.
const ERA: [f64; 2] = [-62_135_510_400.0, 253_402_214_400.0];

/// What a column's numbers count: from 1970 on or, for a clock, seconds from midnight.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Unit {
    Clock,
    Months,
    Days,
    Seconds,
}

/// How a column writes its dates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Calendar {
    pub unit: Unit,
    /// The spelling, in the notation of `strftime`.
    pub pattern: String,
    /// The seconds by which the written times are ahead of UTC.
    pub offset: i32,
}

/// One cell's moment, in seconds, with the coarsest unit that holds it.
#[derive(Clone, Copy)]
pub(crate) struct Moment {
    seconds: f64,
    pub unit: Unit,
    pub offset: i32,
}

impl Moment {
    /// Reads a cell that is spelled as a pattern says.
    pub fn read(cell: &str, pattern: &str) -> Option<Moment> {
        let mut fields = Parsed::new();
        parse(&mut fields, cell, StrftimeItems::new(pattern)).ok()?;
        let time = if fields.minute().is_some() { fields.to_naive_time().ok()? } else { NaiveTime::MIN };
        let clock = f64::from(time.num_seconds_from_midnight()) + f64::from(time.nanosecond() / 1000) / 1e6;
        let unit = match (fields.month(), fields.day()) {
            (None, _) => return fields.minute().map(|_| Moment { seconds: clock, unit: Unit::Clock, offset: 0 }),
            (_, None) => fields.set_day(1).map(|()| Unit::Months).ok()?,
            _ if clock == 0.0 && fields.offset().unwrap_or(0) == 0 => Unit::Days,
            _ => Unit::Seconds,
        };
        let date = fields.to_naive_date().ok().filter(|date| date.year() >= 1000)?;
        let offset = fields.offset().unwrap_or(0);
        let midnight = date.and_time(NaiveTime::MIN).and_utc().timestamp() - i64::from(offset);
        Some(Moment { seconds: midnight as f64 + clock, unit, offset })
    }

    /// Its number in a column of some unit, unless one is a time of day and the other is not.
    pub fn count(self, unit: Unit) -> Option<f64> {
        match unit {
            _ if (unit == Unit::Clock) != (self.unit == Unit::Clock) => None,
            Unit::Clock | Unit::Seconds => Some(self.seconds),
            Unit::Days => Some((self.seconds / DAY).floor()),
            Unit::Months => {
                let date = DateTime::from_timestamp(self.seconds as i64, 0)?;
                Some(f64::from(12 * (date.year() - 1970)) + f64::from(date.month0()))
            }
        }
    }
}

impl Calendar {
    pub fn is_sound(&self) -> bool {
        !StrftimeItems::new(&self.pattern).any(|item| item == Item::Error)
            && !self.pattern.contains("%#")
            && FixedOffset::east_opt(self.offset).is_some()
    }

    /// Whether the day stands before the month, if the spelling has both as numbers before the year.
    pub fn has_day_first(&self) -> Option<bool> {
        let place = |letters: [char; 2]| self.pattern.find(letters);
        let [day, month, year] = [place(['d', 'd'])?, place(['m', 'm'])?, place(['Y', 'y'])?];
        (year > month).then_some(day < month)
    }

    /// The number for what a user typed. Where the day and the month could be either way round, they are as in this calendar, or
    /// else there is none.
    pub fn number(&self, text: &str) -> Option<f64> {
        let read = |day_first: bool| Moment::read(text.trim(), &pattern_of(text.trim(), day_first)?)?.count(self.unit);
        match (self.has_day_first(), read(true), read(false)) {
            (Some(day_first), ..) => read(day_first),
            (None, Some(one), Some(other)) if one != other => None,
            (None, one, other) => one.or(other),
        }
    }

    pub fn text(&self, count: f64) -> String {
        let seconds = match self.unit {
            Unit::Clock | Unit::Seconds => count,
            Unit::Days => DAY * count.round(),
            Unit::Months => {
                let months = (count.round() as i32).clamp(-23_000, 96_000);
                let first = NaiveDate::from_ymd_opt(1970 + months.div_euclid(12), 1 + months.rem_euclid(12) as u32, 1);
                first.unwrap_or_default().and_time(NaiveTime::MIN).and_utc().timestamp() as f64
            }
        };
        let moment =
            DateTime::from_timestamp_micros((1e6 * seconds.clamp(ERA[0], ERA[1])).round() as i64).unwrap_or_default();
        let zone = FixedOffset::east_opt(self.offset).expect("the calendar is sound");
        moment.with_timezone(&zone).format(&self.pattern).to_string()
    }
}

/// A cell's runs of digits, of Latin letters, and of anything else.
fn runs(cell: &str) -> Vec<&str> {
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_alphabetic());
    cell.as_bytes().chunk_by(|a, b| class(a) == class(b)).filter_map(|run| str::from_utf8(run).ok()).collect()
}

/// The pattern by which a cell would be a date or a time. `day_first` settles the order in `03/04/2021`.
pub(crate) fn pattern_of(cell: &str, day_first: bool) -> Option<String> {
    let runs = runs(Some(cell).filter(|cell| cell.len() <= 60 && !cell.contains('%'))?);
    let is_digits = |at: usize| runs.get(at).is_some_and(|run| run.as_bytes()[0].is_ascii_digit());
    let is_half = |run: &&str| run.eq_ignore_ascii_case("am") || run.eq_ignore_ascii_case("pm");
    let mut pattern = Vec::from_iter(runs.iter().map(|run| run.to_string()));
    let mut numbers = Vec::new();
    let mut has_month = false;
    let mut has_time = false;
    let mut at = 0;
    while let Some(&run) = runs.get(at) {
        let follows = |skip: usize, marks: &[&str]| is_digits(at + skip + 1) && marks.contains(&runs[at + skip]);
        let (field, length) = match run {
            _ if is_digits(at) && !has_time && follows(1, &[":"]) && runs[at + 2].len() == 2 => {
                has_time = true;
                let hour = match runs.iter().any(is_half) {
                    true => {
                        if run.starts_with('0') {
                            "%I"
                        } else {
                            "%-I"
                        }
                    }
                    false => {
                        if run.len() == 1 {
                            "%-H"
                        } else {
                            "%H"
                        }
                    }
                };
                match (follows(3, &[":"]), follows(5, &["."])) {
                    (true, true) => (format!("{hour}:%M:%S%.f"), 7),
                    (true, false) => (format!("{hour}:%M:%S"), 5),
                    _ => (format!("{hour}:%M"), 3),
                }
            }
            "+" | "-" | " +" | " -" if has_time && is_digits(at + 1) && !numbers.is_empty() => {
                let (zone, length) = if follows(2, &[":"]) { ("%:z", 4) } else { ("%z", 2) };
                (format!("{}{zone}", &run[..run.len() - 1]), length)
            }
            _ if is_digits(at) => {
                numbers.push(at);
                (String::new(), 1)
            }
            _ if is_half(&run) => (if run.starts_with(['a', 'p']) { "%P" } else { "%p" }.into(), 1),
            _ if run.parse::<Month>().is_ok() => {
                has_month = true;
                (if run.len() == 3 { "%b" } else { "%B" }.into(), 1)
            }
            _ if run.parse::<Weekday>().is_ok() => (if run.len() == 3 { "%a" } else { "%A" }.into(), 1),
            "T" | "Z" | "UTC" | "GMT" | "at" | "of" | "st" | "nd" | "rd" | "th" => (run.into(), 1),
            _ if run.as_bytes()[0].is_ascii_alphabetic() => return None,
            _ => (run.into(), 1),
        };
        pattern[at..at + length].fill(String::new());
        pattern[at] = field;
        at += length;
    }
    let lengths = Vec::from_iter(numbers.iter().map(|&at| runs[at].len()));
    let is_mark = |run: &str| matches!(run, "-" | "/" | "." | ". ") || !run.is_ascii();
    let fields = match (has_month, &lengths[..]) {
        (false, _) if !numbers.iter().rev().skip(1).all(|&at| is_mark(runs[at + 1])) => return None,
        (false, []) if has_time && !runs.iter().any(|run| run.parse::<Weekday>().is_ok()) => "",
        (false, [8]) => "D",
        (false, [4, 1 | 2, 1 | 2]) => "Ymd",
        (false, [1 | 2, 1 | 2, 2 | 4]) => {
            if day_first {
                "dmY"
            } else {
                "mdY"
            }
        }
        (false, [4, 2]) if !cell.contains('.') => "Ym",
        (false, [1 | 2, 4]) if cell.contains('/') => "mY",
        (true, [4, 1 | 2]) => "Yd",
        (true, [1 | 2, 2 | 4]) => "dY",
        (true, [4]) => "Y",
        _ => return None,
    };
    let is_padded = !lengths.contains(&1);
    for (at, field) in numbers.into_iter().zip(fields.chars()) {
        pattern[at] = match field {
            'D' => "%Y%m%d".into(),
            'Y' => if runs[at].len() == 4 { "%Y" } else { "%y" }.into(),
            _ => format!("%{}{field}", if is_padded { "" } else { "-" }),
        };
    }
    Some(pattern.concat())
}
