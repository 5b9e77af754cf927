//! A gate for episodes that run side by side.
//!
//! Parallel simulators finish short episodes first. If short means cheap, a gate fed in finishing order accepts a policy
//! that breaks its limit. Here an episode counts only once all that started before it have ended.

use std::collections::VecDeque;

use crate::{Episode, Gate, GateError, Timeline};

/// Counts episodes in the order in which they started.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Ordered {
    timeline: Timeline,
    /// The step that showed a declaration to be false.
    breach: Option<GateError>,
    /// The number of the first episode in `queue`.
    first: u64,
    /// The episodes that are not counted yet, and whether each has ended.
    queue: VecDeque<(Episode, bool)>,
}

impl Ordered {
    /// Feeds `gate`.
    pub fn new(gate: Gate) -> Self {
        Self { timeline: Timeline::new(gate), breach: None, first: 0, queue: VecDeque::new() }
    }

    /// The gate, with every episode up to the first that is still running. It has no valid verdict once a step has
    /// left a declared range, so that step's error is returned from then on.
    pub fn timeline(&self) -> Result<&Timeline, GateError> {
        self.breach.clone().map_or(Ok(&self.timeline), Err)
    }

    /// The episodes that have ended, and wait for an earlier one.
    pub fn waiting(&self) -> usize {
        self.queue.iter().filter(|(_, has_ended)| *has_ended).count()
    }

    /// The numbers of the episodes that are still running.
    pub fn unfinished(&self) -> impl Iterator<Item = u64> {
        (self.first..).zip(&self.queue).filter(|(_, (_, has_ended))| !has_ended).map(|(number, _)| number)
    }

    /// Starts an episode, and returns its number.
    pub fn begin(&mut self) -> u64 {
        self.queue.push_back((self.timeline.gate().begin(), false));
        self.first + self.queue.len() as u64 - 1
    }

    fn running(&self, number: u64) -> Option<usize> {
        let at = usize::try_from(number.checked_sub(self.first)?).ok()?;
        self.queue.get(at).filter(|(_, has_ended)| !has_ended).map(|_| at)
    }

    /// Adds a step as [`Gate::step`] does. Returns whether that ended the episode, by termination or at the horizon.
    pub fn step(&mut self, number: u64, amounts: &[f64], ratio: f64, terminated: bool) -> Result<bool, GateError> {
        let ended = GateError::Specification(
            "the episode has terminated, reached the horizon or been cut off, and takes no more steps",
        );
        let at = self.running(number).ok_or(ended)?;
        let episode = &mut self.queue[at].0;
        let gate = self.timeline.gate();
        gate.step(episode, amounts, ratio, terminated).inspect_err(|error| self.breach = Some(error.clone()))?;
        let is_complete = episode.is_complete(gate.specification());
        if is_complete {
            self.end(number);
        }
        Ok(is_complete)
    }

    /// Ends an episode that is still running, which then counts as cut off.
    pub fn end(&mut self, number: u64) {
        if let Some(at) = self.running(number) {
            self.queue[at].1 = true;
        }
        while let Some((episode, true)) = self.queue.front_mut() {
            self.timeline.finish(episode, self.first.into());
            self.queue.pop_front();
            self.first += 1;
        }
    }
}
