//! One score of every episode, in the order in which they began, so that those at either end can be tested on their own.
//!
//! The episodes near an end are kept one by one. The others are in blocks that grow with their distance from the nearer
//! end, so memory grows with the logarithm of their number.

use crate::Weights;
use crate::histogram::Histogram;

/// One rare cost that happens to come last is no change of conditions.
const SMALLEST_WINDOW: u64 = 10;
/// Each window is longer than the last by one in so many.
const WINDOW_RESOLUTION: u64 = 8;

#[derive(Clone, Copy)]
struct Sizes {
    /// So many episodes at each end stay out of the blocks.
    loose: usize,
    smallest_block: u64,
    /// A block holds at most one in so many of the episodes between it and the nearer end.
    resolution: u64,
}

const USUAL: Sizes = Sizes { loose: 2_048, smallest_block: 256, resolution: 8 };
const COMPACT: Sizes = Sizes { loose: 64, smallest_block: 32, resolution: 2 };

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
    #[serde(default)]
    is_compact: bool,
}

impl Sequence {
    pub fn new(weights: Weights) -> Self {
        Self { weights, loose: Vec::new(), blocks: Vec::new(), is_compact: false }
    }

    /// One of some tens of kilobytes, whose blocks are longer and have a rough grid.
    pub fn compact(weights: Weights) -> Self {
        Self { is_compact: true, ..Self::new(weights) }
    }

    fn sizes(&self) -> Sizes {
        if self.is_compact { COMPACT } else { USUAL }
    }

    fn block(&self, began: u128) -> Block {
        Block { began, count: 0, scores: if self.is_compact { Histogram::rough() } else { Histogram::default() } }
    }

    #[inline]
    pub fn add(&mut self, episode: Scored) {
        self.loose.push(episode);
        if self.loose.len() >= 4 * self.sizes().loose {
            self.pack();
        }
    }

    /// Takes out the loose episodes that are near neither end, in order.
    fn take_middle(&mut self) -> Vec<Scored> {
        let kept = self.sizes().loose;
        self.loose.sort_by_key(|episode| episode.began);
        if self.loose.len() <= 2 * kept {
            Vec::new()
        } else {
            self.loose.drain(kept..self.loose.len() - kept).collect()
        }
    }

    /// Moves the episodes that are near neither end into blocks.
    fn pack(&mut self) {
        let (middle, smallest) = (self.take_middle(), self.sizes().smallest_block);
        if middle.is_empty() {
            return;
        }
        let mut at = 0;
        for episode in middle {
            while self.blocks.get(at + 1).is_some_and(|next| next.began <= episode.began) {
                at += 1;
            }
            if at + 1 >= self.blocks.len() && self.blocks.last().is_none_or(|last| last.count >= smallest) {
                at = self.blocks.len();
                self.blocks.push(self.block(episode.began));
            }
            self.blocks[at].count += 1;
            self.blocks[at].scores.add_episode(self.weights, episode.score, episode.weight);
        }
        self.join_blocks();
    }

    fn join_blocks(&mut self) {
        let Sizes { loose, resolution, .. } = self.sizes();
        let total: u64 = self.blocks.iter().map(|block| block.count).sum();
        let mut so_far = self.blocks.first().map_or(0, |first| first.count);
        self.blocks.dedup_by(|block, previous| {
            so_far += block.count;
            let joined = previous.count + block.count;
            let fits = resolution * joined <= (so_far - joined).min(total - so_far) + loose as u64;
            if fits {
                previous.count = joined;
                previous.scores.merge(&block.scores);
            }
            fits
        });
    }

    /// Adds the episodes of another shard. Those at each end are as in one pass, and the blocks may begin elsewhere.
    pub fn merge(&mut self, other: Self) {
        if other.blocks.is_empty() {
            return other.loose.into_iter().for_each(|episode| self.add(episode));
        }
        self.loose.extend(other.loose);
        self.blocks.extend(other.blocks);
        self.blocks.sort_by_key(|block| block.began);
        let middle = self.take_middle();
        self.loose.shrink_to_fit();
        let blocks_before = |episode: &Scored| self.blocks.partition_point(|block| block.began <= episode.began);
        let gaps = middle.chunk_by(|episode, next| blocks_before(episode) == blocks_before(next));
        let as_block = |episodes: &[Scored]| {
            let mut block = Block { count: episodes.len() as u64, ..self.block(episodes[0].began) };
            episodes.iter().for_each(|episode| block.scores.add_episode(self.weights, episode.score, episode.weight));
            block
        };
        let added: Vec<Block> =
            gaps.flat_map(|gap| gap.chunks(self.sizes().smallest_block as usize)).map(as_block).collect();
        self.blocks.extend(added);
        self.blocks.sort_by_key(|block| block.began);
        self.join_blocks();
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
        let (first, last) = packed.loose.split_at(packed.loose.len().min(self.sizes().loose));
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
                next = window.count + 1 + window.count / WINDOW_RESOLUTION;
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
        let mut shards = vec![Sequence::new(Weights::OnPolicy); 3];
        let mut sequence = Sequence::new(Weights::OnPolicy);
        // Neighbours finish out of order. The score of an episode is its share of the way.
        for began in (0..total).map(|finished| finished ^ 7) {
            let episode = Scored { began: began.into(), score: began as f64 / total as f64, weight: Some(1.0) };
            sequence.add(episode);
            shards[(3 * began / total) as usize].add(episode);
        }
        let mut merged = Sequence::new(Weights::OnPolicy);
        shards.into_iter().for_each(|shard| merged.merge(shard));
        for (sequence, end) in [&sequence, &merged].into_iter().flat_map(|it| [(it, End::First), (it, End::Last)]) {
            assert!(sequence.blocks.len() < 200);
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
