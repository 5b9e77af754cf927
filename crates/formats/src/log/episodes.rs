//! Sorts rows into episodes: grouped or interleaved, in or out of order, in one file or several.

use std::collections::BTreeMap;

use foldhash::HashMap;
use surestep_gate::{Episode, Gate, GateError, Weights};
use surestep_model::{Fault, Place};

use super::seen::Seen;
use super::{EpisodeIds, LogOptions, temporary_file_failed};

/// A position packs a file's index above a line.
const LINE_BITS: u32 = 34;
const MOST_FILES: usize = 1 << 13;

/// One row.
#[derive(Clone, Copy)]
pub struct Step<A> {
    pub amounts: A,
    pub ratio: f64,
    pub terminated: bool,
    pub line: u64,
}

struct Open {
    episode: Episode,
    /// The position of its latest row.
    position: u64,
    /// Rows that came before their turn, by step number. Their `line` is a position.
    waiting: BTreeMap<u64, Step<Vec<f64>>>,
}

pub struct Episodes<'a> {
    gate: Gate,
    observe: &'a mut dyn FnMut(&Gate),
    options: &'a LogOptions,
    files: Vec<Place>,
    /// The episode of the latest row stays out of the map, so that grouped rows need no look-up.
    name: String,
    current: Option<Box<Open>>,
    others: HashMap<Box<str>, Box<Open>>,
    seen: Seen,
    /// The number of an episode's first step, once the log has shown it.
    first_step: Option<u64>,
    waiting_rows: usize,
}

impl<'a> Episodes<'a> {
    pub fn new(gate: Gate, options: &'a LogOptions, observe: &'a mut dyn FnMut(&Gate)) -> Self {
        Self {
            gate,
            observe,
            options,
            files: Vec::new(),
            name: String::new(),
            current: None,
            others: HashMap::default(),
            seen: Seen::default(),
            first_step: None,
            waiting_rows: 0,
        }
    }

    pub fn gate(&self) -> &Gate {
        &self.gate
    }

    pub fn start_file(&mut self, file: Place) {
        self.files.push(file);
    }

    fn position(&self, line: u64) -> u64 {
        ((self.files.len().min(MOST_FILES) - 1) as u64) << LINE_BITS | line
    }

    fn place(&self, position: u64) -> Place {
        self.files[(position >> LINE_BITS) as usize].at(position & ((1 << LINE_BITS) - 1))
    }

    fn blank(&self) -> Box<Open> {
        Box::new(Open { episode: self.gate.begin(), position: 0, waiting: BTreeMap::new() })
    }

    /// Adds a row that is an episode by itself.
    #[inline]
    pub fn add_whole(&mut self, step: Step<&[f64]>) -> Result<(), Fault> {
        let mut open = self.current.take().unwrap_or_else(|| self.blank());
        self.apply(&mut open.episode, Step { line: self.position(step.line), ..step })?;
        self.close("", &mut open)?;
        self.current = Some(open);
        Ok(())
    }

    /// Adds a row of the episode `name`.
    #[inline]
    pub fn add(&mut self, name: &str, number: Option<u64>, step: Step<&[f64]>) -> Result<(), Fault> {
        let step = Step { line: self.position(step.line), ..step };
        let mut open = match self.current.take() {
            Some(open) if self.name == name => open,
            previous => self.switch(previous, name, number, step.line)?,
        };
        open.position = step.line;
        if number == Some(0) && self.first_step.is_none() {
            self.first_step = Some(0);
        }
        let due = self.first_step.map(|first| first + open.episode.steps());
        match number {
            Some(0) if self.first_step == Some(1) => {
                return Err(self.place(step.line).fault(
                    format!("episode {name:?} has a step 0, and earlier episodes start at step 1"),
                    "restore their first steps, or sort the log by episode and step",
                ));
            }
            Some(number) if Some(number) != due => {
                let kept = Step {
                    amounts: step.amounts.to_vec(),
                    ratio: step.ratio,
                    terminated: step.terminated,
                    line: step.line,
                };
                if due.is_some_and(|due| number < due) || open.waiting.insert(number, kept).is_some() {
                    return Err(self.place(step.line).fault(
                        format!("step {number} of episode {name:?} is repeated"),
                        "keep one row for each step, and give each episode its own name",
                    ));
                }
                self.waiting_rows += 1;
            }
            _ => {
                self.apply(&mut open.episode, step)?;
                self.catch_up(&mut open)?;
            }
        }
        self.current = Some(open);
        // If no step 0 has come in this many rows, steps count from 1.
        if self.waiting_rows > self.options.open_episodes / if self.first_step.is_none() { 4 } else { 1 } {
            self.settle_numbering()?;
            if self.waiting_rows > self.options.open_episodes {
                self.close_where(|open| !open.waiting.is_empty())?;
            }
        }
        Ok(())
    }

    /// Puts the `previous` episode aside, and finds or starts the episode `name`.
    fn switch(
        &mut self,
        previous: Option<Box<Open>>,
        name: &str,
        number: Option<u64>,
        position: u64,
    ) -> Result<Box<Open>, Fault> {
        let spare = self.put_aside(previous)?;
        name.clone_into(&mut self.name);
        if let Some(mut open) = (!self.others.is_empty()).then(|| self.others.remove(name)).flatten() {
            if open.position >> LINE_BITS == position >> LINE_BITS
                || self.options.episode_ids == Some(EpisodeIds::Shared)
            {
                return Ok(open);
            }
            match number {
                None => {
                    let cause = format!(
                        "episode {name:?} was left unfinished in {}, and this may be the same episode or another",
                        self.place(open.position).source
                    );
                    return Err(self
                        .place(position)
                        .fault(cause, "pass --episode-ids shared or --episode-ids per-file"));
                }
                Some(_) if number == self.first_step && open.episode.steps() > 0 => self.close(name, &mut open)?,
                Some(_) => return Ok(open),
            }
        }
        if !self.seen.insert(name, position).map_err(temporary_file_failed)? {
            return Err(self.came_back(&format!("episode {name:?}"), position));
        }
        Ok(spare.unwrap_or_else(|| self.blank()))
    }

    /// Counts a complete episode and returns its storage, or keeps an unfinished one for later rows.
    fn put_aside(&mut self, open: Option<Box<Open>>) -> Result<Option<Box<Open>>, Fault> {
        let Some(mut open) = open.filter(|open| open.episode.steps() > 0 || !open.waiting.is_empty()) else {
            return Ok(None);
        };
        if open.episode.is_complete(self.gate.specification()) && open.waiting.is_empty() {
            return self.close("", &mut open).map(|()| Some(open));
        }
        if self.others.len() >= self.options.open_episodes {
            // The quarter that has been silent longest counts as cut off. Should one of them come back, that is an error.
            let mut positions: Vec<u64> = self.others.values().map(|open| open.position).collect();
            let last_dropped = *positions.select_nth_unstable(self.others.len() / 4).1;
            self.close_where(|open| open.position <= last_dropped)?;
        }
        self.others.insert(self.name.as_str().into(), open);
        Ok(None)
    }

    /// Applies the waiting rows whose turn has come.
    #[inline]
    fn catch_up(&mut self, open: &mut Open) -> Result<(), Fault> {
        while let Some(entry) = open
            .waiting
            .first_entry()
            .filter(|entry| Some(*entry.key()) == self.first_step.map(|first| first + open.episode.steps()))
        {
            let Step { amounts, ratio, terminated, line } = entry.remove();
            self.waiting_rows -= 1;
            self.apply(&mut open.episode, Step { amounts: &amounts, ratio, terminated, line })?;
        }
        Ok(())
    }

    /// Takes steps to count from 1 if none was 0, and applies the rows that waited for that to be known.
    fn settle_numbering(&mut self) -> Result<(), Fault> {
        if self.first_step.is_some() || self.waiting_rows == 0 {
            return Ok(());
        }
        self.first_step = Some(1);
        let (mut others, mut current) = (std::mem::take(&mut self.others), self.current.take());
        let mut all: Vec<&mut Box<Open>> = others.values_mut().chain(&mut current).collect();
        all.sort_unstable_by_key(|open| open.position);
        all.into_iter().try_for_each(|open| self.catch_up(open))?;
        (self.others, self.current) = (others, current);
        self.close_set_aside(|open, gate| open.episode.is_complete(gate.specification()))
    }

    #[inline]
    fn apply(&self, episode: &mut Episode, step: Step<&[f64]>) -> Result<(), Fault> {
        self.gate
            .step(episode, step.amounts, step.ratio, step.terminated)
            .map_err(|error| self.refusal(&error, step.line))
    }

    fn close(&mut self, name: &str, open: &mut Open) -> Result<(), Fault> {
        if let Some((number, step)) = open.waiting.first_key_value() {
            let due = self.first_step.unwrap_or(0) + open.episode.steps();
            let cause = format!("episode {name:?} has step {number}, and step {due} is skipped");
            return Err(self.place(step.line).fault(
                cause,
                "restore the missing rows; if they only come much later, sort the log by episode and step",
            ));
        }
        self.gate.finish(&mut open.episode);
        (self.observe)(&self.gate);
        Ok(())
    }

    /// Counts the episodes set aside for which `wanted` holds, in the order of their latest rows.
    fn close_set_aside(&mut self, wanted: impl Fn(&Open, &Gate) -> bool) -> Result<(), Fault> {
        let mut closing: Vec<_> = self.others.extract_if(|_, open| wanted(open, &self.gate)).collect();
        closing.sort_unstable_by_key(|(_, open)| open.position);
        closing.into_iter().try_for_each(|(name, mut open)| self.close(&name, &mut open))
    }

    /// The same, for the current episode too.
    fn close_where(&mut self, wanted: impl Fn(&Open) -> bool) -> Result<(), Fault> {
        self.close_set_aside(|open, _| wanted(open))?;
        self.current.take_if(|open| wanted(open)).map_or(Ok(()), |mut open| self.close(&self.name.clone(), &mut open))
    }

    pub fn end_file(&mut self) -> Result<(), Fault> {
        self.settle_numbering()?;
        let current = self.current.take();
        self.put_aside(current)?;
        match self.options.episode_ids {
            Some(EpisodeIds::PerFile) => {
                self.close_where(|_| true)?;
                self.first_step = None;
                self.check_hashed_names()?;
            }
            // Each worker numbers its episodes afresh, but a name that comes back is a sign of overlapping logs.
            None => self.seen.restart_numbers(),
            Some(EpisodeIds::Shared) => {}
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Gate, Fault> {
        self.close_where(|_| true)?;
        self.check_hashed_names()?;
        Ok(self.gate)
    }

    fn check_hashed_names(&mut self) -> Result<(), Fault> {
        let Some([again, first]) = std::mem::take(&mut self.seen).into_first_repeat().map_err(temporary_file_failed)?
        else {
            return Ok(());
        };
        let first = self.place(first);
        Err(self.came_back(
            &format!("the episode that starts at {}:{}", first.source, first.line.unwrap_or_default()),
            again,
        ))
    }

    fn came_back(&self, episode: &str, position: u64) -> Fault {
        let cause = format!(
            "{episode} goes on after it terminated, reached the horizon, or was silent for too long to remember"
        );
        let mend = "give each episode one name and log it once; pass --episode-ids per-file if each file has names of its own; sort a widely interleaved log, or raise --open-episodes";
        self.place(position).fault(cause, mend)
    }

    #[cold]
    fn refusal(&self, error: &GateError, position: u64) -> Fault {
        let mend = match error {
            GateError::OutOfRange { name, .. } if name == "reward" => {
                "declare the true range with --min-reward and --max-reward"
            }
            GateError::OutOfRange { .. } => "declare the range that is really possible, with --min-cost and --max-cost",
            GateError::OverEpisodeCap { .. } => "raise --max-episode-cost, or leave it out",
            GateError::BadRatio(_) if matches!(self.gate.specification().weights, Weights::Capped(_)) => {
                "raise --max-weight, or leave it out"
            }
            GateError::PastHorizon(_) => "raise --horizon, or give each episode its own name",
            GateError::AfterTermination => "give each episode its own name, and mark only its last row as terminated",
            GateError::BadRatio(_) | GateError::Specification(_) => "check the row's probabilities",
        };
        self.place(position).fault(error, mend)
    }
}
