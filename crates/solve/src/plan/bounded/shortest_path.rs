//! Bounds on the best sum in a process that can be sure to end, and in which every loop loses.
//!
//! Value or policy iteration finds the best values when each step costs a little more than it does. Those satisfy v ≤ r + Pv for its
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
/// Value iteration goes on while its change falls by `LEAST_FALL` in `PATIENCE` sweeps.
const PATIENCE: usize = 8;
const LEAST_FALL: f64 = 3.0;
/// While the policy changes, it is evaluated to this share of the Bellman residual.
const ROUGHNESS: f64 = 1e-4;
/// The upper side gives up once a policy collects the bonus of more steps than this.
const MOST_STEPS: f64 = 1e10;
/// The least bonus, as a share of a value.
pub const LEAST_BONUS: f64 = 24.0 * f64::EPSILON;
const MOST_FAILED_CHECKS: usize = 8;
/// A lower bound that is within this many bonuses of the ceiling takes that as its upper bound.
const NEAR_CEILING: f64 = 200.0;

/// Which bound is sought, as an index.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Lower,
    Upper,
}

/// What each step gains on the upper side and loses on the lower.
#[derive(Clone, Copy)]
struct Bonus {
    side: Side,
    least: f64,
    /// It is at least this share of the state's value, to leave room for rounding.
    share: f64,
}

impl Bonus {
    #[inline]
    fn of(self, value: f64) -> f64 {
        let share = self.share * value.abs();
        if share > self.least { share } else { self.least }
    }

    #[inline]
    fn signed(self, value: f64) -> f64 {
        if self.side == Side::Upper { self.of(value) } else { -self.of(value) }
    }
}

struct Sweep {
    /// The largest of any value.
    change: f64,
    /// Whether each value changed by far less than its bonus.
    is_settled: bool,
    has_switched: bool,
}

pub struct ShortestPath<'a> {
    /// No choice can stay where it is.
    pub graph: &'a Graph<f64>,
    /// A lower and an upper bound on each choice's amount. A choice that is not allowed has −∞.
    pub amounts: &'a [[f64; 2]],
    /// Whether it is known that every policy is sure to end.
    pub always_ends: bool,
    /// The relative error of a sum over one choice's outcomes.
    pub rounding: f64,
    /// What each step gains or loses, unless rounding needs more.
    pub bonus: f64,
    pub is_stiff: Cell<bool>,
    pub watch: &'a Watch,
}

impl ShortestPath<'_> {
    /// The bounds in each state whose choice in the `proper` policy is not `NONE`. It leaves in `policy` one that the lower
    /// bounds hold for, and begins from that and from `values`. It also says whether the upper bounds are only a ceiling, though
    /// it found lower ones.
    pub fn bounds(&self, proper: &[u32], policy: &mut [u32], mut values: Vec<f64>) -> (Vec<[f64; 2]>, bool) {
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
        (lower.into_iter().zip(values).map(|(lower, value)| [lower, upper(value)]).collect(), has_lower && !has_upper)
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
        let first = values.to_vec();
        let bonus = Bonus { side, least: self.bonus.max(4.0 * TINY), share: LEAST_BONUS };
        let is_found = match self.iterate_values(bonus, proper, policy, values) {
            Ok(()) => true,
            Err(error) => self.iterate_policies(bonus, error, proper, policy, values),
        };
        if !is_found {
            values.copy_from_slice(&first);
        }
        is_found
    }

    /// Value iteration, for as long as it converges fast. It fails with its last change.
    fn iterate_values(&self, bonus: Bonus, proper: &[u32], policy: &mut [u32], values: &mut [f64]) -> Result<(), f64> {
        let first_policy = policy.to_vec();
        let mut changes = Vec::new();
        loop {
            let sweep = self.sweep(bonus, 0..policy.len(), policy, values);
            if sweep.is_settled {
                if bonus.side == Side::Lower && !self.always_ends {
                    self.graph.make_proper(policy, proper);
                }
                return if self.holds(bonus.side, policy, values) { Ok(()) } else { Err(sweep.change) };
            }
            changes.push(sweep.change);
            let is_falling =
                changes.len() <= PATIENCE || sweep.change < changes[changes.len() - 1 - PATIENCE] / LEAST_FALL;
            if !is_falling || changes.len() == MOST_ROUNDS {
                // Values that have not spread yet make a poor policy.
                if sweep.change > changes[0] / 2.0 {
                    policy.copy_from_slice(&first_policy);
                }
                return Err(sweep.change);
            }
        }
    }

    /// Policy iteration, from `values` whose Bellman residual is about `error`.
    fn iterate_policies(
        &self,
        mut bonus: Bonus,
        mut error: f64,
        proper: &[u32],
        policy: &mut [u32],
        values: &mut [f64],
    ) -> bool {
        let side = bonus.side;
        let mut chain = self.proper_chain(policy, proper);
        if (0..policy.len()).all(|state| self.graph.choices(state).len() <= 1) {
            error = 0.0;
        }
        let first_size = largest(values);
        let greatest_size = first_size + MOST_STEPS * bonus.of(first_size);
        let mut failed_checks = 0;
        for round in 0..MOST_ROUNDS {
            let amount = |(&choice, &value): (&u32, &f64)| match choice {
                NONE => value,
                choice => self.amounts[choice as usize][side as usize] + bonus.signed(value),
            };
            let amounts: Vec<f64> = policy.iter().zip(&*values).map(amount).collect();
            let finest = values.iter().fold(f64::INFINITY, |least, &value| least.min(bonus.of(value))) / 16.0;
            let is_rough = ROUGHNESS * error > finest;
            chain.solve(|state| amounts[state], values, finest.max(ROUGHNESS * error), &self.is_stiff);
            let size = largest(values);
            if self.watch.is_stopped() || !size.is_finite() || (side == Side::Upper && size > greatest_size) {
                return false;
            }
            // The lower side needs the policy to be near the best too, or its bound would be loose.
            if !is_rough
                && (side == Side::Upper || self.is_near_best(bonus, policy, values))
                && self.holds(side, policy, values)
            {
                return true;
            }

            let before = policy.to_vec();
            let order = || chain.components.order.iter().map(|&state| state as usize);
            let mut sweep = self.sweep(bonus, order(), policy, values);
            error = sweep.change;
            for count in 1..2 + round / 2 {
                sweep = match (sweep.has_switched, count % 2) {
                    (false, _) => break,
                    (true, 0) => self.sweep(bonus, order(), policy, values),
                    (true, _) => self.sweep(bonus, order().rev(), policy, values),
                };
            }
            if policy != before {
                chain = self.proper_chain(policy, &before);
            }
            if policy == before {
                error = 0.0;
                failed_checks += usize::from(!is_rough);
                // The first failure may only show that the bonuses were those of older values.
                match failed_checks {
                    0 | 1 => {}
                    2 => bonus.share *= 4.0,
                    3..=MOST_FAILED_CHECKS => bonus.least = 8.0 * bonus.least.max(f64::EPSILON * largest(values)),
                    _ => return false,
                }
            }
        }
        false
    }

    fn proper_chain(&self, policy: &mut [u32], proper: &[u32]) -> Chain {
        let components = self.graph.make_proper(policy, proper);
        Chain::new(self.graph, policy, components, 0.0)
    }

    #[inline(always)]
    fn action_value(&self, side: Side, choice: usize, values: &[f64]) -> f64 {
        let later = |sum: f64, (next, chance): (u32, &f64)| sum + chance * values.get(next as usize).unwrap_or(&0.0);
        self.graph.outcomes(choice).fold(self.amounts[choice][side as usize], later)
    }

    /// Whether no other choice beats that of `policy` by more than a few bonuses.
    fn is_near_best(&self, bonus: Bonus, policy: &[u32], values: &[f64]) -> bool {
        (0..policy.len()).filter(|&state| policy[state] != NONE && self.graph.choices(state).len() > 1).all(|state| {
            let enough = self.action_value(bonus.side, policy[state] as usize, values) + 4.0 * bonus.of(values[state]);
            self.graph.choices(state).all(|choice| self.action_value(bonus.side, choice, values) <= enough)
        })
    }

    /// One sweep of value iteration in place.
    fn sweep(&self, bonus: Bonus, order: impl Iterator<Item = usize>, policy: &mut [u32], values: &mut [f64]) -> Sweep {
        let mut sweep = Sweep { change: 0.0, is_settled: true, has_switched: false };
        for state in order {
            let current = policy[state];
            if current == NONE {
                continue;
            }
            let own_bonus = bonus.of(values[state]);
            let mut best = self.action_value(bonus.side, current as usize, values);
            for choice in self.graph.choices(state).filter(|&choice| choice != current as usize) {
                let value = self.action_value(bonus.side, choice, values);
                if value > best + own_bonus / 4.0 {
                    (best, policy[state], sweep.has_switched) = (value, choice as u32, true);
                }
            }
            let value = best + bonus.signed(best);
            let change = (value - std::mem::replace(&mut values[state], value)).abs();
            sweep.change = if change > sweep.change { change } else { sweep.change };
            sweep.is_settled &= change <= own_bonus / 4.0;
        }
        sweep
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
