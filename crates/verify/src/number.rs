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

/// For statements: a short fraction in full, a long one by its leading digits.
impl fmt::Display for Fraction {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let above = self.0.numer().abs();
        let below = self.0.denom();
        if above.bits() + below.bits() <= MOST_BITS_IN_FULL || above.is_zero() {
            return write!(out, "{}", self.0);
        }
        // A decimal digit holds more than 3 bits, so these places leave more digits than are shown.
        let places = below.bits() / 3 + 8;
        let digits = (above * BigInt::from(10).pow(places) / below).to_string();
        let sign = if self.0.is_negative() { "-" } else { "" };
        let exponent = digits.len() as i64 - 1 - places as i64;
        let power = if exponent == 0 { String::new() } else { format!("e{exponent}") };
        write!(out, "{sign}{}.{}…{power}", &digits[..1], &digits[1..DIGITS_SHOWN])
    }
}
