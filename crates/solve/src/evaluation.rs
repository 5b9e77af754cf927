//! A policy's return and costs: with bounds that include rounding, or exactly.

use surestep_model::certificate::{self, Prover, fraction, matrix};
use surestep_model::{Chain, Fault, Policy, Problem, Signal, support};
use surestep_numeric::{Dense, Evidence, ExactMatrix, Figure, Number, Rational, SolveError};
use surestep_verify::format::{self, Claim, EvaluationClaim, Feasibility};

use crate::float::{Mixing, PolicyChain, UNDERFLOW, discounted_horizon, enclosure, parts};
use crate::proposal::Verdict;

/// An expected discounted sum.
#[derive(Clone, Debug)]
pub struct Total {
    /// Its value.
    pub figure: Figure,
    /// Bounds that hold it.
    pub bounds: [f64; 2],
}

impl Total {
    pub(crate) fn exactly(value: &Rational) -> Self {
        let nearest = value.to_double();
        let side = Rational::try_from(nearest).map_or(std::cmp::Ordering::Equal, |nearest| nearest.cmp(value));
        Self {
            figure: Figure::of(value),
            bounds: [
                if side.is_gt() { nearest.next_down() } else { nearest },
                if side.is_lt() { nearest.next_up() } else { nearest },
            ],
        }
    }

    /// Whether it is at most `limit`, if that is known.
    pub fn is_within(&self, limit: &Rational) -> Option<bool> {
        let [lower, upper] = self.bounds.map(|bound| self.figure.exact.clone().or(Rational::try_from(bound).ok()));
        if upper.is_some_and(|upper| upper <= *limit) {
            Some(true)
        } else {
            lower.filter(|lower| lower > limit).map(|_| false)
        }
    }
}

/// The return and every cost of one policy.
#[derive(Clone, Debug)]
pub struct Evaluation {
    /// `Bounded` or `Proved`.
    pub evidence: Evidence,
    /// The return.
    pub reward: Total,
    /// Each cost of the process, in order.
    pub costs: Vec<Total>,
}

impl Evaluation {
    /// From the bounded return, followed by each cost.
    pub(crate) fn bounded(mut totals: Vec<Total>) -> Self {
        Self { evidence: Evidence::Bounded, reward: totals.remove(0), costs: totals }
    }

    /// Whether the policy keeps the limits of `problem`.
    pub fn verdict<N>(&self, problem: &Problem<N>) -> Verdict {
        let sides: Vec<Option<bool>> =
            problem.limits.iter().map(|limit| self.costs[limit.cost].is_within(&limit.value)).collect();
        match (sides.contains(&Some(false)), sides.contains(&None)) {
            (true, _) => Verdict::Infeasible,
            (_, true) => Verdict::Undecided,
            _ => Verdict::Feasible,
        }
    }
}

/// Requires a start, and with discount 1 that the policy ends from there.
pub fn require_defined<N: Number>(problem: &Problem<N>, policy: &Policy<N>) -> Result<(), Fault> {
    let start = problem.require_start()?;
    if !problem.discount.is_one() {
        return Ok(());
    }
    problem.require_finite_values(
        &Chain::new(&problem.mdp, policy).onward_from(support(start)),
        "the policy",
        &problem.place,
    )
}

/// Evaluates a policy whose value is [defined](require_defined), as closely as doubles allow.
pub fn bounded(problem: &Problem<f64>, policy: &Policy<f64>) -> Evaluation {
    Evaluation::bounded(bounded_totals(
        problem,
        policy,
        &Vec::from_iter(problem.mdp.signals()),
        |_| 0.0,
        &mut Mixing::Fast,
    ))
}

/// The total of each of `signals`, to about `tolerance(signal)`.
pub(crate) fn bounded_totals(
    problem: &Problem<f64>,
    policy: &Policy<f64>,
    signals: &[Signal],
    tolerance: impl Fn(Signal) -> f64,
    mixing: &mut Mixing,
) -> Vec<Total> {
    if signals.is_empty() {
        return Vec::new();
    }
    let mdp = &problem.mdp;
    let start = problem.start.as_deref().unwrap_or_default();
    let mut chain = PolicyChain::default();
    // Leaving out what cannot be visited makes a cost that is never met exactly 0.
    let kept = mdp.reachable(start, |choice| policy.0[choice] > 0.0);
    let choices = |state: usize| {
        let is_kept = kept[state];
        policy.taken(mdp, state).filter(move |_| is_kept).map(|(choice, chance)| (choice, *chance))
    };
    chain.fill(mdp, problem.gamma(), choices);
    let horizon = chain.horizon(discounted_horizon(&problem.discount), mixing);
    let totals = signals.iter().map(|&signal| {
        let mut size = 0.0f64;
        let in_state = |state| {
            let [gain, loss] = choices(state).fold([0.0; 2], |[gain, loss], (choice, chance)| {
                let parts = parts(mdp, signal, choice);
                [gain + chance * parts[0], loss + chance * parts[1]]
            });
            size = size.max(gain + loss);
            gain - loss
        };
        let amounts: Vec<f64> = (0..mdp.size()).map(in_state).collect();
        let is_met = |outcome: usize| mdp.amount(signal, outcome) != 0.0 && mdp.probabilities()[outcome] > 0.0;
        if size < UNDERFLOW && (0..mdp.size()).flat_map(choices).any(|(choice, _)| mdp.outcomes(choice).any(is_met)) {
            size = UNDERFLOW;
        }
        let mut values = vec![0.0; mdp.size()];
        chain.solve_values(&amounts, &mut values, tolerance(signal) / horizon, usize::MAX, mixing);
        let bounds = enclosure(start, &values, chain.residual_range(&amounts, size, &values), horizon);
        Total { figure: Figure::of(&f64::dot(start, &values)), bounds }
    });
    totals.collect()
}

/// The exact figures, and the claim that states them.
pub(crate) fn claim(
    problem: &Problem<Rational>,
    policy: &Policy<Rational>,
) -> Result<(Evaluation, EvaluationClaim), SolveError> {
    let mdp = &problem.mdp;
    let start = problem.start.as_deref().unwrap_or_default();
    let chain = Chain::new(mdp, policy).onward_from(support(start));
    let total = |signal| {
        let values = chain.values(signal, &problem.discount)?;
        let total = ExactMatrix::vector(start).t_times(&values).get(0, 0);
        Ok((Total::exactly(&total), format::Total { total: fraction(&total), values: matrix(&values) }))
    };
    let (reward, stated_reward) = total(Signal::Reward)?;
    let (costs, stated_costs): (Vec<_>, Vec<_>) =
        mdp.signals().skip(1).map(total).collect::<Result<_, SolveError>>()?;
    let evaluation = Evaluation { evidence: Evidence::Proved, reward, costs };
    let verdict =
        if evaluation.verdict(problem) == Verdict::Feasible { Feasibility::Feasible } else { Feasibility::Infeasible };
    let costs = mdp.costs().iter().map(str::to_owned).zip(stated_costs).collect();
    Ok((
        evaluation,
        EvaluationClaim { verdict, policy: certificate::policy(mdp, policy), reward: stated_reward, costs },
    ))
}

/// Evaluates a policy whose value is [defined](require_defined) exactly, unless that is too much work.
pub fn proved(problem: &Problem<Rational>, policy: &Policy<Rational>, prover: &mut Prover<'_>) -> Option<Evaluation> {
    let (evaluation, claim) = claim(problem, policy).ok()?;
    prover.prove(Claim::Evaluation(claim)).then_some(evaluation)
}

/// A policy's figures in each state.
pub struct Breakdown<N> {
    /// The discounted visits to each state.
    pub visits: Vec<N>,
    /// Whether each state has a value. With discount 1, one from which the policy may never end has none.
    pub is_defined: Vec<bool>,
    /// The values of the reward, then of each cost.
    pub values: Vec<Vec<N>>,
}

/// Solves for the visits and values in every state.
pub fn breakdown<N: Number>(problem: &Problem<N>, policy: &Policy<N>) -> Result<Breakdown<N>, SolveError> {
    let mdp = &problem.mdp;
    let discount = problem.gamma();
    let chain = Chain::new(&problem.mdp, policy);
    let endless = if problem.discount.is_one() { chain.endless_states() } else { Vec::new() };
    let is_defined: Vec<bool> =
        chain.moves().transposed().reachable(endless).into_iter().map(|may_not_end| !may_not_end).collect();
    let chain = chain.onward_from((0..mdp.size()).filter(|&state| is_defined[state]));
    let visits = chain.visits(problem.start.as_deref().unwrap_or_default(), &discount)?.to_vec();
    let values = mdp.signals().map(|signal| Ok(chain.values(signal, &discount)?.to_vec())).collect::<Result<_, _>>()?;
    Ok(Breakdown { visits, is_defined, values })
}
