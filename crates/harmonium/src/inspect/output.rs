//! An inspection as text, as a part of a page, and as a file.

use super::weights::TOPICS;
use super::{Inspection, UnitWeights, View};
use crate::outputs::extension_among;
use crate::{Error, ErrorKind, Result};
use harmonium_data::{write_atomically, write_table};
use harmonium_report::{Block, Drawing, Page, Section, Table};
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
                let lines = self.contacts.iter().map(|contact| {
                    vec![contact.sites[0].to_string(), contact.sites[1].to_string(), figure(contact.score)]
                });
                Table::new(&["site_1", "site_2", "score"], lines)
            }
            View::Mutations => {
                let lines = self.variants.iter().map(|entry| {
                    let score = entry.score.map(figure).unwrap_or_default();
                    vec![entry.variant.clone(), score, entry.problem.clone().unwrap_or_default()]
                });
                Table::new(&["variant", "score", "problem"], lines)
            }
        }
    }

    pub(crate) fn section(&self) -> Section {
        let mut blocks = vec![self.drawn.clone().unwrap_or_else(|| Block::Table(self.table()))];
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
        write!(f, "{}\n\n{}", self.explanation, self.table())
    }
}
