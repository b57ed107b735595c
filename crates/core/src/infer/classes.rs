//! The probabilities of each row's classes.

use super::first_features;
use crate::base::error::require;
use crate::base::observer::Observer;
use crate::base::statistics::log_sum_exp;
use crate::dense::Pass;
use crate::estimate::mean_field::MeanField;
use crate::models::deep::{classify, in_blocks, label_log_f, with_mean_field};
use crate::rows::Rows;
use crate::{Fitted, Result};
use harmonium_kernels::{Isa, Matrix};

/// Rows × classes: by the model's classifier, or else by its label unit.
pub fn class_probabilities(model: &Fitted, rows: &Rows, isa: Isa, observer: &dyn Observer) -> Result<Matrix> {
    model.machine.check_rows(rows)?;
    if let Some(above) = model.three_way.as_ref().and_then(|three_way| three_way.above.as_ref()) {
        return class_probabilities(above, &first_features(model, rows, isa, observer)?, isa, observer);
    }
    if let Some(network) = &model.classifier {
        return classify(network, &model.base, &*with_mean_field(model, rows, isa, observer)?, isa, observer);
    }
    require!(
        model.label_units().is_some(),
        Unsuitable,
        "this model knows no labels; teach it some with `finetune --labels`"
    );
    let Some(stack) = &model.stack else {
        let networks = (&model.machine, &*model.first_guess());
        return in_blocks(rows, (isa, observer), |observed| {
            let mut field = MeanField::from_network(networks, (observed, &model.base), MeanField::SWEEPS, isa);
            field.pass.values.pop().unwrap_or_default()
        });
    };
    in_blocks(rows, (isa, observer), |observed| {
        let highest = stack.highest(Pass::of(&stack.up, observed, &model.base, isa).forward(None).values);
        let log_f = label_log_f(&model.undirected().machine, &highest, isa);
        let totals: Vec<f64> = log_f.iter().map(|each| log_sum_exp(each)).collect();
        Matrix::from_fn(log_f.len(), log_f[0].len(), |row, class| (log_f[row][class] - totals[row]).exp() as f32)
    })
}
