//! Features, samples and analogies of third-order models.

use super::sample::{Conditions, Drawn, SampleOptions, sample};
use crate::base::error::require;
use crate::base::memory::check_memory;
use crate::base::observer::Observer;
use crate::dense::{Observed, map_ranges};
use crate::mcmc::anneal::{Runs, rising_then_level};
use crate::mcmc::chains::Chains;
use crate::mcmc::population::{append_visible, blocks, no_rows};
use crate::models::three_way::{
    Captioner, Covariance, Design, Gated, H, Hamiltonian, LEAPS, ThreeWay, X, Y, as_rows, check_whole, product,
};
use crate::rows::{Cells, Part, Rows};
use crate::units::layer::Layer;
use crate::{Error, Fitted, Result};
use harmonium_kernels::{Isa, Key, Matrix};
use std::ops::Range;

/// Hamiltonian moves for each sample.
const MOVES: usize = 500;

/// The matrices that `work` makes of blocks of rows, one under the other.
fn gathered(count: usize, observer: &dyn Observer, work: impl Fn(&[usize]) -> Matrix + Sync) -> Result<Matrix> {
    let mut all = Matrix::default();
    map_ranges(
        count,
        (observer, "inferring"),
        |range: Range<usize>| work(&Vec::from_iter(range)),
        |some| all.append(&some),
    )?;
    Ok(all)
}

/// The means of the hidden units: a pair's transformation, a row's covariance and mean units, or a picture's units.
pub(super) fn features(
    (model, three_way): (&Fitted, &ThreeWay),
    rows: &Rows,
    isa: Isa,
    observer: &dyn Observer,
) -> Result<Matrix> {
    model.machine.check_rows(rows)?;
    check_whole(rows)?;
    check_memory(rows.len() as f64 * three_way.feature_count() as f64, "the features", "use fewer rows")?;
    let cells = |chosen: &[usize]| Observed::of(rows, chosen, None, isa).cells;
    match three_way.design {
        Design::Gated { .. } => {
            let gated = Gated::new(&three_way.graph, isa);
            gathered(rows.len(), observer, |chosen| {
                let pair = cells(chosen);
                gated.means(H, [&pair[0], &pair[1]])
            })
        }
        Design::Covariance { .. } => {
            let (model, components) = (Covariance::new(&three_way.graph, isa), three_way.components(isa));
            let reader = components.reader(components.leading);
            gathered(rows.len(), observer, |chosen| {
                Matrix::abreast(&model.hidden(&model.see(&product(isa, &cells(chosen)[0], &reader))))
            })
        }
        Design::Caption { .. } => {
            let model = Captioner::new(&three_way.graph, isa);
            gathered(rows.len(), observer, |chosen| model.look(&model.features(rows, chosen), None).units)
        }
    }
}

/// The rows that a model above this one reads.
pub fn first_features(model: &Fitted, rows: &Rows, isa: Isa, observer: &dyn Observer) -> Result<Rows> {
    let three_way = model.three_way.as_ref().filter(|three_way| matches!(three_way.design, Design::Covariance { .. }));
    let three_way = three_way.ok_or_else(|| Error::Unsuitable("--first-layer takes a covariance model".into()))?;
    Ok(as_rows(&features((model, three_way), rows, isa, observer)?, rows))
}

/// Does to each new row what turned a pair's x into its y, or undoes it to a new y. One pair serves all rows. The result is
/// the means of the other input.
pub fn transform(model: &Fitted, new: &Rows, pairs: &Rows, isa: Isa, observer: &dyn Observer) -> Result<Part> {
    let Some(three_way @ ThreeWay { design: Design::Gated { joint, .. }, .. }) = &model.three_way else {
        return Err(Error::Unsuitable("only a gated model takes --like".into()));
    };
    model.machine.check_rows(new)?;
    let (given, wanted) = if new.lacks(0, 0) { (Y, X) } else { (X, Y) };
    require!(given == X || *joint, Unsuitable, "only a model trained with --joint gives x for a y");
    check_whole(&new.only(given - X..given - X + 1))?;
    require!(
        [1, new.len()].contains(&pairs.len()),
        Unsuitable,
        "--like has {} pairs for {} new rows; give one pair, or one for each row",
        pairs.len(),
        new.len()
    );
    let (hidden, gated) = (features((model, three_way), pairs, isa, observer)?, Gated::new(&three_way.graph, isa));
    let means = gathered(new.len(), observer, |chosen| {
        let own = hidden.select(chosen.iter().map(|row| row % pairs.len()));
        gated.means(wanted, [&own, &Observed::of(new, chosen, None, isa).cells[given - X]])
    })?;
    Ok(Part { cells: Cells::Floats(means.cells().collect()), ..new.parts[wanted - X] })
}

/// Rows of a covariance model, annealed from noise. Under a belief net, its hidden units are held at that net's samples.
pub(super) fn sample_rows(
    (model, three_way): (&Fitted, &ThreeWay),
    (count, conditions): (usize, Conditions),
    options: &SampleOptions,
    isa: Isa,
    observer: &dyn Observer,
) -> Result<Drawn> {
    let remedy = match three_way.design {
        Design::Gated { .. } => "`complete MODEL x=NEW --like X Y` transforms rows",
        _ => "`complete MODEL image=DATA --draws N` draws sentences for pictures",
    };
    let family = model.family();
    require!(
        matches!(three_way.design, Design::Covariance { .. }),
        Unsuitable,
        "a {family} model needs an input; {remedy}"
    );
    let plain = options.sampler.is_none() && options.temperature.is_none() && options.clamp_hidden.is_empty();
    require!(
        conditions.from.is_none() && conditions.fixed.is_none() && (plain || three_way.above.is_some()),
        Options,
        "a covariance model is annealed from noise by Hamiltonian moves; of the options that steer, it takes only --sweeps"
    );
    check_memory(20.0 * count as f64 * three_way.graph.size() as f64, "the samples", "ask for fewer")?;
    let above =
        three_way.above.as_ref().map(|above| sample(above, count, conditions, options, isa, observer)).transpose()?;
    let held = above.as_ref().map(|drawn| {
        let (all, mut first) = (Observed::of(&drawn.rows, &Vec::from_iter(0..count), None, isa).cells.remove(0), 0);
        let own = |layer: &Layer| {
            first += layer.size();
            Matrix::from_fn(count, layer.size(), |row, unit| all.row(row)[first - layer.size() + unit])
        };
        Vec::from_iter(three_way.hidden_layers().into_iter().map(own))
    });
    let (moves, key) =
        (options.sweeps.filter(|_| held.is_none()).unwrap_or(MOVES), Key::new(options.seed).named("sample"));
    let (covariance, schedule) = (&Covariance::new(&three_way.graph, isa), &rising_then_level(moves));
    let ladder =
        Hamiltonian { model: covariance, step: three_way.step, leaps: LEAPS, schedule, held: held.as_deref(), key };
    let (mut runs, mut rows) = (Runs::new(blocks(&model.machine, 0..count)), no_rows(&model.machine));
    let (components, own) = (three_way.components(isa), |chains: &Chains| chains.first..chains.first + chains.len());
    runs.each(|chains, _| {
        *chains.states[0].reals_mut() = ladder.noise(own(chains), components.leading, key.named("start"));
    });
    runs.climb(&ladder, 0..moves, (observer, "sampling"))?;
    runs.each(|chains, _| {
        let noise = ladder.noise(own(chains), model.base[0].columns, key.named("others"));
        *chains.states[0].reals_mut() = components.rows(chains.states[0].reals_mut(), noise);
    });
    runs.0.iter().for_each(|(chains, _)| append_visible(chains.states(), &mut rows));
    Ok(Drawn { rows, mixing: above.and_then(|drawn| drawn.mixing) })
}
