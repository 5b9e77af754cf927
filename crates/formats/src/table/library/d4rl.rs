//! Logs in `.npz` archives, with an array for each column, and what D4RL calls those.

use std::io::Read;

use surestep_model::Fault;

use super::{ColumnKind, Sought, Table};
use crate::arrays::Array;
use crate::bytes::ZIP_SIGNATURE;
use crate::input::Held;
use crate::{Batch, Batches, Column, Input, normalize_header};

const CELLS_IN_A_BATCH: usize = 1 << 17;
const ROLES: [(&str, &str); 5] = [
    ("rewards", "reward"),
    ("costs", "cost"),
    ("actions", "action"),
    ("timeouts", "truncated"),
    ("infos/action_log_probs", "behavior_log_probability"),
];

pub fn has_its_names(table: &Table) -> bool {
    ["terminals", "timeouts", "rewards"].iter().all(|header| table.has(header))
}

pub fn name_roles(table: &mut Table, sought: &Sought<'_>) {
    ROLES.iter().for_each(|(header, role)| table.alias(header, role, sought));
    // Where no `timeouts` tell them apart, `terminals` may include time limits.
    if table.has("timeouts") {
        table.alias("terminals", "terminated", sought);
    }
    table.how_to_add_target = Some(
        "add an array target_log_probability with the candidate's, of each action taken, or name yours with `--column \
         target_log_probability=NAME`",
    );
}

pub fn is_archive(log: &Input) -> bool {
    // A pipe cannot be looked into, and a workbook is a zip archive too.
    let Some(path) = log.path().filter(|path| path.is_file()) else { return matches!(log.held, Some(Held::Arrays(_))) };
    let mut head = Vec::new();
    let was_read = std::fs::File::open(path).and_then(|file| file.take(1 << 10).read_to_end(&mut head)).is_ok();
    was_read && head.starts_with(ZIP_SIGNATURE) && head.windows(4).any(|bytes| bytes == b".npy")
}

/// The entries in each row of an array that can be a column of numbers, or of lists.
fn width(array: &Array) -> Option<usize> {
    match array.shape[..] {
        [_] => Some(1),
        [_, width] if width > 0 => Some(width),
        _ => None,
    }
}

pub fn open(log: &Input, sought: &Sought<'_>) -> Result<Table, Fault> {
    let mut archive = sought.reading.archive(log)?;
    let arrays: Vec<Result<Array, Fault>> = (0..archive.names.len()).map(|at| archive.array(at)).collect();
    let plays_role = |name: &str| {
        let is_d4rl = name == "terminals" || ROLES.iter().any(|(header, role)| *header == name && *role != "action");
        is_d4rl || (sought.is_role)(sought.role_of(name, &normalize_header(name)))
    };
    let with_roles = arrays.iter().flatten().filter(|array| plays_role(&array.name));
    let lengths = |array: &Array| array.shape.first().copied();
    let rows = with_roles.filter_map(lengths).max().or(arrays.iter().flatten().find_map(lengths)).unwrap_or(0);
    let kind = |(name, array): (&String, &Result<Array, Fault>)| {
        let is_column = array.as_ref().is_ok_and(|array| width(array) == Some(1) && array.shape[0] == rows);
        // An array with a role is always opened, so that its own fault is the one reported.
        (name.clone(), if is_column || plays_role(name) { ColumnKind::Data } else { ColumnKind::Lists })
    };
    let columns = archive.names.iter().zip(&arrays).map(kind).collect();
    let arrays = arrays.into_iter().map(|array| array.map(|array| Stream { array, whole: Vec::new() })).collect();
    Ok(Table::from_batches(columns, rows as u64, Arrays { arrays, rows, done: 0 }, archive.place))
}

struct Stream {
    array: Array,
    /// All entries of an array whose rows are not stored together.
    whole: Vec<f64>,
}

impl Stream {
    /// The next `count` rows, after the `done` ones.
    fn read(&mut self, done: usize, count: usize) -> Result<Column, Fault> {
        let width = width(&self.array).unwrap_or(1);
        let mut entries = vec![0.0; count * width];
        if self.array.is_column_major && width > 1 {
            if done == 0 {
                self.whole = self.array.read_all()?;
            }
            for (at, entry) in entries.iter_mut().enumerate() {
                *entry = self.whole[self.array.offset(&[done + at / width, at % width])];
            }
        } else {
            self.array.read(&mut entries)?;
        }
        let entries = if self.array.is_single() {
            Column::Singles(entries.into_iter().map(|entry| entry as f32).collect())
        } else {
            Column::Doubles(entries)
        };
        let ranges = (0..count).map(|row| Some(row * width..(row + 1) * width));
        Ok(if width == 1 { entries } else { Column::lists(&entries, ranges) })
    }
}

struct Arrays {
    arrays: Vec<Result<Stream, Fault>>,
    rows: usize,
    done: usize,
}

impl Batches for Arrays {
    fn next(&mut self, wanted: &[bool]) -> Result<Option<Batch>, String> {
        let mut cells = 0;
        for (stream, _) in self.arrays.iter().zip(wanted).filter(|(_, is_wanted)| **is_wanted) {
            let array = &stream.as_ref().map_err(|fault| fault.cause.clone())?.array;
            cells += width(array).filter(|_| array.shape[0] == self.rows).ok_or_else(|| {
                format!(
                    "the array {:?} has the shape {:?}, and the log has {} steps",
                    array.name, array.shape, self.rows
                )
            })?;
        }
        let (done, rows) = (self.done, (self.rows - self.done).min(CELLS_IN_A_BATCH / cells.max(1) + 1));
        if rows == 0 {
            return Ok(None);
        }
        self.done += rows;
        let read = |(stream, &is_wanted): (&mut Result<Stream, Fault>, &bool)| {
            stream.as_mut().ok().filter(|_| is_wanted).map(|stream| stream.read(done, rows)).transpose()
        };
        let columns = self.arrays.iter_mut().zip(wanted).map(read).collect::<Result<_, Fault>>();
        let columns = columns.map_err(|fault| fault.cause.trim_start_matches("cannot be read: ").to_owned())?;
        Ok(Some(Batch { rows, columns }))
    }
}
