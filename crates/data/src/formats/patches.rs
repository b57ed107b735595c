//! Random square patches of pictures.

use crate::error::{Outcome, refuse};
use crate::formats::{ArrayFile, Container};
use crate::schema::{ArrayForm, Form, Framing};
use crate::tensor::{Element, Tensor, cell_count};
use crate::words::shape_text;
use crate::{Purpose, ReadOptions, Schema};

pub(crate) struct Patches {
    pub side: usize,
    pub count: usize,
    seed: u64,
}

impl Patches {
    /// The patches that the model, or without one the user, asks for.
    pub fn wanted(schema: Option<&Schema>, options: &ReadOptions) -> Option<Patches> {
        let side = match schema.map(|schema| &schema.form) {
            None => options.patch?,
            Some(Form::Array(ArrayForm { shape, framing: Framing::Patches, .. })) => shape[0],
            Some(_) => return None,
        };
        // Other jobs use another random stream, so that a model is not scored on the very patches that it learned from.
        let trains = schema.is_none() || options.purpose == Purpose::Train;
        let (usual, seed) = if trains { (50_000, options.seed) } else { (5_000, !options.seed) };
        Some(Patches { side, count: options.patches.unwrap_or(usual), seed })
    }

    /// Cuts the patches that fall to picture number `index` of `pictures`. A picture of exactly the patch's size gives
    /// one.
    pub fn cut(
        &self,
        bytes: &[u8],
        [height, width, pixel]: [usize; 3],
        index: usize,
        pictures: usize,
    ) -> Outcome<Vec<u8>> {
        let side = self.side;
        if height < side || width < side {
            refuse!("a picture of {height} × {width} pixels is smaller than a patch of {side} × {side}; lower --patch");
        }
        if (height, width) == (side, side) {
            return Ok(bytes.to_vec());
        }
        let mut random = fastrand::Rng::with_seed(fastrand::Rng::with_seed(self.seed).u64(..) ^ index as u64).fork();
        // With fewer patches than pictures, this spreads them evenly over all.
        let share = self.count * (index + 1) / pictures - self.count * index / pictures;
        let mut patches = Vec::new();
        for _ in 0..share {
            let [top, left] = [height, width].map(|length| random.u64(0..=(length - side) as u64) as usize);
            (top..top + side)
                .for_each(|y| patches.extend_from_slice(&bytes[(y * width + left) * pixel..][..side * pixel]));
        }
        Ok(patches)
    }

    /// Takes a patch of each picture in turn, so that any run of rows shows them all.
    pub fn interleave(&self, cuts: &[Vec<u8>], channels: &[usize], element: Element) -> Tensor {
        let size = self.side * self.side * channels.iter().product::<usize>() * element.size();
        let mut bytes = Vec::new();
        for start in (0..cuts.iter().map(Vec::len).max().unwrap_or(0)).step_by(size) {
            cuts.iter().filter_map(|cut| cut.get(start..start + size)).for_each(|patch| bytes.extend_from_slice(patch));
        }
        Tensor { shape: [&[bytes.len() / size, self.side, self.side], channels].concat(), element, bytes }
    }

    /// Cuts up an array of pictures.
    pub fn of_array(&self, tensor: &Tensor) -> Outcome<ArrayFile> {
        let ([rows, height, width] | [rows, height, width, 3]) = tensor.shape[..] else {
            let shape = shape_text(&tensor.shape);
            refuse!("its shape is {shape}; patches are cut from pictures × height × width, with or without × 3");
        };
        let channels = &tensor.shape[3..];
        cell_count(&[&[self.count, self.side, self.side], channels].concat())?;
        let pixel = channels.iter().product::<usize>() * tensor.element.size();
        let pictures = tensor.bytes.chunks((height * width * pixel).max(1)).enumerate();
        let cuts = pictures.map(|(index, bytes)| self.cut(bytes, [height, width, pixel], index, rows));
        let tensor = self.interleave(&cuts.collect::<Outcome<Vec<_>>>()?, channels, tensor.element);
        Ok(ArrayFile { framing: Some(Framing::Patches), ..ArrayFile::new(tensor, Container::Npy) })
    }
}
