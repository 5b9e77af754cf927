//! `solve`: the best policy within the limits.

use std::time::Instant;

use serde_json::Value;
use surestep_formats::{Cell, find_cost};
use surestep_model::certificate::{self, Prover};
use surestep_model::{Fault, FaultKind, Faults, Limit, Mdp, Place, Policy, Problem, Watch};
use surestep_numeric::{Figure, Number, Rational, exact_text, short};
use surestep_report::Summary;
use surestep_solve::optimum::{self, Conflict, Finding, FrontierPoint, Solution, Solver};
use surestep_verify::format::Certificate;

use crate::options::{OfCost, Options, Range, options};
use crate::totals::figure_rows;
use crate::{Answer, Spelling, Status, pages, records, words};

const MOST_LIMITS: usize = 8;

options! {
    /// The options of [`solve`].
    pub struct SolveOptions {
        /// How far the objective may be from the optimum
        pub tolerance: Rational = by_default("1e-6").within(Range::Above(0));
        /// Also give the optimum at a range of limits on this cost, which need not be named if there is only one
        pub frontier: OfCost = shown_as("COST");
        /// The number of limits on the frontier
        pub points: usize = shown_as("N").by_default("11").within(Range::Between(2, 10_000));
    }
    heading "Options"
}

/// The answer to a constrained problem.
#[derive(Clone, Debug)]
pub struct Solved<N> {
    /// The problem.
    pub problem: Problem<N>,
    /// What was found.
    pub solution: Solution<N>,
    /// The name of a cost, and the best return at a range of limits on it.
    pub frontier: Option<Frontier>,
    /// The proof of an exact answer.
    pub certificate: Option<Certificate>,
    /// The time taken, without reading.
    pub seconds: f64,
}

pub(crate) type Frontier = (String, Vec<FrontierPoint>);

pub(crate) fn require_few_limits<N>(problem: &Problem<N>, count: usize) -> Result<(), Faults> {
    if count > MOST_LIMITS {
        return Err(problem
            .place
            .fault(format!("there are more than {MOST_LIMITS} limits"), "drop the limits that cannot bind")
            .of_kind(FaultKind::TooLarge)
            .into());
    }
    Ok(())
}

pub(crate) fn require_reward<N: Number>(problem: &Problem<N>) -> Result<(), Fault> {
    let help = "add a reward, or name its column with `--column reward=HEADER`; for another objective, pass `--minimize NAME` \
                or `--maximize NAME`; to ask only whether the limits can be kept, give a reward of 0";
    problem.require_reward().map_err(|fault| Fault { help: help.to_owned(), ..fault })
}

/// The cost whose frontier is asked for.
pub(crate) fn swept_cost<N: Number>(problem: &Problem<N>, options: &SolveOptions) -> Result<Option<usize>, Faults> {
    let costs = problem.mdp.costs();
    let place = Place::option("frontier");
    Ok(match (&options.frontier, problem.limits.as_slice()) {
        (OfCost::Off, _) => None,
        (OfCost::Named(name), _) => Some(find_cost(name, costs, &place)?),
        (OfCost::Only, [only]) => Some(only.cost),
        (OfCost::Only, _) if costs.count() == 1 => Some(0),
        (OfCost::Only, _) => {
            let cause = format!("the problem has {}", words::counted(costs.count() as u64, "cost"));
            return Err(place.fault(cause, "give it one, or name one with `--frontier=COST`").into());
        }
    })
}

/// Adds its table, whose column of optima has the header `best`.
pub(crate) fn describe_frontier((cost, points): &Frontier, best: &str, summary: &mut Summary) {
    let row = |point: &FrontierPoint| {
        [
            exact_text(&point.limit),
            point.best.map_or(point.verdict.to_owned(), words::precise),
            point.multiplier.map_or(String::new(), short),
        ]
    };
    summary.text("The frontier, in floating point:");
    summary.table([&format!("Limit on {cost}"), best, "Multiplier"], points.iter().map(row));
}

pub(crate) fn policy_rows<'a, N: Number>(mdp: &'a Mdp<N>, policy: &Policy<N>) -> Vec<(&'a str, &'a str, Cell)> {
    let in_state = |state| {
        policy
            .taken(mdp, state)
            .map(move |(choice, chance)| (mdp.states().get(state), mdp.action_name(choice), Cell::of(Some(chance))))
    };
    mdp.acting_states().flat_map(in_state).collect()
}

/// Solves in doubles, and hands the solver on to `refine`.
fn run<T>(
    problem: &Problem<f64>,
    options: &SolveOptions,
    watch: &Watch,
    refine: impl FnOnce(Solution<f64>, &mut Solver<'_>) -> T,
) -> Result<(T, Option<Frontier>), Faults> {
    options.validate()?;
    require_few_limits(problem, problem.limits.len())?;
    let costs = problem.mdp.costs();
    let swept = swept_cost(problem, options)?;
    let active = problem.states_to_optimize()?;
    if problem.limits.is_empty() {
        require_reward(problem)?;
    }
    let mut solver = Solver::new(problem, &active, options.tolerance.to_double(), watch);
    let solution = solver.solve(&problem.limits);
    let refined = refine(solution, &mut solver);
    let frontier = swept.map(|cost| {
        let others: Vec<Limit> = problem.limits.iter().filter(|limit| limit.cost != cost).cloned().collect();
        (costs.get(cost).to_owned(), solver.frontier(cost, &others, options.points))
    });
    Ok((refined, frontier))
}

/// Solves `problem` in doubles, with bounds that include rounding.
///
/// # Errors
/// If an option is faulty, or the problem has no start, no reward, over eight limits, or a policy that never ends at
/// discount 1.
pub fn solve(problem: Problem<f64>, options: &SolveOptions, watch: &Watch) -> Result<Solved<f64>, Faults> {
    let began = Instant::now();
    let (solution, frontier) = run(&problem, options, watch, |solution, _| solution)?;
    // Limits that no policy keeps are an answer with any reward.
    if solution.feasible().is_some() {
        require_reward(&problem)?;
    }
    Ok(Solved { problem, solution, frontier, certificate: None, seconds: began.elapsed().as_secs_f64() })
}

/// Solves `problem` in fractions. Past the size for exact work it gives bounds, and is undecided.
///
/// # Errors
/// As [`solve`].
pub fn solve_exactly(
    mut problem: Problem<Rational>,
    options: &SolveOptions,
    watch: &Watch,
) -> Result<Solved<Rational>, Faults> {
    let (began, stated) = (Instant::now(), certificate::problem(&problem));
    let mut prover = Prover::new(&stated);
    let (solution, frontier) = run(&problem.to_doubles(), options, watch, |rough, solver| {
        let bounds_alone = Solution {
            finding: Finding::Undecided(None),
            evidence: rough.evidence,
            return_bounds: rough.return_bounds,
        };
        (!watch.is_stopped()).then(|| optimum::prove(&problem, solver, &mut prover)).flatten().unwrap_or(bounds_alone)
    })?;
    if solution.feasible().is_some() {
        require_reward(&problem)?;
    }
    let claims = prover.into_claims();
    problem.notes.extend((claims.is_empty() && !watch.is_stopped()).then(|| words::PAST_EXACT_WORK.to_owned()));
    let certificate = (!claims.is_empty()).then(|| Certificate::new(stated, claims));
    Ok(Solved { problem, solution, frontier, certificate, seconds: began.elapsed().as_secs_f64() })
}

impl<N: Number> Solved<N> {
    fn by_limit(&self, figures: impl IntoIterator<Item = Figure>) -> impl Iterator<Item = (&str, Figure)> {
        self.problem.limits.iter().map(|limit| self.problem.mdp.costs().get(limit.cost)).zip(figures)
    }

    fn describe_conflict(&self, conflict: &Conflict, summary: &mut Summary) {
        let limits = &self.problem.limits;
        let rows = self.by_limit(conflict.least_costs.iter().map(|least| least.figure.clone())).zip(limits);
        summary.table(
            ["Cost", "Limit", "Least on its own"],
            rows.map(|((name, least), limit)| [name.to_owned(), exact_text(&limit.value), words::precise(least.value)]),
        );
        if limits.len() > 1 {
            let terms: Vec<String> = self
                .by_limit(conflict.weights.clone())
                .filter(|(_, weight)| weight.value > 0.0)
                .map(|(name, weight)| format!("{} × {name}", short(weight.value)))
                .collect();
            let allowed: f64 =
                conflict.weights.iter().zip(limits).map(|(weight, limit)| weight.value * limit.value.to_double()).sum();
            summary.text(format!(
                "Under every policy, {} is at least {}, and the limits allow only {}.",
                terms.join(" + "),
                words::precise(conflict.least_weighted_cost.value),
                words::precise(allowed)
            ));
        }
    }
}

impl<N: Number> Answer for Solved<N> {
    fn respelled_json(&self, spelling: Spelling) -> Value {
        records::to_json(self.record(), spelling)
    }

    fn summary(&self) -> Summary {
        let (mut summary, [lower, upper]) = (Summary::new(words::title(&self.problem)), self.solution.return_bounds);
        let verdict = match &self.solution.finding {
            Finding::Optimal(best) => {
                format!("Optimal: the best return is {}", words::precise(best.evaluation.reward.figure.value))
            }
            Finding::Infeasible(_) => words::NO_FEASIBLE_POLICY.to_owned(),
            Finding::Undecided(_) if N::EXACT => words::NO_EXACT_ANSWER.to_owned(),
            Finding::Undecided(_) => words::BOUNDS_DO_NOT_MEET.to_owned(),
        };
        summary.verdict(verdict, self.solution.evidence.label(), self.status().tone());
        if let Some(feasible) = self.solution.feasible() {
            let multiplier = |name: &str| {
                self.by_limit(feasible.multipliers.clone())
                    .find(|(cost, _)| *cost == name)
                    .map_or(String::new(), |(_, multiplier)| short(multiplier.value))
            };
            let rows = figure_rows(&self.problem, &feasible.evaluation)
                .into_iter()
                .map(|[name, value, error, limit]| [name.clone(), value, error, limit, multiplier(&name)]);
            summary.table(["", "Value", "Error", "Limit", "Multiplier"], rows);
        }
        match &self.solution.finding {
            Finding::Optimal(_) if N::EXACT => {}
            Finding::Optimal(_) => summary.text(format!("No feasible policy returns over {:.0e} more than this one, rounding included.", 1.5 * (upper - lower))),
            Finding::Infeasible(conflict) => self.describe_conflict(conflict, &mut summary),
            Finding::Undecided(_) if N::EXACT && lower.is_finite() => summary.text(format!("The optimum is between {lower} and {upper}. {}", words::WITHOUT_EXACT)),
            Finding::Undecided(_) if N::EXACT => summary.text(words::WITHOUT_EXACT),
            Finding::Undecided(Some(_)) => summary.text(format!("The optimum is between {lower} and {upper}. Rounding allows no closer bounds; raise --tolerance, or pass --exact.")),
            Finding::Undecided(None) => summary.text(format!("The optimum is at most {upper}, but a limit is too close to the least possible cost to tell whether any policy keeps it. Loosen it a little, or pass --exact.")),
        }
        self.frontier.iter().for_each(|frontier| describe_frontier(frontier, "Best return", &mut summary));
        self.problem.notes.iter().for_each(|note| summary.text(note));
        summary
    }

    fn certificate(&self) -> Option<&Certificate> {
        self.certificate.as_ref()
    }

    fn policy(&self) -> Option<Vec<(&str, &str, Cell)>> {
        Some(policy_rows(&self.problem.mdp, &self.solution.feasible()?.policy))
    }

    fn advice(&self) -> Vec<String> {
        pages::policies::solution_advice(self)
    }

    fn figures(&self) -> Vec<surestep_report::Figure> {
        pages::policies::solution(self)
    }

    fn status(&self) -> Status {
        match self.solution.finding {
            Finding::Optimal(_) => Status::Done,
            Finding::Infeasible(_) => Status::Refused,
            Finding::Undecided(_) => Status::Undecided,
        }
    }
}
