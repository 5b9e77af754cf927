//! The average KL divergence of the proposal from the old policy.

use surestep_model::certificate::{Prover, matrix};
use surestep_model::{Mdp, Proposal, support};
use surestep_numeric::{ExactMatrix, Number};
use surestep_verify::format::{Claim, Region, TrustRegionClaim};

/// E_{s∼d} KL(π′ ‖ π), with d the old policy's `visits` normalised.
pub fn average<N: Number>(mdp: &Mdp<N>, proposal: &Proposal<N>, visits: &[N]) -> f64 {
    let total: f64 = visits.iter().map(N::to_double).sum();
    let in_state =
        |state| mdp.choices(state).map(|choice| term(&proposal.new.0[choice], &proposal.old.0[choice])).sum::<f64>();
    support(visits).map(|state| visits[state].to_double().max(f64::MIN_POSITIVE) / total * in_state(state)).sum()
}

/// q ln(q/p) − q + p. These add up to the divergence, and none is negative, so close policies lose no digits.
fn term<N: Number>(new: &N, old: &N) -> f64 {
    if *new == N::ZERO || *old == N::ZERO {
        return if *new == N::ZERO { old.to_double() } else { f64::INFINITY };
    }
    let change = ((new.clone() - old) / old).to_double();
    if change.abs() < 1e-3 {
        return old.to_double()
            * change
            * change
            * (0.5 - change / 6.0 + change * change / 12.0 - change.powi(3) / 20.0);
    }
    let ratio = (new.clone() / old).to_double().clamp(f64::MIN_POSITIVE, f64::MAX);
    new.to_double() * ratio.ln() - (new.clone() - old).to_double()
}

/// Has the checker enclose the divergence ever more tightly, until the radius falls on one side.
pub fn prove_within_radius(visits: &ExactMatrix, prover: &mut Prover<'_>) -> Option<bool> {
    let attempts =
        [48, 256, 2_048].into_iter().flat_map(|precision| [(Region::Within, precision), (Region::Outside, precision)]);
    let mut proved = attempts.filter(|&(verdict, precision)| {
        prover.prove(Claim::TrustRegion(TrustRegionClaim { verdict, visits: matrix(visits), precision }))
    });
    proved.next().map(|(verdict, _)| verdict == Region::Within)
}
