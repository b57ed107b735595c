//! A list of (user, item, rating) as sparse rows of users by items, in which what is absent is unknown.

use std::collections::{BTreeMap, HashMap};

use harmonium_core::rows::{Part, Rows};
use harmonium_core::units::Units;

use super::listed;
use crate::error::{Outcome, refuse};
use crate::formats::RatingList;
use crate::schema::{Form, Layer, RatingsForm, Scale};
use crate::table::Table;
use crate::words::{self, Categories, Names, counted};
use crate::{ReadOptions, Schema, VisibleUnits};

const FIELDS: [&str; 3] = ["user", "item", "rating"];
/// How the names of the user, item and rating columns usually begin.
const STEMS: [&[&str]; 3] = [
    &["user", "customer", "reviewer"],
    &["item", "movie", "film", "product", "book", "song"],
    &["rating", "score", "stars"],
];

/// Numbers some names in order of appearance, giving one number to all spellings of a name.
#[derive(Default)]
struct Numbering<'a> {
    names: Vec<String>,
    spellings: HashMap<&'a str, usize>,
    keys: HashMap<String, usize>,
}

impl<'a> Numbering<'a> {
    fn number(&mut self, cell: &'a str) -> usize {
        let name = words::bare(cell);
        *self.spellings.entry(name).or_insert_with(|| {
            *self.keys.entry(words::key(name)).or_insert_with(|| {
                self.names.push(name.to_owned());
                self.names.len() - 1
            })
        })
    }
}

/// The distinct values of a column, and which of them each line has.
fn distinct(table: &Table, column: usize, notes: &mut Vec<String>) -> Outcome<(Vec<String>, Vec<usize>)> {
    if let Some(row) = table.column(column).position(|cell| cell.trim().is_empty()) {
        refuse!("{}; every rating needs a user and an item", table.cite(row, column));
    }
    let mut register = Numbering::default();
    let of_line = table.column(column).map(|cell| register.number(cell)).collect();
    if let merged @ 1.. = register.spellings.len() - register.names.len() {
        let name = &table.names[column];
        let merged = counted(merged, "name");
        notes.push(format!("Column `{name}` has {merged} taken for another's, up to case or spaces."));
    }
    Ok((register.names, of_line))
}

/// Whether a header such as `userId,movieId,rating,timestamp` leaves no doubt, and no option speaks against it.
pub(super) fn is_evident(table: &Table, options: &ReadOptions) -> bool {
    let names = Names::new(&table.names);
    let named = |stem: &&str| names.find(stem).or_else(|| names.find(&format!("{stem} id"))).is_some();
    let for_table = !options.column.is_empty()
        || options.visible_units.is_some_and(|units| units != VisibleUnits::Gaussian)
        || options.weight_column().or(options.group.as_deref()).is_some();
    !for_table && table.width() <= 4 && STEMS.iter().all(|stems| stems.iter().any(named))
}

/// Finds the three columns by name, or else takes the first three.
pub(super) fn list(table: Table, form: Option<&RatingsForm>, notes: &mut Vec<String>) -> Outcome<RatingList> {
    if table.width() < 3 {
        refuse!("it has {}, and a list of ratings needs user, item and rating", counted(table.width(), "column"));
    }
    let names = Names::new(&table.names);
    let by_name = |field: usize| {
        let begins = |name: &String| STEMS[field].iter().any(|stem| name.to_lowercase().starts_with(stem));
        form.and_then(|form| names.find(&form.fields[field])).or_else(|| table.names.iter().position(begins))
    };
    let fields = match [0, 1, 2].map(by_name) {
        [Some(user), Some(item), Some(rating)] => [user, item, rating],
        _ => [0, 1, 2],
    };
    let [user, item, rating] = fields.map(|column| &table.names[column]);
    notes.push(format!("Users are read from column `{user}`, items from `{item}` and ratings from `{rating}`."));
    let (users, user_of) = distinct(&table, fields[0], notes)?;
    Ok(RatingList { table, fields, users, user_of })
}

pub(super) fn infer(list: &RatingList, options: &ReadOptions, notes: &mut Vec<String>) -> Outcome<Schema> {
    let (items, _) = distinct(&list.table, list.fields[1], notes)?;
    let ratings = list.table.numbers(list.fields[2])?;
    // Most items have too few ratings to estimate their own mean and standard deviation.
    let overall = Scale { whole: false, ..Scale::fit(ratings.iter().copied()) };
    if overall.range.is_none() {
        refuse!("column `{}` holds no ratings; fill it in", list.table.names[list.fields[2]]);
    }
    let scales = vec![overall; items.len()];
    let name = |field: usize| match list.table.header {
        Some(_) => list.table.names[list.fields[field]].clone(),
        None => FIELDS[field].to_owned(),
    };
    let form = Form::Ratings(RatingsForm { fields: [0, 1, 2].map(name), items, na_values: options.missing_words() });
    Ok(Schema { form, layers: vec![Layer::gaussian(scales)] })
}

pub(super) fn encode(list: &RatingList, schema: &Schema, form: &RatingsForm, notes: &mut Vec<String>) -> Outcome<Rows> {
    let items = Categories::new(&form.items);
    let ratings = list.table.numbers(list.fields[2])?;
    let mut of_users = vec![BTreeMap::new(); list.users.len()];
    let mut unknown = 0;
    let mut repeated = 0;
    let lines = list.user_of.iter().zip(list.table.column(list.fields[1])).zip(ratings.iter());
    for ((user, item), &rating) in lines.filter(|(_, rating)| !rating.is_nan()) {
        let Some(column) = items.find(item) else {
            unknown += 1;
            continue;
        };
        let cell = schema.layers[0].scales[column].standardise(rating);
        repeated += usize::from(of_users[*user].insert(column as u32, cell).is_some());
    }
    if unknown == list.user_of.len() {
        refuse!("none of its items is known to the model, whose items are {}", words::listed(&form.items));
    }
    if unknown > 0 {
        notes.push(format!("Left out {} of items that the model does not know.", counted(unknown, "rating")));
    }
    if repeated > 0 {
        notes
            .push(format!("Where a user rated an item again ({}), the last rating counts.", counted(repeated, "time")));
    }
    Ok(Rows::new(vec![Part { units: Units::Gaussian, columns: form.items.len(), cells: listed(of_users) }]))
}
