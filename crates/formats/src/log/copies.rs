//! Notices a log that repeats the rows of another: a copy in any format, an earlier snapshot, or an export that overlaps.
//!
//! Different logs can agree by chance where nearly every row is the same, as with rare costs. So only whole logs are
//! compared as they are, and a part counts only if it varies enough to rule chance out.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use surestep_model::{Fault, Place};

use super::feed::Row;
use super::layout::Layout;
use crate::Table;
use crate::table::flag;

/// A shared beginning counts once its rows have changed this often.
const LEAST_CHANGES: u64 = 16;
/// The first and the last rows of each log are sought in later logs, if they hold enough different values.
const WINDOW: usize = 64;
const LEAST_DIFFERENT_IN_WINDOW: usize = 48;
/// The odd base of the polynomial hashes.
const BASE: u64 = 0x9e37_79b9_7f4a_7c15;
/// A time above this is a date, which two runs of a simulator do not share.
const EARLIEST_DATE: f64 = 1e9;

/// The hashes of one log so far.
pub struct Fingerprint {
    file: Place,
    /// The columns that only number rows, and the others, each with the hash of its header.
    numbering: Vec<(usize, u64)>,
    content: Vec<(usize, u64)>,
    rows: u64,
    last_content: u64,
    changes: u64,
    /// The hash of all rows in order, and its values after numbers of rows that are a sixteenth apart.
    whole: u64,
    beginnings: Vec<u64>,
    next_beginning: u64,
    /// The hash of each of the latest rows, and of the values in it that are left to chance.
    window: VecDeque<(u64, u64)>,
    window_hash: u64,
    first_window: Option<u64>,
}

/// The logs that were read, by their hashes.
#[derive(Default)]
pub struct Copies {
    wholes: HashMap<u64, Place>,
    /// Every beginning of each log, and the longest of each.
    beginnings: HashMap<u64, Place>,
    longest_beginnings: HashMap<u64, Place>,
    windows: foldhash::HashMap<u64, Place>,
}

fn hash(value: impl std::hash::Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// The hash of some cells, whatever the order of the columns and however the format writes numbers.
fn hash_cells(table: &Table, columns: &[(usize, u64)]) -> u64 {
    let cell = |&(column, header): &(usize, u64)| match table
        .plain_number(column)
        .or_else(|| flag(table.text(column)).map(f64::from))
    {
        Some(number) => hash((header, (number + 0.0).to_bits())),
        None => hash((header, table.text(column))),
    };
    columns.iter().map(cell).fold(0, u64::wrapping_add)
}

impl Fingerprint {
    /// The hash of the latest rows, unless they could recur by chance.
    fn telling_window(&self) -> Option<u64> {
        let different: HashSet<u64> = self.window.iter().map(|(_, values)| *values).collect();
        (self.window.len() == WINDOW && different.len() >= LEAST_DIFFERENT_IN_WINDOW).then_some(self.window_hash)
    }

    fn repeats(&self, what: &str, other: &Place) -> Fault {
        self.file.fault(
            format!("this log has {what} {}, so those episodes would count twice", other.source),
            "give each episode once; if these really are different episodes, add a column that tells them apart, such \
             as a timestamp",
        )
    }
}

impl Copies {
    pub fn start(&self, table: &Table, layout: &Layout) -> Fingerprint {
        let with_header = |column: usize| (column, hash(&table.headers()[column]));
        Fingerprint {
            file: table.file().clone(),
            numbering: layout.numbering().map(with_header).collect(),
            content: layout.content.iter().copied().map(with_header).collect(),
            rows: 0,
            last_content: 0,
            changes: 0,
            whole: 0,
            beginnings: Vec::new(),
            next_beginning: 1,
            window: VecDeque::new(),
            window_hash: 0,
            first_window: None,
        }
    }

    /// Adds the current row of `table` to `log`.
    pub fn add(&self, log: &mut Fingerprint, table: &Table, row: &Row<'_>) -> Result<(), Fault> {
        let content = hash_cells(table, &log.content);
        let whole_row = content.wrapping_add(hash_cells(table, &log.numbering));
        log.rows += 1;
        log.changes += u64::from(content != log.last_content);
        log.last_content = content;
        log.whole = log.whole.wrapping_mul(BASE).wrapping_add(whole_row);
        if log.rows == log.next_beginning {
            log.next_beginning += 1 + log.rows / 16;
            log.beginnings.extend((log.changes >= LEAST_CHANGES).then_some(log.whole));
        }

        let date = row.time.filter(|&time| time > EARLIEST_DATE);
        let by_chance = row.step.amounts.iter().chain([&row.step.ratio]).chain(&date);
        log.window.push_back((whole_row, by_chance.fold(0, |so_far, value| hash((so_far, value.to_bits())))));
        log.window_hash = log.window_hash.wrapping_mul(BASE).wrapping_add(whole_row);
        if log.window.len() > WINDOW {
            let oldest = log.window.pop_front().unwrap_or_default().0;
            log.window_hash = log.window_hash.wrapping_sub(oldest.wrapping_mul(BASE.wrapping_pow(WINDOW as u32)));
        }
        if log.rows == WINDOW as u64 {
            log.first_window = log.telling_window();
        }
        self.windows.get(&log.window_hash).map_or(Ok(()), |other| Err(log.repeats("rows that are also in", other)))
    }

    /// Compares a `log` that was read to its end with the earlier ones, and remembers it.
    pub fn finish(&mut self, log: Fingerprint) -> Result<(), Fault> {
        if let Some(other) = self.wholes.insert(log.whole, log.file.clone()) {
            return Err(log.repeats("the same rows as", &other));
        }
        let extends_another = log.beginnings.iter().find_map(|beginning| self.longest_beginnings.get(beginning));
        let begins_another = log.beginnings.last().and_then(|longest| self.beginnings.get(longest));
        if let Some(other) = extends_another.or(begins_another) {
            return Err(log.repeats("the same first rows as", other));
        }
        let with_file = |hash: &u64| (*hash, log.file.clone());
        self.beginnings.extend(log.beginnings.iter().map(with_file));
        self.longest_beginnings.extend(log.beginnings.last().map(with_file));
        self.windows.extend(log.first_window.iter().chain(&log.telling_window()).map(with_file));
        Ok(())
    }
}
