//! Products of integer matrices.
//!
//! Entries are cut into signed digits, so that the inner loop multiplies machine words and allocates nothing.

use dashu_base::{BitTest, Sign, UnsignedAbs};

use crate::{ExactMatrix, IBig};

/// Two digits multiply to 104 bits, which leaves room for 2²³ terms in an `i128`.
const DIGIT_BITS: usize = 52;
/// Cutting pays only when each entry is used often and one factor is short.
const FEWEST_USES: usize = 8;
const MOST_SHORT_DIGITS: usize = 16;

/// The inner product of each row of `left` with each row of `right`, on their numerators.
pub fn row_products(left: &ExactMatrix, right: &ExactMatrix) -> Vec<IBig> {
    let digits =
        |matrix: &ExactMatrix| matrix.numerators.iter().map(BitTest::bit_len).max().unwrap_or(0) / DIGIT_BITS + 1;
    let inner = left.columns;
    let left_digits = digits(left);
    let right_digits = digits(right);
    let pairs = (0..left.rows).flat_map(|i| (0..right.rows).map(move |j| (i, j)));
    let shorter = left_digits.min(right_digits);
    if left.rows.min(right.rows).min(inner) < FEWEST_USES || shorter > MOST_SHORT_DIGITS || inner * shorter >= 1 << 23 {
        return pairs
            .map(|(i, j)| left.numerators(i).iter().zip(right.numerators(j)).map(|(x, y)| x * y).sum())
            .collect();
    }
    let left = cut(left, left_digits);
    let right = cut(right, right_digits);
    let mut sums = vec![0i128; left_digits + right_digits - 1];
    let entry = |(i, j): (usize, usize)| {
        sums.fill(0);
        for (p, xs) in left[i].chunks(inner).enumerate() {
            for (q, ys) in right[j].chunks(inner).enumerate() {
                sums[p + q] += xs.iter().zip(ys).map(|(&x, &y)| i128::from(x) * i128::from(y)).sum::<i128>();
            }
        }
        sums.iter().rev().fold(IBig::ZERO, |value, &sum| (value << DIGIT_BITS) + sum)
    };
    pairs.map(entry).collect()
}

/// Each row as its lowest digits, then its next digits, and so on.
fn cut(matrix: &ExactMatrix, digits: usize) -> Vec<Vec<i64>> {
    let cut_row = |row| {
        let mut planes = vec![0; digits * matrix.columns];
        for (column, entry) in matrix.numerators(row).iter().enumerate() {
            let sign = if entry.sign() == Sign::Negative { -1 } else { 1 };
            for (place, digit) in entry.unsigned_abs().to_chunks(DIGIT_BITS).iter().enumerate() {
                planes[place * matrix.columns + column] = sign * i64::try_from(digit).expect("a digit has 52 bits");
            }
        }
        planes
    };
    (0..matrix.rows).map(cut_row).collect()
}
