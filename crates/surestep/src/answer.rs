//! What every command's result can do.

use surestep_report::{Summary, Tone};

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

/// A result. The terminal and JSON show the same value.
pub trait Answer {
    /// The result as one JSON object, or an array of them for a sweep.
    fn json(&self) -> serde_json::Value;
    /// The result in words.
    fn summary(&self) -> Summary;
    /// The result's bearing on the exit code.
    fn status(&self) -> Status;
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
