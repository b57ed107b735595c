//! Draws from a deep machine's posterior, annealed from its mean field.
//!
//! Mean field can lie several nats from the posterior, and its plain importance weights then understate f(v) even in thousands of
//! draws. On this path each layer's input is (1 − β) times the mean field's plus β times the true one.

use super::{MeanField, Proposal};
use crate::dense::Pass;
use crate::machine::Side;
use harmonium_kernels::{Key, Matrix};
use itertools::izip;

pub struct FromMeanField<'a> {
    pub field: MeanField<'a>,
    /// With one step, a draw is the mean field's own.
    pub steps: usize,
}

impl FromMeanField<'_> {
    /// A layer's input at β. A wholly observed layer has none from mean field.
    fn input_at(&self, beta: f32, layer: usize, true_input: &Matrix) -> Matrix {
        let mut input = true_input.clone();
        input.scale(beta);
        let own = &self.field.pass.inputs[layer];
        if own.rows() > 0 {
            input.add(1.0 - beta, own);
        }
        input
    }

    /// Adds ln f at the second β less ln f at the first, for the hidden side of `pass` with the other side summed out. That side is
    /// left with its inputs at the second.
    fn add_gain(&self, pass: &mut Pass, [from, to]: [f32; 2], totals: &mut [f64]) {
        let own = &self.field.pass;
        let machine = own.graph;
        let rise = f64::from(to) - f64::from(from);
        for layer in machine.side(Side::Hidden) {
            pass.add_overlaps(layer, &own.inputs[layer], -rise, totals);
        }
        for (row, &length) in own.lengths.iter().enumerate() {
            let dot = |bias: &[f32]| own.isa.dot(pass.values[machine.visible].row(row), bias);
            totals[row] += rise * machine.potential_of_repeats(machine.visible, length, dot);
        }
        let mut before = vec![0.0; totals.len()];
        for layer in machine.side(Side::Visible) {
            let input = true_input(pass, layer);
            // At β = 0 this term cancels against the start's Z.
            if from > 0.0 {
                pass.inputs[layer] = self.input_at(from, layer, &input);
                self.field.add_summed(pass, layer, &mut before);
            }
            pass.inputs[layer] = self.input_at(to, layer, &input);
            self.field.add_summed(pass, layer, totals);
        }
        izip!(totals, before).for_each(|(total, before)| *total -= before);
    }
}

fn true_input(pass: &mut Pass, layer: usize) -> Matrix {
    pass.receive(layer);
    pass.receive_from_above(layer);
    std::mem::take(&mut pass.inputs[layer])
}

impl Proposal for FromMeanField<'_> {
    fn draw(&self, whole: bool, key: Key) -> (Vec<f64>, Vec<Matrix>) {
        let own = &self.field.pass;
        let machine = own.graph;
        let mut totals = vec![0.0; own.rows()];
        let mut pass = Pass::new(machine, own.first, &own.lengths, Vec::new(), own.isa);
        for layer in machine.side(Side::Hidden) {
            pass.values[layer] = own.draws(layer, key);
            own.add_cumulants(layer, 1.0, &mut totals);
        }
        for step in 1..=self.steps {
            let betas = [step - 1, step].map(|step| step as f32 / self.steps as f32);
            self.add_gain(&mut pass, betas, &mut totals);
            let key = key.named("step").with(step as u64);
            let goes_on = step < self.steps;
            for layer in machine.side(Side::Visible).filter(|_| goes_on || whole) {
                pass.values[layer] = self.field.draw_layer(&pass, layer, key);
            }
            for layer in machine.side(Side::Hidden).filter(|_| goes_on) {
                let input = true_input(&mut pass, layer);
                pass.inputs[layer] = self.input_at(betas[1], layer, &input);
                pass.values[layer] = pass.draws(layer, key);
            }
        }
        (totals, pass.values)
    }

    fn bounds(&self) -> Vec<f64> {
        self.field.bounds()
    }
}
