//! Picture files as an array of whole, scaled or cut-up pictures.

mod decode;
mod depth;
mod tiff;

use image::DynamicImage;
use image::imageops::FilterType;
use rayon::prelude::*;

use self::depth::Depth;
use super::features;
use super::folder::Folder;
use super::patches::Patches;
use crate::error::{Outcome, refuse};
use crate::formats::{ArrayFile, Container};
use crate::number::Survey;
use crate::schema::{ArrayForm, Form, Framing};
use crate::tensor::{Element, Tensor, cell_count};
use crate::words::counted;
use crate::{ReadOptions, Schema};

/// Pictures with more pixels than this are scaled down unless the user says otherwise.
const MOST_WHOLE_PIXELS: u64 = 128 * 128;
/// The side to which larger pictures are scaled.
const SIDE: u32 = 32;
/// The weights of red, green and blue in Rec. 601 luma. They sum to 256, so that grey stays as it is.
const LUMA: [f64; 3] = [77.0, 150.0, 29.0];

/// A width and a height.
type Size = (u32, u32);

fn size_of(picture: &DynamicImage) -> Size {
    (picture.width(), picture.height())
}

/// Scales a picture to cover the size, and keeps its middle.
fn scaled(mut picture: DynamicImage, (width, height): Size) -> DynamicImage {
    if size_of(&picture) == (width, height) {
        return picture;
    }
    let Some(floats) = picture.as_mut_rgb32f() else {
        return picture.resize_to_fill(width, height, FilterType::Triangle);
    };
    // The library clips floats to the range from 0 to 1.
    let Survey { lowest, highest, .. } = Survey::of(floats.iter().map(|&level| level.into()));
    let span = (highest - lowest).max(f64::MIN_POSITIVE);
    floats.iter_mut().for_each(|level| *level = ((f64::from(*level) - lowest) / span) as f32);
    let mut floats = picture.resize_to_fill(width, height, FilterType::Triangle).into_rgb32f();
    floats.iter_mut().for_each(|level| *level = (lowest + span * f64::from(*level)) as f32);
    floats.into()
}

/// A picture as an array of 1 × height × width × 3.
fn levels(picture: DynamicImage) -> Tensor {
    let element = match picture {
        DynamicImage::ImageRgb8(_) => Element::U8,
        DynamicImage::ImageRgb16(_) => Element::U16,
        _ => Element::F32,
    };
    let shape = vec![1, picture.height() as usize, picture.width() as usize, 3];
    Tensor { shape, element, bytes: picture.into_bytes() }
}

/// Decodes each page of each file, and calls `then` with it and with the numbers of both. In a folder, an animation
/// counts as one picture.
fn load_each<T: Send>(
    folder: &Folder,
    then: impl Fn(usize, usize, DynamicImage) -> Outcome<T> + Sync,
) -> Outcome<Vec<Vec<T>>> {
    let load = |file: usize| {
        let mut pages = Vec::new();
        let mut take = |picture| then(file, pages.len(), picture).map(|page| pages.push(page));
        folder.read(file, |path| decode::for_each(path, folder.is_one_file, &mut take))?;
        Ok(pages)
    };
    // Collecting twice reports the first bad file, whichever thread finished first.
    (0..folder.files.len()).into_par_iter().map(load).collect::<Vec<_>>().into_iter().collect()
}

fn is_coloured(tensor: &Tensor) -> bool {
    let size = tensor.element.size();
    tensor.bytes.chunks_exact(3 * size).any(|pixel| pixel[..2 * size] != pixel[size..])
}

fn greyed(tensor: &Tensor) -> Tensor {
    let luma = |pixel: usize| {
        let level = (0..3).map(|k| LUMA[k] * tensor.get(3 * pixel + k)).sum::<f64>() / 256.0;
        if tensor.element == Element::F32 { level } else { level.round() }
    };
    let shape = tensor.shape[..3].to_vec();
    let pixels = shape.iter().product();
    Tensor::new(shape, tensor.element, (0..pixels).map(luma))
}

pub(crate) fn read(
    folder: Folder,
    schema: Option<&Schema>,
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Outcome<ArrayFile> {
    let is_described = schema.map_or(options.features == Some(true), Schema::is_described);
    let depth = if is_described { Depth::Contrast } else { Depth::wanted(schema, options) };
    let for_features = ReadOptions { image_size: Some(features::SIDE), ..ReadOptions::default() };
    let (schema, options) = if is_described { (None, &for_features) } else { (schema, options) };
    let mut file = match Patches::wanted(schema, options) {
        Some(patches) => cut(&folder, &patches, depth, notes)?,
        None => {
            let (pictures, framing) = whole(&folder, schema, options, notes)?;
            ArrayFile { framing: Some(framing), ..stacked(folder, pictures, depth, notes)? }
        }
    };
    let coloured = is_coloured(&file.tensor);
    if schema.and_then(Schema::picture_shape).map_or(!coloured, |(.., channels)| channels == 1) {
        if coloured {
            notes.push("Colour is turned to grey, as the model was trained on grey pictures.".into());
        }
        file.tensor = greyed(&file.tensor);
    }
    // The bytes of a picture are grey levels however dark it is.
    file.grey = file.tensor.element == Element::U8 && file.tensor.bytes.iter().any(|&level| level > 1);
    Ok(file)
}

/// The pages of all files, which have one size, as one array.
fn stacked(folder: Folder, files: Vec<Vec<DynamicImage>>, depth: Depth, notes: &mut Vec<String>) -> Outcome<ArrayFile> {
    let places = files.iter().enumerate().flat_map(|(file, pages)| (0..pages.len()).map(move |page| (file, page)));
    let frames = Vec::from_iter(places);
    let pictures = depth.unify(files.into_iter().flatten().map(levels).collect(), notes);
    let Some(first) = pictures.first() else { refuse!("it has no pixels; remove it") };
    let shape = [&[pictures.len()], &first.shape[1..]].concat();
    cell_count(&shape)?;
    let element = first.element;
    let tensor = Tensor { shape, element, bytes: pictures.into_iter().flat_map(|picture| picture.bytes).collect() };
    if frames.len() > folder.files.len() {
        let files = counted(folder.files.len(), "file");
        notes.push(format!("Each page or frame is a picture: {} in {files}.", frames.len()));
    }
    let container = match folder.files.len() {
        files if files == frames.len() => Container::Folder(folder),
        1 => Container::Npy,
        _ => Container::Frames { folder, frames },
    };
    Ok(ArrayFile::new(tensor, container))
}

/// The pages of each file, all of one size.
fn whole(
    folder: &Folder,
    schema: Option<&Schema>,
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Outcome<(Vec<Vec<DynamicImage>>, Framing)> {
    let scales = |schema: &Schema| matches!(schema.form, Form::Array(ArrayForm { framing: Framing::Scaled, .. }));
    let sides = match schema {
        Some(schema) => schema.picture_shape().map(|(height, width, _)| (width, height)),
        None => options.image_size.map(|side| (side, side)),
    };
    if let Some((width, height)) = sides {
        cell_count(&[folder.files.len(), height, width, 3])?;
        let size = (width as u32, height as u32);
        let pictures = load_each(folder, |_, _, picture| {
            let (own_width, own_height) = size_of(&picture);
            if size_of(&picture) != size && !schema.is_none_or(scales) && options.image_size.is_none() {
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
    let loaded = load_each(folder, |_, _, picture| {
        let large = u64::from(picture.width()) * u64::from(picture.height()) > MOST_WHOLE_PIXELS;
        Ok((if large { scaled(picture, (SIDE, SIDE)) } else { picture }, large))
    })?;
    let first = loaded.iter().flatten().next().map(|(picture, _)| size_of(picture));
    let alike = loaded.iter().flatten().all(|(picture, large)| !large && Some(size_of(picture)) == first);
    if !alike {
        notes.push(format!(
            "The pictures are large or differ in size, so they are scaled and cropped to {SIDE} × {SIDE}. --image-size \
             sets another size, and --patch 8 learns from patches instead."
        ));
    }
    let fitted = |(picture, _)| if alike { picture } else { scaled(picture, (SIDE, SIDE)) };
    let pictures = loaded.into_iter().map(|pages| pages.into_iter().map(fitted).collect()).collect();
    Ok((pictures, if alike { Framing::Whole } else { Framing::Scaled }))
}

fn cut(folder: &Folder, patches: &Patches, depth: Depth, notes: &mut Vec<String>) -> Outcome<ArrayFile> {
    let side = patches.side;
    cell_count(&[patches.count, side, side, 3])?;
    let mut firsts = vec![0];
    for file in 0..folder.files.len() {
        firsts.push(firsts[file] + folder.read(file, |path| decode::count(path, folder.is_one_file))?);
    }
    let count = firsts[folder.files.len()];
    let cuts = load_each(folder, |file, page, picture| {
        let Tensor { shape, element, bytes } = levels(picture);
        let bytes = patches.cut(&bytes, [shape[1], shape[2], 3 * element.size()], firsts[file] + page, count)?;
        Ok(Tensor { shape: vec![bytes.len() / element.size()], element, bytes })
    })?;
    let cuts = depth.unify(cuts.into_iter().flatten().collect(), notes);
    let element = cuts.first().map_or(Element::U8, |cut| cut.element);
    let tensor = patches.interleave(&Vec::from_iter(cuts.into_iter().map(|cut| cut.bytes)), &[3], element);
    let squares = counted(tensor.rows(), "random square");
    notes.push(format!("Cut {squares} of {side} × {side} from {}.", counted(count, "picture")));
    Ok(ArrayFile { framing: Some(Framing::Patches), ..ArrayFile::new(tensor, Container::Npy) })
}
