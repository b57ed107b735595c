//! The pictures in one file: upright, opaque, and as RGB of 8 bits, 16 bits or floats.

use std::fmt::Display;
use std::io::Cursor;
use std::path::Path;

use image::codecs::gif::GifDecoder;
use image::codecs::png::PngDecoder;
use image::codecs::webp::WebPDecoder;
use image::error::UnsupportedErrorKind;
use image::{
    AnimationDecoder, DynamicImage, Frames, ImageBuffer, ImageDecoder, ImageError, ImageFormat, ImageReader,
    ImageResult, Limits, Rgb, RgbImage,
};

use super::tiff;
use crate::error::{Outcome, Problem, refuse};
use crate::files;
use crate::formats::identify;

/// The limit for one decoded picture, which is also the `image` crate's.
pub(super) const MOST_BYTES: usize = 512 << 20;

pub(super) fn too_large() -> Problem {
    Problem(format!("it is larger than the limit of {} MiB of pixels; scale it down", MOST_BYTES >> 20))
}

pub(super) fn unsupported(what: impl Display) -> Problem {
    Problem(format!("it is a picture of a kind that is not read ({what}); convert it to PNG"))
}

impl From<ImageError> for Problem {
    fn from(cause: ImageError) -> Problem {
        match &cause {
            ImageError::Limits(_) => too_large(),
            ImageError::Unsupported(kind) if !matches!(kind.kind(), UnsupportedErrorKind::Format(_)) => {
                unsupported(kind)
            }
            _ => Problem::damaged("a picture", cause),
        }
    }
}

/// Blends a level with a white background. `full` is both the level of white and the alpha of an opaque pixel.
fn on_white(level: u64, alpha: u64, full: u64) -> u64 {
    full - ((full - level) * alpha + full / 2) / full
}

fn opaque(picture: DynamicImage) -> DynamicImage {
    let colour = picture.color();
    match (colour.bytes_per_pixel() / colour.channel_count(), colour.has_alpha()) {
        (1, false) => picture.into_rgb8().into(),
        (2, false) => picture.into_rgb16().into(),
        (1, true) => {
            let layered = picture.into_rgba8();
            let pixel = |x, y| {
                let [colours @ .., alpha] = layered.get_pixel(x, y).0.map(u64::from);
                Rgb(colours.map(|level| on_white(level, alpha, u8::MAX.into()) as u8))
            };
            RgbImage::from_fn(layered.width(), layered.height(), pixel).into()
        }
        (2, true) => {
            let layered = picture.into_rgba16();
            let pixel = |x, y| {
                let [colours @ .., alpha] = layered.get_pixel(x, y).0.map(u64::from);
                Rgb(colours.map(|level| on_white(level, alpha, u16::MAX.into()) as u16))
            };
            ImageBuffer::from_fn(layered.width(), layered.height(), pixel).into()
        }
        _ => picture.into_rgb32f().into(),
    }
}

fn limited<Decoder: ImageDecoder>(mut decoder: Decoder) -> ImageResult<Decoder> {
    Limits::default().reserve(decoder.total_bytes())?;
    decoder.set_limits(Limits::default())?;
    Ok(decoder)
}

/// The frames of a file that may be animated.
fn frames(bytes: &[u8], format: Option<ImageFormat>) -> ImageResult<Option<Frames<'_>>> {
    let reader = Cursor::new(bytes);
    Ok(match format {
        Some(ImageFormat::Gif) => Some(limited(GifDecoder::new(reader)?)?.into_frames()),
        Some(ImageFormat::WebP) => {
            Some(limited(WebPDecoder::new(reader)?)?).filter(WebPDecoder::has_animation).map(WebPDecoder::into_frames)
        }
        Some(ImageFormat::Png) => match limited(PngDecoder::new(reader)?)? {
            decoder if decoder.is_apng()? => Some(decoder.apng()?.into_frames()),
            _ => None,
        },
        _ => None,
    })
}

fn still(bytes: &[u8], format: Option<ImageFormat>) -> ImageResult<DynamicImage> {
    let mut reader = ImageReader::new(Cursor::new(bytes));
    format.into_iter().for_each(|format| reader.set_format(format));
    let mut decoder = limited(reader.into_decoder()?)?;
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    picture.apply_orientation(orientation);
    Ok(picture)
}

/// The format of a picture, by its signature or else its name. TGA has no signature, and the `image` crate does not
/// know that of BigTIFF.
fn format_of(path: &Path, bytes: &[u8]) -> Option<ImageFormat> {
    image::guess_format(bytes).ok().or_else(|| ImageFormat::from_extension(files::extension(path)))
}

/// Calls `take` on each page of a file, and on each frame of an animation if `all_frames`, or else on its first.
pub(super) fn for_each(
    path: &Path,
    all_frames: bool,
    mut take: impl FnMut(DynamicImage) -> Outcome<()>,
) -> Outcome<()> {
    let bytes = files::read_bytes(path)?;
    let mut take = |picture: DynamicImage| {
        if picture.width() == 0 || picture.height() == 0 {
            refuse!("it has no pixels; remove it");
        }
        take(opaque(picture))
    };
    if bytes.starts_with(b"Pf") || bytes.starts_with(b"PF") {
        return Err(unsupported("PFM"));
    }
    let format = format_of(path, &bytes);
    // A phone's picture is often HEIF under the name of a JPEG. TGA begins much as an icon does.
    if format != Some(ImageFormat::Tga) {
        identify::by_content(&bytes, None).transpose()?;
    }
    Problem::guard("a picture", || {
        if format == Some(ImageFormat::Tiff) {
            return tiff::for_each_page(bytes, &mut take);
        }
        match all_frames.then(|| frames(&bytes, format)).transpose()?.flatten() {
            Some(mut frames) => frames.try_for_each(|frame| take(frame?.into_buffer().into())),
            None => take(still(&bytes, format)?),
        }
    })
}

/// How many pictures [`for_each`] gives.
pub(super) fn count(path: &Path, all_frames: bool) -> Outcome<usize> {
    let head = files::head(path)?;
    if !all_frames && format_of(path, &head) != Some(ImageFormat::Tiff) {
        return Ok(1);
    }
    let mut count = 0;
    for_each(path, all_frames, |_| {
        count += 1;
        Ok(())
    })?;
    Ok(count)
}
