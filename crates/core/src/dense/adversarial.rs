//! Adversarial examples (Goodfellow, Shlens and Szegedy, 2015), in the Euclidean form of Miyato and others (2018).

use super::{Pass, UNIT_COST, in_bands};
use crate::base::total_variance;
use harmonium_kernels::{Matrix, largest_magnitude};

impl Pass<'_> {
    /// Starts the pass again, with each row's inputs moved in the direction in which its target loses probability fastest.
    ///
    /// That is x − ε g / ‖g‖ for each input layer, where g is the gradient of ln p(target | x), and ε is `share` times the rows'
    /// spread: the root of their variance, summed over all the inputs.
    pub fn adversarial(self, targets: &Matrix, share: f32) -> Self {
        let mut pass = self.forward(None);
        let last = pass.values.len() - 1;
        let mut deltas = pass.no_deltas();
        deltas[last] = pass.errors(last, targets, &vec![1.0; pass.rows()]);
        // The errors of a sure answer are so small that their products would vanish. Only their direction matters.
        for row in 0..pass.rows() {
            let errors = deltas[last].row_mut(row);
            let largest = largest_magnitude(errors).max(f32::MIN_POSITIVE);
            errors.iter_mut().for_each(|error| *error /= largest);
        }
        pass.propagate(&mut deltas, 0.0);
        let isa = pass.isa;
        let variances = pass.values[..pass.graph.visible].iter().map(|values| total_variance(values, isa));
        let distance = share * variances.sum::<f64>().sqrt() as f32;
        for layer in 0..pass.graph.visible {
            let slopes = pass.pull(layer, &deltas);
            let stride = slopes.stride();
            in_bands(&mut pass.values[layer], UNIT_COST * stride, |rows, cells| {
                for (slopes, cells) in rows.map(|row| slopes.row(row)).zip(cells.chunks_mut(stride)) {
                    let step = distance / (isa.dot(slopes, slopes).sqrt() as f32).max(1e-20);
                    cells.iter_mut().zip(slopes).for_each(|(cell, slope)| *cell -= step * slope);
                }
            });
        }
        pass
    }
}
