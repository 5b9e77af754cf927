//! Sparse rows from arrays: dense ones, lists of active features, or the parts of CSR matrices.

use surestep_model::{Fault, SparseTransition, Watch};

use super::{IGNORE_ACTIONS, ROWS_BETWEEN_REPORTS, SparseFile, Spool, feature_at};
use crate::arrays::{Archive, Array};
use crate::feature_layout::{FeatureLayout, MOST_FEATURES, Stored, check_width};
use crate::feature_log::report;

const ENTRIES_AT_ONCE: usize = 1 << 13;
const RENUMBER: &str = "number the features that occur from 0, alike on both sides, as numpy.unique can";
const SAVE_AS_CSR: &str = "save the data, indices, indptr and shape of the matrix's tocsr()";

/// An array's entries, row by row.
struct Entries {
    array: Array,
    buffer: Vec<f64>,
    used: usize,
}

impl Entries {
    fn new(mut array: Array) -> Result<Self, Fault> {
        let mut buffer = Vec::new();
        if let (true, &[rows, width]) = (array.is_column_major, &array.shape[..]) {
            let whole = array.read_all()?;
            buffer.extend((0..rows * width).map(|at| whole[at % width * rows + at / width]));
        }
        Ok(Self { array, buffer, used: 0 })
    }

    /// The next `count` entries, or as many as are left.
    fn take(&mut self, count: usize) -> Result<&[f64], Fault> {
        if self.buffer.len() - self.used < count {
            self.buffer.drain(..std::mem::take(&mut self.used));
            let kept = self.buffer.len();
            self.buffer.resize(kept + count.max(ENTRIES_AT_ONCE).min(self.array.left()), 0.0);
            self.array.read(&mut self.buffer[kept..])?;
        }
        let first = self.used;
        self.used = self.buffer.len().min(first + count);
        Ok(&self.buffer[first..self.used])
    }

    fn one(&mut self) -> Result<f64, Fault> {
        Ok(self.take(1)?.first().copied().unwrap_or(f64::NAN))
    }
}

enum Form {
    Values(Entries),
    Active(Entries),
    Compressed { parts: Box<[Entries; 3]>, start: f64 },
}

/// φ or φ′.
struct Side {
    form: Form,
    name: String,
    rows: usize,
    /// The features, or for lists the entries of each.
    columns: usize,
}

impl Side {
    fn open(archive: &mut Archive, stored: &Stored) -> Result<Self, Fault> {
        let place = archive.place.clone();
        let (at, form): (usize, fn(Entries) -> Form) = match *stored {
            Stored::Values(ref arrays) => (arrays[0], Form::Values),
            Stored::Active(at) => (at, Form::Active),
            Stored::Compressed(parts) => {
                let [data, indices, pointers, shape] = parts.map(|at| archive.array(at));
                let (data, indices, pointers) = (data?, indices?, pointers?);
                let name = data.name.trim_end_matches("_data").to_owned();
                let misfit =
                    || place.fault(format!("the parts of {name:?} are not those of a CSR matrix"), SAVE_AS_CSR);
                let [rows, columns] = shape?.read_all()?[..] else { return Err(misfit()) };
                check_width(columns as usize, &place)?;
                let fits = pointers.left() as f64 == rows + 1.0 && data.left() == indices.left();
                let mut parts = Box::new([Entries::new(data)?, Entries::new(indices)?, Entries::new(pointers)?]);
                if !fits || parts[2].one()? != 0.0 {
                    return Err(misfit());
                }
                let form = Form::Compressed { parts, start: 0.0 };
                return Ok(Self { form, name, rows: rows as usize, columns: columns as usize });
            }
        };
        let array = archive.array(at)?;
        let [rows, columns] = array.shape[..] else { return Err(array.misshapen("(transitions, features)")) };
        check_width(columns, &place)?;
        Ok(Self { name: array.name.clone(), form: form(Entries::new(array)?), rows, columns })
    }

    /// The number of features, if the arrays state it.
    fn width(&self) -> usize {
        if matches!(self.form, Form::Active(_)) { 0 } else { self.columns }
    }

    /// Reads one row as indices and values, which are not yet checked. Returns whether its index pointers are in order.
    fn read(&mut self, entries: &mut Vec<(f64, f64)>) -> Result<bool, Fault> {
        entries.clear();
        match &mut self.form {
            Form::Values(values) => {
                let present = values.take(self.columns)?.iter().enumerate().filter(|(_, value)| **value != 0.0);
                entries.extend(present.map(|(at, value)| (at as f64, *value)));
            }
            Form::Active(indices) => entries.extend(indices.take(self.columns)?.iter().map(|index| (*index, 1.0))),
            Form::Compressed { parts, start } => {
                let [data, indices, pointers] = &mut **parts;
                let end = pointers.one()?;
                let count = end - std::mem::replace(start, end);
                let wanted = (count as usize).min(MOST_FEATURES);
                entries.extend(indices.take(wanted)?.iter().copied().zip(data.take(wanted)?.iter().copied()));
                return Ok(entries.len() as f64 == count);
            }
        }
        Ok(true)
    }

    /// One entry as a feature and its value, or what is wrong with it.
    fn checked(&self, (index, value): (f64, f64)) -> Result<(usize, f64), String> {
        match feature_at(index)? {
            _ if !value.is_finite() => Err("is not finite".to_owned()),
            at if at >= self.width() && self.width() > 0 => Err(format!("has the index {at}, past its shape,")),
            at => Ok((at, value)),
        }
    }
}

pub fn of_arrays<'a>(archive: &mut Archive, layout: &FeatureLayout, watch: &'a Watch) -> Result<SparseFile<'a>, Fault> {
    let place = archive.place.clone();
    let mut sides = [Side::open(archive, &layout.sides[0])?, Side::open(archive, &layout.sides[1])?];
    let count = sides[0].rows;
    if (sides[1].rows, sides[1].width()) != (count, sides[0].width()) {
        let [now, next] = sides.map(|side| format!("{:?} has the shape ({}, {})", side.name, side.rows, side.columns));
        return Err(place.fault(format!("the array {next}, but {now}"), "give both the same shape"));
    }
    let mut column = |at: Option<usize>, or_else: &str| match at.map(|at| archive.array(at)).transpose()? {
        Some(array) if array.left() != count => Err(array.misshapen(&format!("({count},){or_else}"))),
        array => array.map(Entries::new).transpose(),
    };
    let mut rewards = column(layout.reward, "")?;
    let mut ratios = column(layout.rho, "")?;
    let mut endings = column(layout.endings.map(|endings| endings.column), "")?;
    let [action, next_action] =
        [0, 1].map(|side| column(layout.actions.map(|it| it[side]), &format!("; {IGNORE_ACTIONS}")));
    let mut action_arrays = [action?, next_action?];
    let next_of = |array: &mut Option<Entries>| array.as_mut().map(Entries::one).transpose();

    let mut spool = Spool::new(&place, sides[0].width())?;
    let mut row = SparseTransition::default();
    let mut unchecked = Vec::new();
    for at in 0..count as u64 {
        let flaw = |cause: &str| place.fault(format!("{cause} in row {at}, counted from 0"), "correct that transition");
        row.row = at;
        row.reward = next_of(&mut rewards)?.unwrap_or(0.0);
        row.ratio = next_of(&mut ratios)?.unwrap_or(1.0);
        let ending = next_of(&mut endings)?;
        let checks = [
            (row.reward.is_finite(), "reward is not finite"),
            ((0.0..f64::INFINITY).contains(&row.ratio), "rho is negative or not finite"),
            (ending.is_none_or(|it| it == 0.0 || it == 1.0), "the ending is neither 0 nor 1"),
        ];
        checks.into_iter().try_for_each(|(holds, cause)| if holds { Ok(()) } else { Err(flaw(cause)) })?;
        let ends = layout.endings.is_some_and(|endings| ending == Some(f64::from(endings.mark)));
        let mut actions = [0; 2];
        for (which, (side, entries)) in sides.iter_mut().zip([&mut row.features, &mut row.next]).enumerate() {
            if !side.read(&mut unchecked)? {
                return Err(place.fault(format!("the indptr of {:?} is wrong in row {at}", side.name), SAVE_AS_CSR));
            }
            let action = next_of(&mut action_arrays[which])?;
            entries.clear();
            if which == 1 && ends {
                continue;
            }
            for &entry in &unchecked {
                entries.push(side.checked(entry).map_err(|cause| {
                    let fault = flaw(&format!("{} {cause}", side.name));
                    if entry.0 < MOST_FEATURES as f64 { fault } else { Fault { help: RENUMBER.to_owned(), ..fault } }
                })?);
            }
            actions[which] = action.map_or(Ok(0), |action| spool.action(&(action + 0.0).to_string(), which))?;
        }
        spool.add(&mut row, actions)?;
        if at % ROWS_BETWEEN_REPORTS == 0 {
            report(watch, &place, at, count as u64)?;
        }
    }
    spool.finish(watch)
}
