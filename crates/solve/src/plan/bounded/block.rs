//! One strongly connected component on its own, as a shortest-path problem.

use std::cell::Cell;

use surestep_model::Watch;

use super::shortest_path::{LEAST_BONUS, ShortestPath};
use crate::plan::engine::{NO_VALUE, UNKNOWN};
use crate::plan::graph::{Components, END, Graph, NONE};
use crate::plan::loops::EndComponents;

/// Neighbours on a plateau differ by at most this many bonuses.
const PLATEAU_STEP: f64 = 100.0;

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
    /// How often plateaus may still be merged.
    pub merges: usize,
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
            let Solving { rounding, bonus, merges, watch } = solving;
            let (always_ends, is_stiff) = (self.is_simple, Cell::new(false));
            let path = ShortestPath { graph, amounts: &amounts, always_ends, rounding, bonus, is_stiff, watch };
            let (mut bounds, lacks_upper) = path.bounds(&proper, &mut policy, values);
            if lacks_upper && merges > 0 {
                self.narrow_by_plateaus(&mut bounds, &policy, Solving { merges: merges - 1, ..solving });
            }
            bounds
        };
        (0..graph.size()).filter(|&state| proper[state] == NONE).for_each(|state| bounds[state] = NO_VALUE);
        (bounds, policy)
    }

    /// Its loops without amounts, if it has any.
    pub fn free_loops(&self) -> Option<EndComponents> {
        (!self.is_simple)
            .then(|| self.graph.end_components(|choice| self.is_free[choice]))
            .filter(|it| !it.members.is_empty())
    }

    /// The same with each of the `free` loops collapsed into one state. Only one state of such a loop gets a choice.
    pub fn solve_collapsed(
        &self,
        free: &EndComponents,
        guess: Guess,
        solving: Solving<'_>,
    ) -> (Vec<[f64; 2]>, Vec<u32>) {
        let (node_of, others) = free.nodes();
        let (collapsed, owners, guess) = self.merged(free.groups(&others), &node_of, &guess);
        let (bounds, policy) = collapsed.solve(guess, solving);
        let mut chosen = vec![NONE; node_of.len()];
        for choice in policy.into_iter().filter(|&choice| choice != NONE) {
            chosen[owners[choice as usize]] = collapsed.origins[choice as usize];
        }
        (node_of.iter().map(|&node| bounds[node as usize]).collect(), chosen)
    }

    /// The block with one state for each of the `groups`, which has the choices of them all. Also gives the state that each
    /// choice was of, and the same guess.
    fn merged<'a>(
        &self,
        groups: impl Iterator<Item = &'a [u32]>,
        node_of: &[u32],
        guess: &Guess,
    ) -> (Self, Vec<usize>, Guess) {
        let mut merged = Self::with_capacity(node_of.len());
        let mut by_node = Guess { policy: Vec::new(), values: Vec::new() };
        let mut owners = Vec::new();
        for (group, node) in groups.zip(0..) {
            let mut suggested = NONE;
            for state in group.iter().map(|&state| state as usize) {
                for choice in self.graph.choices(state) {
                    let moves = self.graph.moves(choice).map(|(next, &chance)| (node_of[next], chance));
                    let ending = self.graph.outcomes(choice).filter(|(next, _)| *next == END).map(|(_, it)| it).sum();
                    let moves = moves.filter(|(next, _)| *next != node);
                    merged.add(moves, ending, self.amounts[choice], self.is_free[choice], choice as u32);
                    if merged.origins.len() > owners.len() {
                        suggested = if guess.policy[state] == choice as u32 { owners.len() as u32 } else { suggested };
                        owners.push(state);
                    }
                }
            }
            merged.graph.close_state();
            by_node.policy.push(suggested);
            by_node.values.push(guess.values[group[0] as usize]);
        }
        (merged, owners, by_node)
    }

    /// Lowers the upper `bounds` where a policy can dawdle for ages at no loss, as on a wide frozen lake.
    ///
    /// It merges each *plateau*: states of nearly one value, between which choices without amounts move. A policy may then
    /// jump within a plateau, which can only raise the best values, and hardly does. A choice that stays in one is dropped, so
    /// none with an amount may stay, unless that is a loss.
    fn narrow_by_plateaus(&self, bounds: &mut [[f64; 2]], policy: &[u32], solving: Solving<'_>) {
        let graph = &self.graph;
        let guess = Guess { policy: policy.to_vec(), values: bounds.iter().map(|[lower, _]| *lower).collect() };
        let mut neighbours = vec![Vec::new(); graph.size()];
        for (state, choice) in graph.pairs().filter(|&(state, choice)| self.is_free[choice] && policy[state] != NONE) {
            let value = guess.values[state];
            let step = PLATEAU_STEP * solving.bonus.max(LEAST_BONUS * value.abs());
            if graph.moves(choice).all(|(next, _)| policy[next] != NONE && (guess.values[next] - value).abs() <= step) {
                for (next, _) in graph.moves(choice) {
                    neighbours[state].push(next as u32);
                    neighbours[next].push(state as u32);
                }
            }
        }
        let plateaus = Components::of_edges(&neighbours);
        let gains_within = |(state, choice): (usize, usize)| {
            let is_within = |&next: &u32| plateaus.of.get(next as usize) == Some(&plateaus.of[state]);
            self.amounts[choice][1] > 0.0 && graph.successors(choice).iter().all(is_within)
        };
        if graph.pairs().any(gains_within) {
            return;
        }
        let (merged, _, guess) = self.merged(plateaus.each(), &plateaus.of, &guess);
        let (relaxed, _) = match merged.free_loops() {
            Some(free) => merged.solve_collapsed(&free, guess, solving),
            None => merged.solve(guess, solving),
        };
        for state in (0..bounds.len()).filter(|&state| policy[state] != NONE) {
            bounds[state][1] = bounds[state][1].min(relaxed[plateaus.of[state] as usize][1]);
        }
    }
}
