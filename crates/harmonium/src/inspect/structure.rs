//! The true distances between a model's sites, and how well its contacts match them.

use crate::{Error, ErrorKind, Model, Observer, Result};
use harmonium_core::base::isa;
use harmonium_data::beside::{Chain, Residue, Structure};
use serde::Serialize;
use std::fmt;

/// The distances, in ångströms, under which two residues count as touching.
pub(super) const CUTOFFS: [f64; 2] = [5.0, 8.0];
/// In aligning a chain to the family, the nats that opening a gap costs, and each further place in it.
const GAP: [f64; 2] = [4.0, 0.4];
/// The least that a residue scores if it is the wild type's, and otherwise.
const LEAST_SCORES: [f64; 2] = [1.0, -3.0];
/// An alignment is believed if it scores so many nats, and is preferred if it scores so many more than the numbers do.
const EVIDENCE: f64 = 15.0;

/// The share of the best contacts that touch in the structure.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Precision {
    /// How many pairs are counted.
    pub top: usize,
    /// The distance under which they touch.
    pub angstrom: f64,
    /// The share of them that do.
    pub precision: f64,
}

/// The distance of each pair of sites, row after row. It is NaN for a residue that the structure lacks.
pub(super) struct Distances {
    sites: usize,
    cells: Vec<f64>,
}

impl Distances {
    pub fn get(&self, [i, j]: [usize; 2]) -> f64 {
        self.cells[i * self.sites + j]
    }

    /// The precision of the first so many of the `ranked` pairs whose distance is known, at each cut-off.
    pub fn precisions(&self, ranked: &[[usize; 2]], tops: &[usize]) -> Vec<Precision> {
        let known = Vec::from_iter(ranked.iter().map(|&pair| self.get(pair)).filter(|distance| !distance.is_nan()));
        let mut tops = Vec::from_iter(tops.iter().map(|&top| top.min(known.len())).filter(|&top| top > 0));
        tops.sort_unstable();
        tops.dedup();
        let precision = |top: usize, angstrom: f64| {
            let touching = known[..top].iter().filter(|&&distance| distance < angstrom).count();
            Precision { top, angstrom, precision: touching as f64 / top as f64 }
        };
        tops.into_iter().flat_map(|top| CUTOFFS.map(|angstrom| precision(top, angstrom))).collect()
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Precision of the best {} under {} Å", self.top, self.angstrom)
    }
}

/// A chain's residue at each site, and the log odds that they are of the family.
struct Match<'a> {
    chain: &'a Chain,
    residues: Vec<Option<&'a Residue>>,
    score: f64,
}

type Profile<'a> = &'a dyn Fn(usize, &Residue) -> f64;

fn by_numbers<'a>(chain: &'a Chain, numbers: &[usize], profile: Profile) -> Match<'a> {
    let find = |&number: &usize| chain.residues.iter().find(|residue| residue.number == Some(number as i64));
    let residues = Vec::from_iter(numbers.iter().map(find));
    let score = residues.iter().enumerate().filter_map(|(site, residue)| Some(profile(site, (*residue)?))).sum();
    Match { chain, residues, score }
}

/// The best local alignment, with affine gaps (Smith and Waterman, 1981; Gotoh, 1982).
fn by_letters<'a>(chain: &'a Chain, sites: usize, profile: Profile) -> Match<'a> {
    /// A path's score, and the last cell in which it matched a residue with a site.
    type Path = (f64, Option<[usize; 2]>);
    let better = |a: Path, b: Path| if b.0 > a.0 { b } else { a };
    let less = |path: Path, cost: f64| (path.0 - cost, path.1);
    let empty: Path = (0.0, None);
    let length = chain.residues.len();
    let mut before_match = vec![vec![None; length]; sites];
    let mut above = vec![empty; length + 1];
    let mut skipping_sites = vec![empty; length];
    let mut best = empty;
    for (site, before_match) in before_match.iter_mut().enumerate() {
        let mut row = vec![empty];
        let mut skipping_residues = empty;
        for (at, residue) in chain.residues.iter().enumerate() {
            before_match[at] = above[at].1;
            let matched = (above[at].0 + profile(site, residue), Some([site, at]));
            skipping_sites[at] = better(less(skipping_sites[at], GAP[1]), less(above[at + 1], GAP[0]));
            skipping_residues = better(less(skipping_residues, GAP[1]), less(row[at], GAP[0]));
            row.push([matched, skipping_sites[at], skipping_residues].into_iter().fold(empty, better));
            best = better(best, matched);
        }
        above = row;
    }
    let mut residues = vec![None; sites];
    for [site, at] in std::iter::successors(best.1, |&[site, at]| before_match[site][at]) {
        residues[site] = Some(&chain.residues[at]);
    }
    Match { chain, residues, score: best.0 }
}

impl Model {
    pub(super) fn distances(&self, file: &str, observer: &dyn Observer) -> Result<Distances> {
        let sites = self.schema.columns();
        let of = |distance: &dyn Fn(usize, usize) -> f64| {
            let pairs = (0..sites).flat_map(|i| (0..sites).map(move |j| (i.min(j), i.max(j))));
            Distances { sites, cells: pairs.map(|(i, j)| distance(i, j)).collect() }
        };
        Ok(match Structure::read(file, &self.schema)? {
            Structure::Distances(listed) => of(&|i, j| listed.get(&[i, j]).copied().unwrap_or(f64::INFINITY)),
            Structure::Chains(chains) => {
                let residues = self.residues_of(&chains, observer).map_err(|error| error.about(file))?;
                of(&|i, j| residues[i].zip(residues[j]).map_or(f64::NAN, |(a, b)| a.distance(b)))
            }
        })
    }

    /// Each site's residue, in the chain that is most like the family. They are matched by number if their letters bear that out,
    /// and otherwise by an alignment.
    fn residues_of<'a>(&self, chains: &'a [Chain], observer: &dyn Observer) -> Result<Vec<Option<&'a Residue>>> {
        let schema = &self.schema;
        let base = &self.fitted.base().layers[0];
        let sites = base.columns;
        let frequencies = base.means(isa()?);
        let overall =
            Vec::from_iter(frequencies[..base.size()].chunks(sites).map(|all| all.iter().sum::<f32>() / sites as f32));
        let wild_type = schema.reference();
        let profile = |site: usize, residue: &Residue| {
            let Some(colour) = schema.alphabet().and_then(|alphabet| alphabet.colour(residue.letter)) else {
                return 0.0;
            };
            let is_wild = wild_type.as_ref().is_some_and(|own| own[site] == colour);
            let colour = usize::from(colour);
            f64::from(frequencies[colour * sites + site] / overall[colour])
                .ln()
                .max(LEAST_SCORES[usize::from(!is_wild)])
        };
        let best = |make: &dyn Fn(&'a Chain) -> Match<'a>| {
            let all = chains.iter().rev().map(make).filter(|found| found.residues.iter().any(Option::is_some));
            all.max_by(|a, b| a.score.total_cmp(&b.score))
        };
        let numbers = schema.site_numbers();
        // A backbone of one kind of residue has no sequence to check its numbers by.
        let has_letters = |chain: &Chain| chain.residues.iter().any(|own| own.letter != chain.residues[0].letter);
        let numbered = best(&|chain| by_numbers(chain, &numbers, &profile))
            .filter(|own| own.score > 0.0 || !has_letters(own.chain));
        let bar = EVIDENCE + numbered.as_ref().map_or(0.0, |own| own.score.max(0.0));
        let aligned = best(&|chain| by_letters(chain, sites, &profile)).filter(|own| own.score > bar);
        let (found, how) = match (numbered, aligned) {
            (Some(numbered), None) => (numbered, "their numbers"),
            (Some(numbered), _) if schema.is_renumbered() => (numbered, "their numbers"),
            (_, Some(aligned)) => (aligned, "an alignment, since their numbers differ"),
            (None, None) => {
                let message = format!(
                    "no chain in it is like this family, by its sequence or by the sites' numbers, which are {}; check the file, \
                     --offset and --numbering",
                    schema.numbering()
                );
                return Err(Error::new(ErrorKind::Input, message));
            }
        };
        let matched = found.residues.iter().flatten().count();
        observer.note(&format!(
            "Matched {matched} of the {sites} sites with residues of chain {} by {how}.",
            found.chain.name
        ));
        Ok(found.residues)
    }
}
