//! Bounds on the best long-run mean in one end component.
//!
//! For any bias h, no policy's mean is above the greatest r + Ph − h of any choice, and a policy's is not below the least
//! of its own (Odoni, 1969). Relative value iteration finds h where the process mixes fast, and elsewhere policy iteration
//! with a discount that tends to 1.

use std::cell::Cell;

use surestep_model::Watch;

use super::chain::Chain;
use super::shortest_path::residual;
use crate::float::largest;
use crate::plan::graph::Graph;
use crate::plan::process::Amounts;

const MOST_SWEEPS: usize = 300;
const MOST_ROUNDS: usize = 200;
const SWEEPS_IN_A_ROUND: usize = 10;
/// The leak falls from the first to the least, and the search gives up after so many rounds there without progress.
const FIRST_LEAK: f64 = 1e-2;
const LEAST_LEAK: f64 = 1e-12;
const MOST_STALLED: usize = 8;
/// Each round solves to this share of the residual.
const ROUGHNESS: f64 = 1e-4;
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
            relax(&mut bias, &changes);
            width = improve(&mut policy, &bias, &mut changes);
        }

        let is_stiff = Cell::new(false);
        let mut leak = FIRST_LEAK;
        let mut stalled = 0;
        for _ in 0..MOST_ROUNDS {
            let is_at_rounding = width <= 4.0 * self.rounding * (largest(&changes) + largest(&bias));
            if size == 1 || width <= tolerance || is_at_rounding || stalled > MOST_STALLED || self.watch.is_stopped() {
                break;
            }
            self.look_ahead(&policy, &changes, leak, &mut bias, &is_stiff);
            let before = policy.clone();
            let last_width = std::mem::replace(&mut width, improve(&mut policy, &bias, &mut changes));
            let sweeps = if policy == before { 0 } else { SWEEPS_IN_A_ROUND };
            for _ in 0..sweeps {
                relax(&mut bias, &changes);
                width = improve(&mut policy, &bias, &mut changes);
            }
            stalled = if leak == LEAST_LEAK && width > 0.9 * last_width { stalled + 1 } else { 0 };
            leak = (leak / if policy == before { 30.0 } else { 1.5 }).max(LEAST_LEAK);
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

    /// Moves `bias` as about 1/`leak` sweeps under `policy` would, by solving (leak + I − P)δ = r + Ph − h − g.
    ///
    /// Without the leak this is policy evaluation, which doubles cannot do for a policy that takes ages to leave some states.
    fn look_ahead(&self, policy: &[u32], changes: &[f64], leak: f64, bias: &mut [f64], is_stiff: &Cell<bool>) {
        let mean = changes.iter().sum::<f64>() / changes.len() as f64;
        let excesses: Vec<f64> = changes.iter().map(|change| change - mean).collect();
        let chain = Chain::new(self.graph, policy, self.graph.components_under(policy), leak);
        let mut moves = vec![0.0; policy.len()];
        chain.solve(|state| excesses[state], &mut moves, ROUGHNESS * largest(&excesses), is_stiff);
        if largest(&moves).is_finite() {
            let shift = bias[0] + moves[0];
            bias.iter_mut().zip(moves).for_each(|(bias, step)| *bias += step - shift);
        }
    }
}

/// One sweep of relative value iteration.
fn relax(bias: &mut [f64], changes: &[f64]) {
    bias.iter_mut().zip(changes).for_each(|(bias, change)| *bias += DAMPING * (change - changes[0]));
}
