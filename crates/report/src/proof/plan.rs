//! Why a policy of any form has its figures for a planning question, and why none does better.

use num_traits::One;
use surestep_verify::format::Problem;
use surestep_verify::format::plan::{Bound, Counter, Criterion, PlanClaim, Policy, Quantity, Question, Witness};

use super::argument::{Argument, Item};
use super::givens::{OF_THE_MODEL, process};
use super::maths::{MOST_SHOWN, matrix, number};

/// The givens that every step rests on.
struct Setting<'a> {
    question: &'a Question,
    /// Whether amounts add up over all steps with no discount.
    may_loop: bool,
    model: Item,
    asked: Item,
}

fn listed<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    names.into_iter().map(|name| format!("{name:?}")).collect::<Vec<_>>().join(", ")
}

fn described(quantity: &Quantity) -> String {
    match quantity {
        Quantity::Reward => "the reward".to_owned(),
        Quantity::Cost { cost } => format!("the cost {cost:?}"),
        Quantity::Reaching { label, .. } => format!("the chance of reaching {label:?}"),
        Quantity::Exceeding { cost, threshold } => format!("the chance that {cost:?} passes {threshold}"),
    }
}

fn setting<'a>(proof: &mut Argument, problem: &Problem, question: &'a Question) -> Setting<'a> {
    let situations = match question.memory.is_empty() {
        true => "A situation $s$ is a state.",
        false => "A situation $s$ is a state with a level of each counter, and episodes begin at level 0.",
    };
    let more = format!(" {situations} The first is drawn from $d$, and $P$ gives the next, leaving out endings.");
    let model = process(proof, problem, None, &more);
    for counter in &question.memory {
        proof.name(
            model,
            &match counter {
                Counter::Reached { states } => {
                    format!("A counter tells whether a step has left or entered {}.", listed(states))
                }
                Counter::Cost { cost, unit, top } => {
                    format!("A counter adds up {cost:?} in units of {unit}, up to {top} of them.")
                }
            },
        );
    }
    if !question.until.is_empty() {
        proof.name(model, &format!("An episode also ends on entering {}.", listed(&question.until)));
    }
    let total = match question.criterion {
        Criterion::Sum => "their expected discounted sum".to_owned(),
        Criterion::Horizon(steps) => format!("their expected discounted sum over at most $H = {steps}$ steps"),
        Criterion::Average => "their long-run mean, with 0 after an ending".to_owned(),
    };
    let is_chance = |it: &Quantity| matches!(it, Quantity::Reaching { .. } | Quantity::Exceeding { .. });
    let chances = if question.quantities.iter().any(is_chance) {
        " A chance has the amount 1 on the step that settles it."
    } else {
        ""
    };
    let aim = if question.minimizes { "least" } else { "greatest" };
    let asked = proof.given(&format!(
        "Quantity $i$ has an amount $c_i$ on each step, and $J_i$ is {total}.{chances} The objective is the {aim} $J_{{{}}}$.",
        question.objective
    ));
    let names = question.quantities.iter().enumerate().map(|(index, it)| format!("{index} is {}", described(it)));
    proof.name(asked, &format!("Quantity {}.", names.collect::<Vec<_>>().join(", ")));
    proof.show(
        asked,
        question.requirements.iter().map(|it| {
            format!(r"J_{{{}}} {} {}", it.quantity, if it.is_floor { r"\ge" } else { r"\le" }, number(&it.value.0))
        }),
    );
    Setting { question, may_loop: question.criterion == Criterion::Sum && problem.discount.0.is_one(), model, asked }
}

/// The vectors of a witness, with this `subscript`.
fn vectors(criterion: Criterion, witness: &Witness, subscript: &str) -> Vec<String> {
    let letters: &[&str] = if criterion == Criterion::Average { &["g", "h"] } else { &["v"] };
    letters.iter().zip(witness).map(|(letter, vector)| matrix(&format!("{letter}{subscript}"), vector)).collect()
}

/// The step that gives the totals of `policy`.
fn evaluated(proof: &mut Argument, setting: &Setting<'_>, policy: &Policy) -> Item {
    let criterion = setting.question.criterion;
    let is_mixture = policy.parts.len() > 1;
    let given = proof.given(match is_mixture {
        true => "The policy of the claim draws one of its parts with the weights $w$, and follows it for the whole episode. Under a part, $P$ and $c_i$ are means over its actions.",
        false => "The policy of the claim. Under it, $P$ and $c_i$ are means over its actions.",
    });
    let stated =
        || policy.totals.iter().enumerate().filter_map(|(index, it)| Some((index, it.as_ref()?))).take(MOST_SHOWN);
    for (index, part) in policy.parts.iter().enumerate().take(MOST_SHOWN) {
        let of_part = if is_mixture { format!(",{index}") } else { String::new() };
        proof.show(given, is_mixture.then(|| format!("w_{{{index}}} = {}", number(&part.weight.0))));
        for (quantity, _) in stated() {
            proof.show(given, vectors(criterion, &part.values[quantity], &format!("_{{{quantity}{of_part}}}")));
        }
    }
    let (fact, check) = match criterion {
        Criterion::Sum => (
            r"Let $v = c + \gamma P v$, with $v = 0$ wherever no amount can follow. If every episode ends or gets to such a situation, as a discount below 1 ensures, then $v$ is the only solution, and the expected sum is $d^\top v$.",
            r"In each situation that the policy can visit, $v_i = c_i + \gamma P v_i$ holds exactly, $v_i = 0$ if no amount can follow, and a path leads to an ending or to such a situation.",
        ),
        Criterion::Horizon(_) => (
            r"Start from $v = 0$ after the last step, and go back by $v = c + \gamma P v'$ under the rule of each step. The expected sum is $d^\top v$ at the first.",
            r"The checker goes back through all $H$ steps in fractions, for each quantity.",
        ),
        Criterion::Average => (
            r"If $g = P g$ and $g + h = c + P h$, then $n$ steps have the expected sum $n g + h - P^n h$. So the long-run mean is $d^\top g$.",
            r"In each situation that the policy can visit, $g_i = P g_i$ and $g_i + h_i = c_i + P h_i$ hold exactly.",
        ),
    };
    let fact = proof.fact(fact);
    let solved = proof.step(check, &[setting.model, given]);
    let words = if is_mixture {
        "That gives each part's totals, and the mixture has their mean by $w$."
    } else {
        "That gives the policy's totals."
    };
    let totals = proof.step(words, &[solved, fact, setting.asked]);
    proof.show(totals, stated().map(|(index, total)| format!("J_{{{index}}} = {}", number(&total.0))));
    totals
}

/// The step which bounds what any policy gets of the priced amounts.
fn bounded(proof: &mut Argument, setting: &Setting<'_>, bound: &Bound, has_objective: bool) -> Item {
    let Setting { question, may_loop, model, asked } = *setting;
    let objective = match (has_objective, question.minimizes) {
        (false, _) => "0".to_owned(),
        (true, minimizes) => format!("{}c_{{{}}}", if minimizes { "-" } else { "" }, question.objective),
    };
    let priced = question.requirements.iter().enumerate().map(|(index, it)| {
        format!(r" {} \lambda_{{{index}}} c_{{{}}}", if it.is_floor { "+" } else { "-" }, it.quantity)
    });
    let witness = proof.given(r"The witnesses of the bound, with a multiplier $\lambda_k \ge 0$ for each requirement in turn. They make one amount $u$ of a step.");
    let multipliers =
        bound.multipliers.iter().enumerate().map(|(index, it)| format!(r"\lambda_{{{index}}} = {}", number(&it.0)));
    proof.show(witness, [format!("u = {objective}{}", priced.collect::<String>())]);
    proof.show(witness, multipliers.chain(vectors(question.criterion, &bound.values, "")));
    let (fact, check) = match question.criterion {
        Criterion::Sum if !may_loop => (
            r"If $v \ge u + \gamma P v$ for every action, then no policy's expected sum of $u$ is above $B = d^\top v$.",
            r"Every action in every situation that can be visited has $v \ge u + \gamma P v$.",
        ),
        Criterion::Sum if question.must_end => (
            r"A policy that is sure to end never risks a situation from which none is. If $v \ge u + P v$ for all other actions, its first $n$ steps get at most $d^\top v$ less the expected $v$ after them, which tends to 0. So its sum of $u$ is at most $B = d^\top v$.",
            r"Every action that takes no such risk, in every situation that can be visited, has $v \ge u + P v$.",
        ),
        Criterion::Sum => (
            r"A policy with finite sums is sure to end, or to rest in a loop where all that is asked about stays 0. So it never risks a situation from which none is. If $v \ge u + P v$ for all other actions, its first $n$ steps get at most $d^\top v$ less the expected $v$ after them. If also $v \ge 0$ at rest, its sum of $u$ is at most $B = d^\top v$.",
            r"In every situation that can be visited, every action that takes no such risk has $v \ge u + P v$, and $v \ge 0$ if a policy can rest there.",
        ),
        Criterion::Horizon(_) => (
            r"Start from $v = 0$ after the last step, and go back by the greatest $u + \gamma P v'$ of any action. No policy's expected sum of $u$ is above $B = d^\top v$ at the first.",
            r"The checker goes back through all $H$ steps in fractions, and so finds $B$.",
        ),
        Criterion::Average => (
            r"If $g \ge P g$ and $g + h \ge u + P h$ for every action, then $n$ steps get at most $n d^\top g$ plus a constant. So no policy's long-run mean of $u$ is above $B = d^\top g$.",
            r"Every action in every situation that can be visited has $g \ge P g$ and $g + h \ge u + P h$.",
        ),
    };
    let fact = proof.fact(fact);
    let checked = proof.step(check, &[model, witness]);
    proof.step("So the total of $u$ is at most $B$, whatever a policy remembers or draws.", &[checked, fact, asked])
}

pub fn argue(problem: &Problem, claim: &PlanClaim) -> Argument {
    const DUALITY: &str = r"A feasible policy has no negative slack: its limit less its total, or its total less its floor. Let $C$ add up $\lambda_k$ times each limit, less $\lambda_k$ times each floor.";
    let mut proof = Argument::default();
    let setting = setting(&mut proof, problem, &claim.question);
    let every = claim.bound.as_ref().map(|bound| bounded(&mut proof, &setting, bound, claim.policy.is_some()));
    let totals = claim.policy.as_ref().map(|policy| evaluated(&mut proof, &setting, policy));
    match (every, totals) {
        (Some(every), Some(totals)) => {
            let gain = format!("{}J_{{{}}}", if claim.question.minimizes { "-" } else { "" }, claim.question.objective);
            let words = match claim.question.requirements.is_empty() {
                true => format!(r"So ${gain} \le B$."),
                false => format!(r"{DUALITY} Adding the slacks times their multipliers gives ${gain} \le B + C$."),
            };
            let most = proof.step(&words, &[every, setting.asked]);
            let ends = if setting.may_loop && claim.question.must_end {
                " It can end from wherever it can get to, so it is sure to."
            } else {
                ""
            };
            proof.step(
                &format!("This policy is feasible, and reaches that bound exactly.{ends} So it is optimal. ∎"),
                &[most, totals],
            );
            proof.does_not_claim(&["That it is the only optimal policy."]);
        }
        (Some(every), None) => {
            let words = format!(r"{DUALITY} Adding the slacks times their multipliers would give $0 \le B + C$.");
            let most = proof.step(&words, &[every, setting.asked]);
            proof.step("But the checker finds $B + C < 0$, so no policy is feasible. ∎", &[most]);
            proof.does_not_claim(&["That any one requirement is out of reach on its own."]);
        }
        (None, totals) => {
            proof.step("Each requirement is held against its total, so the claim follows. ∎", &Vec::from_iter(totals));
            proof.does_not_claim(&["That no other policy does better."]);
        }
    }
    if setting.may_loop && every.is_some() {
        proof.does_not_claim(&[match claim.question.must_end {
            true => "Anything about policies that may never end.",
            false => "Anything about policies whose sums are infinite or never settle.",
        }]);
    }
    proof.does_not_claim(&[OF_THE_MODEL]);
    proof
}
