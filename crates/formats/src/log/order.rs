//! Puts episodes in the order of time: by their dates where a log has them, and else by the way that it runs.

use surestep_model::Fault;

use crate::Table;
use crate::lookalike::{TIME, words};
use crate::roles::{Roles, typed};

/// A time above this is a date, and no duration or reading of a simulator's clock. Dates in text become such numbers too.
const EARLIEST_DATE: f64 = 1e9;
/// Parquet and spreadsheets count dates in days. A number below this may be the day of a week or of a month.
const EARLIEST_DAY: f64 = 1e4;

/// Which way the episodes of a log run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Direction {
    /// Nothing speaks against it.
    #[default]
    OldestFirst,
    /// Times, steps or the numbers of episodes fall.
    NewestFirst,
    /// The log has times in a form that cannot be ordered, such as 03/04/2026.
    Unknown,
}

/// The column of times.
#[derive(Clone, Copy)]
pub struct Clock {
    pub column: usize,
    /// Whether its name says that it may count in days.
    counts_days: bool,
    /// Whether it is a frame's unnamed index, which may as well number the rows.
    is_index: bool,
}

impl Clock {
    pub fn find(roles: &Roles<'_>) -> Option<Self> {
        let columns = || roles.free().map(|(column, _)| column);
        let named = columns().find(|&column| TIME.matches(roles.name(column)));
        let column = named.or_else(|| columns().find(|&column| roles.is_index(column)))?;
        let counts_days = words(roles.name(column)).iter().any(|word| word == "day" || word == "date");
        Some(Self { column, counts_days, is_index: named.is_none() })
    }
}

/// How often a sequence rose and fell.
#[derive(Clone, Copy, Debug, Default)]
pub struct Trend {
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

    /// Adds the next value of the sequence.
    #[inline]
    pub fn follow(&mut self, value: Option<f64>) {
        self.compare(self.last, value);
        self.last = value;
    }

    /// Whether it clearly falls or clearly rises, if it does either. Durations and shuffled rows do neither.
    fn is_falling(&self) -> Option<bool> {
        (self.falls.max(self.rises) > 3 * self.falls.min(self.rises)).then_some(self.falls > self.rises)
    }
}

/// The signs of a log's direction.
#[derive(Debug, Default)]
pub struct Order {
    /// From one episode's first row to the next one's.
    pub episode_times: Trend,
    pub episode_numbers: Trend,
    /// From one row of an episode to its next.
    pub step_times: Trend,
    pub step_numbers: Trend,
    /// The latest date that was read, which stands in where a row has none.
    date: Option<f64>,
    dates_differ: bool,
    has_unreadable_times: bool,
}

impl Order {
    /// The time of the current row, if it can be ordered.
    #[inline]
    pub fn read(&mut self, table: &Table, clock: Clock) -> Option<f64> {
        let value = instant(table, clock.column);
        self.has_unreadable_times |= value.is_none() && !clock.is_index;
        let date = value.filter(|&value| value > if clock.counts_days { EARLIEST_DAY } else { EARLIEST_DATE });
        self.dates_differ |= self.date.zip(date).is_some_and(|(last, date)| last != date);
        self.date = date.or(self.date);
        if clock.is_index { date } else { value }
    }

    /// A whole number that rises with the date of the current row.
    #[inline]
    pub fn date_rank(&self) -> u64 {
        // The bits of a positive double rise with it.
        self.date.map_or(0, |date| date.max(0.0).to_bits())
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
