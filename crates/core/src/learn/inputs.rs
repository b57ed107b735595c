//! The rows that a stage learns from, with their labels and what is known of them.

use super::{Paged, average_coefficients};
use crate::base::require;
use crate::dense::Observed;
use crate::machine::{BaseRates, Sites};
use crate::rows::{Labels, Modality, Rows};
use crate::units::{Layer, Units};
use crate::{Cluster, Device, Result};
use harmonium_kernels::{Isa, Key, Matrix};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::sync::Arc;

#[derive(Clone, Copy)]
pub struct Labelling<'a> {
    pub classes: usize,
    pub of_rows: &'a Labels,
    pub of_valid: &'a Labels,
    /// Where a row can have several labels, each one's 0 or 1 for every class, and the same for the validation rows. The
    /// lists above then only say whether a row's labels are known.
    pub several: Option<[&'a Matrix; 2]>,
}

impl Labelling<'_> {
    /// What a classifier should say of some training or validation rows.
    pub(crate) fn targets(&self, valid: bool, chosen: &[usize]) -> Matrix {
        let labels = if valid { self.of_valid } else { self.of_rows };
        let one = |row: usize, class: usize| f32::from(labels[chosen[row]] == Some(class as u16));
        match self.several {
            Some(sets) => sets[usize::from(valid)].select(chosen.iter().copied()),
            None => Matrix::from_fn(chosen.len(), self.classes, one),
        }
    }
}

/// The rows that a stage learns from, where there are several inputs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reads {
    #[default]
    All,
    /// Those that have every input.
    Complete,
    /// This input alone, from the rows that have it.
    Input(String),
}

impl Reads {
    pub(crate) fn is_all(&self) -> bool {
        *self == Reads::All
    }
}

/// The only pairs of columns that a fully visible machine couples, if they are given.
pub type Edges = Option<Arc<[[usize; 2]]>>;

/// What is added to a row's log-likelihood to state it in the user's units.
pub type Jacobian<'a> = &'a (dyn Fn(&Rows, usize) -> f64 + Sync);

#[derive(Clone)]
pub struct Inputs<'a> {
    pub reads: Reads,
    pub modalities: &'a [Modality],
    /// For a deep machine's classifier, with their mean field.
    pub rows: Cow<'a, Rows>,
    pub paged: Option<Paged<'a>>,
    pub valid: Option<Cow<'a, Rows>>,
    pub labels: Option<Labelling<'a>>,
    pub classes: Option<usize>,
    /// The rows to train on.
    pub training: Vec<usize>,
    /// The validation rows to watch or, without any, those of `rows` that are held out.
    pub held_out: Vec<usize>,
    pub base: BaseRates,
    /// The hidden layers that the run's last model has.
    pub depth: usize,
    /// The largest precision of each Gaussian unit.
    pub ceilings: Vec<Vec<f32>>,
    pub sites: Sites,
    pub edges: Edges,
    /// The colour of an alignment's gap.
    pub gap: Option<usize>,
    pub jacobian: Jacobian<'a>,
    pub isa: Isa,
    pub device: Device,
    pub cluster: Cluster,
}

impl<'a> Inputs<'a> {
    /// Those of `rows` that are kept from training.
    pub fn spared(&self) -> &[usize] {
        if self.valid.is_none() { &self.held_out } else { &[] }
    }

    /// Trains on the rows that were held out too.
    pub fn take_back_spared(&mut self) {
        if self.valid.is_none() {
            self.training.append(&mut self.held_out);
            self.training.sort_unstable();
        }
    }

    /// The number of training rows, in the pages and in all ranks.
    pub fn count(&self) -> usize {
        self.paged.map_or(self.training.len(), |paged| paged.pages.rows() - self.spared().len())
    }

    /// These inputs, followed by those of the stages that read fewer rows.
    pub fn with_views(self) -> Result<Vec<Inputs<'a>>> {
        let having = |rows: &Rows, among: &[usize], needed: &[Modality]| {
            Vec::from_iter(among.iter().copied().filter(|&row| needed.iter().all(|each| rows.has(each, row))))
        };
        let mut views = Vec::new();
        for modality in self.modalities {
            let own = having(&self.rows, &self.training, std::slice::from_ref(modality));
            require!(!own.is_empty(), Unsuitable, "no training row has the input {}", modality.name);
            let rows = self.rows.only(modality.parts.clone()).select(&own);
            views.push(Inputs {
                reads: Reads::Input(modality.name.clone()),
                base: BaseRates::of_rows(&rows)?,
                rows: Cow::Owned(rows),
                training: (0..own.len()).collect(),
                held_out: Vec::new(),
                valid: None,
                ..self.clone()
            });
        }
        if !self.modalities.is_empty() {
            let training = having(&self.rows, &self.training, self.modalities);
            require!(!training.is_empty(), Unsuitable, "no training row has all of the inputs, so nothing links them");
            views.push(Inputs { reads: Reads::Complete, training, ..self.clone() });
        }
        views.insert(0, self);
        Ok(views)
    }

    /// At most so many of the training rows, in random order.
    pub fn some_training(&self, most: usize, key: Key) -> Vec<usize> {
        key.permutation(self.training.len()).into_iter().take(most).map(|k| self.training[k]).collect()
    }

    /// With a key, grey levels are drawn as bits.
    pub fn observe(&self, chosen: &[usize], grey: Option<Key>) -> Observed {
        let key = grey.map(|key| move |row: usize| key.with(row as u64));
        Observed::of(&self.rows, chosen, key.as_ref().map(|key| key as _), self.isa)
    }

    /// An untrained label unit for its classes, if it has any.
    pub fn label_unit(&self) -> Option<Layer> {
        self.classes.map(|classes| Layer::neutral(Units::Categorical(classes as u16), 1))
    }

    pub fn labels_of(&self, chosen: &[usize]) -> Option<Vec<Option<u16>>> {
        self.labels.map(|labels| chosen.iter().map(|&row| labels.of_rows[row]).collect())
    }

    /// Those of the rows' weighted average, which for documents may be taken for each word.
    pub fn coefficients(&self, chosen: &[usize], per_word: bool) -> Vec<f32> {
        let of_row = |&row: &usize| (self.rows.weight(row), if per_word { self.rows.length(row) } else { 1.0 });
        average_coefficients(&Vec::from_iter(chosen.iter().map(of_row)), 1.0)
    }
}

/// A learned variance would collapse onto a constant or coarsely stepped column, so each has a floor.
pub fn precision_ceilings(rows: &Rows, resolutions: &[Vec<f32>], least: f32) -> Vec<Vec<f32>> {
    let of_part = |(index, part): (usize, &crate::rows::Part)| {
        let step = |column: usize| resolutions.get(index).and_then(|steps| steps.get(column)).copied().unwrap_or(0.0);
        let columns = if part.units == Units::Gaussian { part.columns } else { 0 };
        (0..columns).map(|column| (0.4 * step(column)).clamp(least, least.max(1.0)).powi(-2)).collect()
    };
    rows.parts.iter().enumerate().map(of_part).collect()
}
