//! Which files a state has seen, and whether they are still the same.

use std::cmp::Ordering;
use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::hash::Hasher;
use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use surestep_formats::{LogFile, natural_order, partitions_of};
use surestep_model::{Fault, FaultKind, Place, Watch};
use twox_hash::XxHash64;

use super::moves::{Gone, Moves};
use super::nightly::{Late, LogPath, Paths};

/// Passes bytes on, and keeps their XXH64.
pub struct Hashed<W>(pub W, pub XxHash64);

impl<W: Write> Write for Hashed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|&length| self.1.write(&bytes[..length]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// The XXH64 of all `bytes`.
pub fn checksum(mut bytes: impl Read) -> io::Result<u64> {
    let mut hashed = Hashed(io::sink(), XxHash64::with_seed(0));
    io::copy(&mut bytes, &mut hashed).map(|_| hashed.1.finish())
}

/// What shows, without reading a file, that it has not been written to.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Stamp {
    bytes: u64,
    modified: Option<Duration>,
}

impl Stamp {
    fn of(path: &Path) -> io::Result<Self> {
        let metadata = path.metadata()?;
        let modified = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Ok(Self { bytes: metadata.len(), modified })
    }
}

#[derive(Serialize, Deserialize)]
struct Entry {
    /// What messages call it.
    name: String,
    /// The way to it from the state's folder, so that both can move together.
    path: String,
    /// Its path below the folder that was given, or else its file name.
    within: String,
    stamp: Stamp,
    checksum: u64,
}

/// What a file may share with an entry besides its content, the most telling first.
#[derive(PartialEq, Eq, Hash)]
enum Likeness {
    Within(String),
    Stamp(Stamp),
    FileName(String),
}

impl Entry {
    fn likenesses(&self) -> impl Iterator<Item = (u64, Likeness)> {
        let file_name = self.within.rsplit('/').next().unwrap_or_default().to_owned();
        let stamp = self.stamp.modified.map(|_| Likeness::Stamp(self.stamp));
        let all = [Some(Likeness::Within(self.within.clone())), stamp, Some(Likeness::FileName(file_name))];
        all.into_iter().flatten().map(|likeness| (self.checksum, likeness))
    }

    /// Logs in other `key=value` folders are of other segments, or cannot be ordered at all.
    fn partitions(&self) -> Vec<(String, String)> {
        partitions_of(Path::new(&self.within))
    }

    /// The way to the folder that was given.
    fn root(&self) -> Option<&str> {
        self.path.strip_suffix(&self.within)
    }

    /// Whether a walk through their folder comes to it before the `other`.
    fn sorts_before(&self, other: &Self) -> bool {
        let parts = self.within.split('/').zip(other.within.split('/'));
        parts.map(|(own, other)| natural_order(own, other)).find(|order| order.is_ne()) == Some(Ordering::Less)
    }
}

/// A file of this run.
struct Listed {
    entry: usize,
    is_in_folder: bool,
}

/// The files that were read, in order.
#[derive(Default, Serialize, Deserialize)]
pub struct Ledger {
    entries: Vec<Entry>,
    /// This run's new files, and the number that it knew under another path.
    #[serde(skip)]
    pub added: Vec<PathBuf>,
    #[serde(skip)]
    pub moved: usize,
    #[serde(skip)]
    listed: Vec<Listed>,
}

/// `path` with a slash between its parts on every system.
fn portable<'a>(parts: impl Iterator<Item = Component<'a>>) -> String {
    parts.map(|part| part.as_os_str().to_string_lossy()).collect::<Vec<_>>().join("/")
}

fn way_from(folder: &Path, path: &Path) -> String {
    let shared = folder.components().zip(path.components()).take_while(|(one, other)| one == other).count();
    portable(folder.components().skip(shared).map(|_| Component::ParentDir).chain(path.components().skip(shared)))
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> Fault {
    move |error| {
        let fault = Place::of(path.display()).fault(format!("cannot be read: {error}"), "check the path");
        fault.of_kind(FaultKind::Unreadable)
    }
}

impl Ledger {
    pub fn names(&self) -> Vec<String> {
        self.entries.iter().map(|entry| entry.name.clone()).collect()
    }

    pub fn paths(&self) -> Paths {
        let path = |entry: &Entry| LogPath { name: entry.name.clone(), partitions: entry.partitions() };
        Paths { logs: self.entries.iter().map(path).collect(), late: self.late() }
    }

    /// A new file that one pass would have read before one of an earlier run, even if that is gone.
    fn late(&self) -> Option<Late> {
        let earlier = &self.entries[..self.entries.len() - self.added.len()];
        let mut last_in_folder = HashMap::new();
        for entry in earlier {
            let last = last_in_folder.entry((entry.root(), entry.partitions())).or_insert(entry);
            if last.sorts_before(entry) {
                *last = entry;
            }
        }
        let mut first_new = HashMap::new();
        self.listed.iter().find_map(|listed| {
            let entry = &self.entries[listed.entry];
            let (new, read) = if listed.entry < earlier.len() {
                (*first_new.get(&entry.partitions())?, entry)
            } else {
                first_new.entry(entry.partitions()).or_insert(entry);
                let last = *last_in_folder.get(&(entry.root(), entry.partitions()))?;
                (listed.is_in_folder && entry.sorts_before(last)).then_some((entry, last))?
            };
            Some(Late { new: new.name.clone(), read: read.name.clone() })
        })
    }

    /// Enters the `files` that are new to a state in `folder`, and returns them. Refuses one that has changed.
    pub fn enter(
        &mut self,
        files: &[LogFile],
        folder: &Path,
        moves: &Moves<'_>,
        watch: &Watch,
    ) -> Result<Vec<LogFile>, Fault> {
        let known = || self.entries.iter().enumerate();
        let by_path: HashMap<String, usize> = known().map(|(at, entry)| (entry.path.clone(), at)).collect();
        let mut by_content: HashMap<(u64, Likeness), VecDeque<usize>> = HashMap::new();
        for (at, entry) in known() {
            entry.likenesses().for_each(|likeness| by_content.entry(likeness).or_default().push_back(at));
        }
        let mut unseen = Vec::new();
        for file in files {
            let place = file.input.place();
            if watch.is_stopped() {
                return Err(place.interrupted("reading"));
            }
            let is_file = |path: &&Path| *path != Path::new("-") && (path.is_file() || !path.exists());
            let location = file.input.path().filter(is_file).ok_or_else(|| {
                place.fault("this is no file, so a later run could not know it again", "save it, or leave out --state")
            })?;
            let stamp = Stamp::of(location).map_err(unreadable(location))?;
            let path = way_from(folder, &location.canonicalize().map_err(unreadable(location))?);
            let same_path = by_path.get(&path).copied();
            let is_in_folder = file.within.is_some();
            if let Some(at) = same_path.filter(|&at| self.entries[at].stamp == stamp && stamp.modified.is_some()) {
                self.listed.push(Listed { entry: at, is_in_folder });
                continue;
            }
            let checksum = File::open(location).and_then(checksum).map_err(unreadable(location))?;
            let within = file.within.as_deref().or(location.file_name().map(Path::new)).unwrap_or(location);
            let entry = Entry { name: file.input.name(), path, within: portable(within.components()), stamp, checksum };
            let at = if let Some(at) = same_path {
                if self.entries[at].checksum != checksum {
                    return Err(place.fault(
                        "this log has changed since the state read it",
                        "restore it, and put new rows in a new file; or read all the logs again with a new --state",
                    ));
                }
                self.entries[at].stamp = stamp;
                at
            } else if let Some(at) = self.moved_from(&entry, file, &mut by_content, folder, moves)? {
                self.entries[at] = entry;
                self.moved += 1;
                at
            } else {
                self.entries.push(entry);
                self.added.push(location.to_owned());
                unseen.push(file.clone());
                self.entries.len() - 1
            };
            self.listed.push(Listed { entry: at, is_in_folder });
        }
        Ok(unseen)
    }

    /// The earlier entry that is gone and is now this `file`, with this `entry`.
    fn moved_from(
        &self,
        entry: &Entry,
        file: &LogFile,
        by_content: &mut HashMap<(u64, Likeness), VecDeque<usize>>,
        folder: &Path,
        moves: &Moves<'_>,
    ) -> Result<Option<usize>, Fault> {
        let found = entry.likenesses().find_map(|likeness| {
            let alike = by_content.get_mut(&likeness)?;
            while folder.join(&self.entries[*alike.front()?].path).exists() {
                alike.pop_front();
            }
            Some((*alike.front()?, likeness.1))
        });
        let Some((at, likeness)) = found else { return Ok(None) };
        let Entry { name, within, .. } = &self.entries[at];
        let gone = Gone { name, within: Path::new(within), is_as_old: matches!(likeness, Likeness::Stamp(_)) };
        Ok((matches!(likeness, Likeness::Within(_)) || moves.is_move(file, &gone)?).then_some(at))
    }

    /// Once the new files are read: refuses one that was written to meanwhile.
    pub fn require_unchanged(&self) -> Result<(), Fault> {
        let entries = &self.entries[self.entries.len() - self.added.len()..];
        match self.added.iter().zip(entries).find(|(path, entry)| Stamp::of(path).ok() != Some(entry.stamp)) {
            Some((path, _)) => Err(Place::of(path.display())
                .fault("this log changed while it was read", "run it again once the log is finished")),
            None => Ok(()),
        }
    }
}
