//! Why the expected update of Q-learning and its relatives converges, diverges, or stays where it is.

use num_traits::Zero;
use surestep_verify::format::{
    Arrival, Cone, ControlClaim, ControlMethod, ControlUpdate, ControlWitness, Drift, FixedPointsClaim, Problem,
    Quadratic,
};
use surestep_verify::{Matrix, chance, lookup};

use super::argument::{Argument, Item};
use super::givens::{Actions, BELLMAN, OF_THE_MODEL, process, start_chance};
use super::maths::{MOST_SHOWN, matrix, named, number};
use crate::text::shortened;

const SYLVESTER: &str = r"A symmetric matrix is positive definite, written $\succ 0$, if its leading principal minors are positive (Sylvester). The checker finds them exactly, after lowering the diagonal by a bound on any rounding.";
const BETWEEN: &str = r"Let $e$ be the difference of two runs, and $d_s$ that of their maxima in state $s$. Then $d_s$ lies between the least and the greatest $\phi(s, a)^\top e$. A step turns $e$ into $K e + H d$, with $K = I - \alpha C$ and $H = \alpha G$.";
const BANACH: &str = "A map that shrinks all distances by a factor below 1 has one fixed point, which every start approaches (Banach). It is enough that it shrinks the distance to a fixed point. Its average with the identity does so too.";
const NOT_SAMPLED: &str = "Anything about sampled runs, or about a behaviour that changes as it learns.";
const NO_LARGER_STEP: &str = r"Anything about step sizes above $\alpha_{\max}$.";
/// The witnesses of this many states are written out.
const MOST_STATES_SHOWN: usize = 2;

/// The proof of `claim`, whose update has the `matrices` C, G and b.
pub fn argue(problem: &Problem, claim: &ControlClaim, matrices: Option<[Matrix; 3]>) -> Argument {
    let mut proof = Argument::default();
    let mut update = expected_update(&mut proof, problem, &claim.update);
    if let Some(basis) = &claim.basis {
        update = proof.step(r"The features are dependent. These $S$ and $T$ have $\Phi T S = \Phi$ and $S T = I$, so the action values and the change of $y = S w$ depend on $y$ alone. From here on $\Phi T$, $S C T$, $S G$ and $S b$ stand for $\Phi$, $C$, $G$ and $b$.", &[update]);
        proof.show(update, [matrix("S", &basis.rows), matrix("T", &basis.lift)]);
    }
    if claim.inverse.is_some() {
        update = proof.step(r"The certificate's $C^{-1}$ inverts $C$. So a regression is a step of size $\alpha = 1$, once $I$, $C^{-1} G$ and $C^{-1} b$ stand for $C$, $G$ and $b$.", &[update]);
    }
    let start = if claim.basis.is_some() { "So" } else { "With $y = w$," };
    let update = proof.step(
        &format!(r"{start} a step adds $\alpha (b - C y + G m)$ to $y$. The column of $G$ for state $s$ is $g_s$, and $s$ is entered if $g_s \ne 0$."),
        &[update],
    );
    proof.show(update, matrices.iter().flat_map(|[c, g, b]| [matrix("C", c), matrix("G", g), matrix("b", b)]));
    proof.show(update, claim.step_size.iter().map(|size| format!(r"\alpha_{{\max}} = {}", number(&size.0))));

    match &claim.witness {
        ControlWitness::Quadratic(witness) => {
            let shrinks = quadratic(&mut proof, witness, update);
            converges(&mut proof, claim, shrinks);
        }
        ControlWitness::MaxNorm(witness) => {
            let between = proof.fact(BETWEEN);
            let bound = proof.step(r"At $\alpha = \alpha_{\max}$, this $\xi > 0$ has $|K| \xi + |H| M < \xi$, where $M_s$ is the greatest $|\phi(s, a)|^\top \xi$ and bars act on each entry.", &[update]);
            proof.show(bound, [matrix(r"\xi", &witness.scales)]);
            let shrinks = proof.step(r"So a step shrinks the greatest $|e_i| / \xi_i$.", &[bound, between]);
            converges(&mut proof, claim, shrinks);
        }
        ControlWitness::Cone(witness) => cone(&mut proof, witness, update),
        ControlWitness::Drift(witness) => drift(&mut proof, problem, witness, update),
    }
    proof.does_not_claim(&[NOT_SAMPLED]);
    proof
}

/// The givens, and the step that defines C, G and b.
fn expected_update(proof: &mut Argument, problem: &Problem, update: &ControlUpdate) -> Item {
    let model = process(proof, problem, update.discount.as_ref(), "");
    let Some(control) = &problem.control else { return model };
    let source =
        if control.weighting.is_some() { "as the problem gives them" } else { "which are stationary under it" };
    let data = proof.given(&format!(r"The behaviour $\pi_b$, and the state weights $\mu$, {source}. $E$ is the mean over a state from $\mu$, an action from $\pi_b$ and an outcome, with its reward $r$."));
    let actions = Actions::new(problem);
    actions.name(proof, data);
    let size = problem.states.len();
    let given =
        control.weighting.iter().map(|table| named(r"\mu", (size, 1), |at, _| lookup(table, &problem.states[at])));
    proof.show(data, [actions.chances(r"\pi_b", &control.behavior)]);
    proof.show(data, given.chain(update.stationary.iter().map(|weights| matrix(r"\mu", weights))));

    let features = proof.given(
        r"The features $\Phi$, with a row $\phi(s, a)$ for each state and each of its actions, in alphabetical order.",
    );
    let rows: Vec<_> =
        problem.states.iter().filter_map(|state| control.features.get(state)).flat_map(|rows| rows.values()).collect();
    let shape = (rows.len(), rows.first().map_or(0, |row| row.len()));
    proof.show(features, [named(r"\Phi", shape, |pair, at| rows[pair][at].0.clone())]);

    let epsilon =
        update.epsilon.as_ref().map_or(String::new(), |it| format!(r" and $\varepsilon = {}$", number(&it.0)));
    let ridge = number(&update.ridge.0);
    let method = proof.given(&format!(r"The method is {}, with the ridge $\kappa = {ridge}${epsilon}.", update.method));
    let definition = proof.fact(match update.method {
        ControlMethod::QLearning => r"Q-learning adds $\alpha (b - C w + G m)$ to $w$ on average.",
        ControlMethod::ExpectedSarsa => r"Expected SARSA adds $\alpha (b - C w + G m)$ to $w$ on average, after two changes to what follows. The uniform part of its target takes $\varepsilon G \bar{\Phi}$ from $C$, where $\bar{\Phi}$ holds each state's mean features. Then $G$ is multiplied by $1 - \varepsilon$.",
        ControlMethod::FittedQ => r"Fitted Q iteration replaces $w$ by the least $w'$ with $C w' = b + G m$.",
    });
    let words = r"The checker builds $b = E[r \phi]$, $C = E[\phi \phi^\top] + \kappa I$ and $G = \gamma E[\phi \, n^\top]$, where $n$ marks the next state, and is 0 after an ending. The entry $m_s$ is the greatest $\phi(s, a)^\top w$ in state $s$.";
    proof.step(words, &[model, data, features, method, definition])
}

fn quadratic(proof: &mut Argument, witness: &Quadratic, update: Item) -> Item {
    let sylvester = proof.fact(SYLVESTER);
    let between = proof.fact(BETWEEN);
    let sectors = proof.step(r"Each entered state has a quadratic form $\Pi_s$ in $(e, d_s)$, whose last diagonal entry is not positive. For each action, it is $\succ 0$ in $e$ at $d_s = \phi(s, a)^\top e$.", &[update, sylvester]);
    for (at, (state, sector)) in (1..).zip(&witness.sectors).take(MOST_STATES_SHOWN) {
        proof.name(sectors, &format!("Form {at} is that of {:?}.", shortened(state, 20)));
        proof.show(sectors, [matrix(&format!(r"\Pi_{{{at}}}"), sector)]);
    }
    let holds =
        proof.step(r"Being concave in $d_s$, each $\Pi_s$ is not negative at the true $d_s$.", &[sectors, between]);
    let more = if witness.anchor.is_some() { r" - \alpha \sigma^\top N \sigma" } else { "" };
    let gain = proof.step(&format!(r"$Q \succ 0$, and at $\alpha = \alpha_{{\max}}$ the form $e^\top Q e - (K e + H d)^\top Q (K e + H d) - \alpha \sum_s \Pi_s{more}$ is $\succ 0$ in $(e, d)$."), &[update, sylvester]);
    proof.show(gain, [matrix("Q", &witness.norm)]);
    let Some(anchor) = &witness.anchor else {
        return proof.step(r"So a step shrinks $e^\top Q e$.", &[holds, gain, between]);
    };
    let slacks = proof.step(r"The update stays at $y_*$, where the policy $\pi$ is greedy. Let the second run rest there. Then no slack $\sigma_s = d_s - \phi(s, \pi(s))^\top e$ is negative, and nor is any entry of $N$. So $\sigma^\top N \sigma \ge 0$.", &[update, between]);
    proof.show(slacks, [matrix("y_*", &anchor.point), matrix("N", &anchor.products)]);
    proof.step(r"So a step shrinks $e^\top Q e$, where $e = y - y_*$.", &[holds, gain, slacks])
}

fn converges(proof: &mut Argument, claim: &ControlClaim, shrinks: Item) {
    let banach = proof.fact(BANACH);
    let is_fitted = claim.update.method.is_fitted();
    let sizes =
        if is_fitted { "" } else { r" at $\alpha_{\max}$, and at each smaller step size, which is such an average" };
    let unread = if claim.basis.is_some() && !is_fitted && !claim.update.ridge.0.is_zero() {
        r" As $\alpha \kappa < 2$, the part of $w$ that no feature reads dies out."
    } else {
        ""
    };
    proof.step(&format!("Every start therefore reaches the same action values{sizes}.{unread} ∎"), &[shrinks, banach]);
    proof.does_not_claim(&["That the greedy policy of the limit is a good one."]);
    if !is_fitted {
        proof.does_not_claim(&[NO_LARGER_STEP]);
    }
}

fn cone(proof: &mut Argument, cone: &Cone, update: Item) {
    let sylvester = proof.fact(SYLVESTER);
    let convex = proof.step(r"These $J$ and $v$ have $c = v^\top J v > 0$ and $2 J v v^\top J - c J \succ 0$. So the cone $\Gamma$ of all $u$ with $u^\top J u \ge 0$ and $v^\top J u \ge 0$ is convex, and any two of its members have $x^\top J u \ge 0$.", &[sylvester]);
    proof.show(convex, [matrix("J", &cone.form), matrix("v", &cone.axis)]);
    let greedy = proof.step(r"Each gap $h \ne 0$ between the features of the policy $\pi$ and those of another action has $h^\top v > 0$, $h^\top J^{-1} h > 0$ and $h^\top z \ge 0$. So $\pi$ is greedy wherever $u = y - z$ is in $\Gamma$. There a step turns $u$ into $(I - \alpha A) u + \alpha (b - A z)$, with $A = C - \sum_s g_s \phi(s, \pi(s))^\top$.", &[update, convex]);
    proof.show(greedy, [matrix("z", &cone.apex)]);
    if (1..=MOST_SHOWN).contains(&cone.policy.len()) {
        let choice =
            |(state, action): (&String, &String)| format!("{:?} in {:?}", shortened(action, 20), shortened(state, 20));
        proof.name(greedy, &format!("The policy takes {}.", Vec::from_iter(cone.policy.iter().map(choice)).join(", ")));
    }
    let grows = proof.step(r"$\alpha A^\top J A - J A - A^\top J - 2 \rho J \succ 0$ at $\alpha = 0$ and at $\alpha_{\max}$, and so in between. So the first term multiplies $u^\top J u$ by at least $1 + 2 \rho \alpha$. As that is never 0 on the way, the term stays in $\Gamma$.", &[greedy, sylvester]);
    proof.show(grows, [format!(r"\rho = {}", number(&cone.rate.0))]);
    let push = proof.step(
        r"$b - A z$ is in $\Gamma$, so the second term keeps $u$ there, and does not lower $u^\top J u$.",
        &[greedy, convex],
    );
    let end = if cone.arrival.is_some() { "" } else { " ∎" };
    let words = format!(
        r"From every start with $u$ strictly inside $\Gamma$, at every $\alpha \le \alpha_{{\max}}$, the weights therefore grow geometrically.{end}"
    );
    let diverges = proof.step(&words, &[grows, push]);
    proof.does_not_claim(&["Anything about the other starts, which may converge.", NO_LARGER_STEP]);
    match &cone.arrival {
        Some(Arrival { steps: 0, .. }) => {
            proof.step("The initial weights are such a start. ∎", &[diverges]);
        }
        Some(Arrival { step_size, steps, precision }) => {
            let words = format!(
                r"The checker follows the initial weights to step {steps} at $\alpha = {}$, to {precision} binary places and with a bound on all rounding. Everything within that bound is such a start. ∎",
                number(&step_size.0)
            );
            proof.step(&words, &[update, diverges]);
            proof.does_not_claim(&["That the initial weights diverge at any other step size."]);
        }
        None => {}
    }
}

fn drift(proof: &mut Argument, problem: &Problem, drift: &Drift, update: Item) {
    let average = proof.fact("A maximum is at least any average.");
    let shares = proof.step(r"These $\ell$ and $u \ge 0$ have $\sum_a u_{s a} = \ell^\top g_s$ in each state, $\sum u_{s a} \phi(s, a) = C^\top \ell$, and $\ell^\top b > 0$.", &[update]);
    let actions = Actions::new(problem);
    let means = actions.means("u", |row| chance(&drift.shares, &row.state, &row.action));
    proof.show(shares, [matrix(r"\ell", &drift.direction), means]);
    let bound = proof.step(r"So $\ell^\top G m \ge \ell^\top C y$ for every $y$.", &[shares, average]);
    proof.step(r"Each step then adds at least $\alpha \ell^\top b$ to $\ell^\top y$. No weights are fixed, and all grow without bound. ∎", &[bound, shares]);
}

/// The proof that the points of `claim` are fixed, and that their policies return what it says.
pub fn fixed_points(problem: &Problem, claim: &FixedPointsClaim) -> Argument {
    let mut proof = Argument::default();
    let update = expected_update(&mut proof, problem, &claim.update);
    let points = || (1..).zip(&claim.points).take(MOST_SHOWN);
    let has_returns = claim.points.iter().any(|point| point.reward.is_some());
    let apart =
        if claim.points.len() > 1 { r" No two have the same $\Phi w$, so starts have no common limit." } else { "" };
    let end = if has_returns { "" } else { " ∎" };
    let fixed = proof
        .step(&format!("Each $w$ here has $b - C w + G m = 0$, so the update stays there.{apart}{end}"), &[update]);
    proof.show(fixed, points().map(|(at, point)| matrix(&format!("w_{{{at}}}"), &point.weights)));
    if has_returns {
        let discount = number(&problem.discount.0);
        let start = proof.given(&format!(r"Returns are at the problem's own discount $\gamma = {discount}$, from a first state with the distribution $d$."));
        proof.show(start, [named("d", (problem.states.len(), 1), |at, _| start_chance(problem, &problem.states[at]))]);
        let bellman = proof.fact(BELLMAN);
        let returns = proof.step(r"Each $v$ solves that equation for the rewards, and for the policy that takes the greedy actions of its $w$ equally often. ∎", &[fixed, start, bellman]);
        for (at, stated) in points().filter_map(|(at, point)| Some((at, point.reward.as_ref()?))) {
            let total = format!(r"d^\top v_{{{at}}} = {}", number(&stated.total.0));
            proof.show(returns, [matrix(&format!("v_{{{at}}}"), &stated.values), total]);
        }
    }
    proof.does_not_claim(&["That there is no other fixed point, or that any run approaches these.", OF_THE_MODEL]);
    proof
}
