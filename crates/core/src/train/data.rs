//! What a run is given.

use crate::base::require;
use crate::learn::{Inputs, Jacobian, Labelling, Paged, Reads};
use crate::machine::{BaseRates, Sites};
use crate::models::{Record, StagePlan};
use crate::rows::{Labels, Modality, Rows, fingerprint, split};
use crate::{Cluster, Device, Model, Result, Run};
use harmonium_kernels::{Isa, Key};
use std::borrow::Cow;

/// What a model is trained on.
#[derive(Clone, Copy)]
pub struct TrainingData<'a> {
    pub rows: &'a Rows,
    /// Set if those are only a sample. There are then no labels, modalities or first layer.
    pub paged: Option<Paged<'a>>,
    /// These choose the best model of the run. Without them, some of the rows are held out for that.
    pub valid: Option<&'a Rows>,
    pub labels: Option<Labelling<'a>>,
    pub init: Option<&'a Model>,
    /// How that model was trained, if that is known.
    pub init_record: Option<&'a Record>,
    /// Whether the rows are only the first chunk of a stream. Any `init` then keeps its base rates.
    pub is_chunk: bool,
    /// Whether the rows are pictures, and whether they are whitened. Both have defaults of their own.
    pub are_pictures: bool,
    pub whitened_pictures: bool,
    /// Whether they are aligned sequences, which have too.
    pub is_alignment: bool,
    /// The colour of an alignment's gap, if its alphabet has one.
    pub gap: Option<usize>,
    /// The pairs of columns that [`TrainOptions::edges`](crate::models::TrainOptions::edges) names.
    pub edges: Option<&'a [[usize; 2]]>,
    /// The named inputs, if there are several.
    pub modalities: &'a [Modality],
    /// The model whose first layer gave the rows as its features.
    pub first_layer: Option<&'a Model>,
    /// For each Gaussian part, the step between its columns' values, in standardised units.
    pub resolutions: &'a [Vec<f32>],
    /// For a table whose columns are coded as states, the sites of each part.
    pub sites: Option<&'a Sites>,
    pub jacobian: Jacobian<'a>,
}

impl<'a> TrainingData<'a> {
    pub fn new(rows: &'a Rows) -> TrainingData<'a> {
        TrainingData {
            rows,
            paged: None,
            valid: None,
            labels: None,
            init: None,
            init_record: None,
            is_chunk: false,
            are_pictures: false,
            whitened_pictures: false,
            is_alignment: false,
            gap: None,
            edges: None,
            modalities: &[],
            first_layer: None,
            resolutions: &[],
            sites: None,
            jacobian: &|_, _| 0.0,
        }
    }

    /// Gives `inputs` the rows as a classifier of `init` takes them, with any mean field after so many sweeps.
    pub(super) fn read_for_classifier(
        self,
        inputs: &mut Inputs<'a>,
        plan: &StagePlan,
        sweeps: usize,
        run: Run,
    ) -> Result<()> {
        let model = self.init.expect("there is a model to fine-tune").tiers()?;
        let read = |rows: &'a Rows| model.classifier_inputs(rows, sweeps, Run { isa: plan.precision(run.isa), ..run });
        inputs.rows = read(self.rows)?;
        inputs.valid = self.valid.map(read).transpose()?;
        Ok(())
    }

    /// What the stages read. Without validation rows, it holds out a tenth of the rows, and at most `spared`.
    pub(crate) fn inputs(self, spared: Option<usize>, only_labelled: bool, seed: u64, isa: Isa) -> Result<Inputs<'a>> {
        let TrainingData { rows, valid, labels, .. } = self;
        require!(!rows.is_empty(), Unsuitable, "the data has no rows");
        let sites = self.sites.cloned().unwrap_or_default();
        let mut base = match self.init.filter(|_| self.is_chunk || only_labelled) {
            Some(model) => model.base().clone(),
            None => BaseRates::of_rows(rows)?,
        };
        base.machine.close_unused(&sites);
        valid.iter().try_for_each(|valid| base.check_rows(valid))?;
        self.init.iter().try_for_each(|model| model.base().check_rows(rows))?;

        let needed = labels.filter(|_| only_labelled);
        let usable = |count: usize, labels: Option<&Labels>| {
            Vec::from_iter((0..count).filter(|&row| labels.is_none_or(|labels| labels[row].is_some())))
        };
        let all = usable(rows.len(), needed.map(|labels| labels.of_rows));
        let spare = spared.filter(|_| valid.is_none() && all.len() >= 200).map_or(0, |most| most.min(all.len() / 10));
        let some = if all.len() < rows.len() { Cow::Owned(rows.select(&all)) } else { Cow::Borrowed(rows) };
        let sets = split(&some, &[spare], held_out_key(seed));
        let [spared, training] = [0, 1].map(|set| Vec::from_iter(sets[set].iter().map(|&k| all[k])));
        let held_out = valid.map_or(spared, |valid| usable(valid.len(), needed.map(|labels| labels.of_valid)));
        require!(!training.is_empty(), Unsuitable, "no row has a label");
        // A small corpus has many words that only the held-out rows use. Had the untrained model counted those, it would look best.
        if base.has_counts() && self.init.is_none() && spare > 0 {
            base = BaseRates::of_rows(&rows.select(&training))?;
        }
        Ok(Inputs {
            reads: Reads::All,
            modalities: self.modalities,
            rows: Cow::Borrowed(rows),
            paged: self.paged,
            device: Device::default(),
            cluster: Cluster::default(),
            valid: valid.map(Cow::Borrowed),
            classes: labels.map(|labels| labels.classes),
            jacobian: self.jacobian,
            depth: 0,
            ceilings: Vec::new(),
            edges: self.edges.map(Into::into),
            gap: self.gap,
            sites,
            labels,
            training,
            held_out,
            base,
            isa,
        })
    }
}

/// A fingerprint of all that it is given besides the rows and the options.
pub fn other_inputs(training_data: TrainingData) -> String {
    let key = Key::new(0).named(&training_data.valid.map(fingerprint).unwrap_or_default());
    let key =
        training_data.init.into_iter().chain(training_data.first_layer).fold(key, |key, model| model.mixed_into(key));
    let labels = training_data.labels.iter().flat_map(|labels| labels.of_rows.iter().chain(labels.of_valid));
    let key = labels.fold(key, |key, label| key.with(label.map_or(u64::MAX, u64::from)));
    let key = training_data.edges.into_iter().flatten().flatten().fold(key, |key, &site| key.with(site as u64));
    let sets = training_data.labels.iter().flat_map(|labels| labels.several).flatten().flat_map(|sets| sets.cells());
    let key = sets.fold(key, |key, cell| key.with(cell as u64));
    let key = training_data
        .paged
        .iter()
        .fold(key, |key, paged| key.with(paged.pages.rows() as u64).with(paged.window as u64));
    format!("{:016x}", key.below(usize::MAX))
}

pub(crate) fn held_out_key(seed: u64) -> Key {
    Key::new(seed).named("train").named("held out")
}
