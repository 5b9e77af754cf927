//! Where a process can stay for ever, and how it can be steered, whatever its probabilities.
//!
//! An *end component* is a set of states with choices that never leave it, and by which each of them can reach every other
//! (de Alfaro, 1997). With probability 1, an episode either ends or stays in one. A *policy* here has the index of a choice for
//! each state, or an index past the last choice where it stops.

use surestep_numeric::Number;

use super::graph::{Components, END, Graph, NONE};

/// The allowed choices that can enter each state, with their own states.
struct Entries {
    first: Vec<u32>,
    pairs: Vec<(u32, u32)>,
}

impl Entries {
    fn new<N: Number>(graph: &Graph<N>, allowed: &[bool]) -> Self {
        let mut first = vec![0u32; graph.size() + 1];
        for choice in (0..graph.choice_count()).filter(|&choice| allowed[choice]) {
            graph.moves(choice).for_each(|(next, _)| first[next] += 1);
        }
        (1..first.len()).for_each(|state| first[state] += first[state - 1]);
        let mut pairs = vec![(0, 0); first[graph.size()] as usize];
        graph.pairs().filter(|(_, choice)| allowed[*choice]).for_each(|(state, choice)| {
            for (next, _) in graph.moves(choice) {
                first[next] -= 1;
                pairs[first[next] as usize] = (state as u32, choice as u32);
            }
        });
        Self { first, pairs }
    }

    fn of(&self, state: usize) -> impl Iterator<Item = (usize, usize)> {
        let span = self.first[state] as usize..self.first[state + 1] as usize;
        self.pairs[span].iter().map(|&(state, choice)| (state as usize, choice as usize))
    }
}

/// The maximal end components of some choices.
pub struct EndComponents {
    /// Whether each choice belongs to one.
    pub is_inside: Vec<bool>,
    /// The index of each state's component, or `NONE`.
    pub of: Vec<u32>,
    pub members: Vec<Vec<u32>>,
}

impl<N: Number> Graph<N> {
    /// Forbids each choice that can enter a state which no allowed choice leaves, unless that state `is_safe`.
    fn forbid_dead_ends(&self, allowed: &mut [bool], is_safe: impl Fn(usize) -> bool) {
        let leaves = |state: usize, choice: usize| self.successors(choice).iter().any(|&next| next as usize != state);
        let entries = Entries::new(self, allowed);
        let mut ways_out = vec![0u32; self.size()];
        self.pairs().for_each(|(state, choice)| ways_out[state] += u32::from(allowed[choice] && leaves(state, choice)));
        let mut waiting: Vec<usize> =
            (0..self.size()).filter(|&state| ways_out[state] == 0 && !is_safe(state)).collect();
        while let Some(dead_end) = waiting.pop() {
            for (state, choice) in entries.of(dead_end) {
                if state != dead_end && std::mem::take(&mut allowed[choice]) {
                    ways_out[state] -= 1;
                    waiting.extend((ways_out[state] == 0 && !is_safe(state)).then_some(state));
                }
            }
        }
    }

    /// The maximal end components of the choices that are `allowed`.
    pub fn end_components(&self, allowed: impl Fn(usize) -> bool) -> EndComponents {
        let mut is_inside: Vec<bool> = (0..self.choice_count()).map(|it| allowed(it) && !self.can_end(it)).collect();
        let mut found = EndComponents { is_inside: Vec::new(), of: vec![NONE; self.size()], members: Vec::new() };
        while is_inside.contains(&true) {
            self.forbid_dead_ends(&mut is_inside, |_| false);
            if !is_inside.contains(&true) {
                break;
            }
            let components = self.components(|_, choice| is_inside[choice]);
            let mut has_changed = false;
            for (state, choice) in self.pairs() {
                if is_inside[choice] && self.moves(choice).any(|(next, _)| components.of[next] != components.of[state])
                {
                    is_inside[choice] = false;
                    has_changed = true;
                }
            }
            if !has_changed {
                for states in components.each().filter(|it| self.choices(it[0] as usize).any(|it| is_inside[it])) {
                    states.iter().for_each(|&state| found.of[state as usize] = found.members.len() as u32);
                    found.members.push(states.to_vec());
                }
                break;
            }
        }
        EndComponents { is_inside, ..found }
    }

    /// The same, faster, given the `components` of all choices.
    pub fn end_components_in(&self, components: &Components, allowed: impl Fn(usize) -> bool) -> EndComponents {
        let mut stays = vec![false; self.choice_count()];
        let mut only_self_loops = true;
        for state in 0..self.size() {
            let is_in_component = |&next: &u32| components.of.get(next as usize) == Some(&components.of[state]);
            for choice in self.choices(state) {
                if self.successors(choice).iter().all(is_in_component) && allowed(choice) {
                    stays[choice] = true;
                    only_self_loops &= self.successors(choice).iter().all(|&next| next as usize == state);
                }
            }
        }
        if !only_self_loops {
            return self.end_components(|choice| stays[choice]);
        }
        let states = (0..self.size()).filter(|&state| stays[self.choices(state)].contains(&true));
        let members: Vec<Vec<u32>> = states.map(|state| vec![state as u32]).collect();
        let mut of = vec![NONE; self.size()];
        members.iter().zip(0..).for_each(|(states, component)| of[states[0] as usize] = component);
        EndComponents { is_inside: stays, of, members }
    }

    /// Which states can reach an ending or a target by allowed choices. Each of them that is no target gets a choice in
    /// `policy` that can bring it nearer, and of those the one that is expected to bring it nearest.
    pub fn steer(&self, allowed: &[bool], is_target: impl Fn(usize) -> bool, policy: &mut [u32]) -> Vec<bool> {
        let entries = Entries::new(self, allowed);
        let mut distances = vec![NONE; self.size()];
        let mut queue: Vec<usize> = (0..self.size()).filter(|&state| is_target(state)).collect();
        queue.iter().for_each(|&state| distances[state] = 0);
        let target_count = queue.len();
        for (state, choice) in self.pairs() {
            if distances[state] == NONE && allowed[choice] && self.can_end(choice) {
                distances[state] = 1;
                queue.push(state);
            }
        }
        let mut expanded = 0;
        while let Some(&nearer) = queue.get(expanded) {
            expanded += 1;
            for (state, _) in entries.of(nearer) {
                if distances[state] == NONE {
                    distances[state] = distances[nearer] + 1;
                    queue.push(state);
                }
            }
        }
        let distance = |next: u32| if next == END { 0 } else { distances[next as usize] };
        for &state in &queue[target_count..] {
            let can_near = |&choice: &usize| {
                allowed[choice] && self.successors(choice).iter().any(|&next| distance(next) < distances[state])
            };
            let expected = |choice: usize| -> f64 {
                self.outcomes(choice).map(|(next, chance)| chance.to_double() * f64::from(distance(next))).sum()
            };
            let ranked = self.choices(state).filter(can_near).map(|choice| (expected(choice), choice as u32));
            policy[state] = ranked.min_by(|one, other| one.0.total_cmp(&other.0)).map_or(NONE, |(_, choice)| choice);
        }
        distances.into_iter().map(|distance| distance != NONE).collect()
    }

    /// Which states can be sure to reach an ending or a target. `allowed` loses the choices that risk any other state, and
    /// `policy` gets choices that do it.
    pub fn steer_surely(
        &self,
        allowed: &mut [bool],
        is_target: impl Fn(usize) -> bool,
        policy: &mut [u32],
    ) -> Vec<bool> {
        loop {
            let can_reach = self.steer(allowed, &is_target, policy);
            let mut has_changed = false;
            if can_reach.contains(&false) {
                for (state, choice) in self.pairs() {
                    if !can_reach[state] || self.moves(choice).any(|(next, _)| !can_reach[next]) {
                        has_changed |= std::mem::take(&mut allowed[choice]);
                    }
                }
            }
            if !has_changed {
                return can_reach;
            }
            self.forbid_dead_ends(allowed, &is_target);
        }
    }

    /// The components of the chain of `policy`.
    pub fn components_under(&self, policy: &[u32]) -> Components {
        self.components(|state, choice| policy[state] as usize == choice)
    }

    /// Those of its `components` that `policy` never leaves.
    pub fn closed_classes<'a>(&self, policy: &[u32], components: &'a Components) -> Vec<&'a [u32]> {
        let stays = |&state: &u32| {
            let choice = policy[state as usize] as usize;
            let is_in_class = |&next: &u32| components.of.get(next as usize) == Some(&components.of[state as usize]);
            choice < self.choice_count() && self.successors(choice).iter().all(is_in_class)
        };
        components.each().filter(|states| states.iter().all(stays)).collect()
    }

    /// Gives `policy` the choices of the `proper` one, which is sure to end or stop, wherever it would go on for ever.
    /// Returns the components of its chain.
    pub fn make_proper(&self, policy: &mut [u32], proper: &[u32]) -> Components {
        loop {
            let components = self.components_under(policy);
            let closed = self.closed_classes(policy, &components).concat();
            if closed.is_empty() {
                return components;
            }
            closed.into_iter().for_each(|state| policy[state as usize] = proper[state as usize]);
        }
    }

    /// In a graph that is one end component, steers `policy` to one of its closed classes: that of the state with the greatest
    /// `merit`. Returns the states of that class.
    pub fn make_unichain(&self, policy: &mut [u32], merit: impl Fn(usize) -> f64) -> Vec<u32> {
        let components = self.components_under(policy);
        let classes = self.closed_classes(policy, &components);
        let best = |class: &[u32]| class.iter().map(|&state| merit(state as usize)).fold(f64::NEG_INFINITY, f64::max);
        let ranked = classes.iter().map(|class| (best(class), *class));
        let class = ranked.max_by(|one, other| one.0.total_cmp(&other.0)).map_or(&[][..], |(_, class)| class);
        if classes.len() > 1 {
            let is_chosen: Vec<bool> = self.pairs().map(|(state, choice)| policy[state] as usize == choice).collect();
            let is_in_class = |state: usize| components.of[state] == components.of[class[0] as usize];
            let gets_there = self.steer(&is_chosen, is_in_class, policy);
            self.steer(&vec![true; self.choice_count()], |state| gets_there[state], policy);
        }
        class.to_vec()
    }

    /// The graph with one node for each group of states, and the choices that are `kept`. An outcome leads to
    /// `node_of` its state. Also gives the index that each choice had.
    pub fn regrouped<'a>(
        &self,
        groups: impl Iterator<Item = &'a [u32]>,
        kept: impl Fn(usize) -> bool,
        node_of: impl Fn(usize) -> u32,
    ) -> (Self, Vec<u32>) {
        let mut graph = Self::new();
        let mut origins = Vec::new();
        for group in groups {
            for choice in group.iter().flat_map(|&state| self.choices(state as usize)).filter(|&choice| kept(choice)) {
                for (next, chance) in self.outcomes(choice) {
                    graph.add_outcome(if next == END { END } else { node_of(next as usize) }, chance.clone());
                }
                graph.close_choice();
                origins.push(choice as u32);
            }
            graph.close_state();
        }
        (graph, origins)
    }
}

impl EndComponents {
    /// The place of each state among the members of its component.
    pub fn places(&self) -> Vec<u32> {
        let mut places = vec![NONE; self.of.len()];
        self.members
            .iter()
            .flat_map(|states| states.iter().zip(0..))
            .for_each(|(&state, at)| places[state as usize] = at);
        places
    }

    /// One `component` of `graph` on its own, with the index that each choice had. `places` are its [`places`](Self::places).
    pub fn alone<N: Number>(&self, graph: &Graph<N>, component: usize, places: &[u32]) -> (Graph<N>, Vec<u32>) {
        graph.regrouped(self.members[component].chunks(1), |choice| self.is_inside[choice], |state| places[state])
    }

    /// Each state's node once each component is collapsed into one, and the other states, whose nodes come last.
    pub fn nodes(&self) -> (Vec<u32>, Vec<u32>) {
        let others: Vec<u32> = (0..self.of.len() as u32).filter(|&state| self.of[state as usize] == NONE).collect();
        let mut nodes = self.of.clone();
        others.iter().zip(self.members.len() as u32..).for_each(|(&state, node)| nodes[state as usize] = node);
        (nodes, others)
    }

    /// The states of each node, given the `others` of [`nodes`](Self::nodes).
    pub fn groups<'a>(&'a self, others: &'a [u32]) -> impl Iterator<Item = &'a [u32]> {
        self.members.iter().map(Vec::as_slice).chain(others.chunks(1))
    }
}
