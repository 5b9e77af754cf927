//! Numbers from the text that was typed. A decimal never passes through a double on its way to a fraction.

use crate::{IBig, Number, Rational, UBig};

const MOST_CHARACTERS: usize = 20_000;
const LARGEST_EXPONENT: i64 = 400;

/// Why a text is not a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NumberError {
    /// Neither a decimal nor a fraction. `nan` and `inf` are among these.
    #[error("is not a finite number")]
    Malformed,
    /// A fraction over zero.
    #[error("divides by zero")]
    ZeroDenominator,
    /// Too large, too small or too long.
    #[error("is out of range (sizes from 1e-400 to 1e308, in at most 20,000 characters)")]
    OutOfRange,
}

#[inline]
pub fn double(text: &str) -> Result<f64, NumberError> {
    match fast_float2::parse::<f64, _>(text) {
        Ok(value) if value.is_finite() && (value != 0.0 || text.len() < 6) => Ok(value),
        // A number too small for a double stays apart from zero.
        _ => rational(text).map(|exact| match exact.to_double() {
            0.0 if !exact.is_zero() => f64::from_bits(1) * if exact < Rational::ZERO { -1.0 } else { 1.0 },
            value => value,
        }),
    }
}

pub fn rational(text: &str) -> Result<Rational, NumberError> {
    if text.len() > MOST_CHARACTERS {
        return Err(NumberError::OutOfRange);
    }
    if let Ok(whole) = text.parse::<i64>() {
        return Ok(whole.into());
    }
    let value = match text.split_once('/') {
        None => decimal(text)?,
        Some((above, below)) => {
            let above = decimal(above)?;
            let below = decimal(below)?;
            if below.is_zero() {
                return Err(NumberError::ZeroDenominator);
            }
            above / below
        }
    };
    if value.to_f64_fast().is_finite() { Ok(value) } else { Err(NumberError::OutOfRange) }
}

fn decimal(text: &str) -> Result<Rational, NumberError> {
    let (negative, text) = split_sign(text.trim());
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole, fraction].concat();
    let (exponent_negative, exponent) = split_sign(exponent);
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    if !is_digits(&digits) || !is_digits(exponent) {
        return Err(NumberError::Malformed);
    }
    let exponent =
        exponent.parse::<i64>().ok().filter(|&size| size <= LARGEST_EXPONENT).ok_or(NumberError::OutOfRange)?;
    let power = if exponent_negative { -exponent } else { exponent } - fraction.len() as i64;
    let digits: IBig = digits.parse().map_err(|_| NumberError::Malformed)?;
    let digits = if negative { -digits } else { digits };
    let scale = UBig::from(10u8).pow(power.unsigned_abs() as usize);
    Ok(if power < 0 { Rational::from_parts(digits, scale) } else { (digits * scale).into() })
}

fn split_sign(text: &str) -> (bool, &str) {
    match text.strip_prefix(['-', '−']) {
        Some(rest) => (true, rest),
        None => (false, text.strip_prefix('+').unwrap_or(text)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ratio;

    #[test]
    fn numbers_are_exact_as_typed() {
        for (text, value) in [
            ("0.99", ratio(99, 100)),
            ("6/7", ratio(6, 7)),
            ("-1.5e-3", ratio(-3, 2000)),
            ("+.5", ratio(1, 2)),
            ("2E2", ratio(200, 1)),
            ("1 / 0.3", ratio(10, 3)),
            ("−2", ratio(-2, 1)),
        ] {
            assert_eq!(rational(text), Ok(value.clone()), "{text}");
            assert_eq!(double(text), Ok(value.to_double()), "{text}");
        }
    }

    #[test]
    fn both_kinds_refuse_the_same_texts() {
        for (text, error) in [
            ("1e999999999", NumberError::OutOfRange),
            ("1e99999999999999999999999", NumberError::OutOfRange),
            ("2e308", NumberError::OutOfRange),
            ("1/0", NumberError::ZeroDenominator),
            ("nan", NumberError::Malformed),
            ("inf", NumberError::Malformed),
            ("", NumberError::Malformed),
            ("1/2/3", NumberError::Malformed),
            ("--1", NumberError::Malformed),
        ] {
            assert_eq!(rational(text), Err(error), "{text}");
            assert_eq!(double(text), Err(error), "{text}");
        }
    }
}
