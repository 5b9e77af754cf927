//! Reads logs of states and actions whole, in the order of time. No row is ever dropped.
//!
//! `columns` gives the roles, `episodes` says which episode a row is of, `sorting` orders the rows, `links` checks that they
//! join into episodes, and `policy` reads a policy and a start on the same names.

mod columns;
mod episodes;
mod links;
mod names;
mod places;
mod policy;
mod sorting;

use surestep_gate::Specification;
use surestep_model::{Fault, FaultKind, Faults, Place, Watch};
use surestep_stacks::{ENDED, Row, StateLog};

pub(super) use columns::{HOW_TO_JUDGE_STATES, has_states_and_actions};
pub use links::cap_help;
pub use policy::write_state_policy;

use super::copies::{Copies, Fingerprint};
use super::order::{Direction, Order};
use super::{EpisodeIds, OpenLog, ROWS_BETWEEN_REPORTS};
use crate::roles::{Roles, typed};
use crate::{Reading, Table};
use columns::Columns;
use episodes::Episodes;
use places::Places;

/// The most rows, all of which are held in memory.
const MOST_STATE_ROWS: usize = 500_000_000;

/// What is declared about logs of states and actions.
#[derive(Clone, Copy, Debug)]
pub struct StateLogOptions<'a> {
    /// The amounts to read, with their ranges and caps.
    pub question: &'a Specification,
    /// What an episode's name means across files.
    pub episode_ids: Option<EpisodeIds>,
    /// Whether there are several logs, of which one may be a copy of another.
    pub several_logs: bool,
    /// Whether the first state of each episode counts as a draw of the start.
    pub uses_starts: bool,
}

/// A log that was read, and where each of its rows came from.
#[derive(Debug)]
pub struct LoggedStates {
    /// The log.
    pub log: StateLog,
    /// Its episodes.
    pub episodes: u64,
    /// Those that stop before their end and before the horizon.
    pub cut_off_episodes: u64,
    places: Places,
}

/// The rows as the files have them. Until they are linked, the `previous` of each is the index of its episode.
#[derive(Default)]
struct Unlinked {
    log: StateLog,
    is_truncated: Vec<bool>,
    /// Each is empty if the logs have no such column.
    steps: Vec<u64>,
    times: Vec<u64>,
    places: Places,
}

/// Reads one table after another.
pub struct StateReader<'a> {
    options: StateLogOptions<'a>,
    reading: &'a Reading,
    unlinked: Unlinked,
    /// What the declarations of each amount leave possible in one step.
    ranges: Vec<[f64; 2]>,
    episodes: Episodes,
    order: Order,
    copies: Copies,
    first_columns: Option<Columns>,
}

impl<'a> StateReader<'a> {
    /// A reader with no rows.
    pub fn new(options: StateLogOptions<'a>, reading: &'a Reading) -> Self {
        let mut unlinked = Unlinked::default();
        let mut ranges = Vec::new();
        for requirement in &options.question.requirements {
            if unlinked.log.amounts.iter().all(|(name, _)| *name != requirement.name) {
                unlinked.log.amounts.push((requirement.name.clone(), Vec::new()));
                ranges.push([requirement.least, requirement.most]);
            }
        }
        Self {
            options,
            reading,
            unlinked,
            ranges,
            episodes: Episodes::new(options.episode_ids),
            order: Order::default(),
            copies: Copies::default(),
            first_columns: None,
        }
    }

    /// Reads every row of a log, which may have none if it is part of a folder.
    pub fn read(&mut self, OpenLog { mut table, own_width }: OpenLog, watch: &Watch) -> Result<(), Faults> {
        let names: Vec<String> = self.unlinked.log.amounts.iter().map(|(name, _)| name.clone()).collect();
        let mut roles = Roles::of_table(self.reading, &table, |role| columns::is_role(role, &names))?;
        let columns = Columns::new(&mut roles, &mut table, &names, self.options.question.is_one_step())?;
        self.first_columns.get_or_insert_with(|| columns.clone()).require_alike(&columns, table.file())?;
        self.unlinked.log.can_end = columns.endings.is_some();
        let file = self.unlinked.places.start_file(table.file().clone());
        let fingerprint = || Fingerprint::of_columns(&table, columns.numbering(), &columns.content(), &[], own_width);
        let mut fingerprint = self.options.several_logs.then(fingerprint);
        let mut amounts = vec![0.0; names.len()];
        let mut rows = 0;
        while table.advance()? {
            self.read_amounts(&mut table, &columns, &mut amounts)?;
            self.read_step(&mut table, &columns, file)?;
            if let Some(fingerprint) = &mut fingerprint {
                fingerprint.add(&table, &amounts);
            }
            rows += 1;
            if rows % ROWS_BETWEEN_REPORTS == 0 {
                table.report_to(watch)?;
                self.require_room(&table)?;
            }
        }
        table.report_to(watch)?;
        self.require_room(&table)?;
        if rows == 0 && own_width.is_none() {
            let empty = table.file().fault("the log is empty: it has a header and no rows", "log at least one episode");
            return Err(empty.into());
        }
        roles.settle_late_keys(&table)?;
        Ok(fingerprint.map_or(Ok(()), |fingerprint| self.copies.finish(fingerprint, file, table.file()))?)
    }

    fn require_room(&self, table: &Table) -> Result<(), Fault> {
        if self.unlinked.log.rows.len() <= MOST_STATE_ROWS {
            return Ok(());
        }
        let fault = table.here().fault(format!("there are over {MOST_STATE_ROWS} rows"), "give only the earliest logs");
        Err(fault.of_kind(FaultKind::TooLarge))
    }

    #[inline]
    fn read_amounts(&mut self, table: &mut Table, columns: &Columns, amounts: &mut [f64]) -> Result<(), Fault> {
        for (index, (name, all)) in self.unlinked.log.amounts.iter_mut().enumerate() {
            let amount: f64 = table.number(columns.amounts[index])?;
            let [least, most] = self.ranges[index];
            if !(least..=most).contains(&amount) {
                let kind = if name == "reward" { "reward" } else { "cost" };
                return Err(table.here().fault(
                    format!("the {name} {amount} is outside the declared range [{least}, {most}]"),
                    format!("declare the range that is really possible, with --min-{kind} and --max-{kind}"),
                ));
            }
            amounts[index] = amount;
            all.push(amount);
        }
        Ok(())
    }

    #[inline]
    fn read_step(&mut self, table: &mut Table, columns: &Columns, file: usize) -> Result<(), Fault> {
        let Unlinked { log, is_truncated, steps, times, places } = &mut self.unlinked;
        let (terminated, truncated) = columns.ending(table)?;
        let step = columns.step_number(table)?;
        let state = names::index(&mut log.states, table, columns.state, "state")?;
        let action = names::index(&mut log.actions, table, columns.action, "action")?;
        let next = match terminated {
            true => ENDED,
            false if table.text(columns.next_state).is_empty() => return Err(names::no_next_state(&table.here())),
            false => names::index(&mut log.states, table, columns.next_state, "state")?,
        };
        let is_last = terminated || truncated || !columns.marks_episodes();
        let known_episodes = self.episodes.count();
        let episode = match columns.episode {
            Some(column) => self.episodes.named(table, column, file, step, terminated || truncated)?,
            None => self.episodes.unnamed(table, file, step, is_last)?,
        };
        if columns.time.is_some() {
            self.order.read(table, columns.time)?;
            times.push(self.order.date_rank());
        } else if self.episodes.count() > known_episodes {
            let rank_before = self.order.date_rank();
            let began = self.order.read(table, columns.guessed_time)?;
            if let Some(clock) = columns.guessed_time.filter(|_| self.order.date_rank() < rank_before) {
                let header = typed(&table.headers()[clock.column]);
                return Err(table.here().fault(
                    format!("by {:?}, this episode began before an earlier one, and the order of time matters", table.headers()[clock.column]),
                    format!("if that is when each step was taken, pass `--column time={header}`; if not, pass `--ignore {header}`"),
                ));
            }
            self.order.episode_times.follow(began);
            self.order.episode_numbers.follow(columns.episode.and_then(|column| table.plain_number(column)));
        }
        steps.extend(step);
        is_truncated.push(truncated);
        places.add(log.rows.len(), table.line());
        log.rows.push(Row { state, action, next, previous: episode });
        Ok(())
    }

    /// Puts the rows in the order of time, and checks that they join into episodes which keep the declarations.
    pub fn finish(mut self) -> Result<LoggedStates, Fault> {
        if self.unlinked.log.rows.is_empty() {
            return Err(Place::option("logs").fault("the logs have no rows", "log at least one episode"));
        }
        names::require_finite(&self.unlinked.log, &self.unlinked.places)?;
        names::require_no_missing(&self.unlinked.log, &self.unlinked.places, self.reading)?;
        names::require_one_spelling(&self.unlinked.log, &self.unlinked.places, self.reading)?;
        // Dates that were only guessed order nothing here, so they too show the direction.
        self.order.dates_differ = false;
        if let Some(note) = sorting::sort(&mut self.unlinked, &self.episodes, self.order.orders_episodes()) {
            self.reading.note(note);
        } else if self.order.direction() == Direction::NewestFirst {
            self.reading.note(
                "The episodes seem to run newest first, and were taken in that order. The bounds need the oldest \
                 first, so sort the log, or name its times with `--column time=HEADER`.",
            );
        }
        if self.first_columns.is_some_and(|columns| columns.episode.is_none() && columns.marks_episodes()) {
            self.reading.note(
                "The log has no episode column, so each episode is a run of rows up to an ending or a first step.",
            );
        }
        links::link(self.unlinked, self.episodes.count(), &self.options)
    }
}
