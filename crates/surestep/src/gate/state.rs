//! The file that a gate goes on from.
//!
//! It is the line `surestep-gate-state VERSION`, then CBOR values and the hashes of episodes' names, and last the XXH64 of
//! all that, with its lowest byte first.

use std::fs::{File, TryLockError};
use std::hash::Hasher;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use surestep_formats::{EpisodeIds, Input, Log, LogFile, Memory, restore, store};
use surestep_gate::{Episode, Segments};
use surestep_model::{Fault, FaultKind, Faults, Place, Watch};
use twox_hash::XxHash64;

use super::ledger::{Hashed, Ledger, checksum};
use super::moves::Moves;
use super::nightly::Paths;
use super::question::Offer;
use super::{GateOptions, Gated};
use crate::commands::{require_outside_folders, resolved};
use crate::words::counted;

const FORMAT: &str = "surestep-gate-state";
/// A change to any stored field or hash needs a new version, and a sample in `tests/stored`.
const VERSION: u32 = 1;
const CHECKSUM_BYTES: u64 = 8;

/// The part of the question that its specification does not hold.
#[derive(Serialize, Deserialize)]
struct Question {
    /// What the first log offered.
    offer: Offer,
    by: Option<String>,
    last: Option<usize>,
    columns: Vec<(String, String)>,
    episode_ids: Option<String>,
}

impl Question {
    fn new(offer: &Offer, options: &GateOptions) -> Self {
        let mut columns = options.tables.reading().columns;
        columns.sort();
        Self {
            offer: offer.clone(),
            by: options.nightly.by.clone(),
            last: options.nightly.last,
            columns,
            episode_ids: options.episode_ids.map(EpisodeIds::name).map(str::to_owned),
        }
    }

    /// What a `later` one puts otherwise. It may say what names mean, once a log has raised that doubt.
    fn difference(&self, later: &Self) -> Option<&'static str> {
        let differences = [
            (self.by != later.by, "--by"),
            (self.last != later.last, "--last"),
            (self.columns != later.columns, "--column"),
            (self.episode_ids.is_some() && self.episode_ids != later.episode_ids, "--episode-ids"),
        ];
        differences.into_iter().find_map(|(differs, option)| differs.then_some(option))
    }
}

/// What earlier runs left.
pub struct Contents {
    pub offer: Offer,
    pub segments: Segments,
    pub memory: Memory<Episode>,
}

/// A state file, which no other run can use meanwhile.
pub struct State {
    place: Place,
    path: PathBuf,
    ledger: Ledger,
    /// The system releases it when the process ends, however it does.
    _lock: File,
}

/// The next state, under another name until it is committed.
pub struct Draft<'a>(&'a State);

fn beside(path: &Path, ending: &str) -> PathBuf {
    path.with_file_name(format!(".{}.{ending}", path.file_name().unwrap_or_default().to_string_lossy()))
}

fn unwritable(place: &Place, error: io::Error) -> Fault {
    let help = "choose a file in a folder that exists and has room";
    place.fault(format!("cannot be written: {error}"), help).of_kind(FaultKind::Unwritable)
}

impl State {
    /// Takes the state at `path`, which need not exist yet.
    pub fn lock(path: &Path, logs: &[Input]) -> Result<Self, Fault> {
        require_outside_folders(path, logs)?;
        let (place, path) = (Place::of(path.display()), resolved(path));
        if path.exists() && !path.is_file() {
            return Err(place
                .fault("this is no file", "give --state the name of a file")
                .of_kind(FaultKind::Unwritable));
        }
        let lock = File::options().create(true).append(true).open(beside(&path, "lock"));
        let lock = lock.map_err(|error| unwritable(&place, error))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { place, path, ledger: Ledger::default(), _lock: lock }),
            Err(TryLockError::Error(error)) => Err(unwritable(&place, error)),
            Err(TryLockError::WouldBlock) => {
                Err(place.fault("another run is using this state", "wait for it to end").of_kind(FaultKind::Unwritable))
            }
        }
    }

    fn damaged(&self, cause: impl std::fmt::Display) -> Fault {
        let help = "it was left as it is; restore a copy of it, or read all the logs again with a new --state";
        self.place.fault(format!("the state is damaged: {cause}"), help).of_kind(FaultKind::Unreadable)
    }

    /// What follows the first line, once the version and the checksum are right.
    fn verified(&self, file: File) -> Result<BufReader<File>, Fault> {
        let (mut bytes, mut line) = (BufReader::new(file), Vec::new());
        (&mut bytes).take(64).read_until(b'\n', &mut line).map_err(|error| self.damaged(error))?;
        let version = String::from_utf8_lossy(&line).strip_prefix(FORMAT).and_then(|rest| rest.trim().parse().ok());
        let Some::<u32>(version) = version else {
            let help = "it was left as it is; check the name, restore a copy, or read all the logs with a new --state";
            return Err(self.place.fault("this is no state of a gate, or is damaged", help).of_kind(FaultKind::Format));
        };
        if version != VERSION {
            let cause = format!("the state has version {version}, and this surestep reads version {VERSION}");
            return Err(self.place.fault(cause, "upgrade surestep").of_kind(FaultKind::Format));
        }
        let mut is_whole = || -> io::Result<bool> {
            let length = bytes.get_ref().metadata()?.len();
            bytes.rewind()?;
            let found = checksum((&mut bytes).take(length - CHECKSUM_BYTES))?;
            let mut stated = [0; CHECKSUM_BYTES as usize];
            bytes.read_exact(&mut stated)?;
            bytes.seek(SeekFrom::Start(line.len() as u64))?;
            Ok(found.to_le_bytes() == stated)
        };
        if !is_whole().map_err(|error| self.damaged(error))? {
            return Err(self.damaged("its checksum is wrong"));
        }
        Ok(bytes)
    }

    /// What the file holds, unless there is none yet. Refuses it if `options` put another question.
    pub fn load(&mut self, options: &GateOptions) -> Result<Option<Contents>, Faults> {
        let mut bytes = match File::open(&self.path) {
            Ok(file) => self.verified(file)?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(error) => {
                let fault = self.place.fault(format!("cannot be read: {error}"), "check its permissions");
                return Err(fault.of_kind(FaultKind::Unreadable).into());
            }
        };
        let (question, ledger, segments): (Question, Ledger, Segments) =
            restore(&mut bytes).map_err(|error| self.damaged(error))?;
        let is_same = options.gate_on(&question.offer)?.specification() == segments.gate().specification();
        let in_the_gate =
            (!is_same).then_some("its limits, margins, ranges, caps, horizon, discount, confidence or logger");
        if let Some(difference) = in_the_gate.or(question.difference(&Question::new(&question.offer, options))) {
            let cause = format!("this state is for another question, which differs in {difference}");
            return Err(self.place.fault(cause, "ask as before, or give this question its own --state").into());
        }
        let memory = Memory::read(&mut bytes).map_err(|error| self.damaged(error))?;
        self.ledger = ledger;
        Ok(Some(Contents { offer: question.offer, segments, memory }))
    }

    /// Those of the `files` that no earlier run has read.
    pub fn unseen(&mut self, files: &[LogFile], moves: &Moves<'_>, watch: &Watch) -> Result<Vec<LogFile>, Fault> {
        self.ledger.enter(files, self.path.parent().unwrap_or(&self.path), moves, watch)
    }

    /// Where the logs of this run and of earlier ones are, or were.
    pub fn paths(&self) -> Paths {
        self.ledger.paths()
    }

    /// Every log of this run and of earlier ones.
    pub fn names(&self) -> Vec<String> {
        self.ledger.names()
    }

    pub fn notes(&self) -> Vec<String> {
        let (added, moved) = (self.ledger.added.len(), self.ledger.moved);
        let (new, earlier) = (counted(added as u64, "new log"), self.names().len() - added);
        let mut notes = vec![format!("This run read {new}, and the state had seen {earlier} before.")];
        if moved > 0 {
            notes.push(format!("It had seen {} under another path.", counted(moved as u64, "log")));
        }
        notes
    }

    /// Writes the state after `log` to the disk.
    pub fn draft(&self, log: &mut Log<'_, Gated>, offer: &Offer, options: &GateOptions) -> Result<Draft<'_>, Fault> {
        self.ledger.require_unchanged()?;
        let draft = Draft(self);
        let mut write = || {
            let file = File::create(draft.path())?;
            if let Ok(earlier) = self.path.metadata() {
                file.set_permissions(earlier.permissions())?;
            }
            let mut out = BufWriter::new(Hashed(file, XxHash64::with_seed(0)));
            writeln!(out, "{FORMAT} {VERSION}")?;
            store(&(Question::new(offer, options), &self.ledger, &log.sink().0), &mut out)?;
            log.save(&mut out)?;
            let Hashed(mut file, hash) = out.into_inner().map_err(io::IntoInnerError::into_error)?;
            file.write_all(&hash.finish().to_le_bytes())?;
            file.sync_all()
        };
        write().map_err(|error| unwritable(&self.place, error))?;
        Ok(draft)
    }
}

impl Draft<'_> {
    /// Under the lock one name will do, so runs that are killed leave at most one such file.
    fn path(&self) -> PathBuf {
        beside(&self.0.path, "draft")
    }

    /// Replaces the earlier state in one step.
    pub fn commit(self) -> Result<(), Fault> {
        std::fs::rename(self.path(), &self.0.path).map_err(|error| unwritable(&self.0.place, error))
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(self.path());
    }
}
