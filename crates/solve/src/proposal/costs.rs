//! The old cost, the new cost and the surrogate: proved where the size allows, else in doubles.

use surestep_model::certificate::{Prover, fraction, matrix};
use surestep_model::{Chain, Faults, Limit, Problem, Proposal, Signal, support};
use surestep_numeric::{Dense, Evidence, Figure, Number, Rational, SolveError};
use surestep_verify::format::{Claim, Feasibility, ProposalClaim, ProposalCost};

use super::{Advantage, Assessment, Cost, Verdict, divergence};

/// Past this many pairs of a state and an action, advantages are listed only on request.
const MOST_LISTED_ADVANTAGES: usize = 1_000;
const MOST_EXACT_STATES: usize = 5_000;
/// In doubles, a cost this close to its limit, relative to the largest value, is undecided.
const TOO_CLOSE: f64 = 1e-9;

/// One cost, with the value functions behind it.
struct Solved<N: Number> {
    cost: Cost,
    old_values: N::Matrix,
    new_values: N::Matrix,
}

fn solve<N: Number>(
    problem: &Problem<N>,
    proposal: &Proposal<N>,
    [old, new]: &[Chain<'_, N>; 2],
    visits: &N::Matrix,
    limit: &Limit,
    full: bool,
) -> Result<Solved<N>, SolveError> {
    let mdp = &problem.mdp;
    let discount = problem.gamma();
    let signal = Signal::Cost(limit.cost);
    let old_values = old.values(signal, &discount)?;
    let new_values = new.values(signal, &discount)?;
    let start = N::Matrix::vector(problem.start.as_deref().unwrap_or_default());
    let inner = |left: &N::Matrix, right: &N::Matrix| left.t_times(right).get(0, 0);
    // E_{a∼π′} A(s, a) = c′ + γP′V − V.
    let proposed = Chain::new(mdp, &proposal.new);
    let gains = N::Matrix::vector(&proposed.one_step(signal))
        .minus(&old_values.after(&proposed.moves().identity_minus(&discount)));
    // |J(π′) − surrogate| ≤ 2γε Σ x(s) TV(s) / (1 − γ), with ε the largest gain in size (Achiam et al. 2017).
    let performance_bound = (discount < N::ONE).then(|| {
        let largest = gains
            .to_vec()
            .into_iter()
            .map(N::magnitude)
            .fold(N::ZERO, |most, gain| if gain > most { gain } else { most });
        let twice_distance = |state| {
            N::total(
                mdp.choices(state).map(|choice| (proposal.new.0[choice].clone() - &proposal.old.0[choice]).magnitude()),
            )
        };
        let distances = inner(visits, &Dense::from_fn(mdp.size(), 1, |state, _| twice_distance(state)));
        Figure::of(&(largest * &distances * &discount / &(N::ONE - &discount)))
    });
    let advantages = (full || mdp.choice_count() <= MOST_LISTED_ADVANTAGES).then(|| {
        let values = old_values.to_vec();
        let visits = visits.to_vec();
        let advantage = |(state, choice): (usize, usize)| Advantage {
            state: mdp.states().get(state).to_owned(),
            action: mdp.action_name(choice).to_owned(),
            value: Figure::of(&(mdp.action_value(choice, signal, &discount, &values) - &values[state])),
        };
        // With discount 1, values exist only where one of the two policies can lead.
        let is_defined = |&(_, choice): &(usize, usize)| {
            discount < N::ONE || proposal.old.0[choice] > N::ZERO || proposal.new.0[choice] > N::ZERO
        };
        support(&visits)
            .flat_map(|state| mdp.choices(state).map(move |choice| (state, choice)))
            .filter(is_defined)
            .map(advantage)
            .collect()
    });
    let old = inner(&start, &old_values);
    let cost = Cost {
        name: mdp.costs().get(limit.cost).to_owned(),
        limit: limit.value.clone(),
        old: Figure::of(&old),
        new: Figure::of(&inner(&start, &new_values)),
        surrogate: Figure::of(&(old + &inner(visits, &gains))),
        performance_bound,
        advantages,
    };
    Ok(Solved { cost, old_values, new_values })
}

fn solve_all<N: Number>(
    problem: &Problem<N>,
    proposal: &Proposal<N>,
    chains: &[Chain<'_, N>; 2],
    full: bool,
) -> Result<(N::Matrix, Vec<Solved<N>>), SolveError> {
    let visits = chains[0].visits(problem.start.as_deref().unwrap_or_default(), &problem.gamma())?;
    let solved = problem
        .limits
        .iter()
        .map(|limit| solve(problem, proposal, chains, &visits, limit, full))
        .collect::<Result<_, _>>()?;
    Ok((visits, solved))
}

fn assessment<N: Number>(
    verdict: Verdict,
    evidence: Evidence,
    solved: Vec<Solved<N>>,
    kl: f64,
    kl_radius: Option<Rational>,
    within_radius: Option<bool>,
) -> Assessment {
    let costs = solved.into_iter().map(|solved| solved.cost).collect();
    Assessment {
        verdict,
        evidence,
        costs,
        kl,
        kl_radius,
        within_radius,
        sampled_checks: Vec::new(),
        skipped_episodes: Vec::new(),
    }
}

pub fn prove(
    problem: &Problem<Rational>,
    proposal: &Proposal<Rational>,
    chains: &[Chain<'_, Rational>; 2],
    full: bool,
    prover: &mut Prover<'_>,
) -> Option<Assessment> {
    let (visits, solved) =
        (problem.mdp.size() <= MOST_EXACT_STATES).then(|| solve_all(problem, proposal, chains, full).ok())??;
    let feasible =
        solved.iter().all(|Solved { cost, .. }| cost.new.exact.as_ref().is_some_and(|new| *new <= cost.limit));
    let stated = |Solved { cost, old_values, new_values }: &Solved<Rational>| {
        let [old, new, surrogate] =
            [&cost.old, &cost.new, &cost.surrogate].map(|figure| figure.exact.as_ref().map(fraction));
        let old_values = matrix(old_values);
        let new_values = matrix(new_values);
        Some((cost.name.clone(), ProposalCost { old: old?, new: new?, surrogate: surrogate?, old_values, new_values }))
    };
    let (verdict, claimed) = if feasible {
        (Verdict::Feasible, Feasibility::Feasible)
    } else {
        (Verdict::Infeasible, Feasibility::Infeasible)
    };
    let claim = ProposalClaim {
        verdict: claimed,
        visits: matrix(&visits),
        costs: solved.iter().map(stated).collect::<Option<_>>()?,
    };
    prover.prove(Claim::Proposal(claim)).then(|| {
        let kl = divergence::average(&problem.mdp, proposal, &visits.to_vec());
        let within_radius = proposal.kl_radius.as_ref().and_then(|_| divergence::prove_within_radius(&visits, prover));
        assessment(verdict, Evidence::Proved, solved, kl, proposal.kl_radius.clone(), within_radius)
    })
}

/// `problem` is in doubles, and `exact` is its proposal as it was written.
pub fn estimate(problem: &Problem<f64>, exact: &Proposal<Rational>, full: bool) -> Result<Assessment, Faults> {
    let proposal = problem.proposal.as_ref().expect("the same problem has the exact proposal");
    let unsolved = |error| exact.place.fault(error, "lower the discount, or make episodes end sooner");
    let (visits, solved) = solve_all(problem, proposal, &proposal.chains(problem)?, full).map_err(unsolved)?;
    // Rounding in a solve grows with the effective horizon.
    let margin = TOO_CLOSE.max(1e-13 * visits.entries().iter().sum::<f64>());
    let side = |Solved { cost, new_values, .. }: &Solved<f64>, sign: f64| {
        sign * (cost.new.value - cost.limit.to_double()) > margin * new_values.max_abs()
    };
    let verdict = match (solved.iter().any(|cost| side(cost, 1.0)), solved.iter().all(|cost| side(cost, -1.0))) {
        (true, _) => Verdict::Infeasible,
        (_, true) => Verdict::Feasible,
        _ => Verdict::Undecided,
    };
    let kl = divergence::average(&problem.mdp, proposal, visits.entries());
    let radius = exact.kl_radius.as_ref().map(Number::to_double).filter(|radius| (kl - radius).abs() > margin * radius);
    Ok(assessment(verdict, Evidence::Numerical, solved, kl, exact.kl_radius.clone(), radius.map(|radius| kl <= radius)))
}
