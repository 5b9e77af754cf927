//! The optimum in doubles, with bounds that include rounding.

use surestep_model::{Limit, Policy, Problem, Signal, Watch};
use surestep_numeric::{Evidence, Figure, Number, Rational, round_down};

use super::generation::{Column, Limits, Outcome, Pricer, generate, mix};
use super::master::{Master, Mixture};
use super::{Conflict, Feasible, Finding, Solution};
use crate::evaluation::{Evaluation, Total, bounded_totals};
use crate::float::{Amounts, Planner};

/// Probabilities are whole multiples of one over this, so that as decimals they add up to exactly 1.
const PARTS: f64 = 1e15;
/// How often the aim moves further inside the limits before the search gives up.
const MOST_RETREATS: usize = 4;
/// A careful search scales its margins and errors by this. A large model first tries without, which takes fewer sweeps.
const CAREFUL: f64 = 1e-4;
const MOST_OUTCOMES_CAREFUL_AT_ONCE: usize = 50_000;

/// The best return at one limit.
#[derive(Clone, Debug)]
pub struct FrontierPoint {
    /// The limit.
    pub limit: Rational,
    /// The verdict there.
    pub verdict: &'static str,
    /// The best return, if a feasible policy was found.
    pub best: Option<f64>,
    /// The multiplier of the limit.
    pub multiplier: Option<f64>,
}

/// Prices limits in doubles.
pub(super) struct FloatPricer<'a> {
    pub planner: Planner<'a>,
    signals: Vec<Amounts>,
    /// The share of the start's mass that a column's visits may leave out.
    accuracy: f64,
    /// The latest visits, as a guess at the next. A limit of 0 needs exact zeros, and so takes no guess.
    latest_visits: Option<Vec<f64>>,
    needs_zeros: bool,
    watch: &'a Watch,
}

impl FloatPricer<'_> {
    fn visits(&mut self, policy: &[u32]) -> Vec<f64> {
        let guess = self.latest_visits.take().filter(|_| !self.needs_zeros);
        self.latest_visits.insert(self.planner.visits(policy, guess, self.accuracy)).clone()
    }

    /// Leaves the best policy for `weights` in the planner, and returns a bound on its total.
    pub fn maximize(&mut self, weights: &[Rational], tolerance: f64) -> f64 {
        if weights[0].is_one() && weights[1..].iter().all(Rational::is_zero) {
            return self.planner.maximize(&self.signals[0], 0, tolerance);
        }
        let mut sum = Amounts { by_choice: vec![0.0; self.signals[0].by_choice.len()], gains: 0.0, losses: 0.0 };
        for (signal, weight) in
            self.signals.iter().zip(weights.iter().map(Number::to_double)).filter(|(_, weight)| *weight != 0.0)
        {
            sum.by_choice.iter_mut().zip(&signal.by_choice).for_each(|(sum, amount)| *sum += weight * amount);
            let (gains, losses) =
                if weight > 0.0 { (signal.gains, signal.losses) } else { (signal.losses, signal.gains) };
            sum.gains += weight.abs() * gains;
            sum.losses += weight.abs() * losses;
        }
        self.planner.maximize(&sum, weights.len(), tolerance)
    }
}

impl Pricer for FloatPricer<'_> {
    fn price(&mut self, weights: &[Rational], tolerance: f64) -> Option<(Column, Rational)> {
        if self.watch.is_stopped() {
            return None;
        }
        let bound = Rational::try_from(self.maximize(weights, tolerance)).ok()?;
        let policy = self.planner.policy.clone();
        let visits = self.visits(&policy);
        let total = |signal: &Amounts| {
            visits
                .iter()
                .zip(&policy)
                .filter(|(visits, _)| **visits > 0.0)
                .map(|(visits, &choice)| visits * signal.by_choice[choice as usize])
                .sum::<f64>()
        };
        let totals = self.signals.iter().map(|signal| Rational::try_from(total(signal)).ok()).collect::<Option<_>>()?;
        Some((Column { policy, totals }, bound))
    }
}

/// Solves one problem at any limits, and keeps the policies that it finds for the next.
pub struct Solver<'a> {
    problem: &'a Problem<f64>,
    tolerance: f64,
    /// 1, or [`CAREFUL`].
    care: f64,
    pub(super) pricer: FloatPricer<'a>,
    pub(super) columns: Vec<Column>,
    /// The columns in the last mixture.
    pub(super) mixed: Vec<usize>,
}

impl<'a> Solver<'a> {
    /// Prepares `problem`, whose [states to optimise](Problem::states_to_optimize) are `active`. Once `watch` is stopped,
    /// a search ends with the bounds that it has.
    pub fn new(problem: &'a Problem<f64>, active: &'a [bool], tolerance: f64, watch: &'a Watch) -> Self {
        let signals: Vec<Amounts> = problem.mdp.signals().map(|signal| Amounts::of(&problem.mdp, signal)).collect();
        let planner = Planner::new(problem, active);
        let accuracy = (tolerance / signals[0].size()).min(1e-6) / planner.horizon / 100.0;
        Self {
            problem,
            tolerance,
            care: 1.0,
            pricer: FloatPricer { planner, signals, accuracy, latest_visits: None, needs_zeros: false, watch },
            columns: Vec::new(),
            mixed: Vec::new(),
        }
    }

    /// The best policy within `limits`.
    pub fn solve(&mut self, limits: &[Limit]) -> Solution<f64> {
        if self.care == 1.0 {
            let quick =
                (self.problem.mdp.probabilities().len() > MOST_OUTCOMES_CAREFUL_AT_ONCE).then(|| self.search(limits));
            if let Some(quick) = quick.filter(|quick| !matches!(quick.finding, Finding::Undecided(_))) {
                return quick;
            }
            self.care = CAREFUL;
            self.pricer.accuracy *= CAREFUL;
            self.columns.clear();
            self.mixed.clear();
        }
        self.search(limits)
    }

    fn search(&mut self, limits: &[Limit]) -> Solution<f64> {
        let mut aimed = Limits::new(limits, self.problem.mdp.costs().count());
        let only_reward = aimed.weights(Rational::ONE, &[]);
        let undecided = |upper: f64| Solution {
            finding: Finding::Undecided(None),
            evidence: Evidence::Bounded,
            return_bounds: [f64::NEG_INFINITY, upper],
        };
        if limits.is_empty() {
            let upper = self.pricer.maximize(&only_reward, self.tolerance / 2.0);
            let policy = Policy::deterministic(&self.problem.mdp, &self.pricer.planner.policy);
            let (total, lower) = self.pricer.planner.total();
            let reward = Total { figure: Figure::of(&total), bounds: [lower, upper] };
            let costs = self.totals(&policy, 1, &aimed, &[]);
            let feasible = Feasible {
                policy,
                evaluation: Evaluation { evidence: Evidence::Bounded, reward, costs },
                multipliers: Vec::new(),
            };
            return self.conclude(feasible, upper);
        }
        self.pricer.needs_zeros = limits.iter().any(|limit| limit.value.is_zero());
        if self.columns.is_empty() {
            let scale = self.pricer.signals[0].size();
            let Some((first, _)) = self.pricer.price(&only_reward, self.tolerance.max(1e-4 * scale)) else {
                return undecided(f64::INFINITY);
            };
            self.columns.push(first);
        }
        let mut best_upper = f64::INFINITY;
        for retreat in 0..=MOST_RETREATS {
            let (mixture, upper, multipliers) =
                match generate(&mut self.pricer, &mut self.columns, &aimed, self.tolerance / 2.0) {
                    Outcome::Infeasible { weights, least } => return self.conflict(&aimed, &weights, &least),
                    Outcome::Mixed { mixture, upper: Some((upper, multipliers)) } => (mixture, upper, multipliers),
                    Outcome::Stalled { upper: Some(upper) } => {
                        return undecided(best_upper.min(Total::exactly(&upper).bounds[1]));
                    }
                    _ => break,
                };
            best_upper = best_upper.min(Total::exactly(&upper).bounds[1]);
            // A limit that binds needs room for the error of the final check, unless it is a limit of 0 that is never met.
            let margins = self.margins(&aimed, &multipliers);
            let mut inner =
                Master::new(&aimed.aims.iter().zip(&margins).map(|(aim, margin)| aim - margin).collect::<Vec<_>>());
            self.columns.iter().for_each(|column| inner.add(&aimed.limited(column)));
            let inner = inner.solve(Some(
                &(Rational::total(mixture.multipliers.clone()) * Rational::from(1_000u16) + Rational::ONE),
            ));
            let policy = self.mixed_policy(if inner.violation.is_zero() { &inner } else { &mixture });
            let evaluation = Evaluation::bounded(self.totals(&policy, 0, &aimed, &multipliers));
            let feasible = Feasible {
                policy,
                evaluation,
                multipliers: multipliers.iter().map(|multiplier| Figure::of(&multiplier.to_double())).collect(),
            };
            let mut keeps_all = true;
            for ((limit, aim), margin) in limits.iter().zip(&mut aimed.aims).zip(&margins) {
                let cost = &feasible.evaluation.costs[limit.cost];
                if cost.is_within(&limit.value) != Some(true) {
                    let excess = Rational::try_from(cost.bounds[1]).map_or(Rational::ONE, |upper| upper - &limit.value);
                    *aim = &*aim - (excess + margin) * Rational::from(2usize << retreat);
                    keeps_all = false;
                }
            }
            if keeps_all {
                return self.conclude(feasible, best_upper);
            }
        }
        undecided(best_upper)
    }

    /// How far inside each limit the mixture can stay at a small part of the tolerance.
    fn margins(&self, limits: &Limits, multipliers: &[Rational]) -> Vec<Rational> {
        let margin = |((cost, limit), multiplier): ((&usize, &Rational), &Rational)| {
            let size = self.pricer.signals[cost + 1].size();
            let share = self.tolerance / (8 * multipliers.len()) as f64;
            let margin = (share / multiplier.to_double()).min(1e-8 * size * self.pricer.planner.horizon.min(1e4));
            let is_never_met =
                limit.is_zero() && self.problem.mdp.amounts(Signal::Cost(*cost)).iter().all(|&amount| amount >= 0.0);
            Rational::try_from(self.care * margin).ok().filter(|_| !is_never_met).unwrap_or_default()
        };
        limits.costs.iter().zip(&limits.values).zip(multipliers).map(margin).collect()
    }

    fn mixed_policy(&mut self, mixture: &Mixture) -> Policy<f64> {
        self.mixed = mixture.shares.iter().map(|(column, _)| *column).collect();
        let mdp = &self.problem.mdp;
        let pricer = &mut self.pricer;
        if let [only] = self.mixed[..] {
            return Policy::deterministic(mdp, &self.columns[only].policy);
        }
        let part = |(column, share): &(usize, Rational)| {
            let policy = self.columns[*column].policy.as_slice();
            let share = share.to_double();
            (policy, pricer.visits(policy).into_iter().map(|visits| share * visits).collect())
        };
        let parts: Vec<(&[u32], Vec<f64>)> = mixture.shares.iter().map(part).collect();
        let mut policy = mix(mdp, &parts, parts[0].0);
        for state in mdp.acting_states() {
            let mut cumulative = 0.0;
            let mut given = 0.0;
            let last = mdp.choices(state).rfind(|&choice| policy.0[choice] > 0.0);
            for choice in mdp.choices(state).take_while(|&choice| Some(choice) <= last) {
                cumulative += policy.0[choice];
                let parts = if Some(choice) == last { PARTS } else { (cumulative * PARTS).round().min(PARTS) };
                policy.0[choice] = (parts - std::mem::replace(&mut given, parts)) / PARTS;
            }
        }
        policy
    }

    /// The totals of `policy` for the reward and the costs, less the first `skipped`.
    fn totals(
        &mut self,
        policy: &Policy<f64>,
        skipped: usize,
        limits: &Limits,
        multipliers: &[Rational],
    ) -> Vec<Total> {
        let margins = self.margins(limits, multipliers);
        let tolerance = |signal| match limits.costs.iter().position(|&cost| signal == Signal::Cost(cost)) {
            Some(limit) => margins[limit].to_double() / 8.0,
            None => self.care * self.tolerance / 16.0,
        };
        let signals: Vec<Signal> = self.problem.mdp.signals().skip(skipped).collect();
        bounded_totals(self.problem, policy, &signals, tolerance, &mut self.pricer.planner.mixing)
    }

    fn conclude(&self, feasible: Feasible<f64>, upper: f64) -> Solution<f64> {
        let return_bounds = [feasible.evaluation.reward.bounds[0], upper];
        let finding = if upper - return_bounds[0] <= self.tolerance {
            Finding::Optimal(feasible)
        } else {
            Finding::Undecided(Some(feasible))
        };
        Solution { finding, evidence: Evidence::Bounded, return_bounds }
    }

    /// The least that one cost can be.
    pub fn least_cost(&mut self, cost: usize) -> Total {
        let weights: Vec<Rational> = self
            .problem
            .mdp
            .signals()
            .map(|signal| -Rational::from(usize::from(signal == Signal::Cost(cost))))
            .collect();
        let tolerance = self.tolerance.min(1e-9 * self.pricer.signals[cost + 1].size());
        let lower = -self.pricer.maximize(&weights, tolerance);
        let policy = Policy::deterministic(&self.problem.mdp, &self.pricer.planner.policy);
        let reached = bounded_totals(
            self.problem,
            &policy,
            &[Signal::Cost(cost)],
            |_| tolerance,
            &mut self.pricer.planner.mixing,
        )
        .remove(0);
        Total { bounds: [lower, reached.bounds[1]], ..reached }
    }

    fn conflict(&mut self, limits: &Limits, weights: &[Rational], least: &Rational) -> Solution<f64> {
        let sharper =
            Rational::try_from(-self.pricer.maximize(&limits.weights(Rational::ZERO, weights), self.tolerance)).ok();
        let conflict = Conflict {
            weights: weights.iter().map(|weight| Figure::of(&weight.to_double())).collect(),
            least_weighted_cost: Figure::of(&Total::exactly(sharper.as_ref().unwrap_or(least).max(least)).bounds[0]),
            least_costs: limits.costs.iter().map(|&cost| self.least_cost(cost)).collect(),
        };
        Solution {
            finding: Finding::Infeasible(conflict),
            evidence: Evidence::Bounded,
            return_bounds: [f64::NEG_INFINITY; 2],
        }
    }

    /// The best return at about `count` limits on `cost`, from the least that it can be to where it stops binding.
    /// The `others` stay as they are.
    pub fn frontier(&mut self, cost: usize, others: &[Limit], count: usize) -> Vec<FrontierPoint> {
        let Some(free) = self.solve(others).feasible().map(|free| free.evaluation.costs[cost].bounds[1]) else {
            return Vec::new();
        };
        let least = self.least_cost(cost).bounds[1];
        let size = self.pricer.signals[cost + 1].size();
        // Round numbers, a little above each point, leave room for rounding at the least cost.
        let Some(unit) = round_down((free - least).max(1e-4 * size) / 1_000.0, 1)
            .and_then(|unit| round_down(10f64.powf(unit.to_double().log10().floor()) * 1.5, 1))
        else {
            return Vec::new();
        };
        let at =
            |index: usize| Rational::try_from(least + (free - least).max(0.0) * index as f64 / (count - 1) as f64).ok();
        let rounded_up = |limit: Rational| {
            if limit.is_zero() {
                limit
            } else {
                Rational::from((limit / &unit + surestep_numeric::ratio(1, 100)).ceil()) * &unit
            }
        };
        let mut limits: Vec<Rational> = (0..count).rev().filter_map(at).map(rounded_up).collect();
        limits.dedup();
        let watch = self.pricer.watch;
        let total = limits.len() as u64;
        watch.set(0, total);
        let point = |limit: Rational| {
            watch.advance(1);
            let solution = self.solve(&[&[Limit { cost, value: limit.clone() }], others].concat());
            let (best, multiplier) =
                solution.feasible().map(|it| (it.evaluation.reward.figure.value, it.multipliers[0].value)).unzip();
            FrontierPoint { limit, verdict: solution.verdict(), best, multiplier }
        };
        let mut points: Vec<FrontierPoint> =
            limits.into_iter().take_while(|_| !watch.is_stopped()).map(point).collect();
        points.reverse();
        points
    }
}
