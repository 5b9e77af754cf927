//! Matrices of integers over one positive denominator. An operation on shapes that do not fit is an error.

use num_bigint::{BigInt, BigUint};
use num_integer::Integer;
use num_rational::BigRational;
use num_traits::{One, Signed, Zero};
use serde::{Deserialize, Serialize};

use crate::{Checked, Fraction, number, require};

/// Products cut their entries into digits of this many bits.
const DIGIT_BITS: usize = 48;
/// A product of two digits is below 2⁹⁶, so a sum of fewer than this many fits an `i128`.
const MOST_TERMS: usize = 1 << 31;

/// The entries of a matrix. Entries at one place add up.
pub type Sparse = Vec<Entry>;

#[derive(Clone)]
pub struct Entry {
    pub row: usize,
    pub column: usize,
    pub value: BigRational,
}

/// A matrix of exact numbers, with at least one row and one column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct Matrix {
    pub(crate) rows: Vec<Vec<BigInt>>,
    pub(crate) denominator: BigInt,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    numerators: Vec<Vec<String>>,
    denominator: String,
}

impl TryFrom<Stored> for Matrix {
    type Error = String;

    fn try_from(stored: Stored) -> Checked<Self> {
        let rows = stored.numerators.iter().map(|row| row.iter().map(|text| number::integer(text)).collect());
        Self::new(rows.collect::<Checked<_>>()?, number::denominator(&stored.denominator)?)
    }
}

impl From<Matrix> for Stored {
    fn from(matrix: Matrix) -> Self {
        let numerators = matrix.rows.iter().map(|row| row.iter().map(BigInt::to_string).collect()).collect();
        Self { numerators, denominator: matrix.denominator.to_string() }
    }
}

/// The least common multiple of two positive numbers. Taking the remainder first keeps the gcd short.
fn lcm(left: BigInt, right: &BigInt) -> BigInt {
    let rest = &left % right;
    if rest.is_zero() { left } else { left * (right / rest.gcd(right)) }
}

/// The numerator of `value` over `denominator`, which is a multiple of its own.
fn numerator_over(value: &BigRational, denominator: &BigInt) -> BigInt {
    value.numer() * (denominator / value.denom())
}

impl Matrix {
    /// The matrix `rows / denominator`.
    pub fn new(rows: Vec<Vec<BigInt>>, denominator: BigInt) -> Checked<Self> {
        let width = rows.first().map_or(0, Vec::len);
        require(width > 0 && rows.iter().all(|row| row.len() == width), "a matrix is empty or ragged")?;
        require(denominator.is_positive(), "a denominator is not positive")?;
        Ok(Self { rows, denominator })
    }

    pub(crate) fn from_fractions(rows: &[&[Fraction]]) -> Checked<Self> {
        let denominator = rows.iter().copied().flatten().fold(BigInt::one(), |common, x| lcm(common, x.0.denom()));
        Self::new(
            rows.iter().map(|row| row.iter().map(|x| numerator_over(&x.0, &denominator)).collect()).collect(),
            denominator,
        )
    }

    pub(crate) fn vector(entries: &[Fraction]) -> Checked<Self> {
        Ok(Self::from_fractions(&[entries])?.transposed())
    }

    /// The matrix with ones on its diagonal.
    pub(crate) fn eye(height: usize, width: usize) -> Self {
        let rows = (0..height).map(|i| (0..width).map(|j| BigInt::from(i == j)).collect()).collect();
        Self { rows, denominator: BigInt::one() }
    }

    /// One entry.
    pub fn entry(&self, row: usize, column: usize) -> BigRational {
        BigRational::new(self.rows[row][column].clone(), self.denominator.clone())
    }

    /// The numbers of rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        (self.rows.len(), self.rows[0].len())
    }

    pub(crate) fn is_zero(&self) -> bool {
        self.rows.iter().flatten().all(BigInt::is_zero)
    }

    pub(crate) fn equals(&self, other: &Self) -> Checked<bool> {
        Ok(self.minus(other)?.is_zero())
    }

    /// The largest absolute numerator.
    pub(crate) fn largest_numerator(&self) -> BigInt {
        self.rows.iter().flatten().map(BigInt::magnitude).max().cloned().unwrap_or_default().into()
    }

    /// The matrix with `entry` applied to each numerator, over a new `denominator`.
    pub(crate) fn map(&self, denominator: BigInt, entry: impl Fn(&BigInt) -> BigInt) -> Self {
        Self { rows: self.rows.iter().map(|row| row.iter().map(&entry).collect()).collect(), denominator }
    }

    pub(crate) fn scaled(&self, factor: &BigRational) -> Self {
        self.map(&self.denominator * factor.denom(), |x| x * factor.numer())
    }

    pub(crate) fn transposed(&self) -> Self {
        let rows = (0..self.shape().1).map(|j| self.rows.iter().map(|row| row[j].clone()).collect()).collect();
        Self { rows, denominator: self.denominator.clone() }
    }

    /// Both matrices over one denominator.
    fn aligned(&self, other: &Self) -> [Self; 2] {
        let denominator = lcm(self.denominator.clone(), &other.denominator);
        [self, other].map(|matrix| {
            let factor = &denominator / &matrix.denominator;
            matrix.map(denominator.clone(), |x| x * &factor)
        })
    }

    pub(crate) fn plus(&self, other: &Self) -> Checked<Self> {
        require(self.shape() == other.shape(), "a witness has the wrong shape")?;
        let [mut sum, other] = self.aligned(other);
        for (x, y) in sum.rows.iter_mut().flatten().zip(other.rows.into_iter().flatten()) {
            *x += y;
        }
        Ok(sum)
    }

    pub(crate) fn minus(&self, other: &Self) -> Checked<Self> {
        self.plus(&other.scaled(&-BigRational::one()))
    }

    /// `self + shift · I`.
    pub(crate) fn shifted(&self, shift: &BigRational) -> Checked<Self> {
        self.plus(&Self::eye(self.rows.len(), self.rows.len()).scaled(shift))
    }

    pub(crate) fn above(&self, below: &Self) -> Checked<Self> {
        let [above, below] = self.aligned(below);
        Self::new(above.rows.into_iter().chain(below.rows).collect(), above.denominator)
    }

    pub(crate) fn beside(&self, right: &Self) -> Checked<Self> {
        Ok(self.transposed().above(&right.transposed())?.transposed())
    }

    /// `left · self`, where `left` has `size` rows and columns.
    pub(crate) fn after(&self, left: &Sparse, size: usize) -> Checked<Self> {
        require(self.rows.len() == size, "a witness does not have a row for each state")?;
        Ok(self.mapped(left, size))
    }

    /// `left · self`, where `left` has `height` rows, and a column for each row of `self`.
    pub(crate) fn mapped(&self, left: &Sparse, height: usize) -> Self {
        let common = left.iter().fold(BigInt::one(), |common, entry| lcm(common, entry.value.denom()));
        let mut rows = vec![vec![BigInt::zero(); self.shape().1]; height];
        for Entry { row, column, value } in left {
            let factor = numerator_over(value, &common);
            for (sum, x) in rows[*row].iter_mut().zip(&self.rows[*column]) {
                *sum += &factor * x;
            }
        }
        Self { rows, denominator: &self.denominator * &common }
    }

    /// `diag(weights) · self`.
    pub(crate) fn weighted(&self, weights: &Self) -> Checked<Self> {
        require(weights.shape() == (self.rows.len(), 1), "a witness does not have a number for each state")?;
        let rows =
            self.rows.iter().zip(&weights.rows).map(|(row, weight)| row.iter().map(|x| x * &weight[0]).collect());
        Self::new(rows.collect(), &self.denominator * &weights.denominator)
    }

    /// The inner product of two vectors.
    pub(crate) fn dot(&self, other: &Self) -> Checked<BigRational> {
        let product = self.t_times(other)?;
        require(product.shape() == (1, 1), "a witness is not a vector")?;
        Ok(BigRational::new(product.rows[0][0].clone(), product.denominator))
    }

    pub(crate) fn times(&self, right: &Self) -> Checked<Self> {
        self.times_t(&right.transposed())
    }

    /// `selfᵀ · right`.
    pub(crate) fn t_times(&self, right: &Self) -> Checked<Self> {
        self.transposed().times(right)
    }

    /// `self · rightᵀ`.
    pub(crate) fn times_t(&self, right: &Self) -> Checked<Self> {
        let width = self.shape().1;
        require(width == right.shape().1, "a witness has the wrong shape")?;
        require(width < MOST_TERMS, "a matrix is too large")?;
        let right_rows: Vec<Vec<i64>> = right.rows.iter().map(|row| digits(row)).collect();
        let mut rows = Vec::new();
        for row in &self.rows {
            let left_row = digits(row);
            rows.push(right_rows.iter().map(|right_row| inner_product(&left_row, right_row, width)).collect());
        }
        Self::new(rows, &self.denominator * &right.denominator)
    }
}

/// The lowest digit of each entry of `row`, then the next digit of each, and so on. A digit has its entry's sign.
fn digits(row: &[BigInt]) -> Vec<i64> {
    let most_bits = row.iter().map(BigInt::magnitude).map(BigUint::bits).max().unwrap_or(0) as usize;
    let places = most_bits / DIGIT_BITS + 1;
    let mut digits = vec![0; places * row.len()];
    for (column, entry) in row.iter().enumerate() {
        for (place, bytes) in entry.magnitude().to_bytes_le().chunks(DIGIT_BITS / 8).enumerate() {
            let digit = bytes.iter().rev().fold(0, |digit, &byte| digit << 8 | i64::from(byte));
            digits[place * row.len() + column] = if entry.is_negative() { -digit } else { digit };
        }
    }
    digits
}

/// The inner product of two rows of `width` entries, from their [`digits`], by long multiplication.
fn inner_product(left: &[i64], right: &[i64], width: usize) -> BigInt {
    let mut sum_by_place = vec![0i128; (left.len() + right.len()) / width];
    for (left_place, left_digits) in left.chunks(width).enumerate() {
        for (right_place, right_digits) in right.chunks(width).enumerate() {
            let products = left_digits.iter().zip(right_digits).map(|(&x, &y)| i128::from(x) * i128::from(y));
            // The inner sum has fewer than `MOST_TERMS` terms, so it cannot wrap. The outer one is checked.
            sum_by_place[left_place + right_place] += products.fold(0, i128::wrapping_add);
        }
    }
    sum_by_place.into_iter().rev().fold(BigInt::zero(), |value, sum| (value << DIGIT_BITS) + sum)
}
