//! Both policies over every action, and predictions for every action: the values in a row, and their checks.

use surestep_model::Fault;

use super::policy_columns::PolicyColumns;
use crate::Table;

/// Probabilities that miss 1 by this much are rescaled. The slack lets three times 0.3333 pass.
const LARGEST_MISS: f64 = 1e-4 + 1e-12;
/// Two records of one probability may differ by [`LARGEST_MISS`], but a small one only by this share.
const LARGEST_SHARE: f64 = 0.01;

/// Both policies in one step.
#[derive(Clone, Copy, Debug)]
pub struct Policies<'a> {
    /// The place of the action that was taken. Its behaviour probability is above 0.
    pub taken: usize,
    /// The logger's probability of each action. They add up to 1.
    pub behavior: &'a [f64],
    /// The candidate's.
    pub target: &'a [f64],
    /// A number for each action, for one predicted amount after another.
    pub predictions: &'a [f64],
}

impl<'a> Policies<'a> {
    /// The policies whose `values` start with the behaviour, the target and then the predictions.
    fn of(taken: usize, actions: usize, predicted_amounts: usize, values: &'a [f64]) -> Self {
        let (behavior, rest) = values.split_at(actions);
        let (target, rest) = rest.split_at(actions);
        Self { taken, behavior, target, predictions: &rest[..actions * predicted_amounts] }
    }

    /// Appends them to `values`, for a row that waits for its turn.
    pub(super) fn store(self, values: &mut Vec<f64>) {
        values.extend([self.taken as f64, self.behavior.len() as f64]);
        values.extend(self.behavior.iter().chain(self.target).chain(self.predictions));
    }

    /// Those that were stored at the start of `values`.
    pub(super) fn restore(values: &'a [f64], predicted_amounts: usize) -> Self {
        Self::of(values[0] as usize, values[1] as usize, predicted_amounts, &values[2..])
    }

    pub(super) fn ratio(&self) -> f64 {
        self.target[self.taken] / self.behavior[self.taken]
    }
}

/// Whether two records of a probability differ by no more than rounding explains.
pub fn agree(one: f64, other: f64) -> bool {
    (one - other).abs() <= LARGEST_MISS.min(LARGEST_SHARE * one.max(other))
}

impl PolicyColumns {
    /// The policies in the current row, whose numbers go into `values`.
    pub fn read<'v>(
        &self,
        table: &mut Table,
        values: &'v mut Vec<f64>,
        on_policy: bool,
    ) -> Result<Policies<'v>, Fault> {
        values.clear();
        let mut actions = 0;
        for (at, block) in self.blocks.iter().enumerate() {
            let start = values.len();
            for &column in &block.columns {
                if self.are_lists() {
                    table.append_numbers(column, values)?;
                } else {
                    values.push(table.number(column)?);
                }
            }
            let numbers = &mut values[start..];
            if at == 0 {
                actions = numbers.len();
            } else if numbers.len() != actions {
                let cause = format!("has {} entries, and the behavior_probabilities have {actions}", numbers.len());
                return Err(table.bad_cell(
                    block.columns[0],
                    &cause,
                    "give each list of a row one entry for each action",
                ));
            }
            if let Some(policy) = block.policy {
                normalize(numbers, policy, &block.columns, table)?;
            }
        }
        let taken = self.taken(table, actions)?;
        if values[taken] == 0.0 {
            return Err(table.bad_cell(
                self.action,
                "has a behavior probability of 0, so the logger could not have taken it",
                "log the true probabilities, with enough digits and in the order of the actions",
            ));
        }
        if on_policy {
            if !(0..actions).all(|action| agree(values[action], values[actions + action])) {
                let cause = "the two policies differ, so this log is not on-policy";
                return Err(table.here().fault(cause, "leave out --on-policy"));
            }
            values.copy_within(..actions, actions);
        }
        Ok(Policies::of(taken, actions, self.blocks.len() - 2, values))
    }

    /// The place of the current row's action among so many `actions`.
    fn taken(&self, table: &Table, actions: usize) -> Result<usize, Fault> {
        let name = table.name(self.action)?;
        if self.are_lists() {
            return name.parse().ok().filter(|&index| index < actions).ok_or_else(|| {
                let cause = format!("is not a place in the row's lists, which have {actions} entries");
                table.bad_cell(self.action, &cause, "give the action as its index in the lists, counted from 0")
            });
        }
        self.place_of(&name).ok_or_else(|| {
            let help = "add the columns behavior_probability_A and target_probability_A for every action A";
            table.bad_cell(self.action, "has no column", help)
        })
    }
}

/// Makes a `policy`'s probabilities, which came from these `columns`, add up to 1.
fn normalize(probabilities: &mut [f64], policy: &str, columns: &[usize], table: &Table) -> Result<(), Fault> {
    if let Some(at) = probabilities.iter().position(|&probability| probability < 0.0) {
        let column = columns[at.min(columns.len() - 1)];
        return Err(table.bad_cell(
            column,
            "holds a negative probability",
            "log probabilities, not logarithms or scores",
        ));
    }
    let sum: f64 = probabilities.iter().sum();
    if (sum - 1.0).abs() > LARGEST_MISS {
        let help = match rounded_to(probabilities, sum) {
            Some(decimals) => format!("they look rounded to {decimals} decimals; log them with all their digits"),
            None => "log the probability of every action that is available".to_owned(),
        };
        let sum = sum as f32;
        return Err(table.here().fault(format!("the {policy} probabilities add up to {sum}, and not to 1"), help));
    }
    probabilities.iter_mut().for_each(|probability| *probability /= sum);
    Ok(())
}

/// The number of decimals to which all are rounded, if that can explain their `sum`.
fn rounded_to(probabilities: &[f64], sum: f64) -> Option<i32> {
    let is_whole = |number: f64| (number - number.round()).abs() < 1e-6;
    let decimals = (2..=6).find(|&decimals| probabilities.iter().all(|it| is_whole(it * 10f64.powi(decimals))))?;
    ((sum - 1.0).abs() <= probabilities.len() as f64 * 0.501 / 10f64.powi(decimals)).then_some(decimals)
}
