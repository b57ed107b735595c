//! What a row was before noise was added to it.

use super::{Conditional, InferOptions, Inference, as_floats, grey, residuals, set_cell};
use crate::backend::Chains;
use crate::base::{Observer, check_range, require};
use crate::infer::grey::{Strata, logit};
use crate::machine::Side;
use crate::rows::{Cells, Part, Rows};
use crate::units::{Moments, State, Units};
use crate::{Result, Run};
use harmonium_kernels::Matrix;
use itertools::izip;

/// The noise that is assumed, unless it is given or can be estimated.
const USUAL_NOISE: f64 = 0.1;

/// The best guess at each clean row.
///
/// `noise` is the chance that a discrete cell was changed. For a real cell it is the noise's standard deviation as a
/// share of its column's, and for a grey level as a share of white; without it, that of grey levels is estimated.
pub(crate) fn denoise(
    model: Conditional,
    rows: &Rows,
    given: Option<f64>,
    options: &InferOptions,
    run: Run,
) -> Result<Rows> {
    let base = model.base;
    let discrete = rows.parts.iter().any(|part| !part.units.is_real());
    check_range("noise", given, 0.001..=if discrete { 0.499 } else { 100.0 })?;
    require!(!base.has_counts(), Unsuitable, "word counts cannot be denoised");
    let missing = rows.missing_cells();
    require!(
        missing == 0,
        Unsuitable,
        "the rows have {missing} missing cells; fill them with `complete` before denoising"
    );
    let noise = given.unwrap_or(USUAL_NOISE);
    let mut inference = Inference::new(model, rows, options, run)?;
    let visible = rows.parts.len();
    let layers = inference.path.start[..visible].iter_mut().chain(&mut inference.path.target[..visible]);
    for layer in layers.filter(|layer| layer.units == Units::Gaussian) {
        let precisions = layer.parameters.row_mut(1).iter_mut().take(layer.columns);
        precisions.for_each(|precision| *precision += noise.powi(-2) as f32);
    }
    let observations = Vec::from_iter(rows.parts.iter().map(|part| Observation::of(part, given)));
    let observe = |chains: &mut Chains, row: &dyn Fn(usize) -> usize| {
        let rows = Vec::from_iter((chains.first..chains.first + chains.len()).map(row));
        izip!(&mut chains.evidence, &observations).for_each(|(evidence, seen)| *evidence = Some(seen.evidence(&rows)));
    };
    let mut clean = as_floats(rows, |x| x);
    let record = |row: usize, moments: &[Moments], _: &[State], _: usize| {
        for (part, layer) in base.layers.iter().enumerate() {
            for column in 0..layer.columns {
                let cell = match &observations[part] {
                    // Taking a unit's own evidence out of its posterior leaves what the rest of its row says.
                    Observation { grey: true, fields, .. } => {
                        let odds = logit(moments[part].means[column]) - f64::from(fields[row * layer.columns + column]);
                        (1.0 / (1.0 + (-odds).exp())) as f32
                    }
                    _ => layer.units.unit().guess(layer, &moments[part], column, false).0 as f32,
                };
                set_cell(&mut clean, part, row, column, cell);
            }
        }
    };
    inference.run(&Vec::from_iter(0..rows.len()), Side::Visible, observe, record)?;
    let machine = &inference.engine.machine;
    for (index, (part, seen)) in izip!(&mut clean.parts, &observations).enumerate().filter(|pair| pair.1.1.grey) {
        let mut expected = cells_of(part);
        if let Some(coupling) = machine.couplings.get(index) {
            residuals::correct(&mut expected, &seen.cells, &coupling.weights, run.isa);
        }
        part.cells = Cells::Floats(grey_levels(&seen.cells, &expected, given, run.observer));
    }
    Ok(clean)
}

fn cells_of(part: &Part) -> Vec<f32> {
    (0..part.rows()).flat_map(|row| part.row(row)).collect()
}

/// The clean levels, from the noisy ones and those that the model expects.
fn grey_levels(noisy: &[f32], expected: &[f32], sigma: Option<f64>, observer: &dyn Observer) -> Vec<f32> {
    let strata = Strata::new(noisy, expected);
    let noise = strata.estimate_noise(sigma);
    if sigma.is_none() {
        let sigma = noise.sigma;
        observer.note(&format!("The noise's standard deviation seems to be {sigma:.3} of white. --noise sets it."));
    }
    if noise.impulses > 0.0 {
        observer.note(&format!("About {:.1}% of the cells seem to be black or white specks.", 100.0 * noise.impulses));
    }
    strata.posterior_means(noise)
}

/// One part of the noisy rows.
struct Observation {
    units: Units,
    columns: usize,
    grey: bool,
    cells: Vec<f32>,
    /// What each cell adds to its unit's field: ln p(y | on) − ln p(y | off), and the like.
    fields: Vec<f32>,
}

impl Observation {
    fn of(part: &Part, given: Option<f64>) -> Observation {
        let cells = cells_of(part);
        let grey = part.is_grey();
        let q = given.unwrap_or(USUAL_NOISE) as f32;
        let field = |&y: &f32| match part.units {
            Units::Categorical(colours) => ((1.0 - q) * f32::from(colours.max(2) - 1) / q).ln(),
            Units::Gaussian => y / (q * q),
            _ => (2.0 * y - 1.0) * ((1.0 - q) / q).ln(),
        };
        let fields = if grey { grey::evidence(&cells, part.columns, given) } else { cells.iter().map(field).collect() };
        Observation { units: part.units, columns: part.columns, grey, cells, fields }
    }

    /// The input that some rows give to the layer's units. A category gives it to the unit of its own colour.
    fn evidence(&self, rows: &[usize]) -> Matrix {
        let mut evidence = Matrix::zeros(rows.len(), self.columns * self.units.per_column());
        for (chain, row) in rows.iter().enumerate() {
            for (column, index) in (row * self.columns..(row + 1) * self.columns).enumerate() {
                let colour = if let Units::Categorical(_) = self.units { self.cells[index] as usize } else { 0 };
                evidence.row_mut(chain)[colour * self.columns + column] = self.fields[index];
            }
        }
        evidence
    }
}
