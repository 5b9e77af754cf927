//! Estimates, bounds, and what an undecided case needs.

use crate::histogram::Histogram;
use crate::scale::Side;
use crate::{Gate, Requirement, Verdict, Weights};

/// A log is hopeless when it would take more episodes than this, and many times those at hand.
const HOPELESS_EPISODES: f64 = 1e6;
/// Weights that average below this, by more than their scatter explains, leave part of the candidate unseen.
const LOW_MEAN_WEIGHT: f64 = 0.9;

/// What is known of the quantity that one requirement limits: a mean cost, a chance, the return or an improvement.
#[derive(Clone, Debug, PartialEq)]
pub struct Bounds {
    /// The requirement.
    pub requirement: Requirement,
    /// The verdict on it alone.
    pub verdict: Verdict,
    /// The per-decision importance-sampling estimate, in which unseen steps count as 0, with any control variate.
    pub unclipped_estimate: f64,
    /// The nearest value to that within the bounds.
    pub estimate: f64,
    /// The self-normalised estimate within the bounds, unless every weight is 0 or it is about an improvement.
    pub normalized_estimate: Option<f64>,
    /// A lower confidence bound.
    pub lower: f64,
    /// An upper confidence bound.
    pub upper: f64,
}

/// Why off-policy episodes of this length will not settle the question.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hopeless {
    /// The mean of (ratio − 1)² in one step.
    pub divergence_per_step: f64,
    /// The discounted length of an episode.
    pub length: f64,
    /// The decimal logarithm of the episodes that are worth one of the candidate's own.
    pub log10_dilution: f64,
    /// The fewest episodes of the candidate itself that could be accepted.
    pub fewest_on_policy_episodes: u64,
}

/// The latest episodes, which reject on their own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Drift {
    /// The index of the requirement that they break.
    pub requirement: usize,
    /// How many they are.
    pub episodes: u64,
    /// Their lower bound on a cost or a chance, or their upper bound on the return or an improvement.
    pub bound: f64,
}

/// What an undecided case needs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outlook {
    /// About this many more episodes like these would give this verdict.
    More(u64, Verdict),
    /// The same, if the actions that the log has not shown yet turn out like the others.
    MoreIfTypical(u64, Verdict),
    /// It would take over a million more, and ten times those at hand.
    TooMany(u64),
    /// The latest episodes reject, although all together do not.
    Drift(Drift),
    /// Episodes like these would never do.
    Stalled,
    /// The horizon is too long for these ratios.
    Hopeless(Hopeless),
    /// The probabilities cannot be true.
    ImplausibleWeights,
    /// The candidate's actions were taken less often than the logger's probabilities over every action say.
    ImplausibleActions,
    /// With control variates, a lower bound is above its upper bound.
    CrossedBounds,
}

impl Outlook {
    /// Whether the log shows that it is not what it says, and so gets neither a verdict nor bounds.
    pub fn doubts_the_log(self) -> bool {
        matches!(self, Self::ImplausibleWeights | Self::ImplausibleActions | Self::CrossedBounds)
    }
}

/// Everything that a gate knows.
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    /// The verdict.
    pub verdict: Verdict,
    /// The number of episodes.
    pub episodes: u64,
    /// The number of steps.
    pub steps: u64,
    /// The episodes that neither terminated nor reached the horizon.
    pub cut_off_episodes: u64,
    /// The share of the discounted horizon that they leave unseen, over all episodes.
    pub unseen_share: f64,
    /// (Σρ)² / Σρ² over each episode's last ρ.
    pub effective_episodes: f64,
    /// The mean of each episode's last ρ, which true probabilities put at 1 or less.
    pub mean_weight: f64,
    /// Whether that mean is clearly below 1, as missing support and placeholder probabilities make it.
    pub weights_are_low: bool,
    /// Each requirement, in order.
    pub bounds: Vec<Bounds>,
    /// What is needed, if the verdict is undecided.
    pub outlook: Option<Outlook>,
}

impl Gate {
    /// The verdict with its figures. This takes about a hundred times as long as the verdict alone.
    pub fn report(&self) -> Report {
        let (totals, verdict, count) = (&self.totals, self.verdict(), self.totals.episodes.max(1) as f64);
        let doubt = self.doubt();
        Report {
            verdict,
            episodes: totals.episodes,
            steps: totals.steps,
            cut_off_episodes: totals.cut_off,
            unseen_share: totals.unseen / count / self.specification.tail(0, 1.0),
            effective_episodes: if totals.squared_weight > 0.0 {
                totals.weight.powi(2) / totals.squared_weight
            } else {
                0.0
            },
            mean_weight: totals.weight / count,
            weights_are_low: doubt.is_none() && self.weights_are_low(),
            bounds: self.bounds(),
            outlook: match verdict {
                Verdict::Undecided if doubt.is_some() => doubt,
                Verdict::Undecided if self.specification.has_test() => Some(self.outlook()),
                _ => None,
            },
        }
    }

    fn weights_are_low(&self) -> bool {
        let count = self.totals.episodes as f64;
        let mean = self.totals.weight / count;
        let standard_error = ((self.totals.squared_weight / count - mean * mean).max(0.0) / count).sqrt();
        count >= 10.0 && mean < LOW_MEAN_WEIGHT && mean + 3.0 * standard_error < 1.0
    }

    /// Each episode's last ρ on a fine grid, with the number of episodes there. It is empty for on-policy data.
    pub fn weight_distribution(&self) -> Vec<(f64, f64)> {
        self.weight_scores[0].atoms().iter().map(|atom| (atom.score, atom.count)).collect()
    }

    /// What is known of each requirement's quantity.
    pub fn bounds(&self) -> Vec<Bounds> {
        let plausible = self.doubt().is_none();
        (0..self.scales.len()).map(|index| self.bounds_on(index, plausible)).collect()
    }

    fn bounds_on(&self, index: usize, plausible: bool) -> Bounds {
        let (scale, tally) = (&self.scales[index], &self.tallies[index]);
        let verdict = if plausible { self.verdict_on(index) } else { Verdict::Undecided };
        let (mut lower, mut upper) = self.interval(index);
        // The verdict was tested at the limit itself, which the bisection only approaches.
        match (verdict, scale.limit) {
            (Verdict::Accept, Some(limit)) => upper = upper.min(limit),
            (Verdict::Reject, Some(limit)) => lower = lower.max(limit),
            _ if !plausible || lower > upper => (lower, upper) = (scale.best, scale.worst),
            _ => {}
        }
        let (lower, upper) = if scale.sign < 0.0 { (-upper, -lower) } else { (lower, upper) };
        let within_bounds = |estimate: f64| estimate.max(lower).min(upper);
        let unclipped_estimate = scale.sign * tally.estimate(self.totals.episodes.max(1) as f64);
        Bounds {
            requirement: self.specification.requirements[index].clone(),
            verdict,
            unclipped_estimate,
            estimate: within_bounds(unclipped_estimate),
            normalized_estimate: (self.totals.weight > 0.0 && scale.rival.is_none())
                .then(|| within_bounds(scale.sign * tally.by_last_weight / self.totals.weight)),
            lower,
            upper,
        }
    }

    fn outlook(&self) -> Outlook {
        let count = self.totals.episodes as f64;
        let seen = self.extrapolate(Histogram::clone);
        if let Some(hopeless) = self.hopeless().filter(|_| seen.is_none_or(|(repeats, _)| repeats > 100.0)) {
            return Outlook::Hopeless(hopeless);
        }
        // Weights that average below 1 mean that a rare, heavy episode has not shown up yet. Suppose that it is the
        // next one, and that it scores as the others do for their weight.
        let with_missing_weight = |scores: &Histogram| {
            let (mut scores, missing) = (scores.clone(), count + 1.0 - self.totals.mean_weight);
            scores.add(
                scores.atoms().iter().map(|atom| atom.count * atom.score).sum::<f64>() / self.totals.mean_weight
                    * missing,
            );
            scores
        };
        let lacks_weight = matches!(self.specification.weights, Weights::Unbounded | Weights::Distributions)
            && self.totals.mean_weight > 1e-100
            && self.totals.mean_weight < count;
        let needed = seen.or_else(|| lacks_weight.then(|| self.extrapolate(with_missing_weight))?);
        let more = if seen.is_some() { Outlook::More } else { Outlook::MoreIfTypical };
        let Some((repeats, verdict)) = needed else { return Outlook::Stalled };
        match ((repeats - 1.0) * count).ceil().max(1.0) {
            episodes if episodes > HOPELESS_EPISODES.max(10.0 * count) => Outlook::TooMany(episodes as u64),
            episodes => more(episodes as u64, verdict),
        }
    }

    /// How many times these episodes, after `adjust`, would give a verdict.
    fn extrapolate(&self, adjust: impl Fn(&Histogram) -> Histogram) -> Option<(f64, Verdict)> {
        let open = || self.tests().filter(|&index| self.verdict_on(index) != Verdict::Accept);
        let repeats = |index: usize, side: Side| {
            let wealth = self.wealth_on(index, side, &adjust(self.tallies[index].scores(side)));
            wealth.repeats_needed(self.level(index, side)?, self.risk(index, side))
        };
        let to_accept = |most: f64, index: usize| Some(most.max(repeats(index, Side::Holds)?));
        let to_reject = |index: usize| repeats(index, Side::Fails);
        let accepting = open().try_fold(1.0, to_accept).map(|repeats| (repeats, Verdict::Accept));
        accepting
            .into_iter()
            .chain(open().filter_map(to_reject).map(|repeats| (repeats, Verdict::Reject)))
            .min_by(|one, other| one.0.total_cmp(&other.0))
    }

    /// Over L steps of divergence χ², E[ρ²] is about (1 + χ²)ᴸ, and that many episodes are worth one.
    fn hopeless(&self) -> Option<Hopeless> {
        let (totals, count) = (&self.totals, self.totals.episodes as f64);
        let (divergence_per_step, length) = (totals.spread / totals.length, totals.length / count);
        let log10_dilution = length * divergence_per_step.ln_1p() / std::f64::consts::LN_10;
        // Even at the best case in every episode, wealth grows by only width/(worst − limit) each time.
        let testable = self.scales.iter().filter_map(|scale| scale.level(Side::Holds)).filter(|m| 0.0 < *m && *m < 1.0);
        let fewest = testable.map(|level| self.specification.risk.ln() / level.ln()).fold(1.0, f64::max);
        let is_hopeless = length > 1.0
            && log10_dilution > 1.0
            && log10_dilution + fewest.log10() > HOPELESS_EPISODES.max(100.0 * count).log10();
        is_hopeless.then_some(Hopeless {
            divergence_per_step,
            length,
            log10_dilution,
            fewest_on_policy_episodes: fewest.ceil() as u64,
        })
    }
}
