//! The search for a proof that every start converges.

use surestep_linalg::Matrix;
use surestep_model::certificate::matrix;
use surestep_numeric::{Dense, Number, Rational, round_down};
use surestep_verify::format::{Claim, ControlWitness, MaxNorm, Stability};

use crate::quadratic::{self, Anchor};
use crate::rough::Rough;
use crate::task::{System, rounded};

/// Bounds the work of one iteration of a semidefinite program, which admits 30 states of 4 actions with 16 features.
const MOST_ITERATION_WORK: usize = 2_500_000_000;
/// With `full`, each bound on work is this many times greater.
pub const FULL_FACTOR: usize = 20;
const MOST_POWER_ITERATIONS: usize = 300;
/// A max norm must shrink by this share, so that rounding cannot undo it.
const LEAST_SHRINKING: f64 = 1e-10;

/// A claim of convergence that the checker has yet to see.
pub struct Candidate {
    pub claim: Claim,
    pub step_size: Rational,
}

/// The work of one iteration of the search for a quadratic norm, unless the problem is too large for that.
pub fn quadratic_work(rough: &Rough, is_anchored: bool, is_full: bool) -> Option<usize> {
    let most = if is_full { FULL_FACTOR * MOST_ITERATION_WORK } else { MOST_ITERATION_WORK };
    quadratic::iteration_work(rough, is_anchored).filter(|&work| work <= most)
}

/// A quadratic norm for `step_size` and perhaps beyond, or with 0 for some small one.
pub fn by_quadratic_norm(
    system: &System<'_>,
    rough: &Rough,
    step_size: &Rational,
    anchor: Option<&Anchor>,
) -> Option<Candidate> {
    let least = if rough.is_fitted { &Rational::ONE } else { step_size };
    let contraction = quadratic::search(rough, least.to_double(), anchor)?;
    let step_size = if rough.is_fitted {
        Rational::ONE
    } else {
        round_down(contraction.step_size_limit(rough, anchor)?, 2)?.max(least.clone())
    };
    let witness = ControlWitness::Quadratic(contraction.stated(system, rough, anchor)?);
    Some(Candidate { claim: system.claim(Stability::Converges, Some(&step_size), witness), step_size })
}

/// Scales ξ > 0 with Σ_{j≠i} |Cᵢⱼ|ξⱼ + Σₛ |Gᵢₛ| max |φ|·ξ < Cᵢᵢξᵢ, by power iteration. They hold up to α = 1/max Cᵢᵢ.
pub fn by_max_norm(system: &System<'_>) -> Option<Candidate> {
    let magnitudes = |m: Matrix| Matrix::from_fn(m.rows(), m.columns(), |row, column| m[(row, column)].abs());
    let size = system.task.size();
    let mut decay = system.decay.to_doubles();
    let diagonal: Vec<f64> = (0..size).map(|at| std::mem::take(&mut decay[(at, at)])).collect();
    if diagonal.iter().any(|&entry| entry <= 0.0) {
        return None;
    }
    let off_diagonal = magnitudes(decay);
    let bootstrap = magnitudes(system.bootstrap.to_doubles());
    let features = magnitudes(system.task.features.to_doubles());

    let mut scales = Matrix::vector(vec![1.0; size]);
    for _ in 0..MOST_POWER_ITERATIONS {
        let values = features.times(&scales);
        let greatest =
            |&state: &usize| system.task.problem.mdp.choices(state).map(|at| values[(at, 0)]).fold(0.0, f64::max);
        let maxima = Matrix::vector(system.states.iter().map(greatest).collect());
        let pull = off_diagonal.times(&scales).plus(1.0, &bootstrap.times(&maxima));
        let image = Matrix::from_fn(size, 1, |at, _| pull[(at, 0)] / diagonal[at]);
        if (0..size).all(|at| image[(at, 0)] < (1.0 - LEAST_SHRINKING) * scales[(at, 0)]) {
            let step_size = round_down(diagonal.iter().copied().fold(0.0, f64::max).recip(), 2)?;
            let witness = ControlWitness::MaxNorm(MaxNorm { scales: matrix(&rounded(&scales)?) });
            return Some(Candidate { claim: system.claim(Stability::Converges, Some(&step_size), witness), step_size });
        }
        scales = scales.plus(1.0, &image);
        scales = scales.scaled(scales.max_abs().recip());
    }
    None
}
