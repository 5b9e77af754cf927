//! One strongly connected component on its own, as a shortest-path problem.

use std::cell::Cell;

use surestep_model::Watch;

use super::shortest_path::ShortestPath;
use crate::plan::engine::{NO_VALUE, UNKNOWN};
use crate::plan::graph::{END, Graph, NONE};
use crate::plan::loops::EndComponents;

/// An outcome that leaves the component ends, and pays the value of where it goes. Each choice is repeated until it leaves its state.
pub struct Block {
    pub graph: Graph<f64>,
    /// By choice: bounds on its amount, whether it has none at all, and the index that it had before.
    amounts: Vec<[f64; 2]>,
    pub is_free: Vec<bool>,
    pub origins: Vec<u32>,
    /// Whether it is known that each state has a choice, and that every policy is sure to end.
    pub is_simple: bool,
}

/// Where the iteration begins. A state with no choice to suggest has `NONE`.
pub struct Guess {
    pub policy: Vec<u32>,
    pub values: Vec<f64>,
}

/// The settings of a [`ShortestPath`].
#[derive(Clone, Copy)]
pub struct Solving<'a> {
    pub rounding: f64,
    pub bonus: f64,
    pub watch: &'a Watch,
}

impl Block {
    pub fn with_capacity(states: usize) -> Self {
        let choices = 2 * states;
        Self {
            graph: Graph::with_capacity(states, choices, 2 * choices),
            amounts: Vec::with_capacity(choices),
            is_free: Vec::with_capacity(choices),
            origins: Vec::with_capacity(choices),
            is_simple: false,
        }
    }

    /// Adds a choice with these `moves` to other states and this chance of `ending`, unless it only stays.
    #[inline]
    pub fn add(
        &mut self,
        moves: impl Iterator<Item = (u32, f64)>,
        ending: f64,
        amount: [f64; 2],
        is_free: bool,
        origin: u32,
    ) {
        let mut leaves = ending;
        for (next, chance) in moves {
            leaves += chance;
            self.graph.add_outcome(next, chance);
        }
        if ending > 0.0 {
            self.graph.add_outcome(END, ending);
        }
        if leaves > 0.0 {
            self.graph.close_divided_choice(leaves);
            self.amounts.push([amount[0] / leaves, amount[1] / leaves]);
            self.is_free.push(is_free);
            self.origins.push(origin);
        }
    }

    /// The bounds and the choice of each state, if it has no loop without amounts.
    pub fn solve(&self, Guess { mut policy, values }: Guess, solving: Solving<'_>) -> (Vec<[f64; 2]>, Vec<u32>) {
        let graph = &self.graph;
        let mut proper: Vec<u32> = (0..graph.size()).map(|state| graph.choices(state).start as u32).collect();
        let mut amounts = std::borrow::Cow::from(&self.amounts);
        if !self.is_simple {
            let mut allowed = vec![true; graph.choice_count()];
            let has_value = graph.steer_surely(&mut allowed, |_| false, &mut proper);
            (0..graph.size()).filter(|&state| !has_value[state]).for_each(|state| proper[state] = NONE);
            (0..allowed.len())
                .filter(|&choice| !allowed[choice])
                .for_each(|choice| amounts.to_mut()[choice] = NO_VALUE);
        }
        for (choice, &proper) in policy.iter_mut().zip(&proper) {
            if amounts.get(*choice as usize).is_none_or(|amount| *amount == NO_VALUE) {
                *choice = proper;
            }
        }
        let allowed = || amounts.iter().filter(|amount| **amount != NO_VALUE);
        let is_all_zero = allowed().all(|amount| *amount == [0.0; 2]);
        let mut bounds = if is_all_zero || !allowed().flatten().all(|end| end.is_finite()) {
            policy.clone_from(&proper);
            vec![if is_all_zero { [0.0; 2] } else { UNKNOWN }; graph.size()]
        } else {
            let Solving { rounding, bonus, watch } = solving;
            let (always_ends, is_stiff) = (self.is_simple, Cell::new(false));
            ShortestPath { graph, amounts: &amounts, always_ends, rounding, bonus, is_stiff, watch }.bounds(
                &proper,
                &mut policy,
                values,
            )
        };
        (0..graph.size()).filter(|&state| proper[state] == NONE).for_each(|state| bounds[state] = NO_VALUE);
        (bounds, policy)
    }

    /// The same with each of the `free` loops collapsed into one state. Only one state of such a loop gets a choice.
    pub fn solve_collapsed(
        &self,
        free: &EndComponents,
        guess: Guess,
        solving: Solving<'_>,
    ) -> (Vec<[f64; 2]>, Vec<u32>) {
        let (node_of, others) = free.nodes();
        let mut collapsed = Self::with_capacity(others.len() + free.members.len());
        let mut by_node = Guess { policy: Vec::new(), values: Vec::new() };
        let mut owners = Vec::new();
        for (group, node) in free.groups(&others).zip(0..) {
            let mut suggested = NONE;
            for &state in group {
                for choice in self.graph.choices(state as usize) {
                    let moves = self.graph.moves(choice).map(|(next, &chance)| (node_of[next], chance));
                    let ending = self.graph.outcomes(choice).filter(|(next, _)| *next == END).map(|(_, it)| it).sum();
                    collapsed.add(
                        moves.filter(|(next, _)| *next != node),
                        ending,
                        self.amounts[choice],
                        false,
                        choice as u32,
                    );
                    if collapsed.origins.len() > owners.len() {
                        suggested =
                            if guess.policy[state as usize] == choice as u32 { owners.len() as u32 } else { suggested };
                        owners.push(state as usize);
                    }
                }
            }
            collapsed.graph.close_state();
            by_node.policy.push(suggested);
            by_node.values.push(guess.values[group[0] as usize]);
        }
        let (bounds, policy) = collapsed.solve(by_node, solving);
        let mut chosen = vec![NONE; node_of.len()];
        for choice in policy.into_iter().filter(|&choice| choice != NONE) {
            chosen[owners[choice as usize]] = collapsed.origins[choice as usize];
        }
        (node_of.iter().map(|&node| bounds[node as usize]).collect(), chosen)
    }
}
