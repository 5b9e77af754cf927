//! The growth rate and the step-size limit: from eigenvalues in doubles, or from an exact polynomial.

use surestep_linalg::Complex;
use surestep_numeric::{Polynomial, Rational, Roots};

/// An eigenvalue below this share of the largest is rounding noise around zero.
pub const NOISE: f64 = 1e-13;

pub fn spectral_radius(eigenvalues: &[Complex]) -> f64 {
    eigenvalues.iter().map(|z| z.norm()).fold(0.0, f64::max)
}

/// −Re z for each eigenvalue that is clearly unstable, largest first.
pub fn growth_rates(eigenvalues: &[Complex]) -> Vec<f64> {
    let noise = NOISE * spectral_radius(eigenvalues);
    eigenvalues.iter().map(|z| -z.re).filter(|&rate| rate > noise).collect()
}

/// min 2 Re z / |z|² over the eigenvalues that are clearly not zero.
pub fn step_size_limit(eigenvalues: &[Complex]) -> f64 {
    let noise = NOISE * spectral_radius(eigenvalues);
    eigenvalues
        .iter()
        .filter(|z| z.norm() > noise)
        .map(|z| 2.0 * (z.re / z.norm()) / z.norm())
        .fold(f64::INFINITY, f64::min)
}

/// max(−Re z) over the roots, some of which is left of the axis.
pub fn exact_growth_rate(polynomial: &Polynomial, guess: f64) -> f64 {
    boundary(polynomial, guess, |rate| polynomial.roots_against(&-rate) != Roots::Right)
}

/// 2 min Re(1/z) over the roots, which are all right of the axis.
pub fn exact_step_size_limit(polynomial: &Polynomial, guess: f64) -> f64 {
    let reciprocal = polynomial.reciprocal();
    if polynomial.degree() == 0 {
        return f64::INFINITY;
    }
    2.0 * boundary(polynomial, guess / 2.0, |line| reciprocal.roots_against(&line) != Roots::Left)
}

/// The largest double at which `holds`, by galloping from `guess` and bisecting on the bits, which order doubles.
fn boundary(polynomial: &Polynomial, guess: f64, holds: impl Fn(Rational) -> bool) -> f64 {
    let holds = |bits: u64| Rational::try_from(f64::from_bits(bits)).is_ok_and(&holds);
    // A test on a long polynomial is slow, so nine digits must do there.
    let resolution: u64 = if polynomial.degree() <= 16 { 1 } else { 1 << 22 };
    let top = f64::INFINITY.to_bits();
    let guess = if guess > 0.0 && guess.is_finite() { guess } else { 1.0 };
    let mut low = guess.to_bits();
    let mut high = guess.to_bits();
    let mut stride = resolution;
    let upwards = holds(low);
    loop {
        if upwards {
            low = high;
            high = high.saturating_add(stride).min(top);
        } else {
            high = low;
            low = low.saturating_sub(stride);
        }
        if low == 0 || (if upwards { !holds(high) } else { holds(low) }) {
            break;
        }
        stride = stride.saturating_mul(if stride < 1 << 52 { 32 } else { 2 });
    }
    while high - low > resolution {
        let middle = low.midpoint(high);
        *(if holds(middle) { &mut low } else { &mut high }) = middle;
    }
    f64::from_bits(low)
}
