//! Aligned sequences: FASTA, A2M, A3M, Stockholm and Clustal.

use std::collections::HashMap;

use super::Format;
use crate::error::{Outcome, Problem, refuse};
use crate::files;
use crate::words::{counted, excerpt};

/// Records in which HH-suite keeps structure annotation.
const ANNOTATIONS: [&str; 6] = ["ss_pred", "ss_conf", "ss_dssp", "sa_dssp", "aa_pred", "aa_dssp"];

#[derive(Debug)]
pub(crate) struct Record {
    /// The header without its first `>`.
    pub title: String,
    /// The letters as they were written, insertions included.
    pub letters: String,
}

impl Record {
    pub fn name(&self) -> &str {
        self.title.split_whitespace().next().unwrap_or("").trim_start_matches('>')
    }
}

/// Which letters of a record are sites of the alignment.
#[derive(Debug)]
enum Sites {
    All,
    /// Lower case and `.` are insertions.
    UpperCase,
    /// The sites are the columns that Stockholm's `#=GC RF` line marks.
    Marked(Vec<bool>),
}

#[derive(Debug)]
pub(crate) struct Alignment {
    pub records: Vec<Record>,
    pub format: Format,
    /// The text of a Stockholm file, whose annotation a subset keeps.
    pub stockholm: Option<String>,
    sites: Sites,
}

impl Alignment {
    /// Checks that all records have the same sites.
    pub fn new(
        mut records: Vec<Record>,
        format: Format,
        marks: Option<&str>,
        notes: &mut Vec<String>,
    ) -> Outcome<Alignment> {
        if records.is_empty() {
            refuse!("it has no sequences; each begins with a line such as >name");
        }
        for record in &records {
            if let Some(stray) = record.letters.chars().find(|&c| !c.is_ascii_graphic() || ">#;,".contains(c)) {
                refuse!("the sequence {} holds `{stray}`, which is no residue; remove it", excerpt(record.name()));
            }
        }
        let shortest = records.iter().map(|record| record.letters.len()).min().unwrap_or(0);
        let all_end = records.iter().all(|record| record.letters.ends_with('*'));
        for record in records.iter_mut().filter(|record| record.letters.ends_with('*')) {
            // A last `*` that is not a column of its own is a stop codon.
            if all_end || record.letters.len() > shortest {
                record.letters.pop();
            }
        }
        let has = |test: fn(&u8) -> bool| records.iter().any(|record| record.letters.as_bytes().iter().any(test));
        let cased = has(u8::is_ascii_uppercase) && (format == Format::A3m || has(u8::is_ascii_lowercase));
        let sites = match marks {
            Some(marks) => Sites::Marked(marks.chars().map(|mark| !".-~_".contains(mark)).collect()),
            None if cased => Sites::UpperCase,
            None => Sites::All,
        };
        let mut alignment = Alignment { records, format, stockholm: None, sites };
        let same_length = alignment.records.windows(2).all(|pair| pair[0].letters.len() == pair[1].letters.len());
        if cased && marks.is_none() && format != Format::A3m && same_length && alignment.check_lengths().is_err() {
            notes.push("Letter case is ignored, since the sequences align only with their lower-case letters.".into());
            alignment.sites = Sites::All;
        }
        alignment.check_lengths()?;
        let inserted = |record: &&Record| alignment.sites(record).count() < record.letters.len();
        if let changed @ 1.. = alignment.records.iter().filter(inserted).count() {
            notes.push(format!("Insertions are left out of {}.", counted(changed, "sequence")));
        }
        Ok(alignment)
    }

    /// The position and the letter of each site in a record.
    pub fn sites<'a>(&'a self, record: &'a Record) -> impl Iterator<Item = (usize, u8)> + 'a {
        record.letters.bytes().enumerate().filter(|&(at, letter)| match &self.sites {
            Sites::All => true,
            Sites::UpperCase => !letter.is_ascii_lowercase() && letter != b'.',
            Sites::Marked(marks) => marks.get(at) == Some(&true),
        })
    }

    pub fn columns(&self) -> usize {
        self.sites(&self.records[0]).count()
    }

    fn check_lengths(&self) -> Outcome<()> {
        let (expected, of) = match &self.sites {
            Sites::Marked(marks) => (marks.len(), "the #=GC RF line"),
            _ => (self.columns(), "the first"),
        };
        for (number, record) in (1..).zip(&self.records) {
            let length =
                if let Sites::Marked(_) = self.sites { record.letters.len() } else { self.sites(record).count() };
            if length != expected {
                let name = excerpt(record.name());
                let length = counted(length, "column");
                refuse!("sequence {number}, {name}, has {length} and {of} has {expected}; align the sequences first");
            }
        }
        if self.columns() == 0 {
            refuse!("its sequences have no aligned columns; align the sequences first");
        }
        Ok(())
    }
}

/// Reads FASTA, Stockholm or Clustal, whichever the text is.
pub(crate) fn read(text: String, format: Format, notes: &mut Vec<String>) -> Outcome<Alignment> {
    let first =
        files::lines(&text).map(|(_, line)| line.trim()).find(|line| line.starts_with('>') || is_stockholm(line));
    if first.map_or(format == Format::Stockholm, is_stockholm) {
        let alignment = read_stockholm(&text, notes)?;
        return Ok(Alignment { stockholm: Some(text), ..alignment });
    }
    if first.is_none() && (format == Format::Clustal || is_clustal(&text)) {
        return Alignment::new(clustal_records(&text)?, Format::Fasta, None, notes);
    }
    let mut records: Vec<Record> = Vec::new();
    for (number, line) in files::lines(&text).filter(|(_, line)| !line.trim_start().starts_with(['#', ';'])) {
        match (line.trim().strip_prefix('>'), records.last_mut()) {
            (Some(title), _) => records.push(Record { title: title.to_owned(), letters: String::new() }),
            (None, Some(record)) => record.letters.extend(line.split_whitespace()),
            (None, None) => {
                refuse!("line {number} comes before any name; begin each sequence with a line such as >name")
            }
        }
    }
    let before = records.len();
    records.retain(|record| !ANNOTATIONS.contains(&record.name()));
    if records.len() < before {
        notes.push(format!("Skipped {} of structure annotation.", counted(before - records.len(), "record")));
    }
    Alignment::new(records, if format == Format::A3m { format } else { Format::Fasta }, None, notes)
}

pub(crate) fn is_stockholm(text: &str) -> bool {
    text.trim_start().starts_with("# STOCKHOLM")
}

/// Whether text begins as the programs that write Clustal's format begin it.
pub(crate) fn is_clustal(text: &str) -> bool {
    let title = files::lines(text).next().map_or("", |(_, line)| line.trim());
    title.starts_with("CLUSTAL") || title.ends_with("multiple sequence alignment") || title.ends_with("ClustalW format")
}

/// Sequences that come in blocks, each of which has a piece of every one.
#[derive(Default)]
struct Blocks<'a> {
    records: Vec<Record>,
    places: HashMap<&'a str, usize>,
}

impl<'a> Blocks<'a> {
    fn add(&mut self, name: &'a str, piece: &str) {
        let at = *self.places.entry(name).or_insert(self.records.len());
        if at == self.records.len() {
            self.records.push(Record { title: name.to_owned(), letters: String::new() });
        }
        self.records[at].letters.push_str(piece);
    }
}

fn not_a_piece(number: usize, line: &str) -> Problem {
    Problem(format!("line {number} is {}; it should be a name and then its letters", excerpt(line)))
}

/// A file without Clustal's title may also have a bare sequence on each line, as PSICOV's `.aln` does.
fn clustal_records(text: &str) -> Outcome<Vec<Record>> {
    let has_title = is_clustal(text);
    let mut blocks = Blocks::default();
    // Under each block a line marks the conserved columns.
    let is_marks = |line: &str| line.chars().all(|mark| " \t*:.".contains(mark));
    for (number, line) in files::lines(text).skip(has_title.into()).filter(|(_, line)| !is_marks(line)) {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [letters] if !has_title => {
                blocks.records.push(Record { title: number.to_string(), letters: letters.to_owned() });
            }
            [name, piece] => blocks.add(name, piece),
            [name, piece, count] if count.parse::<usize>().is_ok() => blocks.add(name, piece),
            _ => return Err(not_a_piece(number, line)),
        }
    }
    Ok(blocks.records)
}

fn read_stockholm(text: &str, notes: &mut Vec<String>) -> Outcome<Alignment> {
    let mut blocks = Blocks::default();
    let mut marks: Option<String> = None;
    let mut lines = files::lines(text);
    loop {
        let Some((number, line)) = lines.next() else {
            refuse!("it is cut short: the closing // is missing; save or copy it again");
        };
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["//"] => break,
            ["#=GC", "RF", piece] => marks.get_or_insert_default().push_str(piece),
            [first, ..] if first.starts_with('#') => {}
            [name, piece] => blocks.add(name, piece),
            _ => return Err(not_a_piece(number, line)),
        }
    }
    if lines.next().is_some() {
        notes.push("Only the first alignment is read, up to the first //.".into());
    }
    Alignment::new(blocks.records, Format::Stockholm, marks.as_deref(), notes)
}
