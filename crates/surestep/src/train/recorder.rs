//! Keeps a run in its folder as it goes: progress, the last iterate, the checkpoint and the gate's logs.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::time::{Duration, Instant, SystemTime};

use surestep_cpo::{Episodes, Progress, Sink, State};
use surestep_formats::{Cell, write_atomically, write_table};
use surestep_model::{Fault, Watch};
use surestep_numeric::exact_text;

use super::Subject;
use super::events::{EVENTS, Events};
use super::folder::{CHECKPOINT, Checkpoint, Folder, GATE_LOG, GATE_VERDICT};
use super::policy_files::write_last;
use super::progress::{OnProgress, row};
use crate::options::ByCost;
use crate::{Answer, GateOptions};

/// Holds room on the disk for one checkpoint.
const SPARE: &str = ".spare";
const BETWEEN_CHECKPOINTS: Duration = Duration::from_secs(2);

/// When an update ended, and how fast it went. The checkpoint has neither, so that a seed always gives the same one.
struct Pace {
    time: SystemTime,
    steps_per_second: Option<f64>,
}

pub struct Recorder<'a> {
    folder: &'a Folder,
    subject: &'a Subject<'a>,
    checkpoint: Checkpoint,
    on_progress: Option<OnProgress<'a>>,
    last_saved: Instant,
    /// The rows in `progress.csv`, once this process has written it.
    progress_rows: Option<usize>,
    events: Option<Events>,
    /// Those of the updates that are not among the events yet, by their number.
    paces: BTreeMap<usize, Pace>,
    /// When the latest update ended, and the steps until then.
    last_update: (Instant, u64),
}

impl<'a> Recorder<'a> {
    pub fn new(
        folder: &'a Folder,
        subject: &'a Subject<'a>,
        checkpoint: Checkpoint,
        on_progress: Option<OnProgress<'a>>,
    ) -> Self {
        Self {
            folder,
            subject,
            last_update: (Instant::now(), checkpoint.state.steps),
            checkpoint,
            on_progress,
            last_saved: Instant::now(),
            progress_rows: None,
            events: None,
            paces: BTreeMap::new(),
        }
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
        let Checkpoint { settings, state, .. } = &self.checkpoint;
        let rows = || state.progress.iter().enumerate().map(|(update, progress)| row(settings, update, progress));
        let first = rows().next().unwrap_or_else(|| row(settings, 0, &Progress::default()));
        let headers: Vec<String> = first.into_iter().map(|entry| entry.header).collect();
        let cells = rows().map(|row| row.into_iter().map(|entry| Cell::Number(entry.value)).collect());
        write_table(&self.folder.path.join("progress.csv"), &headers, cells)
    }

    /// Adds the iterates of the checkpoint that the events lack.
    fn write_events(&mut self) -> std::io::Result<()> {
        let Checkpoint { settings, state, .. } = &self.checkpoint;
        let open = || Events::open(&self.folder.path.join(EVENTS), state.progress.len());
        let mut events = self.events.take().map_or_else(open, Ok)?;
        for (update, progress) in state.progress.iter().enumerate().skip(events.count) {
            let pace = self.paces.remove(&update).unwrap_or(Pace { time: SystemTime::now(), steps_per_second: None });
            let figures = row(settings, update, progress).into_iter().filter_map(|it| Some((it.tag, it.value?)));
            let speed = pace.steps_per_second.map(|speed| ("update/steps_per_second".to_owned(), speed));
            let step = if settings.check.needs_model() { update as u64 } else { progress.steps };
            events.add(pace.time, step, figures.chain(speed))?;
        }
        self.events = Some(events);
        Ok(())
    }
}

impl Drop for Recorder<'_> {
    fn drop(&mut self) {
        self.folder.remove(SPARE);
    }
}

impl Sink for Recorder<'_> {
    fn updated(&mut self, state: &State) {
        let settings = &self.checkpoint.settings;
        let update = state.progress.len() - 1;
        let (then, steps_then) = self.last_update;
        let seconds = then.elapsed().as_secs_f64().max(f64::MIN_POSITIVE);
        let steps_per_second = (!settings.check.needs_model()).then(|| (state.steps - steps_then) as f64 / seconds);
        self.paces.insert(update, Pace { time: SystemTime::now(), steps_per_second });
        if let Some(on_progress) = self.on_progress {
            let entries = row(settings, update, &state.progress[update]).into_iter();
            let speed = steps_per_second.map(|speed| ("steps_per_second".to_owned(), speed));
            on_progress(
                settings.seed,
                &Vec::from_iter(entries.filter_map(|it| Some((it.header, it.value?))).chain(speed)),
            );
        }
        self.last_update = (Instant::now(), state.steps);
    }

    fn checkpoint(&mut self, state: &State, durably: bool) -> Result<(), Fault> {
        if !durably && self.last_saved.elapsed() < BETWEEN_CHECKPOINTS {
            return Ok(());
        }
        // The spare room is for an attempt's outcome. If its beginning cannot be recorded, it does not begin.
        let begins_attempt = state.release_attempts > self.checkpoint.state.release_attempts;
        if state.acceptance.is_some() && self.checkpoint.state.acceptance.is_none() {
            // An earlier attempt's files must not pass for those of the accepted one.
            self.folder.remove(GATE_VERDICT);
            self.folder.remove(GATE_LOG);
        }
        self.checkpoint.state.clone_from(state);
        // The checkpoint comes last, so that no failure follows the record of an attempt that has yet to begin.
        if self.progress_rows != Some(state.progress.len()) {
            let written =
                self.write_progress().and_then(|()| write_last(&state.actor, self.subject, &self.folder.path));
            written.map_err(|fault| self.folder.unwritable(fault))?;
            self.progress_rows = Some(state.progress.len());
        }
        let written = self.folder.write_json(CHECKPOINT, &self.checkpoint, false);
        match written {
            Err(fault) if !begins_attempt => self.write_into_spare().map_err(|_| fault)?,
            written => written?,
        }
        // The new name must outlast a power cut too. Not every system can open a folder.
        File::open(&self.folder.path).and_then(|folder| folder.sync_all()).ok();
        // No failure may follow the checkpoint. Events that could not be written are added after the next.
        self.write_events().ok();
        self.last_saved = Instant::now();
        Ok(())
    }

    /// The outcome adds at most a copy of the policy and a few numbers to the state.
    fn reserve_room(&mut self, state: &State) -> Result<(), Fault> {
        self.checkpoint(state, true)?;
        self.folder.remove(SPARE);
        let json = serde_json::to_vec(&self.checkpoint).unwrap_or_default();
        write_atomically(&self.folder.path.join(SPARE), |file| file.write_all(&json.repeat(3)))
            .map_err(|fault| self.folder.unwritable(fault))
    }

    /// Writes the log, and the verdict of the `gate` command on it.
    fn attempt(&mut self, episodes: &Episodes, shares: u64) -> Result<(), Fault> {
        let (settings, path) = (&self.checkpoint.settings, self.folder.path.join(GATE_LOG));
        // A cost with several limits has one column.
        let is_first = |at: &usize| settings.costs[..*at].iter().all(|cost| cost.name != settings.costs[*at].name);
        let costs: Vec<usize> = (0..settings.costs.len()).filter(is_first).collect();
        let names = costs.iter().map(|&cost| settings.costs[cost].name.as_str());
        let headers: Vec<&str> = ["episode", "reward"].into_iter().chain(names).chain(["terminated"]).collect();
        let signals: &Vec<usize> = &[0].into_iter().chain(costs.iter().map(|cost| cost + 1)).collect();
        let rows = episodes.spans.iter().enumerate().flat_map(|(episode, (span, terminated))| {
            let row = move |step: usize| {
                [episode as f64]
                    .into_iter()
                    .chain(signals.iter().map(move |&signal| episodes.signals[signal][step]))
                    .chain([(*terminated && step + 1 == span.end).into()])
            };
            span.clone().map(move |step| row(step).map(Cell::from).collect())
        });
        write_table(&path, &headers, rows).map_err(|fault| self.folder.unwritable(fault))?;
        self.folder.remove(GATE_VERDICT);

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
    for ((cost, threshold), limit) in &options.chance {
        let name = cost.as_deref().unwrap_or("cost");
        arguments.push(format!("--chance={name}={}:{}", exact_text(threshold), exact_text(limit)));
    }
    arguments
}
