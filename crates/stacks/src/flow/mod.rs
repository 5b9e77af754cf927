//! One bet on the true Bellman residuals of all pairs, with stakes that follow the policy's visits.
//!
//! The residual ξ = Q − X of a row has the conditional mean 0, so stakes u from earlier rows make Π(1 + uξ) a martingale.
//! Hats mark the model that is counted from all rows, with G = (I − γπP̂)⁻¹ and the occupancy d̂. Let Δ = Q − P̂X for each
//! pair. Then exactly e = V − V̂ = GπΔ and J = Ĵ + d̂·Δ, and ξ = ξ̂ + z with z = Δ + γ(P̂e − e(next)).
//!
//! `robust` confines Δ to a box, and so bounds |z| by some z̄. For x ≥ −½, log(1 + x) ≥ x − x²/2 − ⅔max(0, −x)³. With
//! m = u²/2 + ⅔u³max(0, z̄ − ξ̂), a wealth below e^L therefore has
//!
//! ```text
//! Σ (u − 2mξ̂)z ≤ L − Σ (uξ̂ − mξ̂² − mz̄²).
//! ```
//!
//! That is one linear limit h·Δ ≤ slack, and weak duality bounds d̂·Δ under it and the box.

mod fit;
mod stakes;

use crate::signal::{End, Signal, Tally};
use crate::stacks::Stacks;
use fit::Fit;
use stakes::{RATES, Stakes};

/// The share of the risk that the box takes.
const BOX_SHARE: f64 = 0.2;

type ByRate = [f64; RATES];

/// The terms of the inequality for one end.
struct Sums {
    /// Σ (u − 2mξ̂) over each pair's rows, and that times γ over the rows that enter each node.
    by_pair: Vec<ByRate>,
    by_next: Vec<ByRate>,
    /// Σ (uξ̂ − mξ̂² − mz̄²).
    winnings: ByRate,
}

/// The estimate, and an interval that fails at any look with a chance of at most `risk`.
pub fn interval(stacks: &Stacks<'_>, signal: &Signal<'_>, risk: f64) -> Option<(f64, [f64; 2])> {
    let fit = Fit::new(stacks, signal, &Tally::of_all(stacks, signal), BOX_SHARE * risk)?;
    let mut sums = End::BOTH.map(|_| Sums {
        by_pair: vec![[0.0; RATES]; stacks.pairs.len()],
        by_next: vec![[0.0; RATES]; stacks.nodes.len() + 1],
        winnings: [0.0; RATES],
    });
    let mut stakes = Stakes::new(stacks, signal, BOX_SHARE * risk);
    while let Some(block) = stakes.next_block() {
        for &draw in block {
            let cell = stacks.cells[draw.cell as usize];
            let pair = cell.pair as usize;
            let discount = stacks.discount(pair, signal.discount);
            let residual = fit.action_values[pair] - signal.amount(draw) - discount * fit.values[cell.next as usize];
            let doubt = fit.doubts[draw.cell as usize];
            let squares = residual * residual + doubt * doubt;
            for (end, sums) in End::BOTH.into_iter().zip(&mut sums) {
                let gain = end.sign() * residual;
                let greatest_loss = (doubt - gain).clamp(0.0, fit.ranges[pair]);
                let (by_pair, by_next) = (&mut sums.by_pair[pair], &mut sums.by_next[cell.next as usize]);
                for (rate, &stake) in stakes.of(pair).iter().enumerate() {
                    let curvature = stake * stake * (0.5 + 2.0 / 3.0 * stake * greatest_loss);
                    let slope = stake - 2.0 * curvature * gain;
                    by_pair[rate] += slope;
                    by_next[rate] += discount * slope;
                    sums.winnings[rate] += stake * gain - curvature * squares;
                }
            }
        }
    }
    // Each rate on each end is a wealth of its own.
    let log_wealth = (2.0 * RATES as f64 / ((1.0 - BOX_SHARE) * risk)).ln();
    let ends = End::BOTH.map(|end| {
        let by_rate = |rate| excess(stacks, signal, &fit, end, &sums[end as usize], rate, log_wealth);
        fit.estimate + end.sign() * (0..RATES).map(by_rate).fold(fit.box_excess[end as usize], f64::min)
    });
    Some((fit.estimate, ends))
}

/// How far beyond the estimate J can lie towards this `end`, by the wealth at one `rate`.
fn excess(
    stacks: &Stacks<'_>,
    signal: &Signal<'_>,
    fit: &Fit,
    end: End,
    sums: &Sums,
    rate: usize,
    log_wealth: f64,
) -> f64 {
    // The left side is Σ by_pair · Δ + ℓ·e, and e = GπΔ.
    let mut on_errors: Vec<f64> = sums.by_next.iter().map(|by_rate| -by_rate[rate]).collect();
    for (cell, share) in stacks.cells.iter().zip(&fit.shares) {
        let pair = cell.pair as usize;
        on_errors[cell.next as usize] += stacks.discount(pair, signal.discount) * sums.by_pair[pair][rate] * share;
    }
    let through_model = fit.visits_from(&on_errors);
    let slopes: Vec<f64> = (stacks.pairs.iter().zip(&sums.by_pair))
        .map(|(pair, by_rate)| by_rate[rate] + through_model[pair.node] * pair.chance)
        .collect();
    let slack = log_wealth - sums.winnings[rate];
    let (rise, fall) = (&fit.reach[end as usize], &fit.reach[1 - end as usize]);

    // For a multiplier ν: the dual's value, which is a bound at every ν ≥ 0, and its slope.
    let dual = |multiplier: f64| {
        let (mut value, mut slope) = (multiplier * slack, slack);
        for pair in 0..slopes.len() {
            let price = fit.occupancy[pair] - multiplier * slopes[pair];
            let error = if price > 0.0 { rise[pair] } else { -fall[pair] };
            value += price * error;
            slope -= slopes[pair] * error;
        }
        (value, slope)
    };
    let halve = |(low, high): (f64, f64), _| {
        let middle = low.midpoint(high);
        if dual(middle.exp()).1 < 0.0 { (middle, high) } else { (low, middle) }
    };
    let (low, high) = (0..40).fold((-30.0, 15.0), halve);
    dual(low.exp()).0.min(dual(high.exp()).0)
}
