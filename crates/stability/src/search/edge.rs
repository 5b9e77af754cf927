//! Exact witnesses, for updates on the edge of stability or closer to it than doubles resolve.

use surestep_model::certificate::{fraction, matrix};
use surestep_numeric::{Dense, Evidence, ExactMatrix, Polynomial, Rational, Roots, round_down};
use surestep_verify::format::{Starts, Witness};

use super::{Search, Start, generic_weights};
use crate::spectrum::{exact_step_size_limit, step_size_limit};
use crate::{Cause, Decision, ExpectedUpdate, Verdict};

const MOST_POLYNOMIAL_WEIGHTS: usize = 64;
/// Limits on (weights)² × (bits of an entry), which is about the length of the numbers in Routh's table.
const MOST_ROUTH_BITS: usize = 300_000;
const CHEAP_ROUTH_BITS: usize = 30_000;

fn routh_bits(a: &ExactMatrix) -> usize {
    a.shape().0.pow(2) * a.bits()
}

/// Whether the polynomial of the update takes no noticeable time.
pub fn is_cheap(update: &ExpectedUpdate<Rational>) -> bool {
    update.size() <= 24 && routh_bits(&update.a) <= CHEAP_ROUTH_BITS
}

/// The minimal polynomial of one increment, within the size for polynomials.
pub fn minimal_polynomial(update: &ExpectedUpdate<Rational>, increment: &ExactMatrix) -> Option<Polynomial> {
    let a = (update.size() <= MOST_POLYNOMIAL_WEIGHTS).then(|| update.a.clone().reduced())?;
    (routh_bits(&a) <= MOST_ROUTH_BITS).then(|| Polynomial::minimal(&a, increment).ok())?
}

/// The polynomial whose roots are the eigenvalues that any increment reaches.
pub fn generic_polynomial(update: &ExpectedUpdate<Rational>) -> Option<Polynomial> {
    minimal_polynomial(update, &update.increment(&generic_weights(update.size())))
}

fn witness(polynomial: &Polynomial) -> Witness {
    Witness::Polynomial {
        coefficients: polynomial.coefficients().iter().map(|x| fraction(&x.clone().into())).collect(),
    }
}

impl Search<'_, '_> {
    /// Looks for ℓ with ℓᵀAᵏ = 0 and ℓᵀu ≠ 0.
    pub(super) fn prove_null_chain(&mut self, start: &Start) -> Option<Cause> {
        let mut space = self.left_null_space()?.clone();
        let mut known = 0;
        for length in 1.. {
            let overlaps = space.t_times(&start.increment).to_vec();
            if let Some(column) = overlaps.iter().position(|overlap| !overlap.is_zero()) {
                let left = matrix(&space.transposed().select_rows([column]).transposed().reduced());
                let cause = if length == 1 { Cause::Drift } else { Cause::JordanBlock };
                return self.prove(start.name.clone(), None, Witness::NullChain { left, length }).then_some(cause);
            }
            if std::mem::replace(&mut known, overlaps.len()) == overlaps.len() {
                break;
            }
            // The next space holds the ℓ with Aᵀℓ in this one.
            space = self.update.a.transposed().beside(&space).null_space().ok()?.select_rows(0..self.update.size());
        }
        None
    }

    pub(super) fn prove_convergence_by_polynomial(
        &mut self,
        from: Starts,
        polynomial: &Polynomial,
    ) -> Option<Decision> {
        if polynomial.roots_against(&Rational::ZERO) != Roots::Right {
            return None;
        }
        let limit = exact_step_size_limit(polynomial, step_size_limit(&self.eigenvalues));
        let step_size = round_down(if limit.is_finite() { 0.99 * limit } else { 1.0 }, 2)?;
        self.prove(from, Some(&step_size), witness(polynomial)).then(|| Decision {
            step_size_limit: Some(limit),
            proved_step_size: Some(step_size),
            ..Decision::new(Verdict::Converges, Evidence::Proved)
        })
    }

    pub(super) fn prove_divergence_by_polynomial(&mut self, start: &Start) -> Option<Cause> {
        let polynomial = minimal_polynomial(self.update, &start.increment)?;
        let cause = match polynomial.roots_against(&Rational::ZERO) {
            Roots::Right => return None,
            Roots::OnAxis => Cause::Rotation,
            Roots::Left => Cause::Growth,
        };
        self.prove(start.name.clone(), None, witness(&polynomial)).then_some(cause)
    }
}
