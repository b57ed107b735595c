//! Lines, points and histograms between two axes.

use crate::axis::Axis;
use crate::drawing::{Drawing, Fit, Ink, Shape, path};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Line,
    /// A line with a dot and an error bar at each point.
    Estimates,
    /// A thin line to compare others with.
    Reference,
    /// Dots, however many.
    Cloud,
    /// A shaded outline, whose points are its corners.
    Area,
}

#[derive(Clone, Debug)]
pub struct Series<'a> {
    /// The name in the legend, which leaves out a series without one.
    pub name: &'a str,
    pub ink: Ink,
    pub mark: Mark,
    /// Each point's x, its y, and half the length of its error bar.
    pub points: Vec<[f64; 3]>,
}

#[derive(Clone, Debug, Default)]
pub struct Chart<'a> {
    /// The title, which says what the vertical axis measures.
    pub title: &'a str,
    pub x_label: &'a str,
    pub log_x: bool,
    /// Whether this is one of many small charts, which have no legend and no vertical axis.
    pub small: bool,
    pub series: Vec<Series<'a>>,
}

impl Chart<'_> {
    pub fn draw(&self) -> Drawing {
        let (fit, size) = if self.small { (Fit::Small, [220.0, 130.0]) } else { (Fit::Medium, [420.0, 280.0]) };
        let [left, below] = if self.small { [12.0, 22.0] } else { [56.0, 42.0] };
        let mut drawing = Drawing::new(self.title, fit, size);
        let points = || self.series.iter().flat_map(|series| &series.points);
        let x = Axis::over(points().map(|point| point[0]), self.log_x, [left, size[0] - 14.0]);
        let y = Axis::over(points().flat_map(|[_, y, bar]| [y - bar, y + bar]), false, [size[1] - below, 8.0]);

        let floor = y.ends[0];
        drawing.rule(x.ends.map(|x| [x, floor]), 0.5);
        for (at, label) in x.ticks(if self.small { 5 } else { 7 }) {
            drawing.rule([[at, floor], [at, floor + 4.0]], 0.5);
            drawing.text([at, floor + 13.0], "middle", &label);
        }
        if !self.small {
            drawing.text([(x.ends[0] + x.ends[1]) / 2.0, floor + 32.0], "middle", self.x_label);
            for (at, label) in y.ticks(7) {
                drawing.rule(x.ends.map(|x| [x, at]), 0.12);
                drawing.text([left - 6.0, at], "end", &label);
            }
            let named = self.series.iter().filter(|series| !series.name.is_empty() && !series.points.is_empty());
            drawing.legend = named.map(|series| (series.name.into(), series.ink)).collect();
        }
        self.series.iter().for_each(|series| drawing.shapes.extend(series.shapes(&x, &y, size)));
        drawing
    }
}

impl Series<'_> {
    fn shapes(&self, x: &Axis, y: &Axis, size: [f64; 2]) -> Vec<Shape> {
        let points = self.points.iter().filter(|point| point.iter().all(|value| value.is_finite()));
        let places = points.clone().map(|point| [x.place(point[0]), y.place(point[1])]);
        let stroke = |path: String, width: f64, opacity: f64| Shape::Stroke { path, ink: self.ink, width, opacity };
        match self.mark {
            Mark::Line => vec![stroke(path(places), 2.0, 1.0)],
            Mark::Reference => vec![stroke(path(places), 1.0, 0.8)],
            Mark::Area => {
                let outline = path(places);
                vec![Shape::Fill { path: outline.clone(), ink: self.ink, opacity: 0.2 }, stroke(outline, 1.5, 1.0)]
            }
            Mark::Estimates => {
                let bars =
                    points.map(|&[at, mid, bar]| path([mid - bar, mid + bar].map(|v| [x.place(at), y.place(v)])));
                let dots = places.clone().map(|place| path([place])).collect();
                vec![stroke(path(places), 2.0, 1.0), stroke(bars.collect(), 1.5, 1.0), stroke(dots, 6.0, 1.0)]
            }
            Mark::Cloud => {
                // Dots that would cover each other are drawn once, which keeps a million points to a few thousand.
                let [across, down] = size.map(|length| length as usize / 2 + 1);
                let mut free = vec![true; across * down];
                let apart =
                    places.filter(|[x, y]| std::mem::take(&mut free[*y as usize / 2 * across + *x as usize / 2]));
                vec![stroke(apart.map(|place| path([place])).collect(), 3.0, 0.75)]
            }
        }
    }
}
