//! Where a process can go, whatever the probabilities.

use surestep_numeric::Number;

use crate::{Fault, Mdp, Problem, listing, support};

impl<N: Number> Mdp<N> {
    /// The states after the outcomes of `choice` that can happen. `None` is an ending.
    pub(crate) fn possible_next(&self, choice: usize) -> impl Iterator<Item = Option<usize>> {
        self.outcomes(choice)
            .filter(|&outcome| self.probabilities()[outcome] > N::ZERO)
            .map(|outcome| self.next(outcome))
    }

    /// Which states can be visited from `start` by the choices that are `allowed`.
    pub fn reachable(&self, start: &[N], allowed: impl Fn(usize) -> bool) -> Vec<bool> {
        let mut seen = vec![false; self.size()];
        let mut found = Vec::from_iter(support(start));
        found.iter().for_each(|&state| seen[state] = true);
        let mut expanded = 0;
        let acting = self.acting_states().count();
        let mut level_end = 0;
        while expanded < found.len() && found.len() < acting {
            // A level that is taken in order reads the outcomes as they lie in memory.
            if expanded == level_end {
                found[expanded..].sort_unstable();
                level_end = found.len();
            }
            for next in self
                .choices(found[expanded])
                .filter(|&choice| allowed(choice))
                .flat_map(|choice| self.possible_next(choice))
                .flatten()
            {
                if !std::mem::replace(&mut seen[next], true) {
                    found.push(next);
                }
            }
            expanded += 1;
        }
        seen
    }

    /// The states among `kept` from which some policy is sure never to end.
    pub fn states_that_can_avoid_ending(&self, kept: &[bool]) -> Vec<usize> {
        // A choice is lost once it can end or lead to a state whose choices are all lost.
        let mut is_lost = vec![true; self.choice_count()];
        let mut left = vec![0u32; self.size()];
        let mut entering = vec![Vec::new(); self.size()];
        for state in self.acting_states().filter(|&state| kept[state]) {
            for choice in self.choices(state).filter(|&choice| self.possible_next(choice).all(|next| next.is_some())) {
                is_lost[choice] = false;
                left[state] += 1;
                self.possible_next(choice)
                    .flatten()
                    .for_each(|next| entering[next].push((state as u32, choice as u32)));
            }
        }
        let mut waiting: Vec<usize> = (0..self.size()).filter(|&state| left[state] == 0).collect();
        while let Some(lost) = waiting.pop() {
            for (state, choice) in
                std::mem::take(&mut entering[lost]).into_iter().map(|(state, choice)| (state as usize, choice as usize))
            {
                if !std::mem::replace(&mut is_lost[choice], true) {
                    left[state] -= 1;
                    waiting.extend((left[state] == 0).then_some(state));
                }
            }
        }
        (0..self.size()).filter(|&state| left[state] > 0).collect()
    }
}

impl<N: Number> Problem<N> {
    /// The states on which to optimise: all of them, or with discount 1 those that can be visited, from which every
    /// policy must then end.
    pub fn states_to_optimize(&self) -> Result<Vec<bool>, Fault> {
        let start = self.require_start()?;
        if !self.discount.is_one() {
            return Ok((0..self.mdp.size()).map(|state| !self.mdp.choices(state).is_empty()).collect());
        }
        let kept = self.mdp.reachable(start, |_| true);
        let endless = self.mdp.states_that_can_avoid_ending(&kept);
        if endless.is_empty() {
            return Ok(kept);
        }
        let states = listing(endless.iter().map(|&state| self.mdp.states().get(state)));
        let cause =
            format!("the discount is 1, and a policy can go on for ever from {states}, so its value is not defined");
        Err(self.place.fault(cause, "use a discount below 1, or give those actions a chance of ending"))
    }
}
