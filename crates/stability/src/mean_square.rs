//! The step-size limit in mean square, for one-step methods on independent draws.
//!
//! The second moment follows X ← X − αL(X) + α²K(X), with L(X) = AX + XAᵀ and K(X) = E[AₜXAₜᵀ]. Both L⁻¹ and K keep
//! matrices positive semidefinite, so that map contracts exactly when α is below 1/ρ(L⁻¹K).

use surestep_linalg::{Matrix, SignIteration, dot, length};
use surestep_model::{Signal, support};
use surestep_numeric::{Dense, Number};

use crate::judge::Doubles;
use crate::{Method, Settings};

const MOST_ARNOLDI_STEPS: usize = 200;

/// The draws Aₜ = Σₖ uₖvₖᵀ, apart from TDRC's constant term. Row t of each matrix belongs to draw t.
struct Draws {
    chances: Vec<f64>,
    terms: Vec<(Matrix, Matrix)>,
    /// The directions in which some draw moves the weights, as unit rows.
    directions: Vec<f64>,
}

fn draws(doubles: &Doubles, settings: &Settings, size: usize) -> Option<Draws> {
    let (mdp, prediction, features) =
        (&doubles.problem.mdp, doubles.problem.prediction.as_ref()?, &doubles.task.features);
    let (discount, eta, zero) =
        (settings.discount.to_double(), settings.eta.to_double(), vec![0.0; features.columns()]);
    let mix =
        |a: f64, x: &[f64], b: f64, y: &[f64]| -> Vec<f64> { x.iter().zip(y).map(|(x, y)| a * x + b * y).collect() };
    let (mut chances, mut directions) = (Vec::new(), Vec::new());
    let mut terms = vec![(Vec::new(), Vec::new()); size / features.columns()];
    for state in support(&doubles.task.weights) {
        for (choice, chance) in prediction.behavior.taken(mdp, state) {
            for outcome in mdp.outcomes(choice).filter(|&outcome| mdp.probabilities()[outcome] > 0.0) {
                let (rho, x) = (prediction.target.0[choice] / chance, features.row(state));
                let next = mdp.next(outcome).map_or(zero.as_slice(), |next| features.row(next));
                let (gradient, is_gtd2) = (mix(1.0, x, -discount, next), f64::from(settings.method == Method::Gtd2));
                // The first term carries the TD error, and the second x·h.
                let correction = match settings.method {
                    Method::Htd => [mix(1.0 - rho, &gradient, 0.0, x), mix(eta, &gradient, 0.0, x)],
                    _ => [mix(-is_gtd2, x, discount * rho, next), mix(eta, x, 0.0, x)],
                };
                let first =
                    [[mix(rho * (1.0 - is_gtd2), x, 0.0, x), mix(eta * rho, x, 0.0, x)], [gradient, zero.clone()]];
                let second = [correction, [zero.clone(), x.to_vec()]];
                let rewarded = [mdp.amount(Signal::Reward, outcome) != 0.0, false];
                for (((us, vs), term), rewarded) in terms.iter_mut().zip([first, second]).zip(rewarded) {
                    let [u, v] = term.map(|halves| halves.concat()[..size].to_vec());
                    let length = length(&u);
                    if length > 0.0 && (rewarded || v.iter().any(|&entry| entry != 0.0)) {
                        directions.extend(u.iter().map(|entry| entry / length));
                    }
                    us.extend(u);
                    vs.extend(v);
                }
                chances.push(doubles.task.weights[state] * chance * mdp.probabilities()[outcome]);
            }
        }
    }
    let as_matrix = |entries| Matrix::new(chances.len(), size, entries);
    Some(Draws {
        terms: terms.into_iter().map(|(us, vs)| (as_matrix(us), as_matrix(vs))).collect(),
        chances,
        directions,
    })
}

/// The limit for the one-step method `settings`, whose expected update has the matrix `a`.
///
/// There is none if A is singular on the directions that draws reach, or too near the edge for doubles.
pub fn limit(doubles: &Doubles, settings: &Settings, a: &Matrix) -> Option<f64> {
    let (size, count) = (a.rows(), doubles.task.features.columns());
    let draws = draws(doubles, settings, size)?;
    let regularised = f64::from(settings.method == Method::Tdrc);
    let second_weights = Matrix::from_fn(size, size, |i, j| if i == j && i >= count { regularised } else { 0.0 });
    let reach = Matrix::new(draws.directions.len() / size, size, draws.directions).above(&second_weights).svd()?;
    let basis = reach.right.first_columns(reach.rank(1e-11));
    if basis.columns() == 0 {
        return Some(f64::INFINITY);
    }
    let (a, constant) = (a.congruent(&basis), second_weights.scaled(settings.eta.to_double()).congruent(&basis));
    let terms: Vec<(Matrix, Matrix)> = draws.terms.iter().map(|(u, v)| (u.times(&basis), v.times(&basis))).collect();
    let is_clear = |eigenvalues: &Vec<surestep_linalg::Complex>| eigenvalues[0].re > 1e-12 * a.norm();
    a.eigenvalues().filter(is_clear)?;
    let lyapunov = SignIteration::new(&a.transposed()).filter(SignIteration::is_stable)?;
    let second_moment = |x: &Matrix| {
        let mut sum = a.plus(-0.5, &constant).times(x).times(&constant).plus_transpose();
        for (u, v) in &terms {
            let vx = v.times(x);
            for (other_u, other_v) in &terms {
                let mut weighted = other_u.clone();
                for (draw, chance) in draws.chances.iter().enumerate() {
                    let weight = chance * dot(vx.row(draw), other_v.row(draw));
                    weighted.row_mut(draw).iter_mut().for_each(|entry| *entry *= weight);
                }
                sum = sum.plus(1.0, &u.t_times(&weighted));
            }
        }
        sum
    };
    perron_root(basis.columns(), |x| lyapunov.solve(&second_moment(x))).map(f64::recip)
}

/// The spectral radius of a positive map on symmetric matrices, by Arnoldi's method from the identity.
fn perron_root(size: usize, map: impl Fn(&Matrix) -> Matrix) -> Option<f64> {
    let mut basis = vec![Matrix::identity(size).scaled((size as f64).sqrt().recip())];
    let (mut hessenberg, mut previous) = (Matrix::zeros(MOST_ARNOLDI_STEPS + 1, MOST_ARNOLDI_STEPS), 0.0);
    for step in 0..MOST_ARNOLDI_STEPS {
        let mut image = map(&basis[step]);
        let length = image.norm();
        // Orthogonalising twice keeps the basis orthogonal to rounding level.
        for (row, vector) in basis.iter().enumerate().chain(basis.iter().enumerate()) {
            let overlap = dot(vector.entries(), image.entries());
            hessenberg[(row, step)] += overlap;
            image = image.plus(-overlap, vector);
        }
        let exhausted = image.norm() <= 1e-11 * length;
        if exhausted || step % 8 == 7 {
            let root = Matrix::from_fn(step + 1, step + 1, |i, j| hessenberg[(i, j)]).eigenvalues()?.last()?.re;
            if exhausted || (root - previous).abs() <= 1e-8 * root {
                return (root > 0.0).then_some(root);
            }
            previous = root;
        }
        hessenberg[(step + 1, step)] = image.norm();
        basis.push(image.scaled(image.norm().recip()));
    }
    None
}
