//! Sequences within some changes of a wild type: the model's distribution, given that the distance d is at most D.
//!
//! Chains run under the model times `exp(−λ d)`, with λ set so that their mean distance is D. A state is then kept with probability
//! `exp(−λ (D − d))`, which takes that factor out again.

use crate::{Error, ErrorKind, Kind, Model, Observer, Progress, Result, SampleOptions, Sampling};
use harmonium_core::base::Silent;
use harmonium_core::infer::Conditions;
use harmonium_core::machine::Undirected;
use harmonium_core::rows::{Cells, Part, Rows};
use harmonium_core::{Key, Model as Fitted, Run};

/// The sweeps between two looks at a chain.
const SWEEPS: usize = 20;
/// The rounds in which λ is set. After as many again with no state to keep, the search is given up.
const TUNING: usize = 15;
const FEWEST_CHAINS: usize = 200;

impl Model {
    pub(crate) fn designs(
        &self,
        count: usize,
        distance: usize,
        conditions: Conditions,
        options: &SampleOptions,
        observer: &dyn Observer,
    ) -> Result<Rows> {
        let wrong = |message: &str| Error::new(ErrorKind::Options, message);
        let model = self.fitted.parameters().as_machine().filter(|_| self.schema.kind() == Kind::Sequences);
        let model = model.ok_or_else(|| wrong("--within needs a Boltzmann machine of aligned sequences"))?;
        if conditions.from.is_some() || options.sampler.is_some_and(|sampler| sampler != Sampling::Gibbs) {
            return Err(wrong("with --within, Gibbs chains start at the wild type; leave out --from and --sampler"));
        } else if count == 0 {
            return Err(wrong("the number of samples must be at least 1"));
        }
        let layer = &model.machine.layers[0];
        let as_rows =
            |cells| Rows::new(vec![Part { units: layer.units, columns: layer.columns, cells: Cells::Floats(cells) }]);
        let wild_type = self.wild_type(options.wild_type.as_deref())?;
        let changes = |rows: &Rows, row: usize| {
            let cells = rows.parts[0].row(row).into_iter().zip(&wild_type);
            cells.filter(|&(cell, &colour)| !cell.is_nan() && cell != f32::from(colour)).count()
        };
        if conditions.fixed.is_some_and(|row| changes(row, 0) > distance) {
            return Err(wrong("--fix changes more sites than --within allows"));
        }

        let chains = count.max(FEWEST_CHAINS);
        let silent = Silent(observer);
        let mut states = as_rows(wild_type.iter().map(|&colour| colour.into()).collect());
        let mut pull = (layer.columns as f64).ln();
        let mut kept = Vec::new();
        let mut last_kept = TUNING;
        for round in 0.. {
            let mut tilted = Undirected::new(model.machine.clone(), model.base.clone());
            for (site, &colour) in wild_type.iter().enumerate() {
                let unit = usize::from(colour) * layer.columns + site;
                tilted.machine.layers[0].bias_mut()[unit] += (pull * options.temperature.unwrap_or(1.0)) as f32;
            }
            let key = Key::new(options.seed).named("designs").with(round as u64);
            let mut own = options.clone();
            own.sweeps = options.sweeps.or(Some(SWEEPS));
            own.seed = key.below(usize::MAX) as u64;
            let from = Conditions { from: Some(&states), ..conditions };
            states = Fitted::from(tilted).sample(chains, from, &own, Run::new(&silent)?)?.rows;

            let distances = Vec::from_iter((0..chains).map(|chain| changes(&states, chain) as f64));
            if round < TUNING {
                let mean = distances.iter().sum::<f64>() / chains as f64;
                let variance = distances.iter().map(|own| (own - mean).powi(2)).sum::<f64>() / chains as f64;
                // The mean distance falls with λ by the variance, so this is Newton's step.
                pull = (pull + ((mean - distance as f64) / variance.max(1e-3)).clamp(-1.0, 1.0)).max(0.0);
                continue;
            }
            for (chain, own) in distances.into_iter().enumerate() {
                let spare = distance as f64 - own;
                if spare >= 0.0 && key.with(chain as u64).uniform() < (-pull * spare).exp() {
                    kept.extend(states.parts[0].row(chain));
                    last_kept = round;
                }
            }
            let done = (kept.len() / layer.columns).min(count);
            observer.progress(Progress::new("sampling", done as u64, count as u64, None));
            if done == count {
                break;
            } else if round >= last_kept + TUNING {
                return Err(Error::new(
                    ErrorKind::Input,
                    "the chains do not stay at that distance; try another --within",
                ));
            }
        }
        kept.truncate(count * layer.columns);
        Ok(as_rows(kept))
    }
}
