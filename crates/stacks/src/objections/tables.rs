//! Pearson's test of independence, on a table whose rare classes are merged.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::{HashMap, HashSet};

/// Rare classes are merged until each cell of a table expects this many rows.
const LEAST_EXPECTED: u64 = 5;

/// The test of one table.
#[derive(Clone, Copy)]
pub struct Statistic {
    pub pearson: f64,
    /// The likelihood ratio's statistic. One rare cell inflates it less than Pearson's.
    pub deviance: f64,
    pub freedom: f64,
}

/// The normal deviate of a χ² `statistic`, after Wilson and Hilferty (1931).
pub fn deviate(statistic: f64, freedom: f64) -> f64 {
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
pub struct Classes {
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
pub fn independence(contexts: &Classes, outcomes: &Classes) -> Option<Statistic> {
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
