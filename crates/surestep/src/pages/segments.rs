//! The segments of `gate` in pictures.

use surestep_report::{Bars, Figure, Picture};

use super::gate::limit_line;
use super::{bar, worst_first};
use crate::Gating;

const MOST_BARS: usize = 30;

/// For each requirement, the bounds of the segments beside its limit.
pub fn figures(gating: &Gating) -> Vec<Figure> {
    let (worst, all) = (gating.worst_segments(), &gating.report.bounds);
    let figure = |index: usize| {
        let quantity = gating.terms.quantity(&all[index].requirement);
        let limit = limit_line(all[index].requirement.rule);
        let bars = worst.iter().take(MOST_BARS).map(|(segment, gating)| {
            let bounds = &gating.report.bounds[index];
            let label =
                if limit.is_some() { format!("{segment}, {}", bounds.verdict.label()) } else { segment.clone() };
            bar(&label, bounds.estimate, Some([bounds.lower, bounds.upper]))
        });
        let shown =
            if worst.len() > MOST_BARS { format!(" These are {MOST_BARS} of {}.", worst.len()) } else { String::new() };
        Figure::new(
            format!("{quantity} in each segment"),
            Picture::Bars(Bars { axis: quantity, bars: bars.collect(), limit }),
            format!("Each segment's estimate and bounds, beginning with those that do not pass.{shown}"),
        )
    };
    worst_first(0..all.len(), |&index| all[index].verdict != surestep_gate::Verdict::Accept).map(figure).collect()
}
