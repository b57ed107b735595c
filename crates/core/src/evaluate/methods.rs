//! Which methods suit a model.

use super::latent::Latent;
use crate::base::error::require;
use crate::estimate::{Method, csl, exact, missing, pseudo};
use crate::models::Family;
use crate::rows::Rows;
use crate::{Error, Fitted, Result};

/// The methods to run, best first.
pub fn choose(model: &Fitted, rows: &Rows, asked: &[Method]) -> Result<Vec<Method>> {
    let (family, machine) = (model.family(), &model.undirected().machine);
    require!(
        family != Family::Autoencoder,
        Unsuitable,
        "an autoencoder has no likelihood, only an error of reconstruction; for a likelihood, train with --model dbn"
    );
    let deep = matches!(family, Family::Dbm | Family::Dbn | Family::Helmholtz);
    let of_rows = |enough: f64| match &model.stack {
        Some(stack) => Latent::cost_of_sum(stack, rows.len()),
        // A sum that is out of reach need not be measured.
        None if exact::cost(machine) > enough => 0.0,
        None => missing::exact_cost(machine, rows, enough),
    };
    let estimator = if family == Family::Helmholtz { Method::Importance } else { Method::Ais };
    let mut methods = match (asked, family) {
        ([_, ..], _) => asked.to_vec(),
        // Annealing would cost these more than their sum, however many rows have missing cells.
        (_, Family::Independent | Family::Mixture) => vec![Method::Exact],
        _ if exact::cost(machine) + of_rows(exact::CHEAP) <= exact::CHEAP => vec![Method::Exact],
        (_, Family::Helmholtz) => vec![Method::Bound],
        _ if deep => vec![Method::Raise, Method::Bound],
        _ => vec![Method::Ais, Method::Raise],
    };
    // The bound needs a Z, and the draws behind it give the estimate as well.
    if methods.contains(&Method::Bound) && !methods.contains(&Method::Exact) {
        methods.push(estimator);
    }
    methods.sort();
    methods.dedup();
    for method in &methods {
        match method {
            Method::Exact => {
                exact::check(machine)?;
                let affordable = !deep || of_rows(exact::LIMIT) <= exact::LIMIT;
                require!(
                    affordable,
                    Unsuitable,
                    "this model has too many hidden states to sum for each row; leave out --method"
                );
            }
            Method::Ais | Method::Raise => {
                let remedy = "use --method importance,bound";
                require!(family != Family::Helmholtz, Options, "a Helmholtz machine has no Z to anneal for; {remedy}");
            }
            Method::Csl | Method::Pseudo if deep => {
                return Err(Error::Options(
                    "--method csl and pseudo are not for deep models; leave out --method".into(),
                ));
            }
            Method::Csl => csl::check(machine)?,
            Method::Pseudo => pseudo::check(rows)?,
            Method::Importance | Method::Bound => {}
        }
    }
    Ok(methods)
}
