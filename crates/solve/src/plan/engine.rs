//! What the search needs of a criterion: the best policy without limits, and the values of a given one.

use surestep_model::{Criterion, Problem, Question, Rule, support};
use surestep_numeric::{Dense, ExactMatrix, Figure, Number, Rational};

use super::process::{Process, TINY};
use crate::evaluation::Total;

/// The bounds of a situation that has no finite value.
pub const NO_VALUE: [f64; 2] = [f64::NEG_INFINITY; 2];
/// Those of one whose value doubles could not find.
pub const UNKNOWN: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

/// The first situations, with their chances.
pub type Start<N> = Vec<(usize, N)>;

/// The problem's own start, if it has one.
pub fn own_start<N: Number>(problem: &Problem<N>, levels: usize) -> Option<Start<N>> {
    let start = problem.start.as_deref()?;
    Some(support(start).map(|state| (state * levels, start[state].clone())).collect())
}

/// A value for each situation.
pub struct Values {
    pub bounds: Vec<[f64; 2]>,
    /// In fractions: the values themselves, and for an average also the bias.
    pub exact: Vec<ExactMatrix>,
}

impl Values {
    /// Their mean over `start`, unless one there is not finite.
    pub fn total<N: Number>(&self, start: &Start<N>) -> Option<Total> {
        if start.iter().any(|(situation, _)| self.bounds[*situation] == NO_VALUE) {
            return None;
        }
        if let Some(values) = self.exact.first() {
            let chances: Vec<Rational> = start.iter().filter_map(|(_, chance)| chance.exact()).collect();
            let values = values.select_rows(start.iter().map(|(situation, _)| *situation));
            return Some(Total::exactly(&ExactMatrix::vector(&chances).t_times(&values).get(0, 0)));
        }
        Some(mean(start.iter().map(|(situation, chance)| (chance.to_double(), self.bounds[*situation]))))
    }
}

/// The mean of some bounds with their chances, rounding included.
pub fn mean(terms: impl ExactSizeIterator<Item = (f64, [f64; 2])> + Clone) -> Total {
    let rounding = if terms.len() == 1 { 0.0 } else { (terms.len() + 4) as f64 * f64::EPSILON };
    let end = |side: usize, outward: f64| {
        let sum: f64 = terms.clone().map(|(chance, bounds)| chance * bounds[side]).sum();
        let size: f64 = terms.clone().map(|(chance, bounds)| chance * bounds[side].abs()).sum();
        let end = if size == 0.0 || rounding == 0.0 { sum } else { sum + outward * (rounding * size + TINY) };
        if end.is_nan() { outward * f64::INFINITY } else { end }
    };
    let bounds = [end(0, -1.0), end(1, 1.0)];
    let may_be_zero = bounds[0] <= 0.0 && 0.0 <= bounds[1];
    Total { figure: Figure::of(&if may_be_zero { 0.0 } else { bounds[0].midpoint(bounds[1]) }), bounds }
}

/// A best deterministic policy.
pub struct Best<N> {
    pub rules: Vec<Rule<N>>,
    /// Each lower bound holds for these rules, and each upper bound for every policy.
    pub values: Values,
}

/// A question in terms of the indices of its quantities.
#[derive(Clone)]
pub struct Goal {
    pub criterion: Criterion,
    pub must_end: bool,
    /// The objective, and then each requirement's quantity, with the sign by which more is better.
    pub gains: Vec<(usize, Rational)>,
    /// For each requirement, the most that its negated gain may be.
    pub limits: Vec<Rational>,
    quantity_count: usize,
}

impl Goal {
    pub fn new<N: Number>(problem: &Problem<N>, question: &Question) -> Self {
        let quantities = question.quantities(&problem.mdp);
        let sign = |is_good: bool| if is_good { Rational::ONE } else { -Rational::ONE };
        let are_good = std::iter::once(!question.minimizes).chain(question.requirements.iter().map(|it| it.is_floor));
        let indices = question.asked().filter_map(|asked| quantities.iter().position(|known| known == asked));
        Self {
            criterion: question.criterion,
            must_end: question.must_end,
            gains: indices.zip(are_good.map(sign)).collect(),
            limits: question.requirements.iter().map(|it| -sign(it.is_floor) * &it.value).collect(),
            quantity_count: quantities.len(),
        }
    }

    /// The weight of each quantity, given the `prices` of the first gains.
    pub fn weights(&self, prices: &[Rational]) -> Vec<Rational> {
        let mut weights = vec![Rational::ZERO; self.quantity_count];
        self.gains.iter().zip(prices).for_each(|((quantity, sign), price)| weights[*quantity] += sign * price);
        weights
    }

    /// The weights of the gain with this `index` alone.
    pub fn alone(&self, index: usize) -> Vec<Rational> {
        self.weights(&Vec::from_iter((0..=index).map(|at| Rational::from(usize::from(at == index)))))
    }

    /// Whether a policy may make `choice` for ever, and still have a finite sum of all that is asked about.
    pub fn is_idle<N>(&self, process: &Process<N>, choice: usize) -> bool {
        !self.must_end && self.gains.iter().all(|(quantity, _)| process.amounts[*quantity].sizes[choice] == 0.0)
    }
}

/// Solves a process without limits. `None` means that it was stopped, or that the work is too much.
pub trait Engine<N> {
    /// The best policy for the sum of the quantities with these `weights`, within about `tolerance`.
    fn best(&mut self, weights: &[Rational], tolerance: f64) -> Option<Best<N>>;

    /// Whether a policy that it found may stay for ever anywhere but in a state that no action leaves.
    fn may_linger(&self) -> bool {
        true
    }

    /// The values of each of these `quantities` under `rules`, within about `tolerance`.
    fn evaluate(&mut self, rules: &[Rule<N>], quantities: &[usize], tolerance: f64) -> Option<Vec<Values>>;
}
