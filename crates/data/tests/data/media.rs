//! Pictures of any depth and number of pages, and the samples of recordings.

use std::io::Cursor;

use harmonium_data::Dataset;
use image::{Frame, GrayImage, ImageBuffer, ImageFormat, Luma, RgbaImage};
use tiff::encoder::TiffEncoder;
use tiff::encoder::colortype::{Gray16, Gray32Float};

use crate::fixtures::{encoded, grey_png};
use crate::support::*;

fn deep_png(levels: [u16; 2]) -> Vec<u8> {
    encoded(ImageBuffer::<Luma<u16>, _>::from_vec(2, 1, levels.into()).unwrap(), ImageFormat::Png)
}

pub fn stack(pages: &[[u16; 2]]) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::new(&mut bytes).unwrap();
    pages.iter().for_each(|page| encoder.write_image::<Gray16>(2, 1, page).unwrap());
    bytes.into_inner()
}

/// A big-endian TIFF of 2 × 1 pixels, with a palette if `colours` are given.
fn raw_tiff(bits: u16, pixels: [u8; 4], colours: &[u16]) -> Vec<u8> {
    let interpretation = if colours.is_empty() { 1 } else { 3 };
    let tags = [[256, 2], [257, 1], [258, bits], [259, 1], [262, interpretation], [273, 8], [278, 1], [279, 4]];
    let mut entries = Vec::from_iter(tags.map(|[tag, value]| [tag, 3, 0, 1, value, 0]));
    entries.extend((!colours.is_empty()).then_some([320, 3, 0, colours.len() as u16, 0, 12]));
    let directory = 12 + 2 * colours.len() as u32;
    let words = [colours, &[entries.len() as u16], entries.as_flattened(), &[0, 0]].concat();
    let head = [*b"MM\0*", directory.to_be_bytes(), pixels].concat();
    head.into_iter().chain(words.into_iter().flat_map(u16::to_be_bytes)).collect()
}

#[test]
fn deep_levels_keep_their_values() {
    assert_eq!(shown(&read("a.png", deep_png([300, 699]))), ["300|699"]);
    assert_eq!(shown(&read("a.tif", raw_tiff(12, [0x12, 0xc2, 0xbb, 0], &[]))), ["300|699"]);
    let mut floats = Cursor::new(Vec::new());
    TiffEncoder::new(&mut floats).unwrap().write_image::<Gray32Float>(2, 1, &[-1.5, 40.25]).unwrap();
    assert_eq!(shown(&read("a.tif", floats.get_ref())), ["-1.5|40.25"]);
    assert_eq!(shown(&read_with("a.tif", floats.get_ref(), &options!("image-size": 1)).unwrap()), ["-1.5"]);
}

#[test]
fn deep_levels_become_bytes_beside_bytes() {
    let scratch = Scratch::new();
    scratch.put("in/a.png", deep_png([51 * 257, 65_535]));
    scratch.put("in/b.png", grey_png(2, 1, 51));
    let data = scratch.read("in", &options!()).unwrap();
    assert_eq!(cells(&data), [0.2, 1.0, 0.2, 0.2]);
    assert_noted(&data, "rounded");
}

#[test]
fn a_palette_gives_its_colours() {
    let palette = [10, 20, 30, 40, 50, 60].map(|level| level * 257);
    let data = read("a.tif", raw_tiff(1, [0b1000_0000, 0, 0, 0], &palette));
    assert_eq!(data.schema.to_pixels(&data.rows, 0), [20, 40, 60, 10, 30, 50]);
}

#[test]
fn every_page_is_a_row_and_a_files_pages_stay_together() {
    let pages = [[300, 699], [400, 500], [1000, 20]];
    assert_eq!(shown(&read("a.tif", stack(&pages))), ["300|699", "400|500", "1000|20"]);
    let scratch = Scratch::new();
    scratch.put("in/cat/a.tif", stack(&pages[..2]));
    scratch.put("in/dog/b.tif", stack(&pages[2..]));
    let data = scratch.read("in", &options!("labels": "folder")).unwrap();
    assert_eq!(data.rows.groups, Some(vec![0, 0, 1]));
    assert_eq!(data.labels().unwrap().concat(), ["cat", "cat", "dog"]);
    let patches = scratch.read("in", &options!("patch": 1, "patches": 30, "whiten": false)).unwrap();
    assert_eq!(patches.rows.len(), 30);
}

#[test]
fn an_animation_by_itself_gives_all_its_frames() {
    let mut bytes = Vec::new();
    let frames = [51, 255].map(|level| Frame::new(RgbaImage::from_pixel(1, 1, [level, level, level, 255].into())));
    image::codecs::gif::GifEncoder::new(&mut bytes).encode_frames(frames).unwrap();
    assert_eq!(cells(&read("a.gif", &bytes)), [0.2, 1.0]);
    let scratch = Scratch::new();
    scratch.put("in/a.gif", bytes);
    assert_eq!(cells(&scratch.read("in", &options!()).unwrap()), [0.2]);
}

#[test]
fn other_formats_of_pictures_open() {
    for name in ["a.webp", "a.tga"] {
        let picture = encoded(GrayImage::from_pixel(2, 1, [51].into()), ImageFormat::from_path(name).unwrap());
        assert_eq!(cells(&read(name, picture)), [0.2; 2]);
    }
}

/// A tone of 50 ms in one channel at 8 kHz. `sample` is given levels of 16 bits.
fn wav<const SIZE: usize>(format: u16, sample: impl Fn(i16) -> [u8; SIZE]) -> Vec<u8> {
    let samples = Vec::from_iter((0..400).flat_map(|at| sample((9000.0 * (0.3 * f64::from(at)).sin()) as i16)));
    let [size, length] = [SIZE, samples.len()].map(|count| count as u16);
    let words = |words: &[u16]| Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
    let layout = words(&[16, 0, format, 1, 8000, 0, 8000 * size, 0, size, 8 * size]);
    [b"RIFF", &words(&[length + 36, 0])[..], b"WAVEfmt ", &layout, b"data", &words(&[length, 0]), &samples].concat()
}

#[test]
fn a_recording_is_the_same_in_any_type_of_sample() {
    let frames = |data: Dataset| data.schema.row_values(&data.rows, 1);
    let usual = wav(1, i16::to_le_bytes);
    let expected = frames(read("a.wav", &usual));
    let doubles = wav(3, |level| (f64::from(level) / 32_768.0).to_le_bytes());
    for other in [doubles, wav(1, |level| i64::from(level).to_le_bytes())] {
        frames(read("a.wav", other))
            .into_iter()
            .zip(&expected)
            .for_each(|(own, &usual)| assert_close(own, usual, 1e-4));
    }
    assert_refused(read_with("a.wav", wav(2, i16::to_le_bytes), &options!()), &["compressed", "16-bit WAV"]);
    assert_refused(read_with("a.wav", &usual[..700], &options!()), &["cut short"]);
}
