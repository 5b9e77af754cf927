//! Checks that sampled runs of TD(0) diverge with probability 1.

use num_rational::BigRational;
use num_traits::{One, Signed, Zero};

use super::format::{AlmostSureClaim, DivergingStarts, Expansion, Piece};
use super::updates::{Reduced, Updates};
use super::{Learner, two_forms};
use crate::definite::has_positive_minors;
use crate::format::Sampling;
use crate::model::{Model, reachable};
use crate::{Checked, Matrix, logarithm, require};

/// The binary places of each logarithm.
const PRECISION: u32 = 96;

/// Claim: at each stated step size α, from the stated starts, almost surely liminf log|w_t| / t ≥ `rate` · α.
pub fn check(model: &Model, claim: &AlmostSureClaim) -> Checked<String> {
    let (least, greatest) = (&claim.least_step_size, &claim.greatest_step_size);
    require(!least.0.is_negative() && least <= greatest && greatest.0.is_positive(), "there are no such step sizes")?;
    require(claim.rate.0.is_positive(), "the rate is not positive")?;
    let learner = Learner::new(model, claim.sampling, claim.stationary.as_ref())?;
    let (updates, sampling) = match (claim.sampling, &claim.visits) {
        (Sampling::Independent, None) => (Updates::independent(&learner)?, "on independent draws"),
        (Sampling::Trajectory, Some(visits)) => (Updates::along_trajectory(&learner, visits)?, "along trajectories"),
        _ => return Err("the visits are missing, or have no use".into()),
    };

    // Either witness shows that the product of the matrices grows. By the slab lemma, so does almost every run.
    let is_every_start = claim.from == DivergingStarts::EveryMovingStart;
    require(!(is_every_start && updates.has_rewards), "with rewards, the proof covers only almost every start")?;
    match &claim.witness {
        Expansion::TwoForms { pieces } => {
            require_cover(pieces, claim)?;
            for piece in pieces {
                two_forms::check(&updates, piece, &claim.rate.0)?;
            }
        }
        Expansion::Determinants { coordinates } => {
            let reduced = updates.reduced(coordinates)?;
            require_growing_volume(&updates, reduced.readings.shape().1, claim)?;
            if is_every_start {
                require_irreducible(&updates, &reduced)?;
            }
        }
    }

    let step_sizes = if least == greatest {
        format!("step size α = {least}")
    } else if least.0.is_zero() {
        format!("every step size α in (0, {greatest}]")
    } else {
        format!("every step size α in [{least}, {greatest}]")
    };
    let starts = if is_every_start { "every start that an update can move" } else { "almost every start" };
    Ok(format!(
        "Sampled runs of td (λ = 0) {sampling} diverge almost surely at {step_sizes}, from {starts}: in the long run log|w| grows by at least {} · α in a step.",
        claim.rate
    ))
}

/// Requires that the pieces leave out none of the claim's step sizes.
fn require_cover(pieces: &[Piece], claim: &AlmostSureClaim) -> Checked<()> {
    let (first, last) = pieces.first().zip(pieces.last()).ok_or("there are no pieces")?;
    let covers = first.least_root.0.pow(2) <= claim.least_step_size.0
        && pieces.windows(2).all(|pair| pair[0].greatest_root == pair[1].least_root)
        && last.greatest_root.0.pow(2) >= claim.greatest_step_size.0;
    require(covers, "the pieces do not cover the step sizes")
}

/// Requires Σ p log|1 − αd·x| ≥ n · `rate` · α, in n = `size` coordinates.
///
/// By the law of large numbers, the logarithm of the product's determinant grows by the left side in a step.
fn require_growing_volume(updates: &Updates, size: usize, claim: &AlmostSureClaim) -> Checked<()> {
    let ends = [&claim.least_step_size.0, &claim.greatest_step_size.0];
    let determinant = |step_size: &BigRational, gain: &BigRational| BigRational::one() - step_size * gain;
    let keeps_sign = |gain| (determinant(ends[0], gain) * determinant(ends[1], gain)).is_positive();
    require(updates.gains.iter().all(keeps_sign), "an update is singular at one of the step sizes")?;
    // With no zero between them the sum is concave in α, so the ends suffice.
    for step_size in ends {
        let least_logarithm = |gain| logarithm::enclose(&determinant(step_size, gain).abs(), PRECISION).low;
        let growth: BigRational =
            updates.frequencies.iter().zip(&updates.gains).map(|(p, gain)| p * least_logarithm(gain)).sum();
        let needed = &claim.rate.0 * step_size * BigRational::from_integer(size.into());
        require(growth >= needed, "the determinants do not grow at this rate")?;
    }
    Ok(())
}

/// Requires that the recurring updates have no common invariant subspace. Their product then grows equally fast from
/// every start (Furstenberg and Kifer, 1983).
///
/// If the d span, such a subspace holds some xᵢ. With xᵢ it holds each xⱼ that has dⱼ·xᵢ ≠ 0, so all x, which span.
fn require_irreducible(updates: &Updates, reduced: &Reduced) -> Checked<()> {
    let moves = |update: usize| reduced.directions.rows[update].iter().any(|entry| !entry.is_zero());
    let recurring: Vec<usize> =
        (0..updates.gains.len()).filter(|&update| updates.frequencies[update].is_positive() && moves(update)).collect();
    let kept = |all: &Matrix| Matrix::new(recurring.iter().map(|&row| all.rows[row].clone()).collect(), One::one());
    let (directions, readings) = (kept(&reduced.directions)?, kept(&reduced.readings)?);
    for vectors in [&directions, &readings] {
        require(has_positive_minors(vectors.t_times(vectors)?.rows), "the updates do not span the coordinates")?;
    }
    let count = recurring.len();
    let products = directions.times_t(&readings)?;
    let pairs = (0..count).flat_map(|from| (0..count).map(move |to| (from, to)));
    let links: Vec<(usize, usize)> = pairs.filter(|&(from, to)| !products.rows[from][to].is_zero()).collect();
    let forwards = reachable(links.iter().copied(), count, [0]);
    let backwards = reachable(links.iter().map(|&(from, to)| (to, from)), count, [0]);
    require(forwards.into_iter().chain(backwards).all(|seen| seen), "the updates may keep a subspace")
}
