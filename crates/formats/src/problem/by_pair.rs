//! The features of each pair of a state and an action.

use surestep_model::{Fault, Faults, Mdp, Place};
use surestep_numeric::Number;

use super::by_state::{check_feature_size, feature_columns, find_state, usual_length};
use super::document::Node;
use crate::roles::Roles;
use crate::table::{Use, plain_name};
use crate::{Input, Reading, choose_from};

/// A vector, and where it is written.
#[derive(Clone)]
struct Row<N> {
    features: Vec<N>,
    place: Place,
}

struct ByPair<'a, N> {
    mdp: &'a Mdp<N>,
    place: Place,
    by_choice: Vec<Option<Row<N>>>,
    /// By action, the rows of the state `"*"`, which cover the states that are not listed.
    of_other_states: Vec<Option<Row<N>>>,
}

/// The number of features and a row for each choice, from a problem file or the table that it names.
pub fn read_features<N: Number>(mdp: &Mdp<N>, node: Node<'_>) -> Result<(usize, Vec<N>), Faults> {
    match node.input() {
        Some(input) => ByPair::from_table(mdp, node.reading(), &input),
        None => ByPair::from_keys(mdp, node),
    }?
    .into_features()
}

impl<'a, N: Number> ByPair<'a, N> {
    fn new(mdp: &'a Mdp<N>, place: Place) -> Self {
        let by_choice = vec![None; mdp.choice_count()];
        Self { mdp, place, by_choice, of_other_states: vec![None; mdp.actions().count()] }
    }

    fn from_keys(mdp: &'a Mdp<N>, node: Node<'_>) -> Result<Self, Faults> {
        let mut all = Self::new(mdp, node.place());
        let mut faults = Faults::default();
        for state in node.entries()? {
            if !state.is_table() {
                faults.push(state.place().fault(
                    format!("state {:?} needs features for each of its actions", state.key),
                    "write { ACTION = [ … ], … }",
                ));
                continue;
            }
            for action in state.entries()? {
                let row = action.numbers().map(|features| Row { features, place: action.place() });
                faults.keep(row.and_then(|row| all.set(state.key, action.key, row)));
            }
        }
        faults.or(all)
    }

    fn from_table(mdp: &'a Mdp<N>, reading: &Reading, input: &Input) -> Result<Self, Faults> {
        let is_role = |role: &str| matches!(role, "state" | "action");
        let mut table = reading.table(input, &is_role)?;
        let mut roles = Roles::of_table(reading, &table, is_role)?;
        let state = roles.require("state", Use::Name)?;
        let action = roles.require("action", Use::Name)?;
        let columns = feature_columns(&mut roles)?;
        roles.settle(&mut table, &[])?;
        let mut all = Self::new(mdp, table.file().clone());
        check_feature_size(mdp.choice_count(), columns.len(), &all.place)?;
        let mut faults = Faults::default();
        while !faults.is_full() && faults.keep(table.advance()) == Some(true) {
            let mut add_row = || {
                let state = table.name_among(state, mdp.states())?.into_owned();
                let action = table.name_among(action, mdp.actions())?.into_owned();
                let features = columns.iter().map(|&column| table.number(column)).collect::<Result<_, _>>();
                let features = features.map_err(|fault| Fault {
                    cause: format!("{}, for action {action:?} in state {state:?}", fault.cause),
                    ..fault
                })?;
                all.set(&state, &action, Row { features, place: table.here() })
            };
            faults.keep(add_row());
        }
        faults.keep(roles.settle_late_keys(&table));
        faults.or(all)
    }

    fn set(&mut self, state_name: &str, action_name: &str, row: Row<N>) -> Result<(), Fault> {
        let mdp = self.mdp;
        let actions = mdp.actions();
        let action = actions.find(action_name.trim()).or_else(|| actions.find(&plain_name(action_name.trim())));
        let action = action.ok_or_else(|| {
            let cause = format!("{action_name:?}, in the features of state {state_name:?}, is not an action");
            row.place.fault(cause, choose_from(action_name, actions.iter()))
        })?;
        let slot = if state_name == "*" {
            &mut self.of_other_states[action]
        } else {
            let state = find_state(mdp, state_name, &row.place)?;
            match mdp.find_choice(state, action) {
                Some(choice) => &mut self.by_choice[choice],
                // A table saved from a full array also covers endings, and has zeros for actions that are not available.
                None if mdp.choices(state).is_empty() || row.features.iter().all(|entry| *entry == N::ZERO) => {
                    return Ok(());
                }
                None => {
                    return Err(row.place.fault(
                        format!(
                            "action {action_name:?} has features in state {state_name:?}, but no transitions there"
                        ),
                        "add its transitions, or leave out its features if it is not available there",
                    ));
                }
            }
        };
        if slot.is_some() {
            let cause = format!("action {action_name:?} in state {state_name:?} is listed twice");
            return Err(row.place.fault(cause, "keep one of its rows"));
        }
        *slot = Some(row);
        Ok(())
    }

    fn into_features(self) -> Result<(usize, Vec<N>), Faults> {
        let mdp = self.mdp;
        let rows = self.by_choice.iter().chain(&self.of_other_states).flatten();
        let count = usual_length(rows.map(|row| row.features.len())).ok_or_else(|| {
            self.place.fault("there are no features", "give each action of each state a list of numbers")
        })?;
        check_feature_size(mdp.choice_count(), count, &self.place)?;
        let mut features = Vec::with_capacity(mdp.choice_count() * count);
        let mut faults = Faults::default();
        for state in mdp.acting_states() {
            let is_listed = self.by_choice[mdp.choices(state)].iter().any(Option::is_some);
            for choice in mdp.choices(state) {
                let pair = || format!("action {:?} in state {:?}", mdp.action_name(choice), mdp.states().get(state));
                match if is_listed { &self.by_choice[choice] } else { &self.of_other_states[mdp.action(choice)] } {
                    Some(row) if row.features.len() == count => features.extend_from_slice(&row.features),
                    Some(row) => faults.push(row.place.fault(
                        format!("{} has {} features, and the others have {count}", pair(), row.features.len()),
                        "give every action the same number",
                    )),
                    None => faults.push(self.place.fault(
                        format!("there are no features for {}", pair()),
                        "give features to every available action, since the maximum looks at them all",
                    )),
                }
            }
        }
        faults.or((count, features))
    }
}
