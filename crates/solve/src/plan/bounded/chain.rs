//! Solves x = b + Px for the chain of a policy that is sure to end, one strongly connected component after the other.
//!
//! No bound relies on this. A small component is solved by elimination. A large one goes to BiCGSTAB on Gauss–Seidel
//! sweeps, and is factored if that stalls.

use std::cell::Cell;
use std::ops::Range;

use surestep_linalg::{Matrix, SparseLu, add_scaled, dot};

use crate::float::largest;
use crate::plan::graph::{Components, Graph};

const LARGEST_ELIMINATED: usize = 48;
const MOST_REFINEMENTS: usize = 5;

/// Rows of (position, chance).
#[derive(Default)]
struct Rows {
    ends: Vec<u32>,
    entries: Vec<(u32, f64)>,
}

impl Rows {
    #[inline]
    fn row(&self, row: usize) -> &[(u32, f64)] {
        &self.entries[self.ends[row] as usize..self.ends[row + 1] as usize]
    }

    #[inline]
    fn times(&self, row: usize, values: &[f64]) -> f64 {
        self.row(row).iter().fold(0.0, |sum, &(at, chance)| sum + chance * values[at as usize])
    }
}

/// P, by position in the order of its components.
pub struct Chain {
    pub components: Components,
    /// The moves to earlier components, and those to other states of the same, counted from its first.
    outer: Rows,
    inner: Rows,
    /// 1 less the chance of staying.
    leaving: Vec<f64>,
}

impl Chain {
    /// The chain of `policy` with these `components`. Each state's chance of leaving is raised by `leak`.
    pub fn new(graph: &Graph<f64>, policy: &[u32], components: Components, leak: f64) -> Self {
        let mut positions = vec![0; graph.size()];
        components.order.iter().zip(0u32..).for_each(|(&state, position)| positions[state as usize] = position);
        let rows = || Rows { ends: vec![0], entries: Vec::new() };
        let (mut outer, mut inner) = (rows(), rows());
        let mut leaving = Vec::with_capacity(graph.size());
        for span in components.spans() {
            for &state in &components.order[span.clone()] {
                let choice = policy[state as usize] as usize;
                let mut leaves = if choice < graph.choice_count() { 0.0 } else { 1.0 };
                for (next, &chance) in (leaves == 0.0).then(|| graph.outcomes(choice)).into_iter().flatten() {
                    match positions.get(next as usize) {
                        Some(_) if next == state => continue,
                        Some(&at) if (at as usize) < span.start => outer.entries.push((at, chance)),
                        Some(&at) => inner.entries.push((at - span.start as u32, chance)),
                        None => {}
                    }
                    leaves += chance;
                }
                leaving.push(leaves + leak);
                outer.ends.push(outer.entries.len() as u32);
                inner.ends.push(inner.entries.len() as u32);
            }
        }
        Self { components, outer, inner, leaving }
    }

    /// Moves `values` to where each residual is about `accuracy`, or at rounding level. `is_stiff` remembers that iterating stalled.
    pub fn solve(&self, amount: impl Fn(usize) -> f64, values: &mut [f64], accuracy: f64, is_stiff: &Cell<bool>) {
        let order = &self.components.order;
        let mut ordered: Vec<f64> = order.iter().map(|&state| values[state as usize]).collect();
        for span in self.components.spans() {
            let (earlier, later) = ordered.split_at_mut(span.start);
            let constant = |row: usize| amount(order[row] as usize) + self.outer.times(row, earlier);
            if span.len() == 1 {
                later[0] = constant(span.start) / self.leaving[span.start];
            } else {
                let constants: Vec<f64> = span.clone().map(constant).collect();
                Loop { chain: self, span: span.clone() }.solve(
                    &constants,
                    &mut later[..span.len()],
                    accuracy,
                    is_stiff,
                );
            }
        }
        order.iter().zip(ordered).for_each(|(&state, value)| values[state as usize] = value);
    }
}

/// A component with several states.
struct Loop<'a> {
    chain: &'a Chain,
    span: Range<usize>,
}

impl Loop<'_> {
    fn solve(&self, constants: &[f64], values: &mut [f64], accuracy: f64, is_stiff: &Cell<bool>) {
        let Chain { inner, leaving, .. } = self.chain;
        if !largest(values).is_finite() {
            values.fill(0.0);
        }
        let mut factors: Option<SparseLu> = None;
        let mut last_error = f64::INFINITY;
        for _ in 0..MOST_REFINEMENTS {
            // A residual at the rounding of its own value cannot be mended, and must not hide those of smaller values.
            let residual = |(at, row): (usize, usize)| {
                let residual = constants[at] + inner.times(row, values) - leaving[row] * values[at];
                if residual.abs() <= 2.0 * f64::EPSILON * values[at].abs() { 0.0 } else { residual }
            };
            let residuals: Vec<f64> = self.span.clone().enumerate().map(residual).collect();
            let error = largest(&residuals);
            if error <= accuracy || error > std::mem::replace(&mut last_error, error) / 2.0 || !error.is_finite() {
                return;
            }
            let correction = if self.span.len() <= LARGEST_ELIMINATED {
                Some(self.eliminated(residuals))
            } else {
                let iterated = (!is_stiff.get()).then(|| self.iterated(&residuals, accuracy.max(1e-10 * error) / 2.0));
                iterated.flatten().or_else(|| {
                    is_stiff.set(true);
                    factors = factors.take().or_else(|| SparseLu::new(self.span.len(), &mut self.entries()));
                    Some(factors.as_ref()?.solve(&Matrix::vector(residuals))?.column(0))
                })
            };
            let Some(correction) = correction else { return };
            add_scaled(values, 1.0, &correction);
        }
    }

    /// Those of I − P. Entries at one place add up.
    fn entries(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        self.span.clone().enumerate().flat_map(|(at, row)| {
            let moves = self.chain.inner.row(row).iter().map(move |&(next, chance)| (at, next as usize, -chance));
            moves.chain([(at, at, self.chain.leaving[row])])
        })
    }

    /// Gaussian elimination, which needs no pivoting here.
    fn eliminated(&self, mut right: Vec<f64>) -> Vec<f64> {
        let size = right.len();
        let mut system = vec![0.0; size * size];
        self.entries().for_each(|(row, column, entry)| system[row * size + column] += entry);
        for pivot in 0..size {
            let (above, below) = system.split_at_mut((pivot + 1) * size);
            let pivot_row = &above[pivot * size + pivot..];
            for (row, entries) in (pivot + 1..).zip(below.chunks_mut(size)).filter(|(_, entries)| entries[pivot] != 0.0)
            {
                let factor = entries[pivot] / pivot_row[0];
                add_scaled(&mut entries[pivot..], -factor, pivot_row);
                right[row] -= factor * right[pivot];
            }
        }
        for row in (0..size).rev() {
            let entries = &system[row * size..][..size];
            right[row] = (right[row] - dot(&entries[row + 1..], &right[row + 1..])) / entries[row];
        }
        right
    }

    /// One Gauss–Seidel sweep.
    #[inline]
    fn sweep(&self, constant: impl Fn(usize) -> f64, values: &mut [f64]) {
        for (at, row) in self.span.clone().enumerate() {
            values[at] = (constant(at) + self.chain.inner.times(row, values)) / self.chain.leaving[row];
        }
    }

    /// `vector` less what a sweep without constants makes of it.
    fn change(&self, vector: &[f64], image: &mut [f64]) {
        image.copy_from_slice(vector);
        self.sweep(|_| 0.0, image);
        image.iter_mut().zip(vector).for_each(|(image, own)| *image = own - *image);
    }

    /// Van der Vorst's BiCGSTAB (1992) for the fixed point of a sweep, unless it stalls.
    fn iterated(&self, right: &[f64], target: f64) -> Option<Vec<f64>> {
        let size = right.len();
        let mut solution = vec![0.0; size];
        let mut residual = solution.clone();
        self.sweep(|at| right[at], &mut residual);
        // A dense shadow residual avoids the breakdown that a sparse right side would cause.
        let shadow: Vec<f64> = (0..size).map(|at| 0.5 + (at * 7_919 % 1_024) as f64 / 1_024.0).collect();
        let mut direction = residual.clone();
        let (mut image, mut second) = (solution.clone(), solution.clone());
        let mut rho = dot(&shadow, &residual);
        for _ in 0..60 + 2 * size.isqrt() {
            match largest(&residual) {
                error if error <= target => return Some(solution),
                error if !error.is_finite() => return None,
                _ => {}
            }
            self.change(&direction, &mut image);
            let alpha = rho / dot(&shadow, &image);
            add_scaled(&mut solution, alpha, &direction);
            add_scaled(&mut residual, -alpha, &image);
            self.change(&residual, &mut second);
            let omega = dot(&second, &residual) / dot(&second, &second).max(f64::MIN_POSITIVE);
            add_scaled(&mut solution, omega, &residual);
            add_scaled(&mut residual, -omega, &second);
            let previous = std::mem::replace(&mut rho, dot(&shadow, &residual));
            let beta = rho / previous * alpha / omega;
            for ((direction, residual), image) in direction.iter_mut().zip(&residual).zip(&image) {
                *direction = residual + beta * (*direction - omega * image);
            }
        }
        None
    }
}
