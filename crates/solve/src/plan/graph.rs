//! A decision process without names or amounts, in compressed rows, and its strongly connected components.

use std::ops::Range;

use surestep_numeric::Number;

/// What follows an outcome that ends the episode.
pub const END: u32 = u32::MAX;
/// Stands where there is no component or no choice.
pub const NONE: u32 = u32::MAX;

/// A state has a run of choices, and a choice a run of outcomes with positive chances that add up to 1.
#[derive(Clone, Debug)]
pub struct Graph<N> {
    first_choice: Vec<u32>,
    first_outcome: Vec<u32>,
    next: Vec<u32>,
    chances: Vec<N>,
}

impl<N: Number> Graph<N> {
    /// It has no state yet. Add each choice's outcomes and close it, and close each state after its choices.
    pub fn new() -> Self {
        Self { first_choice: vec![0], first_outcome: vec![0], next: Vec::new(), chances: Vec::new() }
    }

    /// The same with room for so many states, choices and outcomes.
    pub fn with_capacity(states: usize, choices: usize, outcomes: usize) -> Self {
        let mut graph = Self::new();
        graph.first_choice.reserve(states);
        graph.first_outcome.reserve(choices);
        graph.next.reserve(outcomes);
        graph.chances.reserve(outcomes);
        graph
    }

    #[inline]
    pub fn add_outcome(&mut self, next: u32, chance: N) {
        self.next.push(next);
        self.chances.push(chance);
    }

    #[inline]
    pub fn close_choice(&mut self) {
        self.first_outcome.push(self.next.len() as u32);
    }

    /// The same, with its chances divided by their `sum`.
    #[inline]
    pub fn close_divided_choice(&mut self, sum: N) {
        if sum != N::ONE {
            let first = self.first_outcome[self.choice_count()] as usize;
            self.chances[first..].iter_mut().for_each(|chance| *chance = chance.clone() / &sum);
        }
        self.close_choice();
    }

    #[inline]
    pub fn close_state(&mut self) {
        self.first_choice.push(self.choice_count() as u32);
    }

    pub fn size(&self) -> usize {
        self.first_choice.len() - 1
    }

    pub fn choice_count(&self) -> usize {
        self.first_outcome.len() - 1
    }

    pub fn outcome_count(&self) -> usize {
        self.next.len()
    }

    #[inline]
    pub fn choices(&self, state: usize) -> Range<usize> {
        self.first_choice[state] as usize..self.first_choice[state + 1] as usize
    }

    /// Each state with each of its choices.
    pub fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.size()).flat_map(|state| self.choices(state).map(move |choice| (state, choice)))
    }

    #[inline]
    fn span(&self, choice: usize) -> Range<usize> {
        self.first_outcome[choice] as usize..self.first_outcome[choice + 1] as usize
    }

    /// What can follow `choice`.
    #[inline]
    pub fn successors(&self, choice: usize) -> &[u32] {
        &self.next[self.span(choice)]
    }

    /// The same with their chances.
    #[inline]
    pub fn outcomes(&self, choice: usize) -> impl Iterator<Item = (u32, &N)> + Clone {
        self.successors(choice).iter().copied().zip(&self.chances[self.span(choice)])
    }

    /// The outcomes of `choice` that go on.
    #[inline]
    pub fn moves(&self, choice: usize) -> impl Iterator<Item = (usize, &N)> + Clone {
        self.outcomes(choice).filter(|(next, _)| *next != END).map(|(next, chance)| (next as usize, chance))
    }

    pub fn can_end(&self, choice: usize) -> bool {
        self.successors(choice).contains(&END)
    }

    /// The components of the edges of the choices that are `allowed`, which is asked of a state and its choice.
    pub fn components(&self, allowed: impl Fn(usize, usize) -> bool) -> Components {
        let mut first = Vec::with_capacity(self.size() + 1);
        let mut targets = Vec::with_capacity(self.next.len());
        first.push(0);
        for state in 0..self.size() {
            for choice in self.choices(state).filter(|&choice| allowed(state, choice)) {
                self.successors(choice).iter().for_each(|&next| targets.push(next));
            }
            first.push(targets.len() as u32);
        }
        Components::new(&first, &targets)
    }

    /// The components of the edges of all choices.
    pub fn all_components(&self) -> Components {
        let first: Vec<u32> = self.first_choice.iter().map(|&choice| self.first_outcome[choice as usize]).collect();
        Components::new(&first, &self.next)
    }

    /// Which states can be visited from `roots` by any choices.
    pub fn reachable(&self, roots: impl IntoIterator<Item = usize>) -> Vec<bool> {
        let mut is_seen = vec![false; self.size()];
        let mut waiting = Vec::from_iter(roots);
        while let Some(state) = waiting.pop() {
            if !std::mem::replace(&mut is_seen[state], true) {
                waiting.extend(self.choices(state).flat_map(|choice| self.moves(choice)).map(|(next, _)| next));
            }
        }
        is_seen
    }
}

/// Strongly connected components. Each comes after those that it can reach.
pub struct Components {
    /// Within a component, each state comes after most of its successors.
    pub order: Vec<u32>,
    starts: Vec<u32>,
    /// The index of each state's component.
    pub of: Vec<u32>,
}

impl Components {
    /// By Tarjan's algorithm (1972), without recursion. The edges of state s are `targets[first[s]..first[s + 1]]`.
    fn new(first: &[u32], targets: &[u32]) -> Self {
        struct Visit {
            state: u32,
            edge: u32,
            /// The least number of an open state that it is known to reach.
            lowest: u32,
            /// How many states were finished and open when it began.
            finished_before: u32,
        }
        let size = first.len() - 1;
        let mut found =
            Self { order: Vec::with_capacity(size), starts: Vec::with_capacity(size + 1), of: vec![NONE; size] };
        found.starts.push(0);
        // 0 before a state's visit, and `NONE` once its component is closed.
        let mut numbers = vec![0u32; size];
        let mut count = 0;
        let mut path: Vec<Visit> = Vec::new();
        let mut finished: Vec<u32> = Vec::new();
        for root in (0..size as u32).rev() {
            let mut entered = (numbers[root as usize] == 0).then_some(root);
            loop {
                if let Some(state) = entered.take() {
                    count += 1;
                    numbers[state as usize] = count;
                    let finished_before = finished.len() as u32;
                    path.push(Visit { state, edge: first[state as usize], lowest: count, finished_before });
                }
                let Some(visit) = path.last_mut() else { break };
                while entered.is_none() && visit.edge < first[visit.state as usize + 1] {
                    let next = targets[visit.edge as usize];
                    visit.edge += 1;
                    match numbers.get(next as usize) {
                        Some(0) => entered = Some(next),
                        Some(&number) => visit.lowest = visit.lowest.min(number),
                        None => {}
                    }
                }
                if entered.is_some() {
                    continue;
                }
                let Visit { state, lowest, finished_before, .. } = *visit;
                path.pop();
                finished.push(state);
                if lowest == numbers[state as usize] {
                    for member in finished.drain(finished_before as usize..) {
                        numbers[member as usize] = NONE;
                        found.of[member as usize] = found.starts.len() as u32 - 1;
                        found.order.push(member);
                    }
                    found.starts.push(found.order.len() as u32);
                } else if let Some(parent) = path.last_mut() {
                    parent.lowest = parent.lowest.min(lowest);
                }
            }
        }
        found
    }

    /// Those of a list of `targets` for each state.
    pub fn of_edges(targets: &[Vec<u32>]) -> Self {
        let mut first = vec![0];
        targets.iter().for_each(|own| first.push(first[first.len() - 1] + own.len() as u32));
        Self::new(&first, &targets.concat())
    }

    /// Where each component lies in `order`.
    pub fn spans(&self) -> impl Iterator<Item = Range<usize>> {
        self.starts.windows(2).map(|pair| pair[0] as usize..pair[1] as usize)
    }

    /// The states of each component.
    pub fn each(&self) -> impl Iterator<Item = &[u32]> {
        self.spans().map(|span| &self.order[span])
    }
}
