//! The weights on one of several inputs, and those of factors.

use super::Inspection;
use crate::{Error, ErrorKind, Family, Kind, Model, Result};
use harmonium_core::machine::{Machine, Undirected};
use harmonium_core::models::{CaptionModel, Captioner, Covariance, CovarianceDbn, Gated, GatedRbm};
use harmonium_core::units::{Layer, Units};
use harmonium_core::{Isa, Matrix, Model as Fitted};
use harmonium_data::Schema;
use harmonium_report::{Block, Tiles};

/// An RBM on one visible layer whose weights are these filters, so that they can be shown as any RBM's are.
fn with_filters(visible: &Layer, filters: &Matrix, schema: Schema) -> Model {
    let mut machine = Machine::rbm(vec![visible.clone()], Layer::neutral(Units::Binary, filters.rows()));
    machine.couplings[0].weights = filters.transposed();
    Model::imported(Undirected::without_data(machine), schema)
}

impl Model {
    /// Shows at most `most` units, each with its `top` weights. If the model has several inputs, the weights are those
    /// on the named input, or else on the first that has words or pictures.
    pub(crate) fn weights_on(&self, input: Option<&str>, (most, top): (usize, usize), isa: Isa) -> Result<Inspection> {
        let telling = |own: &Schema| own.kind() != Kind::Array || own.picture_shape().is_some();
        let mut inputs = self.schema.inputs();
        let place = inputs.iter().position(|(_, own)| telling(own)).unwrap_or(0);
        let place = input.map_or(Ok(place), |name| self.schema.input(name).map(|found| found.0))?;
        if let Some(found) = self.factors(place, (most, top), isa)? {
            return Ok(found);
        } else if inputs.is_empty() || self.fitted.hidden_layers().is_empty() {
            return Ok(self.inspect_weights(most, top, isa));
        }
        let (input, schema) = inputs.swap_remove(place);
        let pathway =
            Model::imported(Undirected::without_data(self.fitted.parameters().bottom().pathway(input.parts)), schema);
        let mut found = pathway.inspect_weights(most, top, isa);
        found.explanation += &format!(" They are those of the first layer above the input {}.", input.name);
        Ok(found)
    }

    /// The weights of the factors, or `None` if the model has no factors.
    fn factors(&self, place: usize, (most, top): (usize, usize), isa: Isa) -> Result<Option<Inspection>> {
        let base = &self.fitted.base().layers;
        let of_input = |place: usize, filters: &Matrix| {
            with_filters(&base[place], filters, self.schema.inputs().swap_remove(place).1)
        };
        let (mut found, remark) = match &self.fitted {
            Fitted::Covariance(first) | Fitted::CovarianceDbn(CovarianceDbn { first, .. }) => {
                let three_way = &first.three_way;
                let mut filters = Matrix::default();
                Covariance::filters(&three_way.graph)
                    .iter()
                    .for_each(|some| filters.append(&first.components(isa).patterns(some)));
                let remark = format!(
                    "Units 0 to {} are the factors, whose outputs are squared; any others are mean units.",
                    three_way.design.factors().map_or(0, |factors| factors - 1)
                );
                (with_filters(&base[0], &filters, self.schema.clone()).inspect_weights(most, top, isa), remark)
            }
            Fitted::Caption(CaptionModel(three_way)) if place == 0 => {
                let words = of_input(0, &Captioner::word_vectors(&three_way.graph).transposed());
                (
                    words.inspect_weights(most, top, isa),
                    "Here a unit is a factor, which the picture turns up or down.".into(),
                )
            }
            Fitted::Caption(_) => {
                return Err(Error::new(
                    ErrorKind::Options,
                    format!("a {} model shows only the input text", Family::Caption),
                ));
            }
            Fitted::Gated(GatedRbm(three_way)) => {
                let filters = Gated::new(&three_way.graph, isa).filter_pairs();
                let models = [0, 1].map(|place| of_input(place, &filters[place]));
                let mut found = models[place].inspect_weights(most, top, isa);
                let Some(shape) = models[0].filter_shape().filter(|&shape| Some(shape) == models[1].filter_shape())
                else {
                    return Ok(Some(found));
                };
                let named = [0, 1].map(|place| models[place].filters());
                let numbers = found.units.iter().filter_map(|each| each.unit.strip_prefix("hidden_")?.parse().ok());
                let pixels = numbers.take(2048).flat_map(|filter| named.each_ref().map(|own| own.picture(filter, isa)));
                (found.title, found.drawn) =
                    ("Filter pairs", Some(Block::Tiles(Tiles::new("", shape, pixels.collect()))));
                (
                    found,
                    "They come in pairs: a pattern in x, and beside it the pattern in y that it is matched with."
                        .into(),
                )
            }
            _ => return Ok(None),
        };
        found.explanation += &format!(" {remark}");
        Ok(Some(found))
    }
}
