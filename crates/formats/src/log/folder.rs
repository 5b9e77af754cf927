//! The files that a list of logs stands for: each folder's tables, with its `key=value` folders as columns.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use surestep_model::{Fault, Place};

use super::open_log;
use crate::bytes::unreadable;
use crate::table::EMPTY_TABLE;
use crate::{Input, Reading, Table};

/// Files with these endings hold no rows.
const DOCUMENTS: [&str; 11] = ["md", "rst", "html", "htm", "pdf", "png", "jpg", "svg", "yaml", "yml", "toml"];
/// Files with these endings are still being written, or are spare copies.
const UNFINISHED: [&str; 7] = ["tmp", "temp", "part", "partial", "inprogress", "_copying_", "bak"];
/// What Hive, Spark and Arrow write for a missing value.
const MISSING: &str = "__HIVE_DEFAULT_PARTITION__";

/// One table of the logs.
#[derive(Clone, Debug)]
pub struct LogFile {
    /// The table.
    pub input: Input,
    /// Its path below the folder that was given, if one was.
    pub within: Option<PathBuf>,
}

/// An open table of the logs.
pub struct OpenLog {
    /// The table, with the columns of its folders last.
    pub table: Table,
    /// If it is part of a folder: how many columns the file itself has.
    pub(super) own_width: Option<usize>,
}

impl OpenLog {
    /// Whether the file itself has a column with this plain `header`, so that no folder gives it one.
    pub fn has_own_column(&self, header: &str) -> bool {
        self.table.headers().iter().take(self.own_width.unwrap_or(usize::MAX)).any(|own| own == header)
    }
}

/// The key and the value of each `key=value` folder in the path of a `file`.
pub fn partitions_of(file: &Path) -> Vec<(String, String)> {
    let pair = |(key, value): (&str, &str)| (unescaped(key), unescaped(if value == MISSING { "" } else { value }));
    file.parent()
        .into_iter()
        .flatten()
        .filter_map(|folder| folder.to_string_lossy().split_once('=').map(pair))
        .collect()
}

impl LogFile {
    /// The key and the value of each `key=value` folder around it.
    pub fn partitions(&self) -> Vec<(String, String)> {
        self.within.as_deref().map(partitions_of).unwrap_or_default()
    }

    /// Opens it as [`open_log`] does. A part of a folder may hold nothing at all.
    pub fn open(&self, reading: &Reading, amounts: &[String]) -> Result<Option<OpenLog>, Fault> {
        match open_log(reading, &self.input, amounts) {
            opened if self.within.is_none() => Ok(Some(OpenLog { table: opened?, own_width: None })),
            Err(fault) if fault.cause == EMPTY_TABLE => Ok(None),
            Err(fault) => Err(fault),
            Ok(table) if table.headers().is_empty() => Ok(None),
            Ok(table) => {
                let own_width = Some(table.headers().len());
                Ok(Some(OpenLog { table: table.with_constants(self.partitions()), own_width }))
            }
        }
    }
}

/// `text` with each `%3A` as the byte that it stands for.
fn unescaped(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        let escaped =
            piece.split_at_checked(2).and_then(|(code, rest)| Some((u8::from_str_radix(code, 16).ok()?, rest)));
        let (byte, rest) = escaped.unwrap_or((b'%', piece));
        bytes.push(byte);
        bytes.extend(rest.as_bytes());
    }
    String::from_utf8(bytes).unwrap_or_else(|_| text.to_owned())
}

/// Orders names as people do, with `part-2` before `part-10`.
pub fn natural_order(one: &str, other: &str) -> Ordering {
    fn pieces(name: &str) -> impl Iterator<Item = (u8, usize, &[u8])> {
        name.as_bytes().chunk_by(|byte, next| byte.is_ascii_digit() && next.is_ascii_digit()).map(|piece| {
            let zeros = piece.iter().take_while(|&&byte| byte == b'0').count();
            (if piece[0].is_ascii_digit() { b'0' } else { piece[0] }, piece.len() - zeros, &piece[zeros..])
        })
    }
    pieces(one).cmp(pieces(other)).then_with(|| one.cmp(other))
}

/// Whether a file or folder with this `name` is hidden, or is a marker or a checksum that a writer left.
pub fn is_passed_over(name: &str) -> bool {
    name.starts_with('.')
        || (name.starts_with('_') && !name.contains('='))
        || name.ends_with(".crc")
        || name.ends_with("_$folder$")
}

/// Every table of some logs, in order.
#[derive(Debug, Default)]
pub struct LogFiles {
    /// The tables.
    pub files: Vec<LogFile>,
    /// The files in folders that are no tables, such as a README.md.
    pub documents: Vec<String>,
    met: HashSet<PathBuf>,
}

impl LogFiles {
    /// Lists the `logs`, and refuses a file that they lead to twice.
    pub fn of(logs: &[Input]) -> Result<Self, Fault> {
        let mut listed = Self::default();
        for log in logs {
            log.path().map_or(Ok(()), |path| listed.meet(path))?;
            match log.path().filter(|path| path.is_dir() && *path != Path::new("-")) {
                Some(folder) => listed.walk(folder, Path::new(""))?,
                None => listed.files.push(LogFile { input: log.clone(), within: None }),
            }
        }
        Ok(listed)
    }

    fn meet(&mut self, path: &Path) -> Result<(), Fault> {
        if self.met.insert(path.canonicalize().unwrap_or_else(|_| path.to_owned())) {
            return Ok(());
        }
        Err(Place::of(path.display())
            .fault("this log is given twice, so its episodes would count twice", "give each log once"))
    }

    fn walk(&mut self, folder: &Path, within: &Path) -> Result<(), Fault> {
        let names = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
        let mut names: Vec<_> = names.map_err(|error| unreadable(&Place::of(folder.display()), error))?;
        names.retain(|name| !is_passed_over(&name.to_string_lossy()));
        names.sort_by(|one, other| natural_order(&one.to_string_lossy(), &other.to_string_lossy()));
        for name in names {
            let (path, within) = (folder.join(&name), within.join(&name));
            let input = Input::from(&path);
            let metadata = path.metadata().map_err(|error| unreadable(&input.place(), error))?;
            self.meet(&path)?;
            let ending = input.extension();
            if metadata.is_dir() {
                self.walk(&path, &within)?;
            } else if DOCUMENTS.contains(&ending.as_str()) {
                self.documents.push(input.name());
            } else if UNFINISHED.contains(&ending.as_str()) || !metadata.is_file() {
                return Err(input.place().fault(
                    "this is in a folder of logs, and is no finished table",
                    "wait until it is written; only if it holds no episodes of its own, move it out of the folder",
                ));
            } else if metadata.len() > 0 {
                self.files.push(LogFile { input, within: Some(within) });
            }
        }
        Ok(())
    }
}
