//! What a model has learned, as lists and as drawings.

mod contacts;
mod couplings;
mod inputs;
mod mutations;
mod numbering;
mod output;
mod structure;
mod weights;

pub use contacts::Contact;
pub use mutations::{Assay, VariantScore};
pub use structure::Precision;
pub use weights::{UnitWeights, Weight};

use crate::{Data, Error, ErrorKind, Kind, Model, Observer, ReadOptions, Result};
use harmonium_core::base::isa;
use harmonium_core::machine::Machine;
use harmonium_data::beside::{read_assay, read_variants};
use harmonium_report::Block;
use serde::Serialize;

/// What to show of a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum View {
    /// Each unit's weights: topics, filters, logos or strongest columns, as suits the data
    #[cfg_attr(feature = "clap", value(aliases = ["topics", "filters", "logos"]))]
    Weights,
    /// The pairs of sites that are most strongly coupled
    Contacts,
    /// The scores of the given variants, or else of every single change to the wild type
    Mutations,
}

/// Options of an inspection. `None` takes the default.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[non_exhaustive]
pub struct InspectOptions {
    /// What to show [default: what suits the model and the other options]
    #[cfg_attr(feature = "clap", arg(long, value_name = "VIEW", ignore_case = true))]
    pub show: Option<View>,
    /// How many weights to list for each unit, or how many contacts [default: 10, or as many as there are sites]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub top: Option<usize>,
    /// Of several inputs, the one whose weights are shown [default: the first with words or pictures]
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME"))]
    pub input: Option<String>,
    /// Score a variant such as A23G:K40R; may be repeated
    #[cfg_attr(feature = "clap", arg(long = "variant", value_name = "VARIANT"))]
    pub variants: Vec<String>,
    /// The aligned letters that variants change, or a file with them [default: the first training sequence]
    #[cfg_attr(feature = "clap", arg(long, value_name = "LETTERS|FILE", allow_hyphen_values = true))]
    pub wild_type: Option<String>,
    /// The column of --variants with measurements, for Spearman's correlation with the scores
    #[cfg_attr(feature = "clap", arg(long, value_name = "COLUMN"))]
    pub assay: Option<String>,
    /// Each variant's measurement, or NaN, as [`InspectOptions::read_variants`] finds them for an `assay`
    #[cfg_attr(feature = "clap", arg(skip))]
    pub measured: Vec<f64>,
    /// A PDB or mmCIF file, or a table i,j,angstrom, to check the contacts against
    #[cfg_attr(feature = "clap", arg(long, value_name = "FILE"))]
    pub structure: Option<String>,
    /// Add this to every site's number
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", allow_negative_numbers = true))]
    pub offset: Option<i32>,
    /// A file with your own number for each site, or `columns` for those of the alignment
    #[cfg_attr(feature = "clap", arg(long, value_name = "FILE"))]
    pub numbering: Option<String>,
    /// Seed of all random numbers
    #[cfg_attr(feature = "clap", arg(skip))]
    pub seed: u64,
}

impl InspectOptions {
    /// Adds the variants in a file: one a line, or a table's column, with their measurements if `assay` is set. The
    /// observer hears of any lines that are skipped.
    pub fn read_variants(&mut self, name: &str, reading: &ReadOptions, observer: &dyn Observer) -> Result<()> {
        let mut notes = Vec::new();
        if let Some(assay) = &self.assay {
            self.measured.resize(self.variants.len(), f64::NAN);
            for (variant, measured) in read_assay(name, assay, reading, &mut notes)? {
                self.variants.push(variant);
                self.measured.push(measured);
            }
        } else {
            self.variants.extend(read_variants(name, reading, &mut notes)?);
        }
        notes.iter().for_each(|note| observer.note(note));
        Ok(())
    }
}

/// One view of a model, to display, serialise or [write](Inspection::write). Only that view's list has entries.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Inspection {
    /// Which view it is.
    pub view: View,
    /// How to read it, with the numbering of any sites and the sign of any scores.
    pub explanation: String,
    /// The units, those with the longest weight vectors first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub units: Vec<UnitWeights>,
    /// The contacts, best first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub contacts: Vec<Contact>,
    /// The variants, in the order given; in a scan, by site.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub variants: Vec<VariantScore>,
    /// With a structure, how many of the best contacts touch in it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub precision: Vec<Precision>,
    /// With an assay, how well the scores rank it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assay: Option<Assay>,
    #[serde(skip)]
    title: &'static str,
    /// The drawing that a page shows in place of the list.
    #[serde(skip)]
    drawn: Option<Block>,
}

impl Inspection {
    fn new(view: View, title: &'static str, explanation: String, drawn: Option<Block>) -> Inspection {
        Inspection {
            view,
            explanation,
            units: Vec::new(),
            contacts: Vec::new(),
            variants: Vec::new(),
            precision: Vec::new(),
            assay: None,
            title,
            drawn,
        }
    }
}

impl Model {
    /// Shows the model's weights, its contacts or the scores of mutations.
    ///
    /// The contacts of an RBM depend on how much its hidden units vary. That is measured on `data` if it is given, and
    /// otherwise on samples.
    pub fn inspect(
        &self,
        data: Option<&Data>,
        options: &InspectOptions,
        observer: &dyn Observer,
    ) -> Result<Inspection> {
        let mutating = !options.variants.is_empty() || options.wild_type.is_some() || options.assay.is_some();
        let sequences = self.schema.kind() == Kind::Sequences;
        let view = options.show.unwrap_or(match () {
            _ if mutating => View::Mutations,
            _ if options.structure.is_some() => View::Contacts,
            _ if sequences && (data.is_some() || self.fitted.shallow().is_some_and(Machine::is_lateral)) => {
                View::Contacts
            }
            _ => View::Weights,
        });
        let refuse = |kind: ErrorKind, message: &str| Err(Error::new(kind, message));
        match view {
            _ if options.top == Some(0) => refuse(ErrorKind::Options, "--top must be at least 1"),
            View::Contacts | View::Mutations if !sequences => {
                refuse(ErrorKind::Input, "contacts and mutations need a model of aligned sequences; try --show weights")
            }
            View::Contacts | View::Mutations if self.fitted.shallow().is_none() => refuse(
                ErrorKind::Input,
                "contacts and mutations need a model whose hidden units can be summed out, such as an RBM",
            ),
            View::Weights | View::Contacts if mutating => {
                refuse(ErrorKind::Options, "variants, --assay and --wild-type are only for --show mutations")
            }
            View::Weights | View::Mutations if data.is_some() => {
                refuse(ErrorKind::Options, "--data is only for --show contacts")
            }
            View::Weights | View::Mutations if options.structure.is_some() => {
                refuse(ErrorKind::Options, "--structure is only for --show contacts")
            }
            _ if !sequences && (options.offset.is_some() || options.numbering.is_some()) => {
                refuse(ErrorKind::Options, "--offset and --numbering are only for a model of aligned sequences")
            }
            View::Mutations if options.top.is_some() => {
                refuse(ErrorKind::Options, "--top is only for weights and contacts; every variant is listed")
            }
            View::Weights => self.renumbered(options)?.weights_on(
                options.input.as_deref(),
                (usize::MAX, options.top.unwrap_or(10)),
                isa()?,
            ),
            View::Contacts => {
                let rows = data.map(|data| self.rows_of(data)).transpose()?;
                self.renumbered(options)?.inspect_contacts(rows, options, observer)
            }
            View::Mutations => self.renumbered(options)?.inspect_mutations(options, observer),
        }
    }

    /// The letter of each colour of a model of sequences.
    pub(crate) fn letters(&self) -> Vec<char> {
        self.schema.colour_names(0, 0).concat().chars().collect()
    }
}
