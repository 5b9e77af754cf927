//! Which column of a log of states and actions plays which role.

use surestep_model::{Fault, Faults, Place};

use crate::endings::Endings;
use crate::log::order::Clock;
use crate::lookalike;
use crate::roles::{Roles, typed};
use crate::table::Use;
use crate::{Table, is_cost};

const OF_A_MOVE: [&str; 3] = ["state", "action", "next_state"];
const OTHER_ROLES: [&str; 7] = ["episode", "step", "time", "reward", "terminated", "continues", "truncated"];

/// The help for a log that has states and actions, and no probabilities.
pub const HOW_TO_JUDGE_STATES: &str = "this log has states and actions, so if these are finite it needs no probabilities: \
     give the candidate as a table with --policy";

/// Whether `table` has a state, an action and a next state under those names.
pub fn has_states_and_actions(table: &Table) -> bool {
    OF_A_MOVE.iter().all(|role| table.headers().iter().any(|header| header == role))
}

pub fn is_role(name: &str, amounts: &[String]) -> bool {
    OF_A_MOVE.contains(&name) || OTHER_ROLES.contains(&name) || is_cost(name) || amounts.iter().any(|it| it == name)
}

#[derive(Clone)]
pub struct Columns {
    pub episode: Option<usize>,
    step: Option<usize>,
    pub time: Option<Clock>,
    /// Without that role, a column that looks like it.
    pub guessed_time: Option<Clock>,
    pub state: usize,
    pub action: usize,
    pub next_state: usize,
    pub amounts: Vec<usize>,
    pub endings: Option<Endings>,
    truncated: Option<usize>,
}

fn next_state(roles: &mut Roles<'_>) -> Result<usize, Fault> {
    let help = "log the state that each step led to, also for the last step of an episode that is cut off, or name \
                that column with `--column next_state=HEADER`; do not take it from the following row and drop the last \
                rows, which biases the bounds";
    roles.find("next_state", Use::Name)?.ok_or_else(|| roles.missing("next_state", help))
}

impl Columns {
    /// Finds each role in `table`, and accounts for its other columns.
    pub fn new(
        roles: &mut Roles<'_>,
        table: &mut Table,
        amounts: &[String],
        is_one_step: bool,
    ) -> Result<Self, Faults> {
        let mut columns = Self {
            state: roles.require("state", Use::Name)?,
            action: roles.require("action", Use::Name)?,
            next_state: next_state(roles)?,
            episode: roles.find("episode", Use::Name)?,
            step: roles.find("step", Use::Value)?,
            endings: Endings::find(roles)?,
            truncated: roles.find("truncated", Use::Value)?,
            amounts: amounts.iter().map(|name| roles.require(name, Use::Value)).collect::<Result<_, _>>()?,
            time: Clock::find(roles, amounts)?,
            guessed_time: None,
        };
        columns.guessed_time = columns.time.take_if(|clock| !clock.has_role);
        columns.doubt_the_rest(roles, amounts);
        roles.settle(table, columns.guessed_time.map(|clock| clock.column).as_slice())?;
        if columns.episode.is_none() && !columns.marks_episodes() && !is_one_step {
            let help = "name it with `--column episode=HEADER`; if the log is one long run, add it with one value";
            return Err(roles.missing("episode", help).into());
        }
        Ok(columns)
    }

    fn doubt_the_rest(&self, roles: &mut Roles<'_>, amounts: &[String]) {
        roles.doubt_slips(amounts);
        if self.episode.is_none() {
            roles.doubt_role(&lookalike::EPISODE, "episode");
            roles.doubt(&lookalike::SIMULATOR, |_| "add an episode column".to_owned());
        }
        if self.step.is_none() {
            roles.doubt(&lookalike::STEP, |name| {
                format!("if it counts the steps of each episode, pass `--column step={}`", typed(name))
            });
        }
        let needs_truncation = self.episode.is_none() || self.endings.is_some_and(|endings| endings.is_mapped);
        if needs_truncation && self.truncated.is_none() {
            roles.doubt_role(&lookalike::TRUNCATION, "truncated");
        }
        roles.doubt(&lookalike::WEIGHT, |_| "rows cannot be weighted, so log each step once, as it came".to_owned());
    }

    /// Requires that a `later` table has the same roles.
    pub fn require_alike(&self, later: &Self, file: &Place) -> Result<(), Fault> {
        let roles = |it: &Self| {
            [
                ("episode", it.episode.is_some()),
                ("step", it.step.is_some()),
                ("time", it.time.is_some()),
                ("terminated", it.endings.is_some()),
            ]
        };
        match roles(self).into_iter().zip(roles(later)).find(|(first, later)| first != later) {
            Some(((role, _), _)) => {
                Err(file.fault(format!("only some of the logs have the column {role:?}"), "give each log one"))
            }
            None => Ok(()),
        }
    }

    /// The columns that say where in which episode a row stands.
    pub fn numbering(&self) -> impl Iterator<Item = usize> {
        [self.episode, self.step, self.endings.map(|endings| endings.column), self.truncated].into_iter().flatten()
    }

    /// The columns by which this log is told from a copy.
    pub fn content(&self) -> Vec<usize> {
        let time = self.time.map(|clock| clock.column);
        [self.state, self.action].into_iter().chain(self.amounts.iter().copied()).chain(time).collect()
    }

    /// Whether the rows show where episodes begin or end, without naming them.
    pub fn marks_episodes(&self) -> bool {
        self.step.is_some() || self.endings.is_some() || self.truncated.is_some()
    }

    /// Whether the current row is terminated, and whether it is truncated.
    #[inline]
    pub fn ending(&self, table: &Table) -> Result<(bool, bool), Fault> {
        Endings::read_with_truncation(self.endings, self.truncated, table)
    }

    /// The current row's step number, if the log has them.
    #[inline]
    pub fn step_number(&self, table: &mut Table) -> Result<Option<u64>, Fault> {
        let Some(column) = self.step else { return Ok(None) };
        let number: f64 = table.number(column)?;
        if f64::from(number as u32) != number {
            let help = "count each episode's steps from 0 or from 1";
            return Err(table.bad_cell(column, "is not a whole number from 0 to 4 billion", help));
        }
        Ok(Some(number as u64))
    }
}
