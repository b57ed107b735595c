//! An inspection as text, as a part of a page, and as a file.

use super::weights::TOPICS;
use super::{Assay, Contact, Inspection, UnitWeights, View};
use crate::outputs::extension_among;
use crate::{Error, ErrorKind, Result};
use harmonium_data::{write_atomically, write_table};
use harmonium_report::{Block, Drawing, Figure, Page, Section, Table};
use std::fmt;
use std::path::Path;

const EXTENSIONS: [&str; 5] = ["csv", "tsv", "html", "svg", "png"];

impl UnitWeights {
    /// The weights on one line. Words read better without their figures.
    pub(crate) fn line(&self, words: bool) -> String {
        let entries = self.weights.iter().map(|entry| match words {
            true => entry.name.clone(),
            false => format!("{} ({:+.2})", entry.name, entry.weight),
        });
        entries.collect::<Vec<_>>().join(", ")
    }
}

impl Inspection {
    /// The list for people, with a line for each unit.
    fn table(&self) -> Table {
        match self.view {
            View::Weights if self.units.iter().any(|unit| unit.field.is_some()) => {
                let field = |unit: &UnitWeights| format!("{:+.2}", unit.field.unwrap_or_default());
                let line = |unit: &UnitWeights| vec![unit.unit.clone(), field(unit), unit.line(false)];
                Table::new(&["unit", "field h", "couplings J"], self.units.iter().map(line))
            }
            View::Weights => {
                let words = self.title == TOPICS;
                let line = |unit: &UnitWeights| vec![unit.unit.clone(), format!("{:.2}", unit.norm), unit.line(words)];
                Table::new(&["unit", "norm", if words { "words" } else { "weights" }], self.units.iter().map(line))
            }
            _ => self.records(3),
        }
    }

    /// The list for programs, with one figure on each line.
    fn records(&self, digits: usize) -> Table {
        let figure = |value: f64| format!("{value:.digits$}");
        match self.view {
            View::Weights => {
                let lines = self.units.iter().flat_map(|unit| {
                    unit.weights.iter().map(|entry| {
                        vec![unit.unit.clone(), figure(unit.norm), entry.name.clone(), figure(entry.weight.into())]
                    })
                });
                Table::new(&["unit", "norm", "name", "weight"], lines)
            }
            View::Contacts => {
                let header =
                    &["site_1", "site_2", "score", "angstrom"][..if self.precision.is_empty() { 3 } else { 4 }];
                let lines = self.contacts.iter().map(|Contact { sites, score, angstrom }| {
                    let angstrom = angstrom.map(|own| format!("{own:.2}")).unwrap_or_default();
                    [sites[0].to_string(), sites[1].to_string(), figure(*score), angstrom][..header.len()].to_vec()
                });
                Table::new(header, lines)
            }
            View::Mutations => {
                let header = &["variant", "score", "problem", "measured"][..if self.assay.is_none() { 3 } else { 4 }];
                let lines = self.variants.iter().map(|entry| {
                    let score = entry.score.map(figure).unwrap_or_default();
                    let measured = entry.measured.map(|own| own.to_string()).unwrap_or_default();
                    [entry.variant.clone(), score, entry.problem.clone().unwrap_or_default(), measured][..header.len()]
                        .to_vec()
                });
                Table::new(header, lines)
            }
        }
    }

    /// The name and the value of each figure that compares the view with a structure or an assay.
    fn figures(&self) -> Vec<(String, String)> {
        let precisions = self.precision.iter().map(|own| (own.to_string(), own.precision));
        let assay = self.assay.iter().map(|Assay { column, variants, spearman }| {
            (format!("Spearman's correlation with {column}, over {variants} variants"), *spearman)
        });
        precisions.chain(assay).map(|(name, value)| (name, format!("{value:.3}"))).collect()
    }

    /// Those figures, each on a new line.
    #[doc(hidden)]
    pub fn summary(&self) -> String {
        self.figures().iter().map(|(name, value)| format!("\n{name}: {value}")).collect()
    }

    pub(crate) fn section(&self) -> Section {
        let figures = Vec::from_iter(self.figures().into_iter().map(|(name, value)| Figure::new(name, value)));
        let mut blocks = Vec::from_iter((!figures.is_empty()).then_some(Block::Figures(figures)));
        blocks.push(self.drawn.clone().unwrap_or_else(|| Block::Table(self.table())));
        if self.view == View::Contacts {
            let best =
                self.contacts.iter().take(20).map(|contact| format!("{}–{}", contact.sites[0], contact.sites[1]));
            blocks.push(Block::Text(format!("Best first: {}.", best.collect::<Vec<_>>().join(", "))));
        }
        Section::new(self.title, &self.explanation, blocks)
    }

    /// The view as one page.
    pub fn html(&self) -> String {
        Page { title: "Inspection", caption: "", sections: &[self.section()] }.html()
    }

    /// Checks, before long work, that the name is of a format that an inspection can have.
    #[doc(hidden)]
    pub fn check_output(path: impl AsRef<Path>) -> Result<()> {
        extension_among(path.as_ref(), &EXTENSIONS).map(drop)
    }

    /// Writes a table (`.csv`, `.tsv`), a page (`.html`), logos or a map (`.svg`), or filters (`.png`).
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let bytes = match (extension_among(path, &EXTENSIONS)?, &self.drawn) {
            ("html", _) => self.html().into_bytes(),
            ("svg", Some(Block::Drawings(drawings))) => Drawing::svg_file(drawings, &self.explanation).into_bytes(),
            ("png", Some(Block::Tiles(tiles))) => tiles.png_file(),
            ("svg" | "png", drawn) => {
                let own =
                    drawn.as_ref().map_or("", |drawn| if let Block::Tiles(_) = drawn { ".png, " } else { ".svg, " });
                let message = format!("cannot write {}: this view needs {own}.html, .csv or .tsv", path.display());
                return Err(Error::new(ErrorKind::Output, message));
            }
            _ => {
                let Table { header, rows, .. } = self.records(6);
                return Ok(write_table(path, &header, rows)?);
            }
        };
        Ok(write_atomically(path, |out| out.write_all(&bytes))?)
    }
}

impl fmt::Display for Inspection {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}\n\n{}{}", self.explanation, self.table(), self.summary())
    }
}
