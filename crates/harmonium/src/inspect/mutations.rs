//! Mutation scans and the scores of named variants.

use super::{InspectOptions, Inspection, View};
use crate::{Error, ErrorKind, Model, Observer, ReadOptions, Result};
use harmonium_core::analysis::inspect::{mutation_scan, variant_scores};
use harmonium_core::base::{isa, spearman};
use harmonium_report::{Block, HeatMap};
use serde::Serialize;
use std::path::Path;

/// A variant and its score under the model.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct VariantScore {
    /// Such as `A23G:K40R`.
    pub variant: String,
    /// ln p(variant) − ln p(wild type), in nats. `None` if the variant lies beyond the model.
    pub score: Option<f64>,
    /// Its value in the assay, if one was named.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measured: Option<f64>,
    /// Why there is no score.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

/// How well the scores of variants rank their measurements.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Assay {
    /// The name of the measured column.
    pub column: String,
    /// The variants that have both a score and a measurement.
    pub variants: usize,
    /// Spearman's correlation of the two.
    pub spearman: f64,
}

impl Assay {
    fn of(column: &str, variants: &[VariantScore]) -> Result<Assay> {
        let both = variants.iter().filter_map(|variant| variant.score.zip(variant.measured));
        let (scores, measured): (Vec<f64>, Vec<f64>) = both.unzip();
        let message =
            || format!("--assay {column} needs --variants FILE, with two scored variants whose measurements differ");
        let spearman = spearman(&scores, &measured).ok_or_else(|| Error::new(ErrorKind::Options, message()))?;
        Ok(Assay { column: column.into(), variants: scores.len(), spearman })
    }
}

impl Model {
    /// The colours of the wild type that is named, or else of the first training sequence.
    pub(crate) fn wild_type(&self, named: Option<&str>) -> Result<Vec<u16>> {
        let wrong = |message: String| Error::new(ErrorKind::Options, message);
        let Some(named) = named else {
            let remedy = "this model keeps no sequence to mutate; give one with --wild-type";
            return self.schema.reference().ok_or_else(|| wrong(remedy.into()));
        };
        let letters = self.letters();
        let sites = self.schema.columns();
        let colours: Option<Vec<u16>> = if Path::new(named).is_file() {
            let first = self.read(named, &ReadOptions::default())?.0.rows.parts[0].row(0);
            first.into_iter().map(|cell| (!cell.is_nan()).then_some(cell as u16)).collect()
        } else {
            let colour = |letter: char| letters.iter().position(|known| known.eq_ignore_ascii_case(&letter));
            named.trim().chars().map(|letter| colour(letter).map(|colour| colour as u16)).collect()
        };
        colours.filter(|colours| colours.len() == sites).ok_or_else(|| {
            let letters = String::from_iter(letters);
            wrong(format!("--wild-type {named} is not {sites} aligned letters from {letters}, nor a file with them"))
        })
    }

    pub(crate) fn inspect_mutations(&self, options: &InspectOptions, observer: &dyn Observer) -> Result<Inspection> {
        let wild_type = self.wild_type(options.wild_type.as_deref())?;
        let explanation = format!(
            "A score is ln p(variant) - ln p(wild type) in nats, so a negative one marks a change that the model \
             dislikes. The wild type is {}, and sites are {}.",
            options.wild_type.as_deref().unwrap_or("the first training sequence"),
            self.schema.numbering()
        );
        if options.variants.is_empty() && options.assay.is_none() {
            return self.scan(&wild_type, explanation);
        }
        let mut variants = self.score_variants(&options.variants, &wild_type, observer)?;
        for (variant, &measured) in variants.iter_mut().zip(&options.measured) {
            variant.measured = Some(measured).filter(|own| !own.is_nan());
        }
        let assay = options.assay.as_ref().map(|column| Assay::of(column, &variants)).transpose()?;
        Ok(Inspection { variants, assay, ..Inspection::new(View::Mutations, "Variants", explanation, None) })
    }

    fn scan(&self, wild_type: &[u16], explanation: String) -> Result<Inspection> {
        let scan = mutation_scan(&self.fitted.machine_for("score mutations")?.machine, wild_type, isa()?);
        let sites = self.schema.site_numbers();
        let letters = self.letters();
        let mut variants = Vec::new();
        let mut dots = Vec::new();
        for (site, (scores, old)) in scan.iter().zip(wild_type.iter().map(|&old| usize::from(old))).enumerate() {
            dots.push([old, site]);
            variants.extend((0..letters.len()).filter(|&new| new != old).map(|new| VariantScore {
                variant: format!("{}{}{}", letters[old], sites[site], letters[new]),
                score: Some(scores[new]),
                measured: None,
                problem: None,
            }));
        }
        let values: Vec<f64> = (0..letters.len()).flat_map(|new| scan.iter().map(move |scores| scores[new])).collect();
        let title = "Scores by site and new letter, with dots on the wild type";
        let drawing =
            HeatMap { title, sites: &sites, letters: Some(&letters), values: &values, dots, rings: Vec::new() }.draw();
        let drawn = Some(Block::Drawings(vec![drawing]));
        Ok(Inspection { variants, ..Inspection::new(View::Mutations, "Mutation scan", explanation, drawn) })
    }

    /// Scores the named variants. One that lies outside the model's sites gets no score. Any other fault is refused: a
    /// letter unlike the wild type's means that the numbering differs, so even the variants that happen to match would
    /// get wrong scores.
    fn score_variants(
        &self,
        names: &[String],
        wild_type: &[u16],
        observer: &dyn Observer,
    ) -> Result<Vec<VariantScore>> {
        let problems: Vec<Option<String>> = names.iter().map(|name| self.schema.beyond_model(name)).collect();
        let beyond = problems.iter().flatten().count();
        // If none is within the model, parsing the first gives the reason.
        let within = names.iter().zip(&problems).filter(|(_, problem)| problem.is_none() || beyond == names.len());
        let changes: Vec<_> =
            within.map(|(name, _)| Ok(self.schema.parse_variant(name, wild_type)?)).collect::<Result<_>>()?;
        if beyond > 0 {
            observer.note(&format!(
                "No score for {beyond} of the {} variants, for a stop or an unmodelled site.",
                names.len()
            ));
        }
        let mut scores = variant_scores(
            &self.fitted.machine_for("score mutations")?.machine,
            wild_type,
            &changes,
            isa()?,
            observer,
        )?
        .into_iter();
        let scored = |(name, problem): (&String, Option<String>)| {
            let score = if problem.is_none() { scores.next() } else { None };
            VariantScore { variant: name.clone(), score, measured: None, problem }
        };
        Ok(names.iter().zip(problems).map(scored).collect())
    }
}
