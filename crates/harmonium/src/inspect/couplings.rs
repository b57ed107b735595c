//! A fully visible model of spins or bits, as its fields and couplings.

use super::weights::NamedFilters;
use super::{Inspection, UnitWeights, View};
use crate::{Kind, Model};
use harmonium_core::Isa;
use harmonium_core::units::Units;
use harmonium_report::{Block, HeatMap, Tiles};

/// The most units whose matrix of couplings is drawn.
const MOST_DRAWN: usize = 1024;

impl Model {
    /// Whether its rows are nothing but binary columns or spins, and no pictures, table or documents.
    pub(crate) fn has_plain_bits(&self) -> bool {
        match self.schema.layers()[..] {
            _ if self.coded.is_some() => false,
            [(Units::Spin, _)] => true,
            [(Units::Binary, _)] => self.schema.kind() == Kind::Array && self.schema.picture_shape().is_none(),
            _ => false,
        }
    }

    /// `units` describe the visible units that `order` lists.
    pub(super) fn inspect_couplings(
        &self,
        named: &NamedFilters,
        order: &[usize],
        mut units: Vec<UnitWeights>,
        isa: Isa,
    ) -> Inspection {
        let couplings = &named.filters.parts[0];
        let layer = &self.fitted.parameters().bottom().layers[0];
        let has_spins = layer.units == Units::Spin;
        for (unit, &site) in units.iter_mut().zip(order) {
            unit.weights.retain(|coupling| coupling.weight != 0.0);
            let bias = layer.bias()[site];
            unit.field = Some(if has_spins { 0.5 * bias + couplings.row(site).iter().sum::<f32>() } else { bias });
        }
        let mut explanation = format!(
            "The model is p(s) ∝ exp(Σ h_i s_i + Σ J_ij s_i s_j), over the pairs i < j of {}. A unit's weights are its \
             couplings J.",
            if has_spins { "spins s = ±1" } else { "units s = 0 or 1" }
        );
        let drawn = match self.filter_shape() {
            Some(shape) => {
                explanation +=
                    " Each tile shows those of one spin across the lattice: light if positive, and dark if negative.";
                Some(Block::Tiles(Tiles::new("", shape, order.iter().map(|&site| named.picture(site, isa)).collect())))
            }
            None => (layer.columns <= MOST_DRAWN).then(|| {
                let sites = &Vec::from_iter(1..=layer.columns);
                let values = &Vec::from_iter(couplings.cells().map(f64::from));
                let map =
                    HeatMap { title: "Couplings J", sites, letters: None, values, dots: Vec::new(), rings: Vec::new() };
                Block::Drawings(vec![map.draw()])
            }),
        };
        Inspection { units, ..Inspection::new(View::Weights, "Couplings", explanation, drawn) }
    }
}
