//! Checks the chance that CPO's sampled test accepts a proposal, when an episode is one step.

use std::collections::BTreeMap;

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{One, Pow, Signed, Zero};

use crate::format::{Acceptance, SampledCheckClaim, Table, Transition};
use crate::model::{Model, chance, lookup};
use crate::proposal::Pair;
use crate::{Checked, Fraction, Matrix, require};

const MOST_KINDS: usize = 64;
const MOST_EPISODES: u32 = 10_000;
const MOST_SAMPLES: u32 = 100_000;

/// One way that an episode can go.
struct Kind<'a> {
    row: &'a Transition,
    ratio: BigRational,
    /// Its chance, times the denominator common to all kinds.
    weight: &'a BigInt,
}

/// The episodes of a sample that began in one state.
#[derive(Default)]
struct Tally {
    total_cost: BigRational,
    episodes: BigInt,
}

/// Claim: a sample of the old policy's episodes passes CPO's test with the stated chance. Every sample is enumerated.
pub fn check(model: &Model, claim: &SampledCheckClaim) -> Checked<String> {
    let pair = Pair::new(model)?;
    let episodes = claim.episodes;
    let start = model.problem.start.as_ref().ok_or("the problem has no start")?;

    // Each first step that can happen, and its chance.
    let mut rows: Vec<&Transition> = Vec::new();
    let mut chances: Vec<Fraction> = Vec::new();
    for step in &pair.old.steps {
        let probability = lookup(start, &step.row.state) * &step.probability;
        if probability.is_positive() {
            rows.push(step.row);
            chances.push(Fraction(probability));
        }
    }
    // The first step is all that counts of an episode.
    let is_one_step = model.problem.discount.0.is_zero() || rows.iter().all(|row| row.terminated);
    require(is_one_step, "an episode can last more than one step")?;

    // Up to their order, n episodes of k kinds make C(n + k − 1, k − 1) samples.
    let too_many = "there are too many samples to enumerate";
    require(rows.len() <= MOST_KINDS && (1..=MOST_EPISODES).contains(&episodes), too_many)?;
    let samples = (1..rows.len()).fold(BigInt::one(), |count, k| count * (episodes as usize + k) / k);
    require(samples <= MOST_SAMPLES.into(), too_many)?;

    let chances = Matrix::from_fractions(&[&chances])?;
    let ratio = |row: &Transition| {
        chance(&pair.proposal.new, &row.state, &row.action) / chance(&pair.proposal.old, &row.state, &row.action)
    };
    let kinds: Vec<Kind> =
        rows.iter().zip(&chances.rows[0]).map(|(row, weight)| Kind { row, ratio: ratio(row), weight }).collect();
    let accepted = accepted_weight(&kinds, &mut Vec::new(), episodes, &model.problem.limits);
    let all = Pow::pow(&chances.denominator, episodes);

    // The stated chance is accepted/all.
    let stated = &claim.accept_probability;
    require(accepted * stated.0.denom() == all * stated.0.numer(), "the stated chance is wrong")?;
    let verdict = if stated.0.is_zero() {
        Acceptance::Never
    } else if stated.0.is_one() {
        Acceptance::Always
    } else {
        Acceptance::Sometimes
    };
    require(verdict == claim.verdict, "the verdict does not follow from the chance")?;
    Ok(format!("CPO's sampled check with n = {episodes} accepts the proposal with probability {}.", stated.as_chance()))
}

/// The multinomial weight of the samples that pass, given the `counts` of the first kinds and the episodes `left`.
fn accepted_weight(kinds: &[Kind], counts: &mut Vec<u32>, left: u32, limits: &Table) -> BigInt {
    let weight = kinds[counts.len()].weight;
    let mut total = BigInt::zero();
    let mut factor = BigInt::one();
    if counts.len() + 1 == kinds.len() {
        // The last kind takes the episodes that are left, which completes a sample.
        counts.push(left);
        if limits.iter().all(|(name, limit)| passes(kinds, counts, name, &limit.0)) {
            total = Pow::pow(weight, left);
        }
        counts.pop();
        return total;
    }
    // `factor` is C(left, count) · weight^count.
    for count in 0..=left {
        counts.push(count);
        total += &factor * accepted_weight(kinds, counts, left - count, limits);
        counts.pop();
        factor = factor * weight * (left - count) / (count + 1);
    }
    total
}

/// Whether Σ (c + ρ(c − its state's sample mean) − limit) over the sample is at most 0.
fn passes(kinds: &[Kind], counts: &[u32], name: &str, limit: &BigRational) -> bool {
    let drawn = || kinds.iter().zip(counts.iter().copied()).filter(|&(_, count)| count > 0);
    let mut by_state: BTreeMap<&str, Tally> = BTreeMap::new();
    for (kind, count) in drawn() {
        let tally = by_state.entry(&kind.row.state).or_default();
        tally.total_cost += lookup(&kind.row.costs, name) * BigInt::from(count);
        tally.episodes += count;
    }
    let mut excess = BigRational::zero();
    for (kind, count) in drawn() {
        let cost = lookup(&kind.row.costs, name);
        let tally = &by_state[kind.row.state.as_str()];
        let advantage = &cost - &tally.total_cost / &tally.episodes;
        excess += (cost + &kind.ratio * advantage - limit) * BigInt::from(count);
    }
    !excess.is_positive()
}
