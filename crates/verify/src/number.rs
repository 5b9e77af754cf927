//! Exact numbers as strings.

use std::fmt;

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Pow, Signed, Zero};
use serde::{Deserialize, Serialize};

const MOST_DIGITS: usize = 200_000;

/// An exact number, written `"-3"` or `"99/100"`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Fraction(pub BigRational);

pub fn integer(text: &str) -> Result<BigInt, String> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let is_plain = digits.len() <= MOST_DIGITS && digits.bytes().all(|byte| byte.is_ascii_digit());
    let parsed = is_plain.then(|| text.parse().ok()).flatten();
    parsed.ok_or_else(|| format!("\"{text:.40}\" is not an integer of at most {MOST_DIGITS} digits"))
}

pub fn denominator(text: &str) -> Result<BigInt, String> {
    Some(integer(text)?)
        .filter(BigInt::is_positive)
        .ok_or_else(|| format!("the denominator {text:.40} is not positive"))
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
        let (above, below) = (self.0.numer().abs(), self.0.denom());
        if above.bits() + below.bits() <= 80 || above.is_zero() {
            return write!(out, "{}", self.0);
        }
        let places = below.bits() / 3 + 8;
        let digits = (above * BigInt::from(10).pow(places) / below).to_string();
        let (sign, exponent) = (if self.0.is_negative() { "-" } else { "" }, digits.len() as i64 - 1 - places as i64);
        let power = if exponent == 0 { String::new() } else { format!("e{exponent}") };
        write!(out, "{sign}{}.{}…{power}", &digits[..1], &digits[1..7])
    }
}
