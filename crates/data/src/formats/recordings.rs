//! WAV files as frames of mel cepstra, each with its neighbours.

use std::f32::consts::PI;
use std::path::Path;

use realfft::RealFftPlanner;

use super::folder::Folder;
use super::wav::{self, Sound};
use crate::error::{Outcome, refuse};
use crate::formats::{ArrayFile, Container};
use crate::tensor::{Element, Tensor, cell_count};
use crate::words::counted;
use crate::{ReadOptions, Schema, files};

const COEFFICIENTS: usize = 13;
const BANDS: usize = 26;
/// The highest frequency of the bands, in hertz. It is fixed so that recordings of any sampling rate can be mixed.
const HIGHEST: f32 = 4000.0;
const RATES: std::ops::RangeInclusive<usize> = 8000..=384_000;
/// The length of a frame's window, in seconds.
const WINDOW: f32 = 0.025;
const HOP: f32 = 0.010;
const CONTEXT: usize = 5;

fn cepstra_of(path: &Path) -> Outcome<Vec<[f32; COEFFICIENTS]>> {
    let Sound { samples, rate } = wav::read(&files::read_bytes(path)?)?;
    if !RATES.contains(&rate) {
        refuse!("it has {rate} samples a second; resample it to between 8000 and 384000");
    }
    Ok(cepstra(&samples, rate as f32))
}

fn mel(hertz: f32) -> f32 {
    (hertz / 700.0).ln_1p()
}

/// The cepstral coefficients of each frame. A recording that is shorter than a window has no frames.
fn cepstra(samples: &[f32], rate: f32) -> Vec<[f32; COEFFICIENTS]> {
    let [length, hop] = [WINDOW, HOP].map(|seconds| (seconds * rate).round() as usize);
    let fft = RealFftPlanner::new().plan_fft_forward(length.next_power_of_two());
    let window = Vec::from_iter((0..length).map(|k| 0.54 - 0.46 * (2.0 * PI * k as f32 / (length - 1) as f32).cos()));
    let mut input = fft.make_input_vec();
    let mut spectrum = fft.make_output_vec();
    let frame = |start: usize| {
        input.fill(0.0);
        input.iter_mut().zip(&window).zip(&samples[start..]).for_each(|((cell, window), x)| *cell = window * x);
        fft.process(&mut input, &mut spectrum).expect("the plan made the buffers");
        // Band k is a triangle between edges k and k + 2.
        let mut edges = [1e-12; BANDS + 3];
        for (bin, hertz) in
            spectrum.iter().zip((0..).map(|k| k as f32 * rate / fft.len() as f32).take_while(|&f| f < HIGHEST))
        {
            // The gain of the usual pre-emphasis, x[t] − 0.97 x[t − 1], at 8 kHz.
            let emphasis = 1.0 + 0.97 * 0.97 - 1.94 * (PI * hertz / HIGHEST).cos();
            let power = emphasis * bin.norm_sqr() / (length * fft.len()) as f32;
            let place = mel(hertz) / mel(HIGHEST) * (BANDS + 1) as f32;
            edges[place as usize] += (1.0 - place.fract()) * power;
            edges[place as usize + 1] += place.fract() * power;
        }
        let logs = edges.map(f32::ln);
        std::array::from_fn(|order| {
            let term = |band: usize| logs[band + 1] * (PI * order as f32 * (band as f32 + 0.5) / BANDS as f32).cos();
            (0..BANDS).map(term).sum::<f32>() * (if order == 0 { 1.0 } else { 2.0 } / BANDS as f32).sqrt()
        })
    };
    (0..(samples.len() + 1).saturating_sub(length)).step_by(hop).map(frame).collect()
}

/// A row for each frame. Past a recording's ends, its first or last frame stands in.
pub(crate) fn read(
    folder: Folder,
    schema: Option<&Schema>,
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Outcome<ArrayFile> {
    let context = schema.map_or(options.context.unwrap_or(CONTEXT), |schema| schema.columns() / COEFFICIENTS / 2);
    let mut frames = Vec::new();
    let mut values = Vec::new();
    for file in 0..folder.files.len() {
        let own = folder.read(file, cepstra_of)?;
        if own.is_empty() {
            refuse!("{} is shorter than one frame of 25 ms; remove it", folder.name(file));
        }
        cell_count(&[frames.len() + own.len(), 2 * context + 1, COEFFICIENTS])?;
        for frame in 0..own.len() {
            let neighbours = (frame..=frame + 2 * context).map(|at| at.saturating_sub(context).min(own.len() - 1));
            values.extend(neighbours.flat_map(|at| own[at]));
            frames.push((file, frame));
        }
    }
    notes.push(format!(
        "Read {} as {} of 13 mel cepstral coefficients, each with {context} neighbours on either side.",
        counted(folder.files.len(), "recording"),
        counted(frames.len(), "frame")
    ));
    let tensor =
        Tensor::new(vec![frames.len(), 2 * context + 1, COEFFICIENTS], Element::F32, values.into_iter().map(f64::from));
    Ok(ArrayFile::new(tensor, Container::Frames { folder, frames }))
}
