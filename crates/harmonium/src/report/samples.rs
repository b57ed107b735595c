//! Samples beside data, and on their way from noise.

use super::Study;
use crate::{Model, Observer, Result, SampleOptions, Samples};

use harmonium_report::{Block, Section, Tiles};

/// How many rows are shown as pictures, and as lines of text.
pub(super) const PICTURES: usize = 24;
const LINES: usize = 5;
/// The budget for a page's samples, in weights visited. It is some seconds' work.
const WORK: usize = 1_000_000_000_000;
const BETAS: [f32; 8] = [0.0, 0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 1.0];

impl Model {
    /// At most `count` samples and the sweeps that each had, both cut down for a large model.
    pub(crate) fn quick_samples(&self, count: usize, seed: u64, observer: &dyn Observer) -> Result<(Samples, usize)> {
        if let Ok(first) = self.fitted.covariance() {
            let three_way = &first.three_way;
            let mut options = SampleOptions::default();
            let count = count.min((WORK / 20_000 / three_way.graph.weight_count()).max(PICTURES));
            options.sweeps = Some(200);
            options.seed = seed;
            return Ok((self.sample(count, None, &[], &options, observer)?, 200));
        }
        let undirected = self.fitted.parameters().undirected();
        let affordable = WORK / undirected.map_or(&self.fitted.base().machine, |model| &model.machine).sweep_cost();
        let count = count.min((affordable / 2000).min(2_000_000 / self.schema.columns()).max(PICTURES));
        let mut options = SampleOptions::default();
        let sweeps = (affordable / count).clamp(200, 2000);
        // A trajectory has chains on every rung.
        options.bits = true;
        options.sweeps = undirected.map(|model| (sweeps / model.trajectory.len().div_ceil(4).max(1)).max(200));
        options.seed = seed;
        Ok((self.sample(count, None, &[], &options, observer)?, sweeps))
    }
}

impl Study<'_> {
    /// With `is_full`, pictures are shown both as grey levels and as bits.
    pub(super) fn samples_beside_data(&self, is_full: bool) -> Result<Section> {
        let origin = match &self.mixing {
            None if self.model.fitted.covariance().is_ok() => "was annealed from noise by Hamiltonian moves".into(),
            Some(mixing) if mixing.sampler == harmonium_core::infer::Sampling::Population => {
                "comes from a chain that was annealed from a mixture of independent columns, and never set to the data"
                    .into()
            }
            None => "is an exact draw from the model".into(),
            Some(mixing) => format!(
                "comes from its own chain, which began as noise and was never set to the data ({}: {})",
                mixing.sampler, mixing.ladder
            ),
        };
        let blocks = match self.schema.picture_shape() {
            Some(shape) => {
                self.sample_pictures(shape)?.into_iter().take(if is_full { usize::MAX } else { 2 }).collect()
            }
            None => {
                let data = self.examples(LINES).iter().map(|&row| (vec!["data".into()], self.rows, row));
                let samples = (0..LINES).map(|row| (vec!["sample".into()], &self.samples, row));
                vec![self.table(&["source"], data.chain(samples))]
            }
        };
        Ok(Section::new("Samples", format!("Samples should pass for data; each {origin}."), blocks))
    }

    /// Rows of pictures under their labels. Grey data is compared with grey samples, and then its bits with theirs.
    fn sample_pictures(&self, shape: (usize, usize, usize)) -> Result<Vec<Block>> {
        let data = self.rows.select(self.examples(PICTURES));
        let samples = self.samples.select(&Vec::from_iter(0..PICTURES));
        let redraw = || self.model.for_drawing().redrawn(&samples, &self.inferring(), self.run());
        let means = self.model.coded.is_none().then(redraw).transpose()?.flatten().map(|means| self.pixels(&means));
        let mut pictures = vec![("Data", self.pixels(&data))];
        if data.parts[0].is_grey() {
            let mut bits = self.pixels(&data);
            for (at, grey) in bits.iter_mut().flatten().enumerate() {
                *grey = 255 * u8::from(self.key.named("bits").with(at as u64).below(255) < usize::from(*grey));
            }
            pictures.extend(means.map(|means| ("Samples", means)));
            pictures.push(("The data as the bits that the model learns", bits));
            pictures.push(("The samples as the bits that it drew", self.pixels(&samples)));
        } else {
            pictures.push(("Samples", self.pixels(&samples)));
            pictures.extend(
                means.map(|means| ("The same samples, as each pixel's mean given the rest of its chain", means)),
            );
        }
        Ok(pictures.into_iter().map(|(label, pixels)| Block::Tiles(Tiles::new(label, shape, pixels))).collect())
    }

    /// There is none for pictures whose bits are mostly noise.
    pub(super) fn annealing_path(&self) -> Option<Section> {
        self.model.midtone_parts().is_empty().then_some(())?;
        let shape = self.schema.picture_shape();
        let chains = if shape.is_some() { 4 } else { 1 };
        let frames = self.model.for_drawing().frames(chains, &BETAS, self.sweeps, self.isa, self.key)?;
        let frames = Vec::from_iter(frames.into_iter().map(|cells| self.model.values(cells, self.key)));
        let block = match shape {
            Some(shape) => {
                let pixels =
                    (0..chains).flat_map(|chain| frames.iter().map(move |frame| self.schema.to_pixels(frame, chain)));
                let mut captions = vec![String::new(); (chains - 1) * BETAS.len()];
                captions.extend(BETAS.map(|beta| format!("β {beta}")));
                Block::Tiles(Tiles { captions, columns: Some(BETAS.len()), ..Tiles::new("", shape, pixels.collect()) })
            }
            None => self
                .table(&["β"], BETAS.iter().zip(&frames).map(|(beta, frame)| (vec![format!("{beta:.1}")], frame, 0))),
        };
        let guide = "A chain starts as independent noise, and takes shape as β, from 0 to 1, switches the model on.";
        Some(Section::new("Annealing path", guide, vec![block]))
    }
}
