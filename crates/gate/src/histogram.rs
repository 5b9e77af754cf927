//! Scores on a fixed grid, so that the state is small and merges.
//!
//! A score is shared between the two nodes around it so that its mean is kept. The logarithm of a bet's payoff is
//! concave in each coordinate, so wealth computed on the nodes never exceeds the true wealth.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::Weights;
use crate::line::{self, Line};

/// Where the nodes are.
#[derive(Clone, Copy)]
struct Grid {
    /// Binary digits of a node, for one coordinate and for two.
    digits: u32,
    digits_in_two: u32,
    /// Between 0 and this there is no node, nor between 1 and this distance from it.
    nearest: f64,
}

const fn grid(digits: u32, digits_in_two: u32, octaves: u32) -> Grid {
    Grid { digits, digits_in_two, nearest: 1.0 / (1u64 << octaves) as f64 }
}

/// Each has some of the nodes of the one before. So moving to it gives what adding the scores to it would have given.
const GRIDS: [Grid; 9] = [
    grid(line::DIGITS, 3, line::OCTAVES),
    grid(5, 3, 32),
    grid(4, 2, 24),
    grid(3, 2, 18),
    grid(2, 1, 14),
    grid(1, 1, 10),
    grid(0, 0, 8),
    grid(0, 0, 5),
    grid(0, 0, 3),
];
const ROUGH_GRID: usize = 5;
/// Limits on the nodes are just under what a hash table holds before it doubles.
const MOST_ROUGH_NODES: usize = 24;

/// A node with its share of the episodes.
#[derive(Clone, Copy, Debug)]
pub struct Atom {
    pub score: f64,
    /// The importance ratio over its cap, 1 where there is no cap, or NaN where it was not seen.
    pub weight: f64,
    pub count: f64,
}

type Counts = HashMap<(u64, u64), f64>;

/// Keeps a histogram small, by moving it to the finest grid on which it has few enough nodes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Budget {
    most_nodes: usize,
    grid: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(into = "Stored", from = "Stored")]
pub struct Histogram {
    /// Without a budget, the nodes whose weight is 1.
    line: Line,
    /// The other nodes.
    counts: Counts,
    budget: Option<Budget>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored {
    Plain(Counts),
    Small(Budget, Counts),
}

impl From<Histogram> for Stored {
    fn from(histogram: Histogram) -> Self {
        let counts = histogram.nodes().collect();
        match histogram.budget {
            Some(budget) => Self::Small(budget, counts),
            None => Self::Plain(counts),
        }
    }
}

impl From<Stored> for Histogram {
    fn from(stored: Stored) -> Self {
        let (budget, counts) = match stored {
            Stored::Small(budget, counts) => (Some(budget), counts),
            Stored::Plain(counts) => (None, counts),
        };
        let mut histogram = Self { budget, ..Self::default() };
        counts.into_iter().for_each(|(node, count)| histogram.add_to_node(node, count));
        histogram
    }
}

/// The nodes around a `value` ≥ 0, with their shares. Nodes crowd towards 0 and towards 1, where limits lie.
#[inline]
fn nodes(value: f64, digits: u32, nearest: f64) -> impl Iterator<Item = (f64, f64)> + Clone {
    let (origin, sign) = if value < 0.5 { (0.0, 1.0) } else { (1.0, 1f64.copysign(value - 1.0)) };
    let (distance, unit) = ((value - origin).abs(), 1u64 << (52 - digits));
    let bits = distance.to_bits() & !(unit - 1);
    let (near, far) =
        if distance < nearest { (0.0, nearest) } else { (f64::from_bits(bits), f64::from_bits(bits + unit)) };
    let share = (distance - near) / (far - near);
    [(origin + sign * near, 1.0 - share), (origin + sign * far, share)].into_iter().filter(|(_, share)| *share > 0.0)
}

impl Histogram {
    /// An empty one that keeps to about `most_nodes`.
    pub fn small(most_nodes: usize) -> Self {
        Self { budget: Some(Budget { most_nodes, grid: 0 }), ..Self::default() }
    }

    /// An empty one that keeps to a few dozen nodes.
    pub fn rough() -> Self {
        Self { budget: Some(Budget { most_nodes: MOST_ROUGH_NODES, grid: ROUGH_GRID }), ..Self::default() }
    }

    #[inline]
    fn grid(&self) -> Grid {
        GRIDS[self.budget.map_or(0, |budget| budget.grid.min(GRIDS.len() - 1))]
    }

    #[inline(always)]
    pub fn add(&mut self, score: f64) {
        if self.budget.is_none() { self.line.add(score) } else { self.add_within_budget(score) }
    }

    fn add_within_budget(&mut self, score: f64) {
        let Grid { digits, nearest, .. } = self.grid();
        for (node, share) in nodes(score, digits, nearest) {
            *self.counts.entry((node.to_bits(), 1f64.to_bits())).or_default() += share;
        }
        self.keep_budget();
    }

    /// Adds an episode's `score`, and under a cap its `weight`, which is not known if it had no step.
    #[inline(always)]
    pub fn add_episode(&mut self, weights: Weights, score: f64, weight: Option<f64>) {
        match (weights, weight) {
            (Weights::Capped(_), None) => self.add_unknown(),
            (Weights::Capped(cap), Some(weight)) => {
                self.add_pair(if weight > 0.0 { (score / weight).min(1.0) } else { 0.0 }, weight / cap)
            }
            (Weights::OnPolicy | Weights::Unbounded | Weights::Distributions, _) => self.add(score),
        }
    }

    /// Adds a `score` and a `weight`, both in [0, 1].
    fn add_pair(&mut self, score: f64, weight: f64) {
        self.spread(Atom { score, weight, count: 1.0 }, self.grid().digits_in_two);
        self.keep_budget();
    }

    /// Shares `atom` between the nodes around it that have so many `digits`.
    fn spread(&mut self, atom: Atom, digits: u32) {
        if atom.weight.is_nan() {
            *self.counts.entry((0, f64::NAN.to_bits())).or_default() += atom.count;
            return;
        }
        let nearest = self.grid().nearest;
        for (node, share) in nodes(atom.score, digits, nearest) {
            for (weight_node, weight_share) in nodes(atom.weight, digits, nearest) {
                self.add_to_node((node.to_bits(), weight_node.to_bits()), atom.count * share * weight_share);
            }
        }
    }

    #[inline]
    fn add_to_node(&mut self, (score, weight): (u64, u64), count: f64) {
        if self.budget.is_none() && weight == 1f64.to_bits() {
            self.line.add_to_node(f64::from_bits(score), count);
        } else {
            *self.counts.entry((score, weight)).or_default() += count;
        }
    }

    /// The bits of each node's score and weight, with its count.
    fn nodes(&self) -> impl Iterator<Item = ((u64, u64), f64)> {
        let on_line = self.line.nodes().map(|(score, count)| ((score.to_bits(), 1f64.to_bits()), count));
        on_line.chain(self.counts.iter().map(|(node, count)| (*node, *count)))
    }

    /// Adds an episode of which not even the weight was seen.
    fn add_unknown(&mut self) {
        self.spread(Atom { score: 0.0, weight: f64::NAN, count: 1.0 }, 0);
    }

    /// Adds the `atoms` of a grid that is at least as fine.
    fn spread_all(&mut self, atoms: Vec<Atom>) {
        let is_in_two = atoms.iter().any(|atom| atom.weight != 1.0);
        let digits = if is_in_two { self.grid().digits_in_two } else { self.grid().digits };
        atoms.into_iter().for_each(|atom| self.spread(atom, digits));
    }

    #[cold]
    fn move_to(&mut self, budget: Budget) {
        let atoms = self.atoms();
        *self = Self { budget: Some(budget), ..Self::default() };
        self.spread_all(atoms);
    }

    #[inline]
    fn keep_budget(&mut self) {
        while let Some(budget) = self.budget
            && self.counts.len() > budget.most_nodes
            && budget.grid + 1 < GRIDS.len()
        {
            self.move_to(Budget { grid: budget.grid + 1, ..budget });
        }
    }

    pub fn merge(&mut self, other: &Self) {
        match self.budget.zip(other.budget) {
            Some((own, theirs)) if own.grid > theirs.grid => self.spread_all(other.atoms()),
            budgets => {
                if let Some((own, theirs)) = budgets.filter(|(own, theirs)| own.grid < theirs.grid) {
                    self.move_to(Budget { grid: theirs.grid, ..own });
                }
                if self.budget.is_none() {
                    self.line.merge(&other.line);
                    other.counts.iter().for_each(|(node, count)| self.add_to_node(*node, *count));
                } else {
                    other.nodes().for_each(|(node, count)| self.add_to_node(node, count));
                }
            }
        }
        self.keep_budget();
    }

    /// The atoms in a fixed order, so that sums over them repeat exactly.
    pub fn atoms(&self) -> Vec<Atom> {
        let mut nodes: Vec<_> = self.nodes().collect();
        nodes.sort_unstable_by_key(|(node, _)| *node);
        nodes
            .into_iter()
            .map(|((score, weight), count)| Atom {
                score: f64::from_bits(score),
                weight: f64::from_bits(weight),
                count,
            })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_has_the_counts_that_the_table_would() {
        let (mut on_line, mut in_table) = (Histogram::default(), Histogram::small(usize::MAX));
        let distances = (-60..330).flat_map(|power| [1.0, 1.013, 1.5, 1.999].map(|digits| digits * 2f64.powi(power)));
        let scores = distances.flat_map(|distance| [0.0, distance, 1.0 - distance, 1.0 + distance]);
        for score in scores.filter(|score| *score >= 0.0) {
            on_line.add(score);
            in_table.add(score);
        }
        let nodes = |it: &Histogram| Vec::from_iter(it.atoms().iter().map(|atom| (atom.score, atom.count)));
        assert_eq!(nodes(&on_line), nodes(&in_table));
        assert_eq!(nodes(&Histogram::from(Stored::from(on_line))), nodes(&in_table));
    }
}
