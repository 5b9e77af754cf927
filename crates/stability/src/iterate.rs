//! The weights after a given number of expected steps.

use surestep_numeric::{Dense, ExactMatrix, Figure, Matrix, Number, Rational};

use crate::ExpectedUpdate;

/// Limits on exact iterates: the length of the result in bits, and the work in word multiplications.
const MOST_BITS: f64 = 400_000.0;
const MOST_WORK: f64 = 4e9;

/// The matrix that takes (w, 1) to (w + α(b − Aw), 1).
fn step_matrix<N: Number>(update: &ExpectedUpdate<N>, step_size: &N) -> N::Matrix {
    let size = update.size();
    let change = update.a.scaled(&-N::ONE).beside(&update.b).above(&Dense::from_fn(1, size + 1, |_, _| N::ZERO));
    N::Matrix::eye(size + 1, size + 1).plus(step_size, &change)
}

/// The exact iterate, within the limits for exact work.
pub fn exactly(
    update: &ExpectedUpdate<Rational>,
    start: &[Rational],
    step_size: &Rational,
    steps: u64,
) -> Option<Vec<Figure>> {
    let step = step_matrix(update, step_size).reduced();
    let bits = steps as f64 * step.bits() as f64;
    let work = steps as f64 * (update.size().pow(2) * step.words()) as f64 * (16.0 + bits / 128.0);
    (bits <= MOST_BITS && work <= MOST_WORK).then(|| {
        let start = update.padded(start).above(&ExactMatrix::eye(1, 1));
        (0..steps).fold(start, |weights, _| step.times(&weights)).to_vec().iter().map(Figure::of).collect()
    })
}

/// The iterate by repeated squaring, unless it overflows.
pub fn in_doubles(update: &ExpectedUpdate<f64>, start: &[f64], step_size: f64, steps: u64) -> Option<Vec<Figure>> {
    let (mut power, mut weights) = (step_matrix(update, &step_size), update.padded(start).above(&Matrix::identity(1)));
    for bit in 0..u64::BITS - steps.leading_zeros() {
        if steps >> bit & 1 == 1 {
            weights = power.times(&weights);
        }
        power = power.times(&power);
    }
    weights.is_finite().then(|| weights.entries().iter().map(Figure::of).collect())
}
