//! Divergence from every start: a direction along which every step gains.

use num_rational::BigRational;
use num_traits::Signed;

use super::system::System;
use crate::format::Drift;
use crate::model::chance;
use crate::{Checked, Fraction, Matrix, require};

/// Requires ℓ·(b − Cy + Gm) ≥ ℓ·b > 0 for every y, so that each step adds at least αℓ·b to ℓ·y.
///
/// The shares u ≥ 0 of state s add up to ℓ·gₛ. A maximum is at least any average, so ℓ·Gm ≥ Σ uφ·y, and that is ℓ·Cy.
pub fn require_drift(system: &System, Drift { direction, shares }: &Drift) -> Checked<()> {
    let mut all_shares = Vec::new();
    for state in &system.states {
        let own: Vec<BigRational> = state.actions.iter().map(|action| chance(shares, state.name, action)).collect();
        require(!own.iter().any(BigRational::is_negative), "a share is negative")?;
        let adds_up = own.iter().sum::<BigRational>() == direction.dot(&system.inflow(state))?;
        require(adds_up, "the shares of a state do not add up to its inflow")?;
        all_shares.extend(own.into_iter().map(Fraction));
    }
    let shared_features = system.features.t_times(&Matrix::vector(&all_shares)?)?;
    require(shared_features.equals(&system.decay.t_times(direction)?)?, "the shares do not balance the decay")?;
    require(direction.dot(&system.constant)?.is_positive(), "the rewards do not push along the direction")
}
