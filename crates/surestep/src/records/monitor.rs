//! The record of a monitor.

use surestep_monitor::{Check, Range};

use super::declaration::{label, record, serialize_as_record};
use super::{Evidence, Real, Sentence};
use crate::{Answer, Monitoring};

label! {
    /// What a monitor says of a critic in training.
    pub enum MonitorVerdict from surestep_monitor::Verdict {
        /// No rule has fired. This promises nothing.
        Quiet,
        /// A rule has fired.
        Diverging,
    }
}

label! {
    /// A monitor's reason for alarm.
    pub enum MonitorRule from surestep_monitor::rules::Rule {
        /// A value or a reward is infinite or NaN.
        NotFinite,
        /// The values are far outside the possible range.
        Level,
        /// As much training again would take them far outside it.
        Trend,
        /// The targets stay further from the values than any reward explains.
        Drift,
    }
}

label! {
    /// What sets a monitor's bound.
    pub enum MonitorBasis from surestep_monitor::Basis {
        /// The rewards that were seen or declared.
        Rewards,
        /// The declared range of values.
        Declared,
        /// The values of the first check, which are large against the possible ones.
        Start,
        /// A generous guess, because every reward so far was 0.
        Guess,
    }
}

record! {
    /// The answer of a monitor.
    pub struct MonitoringRecord {
        /// Whether a rule has fired.
        pub verdict: MonitorVerdict,
        /// What the verdict rests on.
        pub evidence: Evidence,
        /// The rule that fired first.
        pub rule: Option<MonitorRule>,
        /// What it saw.
        pub reason: Option<String>,
        /// The check at which it fired.
        pub alarm: Option<MonitorCheck>,
        /// What to do.
        pub advice: Vec<Sentence>,
        /// The number of checks so far.
        pub checks: u64,
        /// The least and the greatest true value, if anything is known of them.
        pub possible_values: Option<[Real; 2]>,
        /// The size of values against which the rules measure.
        pub bound: Real,
        /// What sets that bound.
        pub basis: MonitorBasis,
        /// The largest size at any check.
        pub peak: Real,
        /// The checks in order, thinned in a long run.
        pub history: Vec<MonitorCheck>,
        /// What weakens the verdict.
        pub notes: Vec<Sentence>,
    }
}

record! {
    /// One check of a monitor.
    pub struct MonitorCheck {
        /// How many checks came before.
        pub number: u64,
        /// The gradient updates so far, if they were given.
        pub updates: Option<u64>,
        /// The least value or discounted next value.
        pub smallest: Option<Real>,
        /// The greatest.
        pub largest: Option<Real>,
        /// The largest magnitude among them, which is infinite if one is not finite.
        pub size: Real,
        /// The mean of the values.
        pub mean_value: Option<Real>,
        /// The mean of target less value, for one step.
        pub mean_td_error: Option<Real>,
        /// The standard error of that mean.
        pub standard_error: Real,
        /// The least and the greatest reward so far, with those that were declared and with 0.
        pub rewards: [Real; 2],
        /// The bound at that time.
        pub bound: Real,
    }
}

fn ends(range: Range) -> [Real; 2] {
    [Real(range.low), Real(range.high)]
}

impl Monitoring {
    /// The result as plain data.
    pub fn record(&self) -> MonitoringRecord {
        let (monitor, bound) = (&self.monitor, self.monitor.bound());
        let number = |value: f64| (!value.is_nan()).then_some(Real(value));
        let check = |check: &Check| {
            let has_values = check.values.low <= check.values.high;
            MonitorCheck {
                number: check.number,
                updates: check.updates,
                smallest: has_values.then_some(Real(check.values.low)),
                largest: has_values.then_some(Real(check.values.high)),
                size: Real(check.size),
                mean_value: number(check.mean_value),
                mean_td_error: number(check.mean_td_error),
                standard_error: Real(check.standard_error),
                rewards: ends(check.rewards),
                bound: Real(monitor.bound_at(check).value),
            }
        };
        MonitoringRecord {
            verdict: monitor.verdict().into(),
            evidence: Evidence::Numerical,
            rule: monitor.alarm().map(|alarm| alarm.finding.rule.into()),
            reason: self.reason(),
            alarm: monitor.alarm().map(|alarm| check(&alarm.check)),
            advice: Sentence::each(&self.advice()),
            checks: monitor.checks(),
            possible_values: bound.possible.map(ends),
            bound: Real(bound.value),
            basis: bound.basis.into(),
            peak: Real(monitor.peak()),
            history: monitor.history().iter().map(check).collect(),
            notes: Sentence::each(&self.notes()),
        }
    }
}

serialize_as_record!(Monitoring);
