//! Looks for plain signs that a pair's rows are not independent draws from one law.
//!
//! If the state is Markov and the dynamics are fixed, a pair's outcome depends on nothing that came before it. For each
//! [`Factor`], each pair gives a table of that factor against the outcome, and Pearson's test of independence applies to it
//! however the logger adapts (Anderson and Goodman, 1957, "Statistical inference about Markov chains"). The test is
//! approximate, which cannot make a verdict wrong: an objection only ever withholds one. An outcome that
//! is rare in each pair is lost in those tables, so `pooled` also sums it over the pairs.

mod pooled;
mod tables;

use foldhash::HashMap;
use rayon::prelude::*;

use crate::{Start, StateLog};
use tables::{Classes, Statistic, deviate, independence};

/// A normal deviate passes this with a chance of 3 in a million.
const PLAIN_DEVIATE: f64 = 4.5;
const PERIODS: usize = 8;

/// What an outcome must not depend on, given its state and action.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Factor {
    /// The state before.
    PreviousState,
    /// The action before.
    PreviousAction,
    /// Whether the costs and the reward of the step before were high for its state and action.
    PreviousAmounts,
    /// How far the episode has come, as when a time limit is logged as a termination.
    Step,
    /// The part of the log that it is in.
    Period,
    /// How near it is to the end of the log.
    Recency,
}

impl Factor {
    const ALL: [Self; 6] =
        [Self::PreviousState, Self::PreviousAction, Self::PreviousAmounts, Self::Step, Self::Period, Self::Recency];

    /// Whether it shows that the dynamics change or the rows are out of order, and not that the state leaves something out.
    pub fn is_drift(self) -> bool {
        matches!(self, Self::Period | Self::Recency)
    }
}

/// A dependence that the log plainly shows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Objection {
    /// What outcomes depend on.
    pub factor: Factor,
    /// The state and the action where it is plainest, or none for the first states of episodes.
    pub pair: Option<(u32, u32)>,
    /// How many standard deviations it lies beyond chance.
    pub deviate: f64,
}

/// A state and an action, or none for the first states, with their rows.
type Stack = (Option<(u32, u32)>, Vec<u32>);

/// What the tests need to know of each row.
struct History<'a> {
    log: &'a StateLog,
    /// A bit for each amount, set where it is above the mean of its pair.
    highs: Vec<u8>,
    steps: Vec<u32>,
    last_step: u32,
}

impl<'a> History<'a> {
    fn new(log: &'a StateLog, stacks: &[Stack]) -> Self {
        let mut highs = vec![0; log.rows.len()];
        for ((_, amounts), bit) in log.amounts.iter().zip((0..u8::BITS).cycle()) {
            for (_, rows) in stacks {
                let mean = rows.iter().map(|&row| amounts[row as usize]).sum::<f64>() / rows.len() as f64;
                rows.iter().for_each(|&row| highs[row as usize] ^= u8::from(amounts[row as usize] > mean) << bit);
            }
        }
        let mut steps = Vec::with_capacity(log.rows.len());
        for (index, row) in log.rows.iter().enumerate() {
            steps.push(if log.begins(index) { 0 } else { steps[row.previous as usize] + 1 });
        }
        Self { log, highs, last_step: steps.iter().copied().max().unwrap_or(0), steps }
    }

    fn context(&self, factor: Factor, row: usize) -> u64 {
        let rows = &self.log.rows;
        let previous = rows[row].previous as usize;
        match factor {
            Factor::Period => (row * PERIODS / rows.len()) as u64,
            Factor::Recency => (rows.len() - row).ilog2().into(),
            Factor::Step if self.steps[row] == self.last_step => 64,
            Factor::Step => (u64::from(self.steps[row]) + 1).pow(2).ilog2().into(),
            _ if previous == row => u64::MAX,
            Factor::PreviousState => rows[previous].state.into(),
            Factor::PreviousAction => rows[previous].action.into(),
            Factor::PreviousAmounts => self.highs[previous].into(),
        }
    }

    /// The test of each factor on the `rows` of a pair, or on the first states.
    fn statistics(&self, is_start: bool, rows: &[u32]) -> [Option<Statistic>; Factor::ALL.len()] {
        let rows = || rows.iter().map(|&row| row as usize);
        let outcome = |row: usize| match is_start {
            true => self.log.rows[row].state.into(),
            false => u64::from(self.log.rows[row].next) << u8::BITS | u64::from(self.highs[row]),
        };
        let outcomes: Classes = rows().map(outcome).collect();
        Factor::ALL.map(|factor| independence(&rows().map(|row| self.context(factor, row)).collect(), &outcomes))
    }
}

/// The greatest of so many deviates is as surprising as one whose square is less by twice the logarithm of their `count`.
fn among(greatest: f64, count: usize) -> f64 {
    (greatest.max(0.0).powi(2) - 2.0 * (count as f64).ln()).max(0.0).sqrt()
}

/// The dependences that `log` plainly shows, the plainest first. Its first states count if they are the `start`.
pub fn objections(log: &StateLog, start: &Start) -> Vec<Objection> {
    let mut by_pair: HashMap<Option<(u32, u32)>, Vec<u32>> = HashMap::default();
    log.rows
        .iter()
        .zip(0..)
        .for_each(|(row, index)| by_pair.entry(Some((row.state, row.action))).or_default().push(index));
    let mut stacks: Vec<_> = by_pair.into_iter().collect();
    stacks.sort_unstable_by_key(|(pair, _)| *pair);
    let history = History::new(log, &stacks);
    let pooled = Factor::ALL.par_iter().filter_map(|&factor| pooled::objection(&history, &stacks, factor));
    let mut objections: Vec<Objection> = pooled.collect();
    if *start == Start::Logged {
        stacks.push((None, log.first_rows().map(|row| row as u32).collect()));
    }
    let statistics: Vec<_> = stacks.par_iter().map(|(pair, rows)| history.statistics(pair.is_none(), rows)).collect();

    let objection = |(index, factor): (usize, Factor)| {
        let tables = || stacks.iter().zip(&statistics).filter_map(|((pair, _), tests)| Some((*pair, tests[index]?)));
        let alone = tables().map(|(pair, it)| (pair, deviate(it.pearson.min(it.deviance), it.freedom)));
        let (pair, plainest) = alone.max_by(|one, other| one.1.total_cmp(&other.1))?;
        let together = deviate(tables().map(|(_, it)| it.pearson).sum(), tables().map(|(_, it)| it.freedom).sum());
        Some(Objection { factor, pair, deviate: together.max(among(plainest, tables().count())) })
    };
    objections.extend(Factor::ALL.into_iter().enumerate().filter_map(objection));
    objections.retain(|objection| objection.deviate > PLAIN_DEVIATE);
    objections.sort_by(|one, other| other.deviate.total_cmp(&one.deviate));
    let mut factors = Vec::new();
    objections.retain(|objection| {
        factors.push(objection.factor);
        !factors[..factors.len() - 1].contains(&objection.factor)
    });
    objections
}
