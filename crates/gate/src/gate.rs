//! The streaming test.

use std::ops::AddAssign;

use crate::bets::{Bets, Wealth};
use crate::episode::{Scale, Track};
use crate::histogram::Histogram;
use crate::{Episode, GateError, Specification, Weights};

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

/// One requirement over all episodes. Scores are divided by the width of the requirement's scale.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Tally {
    pub y: Histogram,
    pub x: Histogram,
    /// The sums behind the plain and the self-normalised estimate.
    pub weighted: f64,
    pub by_last_weight: f64,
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
    pub(crate) accepting: Bets,
    pub(crate) rejecting: Bets,
    /// The share of δ at which it rejects or doubts the weights, where other gates may do so too.
    pub(crate) alarm_share: f64,
}

impl Gate {
    /// A gate that has seen no episode.
    pub fn new(specification: Specification) -> Result<Self, GateError> {
        specification.validate()?;
        let (accepting, rejecting) = match specification.weights {
            Weights::OnPolicy => (Bets::plain(ALL_IN_ON_POLICY), Bets::plain(0.0)),
            Weights::Unbounded => (Bets::plain(0.0), Bets::plain(0.0)),
            Weights::Capped(cap) => (Bets::capped(cap), Bets::capped(cap)),
        };
        let scales: Vec<Scale> =
            specification.requirements.iter().map(|requirement| Scale::new(requirement, &specification)).collect();
        let tallies = vec![Tally::default(); scales.len()];
        Ok(Self {
            specification,
            scales,
            tallies,
            totals: Totals::default(),
            weight_scores: Default::default(),
            accepting,
            rejecting,
            alarm_share: 1.0,
        })
    }

    /// The question.
    pub fn specification(&self) -> &Specification {
        &self.specification
    }

    /// The number of finished episodes.
    pub fn episodes(&self) -> u64 {
        self.totals.episodes
    }

    /// The step after which the rest of an episode could fill only a five-hundredth of the room under any limit.
    pub fn longest_useful_episode(&self) -> u64 {
        let room = self.scales.iter().map(|scale| scale.room()).fold(1.0, f64::min);
        self.specification.steps_until_negligible(room)
    }

    /// A new episode. Any number may be in progress.
    pub fn begin(&self) -> Episode {
        Episode::new(vec![Track::default(); self.scales.len()])
    }

    /// Adds a step to `episode`: an amount for each requirement, and the candidate's probability of the action over the
    /// logger's. A step that is refused changes nothing.
    #[inline]
    pub fn step(&self, episode: &mut Episode, amounts: &[f64], ratio: f64, terminated: bool) -> Result<(), GateError> {
        episode.step(&self.specification, &self.scales, amounts, ratio, terminated)
    }

    /// Counts `episode`, as cut off unless it terminated or reached the horizon, and clears it for reuse.
    pub fn finish(&mut self, episode: &mut Episode) {
        let (specification, weight) = (&self.specification, episode.weight);
        let (mean_weight, unseen) = (episode.mean_weight(specification), episode.unseen(specification));
        for ((tally, scale), track) in self.tallies.iter_mut().zip(&self.scales).zip(&episode.tracks) {
            tally.weighted += track.weighted;
            tally.by_last_weight += weight * track.plain;
            tally.y.add_episode(specification.weights, track.y / scale.width(), episode.seen_weight());
            tally.x.add_episode(specification.weights, track.x / scale.width(), episode.seen_weight());
        }
        if specification.weights != Weights::OnPolicy {
            self.weight_scores[0].add(weight);
            match specification.weights {
                Weights::Capped(cap) => self.weight_scores[1].add((cap - weight) / (cap - 1.0)),
                _ if specification.horizon != Some(1) => self.weight_scores[1].add(mean_weight),
                _ => {}
            }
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
        for (tally, other) in self.tallies.iter_mut().zip(&other.tallies) {
            tally.y.merge(&other.y);
            tally.x.merge(&other.x);
            tally.weighted += other.weighted;
            tally.by_last_weight += other.by_last_weight;
        }
        self.weight_scores.iter_mut().zip(&other.weight_scores).for_each(|(scores, other)| scores.merge(other));
        self.totals += other.totals;
        Ok(())
    }

    /// Accepting needs every requirement, so each gets all of δ. Any one may reject, so they share it.
    pub(crate) fn rejection_risk(&self) -> f64 {
        self.alarm_share * self.specification.risk / self.scales.len() as f64
    }

    /// The wealth of betting that requirement `index` holds, unless data cannot show that it does.
    pub(crate) fn wealth_for(&self, index: usize, y: &Histogram) -> Option<Wealth> {
        let scale = &self.scales[index];
        (scale.limit > scale.best)
            .then(|| self.accepting.settle(&y.atoms(), (scale.worst - scale.limit) / scale.width()))
    }

    /// The wealth of betting that requirement `index` fails, unless it cannot.
    pub(crate) fn wealth_against(&self, index: usize, x: &Histogram) -> Option<Wealth> {
        let scale = &self.scales[index];
        (scale.limit < scale.worst)
            .then(|| self.rejecting.settle(&x.atoms(), (scale.limit - scale.best) / scale.width()))
    }

    /// The verdict on one requirement, given that the weights are plausible.
    pub(crate) fn verdict_on(&self, index: usize) -> Verdict {
        let (scale, tally) = (&self.scales[index], &self.tallies[index]);
        let holds = scale.limit >= scale.worst
            || self.wealth_for(index, &tally.y).is_some_and(|wealth| wealth.reaches(self.specification.risk));
        let fails = scale.limit < scale.best
            || self.wealth_against(index, &tally.x).is_some_and(|wealth| wealth.reaches(self.rejection_risk()));
        match (holds, fails) {
            (true, false) => Verdict::Accept,
            (false, true) => Verdict::Reject,
            _ => Verdict::Undecided,
        }
    }

    /// Whether the weights could come from true probabilities, and from full support if that was declared.
    pub fn weights_are_plausible(&self) -> bool {
        self.weight_scores.iter().all(|scores| {
            !Bets::plain(0.0).settle(&scores.atoms(), 1.0).reaches(self.alarm_share * self.specification.risk)
        })
    }

    /// The verdict so far. The chance that any look ever gives a wrong one is at most δ.
    pub fn verdict(&self) -> Verdict {
        let verdicts: Vec<Verdict> = (0..self.scales.len()).map(|index| self.verdict_on(index)).collect();
        let verdict = match verdicts.iter().all(|verdict| *verdict == Verdict::Accept) {
            true => Verdict::Accept,
            false if verdicts.contains(&Verdict::Reject) => Verdict::Reject,
            false => return Verdict::Undecided,
        };
        if self.weights_are_plausible() { verdict } else { Verdict::Undecided }
    }
}
