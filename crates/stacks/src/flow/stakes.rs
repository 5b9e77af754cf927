//! The stakes, in blocks that are fixed beforehand. Those of a block depend on earlier rows alone.
//!
//! A rate λ aims at a total stake of λt on the first t rows, shared among the pairs as the policy visits them. No stake is
//! above ½ over the range of X, so no row takes half the wealth, as long as the box that gives this range holds.

use super::ByRate;
use crate::robust::{Backup, Bound};
use crate::signal::{End, Signal, Tally};
use crate::stacks::{Draw, Stacks};

/// The rates are ½, ¼, and so on.
pub const RATES: usize = 16;
const GREATEST_LOSS: f64 = 0.5;
const SMALLEST_BLOCK: usize = 200;
const FIRST_RANGE_AFTER: usize = 1_000;
/// With more listed states than this, the visits and the range are renewed less often.
const FEW_NODES: usize = 256;

pub struct Stakes<'a> {
    stacks: &'a Stacks<'a>,
    signal: &'a Signal<'a>,
    box_risk: f64,
    /// The draws before the current block, and that block's planned end.
    past: Tally,
    done: usize,
    end: usize,
    blocks: usize,
    /// By pair: the share of the policy's visits, the range of X, the stakes of this block, and those of all rows before.
    shares: Vec<f64>,
    ranges: Vec<f64>,
    current: Vec<ByRate>,
    staked: Vec<ByRate>,
    next_range_at: usize,
    last_box: Option<[Bound; 2]>,
}

impl<'a> Stakes<'a> {
    pub fn new(stacks: &'a Stacks<'a>, signal: &'a Signal<'a>, box_risk: f64) -> Self {
        let pairs = stacks.pairs.len();
        Self {
            stacks,
            signal,
            box_risk,
            past: Tally::empty(stacks),
            done: 0,
            end: 0,
            blocks: 0,
            shares: vec![0.0; pairs],
            ranges: vec![End::BOTH.map(|end| signal.greatest_value(end)).iter().sum::<f64>().max(f64::EPSILON); pairs],
            current: vec![[0.0; RATES]; pairs],
            staked: vec![[0.0; RATES]; pairs],
            next_range_at: FIRST_RANGE_AFTER,
            last_box: None,
        }
    }

    /// The stakes on each row of `pair` in the current block.
    #[inline]
    pub fn of(&self, pair: usize) -> &ByRate {
        &self.current[pair]
    }

    /// Plans the next block, and gives as much of it as the log has.
    pub fn next_block(&mut self) -> Option<&'a [Draw]> {
        let stacks = self.stacks;
        if self.end >= stacks.draws.len() {
            return None;
        }
        let rows_before = stacks.rows_by_pair(&self.past.counts);
        stacks.draws[self.done..self.end].iter().for_each(|&draw| self.past.add(draw, self.signal.amount(draw)));
        let rows = stacks.rows_by_pair(&self.past.counts);
        self.done = self.end;
        self.end += SMALLEST_BLOCK.max(self.end / 10);

        let is_small = stacks.listed_nodes <= FEW_NODES;
        if is_small || self.blocks.is_multiple_of(5) {
            let visits = stacks.occupancy(self.signal.discount, &self.past.counts);
            let total: f64 = visits.iter().sum();
            self.shares = visits.iter().map(|visits| visits / total).collect();
        }
        if !self.signal.is_capped && self.done >= self.next_range_at {
            self.next_range_at = if is_small { 3 * self.done / 2 } else { 4 * self.done };
            self.narrow_ranges();
        }
        self.blocks += 1;

        let growth = (self.end - self.done) as f64 / (self.done + 1) as f64;
        for pair in 0..stacks.pairs.len() {
            let expected_rows = (rows[pair] + 1.0) * growth;
            let mut aim = self.shares[pair] * self.end as f64;
            for (staked, stake) in self.staked[pair].iter_mut().zip(&mut self.current[pair]) {
                aim /= 2.0;
                *staked += (rows[pair] - rows_before[pair]) * *stake;
                *stake = ((aim - *staked) / (expected_rows + 1.0)).clamp(0.0, GREATEST_LOSS / self.ranges[pair]);
            }
        }
        Some(&stacks.draws[self.done..self.end.min(stacks.draws.len())])
    }

    /// Takes the range of X from the box of the rows so far, which is the box of the final fit at an earlier look.
    fn narrow_ranges(&mut self) {
        let backup = Backup::new(self.stacks, self.signal, &self.past, self.box_risk, 1);
        let guess = |end: End| self.last_box.as_ref().map(|bounds| &bounds[end as usize].values[..]);
        let bounds = End::BOTH.map(|end| backup.discounted(end, guess(end)));
        for (pair, range) in self.ranges.iter_mut().enumerate() {
            let width: f64 = bounds.iter().map(|bound| bound.ceilings.of(self.stacks, pair)).sum();
            *range = width.max(f64::EPSILON);
        }
        self.last_box = Some(bounds);
    }
}
