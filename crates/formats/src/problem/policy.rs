//! Policies, from a problem file or from a table.

use std::path::Path;

use surestep_model::{Fault, Faults, Mdp, Place, Policy, Problem, Rescaled, listing};
use surestep_numeric::Number;

use super::by_state::find_state;
use super::document::Node;
use crate::{Cell, Memory, choose_from, write_table};

struct PolicyBuilder<'a, N> {
    mdp: &'a Mdp<N>,
    name: String,
    place: Place,
    chances: Vec<N>,
    is_set: Vec<bool>,
    /// The line on which each state is first listed.
    lines: Vec<Option<u64>>,
    /// The entries under `"*"`.
    rest: Vec<(String, N, Place)>,
    faults: Faults,
}

impl<'a, N: Number> PolicyBuilder<'a, N> {
    fn new(mdp: &'a Mdp<N>, name: String, place: Place) -> Self {
        let (chances, is_set, lines) =
            (vec![N::ZERO; mdp.choice_count()], vec![false; mdp.choice_count()], vec![None; mdp.size()]);
        Self { mdp, name, place, chances, is_set, lines, rest: Vec::new(), faults: Faults::default() }
    }

    fn add(&mut self, state: &str, action: &str, chance: N, place: Place) -> Result<(), Fault> {
        if state == "*" {
            self.rest.push((action.to_owned(), chance, place));
            return Ok(());
        }
        self.set(find_state(self.mdp, state, &place)?, action, chance, &place)
    }

    fn set(&mut self, state: usize, action: &str, chance: N, place: &Place) -> Result<(), Fault> {
        let (mdp, policy, name) = (self.mdp, &self.name, self.mdp.states().get(state));
        self.lines[state] = self.lines[state].or(place.line);
        match mdp.actions().find(action.trim()).and_then(|action| mdp.find_choice(state, action)) {
            Some(choice) if std::mem::replace(&mut self.is_set[choice], true) => Err(place.fault(
                format!("policy {policy:?} lists action {action:?} twice in state {name:?}"),
                "keep one of the rows",
            )),
            Some(choice) => {
                self.chances[choice] = chance;
                Ok(())
            }
            // A table saved from a full array also covers endings and actions that are not available.
            None if chance == N::ZERO || mdp.choices(state).is_empty() => Ok(()),
            None => {
                let mend = choose_from(action, mdp.choices(state).map(|choice| mdp.action_name(choice)));
                Err(place.fault(
                    format!("policy {policy:?} takes action {action:?}, which has no rows in state {name:?}"),
                    mend,
                ))
            }
        }
    }

    fn finish(mut self, rescaled: &mut Rescaled) -> Result<Policy<N>, Faults> {
        let (mdp, rest, mut faults) = (self.mdp, std::mem::take(&mut self.rest), std::mem::take(&mut self.faults));
        let unlisted: Vec<usize> = mdp.acting_states().filter(|&state| self.lines[state].is_none()).collect();
        if rest.is_empty() && !unlisted.is_empty() && faults.is_empty() {
            let cause = format!(
                "policy {:?} has no action for {}",
                self.name,
                listing(unlisted.iter().map(|&state| mdp.states().get(state)))
            );
            faults.push(self.place.fault(cause, "list each state, or add \"*\" for the rest"));
        }
        for (action, chance, place) in rest {
            faults.keep(unlisted.iter().try_for_each(|&state| self.set(state, &action, chance.clone(), &place)));
        }
        faults.clone().or(())?;
        for state in mdp.acting_states() {
            if let Err(cause) = rescaled.settle(&mut self.chances[mdp.choices(state)]) {
                let cause = format!(
                    "the probabilities of policy {:?} in state {:?} {cause}",
                    self.name,
                    mdp.states().get(state)
                );
                faults.push(
                    Place { line: self.lines[state], ..self.place.clone() }
                        .fault(cause, "give probabilities of 0 or more that add up to 1"),
                );
            }
        }
        faults.or(Policy(self.chances))
    }
}

/// Reads one entry of `[policies]`.
pub fn from_node<N: Number>(mdp: &Mdp<N>, node: Node<'_>, rescaled: &mut Rescaled) -> Result<Policy<N>, Faults> {
    if let Some(path) = node.path() {
        return from_table(mdp, node.memory(), &path, rescaled);
    }
    let mut builder = PolicyBuilder::new(mdp, node.key.to_owned(), node.place());
    for state in node.entries()? {
        let added = match state.entries() {
            Ok(actions) => actions
                .into_iter()
                .try_for_each(|action| builder.add(state.key, action.key, action.number()?, action.place())),
            Err(_) => state.name().and_then(|action| builder.add(state.key, action, N::ONE, state.place())),
        };
        builder.faults.keep(added);
    }
    builder.finish(rescaled)
}

/// Reads a table of `state`, `action` and, unless each state has one action, `probability`.
pub fn from_table<N: Number>(
    mdp: &Mdp<N>,
    memory: &Memory,
    path: &Path,
    rescaled: &mut Rescaled,
) -> Result<Policy<N>, Faults> {
    let mut table = memory.table(path, &|header| matches!(header, "state" | "action" | "probability"))?;
    let (state, action, probability) = (table.require("state")?, table.require("action")?, table.find("probability")?);
    let mut builder = PolicyBuilder::new(mdp, path.display().to_string(), table.file().clone());
    while !builder.faults.is_full() && builder.faults.keep(table.advance()) == Some(true) {
        let chance = probability.map_or(Ok(N::ONE), |column| table.number(column));
        let added =
            chance.and_then(|chance| builder.add(table.name(state)?, table.name(action)?, chance, table.here()));
        builder.faults.keep(added);
    }
    builder.finish(rescaled)
}

/// The policy of `problem` with this name, or else the one in this file. Any rescaling is noted in `problem`.
pub fn load_policy<N: Number>(problem: &mut Problem<N>, source: &str, memory: &Memory) -> Result<Policy<N>, Faults> {
    if let Some(policy) = problem.policies.get(source) {
        return Ok(policy.clone());
    }
    if source != "-" && !memory.exists(Path::new(source)) {
        let names = choose_from(source, problem.policies.keys().map(String::as_str));
        return Err(Place::of(source)
            .fault("there is no such policy or file", format!("check the path; among the problem's policies, {names}"))
            .into());
    }
    let mut rescaled = Rescaled::default();
    let policy = from_table(&problem.mdp, memory, Path::new(source), &mut rescaled)?;
    problem.notes.extend(rescaled.note());
    Ok(policy)
}

/// Writes a row for each action that `policy` takes.
pub fn write_policy<N: Number>(path: &Path, mdp: &Mdp<N>, policy: &Policy<N>) -> Result<(), Fault> {
    let in_state = |state| {
        policy.taken(mdp, state).map(move |(choice, chance)| {
            vec![mdp.states().get(state).into(), mdp.action_name(choice).into(), Cell::of(Some(chance))]
        })
    };
    write_table(path, &["state", "action", "probability"], mdp.acting_states().flat_map(in_state))
}
