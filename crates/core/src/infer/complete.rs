//! Imputation: best guesses and joint draws of the missing cells.

use super::{Conditional, InferOptions, Inference};
use crate::base::{check_memory, check_range, require};
use crate::estimate::missing_columns;
use crate::machine::Side;
use crate::rows::{Cells, Part, Rows};
use crate::units::{Moments, State};
use crate::{Result, Run};

/// Rows with their missing cells filled. Observed cells are as they were.
pub struct Completion {
    /// The likeliest value of each discrete missing cell, and the mean of each real or grey one.
    pub best: Rows,
    /// For a real missing cell its standard deviation; for a discrete one, the probability that the likeliest value is wrong.
    pub uncertainty: Rows,
    /// Independent draws of all the missing cells together.
    pub draws: Vec<Rows>,
}

/// The same rows, with every cell a float.
pub(crate) fn as_floats(rows: &Rows, cell: impl Fn(f32) -> f32) -> Rows {
    let convert = |part: &Part| Part {
        cells: Cells::Floats((0..part.rows()).flat_map(|row| part.row(row)).map(&cell).collect()),
        ..*part
    };
    Rows::new(rows.parts.iter().map(convert).collect())
}

pub(crate) fn set_cell(rows: &mut Rows, part: usize, row: usize, column: usize, value: f32) {
    let Part { columns, cells: Cells::Floats(cells), .. } = &mut rows.parts[part] else {
        unreachable!("made by `as_floats`")
    };
    cells[row * *columns + column] = value;
}

/// Fills the missing cells. `keeps_means` says of each part whether the guess at a binary unit is its probability.
pub(crate) fn complete(
    model: Conditional,
    rows: &Rows,
    draws: usize,
    keeps_means: &[bool],
    options: &InferOptions,
    run: Run,
) -> Result<Completion> {
    let base = model.base;
    check_range("draws", Some(draws), 0..=10_000)?;
    let can_be_missing = !base.has_counts() || rows.usual_words > 0;
    require!(
        can_be_missing,
        Unsuitable,
        "word counts have no missing cells to fill: an absent word is a count of zero"
    );
    let columns: usize = rows.parts.iter().map(|part| part.columns).sum();
    check_memory(((draws + 2) * columns) as f64 * rows.len() as f64, "the completions", "use fewer rows or --draws")?;
    let mut inference = Inference::new(model, rows, options, run)?;
    inference.chains = inference.chains.max(draws);
    let best = as_floats(rows, |x| x);
    let mut result = Completion { uncertainty: as_floats(rows, |_| 0.0), draws: vec![best.clone(); draws], best };
    let fill = |row: usize, moments: &[Moments], states: &[State], first_chain: usize| {
        for (part, (missing, layer)) in missing_columns(rows, row).into_iter().zip(&base.layers).enumerate() {
            let mut drawn = State::no_cells(layer);
            (first_chain..first_chain + draws).for_each(|chain| states[part].append_to(chain, &mut drawn));
            for (draw, rows) in result.draws.iter_mut().enumerate() {
                let cells = drawn.row(draw);
                missing.iter().for_each(|&column| set_cell(rows, part, row, column, cells[column]));
            }
            for column in missing {
                let (value, uncertainty) = layer.units.unit().guess(layer, &moments[part], column, keeps_means[part]);
                set_cell(&mut result.best, part, row, column, value as f32);
                set_cell(&mut result.uncertainty, part, row, column, uncertainty as f32);
            }
        }
    };
    inference.run(&inference.incomplete_rows(), Side::Visible, |chains, row| inference.clamp(chains, row), fill)?;
    Ok(result)
}

/// The completions of rows of several inputs, where the guess at a binary unit is its probability, and their uncertainty.
pub(crate) fn generate_by_chains(
    model: Conditional,
    rows: &Rows,
    draws: usize,
    options: &InferOptions,
    run: Run,
) -> Result<(Vec<Rows>, Option<Rows>)> {
    let found = complete(model, rows, draws, &vec![true; rows.parts.len()], options, run)?;
    Ok((if draws == 0 { vec![found.best] } else { found.draws }, Some(found.uncertainty)))
}
