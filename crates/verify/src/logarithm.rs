//! Enclosures of the natural logarithm.

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{One, Signed, Zero};

/// An interval that holds a real number.
pub struct Enclosure {
    pub low: BigRational,
    pub high: BigRational,
}

/// An integer that is within `error` of a real number.
struct Approximation {
    value: BigInt,
    error: u32,
}

/// Bounds on ln(`ratio`) for a positive ratio, about 2^−`precision` apart. They are exact at 1.
pub fn enclose(ratio: &BigRational, precision: u32) -> Enclosure {
    // ratio = 2ᵏ · above/below, with the last factor between 1/2 and 2.
    let above_bits = ratio.numer().bits();
    let below_bits = ratio.denom().bits();
    let k = BigInt::from(above_bits) - below_bits;
    let above = ratio.numer() << below_bits;
    let below = ratio.denom() << above_bits;

    // ln x = 2 artanh((x − 1)/(x + 1)), and ln ratio = ln(above/below) + k ln 2.
    let half_ln_rest = artanh(&above - &below, above + below, precision);
    let half_ln_two = artanh(BigInt::from(1), BigInt::from(3), precision);
    let middle = half_ln_rest.value + &k * half_ln_two.value;
    let error = half_ln_rest.error + k.abs() * half_ln_two.error;
    let logarithm = |scaled_half: BigInt| BigRational::new(2 * scaled_half, BigInt::one() << precision);
    Enclosure { low: logarithm(&middle - &error), high: logarithm(middle + error) }
}

/// 2ᵖ artanh(y) for y = `above`/`below` with |y| ≤ 1/3, from the series y + y³/3 + y⁵/5 + …
fn artanh(above: BigInt, below: BigInt, precision: u32) -> Approximation {
    // A truncated power of y is off by less than 9/8, a term by less than 3, and the tail is below 2.
    const TERM_ERROR: u32 = 3;
    const TAIL_ERROR: u32 = 2;
    let mut error = if above.is_zero() { 0 } else { TAIL_ERROR };
    let mut sum = BigInt::zero();
    let mut power = (&above << precision) / &below;
    let mut exponent = 1u32;
    while !power.is_zero() {
        sum += &power / exponent;
        error += TERM_ERROR;
        power = power * &above * &above / (&below * &below);
        exponent += 2;
    }
    Approximation { value: sum, error }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn enclosures_hold_the_known_digits_of_ln_10() {
        let digits: BigInt = "2302585092994045684017991454684364207601".parse().unwrap();
        let unit = BigRational::new(1.into(), BigInt::from(10).pow(39));
        for (ratio, sign) in [(BigRational::from_integer(10.into()), 1), (BigRational::new(1.into(), 10.into()), -1)] {
            for precision in [0, 1, 7, 40, 110] {
                let Enclosure { low, high } = enclose(&ratio, precision);
                let truth = &unit * (&digits * sign);
                assert!(low < truth && truth < high);
                assert!((high - low) * (BigInt::one() << precision) < BigRational::from_integer(2_500.into()));
            }
        }
    }
}
