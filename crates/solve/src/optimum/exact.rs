//! The optimum in fractions. Doubles suggest each policy, and exact policy iteration confirms or improves it.

use surestep_model::certificate::{Prover, fraction, matrix};
use surestep_model::{Chain, Policy, Problem, Signal};
use surestep_numeric::{Dense, Evidence, ExactMatrix, Figure, Rational, Sparse};
use surestep_verify::format::{Claim, Optimum, OptimumClaim};

use super::bounded::FloatPricer;
use super::generation::{Column, Limits, Outcome, Pricer, generate, mix};
use super::{Conflict, Feasible, Finding, Solution, Solver};
use crate::evaluation::{self, Total};

const MOST_STATES: usize = 20_000;

struct ExactPricer<'a, 'b> {
    problem: &'a Problem<Rational>,
    active: &'a [bool],
    hints: &'a mut FloatPricer<'b>,
    /// γP, with a row for each choice.
    onward: Sparse<Rational>,
    /// The expected reward and costs, with a row for each choice.
    amounts: ExactMatrix,
    policy: Vec<u32>,
}

impl ExactPricer<'_, '_> {
    fn with_chain<T>(&self, choices: &[u32], work: impl FnOnce(Chain<'_, Rational>) -> T) -> T {
        let mdp = &self.problem.mdp;
        let policy = Policy::deterministic(&self.problem.mdp, choices);
        work(Chain::new(mdp, &policy).onward_from((0..mdp.size()).filter(|&state| self.active[state])))
    }

    /// The matrix that picks each active state's choice out of a column of choices.
    fn selection(&self, choices: &[u32]) -> Sparse<Rational> {
        Sparse::from_rows(
            choices
                .iter()
                .zip(self.active)
                .map(|(&choice, &active)| Vec::from_iter(active.then_some((choice as usize, Rational::ONE)))),
        )
    }

    fn visits(&self, choices: &[u32]) -> Option<ExactMatrix> {
        self.with_chain(choices, |chain| chain.visits(self.problem.start.as_deref()?, &self.problem.discount).ok())
    }

    fn column(&self, policy: Vec<u32>) -> Option<Column> {
        let totals = self.amounts.after(&self.selection(&policy)).t_times(&self.visits(&policy)?).to_vec();
        Some(Column { policy, totals })
    }

    /// Leaves the best policy for `weights` in `self.policy`, and returns its values.
    fn optimal_values(&mut self, weights: &[Rational]) -> Option<ExactMatrix> {
        let mdp = &self.problem.mdp;
        let rewards = self.amounts.times(&Dense::vector(weights));
        self.hints.planner.policy.clone_from(&self.policy);
        self.hints.maximize(weights, 0.0);
        self.policy.clone_from(&self.hints.planner.policy);
        loop {
            let system = self.with_chain(&self.policy, |chain| chain.moves().identity_minus(&self.problem.discount));
            let values = rewards.after(&self.selection(&self.policy)).divided_by(&system).ok()?;
            let action_values = values.after(&self.onward).plus(&Rational::ONE, &rewards);
            let mut changed = false;
            for state in (0..mdp.size()).filter(|&state| self.active[state]) {
                for choice in mdp.choices(state) {
                    if action_values.numerators(choice) > action_values.numerators(self.policy[state] as usize) {
                        self.policy[state] = choice as u32;
                        changed = true;
                    }
                }
            }
            if !changed {
                return Some(values);
            }
        }
    }

    fn at_start(&self, values: &ExactMatrix) -> Option<Rational> {
        Some(ExactMatrix::vector(self.problem.start.as_deref()?).t_times(values).get(0, 0))
    }
}

impl Pricer for ExactPricer<'_, '_> {
    fn price(&mut self, weights: &[Rational], _: f64) -> Option<(Column, Rational)> {
        let values = self.optimal_values(weights)?;
        Some((self.column(self.policy.clone())?, self.at_start(&values)?))
    }
}

/// Solves `problem` exactly, unless that is too much work. `solver` holds the same problem in doubles.
pub fn prove(
    problem: &Problem<Rational>,
    solver: &mut Solver<'_>,
    prover: &mut Prover<'_>,
) -> Option<Solution<Rational>> {
    let mdp = &problem.mdp;
    let active = problem.states_to_optimize().ok().filter(|_| problem.mdp.size() <= MOST_STATES)?;
    let row = |choice| {
        mdp.outcomes(choice)
            .filter_map(|outcome| Some((mdp.next(outcome)?, &problem.discount * &mdp.probabilities()[outcome])))
            .collect()
    };
    let signals: Vec<Signal> = mdp.signals().collect();
    // Rescaled rows each bring a denominator of their own, and every choice would carry them all.
    surestep_numeric::common_denominator(mdp.probabilities(), (1 << 31) / mdp.probabilities().len())?;
    let suggested: Vec<Vec<u32>> = solver.mixed.iter().map(|&column| solver.columns[column].policy.clone()).collect();
    let mut pricer = ExactPricer {
        problem,
        active: &active,
        onward: Sparse::from_rows((0..mdp.choice_count()).map(row)),
        amounts: Dense::from_fn(mdp.choice_count(), signals.len(), |choice, at| {
            mdp.expectation(choice, |outcome| mdp.amount(signals[at], outcome))
        }),
        policy: solver.pricer.planner.policy.clone(),
        hints: &mut solver.pricer,
    };
    let limits = Limits::new(&problem.limits, mdp.costs().count());
    let claim = |verdict, best, multipliers: &[Rational], bound: &ExactMatrix| {
        let multipliers = limits
            .costs
            .iter()
            .zip(multipliers)
            .map(|(&cost, multiplier)| (mdp.costs().get(cost).to_owned(), fraction(multiplier)))
            .collect();
        Claim::Optimum(OptimumClaim { verdict, best, multipliers, bound: matrix(bound) })
    };
    let (policy, multipliers, bound) = if problem.limits.is_empty() {
        let bound = pricer.optimal_values(&limits.weights(Rational::ONE, &[]))?;
        (Policy::deterministic(mdp, &pricer.policy), Vec::new(), bound)
    } else {
        let mut columns: Vec<Column> = suggested
            .into_iter()
            .chain([pricer.policy.clone()])
            .map(|policy| pricer.column(policy))
            .collect::<Option<_>>()?;
        match generate(&mut pricer, &mut columns, &limits, 0.0) {
            Outcome::Mixed { mixture, upper } => {
                let part = |(column, share): &(usize, Rational)| {
                    Some((
                        columns[*column].policy.as_slice(),
                        pricer.visits(&columns[*column].policy)?.scaled(share).to_vec(),
                    ))
                };
                let parts = mixture.shares.iter().map(part).collect::<Option<Vec<_>>>()?;
                let multipliers = upper?.1;
                let bound = pricer.optimal_values(&limits.weights(Rational::ONE, &multipliers))?;
                (mix(mdp, &parts, &pricer.policy), multipliers, bound)
            }
            Outcome::Infeasible { weights, least } => {
                let bound = pricer.optimal_values(&limits.weights(Rational::ZERO, &weights))?;
                prover.prove(claim(Optimum::Infeasible, None, &weights, &bound)).then_some(())?;
                let least_cost = |limit: usize| {
                    let alone: Vec<Rational> = (0..weights.len()).map(|at| usize::from(at == limit).into()).collect();
                    let values = pricer.optimal_values(&limits.weights(Rational::ZERO, &alone))?;
                    Some(Total::exactly(&-pricer.at_start(&values)?))
                };
                let least_costs = (0..weights.len()).map(least_cost).collect::<Option<_>>()?;
                let conflict = Conflict {
                    weights: weights.iter().map(Figure::of).collect(),
                    least_weighted_cost: Figure::of(&least),
                    least_costs,
                };
                return Some(Solution {
                    finding: Finding::Infeasible(conflict),
                    evidence: Evidence::Proved,
                    return_bounds: [f64::NEG_INFINITY; 2],
                });
            }
            Outcome::Stalled { .. } => return None,
        }
    };
    let (evaluation, best) = evaluation::claim(problem, &policy).ok()?;
    prover.prove(claim(Optimum::Optimal, Some(best), &multipliers, &bound)).then(|| Solution {
        return_bounds: evaluation.reward.bounds,
        finding: Finding::Optimal(Feasible {
            policy,
            evaluation,
            multipliers: multipliers.iter().map(Figure::of).collect(),
        }),
        evidence: Evidence::Proved,
    })
}
