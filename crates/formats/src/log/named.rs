//! Sorts rows into episodes by name: grouped or interleaved, in or out of order, in one file or several.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;
use surestep_model::{Fault, FaultKind};

use super::feed::{Feed, Position, Row, Running};
use super::seen::Seen;
use super::{EpisodeIds, EpisodeSink, Policies, Step, Stretch, unsaved};
use crate::table::Key;

/// The most rows that may come before their step's turn, as all do in a log that is sorted newest first.
const MOST_WAITING_ROWS: usize = 50_000_000;

/// A row that came before its turn.
#[derive(PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
struct Early {
    number: u64,
    position: Position,
    date_rank: u64,
    /// Where its ratio, its amounts and then any policies are kept.
    offset: u32,
    terminated: bool,
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Open<E> {
    running: Running<E>,
    /// Its latest row, with that row's step number and time.
    position: Position,
    last_number: Option<u64>,
    last_time: Option<f64>,
    waiting: BinaryHeap<Reverse<Early>>,
    waiting_values: Vec<f64>,
}

#[derive(serde::Serialize, serde::Deserialize)]
pub struct NamedEpisodes<E> {
    /// The episode of the latest row stays out of the map, so that grouped rows need no look-up.
    name: Key<'static>,
    current: Option<Box<Open<E>>>,
    others: HashMap<Key<'static>, Box<Open<E>>>,
    #[serde(skip)]
    pub seen: Seen,
    /// The number of an episode's first step, once the log has shown it.
    pub first_step: Option<u64>,
    /// While that is not known: the rows since the first step 1.
    rows_since_step_one: usize,
    waiting_rows: usize,
}

impl<E> Default for NamedEpisodes<E> {
    fn default() -> Self {
        Self {
            name: Key::default(),
            current: None,
            others: HashMap::default(),
            seen: Seen::default(),
            first_step: None,
            rows_since_step_one: 0,
            waiting_rows: 0,
        }
    }
}

impl<E> NamedEpisodes<E> {
    /// The number of the step that `open` needs next, once that is known.
    fn due(&self, open: &Open<E>) -> Option<u64> {
        self.first_step.map(|first| first + open.running.steps)
    }

    /// After the end of a file: whether any episode is unfinished.
    pub fn has_open_episodes(&self) -> bool {
        !self.others.is_empty()
    }

    /// Adds a row of the episode `name`.
    #[inline(always)]
    pub fn add<S>(&mut self, feed: &mut Feed<'_, S>, name: &Key<'_>, row: Row<'_>) -> Result<(), Fault>
    where
        S: EpisodeSink<Episode = E>,
    {
        if row.number == Some(0) && *self.first_step.get_or_insert(0) == 1 {
            return Err(feed.place(row.position).fault(
                format!("episode {name:?} has a step 0, and earlier episodes start at step 1"),
                "restore their first steps, or sort the log by episode and step",
            ));
        }
        let mut open = match self.current.take() {
            Some(open) if self.name == *name => open,
            previous => self.switch(feed, previous, name, &row)?,
        };
        feed.keep_segment(&mut open.running, &row)?;
        let as_double = |number: Option<u64>| number.map(|number| number as f64);
        feed.order.step_numbers.compare(as_double(open.last_number), as_double(row.number));
        feed.order.step_times.compare(open.last_time, row.time);
        open.position = row.position;
        open.last_number = row.number;
        open.last_time = row.time;
        match row.number {
            Some(number) if Some(number) != self.due(&open) => {
                let offset = open.waiting_values.len() as u32;
                let early = Early {
                    number,
                    position: row.position,
                    date_rank: row.date_rank,
                    offset,
                    terminated: row.step.terminated,
                };
                open.waiting.push(Reverse(early));
                open.waiting_values.push(row.step.ratio);
                open.waiting_values.extend(row.step.amounts);
                row.step.policies.inspect(|policies| policies.store(&mut open.waiting_values));
                self.waiting_rows += 1;
            }
            _ => feed.step(&mut open.running, row.step, row.position, row.date_rank)?,
        }
        if !open.waiting.is_empty() {
            self.catch_up(feed, name, &mut open)?;
        }
        self.current = Some(open);
        // Read backwards, a step 0 follows its step 1 within one row for each open episode. If none does, steps count
        // from 1.
        if self.first_step.is_none() && (self.rows_since_step_one > 0 || row.number == Some(1)) {
            self.rows_since_step_one += 1;
            if self.rows_since_step_one > feed.options.open_episodes {
                self.settle_numbering(feed)?;
            }
        }
        if self.waiting_rows > MOST_WAITING_ROWS {
            return Err(feed
                .place(row.position)
                .fault(
                    "over 50 million rows have come before the steps that precede them",
                    "sort the log by episode and step",
                )
                .of_kind(FaultKind::TooLarge));
        }
        Ok(())
    }

    /// Adds the rows that follow the latest, in its episode and in their turn. Returns whether it could.
    #[inline]
    pub fn add_stretch<S: EpisodeSink<Episode = E>>(&mut self, feed: &mut Feed<'_, S>, stretch: &Stretch) -> bool {
        let first_step = self.first_step;
        let is_in_turn = |open: &Open<E>| {
            let due = first_step.map(|first| first + open.running.steps);
            open.waiting.is_empty() && open.last_number.is_none_or(|number| number.checked_add(1) == due)
        };
        let is_numbering_known = first_step.is_some() || self.rows_since_step_one == 0;
        let Some(open) = self.current.as_mut().filter(|open| is_numbering_known && is_in_turn(open)) else {
            return false;
        };
        if !feed.stretch(&mut open.running, stretch) {
            return false;
        }
        let count = stretch.ratios.len() as u64;
        open.position.0 += count;
        if let Some(number) = &mut open.last_number {
            *number += count;
            feed.order.step_numbers.rise(count);
        }
        true
    }

    /// Puts the `previous` episode aside, and finds or starts the episode `name`.
    fn switch<S: EpisodeSink<Episode = E>>(
        &mut self,
        feed: &mut Feed<'_, S>,
        previous: Option<Box<Open<E>>>,
        name: &Key<'_>,
        row: &Row<'_>,
    ) -> Result<Box<Open<E>>, Fault> {
        let spare = self.put_aside(feed, previous)?;
        self.name = name.to_static();
        if let Some(mut open) = (!self.others.is_empty()).then(|| self.others.remove(&self.name)).flatten() {
            if open.position.is_in_file_of(row.position) || feed.options.episode_ids == Some(EpisodeIds::Shared) {
                return Ok(open);
            }
            match row.number {
                None => {
                    let cause = format!(
                        "episode {name:?} was left unfinished in {}, and this may be the same episode or another",
                        feed.place(open.position).source
                    );
                    let help = "pass `--episode-ids shared` if episodes go on in later files, or `--episode-ids per-file` \
                                if they never do";
                    return Err(feed.place(row.position).fault(cause, help));
                }
                number if number == self.first_step && open.running.steps > 0 => self.close(feed, name, &mut open)?,
                Some(_) => return Ok(open),
            }
        }
        if !self.seen.insert(name, row.position.0).map_err(unsaved)? {
            return Err(came_back(feed, &format!("episode {name:?}"), row.position, None));
        }
        feed.order.episode_times.follow(row.time);
        feed.order.episode_numbers.follow(name.number().map(|number| number as f64));
        let mut open = spare.unwrap_or_else(|| {
            Box::new(Open {
                running: feed.begin(),
                position: row.position,
                last_number: None,
                last_time: None,
                waiting: BinaryHeap::new(),
                waiting_values: Vec::new(),
            })
        });
        open.last_number = None;
        open.last_time = None;
        Ok(open)
    }

    /// Counts a complete episode and returns its storage, or keeps an unfinished one for later rows.
    fn put_aside<S: EpisodeSink<Episode = E>>(
        &mut self,
        feed: &mut Feed<'_, S>,
        open: Option<Box<Open<E>>>,
    ) -> Result<Option<Box<Open<E>>>, Fault> {
        let Some(mut open) = open else { return Ok(None) };
        if feed.is_complete(&open.running) && open.waiting.is_empty() {
            feed.finish(&mut open.running);
            return Ok(Some(open));
        }
        self.others.insert(std::mem::take(&mut self.name), open);
        if self.others.len() > feed.options.open_episodes {
            self.settle_numbering(feed)?;
        }
        if self.others.len() > feed.options.open_episodes {
            // The quarter that has been silent longest counts as cut off. Should one of them come back, that is an error.
            let mut positions: Vec<Position> = self.others.values().map(|open| open.position).collect();
            let last_dropped = *positions.select_nth_unstable(self.others.len() / 4).1;
            self.close_set_aside(feed, |open, _| open.position <= last_dropped)?;
        }
        Ok(None)
    }

    /// Applies the waiting rows whose turn has come.
    #[inline]
    fn catch_up<S>(&mut self, feed: &Feed<'_, S>, name: &Key<'_>, open: &mut Open<E>) -> Result<(), Fault>
    where
        S: EpisodeSink<Episode = E>,
    {
        while let (Some(Reverse(early)), Some(due)) = (open.waiting.peek(), self.due(open)) {
            if early.number > due {
                break;
            }
            if early.number < due {
                return Err(feed.place(early.position).fault(
                    format!("step {} of episode {name:?} is repeated", early.number),
                    "keep one row for each step, and give each episode its own name",
                ));
            }
            let (values, rest) = open.waiting_values[early.offset as usize..].split_at(1 + feed.options.amounts.len());
            let policies = feed.options.policies.as_ref().map(|predicted| Policies::restore(rest, predicted.len()));
            let step = Step { ratio: values[0], amounts: &values[1..], terminated: early.terminated, policies };
            feed.step(&mut open.running, step, early.position, early.date_rank)?;
            open.waiting.pop();
            self.waiting_rows -= 1;
            if open.waiting.is_empty() {
                open.waiting = BinaryHeap::new();
                open.waiting_values = Vec::new();
            }
        }
        Ok(())
    }

    /// Takes steps to count from 1 if none was 0, and applies the rows that waited for that to be known.
    fn settle_numbering<S: EpisodeSink<Episode = E>>(&mut self, feed: &mut Feed<'_, S>) -> Result<(), Fault> {
        if self.first_step.is_some() || self.waiting_rows == 0 {
            return Ok(());
        }
        self.first_step = Some(1);
        let mut others = std::mem::take(&mut self.others);
        let mut current = self.current.take();
        let current_name = self.name.clone();
        let mut all: Vec<(&Key<'_>, &mut Box<Open<E>>)> = others.iter_mut().collect();
        all.extend(current.as_mut().map(|open| (&current_name, open)));
        all.sort_unstable_by_key(|(_, open)| open.position);
        all.into_iter().try_for_each(|(name, open)| self.catch_up(feed, name, open))?;
        self.others = others;
        self.current = current;
        self.close_set_aside(feed, |open, feed| feed.is_complete(&open.running))
    }

    fn close<S>(&self, feed: &mut Feed<'_, S>, name: &Key<'_>, open: &mut Open<E>) -> Result<(), Fault>
    where
        S: EpisodeSink<Episode = E>,
    {
        if let Some(Reverse(early)) = open.waiting.peek() {
            let due = self.due(open).unwrap_or_default();
            return Err(feed.place(early.position).fault(
                format!("episode {name:?} has step {}, and step {due} is skipped", early.number),
                "restore the missing rows; if they only come much later, sort the log by episode and step, or raise \
                 --open-episodes",
            ));
        }
        feed.finish(&mut open.running);
        Ok(())
    }

    /// Counts the episodes set aside for which `wanted` holds, in the order of their latest rows.
    fn close_set_aside<S: EpisodeSink<Episode = E>>(
        &mut self,
        feed: &mut Feed<'_, S>,
        wanted: impl Fn(&Open<E>, &Feed<'_, S>) -> bool,
    ) -> Result<(), Fault> {
        let mut closing: Vec<_> = self.others.extract_if(|_, open| wanted(open, feed)).collect();
        closing.sort_unstable_by_key(|(_, open)| open.position);
        closing.into_iter().try_for_each(|(name, mut open)| self.close(feed, &name, &mut open))
    }

    pub fn end_file<S: EpisodeSink<Episode = E>>(&mut self, feed: &mut Feed<'_, S>) -> Result<(), Fault> {
        self.settle_numbering(feed)?;
        let current = self.current.take();
        self.put_aside(feed, current)?;
        match feed.options.episode_ids {
            Some(EpisodeIds::PerFile) => {
                self.finish(feed)?;
                *self = Self::default();
            }
            // Each worker numbers its episodes afresh, but a name that comes back is a sign of overlapping logs.
            None => self.seen.restart_numbers(),
            Some(EpisodeIds::Shared) => {}
        }
        Ok(())
    }

    /// After the end of a file: counts the unfinished episodes as cut off, and looks for names that came back.
    pub fn finish<S: EpisodeSink<Episode = E>>(&mut self, feed: &mut Feed<'_, S>) -> Result<(), Fault> {
        self.close_set_aside(feed, |_, _| true)?;
        let repeat = std::mem::take(&mut self.seen).into_first_repeat().map_err(unsaved)?;
        let Some([again, first]) = repeat.map(|positions| positions.map(Position)) else { return Ok(()) };
        let place = feed.place(first);
        let episode = format!("the episode that starts at {}:{}", place.source, place.line.unwrap_or_default());
        Err(came_back(feed, &episode, again, Some(first)))
    }
}

/// The fault of an `episode` that was counted, at `first` if that is known, and has a row at `again`.
fn came_back<S: EpisodeSink>(feed: &Feed<'_, S>, episode: &str, again: Position, first: Option<Position>) -> Fault {
    let cause =
        format!("{episode} goes on after it terminated, reached the horizon, or was silent for too long to remember");
    let help = if first.is_some_and(|first| !first.is_in_file_of(again)) {
        "log each episode once, in logs that do not overlap; only if these are different episodes under one name, pass \
         `--episode-ids per-file`"
    } else {
        "give each episode one name and log it once, with the true --horizon; sort a widely interleaved log, or raise \
         --open-episodes"
    };
    feed.place(again).fault(cause, help)
}
