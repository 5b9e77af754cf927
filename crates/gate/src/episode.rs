//! One episode: its weight, and a track for each of its sums.

use crate::actions::ActionTest;
use crate::scale::Scale;
use crate::track::{Moment, Track};
use crate::{GateError, Requirement, Specification, Weights};

/// ρ is held below this, so that nothing overflows. A true ρ gets here with a chance of at most 10⁻¹⁰⁰.
pub const LARGEST_WEIGHT: f64 = 1e100;

/// An episode in progress.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Episode {
    pub(crate) tracks: Vec<Track>,
    /// What control variates have added to its scores.
    pub(crate) corrections: Vec<f64>,
    /// Present once a step has had both policies over every action.
    pub(crate) actions: Option<Box<ActionTest>>,
    pub(crate) steps: u64,
    terminated: bool,
    /// γᵗ of the next step.
    pub(crate) discounting: f64,
    /// ρ so far.
    pub(crate) weight: f64,
    /// Σ γᵗ ρₜ, Σ γᵗ, and Σ γᵗ (ratio − 1)².
    weight_sum: f64,
    pub(crate) length: f64,
    pub(crate) spread: f64,
}

impl Episode {
    pub(crate) fn new(tracks: Vec<Track>, corrections: Vec<f64>) -> Self {
        Self {
            tracks,
            corrections,
            actions: None,
            steps: 0,
            terminated: false,
            discounting: 1.0,
            weight: 1.0,
            weight_sum: 0.0,
            length: 0.0,
            spread: 0.0,
        }
    }

    #[inline]
    pub(crate) fn reset(&mut self) {
        self.tracks.fill(Track::default());
        self.corrections.iter_mut().for_each(|correction| *correction = 0.0);
        self.actions = None;
        self.steps = 0;
        self.terminated = false;
        self.discounting = 1.0;
        self.weight = 1.0;
        self.weight_sum = 0.0;
        self.length = 0.0;
        self.spread = 0.0;
    }

    /// The number of steps so far.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// ρ, once there has been a step.
    #[inline]
    pub(crate) fn seen_weight(&self) -> Option<f64> {
        (self.steps > 0).then_some(self.weight)
    }

    /// Whether it terminated or reached the horizon.
    #[inline]
    pub fn is_complete(&self, specification: &Specification) -> bool {
        self.terminated || specification.horizon == Some(self.steps)
    }

    /// Σ γᵗ over the steps that were not seen.
    #[inline]
    pub(crate) fn unseen(&self, specification: &Specification) -> f64 {
        if self.terminated { 0.0 } else { specification.tail(self.steps, self.discounting) }
    }

    /// The discounted mean of ρₜ, frozen after the last step. Its expectation is at most 1.
    #[inline]
    pub(crate) fn mean_weight(&self, specification: &Specification) -> f64 {
        (self.weight_sum + self.weight * specification.tail(self.steps, self.discounting)) / specification.tail(0, 1.0)
    }

    /// The step as it will be added, or why it is refused.
    #[inline(always)]
    pub(crate) fn admit(
        &self,
        specification: &Specification,
        scales: &[Scale],
        amounts: &[f64],
        ratio: f64,
        terminated: bool,
    ) -> Result<Admitted, GateError> {
        if self.is_complete(specification) {
            return Err(if self.terminated { GateError::AfterTermination } else { GateError::PastHorizon(self.steps) });
        }
        let Some(ratio) = admitted_ratio(specification.weights, ratio) else { return Err(GateError::BadRatio(ratio)) };
        if amounts.len() != self.tracks.len() {
            return Err(GateError::Specification("a step needs one amount for each requirement and each baseline"));
        }
        let now = self.discounting;
        let needs_tail = terminated || scales.iter().any(|scale| scale.span.looks_ahead());
        let tail = if needs_tail { specification.tail(self.steps + 1, now * specification.discount) } else { 0.0 };
        // Termination pads the episode with zeros; otherwise the later steps may still be anything.
        let (padding, open) = if terminated { (tail, 0.0) } else { (0.0, tail) };
        let moment = Moment { now, padding, open };
        for (requirement, scale) in specification.requirements.iter().zip(scales) {
            scale.span.check(requirement, &self.tracks[scale.own], amounts[scale.own], moment)?;
            if let Some(baseline) = scale.baseline() {
                scale
                    .span
                    .check(requirement, &self.tracks[baseline], amounts[baseline], moment)
                    .map_err(of_baseline)?;
            }
        }
        Ok(Admitted { ratio, terminated, moment })
    }

    /// Adds the `amounts` of a step that was admitted.
    #[inline(always)]
    pub(crate) fn add(&mut self, specification: &Specification, scales: &[Scale], amounts: &[f64], step: Admitted) {
        let Admitted { ratio, terminated, moment } = step;
        let weight = (self.weight * ratio).min(LARGEST_WEIGHT);
        for scale in scales {
            scale.span.add(&mut self.tracks[scale.own], amounts[scale.own], weight, moment);
            if let Some(baseline) = scale.baseline() {
                scale.span.add(&mut self.tracks[baseline], amounts[baseline], 1.0, moment);
            }
        }
        self.weight_sum += moment.now * weight;
        self.length += moment.now;
        self.spread += moment.now * (ratio - 1.0).powi(2);
        self.steps += 1;
        self.terminated = terminated;
        self.weight = weight;
        self.discounting = next_discounting(moment.now, specification.discount);
    }

    /// Whether all these steps would be admitted, on their ranges alone.
    pub(crate) fn admits_all(
        &self,
        specification: &Specification,
        scales: &[Scale],
        amounts: &[f64],
        ratios: &[f64],
    ) -> bool {
        let count = ratios.len();
        let is_in_range = |(requirement, scale): (&Requirement, &Scale)| {
            let range = requirement.least..=requirement.most;
            let holds = |track: usize| amounts[track * count..][..count].iter().all(|amount| range.contains(amount));
            scale.span.has_only_a_range() && holds(scale.own) && scale.baseline().is_none_or(holds)
        };
        !self.terminated
            && specification.horizon.is_none_or(|horizon| self.steps + count as u64 <= horizon)
            && specification.weights != Weights::Distributions
            && amounts.len() == self.tracks.len() * count
            && ratios.iter().all(|&ratio| admitted_ratio(specification.weights, ratio).is_some())
            && specification.requirements.iter().zip(scales).all(is_in_range)
    }

    /// Adds steps that were all admitted, one sum at a time, so that each stays in registers.
    pub(crate) fn add_all(&mut self, specification: &Specification, scales: &[Scale], amounts: &[f64], ratios: &[f64]) {
        let (count, discount) = (ratios.len(), specification.discount);
        let largest_ratio = if let Weights::Capped(cap) = specification.weights { cap } else { LARGEST_WEIGHT };
        let at_most = |value: f64, most: f64| if value < most { value } else { most };
        for scale in scales {
            for index in std::iter::once(scale.own).chain(scale.baseline()) {
                let (mut track, mut now, mut weight) = (self.tracks[index], self.discounting, self.weight);
                for (&amount, &ratio) in amounts[index * count..].iter().zip(ratios) {
                    weight = at_most(weight * at_most(ratio, largest_ratio), LARGEST_WEIGHT);
                    let moment = Moment { now, padding: 0.0, open: 0.0 };
                    scale.span.add_to_sum(&mut track, amount, if index == scale.own { weight } else { 1.0 }, moment);
                    now = next_discounting(now, discount);
                }
                self.tracks[index] = track;
            }
        }
        for ratio in ratios.iter().map(|&ratio| at_most(ratio, largest_ratio)) {
            self.weight = at_most(self.weight * ratio, LARGEST_WEIGHT);
            self.weight_sum += self.discounting * self.weight;
            self.length += self.discounting;
            self.spread += self.discounting * (ratio - 1.0).powi(2);
            self.discounting = next_discounting(self.discounting, discount);
        }
        self.steps += count as u64;
    }
}

/// The `ratio` as it counts, unless it is refused.
#[inline(always)]
fn admitted_ratio(weights: Weights, ratio: f64) -> Option<f64> {
    match weights {
        Weights::OnPolicy if ratio == 1.0 => Some(ratio),
        Weights::Unbounded | Weights::Distributions if ratio >= 0.0 => Some(ratio.min(LARGEST_WEIGHT)),
        // Saved probabilities are rounded, so a ratio may pass its cap by a hair.
        Weights::Capped(cap) if (0.0..=cap * (1.0 + 1e-6)).contains(&ratio) => Some(ratio.min(cap)),
        _ => None,
    }
}

/// Subnormal numbers are slow, and at this size a step counts for nothing.
#[inline(always)]
fn next_discounting(now: f64, discount: f64) -> f64 {
    if now * discount < 1e-200 { 0.0 } else { now * discount }
}

/// A step that keeps what was declared.
pub struct Admitted {
    ratio: f64,
    terminated: bool,
    moment: Moment,
}

fn of_baseline(mut error: GateError) -> GateError {
    use GateError::{OutOfRange, OverEpisodeCap, OverTotalCap};
    if let OutOfRange { name, .. } | OverEpisodeCap { name, .. } | OverTotalCap { name, .. } = &mut error {
        name.insert_str(0, "baseline_");
    }
    error
}
