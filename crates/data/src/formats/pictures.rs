//! Picture files as an array of whole, scaled or cut-up pictures.

use std::io::Cursor;
use std::path::Path;

use image::imageops::FilterType;
use image::{DynamicImage, ImageDecoder, ImageReader, RgbImage};
use rayon::prelude::*;

use super::features;
use super::folder::Folder;
use super::patches::Patches;
use crate::error::{Outcome, Problem, refuse};
use crate::schema::{ArrayForm, Form, Framing};
use crate::source::{ArrayFile, Container};
use crate::tensor::{Element, Tensor, cell_count};
use crate::words::counted;
use crate::{ReadOptions, Schema, files};

/// Pictures with more pixels than this are scaled down unless the user says otherwise.
const MOST_WHOLE_PIXELS: u64 = 128 * 128;
/// The side to which they are scaled.
const SIDE: u32 = 32;

/// A picture turned upright, with what is transparent shown on white.
fn load(path: &Path) -> Outcome<RgbImage> {
    let reader = ImageReader::new(Cursor::new(files::read_bytes(path)?)).with_guessed_format()?;
    let decode = || {
        let mut decoder = reader.into_decoder()?;
        image::Limits::default().reserve(decoder.total_bytes())?;
        let orientation = decoder.orientation()?;
        let mut picture = DynamicImage::from_decoder(decoder)?;
        picture.apply_orientation(orientation);
        Ok(picture)
    };
    let picture = decode().map_err(|cause| match cause {
        image::ImageError::Limits(_) => {
            Problem("it is larger than the limit of 512 MiB of pixels; scale it down".into())
        }
        _ => Problem::damaged("a picture", cause),
    })?;
    if picture.width() == 0 || picture.height() == 0 {
        refuse!("it has no pixels; remove it");
    }
    if !picture.color().has_alpha() {
        return Ok(picture.into_rgb8());
    }
    let layered = picture.into_rgba8();
    Ok(RgbImage::from_fn(layered.width(), layered.height(), |x, y| {
        let [red, green, blue, alpha] = layered.get_pixel(x, y).0.map(u32::from);
        [red, green, blue].map(|level| (255 - ((255 - level) * alpha + 127) / 255) as u8).into()
    }))
}

/// Scales a picture to cover the size, and keeps its middle.
fn scaled(picture: RgbImage, (width, height): (u32, u32)) -> RgbImage {
    if picture.dimensions() == (width, height) {
        return picture;
    }
    DynamicImage::from(picture).resize_to_fill(width, height, FilterType::Triangle).into_rgb8()
}

fn load_each<T: Send>(folder: &Folder, then: impl Fn(usize, RgbImage) -> Outcome<T> + Sync) -> Outcome<Vec<T>> {
    let each = (0..folder.files.len()).into_par_iter().map(|file| folder.read(file, |path| then(file, load(path)?)));
    // Collecting twice reports the first bad file, whichever thread finished first.
    each.collect::<Vec<_>>().into_iter().collect()
}

pub(crate) fn read(
    folder: Folder,
    schema: Option<&Schema>,
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Outcome<ArrayFile> {
    if schema.map_or(options.features == Some(true), Schema::is_described) {
        let scaled = ReadOptions { image_size: Some(features::SIDE), ..ReadOptions::default() };
        return read(folder, None, &scaled, notes);
    }
    let shape = schema.and_then(Schema::picture_shape);
    let (mut tensor, framing, container) = match Patches::wanted(schema, options) {
        Some(patches) => (cut(&folder, &patches, notes)?, Framing::Patches, Container::Npy),
        None => {
            let (pictures, framing) = whole(&folder, schema, options, notes)?;
            let (width, height) = pictures[0].dimensions();
            let shape = vec![pictures.len(), height as usize, width as usize, 3];
            let bytes = pictures.into_iter().flat_map(RgbImage::into_raw).collect();
            (Tensor { shape, element: Element::U8, bytes }, framing, Container::Folder(folder))
        }
    };
    let coloured = tensor.bytes.chunks_exact(3).any(|pixel| pixel[0] != pixel[1] || pixel[1] != pixel[2]);
    if shape.map_or(!coloured, |(.., channels)| channels == 1) {
        if coloured {
            notes.push("Colour is turned to grey, as the model was trained on grey pictures.".into());
        }
        // Rec. 601 luma, whose weights sum to 256 so that grey stays as it is.
        let luma = |pixel: &[u8]| {
            pixel.iter().zip([77, 150, 29]).map(|(&level, weight)| u32::from(level) * weight).sum::<u32>()
        };
        tensor.bytes = tensor.bytes.chunks_exact(3).map(|pixel| ((luma(pixel) + 128) >> 8) as u8).collect();
        tensor.shape.pop();
    }
    Ok(ArrayFile { framing: Some(framing), ..ArrayFile::new(tensor, container) })
}

/// The pictures, all of one size.
fn whole(
    folder: &Folder,
    schema: Option<&Schema>,
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Outcome<(Vec<RgbImage>, Framing)> {
    let scales = |schema: &Schema| matches!(schema.form, Form::Array(ArrayForm { framing: Framing::Scaled, .. }));
    let sides = match schema {
        Some(schema) => schema.picture_shape().map(|(height, width, _)| (width, height)),
        None => options.image_size.map(|side| (side, side)),
    };
    if let Some((width, height)) = sides {
        cell_count(&[folder.files.len(), height, width, 3])?;
        let size = (width as u32, height as u32);
        let pictures = load_each(folder, |_, picture| {
            let (own_width, own_height) = picture.dimensions();
            if picture.dimensions() != size && !schema.is_none_or(scales) && options.image_size.is_none() {
                refuse!(
                    "it is {own_height} × {own_width} pixels and the model's pictures are {height} × {width}; pass --image-size {width} to scale it"
                );
            }
            Ok(scaled(picture, size))
        })?;
        return Ok((pictures, Framing::Scaled));
    }
    if schema.is_some() {
        refuse!("it holds pictures, and the model was not trained on pictures; give data of the model's kind");
    }
    let loaded = load_each(folder, |_, picture| {
        let large = u64::from(picture.width()) * u64::from(picture.height()) > MOST_WHOLE_PIXELS;
        Ok((if large { scaled(picture, (SIDE, SIDE)) } else { picture }, large))
    })?;
    let alike = loaded.iter().all(|(picture, large)| !large && picture.dimensions() == loaded[0].0.dimensions());
    let pictures = loaded.into_iter().map(|(picture, _)| picture);
    if alike {
        return Ok((pictures.collect(), Framing::Whole));
    }
    notes.push(format!(
        "The pictures are large or differ in size, so they are scaled and cropped to {SIDE} × {SIDE}. --image-size \
         sets another size, and --patch 8 learns from patches instead."
    ));
    Ok((pictures.map(|picture| scaled(picture, (SIDE, SIDE))).collect(), Framing::Scaled))
}

fn cut(folder: &Folder, patches: &Patches, notes: &mut Vec<String>) -> Outcome<Tensor> {
    let count = folder.files.len();
    cell_count(&[patches.count, patches.side, patches.side, 3])?;
    let cuts = load_each(folder, |file, picture| {
        patches.cut(&picture, [picture.height() as usize, picture.width() as usize, 3], file, count)
    })?;
    let tensor = patches.interleave(&cuts, &[3], Element::U8);
    notes.push(format!(
        "Cut {} of {side} × {side} from {}.",
        counted(tensor.rows(), "random square"),
        counted(count, "picture"),
        side = patches.side
    ));
    Ok(tensor)
}
