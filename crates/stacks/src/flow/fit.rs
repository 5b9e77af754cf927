//! The model that is counted from all rows, and how far the truth can lie from it.
//!
//! A pair with no rows ends at once, with the middle of its box as its value. For one with n rows, the backup at
//! ν = B + sd(X)/√(2β/n) gives Δ ≤ sd(X)√(2β/n) + (B − P̂X)β/n, where sd(X) ≤ sd(X̂) + γ·sd(e(next)). That bounds e = GπΔ,
//! which bounds Δ more tightly, and so on.

use surestep_linalg::{Matrix, add_scaled};

use crate::robust::Backup;
use crate::signal::{Amounts, End, Signal, Tally};
use crate::stacks::Stacks;

const ROUNDS: usize = 4;
/// Past this many cells × nodes, the spread of e comes from its bounds in each node alone.
const MOST_SPREAD_WORK: usize = 500_000_000;

pub struct Fit {
    /// Ĵ.
    pub estimate: f64,
    /// V̂ by node, Q̂ and d̂ by pair, and P̂ by cell.
    pub values: Vec<f64>,
    pub action_values: Vec<f64>,
    pub occupancy: Vec<f64>,
    pub shares: Vec<f64>,
    /// G.
    visits: Matrix,
    /// By [`End`]: how far each pair's Δ can go that way, and how far the box alone lets J go.
    pub reach: [Vec<f64>; 2],
    pub box_excess: [f64; 2],
    /// z̄ by cell.
    pub doubts: Vec<f64>,
    /// The range of X by pair.
    pub ranges: Vec<f64>,
}

impl Fit {
    pub fn new(stacks: &Stacks<'_>, signal: &Signal<'_>, tally: &Tally, box_risk: f64) -> Option<Self> {
        let backup = Backup::new(stacks, signal, tally, box_risk, 1);
        let bounds = End::BOTH.map(|end| backup.discounted(end, None));
        let (rows, radii) = (&backup.rows, &backup.radii);
        let pairs = 0..stacks.pairs.len();
        let discount = |pair: usize| stacks.discount(pair, signal.discount);
        let cells = |pair: usize| stacks.pairs[pair].cells.clone();
        let shares: Vec<f64> =
            stacks.cells.iter().zip(&tally.counts).map(|(cell, count)| count / rows[cell.pair as usize]).collect();
        let mean_next = |pair: usize, values: &[f64]| -> f64 {
            cells(pair).map(|cell| shares[cell] * values[stacks.cells[cell].next as usize]).sum()
        };
        let mean_amount = |pair: usize| match rows[pair] {
            0.0 => {
                (bounds[End::Upper as usize].action_values[pair] - bounds[End::Lower as usize].action_values[pair])
                    / 2.0
            }
            rows => cells(pair).map(|cell| tally.amounts[cell].sum).sum::<f64>() / rows,
        };
        let amounts: Vec<f64> = pairs.clone().map(mean_amount).collect();
        let visits = stacks.system(signal.discount, |cell| shares[cell]).inverse()?;
        let values = solved(stacks, &visits, &amounts);
        let action_values: Vec<f64> =
            pairs.clone().map(|pair| amounts[pair] + discount(pair) * mean_next(pair, &values)).collect();
        let deviation = |pair: usize| {
            let squares = |cell: usize| {
                let Amounts { sum, squares, .. } = tally.amounts[cell];
                let centre = action_values[pair] - discount(pair) * values[stacks.cells[cell].next as usize];
                squares - 2.0 * centre * sum + centre * centre * tally.counts[cell]
            };
            (cells(pair).map(squares).sum::<f64>().max(0.0) / rows[pair].max(1.0)).sqrt()
        };
        let deviations: Vec<f64> = pairs.clone().map(deviation).collect();

        // Towards each end: the least that P̂X can be, and with it the most that Δ can be.
        let least_means = End::BOTH.map(|end| {
            let other = &bounds[1 - end as usize].values;
            Vec::from_iter(
                pairs.clone().map(|pair| end.sign() * amounts[pair] - discount(pair) * mean_next(pair, other)),
            )
        });
        let mut reach = [0, 1].map(|end| {
            Vec::from_iter(pairs.clone().map(|pair| bounds[end].action_values[pair] - least_means[end][pair]))
        });
        let mut errors = End::BOTH.map(|end| {
            Vec::from_iter(
                bounds[end as usize].values.iter().zip(&values).map(|(bound, value)| bound - end.sign() * value),
            )
        });
        // For each cell, the most that |e(next) − P̂e| can be.
        let mut spreads = vec![f64::INFINITY; stacks.cells.len()];
        for round in 0..=ROUNDS {
            for pair in pairs.clone() {
                let means = errors.each_ref().map(|errors| mean_next(pair, errors));
                for cell in cells(pair) {
                    let next = stacks.cells[cell].next as usize;
                    spreads[cell] = spreads[cell].min((errors[0][next] + means[1]).max(errors[1][next] + means[0]));
                }
            }
            if round > 0 && stacks.cells.len() * stacks.nodes.len() <= MOST_SPREAD_WORK {
                narrow_spreads(stacks, &visits, &shares, &reach, &mut spreads);
            }
            for pair in pairs.clone().filter(|&pair| rows[pair] > 0.0) {
                let spread = cells(pair).map(|cell| shares[cell] * spreads[cell].powi(2)).sum::<f64>().sqrt();
                let by_variance = (deviations[pair] + discount(pair) * spread) * (2.0 * radii[pair]).sqrt();
                for end in [0, 1] {
                    let by_range = radii[pair] * (bounds[end].ceilings.of(stacks, pair) - least_means[end][pair]);
                    reach[end][pair] = reach[end][pair].min(by_variance + by_range);
                }
            }
            for (errors, reach) in errors.iter_mut().zip(&reach) {
                errors
                    .iter_mut()
                    .zip(solved(stacks, &visits, reach))
                    .for_each(|(error, bound)| *error = error.min(bound));
            }
        }

        let doubt = |(cell, spread): (&crate::stacks::Cell, &f64)| {
            let pair = cell.pair as usize;
            reach[0][pair].abs().max(reach[1][pair].abs()) + discount(pair) * spread
        };
        let mut from_start = vec![0.0; stacks.nodes.len()];
        stacks.initial.iter().for_each(|&(node, chance)| add_scaled(&mut from_start, chance, visits.row(node)));
        Some(Self {
            estimate: stacks.at_start(&values),
            occupancy: stacks.pairs.iter().map(|pair| from_start[pair.node] * pair.chance).collect(),
            box_excess: errors.each_ref().map(|errors| stacks.at_start(errors)),
            doubts: stacks.cells.iter().zip(&spreads).map(doubt).collect(),
            ranges: pairs
                .map(|pair| bounds.iter().map(|it| it.ceilings.of(stacks, pair)).sum::<f64>().max(0.0))
                .collect(),
            values,
            action_values,
            shares,
            visits,
            reach,
        })
    }

    /// ℓᵀG, for `weights` ℓ on the nodes.
    pub fn visits_from(&self, weights: &[f64]) -> Vec<f64> {
        let mut sum = vec![0.0; self.visits.rows()];
        (0..self.visits.rows()).for_each(|node| add_scaled(&mut sum, weights[node], self.visits.row(node)));
        sum
    }
}

/// Gπ times an amount for each pair, and a 0 for the ending.
fn solved(stacks: &Stacks<'_>, visits: &Matrix, by_pair: &[f64]) -> Vec<f64> {
    let mut by_node = stacks.by_node(|pair| by_pair[pair]);
    by_node.pop();
    [visits.times(&Matrix::vector(by_node)).entries(), &[0.0]].concat()
}

/// Lowers `spreads` by e(next) − P̂e = (G(next) − P̂G)πΔ, in which what the next nodes share cancels.
fn narrow_spreads(stacks: &Stacks<'_>, visits: &Matrix, shares: &[f64], reach: &[Vec<f64>; 2], spreads: &mut [f64]) {
    let [down, up] = reach;
    let middles = stacks.by_node(|pair| (up[pair] - down[pair]) / 2.0);
    let radii = stacks.by_node(|pair| ((up[pair] + down[pair]) / 2.0).abs());
    let after_ending = vec![0.0; stacks.nodes.len()];
    let row = |cell: usize| match stacks.cells[cell].next as usize {
        next if next == stacks.ended() => &after_ending[..],
        next => visits.row(next),
    };
    for pair in stacks.pairs.iter().filter(|pair| !pair.cells.is_empty()) {
        let mut mean = after_ending.clone();
        pair.cells.clone().for_each(|cell| add_scaled(&mut mean, shares[cell], row(cell)));
        for cell in pair.cells.clone() {
            let (mut centre, mut radius) = (0.0, 0.0);
            for (node, (own, mean)) in row(cell).iter().zip(&mean).enumerate() {
                centre += (own - mean) * middles[node];
                radius += (own - mean).abs() * radii[node];
            }
            spreads[cell] = spreads[cell].min(centre.abs() + radius);
        }
    }
}
