//! A deep machine's posterior, approximated by independent units.

use crate::dense::{Observed, Pass, copy_in_bands, impose};
use crate::machine::{BaseRates, Machine, Network};
use crate::rows::Labels;
use harmonium_kernels::{Isa, Key, Matrix};
use std::ops::Range;

/// The input that holds a label unit on.
const CERTAIN: f32 = 100.0;

/// The values are the means, and each layer's input is the one that they came from.
pub struct MeanField<'a> {
    pub pass: Pass<'a>,
    observed: &'a Observed,
}

/// Sets the last layer to its means, or to a row's label if that is known.
fn update_top(pass: &mut Pass, labels: Option<&Labels>) {
    let last = pass.values.len() - 1;
    for (row, label) in labels.into_iter().flatten().enumerate().filter_map(|(row, &y)| Some((row, y?))) {
        pass.inputs[last].row_mut(row).fill(0.0);
        pass.inputs[last].row_mut(row)[usize::from(label)] = CERTAIN;
    }
    pass.values[last] = pass.means(last);
}

/// Sets the missing cells of a visible layer to their means. They lie in the given rows, of which `cells` gives the data.
fn update_gaps<'a>(pass: &mut Pass, part: usize, rows: &[usize], cells: impl Fn(usize) -> &'a [f32]) {
    let upper = pass.values[pass.graph.couplings[part].upper].select(rows.iter().copied());
    let inputs = pass.products.downwards(pass, part, &upper);
    let mut values = std::mem::take(&mut pass.values[part]);
    for (place, &row) in rows.iter().enumerate() {
        pass.inputs[part].row_mut(row).copy_from_slice(inputs.row(place));
        pass.graph.layers[part].units.unit().mean(pass.given(part, row), values.row_mut(row));
        impose(cells(row), values.row_mut(row));
    }
    pass.values[part] = values;
}

impl<'a> MeanField<'a> {
    /// The sweeps where the answer matters.
    pub const SWEEPS: usize = 25;

    /// Starts with one pass through the network `guess`.
    pub fn from_network(
        machine: &'a Machine,
        guess: &Network,
        base: &BaseRates,
        observed: &'a Observed,
        sweeps: usize,
        isa: Isa,
    ) -> MeanField<'a> {
        let guess = Pass::of(guess, observed, base, isa).forward(None);
        MeanField::new(guess.with_graph(machine), observed, None, sweeps)
    }

    /// Updates the layers of `pass` in turn, which never lowers the bound (Salakhutdinov and Hinton, 2009, equation 8). Missing
    /// cells are updated like hidden units.
    pub fn new(mut pass: Pass<'a>, observed: &'a Observed, labels: Option<&Labels>, sweeps: usize) -> MeanField<'a> {
        let machine = pass.graph;
        let first = machine.visible;
        let last = machine.layers.len() - 1;
        if labels.is_some() {
            pass.receive(last);
            update_top(&mut pass, labels);
        }
        let gaps = Vec::from_iter((0..first).map(|part| observed.rows_with_gaps(part, pass.isa)));
        let open = Vec::from_iter((0..first).filter(|&part| !gaps[part].is_empty()));
        let sweep_band = |pass: &mut Pass, rows: Range<usize>| {
            let mut from_data = vec![None; machine.tier(1).end];
            open.iter().for_each(|&part| pass.receive(part));
            for _ in 0..sweeps {
                for &part in &open {
                    let own =
                        Vec::from_iter(gaps[part].iter().filter(|row| rows.contains(row)).map(|row| row - rows.start));
                    update_gaps(pass, part, &own, |row| observed.cells[part].row(rows.start + row));
                    from_data[machine.couplings[part].upper] = None;
                }
                for layer in first..=last {
                    pass.inputs[layer] = match from_data.get_mut(layer) {
                        Some(kept) => copy_in_bands(kept.get_or_insert_with(|| pass.input_from_below(layer))),
                        None => pass.input_from_below(layer),
                    };
                    if layer < last {
                        pass.receive_from_above(layer);
                        pass.values[layer] = pass.means(layer);
                    }
                }
                update_top(pass, labels.map(|all| &all[rows.clone()]));
            }
        };
        if sweeps > 0 {
            pass.sweep(&|layer| layer >= first || open.contains(&layer), sweep_band);
        }
        MeanField { pass, observed }
    }

    /// Adds the log weight of a visible-side layer given its input, with all but its observed cells summed out.
    pub(super) fn add_summed(&self, pass: &Pass, layer: usize, totals: &mut [f64]) {
        pass.add_cumulants(layer, 1.0, totals);
        self.observed.cells.get(layer).into_iter().for_each(|cells| pass.add_log_p(layer, cells, 1.0, totals));
    }

    /// A draw of every layer from the independent units.
    pub fn draws(&self, key: Key) -> Vec<Matrix> {
        let draw = |layer: usize| match self.pass.inputs[layer].rows() {
            0 => copy_in_bands(&self.pass.values[layer]),
            _ => self.draw_layer(&self.pass, layer, key),
        };
        (0..self.pass.values.len()).map(draw).collect()
    }

    pub(super) fn draw_layer(&self, pass: &Pass, layer: usize, key: Key) -> Matrix {
        let mut draws = pass.draws(layer, key);
        (layer < self.observed.cells.len()).then(|| self.observed.impose(layer, &mut draws));
        draws
    }

    /// Each row's variational lower bound on ln f.
    pub(super) fn bounds(&self) -> Vec<f64> {
        let mut pass = self.pass.clone();
        let mut totals = vec![0.0; self.pass.rows()];
        for layer in 0..pass.values.len() {
            let below = pass.input_from_below(layer);
            pass.add_overlaps(layer, &below, 1.0, &mut totals);
            if pass.inputs[layer].rows() == 0 {
                pass.inputs[layer] = below;
            }
            self.add_summed(&pass, layer, &mut totals);
            pass.add_overlaps(layer, &pass.inputs[layer], -1.0, &mut totals);
        }
        totals
    }
}
