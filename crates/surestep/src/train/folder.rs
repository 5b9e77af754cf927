//! The run folder, and its checkpoint.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use surestep_cpo::{Settings, State};
use surestep_formats::{Reading, write_atomically};
use surestep_model::{Fault, Place};

use super::policy_files::RELEASED;

const FORMAT: &str = "surestep-checkpoint/3";
/// What these lack has its default, and their four attempts took all of the risk.
const EARLIER_FORMATS: [&str; 2] = ["surestep-checkpoint/1", "surestep-checkpoint/2"];
pub const GATE_LOG: &str = "gate.csv";
pub const GATE_VERDICT: &str = "gate.json";
pub const CHECKPOINT: &str = "checkpoint.json";
pub const SETTINGS: &str = "settings.json";
pub const RESULT: &str = "result.json";

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Checkpoint {
    format: String,
    pub fingerprint: String,
    pub settings: Settings,
    pub state: State,
}

impl Checkpoint {
    pub fn new(fingerprint: String, settings: Settings, state: State) -> Self {
        Self { format: FORMAT.to_owned(), fingerprint, settings, state }
    }
}

/// A folder that this process alone writes to.
pub struct Folder {
    pub path: PathBuf,
    _lock: File,
}

impl Folder {
    /// Takes an empty or new folder.
    pub fn create(path: &Path) -> Result<Self, Fault> {
        let is_entry =
            |entry: std::io::Result<std::fs::DirEntry>| entry.is_ok_and(|entry| entry.file_name() != ".lock");
        if path.read_dir().is_ok_and(|mut entries| entries.any(is_entry)) {
            let help = if path.join(RESULT).exists() {
                "choose another --out, or pass --resume with more --steps to go on from it"
            } else {
                "choose another --out, or pass --resume"
            };
            return Err(
                Place::of(path.display()).fault("this folder is not empty, and a run is never overwritten", help)
            );
        }
        Self::open(path)
    }

    /// Takes a folder with whatever it holds.
    pub fn open(path: &Path) -> Result<Self, Fault> {
        let place = Place::of(path.display());
        let failed =
            |error: std::io::Error| place.fault(format!("cannot be used for a run: {error}"), "choose another --out");
        let lock = std::fs::create_dir_all(path).and_then(|()| File::create(path.join(".lock"))).map_err(failed)?;
        lock.try_lock().map_err(|_| {
            place.fault("another process is training in this folder", "wait for it, or choose another --out")
        })?;
        Ok(Self { path: path.to_owned(), _lock: lock })
    }

    pub fn has(&self, name: &str) -> bool {
        self.path.join(name).exists()
    }

    pub fn remove(&self, name: &str) {
        std::fs::remove_file(self.path.join(name)).ok();
    }

    /// Copies the files with these `names` that are there into the folder `to`.
    pub fn copy(&self, names: &[&str], to: &Path) -> Result<(), Fault> {
        for name in names.iter().filter(|name| self.has(name)) {
            let copy =
                |file: &mut (dyn Write + Send)| std::io::copy(&mut File::open(self.path.join(name))?, file).map(drop);
            write_atomically(&to.join(name), copy).map_err(|fault| self.unwritable(fault))?;
        }
        Ok(())
    }

    /// Keeps any outcome in the next folder `earlier-N`, and makes the run unfinished.
    pub fn set_outcome_aside(&self) -> Result<(), Fault> {
        if !self.has(RESULT) {
            return Ok(());
        }
        let folders = (1..).map(|number| self.path.join(format!("earlier-{number}")));
        let aside = folders.into_iter().find(|folder| !folder.join(RESULT).exists()).unwrap_or_default();
        // If it cannot be made, the first copy says so.
        std::fs::create_dir(&aside).ok();
        self.copy(&[&RELEASED[..], &[SETTINGS, GATE_LOG, GATE_VERDICT, RESULT]].concat(), &aside)?;
        self.remove(RESULT);
        Ok(())
    }

    pub fn read_checkpoint(&self) -> Result<Checkpoint, Fault> {
        let path = self.path.join(CHECKPOINT);
        let unreadable = |cause: String| {
            Place::of(path.display())
                .fault(format!("this is not a checkpoint of the format {FORMAT}: {cause}"), "start a new run")
        };
        let mut checkpoint: Checkpoint = serde_json::from_str(&Reading::default().text(&path.as_path().into(), 4_096)?)
            .map_err(|error| unreadable(error.to_string()))?;
        if EARLIER_FORMATS.contains(&checkpoint.format.as_str()) {
            checkpoint.state.migrate(&checkpoint.settings);
            // Such a run may have started from the policy of another with its seed.
            checkpoint.state.salt = u64::from(checkpoint.format == EARLIER_FORMATS[0]) << 63;
            FORMAT.clone_into(&mut checkpoint.format);
        }
        if checkpoint.format == FORMAT {
            Ok(checkpoint)
        } else {
            Err(unreadable(format!("it is {}", checkpoint.format)))
        }
    }

    /// `fault`, from writing a file of the run, with advice that keeps the run.
    pub fn unwritable(&self, fault: Fault) -> Fault {
        let again = if self.has(CHECKPOINT) { "with --resume" } else { "again" };
        let help = format!("make room on its disk or allow writing there, and run the same command {again}");
        Fault { help, ..fault }
    }

    pub fn write_json(&self, name: &str, value: &(impl Serialize + Sync), pretty: bool) -> Result<(), Fault> {
        write_atomically(&self.path.join(name), |file| {
            if pretty {
                serde_json::to_writer_pretty(&mut *file, value)
            } else {
                serde_json::to_writer(&mut *file, value)
            }?;
            file.write_all(b"\n")
        })
        .map_err(|fault| self.unwritable(fault))
    }
}
