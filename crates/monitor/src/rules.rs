//! When to raise the alarm. Each rule reads the checks so far, the latest last, and the bound.
//!
//! m is a check's `size`, B the bound's `value` and R its `td_error`. Spans are counted in updates or as shares of the
//! run, so that it matters little how often the critic is checked.

use serde::{Deserialize, Serialize};

use crate::{Basis, Bound, Check};

/// The level rule fires at m above this many B.
pub const LEVEL: f64 = 2.0;
/// The trend rule fires when as much training again would take m above this many B.
pub const TREND: f64 = 3.0;
/// A declared range is tight, and healthy values may jump to its end. So there a trend counts only above this many B.
pub const TREND_FLOOR_IF_DECLARED: f64 = 1.5;
/// The drift rule fires at |mean δ| above this many R.
pub const DRIFT: f64 = 1.5;
/// The standard errors that are first taken off |mean δ|.
pub const DRIFT_STANDARD_ERRORS: f64 = 2.0;
/// A drift must last for this many updates.
pub const DRIFT_UPDATES: u64 = 100;
/// Where the updates are not given, it must last for this share of the checks, and for two at least.
pub const DRIFT_SHARE: f64 = 0.02;

/// B is at least this many times the first check's m, since a network's noise does not shrink with the rewards.
pub const START_ROOM: f64 = 3.0;
/// Of a first check that comes after some training, at most this m is put down to initialisation.
pub const FRESH_OUTPUT: f64 = 10.0;
/// While every reward has been 0, training may have met one of this size that no check has.
pub const UNSEEN_REWARD: f64 = 100.0;

/// A reason for alarm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Rule {
    /// A value or a reward is infinite or NaN.
    NotFinite,
    /// The values are far outside the possible range.
    Level,
    /// As much training again would take them far outside it.
    Trend,
    /// The targets stay further from the values than any reward explains.
    Drift,
}

/// A rule that fired.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// Which rule.
    pub rule: Rule,
    /// What it measured.
    pub measured: f64,
    /// The threshold that this passed.
    pub threshold: f64,
}

/// The first rule that fires at the latest of `checks`. At the very first check, only a number that is not finite does.
pub fn judge(checks: &[Check], bound: &Bound) -> Option<Finding> {
    let latest = checks.last()?;
    if latest.size.is_infinite() || !latest.has_finite_rewards {
        return Some(Finding { rule: Rule::NotFinite, measured: f64::INFINITY, threshold: f64::MAX });
    }
    if latest.number == 0 {
        return None;
    }
    level(latest, bound).or_else(|| trend(checks, bound)).or_else(|| drift(checks, bound))
}

fn above(rule: Rule, measured: f64, threshold: f64) -> Option<Finding> {
    (measured > threshold).then_some(Finding { rule, measured, threshold })
}

fn level(latest: &Check, bound: &Bound) -> Option<Finding> {
    above(Rule::Level, latest.size, LEVEL * bound.value)
}

/// Carries the slope of m over the second half of the run on for the whole run's length: mₖ + (mₖ − mₖ₋w)·k/w, w = ⌊k/2⌋.
fn trend(checks: &[Check], bound: &Bound) -> Option<Finding> {
    let [first, _, .., latest] = checks else { return None };
    if bound.basis == Basis::Declared && latest.size <= TREND_FLOOR_IF_DECLARED * bound.value {
        return None;
    }
    let age = |check: &Check| latest.time().saturating_sub(check.time());
    let run = age(first);
    let halfway = checks.partition_point(|check| age(check) > run / 2);
    // Among uneven checks, that one may be so recent that its slope is noise.
    let earlier = checks[..=halfway].iter().rfind(|check| age(check) >= (run / 3).max(1))?;
    let projected = latest.size + (latest.size - earlier.size) * run as f64 / age(earlier) as f64;
    above(Rule::Trend, projected, TREND * bound.value)
}

/// Exact value iteration from zero never has |δ| > R.
fn drift(checks: &[Check], bound: &Bound) -> Option<Finding> {
    let latest = checks.last()?;
    let excess = |check: &Check| {
        let surely = check.mean_td_error.abs() - DRIFT_STANDARD_ERRORS * check.standard_error;
        above(Rule::Drift, surely, DRIFT * bound.td_error)
    };
    let span = match latest.updates {
        Some(_) => DRIFT_UPDATES,
        None => ((DRIFT_SHARE * latest.number as f64) as u64).max(1),
    };
    let mut streak = checks.iter().rev().take_while(|check| check.number > 0 && excess(check).is_some());
    if streak.any(|check| latest.time().saturating_sub(check.time()) >= span) { excess(latest) } else { None }
}
