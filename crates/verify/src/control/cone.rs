//! Divergence from some starts: a cone that the update never leaves, and in which it moves outwards.
//!
//! With J = `form` and v = `axis`, the cone is Γ = {u: uᵀJu ≥ 0, vᵀJu ≥ 0}. The starts are those whose u = y − z is
//! strictly inside it, where z = `apex`.

use num_bigint::BigInt;
use num_integer::Integer;
use num_rational::BigRational;
use num_traits::{One, Signed, Zero};

use super::contraction::congruent;
use super::positive::require_positive;
use super::system::{System, is_identity, magnitudes};
use crate::format::{Arrival, Cone};
use crate::{Checked, Matrix, require, require_precision};

/// Bounds the steps of an arrival times the entries of Φ, C and G.
const MOST_WORK: usize = 20_000_000;

/// Requires that each step of size α ≤ `step_size` keeps u inside Γ, and multiplies uᵀJu by at least 1 + 2εα.
pub fn require_cone(system: &System, step_size: &BigRational, cone: &Cone) -> Checked<()> {
    let Cone { form, axis, apex, .. } = cone;
    let size = system.size();
    require(axis.shape() == (size, 1) && apex.shape() == (size, 1), "a witness has the wrong shape")?;

    // J is positive along v and negative on all that is J-orthogonal to v. So Γ is convex, and xᵀJu ≥ 0 for x, u in Γ.
    let normal = form.times(axis)?;
    let height = axis.dot(&normal)?;
    require(height.is_positive(), "the axis is not inside the cone")?;
    let outer = normal.times_t(&normal)?;
    require_positive(&outer.plus(&outer)?.minus(&form.scaled(&height))?, "the cone is not convex")?;

    // The policy is greedy on z + Γ, so there the increment is b − Ay, with A = C − Σ gₛφ(s, π(s))ᵀ.
    let states = system.entered_states();
    require(cone.policy.len() == states.len(), "the policy is not that of the entered states")?;
    require(is_identity(&form.times(&cone.form_inverse)?)?, "the inverse does not invert the form")?;
    let mut a = system.decay.clone();
    for state in states {
        let chosen = system.row(state.pair(cone.policy.get(state.name).ok_or("an entered state has no action")?)?);
        a = a.minus(&system.inflow(state).times(&chosen)?)?;
        for pair in state.pairs.clone() {
            // These put J⁻¹h in Γ, so the gap h has h·u ≥ 0 for every u in Γ.
            let gap = chosen.minus(&system.row(pair))?.transposed();
            let on_cone = gap.dot(axis)?.is_positive() && gap.dot(&cone.form_inverse.times(&gap)?)?.is_positive();
            require(gap.is_zero() || on_cone, "the policy is not greedy on the cone")?;
            require(!gap.dot(apex)?.is_negative(), "the policy is not greedy at the apex")?;
        }
    }

    // A step turns u into (I − αA)u + α(b − Az). The first term gains if −JA − AᵀJ − 2εJ + αAᵀJA ≻ 0, which is linear in
    // α, so its two ends suffice. As every smaller step gains too, that term cannot pass from Γ to −Γ.
    require(cone.rate.0.is_positive(), "the growth rate is not positive")?;
    let half = form.times(&a.shifted(&cone.rate.0)?)?.scaled(&-BigRational::one());
    let at_zero = half.plus(&half.transposed())?;
    require_positive(&at_zero, "small steps are not shown to move outwards")?;
    let at_step_size = at_zero.plus(&congruent(form, &a)?.scaled(step_size))?;
    require_positive(&at_step_size, "the largest step is not shown to move outwards")?;

    // The second term is in Γ, so adding it keeps u in Γ and does not lower uᵀJu.
    let push = system.constant.minus(&a.times(apex)?)?;
    let is_in_cone = !push.dot(&form.times(&push)?)?.is_negative() && !push.dot(&normal)?.is_negative();
    require(is_in_cone, "the increment at the apex is not in the cone")
}

/// Requires that the run from `start` is strictly inside a checked cone after the arrival's steps.
///
/// Exact iterates soon grow too long. So each is rounded down to p binary places, and `error` bounds the distance of
/// each entry from the true run, in units of 2⁻ᵖ.
pub fn require_arrival(
    system: &System,
    start: &Matrix,
    largest_step: &BigRational,
    cone: &Cone,
    arrival: &Arrival,
) -> Checked<()> {
    let step_size = &arrival.step_size.0;
    require(step_size.is_positive() && step_size <= largest_step, "the cone does not cover the run's step size")?;
    require_precision(arrival.precision)?;
    let entries = system.size() * (system.features.shape().0 + system.size() + system.states.len());
    require(arrival.steps as usize <= MOST_WORK / entries, "the run is too long")?;
    let scale = BigInt::one() << arrival.precision;
    let rounded = |y: &Matrix| y.map(scale.clone(), |x| (x * &scale).div_floor(&y.denominator));

    // A step stretches the greatest difference between two runs by at most ‖K‖ + ‖H‖‖Φ‖.
    let [k, h] = system.step_matrices(step_size)?;
    let stretch = largest_row_sum(&k) + largest_row_sum(&h) * largest_row_sum(&system.features);
    let mut y = rounded(start);
    let mut error = BigInt::one();
    for _ in 0..arrival.steps {
        y = rounded(&y.plus(&system.increment(&y)?.scaled(step_size))?);
        error = (error * stretch.numer()).div_ceil(stretch.denom()) + 1;
        require(error.bits() <= scale.bits() && y.largest_numerator().bits() <= 4 * scale.bits(), "the run is lost")?;
    }

    // The true u is within `radius` of this one, entry by entry, which can lower uᵀJu by `radius`ᵀ|J|(2|u| + `radius`).
    let u = y.minus(&cone.apex)?;
    let radius = u.map(scale, |_| error.clone());
    let reach = magnitudes(&u.plus(&u)?).plus(&radius)?;
    let is_between_walls = u.dot(&cone.form.times(&u)?)? > radius.dot(&magnitudes(&cone.form).times(&reach)?)?;
    // All that is within the radius then lies in one half of the double cone, which is that of u.
    let is_in_front = u.dot(&cone.form.times(&cone.axis)?)?.is_positive();
    require(is_between_walls && is_in_front, "the run is not shown to be inside the cone")
}

/// The norm that goes with the max norm of vectors.
fn largest_row_sum(matrix: &Matrix) -> BigRational {
    let sums = matrix.rows.iter().map(|row| row.iter().map(BigInt::abs).sum::<BigInt>());
    BigRational::new(sums.fold(BigInt::zero(), BigInt::max), matrix.denominator.clone())
}
