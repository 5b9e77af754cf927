//! Mean-square stability at every step size up to a given one.
//!
//! One step size says nothing about smaller ones: two alternating states with the features 1 and 3 are stable at 0.1
//! and at 1, but not at 0.5. So the equation is solved at knots, and Q is taken to be linear between them. On each
//! segment the decrease is then a cubic in α, which is positive definite if its four Bernstein coefficients are.

use surestep_linalg::Matrix;

use super::MeanSquare;
use super::equation::Equation;
use super::moment::{Factors, SecondMoment};

pub const MOST_KNOTS: usize = 400;
/// The most knots that wait for the segments below them. Each halves a segment.
const MOST_HALVINGS: usize = 40;
/// The residual allowed at a knot, as a share of its decrease.
const TOLERANCE: f64 = 0.05;

/// Positive definite forms whose decrease at this step size is positive definite, or 0 at the step size 0.
pub struct Knot {
    pub step_size: f64,
    pub forms: Matrix,
}

/// How far stability was shown.
pub struct Coverage {
    /// Every step size up to this one is stable.
    pub stable_up_to: f64,
    /// An unstable step size that was met on the way.
    pub unstable: Option<f64>,
}

/// Covers as much of (0, `top`] as it can, from below. It shows `keep` each knot that it reaches, in short digits.
pub fn cover(equation: &Equation<'_>, top: f64, most_knots: usize, mut keep: impl FnMut(&Knot)) -> Coverage {
    let moment = equation.moment;
    let identity = Matrix::identity(moment.weight_count());
    let stopped = |stable_up_to: f64, at: f64, verdict: MeanSquare| Coverage {
        stable_up_to,
        unstable: (verdict == MeanSquare::Unstable).then_some(at),
    };
    let at_top = equation.solve(top, &identity.scaled(top), None, TOLERANCE * top);
    if at_top.verdict != MeanSquare::Stable {
        return stopped(0.0, top, at_top.verdict);
    }
    let Some((origin, first_rate)) = origin(equation, &at_top.forms, top) else {
        return Coverage { stable_up_to: 0.0, unstable: None };
    };
    let knot = |step_size, forms, margin| Knot { step_size, forms: moment.rounded(&forms, step_size, margin) };
    let mut reached = knot(0.0, origin, top);
    keep(&reached);
    let mut waiting = vec![knot(top, at_top.forms, top)];
    let mut knots = 2;
    while let Some(next) = waiting.pop() {
        equation.budget.spend(4 * moment.work());
        if holds_between(moment, &reached, &next) {
            reached = next;
            keep(&reached);
            continue;
        }
        knots += 1;
        if knots > most_knots.min(MOST_KNOTS) || waiting.len() >= MOST_HALVINGS || equation.budget.is_spent() {
            break;
        }
        let step_size = reached.step_size.midpoint(next.step_size);
        let share = step_size / top;
        let scale = if moment.is_closed() { step_size } else { top };
        let right = first_rate.scaled(1.0 - share).shifted(share).scaled(scale);
        let guess = reached.forms.plus(1.0, &next.forms).scaled(0.5);
        let middle = equation.solve(step_size, &right, Some(guess), TOLERANCE * scale);
        if middle.verdict != MeanSquare::Stable {
            return stopped(reached.step_size, step_size, middle.verdict);
        }
        waiting.extend([next, knot(step_size, middle.forms, scale)]);
    }
    Coverage { stable_up_to: reached.step_size, unstable: None }
}

/// The forms at the step size 0, and their H. From there H moves linearly to I at `top`.
fn origin(equation: &Equation<'_>, at_top: &Matrix, top: f64) -> Option<(Matrix, Matrix)> {
    let moment = equation.moment;
    let Some(averaged) = equation.averaged else {
        // Leaving transient states is a decrease even without a step.
        let identity = Matrix::identity(moment.weight_count());
        let solution = equation.solve(0.0, &identity.scaled(top), None, TOLERANCE * top);
        return (solution.verdict == MeanSquare::Stable).then_some((solution.forms, identity));
    };
    // In a closed class all states share one form. Keeping it near the mean of those at the top makes segments long.
    let rate = moment.mean_form(at_top, &averaged.shares).times(&averaged.a).plus_transpose();
    let rate = rate.shifted((1.0 - rate.eigenvalues()?[0].re).max(0.0));
    let form = averaged.lyapunov.solve(&rate);
    form.cholesky().map(|_| (moment.everywhere(&form), rate))
}

/// Tests the two inner Bernstein coefficients, each times 3. The outer two are the decreases at the knots.
fn holds_between(moment: &SecondMoment, low: &Knot, high: &Knot) -> bool {
    let inner = |near: &Knot, far: &Knot| {
        let mixed = moment.decrease(&near.forms, Factors::between(near.step_size, far.step_size));
        moment.is_definite(&moment.decrease(&far.forms, Factors::at(near.step_size)).plus(2.0, &mixed))
    };
    inner(low, high) && inner(high, low)
}
