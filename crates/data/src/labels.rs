//! The classes of rows: from a column, the rows' folders, svmlight's own labels, or a file.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use crate::coding::label_column::{ROLE, column_named, is_file};
use crate::error::{Outcome, refuse};
use crate::formats::{Format, Source, delimited};
use crate::missing::is_missing_word;
use crate::row_names::RowNames;
use crate::schema::{Form, Role};
use crate::table::{Expected, Table};
use crate::tensor::Tensor;
use crate::words::{self, Categories, Names, counted, listed, shape_text};
use crate::{Dataset, Error, ReadOptions, Schema, number, open};

const MOST_CLASSES: usize = 1000;
/// The names that a column of labels goes by.
const TITLES: [&str; 8] = ["label", "labels", "class", "classes", "target", "category", "truth", "y"];

/// The separator between the labels of a row that has several.
const SEPARATOR: &str = "; ";

type Labels = Vec<Option<String>>;

fn label(cell: &str) -> Option<String> {
    (!is_missing_word(cell)).then(|| words::bare(cell).to_owned())
}

fn of_column(table: &Table, column: usize) -> Labels {
    table.values(column).into_iter().map(|value| value.map(str::to_owned)).collect()
}

/// Whether each of these class names would be read back as one label, different from the others.
pub fn are_plain_labels(names: &[String]) -> bool {
    let is_plain = |name: &String| label(name).as_ref() == Some(name) && split_labels(name, true).eq([name.as_str()]);
    names.iter().all(is_plain) && words::tally(names.iter().map(|name| words::key(name))).len() == names.len()
}

/// Whether the first cell is unlike all the others.
fn is_unique<'a>(mut cells: impl Iterator<Item = &'a str>) -> bool {
    cells.next().is_some_and(|first| cells.all(|cell| cell != first))
}

/// The labels in a cell, which is a list if rows can have `several`.
fn split_labels(cell: &str, several: bool) -> impl Iterator<Item = &str> {
    cell.split(move |c: char| several && ",;|".contains(c)).map(str::trim).filter(|label| !label.is_empty())
}

/// The labels in an array, which has one number for each row, or a row of flags with a 1 for each class.
fn of_array(tensor: &Tensor) -> Outcome<Labels> {
    let text = |value: f64| (!value.is_nan()).then(|| number::text(value));
    if tensor.shape.iter().filter(|&&side| side > 1).count() <= 1 {
        return Ok(tensor.values().map(text).collect());
    }
    if !tensor.values().all(|x| x == 0.0 || x == 1.0 || x.is_nan()) {
        refuse!("its shape is {}; give one label for each row, or a 0 or 1 for each class", shape_text(&tensor.shape));
    }
    let several = (0..tensor.rows()).any(|row| tensor.row(row).sum::<f64>() > 1.0);
    let of_row = |row: usize| {
        let held =
            Vec::from_iter(tensor.row(row).enumerate().filter(|(_, x)| *x == 1.0).map(|(class, _)| class.to_string()));
        (!held.is_empty() || several && !tensor.row(row).any(f64::is_nan)).then(|| held.join(SEPARATOR))
    };
    Ok((0..tensor.rows()).map(of_row).collect())
}

/// The labels in a file of one column and `lines` lines. An empty line is a row without a label, if the file then has
/// `count` labels.
fn of_lines(table: &Table, lines: usize, count: usize) -> Labels {
    let cells = Vec::from_iter(table.column(0));
    let is_word = |cell: &str| !is_missing_word(cell) && number::parse_any(cell).is_none();
    let is_title = |cell: &&&str| {
        TITLES.contains(&words::key(cell).as_str()) && cells.iter().filter(|other| other == cell).count() == 1
    };
    // The lines above the labels end with a usual title, or are words above numbers, or are one surplus line whose text
    // never recurs.
    let above = match cells.iter().take(5).position(|cell| is_title(&cell)) {
        Some(title) => title + 1,
        None if cells.len() > 5 && !cells[5..].iter().any(|cell| is_word(cell)) => {
            cells.iter().take_while(|cell| is_word(cell)).count()
        }
        None => usize::from(
            (cells.len() == count + 1 || lines == count + 1) && cells.len() != count && is_unique(table.column(0)),
        ),
    };
    let skipped = above.checked_sub(1).map_or(0, |last| table.lines[last].number);
    let body = above..table.rows();
    let values = of_column(table, 0);
    if body.len() >= count || lines != skipped + count {
        return body.map(|row| values[row].clone()).collect();
    }
    let mut labels = vec![None; count];
    body.for_each(|row| labels[(table.lines[row].number - skipped - 1).min(count - 1)] = values[row].clone());
    labels
}

/// A table with a column of labels. They are matched by name if another column has the rows' names, and else by position.
fn of_table(table: &Table, names: &[String], notes: &mut Vec<String>) -> Outcome<Labels> {
    let titled = TITLES.iter().find_map(|title| Names::new(&table.names).find(title));
    let known = RowNames::new(names);
    let matches = |column: usize| known.matches(table.column(column));
    // Rows that are only numbered could be counted from 0 or from 1.
    let has_names = names != words::numbered(names.len());
    let naming =
        (0..table.width()).find(|&column| has_names && Some(column) != titled && 2 * matches(column) > table.rows());
    let flags = Vec::from_iter((0..table.width()).filter(|&column| Some(column) != naming));
    let is_flags =
        flags.len() > 1 && flags.iter().all(|&at| table.observed(at).all(|cell| words::truth(cell).is_some()));
    let cells: Labels =
        match titled.or((table.width() <= 2).then(|| if naming == Some(1) { 0 } else { table.width() - 1 })) {
            _ if is_flags && titled.is_none() => {
                let set = |row: usize| {
                    let held = flags.iter().filter(|&&at| words::truth(table.cell(row, at)) == Some(true));
                    let known = flags.iter().any(|&at| !is_missing_word(table.cell(row, at)));
                    known.then(|| Vec::from_iter(held.map(|&at| table.names[at].as_str())).join(SEPARATOR))
                };
                (0..table.rows()).map(set).collect()
            }
            Some(column) if naming != Some(column) => of_column(table, column),
            Some(column) => return Ok(of_column(table, column)),
            None => refuse!("it has the columns {}; name that of the labels `label`", listed(&table.names)),
        };
    let Some(naming) = naming else { return Ok(cells) };
    let mut labels: Labels = vec![None; names.len()];
    let mut unmatched: Vec<&str> = Vec::new();
    for (name, cell) in table.column(naming).zip(cells) {
        match (known.find(name).map(|row| &mut labels[row]), cell) {
            (Some(Some(old)), Some(new)) if !split_labels(old, true).any(|old| words::key(old) == words::key(&new)) => {
                *old = [old.as_str(), &new].join(SEPARATOR);
            }
            (Some(old), new) => *old = old.take().or(new),
            (None, _) => unmatched.push(name),
        }
    }
    if !unmatched.is_empty() {
        notes.push(format!(
            "The labels have {} that no row has: {}.",
            counted(unmatched.len(), "name"),
            listed(&unmatched)
        ));
    }
    Ok(labels)
}

fn of_file(spec: &str, names: &[String], options: &ReadOptions, notes: &mut Vec<String>) -> Outcome<Labels> {
    let path = open::split_spec(spec).0;
    let plain = ReadOptions { encoding: options.encoding.clone(), ..ReadOptions::default() };
    if let Some(format) = Format::of(path).filter(|format| format.holds_cells()) {
        let text = Arc::new(crate::text::read(path, &plain, notes)?);
        let read = |header| {
            delimited::read(
                &text,
                format,
                &Expected::default(),
                &ReadOptions { header, ..plain.clone() },
                &mut Vec::new(),
            )
        };
        return match read(Some(false)) {
            Ok(table) if table.width() == 1 => Ok(of_lines(&table, text.lines().count(), names.len())),
            // If there is one line too many and its last cell never recurs, that line is a header, however it looks.
            Ok(table) if table.rows() == names.len() + 1 && is_unique(table.column(table.width() - 1)) => {
                of_table(&read(Some(true))?, names, notes)
            }
            _ => of_table(&read(None)?, names, notes),
        };
    }
    match open::source(spec, None, &plain, &mut Vec::new())? {
        Source::Array(file) => of_array(&file.tensor),
        Source::Table(table) => of_table(&table, names, notes),
        other => refuse!("it holds {}, and labels are an array, a table or a list", other.description()),
    }
}

impl Dataset {
    /// The dataset with the labels that `spec` names, if it is given.
    pub(crate) fn labelled(mut self, spec: Option<&str>, options: &ReadOptions) -> Result<Dataset, Error> {
        if let Some(spec) = spec {
            let given =
                self.read_labels(spec, options).map_err(|problem| problem.reading(format!("the labels {spec}")))?;
            self.given = Some(Arc::new(given));
        }
        Ok(self)
    }

    /// Each row's labels, if they were given or the input is svmlight and has any. Equal ones are spelled alike.
    pub fn labels(&self) -> Option<Vec<Vec<String>>> {
        if let Some(given) = &self.given {
            let several = self.has_several_labels();
            let of_row = |&row: &usize| given[row].iter().flat_map(|cell| split_labels(cell, several)).map(words::key);
            return Some(self.picked.iter().map(|row| of_row(row).collect()).collect());
        }
        let Source::Sparse(file) = &*self.source else { return None };
        let of_row = |&row: &usize| file.label(row).split_terminator(',').map(words::key).collect();
        Some(self.picked.iter().map(of_row).collect::<Vec<Vec<_>>>())
            .filter(|all| all.iter().any(|row| !row.is_empty()))
    }

    /// Reads the label of each row. The dataset must still have all the source's rows, in order.
    fn read_labels(&mut self, spec: &str, options: &ReadOptions) -> Outcome<Labels> {
        let source = Arc::clone(&self.source);
        let word = spec.to_lowercase();
        let table = if let Source::Table(table) = &*source { Some(table) } else { None };
        let files = source.folder().map(|folder| Vec::from_iter((0..folder.files.len()).map(|file| folder.name(file))));
        let names = files.clone().unwrap_or_else(|| self.row_names());
        let labels: Labels = match (&*source, table.and_then(|table| Some((table, column_named(table, spec)?)))) {
            (_, Some((table, column))) if table.modelled.contains(&column) => {
                refuse!(
                    "that column is one of the model's inputs, and so cannot be its label too; use `finetune` with it first"
                );
            }
            (_, Some((table, column))) => of_column(table, column),
            _ if is_file(spec) => of_file(spec, &names, options, &mut self.notes)?,
            _ if word == "folder" && files.is_some() => names
                .iter()
                .map(|name| Path::new(name).parent().and_then(|folder| label(&folder.to_string_lossy())))
                .collect(),
            (Source::Sparse(file), _) if word == "label" && !file.lines.is_empty() => {
                (0..names.len()).map(|row| label(file.label(row).trim_end_matches(','))).collect()
            }
            (Source::Table(table), _) => {
                refuse!("there is no such file or column; the columns are {}", listed(&table.names))
            }
            _ => refuse!("there is no such file; a folder's files also take `folder`, and svmlight `label`"),
        };
        if labels.len() != names.len() {
            let rows = counted(names.len(), if files.is_some() { "file" } else { "row" });
            refuse!(
                "it has {} for {rows}; give one for each, with NA where it is unknown",
                counted(labels.len(), "label")
            );
        }
        match labels.iter().filter(|label| label.is_none()).count() {
            0 => {}
            none if none == labels.len() => refuse!("every one of them is empty"),
            none => self.notes.push(format!("Of {} labels, {none} are unknown.", labels.len())),
        }
        Ok(source.frames().map_or(labels.clone(), |frames| frames.iter().map(|at| labels[at.0].clone()).collect()))
    }

    /// Gives each row a label; an empty one is unknown. There must be one for each row.
    pub fn set_labels(&mut self, labels: &[impl AsRef<str>]) {
        let mut given = vec![None; self.picked.iter().max().map_or(0, |last| last + 1)];
        self.picked.iter().zip(labels).for_each(|(&row, text)| given[row] = label(text.as_ref()));
        self.given = Some(Arc::new(given));
    }

    /// Whether a row can have several labels. A comma separates labels only if each piece also occurs in another cell,
    /// so `Smith, Ann` stays one label.
    pub fn has_several_labels(&self) -> bool {
        let cells =
            words::tally(self.given.iter().flat_map(|given| given.iter().flatten()).map(|cell| words::key(cell)));
        let parts = words::tally(cells.keys().flat_map(|cell| split_labels(cell, true)));
        let is_list = |cell: &String| {
            cell.contains(SEPARATOR)
                || split_labels(cell, true).nth(1).is_some() && split_labels(cell, true).all(|part| parts[part] > 1)
        };
        cells.keys().any(|cell| cell.is_empty() || is_list(cell))
    }

    /// For each row whose labels are known, a 0 or 1 for each of some classes.
    pub fn label_sets(&self, classes: &[String]) -> Option<Vec<Option<Vec<bool>>>> {
        let keys = Vec::from_iter(classes.iter().map(|name| words::key(name)));
        let set = |cell: &String| {
            let own = Vec::from_iter(split_labels(cell, true).map(words::key));
            keys.iter().map(|class| own.contains(class)).collect()
        };
        self.given.as_ref().map(|given| self.picked.iter().map(|&row| given[row].as_ref().map(set)).collect())
    }

    /// The different labels, each in its commonest spelling: first numbers in ascending order, and then words in
    /// alphabetical order.
    pub fn classes(&self) -> Result<Option<Vec<String>>, Error> {
        let Some(given) = &self.given else { return Ok(None) };
        let mut spellings = BTreeMap::<String, Vec<&str>>::new();
        let several = self.has_several_labels();
        self.picked
            .iter()
            .flat_map(|&row| &given[row])
            .flat_map(|cell| split_labels(cell, several))
            .for_each(|label| spellings.entry(words::key(label)).or_default().push(label));
        let mut classes =
            Vec::from_iter(spellings.into_values().filter_map(words::commonest).map(|(name, _)| name.to_owned()));
        let value = |name: &String| name.parse::<f64>().unwrap_or(f64::INFINITY);
        classes.sort_by(|a, b| value(a).total_cmp(&value(b)));
        let measured = classes.len() > 20 && classes.iter().map(value).any(|x| x.is_finite() && x.fract() != 0.0);
        if !(2..=MOST_CLASSES).contains(&classes.len()) || measured {
            let found = format!("the labels take {}: {}", counted(classes.len(), "value"), listed(&classes));
            return Err(Error::Argument(format!(
                "{found}; they must be from 2 to {MOST_CLASSES} classes, and no measurement"
            )));
        }
        Ok(Some(classes))
    }

    /// Each row's place among some classes, if it has a label. Any other label comes after them all.
    pub fn class_numbers(&self, classes: &[String]) -> Option<Vec<Option<usize>>> {
        let places: HashMap<String, usize> = classes.iter().map(|name| words::key(name)).zip(0..).collect();
        let respelled = Categories::new(classes);
        let place = |label: &String| {
            places.get(&words::key(label)).copied().or_else(|| respelled.find(label)).unwrap_or(classes.len())
        };
        self.given.as_ref().map(|given| self.picked.iter().map(|&row| given[row].as_ref().map(place)).collect())
    }

    /// For recordings, the rows of each one.
    pub fn recordings(&self) -> Option<Vec<Vec<usize>>> {
        let frames = self.source.frames()?;
        let mut files = BTreeMap::<usize, Vec<usize>>::new();
        self.picked.iter().enumerate().for_each(|(row, &at)| files.entry(frames[at].0).or_default().push(row));
        Some(files.into_values().collect())
    }
}

impl Schema {
    /// The schema without the modelled column that `--labels` names, and that column's part and index within it.
    /// Returns `None` if it names no modelled column of the training table, or the only one.
    pub fn without_labels(&self, spec: &str) -> Option<(Schema, (usize, usize))> {
        let mut schema = self.clone();
        let Form::Table(form) = &mut schema.form else { return None };
        let names = Vec::from_iter(form.columns.iter().map(|column| column.name.clone()));
        let by_number = || spec.trim().parse::<usize>().ok()?.checked_sub(1).filter(|&at| at < names.len());
        let at = Names::new(&names).find(spec).or_else(by_number).filter(|&at| names[at] == spec || !is_file(spec))?;
        let old = std::mem::replace(&mut form.columns[at].role, Role::Copied { reason: ROLE.into() });
        let (Role::Modelled { layer: part, .. }, 2..) = (old, self.columns()) else { return None };
        let in_part =
            |column: &&crate::schema::Column| matches!(column.role, Role::Modelled { layer, .. } if layer == part);
        let place = form.columns[..at].iter().filter(in_part).count();
        let layer = &mut schema.layers[part];
        layer.columns -= 1;
        layer.is_real().then(|| layer.scales.remove(place));
        if layer.columns == 0 {
            schema.layers.remove(part);
            for column in &mut form.columns {
                if let Role::Modelled { layer, .. } = &mut column.role {
                    *layer -= usize::from(*layer > part);
                }
            }
        }
        Some((schema, (part, place)))
    }
}
