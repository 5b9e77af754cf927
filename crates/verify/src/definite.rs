//! Positive definiteness: of a small matrix, and of quadratic forms in a matrix B that may have very long entries.
//!
//! B is known to within some `miss` in each entry, which is mostly 0, and is replaced by B̂ = ⌊2ᵖB⌋. The entries of B̂
//! then miss those of the true 2ᵖB by less than k = 1 + ⌈2ᵖ · miss⌉. Each check subtracts from the diagonal a bound on the
//! spectral norm of what that can change, so the conclusion holds for the true B.

use num_bigint::{BigInt, BigUint};
use num_integer::Integer;
use num_rational::BigRational;
use num_traits::{One, Signed};

use crate::{Checked, Matrix, require, require_precision};

/// Requires BᵀQ + QB ≻ 0.
pub fn require_expanding(
    (b, miss): (&Matrix, &BigRational),
    form: &Matrix,
    precision: u32,
    preconditioner: &Matrix,
) -> Checked<()> {
    require(form.is_symmetric(), "the quadratic form is not symmetric")?;
    let (b, k) = rounded(b, miss, precision)?;
    let q = numerators(form);
    let size = b.shape().0;
    // As Q is symmetric, B̂ᵀQ is the transpose of QB̂.
    let qb = q.times(&b)?;
    let sum = qb.plus(&qb.transposed())?;
    // Each entry of the sum is off by less than 2nk · max|Q|.
    let error = 2 * size * k * q.largest_numerator();
    require_definite(&sum, &error, preconditioner)
}

/// Requires ‖RBu‖ < ‖Ru‖ for every u ≠ 0, that is Q − BᵀQB ≻ 0 with Q = RᵀR.
///
/// Then Ru ≠ 0, so ‖Ru‖ is a norm that B shrinks, and every eigenvalue of B is inside the unit circle.
pub fn require_contracting(
    (b, miss): (&Matrix, &BigRational),
    norm: &Matrix,
    precision: u32,
    preconditioner: &Matrix,
) -> Checked<()> {
    let (b, k) = rounded(b, miss, precision)?;
    let r = numerators(norm);
    let q = r.symmetric_t_times(&r)?;
    let size = b.shape().0;
    // B̂ carries the factor 2ᵖ, and comes in twice.
    let scaled_q = q.map(BigInt::one(), |x| x << (2 * precision));
    let rb = r.times(&b)?;
    let difference = scaled_q.minus(&rb.symmetric_t_times(&rb)?)?;
    // Each entry of B̂ᵀQB̂ is off by less than n²k · max|Q| · (2 max|B̂| + k).
    let error = size.pow(2) * &k * q.largest_numerator() * (2 * b.largest_numerator() + &k);
    require_definite(&difference, &error, preconditioner)
}

/// The matrix times its denominator. A positive factor does not change whether a form is definite.
fn numerators(matrix: &Matrix) -> Matrix {
    matrix.map(BigInt::one(), BigInt::clone)
}

/// ⌊2ᵖ · `matrix`⌋, and k.
fn rounded(matrix: &Matrix, miss: &BigRational, precision: u32) -> Checked<(Matrix, BigInt)> {
    require_precision(precision)?;
    let k = 1 + (miss.numer() << precision).div_ceil(miss.denom());
    Ok((matrix.map(BigInt::one(), |x| (x << precision).div_floor(&matrix.denominator)), k))
}

/// Requires that every symmetric matrix whose entries are within `error` of the integers `s` is positive definite.
///
/// By Gershgorin's theorem TᵀST ≻ 0 when its diagonal dominates; then the square T is invertible, and S ≻ 0.
fn require_definite(s: &Matrix, error: &BigInt, preconditioner: &Matrix) -> Checked<()> {
    require(s.is_symmetric() && preconditioner.shape() == s.shape(), "a witness has the wrong shape")?;
    let without_last = |bits: u64| {
        let unit = BigInt::one() << bits;
        // Dropping the bits takes up to unit − 1 off each entry.
        let error = (error + &unit - 1u8).div_ceil(&unit);
        // The errors form a matrix of spectral norm at most n · error, so S − n · error · I ≻ 0 covers them all.
        let shift = BigRational::from_integer(-(error * s.shape().0));
        let lowered = s.map(BigInt::one(), |x| x >> bits).shifted(&shift)?;
        let product = preconditioner.symmetric_t_times(&lowered.times(preconditioner)?)?;
        for (index, row) in product.rows.iter().enumerate() {
            let diagonal = &row[index];
            let off_diagonal = BigInt::from(row.iter().map(BigInt::magnitude).sum::<BigUint>()) - diagonal.abs();
            require(*diagonal > off_diagonal, "the quadratic form is not shown to be positive definite")?;
        }
        Ok(())
    };
    // The bits far below the error cost most of the work, and hardly ever decide.
    without_last(error.bits().saturating_sub(8)).or_else(|_| without_last(0))
}

/// Whether the symmetric matrix with this lower triangle is positive definite.
///
/// The pivots of Bareiss's elimination are the leading minors, which must all be positive (Sylvester).
pub fn has_positive_minors(mut rows: Vec<Vec<BigInt>>) -> bool {
    let mut last_pivot = BigInt::one();
    for done in 0..rows.len() {
        let pivot = rows[done][done].clone();
        if !pivot.is_positive() {
            return false;
        }
        for row in done + 1..rows.len() {
            for column in done + 1..=row {
                rows[row][column] =
                    (&pivot * &rows[row][column] - &rows[row][done] * &rows[column][done]) / &last_pivot;
            }
        }
        last_pivot = pivot;
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_singular_or_indefinite_matrix_is_not_definite() {
        // The determinant is 27 · (corner − 14).
        let with = |corner| [[6, 3, 9], [3, 6, 3], [9, 3, corner]];
        let decide = |rows: [[i32; 3]; 3]| has_positive_minors(rows.map(|row| row.map(BigInt::from).to_vec()).to_vec());
        assert_eq!([13, 14, 15].map(|corner| decide(with(corner))), [false, false, true]);
    }
}
