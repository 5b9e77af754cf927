//! `gate`: decides from logged episodes whether a policy keeps its limits.

mod options;
mod show;

use std::path::PathBuf;

use surestep_formats::{Log, Memory, Table};
use surestep_gate::{Gate, History, Report, Specification};
use surestep_model::{Fault, Faults, Place, Watch, listing};

pub use options::GateOptions;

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
    /// The gate at some earlier counts of episodes, and at the last.
    pub(crate) history: Vec<Gate>,
}

impl Gating {
    /// The verdict of a `gate` that `options` made.
    pub fn new(
        sources: Vec<String>,
        gate: &Gate,
        history: &History,
        options: &GateOptions,
        notes: Vec<String>,
    ) -> Self {
        let (specification, report) = (gate.specification().clone(), gate.report());
        Self {
            sources,
            specification,
            confidence: options.confidence(),
            candidates: options.candidates,
            report,
            notes,
            history: history.ending_in(gate),
        }
    }
}

/// Reads the files `logs`, of which `-` is standard input, and decides.
pub fn gate(logs: &[PathBuf], options: &GateOptions, watch: &Watch) -> Result<Gating, Faults> {
    gate_in(&Memory::default(), logs, options, watch)
}

pub(crate) fn gate_in(
    memory: &Memory,
    logs: &[PathBuf],
    options: &GateOptions,
    watch: &Watch,
) -> Result<Gating, Faults> {
    let mut distinct = std::collections::HashSet::new();
    if let Some(path) = logs.iter().find(|path| !distinct.insert(path.canonicalize().unwrap_or(path.to_path_buf()))) {
        return Err(Place::of(path.display())
            .fault("this log is given twice, so its episodes would count twice", "give each log once")
            .into());
    }
    let (reading, names) = (options.reading(), options.named_costs());
    gate_tables(logs.iter().map(|path| reading.open(memory, path, &names)), options, watch)
}

/// Decides on tables from any source.
pub fn gate_tables(
    mut tables: impl Iterator<Item = Result<Table, Fault>>,
    options: &GateOptions,
    watch: &Watch,
) -> Result<Gating, Faults> {
    let first = tables.next().ok_or_else(|| Place::of("gate").fault("there is no log", "give at least one"))??;
    let (reading, mut history) = (options.reading(), History::default());
    let mut observe = |gate: &Gate| history.note(gate);
    let costs = reading.costs(&first);
    let gate = options.gate(&costs)?;
    let mut sources = Vec::new();
    let mut log = Log::new(gate, &reading, &mut observe);
    for table in [Ok(first)].into_iter().chain(tables) {
        let table = table?;
        sources.push(table.file().source.to_string());
        log.read(table, watch)?;
    }
    let knows_endings = log.has_terminated_column();
    let gate = log.finish()?;
    let mut gating = Gating::new(sources, &gate, &history, options, Vec::new());
    let Gating { specification, report, notes, .. } = &mut gating;
    let unchecked: Vec<&String> = costs
        .iter()
        .filter(|cost| specification.requirements.iter().all(|requirement| requirement.name != **cost))
        .collect();
    if !unchecked.is_empty() {
        notes.push(format!("These costs have no limit and were not checked: {}.", listing(unchecked)));
    }
    if report.cut_off_episodes > 0 && !knows_endings {
        notes.push("The log has no terminated column. If episodes end by themselves, add one, or name it with --column terminated=HEADER.".to_owned());
    }
    Ok(gating)
}
