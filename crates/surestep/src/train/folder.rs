//! The run folder: settings, progress, the checkpoint and the gate's logs.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use surestep_cpo::{Episodes, Progress, Settings, Sink, State};
use surestep_formats::{Cell, Reading, write_atomically, write_table};
use surestep_model::{Fault, Place, Watch};
use surestep_numeric::exact_text;

use crate::options::ByCost;
use crate::{Answer, GateOptions};

const FORMAT: &str = "surestep-checkpoint/2";
/// This lacks only the state's `acceptance`, which is read as none.
const FIRST_FORMAT: &str = "surestep-checkpoint/1";
/// Holds room on the disk for one checkpoint.
const SPARE: &str = ".spare";
const GATE_LOG: &str = "gate.csv";
pub const GATE_VERDICT: &str = "gate.json";
const CHECKPOINT: &str = "checkpoint.json";
pub const RESULT: &str = "result.json";
const BETWEEN_CHECKPOINTS: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Checkpoint {
    format: String,
    pub fingerprint: String,
    pub settings: Settings,
    pub state: State,
}

/// A folder that this process alone writes to.
pub struct Folder {
    pub path: PathBuf,
    _lock: File,
}

impl Folder {
    /// Takes an empty or new folder, or to `resume` one with an unfinished run.
    pub fn open(path: &Path, resume: bool) -> Result<Self, Fault> {
        let place = Place::of(path.display());
        let failed =
            |error: std::io::Error| place.fault(format!("cannot be used for a run: {error}"), "choose another --out");
        let is_used = || {
            path.read_dir()
                .is_ok_and(|mut entries| entries.any(|entry| entry.is_ok_and(|entry| entry.file_name() != ".lock")))
        };
        if resume && !path.join(CHECKPOINT).exists() {
            return Err(place.fault("there is no checkpoint to resume", "leave out --resume, or check --out"));
        } else if path.join(RESULT).exists() {
            return Err(place.fault(
                "this run has finished, and is never overwritten",
                "choose another --out; result.json has its result",
            ));
        } else if !resume && is_used() {
            return Err(place.fault(
                "this folder is not empty, and a run is never overwritten",
                "choose another --out, or pass --resume",
            ));
        }
        let lock = std::fs::create_dir_all(path).and_then(|()| File::create(path.join(".lock"))).map_err(failed)?;
        lock.try_lock().map_err(|_| {
            place.fault("another process is training in this folder", "wait for it, or choose another --out")
        })?;
        Ok(Self { path: path.to_owned(), _lock: lock })
    }

    pub fn read_checkpoint(&self) -> Result<Checkpoint, Fault> {
        let path = self.path.join(CHECKPOINT);
        let unreadable = |cause: String| {
            Place::of(path.display())
                .fault(format!("this is not a checkpoint of the format {FORMAT}: {cause}"), "start a new run")
        };
        let checkpoint: Checkpoint = serde_json::from_str(&Reading::default().text(&path.as_path().into(), 4_096)?)
            .map_err(|error| unreadable(error.to_string()))?;
        if [FORMAT, FIRST_FORMAT].contains(&checkpoint.format.as_str()) {
            Ok(checkpoint)
        } else {
            Err(unreadable(format!("it is {}", checkpoint.format)))
        }
    }

    /// `fault`, from writing a file of the run, with advice that keeps the run.
    pub fn unwritable(&self, fault: Fault) -> Fault {
        let again = if self.path.join(CHECKPOINT).exists() { "with --resume" } else { "again" };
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

/// Keeps a run in its folder.
pub struct Recorder<'a> {
    folder: &'a Folder,
    checkpoint: Checkpoint,
    last_saved: Instant,
    /// The rows in `progress.csv`, once this process has written it.
    progress_rows: Option<usize>,
}

impl<'a> Recorder<'a> {
    pub fn new(folder: &'a Folder, fingerprint: String, settings: Settings, state: State) -> Self {
        Self {
            folder,
            checkpoint: Checkpoint { format: FORMAT.to_owned(), fingerprint, settings, state },
            last_saved: Instant::now(),
            progress_rows: None,
        }
    }

    fn remove(&self, name: &str) {
        std::fs::remove_file(self.folder.path.join(name)).ok();
    }

    /// Writes the checkpoint over the spare file, which takes no new room, and then gives it the checkpoint's name.
    fn write_into_spare(&self) -> std::io::Result<()> {
        let spare = self.folder.path.join(SPARE);
        let json = serde_json::to_vec(&self.checkpoint)?;
        let mut file = File::options().write(true).open(&spare)?;
        file.write_all(&json)?;
        file.set_len(json.len() as u64)?;
        file.sync_all()?;
        std::fs::rename(spare, self.folder.path.join(CHECKPOINT))
    }

    fn write_progress(&self) -> Result<(), Fault> {
        let (progress, costs) =
            (&self.checkpoint.state.progress, || self.checkpoint.settings.costs.iter().map(|cost| cost.name.as_str()));
        let signals = || ["return"].into_iter().chain(costs());
        let truths = signals()
            .map(|name| format!("true_{name}"))
            .filter(|_| progress.first().is_some_and(|first| first.truth.is_some()));
        let headers = ["update", "steps"]
            .into_iter()
            .chain(signals())
            .map(str::to_owned)
            .chain(truths)
            .chain(costs().map(|name| format!("aim_{name}")));
        let row = |(update, it): (usize, &Progress)| {
            let figures = [
                &[update as f64, it.steps as f64],
                &it.estimates[..],
                it.truth.as_deref().unwrap_or_default(),
                &it.aims,
                &[it.step_fraction, it.kl, it.is_recovery.into()],
            ];
            figures.concat().into_iter().map(Cell::from).collect()
        };
        let headers: Vec<String> = headers.chain(["step_fraction", "kl", "recovery"].map(str::to_owned)).collect();
        write_table(&self.folder.path.join("progress.csv"), &headers, progress.iter().enumerate().map(row))
            .map_err(|fault| self.folder.unwritable(fault))
    }
}

impl Drop for Recorder<'_> {
    fn drop(&mut self) {
        self.remove(SPARE);
    }
}

impl Sink for Recorder<'_> {
    fn checkpoint(&mut self, state: &State, durably: bool) -> Result<(), Fault> {
        if !durably && self.last_saved.elapsed() < BETWEEN_CHECKPOINTS {
            return Ok(());
        }
        // The spare room is for an attempt's outcome. If its beginning cannot be recorded, it does not begin.
        let begins_attempt = state.release_attempts > self.checkpoint.state.release_attempts;
        if state.acceptance.is_some() && self.checkpoint.state.acceptance.is_none() {
            // An earlier attempt's files must not pass for those of the accepted one.
            self.remove(GATE_VERDICT);
            self.remove(GATE_LOG);
        }
        self.checkpoint.state.clone_from(state);
        // The checkpoint comes last, so that no failure follows the record of an attempt that has yet to begin.
        if self.progress_rows != Some(state.progress.len()) {
            self.write_progress()?;
            self.progress_rows = Some(state.progress.len());
        }
        let written = self.folder.write_json(CHECKPOINT, &self.checkpoint, false);
        match written {
            Err(fault) if !begins_attempt => self.write_into_spare().map_err(|_| fault)?,
            written => written?,
        }
        // The new name must outlast a power cut too. Not every system can open a folder.
        File::open(&self.folder.path).and_then(|folder| folder.sync_all()).ok();
        self.last_saved = Instant::now();
        Ok(())
    }

    /// The outcome adds at most a copy of the policy and a few numbers to the state.
    fn reserve_room(&mut self, state: &State) -> Result<(), Fault> {
        self.checkpoint(state, true)?;
        self.remove(SPARE);
        let json = serde_json::to_vec(&self.checkpoint).unwrap_or_default();
        write_atomically(&self.folder.path.join(SPARE), |file| file.write_all(&json.repeat(3)))
            .map_err(|fault| self.folder.unwritable(fault))
    }

    /// Writes the log, and the verdict of the `gate` command on it.
    fn attempt(&mut self, episodes: &Episodes, shares: u64) -> Result<(), Fault> {
        let (settings, path) = (&self.checkpoint.settings, self.folder.path.join(GATE_LOG));
        let headers: Vec<&str> = ["episode", "reward"]
            .into_iter()
            .chain(settings.costs.iter().map(|cost| cost.name.as_str()))
            .chain(["terminated"])
            .collect();
        let rows = episodes.spans.iter().enumerate().flat_map(|(episode, (span, terminated))| {
            let row = move |step: usize| {
                [episode as f64]
                    .into_iter()
                    .chain(episodes.signals.iter().map(move |signal| signal[step]))
                    .chain([(*terminated && step + 1 == span.end).into()])
            };
            span.clone().map(move |step| row(step).map(Cell::from).collect())
        });
        write_table(&path, &headers, rows).map_err(|fault| self.folder.unwritable(fault))?;
        self.remove(GATE_VERDICT);

        let options = GateOptions::of_release(settings, shares);
        let gating = crate::gate(&[path], &options, &Watch::default()).map_err(|faults| faults.listed()[0].clone())?;
        let mut verdict = gating.json();
        verdict["arguments"] = repeating_arguments(&options).into();
        self.folder.write_json(GATE_VERDICT, &verdict, true)
    }
}

/// The arguments with which a user repeats the verdict of an attempt. Nothing here reads them.
fn repeating_arguments(options: &GateOptions) -> Vec<String> {
    let mut arguments = vec![
        "--on-policy".to_owned(),
        format!("--discount={}", exact_text(&options.discount)),
        format!("--candidates={}", options.candidates),
        format!("--confidence={}", exact_text(&options.confidence)),
    ];
    arguments.extend(options.horizon.map(|horizon| format!("--horizon={horizon}")));
    let by_cost = [
        ("limit", &options.limit),
        ("min-cost", &options.min_cost),
        ("max-cost", &options.max_cost),
        ("max-episode-cost", &options.max_episode_cost),
    ];
    for (option, values) in by_cost {
        let argument =
            |(cost, value): &ByCost| format!("--{option}={}={}", cost.as_deref().unwrap_or("cost"), exact_text(value));
        arguments.extend(values.iter().map(argument));
    }
    arguments
}
