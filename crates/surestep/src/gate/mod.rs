//! `gate`: decides from logged episodes whether a policy keeps its limits.

mod options;
mod question;
mod show;

use surestep_formats::{Direction, EpisodeSink, Input, Log, LogFindings, Policies, Reading, Refusal, Step};
use surestep_formats::{ignored_note, offered_costs, offered_policies, open_log};
use surestep_gate::{Choice, Episode, Gate, GateError, Latest, Report, Specification, Timeline, Weights};
use surestep_model::{Faults, Place, Watch, listing};

pub use options::GateOptions;
use question::Offer;
pub(crate) use show::quantity;

use crate::options::Options;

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
            history: timeline.history(),
        }
    }

    /// Adds what reading showed, given the `costs` that the first log offered.
    fn note_reading(&mut self, findings: &LogFindings, costs: &[String], ignored: Vec<String>) {
        let is_checked = |cost: &String| self.specification.requirements.iter().any(|required| required.name == *cost);
        let unchecked: Vec<&String> = costs.iter().filter(|cost| !is_checked(cost)).collect();
        if !unchecked.is_empty() {
            self.notes.push(format!("These costs have no limit and were not checked: {}.", listing(unchecked)));
        }
        if self.report.cut_off_episodes > 0 && !findings.has_endings {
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
struct Gated(Timeline);

impl EpisodeSink for Gated {
    type Episode = Episode;

    fn begin(&self) -> Episode {
        self.0.gate().begin()
    }

    #[inline]
    fn step(&self, episode: &mut Episode, step: Step<'_>) -> Result<(), Refusal> {
        let gate = self.0.gate();
        let stepped = match step.policies {
            Some(Policies { taken, behavior, target, predictions }) => {
                gate.step_with(episode, step.amounts, &Choice { taken, behavior, target, predictions }, step.terminated)
            }
            None => gate.step(episode, step.amounts, step.ratio, step.terminated),
        };
        stepped.map_err(|error| {
            let is_reward = |name: &str| matches!(name, "reward" | "baseline_reward");
            let help = match &error {
                GateError::OutOfRange { name, .. } if is_reward(name) => {
                    "declare the range that is really possible, with --min-reward and --max-reward"
                }
                GateError::OutOfRange { .. } => {
                    "declare the range that is really possible, with --min-cost and --max-cost"
                }
                GateError::OverEpisodeCap { name, .. } if is_reward(name) => {
                    "leave out --max-episode-reward, or raise it to what is really possible"
                }
                GateError::OverTotalCap { name, .. } if is_reward(name) => {
                    "leave out --max-total-reward, or raise it to what is really possible"
                }
                GateError::OverTotalCap { .. } => "leave out --max-total-cost, or raise it to what is really possible",
                GateError::OverEpisodeCap { .. } => {
                    "leave out --max-episode-cost, or raise it to what is really possible"
                }
                GateError::BadRatio(_) if matches!(gate.specification().weights, Weights::Capped(_)) => {
                    "leave out --max-weight, or raise it to what is really possible"
                }
                _ => "check the row's probabilities",
            };
            Refusal { cause: error.to_string(), help: help.to_owned() }
        })
    }

    #[inline]
    fn finish(&mut self, episode: &mut Episode, began: u128) {
        self.0.finish(episode, began);
    }
}

/// Reads the `logs`, of which `-` is standard input, and decides.
///
/// # Errors
/// If an option is faulty, or a log is faulty, has a column in doubt, repeats another, or breaks a declaration.
pub fn gate(logs: &[impl Into<Input> + Clone], options: &GateOptions, watch: &Watch) -> Result<Gating, Faults> {
    let logs: Vec<Input> = logs.iter().cloned().map(Into::into).collect();
    gate_in(&options.tables.reading(), &logs, options, watch)
}

pub(crate) fn gate_in(
    reading: &Reading,
    logs: &[Input],
    options: &GateOptions,
    watch: &Watch,
) -> Result<Gating, Faults> {
    options.validate()?;
    let mut distinct = std::collections::HashSet::new();
    let mut paths = logs.iter().filter_map(Input::path);
    if let Some(path) = paths.find(|path| !distinct.insert(path.canonicalize().unwrap_or(path.to_path_buf()))) {
        return Err(Place::of(path.display())
            .fault("this log is given twice, so its episodes would count twice", "give each log once")
            .into());
    }
    let named_costs = options.named_costs();
    let mut tables = logs.iter().map(|log| open_log(reading, log, &named_costs));
    let first = tables.next().ok_or_else(|| Place::option("logs").fault("there is no log", "give at least one"))??;
    let costs = offered_costs(reading, &first)?;
    let predicted = offered_policies(reading, &first)?;
    let mut gated = Gated(Timeline::new(options.gate_on(Offer { costs: &costs, predicted: predicted.as_deref() })?));
    let log_options = options.log_options(gated.0.gate().specification(), logs.len() > 1);
    let mut log = Log::new(&mut gated, &log_options, reading);
    let mut sources = Vec::new();
    for table in [Ok(first)].into_iter().chain(tables) {
        let table = table?;
        sources.push(table.file().source.to_string());
        log.read(table, watch)?;
    }
    let findings = log.finish()?;
    reading.require_all_used()?;
    let Gated(mut timeline) = gated;
    timeline.latest = match findings.direction {
        Direction::OldestFirst => Latest::Last,
        Direction::NewestFirst if logs.len() == 1 => Latest::First,
        Direction::NewestFirst | Direction::Unknown => Latest::Either,
    };
    let mut gating = Gating::new(sources, &timeline, options, reading.take_notes());
    gating.note_reading(&findings, &costs, reading.take_ignored());
    Ok(gating)
}
