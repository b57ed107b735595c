//! What the hidden layers make of a row, and what an autoencoder makes of that.

use super::posterior::{InferOptions, Inference, Moments, guess};
use crate::backend::engine::Engine;
use crate::base::error::{check_range, require};
use crate::base::memory::check_memory;
use crate::base::observer::Observer;
use crate::dense::{Observed, Pass, map_ranges};
use crate::machine::Side;
use crate::mcmc::chains::Chains;
use crate::mcmc::population::map_blocks;
use crate::models::deep::{Beliefs, Stack};
use crate::models::{Code, Family};
use crate::rows::{Cells, Part, Rows};
use crate::units::Units;
use crate::units::state::State;
use crate::{Error, Fitted, Result};
use harmonium_kernels::{Isa, Matrix};
use itertools::izip;
use std::ops::Range;

/// Each row's features in a hidden layer, counted from 1, or in the top one: its means, from −1 to 1 for spins, and rounded
/// for a binary code.
pub fn encode(
    model: &Fitted,
    rows: &Rows,
    layer: Option<usize>,
    options: &InferOptions,
    isa: Isa,
    observer: &dyn Observer,
) -> Result<Matrix> {
    let depth = model.hidden_sizes().len();
    check_range("layer", layer, 1..=depth.max(1))?;
    if let Some(three_way) = &model.three_way {
        let Some(above) = three_way.above.as_ref().filter(|_| layer != Some(1)) else {
            return super::three_way::features((model, three_way), rows, isa, observer);
        };
        let rows = super::first_features(model, rows, isa, observer)?;
        return encode(above, &rows, layer.map(|layer| layer - 1), options, isa, observer);
    } else if let Some(layer) = layer.filter(|&layer| layer < depth) {
        return deep_means(model, rows, layer, options, isa, observer);
    }
    let mut means = hidden_means(model, rows, options, isa, observer)?;
    let feature: fn(f32) -> f32 = match model.hidden_layers().last().map_or(Units::Binary, |top| top.units) {
        Units::Spin => |p| 2.0 * p - 1.0,
        _ if model.code() == Some(Code::Binary) => f32::round,
        _ => return Ok(means),
    };
    let size = means.columns();
    (0..rows.len()).for_each(|row| means.row_mut(row)[..size].iter_mut().for_each(|p| *p = feature(*p)));
    Ok(means)
}

/// Those of a tier's layers, side by side.
fn deep_means(
    model: &Fitted,
    rows: &Rows,
    layer: usize,
    options: &InferOptions,
    isa: Isa,
    observer: &dyn Observer,
) -> Result<Matrix> {
    model.machine.check_rows(rows)?;
    check_range("sweeps", options.sweeps, 1..=100_000_000)?;
    check_memory(rows.len() as f64 * model.hidden_sizes()[layer - 1] as f64, "the features", "use fewer rows")?;
    let beliefs = Beliefs::new(model, options.sweeps, isa);
    let block = |range: Range<usize>| {
        let values = beliefs.of(&Observed::of(rows, &Vec::from_iter(range), None, isa));
        Matrix::abreast(&values[beliefs.layers().tier(layer)])
    };
    let mut features = Matrix::default();
    map_ranges(rows.len(), (observer, "encoding"), block, |some| features.append(&some))?;
    Ok(features)
}

/// Each row's means of the top hidden layer. Grey levels enter as they are, and missing cells are averaged over.
pub fn hidden_means(
    model: &Fitted,
    rows: &Rows,
    options: &InferOptions,
    isa: Isa,
    observer: &dyn Observer,
) -> Result<Matrix> {
    let machine = &model.machine;
    if model.three_way.is_some() {
        return encode(model, rows, None, options, isa, observer);
    } else if model.stack.is_some() || machine.is_deep() {
        return deep_means(model, rows, model.hidden_sizes().len(), options, isa, observer);
    }
    let Some(hidden) = machine.hidden() else {
        return Err(Error::Unsuitable("this model has no hidden units, so it gives no features".into()));
    };
    check_memory(rows.len() as f64 * hidden.size() as f64, "the features", "use fewer rows")?;
    let inference = Inference::new(model, rows, options, isa, observer)?;
    let (exact, grey): (Engine, Vec<bool>) =
        (Engine::exact(machine.clone(), isa), rows.parts.iter().map(Part::is_grey).collect());
    let block = |mut chains: Chains| {
        for index in (0..grey.len()).filter(|&index| grey[index]) {
            chains.states[index] = State::Reals(Matrix::zeros(chains.len(), rows.parts[index].columns));
        }
        chains.load(&exact, rows, |row| (row, inference.key));
        chains.receive(&exact, Side::Hidden);
        let mut means = Matrix::zeros(chains.len(), hidden.size());
        for row in 0..chains.len() {
            hidden.units.unit().mean(chains.given(&exact, machine.level(), machine.visible, row), means.row_mut(row));
        }
        (chains.first, means)
    };
    let mut features = Matrix::zeros(rows.len(), hidden.size());
    map_blocks(machine, (rows.len(), 1, 1), (observer, "encoding"), block, |(first, means)| {
        features.all_mut()[first * means.stride()..][..means.all().len()].copy_from_slice(means.all());
    })?;
    let fill = |row: usize, moments: &[Moments], _: &[State], _: usize| {
        izip!(features.row_mut(row), &moments[0].means).for_each(|(feature, &mean)| *feature = mean as f32)
    };
    inference.run(&inference.incomplete_rows(), Side::Hidden, |chains, row| inference.clamp(chains, row), fill)?;
    Ok(features)
}

/// Runs `work` on blocks of rows, each beside an autoencoder's pass down from their codes.
fn map_decoded<T: Send>(
    (model, rows): (&Fitted, &Rows),
    (isa, observer): (Isa, &dyn Observer),
    work: impl Fn(&Observed, &[Matrix]) -> Vec<T> + Sync,
) -> Result<Vec<T>> {
    model.machine.check_rows(rows)?;
    require!(model.family() == Family::Autoencoder, Unsuitable, "only an autoencoder reconstructs its rows");
    let (stack, mut all): (&Stack, _) = (model.stack.as_ref().expect("an autoencoder has one"), Vec::new());
    let block = |range: Range<usize>| {
        let observed = Observed::of(rows, &Vec::from_iter(range), None, isa);
        work(
            &observed,
            &stack.decode(&Pass::of(&stack.up, &observed, &model.base, isa).forward(None)).values[stack.outputs()],
        )
    };
    map_ranges(rows.len(), (observer, "decoding"), block, |some| all.extend(some))?;
    Ok(all)
}

/// Each row as an autoencoder gives it back: the mean of a grey, real or counted cell, and the likeliest value of any other.
pub fn reconstruct(model: &Fitted, rows: &Rows, isa: Isa, observer: &dyn Observer) -> Result<Rows> {
    let grey: Vec<bool> = rows.parts.iter().map(Part::is_grey).collect();
    let cells = |(layer, means, &grey): (&crate::units::layer::Layer, &[f32], &bool)| -> Vec<f32> {
        let means: Vec<f64> = means.iter().map(|&mean| mean.into()).collect();
        let moments = Moments { squares: means.clone(), means };
        (0..layer.columns).map(|column| guess(layer, &moments, column, grey).0).collect()
    };
    let all = map_decoded((model, rows), (isa, observer), |observed, means| {
        let of_row =
            |row: usize| izip!(&model.base, means.iter().map(|means| means.row(row)), &grey).map(cells).collect();
        (0..observed.lengths.len()).map(of_row).collect::<Vec<Vec<Vec<f32>>>>()
    })?;
    let part = |(index, part): (usize, &Part)| Part {
        cells: Cells::Floats(all.iter().flat_map(|row| &row[index]).copied().collect()),
        ..*part
    };
    Ok(Rows::new(rows.parts.iter().enumerate().map(part).collect()))
}

/// Each row's squared distance from an autoencoder's means, summed over its observed units. Words count as shares of their
/// document.
pub fn squared_errors(model: &Fitted, rows: &Rows, isa: Isa, observer: &dyn Observer) -> Result<Vec<f64>> {
    map_decoded((model, rows), (isa, observer), |observed, means| {
        let of_row = |(row, length): (usize, &f32)| {
            let cells =
                observed.cells.iter().zip(means).flat_map(|(cells, means)| cells.row(row).iter().zip(means.row(row)));
            let squares = cells.map(|(x, mean)| f64::from((x - mean) / length.max(1.0)).powi(2));
            squares.filter(|square| !square.is_nan()).sum()
        };
        observed.lengths.iter().enumerate().map(of_row).collect()
    })
}
