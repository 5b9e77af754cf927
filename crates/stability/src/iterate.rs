//! The weights after a given number of expected steps.

use surestep_numeric::{Dense, ExactMatrix, Figure, Matrix, Number, Rational};

use crate::ExpectedUpdate;

/// Limits on exact iterates: the length of the result in bits, and the work in word multiplications.
const MOST_BITS: f64 = 400_000.0;
const MOST_WORK: f64 = 4e9;

/// The matrix E that takes (w, 1) to (α(b − Aw), 0).
pub fn change<N: Number>(update: &ExpectedUpdate<N>, step_size: &N) -> N::Matrix {
    update
        .a
        .scaled(&-N::ONE)
        .beside(&update.b)
        .above(&Dense::from_fn(1, update.size() + 1, |_, _| N::ZERO))
        .scaled(step_size)
}

/// The exact iterate, within the limits for exact work.
pub fn exactly(
    update: &ExpectedUpdate<Rational>,
    start: &[Rational],
    step_size: &Rational,
    steps: u64,
) -> Option<Vec<Figure>> {
    let step =
        change(update, step_size).plus(&Rational::ONE, &Dense::eye(update.size() + 1, update.size() + 1)).reduced();
    let bits = steps as f64 * step.bits() as f64;
    let work = steps as f64 * (update.size().pow(2) * step.words()) as f64 * (16.0 + bits / 128.0);
    (bits <= MOST_BITS && work <= MOST_WORK).then(|| {
        let start = update.padded(start).above(&ExactMatrix::eye(1, 1));
        (0..steps).fold(start, |weights, _| step.times(&weights)).to_vec().iter().map(Figure::of).collect()
    })
}

/// The iterate by repeated squaring, unless it overflows.
pub fn in_doubles(update: &ExpectedUpdate<f64>, start: &[f64], step_size: f64, steps: u64) -> Option<Vec<Figure>> {
    // (I + E)² = I + (2E + E²), and leaving out I keeps the digits of a tiny E.
    let mut power = change(update, &step_size);
    let mut weights = update.padded(start).above(&Matrix::identity(1));
    for bit in 0..u64::BITS - steps.leading_zeros() {
        if steps >> bit & 1 == 1 {
            weights = weights.plus(1.0, &power.times(&weights));
        }
        power = power.times(&power).plus(2.0, &power);
    }
    weights.is_finite().then(|| weights.entries().iter().map(Figure::of).collect())
}
