//! A weight logo (Tubiana, Cocco and Monasson, 2019): at each site, letters as tall as their weights, with the positive
//! ones stacked above a line and the negative ones below.

use crate::axis::Axis;
use crate::drawing::{Drawing, Fit, Ink, Shape};
use crate::heat::site_ticks;

const LEFT: f64 = 44.0;
const SITE: f64 = 16.0;
const HEIGHT: f64 = 150.0;
/// The height of a capital in the drawing's font, at its size of 12.
const CAPITAL: f64 = 8.7;

pub struct Logo<'a> {
    pub title: &'a str,
    pub sites: &'a [usize],
    /// The letters of the alphabet. The alignment gap is `-`.
    pub letters: &'a [char],
    /// The weights, letter after letter, with one for every site.
    pub weights: &'a [f32],
}

impl Logo<'_> {
    /// The colour of a letter. Each base has its own, and amino acids are coloured by their chemistry.
    fn ink(&self, letter: char) -> Ink {
        let inks = [Ink::Blue, Ink::Red, Ink::Green, Ink::Orange, Ink::Purple];
        let groups =
            if self.letters.len() > 5 { ["KRH", "DE", "STNQ", "CGP", "FWY"] } else { ["C", "TU", "A", "G", ""] };
        let group = groups.iter().position(|group| group.contains(letter));
        group.map_or(if letter == '-' { Ink::Grey } else { Ink::Plain }, |group| inks[group])
    }

    /// A site's letters of one sign, from the line outwards, each with the weights at which it begins and ends.
    fn stack(&self, site: usize, sign: f64) -> Vec<(char, [f64; 2])> {
        let weights = self.weights[site..].iter().step_by(self.sites.len()).map(|&weight| f64::from(weight));
        let mut own: Vec<_> = self.letters.iter().zip(weights).filter(|(_, weight)| weight * sign > 0.0).collect();
        own.sort_by(|a, b| a.1.abs().total_cmp(&b.1.abs()));
        let pile = |sum: &mut f64, (&letter, weight): (&char, f64)| {
            *sum += weight;
            Some((letter, [*sum - weight, *sum]))
        };
        own.into_iter().scan(0.0, pile).collect()
    }

    pub fn draw(&self) -> Drawing {
        let right = LEFT + SITE * self.sites.len() as f64;
        let mut drawing = Drawing::new(self.title, Fit::Scroll, [right + 8.0, HEIGHT + 22.0]);
        let stacks: Vec<_> =
            (0..self.sites.len()).map(|site| [self.stack(site, 1.0), self.stack(site, -1.0)].concat()).collect();
        let y = Axis::over(stacks.iter().flatten().flat_map(|(_, span)| *span), false, [HEIGHT, 4.0]);
        for (site, stack) in stacks.iter().enumerate() {
            for &(letter, span) in stack {
                let [a, b] = span.map(|weight| y.place(weight));
                let x = LEFT + SITE * (site as f64 + 0.5);
                let foot = a.max(b);
                let height = (a - b).abs();
                // A hyphen would not fill its height, and these two letters are wider than the rest.
                let shown = if letter == '-' { 'X' } else { letter };
                let stretch = if "MW".contains(letter) { 1.4 } else { 1.75 };
                if height >= 1.0 {
                    let matrix = format!("{stretch} 0 0 {:.2} {x} {foot:.1}", height / CAPITAL);
                    drawing.shapes.push(Shape::Letter { letter: shown, matrix, ink: self.ink(letter) });
                }
            }
        }
        drawing.rule([[LEFT, y.place(0.0)], [right, y.place(0.0)]], 0.5);
        y.ticks(5).iter().for_each(|(at, label)| drawing.text([LEFT - 6.0, *at], "end", label));
        site_ticks(self.sites, SITE).for_each(|(at, label)| drawing.text([LEFT + at, HEIGHT + 11.0], "middle", &label));
        drawing
    }
}
