//! Why the mean square of sampled runs stays bounded, or does not.

use num_traits::Zero;
use surestep_verify::format::mean_square::{Claim, Escape, Part, Runs, Sampling, StepSizes};
use surestep_verify::format::{Method, Problem};
use surestep_verify::{BigRational, Matrix};

use super::argument::{Argument, Item};
use super::givens::{moves, process};
use super::maths::{matrix, named, number};

/// The most knots whose step sizes are listed, and the most parts that are shown.
const MOST_KNOTS: usize = 12;
const MOST_PARTS: usize = 3;
const DEFINITE: &str = r"A symmetric $S$ is positive definite, written $S \succ 0$, if it is $T T^\top + E$ where each diagonal entry of $E$ exceeds the sum of the other absolute values in its row (Gershgorin). The checker finds $T$ in integers.";

/// The proof of `claim`.
pub fn argue(problem: &Problem, claim: &Claim) -> Argument {
    let mut proof = Argument::default();
    let (StepSizes::UpTo(top) | StepSizes::Only(top)) = &claim.step_sizes;
    let chain = chain(&mut proof, problem, &claim.runs);
    let forms = forms(&mut proof, &claim.parts);
    let reduced = proof.step(r"Within a part, the checker confirms that the weights move only along directions that its coordinates $y$ determine. From here on $M$ acts on $y$, and $Q_{s'}$ is 0 outside the part.", &[chain, forms]);
    let definite = proof.fact(DEFINITE);
    let decrease = r"$Q_s - \mathbb{E}[M^\top Q_{s'} M \mid s] \succ 0$ in every node $s$";
    let lowers = match &claim.step_sizes {
        StepSizes::Only(_) => {
            proof.step(&format!(r"At $\alpha = {}$, {decrease}.", number(&top.0)), &[reduced, definite])
        }
        StepSizes::UpTo(_) => {
            let bernstein = proof.fact("On an interval, a cubic is a weighted mean of its four Bernstein coefficients. The first has all the weight only at the lower end.");
            let coefficients = proof.step(r"With $Q_s$ linear between two knots, $Q_s - \mathbb{E}[M^\top Q_{s'} M \mid s]$ is a cubic in $\alpha$. In every node each of its Bernstein coefficients is positive definite, except that the one at $\alpha = 0$ may be 0.", &[reduced, definite]);
            proof.step(&format!(r"So {decrease}, for $0 < \alpha \le {}$.", number(&top.0)), &[coefficients, bernstein])
        }
    };
    match &claim.escape {
        None => bounded(&mut proof, [forms, definite, lowers]),
        Some(escape) => unbounded(&mut proof, escape, [reduced, lowers]),
    }
    proof.does_not_claim(&["Anything about other step sizes, another sampling or other features."]);
    proof
}

/// The run as a Markov chain with a matrix on each outcome.
fn chain(proof: &mut Argument, problem: &Problem, runs: &Runs) -> Item {
    let model = process(proof, problem, runs.discount.as_ref(), "");
    let data = proof.given(r"The features $\Phi$, a row for each state. The behaviour moves by $P_b$ and the target by $P$, which leave out endings. An action has the ratio $\rho = \pi / b$ of their probabilities.");
    if let Some(prediction) = &problem.prediction {
        let count = prediction.features.values().next().map_or(0, Vec::len);
        let feature = |state: usize, at: usize| {
            prediction.features.get(&problem.states[state]).map_or_else(BigRational::zero, |row| row[at].0.clone())
        };
        let features = named(r"\Phi", (problem.states.len(), count), feature);
        proof.show(
            data,
            [features, moves("P_b", problem, &prediction.behavior), moves("P", problem, &prediction.target)],
        );
    }
    let eta = runs.eta.as_ref().map_or(String::new(), |eta| format!(r" and $\eta = {}$", number(&eta.0)));
    let method = proof.given(&format!(
        r"The method is {}, with $\lambda = {}${eta}. The features of a step are $x$ and $x'$, and a minus marks the previous step. Traces restart with each episode.",
        runs.method,
        number(&runs.lambda.0)
    ));
    proof.show(
        method,
        [r"\delta = r + \gamma w^\top x' - w^\top x"].iter().chain(update(runs.method)).map(|&it| it.to_owned()),
    );
    let nodes = match runs.sampling {
        Sampling::Trajectory => {
            "A trajectory is a finite Markov chain, whose nodes are the states with the traces that they inherit, and one between episodes."
        }
        Sampling::Independent => "Independent draws from the weighting are a Markov chain of one node.",
    };
    let words = format!(
        r"{nodes} The checker lists its outcomes, whose probabilities add up to 1 in each node. An outcome leads from $s$ to $s'$, and multiplies the difference of two runs by $M = I - \alpha A_t$."
    );
    proof.step(&words, &[model, data, method])
}

fn update(method: Method) -> &'static [&'static str] {
    const TRACE: &str = r"z = \rho (\gamma \lambda z^{-} + x)";
    const TD: &str = r"\Delta w = \alpha \delta z";
    const WITH_RATIO: &str = r"\Delta w = \alpha \rho \delta z";
    const TDC: &str = r"\Delta w = \alpha \delta z - \alpha \gamma (1 - \lambda) (z^\top h) x'";
    const SECOND: &str = r"\Delta h = \eta \alpha (\delta z - (x^\top h) x)";
    match method {
        Method::Td => &[TRACE, TD],
        Method::Etd => {
            &[r"F = 1 + \gamma \rho^{-} F^{-}", r"z = \rho (\gamma \lambda z^{-} + (\lambda + (1 - \lambda) F) x)", TD]
        }
        Method::Gtd2 => &[TRACE, r"\Delta w = \alpha (x^\top h) x - \alpha \gamma (1 - \lambda) (z^\top h) x'", SECOND],
        Method::Tdc => &[TRACE, TDC, SECOND],
        Method::Tdrc => &[TRACE, TDC, r"\Delta h = \eta \alpha (\delta z - (x^\top h) x - h)"],
        Method::Htd => &[
            TRACE,
            r"z_b = \gamma \lambda z_b^{-} + x",
            r"\Delta w = \alpha \delta z + \alpha ((z - z_b)^\top h) (x - \gamma x')",
            r"\Delta h = \eta \alpha (\delta z - (z_b^\top h) (x - \gamma x'))",
        ],
        Method::Vtrace => &[r"z = x + \gamma \lambda \min(1, \rho^{-}) z^{-}", WITH_RATIO],
        Method::TreeBackup => &[r"z = x + \gamma \lambda \pi^{-} z^{-}", WITH_RATIO],
    }
}

fn forms(proof: &mut Argument, parts: &[Part]) -> Item {
    let given = proof.given("The witness groups nodes in parts. Where the weights move, it has a symmetric $Q_s$ for each node at each of some step sizes, the knots. Shown are the knots, and the form of a part's first node at the last.");
    for part in parts.iter().filter(|part| !part.knots.is_empty()).take(MOST_PARTS) {
        let size = part.coordinates.len();
        let step_sizes: Vec<String> = part.knots.iter().map(|knot| number(&knot.step_size.0)).collect();
        let last = &step_sizes[step_sizes.len() - 1];
        let listed = if step_sizes.len() <= MOST_KNOTS {
            step_sizes.join(r", \quad ")
        } else {
            format!(r"{}, \dots, {last}", step_sizes[0])
        };
        let form = first_form(
            &format!("Q_{{{}}}", part.nodes.first().unwrap_or(&0)),
            &part.knots[part.knots.len() - 1].forms,
            size,
        );
        proof.show(given, [format!(r"\alpha = {listed}"), form]);
    }
    given
}

fn first_form(name: &str, triangles: &Matrix, size: usize) -> String {
    named(name, (size, size), |i, j| triangles.entry(0, i.max(j) * (i.max(j) + 1) / 2 + i.min(j)))
}

fn bounded(proof: &mut Argument, [forms, definite, lowers]: [Item; 3]) {
    let positive = proof.step(r"Every $Q_s \succ 0$ at each knot, and so between them.", &[forms, definite]);
    let shrinks = proof.step(
        r"So for a difference $y$, each step in a part shrinks $\mathbb{E}[y^\top Q_s y]$ by a fixed factor below 1.",
        &[positive, lowers],
    );
    let pushes = proof.fact("Rewards, and the weights that stand still, add a bounded term to each step. A geometric series of bounded terms is bounded.");
    proof.step("Every node is in one part, and a run never returns to a part that it has left. So the mean square of the weights stays bounded, from every start. ∎", &[shrinks, pushes]);
    proof.does_not_claim(&[
        "That the error falls, or is small. A constant step size leaves noise around the fixed point.",
    ]);
}

fn unbounded(proof: &mut Argument, escape: &Escape, [reduced, lowers]: [Item; 2]) {
    let path = proof.given(&format!(
        "A difference $y_0$ of two starts, whose second weights are 0 if there are any, and a path of length {} from the start.",
        escape.path.len()
    ));
    proof.show(path, [matrix("y_0", &escape.difference)]);
    let negative = proof.step(r"The path has a positive probability, and carries that difference to a $y$ in a node $s$ of the part with $y^\top Q_s y < 0$.", &[path, reduced]);
    let falls = proof.step(r"From there each step lowers $\mathbb{E}[y^\top Q_s y]$ by a fixed share of its size. So the mean square of the difference grows geometrically.", &[negative, lowers]);
    proof.step("The starts with a bounded mean square form an affine subspace, if there are any. No two of them have this difference, so it has measure zero, and almost every start is unstable. ∎", &[falls]);
    proof.does_not_claim(&["That a typical run grows. Rare runs can carry the mean square."]);
}
