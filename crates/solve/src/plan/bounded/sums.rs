//! Bounds on the best sum over all steps, one strongly connected component after the other.
//!
//! A policy counts if it is sure to end or to *rest*: to stay in one of some given end components, for a given amount. In a
//! component, each loop without amounts is collapsed into one node, as a policy can move in it freely. Every other loop
//! must lose, which leaves a shortest-path problem.

use std::cell::Cell;

use surestep_model::Watch;

use super::shortest_path::{ShortestPath, widened};
use crate::plan::engine::{NO_VALUE, UNKNOWN};
use crate::plan::graph::{Components, END, Graph, NONE};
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

/// One component on its own. An outcome that leaves it ends, and pays the value of where it goes.
struct Block {
    graph: Graph<f64>,
    /// By choice: bounds on its amount, whether it has none at all, and its index in the whole graph or `REST`.
    amounts: Vec<[f64; 2]>,
    is_free: Vec<bool>,
    origins: Vec<u32>,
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
        let mut block = Block { graph: Graph::new(), amounts: Vec::new(), is_free: Vec::new(), origins: Vec::new() };
        for &state in states {
            let choices = task.graph.choices(state as usize);
            let own = choices.filter_map(|choice| Some((choice as u32, self.leaving(task, choice, is_inside)?)));
            for (origin, (amount, leaves)) in own.chain(task.rests.amount(state as usize).map(|it| (REST, (it, 1.0)))) {
                if origin != REST {
                    for (next, &chance) in task.graph.outcomes(origin as usize).filter(|(next, _)| is_inside(*next)) {
                        block.graph.add_outcome(self.places[next as usize], chance);
                    }
                }
                if leaves > 0.0 {
                    block.graph.add_outcome(END, leaves);
                }
                block.graph.close_choice();
                block.amounts.push(amount);
                block.is_free.push(leaves == 0.0 && task.amounts.sizes[origin as usize] == 0.0);
                block.origins.push(origin);
            }
            block.graph.close_state();
        }
        block
    }

    fn solve_block(&mut self, task: &Task<'_>, states: &[u32], bonus: f64) {
        let block = self.block(task, states);
        let free = block.graph.end_components(|choice| block.is_free[choice]);
        let (node_of, others) = free.nodes();

        // Each node's choices, given that they leave it, with their places and their indices in the block.
        let mut graph = Graph::new();
        let mut amounts = Vec::new();
        let mut sources: Vec<(usize, usize)> = Vec::new();
        for (group, node) in free.groups(&others).zip(0..) {
            let places = group.iter().map(|&place| place as usize);
            for (place, choice) in places.flat_map(|place| block.graph.choices(place).map(move |it| (place, it))) {
                let onward = |(next, chance): (u32, &f64)| (*node_of.get(next as usize).unwrap_or(&END), *chance);
                let outcomes = block.graph.outcomes(choice).map(onward).filter(|(next, _)| *next != node);
                let leaves: f64 = outcomes.clone().map(|(_, chance)| chance).sum();
                if leaves > 0.0 {
                    outcomes.for_each(|(next, chance)| graph.add_outcome(next, chance / leaves));
                    graph.close_choice();
                    amounts.push(block.amounts[choice].map(|amount| amount / leaves));
                    sources.push((place, choice));
                }
            }
            graph.close_state();
        }

        let mut allowed = vec![true; graph.choice_count()];
        let mut proper = vec![NONE; graph.size()];
        let has_value = graph.steer_surely(&mut allowed, |_| false, &mut proper);
        let is_bounded =
            amounts.iter().zip(&allowed).all(|(it, allowed)| !allowed || it.iter().all(|it| it.is_finite()));
        let is_all_zero = amounts.iter().zip(&allowed).all(|(amount, allowed)| !allowed || *amount == [0.0; 2]);
        proper.iter_mut().zip(&has_value).filter(|(_, has)| !**has).for_each(|(choice, _)| *choice = NONE);
        let mut policy = proper.clone();
        let mut guess = vec![0.0; graph.size()];
        for (node, choice) in graph.pairs() {
            let (place, source) = sources[choice];
            let state = states[place] as usize;
            if !allowed[choice] {
                amounts[choice] = NO_VALUE;
            } else if self.policy[state] == block.origins[source] && self.bounds[state][0].is_finite() {
                (policy[node], guess[node]) = (choice as u32, self.bounds[state][0]);
            }
        }
        let bounds = if is_all_zero || !is_bounded {
            policy = proper;
            vec![if is_all_zero { [0.0; 2] } else { UNKNOWN }; graph.size()]
        } else {
            let (rounding, watch) = (task.rounding, task.watch);
            let path =
                ShortestPath { graph: &graph, amounts: &amounts, rounding, bonus, is_stiff: Cell::new(false), watch };
            path.bounds(&proper, &mut policy, guess)
        };

        let mut chosen = vec![NONE; states.len()];
        policy
            .iter()
            .filter_map(|&choice| sources.get(choice as usize))
            .for_each(|&(place, it)| chosen[place] = it as u32);
        self.expand(task, states, &block, &free, chosen);
        for (&state, &node) in states.iter().zip(&node_of) {
            self.bounds[state as usize] = if has_value[node as usize] { bounds[node as usize] } else { NO_VALUE };
        }
    }

    /// Gives each state its choice. One in each collapsed loop has been `chosen`, and the others move to that.
    fn expand(&mut self, task: &Task<'_>, states: &[u32], block: &Block, free: &EndComponents, mut chosen: Vec<u32>) {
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
        if !free.members.is_empty() {
            let has_choice: Vec<bool> = chosen.iter().map(|&choice| choice != NONE).collect();
            block.graph.steer(&free.is_inside, |place| has_choice[place], &mut chosen);
        }
        for (&state, choice) in states.iter().zip(chosen) {
            self.policy[state as usize] = block.origins.get(choice as usize).copied().unwrap_or(choice);
        }
    }
}
