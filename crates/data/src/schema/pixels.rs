//! Rows and filters as pictures.

use harmonium_core::rows::Rows;
use harmonium_core::units::Units;

use super::{Form, Schema};

impl Schema {
    /// The height, width and channels (1 or 3) with which a row can be drawn.
    ///
    /// Unnamed flat rows of binary or grey values are drawn as squares if their width allows it. The planes of a row
    /// such as a stereo pair are drawn one above another.
    pub fn picture_shape(&self) -> Option<(usize, usize, usize)> {
        let [layer] = &self.layers[..] else { return None };
        let side = layer.columns.isqrt();
        let square = (side > 2 && side * side == layer.columns).then_some((side, side, 1));
        match &self.form {
            Form::Array(array) => match array.shape[..] {
                [_] => square.filter(|_| layer.is_two_valued() || array.grey),
                [height, width] => Some((height, width, 1)),
                [height, width, channels @ (1 | 3)] => Some((height, width, channels)),
                [planes, height, width] if planes <= width => Some((planes * height, width, 1)),
                _ => None,
            },
            Form::Table(table) => square.filter(|_| !table.named && layer.is_two_valued()),
            _ => None,
        }
    }

    /// A row as bytes from black to white, with scaling and whitening undone. Missing cells are middle grey.
    pub fn to_pixels(&self, rows: &Rows, row: usize) -> Vec<u8> {
        let layer = &self.layers[0];
        let ranges = layer.scales.iter().filter_map(|scale| scale.range);
        let [black, white] = match (&self.form, layer.units) {
            (_, Units::Binary | Units::Spin | Units::Counts) => [0.0, 1.0],
            (_, Units::Categorical(colours)) => [0.0, f64::from(colours - 1)],
            (Form::Array(array), _) if array.grey => [0.0, 255.0],
            _ => ranges.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]).unwrap_or([-3.0, 3.0]),
        };
        self.map_row(rows, row, |slot, cell| {
            let value = if slot.layer.is_real() { slot.value(cell) } else { cell.into() };
            if value.is_nan() { 128 } else { (255.0 * (value - black) / (white - black)).round() as u8 }
        })
    }

    /// One hidden unit's weights as a signed picture, in arbitrary units.
    ///
    /// For standardised pixels this is what the unit adds to a picture. Weights on whitened pixels are returned as
    /// they are: they already have the picture's layout, and unwhitening would bury their edges under broad shading.
    pub fn filter_to_picture(&self, weights: &[f32]) -> Vec<f32> {
        let layer = &self.layers[0];
        if !layer.is_real() || layer.whitening.is_some() {
            return weights.to_vec();
        }
        weights.iter().zip(&layer.scales).map(|(weight, scale)| weight * scale.sd as f32).collect()
    }
}
