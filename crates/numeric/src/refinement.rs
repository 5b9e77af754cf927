//! Short solutions that are far closer than doubles: each round solves in doubles for what the last one left exactly.

use crate::{Dense, ExactMatrix, Number, Rational, SolveError, Sparse, UBig};

/// The binary places of an approximate solution, and of the probabilities behind it.
pub const APPROXIMATE_PLACES: usize = 160;
/// A round gains some ten digits unless the system is nearly singular.
const ROUNDS: usize = 3;

/// `value` cut off after [`APPROXIMATE_PLACES`].
pub fn shortened(value: &Rational) -> Rational {
    let numerator = (value.numerator() << APPROXIMATE_PLACES) / value.denominator();
    Rational::from_parts(numerator, UBig::ONE << APPROXIMATE_PLACES)
}

impl ExactMatrix {
    /// An x for which `system · x` is close to `self`. Nothing is promised of it.
    pub fn nearly_divided_by(&self, system: &Sparse<Rational>) -> Result<Self, SolveError> {
        let (system, in_doubles) = (system.map(shortened), system.map(Number::to_double));
        let right = self.truncated(APPROXIMATE_PLACES);
        let mut solution = right.scaled(&Rational::ZERO);
        for _ in 0..ROUNDS {
            let left_over = right.minus(&solution.after(&system)).to_doubles();
            let mut correction = left_over.divided_by(&in_doubles)?;
            let unit = 2f64.powi(APPROXIMATE_PLACES as i32);
            correction.entries_mut().iter_mut().for_each(|entry| *entry = (*entry * unit).round() / unit);
            solution = solution.plus(&Rational::ONE, &Self::from_doubles(&correction).ok_or(SolveError::Singular)?);
        }
        Ok(solution)
    }
}
