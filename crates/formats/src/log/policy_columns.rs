//! Which columns hold both policies and the predictions: one for each action, or one of lists.

use surestep_model::{Fault, Names};

use crate::roles::Roles;
use crate::table::Use;
use crate::{Reading, Table, normalize_header};

const BEHAVIOR: &str = "behavior_probability_";
const TARGET: &str = "target_probability_";
const BEHAVIOR_LIST: &str = "behavior_probabilities";
const TARGET_LIST: &str = "target_probabilities";
pub const ROLES: [&str; 5] = ["action", BEHAVIOR_LIST, TARGET_LIST, "predicted_costs", "predicted_rewards"];

/// Whether `name` is one of these roles, in a log from which these `amounts` are read.
pub fn is_role(name: &str, amounts: &[String]) -> bool {
    let mut amounts = amounts.iter().map(String::as_str).chain(["cost", "reward"]);
    let is_prediction =
        |rest: &str| amounts.any(|amount| rest.strip_prefix(amount).is_some_and(|end| end.starts_with(['_', 's'])));
    ROLES.contains(&name)
        || name.starts_with(BEHAVIOR)
        || name.starts_with(TARGET)
        || name.strip_prefix("predicted_").is_some_and(is_prediction)
}

/// The role of an `amount`'s predictions as lists: `predicted_costs`, or `predicted_costs_heat` for `cost_heat`.
fn prediction_list(amount: &str) -> String {
    match amount.strip_prefix("cost_") {
        Some(name) => format!("predicted_costs_{name}"),
        None => format!("predicted_{amount}s"),
    }
}

/// The columns that give one number for each action.
pub struct Block {
    pub columns: Vec<usize>,
    /// Whose probabilities they are, unless they are predictions.
    pub policy: Option<&'static str>,
}

pub struct PolicyColumns {
    pub action: usize,
    /// The actions as the headers name them. Lists have none.
    actions: Names,
    /// The behaviour, the target, and then the predictions of each amount.
    pub blocks: Vec<Block>,
}

/// If `table` has both policies over every action and the action taken: the amounts that it has predictions for.
pub fn offered_policies(reading: &Reading, table: &Table) -> Result<Option<Vec<String>>, Fault> {
    let mut roles = Roles::of_table(reading, table, |_| true)?;
    let offered = roles.offered(|_| true);
    let has = |role: &str| offered.iter().any(|name| name == role);
    if !has("action") {
        return Ok(None);
    }
    let Some(mut columns) = PolicyColumns::find(&mut roles)? else { return Ok(None) };
    let is_predicted = |amount: &&String| columns.prediction_roles(amount).iter().any(|role| has(role));
    let predicted: Vec<String> = offered.iter().filter(is_predicted).cloned().collect();
    columns.add_predictions(&mut roles, &predicted)?;
    Ok(Some(predicted))
}

impl PolicyColumns {
    /// The columns of both policies, if there are any of each.
    pub fn find(roles: &mut Roles<'_>) -> Result<Option<Self>, Fault> {
        let offered = roles.offered(|role| is_role(role, &[]));
        let has = |start: &str| offered.iter().any(|role| role.starts_with(start));
        let mut columns = Self { action: 0, actions: Names::default(), blocks: Vec::new() };
        if ![BEHAVIOR_LIST, TARGET_LIST].iter().all(|list| offered.iter().any(|role| role == list)) {
            if !has(BEHAVIOR) || !has(TARGET) {
                return Ok(None);
            }
            let mut actions: Vec<&str> =
                offered.iter().filter_map(|role| role.strip_prefix(BEHAVIOR).or(role.strip_prefix(TARGET))).collect();
            // The order of the columns then plays no part.
            actions.sort_unstable_by_key(|action| (action.len(), *action));
            columns.actions = actions.into_iter().collect();
        }
        columns.action = roles.require("action", Use::Name)?;
        for (policy, start, list) in [("behavior", BEHAVIOR, BEHAVIOR_LIST), ("target", TARGET, TARGET_LIST)] {
            let help = "give every action a column for each policy, with 0 where the policy never takes it";
            let found = columns.require(roles, &columns.roles(start, list), help)?;
            columns.blocks.push(Block { columns: found, policy: Some(policy) });
        }
        Ok(Some(columns))
    }

    /// The columns of both policies, and of the predictions of these `amounts`.
    pub fn with_predictions(roles: &mut Roles<'_>, amounts: &[String]) -> Result<Self, Fault> {
        let help =
            "give every log both policies over all actions, or dismiss them with --ignore in those that have them";
        let mut columns = Self::find(roles)?.ok_or_else(|| {
            let has_behavior = !roles.offered(|role| role == BEHAVIOR_LIST).is_empty();
            roles.missing(if has_behavior { TARGET_LIST } else { BEHAVIOR_LIST }, help)
        })?;
        columns.add_predictions(roles, amounts)?;
        Ok(columns)
    }

    fn add_predictions(&mut self, roles: &mut Roles<'_>, amounts: &[String]) -> Result<(), Fault> {
        for amount in amounts {
            let help = "give a prediction for every action in every log, or dismiss the others with --ignore";
            let columns = self.require(roles, &self.prediction_roles(amount), help)?;
            self.blocks.push(Block { columns, policy: None });
        }
        Ok(())
    }

    fn prediction_roles(&self, amount: &str) -> Vec<String> {
        self.roles(&format!("predicted_{amount}_"), &prediction_list(amount))
    }

    /// The roles of one block: its `list`, or each action after `start`.
    fn roles(&self, start: &str, list: &str) -> Vec<String> {
        if self.are_lists() {
            return vec![list.to_owned()];
        }
        self.actions.iter().map(|action| format!("{start}{action}")).collect()
    }

    fn require(&self, roles: &mut Roles<'_>, names: &[String], help: &str) -> Result<Vec<usize>, Fault> {
        let usage = if self.are_lists() { Use::List } else { Use::Value };
        names.iter().map(|name| roles.find(name, usage)?.ok_or_else(|| roles.missing(name, help))).collect()
    }

    pub fn are_lists(&self) -> bool {
        self.actions.iter().next().is_none()
    }

    /// The place of an `action`, which a header has in its plain form.
    pub fn place_of(&self, action: &str) -> Option<usize> {
        self.actions.find(action).or_else(|| self.actions.find(&normalize_header(&format!("_{action}"))[1..]))
    }
}
