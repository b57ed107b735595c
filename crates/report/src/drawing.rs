//! A list of shapes, which becomes SVG. Lengths are in pixels, from the top left.

use askama::Template;
use std::fmt::{self, Write};

/// A colour that shows on light and dark paper alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ink {
    Blue,
    Orange,
    Green,
    Red,
    Purple,
    Grey,
    /// The colour of the text.
    Plain,
    /// The background of a file that stands alone.
    White,
}

impl fmt::Display for Ink {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Ink::Blue => "#3585e0",
            Ink::Orange => "#e5821a",
            Ink::Green => "#2fa35a",
            Ink::Red => "#e0483e",
            Ink::Purple => "#a468d9",
            Ink::Grey => "#8b949e",
            Ink::Plain => "currentColor",
            Ink::White => "#fff",
        })
    }
}

/// How a page makes room for a drawing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fit {
    Small,
    Medium,
    /// The drawing keeps its size, and scrolls if the page is narrower.
    Scroll,
}

#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Text { at: [f64; 2], anchor: &'static str, text: String },
    Stroke { path: String, ink: Ink, width: f64, opacity: f64 },
    Fill { path: String, ink: Ink, opacity: f64 },
    Letter { letter: char, matrix: String, ink: Ink },
    Picture { at: [f64; 2], size: [f64; 2], source: String },
    Inset { top: f64, drawing: Drawing },
}

#[derive(Clone, Debug, Template)]
#[template(path = "drawing.svg")]
pub struct Drawing {
    pub(crate) title: String,
    pub(crate) legend: Vec<(String, Ink)>,
    pub(crate) fit: Fit,
    width: f64,
    height: f64,
    pub(crate) shapes: Vec<Shape>,
}

/// Makes text safe to show. XML has no way to write most control characters, and a terminal would obey them.
pub(crate) fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ")
}

/// The path through some points. One point alone gives a dot when it is stroked.
pub(crate) fn path(points: impl IntoIterator<Item = [f64; 2]>) -> String {
    let mut path = String::new();
    for [x, y] in points {
        let command = if path.is_empty() { 'M' } else { 'L' };
        write!(path, "{command}{x:.1} {y:.1}").expect("text can be written to memory");
    }
    if path.is_empty() { path } else { path + "h0" }
}

impl Drawing {
    pub(crate) fn new(title: &str, fit: Fit, [width, height]: [f64; 2]) -> Drawing {
        Drawing { title: title.into(), legend: Vec::new(), fit, width, height, shapes: Vec::new() }
    }

    /// Adds text. `anchor` is `start`, `middle` or `end`, and `y` is the middle of the line.
    pub(crate) fn text(&mut self, [x, y]: [f64; 2], anchor: &'static str, text: &str) {
        self.shapes.push(Shape::Text { at: [x, y + 4.0], anchor, text: printable(text) });
    }

    /// A thin line in the colour of the text.
    pub(crate) fn rule(&mut self, points: impl IntoIterator<Item = [f64; 2]>, opacity: f64) {
        self.shapes.push(Shape::Stroke { path: path(points), ink: Ink::Plain, width: 1.0, opacity });
    }

    pub(crate) fn rectangle(&mut self, [x, y]: [f64; 2], [width, height]: [f64; 2], ink: Ink) {
        let path = path([[x, y], [x + width, y], [x + width, y + height], [x, y + height]]);
        self.shapes.push(Shape::Fill { path, ink, opacity: 1.0 });
    }

    /// An SVG file with the drawings under their titles, one above another, and then a note.
    pub fn svg_file(drawings: &[Drawing], note: &str) -> String {
        const TITLE: f64 = 30.0;
        let needs = |drawing: &Drawing| drawing.width.max(7.0 * drawing.title.chars().count() as f64 + 16.0);
        let width = drawings.iter().map(needs).fold(1.0, f64::max);
        let lines = wrapped(note, (width / 7.0) as usize);
        let height =
            drawings.iter().map(|drawing| TITLE + drawing.height).sum::<f64>() + 16.0 * (lines.len() + 1) as f64;
        let mut sheet = Drawing::new(drawings.first().map_or("", |first| &first.title), Fit::Scroll, [width, height]);
        sheet.rectangle([0.0, 0.0], [width, height], Ink::White);
        let mut top = 0.0;
        for drawing in drawings {
            sheet.text([8.0, top + 18.0], "start", &drawing.title);
            sheet.shapes.push(Shape::Inset { top: top + TITLE, drawing: drawing.clone() });
            top += TITLE + drawing.height;
        }
        (1..).zip(&lines).for_each(|(line, text)| sheet.text([8.0, top + 16.0 * f64::from(line)], "start", text));
        sheet.to_string()
    }
}

/// Breaks text into lines, which SVG does not do itself.
fn wrapped(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut().filter(|line| line.len() + word.len() < width) {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(word.into()),
        }
    }
    lines
}
