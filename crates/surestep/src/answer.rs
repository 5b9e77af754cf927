//! What every command's result can do.

use surestep_base::{Spelling, as_flag};
use surestep_formats::{Cell, PolicyTable};
use surestep_report::{Figure, Page, Summary, Tone};
use surestep_verify::format::Certificate;

/// How a result bears on the exit code. When there are several results, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    /// Done, accepted, valid or released.
    Done,
    /// A verdict of `diverges` or `infeasible` from a command that exits 0 unless `--deny` is given.
    Unsound,
    /// Rejected, invalid, or limits that no policy keeps.
    Refused,
    /// Too little data, or a budget ran out.
    Undecided,
}

/// A result. The terminal, JSON and the page show the same value.
pub trait Answer {
    /// The result as one JSON object, or an array of them for a sweep.
    fn json(&self) -> serde_json::Value {
        self.respelled_json(as_flag)
    }
    /// The same, with each option that its sentences name in this `spelling`.
    fn respelled_json(&self, spelling: Spelling) -> serde_json::Value;
    /// The result in words.
    fn summary(&self) -> Summary;
    /// The result's bearing on the exit code.
    fn status(&self) -> Status;
    /// What to do next.
    fn advice(&self) -> Vec<String>;
    /// The result in pictures. These may take further work, which is done only now.
    fn figures(&self) -> Vec<Figure>;
    /// The result as a page.
    fn page(&self) -> Page<'_> {
        Page {
            summary: self.summary(),
            advice: self.advice(),
            figures: self.figures(),
            certificate: self.certificate(),
        }
    }
    /// The proof, if there is one.
    fn certificate(&self) -> Option<&Certificate> {
        None
    }
    /// The state, action and probability of each choice of the policy that was found, if it is stationary.
    fn policy(&self) -> Option<Vec<(&str, &str, Cell)>> {
        None
    }
    /// The table of the policy that answers a planning question, in whichever form it has.
    fn policy_table(&self) -> Option<PolicyTable<'_>> {
        None
    }
}

impl Status {
    pub(crate) fn tone(self) -> Tone {
        match self {
            Self::Done => Tone::Good,
            Self::Unsound | Self::Refused => Tone::Bad,
            Self::Undecided => Tone::Open,
        }
    }
}

impl From<surestep_stability::Verdict> for Status {
    fn from(verdict: surestep_stability::Verdict) -> Self {
        match verdict {
            surestep_stability::Verdict::Converges => Self::Done,
            surestep_stability::Verdict::Diverges => Self::Unsound,
            surestep_stability::Verdict::Undecided => Self::Undecided,
        }
    }
}

impl From<surestep_solve::proposal::Verdict> for Status {
    fn from(verdict: surestep_solve::proposal::Verdict) -> Self {
        match verdict {
            surestep_solve::proposal::Verdict::Feasible => Self::Done,
            surestep_solve::proposal::Verdict::Infeasible => Self::Unsound,
            surestep_solve::proposal::Verdict::Undecided => Self::Undecided,
        }
    }
}

impl From<surestep_gate::Verdict> for Status {
    fn from(verdict: surestep_gate::Verdict) -> Self {
        match verdict {
            surestep_gate::Verdict::Accept => Self::Done,
            surestep_gate::Verdict::Reject => Self::Refused,
            surestep_gate::Verdict::Undecided => Self::Undecided,
        }
    }
}
