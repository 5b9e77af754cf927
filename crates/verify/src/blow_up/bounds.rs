//! Arithmetic that rounds to the safe side. A *fixed* number is an integer that counts units of 2^−`PLACES`.

use num_bigint::BigInt;
use num_integer::Integer;
use num_rational::BigRational;
use num_traits::{One, Zero};

use crate::{Checked, Matrix};

pub const PLACES: u32 = 48;
/// The degree of the polynomials in h.
pub const DEGREE: usize = 5;

/// Over 240, row j takes a polynomial's values at six evenly spaced points to its Bernstein coefficient j.
const TO_BERNSTEIN: [[i32; DEGREE + 1]; DEGREE + 1] = [
    [240, 0, 0, 0, 0, 0],
    [-308, 1200, -1200, 800, -300, 48],
    [269, -1450, 2950, -2300, 925, -154],
    [-154, 925, -2300, 2950, -1450, 269],
    [48, -300, 800, -1200, 1200, -308],
    [0, 0, 0, 0, 0, 240],
];

/// The Bernstein coefficient `index` of the polynomial with these `values`. Between the first point and the last, the
/// polynomial is a weighted mean of its coefficients.
pub fn bernstein<'a>(index: usize, values: impl Iterator<Item = &'a Matrix>) -> Checked<Matrix> {
    let weights = TO_BERNSTEIN[index].map(|weight| BigRational::new_raw(weight.into(), 240.into()));
    let mut terms = values.zip(&weights).map(|(value, weight)| value.scaled(weight));
    let first = terms.next().ok_or("a polynomial has no values")?;
    terms.try_fold(first, |sum, term| sum.plus(&term))
}

/// The fixed number 1.
pub fn one() -> BigInt {
    BigInt::one() << PLACES
}

/// `above`/`below` as a fixed number, rounded down.
pub fn down(above: &BigInt, below: &BigInt) -> BigInt {
    (above << PLACES).div_floor(below)
}

/// `above`/`below` as a fixed number, rounded up.
pub fn up(above: &BigInt, below: &BigInt) -> BigInt {
    (above << PLACES).div_ceil(below)
}

/// At least the product of two fixed numbers.
pub fn product_up(left: &BigInt, right: &BigInt) -> BigInt {
    ((left * right) >> PLACES) + 1
}

/// At least the square root of a fixed number that is not negative.
pub fn root_up(value: &BigInt) -> BigInt {
    (value << PLACES).sqrt() + 1
}

/// A symmetric matrix of fixed numbers whose quadratic form is nowhere above that of the symmetric `form`.
///
/// Rounding changes each entry by less than a unit, and so the spectral norm by less than n units.
pub fn form_down(form: &Matrix) -> Vec<Vec<BigInt>> {
    let mut rows = form.map(BigInt::one(), |entry| down(entry, &form.denominator)).rows;
    let size = rows.len();
    for (index, row) in rows.iter_mut().enumerate() {
        row[index] -= size;
    }
    rows
}

/// The greatest of some fixed numbers, or 0.
pub fn greatest(values: impl Iterator<Item = BigInt>) -> BigInt {
    values.fold(BigInt::zero(), BigInt::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_bernstein_polynomial_has_one_coefficient() {
        for (power, binomial) in [1, 5, 10, 10, 5, 1].into_iter().enumerate() {
            let at = |point: i32| binomial * point.pow(power as u32) * (5 - point).pow(5 - power as u32);
            let values =
                [0, 1, 2, 3, 4, 5].map(|point| Matrix::new(vec![vec![at(point).into()]], 3125.into()).unwrap());
            for index in 0..=DEGREE {
                let coefficient = bernstein(index, values.iter()).unwrap().entry(0, 0);
                assert_eq!(coefficient, BigInt::from(index == power).into());
            }
        }
    }
}
