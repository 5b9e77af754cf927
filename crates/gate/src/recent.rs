//! One score of every episode, in the order in which they began, so that those at either end can be tested on their own.
//!
//! The episodes near an end are kept one by one. The others are in blocks that grow with their distance from the nearer
//! end, so memory grows with the logarithm of their number.

use crate::Weights;
use crate::histogram::Histogram;

/// So many episodes at each end stay out of the blocks.
const LOOSE_AT_EACH_END: usize = 2_048;
/// One rare cost that happens to come last is no change of conditions.
const SMALLEST_WINDOW: u64 = 10;
const SMALLEST_BLOCK: u64 = 256;
/// A block holds at most this share of the episodes between it and the nearer end, and each window is this much longer
/// than the last.
const RESOLUTION: u64 = 8;

/// An episode's score, and its weight unless it had no step.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Scored {
    pub began: u128,
    pub score: f64,
    pub weight: Option<f64>,
}

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
struct Block {
    began: u128,
    count: u64,
    scores: Histogram,
}

/// An end of the sequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    First,
    Last,
}

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Sequence {
    weights: Weights,
    loose: Vec<Scored>,
    blocks: Vec<Block>,
}

impl Sequence {
    pub fn new(weights: Weights) -> Self {
        Self { weights, loose: Vec::new(), blocks: Vec::new() }
    }

    #[inline]
    pub fn add(&mut self, episode: Scored) {
        self.loose.push(episode);
        if self.loose.len() == 4 * LOOSE_AT_EACH_END {
            self.pack();
        }
    }

    /// Moves the episodes that are near neither end into blocks.
    fn pack(&mut self) {
        self.loose.sort_by_key(|episode| episode.began);
        if self.loose.len() <= 2 * LOOSE_AT_EACH_END {
            return;
        }
        let middle = LOOSE_AT_EACH_END..self.loose.len() - LOOSE_AT_EACH_END;
        let mut at = 0;
        for episode in self.loose.drain(middle) {
            while self.blocks.get(at + 1).is_some_and(|next| next.began <= episode.began) {
                at += 1;
            }
            if at + 1 >= self.blocks.len() && self.blocks.last().is_none_or(|last| last.count >= SMALLEST_BLOCK) {
                at = self.blocks.len();
                self.blocks.push(Block { began: episode.began, ..Block::default() });
            }
            self.blocks[at].count += 1;
            self.blocks[at].scores.add_episode(self.weights, episode.score, episode.weight);
        }
        let total: u64 = self.blocks.iter().map(|block| block.count).sum();
        let mut so_far = self.blocks[0].count;
        self.blocks.dedup_by(|block, previous| {
            so_far += block.count;
            let joined = previous.count + block.count;
            let fits = RESOLUTION * joined <= (so_far - joined).min(total - so_far) + LOOSE_AT_EACH_END as u64;
            if fits {
                previous.count = joined;
                previous.scores.merge(&block.scores);
            }
            fits
        });
    }

    /// Hands `visit` the number and the scores of ever more episodes from one `end`.
    pub fn for_each_window(&self, end: End, mut visit: impl FnMut(u64, &Histogram)) {
        let mut packed = self.clone();
        packed.pack();
        let alone = |episode: &Scored| {
            let mut scores = Histogram::default();
            scores.add_episode(self.weights, episode.score, episode.weight);
            Block { began: episode.began, count: 1, scores }
        };
        let (first, last) = packed.loose.split_at(packed.loose.len().min(LOOSE_AT_EACH_END));
        let mut parts: Vec<Block> =
            first.iter().map(alone).chain(packed.blocks).chain(last.iter().map(alone)).collect();
        if end == End::Last {
            parts.reverse();
        }
        let mut window = Block::default();
        let mut next = SMALLEST_WINDOW;
        for part in parts {
            window.count += part.count;
            window.scores.merge(&part.scores);
            if window.count >= next || part.count > 1 {
                next = window.count + 1 + window.count / RESOLUTION;
                visit(window.count, &window.scores);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_hold_just_the_episodes_at_their_end_and_are_close_together() {
        let total = 300_000u64;
        let mut sequence = Sequence::new(Weights::OnPolicy);
        // Neighbours finish out of order. The score of an episode is its share of the way.
        for began in (0..total).map(|finished| finished ^ 7) {
            sequence.add(Scored { began: began.into(), score: began as f64 / total as f64, weight: Some(1.0) });
        }
        assert!(sequence.blocks.len() < 200);
        for end in [End::First, End::Last] {
            let mut previous = SMALLEST_WINDOW;
            sequence.for_each_window(end, |count, scores| {
                let mean = scores.atoms().iter().map(|atom| atom.count * atom.score).sum::<f64>() / count as f64;
                let from_first = (count - 1) as f64 / 2.0 / total as f64;
                let expected =
                    if end == End::First { from_first } else { (total - 1) as f64 / total as f64 - from_first };
                assert!((mean - expected).abs() < 1e-6, "{count}: {mean} is not {expected}");
                assert!(count <= previous + previous / 4 + 1);
                previous = count;
            });
            assert!(previous > total * 7 / 8);
        }
    }
}
