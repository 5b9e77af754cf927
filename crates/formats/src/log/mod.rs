//! Reads logged episodes into a gate.

mod episodes;
mod layout;
mod seen;

use std::path::Path;

use surestep_gate::{Gate, Weights};
use surestep_model::{Fault, Place, Watch};

use episodes::{Episodes, Step};
use layout::Layout;

use crate::table::is_cost;
use crate::{Memory, Table, normalize_header};

const ROWS_BETWEEN_REPORTS: u64 = 1 << 14;

/// What an episode's name means in a later file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EpisodeIds {
    /// Each file has episodes of its own.
    PerFile,
    /// An episode may go on in a later file.
    Shared,
}

/// How to read logs.
#[derive(Clone, Debug)]
pub struct LogOptions {
    /// Pairs of a role, such as `cost`, and the header of the column that plays it.
    pub columns: Vec<(String, String)>,
    /// What names mean across files. Without it, a name that comes back in a later file must not be in doubt.
    pub episode_ids: Option<EpisodeIds>,
    /// How many unfinished episodes, and how many rows that came before their turn, are remembered.
    pub open_episodes: usize,
}

impl LogOptions {
    /// Opens a log in which the `amounts`, and the usual columns, are expected.
    pub fn open(&self, memory: &Memory, path: &Path, amounts: &[String]) -> Result<Table, Fault> {
        let mapped: Vec<String> = self.columns.iter().map(|(_, header)| normalize_header(header)).collect();
        let is_named = |header: &str| mapped.iter().chain(amounts).any(|name| name == header);
        memory.table(path, &|header| layout::ROLES.contains(&header) || is_cost(header) || is_named(header))
    }

    /// The costs that `table` offers, under the names that a limit would use.
    pub fn costs(&self, table: &Table) -> Vec<String> {
        let roles = self.columns.iter().map(|(role, _)| role);
        let is_taken = |header: &String| {
            self.columns.iter().any(|(role, taken)| role == header || normalize_header(taken) == *header)
        };
        roles
            .chain(table.headers().iter().filter(|header| !is_taken(header)))
            .filter(|name| is_cost(name))
            .cloned()
            .collect()
    }
}

/// Feeds a gate from one table after another.
pub struct Log<'a> {
    options: &'a LogOptions,
    episodes: Episodes<'a>,
    has_terminated_column: bool,
}

impl<'a> Log<'a> {
    /// Starts to feed `gate`. `observe` sees it after each episode, in the order in which they finish.
    pub fn new(gate: Gate, options: &'a LogOptions, observe: &'a mut dyn FnMut(&Gate)) -> Self {
        Self { options, episodes: Episodes::new(gate, options, observe), has_terminated_column: false }
    }

    /// Reads every row of `table`.
    pub fn read(&mut self, mut table: Table, watch: &Watch) -> Result<(), Fault> {
        let specification = self.episodes.gate().specification();
        let (layout, on_policy) =
            (Layout::new(&table, specification, self.options)?, specification.weights == Weights::OnPolicy);
        let (mut amounts, mut rows) = (vec![0.0; layout.amounts.len()], 0);
        self.has_terminated_column |= layout.terminated.is_some();
        self.episodes.start_file(table.file().clone());
        while table.advance()? {
            for (amount, &column) in amounts.iter_mut().zip(&layout.amounts) {
                *amount = table.number(column)?;
            }
            let terminated = layout.terminated.map_or(Ok(false), |column| table.flag(column))?;
            let step = Step {
                amounts: &amounts[..],
                ratio: layout.ratio(&mut table, on_policy)?,
                terminated,
                line: table.line(),
            };
            match layout.episode {
                Some(column) => {
                    let number = layout.step_number(&mut table)?;
                    self.episodes.add(table.name(column)?, number, step)?;
                }
                None => self.episodes.add_whole(step)?,
            }
            rows += 1;
            if rows % ROWS_BETWEEN_REPORTS == 0 {
                table.report_to(watch)?;
            }
        }
        if rows == 0 {
            return Err(table
                .file()
                .fault("the log is empty: it has a header and no rows", "log at least one episode"));
        }
        self.episodes.end_file()
    }

    /// Whether any table said which episodes terminated.
    pub fn has_terminated_column(&self) -> bool {
        self.has_terminated_column
    }

    /// Counts the unfinished episodes as cut off, and returns the gate.
    pub fn finish(self) -> Result<Gate, Fault> {
        self.episodes.finish()
    }
}

fn temporary_file_failed(error: std::io::Error) -> Fault {
    Place::of(std::env::temp_dir().display())
        .fault(format!("the names of episodes cannot be kept here: {error}"), "make room, or set TMPDIR")
}
