//! The answers from logs of states and actions, in words.

use serde_json::Value;
use surestep_formats::Cell;
use surestep_gate::{Bounds, Verdict};
use surestep_model::listing;
use surestep_numeric::{Evidence, short};
use surestep_report::{Figure, Summary};

use super::{Findings, Improved, Judged};
use crate::words::{counted, outward, percent, rounded_down};
use crate::{Answer, Spelling, Status, pages, records, words};

/// A guarantee is loose if it is below the estimate by this share.
const LOOSE: f64 = 0.05;
const ANOTHER_QUESTION: &str = "A changed declaration is another question, so count it in --candidates.";

impl Findings {
    /// The `lead`, the likeliest remedy in the `outlook`, and what went unchecked.
    fn advice(&self, lead: &str, outlook: Vec<String>) -> Vec<String> {
        [lead.to_owned()].into_iter().chain(outlook.into_iter().take(1)).chain(self.terms.unchecked_advice()).collect()
    }

    /// The title, the `verdict` and the table of bounds.
    fn summary(&self, verdict: &str, status: Status) -> Summary {
        let source = words::logs(&self.sources);
        let (episodes, steps) = (counted(self.episodes, "episode"), counted(self.steps, "step"));
        let mut summary = Summary::new(format!("{source}: {episodes}, {steps}"));
        let shared = words::over_candidates(self.candidates);
        let confidence = format!(", at {} confidence{shared}", percent(self.confidence));
        let verdict = format!("{verdict}{}", if self.is_doubted() { "" } else { &confidence });
        summary.verdict(verdict, Evidence::Statistical.label(), status.tone());
        if self.is_doubted() {
            return summary;
        }
        let row = |bounds: &Bounds| {
            let verdict = if bounds.requirement.rule.is_test() { bounds.verdict.label() } else { "" };
            let (lower, upper) = (outward(bounds.lower, false), outward(bounds.upper, true));
            [self.terms.requirement(&bounds.requirement), short(bounds.estimate), lower, upper, verdict.to_owned()]
        };
        let rows = self.judgement.bounds.iter().map(row);
        if self.question.has_test() {
            summary.table(["Requirement", "Estimate", "At least", "At most", "Verdict"], rows);
        } else {
            summary.table(["Mean of", "Estimate", "At least", "At most"], rows.map(|[cells @ .., _]| cells));
        }
        summary
    }
}

impl Judged {
    /// What the verdict takes on trust.
    pub fn assumptions(&self) -> Vec<&'static str> {
        let own = ["the policy lists every state that it can reach", "these data did not choose the policy"];
        [self.findings.assumptions(), own.into()].concat()
    }

    /// What stands in the way of a verdict, or widens the bounds.
    pub(crate) fn outlook(&self) -> Vec<String> {
        let findings = &self.findings;
        if findings.is_doubted() {
            return findings.doubts();
        }
        if findings.judgement.verdict != Verdict::Undecided {
            return Vec::new();
        }
        let caps = match findings.question.has_test() {
            true => Findings::cap_advice(findings.open_tests()),
            false => Findings::cap_advice(findings.judgement.bounds.iter()),
        };
        let caps = caps.map(|caps| format!("{caps} {ANOTHER_QUESTION}"));
        findings.lack_advice().into_iter().chain(findings.unseen_advice()).chain(caps).collect()
    }
}

impl Answer for Judged {
    fn respelled_json(&self, spelling: Spelling) -> Value {
        records::to_json(self.record(), spelling)
    }

    fn summary(&self) -> Summary {
        let findings = &self.findings;
        let verdict = match findings.judgement.verdict {
            _ if findings.is_doubted() => "Undecided: the log speaks against the assumptions",
            _ if !findings.question.has_test() => "Bounds with no verdict, all together",
            Verdict::Accept => "Accept: the policy keeps its limits",
            Verdict::Reject => "Reject: the policy breaks a limit",
            Verdict::Undecided => "Undecided: the log does not settle it",
        };
        let mut summary = findings.summary(verdict, self.status());
        self.outlook().iter().chain(&findings.notes).for_each(|sentence| summary.text(sentence));
        summary.text(findings.terms.declarations(&findings.question));
        summary.text(words::assuming(&self.assumptions()));
        summary
    }

    fn advice(&self) -> Vec<String> {
        let lead = match self.status() {
            Status::Done if !self.findings.question.has_test() => {
                "These bounds decide nothing. For a verdict, give --limit, --chance or --min-return."
            }
            Status::Done => {
                "The policy may be deployed, if the assumptions below hold. Any change to it needs fresh rows."
            }
            Status::Refused | Status::Unsound => {
                "Do not deploy the policy. Change it, and gate the new one on fresh rows."
            }
            Status::Undecided => "Do not deploy the policy yet.",
        };
        self.findings.advice(lead, self.outlook())
    }

    fn figures(&self) -> Vec<Figure> {
        pages::states::figures(&self.findings, None)
    }

    fn status(&self) -> Status {
        match self.findings.judgement.verdict {
            _ if self.findings.is_doubted() => Status::Undecided,
            _ if !self.findings.question.has_test() => Status::Done,
            verdict => verdict.into(),
        }
    }
}

impl Improved {
    /// What a release takes on trust.
    pub fn assumptions(&self) -> Vec<&'static str> {
        let mut assumptions = self.findings.assumptions();
        assumptions.extend(self.knows_all_states.then_some("the task has no more states than were declared"));
        assumptions.push("these data did not choose the question");
        assumptions
    }

    fn is_below_logger(&self) -> bool {
        self.of_return().lower < self.logger_return
    }

    /// What declarations could do about the states that no row has shown.
    fn declaration_advice(&self) -> Option<String> {
        let unseen = "The bounds allow for the worst in a state that no row has shown.";
        let states = match self.declared_states {
            _ if self.knows_all_states => None,
            Some(count) => Some(format!(
                "{unseen} The rows that were learned from have {} of the {count} states.",
                self.policy_states
            )),
            None => Some(format!(
                "{unseen} If the task's own definition says how many states there are to act in, declare that with \
                 --states. Never count them in the log."
            )),
        };
        let caps = Findings::cap_advice(self.findings.judgement.bounds.iter());
        let can_change = caps.is_some() || self.declared_states.is_none();
        let sentences: Vec<String> =
            states.into_iter().chain(caps).chain(can_change.then(|| ANOTHER_QUESTION.to_owned())).collect();
        (!sentences.is_empty()).then(|| sentences.join(" "))
    }

    /// What stands in the way of a release, or of a better guarantee.
    pub(crate) fn outlook(&self) -> Vec<String> {
        let findings = &self.findings;
        if findings.is_doubted() {
            return findings.doubts();
        }
        let Bounds { lower, estimate, .. } = *self.of_return();
        if self.is_released() && !self.is_below_logger() && estimate - lower <= LOOSE * estimate.abs() {
            return Vec::new();
        }
        let rejected = (findings.judgement.verdict == Verdict::Reject).then_some(
            "Even the nearest candidate misses a requirement. No policy may meet it, or none among the actions that \
             the log has often enough.",
        );
        let no_starts = (findings.uses_starts && self.certifying_episodes == 0).then_some(
            "No episode begins in the rows that certify, so nothing is known of the start. Say where episodes start \
             with --start.",
        );
        let lacks = findings.lack_advice().filter(|_| !self.is_released());
        let own = rejected.into_iter().chain(no_starts).map(str::to_owned);
        own.chain(lacks).chain(self.declaration_advice()).collect()
    }

    /// The guarantee, and where the policy has actions.
    fn describe_release(&self, summary: &mut Summary) {
        let comparison = match self.is_below_logger() {
            true => "That is below the estimate of the logger's, {}, so the policy may be no better than the logger.",
            false => "The estimate of the logger's is {}.",
        };
        let comparison = comparison.replace("{}", &short(self.logger_return));
        summary.text(format!("The guaranteed return is {}. {comparison}", rounded_down(self.of_return().lower)));
        let file = match &self.policy_file {
            Some(path) => format!("The policy is in {:?}. It", path.display().to_string()),
            None => "With --policy-out, the policy is written to a file. It".to_owned(),
        };
        let states = counted(self.policy_states as u64, "state");
        let unseen = match self.states_without_action.as_slice() {
            [] => String::new(),
            later => format!(", such as {}", listing(later)),
        };
        summary.text(match self.knows_all_states {
            true => format!("{file} has actions for all {states}."),
            false => format!(
                "{file} has actions for the {states} that it learned from, and none for a state that it has not \
                 seen{unseen}. Keep a fallback for those, where the bounds allow for the worst."
            ),
        });
    }
}

impl Answer for Improved {
    fn respelled_json(&self, spelling: Spelling) -> Value {
        records::to_json(self.record(), spelling)
    }

    fn summary(&self) -> Summary {
        let findings = &self.findings;
        let verdict = match self.is_released() {
            _ if findings.is_doubted() => "Not released: the log speaks against the assumptions",
            true if findings.question.has_test() => "Released: the policy keeps its limits",
            true => "Released: the policy has a guaranteed return",
            false => "Not released: no candidate passed",
        };
        let mut summary = findings.summary(verdict, self.status());
        if self.is_released() {
            self.describe_release(&mut summary);
        } else if !findings.is_doubted() {
            let logger = short(self.logger_return);
            summary.text(format!(
                "That is the candidate that came nearest. The estimate of the logger's return is {logger}."
            ));
        }
        self.outlook().iter().chain(&findings.notes).for_each(|sentence| summary.text(sentence));
        summary.text(format!(
            "It learned from the first {} rows and judged on the rest, and learns anew at {} rows. Running it again on \
             this log grown longer keeps the confidence. Another question, or another order of the rows, does not.",
            self.learning_rows, self.learns_again_at
        ));
        summary.text(findings.terms.declarations(&findings.question));
        summary.text(words::assuming(&self.assumptions()));
        summary
    }

    fn advice(&self) -> Vec<String> {
        let lead = match self.is_released() {
            true if self.is_below_logger() => {
                "The policy passed, but is not shown to beat the logger. For a better guarantee, log more and run this again."
            }
            true => {
                "The policy may be deployed as it is, drawing each action by its probability, if the assumptions below hold."
            }
            false => "There is no policy to deploy yet.",
        };
        self.findings.advice(lead, self.outlook())
    }

    fn figures(&self) -> Vec<Figure> {
        let mut figures = pages::states::figures(&self.findings, Some(self.logger_return));
        figures.extend(self.policy.as_deref().map(pages::states::policy));
        figures
    }

    fn status(&self) -> Status {
        if self.is_released() { Status::Done } else { Status::Undecided }
    }

    fn policy(&self) -> Option<Vec<(&str, &str, Cell)>> {
        let rows = self.policy.as_ref()?.iter();
        Some(rows.map(|(state, action, chance)| (state.as_str(), action.as_str(), Cell::from(*chance))).collect())
    }
}
