//! A requirement as an upper limit on the mean of one quantity, and the two scores of an episode on it.
//!
//! For an improvement the quantity is the candidate's Q less the rival's, which lies within ±(worst − best). The rival's
//! own amounts need no weights. Its X is at most how far its Q is above the best, so the candidate's Y plus the rival's X
//! is a Y for the difference, and the other two make an X. What the two policies share then cancels in each episode.

use crate::track::{Span, Track};
use crate::{Episode, Requirement, Rival, Rule, Specification, Test, Weights};

/// Under a weight cap a score is stored as a multiple of its weight, which therefore must not be 0.
const LEAST_WEIGHT: f64 = 1e-200;

/// What a score speaks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// Y, how far the episode stayed below the worst case.
    Holds,
    /// X, how far it rose above the best.
    Fails,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Holds, Self::Fails];
}

#[derive(Clone, Debug)]
pub struct Scale {
    pub span: Span,
    /// What turns the quantity into the one that users see.
    pub sign: f64,
    pub best: f64,
    pub worst: f64,
    pub limit: Option<f64>,
    /// The place of its amounts, and of their track, in a step.
    pub own: usize,
    /// The same for the rival. A logger's is the candidate's own.
    pub rival: Option<usize>,
    /// The place of its block among a step's predictions.
    pub prediction: Option<usize>,
}

impl Scale {
    /// A scale for each requirement.
    pub fn all(specification: &Specification) -> Vec<Self> {
        let predicted = specification.predicted_amounts();
        let mut baselines = specification.requirements.len()..;
        let scale = |(own, requirement): (usize, &Requirement)| {
            let span = Span::new(requirement, specification);
            let asked = requirement.rule.expectation();
            let is_predicted = asked.is_some_and(|asked| asked.is_predicted);
            let prediction = predicted.iter().position(|name| is_predicted && *name == requirement.name);
            let Span { sign, best, worst, .. } = span;
            let alone = Self { span, sign, best, worst, limit: None, own, rival: None, prediction };
            match (requirement.rule, asked.and_then(|asked| asked.test)) {
                (Rule::Chance { limit, .. }, _) => Self { limit: Some(limit), ..alone },
                (_, Some(Test::Threshold(threshold))) => Self { limit: Some(sign * threshold), ..alone },
                (_, Some(Test::Improvement { margin, over })) => {
                    let rival = if over == Rival::Logger { Some(own) } else { baselines.next() };
                    Self { sign: -1.0, best: best - worst, worst: worst - best, limit: Some(-margin), rival, ..alone }
                }
                (_, None) => alone,
            }
        };
        specification.requirements.iter().enumerate().map(scale).collect()
    }

    #[inline]
    pub fn width(&self) -> f64 {
        self.worst - self.best
    }

    /// The place of the rival's amounts, if it has its own.
    #[inline(always)]
    pub fn baseline(&self) -> Option<usize> {
        self.rival.filter(|&rival| rival != self.own)
    }

    /// The room under the limit, as a share of the uncapped range.
    pub fn room(&self) -> Option<f64> {
        let limit = self.limit?;
        let room = if self.rival.is_some() { limit.abs() } else { limit - self.best };
        Some(room / self.span.uncapped_width())
    }

    /// The mean score at which the quantity is just at its limit.
    pub fn level(&self, side: Side) -> Option<f64> {
        self.limit.map(|limit| match side {
            Side::Holds => (self.worst - limit) / self.width(),
            Side::Fails => (limit - self.best) / self.width(),
        })
    }

    /// The score of these `tracks` so far, as a share of the width.
    #[inline(always)]
    pub fn score(&self, side: Side, tracks: &[Track]) -> f64 {
        let (rival_y, rival_x) = self.rival.map_or((0.0, 0.0), |rival| self.span.unweighted(&tracks[rival]));
        match side {
            Side::Holds => (tracks[self.own].y + rival_x) / self.width(),
            Side::Fails => (tracks[self.own].x + rival_y) / self.width(),
        }
    }

    /// The score and the weight of `episode`, as a histogram takes them.
    ///
    /// Under a weight cap, an improvement's score is (ρs + 1 − s)/2 for a share s, and the histogram is given ρs.
    #[inline(always)]
    pub fn scored(&self, side: Side, episode: &Episode, weights: Weights) -> (f64, Option<f64>) {
        if self.rival.is_none() || !matches!(weights, Weights::Capped(_)) {
            return (self.score(side, &episode.tracks), episode.seen_weight());
        }
        let (y, x) = self.span.unweighted(&episode.tracks[self.own]);
        let share = if side == Side::Holds { y } else { x } / self.span.width();
        let weight = episode.weight.max(LEAST_WEIGHT);
        (weight * share, episode.seen_weight().map(|_| weight))
    }

    /// The per-decision importance-sampling estimate of the quantity, from one episode.
    #[inline]
    pub fn estimate(&self, tracks: &[Track]) -> f64 {
        tracks[self.own].weighted - self.rival.map_or(0.0, |rival| tracks[rival].plain)
    }
}
