//! What the steps so far show of one sum in one episode.
//!
//! After each step, the quantity Q that a rule is about is known to lie between a best and a worst case, which only
//! close in. Y adds up each fall of the worst case and X each rise of the best, weighted by the product ρₜ of the ratios
//! so far. Then E[Y] ≤ worst − E[Q] and E[X] ≤ E[Q] − best under the candidate, and both survive an episode that is cut
//! off, an action that the logger never takes, and any rounding down of ρ.
//!
//! Weighting each step by ρₜ is the per-decision importance sampling of Precup, Sutton and Singh (2000), "Eligibility
//! traces for off-policy policy evaluation".

use crate::{GateError, Requirement, Rule, Specification};

/// Sums of doubles that differ by less than this share are equal, as 0.1 + 0.2 and 0.3 are.
const TIE: f64 = 1e-11;

/// The range of Q, of which less is better. For a reward, Q is the negated return.
#[derive(Clone, Debug)]
pub struct Span {
    pub sign: f64,
    /// The range of one step, widened to hold the 0 that follows termination.
    low: f64,
    high: f64,
    pub best: f64,
    pub worst: f64,
    /// What a cap on a cost takes off the worst case, and one on a reward off the best.
    off_worst: f64,
    off_best: f64,
    episode_cap: Option<f64>,
    total_cap: Option<f64>,
    /// For a chance: the sum whose excess makes Q 1, where it is otherwise 0.
    threshold: Option<f64>,
}

/// When in its episode a step is, in discounted steps.
#[derive(Clone, Copy)]
pub struct Moment {
    /// γᵗ.
    pub now: f64,
    /// The later steps, if they are known to be zeros because this one terminates.
    pub padding: f64,
    /// The later steps, if they may still be anything.
    pub open: f64,
}

/// One sum over an episode so far.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Track {
    pub y: f64,
    pub x: f64,
    /// The per-decision importance-sampling estimate of Q.
    pub weighted: f64,
    /// Q as far as it was seen.
    pub plain: f64,
    /// The discounted and the plain sum of the amounts, and the sum of their sizes.
    sum: f64,
    total: f64,
    size: f64,
    /// How far the worst case has fallen and the best case risen, before any cap.
    fall: f64,
    rise: f64,
}

impl Track {
    #[inline(always)]
    fn count(&mut self, amount: f64, now: f64) {
        self.sum += now * amount;
        self.total += amount;
        self.size += now * amount.abs();
    }
}

#[inline]
fn exceeds(sum: f64, bound: f64, size: f64) -> bool {
    sum - bound > TIE * bound.abs().max(size)
}

impl Span {
    pub fn new(requirement: &Requirement, specification: &Specification) -> Self {
        let asked = requirement.rule.expectation();
        let is_reward = asked.is_some_and(|asked| asked.is_reward);
        let (sign, least, most) = match is_reward {
            true => (-1.0, -requirement.most, -requirement.least),
            false => (1.0, requirement.least, requirement.most),
        };
        // An episode has a first step, so with one step there is no 0 to pad with.
        let (low, high) = if specification.is_one_step() { (least, most) } else { (least.min(0.0), most.max(0.0)) };
        let best = low * specification.tail(0, 1.0);
        let worst = high * specification.tail(0, 1.0);
        let uncapped = Self {
            sign,
            low,
            high,
            best,
            worst,
            off_worst: 0.0,
            off_best: 0.0,
            episode_cap: asked.and_then(|asked| asked.episode_cap),
            total_cap: asked.and_then(|asked| asked.total_cap),
            threshold: None,
        };
        if let Rule::Chance { threshold, .. } = requirement.rule {
            return Self { best: 0.0, worst: 1.0, threshold: Some(threshold), ..uncapped };
        }
        match asked.and_then(|asked| asked.cap()).map(|cap| sign * cap).filter(|cap| best < *cap && *cap < worst) {
            Some(cap) if is_reward => Self { best: cap, off_best: cap - best, ..uncapped },
            Some(cap) => Self { worst: cap, off_worst: worst - cap, ..uncapped },
            None => uncapped,
        }
    }

    #[inline]
    pub fn width(&self) -> f64 {
        self.worst - self.best
    }

    pub fn uncapped_width(&self) -> f64 {
        self.width() + self.off_worst + self.off_best
    }

    /// Whether a step needs to know how much of the episode is still open.
    #[inline]
    pub fn looks_ahead(&self) -> bool {
        self.threshold.is_some() || self.episode_cap.is_some()
    }

    /// Whether it is an expectation, whose steps need only be within their range.
    #[inline]
    pub fn has_only_a_range(&self) -> bool {
        !self.looks_ahead() && self.total_cap.is_none()
    }

    /// Y and X of `track` without their weights.
    #[inline(always)]
    pub fn unweighted(&self, track: &Track) -> (f64, f64) {
        ((track.fall - self.off_worst).max(0.0), (track.rise - self.off_best).max(0.0))
    }

    /// How far the worst case is still from the best.
    pub fn gap(&self, track: &Track) -> f64 {
        let (y, x) = self.unweighted(track);
        (self.width() - y - x).max(0.0)
    }

    /// How far the best case would rise if the discounted amounts from this step on came to `rest`.
    pub fn rise_if(&self, track: &Track, rest: f64) -> f64 {
        let (_, x) = self.unweighted(track);
        (self.sign * (track.sum + rest) - self.best - x).clamp(0.0, self.gap(track))
    }

    /// Refuses an `amount` that breaks what was declared.
    #[inline(always)]
    pub fn check(
        &self,
        requirement: &Requirement,
        track: &Track,
        amount: f64,
        moment: Moment,
    ) -> Result<(), GateError> {
        let is_in_range = (requirement.least..=requirement.most).contains(&amount);
        if is_in_range && self.episode_cap.is_none() && self.total_cap.is_none() {
            return Ok(());
        }
        self.check_fully(requirement, track, amount, moment)
    }

    fn check_fully(
        &self,
        requirement: &Requirement,
        track: &Track,
        amount: f64,
        moment: Moment,
    ) -> Result<(), GateError> {
        let Requirement { name, least, most, .. } = requirement;
        if !(*least..=*most).contains(&amount) {
            return Err(GateError::OutOfRange { name: name.clone(), amount, least: *least, most: *most });
        }
        let least_sum = || track.sum + moment.now * amount + least.min(0.0) * moment.open;
        if let Some(cap) = self.episode_cap.filter(|&cap| exceeds(least_sum(), cap, track.size)) {
            return Err(GateError::OverEpisodeCap { name: name.clone(), cap });
        }
        if let Some(cap) = self.total_cap.filter(|&cap| exceeds(track.total + amount, cap, track.size)) {
            return Err(GateError::OverTotalCap { name: name.clone(), cap });
        }
        Ok(())
    }

    /// Adds a step's `amount` to `track`, with the `weight` ρₜ.
    #[inline(always)]
    pub fn add(&self, track: &mut Track, amount: f64, weight: f64, moment: Moment) {
        let Some(threshold) = self.threshold else { return self.add_to_sum(track, amount, weight, moment) };
        track.count(amount, moment.now);
        let is_unknown = track.fall + track.rise == 0.0;
        if is_unknown && exceeds(track.sum + self.low * moment.open, threshold, track.size) {
            *track = Track { x: weight, weighted: weight, plain: 1.0, rise: 1.0, ..*track };
        } else if is_unknown && !exceeds(track.sum + self.high * moment.open, threshold, track.size) {
            *track = Track { y: weight, fall: 1.0, ..*track };
        }
    }

    /// The same where Q is the sum itself, and no chance.
    #[inline(always)]
    pub fn add_to_sum(&self, track: &mut Track, amount: f64, weight: f64, moment: Moment) {
        let Moment { now, padding, .. } = moment;
        track.count(amount, now);
        let amount = self.sign * amount;
        let fall = now * (self.high - amount) + padding * self.high;
        let rise = now * (amount - self.low) - padding * self.low;
        track.fall += fall;
        track.rise += rise;
        track.y += weight * fall.min(track.fall - self.off_worst).max(0.0);
        track.x += weight * rise.min(track.rise - self.off_best).max(0.0);
        track.weighted += weight * now * amount;
        track.plain = self.sign * track.sum;
    }
}
