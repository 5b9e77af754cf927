//! The interface that fractions and doubles share.

use std::fmt::Debug;
use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub};

use crate::{Dense, ExactMatrix, Matrix, NumberError, parse};

/// An exact fraction in lowest terms.
pub type Rational = dashu_ratio::RBig;

/// The fraction `numerator / denominator`.
pub fn ratio(numerator: i64, denominator: u64) -> Rational {
    Rational::from_parts(numerator.into(), denominator.into())
}

/// A [`Rational`] or an `f64`.
pub trait Number:
    Clone
    + Debug
    + PartialOrd
    + Send
    + Sync
    + 'static
    + Neg<Output = Self>
    + for<'a> Add<&'a Self, Output = Self>
    + for<'a> Sub<&'a Self, Output = Self>
    + for<'a> Mul<&'a Self, Output = Self>
    + for<'a> Div<&'a Self, Output = Self>
    + for<'a> AddAssign<&'a Self>
{
    /// Dense matrices of this kind.
    type Matrix: Dense<Number = Self>;
    /// Zero.
    const ZERO: Self;
    /// One.
    const ONE: Self;
    /// Whether arithmetic is free of rounding.
    const EXACT: bool;

    /// Reads a decimal such as `0.99` or `1e-3`, or a fraction such as `6/7`.
    fn parse(text: &str) -> Result<Self, NumberError>;
    /// The nearest number of this kind.
    fn from_rational(value: &Rational) -> Self;
    /// A stored double, if this kind takes it as it is. An exact number is read from its shortest decimal instead.
    fn from_stored(value: f64) -> Option<Self>;
    /// A count as a number.
    fn from_count(count: usize) -> Self;
    /// The nearest double.
    fn to_double(&self) -> f64;
    /// The value, if this kind is exact.
    fn exact(&self) -> Option<Rational>;

    /// The absolute value.
    fn magnitude(self) -> Self {
        if self < Self::ZERO { -self } else { self }
    }

    /// The sum of `terms`.
    fn total(terms: impl IntoIterator<Item = Self>) -> Self {
        terms.into_iter().fold(Self::ZERO, |sum, term| sum + &term)
    }

    /// The inner product of two vectors.
    fn dot(left: &[Self], right: &[Self]) -> Self {
        Self::total(left.iter().zip(right).map(|(x, y)| x.clone() * y))
    }
}

impl Number for f64 {
    type Matrix = Matrix;
    const ZERO: Self = 0.0;
    const ONE: Self = 1.0;
    const EXACT: bool = false;

    #[inline]
    fn parse(text: &str) -> Result<Self, NumberError> {
        parse::double(text)
    }

    fn from_rational(value: &Rational) -> Self {
        value.to_double()
    }

    #[inline]
    fn from_stored(value: f64) -> Option<Self> {
        Some(value)
    }

    fn from_count(count: usize) -> Self {
        count as f64
    }

    #[inline]
    fn to_double(&self) -> f64 {
        *self
    }

    fn exact(&self) -> Option<Rational> {
        None
    }
}

impl Number for Rational {
    type Matrix = ExactMatrix;
    const ZERO: Self = Rational::ZERO;
    const ONE: Self = Rational::ONE;
    const EXACT: bool = true;

    fn parse(text: &str) -> Result<Self, NumberError> {
        parse::rational(text)
    }

    fn from_rational(value: &Rational) -> Self {
        value.clone()
    }

    fn from_stored(_: f64) -> Option<Self> {
        None
    }

    fn from_count(count: usize) -> Self {
        count.into()
    }

    fn to_double(&self) -> f64 {
        self.to_f64().value()
    }

    fn exact(&self) -> Option<Rational> {
        Some(self.clone())
    }
}
