//! Which files a state has seen, and whether they are still the same.

use std::collections::HashMap;
use std::fs::File;
use std::hash::Hasher;
use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use surestep_formats::LogFile;
use surestep_model::{Fault, FaultKind, Place, Watch};
use twox_hash::XxHash64;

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
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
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

/// The files that were read, in order.
#[derive(Default, Serialize, Deserialize)]
pub struct Ledger {
    entries: Vec<Entry>,
    /// This run's new files, and the number that it knew under another path.
    #[serde(skip)]
    pub added: Vec<PathBuf>,
    #[serde(skip)]
    pub moved: usize,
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

    /// Enters the `files` that are new to a state in `folder`, and returns them. Refuses one that has changed.
    pub fn enter(&mut self, files: &[LogFile], folder: &Path, watch: &Watch) -> Result<Vec<LogFile>, Fault> {
        let known = || self.entries.iter().enumerate();
        let by_path: HashMap<String, usize> = known().map(|(at, entry)| (entry.path.clone(), at)).collect();
        let by_content: HashMap<(String, u64), usize> =
            known().map(|(at, entry)| ((entry.within.clone(), entry.checksum), at)).collect();
        let mut unseen = Vec::new();
        for file in files {
            let place = file.input.place();
            if watch.is_stopped() {
                return Err(place.fault("reading was interrupted", "run it again").of_kind(FaultKind::Interrupted));
            }
            let is_file = |path: &&Path| *path != Path::new("-") && (path.is_file() || !path.exists());
            let location = file.input.path().filter(is_file).ok_or_else(|| {
                place.fault("this is no file, so a later run could not know it again", "save it, or leave out --state")
            })?;
            let stamp = Stamp::of(location).map_err(unreadable(location))?;
            let path = way_from(folder, &location.canonicalize().map_err(unreadable(location))?);
            let same_path = by_path.get(&path).copied();
            if same_path.is_some_and(|at| self.entries[at].stamp == stamp && stamp.modified.is_some()) {
                continue;
            }
            let checksum = File::open(location).and_then(checksum).map_err(unreadable(location))?;
            let within = file.within.as_deref().or(location.file_name().map(Path::new)).unwrap_or(location);
            let entry = Entry { name: file.input.name(), path, within: portable(within.components()), stamp, checksum };
            let is_gone = |at: &usize| !folder.join(&self.entries[*at].path).exists();
            match (same_path, by_content.get(&(entry.within.clone(), checksum)).copied().filter(is_gone)) {
                (Some(at), _) if self.entries[at].checksum == checksum => self.entries[at].stamp = stamp,
                (Some(_), _) => {
                    return Err(place.fault(
                        "this log has changed since the state read it",
                        "restore it, and put new rows in a new file; or read all the logs again with a new --state",
                    ));
                }
                (None, Some(at)) => {
                    self.entries[at] = entry;
                    self.moved += 1;
                }
                (None, None) => {
                    self.entries.push(entry);
                    self.added.push(location.to_owned());
                    unseen.push(file.clone());
                }
            }
        }
        Ok(unseen)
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
