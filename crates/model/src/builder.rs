//! Turns rows of transitions, in any order, into a validated [`Mdp`].

use surestep_numeric::Number;

use crate::names::as_number;
use crate::{Fault, FaultKind, Faults, Mdp, NameKind, Names, Place, Rescaled};

/// Marks a terminated outcome in `next` until the states are counted.
const ENDS: u32 = 1 << 31;

/// One row of transitions.
pub struct Outcome<'a, N> {
    /// The state, as [`MdpBuilder::states`] numbers it.
    pub state: usize,
    /// The action's name.
    pub action: &'a str,
    /// The next state.
    pub next: usize,
    /// The probability.
    pub probability: N,
    /// The reward, then each cost.
    pub signals: &'a [N],
    /// Whether the episode ends.
    pub terminated: bool,
    /// The line that it came from, or 0 where there are no lines.
    pub line: u64,
}

/// Consecutive rows with one state and action. Files mostly keep these together, so a run costs less than its rows.
struct Run {
    state: u32,
    action: u32,
    first: u32,
    length: u32,
    line: u32,
}

/// Collects outcomes.
pub struct MdpBuilder<N> {
    place: Place,
    mdp: Mdp<N>,
    runs: Vec<Run>,
    order_is_given: bool,
}

impl<N: Number> MdpBuilder<N> {
    /// The most outcomes that a model may have.
    pub const MOST_OUTCOMES: usize = if N::EXACT { 5_000_000 } else { 500_000_000 };

    /// Starts a model with these costs. Without `states`, numbered states go in numerical order and others in the
    /// order of their first rows.
    pub fn new(place: Place, states: Option<Names>, costs: Names) -> Self {
        let order_is_given = states.is_some();
        let mdp = Mdp {
            states: states.unwrap_or_default(),
            actions: Names::default(),
            signals: vec![Vec::new(); costs.count() + 1],
            costs,
            first_choice: Vec::new(),
            action_of: Vec::new(),
            first_outcome: Vec::new(),
            next: Vec::new(),
            ended_in: Vec::new(),
            probability: Vec::new(),
        };
        Self { place, mdp, runs: Vec::new(), order_is_given }
    }

    /// The states so far.
    #[inline]
    pub fn states(&self) -> &Names {
        &self.mdp.states
    }

    /// The index of a state, which is added unless the states were listed.
    #[inline]
    pub fn state(&mut self, name: &str) -> Option<usize> {
        if self.order_is_given { self.mdp.states.find(name) } else { Some(self.mdp.states.insert(name)) }
    }

    /// The fault of a model with `count` outcomes, if that is too many.
    pub fn check_size(count: usize, place: impl FnOnce() -> Place) -> Result<(), Fault> {
        if count <= Self::MOST_OUTCOMES {
            return Ok(());
        }
        let most = Self::MOST_OUTCOMES;
        let kind = if N::EXACT { "exact work" } else { "a model" };
        Err(place()
            .fault(
                format!("the transitions pass {most} outcomes, the limit for {kind}"),
                "list fewer next states, or merge states",
            )
            .of_kind(FaultKind::TooLarge))
    }

    /// Notes the types in which a table has the names of the states and of the actions.
    pub fn note_stored_kinds(&mut self, states: Option<NameKind>, actions: Option<NameKind>) {
        self.mdp.states.stored_as = states;
        self.mdp.actions.stored_as = actions;
    }

    /// Adds an outcome.
    #[inline]
    pub fn push(&mut self, row: Outcome<'_, N>) -> Result<(), Fault> {
        let mdp = &mut self.mdp;
        let count = self.runs.last().map_or(0, |run| run.first + run.length);
        Self::check_size(count as usize + 1, || self.place.at(row.line))?;
        let state = row.state as u32;
        let action = mdp.actions.insert(row.action) as u32;
        match self.runs.last_mut() {
            Some(run) if (run.state, run.action) == (state, action) => run.length += 1,
            _ => self.runs.push(Run { state, action, first: count, length: 1, line: row.line as u32 }),
        }
        mdp.next.push(row.next as u32 | if row.terminated { ENDS } else { 0 });
        mdp.probability.push(row.probability);
        for (column, amount) in mdp.signals.iter_mut().zip(row.signals) {
            if !column.is_empty() || *amount != N::ZERO {
                column.resize(count as usize, N::ZERO);
                column.push(amount.clone());
            }
        }
        Ok(())
    }

    /// Adds more outcomes of the latest state and action, none of which ends the episode. `signal(index)` gives their
    /// amounts, which are zeros if it is empty. Returns whether it did: all must be at hand as finite doubles.
    #[inline]
    pub fn push_more<'a>(
        &mut self,
        next: &[u32],
        probabilities: &[f64],
        signal: impl Fn(usize) -> Option<&'a [f64]>,
    ) -> bool {
        let mdp = &mut self.mdp;
        let count = mdp.next.len();
        let are_finite = |numbers: &[f64]| numbers.iter().all(|number| number.is_finite());
        let fits = |amounts: &[f64]| (amounts.is_empty() || amounts.len() == next.len()) && are_finite(amounts);
        let is_sound = !N::EXACT
            && count + next.len() <= Self::MOST_OUTCOMES
            && probabilities.len() == next.len()
            && are_finite(probabilities)
            && (0..mdp.signals.len()).all(|index| signal(index).is_some_and(fits));
        let Some(run) = self.runs.last_mut().filter(|_| is_sound) else { return false };
        let stored = |&number: &f64| N::from_stored(number).unwrap_or(N::ZERO);
        run.length += next.len() as u32;
        mdp.next.extend_from_slice(next);
        mdp.probability.extend(probabilities.iter().map(stored));
        for (index, column) in mdp.signals.iter_mut().enumerate() {
            let amounts = signal(index).unwrap_or_default();
            if !column.is_empty() || amounts.iter().any(|amount| *amount != 0.0) {
                column.resize(count, N::ZERO);
                column.extend(amounts.iter().map(stored));
                column.resize(count + next.len(), N::ZERO);
            }
        }
        true
    }

    /// The states that only stay where they are, with no reward or cost. Formats without termination write endings so.
    pub fn idle_states(&self) -> Vec<usize> {
        let mdp = &self.mdp;
        let mut is_idle = vec![false; mdp.states.count()];
        self.runs.iter().for_each(|run| is_idle[run.state as usize] = true);
        for run in &self.runs {
            let stays = |row: usize| {
                mdp.next[row] & !ENDS == run.state
                    && mdp.signals.iter().all(|column| column.get(row).is_none_or(|amount| *amount == N::ZERO))
            };
            is_idle[run.state as usize] &= (run.first as usize..(run.first + run.length) as usize).all(stays);
        }
        (0..is_idle.len()).filter(|&state| is_idle[state]).collect()
    }

    /// Ends the episode on entering an idle state.
    pub fn end_at_idle_states(&mut self) {
        self.end_at(&self.idle_states());
    }

    /// Ends the episode on entering a state with one of these `names`, if it has no rows.
    pub fn end_at_states_without_rows<'a>(&mut self, names: impl Iterator<Item = &'a str>) {
        let has_no_rows = |&state: &usize| self.runs.iter().all(|run| run.state as usize != state);
        let states: Vec<usize> = names.filter_map(|name| self.mdp.states.find(name)).filter(has_no_rows).collect();
        if !states.is_empty() {
            self.end_at(&states);
        }
    }

    fn end_at(&mut self, states: &[usize]) {
        let ends = self.mdp.marks(states);
        self.mdp.next.iter_mut().filter(|next| ends[(**next & !ENDS) as usize]).for_each(|next| *next |= ENDS);
    }

    /// Sorts and validates the rows. If this adds to `faults`, the model serves only to look for more of them.
    pub fn finish(mut self, rescaled: &mut Rescaled, faults: &mut Faults) -> Result<Mdp<N>, Fault> {
        if self.runs.is_empty() {
            return Err(self
                .place
                .fault("there are no transitions", "add a row for each outcome of each state and action"));
        }
        if !self.order_is_given {
            self.renumber_states();
        }
        let lines = self.group_by_choice();
        let Self { place, mut mdp, .. } = self;
        let mut is_stuck: Vec<bool> = (0..mdp.size()).map(|state| mdp.choices(state).is_empty()).collect();
        for state in 0..mdp.size() {
            for choice in mdp.choices(state) {
                let outcomes = mdp.outcomes(choice);
                let place = || place.at(lines[choice].into());
                let subject =
                    |mdp: &Mdp<N>| format!("action {:?} in state {:?}", mdp.action_name(choice), mdp.states.get(state));
                if let Err(cause) = rescaled.settle(&mut mdp.probability[outcomes.clone()]) {
                    let help =
                        cause.help("give each outcome of this action one row, with probabilities that add up to 1");
                    faults.push(place().fault(format!("the probabilities of {} {cause}", subject(&mdp)), help));
                }
                for outcome in outcomes {
                    let next = mdp.next[outcome];
                    if next & ENDS != 0 {
                        mdp.ended_in.push((outcome as u32, next & !ENDS));
                        mdp.next[outcome] = mdp.size() as u32;
                    } else if is_stuck[next as usize] && mdp.probability[outcome] > N::ZERO {
                        is_stuck[next as usize] = false;
                        let cause = format!(
                            "{} leads to state {:?}, which has no rows",
                            subject(&mdp),
                            mdp.states.get(next as usize)
                        );
                        faults.push(
                            place().fault(cause, "add its rows, or mark the outcomes that enter it as terminated"),
                        );
                    }
                }
            }
        }
        Ok(mdp)
    }

    fn renumber_states(&mut self) {
        let states = &self.mdp.states;
        let keys = states.iter().map(as_number).collect::<Option<Vec<usize>>>().unwrap_or_else(|| {
            let mut first_runs = vec![usize::MAX; states.count()];
            self.runs.iter().enumerate().rev().for_each(|(index, run)| first_runs[run.state as usize] = index);
            first_runs
        });
        let mut order: Vec<usize> = (0..states.count()).collect();
        order.sort_by_key(|&state| keys[state]);
        let mut renumbered = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(&state, new)| renumbered[state] = new);
        let mut in_order: Names = order.iter().map(|&state| states.get(state)).collect();
        in_order.stored_as = states.stored_as;
        self.mdp.states = in_order;
        self.runs.iter_mut().for_each(|run| run.state = renumbered[run.state as usize]);
        self.mdp.next.iter_mut().for_each(|next| *next = renumbered[(*next & !ENDS) as usize] | *next & ENDS);
    }

    /// Fills in the offsets, moves each choice's outcomes together, and returns each choice's first line.
    fn group_by_choice(&mut self) -> Vec<u32> {
        let mdp = &mut self.mdp;
        let mut runs = std::mem::take(&mut self.runs);
        let in_order = runs.is_sorted_by_key(|run| (run.state, run.action));
        runs.sort_unstable_by_key(|run| (run.state, run.action, run.first));
        let mut lines = Vec::new();
        let mut count = 0;
        for choice in runs.chunk_by(|one, other| (one.state, one.action) == (other.state, other.action)) {
            mdp.first_choice.resize(choice[0].state as usize + 1, lines.len() as u32);
            mdp.action_of.push(choice[0].action);
            mdp.first_outcome.push(count);
            lines.push(choice[0].line);
            count += choice.iter().map(|run| run.length).sum::<u32>();
        }
        mdp.first_choice.resize(mdp.states.count() + 1, lines.len() as u32);
        mdp.first_outcome.push(count);
        if !in_order {
            let order: Vec<u32> = runs.into_iter().flat_map(|run| run.first..run.first + run.length).collect();
            mdp.next = order.iter().map(|&from| mdp.next[from as usize]).collect();
            for column in mdp.signals.iter_mut().chain([&mut mdp.probability]).filter(|column| !column.is_empty()) {
                *column = order.iter().map(|&from| std::mem::replace(&mut column[from as usize], N::ZERO)).collect();
            }
        }
        lines
    }
}
