//! A model of any family, and what is done alike for all of them.

use super::fusion::fused_code;
use super::{
    Autoencoder, CaptionModel, Classifier, Code, CovarianceDbn, CovarianceRbm, Dbm, Dbn, Family, FullyVisible,
    GatedRbm, Helmholtz, Independent, Mixture, ModelFamily, Rbm,
};
use crate::analysis::inspect::visible_means;
use crate::base::{check_memory, check_range, require};
use crate::estimate::{Carried, EvaluateOptions, Evaluation, Method, Offsets};
use crate::infer::{Completion, Conditions, Drawn, InferOptions, SampleOptions, complete};
use crate::machine::{BaseRates, Machine, Undirected};
use crate::rows::{Part, Rows, fingerprint};
use crate::units::Units;
use crate::{Cluster, Device, Error, Result, Run};
use harmonium_kernels::{Key, Matrix};
use std::ops::{Deref, DerefMut};

/// Declares the enum, and has each variant answer as the family that it holds.
macro_rules! families {
    ($($variant:ident($family:ty),)*) => {
        #[derive(Clone, Debug, PartialEq)]
        pub enum Model {
            $($variant($family),)*
            /// Another model, with a classifier beside it.
            Classifier(Classifier),
        }

        impl Deref for Model {
            type Target = dyn ModelFamily;

            fn deref(&self) -> &Self::Target {
                match self {
                    $(Model::$variant(model) => model,)*
                    Model::Classifier(classifier) => &**classifier.model,
                }
            }
        }

        impl DerefMut for Model {
            fn deref_mut(&mut self) -> &mut Self::Target {
                match self {
                    $(Model::$variant(model) => model,)*
                    Model::Classifier(classifier) => &mut **classifier.model,
                }
            }
        }
    };
}

families! {
    Independent(Independent),
    Visible(FullyVisible),
    Mixture(Mixture),
    Rbm(Rbm),
    Dbm(Dbm),
    Dbn(Dbn),
    Helmholtz(Helmholtz),
    Autoencoder(Autoencoder),
    Gated(GatedRbm),
    Covariance(CovarianceRbm),
    CovarianceDbn(CovarianceDbn),
    Caption(CaptionModel),
}

/// A Boltzmann machine belongs to the family that its shape shows.
impl From<Undirected> for Model {
    fn from(model: Undirected) -> Model {
        match model.machine.hidden() {
            Some(_) if model.machine.is_deep() => Model::Dbm(Dbm { undirected: model, recognition: None }),
            Some(_) if model.machine.is_mixture() => Model::Mixture(Mixture(model)),
            Some(_) => Model::Rbm(Rbm(model)),
            None if model.machine.is_lateral() => Model::Visible(FullyVisible(model)),
            None => Model::Independent(Independent(model)),
        }
    }
}

impl Model {
    pub fn of_machine(machine: Machine, base: &BaseRates) -> Model {
        Undirected::new(machine, base.clone()).into()
    }

    /// The model above a covariance model that is its first layer, or else this one.
    pub fn upper(&self) -> &Model {
        if let Model::CovarianceDbn(model) = self { &model.above } else { self }
    }

    pub fn has_first_layer(&self) -> bool {
        matches!(self, Model::CovarianceDbn(_))
    }

    /// The covariance model that it is, or that is its first layer.
    pub fn covariance(&self) -> Result<&CovarianceRbm> {
        match self {
            Model::Covariance(first) | Model::CovarianceDbn(CovarianceDbn { first, .. }) => Ok(first),
            _ => Err(Error::Unsuitable("--first-layer takes a covariance model".into())),
        }
    }

    /// This model above the first layer of another, if one is given.
    pub(crate) fn on_first_layer_of(self, other: Option<&Model>) -> Model {
        match other.and_then(|other| other.covariance().ok()) {
            Some(first) => first.under(self),
            None => self,
        }
    }

    /// The rows as the model above its first layer reads them.
    pub fn first_features(&self, rows: &Rows, run: Run) -> Result<Rows> {
        self.covariance()?.feature_rows(rows, run)
    }

    pub fn classifier(&self) -> Option<&Classifier> {
        if let Model::Classifier(classifier) = self.upper() { Some(classifier) } else { None }
    }

    pub fn without_classifier(&self) -> &Model {
        if let Model::Classifier(classifier) = self { &classifier.model } else { self }
    }

    /// Its machine, if it is a Boltzmann machine whose hidden units can be summed out.
    pub fn shallow(&self) -> Option<&Machine> {
        self.parameters().as_machine().map(|model| &model.machine).filter(|machine| !machine.is_deep())
    }

    /// Its machine, if its hidden units can be summed out and its sites are coupled in pairs, directly or through those units.
    pub fn pairwise(&self) -> Option<&Machine> {
        self.shallow().filter(|machine| !machine.couplings.is_empty() && !machine.is_mixture())
    }

    /// The number of learned values.
    pub fn parameter_count(&self) -> usize {
        let network = self.classifier().map(|classifier| &classifier.network);
        self.own_parameter_count() + network.map_or(0, |network| network.parameters_from(network.visible))
    }

    /// Its Boltzmann machine or, for want of one, its base rates, and then its networks. Checkpoints rely on this order.
    pub fn graphs(&self) -> impl Iterator<Item = &Machine> {
        let first = self.parameters().undirected().map_or(&self.base().machine, |model| &model.machine);
        let classifier = if let Model::Classifier(classifier) = self { Some(&classifier.network.0) } else { None };
        [first].into_iter().chain(self.networks()).chain(classifier)
    }

    /// A key that depends on every parameter.
    pub(crate) fn mixed_into(&self, key: Key) -> Key {
        let cells = self.graphs().flat_map(Machine::matrices).flat_map(Matrix::cells);
        cells.fold(key, |key, value| key.with(value.to_bits().into()))
    }

    pub(crate) fn has_shape_of(&self, other: &Model) -> bool {
        let of_graph = |graph: &Machine| {
            (
                graph.visible,
                graph.couplings.len(),
                Vec::from_iter(graph.layers.iter().map(|layer| (layer.units, layer.columns))),
            )
        };
        self.family() == other.family() && self.graphs().map(of_graph).eq(other.graphs().map(of_graph))
    }

    /// Makes one colour of a categorical layer impossible, except where it is clamped.
    pub fn forbid_colour(&mut self, part: usize, colour: usize) {
        let parameters = self.parameters_mut();
        *parameters.base_mut() = parameters.base().changed(|layers| {
            let mut layers = layers.to_vec();
            layers[part].forbid_colour(colour);
            layers
        });
        parameters.generating_layers(part).into_iter().for_each(|layer| layer.forbid_colour(colour));
    }

    /// Refuses a device that has no kernels for it, and ranks that were not given the same model and `job`.
    fn check_place(&self, device: &Device, cluster: &Cluster, job: impl FnOnce() -> String) -> Result<()> {
        let machine = self.parameters().as_machine().map(|model| &model.machine);
        let [visible, hidden] = [Machine::visible_layers, Machine::hidden_layers]
            .map(|side| Vec::from_iter(machine.into_iter().flat_map(side).map(|layer| layer.units)));
        self.family().admit(device, &visible, &hidden)?;
        cluster.check_same(|| format!("{} {}", self.mixed_into(Key::new(0)).below(usize::MAX), job()))
    }

    /// Independent samples. Ranks share the work, and each gets all the samples.
    pub fn sample(&self, count: usize, conditions: Conditions, options: &SampleOptions, run: Run) -> Result<Drawn> {
        let SampleOptions { device, cluster, .. } = options;
        options.check(self.base(), count, conditions)?;
        require!(
            conditions.label.is_none_or(|label| self.label_units() > Some(label.into())),
            Unsuitable,
            "this model has no label unit; train it with --model dbn or dbm, and --labels"
        );
        let alone = SampleOptions { cluster: Cluster::default(), ..options.clone() };
        self.check_place(device, cluster, || {
            format!("{count} {:?}", SampleOptions { device: Device::default(), ..alone.clone() })
        })?;
        if cluster.size() == 1 {
            return device.unless_failed(self.draw(count, conditions, options, run));
        }
        let own = cluster.share(count);
        let seed = cluster.key(Key::new(options.seed)).below(usize::MAX) as u64;
        let from =
            conditions.from.map(|rows| rows.select(&Vec::from_iter((own.start..=own.end).map(|k| k % rows.len()))));
        let conditions = Conditions { from: from.as_ref(), ..conditions };
        let Drawn { rows, mut mixing } =
            self.sample(own.len().max(1), conditions, &SampleOptions { seed, ..alone }, run)?;
        mixing.iter_mut().for_each(|mixing| mixing.gather(cluster, run.observer));
        Ok(Drawn { rows: cluster.rows(rows.select(&Vec::from_iter(0..own.len()))), mixing })
    }

    pub fn evaluate(&self, rows: &Rows, offsets: &Offsets, options: &EvaluateOptions, run: Run) -> Result<Evaluation> {
        options.check()?;
        self.base().check_rows(rows)?;
        let job =
            || format!("{} {:?}", fingerprint(rows), EvaluateOptions { device: Device::default(), ..options.clone() });
        self.check_place(&options.device, &options.cluster, job)?;
        self.score(rows, offsets, options, run)
    }

    /// Whether all rows share one Z, so that they can be scored a window at a time.
    pub fn scores_in_parts(&self, options: &EvaluateOptions) -> bool {
        self.family().given_part().is_none() && !self.base().has_counts() && !options.methods.contains(&Method::Csl)
    }

    /// Evaluates a sample of the rows, in a form that can take in any number of others.
    pub fn evaluate_sample(
        &self,
        rows: &Rows,
        offsets: &Offsets,
        options: &EvaluateOptions,
        run: Run,
    ) -> Result<Carried<'_>> {
        require!(
            self.scores_in_parts(options),
            Options,
            "this model or method needs all the rows at once; pass --window 0"
        );
        let found = self.evaluate(rows, offsets, options, run)?;
        Carried::new(self.density(options, run.isa)?, found, rows, offsets, options.key(), run.observer)
    }

    /// Fills the missing cells, with `draws` joint draws beside the best guesses.
    pub fn complete(&self, rows: &Rows, draws: usize, options: &InferOptions, run: Run) -> Result<Completion> {
        complete(self.conditional()?, rows, draws, &Vec::from_iter(rows.parts.iter().map(Part::is_grey)), options, run)
    }

    /// The tier that is asked for or else the top one, if features of these rows can be had from it.
    fn checked_tier(&self, rows: &Rows, tier: Option<usize>, options: &InferOptions) -> Result<usize> {
        let sizes = self.hidden_sizes();
        check_range("layer", tier, 1..=sizes.len().max(1))?;
        check_range("sweeps", options.sweeps, 1..=100_000_000)?;
        self.base().check_rows(rows)?;
        let tier = tier.unwrap_or(sizes.len());
        check_memory(
            rows.len() as f64 * sizes.iter().take(tier).next_back().map_or(0.0, |&size| size as f64),
            "the features",
            "use fewer rows",
        )?;
        Ok(tier)
    }

    /// Each row's means in a tier of hidden layers, counted from 1, or else in the top one.
    pub fn hidden_means(&self, rows: &Rows, tier: Option<usize>, options: &InferOptions, run: Run) -> Result<Matrix> {
        self.means(rows, self.checked_tier(rows, tier, options)?, options, run)
    }

    /// Each row's visible means given its first hidden means or, in a fully visible machine of bits, given its other units. Other
    /// models without hidden units have none.
    pub fn redrawn(&self, rows: &Rows, options: &InferOptions, run: Run) -> Result<Option<Rows>> {
        let bottom = self.parameters().bottom();
        let given = match &rows.parts[..] {
            _ if self.layered().is_some() || bottom.is_mixture() => self.hidden_means(rows, Some(1), options, run)?,
            [bits] if bottom.is_lateral() && bits.units == Units::Binary => {
                Matrix::from_fn(rows.len(), bits.columns, |row, unit| bits.cell(row, unit))
            }
            _ => return Ok(None),
        };
        Ok(Some(visible_means(&bottom, &given, run.isa)))
    }

    /// The same as a user's features: those of top spins run from −1 to 1, and a binary code is rounded. Without a tier, several
    /// inputs give their fused code.
    pub fn encode(&self, rows: &Rows, tier: Option<usize>, options: &InferOptions, run: Run) -> Result<Matrix> {
        if let Some(model) = self.fusing().filter(|_| tier.is_none()) {
            self.checked_tier(rows, tier, options)?;
            return fused_code(model, rows, options, run);
        }
        let mut means = self.hidden_means(rows, tier, options, run)?;
        let feature: fn(f32) -> f32 = match self.hidden_layers().pop().map(|top| top.units) {
            _ if tier.is_some_and(|tier| tier < self.hidden_sizes().len()) => return Ok(means),
            Some(Units::Spin) => |p| 2.0 * p - 1.0,
            _ if self.code() == Some(Code::Binary) => f32::round,
            _ => return Ok(means),
        };
        let size = means.columns();
        (0..rows.len()).for_each(|row| means.row_mut(row)[..size].iter_mut().for_each(|p| *p = feature(*p)));
        Ok(means)
    }

    /// For each row, the probability of each class: by its classifier, or else by its label unit.
    pub fn class_probabilities(&self, rows: &Rows, run: Run) -> Result<Matrix> {
        self.base().check_rows(rows)?;
        let knows_labels = self.classifier().is_some() || self.label_units().is_some();
        require!(knows_labels, Unsuitable, "this model knows no labels; teach it some with `finetune --labels`");
        match self {
            Model::Classifier(classifier) => classifier.classify(&*classifier.inputs(rows, run)?, run),
            _ => self.label_probabilities(rows, run),
        }
    }
}

impl Family {
    /// Refuses a device that has no kernels for a model of this family with these units.
    pub(crate) fn admit(self, device: &Device, visible: &[Units], hidden: &[Units]) -> Result<()> {
        if self.recipe().runs_on_gpu { device.admit(visible, hidden) } else { device.refuse(&format!("{self} models")) }
    }
}
