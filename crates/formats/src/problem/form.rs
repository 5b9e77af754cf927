//! The columns that a policy's table has when it is a mixture, goes by step, or remembers its episode.

use surestep_model::{Counter, Criterion, Fault, Mdp, Plan, level_count};
use surestep_numeric::{Number, Rational};

use crate::roles::{Roles, typed};
use crate::table::{Use, is_cost};
use crate::{Cell, NameColumn, Table};

pub const SO_FAR: &str = "_so_far";
pub const REACHED: &str = "reached_";

fn is_counter(role: &str) -> bool {
    role.starts_with(REACHED) || role.strip_suffix(SO_FAR).is_some_and(is_cost)
}

/// Whether a column with this plain header is one of a policy, in any form.
pub fn is_policy_role(role: &str) -> bool {
    matches!(role, "state" | "action" | "probability" | "part" | "weight" | "step") || is_counter(role)
}

/// The header of a counter's column.
pub fn counter_header<N: Number>(mdp: &Mdp<N>, counter: &Counter) -> String {
    match counter {
        Counter::Reached { label, .. } => format!("{REACHED}{label}"),
        Counter::Cost { cost, .. } => format!("{}{SO_FAR}", mdp.costs().get(*cost)),
    }
}

/// Where a table has those columns.
#[derive(Default)]
pub struct Form {
    /// The part and its weight.
    pub mixture: Option<[usize; 2]>,
    pub step: Option<usize>,
    /// Each with its plain header.
    pub counters: Vec<(String, usize)>,
}

/// What one row has in them.
pub struct Occasion<N> {
    pub weight: N,
    pub step: usize,
    pub counts: Vec<f64>,
}

impl Form {
    pub fn find(roles: &mut Roles<'_>) -> Result<Self, Fault> {
        let mixture = match roles.find("part", Use::Name)? {
            Some(part) => Some([part, roles.require("weight", Use::Value)?]),
            None => None,
        };
        let step = roles.find("step", Use::Value)?;
        let offered = roles.offered(is_counter);
        let counter = |role: String| roles.require(&role, Use::Value).map(|column| (role, column));
        Ok(Self { mixture, step, counters: offered.into_iter().map(counter).collect::<Result<_, _>>()? })
    }

    /// For a reader of stationary policies: refuses the columns of another form.
    pub fn refuse(roles: &Roles<'_>) -> Result<(), Fault> {
        let Some((column, _)) = roles.free().find(|(_, role)| matches!(*role, "part" | "step") || is_counter(role))
        else {
            return Ok(());
        };
        let name = roles.name(column);
        let cause =
            format!("the column {name:?} makes the policy depend on more than the state, which is not read here");
        let help = format!(
            "give each state one rule, or pass this file to evaluate as its --policy; only if the column plays no part, \
             pass `--ignore {}`",
            typed(name)
        );
        Err(Fault { cause, help, ..roles.missing(name, "") })
    }

    pub fn is_stationary(&self) -> bool {
        self.mixture.is_none() && self.step.is_none() && self.counters.is_empty()
    }

    /// Reads the current row into `occasion`.
    pub fn read<N: Number>(&self, table: &mut Table, occasion: &mut Occasion<N>) -> Result<(), Fault> {
        if let Some([_, weight]) = self.mixture {
            occasion.weight = table.number(weight)?;
        }
        if let Some(column) = self.step {
            let step: f64 = table.number(column)?;
            if !(0.0..=f64::from(u32::MAX)).contains(&step) || step.fract() != 0.0 {
                return Err(table.bad_cell(column, "is not the number of a step", "count the steps from 0"));
            }
            occasion.step = step as usize;
        }
        occasion.counts.clear();
        for (role, column) in &self.counters {
            let is_flag = role.starts_with(REACHED);
            occasion.counts.push(if is_flag {
                u8::from(table.flag(*column)?).into()
            } else {
                table.number(*column)?
            });
        }
        Ok(())
    }
}

/// A policy in any form as a table, whose rows are made only as they are taken.
pub struct PolicyTable<'a> {
    /// `state`, `action` and `probability`, among those of its form.
    pub headers: Vec<String>,
    /// A row for each action that it can take.
    pub rows: Box<dyn Iterator<Item = Vec<Cell>> + Send + 'a>,
}

/// The number of steps for which `plan` has a rule of their own, if it goes by step.
pub fn steps_of<N>(plan: &Plan<N>, criterion: Criterion) -> Option<usize> {
    let steps = plan.parts.iter().map(|part| part.rules.len()).max()?;
    (steps > 1 || criterion == Criterion::Horizon(1)).then_some(steps)
}

/// The cells of the counters at each level.
fn level_cells<N: Number>(memory: &[Counter]) -> Vec<Vec<Cell>> {
    let cell = |level: usize, index: usize| {
        let own = level / level_count(&memory[..index]) % memory[index].levels();
        match &memory[index] {
            Counter::Reached { .. } => Cell::Whole(own as i64),
            Counter::Cost { unit, .. } => Cell::of(Some(&N::from_rational(&(Rational::from(own) * unit)))),
        }
    };
    (0..level_count(memory)).map(|level| (0..memory.len()).map(|index| cell(level, index)).collect()).collect()
}

impl<'a> PolicyTable<'a> {
    /// The table of `plan`, which answers a question with this `criterion`.
    pub fn new<N: Number>(mdp: &'a Mdp<N>, plan: &'a Plan<N>, criterion: Criterion) -> Self {
        let is_mixture = plan.parts.len() > 1;
        let steps = steps_of(plan, criterion);
        let leading = [("part", is_mixture), ("weight", is_mixture), ("step", steps.is_some()), ("state", true)];
        let headers = (leading.into_iter().filter(|(_, is_needed)| *is_needed).map(|(header, _)| header.to_owned()))
            .chain(plan.memory.iter().map(|counter| counter_header(mdp, counter)))
            .chain(["action", "probability"].map(str::to_owned));
        let (states, actions) = (NameColumn::of_states(mdp), NameColumn::of_actions(mdp));
        let counts = level_cells::<N>(&plan.memory);
        let levels = counts.len();
        let row = move |(index, step, situation, (place, chance)): (usize, usize, usize, (usize, N))| {
            let state = situation / levels;
            let mut row = Vec::new();
            if is_mixture {
                row.extend([Cell::Whole(index as i64), Cell::of(Some(&plan.parts[index].weight))]);
            }
            row.extend(steps.map(|_| Cell::Whole(step as i64)));
            row.push(states.cell(mdp.states().get(state)));
            row.extend_from_slice(&counts[situation % levels]);
            row.extend([actions.cell(mdp.action_name(mdp.choices(state).start + place)), Cell::of(Some(&chance))]);
            row
        };
        let of_rule = move |(index, step): (usize, usize)| {
            let rules = &plan.parts[index].rules;
            let rule = &rules[step % rules.len()];
            let situations = (0..mdp.size() * levels).filter(move |at| !mdp.choices(at / levels).is_empty());
            situations.flat_map(move |at| rule.taken(at).map(move |taken| (index, step, at, taken)))
        };
        let rules = (0..plan.parts.len()).flat_map(move |index| (0..steps.unwrap_or(1)).map(move |step| (index, step)));
        Self { headers: headers.collect(), rows: Box::new(rules.flat_map(of_rule).map(row)) }
    }
}
