//! Sentences for pictures, and pictures for sentences.

use super::caption::{Captioner, END, Pictures, UNKNOWN, tokens_of};
use super::{Design, check_whole};
use crate::base::error::{check_range, require};
use crate::base::memory::check_memory;
use crate::base::observer::{Observer, in_rounds};
use crate::base::parallel;
use crate::dense::map_ranges;
use crate::rows::Rows;
use crate::{Error, Fitted, Result};
use harmonium_kernels::{Isa, Key};
use std::ops::Range;

/// A sentence is cut off after so many words.
const LONGEST: usize = 50;

/// How a picture's sentences are found. Neither way uses a word outside the vocabulary.
#[derive(Clone, Copy)]
pub enum Wording {
    /// The likeliest one that a beam of this width finds.
    Best {
        beam: usize,
    },
    Drawn {
        count: usize,
        seed: u64,
    },
}

#[derive(Clone, Debug, Default)]
pub struct Sentence {
    pub tokens: Vec<u32>,
    pub log_p: f64,
}

impl Sentence {
    fn is_over(&self) -> bool {
        self.tokens.last() == Some(&END) || self.tokens.len() >= LONGEST
    }

    fn then(&self, token: usize, chance: f32) -> Sentence {
        Sentence { tokens: [&self.tokens[..], &[token as u32]].concat(), log_p: self.log_p + f64::from(chance).ln() }
    }
}

pub fn captioner<'a>(model: &'a Fitted, all: &[&Rows], isa: Isa) -> Result<Captioner<'a>> {
    let three_way = model.three_way.as_ref().filter(|three_way| matches!(three_way.design, Design::Caption { .. }));
    let three_way = three_way.ok_or_else(|| Error::Unsuitable("only a caption model has sentences".into()))?;
    all.iter().try_for_each(|rows| model.machine.check_rows(rows).and_then(|()| check_whole(rows)))?;
    Ok(Captioner::new(&three_way.graph, isa))
}

/// The places of the `count` largest chances.
fn likeliest(chances: &[f32], count: usize) -> Vec<usize> {
    let (mut best, mut least) = (Vec::<usize>::new(), 0.0);
    for (token, &chance) in chances.iter().enumerate() {
        if chance > least {
            best.insert(best.partition_point(|&other| chances[other] >= chance), token);
            best.truncate(count);
            least = best.get(count - 1).map_or(0.0, |&last| chances[last]);
        }
    }
    best
}

/// The sentences of some pictures, the first of which is row `first` of the data.
fn grow(model: &Captioner, pictures: &Pictures, first: usize, wording: Wording) -> Vec<Vec<Sentence>> {
    let start = if let Wording::Drawn { count, .. } = wording { count } else { 1 };
    let mut all = vec![vec![Sentence::default(); start]; pictures.units.rows()];
    for (picture, sentences) in all.iter_mut().enumerate() {
        // Longer sentences are only less likely, so a beam is done when its best is.
        let watched = if let Wording::Best { .. } = wording { 1 } else { start };
        while !sentences[..watched].iter().all(Sentence::is_over) {
            let open = sentences.iter().filter(|sentence| !sentence.is_over());
            let mut chances = model.next(pictures, &Vec::from_iter(open.map(|each| (picture, &each.tokens[..]))));
            let (mut rows, mut next) = (0.., Vec::new());
            for (place, sentence) in sentences.iter().enumerate() {
                let Some(row) = (!sentence.is_over()).then(|| rows.next()).flatten() else {
                    next.push(sentence.clone());
                    continue;
                };
                let chances = chances.row_mut(row);
                chances[END as usize] *= f32::from(!sentence.tokens.is_empty());
                chances[UNKNOWN as usize] = 0.0;
                let tokens = match wording {
                    Wording::Best { beam } => likeliest(chances, beam),
                    Wording::Drawn { seed, .. } => {
                        let key = [first + picture, place, sentence.tokens.len()].map(|number| number as u64);
                        let key = key.into_iter().fold(Key::new(seed).named("sentence"), Key::with);
                        let mut left = key.uniform() * chances.iter().map(|&chance| f64::from(chance)).sum::<f64>();
                        let passes = |&chance: &f32| {
                            left -= f64::from(chance);
                            left < 0.0
                        };
                        Vec::from_iter(chances.iter().position(passes))
                    }
                };
                let tokens = if tokens.is_empty() { vec![END as usize] } else { tokens };
                next.extend(tokens.into_iter().map(|token| sentence.then(token, chances[token])));
            }
            if let Wording::Best { beam } = wording {
                next.sort_by(|a, b| b.log_p.total_cmp(&a.log_p));
                next.truncate(beam);
            }
            *sentences = next;
        }
        sentences.truncate(watched);
    }
    all
}

/// For each row's picture, its sentences.
pub fn compose(
    model: &Fitted,
    rows: &Rows,
    wording: Wording,
    isa: Isa,
    observer: &dyn Observer,
) -> Result<Vec<Vec<Sentence>>> {
    match wording {
        Wording::Best { beam } => check_range("beam", Some(beam), 1..=1000)?,
        Wording::Drawn { count, .. } => {
            check_range("draws", Some(count), 1..=10_000)?;
            check_memory(30.0 * count as f64 * rows.len() as f64, "the sentences", "use fewer rows or --draws")?;
        }
    }
    let (model, mut all) = (captioner(model, &[rows], isa)?, Vec::new());
    let block = |range: Range<usize>| {
        grow(&model, &model.look(&model.features(rows, &Vec::from_iter(range.clone())), None), range.start, wording)
    };
    map_ranges(rows.len(), (observer, "writing"), block, |some| all.extend(some))?;
    Ok(all)
}

/// For each query's sentence, the `top` rows of the collection whose pictures make it likeliest, with its ln p.
pub fn pictures_for(
    model: &Fitted,
    [collection, queries]: [&Rows; 2],
    top: usize,
    isa: Isa,
    observer: &dyn Observer,
) -> Result<Vec<Vec<(usize, f32)>>> {
    require!(top > 0, Options, "--top must be at least 1");
    let (model, rows) = (captioner(model, &[collection], isa)?, Vec::from_iter(0..collection.len()));
    let (pictures, mut found) = (model.look(&model.features(collection, &rows), None), Vec::new());
    let of_query = |query: usize| {
        let tokens = tokens_of(queries, query);
        let score =
            |some: &[usize]| model.log_p(&pictures, &Vec::from_iter(some.iter().map(|&row| (row, &tokens[..]))));
        let scores = parallel::map(rows.chunks(8), score).concat();
        let mut ranked = Vec::from_iter(scores.into_iter().map(|log_p| log_p as f32).enumerate());
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked[..top.min(ranked.len())].to_vec()
    };
    in_rounds(observer, "searching", queries.len(), |round| found.extend(round.map(of_query)))?;
    Ok(found)
}
