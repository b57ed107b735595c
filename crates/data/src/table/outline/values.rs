//! Parquet's values as text, and back without loss.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Timelike};
use npyz::half::f16;
use num_bigint::{BigInt, Sign};
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::data_type::{ByteArray, Int96};
use parquet::schema::types::ColumnDescriptor;

use crate::table::Declared;

const NANOS: i64 = 1_000_000_000;
/// The Julian day of 1 January 1970.
const JULIAN_EPOCH: i64 = 2_440_588;
const UTC: &str = "+00:00";
/// The prefix of the hexadecimal digits that stand for bytes that are not text.
const HEXADECIMAL: &str = "\\x";

/// A value as the file stores it.
#[derive(Clone, Debug)]
pub(crate) enum Stored {
    Boolean(bool),
    Integer(i64),
    Real(f64),
    Bytes(ByteArray),
    Int96(Int96),
}

/// What a column's stored values stand for. A time counts `ticks` to the second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Meaning {
    Boolean,
    Integer {
        bits: u32,
        signed: bool,
    },
    Half,
    Single,
    Double,
    /// `length` is that of the stored bytes, or `None` if an integer is stored.
    Decimal {
        scale: usize,
        precision: usize,
        length: Option<usize>,
    },
    Date,
    Time {
        ticks: i64,
    },
    Timestamp {
        ticks: i64,
        utc: bool,
    },
    /// The twelve-byte timestamp of Spark and Impala.
    Int96,
    Uuid,
    String,
    Bytes,
}

fn ticks_of(unit: &TimeUnit) -> i64 {
    match unit {
        TimeUnit::MILLIS => 1000,
        TimeUnit::MICROS => 1_000_000,
        TimeUnit::NANOS => NANOS,
    }
}

fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn from_hexadecimal(digits: &str) -> Option<Vec<u8>> {
    (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok()).collect()
}

fn decimal_text(unscaled: &BigInt, scale: usize) -> String {
    let digits = format!("{:0>width$}", unscaled.magnitude().to_string(), width = scale + 1);
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    let sign = if unscaled.sign() == Sign::Minus { "-" } else { "" };
    format!("{sign}{whole}{}{fraction}", if scale > 0 { "." } else { "" })
}

/// The digits of a number with `scale` decimals, without the point. Only a fill can have more, and it is rounded.
fn unscaled(text: &str, scale: usize) -> Option<BigInt> {
    let is_exact = !text.contains('e') && text.split_once('.').map_or(0, |(_, fraction)| fraction.len()) == scale;
    let text = if is_exact { text.to_owned() } else { format!("{:.scale$}", text.parse::<f64>().ok()?) };
    text.replace('.', "").parse().ok()
}

fn moment(count: i64, ticks: i64) -> Option<NaiveDateTime> {
    let nanos = count.rem_euclid(ticks) * (NANOS / ticks);
    Some(DateTime::from_timestamp(count.div_euclid(ticks), nanos as u32)?.naive_utc())
}

/// The ticks in so many seconds and nanoseconds, if they are a whole number.
fn count_ticks(seconds: i64, nanos: u32, ticks: i64) -> Option<i64> {
    let fraction = Some(i64::from(nanos)).filter(|nanos| nanos % (NANOS / ticks) == 0)? / (NANOS / ticks);
    seconds.checked_mul(ticks)?.checked_add(fraction)
}

fn parse_date(text: &str) -> Option<NaiveDate> {
    text.parse::<NaiveDate>().ok().filter(|date| date.to_string() == text)
}

/// Reads `2021-01-31 12:00:00.5`, or a date alone.
pub(crate) fn parse_moment(text: &str) -> Option<NaiveDateTime> {
    let (date, time) = text.split_once(' ').unwrap_or((text, "00:00:00"));
    Some(parse_date(date)?.and_time(NaiveTime::parse_from_str(time, "%H:%M:%S%.f").ok()?))
}

impl Meaning {
    pub fn of(column: &ColumnDescriptor) -> Meaning {
        let physical = column.physical_type();
        let integer = |bits, signed| Meaning::Integer { bits, signed };
        match (column.logical_type_ref(), column.converted_type(), physical) {
            (Some(LogicalType::Time(time)), ..) => Meaning::Time { ticks: ticks_of(&time.unit) },
            (Some(LogicalType::Timestamp(stamp)), ..) => {
                Meaning::Timestamp { ticks: ticks_of(&stamp.unit), utc: stamp.is_adjusted_to_u_t_c }
            }
            (Some(LogicalType::Uuid), ..) => Meaning::Uuid,
            (Some(LogicalType::Float16), ..) => Meaning::Half,
            (_, ConvertedType::DECIMAL, _) if column.type_precision() <= 76 => Meaning::Decimal {
                scale: column.type_scale().clamp(0, 76) as usize,
                precision: column.type_precision().max(1) as usize,
                length: match physical {
                    Physical::FIXED_LEN_BYTE_ARRAY => Some(column.type_length().max(0) as usize),
                    Physical::BYTE_ARRAY => Some(32),
                    _ => None,
                },
            },
            (_, ConvertedType::DATE, _) => Meaning::Date,
            (_, ConvertedType::TIME_MILLIS, _) => Meaning::Time { ticks: 1000 },
            (_, ConvertedType::TIME_MICROS, _) => Meaning::Time { ticks: 1_000_000 },
            (_, ConvertedType::TIMESTAMP_MILLIS, _) => Meaning::Timestamp { ticks: 1000, utc: true },
            (_, ConvertedType::TIMESTAMP_MICROS, _) => Meaning::Timestamp { ticks: 1_000_000, utc: true },
            (_, ConvertedType::UTF8 | ConvertedType::ENUM | ConvertedType::JSON, _) => Meaning::String,
            (_, ConvertedType::INT_8, _) => integer(8, true),
            (_, ConvertedType::INT_16, _) => integer(16, true),
            (_, ConvertedType::UINT_8, _) => integer(8, false),
            (_, ConvertedType::UINT_16, _) => integer(16, false),
            (_, ConvertedType::UINT_32, _) => integer(32, false),
            (_, ConvertedType::UINT_64, _) => integer(64, false),
            (.., Physical::BOOLEAN) => Meaning::Boolean,
            (.., Physical::INT32) => integer(32, true),
            (.., Physical::INT64) => integer(64, true),
            (.., Physical::INT96) => Meaning::Int96,
            (.., Physical::FLOAT) => Meaning::Single,
            (.., Physical::DOUBLE) => Meaning::Double,
            (.., Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY) => Meaning::Bytes,
        }
    }

    pub fn is_number(self) -> bool {
        matches!(self, Meaning::Boolean | Meaning::Integer { .. } | Meaning::Half | Meaning::Single | Meaning::Double)
    }

    pub fn declared(self) -> Declared {
        match self {
            Meaning::Date | Meaning::Time { .. } | Meaning::Timestamp { .. } | Meaning::Int96 => Declared::Dates,
            Meaning::Uuid => Declared::Unmodelled(crate::reasons::IDS),
            Meaning::String | Meaning::Bytes => Declared::Strings,
            _ => Declared::Nothing,
        }
    }

    pub fn text(self, value: &Stored) -> String {
        match *value {
            Stored::Boolean(truth) => truth.to_string(),
            Stored::Real(real) if self == Meaning::Single => (real as f32).to_string(),
            Stored::Real(real) => real.to_string(),
            // A time beyond the calendar's range is written as its stored number.
            Stored::Integer(count) => self.integer_text(count).unwrap_or_else(|| count.to_string()),
            Stored::Bytes(ref bytes) => self.bytes_text(bytes.data()),
            Stored::Int96(stamp) => {
                let nanos = (u64::from(stamp.data()[1]) << 32 | u64::from(stamp.data()[0])) % NANOS as u64;
                let moment = DateTime::from_timestamp(stamp.to_seconds(), nanos as u32);
                moment.map(|moment| moment.naive_utc().to_string()).unwrap_or_default()
            }
        }
    }

    fn integer_text(self, count: i64) -> Option<String> {
        Some(match self {
            Meaning::Integer { bits, signed: false } => (count as u64 & u64::MAX >> (64 - bits)).to_string(),
            Meaning::Decimal { scale, .. } => decimal_text(&count.into(), scale),
            Meaning::Date => moment(count.checked_mul(86_400)?, 1)?.date().to_string(),
            Meaning::Time { ticks } => moment(count, ticks)?.time().to_string(),
            Meaning::Timestamp { ticks, utc } => format!("{}{}", moment(count, ticks)?, if utc { UTC } else { "" }),
            _ => return None,
        })
    }

    fn bytes_text(self, bytes: &[u8]) -> String {
        let is_text = |text: &str| !text.starts_with(HEXADECIMAL) && !text.contains(|c| c < '\t');
        match (self, bytes, str::from_utf8(bytes)) {
            (Meaning::Decimal { scale, .. }, ..) => decimal_text(&BigInt::from_signed_bytes_be(bytes), scale),
            (Meaning::Half, &[low, high], _) => f16::from_le_bytes([low, high]).to_string(),
            (Meaning::Uuid, ..) if bytes.len() == 16 => {
                [0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hexadecimal(&bytes[group])).join("-")
            }
            (Meaning::String, ..) => String::from_utf8_lossy(bytes).into_owned(),
            // Older programs store their strings as plain bytes.
            (_, _, Ok(text)) if is_text(text) => text.to_owned(),
            _ => format!("{HEXADECIMAL}{}", hexadecimal(bytes)),
        }
    }

    /// The value for a text, if the type can hold it.
    pub fn parse(self, text: &str) -> Option<Stored> {
        let bytes = |bytes: Vec<u8>| Stored::Bytes(bytes.into());
        let is_stored_count = text.bytes().all(|byte| byte.is_ascii_digit());
        Some(match self {
            // A time that is modelled as a number gets a number as its fill.
            Meaning::Date | Meaning::Time { .. } | Meaning::Timestamp { .. } if is_stored_count => {
                Stored::Integer(text.parse().ok()?)
            }
            Meaning::Boolean => Stored::Boolean(text.to_ascii_lowercase().parse().ok()?),
            Meaning::Integer { bits, signed } => {
                let range = if signed { -1 << (bits - 1)..1 << (bits - 1) } else { 0..1i128 << bits };
                let value = text.parse().ok().filter(|value| range.contains(value) && value.to_string() == text)?;
                Stored::Integer(value as i64)
            }
            Meaning::Half => bytes(f16::from_f32(text.parse().ok()?).to_le_bytes().into()),
            Meaning::Single => Stored::Real(text.parse::<f32>().ok()?.into()),
            Meaning::Double => Stored::Real(text.parse().ok()?),
            Meaning::Decimal { scale, precision, length } => {
                let digits =
                    unscaled(text, scale).filter(|digits| digits.magnitude().to_string().len() <= precision)?;
                let Some(length) = length else { return Some(Stored::Integer(digits.try_into().ok()?)) };
                let short = digits.to_signed_bytes_be();
                let padding =
                    vec![if digits.sign() == Sign::Minus { 0xff } else { 0 }; length.checked_sub(short.len())?];
                bytes([padding, short].concat())
            }
            Meaning::Date => Stored::Integer(parse_date(text)?.and_time(NaiveTime::MIN).and_utc().timestamp() / 86_400),
            Meaning::Time { ticks } => {
                let time = NaiveTime::parse_from_str(text, "%H:%M:%S%.f").ok()?;
                Stored::Integer(count_ticks(time.num_seconds_from_midnight().into(), time.nanosecond(), ticks)?)
            }
            Meaning::Timestamp { ticks, utc } => {
                let moment = parse_moment(if utc { text.strip_suffix(UTC)? } else { text })?;
                Stored::Integer(count_ticks(moment.and_utc().timestamp(), moment.nanosecond(), ticks)?)
            }
            Meaning::Int96 => {
                let moment = parse_moment(text)?;
                let nanos = count_ticks(moment.num_seconds_from_midnight().into(), moment.nanosecond(), NANOS)?;
                let day = moment.and_utc().timestamp().div_euclid(86_400) + JULIAN_EPOCH;
                Stored::Int96(vec![nanos as u32, (nanos >> 32) as u32, day as u32].into())
            }
            Meaning::Uuid => bytes(from_hexadecimal(&text.replace('-', "")).filter(|bytes| bytes.len() == 16)?),
            Meaning::String => bytes(text.into()),
            Meaning::Bytes => bytes(text.strip_prefix(HEXADECIMAL).map_or(Some(text.into()), from_hexadecimal)?),
        })
    }
}
