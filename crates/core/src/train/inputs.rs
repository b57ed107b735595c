//! What a run is given, and what all its stages make of that.

use super::batches::Paged;
use super::monitor::Jacobian;
use super::phases::average;
use super::settings::Reads;
use crate::base::error::require;
use crate::dense::Observed;
use crate::machine::Machine;
use crate::rows::{Labels, Modality, Rows};
use crate::units::Units;
use crate::units::layer::Layer;
use crate::{Cluster, Device, Fitted, Result};
use harmonium_kernels::{Isa, Key, Matrix};
use std::borrow::Cow;

/// What a model is trained on.
#[derive(Clone, Copy)]
pub struct TrainingData<'a> {
    pub rows: &'a Rows,
    /// Set if those are only a sample. There are then no labels, modalities or first layer.
    pub paged: Option<Paged<'a>>,
    /// These choose the best model of the run. Without them, a few of the rows are held out for the monitor.
    pub valid: Option<&'a Rows>,
    pub labels: Option<Labelling<'a>>,
    pub init: Option<&'a Fitted>,
    /// Whether the base rates are those of `init`, since the rows are only a chunk.
    pub keeps_base: bool,
    /// Whether the rows are whitened pictures, which have defaults of their own.
    pub whitened_pictures: bool,
    /// The named inputs, if there are several.
    pub modalities: &'a [Modality],
    /// The covariance model whose features the rows are.
    pub first_layer: Option<&'a Fitted>,
    /// For each Gaussian part, the step between its columns' values, in standardised units.
    pub resolutions: &'a [Vec<f32>],
    pub jacobian: Jacobian<'a>,
}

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
    pub(super) fn targets(&self, valid: bool, chosen: &[usize]) -> Matrix {
        let labels = if valid { self.of_valid } else { self.of_rows };
        let one = |row: usize, class: usize| f32::from(labels[chosen[row]] == Some(class as u16));
        match self.several {
            Some(sets) => sets[usize::from(valid)].select(chosen.iter().copied()),
            None => Matrix::from_fn(chosen.len(), self.classes, one),
        }
    }
}

impl<'a> TrainingData<'a> {
    pub fn new(rows: &'a Rows) -> TrainingData<'a> {
        TrainingData {
            rows,
            paged: None,
            valid: None,
            labels: None,
            init: None,
            keeps_base: false,
            whitened_pictures: false,
            modalities: &[],
            first_layer: None,
            resolutions: &[],
            jacobian: &|_, _| 0.0,
        }
    }
}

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
    /// The base rates and lengths, around an independent machine.
    pub base: Fitted,
    /// The hidden layers that the run's last model has.
    pub depth: usize,
    /// The largest precision of each Gaussian unit.
    pub ceilings: Vec<Vec<f32>>,
    pub jacobian: Jacobian<'a>,
    pub isa: Isa,
    pub device: Device,
    pub cluster: Cluster,
}

/// The base rates and lengths of some rows, around an independent machine.
pub fn base_of(rows: &Rows) -> Result<Fitted> {
    let neutral = rows.parts.iter().map(|part| Layer::neutral(part.units, part.columns)).collect();
    let rates = Fitted::with_data(Machine::independent(neutral), rows)?;
    Ok(rates.with_machine(Machine::independent(rates.base.clone())))
}

impl<'a> Inputs<'a> {
    /// Those of `rows` that are kept from training.
    pub fn spared(&self) -> &[usize] {
        if self.valid.is_none() { &self.held_out } else { &[] }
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
                base: base_of(&rows)?,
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

    /// With a key, grey levels are drawn as bits.
    pub fn observe(&self, chosen: &[usize], grey: Option<Key>) -> Observed {
        let key = grey.map(|key| move |row: usize| key.with(row as u64));
        Observed::of(&self.rows, chosen, key.as_ref().map(|key| key as &dyn Fn(usize) -> Key), self.isa)
    }

    pub fn labels_of(&self, chosen: &[usize]) -> Option<Vec<Option<u16>>> {
        self.labels.map(|labels| chosen.iter().map(|&row| labels.of_rows[row]).collect())
    }

    /// Those of the rows' weighted average, which for documents may be taken for each word.
    pub fn coefficients(&self, chosen: &[usize], per_word: bool) -> Vec<f32> {
        let of_row = |&row: &usize| (self.rows.weight(row), if per_word { self.rows.length(row) } else { 1.0 });
        average(&Vec::from_iter(chosen.iter().map(of_row)), 1.0)
    }
}

/// A learned variance would collapse onto a constant or coarsely stepped column, so each has a floor.
pub fn ceilings(rows: &Rows, resolutions: &[Vec<f32>], least: f32) -> Vec<Vec<f32>> {
    let of_part = |(index, part): (usize, &crate::rows::Part)| {
        let step = |column: usize| resolutions.get(index).and_then(|steps| steps.get(column)).copied().unwrap_or(0.0);
        let columns = if part.units == Units::Gaussian { part.columns } else { 0 };
        (0..columns).map(|column| (0.4 * step(column)).clamp(least, least.max(1.0)).powi(-2)).collect()
    };
    rows.parts.iter().enumerate().map(of_part).collect()
}
