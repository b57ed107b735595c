//! What a model remembers of its training file.

mod cells;
mod fillers;
mod fixed;
mod frames;
mod honours;
mod inputs;
mod pixels;
mod scale;
mod sites;
mod validate;
mod whitening;

use harmonium_core::rows::{Modality, Rows};
use harmonium_core::units::Units;
use serde::{Deserialize, Serialize};

pub(crate) use cells::{Labels, Slot, as_padded};
pub(crate) use fillers::Filler;
pub use fixed::Fixed;
pub(crate) use inputs::{InputForm, SeveralForm};
pub(crate) use scale::{Scale, Sort};
pub(crate) use sites::changes_in;
pub(crate) use whitening::Whitening;

use crate::Alphabet;
use crate::words::numbered;

/// The usual share of equal sites from which two sequences are relatives.
pub(crate) const IDENTITY: f64 = 0.8;

/// How the user's values become rows, and back.
///
/// A schema that was deserialised must pass [`Schema::validate`] before any other use.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    pub(crate) form: Form,
    pub(crate) layers: Vec<Layer>,
}

/// The sort of data that a schema describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// Rows with a height and a width.
    Pictures,
    /// Flat rows of numbers.
    Array,
    /// Columns that each have a name and a kind.
    Table,
    /// Users by items, mostly missing.
    Ratings,
    /// Bags of words.
    Documents,
    /// Aligned sequences.
    Sequences,
    /// Named inputs, each of one of the other sorts.
    Several,
}

/// One visible layer, and so one part of the rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Layer {
    pub units: Units,
    pub columns: usize,
    /// The scale of each column, if the layer holds real values.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scales: Vec<Scale>,
    /// The whitening that is applied after the scales, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub whitening: Option<Whitening>,
}

impl Layer {
    pub fn new(units: Units, columns: usize) -> Layer {
        Layer { units, columns, scales: Vec::new(), whitening: None }
    }

    pub fn gaussian(scales: Vec<Scale>) -> Layer {
        Layer { units: Units::Gaussian, columns: scales.len(), scales, whitening: None }
    }

    pub fn is_real(&self) -> bool {
        matches!(self.units, Units::Gaussian | Units::Relu | Units::Drelu)
    }

    pub fn is_two_valued(&self) -> bool {
        matches!(self.units, Units::Binary | Units::Spin)
    }
}

/// What the columns mean to the user. Only a table, or several inputs, have more than one layer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Form {
    Array(ArrayForm),
    Table(TableForm),
    Ratings(RatingsForm),
    Documents(DocumentsForm),
    Sequences(SequencesForm),
    Several(SeveralForm),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ArrayForm {
    /// The shape of one row.
    pub shape: Vec<usize>,
    /// Whether the training values were grey levels from 0 to 255.
    pub grey: bool,
    pub framing: Framing,
    /// Whether its numbers are for ordered units.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub coded: bool,
}

/// How picture files are brought to the shape of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Framing {
    /// The pictures must already have that shape.
    Whole,
    Scaled,
    Patches,
    /// The pictures are replaced by features of their colours and gradients.
    Features,
}

impl Framing {
    /// The number of features that stand for a picture.
    pub const FEATURE_COUNT: usize = 240;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TableForm {
    /// Whether the names came from a header. Otherwise they are numbers, and columns are matched by position.
    pub named: bool,
    /// Every column of the training file, in order. The columns of a layer keep this order.
    pub columns: Vec<Column>,
    /// Whether its numbers are for ordered units.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub coded: bool,
    /// The words that `--na-values` named in training.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub na_values: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Column {
    pub name: String,
    #[serde(flatten)]
    pub role: Role,
    /// Whether its categories are strings although they look like numbers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub strings: bool,
    /// Its categories that had spaces around them, which samples get too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub padded: Vec<String>,
    /// What samples hold there, if it is not modelled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub filler: Option<Filler>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "lowercase")]
pub(crate) enum Role {
    Modelled {
        layer: usize,
        /// The words for off and on, or for each colour but the spare last one. Empty for numbers.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        labels: Vec<String>,
    },
    Copied {
        reason: String,
    },
    Weight,
    Group,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RatingsForm {
    /// The names of the user, item and rating columns.
    pub fields: [String; 3],
    pub items: Vec<String>,
    /// The words that `--na-values` named in training.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub na_values: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct DocumentsForm {
    /// The word of each column. It is empty if the words are known only by number.
    pub vocabulary: Vec<String>,
    /// The index of the first word in svmlight files: 0 or 1.
    pub first_index: usize,
    /// Whether the training data showed its first index for certain, so that a later file with another one can be
    /// renumbered.
    #[serde(default)]
    pub first_index_known: bool,
    pub log_counts: bool,
    /// The column of the training table that held the documents.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text_column: Option<String>,
    #[serde(default, skip_serializing_if = "Reading::is_words")]
    pub reading: Reading,
}

impl DocumentsForm {
    /// Bags of words that are known only by their numbers from 1.
    pub fn numbered() -> DocumentsForm {
        DocumentsForm {
            vocabulary: Vec::new(),
            first_index: 1,
            first_index_known: true,
            log_counts: false,
            text_column: None,
            reading: Reading::Words,
        }
    }
}

/// How a text is cut into tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Reading {
    #[default]
    Words,
    /// A list, whose entries may have digits and spaces.
    Tags,
    /// Words in their order.
    Sentence,
}

impl Reading {
    fn is_words(&self) -> bool {
        *self == Reading::Words
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SequencesForm {
    pub alphabet: Alphabet,
    pub identity: f64,
    pub weighted: bool,
    pub reference: Option<Reference>,
    /// The numbers that the user has given the sites for the moment, and a phrase for them.
    #[serde(skip)]
    pub own_numbers: Option<(Vec<usize>, String)>,
}

/// The first sequence of the training alignment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Reference {
    pub name: String,
    /// The sequence's letter at each site.
    pub letters: String,
    /// The sequence's residue number at each site. It is empty if the sequence has a gap, and sites are then numbered
    /// by column.
    pub numbers: Vec<usize>,
}

impl Schema {
    /// The schema of a model that came without data: unnamed, unscaled columns.
    ///
    /// Counts are documents without a vocabulary, and 21 colours are the protein alphabet `-ACDEFGHIKLMNPQRSTVWY`.
    pub fn plain(units: Units, columns: usize) -> Schema {
        let mut layer = Layer::new(units, columns);
        if layer.is_real() {
            layer.scales = vec![Scale::IDENTITY; columns];
        }
        let form = match units {
            Units::Counts => Form::Documents(DocumentsForm::numbered()),
            Units::Categorical(21) => return Schema::of_sequences(Alphabet::Protein, columns, None),
            _ => Form::Array(ArrayForm { shape: vec![columns], grey: false, framing: Framing::Whole, coded: false }),
        };
        Schema { form, layers: vec![layer] }
    }

    /// The same for aligned sequences.
    pub(crate) fn of_sequences(alphabet: Alphabet, sites: usize, reference: Option<Reference>) -> Schema {
        let form = SequencesForm { alphabet, identity: IDENTITY, weighted: true, reference, own_numbers: None };
        let layer = Layer::new(Units::Categorical(alphabet.letters().len() as u16), sites);
        Schema { form: Form::Sequences(form), layers: vec![layer] }
    }

    /// The colour of an alignment's gap, if its alphabet has one.
    #[doc(hidden)]
    pub fn gap(&self) -> Option<usize> {
        self.alphabet()?.colour(b'-').map(usize::from)
    }

    /// The units and the number of columns of each part.
    pub fn layers(&self) -> Vec<(Units, usize)> {
        self.layers.iter().map(|layer| (layer.units, layer.columns)).collect()
    }

    /// The number of modelled columns in all parts.
    pub fn columns(&self) -> usize {
        self.layers.iter().map(|layer| layer.columns).sum()
    }

    /// The sort of data. A flat [`Kind::Array`] may still have a [`Schema::picture_shape`].
    pub fn kind(&self) -> Kind {
        match &self.form {
            Form::Array(array) if array.shape.len() > 1 && self.picture_shape().is_some() => Kind::Pictures,
            Form::Array(_) => Kind::Array,
            Form::Table(_) => Kind::Table,
            Form::Ratings(_) => Kind::Ratings,
            Form::Documents(_) => Kind::Documents,
            Form::Sequences(_) => Kind::Sequences,
            Form::Several(_) => Kind::Several,
        }
    }

    /// The name of each column of a part: its header, item, word or site number, or else its number from 1.
    pub fn column_names(&self, part: usize) -> Vec<String> {
        let header = self.header();
        self.slots().iter().zip(header).filter(|(slot, _)| slot.part == part).map(|(_, name)| name).collect()
    }

    /// The names of all modelled columns, in the user's order.
    pub fn header(&self) -> Vec<String> {
        match &self.form {
            Form::Table(table) => {
                let modelled = table.columns.iter().filter(|column| matches!(column.role, Role::Modelled { .. }));
                modelled.map(|column| column.name.clone()).collect()
            }
            Form::Ratings(ratings) => ratings.items.clone(),
            Form::Documents(documents) if !documents.vocabulary.is_empty() => documents.vocabulary.clone(),
            Form::Documents(documents) => {
                (documents.first_index..).take(self.columns()).map(|i| i.to_string()).collect()
            }
            Form::Sequences(_) => self.site_numbers().iter().map(usize::to_string).collect(),
            Form::Array(_) => numbered(self.columns()),
            Form::Several(_) => {
                let named = |(input, own): (Modality, Schema)| {
                    own.header().into_iter().map(move |column| format!("{}.{column}", input.name))
                };
                self.inputs().into_iter().flat_map(named).collect()
            }
        }
    }

    /// The names of all the training table's columns, if it had a header.
    pub fn table_names(&self) -> Vec<String> {
        match &self.form {
            Form::Table(table) if table.named => table.columns.iter().map(|column| column.name.clone()).collect(),
            _ => Vec::new(),
        }
    }

    /// The words that meant "missing" in the training table, if the user named any.
    pub(crate) fn missing_words(&self) -> &[String] {
        match &self.form {
            Form::Table(TableForm { na_values, .. }) | Form::Ratings(RatingsForm { na_values, .. }) => na_values,
            _ => &[],
        }
    }

    /// The word of each column, if the documents' words are known.
    pub fn vocabulary(&self) -> Option<&[String]> {
        match &self.form {
            Form::Documents(documents) if !documents.vocabulary.is_empty() => Some(&documents.vocabulary),
            _ => None,
        }
    }

    /// The colour of a part that stands for categories not seen in training. Samples and fills must avoid it.
    pub fn unseen_colour(&self, part: usize) -> Option<u16> {
        let own = self.forms().into_iter().find(|(_, parts)| parts.contains(&part))?.0;
        match (own, self.layers[part].units) {
            (Form::Table(_), Units::Categorical(colours)) => Some(colours - 1),
            _ => None,
        }
    }

    /// The mean and the standard deviation of each column of a real part: a cell is (value − mean) / sd.
    pub fn scaling(&self, part: usize) -> Option<(Vec<f64>, Vec<f64>)> {
        let layer = &self.layers[part];
        layer.is_real().then(|| layer.scales.iter().map(|scale| (scale.mean, scale.sd)).unzip())
    }

    /// Whether the cells are also whitened, so that [`Schema::scaling`] alone does not lead back to the values.
    pub fn is_whitened(&self) -> bool {
        self.layers.iter().any(|layer| layer.whitening.is_some())
    }

    /// Whether the rows are patches of pictures.
    pub fn has_patches(&self) -> bool {
        matches!(self.form, Form::Array(ArrayForm { framing: Framing::Patches, .. }))
    }

    /// Whether pictures are read as their features.
    pub(crate) fn is_described(&self) -> bool {
        matches!(self.form, Form::Array(ArrayForm { framing: Framing::Features, .. }))
    }

    /// The spacing of the values that each column of a part can take, in standardised units; 0 where there is none.
    pub fn resolution(&self, part: usize) -> Vec<f32> {
        let layer = &self.layers[part];
        if !layer.is_real() {
            return vec![0.0; layer.columns];
        }
        let steps: Vec<f32> = layer.scales.iter().map(|scale| (scale.step / scale.sd) as f32).collect();
        match &layer.whitening {
            Some(whitening) => whitening.spread(&steps),
            None => steps,
        }
    }

    /// What to add to the log-likelihood of a row's observed cells to have it in the data's own units, in nats. The parts before
    /// `first` are taken as given.
    pub fn log_jacobian(&self, rows: &Rows, row: usize, first: usize) -> f64 {
        let of_part = |(layer, part): (&Layer, &harmonium_core::rows::Part)| {
            let observed = layer.scales.iter().zip(part.row(row)).filter(|(_, cell)| !cell.is_nan());
            let scaling: f64 = observed.map(|(scale, _)| scale.sd.ln()).sum();
            layer.whitening.as_ref().map_or(0.0, Whitening::log_determinant) - scaling
        };
        self.layers.iter().zip(&rows.parts).skip(first).filter(|(layer, _)| layer.is_real()).map(of_part).sum()
    }
}
