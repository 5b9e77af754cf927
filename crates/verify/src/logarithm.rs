//! Enclosures of the natural logarithm.

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{One, Signed, Zero};

/// Bounds on ln(`ratio`) for a positive ratio, about 2^−`precision` apart. They are exact at 1.
pub fn enclose(ratio: &BigRational, precision: u32) -> [BigRational; 2] {
    // ratio = 2ᵏ · above/below, with the last factor between 1/2 and 2.
    let (above_bits, below_bits) = (ratio.numer().bits(), ratio.denom().bits());
    let (above, below) = (ratio.numer() << below_bits, ratio.denom() << above_bits);
    let k = BigInt::from(above_bits) - below_bits;
    let (rest, rest_error) = artanh(&above - &below, above + below, precision);
    let (two, two_error) = artanh(1.into(), 3.into(), precision);
    let (middle, error) = (rest + &k * two, rest_error + k.abs() * two_error);
    // ln x = 2 artanh((x − 1)/(x + 1)).
    [&middle - &error, middle + error].map(|bound| BigRational::new(2 * bound, BigInt::one() << precision))
}

/// 2ᵖ artanh(y) for y = `above`/`below` with |y| ≤ 1/3, and a bound on the error.
fn artanh(above: BigInt, below: BigInt, precision: u32) -> (BigInt, u32) {
    // A truncated power of y is off by less than 9/8, a term by less than 3, and the tail is below 2.
    let mut error = if above.is_zero() { 0 } else { 2 };
    let (mut sum, mut power, mut odd) = (BigInt::zero(), (&above << precision) / &below, 1u32);
    while !power.is_zero() {
        sum += &power / odd;
        (power, odd, error) = (power * &above * &above / (&below * &below), odd + 2, error + 3);
    }
    (sum, error)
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
                let ([low, high], truth) = (enclose(&ratio, precision), &unit * (&digits * sign));
                assert!(low < truth && truth < high);
                assert!((high - low) * (BigInt::one() << precision) < BigRational::from_integer(2_500.into()));
            }
        }
    }
}
