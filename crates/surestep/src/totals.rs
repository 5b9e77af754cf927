//! A policy's return and costs, as rows of a table.

use surestep_model::Problem;
use surestep_numeric::{Number, Rational, exact_text, short};
use surestep_solve::evaluation::{Evaluation, Total};

use crate::words;

pub fn value_and_error(total: &Total) -> [String; 2] {
    let [lower, upper] = total.bounds;
    let error = if total.figure.exact.is_some() || lower == upper {
        "exact".to_owned()
    } else {
        format!("± {:.0e}", 1.5 * (upper - total.figure.value).max(total.figure.value - lower))
    };
    let fraction = total
        .figure
        .exact
        .as_ref()
        .map(exact_text)
        .filter(|text| text.contains('/') && text.len() <= 40)
        .map_or(String::new(), |text| format!(" = {text}"));
    [words::precise(total.figure.value) + &fraction, error]
}

/// The name, value, error and limit of the return and of each cost.
pub fn figure_rows<N: Number>(problem: &Problem<N>, evaluation: &Evaluation) -> Vec<[String; 4]> {
    let row = |name: &str, total: &Total, limit: Option<&Rational>| {
        let [value, error] = value_and_error(total);
        [name.to_owned(), value, error, limit.map_or(String::new(), |limit| short(limit.to_double()))]
    };
    let limit = |cost| problem.limits.iter().find(|limit| limit.cost == cost).map(|limit| &limit.value);
    let costs = problem
        .mdp
        .costs()
        .iter()
        .zip(&evaluation.costs)
        .enumerate()
        .map(|(cost, (name, total))| row(name, total, limit(cost)));
    [row("return", &evaluation.reward, None)].into_iter().chain(costs).collect()
}
