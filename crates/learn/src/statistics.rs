//! Means over runs, with their standard errors.

use crate::Setting;
use crate::course::Trace;

/// A rise by less than this share is rounding.
const UNCHANGED: f64 = 1e-9;
/// An expected growth rate below this is rounding.
const NO_GROWTH: f64 = 1e-12;

/// A mean over runs. It is infinite if any run overflowed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Estimate {
    /// The number of runs.
    pub count: u64,
    /// The mean.
    pub mean: f64,
    /// The root of the sum of squared deviations.
    spread: f64,
}

impl Estimate {
    /// Welford's update, on the root so that huge errors do not overflow.
    fn add(&mut self, value: f64) {
        self.count += 1;
        let deviation = value - self.mean;
        let count = self.count as f64;
        (self.mean, self.spread) = match deviation.is_finite() {
            true => (self.mean + deviation / count, self.spread.hypot(deviation * ((count - 1.0) / count).sqrt())),
            false => (f64::INFINITY, f64::INFINITY),
        };
    }

    /// The root mean square of the values.
    fn root_mean_square(&self) -> f64 {
        self.mean.hypot(self.spread / (self.count as f64).sqrt())
    }

    /// The standard error, if there are two runs and none overflowed.
    pub fn standard_error(&self) -> Option<f64> {
        Some(self.spread / (self.count as f64 * (self.count as f64 - 1.0)).sqrt()).filter(|error| error.is_finite())
    }

    /// Student's 95% interval.
    pub fn interval(&self) -> Option<[f64; 2]> {
        let error = self.standard_error()?;
        let freedom = self.count as usize - 1;
        // Past three degrees of freedom, Fisher's expansion of the quantile is good to three digits.
        let expansion = [1.959_964, 2.372_272, 2.822_499, 2.555_850, 1.589_534]
            .iter()
            .rfold(0.0, |sum, term| sum / freedom as f64 + term);
        let quantile = [12.706, 4.303, 3.182].get(freedom - 1).copied().unwrap_or(expansion);
        Some([self.mean - quantile * error, self.mean + quantile * error])
    }
}

/// The error after a number of steps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CurvePoint {
    /// The number of steps.
    pub step: u64,
    /// The error.
    pub error: Estimate,
    /// The runs that had diverged by then.
    pub diverged_runs: u64,
}

/// One setting over all runs. Errors are the root mean square value error under the state weights.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    /// The setting, as it was given.
    pub setting: Setting,
    /// The error before the first step.
    pub initial_error: Estimate,
    /// The error averaged over all steps.
    pub mean_error: Estimate,
    /// The error after the last step.
    pub final_error: Estimate,
    /// The runs whose error ever passed a thousand times that of the initial weights and of zero.
    pub diverged_runs: u64,
    /// The growth of the logarithm of a run's error in one step.
    pub growth_rate: Estimate,
    /// The same for the expected update, where that is known.
    pub expected_growth_rate: Option<f64>,
    /// In control: the true return of the last greedy policy, over the runs in which it has one.
    pub greedy_return: Estimate,
    /// The error over time, if it was asked for.
    pub curve: Vec<CurvePoint>,
}

impl Outcome {
    pub(crate) fn new(setting: Setting, curve_steps: impl Iterator<Item = u64>) -> Self {
        let none = Estimate::default();
        let curve = curve_steps.map(|step| CurvePoint { step, error: Estimate::default(), diverged_runs: 0 }).collect();
        Self {
            setting,
            initial_error: none,
            mean_error: none,
            final_error: none,
            diverged_runs: 0,
            growth_rate: none,
            expected_growth_rate: None,
            greedy_return: none,
            curve,
        }
    }

    /// Whether a run diverged, or the error ended above where it began. The errors of the runs are averaged in mean
    /// square, so that a few runs that got far worse are not hidden by the rest.
    pub fn error_grew(&self) -> bool {
        let allowed = (1.0 + UNCHANGED) * self.initial_error.root_mean_square();
        self.diverged_runs > 0 || self.final_error.root_mean_square() > allowed
    }

    /// Whether the error was rising after the first tenth of the runs, by its 95% interval.
    pub fn is_rising(&self) -> bool {
        self.growth_rate.interval().is_some_and(|[low, _]| low > 0.0)
    }

    /// Whether the expected update is known to grow at this step size.
    pub fn grows_in_expectation(&self) -> bool {
        self.expected_growth_rate.is_some_and(|rate| rate > NO_GROWTH)
    }

    /// Whether the setting may be recommended: its error did not grow, and gives no sign that it will.
    pub fn is_sound(&self) -> bool {
        !(self.error_grew() || self.is_rising() || self.grows_in_expectation())
    }

    pub(crate) fn add(&mut self, trace: Trace) {
        self.initial_error.add(trace.initial_error);
        self.mean_error.add(trace.mean_error);
        self.final_error.add(trace.final_error);
        self.diverged_runs += u64::from(trace.diverged);
        trace.growth.into_iter().for_each(|growth| self.growth_rate.add(growth));
        trace.greedy_return.into_iter().for_each(|value| self.greedy_return.add(value));
        for (point, (error, diverged)) in self.curve.iter_mut().zip(trace.curve) {
            point.error.add(error);
            point.diverged_runs += u64::from(diverged);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_has_the_tabled_quantile() {
        let mut estimate = Estimate::default();
        (1..=11).for_each(|value| estimate.add(f64::from(value)));
        // The numbers 1 to 11 have variance 11, so their mean has a standard error of 1.
        assert!((estimate.interval().unwrap()[1] - 6.0 - 2.228).abs() < 1e-3);
    }
}
