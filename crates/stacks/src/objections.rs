//! Looks for plain signs that a pair's rows are not independent draws from one law.
//!
//! If the state is Markov and the dynamics are fixed, a pair's outcome depends on nothing that came before it. For each
//! [`Factor`], each pair gives a table of that factor against the outcome, and Pearson's test of independence applies to it
//! however the logger adapts (Anderson and Goodman, 1957, "Statistical inference about Markov chains"). The test is
//! approximate, which cannot make a verdict wrong: an objection only ever withholds one.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use crate::{Start, StateLog};

/// Rare classes are merged until each cell of a table expects this many rows.
const LEAST_EXPECTED: u64 = 5;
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

/// The test of one table.
#[derive(Clone, Copy)]
struct Statistic {
    pearson: f64,
    /// The likelihood ratio's statistic. One rare cell inflates it less than Pearson's.
    deviance: f64,
    freedom: f64,
}

/// The normal deviate of a χ² `statistic`, after Wilson and Hilferty (1931).
fn deviate(statistic: f64, freedom: f64) -> f64 {
    let variance = 2.0 / (9.0 * freedom);
    ((statistic / freedom).cbrt() - (1.0 - variance)) / variance.sqrt()
}

/// The rows or the columns of a table, as groups of classes.
struct Margin {
    /// Each group's count and classes, the smallest on top.
    groups: BinaryHeap<Reverse<(u64, Vec<u32>)>>,
    class_count: usize,
}

impl Margin {
    fn new(counts: &[u64]) -> Self {
        let groups = counts.iter().zip(0..).map(|(&count, class)| Reverse((count, vec![class]))).collect();
        Self { groups, class_count: counts.len() }
    }

    fn smallest(&self) -> u64 {
        self.groups.peek().map_or(0, |Reverse((count, _))| *count)
    }

    fn merge_smallest(&mut self) {
        if let (Some(Reverse(one)), Some(Reverse(other))) = (self.groups.pop(), self.groups.pop()) {
            self.groups.push(Reverse((one.0 + other.0, [one.1, other.1].concat())));
        }
    }

    /// The group of each class, and the count of each group.
    fn settled(self) -> (Vec<usize>, Vec<f64>) {
        let mut group_of = vec![0; self.class_count];
        let mut counts = Vec::new();
        for Reverse((count, classes)) in self.groups {
            classes.iter().for_each(|&class| group_of[class as usize] = counts.len());
            counts.push(count as f64);
        }
        (group_of, counts)
    }
}

/// Values numbered in their own order. That of their appearance would merge rare ones by their time.
struct Classes {
    of_row: Vec<u32>,
    counts: Vec<u64>,
}

impl FromIterator<u64> for Classes {
    fn from_iter<Values: IntoIterator<Item = u64>>(values: Values) -> Self {
        let values: Vec<u64> = values.into_iter().collect();
        let mut distinct = Vec::from_iter(values.iter().copied().collect::<HashSet<u64>>());
        distinct.sort_unstable();
        let class_of: HashMap<u64, u32> = distinct.into_iter().zip(0..).collect();
        let of_row: Vec<u32> = values.iter().map(|value| class_of[value]).collect();
        let mut counts = vec![0; class_of.len()];
        of_row.iter().for_each(|&class| counts[class as usize] += 1);
        Self { of_row, counts }
    }
}

/// The test that `outcomes` do not depend on `contexts`, if there are enough rows for one.
fn independence(contexts: &Classes, outcomes: &Classes) -> Option<Statistic> {
    let total = outcomes.of_row.len() as u64;
    let mut margins = [Margin::new(&contexts.counts), Margin::new(&outcomes.counts)];
    while margins.iter().all(|margin| margin.groups.len() > 1) {
        if margins[0].smallest() * margins[1].smallest() < LEAST_EXPECTED * total {
            margins.iter_mut().max_by_key(|margin| (margin.groups.len(), Reverse(margin.smallest())))?.merge_smallest();
            continue;
        }
        let [(line_of, lines), (column_of, columns)] = margins.map(Margin::settled);
        let mut table = vec![0.0f64; lines.len() * columns.len()];
        for (&context, &outcome) in contexts.of_row.iter().zip(&outcomes.of_row) {
            table[line_of[context as usize] * columns.len() + column_of[outcome as usize]] += 1.0;
        }
        let freedom = ((lines.len() - 1) * (columns.len() - 1)) as f64;
        let mut statistic = Statistic { pearson: 0.0, deviance: 0.0, freedom };
        let expected = lines.iter().flat_map(|line| columns.iter().map(move |column| line * column / total as f64));
        for (&seen, expected) in table.iter().zip(expected) {
            statistic.pearson += (seen - expected).powi(2) / expected;
            statistic.deviance += if seen > 0.0 { 2.0 * seen * (seen / expected).ln() } else { 0.0 };
        }
        return Some(statistic);
    }
    None
}

/// A state and an action, or none for the first states, with their rows.
type Stack = (Option<(u32, u32)>, Vec<u32>);

/// What the tests need to know of each row.
struct History<'a> {
    log: &'a StateLog,
    /// A bit for each amount, set where it is above the mean of its pair.
    highs: Vec<u8>,
    steps: Vec<u32>,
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
        Self { log, highs, steps }
    }

    fn context(&self, factor: Factor, row: usize) -> u64 {
        let rows = &self.log.rows;
        let previous = rows[row].previous as usize;
        match factor {
            Factor::Period => (row * PERIODS / rows.len()) as u64,
            Factor::Recency => (rows.len() - row).ilog2().into(),
            _ if previous == row => u64::MAX,
            Factor::PreviousState => rows[previous].state.into(),
            Factor::PreviousAction => rows[previous].action.into(),
            Factor::PreviousAmounts => self.highs[previous].into(),
            Factor::Step => (u64::from(self.steps[row]) + 1).pow(2).ilog2().into(),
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
    if *start == Start::Logged {
        stacks.push((None, log.first_rows().map(|row| row as u32).collect()));
    }
    let statistics: Vec<_> = stacks.par_iter().map(|(pair, rows)| history.statistics(pair.is_none(), rows)).collect();

    let objection = |(index, factor): (usize, Factor)| {
        let tables = || stacks.iter().zip(&statistics).filter_map(|((pair, _), tests)| Some((*pair, tests[index]?)));
        let alone = tables().map(|(pair, it)| (pair, deviate(it.pearson.min(it.deviance), it.freedom)));
        let (pair, plainest) = alone.max_by(|one, other| one.1.total_cmp(&other.1))?;
        let together = deviate(tables().map(|(_, it)| it.pearson).sum(), tables().map(|(_, it)| it.freedom).sum());
        // The greatest of K deviates is as surprising as one whose square is less by 2 log K.
        let among_all = (plainest.max(0.0).powi(2) - 2.0 * (tables().count() as f64).ln()).max(0.0).sqrt();
        let deviate = together.max(among_all);
        (deviate > PLAIN_DEVIATE).then_some(Objection { factor, pair, deviate })
    };
    let mut objections: Vec<Objection> = Factor::ALL.into_iter().enumerate().filter_map(objection).collect();
    objections.sort_by(|one, other| other.deviate.total_cmp(&one.deviate));
    objections
}
