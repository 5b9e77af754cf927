//! Hands the steps of episodes to a sink, and knows where each row came from.

use surestep_model::{Fault, FaultKind, Place};

use super::order::Order;
use super::{EpisodeSink, LogOptions, Refusal, Step, Stretch};

const LINE_BITS: u32 = 34;
const MOST_FILES: usize = 1 << 20;

/// A row's place in the logs: its file's index, packed above its line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Position(pub u64);

impl Position {
    pub fn is_in_file_of(self, other: Self) -> bool {
        self.0 >> LINE_BITS == other.0 >> LINE_BITS
    }
}

/// One row of a log.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub step: Step<'a>,
    pub truncated: bool,
    /// The step's number, if the log has them.
    pub number: Option<u64>,
    pub time: Option<f64>,
    pub segment: &'a str,
    pub date_rank: u64,
    pub position: Position,
}

/// An episode in progress.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Running<E> {
    episode: E,
    pub steps: u64,
    pub terminated: bool,
    /// The row of its first step.
    pub began: Position,
    date_rank: u64,
    latest_date_rank: u64,
    /// Empty until its first row.
    segment: String,
}

pub struct Feed<'a, S> {
    pub sink: &'a mut S,
    pub options: &'a LogOptions,
    pub order: Order,
    pub files: Vec<Place>,
    /// The files before these, which other readers have.
    pub earlier_files: usize,
    /// Whether times must not fall within an episode of the current file.
    pub orders_steps_by_time: bool,
}

impl<'a, S: EpisodeSink> Feed<'a, S> {
    pub fn new(sink: &'a mut S, options: &'a LogOptions) -> Self {
        Self {
            sink,
            options,
            order: Order::default(),
            files: Vec::new(),
            earlier_files: 0,
            orders_steps_by_time: false,
        }
    }

    pub fn start_file(&mut self, file: Place) -> Result<(), Fault> {
        if self.earlier_files + self.files.len() >= MOST_FILES {
            let fault = file.fault(format!("there are over {MOST_FILES} logs"), "join them into larger files");
            return Err(fault.of_kind(FaultKind::TooLarge));
        }
        self.files.push(file);
        Ok(())
    }

    #[inline(always)]
    pub fn require_room(&self, place: impl FnOnce() -> Place) -> Result<(), Fault> {
        self.sink
            .require_room()
            .map_err(|Refusal { cause, help }| place().fault(cause, help).of_kind(FaultKind::TooLarge))
    }

    /// Requires that `row` is in the same segment as the other rows of its episode.
    #[inline(always)]
    pub fn keep_segment(&self, running: &mut Running<S::Episode>, row: &Row<'_>) -> Result<(), Fault> {
        if row.segment.is_empty() && running.segment.is_empty() {
            return Ok(());
        }
        if running.segment.is_empty() {
            running.segment.push_str(row.segment);
        } else if running.segment != row.segment {
            return Err(self.place(row.position).fault(
                format!("the episode moves from the segment {:?} to {:?}", running.segment, row.segment),
                "give --by a column that is settled before an episode starts, and give each episode its own name",
            ));
        }
        Ok(())
    }

    /// A line of the current file.
    #[inline]
    pub fn position(&self, line: u64) -> Position {
        Position(((self.earlier_files + self.files.len() - 1) as u64) << LINE_BITS | line)
    }

    pub fn place(&self, Position(position): Position) -> Place {
        self.files[(position >> LINE_BITS) as usize - self.earlier_files].at(position & ((1 << LINE_BITS) - 1))
    }

    pub fn begin(&self) -> Running<S::Episode> {
        Running {
            episode: self.sink.begin(),
            steps: 0,
            terminated: false,
            began: Position::default(),
            date_rank: 0,
            latest_date_rank: 0,
            segment: String::new(),
        }
    }

    /// Whether it terminated or reached the horizon.
    #[inline]
    pub fn is_complete(&self, running: &Running<S::Episode>) -> bool {
        running.terminated || self.options.horizon == Some(running.steps)
    }

    #[inline(always)]
    pub fn step(
        &self,
        running: &mut Running<S::Episode>,
        step: Step<'_>,
        position: Position,
        date_rank: u64,
    ) -> Result<(), Fault> {
        if running.terminated {
            return Err(self.place(position).fault(
                "the episode goes on after it terminated",
                "give each episode its own name, put its rows in the order of time, and mark only the last as terminated",
            ));
        }
        if self.is_complete(running) {
            return Err(self.place(position).fault(
                format!("the episode is longer than the horizon {}", running.steps),
                "raise --horizon to the most steps that an episode can have",
            ));
        }
        if self.orders_steps_by_time && running.steps > 0 && date_rank < running.latest_date_rank {
            return Err(self.place(position).fault(
                "the time is before that of the episode's previous row",
                "sort the log oldest first, or add a step column; only if the column is no time, name it with --ignore",
            ));
        }
        running.latest_date_rank = date_rank;
        self.sink
            .step(&mut running.episode, step)
            .map_err(|Refusal { cause, help }| self.place(position).fault(cause, help))?;
        if running.steps == 0 {
            running.began = position;
            running.date_rank = if self.order.orders_episodes() { date_rank } else { 0 };
        }
        running.steps += 1;
        running.terminated = step.terminated;
        Ok(())
    }

    /// Adds a `stretch` of a log without times to an episode that has begun, if there is room and the sink takes it.
    #[inline]
    pub fn stretch(&self, running: &mut Running<S::Episode>, stretch: &Stretch) -> bool {
        let steps = running.steps + stretch.ratios.len() as u64;
        let has_room = !running.terminated && self.options.horizon.is_none_or(|horizon| steps <= horizon);
        let is_taken = has_room && self.sink.stretch(&mut running.episode, stretch);
        if is_taken {
            running.steps = steps;
        }
        is_taken
    }

    /// Counts the episode if it has any step, and clears it for reuse.
    #[inline]
    pub fn finish(&mut self, running: &mut Running<S::Episode>) {
        if running.steps > 0 {
            let began = u128::from(running.date_rank) << 64 | u128::from(running.began.0);
            self.sink.finish(&mut running.episode, began, &running.segment);
        }
        running.segment.clear();
        running.steps = 0;
        running.terminated = false;
    }
}
