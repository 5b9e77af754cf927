//! What each result shows on its page: what to do next, and its pictures.

pub mod analyze;
mod control;
mod diagram;
mod frontier;
pub mod gate;
mod grid;
pub mod learn;
pub mod monitor;
pub mod planning;
pub mod policies;
mod policy;
mod sampled;
pub mod segments;
pub mod spectrum;
pub mod states;
pub mod train;

use surestep_numeric::short;
use surestep_report::{Bar, Bars, Figure, Picture};

/// Costs past this many get no picture of their own.
const MOST_COSTS: usize = 8;

/// The `costs` that get a picture, beginning with those that break their limit.
fn worst_first<T>(costs: impl IntoIterator<Item = T>, is_broken: impl Fn(&T) -> bool) -> impl Iterator<Item = T> {
    let (broken, kept): (Vec<T>, Vec<T>) = costs.into_iter().partition(is_broken);
    broken.into_iter().chain(kept).take(MOST_COSTS)
}

/// A bar whose words end in its value.
fn bar(words: &str, value: f64, range: Option<[f64; 2]>) -> Bar {
    Bar { label: format!("{words}: {}", short(value)), value: Some(value), range }
}

fn limit_label(limit: f64) -> String {
    format!("Limit {}", short(limit))
}

/// Values of the cost `name` beside its limit.
fn against_limit(name: &str, limit: f64, bars: Vec<Bar>, caption: &str) -> Figure {
    let bars = Bars { axis: format!("Expected sum of {name}"), bars, limit: Some((limit_label(limit), limit)) };
    Figure::new(format!("{name} against its limit"), Picture::Bars(bars), caption)
}
