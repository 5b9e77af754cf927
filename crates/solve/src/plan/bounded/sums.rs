//! Bounds on the best sum over all steps, one strongly connected component after the other.
//!
//! A policy counts if it is sure to end or to *rest*: to stay in one of some given end components, for a given amount. In a
//! component, each loop without amounts is collapsed into one node, as a policy can move in it freely. Every other loop
//! must lose, which leaves a shortest-path problem.

use surestep_model::Watch;

use super::block::{Block, Guess, Solving};
use super::shortest_path::widened;
use crate::plan::engine::NO_VALUE;
use crate::plan::graph::{Components, Graph, NONE};
use crate::plan::loops::EndComponents;
use crate::plan::process::Amounts;

/// The choice of each state of an end component in which the policy rests.
pub const REST: u32 = u32::MAX - 1;

/// Where a policy may rest, with bounds on what each such component pays.
pub struct Rests<'a> {
    pub components: &'a EndComponents,
    pub amounts: &'a [[f64; 2]],
}

impl Rests<'_> {
    fn amount(&self, state: usize) -> Option<[f64; 2]> {
        self.amounts.get(self.components.of[state] as usize).copied()
    }
}

/// What one solve is asked.
pub struct Task<'a> {
    pub graph: &'a Graph<f64>,
    pub components: &'a Components,
    /// The end components of all choices.
    pub loops: &'a EndComponents,
    pub amounts: &'a Amounts<f64>,
    pub rests: Rests<'a>,
    /// The states to leave without a value. No other state can enter them. It may be empty.
    pub is_barred: &'a [bool],
    pub rounding: f64,
    pub watch: &'a Watch,
}

/// The last answer, from which the next solve begins.
pub struct Sums {
    pub bounds: Vec<[f64; 2]>,
    pub policy: Vec<u32>,
    /// Each state's place in its component.
    places: Vec<u32>,
}

impl Sums {
    pub fn new(size: usize) -> Self {
        Self { bounds: vec![[0.0; 2]; size], policy: vec![NONE; size], places: vec![0; size] }
    }

    /// The bounds lie about twice `bonus` apart for each step that is taken in loops.
    pub fn solve(&mut self, task: &Task<'_>, bonus: f64) {
        for states in task.components.each() {
            if task.is_barred.get(states[0] as usize) == Some(&true) {
                states.iter().for_each(|&state| self.bounds[state as usize] = NO_VALUE);
            } else if let [only] = *states {
                self.solve_state(task, only as usize);
            } else {
                self.solve_block(task, states, bonus);
            }
        }
    }

    /// Bounds on the amount of `choice` with the values of what it enters outside its component, and the chance
    /// of leaving that. There are none if it can enter a state with no value.
    #[inline]
    fn leaving(&self, task: &Task<'_>, choice: usize, is_inside: impl Fn(u32) -> bool) -> Option<([f64; 2], f64)> {
        let mut sums = [task.amounts.means[choice]; 2];
        let mut sizes = [task.amounts.sizes[choice]; 2];
        let mut leaves = 0.0;
        for (next, chance) in task.graph.outcomes(choice).filter(|(next, _)| !is_inside(*next)) {
            leaves += chance;
            let Some(&later) = self.bounds.get(next as usize) else { continue };
            if later == NO_VALUE {
                return None;
            }
            for side in [0, 1] {
                sums[side] += chance * later[side];
                sizes[side] += chance * later[side].abs();
            }
        }
        let bounds = [0, 1].map(|side| widened(sums[side], sizes[side], task.rounding)[side]);
        Some(([bounds[0].max(f64::NEG_INFINITY), bounds[1].min(f64::INFINITY)], leaves))
    }

    fn solve_state(&mut self, task: &Task<'_>, state: usize) {
        let choices = task.graph.choices(state);
        let mut best =
            if choices.is_empty() { Some(([0.0; 2], NONE)) } else { task.rests.amount(state).map(|it| (it, REST)) };
        for choice in choices {
            let leaving = self.leaving(task, choice, |next| next as usize == state);
            // A choice that only stays is a rest, or else it loses.
            let Some(([lower, upper], leaves)) = leaving.filter(|(_, leaves)| *leaves > 0.0) else { continue };
            let (lower, upper) = (lower / leaves, upper / leaves);
            best = Some(match best {
                Some((known, chosen)) if known[0] >= lower => ([known[0], known[1].max(upper)], chosen),
                Some((known, _)) => ([lower, known[1].max(upper)], choice as u32),
                None => ([lower, upper], choice as u32),
            });
        }
        (self.bounds[state], self.policy[state]) = best.unwrap_or((NO_VALUE, NONE));
    }

    fn block(&mut self, task: &Task<'_>, states: &[u32]) -> Block {
        states.iter().zip(0..).for_each(|(&state, place)| self.places[state as usize] = place);
        let component = task.components.of[states[0] as usize];
        let is_inside = |next: u32| task.components.of.get(next as usize) == Some(&component);
        let mut block = Block::with_capacity(states.len());
        block.is_simple = states.iter().all(|&state| task.loops.of[state as usize] == NONE);
        for &state in states {
            for choice in task.graph.choices(state as usize) {
                let Some((amount, leaves)) = self.leaving(task, choice, is_inside) else {
                    block.is_simple = false;
                    continue;
                };
                let inner = task.graph.outcomes(choice).filter(|(next, _)| *next != state && is_inside(*next));
                let outcomes = inner.map(|(next, &chance)| (self.places[next as usize], chance));
                let is_free = leaves == 0.0 && task.amounts.sizes[choice] == 0.0;
                block.add(outcomes, leaves, amount, is_free, choice as u32);
            }
            if let Some(amount) = task.rests.amount(state as usize) {
                block.add(std::iter::empty(), 1.0, amount, false, REST);
            }
            block.graph.close_state();
        }
        block
    }

    fn solve_block(&mut self, task: &Task<'_>, states: &[u32], bonus: f64) {
        let block = self.block(task, states);
        let mut guess = Guess { policy: vec![NONE; states.len()], values: vec![0.0; states.len()] };
        for (place, &state) in states.iter().enumerate() {
            let [lower, _] = self.bounds[state as usize];
            let last = block.graph.choices(place).find(|&choice| block.origins[choice] == self.policy[state as usize]);
            if let Some(choice) = last.filter(|_| lower.is_finite()) {
                (guess.policy[place], guess.values[place]) = (choice as u32, lower);
            }
        }
        let free = block.free_loops();
        let solving = Solving { rounding: task.rounding, bonus, merges: 2, watch: task.watch };
        let (bounds, chosen) = match &free {
            Some(free) => block.solve_collapsed(free, guess, solving),
            None => block.solve(guess, solving),
        };
        states.iter().zip(bounds).for_each(|(&state, bounds)| self.bounds[state as usize] = bounds);
        self.expand(task, states, &block, free.as_ref(), chosen);
    }

    /// Gives each state its choice. One in each collapsed loop has been `chosen`, and the others move to that.
    fn expand(
        &mut self,
        task: &Task<'_>,
        states: &[u32],
        block: &Block,
        free: Option<&EndComponents>,
        mut chosen: Vec<u32>,
    ) {
        for place in 0..states.len() {
            let state = states[place] as usize;
            let rests_here = block.origins.get(chosen[place] as usize) == Some(&REST);
            for &member in rests_here
                .then(|| &task.rests.components.members[task.rests.components.of[state] as usize])
                .into_iter()
                .flatten()
            {
                chosen[self.places[member as usize] as usize] = REST;
            }
        }
        if let Some(free) = free {
            let has_choice: Vec<bool> = chosen.iter().map(|&choice| choice != NONE).collect();
            block.graph.steer(&free.is_inside, |place| has_choice[place], &mut chosen);
        }
        for (&state, choice) in states.iter().zip(chosen) {
            self.policy[state as usize] = block.origins.get(choice as usize).copied().unwrap_or(choice);
        }
    }
}
