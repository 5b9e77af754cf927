//! The options of a gate that runs every night.

use std::path::PathBuf;

use surestep_formats::{Direction, LogFile, LogFindings, normalize_header};
use surestep_gate::MOST_HELD_EPISODES;
use surestep_model::{Fault, Place, listing};

use crate::options::{Range, options, require};
use crate::words::counted;

options! {
    /// Which episodes a gate is about, and what it keeps for its next run.
    pub struct NightlyOptions {
        /// Only the latest N episodes, of each segment if there are any
        pub last: Option<usize> = shown_as("N").within(Range::Between(1, MOST_HELD_EPISODES));
        /// Require that every segment passes; this column names them
        pub by: Option<String> = shown_as("COLUMN");
        /// Go on from this file, reading only the logs that it has not seen, and update it
        pub state: Option<PathBuf> = shown_as("FILE");
    }
    heading "Nightly"
}

impl NightlyOptions {
    /// Refuses to take the latest episodes of logs that do not show which those are.
    pub(super) fn require_order(&self, findings: &LogFindings, files: &[LogFile]) -> Result<(), Fault> {
        if self.last.is_none() || (findings.is_dated && findings.has_times) {
            return Ok(());
        }
        let name_times = "name a column of times with `--column time=HEADER`";
        require(
            !findings.is_dated,
            "last",
            "the logs seem to have dates, and no column has the role of time",
            name_times,
        )?;
        require(
            findings.direction == Direction::OldestFirst,
            "last",
            "the logs may not run oldest first, and have no times that can be read",
            &format!("{name_times}, or sort them oldest first"),
        )?;
        // Within one segment, its own folders say nothing about the order.
        let segment = self.by.as_deref().map(normalize_header);
        let divisions = |file: &LogFile| -> Vec<(String, String)> {
            file.partitions().into_iter().filter(|(key, _)| Some(normalize_header(key)) != segment).collect()
        };
        let first = files.first().map(divisions).unwrap_or_default();
        match files.iter().map(divisions).find(|other| *other != first) {
            Some(other) => {
                let keys = listing(if first.is_empty() { &other } else { &first }.iter().map(|(key, _)| key));
                let cause =
                    format!("the logs have no times, and are divided by {keys}, so any episode may be the latest");
                Err(Place::option("last").fault(cause, name_times))
            }
            None => Ok(()),
        }
    }

    /// What `--last` does to the answer.
    pub(super) fn last_note(&self, findings: &LogFindings) -> Option<String> {
        Some(format!(
            "This is about the latest {}{}, by {}. The confidence holds for each look on its own, and not over all looks.",
            counted(self.last? as u64, "episode"),
            if self.by.is_some() { " of each segment" } else { "" },
            if findings.is_dated { "the times of their first steps" } else { "the order of the files and their rows" }
        ))
    }
}
