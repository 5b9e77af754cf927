//! Sparse elimination modulo a prime, which reveals the rank.

use crate::{IBig, SolveError};

/// Primes below 2⁵², so that 2²⁴ products add up in a `u128` before one reduction.
pub const PRIMES: [u64; 3] = [(1 << 52) - 47, (1 << 52) - 143, (1 << 52) - 173];
const MOST_MULTIPLICATIONS: usize = 6_000_000_000;

/// A row that is independent of those before it.
pub struct Pivot {
    pub row: usize,
    pub column: usize,
    inverse: u64,
    /// The multiples of earlier pivots that were added to it.
    lower: Vec<(usize, u64)>,
    /// What was left after its leading entry, divided by that entry and negated.
    upper: Vec<(usize, u64)>,
}

/// A matrix in echelon form modulo `prime`.
pub struct Echelon {
    pub prime: u64,
    pub pivots: Vec<Pivot>,
    columns: usize,
}

pub fn residue(value: &IBig, prime: u64) -> u64 {
    (value % prime as i64).rem_euclid(prime as i64) as u64
}

impl Echelon {
    pub fn new(rows: &[Vec<(usize, IBig)>], columns: usize, prime: u64) -> Result<Self, SolveError> {
        let mut echelon = Self { prime, pivots: Vec::new(), columns };
        let mut pivot_in_column: Vec<Option<usize>> = vec![None; columns];
        let mut work = vec![0u128; columns];
        let mut multiplications = 0;
        for (row, entries) in rows.iter().enumerate() {
            entries.iter().for_each(|(column, value)| work[*column] = residue(value, prime).into());
            let mut lower = Vec::new();
            let mut rest = Vec::new();
            // A pivot's row holds only later columns, so one pass from the left eliminates them all.
            for column in entries.first().map_or(columns, |(column, _)| *column)..columns {
                let value = if work[column] == 0 { 0 } else { echelon.reduce(std::mem::take(&mut work[column])) };
                match pivot_in_column[column] {
                    _ if value == 0 => {}
                    None => rest.push((column, value)),
                    Some(index) => {
                        let upper = &echelon.pivots[index].upper;
                        upper.iter().for_each(|&(at, x)| work[at] += u128::from(value) * u128::from(x));
                        multiplications += upper.len();
                        lower.push((index, prime - value));
                    }
                }
            }
            multiplications += columns;
            if multiplications > MOST_MULTIPLICATIONS {
                return Err(SolveError::TooLarge);
            }
            if let Some((&(column, leading), rest)) = rest.split_first() {
                let inverse = echelon.invert(leading);
                let upper = rest.iter().map(|&(at, x)| (at, echelon.multiply(prime - x, inverse))).collect();
                pivot_in_column[column] = Some(echelon.pivots.len());
                echelon.pivots.push(Pivot { row, column, inverse, lower, upper });
            }
        }
        Ok(echelon)
    }

    /// The multiplications in one solve.
    pub fn solve_cost(&self) -> usize {
        self.pivots.iter().map(|pivot| pivot.lower.len() + pivot.upper.len() + 1).sum()
    }

    /// Solves the pivot rows, given their right-hand sides in order, with zero in every column that has no pivot.
    pub fn solve(&self, right: impl Iterator<Item = u64>) -> Vec<u64> {
        let combine = |start: u64, terms: &[(usize, u64)], known: &[u64]| {
            self.reduce(terms.iter().fold(start.into(), |sum, &(at, x)| sum + u128::from(x) * u128::from(known[at])))
        };
        let mut forward = Vec::with_capacity(self.pivots.len());
        for (pivot, value) in self.pivots.iter().zip(right) {
            forward.push(self.multiply(combine(value, &pivot.lower, &forward), pivot.inverse));
        }
        let mut solution = vec![0; self.columns];
        for (pivot, value) in self.pivots.iter().zip(forward).rev() {
            solution[pivot.column] = combine(value, &pivot.upper, &solution);
        }
        solution
    }

    fn reduce(&self, value: u128) -> u64 {
        (value % u128::from(self.prime)) as u64
    }

    fn multiply(&self, x: u64, y: u64) -> u64 {
        self.reduce(u128::from(x) * u128::from(y))
    }

    /// Fermat: x⁻¹ = x^(p − 2).
    fn invert(&self, x: u64) -> u64 {
        (0..52).rev().fold(1, |power, bit| {
            let square = self.multiply(power, power);
            if (self.prime - 2) >> bit & 1 == 1 { self.multiply(square, x) } else { square }
        })
    }
}
