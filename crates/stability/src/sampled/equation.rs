//! Mean-square stability at one step size, from the equation Q_s − E[MᵀQ_s′M | s] = αH.
//!
//! Suppose that its left side is positive definite in every state. Then the second moment contracts exactly if every
//! Q_s is positive definite too, as for any Markov jump linear system. Both
//! are tested on the result, so a poor solve can only leave the question undecided.

use std::cell::Cell;

use surestep_linalg::{Matrix, SignIteration, add_scaled};

use super::chain::{self, Chain};
use super::gmres::{self, System};
use super::moment::{Factors, SecondMoment};
use super::{MeanSquare, Obstacle};

/// An eigenvalue of A within this share of its norm from the imaginary axis may be on either side.
const EDGE: f64 = 1e-12;
/// A decrease below this share of the form itself may be rounding.
const ROUNDING: f64 = 1e-15;
/// A first solve allows the whole tolerance to each group of this many states.
const STATES_A_TOLERANCE: f64 = 16.0;

/// The multiplications that may still be spent. Counting them, not seconds, makes an answer repeatable.
pub struct Budget(Cell<usize>);

impl Budget {
    pub fn new(work: usize) -> Self {
        Self(Cell::new(work))
    }

    pub fn spend(&self, work: usize) {
        self.0.set(self.0.get().saturating_sub(work));
    }

    pub fn is_spent(&self) -> bool {
        self.0.get() == 0
    }
}

/// The expected update of a closed class, which rules at small step sizes.
pub struct Averaged {
    pub shares: Vec<f64>,
    pub a: Matrix,
    /// Solves AᵀX + XA = H.
    pub lyapunov: SignIteration,
}

impl Averaged {
    /// It exists if the expected update clearly converges.
    pub fn new(moment: &SecondMoment) -> Result<Self, Obstacle> {
        let shares = moment.stationary().ok_or(Obstacle::Unresolved)?;
        let a = moment.mean_update(&shares);
        let leftmost = a.eigenvalues().ok_or(Obstacle::Unresolved)?[0].re;
        if leftmost.abs() <= EDGE * a.norm() {
            return Err(Obstacle::Unresolved);
        }
        if leftmost < 0.0 {
            return Err(Obstacle::Grows);
        }
        let lyapunov = SignIteration::new(&a).filter(SignIteration::is_stable).ok_or(Obstacle::Unresolved)?;
        Ok(Self { shares, a, lyapunov })
    }
}

/// The equation of one part of a process.
#[derive(Clone, Copy)]
pub struct Equation<'a> {
    pub moment: &'a SecondMoment,
    pub averaged: Option<&'a Averaged>,
    pub budget: &'a Budget,
}

/// A solution, and what it shows.
pub struct Solution {
    pub forms: Matrix,
    pub verdict: MeanSquare,
}

impl Equation<'_> {
    /// Solves for a decrease of `right` in every state, to within `tolerance`.
    pub fn solve(&self, step_size: f64, right: &Matrix, guess: Option<Matrix>, tolerance: f64) -> Solution {
        let moment = self.moment;
        let right = moment.everywhere(right);
        let guess = guess.unwrap_or_else(|| right.scaled(0.0));
        let Some(system) = AtStepSize::new(*self, step_size) else {
            return Solution { forms: guess, verdict: MeanSquare::Undecided };
        };
        // The residual is measured over all states together. With many it is spread thin, so more of it may do.
        let spread = (moment.state_count() as f64 / STATES_A_TOLERANCE).sqrt().max(1.0);
        let solution = self.judged(&system, gmres::solve(&system, &right, guess, spread * tolerance));
        if solution.verdict == MeanSquare::Undecided && spread > 1.0 {
            return self.judged(&system, gmres::solve(&system, &right, solution.forms, tolerance));
        }
        solution
    }

    fn judged(&self, system: &AtStepSize<'_>, forms: Matrix) -> Solution {
        let moment = self.moment;
        let rounding = ROUNDING * forms.max_abs();
        let mut decrease = system.apply(&forms);
        for state in 0..decrease.rows() {
            decrease.row_mut(state).iter_mut().step_by(moment.weight_count() + 1).for_each(|entry| *entry -= rounding);
        }
        let verdict = if !moment.is_definite(&decrease) {
            MeanSquare::Undecided
        } else if moment.is_definite(&forms) {
            MeanSquare::Stable
        } else {
            MeanSquare::Unstable
        };
        Solution { forms, verdict }
    }

    /// The solution for H = I, no closer than its verdict needs.
    pub fn probe(&self, step_size: f64, guess: Option<Matrix>) -> Solution {
        self.solve(step_size, &Matrix::identity(self.moment.weight_count()).scaled(step_size), guess, step_size / 2.0)
    }
}

/// The equation at one step size, with a preconditioner in two levels. The expected update's Lyapunov equation finds
/// the form that all states share, and the chain alone then finds how they differ.
struct AtStepSize<'a> {
    equation: Equation<'a>,
    step_size: f64,
    /// I − P, shifted by a typical size of αL.
    chain: Chain<'a>,
}

impl<'a> AtStepSize<'a> {
    fn new(equation: Equation<'a>, step_size: f64) -> Option<Self> {
        let moment = equation.moment;
        let rate = match equation.averaged {
            Some(Averaged { a, .. }) => a.norm() / (a.rows() as f64).sqrt(),
            None if moment.is_closed() => moment.largest_update(),
            None => 0.0,
        };
        let chain = Chain::new(moment, step_size * rate)?;
        Some(Self { equation, step_size, chain })
    }
}

impl System for AtStepSize<'_> {
    fn apply(&self, forms: &Matrix) -> Matrix {
        self.equation.budget.spend(self.equation.moment.work());
        self.equation.moment.decrease(forms, Factors::at(self.step_size))
    }

    fn precondition(&self, residual: &Matrix) -> Option<Matrix> {
        let Equation { moment, averaged, budget } = self.equation;
        budget.spend(chain::SOLVE_WORK * moment.entry_count());
        let Some(averaged) = averaged else { return self.chain.solve(residual) };
        budget.spend(4 * moment.weight_count().pow(3));
        let shared = averaged.lyapunov.solve(&moment.mean_form(residual, &averaged.shares));
        let shared = moment.everywhere(&shared.scaled(self.step_size.recip()));
        let mut rest = self.apply(&shared);
        rest.entries_mut().iter_mut().zip(residual.entries()).for_each(|(rest, residual)| *rest = residual - *rest);
        let mut correction = self.chain.solve(&rest)?;
        add_scaled(correction.entries_mut(), 1.0, shared.entries());
        Some(correction)
    }

    fn may_step(&self, basis_size: usize) -> bool {
        self.equation.budget.spend(2 * basis_size * self.equation.moment.entry_count());
        !self.equation.budget.is_spent()
    }
}
