//! Why a proposal has its costs and its distance from the old policy, and how often a sampled check accepts it.

use num_traits::{Signed, ToPrimitive, Zero};
use surestep_verify::format::{
    Policy, Problem, ProposalClaim, Region, SampledCheckClaim, Transition, TrustRegionClaim,
};
use surestep_verify::{BigRational, Fraction, Matrix, chance, lookup, support};

use super::argument::{Argument, Item};
use super::givens::{Actions, BELLMAN, Costs, OF_THE_MODEL, ON_AVERAGE, moves, rewards, start_chance, started};
use super::maths::{matrix, named, number};

/// The process, and the two policies of its proposal.
fn pair(proof: &mut Argument, problem: &Problem) -> [Item; 2] {
    let model = started(proof, problem);
    let policies =
        proof.given(r"The old policy $\pi$ moves by $P$, and the proposal $\pi'$ by $P'$. Both leave out endings.");
    let actions = Actions::new(problem);
    actions.name(proof, policies);
    if let Some(it) = &problem.proposal {
        proof.show(policies, [actions.chances(r"\pi", &it.old), actions.chances(r"\pi'", &it.new)]);
        proof.show(policies, [moves("P", problem, &it.old), moves("P'", problem, &it.new)]);
    }
    [model, policies]
}

fn visits(proof: &mut Argument, visits: &Matrix, [model, policies]: [Item; 2]) -> Item {
    let witness = proof.given("The witness $x$.");
    proof.show(witness, [matrix("x", visits)]);
    proof.step(
        r"$(I - \gamma P)^\top x = d$ holds exactly, so $x$ is the old policy's discounted visits.",
        &[model, policies, witness],
    )
}

pub fn costs(problem: &Problem, claim: &ProposalClaim) -> Argument {
    let mut proof = Argument::default();
    let costs = Costs::broken_first(problem, &claim.costs, |cost| &cost.new);
    let [model, policies] = pair(&mut proof, problem);
    let limits = costs.given(&mut proof);
    let shown = || costs.iter().map(|(index, name)| (index, name, &claim.costs[name]));
    let witness = proof.given("In a step, the two policies collect the costs $c_i$ and $c_i'$. The witnesses are their values $v_i$ and $v_i'$.");
    for ((index, name, cost), policies) in shown().zip(problem.proposal.iter().cycle()) {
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
        r"$v_i = c_i + \gamma P v_i$ and $v_i' = c_i' + \gamma P' v_i'$ hold exactly, in the states that each policy can visit. The first also holds where the proposal can go.",
        &[model, policies, witness],
    );
    let totals = proof.step(
        r"So the old policy's costs are $J_i = d^\top v_i$, and the proposal's are $J_i' = d^\top v_i'$.",
        &[solved, bellman],
    );
    proof.show(
        totals,
        shown().map(|(index, _, it)| {
            format!(r"J_{{{index}}} = {}, \quad J_{{{index}}}' = {}", number(&it.old.0), number(&it.new.0))
        }),
    );
    let visits = visits(&mut proof, &claim.visits, [model, policies]);
    let surrogate =
        proof.step(r"CPO's surrogate is $\hat J_i = J_i + x^\top (c_i' + \gamma P' v_i - v_i)$.", &[totals, visits]);
    proof.show(surrogate, shown().map(|(index, _, it)| format!(r"\hat J_{{{index}}} = {}", number(&it.surrogate.0))));
    let verdict = proof
        .step("The proposal is feasible just when each of its true costs is at most its limit. ∎", &[totals, limits]);
    proof.show(verdict, costs.comparisons("'", |name| &claim.costs[name].new));
    proof.does_not_claim(&["That the proposal has a greater return.", ON_AVERAGE, OF_THE_MODEL]);
    proof
}

/// K(`state`) for display. It is infinite only if it truly is.
fn divergence(new: &Policy, old: &Policy, state: &str) -> f64 {
    let double = |value: &BigRational| value.to_f64().unwrap_or(f64::NAN);
    let taken = new.get(state).into_iter().flatten().filter(|(_, new)| new.0.is_positive());
    let term = |(action, new): (&String, &Fraction)| match chance(old, state, action) {
        old if old.is_zero() => f64::INFINITY,
        old => double(&new.0) * double(&(&new.0 / old)).clamp(f64::MIN_POSITIVE, f64::MAX).ln(),
    };
    taken.map(term).sum()
}

pub fn trust_region(problem: &Problem, claim: &TrustRegionClaim) -> Argument {
    let mut proof = Argument::default();
    let givens = pair(&mut proof, problem);
    let radius =
        problem.proposal.as_ref().and_then(|it| it.kl_radius.clone()).map_or_else(BigRational::zero, |radius| radius.0);
    let radius = proof.given(&format!(r"The radius $\delta = {}$.", number(&radius)));
    let visits = visits(&mut proof, &claim.visits, givens);
    let definition = proof.fact(r"The average divergence is the mean of $K(s) = \sum_a \pi'(a|s) \ln(\pi'(a|s) / \pi(a|s))$ under the weights $x$. It is infinite if the proposal takes an action that the old policy never takes, in a state that it visits.");
    let Some(proposal) = &problem.proposal else { return proof };
    let mut divergences = vec![0.0; problem.states.len()];
    for state in support(&claim.visits) {
        divergences[state] = divergence(&proposal.new, &proposal.old, &problem.states[state]);
    }
    if divergences.contains(&f64::INFINITY) {
        let words = r"In a state with $x(s) > 0$, some action has $\pi'(a|s) > 0 = \pi(a|s)$. So the average divergence is infinite, and above $\delta$. ∎";
        proof.step(words, &[visits, radius, definition]);
    } else {
        let series =
            proof.fact("A series with a bounded remainder puts the logarithm of a fraction between two fractions.");
        let (side, sign) = if claim.verdict == Region::Within { ("upper", r"\le") } else { ("lower", ">") };
        let words = format!(
            r"With each logarithm at its {side} bound, to about {} binary places, $\sum_s x(s) (K(s) - \delta) {sign} 0$. $K$ is shown in floating point, and as 0 where $x$ is.",
            claim.precision
        );
        let enclosed = proof.step(&words, &[visits, radius, definition, series]);
        let rounded = |state: usize, _| BigRational::from_float(divergences[state]).unwrap_or_default();
        proof.show(enclosed, [named("K", (divergences.len(), 1), rounded)]);
        proof.step(&format!(r"So the average divergence is ${sign} \delta$. ∎"), &[enclosed]);
    }
    proof.does_not_claim(&[
        "That a proposal within the radius keeps its limits.",
        "Anything about the divergence in any one state.",
    ]);
    proof
}

/// The chance, ratio and costs of each way that a first step can go.
fn outcomes(problem: &Problem, costs: &Costs<'_>) -> Option<Vec<String>> {
    let proposal = problem.proposal.as_ref()?;
    let taken = |policy: &Policy, row: &Transition| chance(policy, &row.state, &row.action);
    let with_chance =
        |row: &Transition| start_chance(problem, &row.state) * taken(&proposal.old, row) * &row.probability.0;
    let (rows, chances): (Vec<&Transition>, Vec<BigRational>) = (problem.transitions.iter())
        .map(|row| (row, with_chance(row)))
        .filter(|(_, chance)| chance.is_positive())
        .unzip();
    let shape = (rows.len(), 1);
    let cost = |(index, name): (usize, &String)| {
        named(&format!("c_{{{index}}}"), shape, |at, _| lookup(&rows[at].costs, name))
    };
    let ratios = named(r"\rho", shape, |at, _| taken(&proposal.new, rows[at]) / taken(&proposal.old, rows[at]));
    Some([named("p", shape, |at, _| chances[at].clone()), ratios].into_iter().chain(costs.iter().map(cost)).collect())
}

pub fn sampled_check(problem: &Problem, claim: &SampledCheckClaim) -> Argument {
    let mut proof = Argument::default();
    let costs = Costs::new(problem, &problem.limits, |_, _| true);
    let [model, policies] = pair(&mut proof, problem);
    let limits = costs.given(&mut proof);
    let test = proof.given(&format!(r"CPO's check draws $n = {}$ episodes of the old policy. It passes when, for each limit, the sample mean of $c + \rho (c - \bar c)$ is at most $L_i$. Here $c$ is the cost, $\bar c$ its sample mean in that state, and $\rho = \pi' / \pi$.", claim.episodes));
    let multinomial = proof.fact(r"Among $n$ independent draws, outcomes with the chances $p_j$ occur $n_j$ times each with the chance $n! \prod_j p_j^{n_j} / n_j!$.");
    let kinds = proof.step(r"Only the first step of an episode counts, so an episode is one of finitely many outcomes, each with an exact chance $p_j$, a ratio $\rho_j$ and its costs.", &[model, policies]);
    proof.show(kinds, outcomes(problem, &costs).into_iter().flatten());
    let listed = proof.step(
        "The check depends only on the counts $n_j$. It is worked out exactly for every list of counts.",
        &[kinds, test, limits],
    );
    proof.step(
        &format!("The chances of the lists that pass add up to ${}$. ∎", number(&claim.accept_probability.0)),
        &[listed, multinomial],
    );
    proof.does_not_claim(&[
        "That CPO accepts the proposal this often: it also tests the return and the KL divergence.",
        "Anything about a check with another baseline, or on another number of episodes.",
    ]);
    proof
}
