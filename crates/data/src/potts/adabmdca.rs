//! The text of adabmDCA's `params.dat`: lines `J i j a b value` and `h i a value`, with sites from 0.
//!
//! Older versions write the letters' numbers in place of the letters.

use std::io::{self, Write};

use super::Potts;
use crate::error::{Outcome, Problem, refuse};
use crate::words::excerpt;
use crate::{Alphabet, files};

fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    files::lines(text).filter(|(_, line)| !line.trim_start().starts_with('#'))
}

pub(super) fn read(text: &str, asked: Option<Alphabet>) -> Outcome<Potts> {
    let mut sites = 0;
    let mut tokens = Vec::new();
    let mut fields = 0;
    for (_, line) in lines(text).filter(|(_, line)| line.trim_start().starts_with('h')) {
        if let [_, site, token, _] = Vec::from_iter(line.split_whitespace())[..] {
            sites = sites.max(site.parse().map_or(0, |site: u32| site as usize + 1));
            tokens.extend((tokens.len() < 256 && !tokens.contains(&token)).then_some(token));
            fields += 1;
        }
    }
    if fields == 0 || fields != sites * tokens.len() {
        refuse!(
            "it lacks a line such as `h 0 A 0.5` for each site and letter, as adabmDCA writes them at the end of its file"
        );
    }
    let are_numbers = tokens.iter().enumerate().all(|(colour, token)| token.parse() == Ok(colour));
    let alphabet = match asked {
        Some(alphabet) => alphabet,
        None if are_numbers && tokens.len() == 21 => Alphabet::Protein,
        None if are_numbers => {
            refuse!("it has numbers in place of its {} letters; give those with --alphabet", tokens.len())
        }
        None => tokens.concat().parse().map_err(Problem)?,
    };
    let colours = alphabet.letters().len();
    if colours != tokens.len() {
        refuse!("it has {} letters, and the alphabet {alphabet} has {colours}", tokens.len());
    }
    let unit = |site: &str, token: &str| {
        let colour = match token.as_bytes() {
            _ if are_numbers => token.parse().ok().filter(|&colour| colour < colours)?,
            &[letter] => usize::from(alphabet.colour(letter)?),
            _ => return None,
        };
        Some(site.parse().ok().filter(|&site: &usize| site < sites)? * colours + colour)
    };
    let mut potts = Potts::of_sequences(alphabet, sites, None)?;
    let mut cells = Vec::new();
    for (number, line) in lines(text) {
        cells.clear();
        cells.extend(line.split_whitespace());
        let mut take = || {
            match cells[..] {
                ["h", i, a, value] => potts.fields[unit(i, a)?] = value.parse().ok()?,
                ["J", i, j, a, b, value] if i != j => potts.add([unit(i, a)?, unit(j, b)?], value.parse().ok()?),
                _ => return None,
            }
            Some(())
        };
        if take().is_none() {
            refuse!("line {number} is {}; it should be `J i j a b value` or `h i a value`", excerpt(line));
        }
    }
    Ok(potts)
}

pub(super) fn write(potts: &Potts, out: &mut dyn Write) -> io::Result<()> {
    let letters = potts.letters();
    let name = |unit: usize| (unit / letters.len(), char::from(letters[unit % letters.len()]));
    for pair in potts.pairs().filter(|&pair| potts.coupling(pair) != 0.0) {
        let [(i, a), (j, b)] = pair.map(name);
        writeln!(out, "J {i} {j} {a} {b} {}", potts.coupling(pair))?;
    }
    (0..).map(name).zip(&potts.fields).try_for_each(|((i, a), field)| writeln!(out, "h {i} {a} {field}"))
}
