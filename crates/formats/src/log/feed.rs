//! Hands the steps of episodes to a sink, and knows where each row came from.

use surestep_model::{Fault, Place};

use super::order::Order;
use super::{EpisodeSink, LogOptions, Refusal, Step};

const LINE_BITS: u32 = 34;
const MOST_FILES: usize = 1 << 13;

/// A row's place in the logs: its file's index, packed above its line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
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
    pub date_rank: u64,
    pub position: Position,
}

/// An episode in progress.
pub struct Running<E> {
    episode: E,
    pub steps: u64,
    pub terminated: bool,
    /// The row of its first step.
    pub began: Position,
    date_rank: u64,
}

pub struct Feed<'a, S> {
    sink: &'a mut S,
    pub options: &'a LogOptions,
    pub order: Order,
    files: Vec<Place>,
}

impl<'a, S: EpisodeSink> Feed<'a, S> {
    pub fn new(sink: &'a mut S, options: &'a LogOptions) -> Self {
        Self { sink, options, order: Order::default(), files: Vec::new() }
    }

    pub fn start_file(&mut self, file: Place) {
        self.files.push(file);
    }

    /// A line of the current file.
    pub fn position(&self, line: u64) -> Position {
        Position(((self.files.len().min(MOST_FILES) - 1) as u64) << LINE_BITS | line)
    }

    pub fn place(&self, Position(position): Position) -> Place {
        self.files[(position >> LINE_BITS) as usize].at(position & ((1 << LINE_BITS) - 1))
    }

    pub fn begin(&self) -> Running<S::Episode> {
        Running { episode: self.sink.begin(), steps: 0, terminated: false, began: Position::default(), date_rank: 0 }
    }

    /// Whether it terminated or reached the horizon.
    pub fn is_complete(&self, running: &Running<S::Episode>) -> bool {
        running.terminated || self.options.horizon == Some(running.steps)
    }

    #[inline]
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
        self.sink
            .step(&mut running.episode, step)
            .map_err(|Refusal { cause, help }| self.place(position).fault(cause, help))?;
        if running.steps == 0 {
            running.began = position;
            running.date_rank = date_rank;
        }
        running.steps += 1;
        running.terminated = step.terminated;
        Ok(())
    }

    /// Counts the episode if it has any step, and clears it for reuse.
    #[inline]
    pub fn finish(&mut self, running: &mut Running<S::Episode>) {
        if running.steps > 0 {
            self.sink.finish(&mut running.episode, u128::from(running.date_rank) << 64 | u128::from(running.began.0));
        }
        running.steps = 0;
        running.terminated = false;
    }
}
