//! The exact chance that the sampled check passes, by listing every sample of one-step episodes.

use surestep_model::certificate::{Prover, fraction};
use surestep_model::{Problem, Proposal, Signal, support};
use surestep_numeric::{Dense, Evidence, ExactMatrix, Figure, IBig, Number, Rational};
use surestep_verify::format::{Acceptance, Claim, SampledCheckClaim};

use super::SampledCheck;

const MOST_KINDS: usize = 64;
const MOST_SAMPLES: f64 = 20_000.0;
/// The limit on (samples) × (bits of the answer).
const MOST_WORK: f64 = 1e8;

/// One way that an episode can go.
struct Kind {
    state: usize,
    outcome: usize,
    ratio: Rational,
}

pub fn prove(
    problem: &Problem<Rational>,
    proposal: &Proposal<Rational>,
    episodes: u32,
    prover: &mut Prover<'_>,
) -> Option<SampledCheck> {
    let mdp = &problem.mdp;
    let start = problem.start.as_deref()?;
    let mut kinds = Vec::new();
    let mut chances = Vec::new();
    for state in support(start) {
        for (choice, chance) in proposal.old.taken(mdp, state) {
            for outcome in mdp.outcomes(choice).filter(|&outcome| !mdp.probabilities()[outcome].is_zero()) {
                if kinds.len() == MOST_KINDS || !(problem.discount.is_zero() || mdp.next(outcome).is_none()) {
                    return None;
                }
                kinds.push(Kind { state, outcome, ratio: &proposal.new.0[choice] / chance });
                chances.push(&start[state] * chance * &mdp.probabilities()[outcome]);
            }
        }
    }
    let chances = ExactMatrix::vector(&chances).transposed();
    let samples: f64 = (1..kinds.len()).map(|k| (f64::from(episodes) + k as f64) / k as f64).product();
    if samples > MOST_SAMPLES || samples * f64::from(episodes) * chances.bits() as f64 > MOST_WORK {
        return None;
    }
    let accepted = accepted_weight(chances.numerators(0), &mut Vec::new(), episodes as usize, &|counts| {
        passes(problem, &kinds, counts)
    });
    let chance = Rational::from_parts(accepted, chances.denominator().pow(episodes as usize));
    let verdict = match &chance {
        chance if chance.is_zero() => Acceptance::Never,
        chance if chance.is_one() => Acceptance::Always,
        _ => Acceptance::Sometimes,
    };
    let claim = Claim::SampledCheck(SampledCheckClaim { verdict, episodes, accept_probability: fraction(&chance) });
    prover.prove(claim).then(|| SampledCheck {
        episodes,
        accept_probability: Figure::of(&chance),
        evidence: Evidence::Proved,
        simulation: None,
    })
}

/// The multinomial weight of the passing samples that give the `left` episodes to the kinds with these `weights`.
fn accepted_weight(weights: &[IBig], counts: &mut Vec<usize>, left: usize, passes: &dyn Fn(&[usize]) -> bool) -> IBig {
    let Some((weight, others)) = weights.split_first() else { return passes(counts).into() };
    let mut total = IBig::ZERO;
    let mut ways = IBig::ONE;
    // Horner's rule in `weight`, from all episodes down. The last kind takes whatever is left.
    let fewest = if others.is_empty() { left } else { 0 };
    for count in (fewest..=left).rev() {
        counts.push(count);
        total = total * weight + &ways * accepted_weight(others, counts, left - count, passes);
        counts.pop();
        ways = ways * count / (left - count + 1);
    }
    if total.is_zero() { total } else { total * weight.pow(fewest) }
}

/// The test: mean cost + mean of ρ(cost − its state's sample mean) is within each limit.
fn passes(problem: &Problem<Rational>, kinds: &[Kind], counts: &[usize]) -> bool {
    let drawn: Vec<(&Kind, Rational)> =
        kinds.iter().zip(counts).filter(|(_, count)| **count > 0).map(|(kind, &count)| (kind, count.into())).collect();
    problem.limits.iter().all(|limit| {
        let estimate = drawn.chunk_by(|one, other| one.0.state == other.0.state).map(|in_state| {
            let sum =
                |of: &dyn Fn(&Kind) -> Rational| Rational::total(in_state.iter().map(|(kind, count)| of(kind) * count));
            let cost = |kind: &Kind| problem.mdp.amount(Signal::Cost(limit.cost), kind.outcome);
            let mean = sum(&cost) / sum(&|_| Rational::ONE);
            sum(&|kind| cost(kind) + &kind.ratio * (cost(kind) - &mean))
        });
        Rational::total(estimate) <= &limit.value * Rational::from(counts.iter().sum::<usize>())
    })
}
