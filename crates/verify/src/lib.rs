//! The certificate format and its checker.
//!
//! The checker trusts nothing but the problem inside the certificate. It rebuilds every matrix from that problem,
//! and the witnesses spare it any search: it only multiplies and compares integers. It has no floating point and
//! uses no other crate of this project. `docs/certificates.md` is the specification.
//!
//! To read it, begin at [`Checker::check`], which hands each kind of claim to one function. That function states its
//! claim, and each `require` in it is one step of the proof. `model` checks the problem, `update` rebuilds a learner's
//! matrices, `approximate` bounds their error where the witnesses are rounded, and `matrix`, `product`, `definite`, `routh`
//! and `logarithm` hold the arithmetic.

#![deny(clippy::float_arithmetic)]

mod approximate;
mod blow_up;
mod control;
mod definite;
pub mod format;
mod logarithm;
mod matrix;
mod mean_square;
mod model;
mod number;
mod optimum;
mod plan;
mod product;
mod proposal;
mod routh;
mod sampled;
mod stability;
#[cfg(test)]
mod tests;
mod update;

pub use matrix::Matrix;
pub use model::{chance, lookup, support};
pub use num_bigint::BigInt;
pub use num_rational::BigRational;
pub use number::Fraction;

use format::{Certificate, Claim, ControlClaim, Problem, Update};
use model::Model;
use update::System;

/// The checked value, or the reason that a proof fails.
pub type Checked<T> = Result<T, String>;

fn require(holds: bool, otherwise: &str) -> Checked<()> {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}

/// Bounds the binary places that a witness may ask for, and so the work.
fn require_precision(precision: u32) -> Checked<()> {
    const MOST_PRECISION: u32 = 8_192;
    require(precision <= MOST_PRECISION, "the precision is above 8,192 bits")
}

/// Checks claims about one problem.
pub struct Checker<'a> {
    model: Model<'a>,
    /// Claims about one update come together, so its matrices are built once.
    last_system: Option<(Update, System)>,
}

impl<'a> Checker<'a> {
    /// Checks that `problem` is well formed.
    pub fn new(problem: &'a Problem) -> Checked<Self> {
        Ok(Self { model: Model::new(problem)?, last_system: None })
    }

    /// A and b of the last stability claim, as the checker rebuilt them.
    pub fn last_update(&self) -> Option<[&Matrix; 2]> {
        self.last_system.as_ref().map(|(_, system)| [&system.a, &system.b])
    }

    /// How far their entries can be from the true ones. It is 0 unless the claim's solutions are approximate.
    pub fn last_miss(&self) -> Option<&BigRational> {
        self.last_system.as_ref().map(|(_, system)| &system.miss)
    }

    /// C, G and b of a control claim, as the checker rebuilds them.
    pub fn control_update(&self, claim: &ControlClaim) -> Checked<[Matrix; 3]> {
        control::matrices(&self.model, claim)
    }

    /// Checks one claim, and states in words what has been proved.
    pub fn check(&mut self, claim: &Claim) -> Checked<String> {
        match claim {
            Claim::Stability(claim) => {
                let system = match self.last_system.take() {
                    Some((update, system)) if update == claim.update => system,
                    _ => System::new(&self.model, &claim.update)?,
                };
                let checked = stability::check(&self.model, &system, claim);
                self.last_system = Some((claim.update.clone(), system));
                checked
            }
            Claim::TraceCycle(claim) => blow_up::trace_cycle::check(&self.model, claim),
            Claim::AlmostSure(claim) => blow_up::almost_sure::check(&self.model, claim),
            Claim::MeanSquare(claim) => mean_square::check(&self.model, claim),
            Claim::Control(claim) => control::check(&self.model, claim),
            Claim::FixedPoints(claim) => control::check_fixed_points(&self.model, claim),
            Claim::Proposal(claim) => proposal::check_costs(&self.model, claim),
            Claim::TrustRegion(claim) => proposal::check_trust_region(&self.model, claim),
            Claim::Evaluation(claim) => optimum::check_evaluation(&self.model, claim),
            Claim::Optimum(claim) => optimum::check_optimum(&self.model, claim),
            Claim::Plan(claim) => plan::check(&self.model, claim),
            Claim::SampledCheck(claim) => sampled::check(&self.model, claim),
        }
    }
}

/// Checks every claim of `certificate`, which is valid only when all of them hold.
pub fn verify(certificate: &Certificate) -> Checked<Vec<Checked<String>>> {
    require(!certificate.claims.is_empty(), "the certificate makes no claim")?;
    let mut checker = Checker::new(&certificate.problem)?;
    Ok(certificate.claims.iter().map(|claim| checker.check(claim)).collect())
}
