//! The options of a gate that runs every night.

use std::path::{Path, PathBuf};

use surestep_formats::{Dates, Direction, LogFile, LogFindings, Reading, is_period, normalize_header};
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

/// Where a log is.
pub(super) struct LogPath {
    pub name: String,
    /// Those of its `key=value` folders that give it columns.
    pub partitions: Vec<(String, String)>,
}

/// A `new` log whose place is before one that a state has `read`.
pub(super) struct Late {
    pub new: String,
    pub read: String,
}

/// What the paths of the logs say about their order.
pub(super) struct Paths {
    pub logs: Vec<LogPath>,
    pub late: Option<Late>,
}

impl Paths {
    pub fn of(files: &[LogFile]) -> Self {
        let path = |file: &LogFile| LogPath { name: file.input.name(), partitions: file.partitions() };
        Self { logs: files.iter().map(path).collect(), late: None }
    }

    /// The keys of the `divisions` in which any two logs differ.
    fn divided_by(&self, divisions: impl Fn(&LogPath) -> Vec<(String, String)>) -> Option<String> {
        let first = divisions(self.logs.first()?);
        let other = self.logs.iter().map(divisions).find(|other| *other != first)?;
        let (longer, shorter) = if first.len() < other.len() { (other, first) } else { (first, other) };
        let differs = |(at, pair): &(usize, &(String, String))| shorter.get(*at) != Some(pair);
        let named = |(_, (key, value)): (usize, &(String, String))| if key.is_empty() { value } else { key }.clone();
        Some(listing(longer.iter().enumerate().filter(differs).map(named)))
    }
}

/// The folders of a `log` in each of which a count under the plain header `time` may start anew. A plain one has no key.
fn cycles(log: &LogPath, time: &str) -> Vec<(String, String)> {
    let names = Path::new(&log.name).parent().into_iter().flatten().map(|folder| folder.to_string_lossy());
    let pair = |name: &str| {
        let (key, value) = name.split_once('=').unwrap_or(("", name));
        (normalize_header(key), value.to_owned())
    };
    let mut folders: Vec<(String, String)> = names.map(|name| pair(&name)).collect();
    match folders.iter().position(|(key, _)| key == time) {
        Some(own) => {
            folders.truncate(own);
            folders.retain(|(key, value)| !key.is_empty() || value.contains(|letter: char| letter.is_ascii_digit()));
        }
        None => folders.retain(|(key, value)| is_period(key, value)),
    }
    folders
}

impl NightlyOptions {
    /// Refuses to take the latest episodes of logs that do not show which those are.
    pub(super) fn require_order(&self, findings: &LogFindings, paths: &Paths, reading: &Reading) -> Result<(), Fault> {
        // Within one segment, its own folders say nothing about the order.
        let segment = self.by.as_deref().map(normalize_header);
        let but_the_segment = |mut folders: Vec<(String, String)>| {
            folders.retain(|(key, _)| Some(normalize_header(key)) != segment);
            folders
        };
        let refuse = |cause: String, help: &str| Err(Place::option("last").fault(cause, help));
        let name_times = "name a column or a folder's key that holds dates or timestamps, with `--column time=HEADER`";
        match findings.dates {
            Dates::Timestamps => return Ok(()),
            Dates::Counts => {
                let mapped = reading.columns.iter().find(|(role, _)| role == "time");
                let time = mapped.map(|(_, header)| normalize_header(header)).unwrap_or_default();
                return paths.divided_by(|log| but_the_segment(cycles(log, &time))).map_or(Ok(()), |keys| {
                    let cause =
                        format!("the time {time:?} is no date, and may start anew in each folder such as {keys}");
                    refuse(cause, name_times)
                });
            }
            Dates::Guessed => {
                return refuse("the logs seem to have dates, and no column has the role of time".into(), name_times);
            }
            Dates::Absent => {}
        }
        require(
            findings.direction == Direction::OldestFirst,
            "last",
            "the logs may not run oldest first, and have no times that can be read",
            &format!("{name_times}, or sort them oldest first"),
        )?;
        if let Some(keys) = paths.divided_by(|log| but_the_segment(log.partitions.clone())) {
            let cause = format!("the logs have no times, and are divided by {keys}, so any episode may be the latest");
            return refuse(cause, name_times);
        }
        paths.late.as_ref().map_or(Ok(()), |Late { new, read }| {
            refuse(
                format!("the logs have no times, and the new {new} comes before {read}, which the state has read"),
                "if the logs are in the order of time, read them all again with a new --state; only if this one really \
                 is the latest, name it so that it comes last",
            )
        })
    }

    /// What `--last` does to the answer.
    pub(super) fn last_note(&self, findings: &LogFindings) -> Option<String> {
        Some(format!(
            "This is about the latest {}{}, by {}. The confidence holds for each look on its own, and not over all looks.",
            counted(self.last? as u64, "episode"),
            if self.by.is_some() { " of each segment" } else { "" },
            match findings.dates {
                Dates::Absent => "the order of the files and their rows",
                _ => "the times of their first steps, and any that tie with the earliest of them",
            }
        ))
    }
}
