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

pub fn check(model: &Model, claim: &SampledCheckClaim) -> Checked<String> {
    let (pair, episodes) = (Pair::new(model)?, claim.episodes);
    let start = model.problem.start.as_ref().ok_or("the problem has no start")?;
    let chances =
        pair.old.steps.iter().map(|(_, row, probability)| (*row, Fraction(lookup(start, &row.state) * probability)));
    let (rows, chances): (Vec<&Transition>, Vec<Fraction>) = chances.filter(|(_, p)| p.0.is_positive()).unzip();
    require(
        model.problem.discount.0.is_zero() || rows.iter().all(|row| row.terminated),
        "an episode can last more than one step",
    )?;
    require(
        rows.len() <= MOST_KINDS && (1..=MOST_EPISODES).contains(&episodes),
        "there are too many samples to enumerate",
    )?;
    let samples = (1..rows.len()).fold(BigInt::one(), |count, k| count * (episodes as usize + k) / k);
    require(samples <= MOST_SAMPLES.into(), "there are too many samples to enumerate")?;

    let chances = Matrix::from_fractions(&[&chances])?;
    let ratio = |row: &Transition| {
        chance(&pair.proposal.new, &row.state, &row.action) / chance(&pair.proposal.old, &row.state, &row.action)
    };
    let kinds: Vec<Kind> =
        rows.iter().zip(&chances.rows[0]).map(|(row, weight)| Kind { row, ratio: ratio(row), weight }).collect();
    let accepted = accepted_weight(&kinds, &mut Vec::new(), episodes, &model.problem.limits);
    let stated = &claim.accept_probability;
    require(
        accepted * stated.0.denom() == Pow::pow(&chances.denominator, episodes) * stated.0.numer(),
        "the stated chance is wrong",
    )?;
    let verdict = match &stated.0 {
        p if p.is_zero() => Acceptance::Never,
        p if p.is_one() => Acceptance::Always,
        _ => Acceptance::Sometimes,
    };
    require(verdict == claim.verdict, "the verdict does not follow from the chance")?;
    Ok(format!("CPO's sampled check with n = {episodes} accepts the proposal with probability {stated}."))
}

/// The multinomial weight of the samples that pass, given the `counts` of the first kinds and the episodes `left`.
fn accepted_weight(kinds: &[Kind], counts: &mut Vec<u32>, left: u32, limits: &Table) -> BigInt {
    let weight = kinds[counts.len()].weight;
    let (mut total, mut factor) = (BigInt::zero(), BigInt::one());
    if counts.len() + 1 == kinds.len() {
        counts.push(left);
        if limits.iter().all(|(name, limit)| passes(kinds, counts, name, &limit.0)) {
            total = Pow::pow(weight, left);
        }
        counts.pop();
        return total;
    }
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
    let drawn =
        || kinds.iter().zip(counts).filter(|(_, count)| **count > 0).map(|(kind, count)| (kind, BigInt::from(*count)));
    let mut by_state: BTreeMap<&str, (BigRational, BigInt)> = BTreeMap::new();
    for (kind, count) in drawn() {
        let (sum, visits) = by_state.entry(&kind.row.state).or_default();
        *sum += lookup(&kind.row.costs, name) * &count;
        *visits += count;
    }
    let excess = drawn().map(|(kind, count)| {
        let (cost, (sum, visits)) = (lookup(&kind.row.costs, name), &by_state[kind.row.state.as_str()]);
        (&kind.ratio * (&cost - sum / visits) + cost - limit) * count
    });
    !excess.sum::<BigRational>().is_positive()
}
