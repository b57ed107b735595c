//! The samples of a WAV file.

use std::io::Cursor;

use waveadapter::{WavError, WavReader};

use crate::error::{Outcome, Problem, refuse};

const WHAT: &str = "a WAV file";
/// The format code of samples that are integers.
const INTEGERS: u16 = 1;

pub(super) struct Sound {
    /// The mean of the channels, from −1 to 1.
    pub samples: Vec<f32>,
    /// The sampling rate, in hertz.
    pub rate: usize,
}

fn damaged(cause: WavError) -> Problem {
    Problem::damaged(WHAT, cause)
}

/// Reads samples that are 64-bit integers. SciPy writes NumPy's default integers as they are, and they usually hold
/// samples of 16 bits.
fn wide_integers(bytes: &[u8]) -> Vec<f32> {
    let values = bytes.as_chunks().0.iter().map(|&sample| i64::from_le_bytes(sample) as f32);
    let highest = values.clone().fold(0.0, |highest, value| value.abs().max(highest));
    let full_scale = [15, 31].map(|bits| 2f32.powi(bits)).into_iter().find(|&scale| highest <= scale);
    values.map(|value| value / full_scale.unwrap_or(i64::MAX as f32)).collect()
}

fn decode(bytes: &[u8]) -> Outcome<Sound> {
    if bytes.starts_with(b"RIFX") {
        refuse!("it is a big-endian WAV file, which is not read; convert it to ordinary 16-bit WAV");
    }
    let mut reader = WavReader::new(Cursor::new(bytes)).map_err(damaged)?;
    let header = reader.params();
    if !header.length_is_unknown() && header.data_offset.saturating_add(header.data_length) > bytes.len() as u64 {
        return Err(Problem::damaged(WHAT, "it ends before its last sample"));
    }
    let interleaved = match reader.sample_format() {
        Some(_) => reader.read_all_to_float::<f32>().map_err(damaged)?.take_data(),
        None if (header.fmt.format_code, header.fmt.bits_per_sample) == (INTEGERS, 64) => {
            wide_integers(&reader.read_raw_all().map_err(damaged)?)
        }
        None => refuse!("it is a WAV file with compressed samples, which are not read; convert it to 16-bit WAV"),
    };
    if !interleaved.iter().all(|sample| sample.abs() < 1e6) {
        refuse!("some of its samples are not numbers, or are far beyond ±1; save it again");
    }
    let mean = |channels: &[f32]| channels.iter().sum::<f32>() / channels.len() as f32;
    Ok(Sound { samples: interleaved.chunks(reader.channels().max(1)).map(mean).collect(), rate: reader.sample_rate() })
}

pub(super) fn read(bytes: &[u8]) -> Outcome<Sound> {
    Problem::guard(WHAT, || decode(bytes))
}
