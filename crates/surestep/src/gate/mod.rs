//! `gate`: decides from logged episodes whether a policy keeps its limits.

mod cluster;
mod ledger;
mod moves;
mod nightly;
mod options;
mod pass;
mod question;
mod segments;
mod show;
mod state;
mod terms;

use surestep_formats::{EpisodeSink, Input, LogFindings, Policies, Refusal, Step, Stretch, cap_help, ignored_note};
use surestep_gate::{Choice, Episode, Gate, GateError, Report, Specification, Timeline, Weights};
use surestep_gate::{MOST_HELD_EPISODES, MOST_SEGMENTS, Overflow, Segments};
use surestep_model::{Faults, Watch};

pub use cluster::{Cluster, gate_share};
pub use nightly::NightlyOptions;
pub use options::GateOptions;
pub(crate) use pass::gate_in;
pub(crate) use show::rough;
pub(crate) use terms::Terms;

/// The verdict on a set of logs.
#[derive(Clone, Debug)]
pub struct Gating {
    /// The logs.
    pub sources: Vec<String>,
    /// The question.
    pub specification: Specification,
    /// The confidence over all candidates.
    pub confidence: f64,
    /// The number of candidates that share the risk.
    pub candidates: u32,
    /// The answer.
    pub report: Report,
    /// What the reader noticed.
    pub notes: Vec<String>,
    /// The columns that play no part.
    pub ignored: Vec<String>,
    /// Where episodes are divided into segments: each one's name and answer.
    pub segments: Vec<(String, Gating)>,
    /// What the user should hear beside the answer.
    pub(crate) remarks: Vec<String>,
    pub(crate) terms: Terms,
    /// Whether the logs have no column that tells where an episode ended by itself.
    lacks_endings: bool,
    /// The gate at some earlier counts of episodes, and at the last.
    pub(crate) history: Vec<Gate>,
}

impl Gating {
    /// The verdict of a gate that `options` made.
    pub fn new(sources: Vec<String>, timeline: &Timeline, options: &GateOptions, mut notes: Vec<String>) -> Self {
        notes.extend(options.unused_note());
        Self {
            sources,
            specification: timeline.gate().specification().clone(),
            confidence: options.confidence(),
            candidates: options.candidates,
            report: timeline.report(),
            notes,
            ignored: Vec::new(),
            segments: Vec::new(),
            remarks: Vec::new(),
            terms: Terms::new(&options.tables),
            lacks_endings: false,
            history: timeline.history(),
        }
    }

    /// Adds what reading showed, given the `costs` that the first log offered.
    fn note_reading(&mut self, findings: &LogFindings, costs: &[String], ignored: Vec<String>) {
        self.notes.extend(self.terms.note_unchecked(costs, &self.specification));
        self.lacks_endings = !findings.has_endings;
        if self.report.cut_off_episodes > 0 && self.lacks_endings {
            self.notes.push("The log has no terminated column. If episodes end by themselves, add one.".to_owned());
        }
        if findings.was_divided && self.report.steps > self.report.episodes {
            self.notes.push(
                "The log has no episode column, so each episode is a run of rows up to an ending or a first step."
                    .to_owned(),
            );
        }
        self.notes.extend(ignored_note(&ignored));
        self.ignored = ignored;
    }
}

/// A gate as the log's reader sees it.
struct Gated(Segments);

fn overflowed(overflow: Overflow) -> Refusal {
    let (cause, help) = match overflow {
        Overflow::Segments => {
            (format!("there are over {MOST_SEGMENTS} segments"), "give --by a column with fewer values")
        }
        Overflow::HeldEpisodes => {
            (format!("the latest episodes of all segments are over {MOST_HELD_EPISODES}"), "lower --last")
        }
        Overflow::TiedEpisodes => (
            format!("over {MOST_HELD_EPISODES} episodes have the same time as the earliest of the latest"),
            "give the role time to a finer column, or gate on the latest logs alone, without --last",
        ),
    };
    Refusal { cause, help: help.to_owned() }
}

#[cold]
fn refused(error: &GateError, gate: &Gate) -> Refusal {
    let is_reward = |name: &str| matches!(name, "reward" | "baseline_reward");
    let help = match error {
        GateError::OutOfRange { name, .. } if is_reward(name) => {
            "declare the range that is really possible, with --min-reward and --max-reward"
        }
        GateError::OutOfRange { .. } => "declare the range that is really possible, with --min-cost and --max-cost",
        GateError::OverEpisodeCap { .. } | GateError::OverTotalCap { .. } => &cap_help(error),
        GateError::BadRatio(_) if matches!(gate.specification().weights, Weights::Capped(_)) => {
            "leave out --max-weight, or raise it to what is really possible"
        }
        _ => "check the row's probabilities",
    };
    Refusal { cause: error.to_string(), help: help.to_owned() }
}

impl EpisodeSink for Gated {
    type Episode = Episode;

    fn begin(&self) -> Episode {
        self.0.gate().begin()
    }

    #[inline(always)]
    fn step(&self, episode: &mut Episode, step: Step<'_>) -> Result<(), Refusal> {
        let gate = self.0.gate();
        let stepped = match step.policies {
            Some(Policies { taken, behavior, target, predictions }) => {
                gate.step_with(episode, step.amounts, &Choice { taken, behavior, target, predictions }, step.terminated)
            }
            None => gate.step(episode, step.amounts, step.ratio, step.terminated),
        };
        match stepped {
            Ok(()) => Ok(()),
            Err(error) => Err(refused(&error, gate)),
        }
    }

    #[inline]
    fn stretch(&self, episode: &mut Episode, stretch: &Stretch) -> bool {
        self.0.gate().steps(episode, &stretch.amounts, &stretch.ratios)
    }

    #[inline]
    fn finish(&mut self, episode: &mut Episode, began: u128, segment: &str) {
        self.0.finish(episode, began, segment);
    }

    #[inline(always)]
    fn require_room(&self) -> Result<(), Refusal> {
        self.0.overflow().map(overflowed).map_or(Ok(()), Err)
    }
}

/// Reads the `logs`, of which a folder stands for its tables and `-` for standard input, and decides.
///
/// # Errors
/// If an option is faulty, or a log is faulty, has a column in doubt, repeats another, or breaks a declaration.
pub fn gate(logs: &[impl Into<Input> + Clone], options: &GateOptions, watch: &Watch) -> Result<Gating, Faults> {
    let logs: Vec<Input> = logs.iter().cloned().map(Into::into).collect();
    gate_in(&options.tables.reading(), &logs, options, None, watch)
}
