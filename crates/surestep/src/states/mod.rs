//! `gate --policy` and `improve`: answers from logs of states and actions, without the logger's probabilities.

mod findings;
mod improve;
mod judge;
mod objections;
mod show;

use surestep_formats::{Input, LogFiles, LoggedStates, Reading, StateLogOptions, StateReader};
use surestep_formats::{cap_help, ignored_note, offered_costs};
use surestep_gate::{GateError, Specification};
use surestep_model::{Fault, Faults, Place, Watch, listing};

pub use findings::Findings;
pub(crate) use findings::Lack;
pub(crate) use improve::improve_in;
pub use improve::{ImproveOptions, Improved};
pub use judge::Judged;
pub(crate) use judge::{judge_in, refuse_what_does_not_apply};

use crate::GateOptions;
use crate::gate::Terms;

/// Logs that were read for a question.
struct Read {
    logged: LoggedStates,
    question: Specification,
    sources: Vec<String>,
    notes: Vec<String>,
    terms: Terms,
}

/// Reads the `logs`, for the question that `ask` puts on the costs of the first.
fn read(
    reading: &Reading,
    logs: &[Input],
    options: &GateOptions,
    uses_starts: bool,
    watch: &Watch,
    ask: impl FnOnce(&[String]) -> Result<Specification, Faults>,
) -> Result<Read, Faults> {
    let LogFiles { files, documents, .. } = LogFiles::of(logs)?;
    let named_costs = options.named_costs();
    let mut tables = files.iter().filter_map(|file| file.open(reading, &named_costs).transpose());
    let no_table = || Place::option("logs").fault("there is no table with any row", "log at least one episode");
    let first = tables.next().ok_or_else(no_table)??;
    let costs = offered_costs(reading, &first.table)?;
    let question = ask(&costs)?;
    let several_logs = files.len() > 1 && !options.distinct_logs;
    let declared = StateLogOptions { question: &question, episode_ids: options.episode_ids, several_logs, uses_starts };
    let mut reader = StateReader::new(declared, reading);
    for table in [Ok(first)].into_iter().chain(tables) {
        reader.read(table?, watch)?;
    }
    let logged = reader.finish()?;

    let mut notes = Vec::from_iter(options.unused_note());
    let mut terms = Terms::new(&options.tables);
    notes.extend(terms.note_unchecked(&costs, &question));
    if !documents.is_empty() {
        notes.push(format!("These files are no tables, and were not read: {}.", listing(&documents)));
    }
    Ok(Read { logged, question, sources: files.iter().map(|file| file.input.name()).collect(), notes, terms })
}

impl Read {
    /// Once every input is read: adds what reading noted, and returns what it ignored.
    fn account(&mut self, reading: &Reading) -> Vec<String> {
        let ignored = reading.take_ignored();
        self.notes.extend(reading.take_notes());
        self.notes.extend(ignored_note(&ignored));
        ignored
    }
}

/// The fault of a question that the rows contradict, although no logged episode does.
fn contradicted(error: GateError) -> Fault {
    let cause = match error {
        GateError::OverTotalCap { .. } | GateError::OverEpisodeCap { .. } => {
            format!("the rows join into a path of the policy on which {error}")
        }
        _ => error.to_string(),
    };
    Place::option("logs").fault(cause, cap_help(&error))
}
