//! Policies, from a problem file or from a table.

mod any_form;

use std::path::Path;

use surestep_model::{Fault, Faults, Mdp, Place, Policy, Problem, Rescaled, listing, support};
use surestep_numeric::Number;

pub use any_form::{Followable, load_plan, read_policy_table};

use super::by_state::find_state;
use super::document::Node;
use super::form::{Form, Occasion, is_policy_role};
use crate::roles::Roles;
use crate::table::{Use, plain_name};
use crate::{Cell, Input, Reading, Table, choose_from, lookalike, write_table};

/// A process, and which of its states need no action.
pub struct Setting<'a, N> {
    mdp: &'a Mdp<N>,
    has_ended: Vec<bool>,
}

impl<'a, N: Number> Setting<'a, N> {
    /// No action matters in a state where nothing more happens. Nor does it in one that only endings enter, unless
    /// episodes `start` there or the problem `has_weighting`, which may include it.
    pub fn new(mdp: &'a Mdp<N>, start: Option<&[N]>, has_weighting: bool) -> Self {
        let mut is_ended_in = vec![false; mdp.size()];
        let mut is_visited = vec![has_weighting; mdp.size()];
        let mut is_inert = vec![true; mdp.size()];
        support(start.unwrap_or_default()).for_each(|state| is_visited[state] = true);
        for (state, outcome) in mdp.pairs().flat_map(|(state, choice)| mdp.outcomes(choice).map(move |at| (state, at)))
        {
            match mdp.next(outcome) {
                Some(next) => is_visited[next] = true,
                None => is_ended_in[mdp.named_next(outcome)] = true,
            }
            is_inert[state] &=
                mdp.named_next(outcome) == state && mdp.signals().all(|signal| mdp.amount(signal, outcome) == N::ZERO);
        }
        let has_ended = |state: usize| is_inert[state] || (is_ended_in[state] && !is_visited[state]);
        Self { mdp, has_ended: (0..mdp.size()).map(has_ended).collect() }
    }
}

struct PolicyBuilder<'a, N> {
    mdp: &'a Mdp<N>,
    has_ended: &'a [bool],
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
    fn new(setting: &'a Setting<'a, N>, name: String, place: Place) -> Self {
        let Setting { mdp, has_ended } = setting;
        let (chances, is_set, lines) =
            (vec![N::ZERO; mdp.choice_count()], vec![false; mdp.choice_count()], vec![None; mdp.size()]);
        Self { mdp, has_ended, name, place, chances, is_set, lines, rest: Vec::new(), faults: Faults::default() }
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
        let found = mdp.actions().find(action.trim()).or_else(|| mdp.actions().find(&plain_name(action.trim())));
        match found.and_then(|action| mdp.find_choice(state, action)) {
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
                let help = choose_from(action, mdp.choices(state).map(|choice| mdp.action_name(choice)));
                Err(place.fault(
                    format!("policy {policy:?} takes action {action:?}, which has no rows in state {name:?}"),
                    help,
                ))
            }
        }
    }

    fn finish(mut self, rescaled: &mut Rescaled) -> Result<Policy<N>, Faults> {
        let (mdp, rest, mut faults) = (self.mdp, std::mem::take(&mut self.rest), std::mem::take(&mut self.faults));
        let needs_action = |state: usize| !rest.is_empty() || !self.has_ended[state];
        let unlisted: Vec<usize> =
            mdp.acting_states().filter(|&state| self.lines[state].is_none() && needs_action(state)).collect();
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
            let chances = &mut self.chances[mdp.choices(state)];
            if self.has_ended[state] && chances.iter().all(|chance| *chance == N::ZERO) {
                chances.fill(N::ONE / &N::from_count(chances.len()));
            }
            if let Err(cause) = rescaled.settle(&mut self.chances[mdp.choices(state)]) {
                let help = cause.help("give probabilities of 0 or more that add up to 1");
                let cause = format!(
                    "the probabilities of policy {:?} in state {:?} {cause}",
                    self.name,
                    mdp.states().get(state)
                );
                faults.push(self.place.at(self.lines[state].unwrap_or_default()).fault(cause, help));
            }
        }
        faults.or(Policy(self.chances))
    }
}

/// Reads one entry of `[policies]`.
pub fn from_node<N: Number>(
    setting: &Setting<'_, N>,
    node: Node<'_>,
    rescaled: &mut Rescaled,
) -> Result<Policy<N>, Faults> {
    if let Some(input) = node.input() {
        return from_table(setting, node.reading(), &input, rescaled);
    }
    let mut builder = PolicyBuilder::new(setting, node.key.to_owned(), node.place());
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

/// One row of a policy's table.
pub struct PolicyRow<'a, N> {
    pub table: &'a Table,
    pub state: usize,
    pub action: usize,
    pub chance: N,
    is_fraction: bool,
    pub form: &'a Form,
    pub occasion: &'a Occasion<N>,
}

/// Hands `visit` each row of a table of `state`, `action` and, unless each state has one action, `probability`.
pub fn for_each_row<N: Number>(
    reading: &Reading,
    input: &Input,
    visit: impl FnMut(PolicyRow<'_, N>) -> Result<(), Fault>,
) -> Result<(), Faults> {
    read_rows(reading, input, false, visit)
}

/// The same, with the columns of the other forms of policy if it `takes_any_form`.
fn read_rows<N: Number>(
    reading: &Reading,
    input: &Input,
    takes_any_form: bool,
    mut visit: impl FnMut(PolicyRow<'_, N>) -> Result<(), Fault>,
) -> Result<(), Faults> {
    let is_role =
        |role: &str| matches!(role, "state" | "action" | "probability") || (takes_any_form && is_policy_role(role));
    let mut table = reading.table(input, &is_role)?;
    let mut roles = Roles::of_table(reading, &table, is_role)?;
    let state = roles.require("state", Use::Name)?;
    let action = roles.require("action", Use::Name)?;
    let probability = roles.find("probability", Use::Value)?;
    if probability.is_none() {
        super::doubt_probabilities(&mut roles);
    }
    let form = if takes_any_form { Form::find(&mut roles)? } else { Form::refuse(&roles).map(|()| Form::default())? };
    if takes_any_form {
        roles.doubt_role(&lookalike::STEP, "step");
    } else {
        roles.doubt(&lookalike::STEP, |_| "a policy is the same at every step, so give each state one".to_owned());
    }
    let mut occasion = Occasion { weight: N::ONE, step: 0, counts: Vec::new() };
    roles.settle(&mut table, &[])?;
    let mut faults = Faults::default();
    while !faults.is_full() && faults.keep(table.advance()) == Some(true) {
        let chance = probability.map_or(Ok(N::ONE), |column| table.number(column));
        let is_fraction = N::EXACT && probability.is_some_and(|column| table.text(column).contains('/'));
        let chance = form.read(&mut table, &mut occasion).and(chance);
        let (table, form, occasion) = (&table, &form, &occasion);
        faults.keep(
            chance.and_then(|chance| visit(PolicyRow { table, state, action, chance, is_fraction, form, occasion })),
        );
    }
    faults.keep(roles.settle_late_keys(&table));
    faults.or(())
}

fn from_table<N: Number>(
    setting: &Setting<'_, N>,
    reading: &Reading,
    input: &Input,
    rescaled: &mut Rescaled,
) -> Result<Policy<N>, Faults> {
    let mdp = setting.mdp;
    let mut builder = PolicyBuilder::new(setting, input.name(), input.place());
    for_each_row(reading, input, |PolicyRow { table, state, action, chance, .. }| {
        let state = table.name_among(state, mdp.states())?;
        builder.add(&state, &table.name_among(action, mdp.actions())?, chance, table.here())
    })?;
    builder.finish(rescaled)
}

/// The policy of `problem` with this name, or else the one in this file. What reading did is noted in `problem`.
pub fn load_policy<N: Number>(
    problem: &mut Problem<N>,
    source: &Input,
    reading: &Reading,
) -> Result<Policy<N>, Faults> {
    if let Some(policy) = problem.policies.get(&source.name()) {
        return Ok(policy.clone());
    }
    if !source.exists() {
        let names = choose_from(&source.name(), problem.policies.keys().map(String::as_str));
        return Err(source
            .place()
            .fault("there is no such policy or file", format!("check the path; among the problem's policies, {names}"))
            .into());
    }
    let mut rescaled = Rescaled::default();
    let setting = Setting::new(&problem.mdp, problem.start.as_deref(), false);
    let policy = from_table(&setting, reading, source, &mut rescaled)?;
    problem.notes.extend(rescaled.note());
    super::note_ignored(problem, reading);
    Ok(policy)
}

/// Writes a row for each action that `policy` takes.
pub fn write_policy<N: Number>(path: &Path, mdp: &Mdp<N>, policy: &Policy<N>) -> Result<(), Fault> {
    write_marked(path, mdp, policy, None)
}

/// The column that marks a policy as a trainer's iterate, which has passed no check.
const NOT_CERTIFIED: &str = "not_certified";

/// As [`write_policy`], with the column `not_certified`.
pub fn write_uncertified_policy<N: Number>(path: &Path, mdp: &Mdp<N>, policy: &Policy<N>) -> Result<(), Fault> {
    write_marked(path, mdp, policy, Some(NOT_CERTIFIED))
}

/// Whether the table at `path` has that column.
pub fn is_uncertified_policy(path: &Path) -> bool {
    Table::open(path, &|_| false).is_ok_and(|table| table.headers().iter().any(|header| header == NOT_CERTIFIED))
}

fn write_marked<N: Number>(path: &Path, mdp: &Mdp<N>, policy: &Policy<N>, mark: Option<&str>) -> Result<(), Fault> {
    let states = crate::NameColumn::of_states(mdp);
    let actions = crate::NameColumn::of_actions(mdp);
    let in_state = |state| {
        policy.taken(mdp, state).map(move |(choice, chance)| {
            let cells =
                [states.cell(mdp.states().get(state)), actions.cell(mdp.action_name(choice)), Cell::of(Some(chance))];
            cells.into_iter().chain(mark.map(|_| Cell::Whole(1))).collect()
        })
    };
    let headers: Vec<&str> = ["state", "action", "probability"].into_iter().chain(mark).collect();
    write_table(path, &headers, mdp.acting_states().flat_map(in_state))
}
