//! Puts episodes in the order of time: by their dates where a log has them, and else by the way that it runs.

use surestep_model::Fault;

use super::calendar::{Part, moment};
use super::time::timestamp;
use crate::Table;
use crate::lookalike::{TIME, words};
use crate::roles::{Roles, typed};
use crate::table::Use;

/// A time above this is a date, and no duration or reading of a simulator's clock. Dates in text become such numbers too.
const EARLIEST_DATE: f64 = 1e9;
/// Parquet and spreadsheets count dates in days. A number below this may be the day of a week or of a month.
const EARLIEST_DAY: f64 = 1e4;

const SIGN: u64 = 1 << 63;

/// Which way the episodes of a log run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Direction {
    /// Nothing speaks against it.
    #[default]
    OldestFirst,
    /// Times, steps or the numbers of episodes fall.
    NewestFirst,
    /// The log has times in a form that cannot be ordered, such as 03/04/2026.
    Unknown,
}

/// What puts the episodes of some logs in the order of time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Dates {
    /// Only their places do.
    #[default]
    Absent,
    /// A column that seems to hold dates. That guess may differ between formats.
    Guessed,
    /// The role `time`, with numbers that are no timestamps and so may start anew.
    Counts,
    /// The role `time`, with timestamps.
    Timestamps,
}

/// The column of times.
#[derive(Clone, Copy)]
pub struct Clock {
    pub column: usize,
    /// Whether it plays the role `time`, and whether the user gave it that. Otherwise it only looks like a time.
    pub has_role: bool,
    is_mapped: bool,
    /// Whether its name says that it may count in days.
    counts_days: bool,
    /// Whether it is a frame's unnamed index, which may as well number the rows.
    is_index: bool,
    /// The time of every row, where folders give it in parts.
    moment: Option<i64>,
}

impl Clock {
    /// The column with the role `time`, unless that is one of the `amounts`, or else one that looks like a time.
    pub fn find(roles: &mut Roles<'_>, amounts: &[String]) -> Result<Option<Self>, Fault> {
        let is_amount = amounts.iter().any(|amount| amount == "time");
        let column = if is_amount { None } else { roles.find("time", Use::Name)? };
        let is_mapped = roles.is_mapped("time");
        let with_role =
            |column| Self { column, has_role: true, is_mapped, counts_days: false, is_index: false, moment: None };
        Ok(column.map(with_role).or_else(|| Self::guess(roles)))
    }

    fn guess(roles: &Roles<'_>) -> Option<Self> {
        let columns = || roles.free().map(|(column, _)| column);
        let named = columns().find(|&column| TIME.matches(roles.name(column)));
        let column = named.or_else(|| columns().find(|&column| roles.is_index(column)))?;
        let counts_days = words(roles.name(column)).iter().any(|word| word == "day" || word == "date");
        Some(Self { column, has_role: false, is_mapped: false, counts_days, is_index: named.is_none(), moment: None })
    }

    /// If the time is one of several folders of a calendar, whose columns start at `own_width`: takes them all.
    pub fn with_calendar(self, roles: &mut Roles<'_>, table: &Table, own_width: usize) -> Result<Self, Fault> {
        if !self.has_role || self.column < own_width {
            return Ok(self);
        }
        let columns = roles.free().map(|(column, _)| column).filter(|&column| column >= own_width);
        let part = |column: usize| Part { column, key: &table.headers()[column], value: table.text(column) };
        let parts: Vec<Part<'_>> = std::iter::once(self.column).chain(columns).map(part).collect();
        let Some((moment, columns)) = moment(&parts).filter(|(_, columns)| columns.contains(&self.column)) else {
            return Ok(self);
        };
        columns.into_iter().try_for_each(|column| roles.take(column, Use::Name).map(drop))?;
        Ok(Self { moment: Some(moment), ..self })
    }

    #[inline]
    fn timestamp(self, table: &Table) -> Option<i64> {
        self.moment.or_else(|| timestamp(table.text(self.column)))
    }
}

/// How often a sequence rose and fell.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Trend {
    first: Option<f64>,
    last: Option<f64>,
    rises: u64,
    falls: u64,
}

impl Trend {
    #[inline]
    pub fn compare(&mut self, earlier: Option<f64>, later: Option<f64>) {
        if let (Some(earlier), Some(later)) = (earlier, later) {
            self.rises += u64::from(later > earlier);
            self.falls += u64::from(later < earlier);
        }
    }

    #[inline]
    pub fn rise(&mut self, times: u64) {
        self.rises += times;
    }

    /// Adds the next value of the sequence.
    #[inline]
    pub fn follow(&mut self, value: Option<f64>) {
        self.compare(self.last, value);
        self.first = self.first.or(value);
        self.last = value;
    }

    fn join(&mut self, later: Self) {
        self.follow(later.first);
        self.last = later.last;
        self.rises += later.rises;
        self.falls += later.falls;
    }

    /// Whether it clearly falls or clearly rises, if it does either. Durations and shuffled rows do neither.
    fn is_falling(&self) -> Option<bool> {
        (self.falls.max(self.rises) > 3 * self.falls.min(self.rises)).then_some(self.falls > self.rises)
    }
}

/// What the times of all logs are, which their first row settles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
enum Times {
    /// No column has the role.
    Guessed,
    Timestamps,
    /// Other numbers, which the user has said to be times.
    Counts,
    /// Other numbers under the header `time`. They may start anew in each episode, so they order only its steps.
    Stopwatch,
}

/// The signs of a log's direction.
#[derive(Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Order {
    /// From one episode's first row to the next one's.
    pub episode_times: Trend,
    pub episode_numbers: Trend,
    /// From one row of an episode to its next.
    pub step_times: Trend,
    pub step_numbers: Trend,
    /// The latest date that was read, which stands in where a row has none.
    date: Option<f64>,
    pub dates_differ: bool,
    times: Option<Times>,
    /// Rises with the time of the current row.
    rank: u64,
    has_unreadable_times: bool,
}

impl Order {
    /// The time of the current row, if it can be ordered.
    #[inline(always)]
    pub fn read(&mut self, table: &Table, clock: Option<Clock>) -> Result<Option<f64>, Fault> {
        if clock.is_none() && self.times == Some(Times::Guessed) { Ok(None) } else { self.read_clock(table, clock) }
    }

    fn read_clock(&mut self, table: &Table, clock: Option<Clock>) -> Result<Option<f64>, Fault> {
        let with_role = clock.filter(|clock| clock.has_role);
        let times = *self.times.get_or_insert_with(|| match with_role {
            None => Times::Guessed,
            Some(clock) if clock.timestamp(table).is_some() => Times::Timestamps,
            Some(clock) if clock.is_mapped => Times::Counts,
            Some(_) => Times::Stopwatch,
        });
        match (with_role, times == Times::Guessed) {
            (None, true) => Ok(clock.and_then(|clock| self.guess(table, clock))),
            (Some(clock), false) => self.require_time(table, clock, times).map(Some),
            _ => Err(table.file().fault(
                "only some of the logs have a time column, so their episodes cannot be put in order",
                "give each log one; only if it plays no part, pass `--ignore time`",
            )),
        }
    }

    fn require_time(&mut self, table: &Table, clock: Clock, times: Times) -> Result<f64, Fault> {
        let column = clock.column;
        let text = table.text(column);
        let read = if times == Times::Timestamps {
            clock.timestamp(table).map(|nanoseconds| (nanoseconds as f64, nanoseconds.cast_unsigned() ^ SIGN))
        } else if clock.moment.is_some() {
            None
        } else {
            // With the sign flipped, and the other bits too below 0, the bits of a double rise with it.
            let rank = |bits: u64| if bits & SIGN == 0 { bits | SIGN } else { !bits };
            let number = table.plain_number(column).or_else(|| text.replace(',', ".").parse().ok());
            number.filter(|number| number.is_finite()).map(|number| (number, rank((number + 0.0).to_bits())))
        };
        let Some((time, rank)) = read else {
            let is_other_kind = timestamp(text).is_some() || table.plain_number(column).is_some();
            return Err(table.bad_cell(
                column,
                if is_other_kind { "is not of the same kind as the first time" } else { "cannot be read" },
                "write each as in 2026-03-31T08:00:00+02:00, or as seconds since 1970; only if the column is no time, \
                 name it with --ignore",
            ));
        };
        self.dates_differ |= self.orders_episodes() && self.rank != 0 && self.rank != rank;
        self.rank = rank;
        Ok(time)
    }

    /// Whether the ranks of different episodes can be compared.
    #[inline]
    pub fn orders_episodes(&self) -> bool {
        self.times != Some(Times::Stopwatch)
    }

    pub fn dates(&self) -> Dates {
        match self.times {
            Some(Times::Timestamps) => Dates::Timestamps,
            Some(Times::Counts) => Dates::Counts,
            Some(Times::Guessed) if self.date.is_some() => Dates::Guessed,
            _ => Dates::Absent,
        }
    }

    /// Whether the times of both are of one kind.
    pub fn agrees_with(&self, other: &Self) -> bool {
        self.times.zip(other.times).is_none_or(|(own, other)| own == other)
    }

    /// Adds what the reader of `later` logs saw.
    pub fn join(&mut self, later: Self) {
        if later.times.is_none() {
            return;
        }
        self.episode_times.join(later.episode_times);
        self.episode_numbers.join(later.episode_numbers);
        self.step_times.join(later.step_times);
        self.step_numbers.join(later.step_numbers);
        let ranks_differ = self.orders_episodes() && self.rank != 0 && later.rank != 0 && self.rank != later.rank;
        self.dates_differ |= later.dates_differ || ranks_differ;
        self.has_unreadable_times |= later.has_unreadable_times;
        self.times = later.times;
        if later.rank != 0 {
            self.date = later.date;
            self.rank = later.rank;
        }
    }

    #[inline]
    fn guess(&mut self, table: &Table, clock: Clock) -> Option<f64> {
        let value = instant(table, clock.column);
        self.has_unreadable_times |= value.is_none() && !clock.is_index;
        let date = value.filter(|&value| value > if clock.counts_days { EARLIEST_DAY } else { EARLIEST_DATE });
        self.dates_differ |= self.date.zip(date).is_some_and(|(last, date)| last != date);
        self.date = date.or(self.date);
        // The bits of a positive double rise with it.
        self.rank = self.date.map_or(0, |date| date.max(0.0).to_bits());
        if clock.is_index { date } else { value }
    }

    /// A whole number that rises with the date of the current row.
    #[inline]
    pub fn date_rank(&self) -> u64 {
        self.rank
    }

    pub fn direction(&self) -> Direction {
        let signs = [self.episode_times, self.step_numbers, self.step_times, self.episode_numbers];
        let is_falling = |sign: &Trend| sign.is_falling() == Some(true);
        if self.dates_differ {
            Direction::OldestFirst
        } else if self.episode_times.is_falling().unwrap_or_else(|| signs.iter().any(is_falling)) {
            Direction::NewestFirst
        } else if self.has_unreadable_times {
            Direction::Unknown
        } else {
            Direction::OldestFirst
        }
    }

    /// Refuses a table whose episodes all run backwards in its column of `times`.
    pub fn require_steps_forwards(&mut self, table: &Table, times: usize) -> Result<(), Fault> {
        // Ten falls in a row are no accident of a column of durations.
        let Trend { rises: 0, falls: 10.., .. } = std::mem::take(&mut self.step_times) else { return Ok(()) };
        let header = &table.written_headers()[times];
        Err(table.file().fault(
            format!("the column {header:?} falls within each episode, so the steps would be read backwards"),
            format!(
                "sort the log oldest first, or add a step column; only if it is no time, pass `--ignore {}`",
                typed(header)
            ),
        ))
    }
}

/// A number that rises with the time in this cell, which is a number or a date with its year first.
#[inline]
fn instant(table: &Table, column: usize) -> Option<f64> {
    table.plain_number(column).or_else(|| {
        let text = table.text(column).as_bytes();
        let starts_with_year = text.get(..4)?.iter().all(u8::is_ascii_digit);
        // The digits down to a hundredth of a second, each in its decimal place.
        let digits = text.iter().filter(|byte| byte.is_ascii_digit()).take(16);
        let places = std::iter::successors(Some(1e15), |place| Some(place / 10.0));
        starts_with_year.then(|| digits.zip(places).map(|(digit, place)| f64::from(digit - b'0') * place).sum())
    })
}
