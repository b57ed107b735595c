//! A coding in words.

use super::{Coding, Variable};
use crate::relations::{Formula, Relation, Rule};
use crate::states::States;
use itertools::Itertools;

/// A number to four significant digits, or to a whole one.
fn short(value: f64) -> String {
    let decimals = (3.0 - value.abs().log10().floor()).clamp(0.0, 12.0) as usize;
    (format!("{value:.decimals$}").parse::<f64>().unwrap_or(value) + 0.0).to_string()
}

impl Coding {
    /// The names of all variables, given those of the user's columns.
    fn names(&self, columns: &[String]) -> Vec<String> {
        let blocks = self.blocks.iter().map(|block| format!("{} … {}", columns[block.start], columns[block.end - 1]));
        columns.iter().cloned().chain(blocks).collect()
    }

    /// For each site of each layer, its name and a label for each state. `spell` writes a value of one of the user's columns.
    pub fn labels(&self, columns: &[String], spell: &dyn Fn(usize, f64) -> String) -> Vec<Vec<(String, Vec<String>)>> {
        let names = self.names(columns);
        let of_site = |(index, variable): (usize, &Variable)| {
            let text = |value: f64| match index.checked_sub(self.width()) {
                Some(block) if value > 0.0 => columns[self.blocks[block].start + value as usize - 1].clone(),
                Some(_) => "none".into(),
                None if variable.relation.is_some() => short(value),
                None => spell(index, variable.grid.outward(variable.grid.snap(value))),
            };
            let label = |state: usize| match (variable.bins().map(|bins| bins.pieces(state)), &variable.own) {
                (Some(pieces), _) => {
                    let inset = 0.01 * variable.grid.step * f64::from(variable.relation.is_none());
                    let low = pieces[0].value.unwrap_or(pieces[0].low + inset);
                    let high = pieces[pieces.len() - 1].value.unwrap_or(pieces[pieces.len() - 1].high - inset);
                    [text(low), text(high)].into_iter().dedup().join("..")
                }
                (_, States::Pools(pools)) => match pools.members(state) {
                    [one] => text(*one as f64),
                    several => format!("{} and {} more", text(several[0] as f64), several.len() - 1),
                },
                _ => String::new(),
            };
            let name = if variable.relation.is_some() {
                format!("residual of {}", names[index])
            } else {
                names[index].clone()
            };
            (name, (0..variable.state_count()).map(label).collect())
        };
        (0..self.layers.len()).map(|part| self.variables_of(part).map(of_site).collect()).collect()
    }

    /// Each relation and rule as a line.
    pub fn describe(&self, columns: &[String]) -> Vec<String> {
        let names = self.names(columns);
        let mut lines =
            Vec::from_iter(names[self.width()..].iter().map(|block| format!("at most one of {block} is on")));
        for (index, variable) in self.variables.iter().enumerate() {
            match &variable.relation {
                Some(Relation::Formula(formula)) => {
                    lines.push(format!("{} {}", names[index], equation(formula, &names)))
                }
                Some(Relation::Lookup(lookup))
                    if lookup.keys[0] < self.width() || !self.blocks.iter().any(|block| block.contains(&index)) =>
                {
                    let keys = lookup.keys.iter().map(|&key| &names[key]).join(" and ");
                    lines.push(format!(
                        "{} is {}fixed by {keys}",
                        names[index],
                        if lookup.is_exact() { "" } else { "nearly " }
                    ));
                }
                _ => {}
            }
        }
        let (orders, exclusions): (Vec<&Rule>, Vec<&Rule>) =
            self.rules.iter().partition(|rule| matches!(rule, Rule::Order(_)));
        lines.extend(orders.iter().map(|rule| rule.columns().map(|column| &names[column][..]).join(" ≤ ")));
        lines.extend(match exclusions[..] {
            [] => None,
            [one] => Some(format!(
                "some values of {} never occur together",
                one.columns().map(|own| &names[own][..]).join(" and ")
            )),
            _ => Some(format!("in {} pairs of columns, some values never occur together", exclusions.len())),
        });
        lines
    }
}

fn equation(formula: &Formula, names: &[String]) -> String {
    let mut right = String::new();
    let constant = if formula.is_product { formula.intercept.exp() } else { formula.intercept };
    if formula.is_product {
        right = short(constant);
    }
    for term in &formula.terms {
        let name = &names[term.column];
        let size = short(term.coefficient.abs());
        let sign = if term.coefficient < 0.0 { "-" } else { "+" };
        right += &match (formula.is_product, size == "1") {
            (true, true) if term.coefficient > 0.0 => format!(" × {name}"),
            (true, _) => format!(" × {name}^{}", short(term.coefficient)),
            (false, true) => format!(" {sign} {name}"),
            (false, false) => format!(" {sign} {size} {name}"),
        };
    }
    right += &match formula.key {
        Some(key) => {
            format!(" {} for each {}", if formula.is_product { "× a factor" } else { "+ a constant" }, names[key])
        }
        None if formula.is_product || constant.abs() < 1e-9 => String::new(),
        None => format!(" {} {}", if constant < 0.0 { "-" } else { "+" }, short(constant.abs())),
    };
    format!("{} {}", if formula.is_exact() { "=" } else { "≈" }, right.trim_start_matches(" + ").trim_start())
}
