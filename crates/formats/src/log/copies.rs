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
use crate::table::{entries, flag};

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

/// The hash of all rows in order, and its values after numbers of rows that are a sixteenth apart.
#[derive(Default, Serialize, Deserialize)]
struct Rows {
    whole: Option<u64>,
    beginnings: Vec<u64>,
}

/// What is compared of one log.
#[derive(Default, Serialize, Deserialize)]
struct Hashes {
    /// With its lists, and without them if that differs.
    rows: Vec<Rows>,
    values: Values,
    is_in_folder: bool,
}

/// The hash of the rows so far.
#[derive(Default)]
struct Chain {
    so_far: u64,
    changes: Changes,
    beginnings: Vec<u64>,
}

/// The hashes of one log so far.
#[derive(Default)]
pub struct Fingerprint {
    /// The columns that only number rows, the policies' lists, the others, and those of its folders, each with the hash
    /// of its header.
    numbering: Vec<(usize, u64)>,
    lists: Vec<(usize, u64)>,
    content: Vec<(usize, u64)>,
    partitions: Vec<(usize, u64)>,
    is_in_folder: bool,
    partition: u64,
    rows: u64,
    amount_changes: Changes,
    /// With lists, and without: text may round their entries, and those that are not in use are read only from text.
    chains: [Chain; 2],
    next_beginning: u64,
    values: Values,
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

/// The hashes of those cells that hold one value and of those that hold lists, whatever the order of the columns and
/// however the format writes a number.
fn hash_cells(table: &Table, columns: &[(usize, u64)]) -> (u64, u64) {
    let (mut plain, mut lists) = (0u64, 0u64);
    for &(column, header) in columns {
        match table.plain_number(column).or_else(|| flag(table.text(column)).map(f64::from)) {
            Some(number) => plain = plain.wrapping_add(hash_number(header, number)),
            None => match table.text(column) {
                "" => {}
                text if text.starts_with('[') => lists = lists.wrapping_add(hash::of_text(header, text)),
                text => plain = plain.wrapping_add(hash::of_text(header, text)),
            },
        }
    }
    (plain, lists)
}

fn hash_number(seed: u64, number: f64) -> u64 {
    hash::of_number(seed, (number + 0.0).to_bits())
}

impl Fingerprint {
    /// For a `table` in a folder, the columns from its `own_width` on are those of the folders around it.
    pub fn new(table: &Table, layout: &Layout, own_width: Option<usize>) -> Self {
        Self::of_columns(table, layout.numbering(), &layout.content, &Vec::from_iter(layout.lists()), own_width)
    }

    /// The same, given the columns that only number the rows, those by which a copy is told, and those that hold lists.
    pub fn of_columns(
        table: &Table,
        numbering: impl Iterator<Item = usize>,
        content: &[usize],
        lists: &[usize],
        own_width: Option<usize>,
    ) -> Self {
        let width = table.headers().len();
        let with_header = |column: usize| (column, hash::of_text(0, &table.headers()[column]));
        let is_own = |column: &usize| *column < own_width.unwrap_or(width);
        let content = content.iter().copied().filter(is_own);
        let (lists, content): (Vec<usize>, Vec<usize>) = content.partition(|column| lists.contains(column));
        Self {
            numbering: numbering.filter(is_own).map(with_header).collect(),
            lists: lists.into_iter().map(with_header).collect(),
            content: content.into_iter().map(with_header).collect(),
            partitions: (own_width.unwrap_or(width)..width).map(with_header).collect(),
            is_in_folder: own_width.is_some(),
            next_beginning: 1,
            ..Self::default()
        }
    }

    fn least_changes(&self) -> u64 {
        if self.is_in_folder { LEAST_CHANGES_IN_A_FOLDER } else { LEAST_CHANGES }
    }

    /// Adds the current row of `table`.
    pub fn add(&mut self, table: &Table, amounts: &[f64]) {
        if self.rows == 0 {
            self.partition = hash_cells(table, &self.partitions).0;
        }
        self.rows += 1;
        self.amount_changes.follow(amounts.iter().fold(0, |all: u64, amount| all.rotate_left(7) ^ amount.to_bits()));
        let policy = |&(column, header): &(usize, u64)| {
            let numbers = entries(table.text(column)).into_iter().flatten().filter_map(|entry| entry.parse().ok());
            numbers.fold(header, hash_number)
        };
        let (plain, lists) = hash_cells(table, &self.content);
        let with_lists = self.lists.iter().map(policy).fold(plain.wrapping_add(lists), u64::wrapping_add);
        let numbering = hash_cells(table, &self.numbering).0;
        // Other columns may begin alike each day, so only costs tell a shared beginning in another partition.
        let scope = if self.amount_changes.count >= LEAST_CHANGES_IN_A_FOLDER { 0 } else { self.partition };
        let (ends_a_beginning, least_changes) = (self.rows == self.next_beginning, self.least_changes());
        for (chain, content) in self.chains.iter_mut().zip([with_lists, plain]) {
            chain.changes.follow(content);
            chain.so_far = hash::of_number(chain.so_far, content.wrapping_add(numbering));
            if ends_a_beginning && chain.changes.count >= least_changes {
                chain.beginnings.push(hash::of_number(scope, chain.so_far));
            }
        }
        if ends_a_beginning {
            self.next_beginning += 1 + self.rows / 16;
        }
        self.values.add(amounts);
    }

    fn into_hashes(self) -> Hashes {
        let least_changes = self.least_changes();
        let rows = |chain: Chain, may_be_constant: bool| Rows {
            whole: (may_be_constant || chain.changes.count >= least_changes).then_some(chain.so_far),
            beginnings: chain.beginnings,
        };
        let [with_lists, plain] = self.chains;
        let plain = (plain.so_far != with_lists.so_far).then(|| rows(plain, false));
        let rows = std::iter::once(rows(with_lists, !self.is_in_folder)).chain(plain).collect();
        Hashes { rows, values: self.values, is_in_folder: self.is_in_folder }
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
        let hashes = log.into_hashes();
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
        if let Some(&other) = log.rows.iter().find_map(|rows| self.wholes.get(&rows.whole?)) {
            return Err(repeats("the same rows as", other));
        }
        for Rows { beginnings, .. } in &log.rows {
            let extends_another = beginnings.iter().find_map(|beginning| self.longest_beginnings.get(beginning));
            let begins_another = beginnings.last().and_then(|longest| self.beginnings.get(longest));
            if let Some(&other) = extends_another.or(begins_another) {
                return Err(repeats("the same first rows as", other));
            }
        }
        if let Some(other) = self.values.absorb(log.values, index, log.is_in_folder) {
            return Err(repeats("far more costs than chance explains in common with", other));
        }
        self.files.push(file.source.to_string());
        for Rows { whole, beginnings } in log.rows {
            self.wholes.extend(whole.map(|hash| (hash, index)));
            self.beginnings.extend(beginnings.iter().map(|&hash| (hash, index)));
            self.longest_beginnings.extend(beginnings.last().map(|&hash| (hash, index)));
        }
        Ok(())
    }
}
