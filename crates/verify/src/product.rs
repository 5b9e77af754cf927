//! Inner products of long integers, by long multiplication on machine words.

use std::ops::Range;

use num_bigint::BigInt;
use num_traits::{Signed, Zero};

/// Entries are cut into digits of this many bits.
const DIGIT_BITS: usize = 56;
/// A product of two digits is below 2¹¹², so a sum of this many fits an `i128`.
const MOST_TERMS: usize = 1 << 14;

/// A row or a column, cut into digits.
pub struct Digits {
    /// The lowest digit of each entry, then the next digit of each, and so on. A digit has its entry's sign.
    places: Vec<Vec<i64>>,
    /// The entries outside this are zero, as half of those of a triangular matrix are.
    span: Range<usize>,
}

impl Digits {
    pub fn of(entries: &[&BigInt]) -> Self {
        let mut places = Vec::new();
        for (at, entry) in entries.iter().enumerate() {
            let (mut words, mut pending, mut pending_bits) = (entry.iter_u64_digits(), 0u128, 0);
            for place in 0..(entry.bits() as usize).div_ceil(DIGIT_BITS) {
                if pending_bits < DIGIT_BITS {
                    pending |= u128::from(words.next().unwrap_or(0)) << pending_bits;
                    pending_bits += 64;
                }
                if place == places.len() {
                    places.push(vec![0; entries.len()]);
                }
                let digit = (pending % (1 << DIGIT_BITS)) as i64;
                places[place][at] = if entry.is_negative() { -digit } else { digit };
                pending >>= DIGIT_BITS;
                pending_bits -= DIGIT_BITS;
            }
        }
        let start = entries.iter().position(|entry| !entry.is_zero()).unwrap_or(0);
        let end = entries.iter().rposition(|entry| !entry.is_zero()).map_or(0, |last| last + 1);
        Self { places, span: start..end }
    }

    /// The inner product with as many `other` entries.
    pub fn dot(&self, other: &Self) -> BigInt {
        let shared = self.span.start.max(other.span.start)..self.span.end.min(other.span.end);
        let mut sum_by_place = vec![0i128; self.places.len() + other.places.len()];
        for start in shared.clone().step_by(MOST_TERMS) {
            let part = start..shared.end.min(start + MOST_TERMS);
            for (left_place, left) in self.places.iter().enumerate() {
                for (right_place, right) in other.places.iter().enumerate() {
                    let pairs = left[part.clone()].iter().zip(&right[part.clone()]);
                    // This sum has at most `MOST_TERMS` terms, so it cannot wrap. The others are checked.
                    let sum = pairs.map(|(&x, &y)| i128::from(x) * i128::from(y)).fold(0, i128::wrapping_add);
                    sum_by_place[left_place + right_place] += sum.rem_euclid(1 << DIGIT_BITS);
                    sum_by_place[left_place + right_place + 1] += sum >> DIGIT_BITS;
                }
            }
        }
        // Horner's rule, in a machine word if the result fits one.
        let sums = || sum_by_place.iter().rev().copied();
        let short = sums().try_fold(0i128, |value, sum| value.checked_mul(1 << DIGIT_BITS)?.checked_add(sum));
        short.map_or_else(|| sums().fold(BigInt::zero(), |value, sum| (value << DIGIT_BITS) + sum), BigInt::from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn products_of_digits_are_those_of_the_integers() {
        let of = |entries: &[BigInt]| Digits::of(&Vec::from_iter(entries));
        let largest = |bits: usize| (BigInt::from(1) << bits) - 1;
        let mixed = |step: usize| -> Vec<BigInt> {
            (0..40).map(|at: usize| BigInt::from(-3).pow((at * step % 301) as u32) * (at / 5 % 7)).collect()
        };
        let mut cases = vec![(mixed(7), mixed(13)), (mixed(1), mixed(0)), (mixed(3), vec![BigInt::zero(); 40])];
        for bits in [55, 56, 57, 64, 112, 113] {
            cases.push((vec![largest(bits); 2 * MOST_TERMS + 3], vec![-largest(bits); 2 * MOST_TERMS + 3]));
        }
        for (left, right) in cases {
            assert_eq!(of(&left).dot(&of(&right)), left.iter().zip(&right).map(|(x, y)| x * y).sum());
        }
    }
}
