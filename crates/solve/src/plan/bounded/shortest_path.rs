//! Bounds on the best sum in a process that can be sure to end, and in which every loop loses.
//!
//! Policy iteration finds the best values when each step costs a little more than it does. Those satisfy v ≤ r + Pv for its
//! policy with room for rounding, so if that is sure to end, they are below its values. When each step pays a little
//! more, it finds values with v ≥ r + Pv for every choice, which are above those of any policy that is sure to end. Only these
//! two inequalities are trusted, and each is checked with a bound on its rounding.

use std::cell::Cell;

use surestep_model::Watch;

use super::chain::Chain;
use crate::float::largest;
use crate::plan::graph::{END, Graph, NONE};
use crate::plan::process::TINY;

const MOST_ROUNDS: usize = 400;
/// The least bonus, in roundings of the largest value.
const LEAST_BONUS: f64 = 24.0 * f64::EPSILON;
const MOST_FAILED_CHECKS: usize = 6;
/// A lower bound that is within this many bonuses of the ceiling takes that as its upper bound.
const NEAR_CEILING: f64 = 200.0;

/// Which bound is sought, as an index.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Lower,
    Upper,
}

pub struct ShortestPath<'a> {
    /// No choice can stay where it is.
    pub graph: &'a Graph<f64>,
    /// A lower and an upper bound on each choice's amount. A choice that is not allowed has −∞.
    pub amounts: &'a [[f64; 2]],
    /// The relative error of a sum over one choice's outcomes.
    pub rounding: f64,
    /// What each step gains or loses, unless rounding needs more.
    pub bonus: f64,
    pub is_stiff: Cell<bool>,
    pub watch: &'a Watch,
}

impl ShortestPath<'_> {
    /// The bounds in each state whose choice in the `proper` policy is not `NONE`. It leaves in `policy` one that the lower
    /// bounds hold for, and begins from that and from `values`.
    pub fn bounds(&self, proper: &[u32], policy: &mut [u32], mut values: Vec<f64>) -> Vec<[f64; 2]> {
        let has_lower = self.iterate(Side::Lower, proper, policy, &mut values);
        let lower = if has_lower { values.clone() } else { vec![f64::NEG_INFINITY; values.len()] };
        // Where no policy can do better than about this one, the slowest of the best need not be sought. It may take ages.
        let ceiling = self.ceiling();
        let nearly = ceiling - NEAR_CEILING * self.bonus.max(LEAST_BONUS * ceiling.abs());
        let mut bolder = policy.to_vec();
        for state in (0..values.len()).filter(|&state| lower[state] >= nearly) {
            (bolder[state], values[state]) = (NONE, ceiling);
        }
        let has_upper = bolder.iter().all(|&choice| choice == NONE)
            || self.iterate(Side::Upper, &bolder.clone(), &mut bolder, &mut values);
        let upper = |value: f64| if has_upper { value.min(ceiling) } else { ceiling };
        lower.into_iter().zip(values).map(|(lower, value)| [lower, upper(value)]).collect()
    }

    /// The least constant c with c ≥ r + Pc for every choice, or infinity.
    fn ceiling(&self) -> f64 {
        let of_choice = |(choice, &[_, amount]): (usize, &[f64; 2])| {
            let ending: f64 = self.graph.outcomes(choice).filter(|(next, _)| *next == END).map(|(_, it)| it).sum();
            match ending > 0.0 && amount.is_finite() {
                true => amount / ending + self.rounding * (amount / ending).abs(),
                false if amount > 0.0 => f64::INFINITY,
                false => f64::NEG_INFINITY,
            }
        };
        self.amounts.iter().enumerate().map(of_choice).fold(f64::NEG_INFINITY, f64::max)
    }

    /// Whether it found `values` that bound this `side`. A state whose choice is `NONE` keeps its value.
    fn iterate(&self, side: Side, proper: &[u32], policy: &mut [u32], values: &mut [f64]) -> bool {
        let graph = self.graph;
        let sign = if side == Side::Upper { 1.0 } else { -1.0 };
        let fixed = values.to_vec();
        let mut chain = self.proper_chain(policy, proper);
        let has_options = (0..graph.size()).any(|state| graph.choices(state).len() > 1);
        let scale = self
            .amounts
            .iter()
            .map(|it| it[side as usize])
            .filter(|it| it.is_finite())
            .fold(0.0, |most, it| it.abs().max(most));
        let mut error = if has_options && side == Side::Lower { scale } else { 0.0 };
        let mut failed_checks = 0;
        for round in 0..MOST_ROUNDS {
            let least = LEAST_BONUS * largest(values) * 8f64.powi(failed_checks as i32);
            let bonus = self.bonus.max(least).max(4.0 * TINY);
            let amount = |state: usize| match policy[state] {
                NONE => fixed[state],
                choice => self.amounts[choice as usize][side as usize] + sign * bonus,
            };
            let is_rough = 1e-4 * error > bonus / 16.0;
            chain.solve(amount, values, (1e-4 * error).max(bonus / 16.0), &self.is_stiff);
            if self.watch.is_stopped() || !largest(values).is_finite() {
                values.iter_mut().zip(&fixed).for_each(|(value, fixed)| *value = *fixed);
                return false;
            }
            // The lower side needs the policy to be near the best too, or its bound would be loose.
            let is_settled =
                !is_rough && (side == Side::Upper || self.greatest_gain(side, policy, values) <= 4.0 * bonus);
            if is_settled && self.holds(side, policy, values) {
                return true;
            }
            let before = policy.to_vec();
            error = self.improve(side, sign * bonus, &chain.components.order, 2 + round / 2, policy, values);
            if policy != before {
                chain = self.proper_chain(policy, &before);
            }
            if policy == before {
                error = 0.0;
                failed_checks += usize::from(!is_rough && (round > 0 || least > 0.0));
                if failed_checks > MOST_FAILED_CHECKS {
                    return false;
                }
            }
        }
        false
    }

    fn proper_chain(&self, policy: &mut [u32], proper: &[u32]) -> Chain {
        let components = self.graph.make_proper(policy, proper);
        Chain::new(self.graph, policy, components, None)
    }

    #[inline]
    fn action_value(&self, side: Side, choice: usize, values: &[f64]) -> f64 {
        let later = |sum: f64, (next, chance): (u32, &f64)| sum + chance * values.get(next as usize).unwrap_or(&0.0);
        self.graph.outcomes(choice).fold(self.amounts[choice][side as usize], later)
    }

    /// The most by which another choice beats that of `policy`.
    fn greatest_gain(&self, side: Side, policy: &[u32], values: &[f64]) -> f64 {
        let gain = |state: usize| {
            let best = self.graph.choices(state).map(|it| self.action_value(side, it, values)).fold(f64::MIN, f64::max);
            best - self.action_value(side, policy[state] as usize, values)
        };
        let has_options = |&state: &usize| policy[state] != NONE && self.graph.choices(state).len() > 1;
        (0..policy.len()).filter(has_options).map(gain).fold(0.0, f64::max)
    }

    /// Up to so many `sweeps` of value iteration in place, along `order` and against it. Returns the first one's largest change.
    fn improve(
        &self,
        side: Side,
        bonus: f64,
        order: &[u32],
        sweeps: usize,
        policy: &mut [u32],
        values: &mut [f64],
    ) -> f64 {
        let tie = bonus.abs() / 4.0;
        let mut first_change = None;
        for sweep in 0..sweeps {
            let mut change = 0.0f64;
            let mut has_switched = false;
            let update = |&state: &u32| {
                let state = state as usize;
                if policy[state] == NONE {
                    return;
                }
                let current = policy[state] as usize;
                let mut best = self.action_value(side, current, values);
                for choice in self.graph.choices(state).filter(|&choice| choice != current) {
                    let value = self.action_value(side, choice, values);
                    if value > best + tie {
                        (best, policy[state], has_switched) = (value, choice as u32, true);
                    }
                }
                change = change.max((best + bonus - std::mem::replace(&mut values[state], best + bonus)).abs());
            };
            if sweep % 2 == 0 {
                order.iter().for_each(update)
            } else {
                order.iter().rev().for_each(update)
            }
            first_change.get_or_insert(change);
            if !has_switched {
                break;
            }
        }
        first_change.unwrap_or(0.0)
    }

    /// Whether `values` truly keep the inequality of this `side`.
    fn holds(&self, side: Side, policy: &[u32], values: &[f64]) -> bool {
        (0..policy.len()).filter(|&state| policy[state] != NONE).all(|state| {
            let residual = |choice: usize| {
                let amount = self.amounts[choice][side as usize];
                residual(self.graph, state, choice, amount, amount.abs(), values, self.rounding)
            };
            match side {
                Side::Lower => residual(policy[state] as usize)[0] >= 0.0,
                Side::Upper => self
                    .graph
                    .choices(state)
                    .all(|it| self.amounts[it][1] == f64::NEG_INFINITY || residual(it)[1] <= 0.0),
            }
        })
    }
}

/// Bounds on r + Pv − v for one choice with this `amount` of this `size`. The chances truly add up to 1, so it sums
/// differences of values, whose rounding is small where those are alike.
#[inline]
pub fn residual(
    graph: &Graph<f64>,
    state: usize,
    choice: usize,
    amount: f64,
    size: f64,
    values: &[f64],
    rounding: f64,
) -> [f64; 2] {
    let (mut sum, mut size) = (amount, size);
    for (next, chance) in graph.outcomes(choice) {
        let term = chance * (values.get(next as usize).unwrap_or(&0.0) - values[state]);
        sum += term;
        size += term.abs();
    }
    widened(sum, size, rounding)
}

/// Bounds on a `sum` whose terms have this `size` in all.
#[inline]
pub fn widened(sum: f64, size: f64, rounding: f64) -> [f64; 2] {
    let error = if size == 0.0 { 0.0 } else { rounding * size + TINY };
    [sum - error, sum + error]
}
