//! Whole episodes, and what is read off them.

use surestep_gate::{GateError, Timeline};

use crate::Settings;

pub fn mean_and_variance(values: &[f64]) -> (f64, f64) {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    (mean, values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (values.len().max(2) - 1) as f64)
}

/// Episodes, with their steps one after another.
#[derive(Clone, Debug, Default)]
pub struct Episodes {
    /// The observation before each step.
    pub observations: Vec<f32>,
    /// The action of each step.
    pub actions: Vec<f32>,
    /// The reward of each step, then each limited cost of each step.
    pub signals: Vec<Vec<f64>>,
    /// The steps of each episode, and whether it terminated.
    pub spans: Vec<(std::ops::Range<usize>, bool)>,
    /// The observation after each episode's last step.
    pub last_observations: Vec<f32>,
}

impl Episodes {
    /// The number of steps.
    pub fn steps(&self) -> usize {
        self.spans.last().map_or(0, |(span, _)| span.end)
    }

    /// Each episode's discounted sum of a signal.
    pub(crate) fn sums(&self, signal: usize, discount: f64) -> Vec<f64> {
        let sum = |amounts: &[f64]| amounts.iter().rfold(0.0, |sum, amount| amount + discount * sum);
        self.spans.iter().map(|(span, _)| sum(&self.signals[signal][span.clone()])).collect()
    }

    /// The mean and the variance over episodes of a signal's discounted sum.
    pub fn moments(&self, signal: usize, discount: f64) -> (f64, f64) {
        mean_and_variance(&self.sums(signal, discount))
    }

    /// The estimates of the return and of what each limit is on, and their variances over episodes. That of a chance
    /// is taken at its limit, since a batch may have no breach at all.
    pub(crate) fn totals(&self, settings: &Settings) -> (Vec<f64>, Vec<f64>) {
        let of_cost = |(cost, signal): (&crate::Cost, usize)| match cost.threshold {
            None => self.moments(signal, settings.discount),
            Some(threshold) => {
                let breaches = self.sums(signal, settings.discount).into_iter().filter(|sum| *sum > threshold).count();
                (breaches as f64 / self.spans.len() as f64, cost.limit * (1.0 - cost.limit))
            }
        };
        [self.moments(0, settings.discount)].into_iter().chain(settings.costs.iter().zip(1..).map(of_cost)).unzip()
    }

    /// Adds the episodes to `timeline`, with a ratio for each step unless they are the candidate's own.
    pub fn feed(&self, timeline: &mut Timeline, ratios: Option<&[f64]>) -> Result<(), GateError> {
        let mut episode = timeline.gate().begin();
        let mut costs = vec![0.0; self.signals.len() - 1];
        for (span, terminated) in &self.spans {
            for step in span.clone() {
                costs.iter_mut().zip(&self.signals[1..]).for_each(|(cost, signal)| *cost = signal[step]);
                timeline.gate().step(
                    &mut episode,
                    &costs,
                    ratios.map_or(1.0, |ratios| ratios[step]),
                    *terminated && step + 1 == span.end,
                )?;
            }
            timeline.finish(&mut episode, timeline.gate().episodes().into());
        }
        Ok(())
    }

    /// Adds the `later` episodes.
    pub fn append(&mut self, later: Self) {
        let offset = self.steps();
        self.signals.resize(later.signals.len(), Vec::new());
        self.signals.iter_mut().zip(later.signals).for_each(|(signal, later)| signal.extend(later));
        self.spans.extend(
            later.spans.into_iter().map(|(span, terminated)| (span.start + offset..span.end + offset, terminated)),
        );
        self.observations.extend(later.observations);
        self.actions.extend(later.actions);
        self.last_observations.extend(later.last_observations);
    }
}
