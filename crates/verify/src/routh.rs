//! The two checks on a polynomial witness: where its roots lie, and that it is minimal.

use num_bigint::BigInt;
use num_integer::Integer;
use num_rational::BigRational;
use num_traits::{One, Signed, Zero};

/// Whether every root has a real part above `line`. The coefficients run from the highest power, which is not zero.
pub fn roots_are_right_of(coefficients: &[BigInt], line: &BigRational) -> bool {
    // With line = a/c, q(t) = cⁿ p((a − t)/c) must have all its roots in the open left half-plane.
    let (mut q, mut scale) = (Vec::<BigInt>::new(), BigInt::one());
    for coefficient in coefficients {
        let mut next: Vec<BigInt> = q.iter().map(|x| -x).chain([coefficient * &scale]).collect();
        next[1..].iter_mut().zip(&q).for_each(|(sum, x)| *sum += x * line.numer());
        (q, scale) = (next, scale * line.denom());
    }
    // Routh's table, kept in integers: the first entry of row k is the k-th Hurwitz determinant.
    let row = |skip| q.iter().skip(skip).step_by(2).map(|x| x * q[0].signum()).collect::<Vec<_>>();
    let (mut upper, mut lower, mut divisors) = (row(0), row(1), (BigInt::one(), BigInt::one()));
    while let Some(first) = lower.first().cloned() {
        if !first.is_positive() {
            return false;
        }
        let entry =
            |at: usize| (&first * &upper[at] - &upper[0] * lower.get(at).cloned().unwrap_or_default()) / &divisors.0;
        let next = (1..upper.len()).map(entry).collect();
        (upper, lower, divisors) = (lower, next, (divisors.1, first));
    }
    true
}

/// Whether `vectors` are independent modulo one of two Mersenne primes, and hence over the rationals.
pub fn are_independent(vectors: &[Vec<BigInt>]) -> bool {
    [61u32, 127].into_iter().any(|bits| {
        let prime = (BigInt::one() << bits) - 1;
        let mut rest: Vec<Vec<BigInt>> =
            vectors.iter().map(|row| row.iter().map(|x| x.mod_floor(&prime)).collect()).collect();
        while let Some(pivot) = rest.pop() {
            let Some(column) = pivot.iter().position(|x| !x.is_zero()) else { return false };
            for row in &mut rest {
                let factor = row[column].clone();
                row.iter_mut()
                    .zip(&pivot)
                    .for_each(|(x, y)| *x = (&*x * &pivot[column] - y * &factor).mod_floor(&prime));
            }
        }
        true
    })
}
