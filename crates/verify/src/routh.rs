//! The two checks on a polynomial witness: where its roots lie, and that it is minimal.

use num_bigint::BigInt;
use num_integer::Integer;
use num_rational::BigRational;
use num_traits::{One, Signed, Zero};

/// The numbers 2ᵏ − 1 with these k are prime.
const MERSENNE_EXPONENTS: [u32; 2] = [61, 127];

/// Whether every root has a real part above `line`. The coefficients run from the highest power, which is not zero.
pub fn roots_are_right_of(coefficients: &[BigInt], line: &BigRational) -> bool {
    is_hurwitz(&reflected(coefficients, line))
}

/// q(t) = cⁿ p((a − t)/c), where `line` = a/c. A root of p is right of the line just when that of q is left of 0.
fn reflected(p: &[BigInt], line: &BigRational) -> Vec<BigInt> {
    let mut q: Vec<BigInt> = Vec::new();
    let mut power_of_c = BigInt::one();
    // Horner's rule: q ← q · (a − t) + coefficient · cᵏ.
    for coefficient in p {
        let mut next: Vec<BigInt> = q.iter().map(|x| -x).collect();
        next.push(coefficient * &power_of_c);
        for (index, x) in q.iter().enumerate() {
            next[index + 1] += x * line.numer();
        }
        q = next;
        power_of_c *= line.denom();
    }
    q
}

/// Whether every root has a negative real part. By the Routh-Hurwitz criterion that is so just when, with a positive
/// leading coefficient, every Hurwitz determinant is positive.
fn is_hurwitz(q: &[BigInt]) -> bool {
    // Routh's table, kept in integers: the first entry of row k is the k-th Hurwitz determinant.
    let every_other_from = |first: usize| q.iter().skip(first).step_by(2).map(|x| x * q[0].signum()).collect();
    let mut upper: Vec<BigInt> = every_other_from(0);
    let mut lower: Vec<BigInt> = every_other_from(1);
    // As in Bareiss's elimination, each new row divides exactly by the determinant of three rows before.
    let mut divisor = BigInt::one();
    let mut next_divisor = BigInt::one();
    while let Some(determinant) = lower.first().cloned() {
        if !determinant.is_positive() {
            return false;
        }
        let mut next = Vec::new();
        for column in 1..upper.len() {
            let below = lower.get(column).cloned().unwrap_or_else(BigInt::zero);
            next.push((&determinant * &upper[column] - &upper[0] * below) / &divisor);
        }
        upper = lower;
        lower = next;
        divisor = next_divisor;
        next_divisor = determinant;
    }
    true
}

/// Whether `vectors` are independent modulo one of two primes. A minor that is not 0 modulo a prime is not 0, so they
/// are then independent over the rationals.
pub fn are_independent(vectors: &[Vec<BigInt>]) -> bool {
    MERSENNE_EXPONENTS.into_iter().any(|exponent| are_independent_modulo(vectors, &((BigInt::one() << exponent) - 1)))
}

/// Gaussian elimination: the vectors are independent if no row becomes zero.
fn are_independent_modulo(vectors: &[Vec<BigInt>], prime: &BigInt) -> bool {
    let mut rows: Vec<Vec<BigInt>> =
        vectors.iter().map(|row| row.iter().map(|x| x.mod_floor(prime)).collect()).collect();
    while let Some(pivot_row) = rows.pop() {
        let Some(column) = pivot_row.iter().position(|x| !x.is_zero()) else { return false };
        for row in &mut rows {
            let factor = row[column].clone();
            for (x, y) in row.iter_mut().zip(&pivot_row) {
                *x = (&*x * &pivot_row[column] - y * &factor).mod_floor(prime);
            }
        }
    }
    true
}
