//! A matrix in colours: blue above zero, red below.

use crate::axis::round_step;
use crate::drawing::{Drawing, Fit, Ink, Shape, path};
use crate::tiles::data_url;

const LEFT: f64 = 36.0;
const TOP: f64 = 6.0;

pub struct HeatMap<'a> {
    pub title: &'a str,
    /// The site number of each column.
    pub sites: &'a [usize],
    /// A letter for each row. Without them the map is square, with the sites on both axes.
    pub letters: Option<&'a [char]>,
    /// The values, row after row. NaN is drawn grey.
    pub values: &'a [f64],
    /// The row and column of each cell that gets a dot.
    pub dots: Vec<[usize; 2]>,
    /// The same for a larger green mark, which lies under any dot.
    pub rings: Vec<[usize; 2]>,
}

fn colour(share: f64) -> [u8; 3] {
    let full = if share > 0.0 { [16.0, 78.0, 170.0] } else { [190.0, 36.0, 28.0] };
    full.map(|full| if share.is_nan() { 215 } else { (255.0 + share.abs().min(1.0) * (full - 255.0)) as u8 })
}

/// The place from 0 and the label of the sites whose numbers are round enough to stand clear of each other.
pub(crate) fn site_ticks(sites: &[usize], cell: f64) -> impl Iterator<Item = (f64, String)> {
    let step = round_step(30.0 / cell).max(1.0) as usize;
    let round = sites.iter().enumerate().filter(move |(_, site)| *site % step == 0 || sites.len() < step);
    round.map(move |(at, site)| ((at as f64 + 0.5) * cell, site.to_string()))
}

impl HeatMap<'_> {
    pub fn draw(&self) -> Drawing {
        let rows = self.letters.map_or(self.sites.len(), <[char]>::len);
        let columns = self.sites.len();
        let (fit, cell) = if self.letters.is_some() { (Fit::Scroll, 14.0) } else { (Fit::Medium, 380.0 / rows as f64) };
        let size = [columns, rows].map(|count| (count as f64 * cell).round());
        let bottom = TOP + size[1];
        let mut drawing = Drawing::new(self.title, fit, [(LEFT + size[0] + 14.0).max(300.0), bottom + 52.0]);

        let largest = self.values.iter().fold(f64::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
        let pixels: Vec<u8> = self.values.iter().flat_map(|value| colour(value / largest)).collect();
        // Some viewers blur a picture that they enlarge.
        let source = data_url(&pixels, (rows, columns, 3), (600 / columns).clamp(1, 8));
        drawing.shapes.push(Shape::Picture { at: [LEFT, TOP], size, source });
        let right = LEFT + size[0];
        drawing.rule([[LEFT, TOP], [right, TOP], [right, bottom], [LEFT, bottom], [LEFT, TOP]], 0.4);
        let centre = |index: usize| (index as f64 + 0.5) * cell;
        let marks = |cells: &[[usize; 2]]| {
            cells.iter().map(|&[row, column]| path([[LEFT + centre(column), TOP + centre(row)]])).collect()
        };
        let (ink, width) =
            if self.letters.is_some() { (Ink::Grey, 5.0) } else { (Ink::Orange, (0.6 * cell).clamp(2.2, 9.0)) };
        if !self.rings.is_empty() {
            drawing.shapes.push(Shape::Stroke {
                path: marks(&self.rings),
                ink: Ink::Green,
                width: 1.9 * width,
                opacity: 0.55,
            });
        }
        drawing.shapes.push(Shape::Stroke { path: marks(&self.dots), ink, width, opacity: 1.0 });

        for (at, label) in site_ticks(self.sites, cell) {
            drawing.text([LEFT + at, bottom + 12.0], "middle", &label);
            if self.letters.is_none() {
                drawing.text([LEFT - 5.0, TOP + at], "end", &label);
            }
        }
        for (row, letter) in self.letters.unwrap_or_default().iter().enumerate() {
            drawing.text([LEFT - 10.0, TOP + centre(row)], "middle", &letter.to_string());
        }

        let scale: Vec<u8> = (-20..=20).flat_map(|step| colour(f64::from(step) / 20.0)).collect();
        let at = [LEFT + 50.0, bottom + 31.0];
        let source = data_url(&scale, (1, 41, 3), 1);
        drawing.shapes.push(Shape::Picture { at, size: [123.0, 10.0], source });
        drawing.text([at[0] - 5.0, at[1] + 5.0], "end", &format!("−{largest:.2}"));
        drawing.text([at[0] + 128.0, at[1] + 5.0], "start", &format!("+{largest:.2}"));
        drawing
    }
}
