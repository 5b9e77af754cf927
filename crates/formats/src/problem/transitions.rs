//! The transitions, from rows of a problem file or from a table.

use std::path::Path;

use surestep_model::{Fault, Faults, MdpBuilder, Names, Outcome, Place, listing};
use surestep_numeric::Number;

use super::document::Node;
use crate::suggest::nearest;
use crate::table::{flag, is_cost};
use crate::{Memory, Table, choose_from};

const COLUMNS: [&str; 7] = ["state", "action", "next_state", "probability", "reward", "cost", "terminated"];
const MOST_COSTS: usize = 64;
/// The limit on what lists and wildcards expand to.
const MOST_WRITTEN_OUTCOMES: usize = 5_000_000;

fn cost_names<'a>(columns: impl Iterator<Item = &'a str>, place: &Place) -> Result<Names, Fault> {
    let costs: Names = columns.filter(|name| is_cost(name)).collect();
    if costs.count() > MOST_COSTS {
        return Err(place.fault(format!("there are more than {MOST_COSTS} costs"), "keep the costs that matter"));
    }
    Ok(costs)
}

#[inline]
fn state<N: Number>(builder: &mut MdpBuilder<N>, name: &str, place: impl Fn() -> Place) -> Result<usize, Fault> {
    if name == "*" {
        return Err(place().fault(
            "\"*\" stands only alone, in a row of a problem file that lists its states",
            "add states = [ … ], or name each state",
        ));
    }
    builder.state(name).ok_or_else(|| {
        place().fault(format!("{name:?} is not among the listed states"), choose_from(name, builder.states().iter()))
    })
}

fn is_known(header: &str) -> bool {
    COLUMNS.contains(&header) || is_cost(header)
}

/// Refuses an unknown column that may be a known one under another name, which would take its default in silence.
fn check_other_columns(table: &Table, notes: &mut Vec<String>) -> Result<(), Faults> {
    let (mut faults, mut ignored) = (Faults::default(), Vec::new());
    let has_defaults = ["probability", "reward", "terminated"]
        .iter()
        .any(|known| !table.headers().iter().any(|header| header == known));
    for (column, header) in table.data_columns().filter(|(_, header)| !is_known(header)) {
        let holds_values =
            flag(table.text(column)).is_some() || f64::parse(&table.text(column).replace(',', ".")).is_ok();
        if nearest(header, COLUMNS).is_some() || (holds_values && (has_defaults || header.contains("cost"))) {
            let mend = format!("remove or rename it; {}", choose_from(header, COLUMNS));
            faults.push(table.header_place().fault(format!("unknown column {header:?}"), mend));
        } else {
            ignored.push(header);
        }
    }
    if !ignored.is_empty() {
        notes.push(format!("These columns of the transitions were ignored: {}.", listing(ignored)));
    }
    faults.or(())
}

/// Reads a table with a row for each outcome.
pub fn from_table<N: Number>(
    memory: &Memory,
    path: &Path,
    states: Option<Names>,
    notes: &mut Vec<String>,
) -> Result<MdpBuilder<N>, Faults> {
    let (mut table, mut faults) = (memory.table(path, &is_known)?, Faults::default());
    let required = ["state", "action", "next_state"].map(|header| faults.keep(table.require(header)));
    let [Some(from), Some(action), Some(to)] = required else { return Err(faults) };
    let (probability, terminated) = (table.find("probability")?, table.find("terminated")?);
    let costs = cost_names(table.headers().iter().map(String::as_str), table.file())?;
    let signal_columns: Vec<Option<usize>> =
        ["reward"].into_iter().chain(costs.iter()).map(|header| table.find(header)).collect::<Result<_, _>>()?;
    let mut signals = vec![N::ZERO; signal_columns.len()];
    let (mut builder, mut count) = (MdpBuilder::new(table.file().clone(), states, costs), 0);
    while !faults.is_full() && faults.keep(table.advance()) == Some(true) {
        if count == 0 {
            faults.keep(check_other_columns(&table, notes));
        }
        count += 1;
        MdpBuilder::<N>::check_size(count, || table.here())?;
        let mut read_row = || {
            for (amount, column) in signals.iter_mut().zip(&signal_columns) {
                *amount = column.map_or(Ok(N::ZERO), |column| table.number(column))?;
            }
            let outcome = Outcome {
                probability: probability.map_or(Ok(N::ONE), |column| table.number(column))?,
                state: state(&mut builder, table.name(from)?, || table.here())?,
                action: table.name(action)?,
                next: state(&mut builder, table.name(to)?, || table.here())?,
                signals: &signals,
                terminated: terminated.map_or(Ok(false), |column| table.flag(column))?,
                line: table.line(),
            };
            builder.push(outcome)
        };
        let in_context = |fault: Fault, table: &Table| Fault {
            cause: format!("{}, for action {:?} in state {:?}", fault.cause, table.text(action), table.text(from)),
            ..fault
        };
        faults.keep(read_row().map_err(|fault| in_context(fault, &table)));
    }
    faults.or(builder)
}

/// Reads the rows of a problem file, in which a state may be a name, a list or `"*"`.
pub fn from_rows<N: Number>(rows: Node<'_>, states: Option<Names>) -> Result<MdpBuilder<N>, Faults> {
    let (place, rows, listed) = (rows.place(), rows.items()?, states.as_ref().map(Names::count));
    let keys = rows.iter().flat_map(|row| row.entries().unwrap_or_default()).map(|entry| entry.key);
    let costs = cost_names(keys, &place)?;
    let known: Vec<&str> = COLUMNS.into_iter().chain(costs.iter().filter(|name| *name != "cost")).collect();
    let every_state = |node: Node<'_>| listed.filter(|_| node.text() == Some("*"));

    let mut count = 0usize;
    for row in &rows {
        let size = |key| {
            row.get(key)
                .map_or(1, |node| every_state(node).unwrap_or_else(|| node.items().map_or(1, |items| items.len())))
        };
        count = count.saturating_add(size("state").saturating_mul(size("next_state")));
        if count > MOST_WRITTEN_OUTCOMES {
            let cause = format!(
                "the rows up to this one stand for {count} outcomes, over the limit of {MOST_WRITTEN_OUTCOMES}"
            );
            return Err(row
                .place()
                .fault(cause, "list fewer states in place of \"*\", or give the transitions as a table")
                .into());
        }
    }

    let (mut builder, mut faults) =
        (MdpBuilder::new(Place { line: None, ..place }, states, costs.clone()), Faults::default());
    let mut read_row = |row: Node<'_>| -> Result<(), Faults> {
        row.check_keys(&known)?;
        let mut named = |key| -> Result<Vec<usize>, Fault> {
            let node = row.require(key)?;
            if let Some(count) = every_state(node) {
                return Ok((0..count).collect());
            }
            let names = node.items().unwrap_or(vec![node]);
            if names.is_empty() {
                return Err(node.place().fault(format!("the list for {key} is empty"), "name at least one state"));
            }
            names.iter().map(|name| state(&mut builder, name.name()?, || name.place())).collect()
        };
        let (from, to, action) = (named("state")?, named("next_state")?, row.require("action")?.name()?);
        let probability = row.get("probability").map_or(Ok(N::ONE), Node::number)?;
        let amount = |key| row.entries()?.into_iter().find(|entry| entry.key == key).map_or(Ok(N::ZERO), Node::number);
        let signals: Vec<N> = ["reward"].into_iter().chain(costs.iter()).map(amount).collect::<Result<_, _>>()?;
        let (terminated, line) =
            (row.get("terminated").map_or(Ok(false), Node::flag)?, row.place().line.unwrap_or_default());
        for &state in &from {
            for &next in &to {
                builder.push(Outcome {
                    state,
                    action,
                    next,
                    probability: probability.clone(),
                    signals: &signals,
                    terminated,
                    line,
                })?;
            }
        }
        Ok(())
    };
    for row in rows {
        faults.keep(read_row(row));
    }
    faults.or(builder)
}
