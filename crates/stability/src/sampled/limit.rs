//! The least step size at which runs along a trajectory turn unstable in mean square.

use surestep_linalg::Matrix;

use super::equation::{Budget, Equation};
use super::interval::{MOST_KNOTS, cover};
use super::{Limit, MeanSquare, Obstacle, SAFE_SHARE};

/// How often the first step size is halved, or doubled, in search of the other verdict.
const MOST_OCTAVES: usize = 64;
/// Forms of up to this many entries are cheap, and get the fine resolution and the second cover.
const MOST_CHEAP_ENTRIES: usize = 1 << 13;
const FINE_RESOLUTION: f64 = 1e-5;
const COARSE_RESOLUTION: f64 = 9e-3;
/// A limit counts as located once it is known to within this share.
const LOCATED: f64 = 0.01;
/// The factor of the first move from a guess. Three bisections of it locate the limit.
const STRIDE_FROM_A_GUESS: f64 = 1.07;
/// The share of the limit up to which a second cover looks for unstable stretches.
const NEARLY_ALL: f64 = 0.9;
/// How many unstable stretches, each below the last, are followed up.
const MOST_STRETCHES: usize = 8;

/// What probes have shown so far.
struct Bracket {
    /// A stable step size, or 0.
    stable: f64,
    /// The forms there, from which the next probe starts.
    forms: Option<Matrix>,
    /// The least step size that was not shown to be stable.
    above: f64,
    /// The least that was shown to be unstable.
    unstable: f64,
}

impl Bracket {
    fn below(unstable: f64) -> Self {
        Self { stable: 0.0, forms: None, above: unstable, unstable }
    }

    fn probe(&mut self, equation: &Equation<'_>, step_size: f64) {
        let solution = equation.probe(step_size, self.forms.clone());
        match solution.verdict {
            MeanSquare::Stable => {
                self.stable = step_size;
                self.forms = Some(solution.forms);
            }
            MeanSquare::Unstable => {
                *self = Self { stable: self.stable, forms: self.forms.take(), ..Self::below(step_size) }
            }
            MeanSquare::Undecided => self.above = step_size,
        }
    }

    /// Moves from `first` until the verdict changes or `ceiling` is stable, and then bisects. It moves by the factor
    /// `stride`, which is squared each time until it is 2.
    fn narrow(&mut self, equation: &Equation<'_>, first: f64, mut stride: f64, ceiling: f64, resolution: f64) {
        let mut step_size = first.min(ceiling);
        for _ in 0..MOST_OCTAVES {
            self.probe(equation, step_size);
            if self.stable >= ceiling || equation.budget.is_spent() {
                return;
            }
            step_size = match (self.stable > 0.0, self.above.is_finite()) {
                (true, true) => break,
                (true, false) => (stride * step_size).min(ceiling),
                (false, _) => step_size / stride,
            };
            stride = stride.powi(2).min(2.0);
        }
        let is_open = |it: &Self| it.stable > 0.0 && it.above.is_finite() && it.above > (1.0 + resolution) * it.stable;
        while is_open(self) && !equation.budget.is_spent() {
            self.probe(equation, self.stable.midpoint(self.above));
        }
    }
}

/// The limit of one part, looking no further than `ceiling`. Covers are paid for from `cover_budget`, so that a search
/// that runs out of work still leaves a step size. Where each probe is costly, the search starts from `guess`.
pub fn find(
    equation: &Equation<'_>,
    cover_budget: &Budget,
    ceiling: f64,
    guess: impl FnOnce() -> Option<f64>,
) -> Result<Limit, Obstacle> {
    let covering = Equation { budget: cover_budget, ..*equation };
    let failure = || {
        if equation.budget.is_spent() || cover_budget.is_spent() { Obstacle::OutOfWork } else { Obstacle::Unresolved }
    };
    let is_cheap = equation.moment.entry_count() <= MOST_CHEAP_ENTRIES;
    let resolution = if is_cheap { FINE_RESOLUTION } else { COARSE_RESOLUTION };
    let is_worth_a_guess = !is_cheap && !ceiling.is_finite() && equation.moment.is_closed();
    let (mut first, stride) = match is_worth_a_guess.then(guess).flatten().filter(|guess| guess.is_normal()) {
        Some(guess) => (guess, STRIDE_FROM_A_GUESS),
        None if ceiling.is_finite() => (ceiling, 2.0),
        None => (equation.moment.largest_update().recip(), 2.0),
    };
    if !first.is_normal() {
        return Err(Obstacle::Unresolved);
    }
    let mut bracket = Bracket::below(f64::INFINITY);
    for _ in 0..MOST_STRETCHES {
        bracket.narrow(equation, first, stride, ceiling, resolution);
        if bracket.stable == 0.0 {
            return Err(failure());
        }
        let wanted = SAFE_SHARE * bracket.stable;
        let coverage = cover(&covering, wanted, MOST_KNOTS, |_| ());
        let looks_further = is_cheap && coverage.stable_up_to == wanted;
        let further = || {
            looks_further.then(|| cover(equation, NEARLY_ALL * bracket.stable, MOST_KNOTS, |_| ()).unstable).flatten()
        };
        if let Some(unstable) = coverage.unstable.or_else(further) {
            bracket = Bracket::below(unstable);
            first = unstable / 2.0;
        } else if coverage.stable_up_to == 0.0 {
            return Err(failure());
        } else {
            let is_located = bracket.unstable <= (1.0 + LOCATED) * bracket.stable;
            return Ok(Limit {
                step_size: bracket.stable,
                is_sharp: is_located && coverage.stable_up_to == wanted,
                safe: coverage.stable_up_to,
            });
        }
    }
    Err(Obstacle::Unresolved)
}
