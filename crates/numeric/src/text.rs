//! Numbers for people to read.

use crate::{Number, Rational, UBig};

/// A double in at most four significant digits.
pub fn short(value: f64) -> String {
    if !value.is_finite() {
        return value.to_string();
    }
    let rounded: f64 = format!("{value:.3e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-4..1e6).contains(&rounded.abs()) {
        (rounded + 0.0).to_string()
    } else {
        format!("{rounded:e}")
    }
}

/// A fraction as it would be typed: as a decimal if it has one, else as `p/q`.
pub fn exact_text(value: &Rational) -> String {
    let double = value.to_double();
    let text =
        if double == 0.0 || (1e-5..1e15).contains(&double.abs()) { double.to_string() } else { format!("{double:e}") };
    if Rational::parse(&text).as_ref() == Ok(value) { text } else { value.to_string() }
}

/// The largest decimal of `digits` significant digits that is at most the positive, finite `value`.
pub fn round_down(value: f64, digits: i32) -> Option<Rational> {
    let exact = Rational::try_from(value).ok().filter(|_| value > 0.0)?;
    let power = value.log10().floor() as i32 + 1 - digits;
    let scale = Rational::from(UBig::from(10u8).pow(power.unsigned_abs() as usize));
    let unit = if power < 0 { Rational::ONE / scale } else { scale };
    Some(Rational::from((exact / &unit).floor()) * unit).filter(|rounded| !rounded.is_zero())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ratio;

    #[test]
    fn texts_are_short_and_true() {
        assert_eq!([short(0.239_250_4), short(-0.0), short(4.576_9e-24)], ["0.2393", "0", "4.577e-24"]);
        assert_eq!([exact_text(&ratio(99, 100)), exact_text(&ratio(15, 17))], ["0.99", "15/17"]);
        assert_eq!(round_down(0.41695, 2), Some(ratio(41, 100)));
    }
}
