//! A page: sections, each with a sentence on how to read it and some blocks.

use crate::drawing::Fit;
use crate::{Drawing, Table, Tiles};
use askama::Template;

#[derive(Template)]
#[template(path = "page.html")]
pub struct Page<'a> {
    pub title: &'a str,
    /// A line under the title. It may be empty.
    pub caption: &'a str,
    pub sections: &'a [Section],
}

impl Page<'_> {
    pub fn html(&self) -> String {
        self.render().expect("text can be written to memory")
    }
}

#[derive(Clone, Debug)]
pub struct Section {
    pub title: String,
    guide: String,
    blocks: Vec<Block>,
}

impl Section {
    /// Makes a section. `guide` says how to read its blocks.
    pub fn new(title: impl Into<String>, guide: impl Into<String>, blocks: Vec<Block>) -> Section {
        Section { title: title.into(), guide: guide.into(), blocks }
    }
}

#[derive(Clone, Debug)]
pub enum Block {
    Figures(Vec<Figure>),
    Text(String),
    /// Remarks in small print.
    Notes(Vec<String>),
    /// Text whose spacing matters.
    Listing(String),
    Table(Table),
    Tiles(Tiles),
    /// Drawings, as many side by side as their size allows.
    Drawings(Vec<Drawing>),
}

/// A result in large type.
#[derive(Clone, Debug)]
pub struct Figure {
    pub label: String,
    pub value: String,
    /// Whether to colour the figure as good or as bad news.
    pub good: Option<bool>,
}

impl Figure {
    pub fn new(label: impl Into<String>, value: impl ToString) -> Figure {
        Figure { label: label.into(), value: value.to_string(), good: None }
    }
}

/// The CSS class that lays out these drawings.
fn layout(drawings: &[Drawing]) -> &'static str {
    match drawings.first().map(|drawing| drawing.fit) {
        Some(Fit::Small) => "small",
        Some(Fit::Scroll) => "wide",
        _ => "medium",
    }
}
