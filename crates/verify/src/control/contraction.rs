//! Convergence: each step brings any two runs closer, in some norm.
//!
//! Let e be the difference of two runs, and dₛ that of their maxima in state s. A step turns e into Ke + Hd, and dₛ lies
//! between the least and the greatest φ(s, a)·e. A contraction has one fixed point, which every start approaches. A
//! smaller step is an average of this step and of staying put, so it contracts too.

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{One, Signed};

use super::positive::require_positive;
use super::system::{System, magnitudes};
use crate::format::{Anchor, MaxNorm, Quadratic};
use crate::{Checked, Matrix, require};

/// Requires that a step shrinks eᵀQe.
///
/// Each sector Πₛ is a form in (e, dₛ) that is concave in dₛ, and positive at each dₛ = φ(s, a)·e. So it is not negative
/// at the true dₛ, and eᵀQe − (Ke + Hd)ᵀQ(Ke + Hd) − αΣΠₛ ≻ 0 in (e, d) leaves a strict gain.
pub fn require_quadratic(system: &System, step_size: &BigRational, witness: &Quadratic) -> Checked<()> {
    let size = system.size();
    let states = system.entered_states();
    require(witness.sectors.len() == states.len(), "the sectors are not those of the entered states")?;
    require_positive(&witness.norm, "the norm is not positive definite")?;

    // These matrices take (e, d) to e before and after the step.
    let width = size + states.len();
    let before = Matrix::eye(size, width);
    let [mut after, _] = system.step_matrices(step_size)?;
    for state in &states {
        after = after.beside(&system.inflow(state).scaled(step_size))?;
    }
    let mut gain = congruent(&witness.norm, &before)?.minus(&congruent(&witness.norm, &after)?)?;

    for (at, state) in states.iter().enumerate() {
        let sector = witness.sectors.get(state.name).ok_or("an entered state has no sector")?;
        require(sector.shape() == (size + 1, size + 1), "a witness has the wrong shape")?;
        require(!sector.entry(size, size).is_positive(), "a sector is not concave")?;
        for pair in state.pairs.clone() {
            let at_action = Matrix::eye(size, size).above(&system.row(pair))?;
            require_positive(&congruent(sector, &at_action)?, "a sector does not hold an action")?;
        }
        let own_maximum = (0..width).map(|column| BigInt::from(column == size + at)).collect();
        let own_part = before.above(&Matrix::new(vec![own_maximum], BigInt::one())?)?;
        gain = gain.minus(&congruent(&sector.scaled(step_size), &own_part)?)?;
    }
    if let Some(anchor) = &witness.anchor {
        gain = gain.minus(&slack_products(system, anchor)?.scaled(step_size))?;
    }
    require_positive(&gain, "a step is not shown to shrink the norm")
}

/// A form in (e, d) that is not negative when the second run rests at the anchor. Each step then brings the first closer
/// to it, though perhaps not to other runs.
///
/// If π is greedy at the anchor, each slack dₛ − φ(s, π(s))·e is a run's maximum less its value of π(s). No slack is
/// negative, and so no product of two.
fn slack_products(system: &System, Anchor { point, policy, products }: &Anchor) -> Checked<Matrix> {
    require(system.increment(point)?.is_zero(), "the anchor is not a fixed point")?;
    require(!products.rows.iter().flatten().any(BigInt::is_negative), "a product of slacks has a negative factor")?;
    let values = system.features.times(point)?;
    let maxima = system.maxima(&values);
    let states = system.entered_states();
    require(policy.len() == states.len(), "the policy is not that of the entered states")?;
    let mut rows = Vec::new();
    for state in &states {
        let pair = state.pair(policy.get(state.name).ok_or("an entered state has no action")?)?;
        require(values.rows[pair] == maxima.rows[state.index], "the policy is not greedy at the anchor")?;
        rows.push(system.features.rows[pair].clone());
    }
    let chosen = Matrix::new(rows, system.features.denominator.clone())?;
    let slacks = chosen.scaled(&-BigRational::one()).beside(&Matrix::eye(states.len(), states.len()))?;
    congruent(products, &slacks)
}

/// Requires that a step shrinks max |eᵢ|/ξᵢ: where |e| ≤ ξ, the next |e| is at most |K|ξ + |H| max |φ|·ξ, and that is < ξ.
pub fn require_max_norm(system: &System, step_size: &BigRational, MaxNorm { scales }: &MaxNorm) -> Checked<()> {
    let is_positive = |vector: &Matrix| vector.rows.iter().flatten().all(BigInt::is_positive);
    require(scales.shape() == (system.size(), 1) && is_positive(scales), "the scales are not a positive vector")?;
    let [k, h] = system.step_matrices(step_size)?;
    let maxima = system.maxima(&magnitudes(&system.features).times(scales)?);
    let bound = magnitudes(&k).times(scales)?.plus(&magnitudes(&h).times(&maxima)?)?;
    require(is_positive(&scales.minus(&bound)?), "a step is not shown to shrink the norm")
}

/// `map`ᵀ · `form` · `map`.
pub fn congruent(form: &Matrix, map: &Matrix) -> Checked<Matrix> {
    map.t_times(&form.times(map)?)
}
