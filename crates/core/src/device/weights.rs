//! The couplings of a machine or a network on a device.

use super::backend::fill;
use super::{Backend, Device, Factor, Form, Learning, Link, Source};
use crate::machine::{Coupling, Machine};
use harmonium_kernels::Matrix;
use std::sync::{Arc, OnceLock};

pub struct Weights {
    pub(super) backend: Arc<dyn Backend>,
    pub(super) links: Vec<Link>,
    /// Set by the first update of a training run.
    pub(super) learning: OnceLock<Learning>,
}

impl Weights {
    /// `None` on the CPU. Chains use halves for the couplings that `rounds` picks.
    pub(crate) fn new(device: &Device, graph: &Machine, rounds: impl Fn(&Coupling) -> bool) -> Option<Weights> {
        let backend = device.0.as_ref()?;
        let link = |coupling: &Coupling| {
            let exact = backend.floats(&coupling.weights);
            let rounded = rounds(coupling).then(|| backend.zeros(exact.rows, exact.columns, Form::Halves));
            rounded.iter().for_each(|rounded| backend.fetch(&exact, None, Source::Copied, rounded));
            Link { exact, rounded }
        };
        let links = graph.couplings.iter().map(link).collect();
        Some(Weights { backend: Arc::clone(backend), links, learning: OnceLock::new() })
    }

    pub(crate) fn device(&self) -> Device {
        Device(Some(Arc::clone(&self.backend)))
    }

    /// Brings back the weights, and the layers if the device trains them.
    pub(crate) fn read(&self, graph: &mut Machine) {
        for (coupling, link) in graph.couplings.iter_mut().zip(&self.links) {
            fill(&mut coupling.weights, self.backend.read(&link.exact));
        }
        self.read_layers(&mut graph.layers);
    }

    /// The weights that chains use, as the right factor of a product.
    pub(super) fn factor(&self, index: usize, downwards: bool) -> Factor<'_> {
        let Link { exact, rounded } = &self.links[index];
        (rounded.as_ref().unwrap_or(exact), downwards)
    }

    /// Dense rows times a coupling's exact weights or, `downwards`, their transpose.
    pub(crate) fn multiply(&self, index: usize, values: &Matrix, downwards: bool) -> Matrix {
        let weights = &self.links[index].exact;
        let columns = if downwards { weights.rows } else { weights.columns };
        let out = self.backend.zeros(values.rows(), columns, Form::Floats);
        self.backend.product(&[[(&self.backend.floats(values), false), (weights, downwards)]], &out);
        self.backend.matrix(&out)
    }
}
