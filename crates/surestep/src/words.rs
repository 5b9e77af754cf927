//! Numbers in sentences.

use std::cmp::Ordering;

use surestep_model::Problem;
use surestep_numeric::{Figure, Number, Rational, exact_text, short};

/// A figure in full if that is short, else rounded.
pub fn figure(figure: &Figure) -> String {
    figure.exact.as_ref().map(exact_text).filter(|text| text.len() <= 7).unwrap_or_else(|| short(figure.value))
}

/// A figure that is to be compared with `limit`, so that rounding hides no difference.
pub fn against(figure: &Figure, limit: &Rational) -> String {
    let (text, limit_value) = (short(figure.value), limit.to_double());
    let side = figure.exact.as_ref().map_or_else(|| figure.value.total_cmp(&limit_value), |exact| exact.cmp(limit));
    match side {
        _ if figure.exact.as_ref().is_some_and(|exact| exact_text(exact) == text) => text,
        Ordering::Less if text == short(limit_value) => format!("just under {}", exact_text(limit)),
        Ordering::Greater if text == short(limit_value) => format!("just over {}", exact_text(limit)),
        Ordering::Equal => exact_text(limit),
        _ => text,
    }
}

/// The first entries of a vector.
pub fn vector(figures: &[Figure]) -> String {
    let shown: Vec<String> = figures.iter().take(12).map(|figure| short(figure.value)).collect();
    format!("({}{})", shown.join(", "), if figures.len() > shown.len() { ", …" } else { "" })
}

/// A chance as a percentage, which is 0% or 100% only if the chance is 0 or 1.
pub fn percent(chance: f64) -> String {
    match short(100.0 * chance) {
        text if text == "100" && chance < 1.0 => "over 99.99%".to_owned(),
        text => text + "%",
    }
}

/// A count with its noun.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A problem's source and title.
pub fn title<N>(problem: &Problem<N>) -> String {
    problem
        .name
        .as_ref()
        .map_or_else(|| problem.place.source.to_string(), |name| format!("{}: {name}", problem.place.source))
}

/// A double in nine significant digits.
pub fn precise(value: f64) -> String {
    let rounded: f64 = format!("{value:.8e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-5..1e12).contains(&rounded.abs()) {
        (rounded + 0.0).to_string()
    } else {
        format!("{rounded:e}")
    }
}

/// The name of the one log, or how many there are.
pub fn logs(sources: &[String]) -> String {
    if let [only] = sources { only.clone() } else { counted(sources.len() as u64, "log") }
}

/// What follows a confidence that so many `candidates` share.
pub fn over_candidates(candidates: u32) -> String {
    if candidates > 1 { format!(" over {candidates} candidates") } else { String::new() }
}

pub fn assuming(assumptions: &[&str]) -> String {
    format!("This assumes that: {}.", assumptions.join("; "))
}

pub const NO_FEASIBLE_POLICY: &str = "Infeasible: no policy keeps the limits";
pub const BOUNDS_DO_NOT_MEET: &str = "Undecided: the bounds do not meet";
pub const FOR_BOUNDS_THAT_MEET: &str = "Raise --tolerance, loosen the limits a little, or pass --exact.";
pub const TOO_CLOSE_TO_CALL: &str = "Undecided: the policy is too close to a limit to call; try --exact";
pub const PAST_EXACT_WORK: &str = "The problem is past the size for exact work, so these are bounds in floating point.";
pub const NO_EXACT_ANSWER: &str = "Undecided: there is no exact answer at this size";
pub const WITHOUT_EXACT: &str = "Leave out --exact and --certificate for an answer from bounds that include rounding.";

/// A bound in four digits, rounded away from the estimate so that it stays a bound.
pub fn outward(bound: f64, upwards: bool) -> String {
    let nearest: f64 = short(bound).parse().unwrap_or(bound);
    let is_safe = if upwards { nearest >= bound } else { nearest <= bound };
    if is_safe {
        short(bound)
    } else {
        short(nearest + 10f64.powf(bound.abs().log10().floor() - 3.0) * if upwards { 1.0 } else { -1.0 })
    }
}

/// A limit or a rate in four digits, rounded down so that "below this" and "at least this" stay true.
pub fn rounded_down(value: f64) -> String {
    outward(value, false)
}
