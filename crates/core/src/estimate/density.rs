//! A model as the estimators see it: p(v) = f(v) / Z.

use super::{EvaluateOptions, Marginal, Method, Start};
use crate::Result;
use crate::backend::{Chains, Engine};
use crate::base::{Observer, require};
use crate::machine::{Groups, Path, Side, Undirected, check_bounded};
use crate::mcmc::{AnnealingPath, Census, Collapsed, GibbsPath, GroupPath, HiddenPath, LengthPath};
use crate::rows::Rows;
use harmonium_kernels::{Isa, Key};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

/// A figure with its standard error.
pub type WithError = (f64, f64);

/// What is known of one row's ln f.
#[derive(Clone, Copy)]
pub struct RowWeight {
    pub log_f: WithError,
    /// The variational lower bound on ln f, which is tight unless the model is deep.
    pub bound: WithError,
}

impl RowWeight {
    pub fn tight(log_f: WithError) -> RowWeight {
        RowWeight { log_f, bound: log_f }
    }
}

/// How rows are to be weighed.
#[derive(Clone, Copy)]
pub struct Weighing {
    /// Whether all hidden and missing values must be summed out exactly.
    pub is_exact: bool,
    /// The steps of the annealing for Z, to which any annealing for a row is in proportion.
    pub steps: usize,
    /// It draws the rows' grey levels as bits, so that every method scores the same ones.
    pub key: Key,
}

/// The rows that the chains of RAISE start from.
#[derive(Clone, Copy)]
pub struct Origins<'a> {
    pub rows: &'a Rows,
    /// Each chain's row.
    pub row: &'a (dyn Fn(usize) -> usize + Sync),
    pub weighing: Weighing,
    pub key: Key,
}

pub trait Density: Sync {
    /// `None` if Z is 1.
    fn partition(&self) -> Option<&dyn Partition>;

    /// The methods that run if none is asked for.
    fn usual_methods(&self, rows: &Rows) -> Vec<Method>;

    fn usual_steps(&self) -> usize {
        20_000
    }

    /// Refuses a method that cannot score these rows.
    fn check(&self, method: Method, rows: &Rows) -> Result<()>;

    fn weigh(&self, rows: &Rows, weighing: Weighing, observer: &dyn Observer) -> Result<Vec<RowWeight>>;

    /// Sets chains to states that go with their rows. If those are importance samples, returns each chain's own estimate of ln f.
    fn load(&self, chains: &mut Chains, origins: Origins) -> Vec<f64>;

    /// Whether its rows are weighed by draws from an approximate posterior.
    fn is_variational(&self) -> bool {
        false
    }

    /// Its machine, if the hidden units can be summed out. CSL and the pseudo-likelihood need that.
    fn marginal(&self) -> Option<&Marginal> {
        None
    }
}

/// The partition function Z, and the ways to it.
pub trait Partition: Sync {
    /// The number of units in a chain.
    fn size(&self) -> usize;

    /// Roughly what a step of one chain costs, in weights visited.
    fn sweep_cost(&self) -> usize {
        100 * self.size() * self.size()
    }

    /// Whether each length of document has its own Z.
    fn depends_on_length(&self) -> bool {
        false
    }

    fn blocks(&self, chains: Range<usize>) -> Vec<Chains>;

    /// The path for AIS, RAISE or simple importance sampling.
    fn path(&self, method: Method) -> Box<dyn AnnealingPath + '_>;

    /// Paths for AIS from other kinds of start.
    fn other_paths(&self) -> Vec<(Start, Box<dyn AnnealingPath + '_>)> {
        Vec::new()
    }

    /// The machine with unrounded weights, if Z can be a sum over its states.
    fn summable(&self) -> Option<&Engine> {
        None
    }
}

/// The Z of a Boltzmann machine.
pub struct MachinePartition {
    pub fast: Engine,
    pub exact: Engine,
    /// The path from the first of the groups.
    path: Path,
    groups: Arc<Groups>,
    /// The starts that were not chosen, unless the user chose.
    others: Vec<(Start, Path)>,
    /// Whether the path on the hidden units alone was chosen.
    is_hidden: bool,
    collapsed: Option<Collapsed>,
    /// The steps of a short census, and the groups' shares of the chains, which it helps to choose.
    census_steps: usize,
    weights: OnceLock<Vec<f32>>,
}

/// Every group starts with at least this share, so that some of a hundred chains are in it.
const LEAST_SHARE: f32 = 0.015;
const CENSUS_CHAINS: usize = 256;

impl MachinePartition {
    pub fn new(model: &Undirected, options: &EvaluateOptions, isa: Isa) -> Result<MachinePartition> {
        let machine = &model.machine;
        check_bounded(machine)?;
        let groups = match options.start.unwrap_or_default() {
            Start::Groups | Start::Hidden => model.base.mixture(),
            Start::BaseRate => Arc::new(Groups::one(model.base.layers.clone())),
            Start::Uniform => Arc::new(Groups::one(Path::uniform(machine).start[..machine.visible].to_vec())),
        };
        let is_hidden = options.start == Some(Start::Hidden);
        require!(
            !is_hidden || HiddenPath::suits(machine),
            Options,
            "--start hidden needs an RBM with binary hidden units, and no word counts"
        );
        let exact = Engine::exact(machine.clone(), isa);
        let collapsed = Collapsed::new(&exact);
        let mut others = vec![(Start::Uniform, Path::uniform(machine))];
        others.extend((groups.count() > 1).then(|| (Start::BaseRate, model.path())));
        others.retain(|_| options.start.is_none() && collapsed.is_none());
        let fast = Engine::on(&options.device, machine.clone(), isa);
        let census_steps = options.steps.map_or(400, |steps| (steps / 50).clamp(10, 400));
        let path = Path::from_groups(&groups, machine);
        Ok(MachinePartition {
            fast,
            exact,
            path,
            groups,
            others,
            is_hidden,
            collapsed,
            census_steps,
            weights: OnceLock::new(),
        })
    }

    /// Half of the chains go where the data is, and half where the model is.
    fn start_weights(&self) -> Vec<f32> {
        let mut weights = self.groups.shares.clone();
        if weights.len() > 1 && !self.depends_on_length() {
            let path = GroupPath::new(
                GibbsPath::for_ais(&self.fast, &self.exact, &self.path),
                &self.groups,
                &vec![1.0; weights.len()],
            );
            let census =
                Census::take(&path, self.blocks(0..CENSUS_CHAINS), self.census_steps, Key::new(0).named("census"), &());
            for (weight, share) in weights.iter_mut().zip(census.iter().flat_map(Census::shares)) {
                *weight = 0.5 * (*weight + share.map_or(0.0, |share| share.log.exp() as f32));
            }
        }
        weights.iter().map(|weight| weight.max(LEAST_SHARE)).collect()
    }

    /// The path from the groups, on which the visible side is weighed unless another is better for AIS.
    pub(crate) fn group_path(&self, is_for_ais: bool) -> GroupPath<'_> {
        let gibbs = GibbsPath::for_ais(&self.fast, &self.exact, &self.path);
        let weights = self.weights.get_or_init(|| self.start_weights());
        GroupPath::new(
            if is_for_ais { gibbs } else { GibbsPath { kept: Side::Visible, ..gibbs } },
            &self.groups,
            weights,
        )
    }
}

impl Partition for MachinePartition {
    fn size(&self) -> usize {
        self.exact.machine.size()
    }

    fn sweep_cost(&self) -> usize {
        self.exact.machine.sweep_cost() * if self.collapsed.is_some() { 10 } else { 1 }
    }

    fn depends_on_length(&self) -> bool {
        self.exact.machine.has_counts()
    }

    fn blocks(&self, chains: Range<usize>) -> Vec<Chains> {
        self.fast.blocks(chains)
    }

    fn path(&self, method: Method) -> Box<dyn AnnealingPath + '_> {
        match (method, &self.collapsed) {
            (Method::Ais | Method::Raise, Some(collapsed)) => Box::new(LengthPath { collapsed, engine: &self.exact }),
            _ if self.is_hidden => Box::new(HiddenPath::new(&self.exact)),
            _ => Box::new(self.group_path(method != Method::Raise)),
        }
    }

    fn other_paths(&self) -> Vec<(Start, Box<dyn AnnealingPath + '_>)> {
        let gibbs = |path| Box::new(GibbsPath::for_ais(&self.fast, &self.exact, path)) as _;
        let has_hidden = !self.others.is_empty() && HiddenPath::suits(&self.exact.machine);
        let hidden = has_hidden.then(|| (Start::Hidden, Box::new(HiddenPath::new(&self.exact)) as _));
        self.others.iter().map(|(start, path)| (*start, gibbs(path))).chain(hidden).collect()
    }

    fn summable(&self) -> Option<&Engine> {
        Some(&self.exact)
    }
}
