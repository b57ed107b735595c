//! The core's operations, each handed to the module that dispatches it.

use crate::matrix::{Memory, Shape};
use crate::queue::Queue;
use crate::{fetch, step, visit};
use harmonium_core::backend::{Accelerator, Factor, Form, Later, Remote, Source, Step, Visit};
use std::ops::Range;
use std::sync::Arc;

pub struct Gpu(pub Arc<Queue>);

impl Accelerator for Gpu {
    fn name(&self) -> &str {
        &self.0.name
    }

    fn fault(&self) -> Option<String> {
        self.0.fault.get().map(|fault| fault.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    fn most_cells(&self) -> usize {
        self.0.most_bytes / 4
    }

    fn zeros(&self, rows: usize, columns: usize, form: Form) -> Remote {
        Remote { rows, columns, form, memory: Box::new(Memory::new()) }
    }

    fn write(&self, to: &Remote, words: &[u32]) {
        self.0.write(to, &Shape::of(to).to_device(words));
    }

    fn read(&self, from: &Remote) -> Later {
        let queue = Arc::clone(&self.0);
        let copied = queue.copy_out(from);
        let shape = Shape::of(from);
        Box::new(move || shape.to_host(&queue.collect(&copied)))
    }

    fn clear(&self, matrix: &Remote) {
        self.0.clear(matrix);
    }

    fn fetch(&self, from: &Remote, rows: Option<&[u32]>, how: Source, to: &Remote) {
        fetch::fetch(&self.0, from, rows, how, to);
    }

    fn product(&self, terms: &[[Factor; 2]], out: &Remote) {
        visit::store(&self.0, terms, out);
    }

    fn visit(&self, terms: &[[Factor; 2]], visit: &Visit) {
        visit::visit(&self.0, terms, visit);
    }

    fn gradient(&self, states: &Remote, responses: &Remote, scale: f32, gradient: &Remote, slices: Range<usize>) {
        visit::gradient(&self.0, [states, responses], scale, gradient, slices);
    }

    fn magnitudes(&self, weights: &[&Remote], vectors: &Remote) {
        step::magnitudes(&self.0, weights, vectors);
    }

    fn step(&self, step: &Step) {
        step::step(&self.0, step);
    }
}
