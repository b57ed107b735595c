//! The couplings of a machine or a network on a device.

use super::{Accelerator, Factor, Form, Remote, RemoteLink, Source, vectors};
use crate::backend::Device;
use crate::machine::{Coupling, Machine};
use crate::units::Layer;
use harmonium_kernels::Matrix;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

/// What a coupling has in training. [`super::Step`] describes the fields.
pub(crate) struct Workspace {
    pub gradient: Remote,
    pub slices: [usize; 2],
    pub memory: Remote,
}

impl Workspace {
    /// The slices of the data, and those of the chains.
    pub fn phases(&self) -> [Range<usize>; 2] {
        let [data, chains] = self.slices;
        [0..data, data..data + chains]
    }
}

/// What training keeps on the device, besides the weights.
pub(crate) struct Learning {
    pub couplings: Vec<Workspace>,
    /// The [`super::vectors`] of each layer of a machine. A network has none.
    pub layers: Vec<Remote>,
    pub alarm: Remote,
}

pub struct Gpu {
    pub(crate) accelerator: Arc<dyn Accelerator>,
    pub(crate) links: Vec<RemoteLink>,
    /// Set by the first update of a training run.
    pub(crate) learning: OnceLock<Learning>,
}

impl Gpu {
    /// `None` on the CPU. Chains use halves for the couplings that `rounds` picks.
    pub(crate) fn new(device: &Device, graph: &Machine, rounds: impl Fn(&Coupling) -> bool) -> Option<Gpu> {
        let accelerator = device.0.as_ref()?;
        let link = |coupling: &Coupling| {
            let exact = accelerator.floats(&coupling.weights);
            let rounded = rounds(coupling).then(|| accelerator.zeros(exact.rows, exact.columns, Form::Halves));
            rounded.iter().for_each(|rounded| accelerator.fetch(&exact, None, Source::Copied, rounded));
            RemoteLink { exact, rounded }
        };
        let links = graph.couplings.iter().map(link).collect();
        Some(Gpu { accelerator: Arc::clone(accelerator), links, learning: OnceLock::new() })
    }

    /// The weights that chains use, as the right factor of a product.
    pub(crate) fn factor(&self, index: usize, downwards: bool) -> Factor<'_> {
        let RemoteLink { exact, rounded } = &self.links[index];
        (rounded.as_ref().unwrap_or(exact), downwards)
    }

    /// Dense rows times a coupling's exact weights or, `downwards`, their transpose.
    pub(crate) fn multiply(&self, index: usize, values: &Matrix, downwards: bool) -> Matrix {
        let weights = &self.links[index].exact;
        let columns = if downwards { weights.rows } else { weights.columns };
        let out = self.accelerator.zeros(values.rows(), columns, Form::Floats);
        self.accelerator.product(&[[(&self.accelerator.floats(values), false), (weights, downwards)]], &out);
        self.accelerator.matrix(&out)
    }

    /// Fills a matrix for each layer that the device trains, from its vectors, starting at `first`.
    pub(crate) fn read_vectors<'a>(&self, first: usize, matrices: impl IntoIterator<Item = &'a mut Matrix>) {
        let layers = self.learning.get().into_iter().flat_map(|learning| &learning.layers);
        for (later, matrix) in
            Vec::from_iter(layers.map(|layer| self.accelerator.read(layer))).into_iter().zip(matrices)
        {
            let words = later();
            let own = &words[first * words.len() / vectors::COUNT..][..matrix.all().len()];
            matrix.all_mut().copy_from_slice(bytemuck::cast_slice(own));
        }
    }

    /// Brings back the layers' parameters, if the device trains them.
    pub(crate) fn read_layers(&self, layers: &mut [Layer]) {
        self.read_vectors(vectors::PARAMETERS, layers.iter_mut().map(|layer| &mut layer.parameters));
    }
}
