//! The pages of a TIFF file, in their own depth.
//!
//! The `image` crate reads only the first page, and neither it nor the `tiff` crate takes a palette or samples of 9 to
//! 15 bits. Such a page is described to the decoder as plain grey, and its indices or bits are put together here.

use std::io::Cursor;

use image::metadata::Orientation;
use image::{DynamicImage, ImageBuffer, Rgb32FImage, Rgba, RgbaImage};
use tiff::decoder::{Decoder, DecodingResult, Limits};
use tiff::tags::{PhotometricInterpretation, Tag, Type};
use tiff::{ColorType, TiffError, TiffResult};

use super::decode::{MOST_BYTES, too_large, unsupported};
use crate::error::{Outcome, Problem, refuse};

impl From<TiffError> for Problem {
    fn from(cause: TiffError) -> Problem {
        match cause {
            TiffError::LimitsExceeded => too_large(),
            TiffError::UnsupportedError(kind) => unsupported(kind),
            _ => Problem::damaged("a picture", cause),
        }
    }
}

/// Turns a pixel's first four samples into red, green, blue and alpha.
type Painter<'a> = Box<dyn Fn([f32; 4]) -> [f32; 4] + 'a>;

/// What a page's directory says.
struct Page {
    /// The page's index among all the file's directories.
    index: usize,
    /// The byte at which the directory begins.
    start: usize,
    width: u32,
    height: u32,
    tile_width: Option<u32>,
    bits: u32,
    /// All the reds, then the greens and the blues.
    palette: Option<Vec<u16>>,
    has_alpha: bool,
    orientation: Orientation,
}

/// The pages, without the thumbnails and masks that may lie between them.
fn pages(bytes: &[u8]) -> TiffResult<Vec<Page>> {
    let mut decoder = Decoder::new(Cursor::new(bytes))?;
    let mut pages = Vec::new();
    for index in 0.. {
        let mut number = |tag| decoder.find_tag_unsigned_vec::<u32>(tag).map(|all| all?.first().copied());
        let is_thumbnail_or_mask = number(Tag::NewSubfileType)?.is_some_and(|flags| flags & 0b101 != 0);
        let has_palette =
            number(Tag::PhotometricInterpretation)? == Some(PhotometricInterpretation::RGBPalette.to_u16().into());
        let orientation = number(Tag::Orientation)?.and_then(|code| Orientation::from_exif(code.try_into().ok()?));
        let page = Page {
            index,
            width: number(Tag::ImageWidth)?.unwrap_or(0),
            height: number(Tag::ImageLength)?.unwrap_or(0),
            tile_width: number(Tag::TileWidth)?,
            bits: number(Tag::BitsPerSample)?.unwrap_or(1),
            has_alpha: matches!(number(Tag::ExtraSamples)?, Some(1 | 2)),
            orientation: orientation.unwrap_or(Orientation::NoTransforms),
            palette: has_palette.then(|| decoder.get_tag_u16_vec(Tag::ColorMap)).transpose()?,
            start: decoder.ifd_pointer().map_or(0, |pointer| pointer.0 as usize),
        };
        pages.extend((index == 0 || !is_thumbnail_or_mask).then_some(page));
        if !decoder.more_images() {
            break;
        }
        decoder.next_image()?;
    }
    Ok(pages)
}

/// Overwrites a tag's value with one number, in the directory that begins at the byte `start`.
fn set_tag(file: &mut [u8], start: usize, tag: Tag, value: u32) -> Option<()> {
    let is_little_endian = file.starts_with(b"II");
    let encoded = |number: u32, size: usize| match is_little_endian {
        true => u64::from(number).to_le_bytes()[..size].to_vec(),
        false => u64::from(number).to_be_bytes()[8 - size..].to_vec(),
    };
    // BigTIFF, version 43, has wider counts and values.
    let (heading, field) = if file[2..4].contains(&43) { (8, 8) } else { (2, 4) };
    let code = encoded(tag.to_u16().into(), 2);
    let entry = file.get_mut(start + heading..)?.chunks_exact_mut(4 + 2 * field).find(|entry| entry[..2] == code)?;
    let fields = [encoded(Type::LONG.to_u16().into(), 2), encoded(1, field), encoded(value, 4)].concat();
    entry[2..][..fields.len()].copy_from_slice(&fields);
    Some(())
}

impl Page {
    /// Whether the page's samples straddle bytes.
    fn is_packed(&self) -> bool {
        (9..16).contains(&self.bits)
    }

    fn describe_as_grey(&self, file: &mut [u8]) {
        let mut set = |tag, value| set_tag(file, self.start, tag, value);
        if self.palette.is_some() {
            set(Tag::PhotometricInterpretation, PhotometricInterpretation::BlackIsZero.to_u16().into());
        }
        if self.is_packed() {
            set(Tag::BitsPerSample, 1);
            set(Tag::ImageWidth, self.width.saturating_mul(self.bits));
            self.tile_width.and_then(|width| set(Tag::TileWidth, width.saturating_mul(self.bits)));
        }
    }

    /// The numbers in rows of bytes that each hold `count` of them, with the highest bit first.
    fn unpacked(&self, bytes: &[u8], count: usize) -> Vec<f32> {
        let bits = self.bits as usize;
        let number = |row: &[u8], at: usize| {
            let bit = |place: usize| u16::from(row[place / 8] >> (7 - place % 8) & 1);
            f32::from((at * bits..(at + 1) * bits).fold(0, |number, place| number << 1 | bit(place)))
        };
        bytes
            .chunks_exact((count * bits).div_ceil(8))
            .flat_map(|row| (0..count).map(move |at| number(row, at)))
            .collect()
    }

    fn read(&self, decoder: &mut Decoder<Cursor<&[u8]>>) -> Outcome<DynamicImage> {
        decoder.seek_to_image(self.index)?;
        let colours = decoder.colortype()?;
        let channels = usize::from(colours.num_samples());
        let pixels = self.width as usize * self.height as usize;
        if pixels.saturating_mul(channels * self.bits.div_ceil(8) as usize) > MOST_BYTES {
            return Err(too_large());
        } else if self.is_packed() && channels > 1 {
            return Err(unsupported(format!("colours of {} bits", self.bits)));
        }
        let mut buffer = DecodingResult::U8(Vec::new());
        let is_planar = decoder.read_image_to_buffer(&mut buffer)?.planes > 1;
        macro_rules! floats {
            ($samples:ident) => {
                $samples.iter().map(|&sample| sample as f32).collect()
            };
        }
        let samples: Vec<f32> = match &buffer {
            DecodingResult::U8(bytes) if self.bits != 8 => {
                self.unpacked(bytes, self.width as usize * if is_planar { 1 } else { channels })
            }
            DecodingResult::U8(all) => floats!(all),
            DecodingResult::U16(all) => floats!(all),
            DecodingResult::U32(all) => floats!(all),
            DecodingResult::U64(all) => floats!(all),
            DecodingResult::I8(all) => floats!(all),
            DecodingResult::I16(all) => floats!(all),
            DecodingResult::I32(all) => floats!(all),
            DecodingResult::I64(all) => floats!(all),
            DecodingResult::F64(all) => floats!(all),
            DecodingResult::F32(all) => all.clone(),
            DecodingResult::F16(all) => all.iter().map(|sample| sample.to_f32()).collect(),
        };
        let paint = self.painter(colours)?;
        let colour = |x: u32, y: u32| {
            let pixel = y as usize * self.width as usize + x as usize;
            let place = |channel| if is_planar { channel * pixels + pixel } else { pixel * channels + channel };
            paint(std::array::from_fn(|channel| samples[place(channel.min(channels - 1))]))
        };
        let Page { width, height, .. } = *self;
        let mut picture: DynamicImage = match buffer {
            DecodingResult::U8(_) | DecodingResult::U16(_) if self.bits <= 8 || self.palette.is_some() => {
                RgbaImage::from_fn(width, height, |x, y| colour(x, y).map(|level| level as u8).into()).into()
            }
            DecodingResult::U8(_) | DecodingResult::U16(_) => {
                ImageBuffer::from_fn(width, height, |x, y| Rgba(colour(x, y).map(|level| level as u16))).into()
            }
            _ => Rgb32FImage::from_fn(width, height, |x, y| std::array::from_fn(|k| colour(x, y)[k]).into()).into(),
        };
        picture.apply_orientation(self.orientation);
        Ok(picture)
    }

    fn painter(&self, colours: ColorType) -> Outcome<Painter<'_>> {
        let full = if self.bits <= 8 { 255.0 } else { 65_535.0 };
        // Samples of fewer than 8 bits are spread from black to white.
        let gain = 255.0 / ((1 << self.bits.min(8)) - 1) as f32;
        let is_grey = matches!(colours, ColorType::Gray(_)) || colours.num_samples() == 2 && self.has_alpha;
        let alpha = move |sample: f32| if self.has_alpha { gain * sample } else { full };
        Ok(match (colours, &self.palette) {
            (_, Some(palette)) => Box::new(move |[index, opacity, ..]| {
                let level =
                    |k: usize| palette.get(k * palette.len() / 3 + index as usize).map_or(0, |level| level >> 8);
                [level(0).into(), level(1).into(), level(2).into(), alpha(opacity)]
            }),
            _ if is_grey => {
                Box::new(move |[grey, opacity, ..]| [gain * grey, gain * grey, gain * grey, alpha(opacity)])
            }
            (ColorType::RGB(_), _) => Box::new(move |[red, green, blue, _]| [red, green, blue, full]),
            (ColorType::RGBA(_), _) => Box::new(|pixel| pixel),
            (ColorType::CMYK(8 | 16), _) => Box::new(move |[cyan, magenta, yellow, black]| {
                let [red, green, blue] = [cyan, magenta, yellow].map(|ink| (full - ink) * (1.0 - black / full));
                [red, green, blue, full]
            }),
            // The conversion is that of JPEG (ITU-T T.871, section 7).
            (ColorType::YCbCr(8), _) => Box::new(move |[luma, blue, red, _]| {
                let [blue, red] = [blue, red].map(|difference| difference - 128.0);
                [luma + 1.402 * red, luma - 0.3441 * blue - 0.7141 * red, luma + 1.772 * blue, full].map(f32::round)
            }),
            (ColorType::Multiband { num_samples, .. }, _) => {
                refuse!("it is a TIFF of {num_samples} bands, which is not read; save its array as .npy")
            }
            _ => return Err(unsupported(format!("the colours {colours:?}"))),
        })
    }
}

/// Calls `take` on each page in turn.
pub(super) fn for_each_page(mut bytes: Vec<u8>, take: &mut dyn FnMut(DynamicImage) -> Outcome<()>) -> Outcome<()> {
    let pages = pages(&bytes)?;
    pages.iter().for_each(|page| page.describe_as_grey(&mut bytes));
    let mut limits = Limits::default();
    limits.decoding_buffer_size = MOST_BYTES;
    limits.intermediate_buffer_size = MOST_BYTES;
    let mut decoder = Decoder::new(Cursor::new(&bytes[..]))?.with_limits(limits);
    pages.iter().try_for_each(|page| take(page.read(&mut decoder)?))
}
