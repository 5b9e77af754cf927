//! Modified policy iteration, which starts each problem from the answer to the last.

use rayon::prelude::*;
use surestep_model::{Mdp, Problem};
use surestep_numeric::Number;

use super::chain::SWEEPS_BEFORE_DIRECT;
use super::{
    Amounts, CHUNK, LONG_HORIZON, Mixing, PolicyChain, UNDERFLOW, discounted_horizon, enclosure, horizon_from, largest,
    rounding,
};

/// Rounds without a new least residual after which the iteration has stalled.
const PATIENCE: usize = 60;

pub struct Planner<'a> {
    mdp: &'a Mdp<f64>,
    discount: f64,
    start: &'a [f64],
    /// The states to optimise. The others keep the value 0.
    active: &'a [bool],
    /// A bound on any policy's expected discounted steps from any active state.
    pub horizon: f64,
    /// The most outcomes of one choice.
    terms: usize,
    /// A value for each state, and 0 for the ending.
    pub values: Vec<f64>,
    /// A choice for each state.
    pub policy: Vec<u32>,
    chain: PolicyChain,
    /// The policy that the chain holds.
    packed: Vec<u32>,
    is_warm: bool,
    /// A lower bound on the residual of the policy at the values, rounding included.
    least_residual: f64,
    pub mixing: Mixing,
}

impl<'a> Planner<'a> {
    pub fn new(problem: &'a Problem<f64>, active: &'a [bool]) -> Self {
        let mdp = &problem.mdp;
        let [first_choice, first_outcome] = problem.mdp.offsets();
        let mut planner = Self {
            mdp,
            discount: problem.gamma(),
            start: problem.start.as_deref().unwrap_or_default(),
            active,
            horizon: discounted_horizon(&problem.discount),
            terms: first_outcome.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(0) as usize,
            values: vec![0.0; mdp.size() + 1],
            policy: first_choice[..mdp.size()].to_vec(),
            chain: PolicyChain::default(),
            packed: Vec::new(),
            is_warm: false,
            least_residual: f64::NEG_INFINITY,
            mixing: Mixing::Fast,
        };
        if problem.discount.is_one()
            || (planner.horizon > LONG_HORIZON && mdp.states_that_can_avoid_ending(active).is_empty())
        {
            let residual =
                planner.optimize(&Amounts { by_choice: vec![1.0; mdp.choice_count()], gains: 1.0, losses: 0.0 }, 1e-2);
            planner.horizon = planner.horizon.min(horizon_from(&planner.values, residual));
        }
        planner
    }

    /// Finds a policy whose total of `amounts` is within about `tolerance` of the best, and returns a bound on the best.
    /// `mixed` is how many signals were added up to form the amounts.
    pub fn maximize(&mut self, amounts: &Amounts, mixed: usize, tolerance: f64) -> f64 {
        let residual = self.optimize(amounts, tolerance / self.horizon / 2.0)
            + (2 * mixed) as f64 * f64::EPSILON * amounts.size_near(&self.values);
        enclosure(self.start, &self.values, [0.0, residual], self.horizon)[1]
    }

    /// The total of the amounts last maximised under the policy that was found, and a lower bound on it.
    pub fn total(&self) -> (f64, f64) {
        (
            f64::dot(self.start, &self.values),
            enclosure(self.start, &self.values, [self.least_residual, 0.0], self.horizon)[0],
        )
    }

    /// The discounted visits of a deterministic policy.
    pub fn visits(&mut self, policy: &[u32], guess: Option<Vec<f64>>, accuracy: f64) -> Vec<f64> {
        self.pack(policy);
        self.chain.visits(self.start, guess, accuracy, &mut self.mixing)
    }

    /// Brings the chain up to `policy`, row by row where that is possible.
    fn pack(&mut self, policy: &[u32]) {
        let mdp = self.mdp;
        let active = self.active;
        let discount = self.discount;
        let mut changes = (0..self.packed.len()).filter(|&state| active[state] && self.packed[state] != policy[state]);
        if self.packed.is_empty()
            || !changes.all(|state| self.chain.replace(mdp, discount, state, policy[state] as usize))
        {
            self.chain.fill(mdp, discount, |state| active[state].then_some((policy[state] as usize, 1.0)).into_iter());
        }
        policy.clone_into(&mut self.packed);
    }

    /// Iterates until every residual is within `accuracy` or no longer falls. Returns a bound on the largest.
    fn optimize(&mut self, amounts: &Amounts, accuracy: f64) -> f64 {
        let rewards = amounts.by_choice.as_slice();
        if !std::mem::replace(&mut self.is_warm, true) {
            let active = || (0..self.mdp.size()).filter(|&state| self.active[state]);
            let best = active()
                .map(|state| choose(self.mdp, state, &mut self.policy[state], 0.0, |choice, _, _| rewards[choice]));
            let floor = best.fold(0.0, f64::min) * self.horizon.min(LONG_HORIZON);
            active().for_each(|state| self.values[state] = floor);
        }
        // Values that are too high fade only as fast as the discount, so start from those of a real policy.
        self.evaluate(rewards, accuracy, if self.packed.is_empty() { 0 } else { 12 });
        let mut least = f64::INFINITY;
        let mut stalled = 0;
        let mut sweeps = 4;
        for round in 1.. {
            let floor = 4.0 * f64::EPSILON * (amounts.size_near(&self.values) + largest(&self.values));
            let target = accuracy.max(2.0 * floor);
            let gives_up = stalled > PATIENCE || !floor.is_finite();
            let mut error = if self.mixing == Mixing::Slow {
                self.chain
                    .directions()
                    .iter()
                    .cycle()
                    .take(2)
                    .fold(0.0, |_, &backwards| self.sweep_in_place(rewards, backwards, floor))
            } else {
                0.0
            };
            if error <= target || gives_up {
                let [low, high] = self.improve(rewards, floor);
                if high.max(-low) <= target || gives_up {
                    let rounding = rounding(self.terms, amounts.size_near(&self.values), &self.values) + UNDERFLOW;
                    self.least_residual = low - floor - rounding;
                    return high + rounding;
                }
                error = high - low;
            }
            (least, stalled) = if error < least {
                (error, 0)
            } else {
                (least, stalled + usize::from(self.mixing == Mixing::Fast || sweeps >= SWEEPS_BEFORE_DIRECT))
            };
            self.evaluate(rewards, (0.003 * error).max(target / 4.0), sweeps);
            // More and more of each evaluation turns this into policy iteration, which ends.
            sweeps = (sweeps + 2 * (round / 4) + if round > 24 { sweeps / 2 } else { 0 }).min(SWEEPS_BEFORE_DIRECT);
        }
        f64::INFINITY
    }

    fn evaluate(&mut self, rewards: &[f64], accuracy: f64, sweeps: usize) {
        self.pack(&self.policy.clone());
        let amounts: Vec<f64> = self
            .policy
            .par_iter()
            .zip(self.active)
            .with_min_len(CHUNK)
            .map(|(&choice, &active)| if active { rewards[choice as usize] } else { 0.0 })
            .collect();
        self.chain.solve_values(&amounts, &mut self.values, accuracy, sweeps, &mut self.mixing);
    }

    /// Makes the policy greedy, and returns the range of the Bellman residual. A choice changes only for a gain above `tie`.
    fn improve(&mut self, rewards: &[f64], tie: f64) -> [f64; 2] {
        let mdp = self.mdp;
        let values = &self.values;
        let active = self.active;
        let discount = self.discount;
        let in_chunk = |(chunk, policy): (usize, &mut [u32])| {
            let mut range = [f64::INFINITY, f64::NEG_INFINITY];
            for (state, chosen) in (chunk * CHUNK..).zip(policy).filter(|(state, _)| active[*state]) {
                let best = choose(mdp, state, chosen, tie, |choice, next, chances| {
                    rewards[choice]
                        + discount
                            * next
                                .iter()
                                .zip(chances)
                                .fold(0.0, |sum, (&to, chance)| sum + chance * values[to as usize])
                });
                range = [range[0].min(best - values[state]), range[1].max(best - values[state])];
            }
            range
        };
        let widest = |one: [f64; 2], other: [f64; 2]| [one[0].min(other[0]), one[1].max(other[1])];
        self.policy
            .par_chunks_mut(CHUNK)
            .enumerate()
            .map(in_chunk)
            .reduce(|| [f64::INFINITY, f64::NEG_INFINITY], widest)
    }

    /// One Gauss–Seidel sweep of value iteration, with self-loops solved outright. Returns the largest change.
    fn sweep_in_place(&mut self, rewards: &[f64], backwards: bool, tie: f64) -> f64 {
        let size = self.mdp.size();
        let discount = self.discount;
        let mut change = 0.0f64;
        for state in
            (0..size).map(|index| if backwards { size - 1 - index } else { index }).filter(|&state| self.active[state])
        {
            let values = &self.values;
            let best = choose(self.mdp, state, &mut self.policy[state], tie, |choice, next, chances| {
                let mut stay = 0.0;
                let mut onward = 0.0;
                for (&to, chance) in next.iter().zip(chances) {
                    if to as usize == state { stay += chance } else { onward += chance * values[to as usize] }
                }
                let value = rewards[choice] + discount * onward;
                if stay == 0.0 { value } else { value / (1.0 - discount * stay) }
            });
            let step = (std::mem::replace(&mut self.values[state], best) - best).abs();
            change = if step > change { step } else { change };
        }
        change
    }
}

/// The greatest `value` of a choice in `state`. `chosen` moves there unless it is within `tie` of it.
#[inline(always)]
fn choose(
    mdp: &Mdp<f64>,
    state: usize,
    chosen: &mut u32,
    tie: f64,
    value: impl Fn(usize, &[u32], &[f64]) -> f64,
) -> f64 {
    let mut best = f64::NEG_INFINITY;
    let mut best_choice = *chosen;
    let mut current = f64::NEG_INFINITY;
    for choice in mdp.choices(state) {
        let outcomes = mdp.outcomes(choice);
        let value = value(choice, &mdp.successors()[outcomes.clone()], &mdp.probabilities()[outcomes]);
        current = std::hint::select_unpredictable(choice as u32 == *chosen, value, current);
        best_choice = std::hint::select_unpredictable(value > best, choice as u32, best_choice);
        best = if value > best { value } else { best };
    }
    *chosen = std::hint::select_unpredictable(best > current + tie, best_choice, *chosen);
    best
}
