//! The episodes that began last, with all that began at the same time as the earliest of them.
//!
//! The order within a tie is that of files and rows, which may be by region or by outcome. So a tie is never divided.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use serde::{Deserialize, Serialize};

use crate::Episode;

/// A finished episode. The earliest is the greatest, so a heap has it on top.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Held {
    pub began: u128,
    pub episode: Episode,
}

impl Ord for Held {
    fn cmp(&self, other: &Self) -> Ordering {
        other.began.cmp(&self.began)
    }
}

impl PartialOrd for Held {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Held {
    fn eq(&self, other: &Self) -> bool {
        self.began == other.began
    }
}

impl Eq for Held {}

/// The time at which an episode `began`, if it has one.
fn time(began: u128) -> Option<u64> {
    Some((began >> 64) as u64).filter(|&time| time != 0)
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Window {
    pub held: BinaryHeap<Held>,
    /// The others that have the time of the earliest one held.
    tied: Vec<Held>,
    /// The latest time of a tie that there was no room for.
    pub lost: Option<u64>,
}

impl Window {
    fn earliest_time(&self) -> Option<u64> {
        time(self.held.peek()?.began)
    }

    /// Offers an episode to a full window, which may swap it for another. `room` is for the ties of all windows.
    #[inline]
    pub fn offer(&mut self, episode: &mut Episode, mut began: u128, room: &mut usize) {
        if let Some(mut earliest) = self.held.peek_mut().filter(|earliest| earliest.began < began) {
            std::mem::swap(&mut earliest.began, &mut began);
            std::mem::swap(&mut earliest.episode, episode);
        }
        let Some(cut) = self.earliest_time() else { return };
        if self.tied.first().is_some_and(|tied| time(tied.began) != Some(cut)) {
            *room += std::mem::take(&mut self.tied).len();
        }
        match time(began) == Some(cut) {
            true if *room == 0 => self.lost = self.lost.max(Some(cut)),
            true => {
                self.tied.push(Held { began, episode: episode.clone() });
                *room -= 1;
            }
            false => {}
        }
    }

    /// Whether it has all of the tie at its beginning.
    pub fn is_whole(&self) -> bool {
        self.lost.is_none() || self.lost != self.earliest_time()
    }

    /// Its episodes, the earliest first.
    pub fn into_episodes(self) -> Vec<Held> {
        let mut episodes = self.held.into_vec();
        episodes.extend(self.tied);
        episodes.sort_unstable_by_key(|held| held.began);
        episodes
    }
}
