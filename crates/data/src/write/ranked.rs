//! Each user's unrated items, best first.

use std::path::Path;

use harmonium_core::rows::Rows;

use super::write_cells;
use crate::Dataset;
use crate::error::Outcome;
use crate::schema::RatingsForm;

impl Dataset {
    fn unrated(&self, row: usize) -> impl Iterator<Item = usize> {
        self.missing_in(row).into_iter().enumerate().filter(|(_, is_missing)| *is_missing).map(|(item, _)| item)
    }

    /// Ranks by the expected rating, and shows it within the range of the training ratings.
    pub(super) fn write_ranked(&self, path: &Path, form: &RatingsForm, draws: &[Rows]) -> Outcome<()> {
        let users = self.row_names();
        let scales = &self.schema.layers[0].scales;
        let of_user = |draw: &Rows, row: usize| {
            let cells = draw.parts[0].row(row);
            let expected = |item: usize| scales[item].mean + scales[item].sd * f64::from(cells[item]);
            let mut items: Vec<usize> = self.unrated(row).collect();
            items.sort_by(|&a, &b| expected(b).total_cmp(&expected(a)));
            let line = |(rank, item): (usize, usize)| {
                let shown = scales[item].range.map_or(expected(item), |[low, high]| expected(item).clamp(low, high));
                vec![users[row].clone(), form.items[item].clone(), scales[item].text(shown), rank.to_string()].into()
            };
            (1..).zip(items).map(line).collect::<Vec<_>>()
        };
        let header = [&form.fields[..], &["rank".into()]].concat();
        self.write_draws(path, None, Some(header), draws, of_user)
    }

    /// Writes the standard deviation of each rating that is not given.
    pub(super) fn write_rating_spread(&self, path: &Path, form: &RatingsForm, spread: &[f64]) -> Outcome<()> {
        let users = &self.row_names();
        let scales = &self.schema.layers[0].scales;
        let lines = spread.chunks(form.items.len()).enumerate().flat_map(|(row, spread)| {
            self.unrated(row)
                .map(move |item| vec![users[row].clone(), form.items[item].clone(), scales[item].text(spread[item])])
        });
        write_cells(path, None, Some(&[&form.fields[..2], &["sd".into()]].concat()), lines)
    }
}
