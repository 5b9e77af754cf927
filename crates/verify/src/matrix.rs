//! Matrices of integers over one positive denominator. An operation on shapes that do not fit is an error.

use std::borrow::Cow;

use num_bigint::BigInt;
use num_integer::Integer;
use num_rational::BigRational;
use num_traits::{One, Signed, Zero};
use serde::{Deserialize, Serialize};

use crate::product::Digits;
use crate::{Checked, Fraction, number, require};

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
    fn aligned<'a>(&'a self, other: &'a Self) -> [Cow<'a, Self>; 2] {
        let denominator = lcm(self.denominator.clone(), &other.denominator);
        [self, other].map(|matrix| match &denominator / &matrix.denominator {
            factor if factor.is_one() => Cow::Borrowed(matrix),
            factor => Cow::Owned(matrix.map(denominator.clone(), |x| x * &factor)),
        })
    }

    /// The matrix with `join` applied to each pair of entries, over one denominator.
    fn joined(&self, other: &Self, join: impl Fn(&BigInt, &BigInt) -> BigInt) -> Checked<Self> {
        require(self.shape() == other.shape(), "a witness has the wrong shape")?;
        let [left, right] = self.aligned(other);
        let row = |(xs, ys): (&Vec<BigInt>, &Vec<BigInt>)| xs.iter().zip(ys).map(|(x, y)| join(x, y)).collect();
        Self::new(left.rows.iter().zip(&right.rows).map(row).collect(), left.denominator.clone())
    }

    pub(crate) fn plus(&self, other: &Self) -> Checked<Self> {
        self.joined(other, |x, y| x + y)
    }

    pub(crate) fn minus(&self, other: &Self) -> Checked<Self> {
        self.joined(other, |x, y| x - y)
    }

    /// `self + shift · I`.
    pub(crate) fn shifted(&self, shift: &BigRational) -> Checked<Self> {
        self.plus(&Self::eye(self.rows.len(), self.rows.len()).scaled(shift))
    }

    pub(crate) fn above(&self, below: &Self) -> Checked<Self> {
        let [above, below] = self.aligned(below);
        Self::new([&above.rows[..], &below.rows].concat(), above.denominator.clone())
    }

    pub(crate) fn beside(&self, right: &Self) -> Checked<Self> {
        require(self.rows.len() == right.rows.len(), "a matrix is empty or ragged")?;
        let [left, right] = self.aligned(right);
        let rows = left.rows.iter().zip(&right.rows).map(|(left, right)| [&left[..], right].concat());
        Self::new(rows.collect(), left.denominator.clone())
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

    fn row_digits(&self) -> Vec<Digits> {
        self.rows.iter().map(|row| Digits::of(&Vec::from_iter(row))).collect()
    }

    fn column_digits(&self) -> Vec<Digits> {
        (0..self.shape().1).map(|j| Digits::of(&Vec::from_iter(self.rows.iter().map(|row| &row[j])))).collect()
    }

    /// The inner product of each of `own` with each of `others`, which are of `right`.
    fn products(&self, own: &[Digits], right: &Self, others: &[Digits]) -> Checked<Self> {
        let rows = own.iter().map(|own| others.iter().map(|other| own.dot(other)).collect());
        Self::new(rows.collect(), &self.denominator * &right.denominator)
    }

    pub(crate) fn times(&self, right: &Self) -> Checked<Self> {
        require(self.shape().1 == right.shape().0, "a witness has the wrong shape")?;
        self.products(&self.row_digits(), right, &right.column_digits())
    }

    /// `selfᵀ · right`.
    pub(crate) fn t_times(&self, right: &Self) -> Checked<Self> {
        require(self.shape().0 == right.shape().0, "a witness has the wrong shape")?;
        self.products(&self.column_digits(), right, &right.column_digits())
    }

    /// `self · rightᵀ`.
    pub(crate) fn times_t(&self, right: &Self) -> Checked<Self> {
        require(self.shape().1 == right.shape().1, "a witness has the wrong shape")?;
        self.products(&self.row_digits(), right, &right.row_digits())
    }

    /// `selfᵀ · right`, where that is symmetric whatever the witnesses are. Half of it is copied.
    pub(crate) fn symmetric_t_times(&self, right: &Self) -> Checked<Self> {
        require(self.shape() == right.shape(), "a witness has the wrong shape")?;
        let (own, others) = (self.column_digits(), right.column_digits());
        let mut rows: Vec<Vec<BigInt>> = Vec::new();
        for (i, own) in own.iter().enumerate() {
            let entry = |j: usize| if j < i { rows[j][i].clone() } else { own.dot(&others[j]) };
            rows.push((0..others.len()).map(entry).collect());
        }
        Self::new(rows, &self.denominator * &right.denominator)
    }

    pub(crate) fn is_symmetric(&self) -> bool {
        let (height, width) = self.shape();
        height == width && (0..height).all(|i| (0..i).all(|j| self.rows[i][j] == self.rows[j][i]))
    }

    /// The largest absolute entry.
    pub(crate) fn largest(&self) -> BigRational {
        BigRational::new(self.largest_numerator(), self.denominator.clone())
    }

    /// The largest sum of the absolute entries of a column.
    pub(crate) fn column_norm(&self) -> BigRational {
        let sums = (0..self.shape().1).map(|j| self.rows.iter().map(|row| row[j].abs()).sum::<BigInt>());
        BigRational::new(sums.max().unwrap_or_default(), self.denominator.clone())
    }
}

/// The matrix with these rows.
pub(crate) fn stacked<'a>(rows: impl IntoIterator<Item = &'a Vec<BigRational>>) -> Checked<Matrix> {
    let rows: Vec<Vec<Fraction>> = rows.into_iter().map(|row| row.iter().cloned().map(Fraction).collect()).collect();
    Matrix::from_fractions(&rows.iter().map(Vec::as_slice).collect::<Vec<_>>())
}
