//! What a user can ask of sampling.

use super::Mixing;
use crate::base::{check_memory, check_range, choice, require};
use crate::machine::BaseRates;
use crate::rows::{LONGEST_DOCUMENT, Rows};
use crate::{Cluster, Device, Result};
use harmonium_kernels::Key;

choice! {
    /// How a sample's chain is moved.
    Sampling {
        /// Block Gibbs sweeps of the model itself, which stay in one mode
        Gibbs,
        /// Gibbs sweeps, with the model gradually switched on; quick, but the modes' shares may be wrong
        Anneal,
        /// Annealing from each of the data's groups, with the chains then redrawn by their weights
        Population,
        /// A chain at each of many temperatures, swapping states
        ParallelTempering,
        /// A chain that wanders over the temperatures
        SimulatedTempering,
        /// Moves that heat a chain and cool it again
        TemperedTransitions,
        /// Parallel tempering over the models that training passed through
        Trajectory,
    }
}

/// Options of sampling. `None` takes the default.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[non_exhaustive]
pub struct SampleOptions {
    /// How chains move [default: population, or trajectory if the model holds one; with --from, gibbs]
    #[cfg_attr(feature = "clap", arg(long, ignore_case = true))]
    pub sampler: Option<Sampling>,
    /// Sweeps of each chain [default: 5000, fewer for a large population, or for tempering as many as equilibrium takes]
    #[cfg_attr(feature = "clap", arg(long, value_name = "K"))]
    pub sweeps: Option<usize>,
    /// Divides the energy; below 1 gives more typical, less varied samples [default: 1]
    #[cfg_attr(feature = "clap", arg(long, value_name = "T"))]
    pub temperature: Option<f64>,
    /// Holds hidden units (a DBM's first, a DBN's top ones), counted from 0, at a value: UNIT (for 1) or UNIT=VALUE, separated by commas
    #[cfg_attr(feature = "clap", arg(long, value_name = "LIST", value_delimiter = ',', value_parser = parse_held))]
    pub clamp_hidden: Vec<(usize, f64)>,
    /// Words in each document [default: lengths like the training data's]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub length: Option<usize>,
    /// Give a table's samples missing values where, and as often as, the training rows had them
    #[cfg_attr(feature = "clap", arg(long))]
    pub with_missing: bool,
    /// Give grey pictures as the bits that were drawn, not as their chances
    #[cfg_attr(feature = "clap", arg(long))]
    pub bits: bool,
    /// Draw only sequences that differ from the wild type at no more than so many sites
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub within: Option<usize>,
    /// That wild type's aligned letters, or a file with them [default: the first training sequence]
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "LETTERS|FILE", allow_hyphen_values = true, requires = "within")
    )]
    pub wild_type: Option<String>,
    /// Seed of all random numbers
    #[cfg_attr(feature = "clap", arg(skip))]
    pub seed: u64,
    /// Where the chains run
    #[cfg_attr(feature = "clap", arg(skip))]
    pub device: Device,
    /// The processes that share the chains. Each gets all the samples, which depend on their number
    #[cfg_attr(feature = "clap", arg(skip))]
    pub cluster: Cluster,
}

#[cfg(feature = "clap")]
fn parse_held(text: &str) -> std::result::Result<(usize, f64), &'static str> {
    let (unit, value) = text.split_once('=').unwrap_or((text, "1"));
    unit.trim().parse().ok().zip(value.trim().parse().ok()).ok_or("expected UNIT or UNIT=VALUE, such as 3 or 3=0")
}

/// Rows that steer the samples.
#[derive(Clone, Copy, Default)]
pub struct Conditions<'a> {
    /// Where the chains start: sample `i` at row `i`, going round if there are too few.
    pub from: Option<&'a Rows>,
    /// One row, with the cells that every sample has; the others are missing.
    pub fixed: Option<&'a Rows>,
    /// The class that the model's label unit is held at.
    pub label: Option<u16>,
}

/// Samples, with how their chains fared if they were tempered.
pub struct Drawn {
    pub rows: Rows,
    pub mixing: Option<Mixing>,
}

impl SampleOptions {
    pub(crate) fn key(&self) -> Key {
        Key::new(self.seed).named("sample")
    }

    /// Whether it asks for a temperature, held hidden units or a sampler, all of which need a Gibbs chain.
    #[doc(hidden)]
    pub fn steers(&self) -> bool {
        self.sampler.is_some() || self.temperature.is_some() || !self.clamp_hidden.is_empty()
    }

    /// Checks a request for samples that have the columns of these base rates.
    pub(crate) fn check(
        &self,
        base: &BaseRates,
        count: usize,
        Conditions { from, fixed, .. }: Conditions,
    ) -> Result<()> {
        require!(count > 0, Options, "the number of samples must be at least 1");
        check_range("sweeps", self.sweeps, 1..=1_000_000_000)?;
        check_range("temperature", self.temperature, 0.01..=100.0)?;
        check_range("length", self.length, 1..=LONGEST_DOCUMENT as usize)?;
        require!(self.length.is_none() || base.has_counts(), Options, "--length is only for models of word counts");
        if from.is_some() {
            require!(
                self.length.is_none(),
                Options,
                "chains keep the lengths of the documents in --from; leave out --length"
            );
            let anneals = matches!(self.sampler, Some(Sampling::Anneal | Sampling::Population));
            require!(
                !anneals,
                Options,
                "annealing starts from the base rates, so it cannot take --from; use --sampler gibbs"
            );
        }
        let is_text = base.has_counts() && base.visible == 1;
        require!(fixed.is_none() || !is_text, Options, "word counts cannot be fixed; use --clamp-hidden");
        let columns: usize = base.layers.iter().map(|layer| layer.columns).sum();
        check_memory(count as f64 * columns as f64, "the samples", "ask for fewer")?;
        [from, fixed].into_iter().flatten().try_for_each(|rows| base.check_rows(rows))
    }
}
