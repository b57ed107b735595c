//! Contacts, under the user's site numbers.

use super::structure::CUTOFFS;
use super::{InspectOptions, Inspection, View};
use crate::{Error, ErrorKind, InferOptions, Model, Observer, Result, SampleOptions};
use harmonium_core::analysis::inspect::{contact_map, hidden_variances};
use harmonium_core::base::{Silent, isa};
use harmonium_core::infer::{Conditions, rows_of_groups};
use harmonium_core::machine::{PairScores, SEPARATION};
use harmonium_core::rows::{Cells, Part, Rows};
use harmonium_core::{Key, Run};
use harmonium_report::{Block, HeatMap};
use serde::Serialize;

/// The rows that stand in for the data where none is given, and their sweeps.
const STAND_INS: usize = 2000;
const SETTLING: usize = 10;

/// Two sites whose letters are coupled.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Contact {
    /// Their numbers, the lower first.
    pub sites: [usize; 2],
    /// The Frobenius norm of their couplings, less the average product correction.
    pub score: f64,
    /// Their distance in a structure that was given, if it has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub angstrom: Option<f64>,
}

impl Model {
    /// Why this model of sequences has no contacts, if it has none.
    pub(crate) fn lacks_contacts(&self) -> Option<String> {
        match self.fitted.pairwise() {
            Some(_) if self.schema.columns() > SEPARATION => None,
            Some(_) => {
                Some(format!("contacts are at least {SEPARATION} sites apart, and no sites are; try --show weights"))
            }
            None => Some("this model does not couple pairs of sites; train with --model rbm or --model visible".into()),
        }
    }

    /// Stands in for the training rows: draws from each of their groups, in its share, after a few sweeps of the model.
    fn rows_like_data(&self, seed: u64, observer: &dyn Observer) -> Result<Rows> {
        if self.fitted.base().groups.is_none() {
            return Ok(self.quick_samples(200, seed, observer)?.0.rows);
        }
        let run = Run::new(observer)?;
        let drawn = rows_of_groups(self.fitted.base(), STAND_INS, Key::new(seed), run)?;
        let cells = drawn.iter().flat_map(|rows| (0..rows.len()).flat_map(|row| rows.parts[0].row(row))).collect();
        let mut options = SampleOptions::default();
        options.seed = seed;
        let (units, columns) = self.schema.layers()[0];
        let starts = Rows::new(vec![Part { units, columns, cells: Cells::Floats(cells) }]);
        options.sweeps = Some(SETTLING);
        Ok(self
            .fitted
            .sample(starts.len(), Conditions { from: Some(&starts), ..Conditions::default() }, &options, run)?
            .rows)
    }

    pub(crate) fn inspect_contacts(
        &self,
        rows: Option<&Rows>,
        InspectOptions { top, seed, structure, .. }: &InspectOptions,
        observer: &dyn Observer,
    ) -> Result<Inspection> {
        if let Some(reason) = self.lacks_contacts() {
            return Err(Error::new(ErrorKind::Input, reason));
        }
        let machine = &self.fitted.machine_for("show contacts")?.machine;
        let distances = structure.as_ref().map(|file| self.distances(file, observer)).transpose()?;
        let isa = isa()?;
        let variances = match rows {
            _ if machine.is_lateral() => Vec::new(),
            Some(rows) => {
                let mut options = InferOptions::default();
                options.sweeps = Some(20);
                options.chains = Some(1);
                options.seed = *seed;
                let filled = self.fitted.complete(rows, 0, &options, Run::new(observer)?)?.best;
                hidden_variances(machine, &Rows { weights: rows.weights.clone(), ..filled }, isa, observer)?
            }
            None => hidden_variances(machine, &self.rows_like_data(*seed, &Silent(observer))?, isa, observer)?,
        };
        let base = &self.fitted.base().layers[0];
        // The base rates of an imported model need not be its data's.
        let frequencies = self.record.as_ref().map(|_| base.means(isa));
        let scores = PairScores::new(base, frequencies.as_deref(), self.schema.gap());
        let mut map = contact_map(machine, &variances, &scores, isa, observer)?;
        let mut ranked = map.ranked(SEPARATION..map.sites);
        let pairs = Vec::from_iter(ranked.iter().map(|&(pair, _)| pair));
        let top = top.unwrap_or(map.sites);
        let precision =
            distances.iter().flat_map(|all| all.precisions(&pairs, &[top, map.sites, 2 * map.sites])).collect();
        let distance = |pair: [usize; 2]| distances.as_ref().map(|all| all.get(pair)).filter(|own| own.is_finite());
        let touches = |pair: &[usize; 2]| distance(*pair).is_some_and(|own| own < CUTOFFS[0]);
        let sites = self.schema.site_numbers();
        ranked.truncate(top);

        // Neighbours score far higher than contacts, and would use up the scale of colours.
        for (at, score) in map.scores.iter_mut().enumerate() {
            if (at / map.sites).abs_diff(at % map.sites) < SEPARATION {
                *score = f64::NAN;
            }
        }
        let truth = format!(", and green behind pairs within {} Å", CUTOFFS[0]);
        let title =
            &format!("Scores, with dots on the best {}{}", ranked.len(), if distances.is_some() { &truth } else { "" });
        let dots = ranked.iter().map(|&([i, j], _)| [j, i]).collect();
        let rings = pairs.iter().copied().filter(touches).map(|[i, j]| [j, i]).collect();
        let drawing = HeatMap { title, sites: &sites, letters: None, values: &map.scores, dots, rings }.draw();
        let explanation = format!(
            "Pairs with a high score are coupled directly, and likely to touch in the fold. Sites are {}; pairs less \
             than {SEPARATION} columns apart are left out.",
            self.schema.numbering()
        );
        Ok(Inspection {
            contacts: ranked
                .into_iter()
                .map(|(pair, score)| Contact { sites: pair.map(|at| sites[at]), score, angstrom: distance(pair) })
                .collect(),
            precision,
            ..Inspection::new(View::Contacts, "Contacts", explanation, Some(Block::Drawings(vec![drawing])))
        })
    }
}
