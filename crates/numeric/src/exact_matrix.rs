//! A dense matrix of fractions, held as integers over one denominator so that arithmetic needs no gcd.

use dashu_base::{BitTest, Gcd};
use dashu_ratio::Relaxed;

use crate::lifting::IntegerSystem;
use crate::{Dense, IBig, Matrix, Rational, SolveError, Sparse, UBig, product};

/// A dense matrix of exact fractions.
#[derive(Clone, Debug)]
pub struct ExactMatrix {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) numerators: Vec<IBig>,
    pub(crate) denominator: UBig,
}

fn lcm(left: UBig, right: &UBig) -> UBig {
    let rest = &left % right;
    if rest.is_zero() { left } else { left * (right / rest.gcd(right)) }
}

/// The least common denominator of `values`, or `None` as soon as it passes `most_bits`.
pub fn common_denominator<'a>(values: impl IntoIterator<Item = &'a Rational>, most_bits: usize) -> Option<UBig> {
    let widen = |common, value: &Rational| Some(lcm(common, value.denominator())).filter(|d| d.bit_len() <= most_bits);
    values.into_iter().try_fold(UBig::ONE, widen)
}

/// `values` as integers over their least common denominator.
pub(crate) fn clear_denominators<'a>(values: impl Iterator<Item = &'a Rational> + Clone) -> (Vec<IBig>, UBig) {
    let common = values.clone().fold(UBig::ONE, |common, value| lcm(common, value.denominator()));
    let widen = |value: &Rational| {
        if value.is_zero() { IBig::ZERO } else { value.numerator() * (&common / value.denominator()) }
    };
    (values.map(widen).collect(), common)
}

impl ExactMatrix {
    /// The integer matrix nearest to a multiple of `matrix` whose largest entry has `bits` bits.
    pub fn rounded_multiple(matrix: &Matrix, bits: u32) -> Option<Self> {
        let scale = (f64::from(bits) - 1.0 - matrix.max_abs().log2().floor()).exp2();
        let numerators =
            matrix.entries().iter().map(|x| IBig::try_from((x * scale).round()).ok()).collect::<Option<_>>()?;
        Some(Self { rows: matrix.rows(), columns: matrix.columns(), numerators, denominator: UBig::ONE })
    }

    /// The exact values of finite doubles.
    pub fn from_doubles(matrix: &Matrix) -> Option<Self> {
        let values: Vec<Rational> =
            matrix.entries().iter().map(|&x| Rational::try_from(x).ok()).collect::<Option<_>>()?;
        let (numerators, denominator) = clear_denominators(values.iter());
        Some(Self { rows: matrix.rows(), columns: matrix.columns(), numerators, denominator })
    }

    /// The numerators of one row.
    pub fn numerators(&self, row: usize) -> &[IBig] {
        &self.numerators[row * self.columns..][..self.columns]
    }

    /// The denominator of every entry.
    pub fn denominator(&self) -> &UBig {
        &self.denominator
    }

    /// The length in bits of the longest numerator, or of the denominator if that is longer.
    pub fn bits(&self) -> usize {
        self.numerators.iter().map(BitTest::bit_len).fold(self.denominator.bit_len(), usize::max)
    }

    /// Whether every entry is zero.
    pub fn is_zero(&self) -> bool {
        self.numerators.iter().all(IBig::is_zero)
    }

    /// The same matrix over its least denominator.
    pub fn reduced(mut self) -> Self {
        let narrow = |common: UBig, x: &IBig| {
            if common.is_one() { common } else { (x % IBig::from(common.clone())).gcd(&common) }
        };
        let common = self.numerators.iter().fold(self.denominator.clone(), narrow);
        if !common.is_one() {
            self.numerators.iter_mut().for_each(|x| *x /= &common);
            self.denominator /= common;
        }
        self
    }

    /// The rows with these indices.
    pub fn select_rows(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let rows: Vec<usize> = rows.into_iter().collect();
        let numerators = rows.iter().flat_map(|&row| self.numerators(row)).cloned().collect();
        Self { rows: rows.len(), columns: self.columns, numerators, denominator: self.denominator.clone() }
    }

    /// Each entry cut off after `places` binary places.
    pub fn truncated(&self, places: usize) -> Self {
        let numerators = self.numerators.iter().map(|x| (x << places) / &self.denominator).collect();
        Self { numerators, denominator: UBig::ONE << places, ..*self }
    }

    /// Any solution of `self · x = right`.
    pub fn any_solution(&self, right: &Self) -> Result<Self, SolveError> {
        IntegerSystem::from_dense(self).solve(&right.scaled(&self.denominator.clone().into()))
    }

    /// A basis, as columns, of the vectors x with `self · x = 0`.
    pub fn null_space(&self) -> Result<Self, SolveError> {
        IntegerSystem::from_dense(self).null_space()
    }

    /// The rank modulo a large prime: never above the true rank, and equal to it unless the prime divides a minor.
    pub fn modular_rank(&self) -> Result<usize, SolveError> {
        IntegerSystem::from_dense(self).modular_rank()
    }

    /// The numerators that go with `denominator`, a multiple of this matrix's own.
    fn numerators_over(&self, denominator: &UBig) -> impl Iterator<Item = IBig> {
        let factor = denominator / &self.denominator;
        self.numerators.iter().map(move |x| x * &factor)
    }
}

impl Dense for ExactMatrix {
    type Number = Rational;

    fn from_fn(rows: usize, columns: usize, mut entry: impl FnMut(usize, usize) -> Rational) -> Self {
        let values: Vec<Rational> = (0..rows * columns).map(|at| entry(at / columns, at % columns)).collect();
        let (numerators, denominator) = clear_denominators(values.iter());
        Self { rows, columns, numerators, denominator }
    }

    fn shape(&self) -> (usize, usize) {
        (self.rows, self.columns)
    }

    fn get(&self, row: usize, column: usize) -> Rational {
        Rational::from_parts(self.numerators(row)[column].clone(), self.denominator.clone())
    }

    fn transposed(&self) -> Self {
        let entry = |at: usize| self.numerators(at % self.rows)[at / self.rows].clone();
        let numerators = (0..self.numerators.len()).map(entry).collect();
        Self { rows: self.columns, columns: self.rows, numerators, denominator: self.denominator.clone() }
    }

    fn scaled(&self, factor: &Rational) -> Self {
        let numerators = self.numerators.iter().map(|x| x * factor.numerator()).collect();
        Self { numerators, denominator: &self.denominator * factor.denominator(), ..*self }
    }

    fn plus(&self, factor: &Rational, other: &Self) -> Self {
        assert_eq!(self.shape(), other.shape());
        let other = other.scaled(factor);
        let denominator = lcm(self.denominator.clone(), &other.denominator);
        let numerators =
            self.numerators_over(&denominator).zip(other.numerators_over(&denominator)).map(|(x, y)| x + y);
        Self { numerators: numerators.collect(), denominator, ..*self }
    }

    fn times(&self, right: &Self) -> Self {
        assert_eq!(self.columns, right.rows);
        let numerators = product::row_products(self, &right.transposed());
        Self {
            rows: self.rows,
            columns: right.columns,
            numerators,
            denominator: &self.denominator * &right.denominator,
        }
    }

    fn above(&self, below: &Self) -> Self {
        assert_eq!(self.columns, below.columns);
        let denominator = lcm(self.denominator.clone(), &below.denominator);
        let numerators = self.numerators_over(&denominator).chain(below.numerators_over(&denominator)).collect();
        Self { rows: self.rows + below.rows, columns: self.columns, numerators, denominator }
    }

    fn after(&self, left: &Sparse<Rational>) -> Self {
        let values: Vec<&Rational> = left.entries().map(|(_, _, value)| value).collect();
        let (factors, common) = clear_denominators(values.into_iter());
        let mut numerators = vec![IBig::ZERO; left.size() * self.columns];
        for ((row, inner, _), factor) in left.entries().zip(&factors) {
            let terms = numerators[row * self.columns..].iter_mut().zip(self.numerators(inner));
            terms.filter(|(_, x)| !x.is_zero()).for_each(|(sum, x)| *sum += factor * x);
        }
        Self { rows: left.size(), columns: self.columns, numerators, denominator: common * &self.denominator }
    }

    fn divided_by(&self, system: &Sparse<Rational>) -> Result<Self, SolveError> {
        let (system, row_scales) = IntegerSystem::from_sparse(system);
        system.solve(&self.after(&Sparse::diagonal(&row_scales)))
    }

    fn projection(&self, weights: &[Rational], vector: &Self) -> Result<Self, SolveError> {
        let weighted = self.after(&Sparse::diagonal(weights)).transposed();
        Ok(self.times(&weighted.times(self).any_solution(&weighted.times(vector))?))
    }

    fn words(&self) -> usize {
        self.bits() / 64 + 1
    }

    fn to_doubles(&self) -> Matrix {
        // Only the leading bits of a long denominator matter, unless the entry is tiny.
        let spare = self.denominator.bit_len().saturating_sub(1_200);
        let denominator = &self.denominator >> spare;
        let double = |x: &IBig| {
            if x.bit_len() <= spare {
                0.0
            } else {
                Relaxed::from_parts(x >> spare, denominator.clone()).to_f64().value()
            }
        };
        Matrix::new(self.rows, self.columns, self.numerators.iter().map(double).collect())
    }
}
