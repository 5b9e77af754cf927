//! Why a policy has its return and costs, and why none does better.

use std::collections::BTreeMap;

use num_traits::{One, Zero};
use surestep_verify::format::{
    EvaluationClaim, OptimumClaim, Policy, Problem, ProposalClaim, Region, SampledCheckClaim, Transition,
    TrustRegionClaim,
};
use surestep_verify::{BigRational, Fraction};

use super::argument::{Argument, Item};
use super::maths::{MOST_SHOWN, matrix, named, number};
use crate::text::shortened;

const BELLMAN: &str = r"A policy that moves by $P$ and collects $c$ in a step has the values $v$ that solve $v = c + \gamma P v$. There is one solution, as $\gamma < 1$ or the policy ends. Its expected discounted sum is $d^\top v$.";
const OF_THE_MODEL: &str = "That the model is true of any real system.";
const ON_AVERAGE: &str = "That each episode keeps a limit. Limits are on the expected sum.";

/// The given that states the process, and any `more` about it.
pub fn process(proof: &mut Argument, problem: &Problem, discount: Option<&Fraction>, more: &str) -> Item {
    let (size, discount) = (problem.states.len(), number(&discount.unwrap_or(&problem.discount).0));
    let plural = if size == 1 { "" } else { "s" };
    let given =
        proof.given(&format!(r"A process with {size} state{plural} and the discount $\gamma = {discount}$.{more}"));
    if (2..=2 * MOST_SHOWN).contains(&size) {
        let names: Vec<String> = problem.states.iter().map(|name| shortened(name, 20)).collect();
        proof.name(given, &format!("The states are in the order {}.", names.join(", ")));
    }
    given
}

/// Σ chance · `amount` over the outcomes of `policy` in the state with this index.
fn mean(
    problem: &Problem,
    policy: &Policy,
    state: usize,
    amount: impl Fn(&Transition) -> Option<BigRational>,
) -> BigRational {
    let rows = problem.transitions.iter().filter(|row| row.state == problem.states[state]);
    rows.filter_map(|row| Some(&policy.get(&row.state)?.get(&row.action)?.0 * &row.probability.0 * amount(row)?)).sum()
}

pub fn moves(name: &str, problem: &Problem, policy: &Policy) -> String {
    let enters = |row: &Transition, next: usize| {
        (!row.terminated && row.next_state == problem.states[next]).then(BigRational::one)
    };
    named(name, (problem.states.len(), problem.states.len()), |state, next| {
        mean(problem, policy, state, |row| enters(row, next))
    })
}

pub fn rewards(
    name: &str,
    problem: &Problem,
    policy: &Policy,
    amount: impl Fn(&Transition) -> Option<&Fraction>,
) -> String {
    named(name, (problem.states.len(), 1), |state, _| {
        mean(problem, policy, state, |row| amount(row).map(|it| it.0.clone()))
    })
}

/// The process with its start.
fn started(proof: &mut Argument, problem: &Problem) -> Item {
    let given = process(proof, problem, None, " The first state has the distribution $d$.");
    let chance = |state: usize, _| {
        problem.start.as_ref().and_then(|start| start.get(&problem.states[state])).cloned().unwrap_or_default().0
    };
    proof.show(given, [named("d", (problem.states.len(), 1), chance)]);
    given
}

/// The first few costs, with their numbers from 1.
fn shown<T>(costs: &BTreeMap<String, T>) -> impl Iterator<Item = (usize, &String, &T)> {
    costs.iter().zip(1..).take(MOST_SHOWN).map(|((name, value), index)| (index, name, value))
}

/// The given that numbers the `costs`, and states the limits.
fn limits<T>(proof: &mut Argument, problem: &Problem, costs: &BTreeMap<String, T>) -> Item {
    let given =
        proof.given(if problem.limits.is_empty() { "There is no limit." } else { "Cost $i$ has the limit $L_i$." });
    let names: String =
        shown(costs).map(|(index, name, _)| format!("Cost {index} is {:?}. ", shortened(name, 30))).collect();
    proof.name(given, &(names + if costs.len() > MOST_SHOWN { "The others are checked in the same way." } else { "" }));
    proof.show(
        given,
        shown(costs)
            .filter_map(|(index, name, _)| Some(format!("L_{{{index}}} = {}", number(&problem.limits.get(name)?.0)))),
    );
    given
}

/// Each limited cost beside its limit.
fn comparisons<T>(
    problem: &Problem,
    costs: &BTreeMap<String, T>,
    mark: &str,
    total: impl Fn(&T) -> &Fraction,
) -> Vec<String> {
    let compare = |(index, name, cost): (usize, &String, &T)| {
        let (total, limit) = (&total(cost).0, &problem.limits.get(name)?.0);
        Some(format!(
            "J_{{{index}}}{mark} = {} {} {} = L_{{{index}}}",
            number(total),
            if total <= limit { r"\le" } else { ">" },
            number(limit)
        ))
    };
    shown(costs).filter_map(compare).collect()
}

/// The step that gives a policy's return, and holds its costs against the `limits`.
fn evaluated(proof: &mut Argument, problem: &Problem, claim: &EvaluationClaim, [model, limits]: [Item; 2]) -> Item {
    let policy = proof.given("The policy of the claim moves by $P$, which leaves out endings, and collects the reward $r$ and the costs $c_i$ in a step.");
    proof.show(
        policy,
        [moves("P", problem, &claim.policy), rewards("r", problem, &claim.policy, |row| Some(&row.reward))],
    );
    proof.show(
        policy,
        shown(&claim.costs).map(|(index, name, _)| {
            rewards(&format!("c_{{{index}}}"), problem, &claim.policy, |row| row.costs.get(name))
        }),
    );
    let witness = proof.given(
        "The witnesses: values $v$ of the reward and $v_i$ of each cost, which are 0 where the policy never goes.",
    );
    proof.show(
        witness,
        [matrix("v", &claim.reward.values)]
            .into_iter()
            .chain(shown(&claim.costs).map(|(index, _, it)| matrix(&format!("v_{{{index}}}"), &it.values))),
    );
    let bellman = proof.fact(BELLMAN);
    let solved = proof.step(
        r"In each state that the policy can visit, $v = r + \gamma P v$ and $v_i = c_i + \gamma P v_i$ hold exactly.",
        &[model, policy, witness],
    );
    let totals = proof
        .step(r"So its return is $J = d^\top v$, and its costs are $J_i = d^\top v_i$.", &[solved, bellman, limits]);
    proof.show(
        totals,
        [format!("J = {}", number(&claim.reward.total.0))].into_iter().chain(comparisons(
            problem,
            &claim.costs,
            "",
            |it| &it.total,
        )),
    );
    totals
}

pub fn evaluation(problem: &Problem, claim: &EvaluationClaim) -> Argument {
    let mut proof = Argument::default();
    let givens = [started(&mut proof, problem), limits(&mut proof, problem, &claim.costs)];
    let totals = evaluated(&mut proof, problem, claim, givens);
    proof.step("A policy is feasible when each cost is at most its limit, so the claim follows. ∎", &[totals]);
    proof.does_not_claim(&["That no other policy does better.", ON_AVERAGE, OF_THE_MODEL]);
    proof
}

pub fn optimum(problem: &Problem, claim: &OptimumClaim) -> Argument {
    let mut proof = Argument::default();
    let costs: BTreeMap<String, Fraction> = claim
        .best
        .iter()
        .flat_map(|best| best.costs.keys())
        .map(|name| (name.clone(), Fraction::default()))
        .chain(claim.multipliers.clone())
        .collect();
    let [model, limits] = [started(&mut proof, problem), limits(&mut proof, problem, &costs)];
    let witness = proof
        .given(r"The witnesses: a multiplier $\lambda_i \ge 0$ for each limit, and a number $h(s)$ for each state.");
    let multipliers = shown(&costs).filter(|(_, name, _)| problem.limits.contains_key(*name));
    proof.show(
        witness,
        multipliers
            .map(|(index, _, it)| format!(r"\lambda_{{{index}}} = {}", number(&it.0)))
            .chain([matrix("h", &claim.bound)]),
    );
    let telescoping = proof.fact(r"If $h(s) \ge \mathrm{E}[g + \gamma h(s')]$ for every action in every state $s$ that can be visited, with $h = 0$ after an ending, then under every policy the expected discounted sum of $g$ is at most $d^\top h$. At $\gamma = 1$ this is for policies that end.");
    let (gain, total) = if claim.best.is_some() { ("r", "J") } else { ("", "") };
    let checked = proof
        .step(&format!(r"That inequality holds exactly, with $g = {gain} - \sum_i \lambda_i c_i$."), &[model, witness]);
    let every = proof.step(
        &format!(r"So every policy has ${total} - \sum_i \lambda_i J_i \le d^\top h$, where $J_i$ are its costs."),
        &[checked, telescoping],
    );
    if let Some(best) = &claim.best {
        let words = format!(
            r"A feasible policy has $J_i \le L_i$, so its return $J$ is at most $d^\top h + \sum_i \lambda_i L_i = {}$.",
            number(&best.reward.total.0)
        );
        let bound = proof.step(&words, &[every, limits]);
        let totals = evaluated(&mut proof, problem, best, [model, limits]);
        proof.step("This policy is feasible and reaches that bound, so it is optimal. ∎", &[bound, totals]);
        proof.does_not_claim(&["That it is the only optimal policy.", ON_AVERAGE]);
    } else {
        let bound = proof.step(
            r"A feasible policy has $J_i \le L_i$, which would give $0 \le d^\top h + \sum_i \lambda_i L_i$.",
            &[every, limits],
        );
        proof.step("But that sum is negative, so no policy is feasible. ∎", &[bound]);
        proof.does_not_claim(&["That any one limit is out of reach on its own."]);
    }
    proof.does_not_claim(&[OF_THE_MODEL]);
    proof
}

/// The process, and the two policies of its proposal.
fn pair(proof: &mut Argument, problem: &Problem) -> [Item; 2] {
    let model = started(proof, problem);
    let policies =
        proof.given(r"The old policy $\pi$ moves by $P$, and the proposal $\pi'$ by $P'$. Both leave out endings.");
    proof.show(
        policies,
        problem.proposal.iter().flat_map(|it| [moves("P", problem, &it.old), moves("P'", problem, &it.new)]),
    );
    [model, policies]
}

fn visits(proof: &mut Argument, visits: &surestep_verify::Matrix, [model, policies]: [Item; 2]) -> Item {
    let witness = proof.given("The witness $x$.");
    proof.show(witness, [matrix("x", visits)]);
    proof.step(
        r"$(I - \gamma P)^\top x = d$ holds exactly, so $x$ is the old policy's discounted visits.",
        &[model, policies, witness],
    )
}

pub fn proposal(problem: &Problem, claim: &ProposalClaim) -> Argument {
    let mut proof = Argument::default();
    let ([model, policies], limits) = (pair(&mut proof, problem), limits(&mut proof, problem, &claim.costs));
    let witness = proof.given("In a step, the two policies collect the costs $c_i$ and $c_i'$. The witnesses are their values $v_i$ and $v_i'$.");
    for ((index, name, cost), policies) in shown(&claim.costs).zip(problem.proposal.iter().cycle()) {
        for (mark, policy, values) in [("", &policies.old, &cost.old_values), ("'", &policies.new, &cost.new_values)] {
            proof.show(
                witness,
                [
                    rewards(&format!("c_{{{index}}}{mark}"), problem, policy, |row| row.costs.get(name)),
                    matrix(&format!("v_{{{index}}}{mark}"), values),
                ],
            );
        }
    }
    let bellman = proof.fact(BELLMAN);
    let solved = proof.step(
        r"$v_i = c_i + \gamma P v_i$ and $v_i' = c_i' + \gamma P' v_i'$ hold exactly, in every state that matters.",
        &[model, policies, witness],
    );
    let totals = proof.step(
        r"So the old policy's costs are $J_i = d^\top v_i$, and the proposal's are $J_i' = d^\top v_i'$.",
        &[solved, bellman],
    );
    proof.show(
        totals,
        shown(&claim.costs).map(|(index, _, it)| {
            format!(r"J_{{{index}}} = {}, \quad J_{{{index}}}' = {}", number(&it.old.0), number(&it.new.0))
        }),
    );
    let visits = visits(&mut proof, &claim.visits, [model, policies]);
    let surrogate =
        proof.step(r"CPO's surrogate is $\hat J_i = J_i + x^\top (c_i' + \gamma P' v_i - v_i)$.", &[totals, visits]);
    proof.show(
        surrogate,
        shown(&claim.costs).map(|(index, _, it)| format!(r"\hat J_{{{index}}} = {}", number(&it.surrogate.0))),
    );
    let verdict = proof
        .step("The proposal is feasible just when each of its true costs is at most its limit. ∎", &[totals, limits]);
    proof.show(verdict, comparisons(problem, &claim.costs, "'", |it| &it.new));
    proof.does_not_claim(&["That the proposal has a greater return.", ON_AVERAGE, OF_THE_MODEL]);
    proof
}

pub fn trust_region(problem: &Problem, claim: &TrustRegionClaim) -> Argument {
    let mut proof = Argument::default();
    let givens = pair(&mut proof, problem);
    let radius =
        problem.proposal.as_ref().and_then(|it| it.kl_radius.clone()).map_or_else(BigRational::zero, |radius| radius.0);
    let radius = proof.given(&format!(r"The radius $\delta = {}$.", number(&radius)));
    let visits = visits(&mut proof, &claim.visits, givens);
    let definition = proof.fact(r"The average divergence is the mean of $K(s) = \sum_a \pi'(a|s) \ln(\pi'(a|s) / \pi(a|s))$ under the weights $x$. It is infinite if the proposal takes an action that the old policy never takes, in a state that it visits.");
    let series =
        proof.fact("A series with a bounded remainder puts the logarithm of a fraction between two fractions.");
    let (side, sign) = if claim.verdict == Region::Within { ("upper", r"\le") } else { ("lower", ">") };
    let words = format!(
        r"With each logarithm at its {side} bound, to about {} binary places, $\sum_s x(s) (K(s) - \delta) {sign} 0$.",
        claim.precision
    );
    let enclosed = proof.step(&words, &[visits, radius, series]);
    proof.step(&format!(r"So the average divergence is ${sign} \delta$. ∎"), &[enclosed, definition]);
    proof.does_not_claim(&[
        "That a proposal within the radius keeps its limits.",
        "Anything about the divergence in any one state.",
    ]);
    proof
}

pub fn sampled_check(problem: &Problem, claim: &SampledCheckClaim) -> Argument {
    let mut proof = Argument::default();
    let ([model, policies], limits) = (pair(&mut proof, problem), limits(&mut proof, problem, &problem.limits));
    let test = proof.given(&format!(r"CPO's check draws $n = {}$ episodes of the old policy. It passes when, for each limit, the sample mean of $c + \rho (c - \bar c)$ is at most $L_i$. Here $c$ is the cost, $\bar c$ its sample mean in that state, and $\rho = \pi' / \pi$.", claim.episodes));
    let multinomial = proof.fact(r"Among $n$ independent draws, outcomes with the chances $p_j$ occur $n_j$ times each with the chance $n! \prod_j p_j^{n_j} / n_j!$.");
    let kinds = proof.step("Only the first step of an episode counts, so an episode is one of finitely many outcomes, each with an exact chance $p_j$.", &[model, policies]);
    let listed = proof.step(
        "The check depends only on the counts $n_j$. It is worked out exactly for every list of counts.",
        &[kinds, test, limits],
    );
    proof.step(
        &format!("The chances of the lists that pass add up to ${}$. ∎", number(&claim.accept_probability.0)),
        &[listed, multinomial],
    );
    proof.does_not_claim(&["Anything about a check with another baseline, or on another number of episodes."]);
    proof
}
