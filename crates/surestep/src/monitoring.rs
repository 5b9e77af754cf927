//! What a monitor has seen, in words.

use surestep_base::Spelling;
use surestep_monitor::rules::{Rule, UNSEEN_REWARD};
use surestep_monitor::{Alarm, Basis, Check, Monitor, Range};
use surestep_numeric::short;
use surestep_report::{Figure, Summary};

use crate::records::to_json;
use crate::words::counted;
use crate::{Answer, Status, pages};

/// The result of a [`Monitor`], as it stood when this was made.
#[derive(Clone, Debug)]
pub struct Monitoring {
    /// A copy of the monitor.
    pub monitor: Monitor,
}

fn from_to(range: Range) -> String {
    format!("from {} to {}", short(range.low), short(range.high))
}

fn moment(check: &Check) -> String {
    check.updates.map_or_else(|| format!("check {}", check.number), |updates| format!("update {updates}"))
}

fn reason(Alarm { finding, check, bound }: &Alarm) -> String {
    let (when, size) = (moment(check), short(check.size));
    let (measured, threshold) = (short(finding.measured), short(finding.threshold));
    let against = match (bound.basis, bound.possible) {
        (Basis::Start, _) => format!("Their size at the start explains at most {}", short(bound.value)),
        (_, Some(possible)) => format!("True values lie {}", from_to(possible)),
        (_, None) => "Every reward so far was 0".to_owned(),
    };
    match finding.rule {
        Rule::NotFinite if check.has_finite_rewards => format!("At {when}, a value was not finite."),
        Rule::NotFinite => format!("At {when}, a reward was not finite."),
        Rule::Level => format!("At {when}, the values reached a size of {size}. {against}."),
        Rule::Trend => format!(
            "At {when}, the values reached a size of {size}, and as much training again would take them to {measured}. \
             {against}."
        ),
        Rule::Drift => format!(
            "At {when}, the mean TD error was {}, and its size had stayed above {threshold}, which no reward explains.",
            short(check.mean_td_error)
        ),
    }
}

impl Monitoring {
    /// What `monitor` has seen so far.
    pub fn of(monitor: &Monitor) -> Self {
        Self { monitor: monitor.clone() }
    }

    /// Why the alarm was raised, if it was.
    pub fn reason(&self) -> Option<String> {
        self.monitor.alarm().map(reason)
    }

    /// What weakens the verdict.
    pub fn notes(&self) -> Vec<String> {
        let (monitor, bound) = (&self.monitor, self.monitor.bound());
        let Some(first) = monitor.history().first() else { return Vec::new() };
        let mut notes = Vec::new();
        if bound.possible.is_none() {
            notes.push(format!(
                "Every reward so far was 0, so the possible range is unknown. The rules allow for unseen rewards of \
                 {UNSEEN_REWARD}, and would warn late. Declare min_reward and max_reward."
            ));
        }
        if bound.basis == Basis::Start {
            notes.push(format!(
                "The first check's values, of size {}, are large against the rewards. So the rules measure against {}, \
                 and miss what stays below that.{}",
                short(first.size),
                short(bound.value),
                if first.updates.is_none() {
                    " If the critic had trained before that check, give updates."
                } else {
                    ""
                }
            ));
        }
        let (settings, rewards) = (monitor.settings(), monitor.rewards());
        let declared = settings.declared_rewards();
        let is_below = settings.min_reward.is_some() && rewards.low < declared.low;
        let is_above = settings.max_reward.is_some() && rewards.high > declared.high;
        if (is_below || is_above) && from_to(rewards) != from_to(declared) {
            notes.push(format!("Rewards beyond the declared ones were seen, and count: {}.", from_to(rewards)));
        }
        let is_explained = |alarm: &&Alarm| alarm.bound.value < monitor.peak() && monitor.peak() <= bound.value;
        if monitor.alarm().filter(is_explained).is_some() {
            notes.push(
                "Larger rewards were seen after the alarm, and would explain every value so far. It may be a false \
                 one: declare min_reward and max_reward."
                    .to_owned(),
            );
        }
        notes
    }
}

impl Answer for Monitoring {
    fn respelled_json(&self, spelling: Spelling) -> serde_json::Value {
        to_json(self.record(), spelling)
    }

    fn summary(&self) -> Summary {
        let monitor = &self.monitor;
        let mut summary = Summary::new(format!("A critic in training, after {}", counted(monitor.checks(), "check")));
        let verdict = match monitor.alarm() {
            Some(alarm) => format!("Diverging, since {}", moment(&alarm.check)),
            None if monitor.checks() < 2 => "Quiet: the rules need a second check".to_owned(),
            None => "Quiet: no rule has fired, which promises nothing".to_owned(),
        };
        summary.verdict(verdict, "numerical", self.status().tone());
        if let Some(reason) = self.reason() {
            summary.text(reason);
        }
        if let Some(latest) = monitor.history().last().filter(|latest| latest.size.is_finite()) {
            let possible = monitor.bound().possible.map(|range| format!(", and true ones lie {}", from_to(range)));
            let (when, values) = (moment(latest), from_to(latest.values));
            summary.text(format!("The latest values, at {when}, run {values}{}.", possible.unwrap_or_default()));
        }
        self.notes().into_iter().for_each(|note| summary.text(note));
        summary
    }

    /// A quiet monitor has decided nothing.
    fn status(&self) -> Status {
        if self.monitor.alarm().is_some() { Status::Unsound } else { Status::Undecided }
    }

    fn advice(&self) -> Vec<String> {
        let Some(alarm) = self.monitor.alarm() else {
            return vec!["Keep checking. Values can be wrong without leaving their possible range.".to_owned()];
        };
        if !alarm.check.has_finite_rewards {
            return vec!["Find where that reward comes from. No critic survives training on it.".to_owned()];
        }
        let mut advice = vec![
            "Restart with LayerNorm before each activation of the critic, and clip its targets to the range that the \
             task's true values can have. Expect bounded values from that, and not a good policy."
                .to_owned(),
        ];
        if alarm.finding.rule != Rule::NotFinite && alarm.bound.basis != Basis::Declared {
            advice.push(
                "If training meets larger rewards than the checks have seen, such as a rare bonus, the alarm may be \
                 false. Declare min_reward and max_reward."
                    .to_owned(),
            );
        }
        if self.monitor.settings().horizon.is_some() {
            advice.push("If the targets bootstrap past a time limit, that limit is no horizon.".to_owned());
        }
        advice
    }

    fn figures(&self) -> Vec<Figure> {
        pages::monitor::figures(&self.monitor)
    }
}
