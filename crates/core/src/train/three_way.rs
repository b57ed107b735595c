//! Training of third-order models: their settings, their start, their updates and their learning curves.

use super::defaults::Task;
use super::descent::descend;
use super::options::{Optimizer, Sampler, TrainOptions};
use super::settings::{Settings, Stage};
use super::work::Work;
use super::{Inputs, UpdateContext};
use crate::base::error::require;
use crate::base::memory::check_memory;
use crate::dense::{Gradient, Observed};
use crate::estimate::{EvaluateOptions, Method};
use crate::evaluate::{Offsets, evaluate, sentence_scores};
use crate::models::Family;
use crate::models::three_way::{
    Captioner, Components, Covariance, Design, Gated, H, Hamiltonian, LEAPS, ThreeWay, Y, check_whole, in_blocks,
    product, tokens_of,
};
use crate::rows::Rows;
use crate::units::Units;
use crate::{Fitted, Result};
use harmonium_kernels::{Isa, Key, Matrix};
use std::ops::Range;

/// The most rows, and the most sentences, that a thread takes at once.
const ROWS: usize = 64;
const SENTENCES: usize = 12;
/// How fast a covariance model's R, P, W and remaining biases learn, against each other (Ranzato and Hinton, 2010).
const PACES: [f32; 4] = [2.0, 0.02, 0.2, 0.02];
/// The share of Hamiltonian moves that the leapfrog step is tuned to have refused.
const REFUSED: f32 = 0.1;

/// A covariance model's axes and how many lead, from at most 20,000 rows.
fn principal(inputs: &Inputs) -> (Matrix, usize) {
    let some = inputs.training.iter().copied().step_by(inputs.training.len().div_ceil(20_000));
    Components::fit(&inputs.observe(&Vec::from_iter(some), None).cells[0])
}

/// The leading components of some rows.
fn leading(three_way: &ThreeWay, inputs: &Inputs, chosen: &[usize]) -> Matrix {
    let components = three_way.components(inputs.isa);
    product(inputs.isa, &inputs.observe(chosen, None).cells[0], &components.reader(components.leading))
}

fn design(family: Family, options: &TrainOptions, inputs: &Inputs) -> Result<Design> {
    let rows = &inputs.rows;
    let (sizes, columns) = (options.hidden.as_deref().unwrap_or_default(), rows.parts[rows.parts.len() - 1].columns);
    let most = if family == Family::Covariance { 2 } else { 1 };
    require!(sizes.len() <= most, Options, "--hidden takes at most {most} numbers for a {family} model");
    require!(options.factors != Some(0) || family == Family::Gated, Options, "only a gated model can have --factors 0");
    let (hidden, factors) = (sizes.first().copied(), options.factors);
    Ok(match family {
        Family::Gated => {
            let factors = factors.unwrap_or((5 * columns / 2).clamp(32, 1000));
            let hidden = hidden.unwrap_or(columns.clamp(16, 100));
            Design::Gated { hidden, factors: (factors > 0).then_some(factors), joint: options.joint }
        }
        Family::Covariance => {
            Design::Covariance { hidden: 1, factors: 1, means: 0, components: 1 }.sizes(&inputs.base.base)?;
            let components = options.components.unwrap_or_else(|| principal(inputs).1);
            let usual = factors.unwrap_or((2 * components).clamp(32, 256));
            let means = if sizes.is_empty() { components.clamp(16, 100) } else { sizes.get(1).copied().unwrap_or(0) };
            Design::Covariance {
                hidden: hidden.unwrap_or(usual),
                factors: factors.or(hidden).unwrap_or(usual),
                means,
                components,
            }
        }
        _ => Design::Caption {
            hidden: hidden.unwrap_or(128),
            factors: factors.unwrap_or(96),
            context: options.lookback.unwrap_or(8),
        },
    })
}

/// The one stage of a run.
pub fn settings(family: Family, options: &TrainOptions, init: Option<&Fitted>, inputs: &Inputs) -> Result<Settings> {
    let (rows, count) = (&*inputs.rows, inputs.count());
    [rows].into_iter().chain(inputs.valid.as_deref()).try_for_each(check_whole)?;
    let design = init.and_then(Fitted::design).map_or_else(|| design(family, options, inputs), Ok)?;
    let (weights, values) = design.sizes(&inputs.base.base)?;
    let real = rows.parts.iter().any(|part| part.units.is_real());
    let (batch, updates, rate, decay, samplers): (_, _, _, _, &[Sampler]) = match design {
        Design::Gated { .. } => (128, 2.5e9 / weights, if real { 0.003 } else { 0.01 }, 1e-5, &[Sampler::Cd]),
        // Few components give small gradients. But larger steps outrun the chains, and switch the units off for good.
        Design::Covariance { components, .. } => {
            (128, 1.5e8 / weights, (15.0 / components as f64).clamp(0.3, 1.0), 1e-3, &[Sampler::Pcd, Sampler::Cd])
        }
        Design::Caption { .. } => (24, 0.25 * count as f64, 0.003, 0.3, &[]),
    };
    let chained = options.sampler.is_some() || options.sweeps.is_some() || options.chains.is_some();
    require!(!chained || !samplers.is_empty(), Options, "a caption model has no --sampler, --sweeps or --chains");
    let names = if family == Family::Gated { "cd" } else { "pcd or cd" };
    require!(
        options.sampler.iter().all(|own| samplers.contains(own)),
        Options,
        "a {family} model takes --sampler {names}"
    );
    let batch = options.batch.unwrap_or(batch).min(count);
    let per_row = if family == Family::Caption { 30.0 } else { 6.0 };
    let floats = 6.0 * weights + per_row * values * batch.max(options.chains.unwrap_or(0)) as f64;
    check_memory(floats, "the model and a batch", "use fewer --factors or --hidden units, or a smaller --batch")?;
    let updates = updates.clamp(1000.0, 20_000.0).min(300.0 * count.div_ceil(batch) as f64) as usize;
    let filled = TrainOptions {
        batch: Some(batch),
        epochs: options.epochs.or(Some(updates.div_ceil(count.div_ceil(batch)))),
        learning_rate: options.learning_rate.or(Some(rate)),
        weight_decay: options.weight_decay.or(Some(decay)),
        optimizer: options.optimizer.or(Some(if family == Family::Covariance {
            Optimizer::Sgd
        } else {
            Optimizer::Adam
        })),
        sampler: options.sampler.or(samplers.first().copied()),
        sweeps: options.sweeps.or(Some(1)),
        chains: options.chains.or(Some(batch)),
        least_sigma: options.least_sigma.or((family == Family::Gated).then_some(0.5)),
        ..options.clone()
    };
    let mut task = Task::new((family, Stage::ThreeWay(design)), Units::Binary, rows, count);
    task.hidden =
        ThreeWay::blank(design, &inputs.base.base)?.hidden_layers().iter().map(|layer| layer.size()).collect();
    Settings::new(&filled, &task, count)
}

pub fn begin(design: Design, init: Option<&Fitted>, inputs: &Inputs, key: Key) -> Result<Fitted> {
    let (base, isa, key) = (&inputs.base.base, inputs.isa, key.named("weights"));
    let mut three_way = ThreeWay::blank(design, base)?;
    match (init.and_then(|model| model.three_way.as_ref()), design) {
        (Some(old), _) => three_way = ThreeWay { above: None, ..old.clone() },
        (_, Design::Gated { .. }) => Gated::initialise(&mut three_way.graph, base, isa, key),
        (_, Design::Covariance { .. }) => {
            three_way.axes = principal(inputs).0;
            Covariance::initialise(&mut three_way.graph, isa, key);
        }
        (_, Design::Caption { .. }) => Captioner::initialise(&mut three_way.graph, base, isa, key),
    }
    Ok(Fitted { three_way: Some(three_way), ..inputs.base.clone() })
}

/// A covariance model's persistent chains start at rows of the data.
pub fn particles(model: &Fitted, settings: &Settings, inputs: &Inputs, key: Key) -> Matrix {
    let persistent = settings.model == Family::Covariance && settings.sampler != Sampler::Cd;
    let Some(three_way) = model.three_way.as_ref().filter(|_| persistent) else { return Matrix::default() };
    let row = |chain: usize| inputs.training[key.named("particles").with(chain as u64).below(inputs.training.len())];
    leading(three_way, inputs, &Vec::from_iter((0..settings.chains).map(row)))
}

pub fn update(work: &mut Work, inputs: &Inputs, chosen: &[usize], context: UpdateContext) -> bool {
    let (Some(three_way), UpdateContext { settings, isa, .. }) = (&mut work.model.three_way, context) else {
        unreachable!("the stage began with one")
    };
    let (cost, decay) = (three_way.graph.weight_count(), settings.weight_decay as f32);
    let mut apply = |three_way: &mut ThreeWay, gradients: &[Gradient], decay: f32, ceilings: &[Vec<f32>]| {
        descend((&mut three_way.graph, &mut work.histories[0]), gradients, (context.rule(), decay), ceilings, context)
    };
    let (coefficients, key) = (inputs.coefficients(chosen, false), context.now("chains"));
    let shrinkage = decay * settings.rate(context.update as f64 / context.total as f64) as f32;
    match three_way.design {
        Design::Gated { joint, .. } => {
            let model = Gated::new(&three_way.graph, isa);
            let gradients = in_blocks((chosen.len(), ROWS), 6 * cost, |own| {
                let pair = inputs.observe(&chosen[own.clone()], None).cells;
                model.contrast(
                    [&pair[0], &pair[1]],
                    &coefficients[own.clone()],
                    (joint, settings.sweeps),
                    (key, own.start),
                )
            });
            apply(three_way, gradients.as_flattened(), decay, &inputs.ceilings)
        }
        Design::Covariance { .. } => {
            let length = Covariance::filter_length(&three_way.graph);
            let gradients = contrast_rows(three_way, &mut work.particles, (inputs, chosen), context);
            let usable = apply(three_way, &gradients, 0.0, &[]);
            for (coupling, pace) in three_way.graph.couplings.iter_mut().zip(PACES).step_by(2) {
                let shrunk = |weight: f32| weight - weight.clamp(-pace * shrinkage, pace * shrinkage);
                coupling.weights.all_mut().iter_mut().for_each(|weight| *weight = shrunk(*weight));
            }
            Covariance::restrain(&mut three_way.graph, length);
            usable
        }
        Design::Caption { .. } => {
            let tokens: f32 =
                chosen.iter().zip(&coefficients).map(|(&row, share)| share * inputs.rows.length(row)).sum();
            let coefficients = Vec::from_iter(coefficients.iter().map(|share| share / tokens.max(1.0)));
            let model = Captioner::new(&three_way.graph, isa);
            let gradients = in_blocks((chosen.len(), SENTENCES), 20 * cost, |own| {
                let sentences = Vec::from_iter(chosen[own.clone()].iter().map(|&row| tokens_of(&inputs.rows, row)));
                let features = model.features(&inputs.rows, &chosen[own.clone()]);
                let dropout = |row: usize| key.with((own.start + row) as u64);
                model.gradient((features, &sentences), &coefficients[own.clone()], Some(&dropout))
            });
            // The decay stays out of the optimiser (Loshchilov and Hutter, 2019).
            three_way
                .graph
                .couplings
                .iter_mut()
                .for_each(|coupling| coupling.weights.scale((1.0 - shrinkage).max(0.0)));
            apply(three_way, &gradients, 0.0, &[])
        }
    }
}

/// A covariance model's gradient, in blocks. It also moves the particles, if they persist, and tunes the leapfrog step.
fn contrast_rows(
    three_way: &mut ThreeWay,
    particles: &mut Matrix,
    (inputs, chosen): (&Inputs, &[usize]),
    context: UpdateContext,
) -> Vec<Gradient> {
    let (model, cost) = (&Covariance::new(&three_way.graph, context.isa), three_way.graph.weight_count());
    let (rows, coefficients) = (leading(three_way, inputs, chosen), inputs.coefficients(chosen, false));
    let (persistent, mut paces) = (particles.rows() > 0, PACES);
    // The pools wait until the filters mean something.
    paces[1] *= f32::from(10 * context.update >= context.total);
    let (starts, shares) = match persistent {
        true => (&*particles, vec![-1.0 / particles.rows() as f32; particles.rows()]),
        false => (&rows, coefficients.iter().map(|share| -share).collect()),
    };
    let key = context.now("chains");
    let mover = Hamiltonian { model, step: three_way.step, leaps: LEAPS, schedule: &|_| 1.0, held: None, key };
    let moved = in_blocks((starts.rows(), ROWS), 2 * LEAPS * cost, |own: Range<usize>| {
        let (mut states, mut refused) = (starts.select(own.clone()), 0);
        for key in (0..context.settings.sweeps).map(|sweep| key.with(sweep as u64)) {
            refused += mover.leap(&mut states, own.start, 1.0, key).iter().filter(|gains| gains.0 == gains.1).count();
        }
        (model.statistics(&states, &shares[own], paces), states, refused)
    });
    let mut gradients = in_blocks((rows.rows(), ROWS), 2 * cost, |own| {
        model.statistics(&rows.select(own.clone()), &coefficients[own], paces)
    });
    let (moves, mut refused, mut all) = (starts.rows() * context.settings.sweeps, 0, Matrix::default());
    for (gradient, states, count) in moved {
        gradients.push(gradient);
        all.append(&states);
        refused += count;
    }
    if persistent {
        *particles = all;
    }
    let [refused, moves] = context.cluster.totals([refused as f32, moves as f32]);
    three_way.step = (three_way.step * if refused > REFUSED * moves { 0.99 } else { 1.01 }).clamp(0.001, 0.25);
    gradients
}

/// Each row's figure for the learning curve. That of a pair is the squared error of y, from x and their transformation.
pub fn measure(model: &Fitted, (rows, offsets): (&Rows, &Offsets), isa: Isa) -> Result<Vec<f64>> {
    let three_way = model.three_way.as_ref().expect("the stage has one");
    match three_way.design {
        Design::Gated { .. } => {
            let (gated, pair) =
                (Gated::new(&three_way.graph, isa), Observed::of(rows, &Vec::from_iter(0..rows.len()), None, isa));
            let of_block = |own: Range<usize>| {
                let [x, y] = [0, 1].map(|part| pair.cells[part].select(own.clone()));
                let mut misses = gated.means(Y, [&gated.means(H, [&x, &y]), &x]);
                misses.add(-1.0, &y);
                Vec::from_iter((0..own.len()).map(|row| isa.dot(misses.row(row), misses.row(row))))
            };
            Ok(in_blocks((rows.len(), ROWS), three_way.graph.weight_count(), of_block).concat())
        }
        Design::Covariance { .. } => {
            let options = EvaluateOptions {
                methods: vec![Method::Ais],
                steps: Some(200),
                chains: Some(16),
                ..Default::default()
            };
            Ok(evaluate(model, rows, offsets, &options, isa, &())?.scores)
        }
        Design::Caption { .. } => sentence_scores(three_way, rows, isa, &()),
    }
}
