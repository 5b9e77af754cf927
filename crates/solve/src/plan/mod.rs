//! Any planning question: sums with loops, horizons and long-run means, of any objective, with limits and floors.
//!
//! `process` turns the question into a process with a few quantities. An engine solves that for one weighted sum of them,
//! in doubles (`bounded`) or in fractions (`exact`), and `search` finds the weights and mixes the policies.

mod blend;
mod bounded;
mod claim;
mod endless;
mod engine;
mod exact;
mod graph;
mod loops;
mod posed;
mod process;
mod refusals;
mod search;

use surestep_model::certificate::{Prover, fractions};
use surestep_model::{Criterion, Fault, Plan, Problem, Question, Watch};
use surestep_numeric::{Evidence, Figure, Rational};
use surestep_verify::format::{Claim, plan as format};

use crate::evaluation::Total;
use crate::optimum::Conflict;
use bounded::{Bounded, Scope};
use engine::{Engine, Values};
use exact::Exact;
use posed::Posed;
pub use refusals::described;

/// A policy with its figures.
#[derive(Clone, Debug)]
pub struct Evaluated<N> {
    /// The policy.
    pub plan: Plan<N>,
    /// The total of each of [`Question::quantities`]. It is absent without a start, and where the sum is not finite.
    pub totals: Vec<Option<Total>>,
    /// For a sum at discount 1: the states in which an episode from the start may stay for ever. Of an optimal
    /// policy, it may leave out those that no action leaves.
    pub resting: Vec<usize>,
}

/// What was found.
#[derive(Clone, Debug)]
pub enum Finding<N> {
    /// A feasible policy within the tolerance of the optimum.
    Optimal(Evaluated<N>),
    /// There is no feasible policy. In the conflict a floor counts as a limit on its negated quantity, but each of
    /// `least_costs` is the best that its quantity can be on its own, with that quantity's sign.
    Infeasible(Conflict),
    /// Rounding kept the bounds apart, or the search was stopped. There may still be a feasible policy to show.
    Undecided(Option<Evaluated<N>>),
}

/// The answer to a planning question.
#[derive(Clone, Debug)]
pub struct Planned<N> {
    /// What was found.
    pub finding: Finding<N>,
    /// `Bounded` or `Proved`.
    pub evidence: Evidence,
    /// The optimum. The worse bound holds for the policy too. Without a start it is present if all states agree on it.
    pub objective: Option<Total>,
    /// For each requirement, by how much the optimum improves for each unit that it is loosened.
    pub multipliers: Vec<Figure>,
    /// With no requirement: bounds on the optimum from each state, unless that is not finite or the state has no action.
    pub state_bounds: Vec<Option<[f64; 2]>>,
}

/// A policy's figures in each state, at the start of an episode.
pub struct Breakdown {
    /// For each of [`Question::quantities`], its total from each state, unless that is not finite.
    pub values: Vec<Vec<Option<f64>>>,
    /// For a stationary policy with a start and no horizon: the discounted visits to each state, which are infinite where
    /// it rests, or for an average the long-run share of its steps.
    pub visits: Option<Vec<f64>>,
}

/// Answers `question` in doubles, to within `tolerance` and with bounds that include rounding. Without a start it takes no
/// requirement, and meets the tolerance in every state.
///
/// # Errors
/// If the optimum is infinite or not defined, the question does not fit the problem, or it needs too many states.
pub fn solve(
    problem: &Problem<f64>,
    question: &Question,
    tolerance: f64,
    watch: &Watch,
) -> Result<Planned<f64>, Fault> {
    let posed = Posed::new(problem, question, &[])?;
    let scope = posed.scope(watch)?;
    let mut engine = Bounded::new(&posed.process, &posed.goal, &scope, posed.terms(), watch);
    match posed.answer(&mut engine, &[], tolerance) {
        Err(_) if watch.is_stopped() => Ok(posed.undecided()),
        answer => Ok(answer?.map_or_else(|| posed.undecided(), |(planned, _)| planned)),
    }
}

/// Answers `question` in fractions, and has `prover` accept the claim. There is no answer past the size for exact work.
///
/// # Errors
/// As [`solve`].
pub fn prove(
    problem: &Problem<Rational>,
    question: &Question,
    prover: &mut Prover<'_>,
    watch: &Watch,
) -> Result<Option<Planned<Rational>>, Fault> {
    const HINT_TOLERANCE: f64 = 1e-9;
    let posed = Posed::new(problem, question, &[])?;
    let doubles = problem.to_doubles();
    let rough = Posed::new(&doubles, question, &posed.memory)?;
    let scope = rough.scope(watch)?;
    let mut hints = Bounded::new(&rough.process, &rough.goal, &scope, rough.terms(), watch);
    if !exact::is_affordable(&posed.process, question.criterion) {
        return Ok(None);
    }
    let prices = match question.requirements.is_empty() {
        true => Vec::new(),
        false => rough.answer(&mut hints, &[], HINT_TOLERANCE)?.map_or(Vec::new(), |(_, witnesses)| witnesses.prices),
    };
    let mut engine = Exact {
        process: &posed.process,
        goal: &posed.goal,
        is_barred: &scope.is_barred,
        hints: Some(&mut hints),
        watch,
    };
    let Some((mut planned, witnesses)) = posed.answer(&mut engine, &prices, 0.0)? else { return Ok(None) };
    let best = match &mut planned.finding {
        Finding::Optimal(best) => Some(best),
        Finding::Infeasible(_) => None,
        Finding::Undecided(_) => return Ok(None),
    };
    let prices = [&[Rational::from(usize::from(best.is_some()))], &witnesses.multipliers[..]].concat();
    let Some(bound) = witnesses.bound.or_else(|| Some(engine.best(&posed.goal.weights(&prices), 0.0)?.values)) else {
        return Ok(None);
    };
    let mdp = &problem.mdp;
    let claim = format::PlanClaim {
        question: claim::question(mdp, question, &posed.memory, &posed.start_or_all(&bound), posed.process.levels),
        policy: best.as_ref().map(|it| claim::policy(mdp, &it.plan, &it.totals, &witnesses.values, question.criterion)),
        bound: Some(format::Bound {
            multipliers: fractions(&witnesses.multipliers),
            values: claim::witness(&bound, question.criterion),
        }),
    };
    best.filter(|_| posed.start.is_none()).into_iter().for_each(|best| best.totals.fill(None));
    Ok(prover.prove(Claim::Plan(claim)).then_some(Planned { evidence: Evidence::Proved, ..planned }))
}

/// The figures of `plan` in doubles, as closely as those allow, unless `watch` is stopped. Without a start it has no totals.
///
/// # Errors
/// If the question or the plan's steps do not fit the problem, or it needs too many states.
pub fn evaluate(
    problem: &Problem<f64>,
    question: &Question,
    plan: &Plan<f64>,
    watch: &Watch,
) -> Result<Option<Evaluated<f64>>, Fault> {
    let posed = Posed::new(problem, question, &plan.memory)?;
    let scope = Scope { first: posed.first(), is_barred: Vec::new() };
    let mut engine = Bounded::new(&posed.process, &posed.goal, &scope, posed.terms(), watch);
    let start = posed.start.clone().unwrap_or_default();
    Ok(posed.evaluated(&mut engine, posed.parts_of(plan)?, Vec::new(), &start, 0.0).map(|(evaluated, _)| evaluated))
}

/// The same in fractions, with a claim that `prover` has accepted. There are none past the size for exact work.
///
/// # Errors
/// As [`evaluate`], or if there is no start.
pub fn evaluate_exactly(
    problem: &Problem<Rational>,
    question: &Question,
    plan: &Plan<Rational>,
    prover: &mut Prover<'_>,
    watch: &Watch,
) -> Result<Option<Evaluated<Rational>>, Fault> {
    problem.require_start()?;
    let posed = Posed::new(problem, question, &plan.memory)?;
    let parts = posed.parts_of(plan)?;
    let start = posed.start.clone().unwrap_or_default();
    let engine = Exact { process: &posed.process, goal: &posed.goal, is_barred: &[], hints: None, watch };
    let engine = exact::is_affordable(&posed.process, question.criterion).then_some(engine);
    let Some((evaluated, values)) = engine.and_then(|mut it| posed.evaluated(&mut it, parts, Vec::new(), &start, 0.0))
    else {
        return Ok(None);
    };
    let claim = format::PlanClaim {
        question: claim::question(&problem.mdp, question, &posed.memory, &start, posed.process.levels),
        policy: Some(claim::policy(&problem.mdp, &evaluated.plan, &evaluated.totals, &values, question.criterion)),
        bound: None,
    };
    Ok(prover.prove(Claim::Plan(claim)).then_some(evaluated))
}

/// The figures of `plan` in each state, unless `watch` is stopped.
///
/// # Errors
/// As [`evaluate`].
pub fn breakdown(
    problem: &Problem<f64>,
    question: &Question,
    plan: &Plan<f64>,
    watch: &Watch,
) -> Result<Option<Breakdown>, Fault> {
    let posed = Posed::new(problem, question, &plan.memory)?;
    let parts = posed.parts_of(plan)?;
    let scope = Scope { first: Vec::new(), is_barred: Vec::new() };
    let mut engine = Bounded::new(&posed.process, &posed.goal, &scope, posed.terms(), watch);
    let quantities = Vec::from_iter(0..posed.process.amounts.len());
    let by_part = parts.iter().map(|part| engine.evaluate(&part.rules, &quantities, 0.0));
    let Some(by_part) = by_part.collect::<Option<Vec<_>>>() else { return Ok(None) };
    let value = |quantity: usize, state: usize| {
        let middle = |values: &[Values]| {
            let [lower, upper] = values[quantity].bounds[state * posed.process.levels];
            lower.midpoint(upper)
        };
        let value: f64 = parts.iter().zip(&by_part).map(|(part, values)| part.weight * middle(values)).sum();
        value.is_finite().then_some(value + 0.0)
    };
    let is_stationary =
        parts.len() == 1 && posed.process.levels == 1 && !matches!(question.criterion, Criterion::Horizon(_));
    let visits = posed
        .start
        .as_ref()
        .filter(|_| is_stationary)
        .and_then(|start| blend::visits(&posed.process, &parts[0].rules[0], start));
    let visits = visits.map(|blend::Visits { passing, lasting }| match question.criterion {
        Criterion::Average => lasting,
        _ => passing
            .into_iter()
            .zip(lasting)
            .map(|(passing, lasting)| if lasting > 0.0 { f64::INFINITY } else { passing })
            .collect(),
    });
    let values = quantities.iter().map(|&it| (0..problem.mdp.size()).map(|state| value(it, state)).collect()).collect();
    Ok(Some(Breakdown { values, visits }))
}
