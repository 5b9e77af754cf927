//! Positive definiteness of a small matrix, by Sylvester's criterion.

use num_bigint::BigInt;
use num_traits::One;

use crate::definite::has_positive_minors;
use crate::{Checked, Matrix, require};

/// The entries are rounded to this many leading bits, which bounds the work.
const BITS_KEPT: u64 = 160;
const MOST_ROWS: usize = 128;

/// Requires that `form` is symmetric and positive definite.
pub fn require_positive(form: &Matrix, otherwise: &str) -> Checked<()> {
    require(*form == form.transposed(), "a quadratic form is not symmetric")?;
    let size = form.shape().0;
    require(size <= MOST_ROWS, "a quadratic form is too large")?;

    // Rounding changes each entry by less than 1, and so each eigenvalue by less than the size.
    let dropped = form.largest_numerator().bits().saturating_sub(BITS_KEPT);
    let mut rows = form.map(BigInt::one(), |x| x >> dropped).rows;
    if dropped > 0 {
        (0..size).for_each(|at| rows[at][at] -= size);
    }

    require(has_positive_minors(rows), otherwise)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_positive(rows: [[i64; 3]; 3], shift: u32, corner: i64) -> bool {
        let mut rows: Vec<Vec<BigInt>> = rows.map(|row| row.map(|x| BigInt::from(x) << shift).to_vec()).to_vec();
        rows[2][2] += corner;
        require_positive(&Matrix::new(rows, BigInt::one()).unwrap(), "").is_ok()
    }

    #[test]
    fn the_edge_is_not_positive_however_it_is_rounded() {
        let singular = [[2, -1, -1], [-1, 2, -1], [-1, -1, 2]];
        assert!(is_positive(singular, 0, 1) && is_positive(singular, 100, 1));
        for shift in [0, 100, 500] {
            assert!(!is_positive(singular, shift, 0) && !is_positive(singular, shift, -1));
            assert!(is_positive([[2, -1, 0], [-1, 2, -1], [0, -1, 2]], shift, 0));
            assert!(!is_positive([[1, 2, 2], [2, 1, 2], [2, 2, 1]], shift, 0), "its determinant is positive");
            assert!(!is_positive([[1, 9, 0], [0, 1, 0], [0, 0, 1]], shift, 0), "its lower half is the identity's");
        }
    }
}
