//! Matrices of integers over one positive denominator. An operation on shapes that do not fit is an error.

use num_bigint::{BigInt, BigUint};
use num_integer::Integer;
use num_rational::BigRational;
use num_traits::{One, Signed, Zero};
use serde::{Deserialize, Serialize};

use crate::{Checked, Fraction, number, require};

/// The (row, column, value) entries of a square matrix. Entries at one place add up.
pub type Sparse = Vec<(usize, usize, BigRational)>;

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

fn lcm(left: BigInt, right: &BigInt) -> BigInt {
    let rest = &left % right;
    if rest.is_zero() { left } else { left * (right / rest.gcd(right)) }
}

fn over(value: &BigRational, denominator: &BigInt) -> BigInt {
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
        Self::new(rows.iter().map(|row| row.iter().map(|x| over(&x.0, &denominator)).collect()).collect(), denominator)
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
    pub(crate) fn largest(&self) -> BigInt {
        self.rows.iter().flatten().map(BigInt::magnitude).max().cloned().unwrap_or_default().into()
    }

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
        sum.rows.iter_mut().flatten().zip(other.rows.into_iter().flatten()).for_each(|(x, y)| *x += y);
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
        let common = left.iter().fold(BigInt::one(), |common, (_, _, value)| lcm(common, value.denom()));
        let mut product = self.map(&self.denominator * &common, |_| BigInt::zero());
        for (row, inner, value) in left {
            let factor = over(value, &common);
            product.rows[*row].iter_mut().zip(&self.rows[*inner]).for_each(|(sum, x)| *sum += &factor * x);
        }
        Ok(product)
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

    /// `self · rightᵀ`. Entries are cut into 48-bit digits, whose products add up in an `i128`.
    pub(crate) fn times_t(&self, right: &Self) -> Checked<Self> {
        let inner = self.shape().1;
        require(inner == right.shape().1, "a witness has the wrong shape")?;
        let (left_digits, right_digits) = (self.digits(), right.digits());
        let entry = |left: &[i64], right: &[i64]| {
            let mut sums = vec![0i128; (left.len() + right.len()) / inner];
            for (p, xs) in left.chunks(inner).enumerate() {
                for (q, ys) in right.chunks(inner).enumerate() {
                    // Fewer than 2³¹ products of 96 bits each cannot wrap.
                    let products = xs.iter().zip(ys).map(|(&x, &y)| i128::from(x) * i128::from(y));
                    sums[p + q] += products.fold(0, i128::wrapping_add);
                }
            }
            sums.into_iter().rev().fold(BigInt::zero(), |value, sum| (value << 48) + sum)
        };
        require(inner < 1 << 31, "a matrix is too large")?;
        let rows = left_digits.iter().map(|left| right_digits.iter().map(|right| entry(left, right)).collect());
        Self::new(rows.collect(), &self.denominator * &right.denominator)
    }

    /// Each row as its lowest signed digits, then its next digits, and so on.
    fn digits(&self) -> Vec<Vec<i64>> {
        let cut = |row: &Vec<BigInt>| {
            let length = row.iter().map(BigInt::magnitude).map(BigUint::bits).max().unwrap_or(0) as usize / 48 + 1;
            let mut digits = vec![0; length * row.len()];
            for (column, entry) in row.iter().enumerate() {
                for (place, bytes) in entry.magnitude().to_bytes_le().chunks(6).enumerate() {
                    let digit = bytes.iter().rev().fold(0, |digit, &byte| digit << 8 | i64::from(byte));
                    digits[place * row.len() + column] = if entry.is_negative() { -digit } else { digit };
                }
            }
            digits
        };
        self.rows.iter().map(cut).collect()
    }
}
