//! Notices a log that repeats the rows of another: a copy in any format, an earlier snapshot, or an export that overlaps.
//!
//! Different logs can agree by chance where nearly every row is the same, as with rare costs. So only whole logs are
//! compared as they are, and a part counts only if it varies enough to rule chance out.

use std::collections::HashMap;
use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use surestep_model::{Fault, Place};

use super::layout::Layout;
use super::overlap::Values;
use crate::Table;
use crate::table::flag;

/// A shared beginning counts once its rows have changed this often.
const LEAST_CHANGES: u64 = 16;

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
    values: Values,
}

/// The logs that were read, by their hashes.
#[derive(Default)]
pub struct Copies {
    wholes: HashMap<u64, Place>,
    /// Every beginning of each log, and the longest of each.
    beginnings: HashMap<u64, Place>,
    longest_beginnings: HashMap<u64, Place>,
    values: Values,
    files: Vec<Place>,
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
    fn repeats(&self, what: &str, other: &Place) -> Fault {
        self.file.fault(
            format!("this log has {what} {}, so those episodes would count twice", other.source),
            "give each episode once; only if these really are different episodes, pass --distinct-logs",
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
            values: Values::default(),
        }
    }

    /// Adds the current row of `table` to `log`.
    pub fn add(&self, log: &mut Fingerprint, table: &Table, amounts: &[f64]) {
        let content = hash_cells(table, &log.content);
        let whole_row = content.wrapping_add(hash_cells(table, &log.numbering));
        log.rows += 1;
        log.changes += u64::from(content != log.last_content);
        log.last_content = content;
        log.whole = hash((log.whole, whole_row));
        if log.rows == log.next_beginning {
            log.next_beginning += 1 + log.rows / 16;
            log.beginnings.extend((log.changes >= LEAST_CHANGES).then_some(log.whole));
        }
        log.values.add(amounts, self.files.len());
    }

    /// Compares a `log` that was read to its end with the earlier ones, and remembers it.
    pub fn finish(&mut self, mut log: Fingerprint) -> Result<(), Fault> {
        if let Some(other) = self.wholes.insert(log.whole, log.file.clone()) {
            return Err(log.repeats("the same rows as", &other));
        }
        let extends_another = log.beginnings.iter().find_map(|beginning| self.longest_beginnings.get(beginning));
        let begins_another = log.beginnings.last().and_then(|longest| self.beginnings.get(longest));
        if let Some(other) = extends_another.or(begins_another) {
            return Err(log.repeats("the same first rows as", other));
        }
        if let Some(other) = self.values.absorb(std::mem::take(&mut log.values)) {
            return Err(log.repeats("far more costs than chance explains in common with", &self.files[other]));
        }
        self.files.push(log.file.clone());
        let with_file = |hash: &u64| (*hash, log.file.clone());
        self.beginnings.extend(log.beginnings.iter().map(with_file));
        self.longest_beginnings.extend(log.beginnings.last().map(with_file));
        Ok(())
    }
}
