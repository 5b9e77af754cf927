//! The same question for each segment of the episodes, and for all of them or only the latest.
//!
//! To accept, every segment must be accepted. A wrong acceptance then needs that of one particular failing segment, so each
//! gets all of δ. Any segment may reject, and more may appear at a later look. While there are K, each rejects at
//! δ/(K(K + 1)). The k-th to appear is only ever tested with K ≥ k, and Σ 1/(k(k + 1)) = 1, so Ville's inequality bounds
//! the chance of any wrong rejection at any look by δ.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::latest::{Held, Window};
use crate::{Episode, Gate, GateError, Timeline, Verdict};

/// The most segments.
pub const MOST_SEGMENTS: usize = 10_000;
/// The most episodes that are held as the latest, over all segments. As many again may tie with them.
pub const MOST_HELD_EPISODES: usize = 1_000_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Segment {
    All(Box<Timeline>),
    Latest(Window),
}

/// The limit that was passed, after which episodes were lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Overflow {
    /// [`MOST_SEGMENTS`].
    Segments,
    /// [`MOST_HELD_EPISODES`].
    HeldEpisodes,
    /// The same, for those that began at the same time as the earliest of the latest.
    TiedEpisodes,
}

/// A timeline for each segment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Segments {
    blank: Gate,
    is_divided: bool,
    last: Option<usize>,
    segments: HashMap<String, Segment>,
    held: usize,
    room_for_ties: usize,
    overflow: Option<Overflow>,
}

impl Segments {
    /// Puts the question of a `blank` gate about the `last` episodes of each segment, or about all. Unless it
    /// `is_divided`, every episode must name the same segment.
    pub fn new(blank: Gate, is_divided: bool, last: Option<usize>) -> Self {
        Self {
            blank,
            is_divided,
            last,
            segments: HashMap::default(),
            held: 0,
            room_for_ties: MOST_HELD_EPISODES,
            overflow: None,
        }
    }

    /// A gate with the question and no episodes, which begins episodes and takes their steps.
    #[inline]
    pub fn gate(&self) -> &Gate {
        &self.blank
    }

    /// The limit that was passed, if any was. There is no verdict then.
    #[inline]
    pub fn overflow(&self) -> Option<Overflow> {
        self.overflow
    }

    fn timeline(&self) -> Timeline {
        if self.is_divided { Timeline::compact(self.blank.clone()) } else { Timeline::new(self.blank.clone()) }
    }

    fn admit(&mut self, name: &str, segment: Segment) {
        if self.segments.len() < MOST_SEGMENTS {
            self.segments.insert(name.to_owned(), segment);
        } else {
            self.overflow = Some(Overflow::Segments);
        }
    }

    /// Counts an episode of the segment `name`, as [`Timeline::finish`] does. The upper 64 bits of `began` are its
    /// time, or 0 if it has none. Episodes with one time are among the latest together or not at all.
    #[inline]
    pub fn finish(&mut self, episode: &mut Episode, began: u128, name: &str) {
        let segment = if self.is_divided { self.segments.get_mut(name) } else { self.segments.values_mut().next() };
        match segment {
            Some(Segment::All(timeline)) => return timeline.finish(episode, began),
            Some(Segment::Latest(window)) if Some(window.held.len()) == self.last => {
                window.offer(episode, began, &mut self.room_for_ties);
            }
            Some(Segment::Latest(window)) if self.held < MOST_HELD_EPISODES => {
                window.held.push(Held { began, episode: episode.clone() });
                self.held += 1;
            }
            Some(Segment::Latest(_)) => self.overflow = Some(Overflow::HeldEpisodes),
            None if self.overflow.is_some() => {}
            None => {
                let segment = match self.last {
                    Some(_) => Segment::Latest(Window::default()),
                    None => Segment::All(Box::new(self.timeline())),
                };
                self.admit(name, segment);
                return self.finish(episode, began, name);
            }
        }
        episode.reset();
    }

    /// Adds the episodes of another shard with the same question.
    pub fn merge(&mut self, other: Self) -> Result<(), GateError> {
        if (&self.blank.specification, self.is_divided, self.last)
            != (&other.blank.specification, other.is_divided, other.last)
        {
            return Err(GateError::Specification("the gates to merge were asked different questions"));
        }
        self.overflow = self.overflow.or(other.overflow);
        for (name, segment) in other.segments {
            match (segment, self.segments.get_mut(&name)) {
                (Segment::All(timeline), Some(Segment::All(own))) => own.merge(*timeline)?,
                (Segment::Latest(window), _) => {
                    let lost = window.lost;
                    for mut held in window.into_episodes() {
                        self.finish(&mut held.episode, held.began, &name);
                    }
                    if let Some(Segment::Latest(own)) = self.segments.get_mut(&name) {
                        own.lost = own.lost.max(lost);
                    }
                }
                (segment, _) => self.admit(&name, segment),
            }
        }
        Ok(())
    }

    /// Each segment's timeline, by name, with its share of the risk of rejecting.
    pub fn into_timelines(mut self) -> Result<Vec<(String, Timeline)>, Overflow> {
        self.overflow.map_or(Ok(()), Err)?;
        if self.segments.values().any(|segment| matches!(segment, Segment::Latest(window) if !window.is_whole())) {
            return Err(Overflow::TiedEpisodes);
        }
        let mut segments: Vec<(String, Segment)> = std::mem::take(&mut self.segments).into_iter().collect();
        segments.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
        let count = segments.len() as f64;
        let share = if self.is_divided { 1.0 / (count * (count + 1.0)) } else { 1.0 };
        let settle = |(name, segment)| {
            let mut timeline = match segment {
                Segment::All(timeline) => *timeline,
                Segment::Latest(window) => {
                    let mut timeline = self.timeline();
                    for mut held in window.into_episodes() {
                        timeline.finish(&mut held.episode, held.began);
                    }
                    timeline
                }
            };
            timeline.share_alarms(share);
            (name, timeline)
        };
        Ok(segments.into_iter().map(settle).collect())
    }
}

impl Verdict {
    /// The verdict on all segments or requirements, given that on each. With none it is undecided.
    pub fn of_all(verdicts: impl IntoIterator<Item = Self>) -> Self {
        let both = |one, other| match (one, other) {
            (Self::Reject, _) | (_, Self::Reject) => Self::Reject,
            (Self::Accept, Self::Accept) => Self::Accept,
            _ => Self::Undecided,
        };
        verdicts.into_iter().reduce(both).unwrap_or(Self::Undecided)
    }
}
