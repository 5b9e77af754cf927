//! Exact linear solves by p-adic lifting (Dixon's method).
//!
//! The system is factored once modulo a prime p. Each round yields one more base-p digit of the solution, and the
//! rounds stop as soon as the digits spell fractions that satisfy the system, so a short answer comes quickly.

use dashu_base::{BitTest, DivRem, UnsignedAbs};

use crate::exact_matrix::clear_denominators;
use crate::modular::{Echelon, PRIMES, residue};
use crate::{Dense, ExactMatrix, IBig, Rational, SolveError, Sparse, UBig};

/// The limit on one solve, in word multiplications: about ten seconds.
const MOST_WORK: usize = 8_000_000_000;
const MOST_ROUNDS: usize = 6_000;
/// The limit on the solution's size, in words.
const MOST_WORDS: usize = 12_000_000;
/// What one call of big-number arithmetic costs, in word multiplications.
const CALL_COST: usize = 16;

/// A matrix of integers in sparse rows.
pub struct IntegerSystem {
    rows: Vec<Vec<(usize, IBig)>>,
    columns: usize,
}

impl IntegerSystem {
    /// The numerators of `matrix`.
    pub fn from_dense(matrix: &ExactMatrix) -> Self {
        let row = |row| matrix.numerators(row).iter().cloned().enumerate().filter(|(_, x)| !x.is_zero()).collect();
        Self { rows: (0..matrix.rows).map(row).collect(), columns: matrix.columns }
    }

    /// `matrix` with each row scaled to integers, and those scales.
    pub fn from_sparse(matrix: &Sparse<Rational>) -> (Self, Vec<Rational>) {
        let row = |row| {
            let (integers, scale) = clear_denominators(matrix.row(row).iter().map(|(_, value)| value));
            (matrix.row(row).iter().map(|(column, _)| *column).zip(integers).collect(), Rational::from(scale))
        };
        let (rows, scales) = (0..matrix.size()).map(row).unzip();
        (Self { rows, columns: matrix.size() }, scales)
    }

    pub fn modular_rank(&self) -> Result<usize, SolveError> {
        Echelon::new(&self.rows, self.columns, PRIMES[0]).map(|echelon| echelon.pivots.len())
    }

    /// Any x with `self · x = right`.
    pub fn solve(&self, right: &ExactMatrix) -> Result<ExactMatrix, SolveError> {
        let columns = right.transposed();
        let columns: Vec<&[IBig]> = (0..columns.rows).map(|column| columns.numerators(column)).collect();
        self.with_a_lucky_prime(|echelon| {
            let mut solution = self.lift(echelon, &columns)?;
            solution.denominator *= &right.denominator;
            Ok(solution.reduced())
        })
    }

    /// One null vector for each column without a pivot, with 1 there and 0 in the other such columns.
    pub fn null_space(&self) -> Result<ExactMatrix, SolveError> {
        self.with_a_lucky_prime(|echelon| {
            let mut is_free = vec![true; self.columns];
            echelon.pivots.iter().for_each(|pivot| is_free[pivot.column] = false);
            let free: Vec<usize> = (0..self.columns).filter(|&column| is_free[column]).collect();
            let negated = |row: &Vec<(usize, IBig)>, column| {
                row.binary_search_by_key(column, |(at, _)| *at).map_or(IBig::ZERO, |found| -&row[found].1)
            };
            let right: Vec<Vec<IBig>> =
                free.iter().map(|column| self.rows.iter().map(|row| negated(row, column)).collect()).collect();
            let mut basis = self.lift(echelon, &right.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
            for (index, column) in free.iter().enumerate() {
                basis.numerators[column * free.len() + index] = basis.denominator.clone().into();
            }
            Ok(basis)
        })
    }

    /// A prime that divides a minor understates the rank, and then some row fails the exact check.
    fn with_a_lucky_prime(
        &self,
        attempt: impl Fn(&Echelon) -> Result<ExactMatrix, SolveError>,
    ) -> Result<ExactMatrix, SolveError> {
        let mut results = PRIMES.iter().map(|&prime| attempt(&Echelon::new(&self.rows, self.columns, prime)?));
        results.find(|result| !matches!(result, Err(SolveError::Singular))).unwrap_or(Err(SolveError::Singular))
    }

    /// Solves for each of the columns `right`.
    fn lift(&self, echelon: &Echelon, right: &[&[IBig]]) -> Result<ExactMatrix, SolveError> {
        let prime = echelon.prime;
        let unknowns = self.columns * right.len();
        let pivot_rows = || echelon.pivots.iter().map(|pivot| pivot.row);
        let residual_cost: usize =
            pivot_rows().flat_map(|row| &self.rows[row]).map(|(_, x)| CALL_COST + x.bit_len() / 32).sum();
        let mut residuals: Vec<Vec<IBig>> =
            right.iter().map(|b| pivot_rows().map(|row| b[row].clone()).collect()).collect();
        let mut expansion = vec![UBig::ZERO; unknowns];
        let mut modulus = UBig::ONE;
        let mut next_attempt = 1;
        let mut work = 0;
        for round in 1..=MOST_ROUNDS {
            for (column, residual) in residuals.iter_mut().enumerate() {
                let digits = echelon.solve(residual.iter().map(|x| residue(x, prime)));
                for (rest, row) in residual.iter_mut().zip(pivot_rows()) {
                    self.rows[row].iter().for_each(|(at, x)| *rest -= x * digits[*at]);
                    *rest /= prime;
                }
                for (row, &digit) in digits.iter().enumerate().filter(|(_, digit)| **digit != 0) {
                    expansion[row * right.len() + column] += &modulus * digit;
                }
            }
            modulus *= prime;
            work += right.len() * (echelon.solve_cost() + residual_cost) + 2 * unknowns * round;
            let exhausted = work > MOST_WORK || unknowns * round > MOST_WORDS;
            if round == next_attempt || exhausted {
                next_attempt += round.div_ceil(3);
                if let Some((numerators, denominator)) = reconstruct(&expansion, &modulus) {
                    let solution = ExactMatrix { rows: self.columns, columns: right.len(), numerators, denominator };
                    if pivot_rows().all(|row| self.holds(row, &solution, right)) {
                        let all_hold = echelon.pivots.len() == self.rows.len()
                            || (0..self.rows.len()).all(|row| self.holds(row, &solution, right));
                        return if all_hold { Ok(solution) } else { Err(SolveError::Singular) };
                    }
                }
            }
            if exhausted {
                break;
            }
        }
        Err(SolveError::TooLarge)
    }

    fn holds(&self, row: usize, solution: &ExactMatrix, right: &[&[IBig]]) -> bool {
        right.iter().enumerate().all(|(column, b)| {
            let sum: IBig = self.rows[row].iter().map(|(at, x)| x * &solution.numerators(*at)[column]).sum();
            sum == &b[row] * &solution.denominator
        })
    }
}

/// Fractions over one denominator, with all parts below √modulus, that are congruent to `residues`.
fn reconstruct(residues: &[UBig], modulus: &UBig) -> Option<(Vec<IBig>, UBig)> {
    let most_bits = (modulus.bit_len() - 2) / 2;
    let mut denominator = UBig::ONE;
    let mut numerators: Vec<IBig> = Vec::with_capacity(residues.len());
    for residue in residues {
        let scaled = residue * &denominator % modulus;
        let below = modulus - &scaled;
        if below.bit_len() <= most_bits {
            numerators.push(-IBig::from(below));
            continue;
        }
        // Euclid's algorithm keeps remainder ≡ factor · scaled; stop at the first short remainder.
        let mut previous = modulus.clone();
        let mut remainder = scaled;
        let mut previous_factor = IBig::ZERO;
        let mut factor = IBig::ONE;
        while remainder.bit_len() > most_bits {
            let (quotient, rest) = previous.div_rem(&remainder);
            previous = remainder;
            remainder = rest;
            previous_factor -= &factor * quotient;
            std::mem::swap(&mut previous_factor, &mut factor);
        }
        let sign = factor.sign();
        let factor = factor.unsigned_abs();
        if !factor.is_one() {
            denominator *= &factor;
            if denominator.bit_len() > most_bits {
                return None;
            }
            numerators.iter_mut().for_each(|x| *x *= &factor);
        }
        numerators.push(IBig::from_parts(sign, remainder));
    }
    Some((numerators, denominator))
}
