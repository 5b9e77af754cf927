//! Policies in every form: stationary, by step, with a memory, or drawn once an episode from several.
//!
//! A *situation* is a state with a level of each counter. Its index is `state * levels + level`, where `levels` is the product of
//! the counters' numbers of levels, and `level` has the first counter as its lowest digit. Episodes begin at level 0.

use std::collections::BTreeMap;

use surestep_numeric::Number;

use crate::{Counter, Mdp, Policy};

/// What to do in each situation. A choice is given by its place among those of its state, from 0.
#[derive(Clone, Debug, PartialEq)]
pub struct Rule<N> {
    /// The place of the one choice, or `RANDOM`. It is 0 in a state with no actions.
    places: Vec<u16>,
    random: BTreeMap<usize, Vec<(usize, N)>>,
}

const RANDOM: u16 = u16::MAX;
/// The most actions of one state.
pub const MOST_ACTIONS: usize = RANDOM as usize;

impl<N: Number> Rule<N> {
    /// The rule that makes the choice at each of these `places`, which are below [`MOST_ACTIONS`].
    pub fn deterministic(places: Vec<u16>) -> Self {
        Self { places, random: BTreeMap::new() }
    }

    /// Gives `situation` these places of choices, with their positive probabilities.
    pub fn set(&mut self, situation: usize, taken: Vec<(usize, N)>) {
        if let [(only, _)] = taken[..] {
            self.places[situation] = only as u16;
            self.random.remove(&situation);
        } else {
            self.places[situation] = RANDOM;
            self.random.insert(situation, taken);
        }
    }

    /// The place of each choice that it can make in `situation`, with its probability.
    #[inline]
    pub fn taken(&self, situation: usize) -> impl Iterator<Item = (usize, N)> + use<'_, N> {
        let place = self.places[situation];
        let random = if place == RANDOM { &self.random[&situation][..] } else { &[] };
        (place != RANDOM).then_some((usize::from(place), N::ONE)).into_iter().chain(random.iter().cloned())
    }

    /// The place of its choice in each situation, if it is never random.
    pub fn places(&self) -> Option<&[u16]> {
        self.random.is_empty().then_some(&self.places)
    }

    /// The same rule in doubles.
    pub fn to_doubles(&self) -> Rule<f64> {
        let doubles =
            |taken: &Vec<(usize, N)>| taken.iter().map(|(place, chance)| (*place, chance.to_double())).collect();
        Rule {
            places: self.places.clone(),
            random: self.random.iter().map(|(at, taken)| (*at, doubles(taken))).collect(),
        }
    }
}

/// One of the policies of a mixture.
#[derive(Clone, Debug, PartialEq)]
pub struct Part<N> {
    /// The chance that an episode follows it.
    pub weight: N,
    /// One rule for all steps, or else one for each step from the first.
    pub rules: Vec<Rule<N>>,
}

/// A policy in any form.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan<N> {
    /// What it remembers.
    pub memory: Vec<Counter>,
    /// One of these is drawn at the start of each episode. Their weights add up to 1.
    pub parts: Vec<Part<N>>,
}

/// The number of situations in each state, or `usize::MAX` if that is more.
pub fn level_count(memory: &[Counter]) -> usize {
    memory.iter().fold(1, |count, counter| count.saturating_mul(counter.levels()))
}

impl<N: Number> Plan<N> {
    /// A stationary policy as a plan. No state may have more than [`MOST_ACTIONS`].
    pub fn of(mdp: &Mdp<N>, policy: &Policy<N>) -> Self {
        let mut rule = Rule::deterministic(vec![0; mdp.size()]);
        for state in mdp.acting_states() {
            let placed = |(choice, chance): (usize, &N)| (choice - mdp.choices(state).start, chance.clone());
            rule.set(state, policy.taken(mdp, state).map(placed).collect());
        }
        Self { memory: Vec::new(), parts: vec![Part { weight: N::ONE, rules: vec![rule] }] }
    }

    /// The stationary policy that it is, if it is one.
    pub fn stationary(&self, mdp: &Mdp<N>) -> Option<Policy<N>> {
        let ([], [Part { rules, .. }]) = (&self.memory[..], &self.parts[..]) else { return None };
        let [rule] = &rules[..] else { return None };
        let mut chances = vec![N::ZERO; mdp.choice_count()];
        for state in mdp.acting_states() {
            rule.taken(state).for_each(|(place, chance)| chances[mdp.choices(state).start + place] = chance);
        }
        Some(Policy(chances))
    }

    /// The same plan in doubles.
    pub fn to_doubles(&self) -> Plan<f64> {
        let doubles = |part: &Part<N>| Part {
            weight: part.weight.to_double(),
            rules: part.rules.iter().map(Rule::to_doubles).collect(),
        };
        Plan { memory: self.memory.clone(), parts: self.parts.iter().map(doubles).collect() }
    }
}
