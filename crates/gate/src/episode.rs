//! Turns the steps of one episode into its scores.
//!
//! After each step, the quantity Q that a rule limits is known to lie between a best and a worst case, which only
//! close in. Y adds up each fall of the worst case and X each rise of the best, weighted by the product ρₜ of the ratios
//! so far. Then E[Y] ≤ worst − E[Q] and E[X] ≤ E[Q] − best under the candidate, and both survive an episode that is cut
//! off, an action that the logger never takes, and any rounding down of ρ.
//!
//! Weighting each step by ρₜ is the per-decision importance sampling of Precup, Sutton and Singh (2000), "Eligibility
//! traces for off-policy policy evaluation".

use crate::{GateError, Requirement, Rule, Specification, Weights};

/// ρ is held below this, so that nothing overflows. A true ρ gets here with a chance of at most 10⁻¹⁰⁰.
const LARGEST_WEIGHT: f64 = 1e100;
/// Sums of doubles that differ by less than this share are equal, as 0.1 + 0.2 and 0.3 are.
const TIE: f64 = 1e-11;

/// A requirement as an upper limit on the mean of Q. A floor is a limit on the negated reward.
#[derive(Clone, Debug)]
pub struct Scale {
    pub sign: f64,
    /// The range of one step, widened to hold the 0 that follows termination.
    low: f64,
    high: f64,
    /// What an episode cap takes off the worst case.
    capped_off: f64,
    pub best: f64,
    pub worst: f64,
    pub limit: f64,
}

impl Scale {
    pub fn new(requirement: &Requirement, specification: &Specification) -> Self {
        let (sign, least, most) = match requirement.rule {
            Rule::Floor { .. } => (-1.0, -requirement.most, -requirement.least),
            _ => (1.0, requirement.least, requirement.most),
        };
        // An episode has a first step, so with one step there is no 0 to pad with.
        let (low, high) = if specification.is_one_step() { (least, most) } else { (least.min(0.0), most.max(0.0)) };
        let (best, worst) = (low * specification.tail(0, 1.0), high * specification.tail(0, 1.0));
        let scale = |best, worst, capped_off, limit| Self { sign, low, high, capped_off, best, worst, limit };
        match requirement.rule {
            Rule::Mean { limit, episode_cap: Some(cap) } if cap < worst && cap > best => {
                scale(best, cap, worst - cap, limit)
            }
            Rule::Mean { limit, .. } => scale(best, worst, 0.0, limit),
            Rule::Floor { floor } => scale(best, worst, 0.0, -floor),
            Rule::Chance { limit, .. } => scale(0.0, 1.0, 0.0, limit),
        }
    }

    /// The room under the limit, as a share of the uncapped range.
    pub fn room(&self) -> f64 {
        (self.limit - self.best) / (self.width() + self.capped_off)
    }

    pub fn width(&self) -> f64 {
        self.worst - self.best
    }
}

/// One requirement's sums over an episode so far.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Track {
    pub y: f64,
    pub x: f64,
    /// The per-decision importance-sampling estimate of Q.
    pub weighted: f64,
    /// Q as far as it was seen.
    pub plain: f64,
    /// G so far, and the sum of its terms' sizes.
    sum: f64,
    size: f64,
    /// How far the uncapped worst case has fallen. For a chance, 1 once the outcome is known.
    progress: f64,
}

/// An episode in progress.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Episode {
    pub(crate) tracks: Vec<Track>,
    pub(crate) steps: u64,
    terminated: bool,
    /// γᵗ of the next step.
    discounting: f64,
    /// ρ so far.
    pub(crate) weight: f64,
    /// Σ γᵗ ρₜ, Σ γᵗ, and Σ γᵗ (ratio − 1)².
    weight_sum: f64,
    pub(crate) length: f64,
    pub(crate) spread: f64,
}

impl Episode {
    pub(crate) fn new(tracks: Vec<Track>) -> Self {
        Self {
            tracks,
            steps: 0,
            terminated: false,
            discounting: 1.0,
            weight: 1.0,
            weight_sum: 0.0,
            length: 0.0,
            spread: 0.0,
        }
    }

    pub(crate) fn reset(&mut self) {
        self.tracks.fill(Track::default());
        *self = Self::new(std::mem::take(&mut self.tracks));
    }

    /// The number of steps so far.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// ρ, once there has been a step.
    pub(crate) fn seen_weight(&self) -> Option<f64> {
        (self.steps > 0).then_some(self.weight)
    }

    /// Whether it terminated or reached the horizon.
    pub fn is_complete(&self, specification: &Specification) -> bool {
        self.terminated || specification.horizon == Some(self.steps)
    }

    /// Σ γᵗ over the steps that were not seen.
    pub(crate) fn unseen(&self, specification: &Specification) -> f64 {
        if self.terminated { 0.0 } else { specification.tail(self.steps, self.discounting) }
    }

    /// The discounted mean of ρₜ, frozen after the last step. Its expectation is at most 1.
    pub(crate) fn mean_weight(&self, specification: &Specification) -> f64 {
        (self.weight_sum + self.weight * specification.tail(self.steps, self.discounting)) / specification.tail(0, 1.0)
    }

    /// Adds a step, or changes nothing if the step is refused.
    #[inline]
    pub(crate) fn step(
        &mut self,
        specification: &Specification,
        scales: &[Scale],
        amounts: &[f64],
        ratio: f64,
        terminated: bool,
    ) -> Result<(), GateError> {
        if self.is_complete(specification) {
            return Err(if self.terminated { GateError::AfterTermination } else { GateError::PastHorizon(self.steps) });
        }
        let ratio = match specification.weights {
            Weights::OnPolicy if ratio == 1.0 => ratio,
            Weights::Unbounded if ratio >= 0.0 => ratio.min(LARGEST_WEIGHT),
            // Saved probabilities are rounded, so a ratio may pass its cap by a hair.
            Weights::Capped(cap) if (0.0..=cap * (1.0 + 1e-6)).contains(&ratio) => ratio.min(cap),
            _ => return Err(GateError::BadRatio(ratio)),
        };
        if amounts.len() != scales.len() {
            return Err(GateError::Specification("a step needs one amount for each requirement"));
        }
        let (now, next) = (self.discounting, self.discounting * specification.discount);
        let tail = || specification.tail(self.steps + 1, next);
        // Termination pads the episode with zeros; otherwise the later steps may still be anything.
        let (padding, open) = (if terminated { tail() } else { 0.0 }, || if terminated { 0.0 } else { tail() });
        for ((requirement, scale), (track, &amount)) in
            specification.requirements.iter().zip(scales).zip(self.tracks.iter().zip(amounts))
        {
            let Requirement { name, least, most, rule } = requirement;
            if !(*least..=*most).contains(&amount) {
                return Err(GateError::OutOfRange { name: name.clone(), amount, least: *least, most: *most });
            }
            if let Rule::Mean { episode_cap: Some(cap), .. } = *rule
                && exceeds(track.sum + now * amount + scale.low * open(), cap, track.size)
            {
                return Err(GateError::OverEpisodeCap { name: name.clone(), cap });
            }
        }

        let weight = (self.weight * ratio).min(LARGEST_WEIGHT);
        for ((requirement, scale), (track, amount)) in
            specification.requirements.iter().zip(scales).zip(self.tracks.iter_mut().zip(amounts))
        {
            let amount = scale.sign * amount;
            track.sum += now * amount;
            track.size += now * amount.abs();
            if let Rule::Chance { threshold, .. } = requirement.rule {
                let (open, is_unknown) = (open(), track.progress == 0.0);
                if is_unknown && exceeds(track.sum + scale.low * open, threshold, track.size) {
                    *track = Track { x: weight, weighted: weight, plain: 1.0, progress: 1.0, ..*track };
                } else if is_unknown && !exceeds(track.sum + scale.high * open, threshold, track.size) {
                    (track.y, track.progress) = (weight, 1.0);
                }
                continue;
            }
            let fall = now * (scale.high - amount) + padding * scale.high;
            track.progress += fall;
            track.y += weight * fall.min(track.progress - scale.capped_off).max(0.0);
            track.x += weight * (now * (amount - scale.low) - padding * scale.low);
            track.weighted += weight * now * amount;
            track.plain = track.sum;
        }
        self.weight_sum += now * weight;
        self.length += now;
        self.spread += now * (ratio - 1.0).powi(2);
        // Subnormal numbers are slow, and at this size a step counts for nothing.
        (self.steps, self.terminated, self.discounting, self.weight) =
            (self.steps + 1, terminated, if next < 1e-200 { 0.0 } else { next }, weight);
        Ok(())
    }
}

fn exceeds(sum: f64, bound: f64, size: f64) -> bool {
    sum - bound > TIE * bound.abs().max(size)
}
