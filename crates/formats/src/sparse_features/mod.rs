//! Logs of sparse features, or of features that are blocked by action.
//!
//! The number of features and of actions is known only after the last row. So the rows are kept in a temporary file as
//! they were logged, without their zeros, and are blocked on each reading.

mod arrays;
mod table;

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

use surestep_model::{Fault, FaultKind, Faults, Names, Place, SparseLog, SparseTransition, Watch, listing};

pub(crate) use arrays::of_arrays;
pub(crate) use table::of_table;

use crate::bytes::unsaved;
use crate::feature_layout::{MOST_ACTIVE, MOST_FEATURES};
use crate::feature_log::report;

const ROWS_BETWEEN_REPORTS: u64 = 1_024;
/// An index of two bytes and a double.
const ENTRY_BYTES: usize = 10;
const IGNORE_ACTIONS: &str =
    "if the features already include the action, pass `--ignore action` and `--ignore next_action`";

/// The feature with this `index`, or what is wrong with the index.
fn feature_at(index: f64) -> Result<usize, String> {
    if index.fract() == 0.0 && (0.0..MOST_FEATURES as f64).contains(&index) {
        Ok(index as usize)
    } else {
        Err(format!("has the index {index}, which is no whole number from 0 to {}", MOST_FEATURES - 1))
    }
}

/// Sorts the `entries`, adds up those of one feature, as a collision in a hashed tile coding does, and drops zeros.
fn tidy(entries: &mut Vec<(usize, f64)>) {
    entries.sort_by_key(|(at, _)| *at);
    entries.dedup_by(|later, kept| (later.0 == kept.0).then(|| kept.1 += later.1).is_some());
    entries.retain(|(_, value)| *value != 0.0);
}

/// Takes the rows of a log.
struct Spool {
    file: BufWriter<File>,
    place: Place,
    rows: u64,
    /// The features of one action.
    width: usize,
    actions: Names,
    /// For each action, whether it is ever taken, and whether it is ever a next action.
    roles: Vec<[bool; 2]>,
    /// The most entries that a row listed.
    longest_list: usize,
}

impl Spool {
    fn new(place: &Place, width: usize) -> Result<Self, Fault> {
        let file = BufWriter::new(tempfile::tempfile().map_err(unsaved)?);
        Ok(Self {
            file,
            place: place.clone(),
            rows: 0,
            width,
            actions: Names::default(),
            roles: Vec::new(),
            longest_list: 0,
        })
    }

    /// The number of the action with this `name`, which on `side` 1 is a next action.
    fn action(&mut self, name: &str, side: usize) -> Result<usize, Fault> {
        if name.parse::<f64>().is_ok_and(|number| number.fract() != 0.0) {
            let cause = format!("the action {name:?} is neither a name nor a whole number");
            return Err(self.place.fault(cause, format!("blocks need a finite set of actions; {IGNORE_ACTIONS}")));
        }
        let number = self.actions.insert(name);
        self.roles.resize(self.actions.count(), [false; 2]);
        self.roles[number][side] = true;
        Ok(number)
    }

    /// The next actions that are never taken. Their blocks never move, so a misspelt one would hide a divergence.
    fn never_taken(&self) -> Result<Vec<String>, Fault> {
        let named = |role: fn(&[bool; 2]) -> bool| -> Vec<String> {
            self.actions.iter().zip(&self.roles).filter(|(_, it)| role(it)).map(|(name, _)| name.to_owned()).collect()
        };
        let [taken, untaken] = [named(|[is_taken, _]| *is_taken), named(|[is_taken, _]| !is_taken)];
        let are_apart = !self.roles.contains(&[true, true]);
        let is_misspelt = |name: &String| taken.iter().any(|other| other.eq_ignore_ascii_case(name));
        if untaken.iter().any(|name| are_apart || is_misspelt(name)) {
            let cause =
                format!("the actions are {}, but the next actions include {}", listing(&taken), listing(&untaken));
            return Err(self.place.fault(cause, "write each action the same way in both columns"));
        }
        Ok(untaken)
    }

    fn add(&mut self, row: &mut SparseTransition, actions: [usize; 2]) -> Result<(), Fault> {
        for entries in [&mut row.features, &mut row.next] {
            self.longest_list = self.longest_list.max(entries.len());
            tidy(entries);
            self.width = self.width.max(entries.last().map_or(0, |(at, _)| at + 1));
            if entries.len() > MOST_ACTIVE {
                let cause = format!("row {} has {} features that are not zero", row.row, entries.len());
                let help = format!("give at most {MOST_ACTIVE} dense features, or up to {MOST_FEATURES} sparse ones");
                return Err(self.place.fault(cause, help).of_kind(FaultKind::TooLarge));
            }
        }
        let blocks = self.actions.count().max(1);
        if blocks * self.width.max(1) > MOST_FEATURES {
            let cause = format!("{blocks} actions with {} features each make more than {MOST_FEATURES}", self.width);
            return Err(self.place.fault(cause, format!("use fewer; {IGNORE_ACTIONS}")).of_kind(FaultKind::TooLarge));
        }
        self.rows += 1;
        self.write(row, actions).map_err(unsaved)
    }

    fn write(&mut self, row: &SparseTransition, actions: [usize; 2]) -> io::Result<()> {
        self.file
            .write_all([row.row, row.reward.to_bits(), row.ratio.to_bits()].map(u64::to_le_bytes).as_flattened())?;
        for (entries, action) in [&row.features, &row.next].into_iter().zip(actions) {
            self.file.write_all([action as u16, entries.len() as u16].map(u16::to_le_bytes).as_flattened())?;
            for &(at, value) in entries {
                self.file.write_all(&(at as u16).to_le_bytes())?;
                self.file.write_all(&value.to_le_bytes())?;
            }
        }
        Ok(())
    }

    fn finish(self, watch: &Watch) -> Result<SparseFile<'_>, Fault> {
        if self.width <= 2 && self.longest_list > 2 {
            let cause = "the active features are all 0 or 1, so they are a mask and no list of indices";
            return Err(self.place.fault(cause, "give a mask as phi and next_phi"));
        }
        let never_taken = self.never_taken()?;
        let mut actions: Vec<String> = self.actions.iter().map(str::to_owned).collect();
        actions.sort_by_key(|name| (name.parse().unwrap_or(i64::MAX), name.clone()));
        let mut offsets = vec![0; actions.len().max(1)];
        for (block, name) in actions.iter().enumerate() {
            self.actions.find(name).into_iter().for_each(|number| offsets[number] = block * self.width);
        }
        let file = self.file.into_inner().map_err(|error| unsaved(error.into_error()))?;
        Ok(SparseFile {
            file,
            place: self.place,
            watch,
            rows: self.rows,
            block_width: self.width,
            actions,
            never_taken,
            offsets,
        })
    }
}

/// A log that was read as sparse rows.
pub struct SparseFile<'a> {
    file: File,
    place: Place,
    watch: &'a Watch,
    rows: u64,
    block_width: usize,
    /// The actions in the order of their blocks: numbers by size, and then names by their letters.
    pub actions: Vec<String>,
    /// Those that are only ever next actions.
    never_taken: Vec<String>,
    /// Where each action's block starts, in the order in which they first came.
    offsets: Vec<usize>,
}

impl SparseFile<'_> {
    pub(crate) fn blocking_note(&self) -> Option<String> {
        let width = self.block_width;
        let actions = listing(&self.actions);
        (!self.actions.is_empty()).then(|| {
            format!("Each action has its own block of {width} weights, in the order {actions}. But {IGNORE_ACTIONS}.")
        })
    }

    pub(crate) fn never_taken_note(&self) -> Option<String> {
        (!self.never_taken.is_empty()).then(|| {
            let actions = listing(&self.never_taken);
            format!("The log bootstraps from {actions} but never takes it, so those weights never move, and the verdicts say nothing of a log that does.")
        })
    }

    fn read(&self, file: &mut impl Read, bytes: &mut Vec<u8>, row: &mut SparseTransition) -> io::Result<()> {
        let mut head = [[0; 8]; 3];
        file.read_exact(head.as_flattened_mut())?;
        row.row = u64::from_le_bytes(head[0]);
        row.reward = f64::from_le_bytes(head[1]);
        row.ratio = f64::from_le_bytes(head[2]);
        for entries in [&mut row.features, &mut row.next] {
            let mut head = [[0; 2]; 2];
            file.read_exact(head.as_flattened_mut())?;
            let [action, count] = head.map(|part| usize::from(u16::from_le_bytes(part)));
            bytes.resize(count * ENTRY_BYTES, 0);
            file.read_exact(bytes)?;
            entries.clear();
            entries.extend(bytes.as_chunks::<ENTRY_BYTES>().0.iter().map(|&[low, high, value @ ..]| {
                (self.offsets[action] + usize::from(u16::from_le_bytes([low, high])), f64::from_le_bytes(value))
            }));
        }
        Ok(())
    }
}

impl SparseLog for SparseFile<'_> {
    fn width(&self) -> usize {
        self.block_width * self.offsets.len()
    }

    fn for_each(&mut self, visit: &mut dyn FnMut(&SparseTransition)) -> Result<(), Faults> {
        self.file.rewind().map_err(unsaved)?;
        let mut file = BufReader::with_capacity(1 << 16, &self.file);
        let mut bytes = Vec::new();
        let mut row = SparseTransition::default();
        for done in 0..self.rows {
            self.read(&mut file, &mut bytes, &mut row).map_err(unsaved)?;
            visit(&row);
            if done % ROWS_BETWEEN_REPORTS == 0 {
                report(self.watch, &self.place, done, self.rows)?;
            }
        }
        Ok(())
    }
}
