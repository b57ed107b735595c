//! Each unit's weights: as a topic, a filter, a logo or a list of columns.

use super::{Inspection, View};
use crate::{Family, Kind, Model};
use harmonium_core::analysis::inspect::{Filters, visible_means};
use harmonium_core::machine::Machine;
use harmonium_core::units::Units;
use harmonium_core::{Isa, Matrix};
use harmonium_report::{Block, Logo, Tiles};
use serde::Serialize;

/// The most logos and filters that are drawn. Lists have every unit.
const MOST_LOGOS: usize = 200;
const MOST_FILTERS: usize = 4096;
/// The title of weights on words.
pub(super) const TOPICS: &str = "Topics";

/// A unit and its strongest weights, in the zero-sum gauge.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct UnitWeights {
    /// `hidden_0` and so on; in a fully visible model a column or one of its values; in an independent one, `bias`.
    pub unit: String,
    /// The Euclidean length of all its weights.
    pub norm: f64,
    /// In a fully visible model of spins or bits, its field h.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<f32>,
    /// Its weights of the largest magnitude or, for words, its most positive ones.
    pub weights: Vec<Weight>,
}

/// One weight of a unit.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Weight {
    /// A word, a column, `COLUMN=VALUE` or `SITE=LETTER`.
    pub name: String,
    /// The weight's value. For a real column it is per standard deviation.
    pub weight: f32,
}

/// A model's filters, with what it takes to name their weights.
pub(crate) struct NamedFilters<'a> {
    model: &'a Model,
    pub filters: Filters,
    norms: Vec<f64>,
    columns: Vec<Vec<String>>,
    /// For coded columns, the label of each state of each site.
    states: Option<Vec<Vec<Vec<String>>>>,
}

impl NamedFilters<'_> {
    /// Whether a visible unit stands for a value that has a name.
    fn is_real(&self, part: usize, unit: usize) -> bool {
        let sites = self.columns[part].len();
        if let Some(states) = &self.states {
            return unit / sites < states[part][unit % sites].len();
        }
        self.model.schema.unseen_colour(part).is_none_or(|spare| unit / self.columns[part].len() != usize::from(spare))
    }

    fn visible_name(&self, part: usize, unit: usize) -> String {
        let schema = &self.model.schema;
        let names = &self.columns[part];
        let colour = unit / names.len();
        let column = unit % names.len();
        let value = match self.model.fitted.base().layers[part].units {
            Units::Categorical(_) => colour,
            Units::Binary | Units::Spin if schema.kind() == Kind::Table || self.states.is_some() => 1,
            _ => return names[column].clone(),
        };
        let label = self.states.as_ref().map_or_else(
            || schema.colour_names(part, column).swap_remove(value),
            |all| all[part][column][value].clone(),
        );
        format!("{}={label}", names[column])
    }

    pub(crate) fn describe(&self, filter: usize, top: usize) -> UnitWeights {
        let unit = match self.model.fitted.family() {
            Family::Independent => "bias".into(),
            Family::Visible => self.visible_name(0, filter),
            _ => format!("hidden_{filter}"),
        };
        let words = self.model.schema.kind() == Kind::Documents;
        // A number's bins are summed up by their slope, which is listed under its first.
        let mut all = Vec::new();
        for (part, filters) in self.filters.parts.iter().enumerate() {
            let own = filters.row(filter);
            let sites = self.columns[part].len();
            let is_binary = filters.columns() == sites;
            let of_state = |site: usize, state: usize| {
                f64::from(if is_binary { own[site] * state as f32 } else { own[state * sites + site] })
            };
            let slope =
                |site: usize| self.model.coded.as_ref()?.coding.slope([part, site], |state| of_state(site, state));
            let slopes = Vec::from_iter((0..sites).map(slope));
            // Two categories are listed as a binary unit is, whichever layer they are in.
            let is_pair =
                |site: usize| !is_binary && self.states.as_ref().is_some_and(|all| all[part][site].len() == 2);
            let weight = |unit: usize| own[unit] - if is_pair(unit % sites) { own[unit % sites] } else { 0.0 };
            let named = (0..filters.columns()).filter(|&unit| {
                self.is_real(part, unit)
                    && if slopes[unit % sites].is_some() { unit < sites } else { unit >= sites || !is_pair(unit) }
            });
            all.extend(named.map(|unit| {
                (
                    part,
                    unit,
                    slopes[unit % sites].map_or(weight(unit), |slope| slope as f32),
                    slopes[unit % sites].is_some(),
                )
            }));
        }
        all.sort_by(|a, b| if words { b.2.total_cmp(&a.2) } else { b.2.abs().total_cmp(&a.2.abs()) });
        let name = |part: usize, unit: usize, is_slope: bool| {
            if is_slope { self.columns[part][unit].clone() } else { self.visible_name(part, unit) }
        };
        let weights = all
            .iter()
            .take(top)
            .map(|&(part, unit, weight, is_slope)| Weight { name: name(part, unit, is_slope), weight });
        UnitWeights { unit, norm: self.norms[filter], field: None, weights: weights.collect() }
    }

    /// A filter as pixels. A mixture's component is its mean picture, which says more than its weights.
    pub(crate) fn picture(&self, filter: usize, isa: Isa) -> Vec<u8> {
        let machine = self.model.fitted.shallow();
        let schema = &self.model.schema;
        let filters = &self.filters.parts[0];
        if let Some(machine) = machine.filter(|_| self.model.fitted.family() == Family::Mixture) {
            let component = Matrix::from_fn(1, filters.rows(), |_, other| f32::from(other == filter));
            return schema.to_pixels(&visible_means(machine, &component, isa), 0);
        }
        Tiles::signed(&schema.filter_to_picture(&filters.row(filter)[..filters.columns()]))
    }
}

impl Model {
    pub(crate) fn filters(&self) -> NamedFilters<'_> {
        self.filters_of(&self.fitted.parameters().bottom())
    }

    /// The filters of any machine that has the model's visible layers.
    pub(crate) fn filters_of(&self, bottom: &Machine) -> NamedFilters<'_> {
        let (columns, states): (_, Option<Vec<Vec<Vec<String>>>>) = match &self.coded {
            Some(coded) => {
                let (names, states) =
                    coded.labels(&self.schema).into_iter().map(|sites| sites.into_iter().unzip()).unzip();
                (names, Some(states))
            }
            None => ((0..self.schema.layers().len()).map(|part| self.schema.column_names(part)).collect(), None),
        };

        let mut filters = Filters::of(bottom, |part, site| {
            let all = self.fitted.base().layers[part].units.per_column();
            states.as_ref().map_or_else(
                || all - usize::from(self.schema.unseen_colour(part).is_some()),
                |states| all.min(states[part][site].len()),
            )
        });
        // A machine holds spins as 0/1 units, which doubles a weight for each spin that it joins.
        let halving = |layer: usize| if bottom.layers[layer].units == Units::Spin { 0.5 } else { 1.0 };
        for (part, filters) in filters.parts.iter_mut().enumerate() {
            filters.scale(halving(part) * bottom.couplings.get(part).map_or(1.0, |coupling| halving(coupling.upper)));
        }
        NamedFilters { model: self, norms: filters.norms(), filters, columns, states }
    }

    /// The shape with which a unit's weights can be drawn: that of the rows, if each pixel has one weight.
    pub(crate) fn filter_shape(&self) -> Option<(usize, usize, usize)> {
        self.schema
            .picture_shape()
            .filter(|_| self.coded.is_none() && self.fitted.base().layers[0].units.per_column() == 1)
    }

    /// At most `most` units, those with the longest weight vectors first, each with its `top` weights.
    pub(crate) fn inspect_weights(&self, most: usize, top: usize, isa: Isa) -> Inspection {
        let named = self.filters();
        let family = self.fitted.family();
        let mut order: Vec<usize> = (0..named.norms.len()).collect();
        order.retain(|&filter| family != Family::Visible || named.is_real(0, filter));
        order.sort_by(|&a, &b| named.norms[b].total_cmp(&named.norms[a]));
        let all = order.len();
        // The longest filters of pictures are often oddities at the border, so a few are taken from the whole range.
        let spaced = self.filter_shape().is_some() && most < all;
        order = (0..most.min(all)).map(|k| order[if spaced { k * all / most } else { k }]).collect();
        let units: Vec<UnitWeights> = order.iter().map(|&filter| named.describe(filter, top)).collect();

        let (subject, plural) = match family {
            Family::Independent => ("the model, which has only biases,", ""),
            Family::Visible => ("a visible unit", "visible units"),
            Family::Mixture => ("a component", "components"),
            Family::Rbm => ("a hidden unit", "hidden units"),
            _ => ("a unit of the first hidden layer", "units"),
        };
        let has_spins = self.fitted.base().layers[0].units == Units::Spin;
        let (title, mut explanation, drawn) = match (self.filter_shape(), self.schema.kind()) {
            (shape, _) if family == Family::Visible && (has_spins || shape.is_none() && self.has_plain_bits()) => {
                return self.inspect_couplings(&named, &order, units, isa);
            }
            (Some(shape), _) => {
                let pixels = order.iter().take(MOST_FILTERS).map(|&filter| named.picture(filter, isa)).collect();
                let guide = match family {
                    _ if has_spins => {
                        format!("A filter shows where {subject} favours spins of +1 (light) and of -1 (dark).")
                    }
                    Family::Mixture => "Each filter is the mean picture of a component.".into(),
                    _ => format!("A filter shows where {subject} favours light pixels (light) and dark ones (dark)."),
                };
                ("Filters", guide, Some(Block::Tiles(Tiles::new("", shape, pixels))))
            }
            (_, Kind::Sequences) => {
                let sites = self.schema.site_numbers();
                let letters = self.letters();
                let logo = |(&filter, unit): (&usize, &UnitWeights)| {
                    let title = &format!("{}, norm {:.2}", unit.unit, unit.norm);
                    Logo { title, sites: &sites, letters: &letters, weights: named.filters.parts[0].row(filter) }.draw()
                };
                let guide = format!(
                    "Positive weights, above a logo's line, mark the letters that {subject} favours together; a grey X \
                     is the alignment gap, and sites are {}.",
                    self.schema.numbering()
                );
                (
                    "Weight logos",
                    guide,
                    Some(Block::Drawings(order.iter().zip(&units).take(MOST_LOGOS).map(logo).collect())),
                )
            }
            (_, Kind::Documents) => (TOPICS, format!("A topic is the words that {subject} favours most."), None),
            _ => {
                let guide = format!(
                    "A line gives the values that {subject} favours (+) or avoids (-) most; a number counts in \
                     standard deviations of its column."
                );
                ("Strongest columns", guide, None)
            }
        };
        if spaced {
            explanation +=
                &format!(" These are {most} of the {all} {plural}, evenly spaced from the strongest to the weakest.");
        } else if most < all {
            explanation += &format!(" These are the {most} strongest of {all} {plural}.");
        }
        Inspection { units, ..Inspection::new(View::Weights, title, explanation, drawn) }
    }
}
