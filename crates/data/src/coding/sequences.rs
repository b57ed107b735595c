//! Alignments as one categorical unit for each site.

use harmonium_core::rows::Rows;
use harmonium_core::units::Units;

use super::relatives;
use crate::error::{Outcome, Problem, refuse};
use crate::formats::alignment::{Alignment, Record};
use crate::formats::{Format, Source};
use crate::schema::{Form, IDENTITY, Layer, Reference, SequencesForm};
use crate::table::Table;
use crate::words::{self, Names, counted, excerpt, tally};
use crate::{Alphabet, ReadOptions, Schema};

/// Letters that are amino acids, and no code for a base or a choice of bases.
const ONLY_PROTEIN: &[u8] = b"EFILPQ";

/// The colour of a letter; `None` for an unknown residue such as X.
fn colour(alphabet: Alphabet, letter: u8) -> Option<u16> {
    alphabet.colour(letter).or_else(|| alphabet.colour(b'-').filter(|_| b".~_".contains(&letter)))
}

/// A table with a `sequence` column, such as one of samples, as an alignment.
pub(super) fn from_table(table: Table, notes: &mut Vec<String>) -> Outcome<Source> {
    let Some(column) = Names::new(&table.names).find("sequence") else { return Ok(Source::Table(table)) };
    let record = |row: usize| Record {
        title: if column == 0 { table.lines[row].number.to_string() } else { table.cell(row, 0).to_owned() },
        letters: words::bare(table.cell(row, column)).to_owned(),
    };
    Alignment::new((0..table.rows()).map(record).collect(), Format::Fasta, None, notes).map(Source::Alignment)
}

fn guess_alphabet(alignment: &Alignment) -> Alphabet {
    let mut counts = [0usize; 256];
    for letter in alignment.records.iter().flat_map(|record| record.letters.bytes()).filter(u8::is_ascii_alphabetic) {
        counts[usize::from(letter.to_ascii_uppercase())] += 1;
    }
    let count = |letters: &[u8]| letters.iter().map(|&letter| counts[usize::from(letter)]).sum::<usize>();
    if count(ONLY_PROTEIN) > 0 || 10 * count(b"ACGTUN") < 9 * counts.iter().sum::<usize>() {
        Alphabet::Protein
    } else if count(b"U") > count(b"T") {
        Alphabet::Rna
    } else {
        Alphabet::Dna
    }
}

/// The first record, numbered from 1 or from the start given in a name such as `KUN_HUMAN/23-75`.
pub(crate) fn reference(alignment: &Alignment) -> Reference {
    let record = &alignment.records[0];
    let range = record.name().rsplit_once('/').and_then(|(_, range)| range.split_once('-'));
    let start = range.and_then(|(start, end)| {
        start.parse::<u32>().ok().filter(|&start| end.parse().is_ok_and(|end: u32| start <= end))
    });
    let residues: Vec<usize> = record.letters.match_indices(char::is_alphanumeric).map(|(at, _)| at).collect();
    let number = |(at, _)| residues.binary_search(&at).ok().map(|before| start.unwrap_or(1) as usize + before);
    Reference {
        name: record.name().to_owned(),
        letters: alignment.sites(record).map(|(_, letter)| char::from(letter.to_ascii_uppercase())).collect(),
        numbers: alignment.sites(record).map(number).collect::<Option<_>>().unwrap_or_default(),
    }
}

pub(super) fn infer(alignment: &Alignment, options: &ReadOptions) -> Schema {
    let alphabet = options.alphabet.unwrap_or_else(|| guess_alphabet(alignment));
    let identity = options.identity.unwrap_or(IDENTITY);
    let weighted = !options.unweighted();
    let form = Form::Sequences(SequencesForm {
        alphabet,
        identity,
        weighted,
        reference: Some(reference(alignment)),
        own_numbers: None,
    });
    Schema { form, layers: vec![Layer::new(Units::Categorical(alphabet.letters().len() as u16), alignment.columns())] }
}

pub(super) fn encode(
    alignment: &Alignment,
    schema: &Schema,
    form: &SequencesForm,
    notes: &mut Vec<String>,
) -> Outcome<Rows> {
    let rows = alignment.records.len();
    let columns = alignment.columns();
    if columns != schema.columns() {
        refuse!(
            "its shape is {rows} × {columns}, and the model has {} sites; align it to the training alignment",
            schema.columns()
        );
    }
    let colours: Vec<f32> = (0..=255).map(|letter| colour(form.alphabet, letter).map_or(f32::NAN, f32::from)).collect();
    let mut cells = Vec::with_capacity(rows * columns);
    for record in &alignment.records {
        for (_, letter) in alignment.sites(record) {
            let is_known = !colours[usize::from(letter)].is_nan();
            let cause = match () {
                _ if form.alphabet.has_bases() && ONLY_PROTEIN.contains(&letter.to_ascii_uppercase()) => {
                    Some("base; proteins need --alphabet protein")
                }
                _ if is_known || letter.is_ascii_alphabetic() || b"-.~_*?".contains(&letter) => None,
                _ => Some("residue; remove it, or train with all the letters in --alphabet"),
            };
            if let Some(cause) = cause {
                refuse!("the sequence {} holds `{}`, which is no {cause}", excerpt(record.name()), char::from(letter));
            }
            cells.push(colours[usize::from(letter)]);
        }
    }
    let unknown = cells.iter().filter(|cell| cell.is_nan()).count();
    // An alphabet that misses so much is probably a misspelt name.
    if matches!(form.alphabet, Alphabet::Other(_)) && 2 * unknown > cells.len() {
        refuse!(
            "most of its letters are not in the alphabet {}; give protein, dna, rna or all the letters",
            form.alphabet
        );
    }
    if form.alphabet.has_bases() {
        notes.push("The letters are read as bases; train with --alphabet protein if they are amino acids.".into());
    }
    if let changed @ 1.. = cells.chunks(columns).filter(|row| row.iter().any(|cell| cell.is_nan())).count() {
        notes.push(format!(
            "Letters outside {} are unknown residues, and are summed out; {} had some, and none was dropped.",
            String::from_utf8_lossy(form.alphabet.letters()),
            counted(changed, "sequence")
        ));
    }
    Ok(schema.dense_rows(vec![cells]))
}

/// Gives each sequence the weight 1 / (its relatives and itself), and groups relatives.
pub(super) fn weigh(
    rows: &mut Rows,
    form: &SequencesForm,
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Outcome<()> {
    let part = &rows.parts[0];
    // An unknown residue counts as the alignment gap or, where there is none, as a letter of its own.
    let unknown = form.alphabet.colour(b'-').map_or(u8::MAX, |gap| gap as u8);
    let byte = |&cell: &f32| if cell.is_nan() { unknown } else { cell as u8 };
    let sequences: Vec<Vec<u8>> = (0..part.rows()).map(|row| part.row(row).iter().map(byte).collect()).collect();
    let needed = (form.identity * part.columns as f64 - 1e-9).ceil() as usize;
    let relatives::Families { relatives, clusters } =
        relatives::find(&sequences, part.columns - needed, &*options.listener.0)
            .map_err(|cause| Problem(cause.to_string()))?;
    let sizes = tally(&clusters);
    let threshold = format!("{}% identity ({needed} of {} sites)", (form.identity * 1e4).round() / 100.0, part.columns);
    let count = counted(sequences.len(), "sequence");
    let families =
        format!("{}, the largest of {}", counted(sizes.len(), "cluster"), sizes.values().max().unwrap_or(&0));
    if form.weighted && !options.unweighted() {
        let effective: f64 = relatives.iter().map(|&count| 1.0 / count as f64).sum();
        notes.push(format!("Weighted {count} at {threshold}: M_eff = {effective:.2}; {families}."));
        rows.weights = Some(relatives.iter().map(|&count| 1.0 / count as f32).collect());
    } else {
        notes.push(format!("No reweighting: {count}, each counted once. At {threshold}: {families}."));
    }
    rows.groups = Some(clusters);
    Ok(())
}
