//! The means of every layer, given what there is of a row. An absent input is inferred from the others.

use crate::base::memory::check_memory;
use crate::base::observer::Observer;
use crate::dense::{Observed, Pass, map_ranges};
use crate::estimate::mean_field::MeanField;
use crate::machine::Machine;
use crate::machine::network::Network;
use crate::rows::{Cells, Part, Rows};
use crate::units::Units;
use crate::{Fitted, Result};
use harmonium_kernels::{Isa, Matrix};
use std::borrow::Cow;
use std::ops::Range;

pub struct Beliefs<'a> {
    model: &'a Fitted,
    /// A machine's guess at its mean field, or else the pass upwards.
    network: Cow<'a, Network>,
    sweeps: usize,
    isa: Isa,
}

impl<'a> Beliefs<'a> {
    pub fn new(model: &'a Fitted, sweeps: Option<usize>, isa: Isa) -> Beliefs<'a> {
        let network =
            if model.stack.is_some() { Cow::Owned(Network(model.upward_chain())) } else { model.first_guess() };
        Beliefs { model, network, sweeps: sweeps.unwrap_or(MeanField::SWEEPS), isa }
    }

    pub fn layers(&self) -> &Machine {
        &self.network
    }

    /// By mean field in a machine. A directed model makes one pass upwards, with missing cells at their base rates, and with pathways
    /// a pass downwards for what is absent.
    pub fn of(&self, observed: &Observed) -> Vec<Matrix> {
        let (Fitted { machine, base, stack, .. }, isa) = (self.model, self.isa);
        let mut up = Pass::of(&self.network, observed, base, isa).forward(None);
        let Some(stack) = stack else {
            return MeanField::new((machine, None), observed, &up, None, self.sweeps).pass.values;
        };
        if !observed.has_missing || !self.model.is_forked() {
            return up.values;
        }
        let mut highest = stack.highest(up.values.clone());
        if let Some(Fitted { machine: top, base, .. }) = stack.top_model() {
            // The pathways have the order of the first tier, which the top machine reverses.
            for (cells, first) in highest.iter_mut().zip(stack.up.tier(1).rev()) {
                let parts = stack.up.couplings.iter().filter(|each| each.upper == first).map(|each| each.lower);
                let (absent, size) =
                    ((0..up.rows()).filter(|&row| observed.lacks(parts.clone(), row)), cells.columns());
                absent.for_each(|row| cells.row_mut(row)[..size].fill(f32::NAN));
            }
            let seen = Observed { first: 0, lengths: vec![1.0; up.rows()], cells: highest, has_missing: true };
            let guess = Pass::of(top, &seen, base, isa).forward(None);
            highest = MeanField::new((top, None), &seen, &guess, None, self.sweeps).pass.values;
            up.values.splice(stack.up.layers.len().., highest.pop());
        }
        let down = Pass::new(&stack.down, (0, &observed.lengths), highest, isa).forward(None);
        for (part, layer) in stack.outputs().enumerate() {
            up.values[part].clone_from(&down.values[layer]);
            observed.impose(part, &mut up.values[part]);
        }
        up.values
    }
}

impl Fitted {
    /// The network whose means a deep machine's mean field starts from.
    pub fn first_guess(&self) -> Cow<'_, Network> {
        self.recognition.as_ref().map_or_else(|| Cow::Owned(Network::bottom_up(&self.machine)), Cow::Borrowed)
    }
}

/// The rows with each missing cell at its mean, or at its likeliest colour.
pub fn imagined(model: &Fitted, rows: &Rows, isa: Isa, observer: &dyn Observer) -> Result<Rows> {
    let columns: usize = rows.parts.iter().map(|part| part.columns).sum();
    check_memory(columns as f64 * rows.len() as f64, "the completions", "use fewer rows")?;
    let (beliefs, mut all) = (Beliefs::new(model, None, isa), vec![Vec::new(); rows.parts.len()]);
    let block = |range: Range<usize>| beliefs.of(&Observed::of(rows, &Vec::from_iter(range), None, isa));
    map_ranges(rows.len(), (observer, "inferring"), block, |values| {
        for (cells, means, layer) in itertools::izip!(&mut all, values, &model.base) {
            for (row, column) in itertools::iproduct!(0..means.rows(), 0..layer.columns) {
                let colours = layer.units_of(column).map(|unit| means.row(row)[unit]).enumerate();
                let (colour, mean) = colours.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
                cells.push(if let Units::Categorical(_) = layer.units { colour as f32 } else { mean });
            }
        }
    })?;
    let parts = rows.parts.iter().zip(all).map(|(part, cells)| Part { cells: Cells::Floats(cells), ..*part }).collect();
    Ok(Rows { weights: rows.weights.clone(), groups: rows.groups.clone(), ..Rows::new(parts) })
}
