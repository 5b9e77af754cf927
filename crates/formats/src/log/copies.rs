//! Notices a log that repeats the rows of another: a copy in any format, an earlier snapshot, or an export that overlaps.
//!
//! Different logs can agree by chance where nearly every row is the same, as with rare costs. So only whole logs are
//! compared as they are, and a part counts only if it varies enough to rule chance out.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use surestep_model::{Fault, Place};

use super::hash;
use super::layout::Layout;
use super::overlap::Values;
use crate::Table;
use crate::table::flag;

/// A shared beginning counts once its rows have changed this often.
const LEAST_CHANGES: u64 = 16;
/// A folder may have billions of pairs of files, so these count only from here, even as a whole. Independent rows
/// repeat a change with a chance of at most about a half.
const LEAST_CHANGES_IN_A_FOLDER: u64 = 48;

/// How often a value was not the one before it.
#[derive(Default)]
struct Changes {
    last: u64,
    count: u64,
}

impl Changes {
    fn follow(&mut self, value: u64) {
        self.count += u64::from(value != self.last);
        self.last = value;
    }
}

/// What is compared of one log.
#[derive(Default, Serialize, Deserialize)]
struct Hashes {
    /// The hash of all rows in order, and its values after numbers of rows that are a sixteenth apart.
    whole: Option<u64>,
    beginnings: Vec<u64>,
    values: Values,
    is_in_folder: bool,
}

/// The hashes of one log so far.
#[derive(Default)]
pub struct Fingerprint {
    /// The columns that only number rows, the others, and those of its folders, each with the hash of its header.
    numbering: Vec<(usize, u64)>,
    content: Vec<(usize, u64)>,
    partitions: Vec<(usize, u64)>,
    is_in_folder: bool,
    partition: u64,
    rows: u64,
    content_changes: Changes,
    amount_changes: Changes,
    so_far: u64,
    next_beginning: u64,
    hashes: Hashes,
}

/// The logs that were read, by their hashes.
#[derive(Default, Serialize, Deserialize)]
pub struct Copies {
    wholes: HashMap<u64, usize>,
    /// Every beginning of each log, and the longest of each.
    beginnings: HashMap<u64, usize>,
    longest_beginnings: HashMap<u64, usize>,
    values: Values,
    files: Vec<String>,
    /// In the reader of a share of the logs: each file's index and hashes, for the reader of all to compare.
    deferred: Option<Vec<(usize, Hashes)>>,
}

/// The hash of some cells, whatever the order of the columns and however the format writes numbers.
fn hash_cells(table: &Table, columns: &[(usize, u64)]) -> u64 {
    let cell = |&(column, header): &(usize, u64)| match table
        .plain_number(column)
        .or_else(|| flag(table.text(column)).map(f64::from))
    {
        Some(number) => hash::of_number(header, (number + 0.0).to_bits()),
        None => hash::of_text(header, table.text(column)),
    };
    columns.iter().map(cell).fold(0, u64::wrapping_add)
}

impl Fingerprint {
    /// For a `table` in a folder, the columns from its `own_width` on are those of the folders around it.
    pub fn new(table: &Table, layout: &Layout, own_width: Option<usize>) -> Self {
        Self::of_columns(table, layout.numbering(), &layout.content, own_width)
    }

    /// The same, given the columns that only number the rows and those by which a copy is told.
    pub fn of_columns(
        table: &Table,
        numbering: impl Iterator<Item = usize>,
        content: &[usize],
        own_width: Option<usize>,
    ) -> Self {
        let width = table.headers().len();
        let with_header = |column: usize| (column, hash::of_text(0, &table.headers()[column]));
        let is_own = |column: &usize| *column < own_width.unwrap_or(width);
        Self {
            numbering: numbering.filter(is_own).map(with_header).collect(),
            content: content.iter().copied().filter(is_own).map(with_header).collect(),
            partitions: (own_width.unwrap_or(width)..width).map(with_header).collect(),
            is_in_folder: own_width.is_some(),
            next_beginning: 1,
            ..Self::default()
        }
    }

    fn varies_enough(&self) -> bool {
        self.content_changes.count >= if self.is_in_folder { LEAST_CHANGES_IN_A_FOLDER } else { LEAST_CHANGES }
    }

    /// The hash of the rows so far. Other columns may be the same each day, so only costs tell a copy in another partition.
    fn key(&self) -> u64 {
        let costs_vary = self.amount_changes.count >= LEAST_CHANGES_IN_A_FOLDER;
        hash::of_number(if costs_vary { 0 } else { self.partition }, self.so_far)
    }

    /// Adds the current row of `table`.
    pub fn add(&mut self, table: &Table, amounts: &[f64]) {
        if self.rows == 0 {
            self.partition = hash_cells(table, &self.partitions);
        }
        let content = hash_cells(table, &self.content);
        self.rows += 1;
        self.content_changes.follow(content);
        self.amount_changes.follow(amounts.iter().fold(0, |all: u64, amount| all.rotate_left(7) ^ amount.to_bits()));
        self.so_far = hash::of_number(self.so_far, content.wrapping_add(hash_cells(table, &self.numbering)));
        if self.rows == self.next_beginning {
            self.next_beginning += 1 + self.rows / 16;
            self.hashes.beginnings.extend(self.varies_enough().then_some(self.key()));
        }
        self.hashes.values.add(amounts);
    }
}

impl Copies {
    /// Keeps the hashes of the logs for another reader to [`join`](Self::join).
    pub fn defer(&mut self) {
        self.deferred = Some(Vec::new());
    }

    /// Compares the logs of a `share`, given the `place` of the file at each index.
    pub fn join(&mut self, share: Self, place: impl Fn(usize) -> Place) -> Result<(), Fault> {
        share.deferred.into_iter().flatten().try_for_each(|(index, hashes)| self.compare(hashes, &place(index)))
    }

    /// Compares a `log` that was read to its end with the earlier ones, and remembers it.
    pub fn finish(&mut self, log: Fingerprint, index: usize, file: &Place) -> Result<(), Fault> {
        let whole = (!log.is_in_folder || log.varies_enough()).then_some(log.key());
        let hashes = Hashes { whole, is_in_folder: log.is_in_folder, ..log.hashes };
        let Some(deferred) = &mut self.deferred else { return self.compare(hashes, file) };
        deferred.push((index, hashes));
        Ok(())
    }

    fn compare(&mut self, log: Hashes, file: &Place) -> Result<(), Fault> {
        let index = self.files.len();
        let repeats = |what: &str, other: usize| {
            file.fault(
                format!("this log has {what} {}, so those episodes would count twice", self.files[other]),
                "give each episode once; only if these really are different episodes, pass --distinct-logs",
            )
        };
        if let Some(other) = log.whole.and_then(|whole| self.wholes.insert(whole, index)) {
            return Err(repeats("the same rows as", other));
        }
        let extends_another = log.beginnings.iter().find_map(|beginning| self.longest_beginnings.get(beginning));
        let begins_another = log.beginnings.last().and_then(|longest| self.beginnings.get(longest));
        if let Some(&other) = extends_another.or(begins_another) {
            return Err(repeats("the same first rows as", other));
        }
        if let Some(other) = self.values.absorb(log.values, index, log.is_in_folder) {
            return Err(repeats("far more costs than chance explains in common with", other));
        }
        self.files.push(file.source.to_string());
        self.beginnings.extend(log.beginnings.iter().map(|&hash| (hash, index)));
        self.longest_beginnings.extend(log.beginnings.last().map(|&hash| (hash, index)));
        Ok(())
    }
}
