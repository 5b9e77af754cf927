//! Why an expected update converges or diverges.

use num_traits::Zero;
use surestep_verify::format::{Method, Prediction, Problem, Stability, StabilityClaim, Starts, Update, Witness};
use surestep_verify::{BigRational, Fraction, Matrix, lookup};

use super::argument::{Argument, Item};
use super::givens::{moves, process, rewards};
use super::maths::{self, MOST_SHOWN, matrix, named, number, sum};
use super::polynomial::factored;

const DOMINANCE: &str = r"A symmetric $S$ is positive definite, written $S \succ 0$, if for some square $T$ each diagonal entry of $T^\top S T$ exceeds the sum of the other absolute values in its row (Gershgorin). So is $S$ plus any positive semidefinite matrix.";
const DOMINATES: &str =
    r"Rounded, and lowered by a bound on that rounding, it has a dominant diagonal under $T$. So $S \succ 0$.";
/// The long entries of S fit on a line up to this size.
const MOST_IN_A_FORM: usize = 4;
const ROUTH: &str =
    "Routh's table tells in exact arithmetic whether every root of a polynomial is right of a vertical line.";

/// The proof of `claim`, whose update has the matrices `system`.
pub fn argue(problem: &Problem, claim: &StabilityClaim, system: Option<[&Matrix; 2]>) -> Argument {
    let mut proof = Argument::default();
    let (Some(prediction), Some([a, b])) = (&problem.prediction, system) else { return proof };
    let update = expected_update(&mut proof, problem, prediction, &claim.update, [a, b]);
    let increments = proof.fact(r"The increments $u_k = b - A w_k$ follow $u_{k+1} = (I - \alpha A) u_k$, and $w_k = w_0 + \alpha (u_0 + \dots + u_{k-1})$.");
    let start = match &claim.from {
        Starts::EveryStart => None,
        Starts::InitialWeights => prediction.initial_weights.as_deref(),
        Starts::Weights(weights) => Some(weights.as_slice()),
    };
    let first = first_increment(&mut proof, update, start, [a, b]);
    match (claim.verdict, &claim.step_size) {
        (Stability::Converges, Some(step_size)) => {
            let shrinks = shrinking(&mut proof, claim, a, &step_size.0, first);
            let convex = proof.fact(r"$|1 - \alpha z|$ is convex in $\alpha$, and is 1 at $\alpha = 0$.");
            let smaller = proof.step(
                r"So $|1 - \alpha z| < 1$ for those eigenvalues at every $\alpha$ with $0 < \alpha \le \alpha_{\max}$.",
                &[shrinks, convex],
            );
            proof.step(
                "The increments therefore shrink geometrically, their sum has a limit, and the weights converge. ∎",
                &[smaller, increments],
            );
            proof.does_not_claim(&[
                "That any one sampled run converges. Sampled updates may need a far smaller step.",
                "That the limit is a good estimate of the values.",
                r"Anything about step sizes above $\alpha_{\max}$.",
            ]);
        }
        _ => {
            let reaches = reaching(&mut proof, &claim.witness, a, first);
            let growth = proof.fact(r"If $\operatorname{Re} z \le 0$ and $z \ne 0$, then $|1 - \alpha z|^2 = 1 - 2 \alpha \operatorname{Re} z + \alpha^2 |z|^2 > 1$ for every $\alpha > 0$.");
            let unbounded = proof.step(r"At every $\alpha > 0$ that part of the increments grows, or for $z = 0$ adds up without end. So the weights are unbounded from $w_0$.", &[reaches, growth, increments]);
            proof.step(r"The starts whose first increment has no such part form an affine subspace, if there are any. It does not hold $w_0$, so it has measure zero, and almost every start diverges. ∎", &[unbounded]);
            proof.does_not_claim(&[
                "Anything about the starts in that subspace.",
                "That the weights grow at the rate in the findings, which comes from the eigenvalues.",
                "That any one sampled run diverges.",
            ]);
        }
    }
    proof
}

fn expected_update(
    proof: &mut Argument,
    problem: &Problem,
    prediction: &Prediction,
    update: &Update,
    [a, b]: [&Matrix; 2],
) -> Item {
    let size = problem.states.len();
    let states = &problem.states;
    let model = process(proof, problem, update.discount.as_ref(), "");
    let target = proof.given("The target policy moves by $P$, which leaves out endings, and earns $r$ in a step. The behaviour takes every action that the target takes.");
    proof.show(
        target,
        [moves("P", problem, &prediction.target), rewards("r", problem, &prediction.target, |row| Some(&row.reward))],
    );

    let source = if prediction.weighting.is_some() {
        "as the problem gives them"
    } else if update.approximate.is_some() {
        "which are close to the one stationary distribution of the behaviour. That moves by $P_b$, and starts afresh after each ending"
    } else {
        "which the checker confirms to be the one stationary distribution of the behaviour. That moves by $P_b$, and starts afresh after each ending"
    };
    let features =
        proof.given(&format!(r"The features $\Phi$, a row for each state, and the state weights $\mu$, {source}."));
    let count = prediction.features.values().next().map_or(0, Vec::len);
    let feature = |state: usize, at: usize| {
        prediction.features.get(&states[state]).map_or_else(BigRational::zero, |row| row[at].0.clone())
    };
    let given_weights =
        prediction.weighting.as_ref().map(|table| named(r"\mu", (size, 1), |state, _| lookup(table, &states[state])));
    proof.show(
        features,
        [named(r"\Phi", (size, count), feature)]
            .into_iter()
            .chain(given_weights)
            .chain(update.stationary.iter().map(|it| matrix(r"\mu", it)))
            .chain(
                (update.stationary.is_some() || update.method.has_behavior_traces())
                    .then(|| moves("P_b", problem, &prediction.behavior)),
            ),
    );

    let eta = update.eta.as_ref().map_or(String::new(), |eta| format!(r" and $\eta = {}$", number(&eta.0)));
    let method =
        proof.given(&format!(r"The method is {}, with $\lambda = {}${eta}.", update.method, number(&update.lambda.0)));
    let (words, formulas) = definition(update);
    let definition = proof.fact(&words);
    proof.show(definition, formulas);
    let how = match update.approximate {
        None => "Exact arithmetic gives $A$ and $b$.",
        Some(_) => {
            "The certificate solves the linear systems behind $A$ and $b$ only nearly. What its solutions leave of their equations bounds the error in each entry, and each inequality below is checked for all matrices within that bound."
        }
    };
    let step = proof.step(how, &[model, target, features, method, definition]);
    proof.show(step, update.emphasis.iter().map(|it| matrix("m", it)).chain([matrix("A", a), matrix("b", b)]));
    if let Some(polynomial) = factored(a).filter(|_| update.approximate.is_none()) {
        let aside = proof.step("The eigenvalues $z$ of $A$ are the roots of its characteristic polynomial. This is for the reader: no later step needs it.", &[step]);
        proof.show(aside, [polynomial]);
    }
    step
}

/// The method's expected update, in words and formulas.
fn definition(update: &Update) -> (String, Vec<String>) {
    let mut words = r"The method's expected update is $w \leftarrow w + \alpha (b - A w)$.".to_owned();
    words += match update.method {
        Method::Etd => {
            r" Here $D = \operatorname{diag}(m)$, where the emphasis solves $(I - \gamma P)^\top m = (I - \gamma \lambda P)^\top \mu$."
        }
        Method::Td | Method::Gtd2 | Method::Tdc | Method::Tdrc | Method::Htd | Method::Vtrace | Method::TreeBackup => {
            r" Here $D = \operatorname{diag}(\mu)$."
        }
    };
    let (tracing, meaning) = match update.method {
        Method::Vtrace => (r"\tilde P", r" $\tilde P$ weighs each action by the lesser of its two probabilities."),
        Method::TreeBackup => (r"\tilde P", r" $\tilde P$ weighs each action by the product of its two probabilities."),
        Method::Td | Method::Etd | Method::Gtd2 | Method::Tdc | Method::Tdrc | Method::Htd => ("P", ""),
    };
    let traces = if update.lambda.0.is_zero() {
        r"\Phi^\top D".to_owned()
    } else {
        words += meaning;
        format!(r"\Phi^\top D (I - \gamma \lambda {tracing})^{{-1}}")
    };
    let mark = if update.eta.is_some() { "_0" } else { "" };
    let mut formulas = vec![format!(r"A{mark} = {traces} (I - \gamma P) \Phi"), format!(r"b{mark} = {traces} r")];
    let (top, top_b, corner) = match update.method {
        Method::Gtd2 => (r"0 & -A_0^\top", "0", r"\eta C"),
        Method::Tdc => (r"A_0 & (C - A_0)^\top", "b_0", r"\eta C"),
        Method::Tdrc => (r"A_0 & (C - A_0)^\top", "b_0", r"\eta (C + I)"),
        Method::Htd => (r"A_0 & (C - A_0)^\top", "b_0", r"\eta C^\top"),
        Method::Td | Method::Etd | Method::Vtrace | Method::TreeBackup => return (words, formulas),
    };
    words += " $w$ stands for the weights followed by the second weights, which start at 0.";
    formulas.push(if update.method.has_behavior_traces() {
        words += " $P_b$ is how the behaviour moves.";
        r"C = \Phi^\top D (I - \gamma \lambda P_b)^{-1} (I - \gamma P_b) \Phi".to_owned()
    } else {
        r"C = \Phi^\top D \Phi".to_owned()
    });
    formulas.push(format!(r"A = \begin{{matrix}} {top} \\ \eta A_0 & {corner} \end{{matrix}}"));
    formulas.push(format!(r"b = \begin{{matrix}} {top_b} \\ \eta b_0 \end{{matrix}}"));
    (words, formulas)
}

fn first_increment(proof: &mut Argument, update: Item, start: Option<&[Fraction]>, [a, b]: [&Matrix; 2]) -> Item {
    let Some(weights) = start else {
        return proof.step("From any start, the first increment $u_0 = b - A w_0$ is a combination of the columns of $A$ and of $b$. Call these columns $U$.", &[update]);
    };
    let given = proof.given("The start $w_0$.");
    proof.show(given, [named("w_0", b.shape(), |row, _| weights.get(row).cloned().unwrap_or_default().0)]);
    let step =
        proof.step("The first increment is $u_0 = b - A w_0$, and $U$ stands for this one column.", &[update, given]);
    let entry = |row, _| {
        b.entry(row, 0)
            - weights.iter().enumerate().map(|(at, weight)| a.entry(row, at) * &weight.0).sum::<BigRational>()
    };
    proof.show(step, [named("u_0", b.shape(), entry)]);
    step
}

fn polynomial_witness(proof: &mut Argument, coefficients: &[Fraction], first: Item) -> Item {
    let witness = proof.given(&format!("The witness is a polynomial $p$ of degree {}.", coefficients.len() - 1));
    let exact: Vec<BigRational> = coefficients.iter().map(|it| it.0.clone()).collect();
    proof.show(witness, (exact.len() <= MOST_SHOWN + 1).then(|| format!("p(z) = {}", maths::polynomial(&exact))));
    proof.step(
        "$p(A) U = 0$, so the increments have parts only on eigenvalues that are roots of $p$.",
        &[first, witness],
    )
}

/// The step which says that |1 − ᾱz| < 1 wherever the increments reach.
fn shrinking(proof: &mut Argument, claim: &StabilityClaim, a: &Matrix, step_size: &BigRational, first: Item) -> Item {
    let witness = &claim.witness;
    let size = proof.given(&format!(r"The step size $\alpha_{{\max}} = {}$.", number(step_size)));
    let Witness::Contraction { split, norm, preconditioner, .. } = witness else {
        let coefficients =
            if let Witness::Polynomial { coefficients } = witness { coefficients.as_slice() } else { return first };
        let annihilates = polynomial_witness(proof, coefficients, first);
        let routh = proof.fact(ROUTH);
        return proof.step(r"No root of $p$ is 0, and each has $\operatorname{Re}(1/z) > \alpha_{\max} / 2$, which says $|1 - \alpha_{\max} z| < 1$.", &[annihilates, size, routh]);
    };
    let (acting, name) = split.as_ref().map_or((first, "A"), |split| {
        let witness = proof.given("Witnesses $N$, $M$ and $W$ for the directions that the increments never enter.");
        proof.show(witness, [matrix("N", &split.normals), matrix("M", &split.coupling), matrix("W", &split.shift)]);
        let reason = match claim.update.approximate {
            None => r"$N^\top U = 0$ and $N^\top A = M N^\top$",
            Some(_) => r"The increments combine rows of $\Phi$, which are orthogonal to $N$",
        };
        let words =
            format!(r"{reason}, so $N^\top u_k = 0$ for ever. On the increments, $A$ acts as $A' = A + W N^\top$.");
        (proof.step(&words, &[first, witness]), "A'")
    });
    let witness = proof.given("The witnesses $R$, for a norm, and $T$.");
    proof.show(witness, [matrix("R", norm), matrix("T", preconditioner)]);
    let dominance = proof.fact(DOMINANCE);
    let words = format!(r"Let $B = I - \alpha_{{\max}} {name}$ and $S = R^\top R - B^\top R^\top R B$. {DOMINATES}");
    let definite = proof.step(&words, &[acting, size, witness, dominance]);
    let shift = |i, j| {
        split
            .iter()
            .map(|it| sum(it.shift.shape().1, |k| it.shift.entry(i, k) * it.normals.entry(j, k)))
            .sum::<BigRational>()
    };
    let moved =
        |i, j| norm.entry(i, j) - step_size * sum(a.shape().0, |k| norm.entry(i, k) * (a.entry(k, j) + shift(k, j)));
    let form = |i, j| sum(norm.shape().0, |k| norm.entry(k, i) * norm.entry(k, j) - moved(k, i) * moved(k, j));
    proof.show(definite, (a.shape().0 <= MOST_IN_A_FORM).then(|| named("S", a.shape(), form)));
    proof.step(&format!(r"So $\lVert R B u \rVert < \lVert R u \rVert$ for every $u \ne 0$, and each eigenvalue $z$ of ${name}$ has $|1 - \alpha_{{\max}} z| < 1$."), &[definite])
}

/// The step which says that the first increment has a part on an eigenvalue with Re z ≤ 0.
fn reaching(proof: &mut Argument, witness: &Witness, a: &Matrix, first: Item) -> Item {
    match witness {
        Witness::Growth { rate, form, preconditioner, .. } => {
            let witness =
                proof.given(&format!(r"The witnesses $\varepsilon = {}$, a symmetric $Q$, and $T$.", number(&rate.0)));
            proof.show(witness, [matrix("Q", form), matrix("T", preconditioner)]);
            let dominance = proof.fact(DOMINANCE);
            let words = format!(r"Let $S = (A + \varepsilon I)^\top Q + Q (A + \varepsilon I)$. {DOMINATES}");
            let definite = proof.step(&words, &[first, witness, dominance]);
            let half = |i, j| &rate.0 * form.entry(i, j) + sum(a.shape().0, |k| form.entry(i, k) * a.entry(k, j));
            proof.show(
                definite,
                (a.shape().0 <= MOST_IN_A_FORM).then(|| named("S", a.shape(), |i, j| half(i, j) + half(j, i))),
            );
            let negative = proof.step(r"$u_0^\top Q u_0 < 0$.", &[first, witness]);
            let words = r"Along $\dot u = -(A + \varepsilon I) u$, the form $u^\top Q u$ changes at the rate $-u^\top S u$. It starts below 0 and falls, so it falls exponentially, and $u$ grows exponentially. Hence $u_0$ has a part on an eigenvalue with $\operatorname{Re} z < -\varepsilon \le 0$.";
            proof.step(words, &[definite, negative])
        }
        Witness::NullChain { left, length } => {
            let witness = proof.given(r"The witness $\ell$.");
            proof.show(witness, [matrix(r"\ell", left)]);
            let null = proof.step(
                &format!(r"$\ell^\top A^{{{length}}} = 0$, so $\ell$ sees only the parts on the eigenvalue 0."),
                &[first, witness],
            );
            proof.step(r"$\ell^\top u_0 \ne 0$, so $u_0$ has a part on the eigenvalue $z = 0$.", &[null])
        }
        Witness::Polynomial { coefficients } => {
            let annihilates = polynomial_witness(proof, coefficients, first);
            let routh = proof.fact(ROUTH);
            let minimal = proof.step(r"$u_0, A u_0, \dots$ are independent below the degree of $p$, so $u_0$ has a part on every root of $p$.", &[annihilates]);
            proof.step(r"Some root has $\operatorname{Re} z \le 0$, and $u_0$ has a part on it.", &[minimal, routh])
        }
        Witness::Contraction { .. } => first,
    }
}
