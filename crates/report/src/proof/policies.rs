//! Why a policy has its return and costs, and why none does better.

use std::collections::BTreeMap;

use num_traits::Zero;
use surestep_verify::format::{EvaluationClaim, OptimumClaim, Problem, Transition};
use surestep_verify::{BigRational, Fraction};

use super::argument::{Argument, Item};
use super::givens::{Actions, BELLMAN, Costs, OF_THE_MODEL, ON_AVERAGE, moves, rewards, started};
use super::maths::{matrix, number, sum};

/// The step that gives a policy's return, and holds its `costs` against the `limits`.
fn evaluated(
    proof: &mut Argument,
    problem: &Problem,
    claim: &EvaluationClaim,
    costs: &Costs<'_>,
    [model, limits]: [Item; 2],
) -> Item {
    let policy = proof.given(r"The policy $\pi$ of the claim moves by $P$, which leaves out endings, and collects the reward $r$ and the costs $c_i$ in a step.");
    let actions = Actions::new(problem);
    let chances = &claim.policy;
    actions.name(proof, policy);
    proof.show(
        policy,
        [
            actions.chances(r"\pi", chances),
            moves("P", problem, chances),
            rewards("r", problem, chances, |row| Some(&row.reward)),
        ],
    );
    proof.show(
        policy,
        costs
            .iter()
            .map(|(index, name)| rewards(&format!("c_{{{index}}}"), problem, chances, |row| row.costs.get(name))),
    );
    let witness = proof.given(
        "The witnesses: values $v$ of the reward and $v_i$ of each cost, which are 0 where the policy never goes.",
    );
    proof.show(witness, [matrix("v", &claim.reward.values)]);
    proof.show(witness, costs.iter().map(|(index, name)| matrix(&format!("v_{{{index}}}"), &claim.costs[name].values)));
    let bellman = proof.fact(BELLMAN);
    let solved = proof.step(
        r"In each state that the policy can visit, $v = r + \gamma P v$ and $v_i = c_i + \gamma P v_i$ hold exactly.",
        &[model, policy, witness],
    );
    let totals = proof
        .step(r"So its return is $J = d^\top v$, and its costs are $J_i = d^\top v_i$.", &[solved, bellman, limits]);
    proof.show(totals, [format!("J = {}", number(&claim.reward.total.0))]);
    proof.show(totals, costs.comparisons("", |name| &claim.costs[name].total));
    totals
}

pub fn evaluation(problem: &Problem, claim: &EvaluationClaim) -> Argument {
    let mut proof = Argument::default();
    let costs = Costs::broken_first(problem, &claim.costs, |cost| &cost.total);
    let givens = [started(&mut proof, problem), costs.given(&mut proof)];
    let totals = evaluated(&mut proof, problem, claim, &costs, givens);
    proof.step("A policy is feasible when each cost is at most its limit, so the claim follows. ∎", &[totals]);
    proof.does_not_claim(&["That no other policy does better.", ON_AVERAGE, OF_THE_MODEL]);
    proof
}

/// The step which says that no action gains more than the bound h allows.
fn bounded(proof: &mut Argument, problem: &Problem, claim: &OptimumClaim, grounds: [Item; 2]) -> Item {
    let reward = if claim.best.is_some() { "r" } else { "" };
    let step = proof.step(
        &format!(r"Let $g = {reward} - \sum_i \lambda_i c_i$. For every action in every state that can be visited, the slack $h(s) - \mathrm{{E}}[g + \gamma h(s')]$ is at least 0."),
        &grounds,
    );
    let gain = |row: &Transition| {
        let priced = claim.multipliers.iter().filter_map(|(name, price)| Some(&price.0 * &row.costs.get(name)?.0));
        claim.best.iter().map(|_| &row.reward.0).sum::<BigRational>() - priced.sum::<BigRational>()
    };
    let bound = |name: &str| {
        problem.states.iter().position(|it| it == name).map_or_else(BigRational::zero, |at| claim.bound.entry(at, 0))
    };
    let onward = |row: &Transition| {
        if row.terminated { BigRational::zero() } else { &problem.discount.0 * bound(&row.next_state) }
    };
    let actions = Actions::new(problem);
    actions.name(proof, step);
    proof.show(
        step,
        [
            actions.means(r"\mathrm{E}[g]", gain),
            actions.means(r"\mathrm{E}[\gamma h(s')]", onward),
            actions.means(r"\text{slack}", |row| bound(&row.state) - gain(row) - onward(row)),
        ],
    );
    step
}

pub fn optimum(problem: &Problem, claim: &OptimumClaim) -> Argument {
    let mut proof = Argument::default();
    let unpriced = claim.best.iter().flat_map(|best| best.costs.keys()).map(|name| (name.clone(), Fraction::default()));
    let prices: BTreeMap<String, Fraction> = unpriced.chain(claim.multipliers.clone()).collect();
    let costs = Costs::new(problem, &prices, |_, price| !price.0.is_zero());
    let [model, limits] = [started(&mut proof, problem), costs.given(&mut proof)];
    let witness = proof
        .given(r"The witnesses: a multiplier $\lambda_i \ge 0$ for each limit, and a number $h(s)$ for each state.");
    let multiplier = |(index, name): (usize, &String)| {
        Some(format!(r"\lambda_{{{index}}} = {}", number(&claim.multipliers.get(name)?.0)))
    };
    proof.show(witness, costs.iter().filter_map(multiplier).chain([matrix("h", &claim.bound)]));
    let telescoping = proof.fact(r"If $h(s) \ge \mathrm{E}[g + \gamma h(s')]$ for every action in every state $s$ that can be visited, with $h = 0$ after an ending, then under every policy the expected discounted sum of $g$ is at most $d^\top h$. At $\gamma = 1$ this is for policies that end.");
    let checked = bounded(&mut proof, problem, claim, [model, witness]);
    let total = if claim.best.is_some() { "J" } else { "" };
    let every = proof.step(
        &format!(r"So every policy has ${total} - \sum_i \lambda_i J_i \le d^\top h$, where $J_i$ are its costs."),
        &[checked, telescoping],
    );
    let started = |state: usize| {
        let chance = problem.start.as_ref().and_then(|start| start.get(&problem.states[state]));
        chance.map_or_else(BigRational::zero, |chance| &chance.0 * claim.bound.entry(state, 0))
    };
    let priced: BigRational = problem.limits.iter().map(|(name, limit)| &limit.0 * &prices[name].0).sum();
    let most = format!(r"d^\top h + \sum_i \lambda_i L_i = {}", number(&(sum(problem.states.len(), started) + priced)));
    if let Some(best) = &claim.best {
        let bound = proof.step(
            &format!(r"A feasible policy has $J_i \le L_i$, so its return $J$ is at most ${most}$."),
            &[every, limits],
        );
        let totals = evaluated(&mut proof, problem, best, &costs, [model, limits]);
        proof.step("This policy is feasible and reaches that bound, so it is optimal. ∎", &[bound, totals]);
        proof.does_not_claim(&["That it is the only optimal policy.", ON_AVERAGE]);
    } else {
        let bound = proof.step(
            r"A feasible policy has $J_i \le L_i$, which would give $0 \le d^\top h + \sum_i \lambda_i L_i$.",
            &[every, limits],
        );
        proof.step(&format!("But ${most} < 0$, so no policy is feasible. ∎"), &[bound]);
        proof.does_not_claim(&["That any one limit is out of reach on its own."]);
    }
    proof.does_not_claim(&[OF_THE_MODEL]);
    proof
}
