//! Scores of changed sequences: ln p(variant) − ln p(wild type), in which Z cancels.

use crate::Result;
use crate::backend::{Chains, Engine};
use crate::base::Observer;
use crate::estimate::pseudo::for_each_change;
use crate::machine::Machine;
use crate::mcmc::{Population, map_blocks};
use crate::rows::{Cells, Part, Rows};
use harmonium_kernels::{Isa, Key};

/// Sets each chain to the wild type, with the changes that `changes(chain)` gives as (site, colour).
fn load<'a>(engine: &Engine, chains: &mut Chains, wild_type: &[u16], changes: impl Fn(usize) -> &'a [(usize, u16)]) {
    let first = chains.first;
    let layer = &engine.machine().layers[0];
    let sequence = |chain: usize| {
        let mut colours = wild_type.to_vec();
        changes(chain).iter().for_each(|&(site, colour)| colours[site] = colour);
        colours
    };
    let cells = Cells::Floats((first..first + chains.len()).flat_map(sequence).map(f32::from).collect());
    let rows = Rows::new(vec![Part { units: layer.units, columns: layer.columns, cells }]);
    chains.load(engine, &rows, |chain| (chain - first, Key::new(0)));
}

/// The score of every single change, as sites × colours. The machine has one visible layer, which is categorical.
pub fn mutation_scan(machine: &Machine, wild_type: &[u16], isa: Isa) -> Vec<Vec<f64>> {
    let engine = Engine::exact(machine.clone(), isa);
    let mut chains = Chains::new(machine, 0, 1);
    load(&engine, &mut chains, wild_type, |_| &[]);
    let mut scan = Vec::new();
    for_each_change(&engine, &mut chains, 0, |_, changes| scan.push(changes.to_vec()));
    scan
}

/// The score of each variant, which is a list of (site, colour).
pub fn variant_scores(
    machine: &Machine,
    wild_type: &[u16],
    variants: &[Vec<(usize, u16)>],
    isa: Isa,
    observer: &dyn Observer,
) -> Result<Vec<f64>> {
    let engine = Engine::exact(machine.clone(), isa);
    // The chain after the last variant holds the wild type.
    let block = |mut chains: Chains| {
        load(&engine, &mut chains, wild_type, |chain| variants.get(chain).map_or(&[], Vec::as_slice));
        chains.log_f(&engine)
    };
    let mut log_f = Vec::new();
    map_blocks(
        machine,
        Population { count: variants.len() + 1, group: 1, sweeps: 1 },
        observer,
        "scoring",
        block,
        |some| log_f.extend(some),
    )?;
    Ok(log_f[..variants.len()].iter().map(|variant| variant - log_f[variants.len()]).collect())
}
