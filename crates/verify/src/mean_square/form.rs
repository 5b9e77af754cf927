//! Symmetric matrices of exact numbers, and the test that one is positive definite.

use num_bigint::BigInt;
use num_integer::Integer;
use num_rational::BigRational;
use num_traits::{One, Signed, ToPrimitive, Zero};

/// For the test, each diagonal entry is scaled to just below 2 to this power.
const DIAGONAL_BITS: i64 = 120;
/// So each pivot of the Cholesky factor is below this.
const LARGEST_PIVOT: i128 = 1 << (DIAGONAL_BITS / 2);

/// A symmetric matrix, as integers over a positive denominator.
pub struct Form {
    pub size: usize,
    /// The lower triangle, row by row.
    pub numerators: Vec<BigInt>,
    pub denominator: BigInt,
}

/// The number of entries in a lower triangle.
pub fn triangle(size: usize) -> usize {
    size * (size + 1) / 2
}

/// Where an entry of a symmetric matrix stands in its lower triangle.
pub fn place(row: usize, column: usize) -> usize {
    triangle(row.max(column)) + row.min(column)
}

impl Form {
    pub fn zero(size: usize, denominator: BigInt) -> Self {
        Self { size, numerators: vec![BigInt::zero(); triangle(size)], denominator }
    }

    /// Σ factor · form over `terms`, whose forms have this `size`.
    pub fn combination(size: usize, terms: &[(BigRational, &Self)]) -> Self {
        let below = |(factor, form): &(BigRational, &Self)| factor.denom() * &form.denominator;
        let mut sum = Self::zero(size, terms.iter().fold(BigInt::one(), |common, term| common.lcm(&below(term))));
        for term @ (factor, form) in terms {
            let multiple = factor.numer() * (&sum.denominator / below(term));
            for (sum, entry) in sum.numerators.iter_mut().zip(&form.numerators) {
                *sum += entry * &multiple;
            }
        }
        sum
    }

    pub fn is_zero(&self) -> bool {
        self.numerators.iter().all(Zero::is_zero)
    }

    /// Whether the matrix is shown to be positive definite.
    pub fn is_definite(&self) -> bool {
        self.rounded().and_then(|rounded| factor(&rounded, self.size)).is_some()
    }

    /// ⌊ΔSΔ⌋, where the diagonal Δ of powers of two brings each diagonal entry just below 2¹²⁰.
    fn rounded(&self) -> Option<Vec<i128>> {
        let shift = |at| (DIAGONAL_BITS - self.numerators[place(at, at)].abs().bits() as i64).div_euclid(2);
        let shifts: Vec<i64> = (0..self.size).map(shift).collect();
        let mut rounded = Vec::new();
        for row in 0..self.size {
            for column in 0..=row {
                let entry = &self.numerators[place(row, column)];
                let shift = shifts[row] + shifts[column];
                rounded.push(if shift >= 0 { entry << shift } else { entry >> -shift }.to_i128()?);
            }
        }
        Some(rounded)
    }
}

/// Cholesky's method in integers, which writes S as LLᵀ + E. It gives L, or nothing if a pivot fails or a number overflows.
///
/// Off its diagonal, E holds the remainders of divisions by pivots, which are below 2⁶⁰. Rounding S added less than 1 to
/// each. On its diagonal E has at least n · 2⁶⁰. So E ≻ 0 by Gershgorin's theorem, and S ≻ 0.
fn factor(s: &[i128], size: usize) -> Option<Vec<i64>> {
    let reserve = size as i128 * LARGEST_PIVOT;
    let mut l: Vec<i64> = Vec::new();
    for row in 0..size {
        for column in 0..=row {
            let mut rest = s[place(row, column)];
            for earlier in 0..column {
                rest = rest.checked_sub(i128::from(l[place(row, earlier)]) * i128::from(l[place(column, earlier)]))?;
            }
            let entry = if column < row {
                rest / i128::from(l[place(column, column)])
            } else {
                rest.checked_sub(reserve)?.checked_isqrt().filter(|pivot| (1..LARGEST_PIVOT).contains(pivot))?
            };
            l.push(entry.try_into().ok()?);
        }
    }
    Some(l)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn form(size: usize, numerators: impl IntoIterator<Item = BigInt>) -> Form {
        Form { size, numerators: numerators.into_iter().collect(), denominator: BigInt::one() }
    }

    #[test]
    fn definiteness_is_that_of_the_leading_minors() {
        for code in 0..7i64.pow(6) {
            let entries @ [a, b, c, d, e, f] = [0, 1, 2, 3, 4, 5].map(|digit| code / 7i64.pow(digit) % 7 - 2);
            let determinant = a * (c * f - e * e) - b * (b * f - e * d) + d * (b * e - c * d);
            let is_definite = a > 0 && a * c > b * b && determinant > 0;
            assert_eq!(form(3, entries.map(BigInt::from)).is_definite(), is_definite, "{entries:?}");
        }
    }

    #[test]
    fn the_scale_of_a_weight_does_not_matter_and_rounding_hides_no_failure() {
        let huge = BigInt::from(3).pow(400);
        assert!(form(2, [2.into(), huge.clone(), &huge * &huge]).is_definite());
        assert!(!form(2, [1.into(), huge.clone(), &huge * &huge]).is_definite());
        assert!(!form(2, [huge.clone(), -&huge, &huge - 1]).is_definite());
        assert!(!form(2, [1.into(), huge, 1.into()]).is_definite());
    }
}
