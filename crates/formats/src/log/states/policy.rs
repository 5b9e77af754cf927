//! A policy and a start on the names of a log.

use std::path::Path;

use foldhash::{HashMap, HashSet};
use surestep_model::{Fault, Faults, Names, Place, Rescaled, listing};
use surestep_stacks::{Start, StateLog, StatePolicy};

use super::{LoggedStates, names};
use crate::problem::{PolicyRow, doubt_probabilities, for_each_row};
use crate::roles::Roles;
use crate::table::{Use, plain_name};
use crate::{Input, NameColumn, Reading, choose_from, write_table};

/// Indices with their probabilities, and where the first was listed.
#[derive(Clone, Default)]
struct Listed {
    chances: Vec<(u32, f64)>,
    place: Place,
}

impl Listed {
    /// Returns whether `index` is new.
    fn add(&mut self, index: u32, chance: f64, place: Place) -> bool {
        if self.chances.is_empty() {
            self.place = place;
        }
        let is_new = self.chances.iter().all(|(known, _)| *known != index);
        self.chances.push((index, chance));
        is_new
    }

    /// The entries with a positive probability, which are those `of` something.
    fn settled(&self, of: &str, rescaled: &mut Rescaled) -> Result<Vec<(u32, f64)>, Fault> {
        let (indices, mut chances): (Vec<u32>, Vec<f64>) = self.chances.iter().copied().unzip();
        rescaled.settle(&mut chances).map_err(|cause| {
            self.place.fault(
                format!("the probabilities {of} {cause}"),
                cause.help("give probabilities of 0 or more that add up to 1"),
            )
        })?;
        Ok(indices.into_iter().zip(chances).filter(|(_, chance)| *chance > 0.0).collect())
    }
}

/// Refuses `used` names that miss those of the log by a slip, or altogether. The first `logged` of `all` are the log's.
fn require_same_names(all: &Names, logged: usize, used: &[(u32, &Place)], noun: &str) -> Result<(), Fault> {
    let is_used: HashSet<usize> = used.iter().map(|(index, _)| *index as usize).collect();
    let of_log = || all.iter().take(logged);
    let unused = of_log().enumerate().filter(|(index, _)| !is_used.contains(index));
    let twins: HashMap<_, &str> = unused.map(|(_, name)| (names::bare(name), name)).collect();
    for (index, place) in used.iter().filter(|(index, _)| *index as usize >= logged) {
        let name = all.get(*index as usize);
        if let Some(twin) = twins.get(&names::bare(name)) {
            return Err(place.fault(
                format!("the policy has the {noun} {name:?}, and the log spells it {twin:?}"),
                format!("spell each {noun} the same way in both"),
            ));
        }
    }
    match used.first().filter(|_| is_used.iter().all(|&index| index >= logged)) {
        Some((index, place)) => Err(place.fault(
            format!("the log has none of the policy's {noun}s, such as {:?}", all.get(*index as usize)),
            format!("use the log's names, which are {}, or log the policy's {noun}s too", listing(of_log())),
        )),
        None => Ok(()),
    }
}

impl LoggedStates {
    /// Reads a table of `state`, `action` and `probability`. Its names are added to those of the log.
    pub fn read_policy(&mut self, input: &Input, reading: &Reading) -> Result<StatePolicy, Faults> {
        let StateLog { states, actions, .. } = &mut self.log;
        let (logged_states, logged_actions) = (states.count(), actions.count());
        let mut by_state: Vec<Listed> = Vec::new();
        for_each_row::<f64>(reading, input, |PolicyRow { table, state, action, chance, .. }| {
            if table.text(state) == "*" {
                return Err(table.here().fault(
                    "\"*\" stands for states without naming them, and the bounds must know every state",
                    "list each state that the policy can reach, from the task and not from the log",
                ));
            }
            let state = names::index(states, table, state, "state")? as usize;
            let action = names::index(actions, table, action, "action")?;
            by_state.resize(by_state.len().max(state + 1), Listed::default());
            if by_state[state].add(action, chance, table.here()) {
                return Ok(());
            }
            let (state, action) = (states.get(state), actions.get(action as usize));
            let cause = format!("the policy lists action {action:?} twice in state {state:?}");
            Err(table.here().fault(cause, "keep one of the rows"))
        })?;
        if by_state.is_empty() {
            return Err(input.place().fault("the policy has no rows", "give each state an action").into());
        }

        let listed = || by_state.iter().zip(0u32..).filter(|(listed, _)| !listed.chances.is_empty());
        let used_states: Vec<_> = listed().map(|(listed, state)| (state, &listed.place)).collect();
        require_same_names(states, logged_states, &used_states, "state")?;
        let mut rescaled = Rescaled::default();
        let mut policy = StatePolicy(vec![Vec::new(); states.count()]);
        let mut used_actions = Vec::new();
        for (listed, state) in listed() {
            let chances = listed.settled(&format!("in state {:?}", states.get(state as usize)), &mut rescaled)?;
            used_actions.extend(chances.iter().map(|(action, _)| (*action, &listed.place)));
            policy.0[state as usize] = chances;
        }
        require_same_names(actions, logged_actions, &used_actions, "action")?;
        rescaled.note().inspect(|note| reading.note(note));
        Ok(policy)
    }

    /// Reads a state, or a table of `state` and `probability`, among the states that are known by now.
    pub fn read_start(&self, input: Option<&Input>, reading: &Reading) -> Result<Start, Faults> {
        let Some(input) = input else { return Ok(Start::Logged) };
        let states = &self.log.states;
        let find = |name: &str| states.find(names::plain(&plain_name(name.trim()))).map(|state| state as u32);
        let choices = |name: &str| choose_from(name, states.iter());
        let name = input.name();
        if let Some(state) = find(&name).filter(|_| input.path().is_some()) {
            return Ok(Start::Known(vec![(state, 1.0)]));
        }
        if !input.exists() {
            return Err(Place::option("start")
                .fault(format!("{name:?} is no state and no file"), choices(&name))
                .into());
        }
        let is_role = |role: &str| matches!(role, "state" | "probability");
        let mut table = reading.table(input, &is_role)?;
        let mut roles = Roles::of_table(reading, &table, is_role)?;
        let state = roles.require("state", Use::Name)?;
        let probability = roles.find("probability", Use::Value)?;
        if probability.is_none() {
            doubt_probabilities(&mut roles);
        }
        roles.settle(&mut table, &[])?;
        let mut listed = Listed { place: input.place(), ..Listed::default() };
        while table.advance()? {
            let chance = probability.map_or(Ok(1.0), |column| table.number(column))?;
            let name = table.text(state);
            let fault = |cause: &str, help: &str| table.here().fault(format!("the start {name:?} {cause}"), help);
            match find(name) {
                None if chance == 0.0 => {}
                None => return Err(fault("is no known state", &choices(name)).into()),
                Some(state) if listed.add(state, chance, table.here()) => {}
                Some(_) => return Err(fault("is listed twice", "keep one of the rows").into()),
            }
        }
        roles.settle_late_keys(&table)?;
        let mut rescaled = Rescaled::default();
        let start = listed.settled("of the start", &mut rescaled)?;
        rescaled.note().inspect(|note| reading.note(note));
        Ok(Start::Known(start))
    }

    /// The fault of a `policy` that can reach the states `outside`, in which it has no action.
    pub fn no_action(&self, policy: &StatePolicy, start: &Start, outside: &[u32]) -> Fault {
        let log = &self.log;
        let enters = |row: usize| {
            let it = log.rows[row];
            let is_taken = policy.actions(it.state as usize).iter().any(|(action, _)| *action == it.action);
            let is_start = *start == Start::Logged && log.begins(row);
            (is_taken && outside.contains(&it.next)) || (is_start && outside.contains(&it.state))
        };
        let place =
            (0..log.rows.len()).find(|&row| enters(row)).map_or(Place::option("start"), |row| self.places.of(row));
        let states = listing(outside.iter().map(|&state| log.states.get(state as usize)));
        place.fault(
            format!("the policy has no action for {states}, which it can reach"),
            "list each state that the policy can reach, from the task and not from the log; where episodes end, mark \
             the row as terminated",
        )
    }

    /// The first row that has `state`, or else the log as a whole.
    pub fn place_of_state(&self, state: u32) -> Place {
        let row = self.log.rows.iter().position(|row| row.state == state || row.next == state);
        row.map_or(Place::option("logs"), |row| self.places.of(row))
    }
}

/// Writes the state, the action and the probability in each of the `rows`, in the types of a log's `states` and `actions`.
pub fn write_state_policy(
    path: &Path,
    [states, actions]: [&Names; 2],
    rows: &[(String, String, f64)],
) -> Result<(), Fault> {
    let [states, actions] = [states, actions].map(|names| NameColumn::of(names.stored_as, names.iter()));
    let cells =
        rows.iter().map(|(state, action, chance)| vec![states.cell(state), actions.cell(action), (*chance).into()]);
    write_table(path, &["state", "action", "probability"], cells)
}
