//! Bounds on the best long-run mean in one end component.
//!
//! For any bias h, no policy's mean is above the greatest r + Ph − h of any choice, and a policy's is not below the least
//! of its own (Odoni, 1969). Relative value iteration finds h where the process mixes fast, and policy iteration elsewhere.

use std::cell::Cell;

use surestep_model::Watch;

use super::chain::Chain;
use super::shortest_path::residual;
use crate::float::largest;
use crate::plan::graph::Graph;
use crate::plan::process::Amounts;

const MOST_SWEEPS: usize = 300;
const MOST_ROUNDS: usize = 200;
/// Policy iteration gives up after so many rounds with the same policy.
const MOST_REPEATS: usize = 2;
/// The share of a sweep's change that is taken. Less than all of it makes a periodic chain settle.
const DAMPING: f64 = 0.7;

pub struct Gain {
    /// The lower one holds for `policy` from every state.
    pub bounds: [f64; 2],
    pub policy: Vec<u32>,
}

pub struct GainTask<'a> {
    pub graph: &'a Graph<f64>,
    pub amounts: &'a Amounts<f64>,
    pub rounding: f64,
    pub watch: &'a Watch,
}

impl GainTask<'_> {
    /// Bounds that are within `tolerance` of each other, if doubles allow.
    pub fn solve(&self, tolerance: f64) -> Gain {
        let size = self.graph.size();
        let mut policy: Vec<u32> = (0..size).map(|state| self.graph.choices(state).start as u32).collect();
        let mut bias = vec![0.0; size];
        let mut changes = vec![0.0; size];
        let mut best = Gain { bounds: [f64::NEG_INFINITY, f64::INFINITY], policy: policy.clone() };
        let mut improve = |policy: &mut Vec<u32>, bias: &[f64], changes: &mut [f64]| {
            let [lower, upper] = self.improve(policy, bias, changes);
            if lower > best.bounds[0] {
                best.bounds[0] = lower;
                best.policy.clone_from(policy);
            }
            best.bounds[1] = best.bounds[1].min(upper);
            best.bounds[1] - best.bounds[0]
        };

        let mut widths = Vec::new();
        let mut width = improve(&mut policy, &bias, &mut changes);
        while size > 1 && width > tolerance && widths.len() < MOST_SWEEPS {
            if widths.len() >= 10 && width > 0.3 * widths[widths.len() - 10] {
                break;
            }
            widths.push(width);
            let shift = changes[0];
            bias.iter_mut().zip(&changes).for_each(|(bias, change)| *bias += DAMPING * (change - shift));
            width = improve(&mut policy, &bias, &mut changes);
        }

        let is_stiff = Cell::new(false);
        let mut repeats = 0;
        for _ in 0..MOST_ROUNDS {
            let is_at_rounding = width <= 4.0 * self.rounding * (largest(&changes) + largest(&bias));
            if size == 1 || width <= tolerance || is_at_rounding || repeats > MOST_REPEATS || self.watch.is_stopped() {
                break;
            }
            let class = self.graph.make_unichain(&mut policy, |state| changes[state]);
            self.evaluate(&policy, &class, changes[class[0] as usize], &mut bias, &is_stiff);
            let before = policy.clone();
            width = improve(&mut policy, &bias, &mut changes);
            repeats = if policy == before { repeats + 1 } else { 0 };
        }
        best
    }

    /// Makes `policy` greedy for `bias`, writes each state's r + Ph − h in `changes`, and gives the bounds.
    fn improve(&self, policy: &mut [u32], bias: &[f64], changes: &mut [f64]) -> [f64; 2] {
        let tie = 8.0 * f64::EPSILON * largest(bias);
        let mut bounds = [f64::INFINITY, f64::NEG_INFINITY];
        for state in 0..policy.len() {
            let Amounts { means, sizes } = self.amounts;
            let of =
                |choice: usize| residual(self.graph, state, choice, means[choice], sizes[choice], bias, self.rounding);
            let mut own = of(policy[state] as usize);
            for choice in self.graph.choices(state) {
                let other = of(choice);
                bounds[1] = bounds[1].max(other[1]);
                if other[0] > own[1] + tie {
                    (own, policy[state]) = (other, choice as u32);
                }
            }
            bounds[0] = bounds[0].min(own[0]);
            changes[state] = own[0].midpoint(own[1]);
        }
        if largest(changes).is_finite() { bounds } else { [f64::NEG_INFINITY, f64::INFINITY] }
    }

    /// The bias of `policy`, whose one closed class is `class`, from the sums and the steps until it returns to one state.
    fn evaluate(&self, policy: &[u32], class: &[u32], mut gain: f64, bias: &mut [f64], is_stiff: &Cell<bool>) {
        let home = self.most_visited(policy, class);
        let chain = Chain::new(self.graph, policy, self.graph.components_under(policy), Some(home));
        let mut steps = vec![0.0; policy.len()];
        chain.solve(|_| 1.0, &mut steps, 1e-7, is_stiff);
        let mut found: Vec<f64> = bias.iter().map(|value| value - bias[home]).collect();
        for _ in 0..3 {
            chain.solve(|state| self.amounts.means[policy[state] as usize] - gain, &mut found, 0.0, is_stiff);
            let correction = found[home] / steps[home];
            gain += correction;
            surestep_linalg::add_scaled(&mut found, -correction, &steps);
        }
        if largest(&found).is_finite() {
            bias.copy_from_slice(&found);
        }
    }

    /// About the likeliest state of `class`. Returns to a rare one would take too long for doubles.
    fn most_visited(&self, policy: &[u32], class: &[u32]) -> usize {
        let states = || class.iter().map(|&state| state as usize);
        let mut shares = vec![0.0; policy.len()];
        states().for_each(|state| shares[state] = 1.0);
        for _ in 0..40 {
            let mut later: Vec<f64> = shares.iter().map(|share| share * (1.0 - DAMPING)).collect();
            for state in states() {
                self.graph
                    .moves(policy[state] as usize)
                    .for_each(|(next, it)| later[next] += DAMPING * shares[state] * it);
            }
            shares = later;
        }
        states().max_by(|&one, &other| shares[one].total_cmp(&shares[other])).unwrap_or(0)
    }
}
