//! Columns that name people. A model would store their values as categories, so they are left out unless asked for.

use std::collections::HashSet;

use super::headings::{Heading, is_listed};
use crate::number::Survey;

/// Headings that can only mean a person's name or home.
const PERSONAL: &str = "surname forename firstname lastname fullname nickname username fname lname vorname nachname \
    familienname prénom prenom apellido apellidos cognome sobrenome achternaam voornaam ssn passport";
/// The word `name` in several languages, and the words that may stand beside it in the heading of people's names.
const NAME: &str = "name names nom nombre nome naam namn navn";
const NAME_PARTS: &str = "first last middle full given family maiden nick display legal real preferred your of the and \
    complet completo famille de 1 2";
const ROLES: &str = "actor adviser advisor agent applicant assignee author borrower buyer candidate child client \
    clinician coach contact customer director doctor donor driver employee father guest holder manager member mother \
    nurse officer operator owner parent participant passenger patient people person physician player pupil recipient \
    rep representative respondent reviewer salesperson seller sender spouse staff student subject supervisor surgeon \
    teacher technician tenant user worker by kunde mitarbeiter arzt cliente paciente empleado employé klant";
/// Headings of things that are named as people are, or after them.
const THINGS: &str = "airport album book brand breed category city club college context country county course \
    department district film hospital hotel item job location make model movie neighborhood neighbourhood occupation \
    park place product province region school shop song species state station store team title town type university";
const TELEPHONE: &str = "phone telephone tel mobile cell cellphone fax phonenumber phoneno msisdn whatsapp telefon \
    telefono teléfono téléphone handy contact";
/// Titles and given names that are common in some country, by which names are known under any heading.
const GIVEN_NAMES: &str = "mr mrs ms miss dr prof adam ahmed alan alex alexander ali alice amanda amy ana andrea andrew \
    ann anna anne anthony antonio ashley barbara ben betty bob brian carlos carol charles chris christopher daniel david \
    deborah donald donna elena elizabeth emily emma eric eva fatima francesco frank george giulia hans helen henry ivan \
    jack jacob james jan jane jason jean jeffrey jennifer jessica joe john jonathan jose josé joseph joshua juan julia \
    karen kate kenneth kevin kimberly laura linda lisa luca lucas lucy luis margaret maria marie mark martin mary matthew \
    melissa michael michelle mohamed mohammed muhammad nancy nicholas nicole olga oliver olivia omar patricia paul pedro \
    peter pierre priya rachel rahul rebecca richard robert ryan sam samuel sandra sara sarah scott sofia sophie stephanie \
    stephen steven susan thomas tim timothy tom wei william yuki";
/// How many different values are looked at.
const SAMPLE: usize = 200;

fn has_email_address(cell: &str) -> bool {
    let is_address = |word: &str| {
        let Some((user, host)) = word.split_once('@') else { return false };
        let is_domain = |(name, top): (&str, &str)| !name.is_empty() && top.starts_with(char::is_alphabetic);
        !user.is_empty() && host.rsplit_once('.').is_some_and(is_domain)
    };
    cell.split_whitespace().any(is_address)
}

fn could_be_telephone_number(cell: &str) -> bool {
    let number = cell.split(['x', 'e']).next().unwrap_or(cell);
    (7..=15).contains(&number.matches(char::is_numeric).count())
        && number.chars().all(|c| c.is_ascii_digit() || " +-()./".contains(c))
}

/// Whether a cell is written as only telephone numbers are: `+44 20 7946 0000`, `(202) 555-0100` or `202-555-0100`.
fn is_telephone_number(cell: &str) -> bool {
    let groups = Vec::from_iter(cell.split(|c: char| !c.is_ascii_digit()).map(str::len).filter(|&length| length > 0));
    let digits: usize = groups.iter().sum();
    let is_international = cell.starts_with('+') && !cell.contains('.') && digits > 9;
    let has_trunk_zero = cell.trim_start_matches('(').starts_with('0') && !cell.starts_with("0.") && groups.len() > 1;
    could_be_telephone_number(cell) && (is_international || groups == [3, 3, 4] || has_trunk_zero && digits > 8)
}

/// The words of a cell, if it is written as a name is: `Ann`, `Ann-Marie van Berg` or `Berg, A.`
fn name_words(cell: &str) -> Option<Vec<&str>> {
    let words = Vec::from_iter(cell.split([' ', ',', '.', '-']).filter(|word| !word.is_empty()));
    let is_capital = |word: &&str| word.starts_with(|c: char| c.is_alphabetic() && !c.is_lowercase());
    let are_letters = words.iter().all(|word| word.chars().all(|c| c.is_alphabetic() || "'’".contains(c)));
    (words.len() <= 5 && are_letters && is_capital(words.first()?) && is_capital(words.last()?)).then_some(words)
}

fn has_given_name(cell: &str) -> bool {
    let is_given = |word: &&str| is_listed(&word.to_lowercase(), GIVEN_NAMES);
    name_words(cell)
        .is_some_and(|words| words.iter().take(1).chain(words.last().filter(|_| cell.contains(','))).any(is_given))
}

/// Whether nearly all values are written like full names, and their last words vary as surnames do.
pub(super) fn could_be_full_names(heading: &Heading, distinct: &[(&str, usize)]) -> bool {
    let values = &distinct[..distinct.len().min(SAMPLE)];
    let names =
        Vec::from_iter(values.iter().filter_map(|(value, _)| name_words(value)).filter(|words| words.len() > 1));
    let endings = HashSet::<&str>::from_iter(names.iter().flat_map(|words| words.last().copied()));
    !heading.has_any(THINGS) && 10 * names.len() > 9 * values.len() && 3 * endings.len() > names.len()
}

/// Whether a column of numbers is one of telephone or identity numbers.
pub(super) fn numbers_name_people(heading: &Heading, survey: &Survey) -> bool {
    survey.whole && survey.within(1e6, 1e15) && (heading.has_any(PERSONAL) || names_telephone(heading))
}

/// Whether the heading is `phone` or `home_tel_no`, and not `mobile_revenue` or `cell_count`.
fn names_telephone(heading: &Heading) -> bool {
    let mut words = heading.words.iter().filter(|word| !is_listed(word, "number num no nr 1 2"));
    words.next_back().is_some_and(|word| is_listed(word, TELEPHONE))
}

/// Whether a column with these different values holds names, addresses or telephone numbers.
pub(super) fn words_name_people(heading: &Heading, distinct: &[(&str, usize)]) -> bool {
    let values = Vec::from_iter(distinct.iter().take(SAMPLE).map(|(value, _)| *value));
    let share = |test: &dyn Fn(&str) -> bool| {
        values.iter().filter(|value| test(value)).count() as f64 / values.len().max(1) as f64
    };
    let are_words = share(&|value| value.contains(char::is_alphabetic) && crate::words::truth(value).is_none()) > 0.5;
    let are_names = share(&|value| name_words(value).is_some()) > 0.5;
    let are_full_names = share(&|value| name_words(value).is_some_and(|words| words.len() > 1)) > 0.5;
    let are_many = values.len() > 10;

    let is_name = |word: &str| is_listed(word, NAME);
    let is_role = |word: &str| is_listed(word, ROLES);
    let is_compound = |word: &String| word.strip_suffix("name").is_some_and(is_role);
    let only_name_words =
        heading.words.iter().all(|word| is_name(word) || is_role(word) || is_listed(word, NAME_PARTS));
    let says_name = heading.has_any(NAME) && only_name_words;
    let says_person =
        heading.has_any(PERSONAL) || heading.words.iter().any(is_compound) || says_name && heading.words.len() > 1;
    let says_role = heading.words.last().is_some_and(|word| is_role(word));

    share(&has_email_address) > 0.3
        || share(&is_telephone_number) > 0.5
        || (names_telephone(heading) || says_person) && share(&could_be_telephone_number) > 0.5
        || says_person && are_words
        // A column called `name` with only a few different plain words more likely holds kinds of things, such as
        // species.
        || says_name && are_words && (are_names || are_many)
        || says_role && (are_full_names && values.len() > 4 || are_names && are_many)
        || heading.has_any("address") && share(&|value| value.contains(' ') && value.contains(char::is_numeric)) > 0.5
        || values.len() > 30 && could_be_full_names(heading, distinct)
        || !heading.has_any(THINGS) && are_names && values.iter().filter(|value| has_given_name(value)).count() > 1 && share(&has_given_name) > 0.25
}
