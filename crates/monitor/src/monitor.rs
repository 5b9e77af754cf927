//! The checks so far, and the first alarm.

use serde::{Deserialize, Serialize};
use surestep_base::Fault;

use crate::rules::{self, Finding};
use crate::settings::refusal;
use crate::{Batch, Bound, Check, Range, Settings};

/// The history never holds more checks than this.
pub const MOST_KEPT: usize = 1_024;
/// Thinning leaves at most this many, evenly spaced over the run,
const EVENLY_KEPT: u64 = 512;
/// and this many of the latest, which cover the drift rule's span even with a check at every update.
const LATEST_KEPT: u64 = 256;

/// What a monitor says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// No rule has fired. This promises nothing.
    Quiet,
    /// A rule has fired.
    Diverging,
}

impl Verdict {
    /// The word for it outside Rust.
    pub fn label(self) -> &'static str {
        match self {
            Self::Quiet => "quiet",
            Self::Diverging => "diverging",
        }
    }
}

/// The first time that a rule fired.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alarm {
    /// The rule, and what it measured.
    pub finding: Finding,
    /// The check at which it fired.
    pub check: Check,
    /// The bound at that time.
    pub bound: Bound,
}

/// Watches a critic's values while it trains. Check once before training, and then about every 100 updates.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Monitor {
    settings: Settings,
    rewards: Range,
    history: Vec<Check>,
    peak: f64,
    alarm: Option<Alarm>,
}

impl Monitor {
    /// A monitor that has seen nothing.
    pub fn new(settings: Settings) -> Result<Self, Fault> {
        settings.validate()?;
        Ok(Self { settings, rewards: settings.declared_rewards(), history: Vec::new(), peak: 0.0, alarm: None })
    }

    /// Takes one batch. A number that is not finite is an alarm, and a batch that is refused changes nothing.
    pub fn check(&mut self, batch: &Batch<'_>) -> Result<Verdict, Fault> {
        batch.validate(self.settings.discount)?;
        self.validate_updates(batch.updates)?;
        let check = Check::of(batch, self.settings.discount, self.checks(), self.rewards);
        self.rewards = check.rewards;
        self.peak = self.peak.max(check.size);
        if self.history.len() >= MOST_KEPT {
            self.thin();
        }
        self.history.push(check);
        if self.alarm.is_none() {
            let bound = self.bound();
            self.alarm = rules::judge(&self.history, &bound).map(|finding| Alarm { finding, check, bound });
        }
        Ok(self.verdict())
    }

    /// Counts one-step rewards that the checks may miss, such as a rare bonus. Those that are not finite are left out.
    pub fn add_rewards(&mut self, rewards: &[f64]) {
        self.rewards = rewards.iter().copied().filter(|reward| reward.is_finite()).fold(self.rewards, Range::including);
    }

    fn validate_updates(&self, updates: Option<u64>) -> Result<(), Fault> {
        let Some(latest) = self.history.last() else { return Ok(()) };
        match (latest.updates, updates) {
            (Some(before), Some(now)) if now < before => {
                let help = "count all updates so far, and after a rollback make a new monitor or restore its copy";
                Err(refusal("updates", format!("it fell from {before} to {now}"), help))
            }
            (Some(_), None) | (None, Some(_)) => {
                Err(refusal("updates", "only some checks have it", "give it at every check or at none"))
            }
            _ => Ok(()),
        }
    }

    /// Each stride is a power of two, so the checks that it keeps were kept by the strides before it.
    fn thin(&mut self) {
        let count = self.checks();
        let stride = count.div_ceil(EVENLY_KEPT).next_power_of_two();
        let alarmed = self.alarm.map(|alarm| alarm.check.number);
        self.history.retain(|&Check { number, .. }| {
            number.is_multiple_of(stride) || number + LATEST_KEPT >= count || Some(number) == alarmed
        });
    }

    /// Once it is `Diverging`, it stays so.
    pub fn verdict(&self) -> Verdict {
        if self.alarm.is_some() { Verdict::Diverging } else { Verdict::Quiet }
    }

    /// The first alarm.
    pub fn alarm(&self) -> Option<&Alarm> {
        self.alarm.as_ref()
    }

    /// The number of checks so far.
    pub fn checks(&self) -> u64 {
        self.history.last().map_or(0, |latest| latest.number + 1)
    }

    /// The checks in order. A long run's are thinned, but the first, the latest and the alarm's stay.
    pub fn history(&self) -> &[Check] {
        &self.history
    }

    /// The largest size at any check, kept or not.
    pub fn peak(&self) -> f64 {
        self.peak
    }

    /// The rewards so far, with those that were declared and with 0.
    pub fn rewards(&self) -> Range {
        self.rewards
    }

    /// The bound as it stands.
    pub fn bound(&self) -> Bound {
        Bound::new(&self.settings, self.rewards, self.history.first())
    }

    /// The bound as it stood at `check`.
    pub fn bound_at(&self, check: &Check) -> Bound {
        Bound::new(&self.settings, check.rewards, self.history.first())
    }

    /// What was declared.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }
}
