//! Exact numbers as strings.

use std::fmt;

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{One, Pow, Signed, Zero};
use serde::{Deserialize, Serialize};

const MOST_DIGITS: usize = 200_000;
/// A statement shows a fraction in full if its numerator and denominator have no more bits than this between them.
const MOST_BITS_IN_FULL: u64 = 80;
const DIGITS_SHOWN: usize = 7;
const DIGITS_OF_A_CHANCE: usize = 4;

/// An exact number, written `"-3"` or `"99/100"`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Fraction(pub BigRational);

impl Fraction {
    pub(crate) fn zero() -> Self {
        Self(BigRational::zero())
    }

    pub(crate) fn one() -> Self {
        Self(BigRational::one())
    }
}

/// Reads decimal digits after an optional minus sign, and nothing else.
pub fn integer(text: &str) -> Result<BigInt, String> {
    let refusal = || format!("\"{text:.40}\" is not an integer of at most {MOST_DIGITS} digits");
    let digits = text.strip_prefix('-').unwrap_or(text);
    if digits.len() > MOST_DIGITS || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(refusal());
    }
    text.parse().map_err(|_| refusal())
}

/// Reads a positive integer.
pub fn denominator(text: &str) -> Result<BigInt, String> {
    let value = integer(text)?;
    if value.is_positive() { Ok(value) } else { Err(format!("the denominator {text:.40} is not positive")) }
}

impl TryFrom<String> for Fraction {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (above, below) = text.split_once('/').unwrap_or((&text, "1"));
        Ok(Self(BigRational::new(integer(above)?, denominator(below)?)))
    }
}

impl From<Fraction> for String {
    fn from(fraction: Fraction) -> Self {
        fraction.0.to_string()
    }
}

impl Fraction {
    fn is_short(&self) -> bool {
        self.0.numer().bits() + self.0.denom().bits() <= MOST_BITS_IN_FULL
    }

    /// For statements about a chance: a short fraction in full, a long one as a percentage.
    pub(crate) fn as_chance(&self) -> String {
        if self.is_short() {
            return self.to_string();
        }
        let (digits, power) = leading_digits(&(&self.0 * BigInt::from(100)), DIGITS_OF_A_CHANCE);
        let digits = if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { &digits };
        format!("about {digits}{power}%")
    }
}

/// The first `count` digits of a `value` other than 0 as a decimal, and its power of ten if it is too large or small for that.
fn leading_digits(value: &BigRational, count: usize) -> (String, String) {
    // A decimal digit holds more than 3 bits, so these places leave more digits than are shown.
    let places = value.denom().bits() / 3 + 8;
    let digits = (value.numer().abs() * BigInt::from(10).pow(places) / value.denom()).to_string();
    let exponent = digits.len() as i64 - 1 - places as i64;
    let sign = if value.is_negative() { "-" } else { "" };
    let with_point_after = |whole: usize| format!("{sign}{}.{}", &digits[..whole], &digits[whole..count]);
    if (-6..0).contains(&exponent) {
        (format!("{sign}0.{}{}", "0".repeat((-exponent - 1) as usize), &digits[..count]), String::new())
    } else if (0..count as i64 - 1).contains(&exponent) {
        (with_point_after(exponent as usize + 1), String::new())
    } else {
        (with_point_after(1), format!(" × 10^{exponent}"))
    }
}

/// For statements: a short fraction in full, a long one by its leading digits.
impl fmt::Display for Fraction {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_short() {
            return write!(out, "{}", self.0);
        }
        let (digits, power) = leading_digits(&self.0, DIGITS_SHOWN);
        write!(out, "{digits}…{power}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_fraction_reads_as_a_decimal() {
        let power = |above: i32, below: i32, exponent: u32| {
            Fraction(Pow::pow(BigRational::new(above.into(), below.into()), exponent))
        };
        assert_eq!(power(99, 100, 100).to_string(), "0.3660323…");
        assert_eq!(power(99, 100, 100).as_chance(), "about 36.6%");
        assert_eq!(power(99, 100, 1_000).as_chance(), "about 0.004317%");
        assert_eq!(power(99, 100, 1).as_chance(), "99/100");
        assert_eq!(power(-11, 10, 51).to_string(), "-129.1299…");
        assert_eq!(power(1, 2, 100).to_string(), "7.888609… × 10^-31");
        assert_eq!(power(2, 1, 100).to_string(), "1.267650… × 10^30");
    }
}
