//! Positive definiteness of quadratic forms in a matrix B that may have very long entries.
//!
//! B is replaced by B̂ = ⌊2ᵖB⌋, whose entries miss those of 2ᵖB by less than 1. Each check subtracts from the
//! diagonal a bound on the spectral norm of what that can change, so the conclusion holds for B itself.

use num_bigint::BigInt;
use num_integer::Integer;
use num_rational::BigRational;
use num_traits::{One, Signed};

use crate::{Checked, Matrix, require};

const MOST_PRECISION: u32 = 8_192;

/// Requires BᵀQ + QB ≻ 0.
pub fn require_expanding(b: &Matrix, form: &Matrix, precision: u32, preconditioner: &Matrix) -> Checked<()> {
    require(*form == form.transposed(), "the quadratic form is not symmetric")?;
    let (b, q) = (rounded(b, precision)?, integers(form));
    let half = q.times(&b)?;
    // Each entry of the sum is off by less than 2n · max|Q|.
    let error = 2 * b.shape().0 * q.largest();
    require_definite(&half.plus(&half.transposed())?, error, preconditioner)
}

/// Requires ‖RBu‖ < ‖Ru‖ for every u ≠ 0, that is Q − BᵀQB ≻ 0 with Q = RᵀR.
pub fn require_contracting(b: &Matrix, norm: &Matrix, precision: u32, preconditioner: &Matrix) -> Checked<()> {
    let (b, r) = (rounded(b, precision)?, integers(norm));
    let q = r.t_times(&r)?;
    let difference = q.map(BigInt::one(), |x| x << (2 * precision)).minus(&b.t_times(&q.times(&b)?)?)?;
    // Each entry of B̂ᵀQB̂ is off by less than n² · max|Q| · (2 max|B̂| + 1).
    let error = b.shape().0.pow(2) * q.largest() * (2 * b.largest() + 1);
    require_definite(&difference, error, preconditioner)
}

fn integers(matrix: &Matrix) -> Matrix {
    matrix.map(BigInt::one(), BigInt::clone)
}

fn rounded(matrix: &Matrix, precision: u32) -> Checked<Matrix> {
    require(precision <= MOST_PRECISION, "the precision is above 8,192 bits")?;
    Ok(matrix.map(BigInt::one(), |x| (x << precision).div_floor(&matrix.denominator)))
}

/// Requires that every symmetric matrix whose entries are within `error` of those of `s` is positive definite.
///
/// By Gershgorin's theorem TᵀST ≻ 0 when its diagonal dominates; then the square T is invertible, and S ≻ 0.
fn require_definite(s: &Matrix, error: BigInt, preconditioner: &Matrix) -> Checked<()> {
    require(*s == s.transposed() && preconditioner.shape() == s.shape(), "a witness has the wrong shape")?;
    let lowered = s.shifted(&BigRational::from_integer(-(error * s.shape().0)))?;
    let product = preconditioner.t_times(&lowered.times(preconditioner)?)?;
    let dominates = |(at, row): (usize, &Vec<BigInt>)| 2 * &row[at] > row.iter().map(BigInt::abs).sum();
    require(product.rows.iter().enumerate().all(dominates), "the quadratic form is not shown to be positive definite")
}
