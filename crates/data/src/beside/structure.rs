//! A molecule's structure: the atoms of a PDB or mmCIF file, or a table of distances between sites.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use super::{numbers_meant, source_of, table_of, whole_numbers};
use crate::error::{Outcome, refuse};
use crate::words::{Names, excerpt};
use crate::{Error, ReadOptions, Schema, files, text};

/// The residues' names, each followed by its letter. Selenomethionine stands in for methionine in many crystals.
const RESIDUES: &str = "ALA A CYS C ASP D GLU E PHE F GLY G HIS H ILE I LYS K LEU L MET M MSE M ASN N PRO P GLN Q ARG R SER S \
                        THR T VAL V TRP W TYR Y DA A DC C DG G DT T A A C C G G U U";

pub struct Residue {
    /// The author's number, unless the residue has an insertion code too.
    pub number: Option<i64>,
    pub letter: u8,
    /// Its atoms other than hydrogen.
    atoms: Vec<[f64; 3]>,
}

pub struct Chain {
    pub name: String,
    pub residues: Vec<Residue>,
}

pub enum Structure {
    /// The chains of the file's first model.
    Chains(Vec<Chain>),
    /// The distance of each pair of sites that is listed, by their places and with the lower first. It is NaN if its
    /// cell is empty.
    Distances(HashMap<[usize; 2], f64>),
}

/// The fields of an atom's line, in the order of their mmCIF names in [`FIELDS`].
type Atom<'a> = [&'a str; 11];
const FIELDS: [&[&str]; 11] = [
    &["group_PDB"],
    &["pdbx_PDB_model_num"],
    &["auth_asym_id", "label_asym_id"],
    &["auth_seq_id", "label_seq_id"],
    &["pdbx_PDB_ins_code"],
    &["auth_comp_id", "label_comp_id"],
    &["auth_atom_id", "label_atom_id"],
    &["type_symbol"],
    &["Cartn_x"],
    &["Cartn_y"],
    &["Cartn_z"],
];

impl Residue {
    /// The distance between the nearest atoms of two residues, in ångströms.
    pub fn distance(&self, other: &Residue) -> f64 {
        let pairs = self.atoms.iter().flat_map(|a| other.atoms.iter().map(move |b| (a, b)));
        pairs.map(|(a, b)| (0..3).map(|axis| (a[axis] - b[axis]).powi(2)).sum()).fold(f64::INFINITY, f64::min).sqrt()
    }
}

impl Structure {
    /// Reads a structure for a model of sequences. A table's extension says that it is one.
    pub fn read(name: &str, schema: &Schema) -> Result<Structure, Error> {
        let read = || {
            if !["pdb", "ent", "pdb1", "cif", "mmcif"].contains(&files::extension(Path::new(name)).as_str()) {
                return distances(name, schema).map(Structure::Distances);
            }
            let text = text::read(Path::new(name), &ReadOptions::default(), &mut Vec::new())?;
            chains(if text.contains("_atom_site.") { cif_atoms(&text)? } else { pdb_atoms(&text) })
                .map(Structure::Chains)
        };
        read().map_err(|problem| problem.reading(name))
    }
}

fn is_atom(line: &str) -> bool {
    line.starts_with("ATOM") || line.starts_with("HETATM")
}

/// The atoms of the first model, with their lines' numbers. PDB has each field in fixed columns.
fn pdb_atoms(text: &str) -> Vec<(usize, Atom<'_>)> {
    let columns = [0..6, 0..0, 21..22, 22..26, 26..27, 17..20, 12..16, 76..78, 30..38, 38..46, 46..54];
    let lines =
        files::lines(text).take_while(|(_, line)| !line.starts_with("ENDMDL")).filter(|(_, line)| is_atom(line));
    lines.map(|(number, line)| (number, columns.clone().map(|place| line.get(place).unwrap_or("").trim()))).collect()
}

/// mmCIF names the fields, and then has a line for each atom.
fn cif_atoms(text: &str) -> Outcome<Vec<(usize, Atom<'_>)>> {
    let mut names = Vec::new();
    let mut atoms = Vec::new();
    for (number, line) in files::lines(text).skip_while(|(_, line)| !line.trim_start().starts_with("_atom_site.")) {
        if let Some(name) = line.trim().strip_prefix("_atom_site.") {
            names.push(name);
            continue;
        } else if ["#", "_", "loop_", "data_"].iter().any(|end| line.trim_start().starts_with(end)) {
            break;
        }
        let cells = Vec::from_iter(line.split_whitespace());
        if cells.len() != names.len() {
            refuse!(
                "line {number} has {} values for an atom's {} fields; save or copy it again",
                cells.len(),
                names.len()
            );
        }
        let cell = |wanted: &&str| Some(cells[names.iter().position(|name| name.eq_ignore_ascii_case(wanted))?]);
        let field = |choices: &[&str]| choices.iter().filter_map(cell).find(|cell| !matches!(*cell, "?" | "."));
        atoms.push((number, FIELDS.map(|choices| field(choices).unwrap_or("").trim_matches('"'))));
    }
    Ok(atoms)
}

fn chains(atoms: Vec<(usize, Atom)>) -> Outcome<Vec<Chain>> {
    let words = Vec::from_iter(RESIDUES.split_whitespace());
    let letters =
        HashMap::<_, _>::from_iter(words.as_chunks().0.iter().map(|[name, letter]| (*name, letter.as_bytes()[0])));
    let mut chains: BTreeMap<&str, Vec<Residue>> = BTreeMap::new();
    let mut last = None;
    for &(line, [group, model, chain, number, insertion, residue, atom, element, x, y, z]) in &atoms {
        let letter = letters.get(residue.to_ascii_uppercase().as_str()).copied();
        let element = if element.is_empty() { atom.trim_start_matches(char::is_numeric) } else { element };
        let is_ligand = group == "HETATM" && !residue.eq_ignore_ascii_case("MSE");
        if model != atoms[0].1[1] || is_ligand || element.starts_with(['H', 'D']) {
            continue;
        }
        let place = [x, y, z].map(|cell| cell.parse().ok().filter(|own: &f64| own.is_finite()));
        let (Ok(own_number), [Some(x), Some(y), Some(z)]) = (number.parse(), place) else {
            refuse!("line {line} lacks the residue number or the coordinates of its atom {}", excerpt(atom));
        };
        let residues = chains.entry(chain).or_default();
        if last.replace((chain, number, insertion)) != Some((chain, number, insertion)) {
            let number = insertion.is_empty().then_some(own_number);
            residues.push(Residue { number, letter: letter.unwrap_or(b'?'), atoms: Vec::new() });
        }
        residues.last_mut().into_iter().for_each(|residue| residue.atoms.push([x, y, z]));
    }
    if chains.is_empty() {
        refuse!("it has no atoms of a protein or a nucleic acid; give a PDB or mmCIF file, or a table i,j,angstrom");
    }
    Ok(chains.into_iter().map(|(name, residues)| Chain { name: name.to_owned(), residues }).collect())
}

fn distances(name: &str, schema: &Schema) -> Outcome<HashMap<[usize; 2], f64>> {
    let table = table_of(name, source_of(name)?)?;
    let names = Names::new(&table.names);
    let [i, j, angstrom] = match ["i", "j", "angstrom"].map(|name| names.find(name)) {
        [Some(i), Some(j), Some(angstrom)] => [i, j, angstrom],
        _ if table.width() == 3 => [0, 1, 2],
        _ => refuse!("a structure is a .pdb or .cif file, or a table with the three columns i, j and angstrom"),
    };
    let ends = [whole_numbers(&table, i)?, whole_numbers(&table, j)?];
    let numbers = numbers_meant(schema, &ends.concat())?;
    if ends.concat().contains(&0) && !numbers.contains(&0) {
        refuse!("it has a site 0, but sites are {}; number them alike, or pass --offset", schema.numbering());
    }
    let places = HashMap::<_, _>::from_iter(numbers.into_iter().zip(0..));
    let mut distances = HashMap::new();
    for (row, &distance) in table.numbers(angstrom)?.iter().enumerate() {
        if let [Some(&i), Some(&j)] = ends.each_ref().map(|end| places.get(&end[row])) {
            let least: &mut f64 = distances.entry([usize::min(i, j), usize::max(i, j)]).or_insert(f64::NAN);
            *least = least.min(distance);
        }
    }
    if distances.values().all(|distance| distance.is_nan()) {
        refuse!(
            "none of its pairs with a distance is among the sites, which are {}; pass --offset or --numbering",
            schema.numbering()
        );
    }
    Ok(distances)
}
