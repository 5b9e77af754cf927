//! Why sampled runs blow up.

use num_traits::Zero;
use surestep_verify::format::{
    AlmostSureClaim, DivergingStarts, Expansion, Move, Piece, Problem, Sampling, TraceCycleClaim,
};

use super::argument::{Argument, Item};
use super::givens::process;
use super::maths::{matrix, number};

const SLAB: &str = r"A run is $w_t = P_t w_0 + c_t$, where $P_t$ is the product of its matrices. For almost every $w_0$, eventually $|w_t| \ge \| P_t \| / t^2 \ge |\det P_t|^{1/n} / t^2$, because the starts that fail at time $t$ lie in a slab of width $2 / t^2$ (Borel–Cantelli).";
/// The coordinates are shown for this many pieces.
const MOST_PIECES: usize = 8;

/// The proof that a growing trace makes the second moment explode.
pub fn trace_cycle(problem: &Problem, claim: &TraceCycleClaim) -> Argument {
    let mut proof = Argument::default();
    let model = process(&mut proof, problem, None, "");
    let (trace, factor) = if claim.method.is_emphatic() {
        (r"ETD(0) has $F \leftarrow 1 + \gamma \rho^{-} F$ and $z = \rho F \phi$.".to_owned(), r"\gamma \rho")
    } else {
        (
            format!(
                r"TD has $z \leftarrow \rho (\gamma \lambda z + \phi)$, with $\lambda = {}$.",
                number(&claim.lambda.0)
            ),
            r"\gamma \lambda \rho",
        )
    };
    let method = proof.given(&format!(r"{trace} A step multiplies the weights by $I - \alpha z d^\top$, where $d = \phi - \gamma \phi'$. Its determinant is $1 - \alpha d^\top z$."));
    let route = proof.given("The behaviour can go from a start state into a cycle, with no ending.");
    let told = |moves: &[Move]| {
        let each: Vec<String> =
            moves.iter().map(|it| format!("{} by {} to {}", it.state, it.action, it.next_state)).collect();
        each.join(", ")
    };
    if !claim.path.is_empty() {
        proof.name(route, &format!("The path is {}.", told(&claim.path)));
    }
    proof.name(route, &format!("The cycle is {}.", told(&claim.cycle)));
    let slab = proof.fact(SLAB);

    let grows = proof.step(&format!(r"The product $c$ of ${factor}$ round the cycle exceeds 1. A lap multiplies the inherited trace by $c$ and adds a constant, so at each step of the cycle, lap $k$ has $d^\top z = c^k u + v$."), &[model, method, route]);
    let differs = proof.step(r"The first two laps differ in some $d^\top z$, so that step has $u \ne 0$.", &[grows]);
    let regular = match &claim.step_size {
        Some(step_size) => format!(r"At $\alpha = {}$ no determinant of the path is 0, and $c^k u + v = 1 / \alpha$ has no whole solution $k \ge 0$ at any step. So none of any lap is.", number(&step_size.0)),
        None => r"The path and the laps have countably many determinants, and each is 0 at one $\alpha$ at most. Take any other $\alpha > 0$.".to_owned(),
    };
    let regular = proof.step(&regular, &[grows]);
    let product = proof.step(r"The determinants of $k$ laps then multiply to at least $e^{a k^2}$ in size, for some $a > 0$ and all large $k$.", &[differs, regular]);
    proof.step(r"The chance of $k$ laps falls only exponentially. So from almost every start, this route alone makes the mean of $|w|^2$ outgrow every exponential. ∎", &[product, slab, route]);
    proof.does_not_claim(&[
        "That a typical run diverges. The long laps are rare.",
        "Anything about one given start, or about a step size at which a determinant is 0. Runs can be stable there.",
    ]);
    proof
}

/// The proof that runs of TD(0) diverge with probability 1.
pub fn almost_sure(problem: &Problem, claim: &AlmostSureClaim) -> Argument {
    let mut proof = Argument::default();
    let model = process(&mut proof, problem, None, "");
    let method = proof.given(r"A step of TD(0) multiplies the weights by $I - \alpha x d^\top$, where $x = \rho \phi$ and $d = \phi - \gamma \phi'$. It is an update unless $x$ or $d$ is 0.");
    let words = match claim.sampling {
        Sampling::Independent => {
            r"Each state is drawn afresh, so the updates are independent. Each has a chance $p$ in a step."
        }
        Sampling::Trajectory => {
            r"Every state leads to an update, and $V = I + N V$ for the moves $N$ that make none. So $V$ counts the visits until the next update. By $V$, that update has one distribution after every update, so all but the first are independent. Let $p$ be the chance of each, over the longest mean wait."
        }
    };
    let draws = proof.step(words, &[model, method]);
    proof.show(draws, claim.visits.iter().map(|visits| matrix("V", visits)));
    let rate = format!(r"$\varepsilon = {}$", number(&claim.rate.0));
    let grows = match &claim.witness {
        Expansion::Determinants { coordinates } => {
            let reduced = proof.step(r"Each $d^\top w$ depends only on the $n$ coordinates $T w$, so these follow updates of their own, with the same determinants $1 - \alpha d^\top x$.", &[method]);
            proof.show(reduced, [matrix("T", &coordinates.rows)]);
            determinants(&mut proof, claim, &rate, &[draws, reduced])
        }
        Expansion::TwoForms { pieces } => two_forms(&mut proof, pieces, &rate, draws),
    };
    match claim.from {
        DivergingStarts::EveryMovingStart => {
            proof.step(r"No reward moves the weights, and $T w \ne 0$ at each start that an update can move. So from each of those, almost surely $\log |w|$ grows by at least $\varepsilon \alpha$ in a step. ∎", &[grows, model]);
            proof.does_not_claim(&[r"Anything about a start with $d^\top w = 0$ for every update. It never moves."]);
        }
        DivergingStarts::AlmostEveryStart => {
            let slab = proof.fact(SLAB);
            proof.step(r"So from almost every start, almost surely $\log |w|$ grows by at least $\varepsilon \alpha$ in a step. ∎", &[grows, slab]);
            proof.does_not_claim(&["Anything about one given start."]);
        }
    }
    proof.does_not_claim(&[
        "Anything about other step sizes.",
        "That runs grow no faster, or how soon the growth shows.",
    ]);
    proof
}

fn determinants(proof: &mut Argument, claim: &AlmostSureClaim, rate: &str, grounds: &[Item]) -> Item {
    let sum = proof.step(&format!(r"No determinant is 0 at the stated step sizes. At both ends, enclosures of the logarithms show this for {rate}. The left side is concave in $\alpha$, so it holds between them."), grounds);
    proof.show(sum, [r"\sum p \log |1 - \alpha d^\top x| \ge n \varepsilon \alpha".to_owned()]);
    let law = proof.fact("The mean of independent draws almost surely tends to its expectation.");
    let grows = proof.step(
        r"So almost surely $\log \| P_t \| \ge \log |\det P_t| / n$ grows by at least $\varepsilon \alpha$ in a step.",
        &[sum, law],
    );
    if claim.from == DivergingStarts::AlmostEveryStart {
        return grows;
    }
    let irreducible = proof.step(r"The $x$ span the coordinates, so do the $d$, and the graph with an edge wherever $d_j^\top x_i \ne 0$ is strongly connected. A subspace other than 0 that all updates keep would hold some $x$, hence all, and be everything.", grounds);
    let theorem = proof.fact("A product of independent invertible matrices that keep no proper subspace almost surely grows as fast from every vector other than 0 as its norm does (Furstenberg and Kifer, 1983).");
    proof.step(r"So $\log |P_t T w|$ grows that fast whenever $T w \ne 0$.", &[grows, irreducible, theorem])
}

fn two_forms(proof: &mut Argument, pieces: &[Piece], rate: &str, draws: Item) -> Item {
    let forms = proof.given(r"Pieces of $h = \sqrt{\alpha}$ cover the step sizes. In each, every $d^\top w$ depends only on coordinates $T w$, whose first $k$ are $u$ and the rest $s$. With $y = (u, h s)$, the forms are $q_1 = |y|^2$ and $q_2 = |y_u|^2 + R |y_s|^2$, and $L = K \log q_1 - (K - 1) \log q_2$.");
    for piece in pieces.iter().take(MOST_PIECES) {
        let range = format!(
            r"{} {} h \le {}",
            number(&piece.least_root.0),
            if piece.least_root.0.is_zero() { "<" } else { r"\le" },
            number(&piece.greatest_root.0)
        );
        let (stretch, power) = (number(&piece.stretch.0), number(&piece.power.0));
        let settings = format!(r"{range}: \quad k = {}, \quad R = {stretch}, \quad K = {power}", piece.leading);
        proof.show(forms, [settings, matrix("T", &piece.coordinates.rows)]);
    }
    let logarithm = proof.fact(
        r"If $\xi \ge -m > -1$ and $c \ge \sum_j m^j / (j + 2)$, then $\xi - c \xi^2 \le \log (1 + \xi) \le \xi$.",
    );
    let cells: usize = pieces.iter().map(|piece| piece.cuts.len() - 1).sum();
    let bounds = proof.step(&format!(r"Take $|y| = 1$. In these coordinates an update is $y \leftarrow y - h X (D^\top y)$, with $X = (x_u, h x_s)$ and $D = (h d_u, d_s)$. It changes $q_1$ by $\xi = h (D^\top y) (g^\top y)$, where $g = h |X|^2 D - 2 X$. Cells of $\theta = |y_u|^2$ cover each piece, {cells} in all. On each, Cauchy–Schwarz gives $|g^\top y| \le G$ and $\xi \ge -m > -1$."), &[forms]);
    let drift = proof.step(r"Let $\alpha S_j$ be the matrix of the mean change of $q_j$. The mean change of $L$ in a step is then at least $\alpha y^\top F y$.", &[bounds, logarithm, draws]);
    proof.show(drift, [r"F = K (S_1 - \sum p c G^2 D D^\top) - (K - 1) S_2 / q_2".to_owned()]);
    let bernstein = proof.fact("On an interval, a polynomial is a weighted mean of its Bernstein coefficients. A symmetric matrix is positive definite if its leading minors are positive (Sylvester).");
    let positive = proof.step(&format!(r"With {rate}, take each Bernstein coefficient of $h (F - 2 \varepsilon I)$, at both ends of $q_2$ on a cell. Less a form that is not negative on the cell, and rounded down, it is positive definite; one at $h = 0$ is exactly 0. So $L$ drifts up by at least $2 \varepsilon \alpha$."), &[drift, bernstein]);
    let azuma = proof.fact(
        "A sum of bounded increments almost surely grows at least as fast as their least conditional mean (Azuma).",
    );
    proof.step(r"No update takes a $y \ne 0$ to 0, and $L$ stays within a constant of $2 \log |y|$. So whenever $T w \ne 0$, almost surely the product of the matrices makes $\log |T w|$ grow by at least $\varepsilon \alpha$ in a step.", &[positive, azuma, bounds])
}
