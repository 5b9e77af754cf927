//! The page of a monitor.

use surestep_monitor::rules::{DRIFT, DRIFT_STANDARD_ERRORS};
use surestep_monitor::{Check, Monitor};
use surestep_report::{Axis, Chart, Figure, Mark, Picture};

/// A linear axis follows the data to this many bounds. Further out, the possible range would shrink to a line.
const VIEW: f64 = 5.0;

pub fn figures(monitor: &Monitor) -> Vec<Figure> {
    let (history, bound) = (monitor.history(), monitor.bound());
    let Some(first) = history.first() else { return Vec::new() };
    let line = |style: usize, name: &str, pick: &dyn Fn(&Check) -> f64| {
        let points = history.iter().map(|check| [check.time() as f64, pick(check)]);
        Mark::Line(style, name.to_owned(), points.filter(|[_, height]| height.is_finite()).collect())
    };
    let band = |name: &str, pick: &dyn Fn(&Check) -> Option<[f64; 2]>| {
        let points = history.iter().filter_map(|check| pick(check).map(|[low, high]| [check.time() as f64, low, high]));
        let points: Vec<[f64; 3]> = points.filter(|point| point.iter().all(|number| number.is_finite())).collect();
        (!points.is_empty()).then(|| Mark::Band(2, name.to_owned(), points))
    };
    let chart = |y: Axis, band: Option<Mark>, lines: Vec<Mark>| {
        let x = Axis::linear(if first.updates.is_some() { "Updates" } else { "Checks" }).counting();
        let alarm = monitor.alarm().map(|alarm| Mark::Moment("Alarm".to_owned(), alarm.check.time() as f64));
        Picture::Chart(Chart { x, y, marks: band.into_iter().chain(lines).chain(alarm).collect() })
    };

    let view = VIEW * bound.value;
    let mut figures = vec![Figure::new(
        "The values against their possible range",
        chart(
            Axis::linear("Value").within([-view, view]),
            band("Possible", &|check| monitor.bound_at(check).possible.map(|range| [range.low, range.high])),
            vec![
                line(0, "Largest", &|check| check.values.high),
                line(4, "Mean", &|check| check.mean_value),
                line(1, "Smallest", &|check| check.values.low),
            ],
        ),
        "The values of each check's batch. The band is what the rewards so far, or the declared range, allow.",
    )];
    if monitor.peak() > view {
        let lines =
            vec![line(0, "Largest size", &|check| check.size), line(2, "Bound", &|it| monitor.bound_at(it).value)];
        let caption = "The values leave the first chart. A straight line on a logarithmic axis is exponential growth.";
        figures.push(Figure::new("How far they went", chart(Axis::logarithmic("Size"), None, lines), caption));
    }
    let view = VIEW * DRIFT * bound.td_error;
    figures.push(Figure::new(
        "The mean TD error",
        chart(
            Axis::linear("Target less value").including([0.0]).within([-view, view]),
            band(&format!("Within {DRIFT_STANDARD_ERRORS} standard errors"), &|check| {
                Some([-1.0, 1.0].map(|side| check.mean_td_error + side * DRIFT_STANDARD_ERRORS * check.standard_error))
            }),
            vec![line(0, "Mean", &|check| check.mean_td_error)],
        ),
        "Where it stays larger than any reward, the critic is chasing its own targets.",
    ));
    figures
}
