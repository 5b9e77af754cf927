//! The joint law of next state, reward, costs and termination, in compressed rows.

use std::ops::Range;

use surestep_numeric::Number;

use crate::Names;

/// The reward, or one of the costs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// The reward.
    Reward,
    /// The cost with this index.
    Cost(usize),
}

/// A validated finite decision process.
///
/// A state has a run of *choices*, one for each available action, and a choice has a run of *outcomes*. In doubles
/// an outcome takes 12 bytes, and 8 more for each signal that is not zero throughout.
#[derive(Clone, Debug)]
pub struct Mdp<N> {
    pub(crate) states: Names,
    pub(crate) actions: Names,
    pub(crate) costs: Names,
    pub(crate) first_choice: Vec<u32>,
    pub(crate) action_of: Vec<u32>,
    pub(crate) first_outcome: Vec<u32>,
    /// A terminated outcome leads to the index after the last state, so that a sweep needs no branch.
    pub(crate) next: Vec<u32>,
    /// The state that each terminated outcome names, by outcome.
    pub(crate) ended_in: Vec<(u32, u32)>,
    pub(crate) probability: Vec<N>,
    /// The reward, then each cost. An empty column is zero.
    pub(crate) signals: Vec<Vec<N>>,
}

impl<N: Number> Mdp<N> {
    /// The states.
    pub fn states(&self) -> &Names {
        &self.states
    }

    /// The actions of all states together.
    pub fn actions(&self) -> &Names {
        &self.actions
    }

    /// The costs.
    pub fn costs(&self) -> &Names {
        &self.costs
    }

    /// The number of states.
    pub fn size(&self) -> usize {
        self.states.count()
    }

    /// The number of pairs of a state and an available action.
    pub fn choice_count(&self) -> usize {
        self.action_of.len()
    }

    /// The choices of a state. There are none where episodes only end.
    #[inline]
    pub fn choices(&self, state: usize) -> Range<usize> {
        self.first_choice[state] as usize..self.first_choice[state + 1] as usize
    }

    /// The states that have actions.
    pub fn acting_states(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.size()).filter(|&state| !self.choices(state).is_empty())
    }

    /// Each state with each of its choices.
    pub fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.size()).flat_map(|state| self.choices(state).map(move |choice| (state, choice)))
    }

    /// The index of a choice's action.
    pub fn action(&self, choice: usize) -> usize {
        self.action_of[choice] as usize
    }

    /// The name of a choice's action.
    pub fn action_name(&self, choice: usize) -> &str {
        self.actions.get(self.action(choice))
    }

    /// The choice of `action` in `state`, if it is available.
    pub fn find_choice(&self, state: usize, action: usize) -> Option<usize> {
        let choices = self.choices(state);
        self.action_of[choices.clone()].binary_search(&(action as u32)).ok().map(|offset| choices.start + offset)
    }

    /// The outcomes of a choice.
    #[inline]
    pub fn outcomes(&self, choice: usize) -> Range<usize> {
        self.first_outcome[choice] as usize..self.first_outcome[choice + 1] as usize
    }

    /// Where each state's choices start and where each choice's outcomes start, each with one more entry for the end.
    pub fn offsets(&self) -> [&[u32]; 2] {
        [&self.first_choice, &self.first_outcome]
    }

    /// The reward, then each cost.
    pub fn signals(&self) -> impl Iterator<Item = Signal> + Clone + use<N> {
        std::iter::once(Signal::Reward).chain((0..self.costs.count()).map(Signal::Cost))
    }

    /// The reward or cost of each outcome. It is empty if they are all zero.
    #[inline]
    pub fn amounts(&self, signal: Signal) -> &[N] {
        match signal {
            Signal::Reward => &self.signals[0],
            Signal::Cost(cost) => &self.signals[cost + 1],
        }
    }

    /// The probability of each outcome.
    pub fn probabilities(&self) -> &[N] {
        &self.probability
    }

    /// The state after each outcome, or [`size`](Self::size) where it ends the episode.
    pub fn successors(&self) -> &[u32] {
        &self.next
    }

    /// The state after an outcome, unless it ends the episode.
    #[inline]
    pub fn next(&self, outcome: usize) -> Option<usize> {
        Some(self.next[outcome] as usize).filter(|&state| state < self.size())
    }

    /// The next state that an outcome's row names, whether or not the episode ends there.
    pub fn named_next(&self, outcome: usize) -> usize {
        let ending = || self.ended_in[self.ended_in.partition_point(|&(at, _)| (at as usize) < outcome)].1 as usize;
        self.next(outcome).unwrap_or_else(ending)
    }

    /// The reward or cost of an outcome.
    #[inline]
    pub fn amount(&self, signal: Signal, outcome: usize) -> N {
        self.amounts(signal).get(outcome).cloned().unwrap_or(N::ZERO)
    }

    /// The expectation of `of(outcome)` under a choice.
    pub fn expectation(&self, choice: usize, of: impl Fn(usize) -> N) -> N {
        N::total(self.outcomes(choice).map(|outcome| of(outcome) * &self.probability[outcome]))
    }

    /// The expected reward or cost of a choice, and the discounted `values` after it.
    pub fn action_value(&self, choice: usize, signal: Signal, discount: &N, values: &[N]) -> N {
        self.expectation(choice, |outcome| {
            self.next(outcome).map_or(N::ZERO, |next| values[next].clone() * discount) + &self.amount(signal, outcome)
        })
    }

    /// The same process in doubles.
    pub fn to_doubles(&self) -> Mdp<f64> {
        Mdp {
            states: self.states.clone(),
            actions: self.actions.clone(),
            costs: self.costs.clone(),
            first_choice: self.first_choice.clone(),
            action_of: self.action_of.clone(),
            first_outcome: self.first_outcome.clone(),
            next: self.next.clone(),
            ended_in: self.ended_in.clone(),
            probability: doubles(&self.probability),
            signals: self.signals.iter().map(|column| doubles(column)).collect(),
        }
    }
}

pub(crate) fn doubles<N: Number>(values: &[N]) -> Vec<f64> {
    values.iter().map(Number::to_double).collect()
}
