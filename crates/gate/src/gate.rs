//! The streaming test.

use std::ops::AddAssign;

use crate::actions::ActionTest;
use crate::bets::{Bets, LEAST_LEVEL};
use crate::histogram::Histogram;
use crate::scale::{Scale, Side};
use crate::tally::Tally;
use crate::track::Track;
use crate::variates::Variates;
use crate::wealth::Wealth;
use crate::{Choice, Episode, GateError, Outlook, Specification, Weights};

/// On-policy costs mostly use a small part of their declared range, and then the boldest stake is the best.
const ALL_IN_ON_POLICY: f64 = 1.0 / 3.0;

/// The answer of a gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Every requirement holds.
    Accept,
    /// Some requirement fails.
    Reject,
    /// The episodes do not settle it.
    Undecided,
}

impl Verdict {
    /// The word that users see.
    pub fn label(self) -> &'static str {
        match self {
            Self::Accept => "accept",
            Self::Reject => "reject",
            Self::Undecided => "undecided",
        }
    }
}

/// Sums over all episodes.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Totals {
    pub episodes: u64,
    pub steps: u64,
    pub cut_off: u64,
    pub unseen: f64,
    pub mean_weight: f64,
    pub weight: f64,
    pub squared_weight: f64,
    pub length: f64,
    pub spread: f64,
}

impl AddAssign for Totals {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.episodes += other.episodes;
        self.steps += other.steps;
        self.cut_off += other.cut_off;
        self.unseen += other.unseen;
        self.mean_weight += other.mean_weight;
        self.weight += other.weight;
        self.squared_weight += other.squared_weight;
        self.length += other.length;
        self.spread += other.spread;
    }
}

/// Takes independent episodes one at a time, in memory that does not grow with their number.
///
/// Each look at [`verdict`](Self::verdict) must count all episodes up to some point in the order in which they
/// *started*. Parallel simulators finish short episodes first, so finish an unfinished one as it is: it counts as cut off.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
#[serde(into = "crate::stored::StoredGate", try_from = "crate::stored::StoredGate")]
pub struct Gate {
    pub(crate) specification: Specification,
    pub(crate) scales: Vec<Scale>,
    pub(crate) tallies: Vec<Tally>,
    pub(crate) totals: Totals,
    /// Two scores whose means are at most 1 if the probabilities are true. The first is each episode's last ρ.
    pub(crate) weight_scores: [Histogram; 2],
    pub(crate) actions: ActionTest,
    accepting: Bets,
    rejecting: Bets,
    /// With [`Weights::Distributions`], each requirement's bets with control variates, on either side.
    variates: Vec<[Variates; 2]>,
    /// The share of δ at which it rejects or doubts the weights, where other gates may do so too.
    pub(crate) alarm_share: f64,
}

impl Gate {
    /// A gate that has seen no episode.
    pub fn new(specification: Specification) -> Result<Self, GateError> {
        specification.validate()?;
        let (accepting, rejecting) = match specification.weights {
            Weights::OnPolicy => (Bets::plain(ALL_IN_ON_POLICY), Bets::plain(0.0)),
            Weights::Unbounded | Weights::Distributions => (Bets::plain(0.0), Bets::plain(0.0)),
            Weights::Capped(cap) => (Bets::capped(cap), Bets::capped(cap)),
        };
        let scales = Scale::all(&specification);
        let with_variates = scales.iter().filter(|_| specification.weights == Weights::Distributions);
        let variates: Vec<_> = with_variates.map(|scale| Side::BOTH.map(|side| Variates::new(scale, side))).collect();
        let tallies = (0..scales.len()).map(|index| Tally::new(variates.get(index))).collect();
        Ok(Self {
            specification,
            scales,
            tallies,
            totals: Totals::default(),
            weight_scores: Default::default(),
            actions: ActionTest::NEW,
            accepting,
            rejecting,
            variates,
            alarm_share: 1.0,
        })
    }

    /// The question.
    pub fn specification(&self) -> &Specification {
        &self.specification
    }

    /// The number of finished episodes.
    #[inline]
    pub fn episodes(&self) -> u64 {
        self.totals.episodes
    }

    /// The step after which the rest of an episode could fill only a five-hundredth of the room under any limit.
    pub fn longest_useful_episode(&self) -> u64 {
        let room = self.scales.iter().filter_map(Scale::room).fold(1.0, f64::min);
        self.specification.steps_until_negligible(room)
    }

    /// A new episode. Any number may be in progress.
    pub fn begin(&self) -> Episode {
        let amounts = self.scales.len() + self.specification.with_baseline().count();
        let bets = self.variates.iter().flatten().map(Variates::count).sum();
        Episode::new(vec![Track::default(); amounts], vec![0.0; bets])
    }

    /// Adds a step to `episode`: its [amounts](Specification::amounts), and the candidate's probability of the action over
    /// the logger's. A step that is refused changes nothing.
    #[inline(always)]
    pub fn step(&self, episode: &mut Episode, amounts: &[f64], ratio: f64, terminated: bool) -> Result<(), GateError> {
        if self.specification.weights == Weights::Distributions {
            return Err(GateError::Specification("a step needs both policies over every action"));
        }
        let step = episode.admit(&self.specification, &self.scales, amounts, ratio, terminated)?;
        episode.add(&self.specification, &self.scales, amounts, step);
        Ok(())
    }

    /// Adds a step that does not terminate for each of the `ratios`, as [`step`](Self::step) would, but faster. The
    /// `amounts` hold the first of each step, then the second of each, and so on.
    ///
    /// Returns whether it did. It adds none if one would be refused, or if the question has a cap or a chance.
    pub fn steps(&self, episode: &mut Episode, amounts: &[f64], ratios: &[f64]) -> bool {
        let is_plain = episode.admits_all(&self.specification, &self.scales, amounts, ratios);
        if is_plain {
            episode.add_all(&self.specification, &self.scales, amounts, ratios);
        }
        is_plain
    }

    /// The same as [`step`](Self::step), for a step whose `choice` of action is known in full, as [`Weights::Distributions`] needs.
    pub fn step_with(
        &self,
        episode: &mut Episode,
        amounts: &[f64],
        choice: &Choice<'_>,
        terminated: bool,
    ) -> Result<(), GateError> {
        let blocks = self.scales.iter().filter_map(|scale| scale.prediction).max().map_or(0, |last| last + 1);
        let step = episode.admit(&self.specification, &self.scales, amounts, choice.ratio(blocks)?, terminated)?;
        let is_last = self.specification.horizon == Some(episode.steps + 1);
        let mut all_corrections = std::mem::take(&mut episode.corrections);
        let mut rest = &mut all_corrections[..];
        for (scale, sides) in self.scales.iter().zip(&self.variates) {
            for variates in sides {
                let corrections;
                (corrections, rest) = rest.split_at_mut(variates.count());
                variates.correct(scale, episode, choice, is_last, corrections);
            }
        }
        episode.corrections = all_corrections;
        episode.actions.get_or_insert_with(|| Box::new(ActionTest::NEW)).add(choice);
        episode.add(&self.specification, &self.scales, amounts, step);
        Ok(())
    }

    /// Counts `episode`, as cut off unless it terminated or reached the horizon, and clears it for reuse.
    pub fn finish(&mut self, episode: &mut Episode) {
        let (specification, weight) = (&self.specification, episode.weight);
        let (mean_weight, unseen) = (episode.mean_weight(specification), episode.unseen(specification));
        for (tally, scale) in self.tallies.iter_mut().zip(&self.scales) {
            tally.add(scale, episode, specification.weights);
        }
        let mut corrections = &episode.corrections[..];
        for ((tally, scale), sides) in self.tallies.iter_mut().zip(&self.scales).zip(&self.variates) {
            corrections = tally.add_corrected(scale, episode, sides, corrections);
        }
        if specification.weights != Weights::OnPolicy {
            self.weight_scores[0].add(weight);
            match specification.weights {
                Weights::Capped(cap) => self.weight_scores[1].add((cap - weight) / (cap - 1.0)),
                _ if specification.horizon != Some(1) => self.weight_scores[1].add(mean_weight),
                _ => {}
            }
        }
        if let Some(actions) = &episode.actions {
            self.actions.merge(actions);
        }
        self.totals += Totals {
            episodes: 1,
            steps: episode.steps,
            cut_off: (unseen > 0.0).into(),
            unseen,
            mean_weight,
            weight,
            squared_weight: weight * weight,
            length: episode.length,
            spread: episode.spread,
        };
        episode.reset();
    }

    /// Adds the episodes of another gate with the same question, such as that of another shard.
    pub fn merge(&mut self, other: &Self) -> Result<(), GateError> {
        if self.specification != other.specification {
            return Err(GateError::Specification("the gates to merge were asked different questions"));
        }
        self.tallies.iter_mut().zip(&other.tallies).for_each(|(tally, other)| tally.merge(other));
        self.weight_scores.iter_mut().zip(&other.weight_scores).for_each(|(scores, other)| scores.merge(other));
        self.actions.merge(&other.actions);
        self.totals += other.totals;
        Ok(())
    }

    /// Accepting needs every test, so each gets all of δ. Any one may reject, so they share it.
    pub(crate) fn rejection_risk(&self) -> f64 {
        self.alarm_share * self.specification.risk / self.tests().count().max(1) as f64
    }

    /// The requirements that have a verdict.
    pub(crate) fn tests(&self) -> impl Iterator<Item = usize> {
        (0..self.scales.len()).filter(|&index| self.scales[index].limit.is_some())
    }

    /// The risk of a bound on this `side`. The two ends of an interval with no test share δ.
    pub(crate) fn risk(&self, index: usize, side: Side) -> f64 {
        match (self.scales[index].limit, side) {
            (None, _) => self.specification.risk / 2.0,
            (Some(_), Side::Holds) => self.specification.risk,
            (Some(_), Side::Fails) => self.rejection_risk(),
        }
    }

    /// The mean score that must be refuted to show this `side` of requirement `index`, unless data cannot show it.
    pub(crate) fn level(&self, index: usize, side: Side) -> Option<f64> {
        self.scales[index].level(side).filter(|level| *level < 1.0).map(|level| level.max(LEAST_LEVEL))
    }

    /// The wealth of the bets without control variates, on any `scores` of this `side` of requirement `index`.
    pub(crate) fn plain_wealth(&self, index: usize, side: Side, scores: &Histogram) -> Wealth {
        let scale = &self.scales[index];
        let bets = if side == Side::Holds { &self.accepting } else { &self.rejecting };
        bets.settle(&scores.atoms(), scale.level(side), scale.rival.is_some())
    }

    /// The wealth of all bets on this `side` of requirement `index`, with the plain ones settled on `scores`.
    pub(crate) fn wealth_on(&self, index: usize, side: Side, scores: &Histogram) -> Wealth {
        let mut wealth = self.plain_wealth(index, side, scores);
        if let Some(variates) = self.variates.get(index).map(|sides| &sides[side as usize]) {
            let log_share = variates.plain_share().ln();
            wealth.bets.iter_mut().for_each(|bet| bet.log_prior += log_share);
            wealth.bets.extend(variates.settled(self.tallies[index].products(side)));
        }
        wealth
    }

    /// The wealth of all bets on this `side` of requirement `index`.
    pub(crate) fn wealth(&self, index: usize, side: Side) -> Wealth {
        self.wealth_on(index, side, self.tallies[index].scores(side))
    }

    /// The verdict on one requirement, given that the log is in no doubt.
    pub(crate) fn verdict_on(&self, index: usize) -> Verdict {
        let scale = &self.scales[index];
        let Some(limit) = scale.limit else { return Verdict::Undecided };
        let is_shown = |side: Side| {
            self.level(index, side).is_some_and(|level| self.wealth(index, side).refutes(level, self.risk(index, side)))
        };
        let holds = limit >= scale.worst || is_shown(Side::Holds);
        let fails = limit < scale.best || is_shown(Side::Fails);
        match (holds, fails) {
            (true, false) => Verdict::Accept,
            (false, true) => Verdict::Reject,
            _ => Verdict::Undecided,
        }
    }

    /// Whether the weights could come from true probabilities, and from full support if that was declared.
    pub fn weights_are_plausible(&self) -> bool {
        let risk = self.alarm_share * self.specification.risk;
        self.weight_scores.iter().all(|scores| !Bets::plain(0.0).refute_mean_of_one(&scores.atoms(), risk))
    }

    /// The lower and the upper bound on requirement `index`, with less as better. False input can make them cross.
    pub(crate) fn interval(&self, index: usize) -> (f64, f64) {
        let scale = &self.scales[index];
        let shown = |side: Side| scale.width() * self.wealth(index, side).lower_bound(self.risk(index, side));
        (scale.best + shown(Side::Fails), scale.worst - shown(Side::Holds))
    }

    /// What shows that the log is not what it says, if anything does. Such a log gets no verdict.
    pub(crate) fn doubt(&self) -> Option<Outlook> {
        let bounds_cross = |index: usize| {
            let (lower, upper) = self.interval(index);
            lower > upper
        };
        if !self.weights_are_plausible() {
            Some(Outlook::ImplausibleWeights)
        } else if self.specification.weights != Weights::Distributions {
            None
        } else if self.actions.refutes(self.alarm_share * self.specification.risk) {
            Some(Outlook::ImplausibleActions)
        } else {
            (0..self.scales.len()).any(bounds_cross).then_some(Outlook::CrossedBounds)
        }
    }

    /// The verdict so far. The chance that any look ever gives a wrong one is at most δ.
    pub fn verdict(&self) -> Verdict {
        let verdict = Verdict::of_all(self.tests().map(|index| self.verdict_on(index)));
        if verdict == Verdict::Undecided || self.doubt().is_none() { verdict } else { Verdict::Undecided }
    }
}
