//! Persistent chains of which every region of the data keeps its share. One that lost its chains would never have its shape learned.
//!
//! A region is a set of groups between which chains cross by themselves. Within it no chain is moved: where they gather tells the
//! gradient which states are too likely, and taking them away would let those grow into deep wells.

use super::jumps::jump;
use super::scouts::scout;
use super::word_scouts::scout_words;
use super::{Batch, Crossings, NegativePhase, Persistent, Phase, Phases, UpdateContext};
use crate::Result;
use crate::backend::{Chains, Engine};
use crate::base::Archive;
use crate::machine::{Groups, Machine, Side};
use crate::mcmc::likeliest;
use harmonium_kernels::{Isa, Key};
use itertools::Itertools;
use std::sync::Arc;

/// The updates between two counts of the chains.
const COUNTING: u64 = 8;
/// The counts after which the quotas are rounded anew.
const ROUNDING: u64 = 16;
/// After the first move, a region must lack so many standard deviations of chains to get one.
const SIGNIFICANT: f64 = 2.0;

pub(crate) struct GroupedChains {
    pub persistent: Persistent,
    pub groups: Arc<Groups>,
    pub crossings: Crossings,
}

impl GroupedChains {
    /// The block, the row and the likeliest group of each of a phase's chains.
    fn places(&self, phase: &Phase, isa: Isa) -> Vec<[usize; 3]> {
        let of_block = |(block, chains): (usize, &Chains)| {
            let chances = chains.responsibilities(&self.groups, isa);
            (0..chains.len()).map(move |row| [block, row, likeliest(chances.row(row))])
        };
        phase.blocks.iter().enumerate().filter(|pair| !pair.1.is_empty()).flat_map(of_block).collect()
    }

    /// Each region's share of so many chains, with those of its groups rounded up or down at random.
    fn quotas(&self, regions: &[usize], chains: usize, key: Key) -> Vec<f64> {
        let mut quotas = vec![0.0; regions.len()];
        let mut edge = key.uniform();
        for (&region, &share) in regions.iter().zip(&self.groups.shares) {
            let before = edge.floor();
            edge += f64::from(share) * chains as f64;
            quotas[region] += edge.floor() - before;
        }
        quotas
    }

    /// Moves a chain from the fullest region to a row of the emptiest, and more of them while a region lacks many.
    fn restore_shares(&mut self, engine: &Engine, phases: &mut Phases, context: UpdateContext) {
        let key = context.key_for("groups");
        let mut chains = self.places(&phases.negative, engine.isa);
        let mut rows = self.places(&phases.positive, engine.isa);
        let of_chains = Vec::from_iter(chains.iter().map(|place| place[2]));
        let regions = self.crossings.regions(&of_chains);

        let rounding = context.key.named("quotas").with(context.update / COUNTING / ROUNDING);
        let quotas = self.quotas(&regions, chains.len(), rounding);
        let mut lacking = quotas.clone();
        of_chains.iter().for_each(|&group| lacking[regions[group]] -= 1.0);
        let mut moves = 0;
        loop {
            let need = |group: usize| lacking[regions[group]] / (quotas[regions[group]] + 0.25).sqrt();
            let emptiest = rows.iter().position_max_by(|a, b| need(a[2]).total_cmp(&need(b[2])));
            // The last chains go first, so that the others live long enough to find modes far from the data.
            let fullest = (0..chains.len()).rev().min_by(|&a, &b| need(chains[a][2]).total_cmp(&need(chains[b][2])));
            let enough = if moves == 0 { 0.0 } else { SIGNIFICANT };
            let fullest = fullest.filter(|&chain| need(chains[chain][2]) < 0.0);
            let Some((row, chain)) = emptiest.filter(|&row| need(rows[row][2]) > enough).zip(fullest) else { break };
            let [source_block, source_row, to] = rows.swap_remove(row);
            let [block, row, from] = chains.remove(chain);
            let source = &phases.positive.blocks[source_block];
            phases.negative.blocks[block].copy_chain(row, source, source_row);
            self.crossings.place(phases.negative.blocks[block].first + row, to);
            phases.negative.blocks[block].lengths[row] = source.lengths[source_row];
            lacking[regions[to]] -= 1.0;
            lacking[regions[from]] += 1.0;
            moves += 1;
        }
        // The next sweep begins from the hidden side, which a row of data has yet to draw.
        let blocks = phases.negative.blocks.iter_mut().filter(|chains| moves > 0 && !chains.is_empty());
        phases.crew.share(blocks.collect(), |blocks| {
            blocks.into_iter().for_each(|chains| chains.sample(engine, engine.machine().level(), Side::Hidden, key));
        });
    }
}

impl NegativePhase for GroupedChains {
    fn prepare(&mut self, engine: &Engine, phases: &mut Phases, batch: Batch, context: UpdateContext) {
        self.persistent.prepare(engine, phases, batch, context);
    }

    fn follow(&mut self, engine: &Engine, phases: &mut Phases, context: UpdateContext) {
        scout(engine, phases, context);
        scout_words(engine, phases, context);
        if self.groups.count() > 1 && context.update.is_multiple_of(COUNTING) {
            self.restore_shares(engine, phases, context);
        }
        jump(engine, phases, context);
    }

    fn store(&self, archive: &mut Archive, _: &Machine) {
        self.crossings.store(archive);
    }

    fn restore(&mut self, archive: &Archive, _: &Machine, _: &[Chains]) -> Result<()> {
        self.crossings.restore(archive)
    }
}
