//! The forms that the search finds, as witnesses for the checker.

use surestep_linalg::Matrix;
use surestep_model::certificate::{fraction, matrix};
use surestep_numeric::{ExactMatrix, Number, Rational, round_down};
use surestep_verify::format::mean_square as format;

use super::equation::{Averaged, Budget, Equation};
use super::interval::{Knot, cover};
use super::moment::SecondMoment;
use super::parts::{self, Part};
use super::{MeanSquare, Runs, escape};
use crate::Settings;

/// The multiplications of long integers that one proof may cost the checker, which is about a second's worth.
const USUAL_CHECK_WORK: usize = 12_000_000;
/// The same on request.
const FULL_CHECK_WORK: usize = 60 * USUAL_CHECK_WORK;
/// The checker's limit on terms × weights.
const MOST_TERM_ENTRIES: usize = 1 << 22;
/// The significant digits of a knot's step size.
const KNOT_DIGITS: i32 = 8;
/// The significant digits of the largest step size that is claimed.
pub const CLAIM_DIGITS: i32 = 3;
/// The bits of the largest entry in the difference that escapes.
const DIFFERENCE_BITS: u32 = 40;

/// What a claim about the mean square holds beside its runs.
pub struct Witness {
    pub parts: Vec<format::Part>,
    pub escape: Option<format::Escape>,
}

impl Runs<'_> {
    /// The parts on the problem's own features, and how many knots the checker can afford in each.
    fn parts_to_prove(&self, settings: &Settings) -> Option<(Vec<Part>, usize)> {
        let process = self.process(settings, self.source.sampling, &self.doubles.task.features).ok()?;
        let ridge_terms = process.ridge.iter().filter(|&&ridge| ridge != 0.0).count();
        let size = process.weight_count();
        let outcomes = process.states.iter().flat_map(|state| &state.outcomes);
        let terms: usize = outcomes.clone().map(|outcome| 1 + outcome.terms.len()).sum();
        let ridge_terms = ridge_terms * outcomes.count();
        // A term of the ridge has one entry, so it costs a few rows where another costs a whole form.
        let knot_work = (terms + 4 * process.states.len()) * (size + 4).pow(2) + 4 * ridge_terms * size;
        let most_knots = if self.is_full { FULL_CHECK_WORK } else { USUAL_CHECK_WORK } / knot_work;
        let fits = most_knots >= 2 && (terms + ridge_terms) * size <= MOST_TERM_ENTRIES;
        fits.then(|| parts::split(process))?.map(|parts| (parts, most_knots))
    }

    /// A witness of stability at all step sizes up to `top`, or up to as large a one as the work allows.
    pub fn witness_up_to(&self, settings: &Settings, top: &Rational) -> Option<(Witness, Rational)> {
        let (parts, most_knots) = self.parts_to_prove(settings)?;
        let budget = Budget::new(self.work());
        let mut reached = top.clone();
        let mut stored = Vec::new();
        for part in &parts {
            let mut knots = Vec::new();
            if part.moves() {
                let moment = SecondMoment::new(&part.process);
                let averaged = moment.is_closed().then(|| Averaged::new(&moment)).transpose().ok()?;
                let equation = Equation { moment: &moment, averaged: averaged.as_ref(), budget: &budget };
                let keep = |knot: &Knot| knots.push(stored_knot(&decimal(knot.step_size, KNOT_DIGITS), &knot.forms));
                let coverage = cover(&equation, top.to_double(), most_knots, keep);
                reached = reached.min(decimal(coverage.stable_up_to, CLAIM_DIGITS));
            }
            stored.push(stored_part(part, knots.into_iter().collect::<Option<_>>()?));
        }
        Some((Witness { parts: stored, escape: None }, reached))
    }

    /// A witness of stability or of instability at one step size.
    pub fn witness_at(&self, settings: &Settings, step_size: &Rational) -> Option<Witness> {
        let (parts, _) = self.parts_to_prove(settings)?;
        let budget = Budget::new(self.work());
        let double = step_size.to_double();
        let mut stable = Vec::new();
        for part in &parts {
            if !part.moves() {
                stable.push(stored_part(part, Vec::new()));
                continue;
            }
            let moment = SecondMoment::new(&part.process);
            let averaged = moment.is_closed().then(|| Averaged::new(&moment).ok()).flatten();
            let solution =
                Equation { moment: &moment, averaged: averaged.as_ref(), budget: &budget }.probe(double, None);
            let forms = moment.rounded(&solution.forms, double, double);
            let stored = stored_part(part, vec![stored_knot(step_size, &forms)?]);
            match solution.verdict {
                MeanSquare::Stable => stable.push(stored),
                MeanSquare::Undecided => {}
                MeanSquare::Unstable => {
                    let features = &self.doubles.task.features;
                    let process = self.process(settings, self.source.sampling, features).ok()?;
                    if let Some(found) = escape::find(&process, part, &forms, features.columns(), double) {
                        let difference = matrix(&ExactMatrix::rounded_multiple(&found.difference, DIFFERENCE_BITS)?);
                        let escape = Some(format::Escape { difference, path: found.path });
                        return Some(Witness { parts: vec![stored], escape });
                    }
                }
            }
        }
        (stable.len() == parts.len()).then_some(Witness { parts: stable, escape: None })
    }
}

/// `value` rounded down, where a double that stands for a short decimal gives that decimal.
fn decimal(value: f64, digits: i32) -> Rational {
    round_down(value * (1.0 + 1e-13), digits).unwrap_or(Rational::ZERO)
}

fn stored_part(part: &Part, knots: Vec<format::Knot>) -> format::Part {
    format::Part { nodes: part.states.clone(), coordinates: part.coordinates.clone(), knots }
}

/// The lower triangle of each form, or of one if all are the same.
fn stored_knot(step_size: &Rational, forms: &Matrix) -> Option<format::Knot> {
    let size = forms.columns().isqrt();
    let is_shared = (0..forms.rows()).all(|state| forms.row(state) == forms.row(0));
    let places: Vec<usize> = (0..size).flat_map(|row| row * size..=row * size + row).collect();
    let rows = if is_shared { 1 } else { forms.rows() };
    let triangles = Matrix::from_fn(rows, places.len(), |state, at| forms[(state, places[at])]);
    Some(format::Knot { step_size: fraction(step_size), forms: matrix(&ExactMatrix::from_doubles(&triangles)?) })
}
