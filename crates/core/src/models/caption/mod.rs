//! The caption model, whose likelihood is that of a sentence given its picture.

mod bleu;
mod network;
mod sentences;
mod training;

pub use bleu::corpus_bleu;
pub use network::{Captioner, END, Pictures, UNKNOWN, tokens_of};
pub(crate) use network::{PICTURE, caption_layout};
pub use sentences::Wording;

use super::{
    Family, Model, ModelFamily, Parameters, Recipe, Stage, StagePlan, THIRD_ORDER, ThreeWay, check_conditional,
    check_method, check_whole,
};
use crate::base::require;
use crate::dense::{collect_ranges, map_observed};
use crate::estimate::{Average, Estimate, EvaluateOptions, Evaluation, Method, Offsets};
use crate::infer::InferOptions;
use crate::learn::{LearnerStart, NetworkLearner};
use crate::rows::Rows;
use crate::{Error, Result, Run};
use harmonium_kernels::{Isa, Matrix};
use itertools::Itertools;
use training::{CaptionStage, plan_caption};

#[derive(Clone, Debug, PartialEq)]
pub struct CaptionModel(pub ThreeWay);

pub(super) const RECIPE: Recipe = Recipe {
    takes: &[&["factors", "lookback", "decoupled_decay"]],
    given_part: Some(1),
    plan: plan_caption,
    untrained: |plan, inputs, key| {
        let mut model = plan.blank_three_way(inputs)?;
        Captioner::initialise(&mut model.graph, &inputs.base.layers, inputs.isa, key.named("weights"));
        Ok(Model::Caption(CaptionModel(model)))
    },
    ..THIRD_ORDER
};

impl Model {
    /// The caption model that it is, or else a refusal.
    pub fn caption_model(&self) -> Result<&CaptionModel> {
        if let Model::Caption(model) = self {
            Ok(model)
        } else {
            Err(Error::Unsuitable("only a caption model has sentences".into()))
        }
    }
}

impl CaptionModel {
    /// Its network, for these rows.
    fn captioner(&self, rows: &Rows, isa: Isa) -> Result<Captioner<'_>> {
        self.base().check_rows(rows)?;
        check_whole(rows).map(|()| Captioner::new(&self.0.graph, isa))
    }

    /// Each row's ln p of its sentence, given its picture.
    fn sentence_scores(&self, rows: &Rows, run: Run) -> Result<Vec<f64>> {
        let model = self.captioner(rows, run.isa)?;
        let few = |chosen: &[usize]| {
            let sentences = Vec::from_iter(chosen.iter().map(|&row| tokens_of(rows, row)));
            let pictures = model.look(&model.features(rows, chosen), None);
            model.log_p(&pictures, &Vec::from_iter(sentences.iter().map(Vec::as_slice).enumerate()))
        };
        collect_ranges(rows.len(), run, "scoring", |range| Vec::from_iter(range).chunks(8).flat_map(few).collect())
    }

    /// The BLEU scores of the best sentence for each picture, against all that picture's sentences.
    fn bleu(&self, rows: &Rows, run: Run) -> Result<[f64; 4]> {
        let picture = |row: &usize| rows.groups.as_ref().map_or(*row, |groups| groups[*row] as usize);
        let sorted = (0..rows.len()).filter(|&row| rows.length(row) > 0.0).sorted_by_key(picture);
        let pictures = Vec::from_iter(sorted.chunk_by(picture).into_iter().map(|(_, own)| Vec::from_iter(own)));
        let firsts = rows.select(&Vec::from_iter(pictures.iter().map(|own| own[0])));
        let best = self.compose(&firsts, Wording::Best { beam: 3 }, run)?;
        let words = |tokens: &[u32]| tokens.strip_suffix(&[END]).unwrap_or(tokens).to_vec();
        let references = |own: &Vec<usize>| own.iter().map(|&row| words(&tokens_of(rows, row))).collect();
        Ok(corpus_bleu(&Vec::from_iter(
            best.iter().map(|best| words(&best[0].tokens)).zip(pictures.iter().map(references)),
        )))
    }
}

impl ModelFamily for CaptionModel {
    fn family(&self) -> Family {
        Family::Caption
    }

    fn parameters(&self) -> &dyn Parameters {
        &self.0
    }

    fn parameters_mut(&mut self) -> &mut dyn Parameters {
        &mut self.0
    }

    fn new_stage(&self, _: &StagePlan, start: LearnerStart) -> Result<Box<dyn Stage>> {
        let learner = NetworkLearner::new(0, &self.0.graph, start.settings.optimizer, &start.inputs.device);
        Ok(Box::new(CaptionStage { model: self.clone(), learner }))
    }

    fn remedy(&self) -> &'static str {
        "it needs an input, and `complete MODEL image=DATA --draws N` draws sentences for pictures"
    }

    /// The features of a row are its picture's units.
    fn means(&self, rows: &Rows, _: usize, _: &InferOptions, run: Run) -> Result<Matrix> {
        let model = self.captioner(rows, run.isa)?;
        map_observed(&rows.only(1..2), run, "inferring", |pictures| model.look(&pictures.cells[0], None).units)
    }

    fn score(&self, rows: &Rows, _: &Offsets, options: &EvaluateOptions, run: Run) -> Result<Evaluation> {
        check_conditional(Family::Caption, rows, options)?;
        options.methods.iter().try_for_each(|&method| check_method(Family::Caption, method, &[Method::Exact]))?;
        let average = Average::per_row(rows);
        let tokens = average.of(&Vec::from_iter((0..rows.len()).map(|row| rows.length(row).into())));
        require!(tokens > 0.0, Unsuitable, "these pictures have no captions to score; give text= too");
        let mut result = Evaluation::empty(rows.len(), &[Method::Exact], 0);
        result.scores = self.sentence_scores(rows, run)?;
        let mean = average.of(&result.scores);
        result.log_likelihood.insert(Method::Exact, Estimate::new(mean, 0.0));
        result.perplexity.insert(Method::Exact, Estimate::new((-mean / tokens).exp(), 0.0));
        result.bleu = Some(self.bleu(rows, run)?);
        result.judge(options, 0);
        Ok(result)
    }
}
