//! Each of several inputs, as the model makes it from the others: tags, captions, analogies and searches.

use super::Study;
use crate::{Captioning, Data, Family, Kind, Result};
use harmonium_core::base::Silent;
use harmonium_core::rows::{Cells, Modality, Part, Rows};
use harmonium_data::Schema;
use harmonium_report::{Block, Figure, Section, Table, Tiles};

/// How many rows are shown, how many give a figure, and how many are searched.
const SHOWN: usize = 12;
const SCORED: usize = 1000;
const SEARCHED: usize = 2000;
const TOP: usize = 5;

type Picture = (Vec<u8>, (usize, usize, usize));

/// The rows with some of their parts absent.
fn without(rows: &Rows, absent: impl Fn(usize) -> bool) -> Rows {
    let of_part = |(index, part): (usize, &Part)| {
        if absent(index) { Part::absent(part.units, part.columns, rows.len()) } else { part.clone() }
    };
    Rows { usual_words: rows.usual_words, ..Rows::new(rows.parts.iter().enumerate().map(of_part).collect()) }
}

impl Study<'_> {
    pub(super) fn of_several_inputs(&self) -> Result<Vec<Option<Section>>> {
        let inputs = self.schema.inputs();
        let mut parts = Vec::new();
        match self.family {
            Family::Gated => parts.push(self.analogies()?),
            Family::Caption => parts.extend([Some(self.captions()?), self.searches(&inputs[0])?]),
            _ => {
                for input in &inputs {
                    parts.push(self.generated(input)?);
                    parts.push(self.searches(input)?);
                }
            }
        }
        let shown = if self.family == Family::Gated { 48 } else { 12 };
        parts.push(Some(self.model.weights_on(None, (shown, 10), self.isa)?.section()));
        Ok(parts)
    }

    /// A row's picture: one that was given to be shown, the one behind its features, or one of its inputs.
    fn picture(&self, row: usize) -> Option<Picture> {
        let of_input = |(input, own): (Modality, Schema)| {
            let shape = own.picture_shape().filter(|_| own.kind() == Kind::Pictures && self.rows.has(&input, row))?;
            Some((own.to_pixels(&self.rows.select(&[row]).only(input.parts), 0), shape))
        };
        self.data.0.thumbnail(row).or_else(|| self.schema.inputs().into_iter().find_map(of_input))
    }

    /// Random rows that have an input, one for each picture. If some have a picture to show, only those.
    fn having(&self, input: &Modality, count: usize) -> Vec<usize> {
        let mut first = vec![false; self.rows.len()];
        self.data.0.distinct_rows().into_iter().for_each(|row| first[row] = true);
        let shown = |row: usize| self.data.0.thumbnail(0).is_none() || self.data.0.thumbnail(row).is_some();
        self.shuffled
            .iter()
            .copied()
            .filter(|&row| first[row] && self.rows.has(input, row) && shown(row))
            .take(count)
            .collect()
    }

    /// A line for each row, led by its picture if all have one, and otherwise by its name.
    fn illustrated(&self, rows: &[usize], header: &[&str], cells: impl Fn(usize) -> Vec<String>) -> Block {
        let pictures: Option<Vec<Picture>> = rows.iter().map(|&row| self.picture(row)).collect();
        let lines = rows.iter().enumerate().map(|(place, &row)| [vec![self.names[row].clone()], cells(place)].concat());
        let mut table = Table::new(&[&["row"], header].concat(), lines);
        table.pictures = pictures.into_iter().flatten().map(|(pixels, shape)| Tiles::source(&pixels, shape)).collect();
        Block::Table(table)
    }

    fn generated(&self, (input, own): &(Modality, Schema)) -> Result<Option<Section>> {
        let chosen = self.having(input, SCORED);
        let shape = own.picture_shape().filter(|_| own.kind() == Kind::Pictures);
        let name = &input.name;
        if chosen.is_empty() || shape.is_none() && own.kind() != Kind::Documents {
            return Ok(None);
        }
        let whole = self.rows.select(&chosen);
        let rows = without(&whole, |part| input.parts.contains(&part));
        let options = self.inferring();
        let made = self.model.for_drawing().generate(&rows, 0, &options, self.run())?.0.remove(0);
        let [truth, made] = [whole, made].map(|rows| rows.only(input.parts.clone()));
        let title = format!("Generated {name}");
        let shown = &chosen[..chosen.len().min(SHOWN)];
        if let Some(shape) = shape {
            let pixels =
                [&made, &truth].into_iter().flat_map(|rows| (0..shown.len()).map(move |row| own.to_pixels(rows, row)));
            let tiles = Tiles { columns: Some(shown.len()), ..Tiles::new("", shape, pixels.collect()) };
            let guide =
                format!("The input {name} was withheld. Above is its mean given the others, and below the truth.");
            return Ok(Some(Section::new(title, guide, vec![Block::Tiles(tiles)])));
        }
        let rates =
            self.model.fitted.base().layers[input.parts.start].bias()[..own.columns()].iter().map(|bias| bias.exp());
        let commonest = own.leading_words(
            &Rows::new(vec![Part { cells: Cells::Floats(rates.collect()), ..truth.parts[0] }]),
            0,
            TOP,
        );
        let right = |label: &str, words: &dyn Fn(usize) -> Vec<String>| {
            let hits = |row: usize| {
                own.leading_words(&truth, row, usize::MAX).iter().filter(|word| words(row).contains(word)).count()
            };
            Figure::new(
                label,
                format!(
                    "{:.1}%",
                    100.0 * (0..chosen.len()).map(hits).sum::<usize>() as f64 / (TOP * chosen.len()) as f64
                ),
            )
        };
        let figures = vec![
            right("The five likeliest are right", &|row| own.leading_words(&made, row, TOP)),
            right("The five commonest are right", &|_| commonest.clone()),
        ];
        let cells = |row: usize| {
            vec![own.leading_words(&made, row, TOP).join(", "), own.leading_words(&truth, row, 12).join(", ")]
        };
        let guide = format!("The input {name} was withheld from {} rows, and inferred from the others.", chosen.len());
        Ok(Some(Section::new(
            title,
            guide,
            vec![Block::Figures(figures), self.illustrated(shown, &["generated", "true"], cells)],
        )))
    }

    /// The rows that a few rows' words find, among those whose own words are withheld.
    fn searches(&self, (input, own): &(Modality, Schema)) -> Result<Option<Section>> {
        let chosen = self.having(input, SEARCHED);
        if own.kind() != Kind::Documents || chosen.len() <= TOP || self.model.fitted.hidden_sizes().is_empty() {
            return Ok(None);
        }
        let side = |rows: &[usize], worded: bool| {
            let mut data = Data(self.data.0.select(rows));
            data.0.rows = without(&data.0.rows, |part| input.parts.contains(&part) != worded);
            data
        };
        let collection = side(&chosen, false);
        let queries = side(&chosen[..TOP], true);
        let mut options = self.inferring();
        options.sweeps = None;
        let found = self.model.search(&collection, &queries, 8, &options, &Silent(self.observer))?;
        let block = |(query, found): (usize, &crate::Query)| {
            let words = own.leading_words(&queries.0.rows.only(input.parts.clone()), query, 12).join(", ");
            let rows = Vec::from_iter(found.matches.iter().map(|each| chosen[each.row]));
            let Some(pictures) = rows.iter().map(|&row| self.picture(row)).collect::<Option<Vec<Picture>>>() else {
                let truth = self.rows.select(&rows[..3]).only(input.parts.clone());
                return self.illustrated(&rows[..3], &[&format!("found for: {words}")], |row| {
                    vec![own.leading_words(&truth, row, 12).join(", ")]
                });
            };
            let shape = pictures[0].1;
            Block::Tiles(Tiles {
                columns: Some(rows.len()),
                ..Tiles::new(words, shape, pictures.into_iter().map(|each| each.0).collect())
            })
        };
        let guide = format!(
            "Under each query are the rows that it finds among {}, whose own {} the model did not see.",
            chosen.len(),
            input.name
        );
        Ok(Some(Section::new(
            format!("Search by {}", input.name),
            guide,
            found.queries.iter().enumerate().map(block).collect(),
        )))
    }

    fn captions(&self) -> Result<Section> {
        let chosen = self.having(&self.schema.inputs()[1].0, SHOWN);
        let some = Data(self.data.0.select(&chosen));
        let mut ways = vec![
            ("best", Captioning::Best { beam: 3 }),
            ("drawn", Captioning::Drawn { count: 1, seed: self.options.seed }),
        ];
        ways.extend(self.training.map(|known| ("nearest in training", Captioning::Nearest(known))));
        let found =
            ways.iter().map(|(_, how)| self.model.caption(&some, *how, self.observer)).collect::<Result<Vec<_>>>()?;
        let cells = |row: usize| {
            let truth = some.0.caption(row).unwrap_or_default().to_owned();
            found.iter().map(|each| each.captions[row].caption.clone()).chain([truth]).collect()
        };
        let header = Vec::from_iter(ways.iter().map(|way| way.0).chain(["true"]));
        let guide = "For each picture: the likeliest sentence that a beam search finds, a random one, with --train the nearest known \
                     one, and a true one.";
        Ok(Section::new("Captions", guide, vec![self.illustrated(&chosen, &header, cells)]))
    }

    fn analogies(&self) -> Result<Option<Section>> {
        let [(_, x), (_, y)] = &self.schema.inputs()[..] else { return Ok(None) };
        let Some(shape) = x.picture_shape().filter(|&shape| Some(shape) == y.picture_shape()) else { return Ok(None) };
        let chosen = self.examples(SHOWN);
        let pairs = self.rows.select(chosen);
        let others = Vec::from_iter(self.shuffled.iter().rev().take(chosen.len()).copied());
        let new = without(&self.rows.select(&others), |part| part == 1);
        let made = self.model.transformed(&new, &pairs, self.observer)?.rows;
        let lines = [(x, pairs.only(0..1)), (y, pairs.only(1..2)), (x, new.only(0..1)), (y, made)];
        let pixels = lines.iter().flat_map(|(own, rows)| (0..rows.len()).map(|row| own.to_pixels(rows, row)));
        let tiles = Tiles { columns: Some(chosen.len()), ..Tiles::new("", shape, pixels.collect()) };
        let guide = "From the top: an x, its y, another x, and what the same change makes of that.";
        Ok(Some(Section::new("Analogies", guide, vec![Block::Tiles(tiles)])))
    }
}
