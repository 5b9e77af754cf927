//! The run folder: settings, progress, the checkpoint and the gate's logs.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use surestep_cpo::{Episodes, Progress, Settings, Sink, State};
use surestep_formats::{Cell, read_text, write_atomically, write_table};
use surestep_model::{Fault, Place};

use crate::{Answer, GateOptions};

const FORMAT: &str = "surestep-checkpoint/1";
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
        let checkpoint: Checkpoint =
            serde_json::from_str(&read_text(&path, 4_096)?).map_err(|error| unreadable(error.to_string()))?;
        if checkpoint.format == FORMAT {
            Ok(checkpoint)
        } else {
            Err(unreadable(format!("it is {}", checkpoint.format)))
        }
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
    }
}

/// Keeps a run in its folder.
pub struct Recorder<'a> {
    folder: &'a Folder,
    checkpoint: Checkpoint,
    last_saved: Instant,
}

impl<'a> Recorder<'a> {
    pub fn new(folder: &'a Folder, fingerprint: String, settings: Settings, state: State) -> Self {
        Self {
            folder,
            checkpoint: Checkpoint { format: FORMAT.to_owned(), fingerprint, settings, state },
            last_saved: Instant::now(),
        }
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
    }
}

impl Sink for Recorder<'_> {
    fn checkpoint(&mut self, state: &State, durably: bool) -> Result<(), Fault> {
        if !durably && self.last_saved.elapsed() < BETWEEN_CHECKPOINTS {
            return Ok(());
        }
        self.checkpoint.state.clone_from(state);
        self.folder.write_json(CHECKPOINT, &self.checkpoint, false)?;
        // The new name must outlast a power cut too. Not every system can open a folder.
        File::open(&self.folder.path).and_then(|folder| folder.sync_all()).ok();
        self.last_saved = Instant::now();
        self.write_progress()
    }

    /// Writes the log, and the verdict of the `gate` command on it.
    fn attempt(&mut self, episodes: &Episodes, shares: u64) -> Result<(), Fault> {
        let (settings, path) = (&self.checkpoint.settings, self.folder.path.join("gate.csv"));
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
        write_table(&path, &headers, rows)?;

        let mut arguments = vec![
            "--on-policy".to_owned(),
            format!("--discount={}", settings.discount),
            format!("--candidates={shares}"),
        ];
        let risk: surestep_numeric::Rational = crate::options::number(&settings.risk.to_string()).unwrap_or_default();
        arguments
            .push(format!("--confidence={}", surestep_numeric::exact_text(&(surestep_numeric::Rational::ONE - risk))));
        arguments.extend(settings.horizon.map(|horizon| format!("--horizon={horizon}")));
        for cost in &settings.costs {
            let values = [
                ("limit", Some(cost.limit)),
                ("min-cost", Some(cost.range[0])),
                ("max-cost", Some(cost.range[1])),
                ("max-episode-cost", cost.episode_cap),
            ];
            arguments.extend(
                values.into_iter().filter_map(|(option, value)| Some(format!("--{option}={}={}", cost.name, value?))),
            );
        }
        let options: GateOptions = crate::options::parse(&arguments)
            .map_err(|error| Place::of(path.display()).fault(error, "give the costs plain names"))?;
        let mut verdict =
            crate::gate(&[path], &options, &Default::default()).map_err(|faults| faults.listed()[0].clone())?.json();
        verdict["arguments"] = arguments.into();
        self.folder.write_json("gate.json", &verdict, true)
    }
}
