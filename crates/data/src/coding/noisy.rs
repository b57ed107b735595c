//! Noisy grey levels in floats, which need be neither whole nor between black and white.

use harmonium_core::units::Units;

use crate::Schema;
use crate::formats::ArrayFile;
use crate::number::Survey;
use crate::schema::Form;
use crate::tensor::{Element, Tensor};

/// A value that lies beyond black or white by more than this many times their distance is on another scale, and is no
/// noise.
const FURTHEST: f64 = 3.0;

/// Cuts the levels off at black and white, as the noise model of denoising expects them.
pub(crate) fn clip(file: &mut ArrayFile, schema: &Schema, notes: &mut Vec<String>) {
    let Form::Array(form) = &schema.form else { return };
    let tensor = &file.tensor;
    if schema.layers[0].units != Units::Binary || matches!(tensor.element, Element::U8 | Element::U16) {
        return;
    }
    let survey = Survey::of(tensor.values());
    let is_near = |white: f64| survey.within(-FURTHEST * white, (1.0 + FURTHEST) * white);
    let white = match form.grey {
        _ if is_near(1.0) && !survey.whole => 1.0,
        true if is_near(255.0) && !is_near(1.0) => 255.0,
        _ => return,
    };
    if !survey.within(0.0, white) {
        notes.push(format!("Values run from {}, and are cut off at 0 and {white}.", survey.range()));
    }
    let level = |value: f64| if white == 1.0 { value } else { value.round() }.clamp(0.0, white);
    file.tensor = Tensor::new(tensor.shape.clone(), tensor.element, tensor.values().map(level));
}
