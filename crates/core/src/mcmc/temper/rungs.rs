//! The models of a ladder, from one that can be sampled exactly to the target, which is the top rung.

use crate::backend::{Chains, Engine, Pending};
use crate::machine::{Level, Levels, Machine, Path, Side};
use crate::mcmc::{Collapsed, Spacing, share_of, stretched};
use crate::units::Layer;
use harmonium_kernels::Key;
use std::borrow::Cow;

/// A way to the engine's machine, along which rungs can be placed.
#[derive(Clone, Copy)]
pub enum LadderPath<'a> {
    Temperatures(&'a Engine, &'a Path),
    /// Straight lines from each of these machines to the next. The first has zero weights.
    Trajectory(&'a Engine, &'a [Machine]),
}

impl<'a> LadderPath<'a> {
    pub fn engine(self) -> &'a Engine {
        let (LadderPath::Temperatures(engine, _) | LadderPath::Trajectory(engine, _)) = self;
        engine
    }

    pub fn rungs(self, spacing: &Spacing) -> Rungs<'a> {
        match self {
            LadderPath::Temperatures(engine, path) => {
                if let Some(collapsed) = Collapsed::new(engine) {
                    return Rungs::Shortened { engine, collapsed, shares: spacing.0.clone() };
                }
                let level = |&beta: &f64| {
                    let mut layers = path.start.clone();
                    (path.at(engine.isa, beta as f32, &mut layers).beta, layers)
                };
                Rungs::Heated { engine, levels: spacing.0.iter().map(level).collect() }
            }
            LadderPath::Trajectory(engine, knots) => {
                let between = |&position: &f64| {
                    let (knot, across) = Spacing::even(knots.len()).locate(position);
                    let machine = knots[knot].towards(knots.get(knot + 1).unwrap_or(engine.machine()), across as f32);
                    Cow::Owned(Engine::on(&engine.device(), machine, engine.isa))
                };
                let lower = spacing.0[..spacing.intervals()].iter().map(between);
                Rungs::Separate(lower.chain([Cow::Borrowed(engine)]).collect())
            }
        }
    }
}

pub enum Rungs<'a> {
    /// One machine at several values of β.
    Heated { engine: &'a Engine, levels: Vec<(f32, Vec<Layer>)> },
    /// Documents that have come these shares of the way to their lengths.
    Shortened { engine: &'a Engine, collapsed: Collapsed, shares: Vec<f64> },
    /// Machines with weights of their own. All the chains of a block must be on one rung.
    Separate(Vec<Cow<'a, Engine>>),
}

/// The side whose states move between rungs; the other is summed out. Words would tie a document to its rung.
fn kept(engine: &Engine) -> Side {
    if engine.machine().has_counts() { Side::Hidden } else { Side::Visible }
}

impl Rungs<'_> {
    /// The number of the top rung.
    pub fn top(&self) -> usize {
        match self {
            Rungs::Heated { levels, .. } => levels.len() - 1,
            Rungs::Shortened { shares, .. } => shares.len() - 1,
            Rungs::Separate(engines) => engines.len() - 1,
        }
    }

    /// The weights, and each chain's level, where `rung` gives the chain's rung by its row.
    fn levels(&self, chains: &Chains, rung: impl Fn(usize) -> usize) -> (&Engine, Vec<Level<'_>>) {
        let engine: &Engine = match self {
            Rungs::Heated { engine, levels } => {
                let level = |row: usize| Level { beta: levels[rung(row)].0, layers: &levels[rung(row)].1 };
                return (engine, (0..chains.len()).map(level).collect());
            }
            Rungs::Shortened { engine, .. } => engine,
            Rungs::Separate(engines) => &engines[rung(0)],
        };
        (engine, vec![engine.machine().level(); chains.len()])
    }

    /// A move that is its own reverse. On rung 0 it forgets where it began.
    pub fn sweep(&self, chains: &mut Chains, rung: impl Fn(usize) -> usize, key: Key) {
        if let Rungs::Shortened { engine, collapsed, shares } = self {
            return collapsed.sweep(engine, chains, |row, own| stretched(own, shares[rung(row)]), key, None);
        }
        let (engine, levels) = self.levels(chains, rung);
        chains.sample(engine, Levels::Each(&levels), kept(engine).other(), key);
        chains.sample(engine, Levels::Each(&levels), kept(engine), key);
    }

    /// The log weight of each chain's kept side.
    pub fn log_f(&self, chains: &mut Chains, rung: impl Fn(usize) -> usize) -> Vec<f64> {
        self.ask_log_f(chains, rung).wait()
    }

    /// The same, so that many can be asked of a device before any is waited for.
    pub fn ask_log_f(&self, chains: &mut Chains, rung: impl Fn(usize) -> usize) -> Pending {
        let mut totals = vec![0.0; chains.len()];
        let (engine, levels) = self.levels(chains, &rung);
        engine.backend().weigh(engine, chains, Levels::Each(&levels), kept(engine), 1.0, &mut totals);
        if let Rungs::Shortened { shares, .. } = self {
            for (row, total) in totals.iter_mut().enumerate() {
                *total *= share_of(chains.lengths[row], shares[rung(row)]);
            }
        }
        Pending(totals, chains.states.ask_weights())
    }

    /// Draws the side that is summed out, for chains on the top rung.
    pub fn complete(&self, chains: &mut Chains, key: Key) {
        let (engine, levels) = self.levels(chains, |_| self.top());
        chains.sample(engine, Levels::Each(&levels), kept(engine).other(), key);
    }
}
