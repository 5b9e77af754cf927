//! Control variates, for steps that have both policies over every action.
//!
//! Let g(b) guess the unweighted score that is still to come if action b is taken, and C(b) = ρ(b)g(b), with ρ(b) the weight
//! that b would give. Adding Σ μ(b)C(b) − C(taken) to a score changes no mean, however wrong the guess is and whatever
//! actions the logger μ lacks, and a good guess cancels most of the variance of ρ. This is the doubly robust estimate of
//! Jiang and Li (2016), "Doubly robust off-policy value evaluation for reinforcement learning".
//!
//! A bet with the offset a needs a score above −a, so each bet cuts C to what it can afford, before it sees the action.
//! Waudby-Smith, Wu, Ramdas, Karampatziakis and Mineiro (2024) truncate likewise in "Anytime-valid off-policy inference
//! for contextual bandits". For an improvement the logger's own part of the score makes C(b) = (ρ(b) − 1)g(b).

use crate::episode::LARGEST_WEIGHT;
use crate::scale::{Scale, Side};
use crate::wealth::Settled;
use crate::{Episode, GateError};

/// A score may fall to this share of −a, so that no episode takes all of a bet's wealth.
const AT_RISK: f64 = 0.9;
/// Distributions may miss 1 by this much.
const SUM_TOLERANCE: f64 = 1e-9;
/// The shares of the prior that the bets without control variates keep, at a threshold and otherwise.
const PLAIN_SHARE_AT_THRESHOLD: f64 = 0.1;
const PLAIN_SHARE: f64 = 0.25;

/// How the action of one step was chosen.
#[derive(Clone, Copy, Debug)]
pub struct Choice<'a> {
    /// The index of the action that was taken.
    pub taken: usize,
    /// The logger's probability of each action.
    pub behavior: &'a [f64],
    /// The candidate's.
    pub target: &'a [f64],
    /// For each of [`predicted_amounts`](crate::Specification::predicted_amounts) in turn, each action's predicted
    /// discounted sum from this step on. They must not depend on the action taken, or on what came after it.
    pub predictions: &'a [f64],
}

impl Choice<'_> {
    /// The importance ratio of the action taken.
    pub(crate) fn ratio(&self, predicted_amounts: usize) -> Result<f64, GateError> {
        let count = self.behavior.len();
        let is_distribution = |chances: &[f64]| {
            chances.iter().all(|chance| *chance >= 0.0) && (chances.iter().sum::<f64>() - 1.0).abs() <= SUM_TOLERANCE
        };
        let cause = if self.target.len() != count || self.predictions.len() != predicted_amounts * count {
            "a step needs both probabilities, and each prediction, for every action"
        } else if !is_distribution(self.behavior) || !is_distribution(self.target) {
            "a policy's probabilities do not add up to 1"
        } else if !self.predictions.iter().all(|prediction| prediction.is_finite()) {
            "a prediction is not finite"
        } else if self.behavior.get(self.taken).is_none_or(|chance| *chance == 0.0) {
            "the logger could not take the action that it took"
        } else {
            return Ok(self.target[self.taken] / self.behavior[self.taken]);
        };
        Err(GateError::Specification(cause))
    }
}

#[derive(Clone, Copy, Debug)]
enum Guess {
    /// This share of the gap between the best and the worst case goes to the score.
    Share(f64),
    /// The block of predictions with this index.
    Predicted(usize),
}

/// The bets on one score with one guess. They differ in their offsets.
#[derive(Clone, Debug)]
struct Lane {
    guess: Guess,
    prior: f64,
}

/// The bets with control variates on one score.
#[derive(Clone, Debug)]
pub struct Variates {
    side: Side,
    level: f64,
    /// Each offset, in rising order, with its share of a lane's prior.
    offsets: Vec<(f64, f64)>,
    lanes: Vec<Lane>,
}

/// A product of very many positive factors.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Product {
    logarithm: f64,
    /// The factors that are not in `logarithm` yet.
    rest: f64,
}

impl Product {
    pub const ONE: Self = Self { logarithm: 0.0, rest: 1.0 };

    #[inline]
    pub fn multiply(&mut self, factor: f64) {
        self.rest *= factor;
        if !(1e-50..1e50).contains(&self.rest) {
            *self = Self { logarithm: self.ln(), rest: 1.0 };
        }
    }

    pub fn ln(self) -> f64 {
        self.logarithm + self.rest.ln()
    }

    pub fn merge(&mut self, other: Self) {
        self.logarithm += other.ln();
    }
}

/// The offsets as multiples of the level, with their priors.
///
/// The stake is λ = 1/(1 + multiple). The prior is the arcsine law of λ plus a part that is even in its logarithm, because
/// the best stake falls as the weights grow, and their size is not known beforehand.
fn offset_grid() -> Vec<(f64, f64)> {
    const EVEN_DENSITY: f64 = 0.15;
    const TAIL_DENSITY: f64 = 0.003;
    let near = (-8..=18).map(|half| (f64::from(half) / 2.0, 0.5, EVEN_DENSITY));
    let far = (5..=11).map(|pair| (f64::from(2 * pair), 2.0, TAIL_DENSITY));
    let point = |(power, spacing, density): (f64, f64, f64)| {
        let multiple = power.exp2();
        (multiple, spacing * (multiple.sqrt() / (1.0 + multiple) + density))
    };
    let grid: Vec<(f64, f64)> = near.chain(far).map(point).collect();
    let total: f64 = grid.iter().map(|(_, mass)| mass).sum();
    grid.into_iter().map(|(multiple, mass)| (multiple, mass / total)).collect()
}

/// What one action would do to a score.
#[derive(Clone, Copy)]
struct Action {
    chance: f64,
    /// C.
    variate: f64,
    /// What the step is sure to add to the score.
    sure_gain: f64,
}

/// The correction for the action `taken`, cut so that no action would take more than `room` off the score.
fn cut_correction(actions: &[Action], taken: &Action, room: f64) -> f64 {
    let cut = |action: &Action| action.variate.min(room + action.sure_gain);
    let mean: f64 = actions.iter().map(|action| action.chance * cut(action)).sum();
    // Only an improvement has negative variates, and so a mean that can make a loss greater than the cut allows.
    let affordable = |action: &Action| {
        let (loss, allowed) = (cut(action) - mean, room + action.sure_gain);
        if loss > allowed { allowed / loss } else { 1.0 }
    };
    let share = if mean < 0.0 { actions.iter().map(affordable).fold(1.0, f64::min) } else { 1.0 };
    share * (mean - cut(taken))
}

impl Variates {
    pub fn new(scale: &Scale, side: Side) -> Self {
        let level = scale.level(side).filter(|level| 1e-9 < *level && *level < 1.0);
        // At a threshold the score that matters is the level. Otherwise a share of 0 is left to the plain bets.
        let (shares, plain_share) = match level {
            Some(level) if scale.rival.is_none() => (vec![level], PLAIN_SHARE_AT_THRESHOLD),
            _ => (vec![0.5, 1.0], PLAIN_SHARE),
        };
        let per_kind = (1.0 - plain_share) / if scale.prediction.is_some() { 2.0 } else { 1.0 };
        let constant = |&share: &f64| Lane { guess: Guess::Share(share), prior: per_kind / shares.len() as f64 };
        let predicted = scale.prediction.map(|block| Lane { guess: Guess::Predicted(block), prior: per_kind });
        let level = level.unwrap_or(0.5);
        let offsets = offset_grid().into_iter().map(|(multiple, prior)| (level * multiple, prior)).collect();
        Self { side, level, offsets, lanes: shares.iter().map(constant).chain(predicted).collect() }
    }

    /// The number of bets, each of which has a correction in an episode and a product over episodes.
    pub fn count(&self) -> usize {
        self.lanes.len() * self.offsets.len()
    }

    /// The share of the prior that is left for the plain bets.
    pub fn plain_share(&self) -> f64 {
        1.0 - self.lanes.iter().map(|lane| lane.prior).sum::<f64>()
    }

    /// Adds to `corrections` those of the next step of `episode`, which `is_last` if it reaches the horizon.
    pub fn correct(
        &self,
        scale: &Scale,
        episode: &Episode,
        choice: &Choice<'_>,
        is_last: bool,
        corrections: &mut [f64],
    ) {
        let track = &episode.tracks[scale.own];
        let gap = scale.span.gap(track);
        let score = scale.score(self.side, &episode.tracks);
        let is_paired = scale.rival.is_some();
        let action_count = choice.behavior.len();
        let mut actions = Vec::with_capacity(action_count);
        for (lane, corrections) in self.lanes.iter().zip(corrections.chunks_mut(self.offsets.len())) {
            let action = |index: usize| {
                let guess = match lane.guess {
                    Guess::Share(share) => share * gap,
                    Guess::Predicted(block) => {
                        let rest = episode.discounting * choice.predictions[block * action_count + index];
                        let rise = scale.span.rise_if(track, rest);
                        if self.side == Side::Fails { rise } else { gap - rise }
                    }
                };
                let chance = choice.behavior[index];
                let weight = (episode.weight * (choice.target[index] / chance).min(LARGEST_WEIGHT)).min(LARGEST_WEIGHT);
                // The last step closes the gap, and each part of it counts with the weight ρ or the logger's 1.
                let sure_gain = if is_paired && is_last { weight.min(1.0) * gap } else { 0.0 };
                let variate = (weight - f64::from(is_paired)) * guess;
                Action { chance, variate: variate / scale.width(), sure_gain: sure_gain / scale.width() }
            };
            actions.clear();
            actions.extend((0..action_count).filter(|&index| choice.behavior[index] > 0.0).map(action));
            let taken = action(choice.taken);
            let mean: f64 = actions.iter().map(|action| action.chance * action.variate).sum();
            let greatest_loss = actions.iter().map(|it| it.variate - mean - it.sure_gain).fold(0.0, f64::max);
            for ((offset, _), correction) in self.offsets.iter().zip(corrections) {
                let room = (AT_RISK * offset + score + *correction).max(0.0);
                *correction +=
                    if greatest_loss <= room { mean - taken.variate } else { cut_correction(&actions, &taken, room) };
            }
        }
    }

    /// Multiplies `products` by what each bet wins on an episode with this `score` and these `corrections`.
    pub fn settle_episode(&self, score: f64, corrections: &[f64], products: &mut [Product]) {
        let offsets = self.offsets.iter().cycle();
        for (((offset, _), correction), product) in offsets.zip(corrections).zip(products) {
            product.multiply(((offset + score + correction) / (offset + self.level)).max(0.0));
        }
    }

    /// For each guess, the correction that is cut least.
    pub fn least_cut<'a>(&self, corrections: &'a [f64]) -> impl Iterator<Item = f64> + use<'a> {
        corrections.chunks(self.offsets.len()).filter_map(|lane| lane.last().copied())
    }

    pub fn guess_count(&self) -> usize {
        self.lanes.len()
    }

    /// The bets, given their `products`.
    pub fn settled(&self, products: &[Product]) -> impl Iterator<Item = Settled> {
        let bets =
            self.lanes.iter().flat_map(|lane| self.offsets.iter().map(|(offset, prior)| (*offset, lane.prior * prior)));
        bets.zip(products).map(|((offset, prior), product)| Settled {
            log_prior: prior.ln(),
            log_winnings: product.ln(),
            level: self.level,
            offset,
        })
    }
}
