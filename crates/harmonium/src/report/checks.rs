//! The diagnostics, with their pictures.

use crate::Diagnostics;
use crate::diagnostics::{Moments, Overlay};
use harmonium_report::{Block, Chart, Drawing, Figure, Ink, Mark, Section, Series};

const SETS: [(&str, Ink); 2] = [("data", Ink::Blue), ("samples", Ink::Orange)];
const BINS: usize = 30;

/// One figure in the samples against the same in the data, with the diagonal.
pub(super) fn against_data(name: &str, [data, samples]: &[Vec<f64>; 2]) -> Drawing {
    let ends = [f64::min, f64::max].map(|pick| data.iter().copied().fold(0.0, pick));
    let points = data.iter().zip(samples).map(|(&x, &y)| [x, y, 0.0]).collect();
    let series = vec![
        Series { name: "", ink: Ink::Blue, mark: Mark::Cloud, points },
        Series { name: "", ink: Ink::Plain, mark: Mark::Reference, points: ends.map(|x| [x, x, 0.0]).to_vec() },
    ];
    Chart { title: &format!("{name} in the samples"), x_label: "in the data", series, ..Chart::default() }.draw()
}

fn series(mark: Mark, points: impl Fn(usize) -> Vec<[f64; 3]>) -> Vec<Series<'static>> {
    SETS.iter().enumerate().map(|(set, &(name, ink))| Series { name, ink, mark, points: points(set) }).collect()
}

/// A dot for each row on two axes at a time, and then each axis's histogram.
fn overlay(Overlay { places, .. }: &Overlay) -> [Block; 2] {
    let plane = |x: usize| {
        let points = |set: usize| places[set][x].iter().zip(&places[set][x + 1]).map(|(&x, &y)| [x, y, 0.0]).collect();
        let [x_label, title] = &[x + 1, x + 2].map(|number| format!("Component {number}"));
        Chart { title, x_label, series: series(Mark::Cloud, points), ..Chart::default() }.draw()
    };
    let histogram = |axis: usize| {
        let all = || places.iter().flat_map(|set| &set[axis]).copied();
        let low = all().fold(f64::MAX, f64::min);
        let high = all().fold(f64::MIN, f64::max);
        let width = (high - low).max(1e-9) / BINS as f64;
        let outline = |set: usize| {
            let mut counts = [0.0; BINS];
            places[set][axis].iter().for_each(|x| counts[(((x - low) / width) as usize).min(BINS - 1)] += 1.0);
            let tops =
                (0..BINS).flat_map(|bin| [bin, bin + 1].map(|edge| [low + edge as f64 * width, counts[bin], 0.0]));
            [[low, 0.0, 0.0]].into_iter().chain(tops).chain([[high, 0.0, 0.0]]).collect()
        };
        let title = &format!("Component {}", axis + 1);
        Chart { title, small: true, series: series(Mark::Area, outline), ..Chart::default() }.draw()
    };
    let axes = places[0].len();
    [
        Block::Drawings((0..axes - 1).step_by(2).map(plane).collect()),
        Block::Drawings((0..axes).map(histogram).collect()),
    ]
}

pub(super) fn section(found: &Diagnostics, notes: Vec<String>, shows_rows: bool) -> Option<Section> {
    let lines = found.lines();
    let verdict = |&(name, ok, _): &(&str, bool, &str)| Figure {
        good: Some(ok),
        ..Figure::new(name, if ok { "fine" } else { "look" })
    };
    let mut blocks = vec![Block::Figures(lines.iter().map(verdict).collect())];
    blocks.extend(lines.iter().map(|&(.., explanation)| Block::Text(explanation.into())));
    if let Some(check) = &found.pca {
        let [dots, histograms] = overlay(&check.figures);
        blocks.extend(shows_rows.then_some(dots).into_iter().chain([histograms]));
    }

    let moments = [("Means", &found.means), ("Covariances", &found.covariances)].into_iter();
    let cloud = |name: &str, Moments { values, .. }: &Moments| against_data(name, values);
    let mut drawings: Vec<_> =
        moments.filter_map(|(name, check)| Some(cloud(name, &check.as_ref()?.figures))).collect();
    if let Some(curve) = found.mixing_time.as_ref().map(|check| &check.figures.curve).filter(|curve| curve.len() > 2) {
        let points = curve.iter().map(|&(sweeps, left)| [sweeps as f64, left, 0.0]).collect();
        let ends = [1, curve[curve.len() - 1].0].map(|sweeps| [sweeps as f64, (-1.0_f64).exp(), 0.0]);
        let series = vec![
            Series { name: "", ink: Ink::Blue, mark: Mark::Line, points },
            Series { name: "", ink: Ink::Plain, mark: Mark::Reference, points: ends.to_vec() },
        ];
        let title = "Correlation with the chain's start";
        drawings.push(Chart { title, x_label: "Gibbs sweeps", log_x: true, series, ..Chart::default() }.draw());
    }
    blocks.extend([Block::Drawings(drawings), Block::Notes(notes)]);
    let guide = format!(
        "{} samples against as many rows of the data. The same checks between two halves of the data show what a perfect \
         model would reach.",
        found.rows
    );
    (found.rows > 0).then(|| Section::new("Diagnostics", guide, blocks))
}
