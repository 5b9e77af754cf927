//! The names of states and actions, and the signs that they are not finite.

use std::borrow::Cow;

use foldhash::HashMap;
use surestep_model::{Fault, FaultKind, Names, Place};
use surestep_stacks::{MOST_STATES, Row, StateLog};

use super::places::Places;
use crate::roles::typed;
use crate::{Reading, Table};

/// What other programs write for a missing value.
pub const MISSING: [&str; 9] = ["NA", "NaN", "nan", "None", "null", "NULL", "<NA>", "n/a", "#N/A"];
/// Fewer fractional names than this may well be a grid.
const FEWEST_CONTINUOUS: usize = 50;

/// A negative whole number from a column of floats loses its `.0`, as the others do in any table.
#[inline]
pub fn plain(name: &str) -> &str {
    let is_negative = |whole: &&str| whole.starts_with('-') && whole.parse::<i64>().is_ok();
    name.strip_suffix(".0").filter(is_negative).unwrap_or(name)
}

/// What is left of a name without its case, a full stop and the form of its number.
pub fn bare(name: &str) -> Cow<'_, str> {
    match name.parse::<f64>() {
        Ok(number) if number.abs() < 1e15 => (number + 0.0).to_string().into(),
        _ => name
            .strip_suffix('.')
            .filter(|word| word.ends_with(char::is_alphanumeric))
            .unwrap_or(name)
            .to_lowercase()
            .into(),
    }
}

fn has_fraction(name: &str) -> bool {
    name.as_bytes()
        .windows(3)
        .any(|it| it[0].is_ascii_digit() && matches!(it[1], b'.' | b',') && it[2].is_ascii_digit())
}

fn are_fractional(names: &Names) -> bool {
    2 * names.iter().filter(|name| has_fraction(name) && (name.contains('.') || name.len() > 8)).count() > names.count()
}

fn continuous(place: &Place, noun: &str, example: &str) -> Fault {
    place.fault(
        format!("the {noun}s look continuous: values such as {example:?} hardly repeat"),
        format!(
            "this needs finite {noun}s; bins will do only if nothing within a bin bears on what follows, or on what \
             the logger chose, and otherwise log the logger's probabilities and use gate without --policy"
        ),
    )
}

/// The index of `name`, which is at `place`, among the `names` of each `noun`.
#[inline]
pub fn insert(names: &mut Names, name: &str, noun: &str, place: impl FnOnce() -> Place) -> Result<u32, Fault> {
    let index = names.insert(plain(name));
    if index < MOST_STATES {
        return Ok(index as u32);
    }
    if are_fractional(names) {
        return Err(continuous(&place(), noun, name));
    }
    let help = format!(
        "check that the column holds {noun}s and no identifiers; for a larger task, log the logger's probabilities \
         and use gate without --policy"
    );
    Err(place().fault(format!("there are over {MOST_STATES} {noun}s"), help).of_kind(FaultKind::TooLarge))
}

/// The same for a cell of the current row.
#[inline]
pub fn index(names: &mut Names, table: &Table, column: usize, noun: &str) -> Result<u32, Fault> {
    if names.count() == 0 {
        names.stored_as = table.stored_kind(column);
    }
    insert(names, &table.name(column)?, noun, || table.here())
}

pub fn no_next_state(place: &Place) -> Fault {
    place.fault(
        "the next state is missing, and the row is not terminated",
        "log the state that the step led to, also where an episode is cut off; do not drop such rows or mark them as \
         terminated, as either biases the bounds",
    )
}

/// Refuses states or actions that are fractions and hardly repeat.
pub fn require_finite(log: &StateLog, places: &Places) -> Result<(), Fault> {
    for (names, noun) in [(&log.states, "state"), (&log.actions, "action")] {
        if names.count() >= FEWEST_CONTINUOUS && 2 * names.count() > log.rows.len() && are_fractional(names) {
            let of_row = |row: usize| if noun == "state" { log.rows[row].state } else { log.rows[row].action };
            let name = |row: usize| names.get(of_row(row) as usize);
            let row = (0..log.rows.len()).find(|&row| has_fraction(name(row))).unwrap_or_default();
            return Err(continuous(&places.of(row), noun, name(row)));
        }
    }
    Ok(())
}

/// Refuses a state or an action that stands for a missing value, as its rows would be set aside unseen.
pub fn require_no_missing(log: &StateLog, places: &Places, reading: &Reading) -> Result<(), Fault> {
    for (names, noun) in [(&log.states, "state"), (&log.actions, "action")] {
        // To do nothing is a common action.
        for name in MISSING.into_iter().filter(|name| *name != "None") {
            let Some(index) = names.find(name).filter(|_| !reading.dismisses(name)) else { continue };
            let has_it = |row: &Row| index as u32 == if noun == "state" { row.state } else { row.action };
            if let Some(row) = log.rows.iter().position(has_it) {
                return Err(places.of(row).fault(
                    format!("the {noun} {name:?} looks like a missing value"),
                    format!(
                        "restore it, and do not drop such rows, which biases the bounds; only if it is the name of a real {noun}, \
                         pass `--ignore {}`",
                        typed(name)
                    ),
                ));
            }
        }
    }
    Ok(())
}

/// Refuses two spellings of one state or action, which would set some of its rows aside unseen.
pub fn require_one_spelling(log: &StateLog, places: &Places, reading: &Reading) -> Result<(), Fault> {
    for (names, noun) in [(&log.states, "state"), (&log.actions, "action")] {
        let mut first_spellings = HashMap::default();
        for (name, index) in names.iter().zip(0..) {
            let first = *first_spellings.entry(bare(name)).or_insert(name);
            if first == name || reading.dismisses(name) || reading.dismisses(first) {
                continue;
            }
            let has_it =
                |row: &Row| if noun == "state" { [row.state, row.next].contains(&index) } else { row.action == index };
            return Err(places.of(log.rows.iter().position(has_it).unwrap_or_default()).fault(
                format!("the {noun} {name:?} differs from {first:?} only in its spelling"),
                format!("spell it one way; only if they are two {noun}s, pass `--ignore {}`", typed(name)),
            ));
        }
    }
    Ok(())
}
