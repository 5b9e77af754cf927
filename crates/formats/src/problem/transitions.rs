//! The transitions, from rows of a problem file or from a table.

use surestep_model::{Fault, FaultKind, Faults, MdpBuilder, Names, Outcome, Place};
use surestep_numeric::Number;

use super::Transitions;
use super::document::Node;
use crate::endings::Endings;
use crate::roles::Roles;
use crate::table::{Use, is_cost};
use crate::{Input, Reading, Table, choose_from, lookalike};

const COLUMNS: [&str; 7] = ["state", "action", "next_state", "probability", "reward", "cost", "terminated"];
const MOST_COSTS: usize = 64;
/// The limit on what lists and wildcards expand to.
const MOST_WRITTEN_OUTCOMES: usize = 5_000_000;

fn cost_names<'a>(columns: impl Iterator<Item = &'a str>, place: &Place) -> Result<Names, Fault> {
    let costs: Names = columns.filter(|name| is_cost(name)).collect();
    if costs.count() > MOST_COSTS {
        return Err(place
            .fault(format!("there are more than {MOST_COSTS} costs"), "keep the costs that matter")
            .of_kind(FaultKind::TooLarge));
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

fn is_role(name: &str) -> bool {
    COLUMNS.contains(&name) || is_cost(name) || name == "continues"
}

/// A column of states, which notices one that holds both `1` and `1.0`. These may be one state or two.
struct StateColumn {
    column: usize,
    /// For each state that it has named, whether that was in another form than the name.
    was_rewritten: Vec<Option<bool>>,
    has_rewritten_any: bool,
}

impl StateColumn {
    #[inline(always)]
    fn read<N: Number>(&mut self, table: &Table, builder: &mut MdpBuilder<N>, is_listed: bool) -> Result<usize, Fault> {
        let known = table.whole_name(self.column).and_then(|number| builder.states().find_whole(number));
        match known.filter(|&state| !self.has_rewritten_any && state < self.was_rewritten.len()) {
            Some(state) => {
                self.was_rewritten[state] = Some(false);
                Ok(state)
            }
            None => self.read_text(table, builder, is_listed),
        }
    }

    /// Sets `states` to those of the next `count` rows, as far as they are numbers that have been seen.
    #[inline]
    fn read_ahead<N: Number>(&mut self, table: &Table, builder: &MdpBuilder<N>, count: usize, states: &mut Vec<u32>) {
        states.clear();
        if !self.has_rewritten_any {
            let known = table.whole_names_ahead(self.column, count).map_while(|name| builder.states().find_whole(name));
            states.extend(known.take_while(|&state| state < self.was_rewritten.len()).map(|state| state as u32));
            states.iter().for_each(|&state| self.was_rewritten[state as usize] = Some(false));
        }
    }

    fn read_text<N: Number>(
        &mut self,
        table: &Table,
        builder: &mut MdpBuilder<N>,
        is_listed: bool,
    ) -> Result<usize, Fault> {
        let text = table.text(self.column);
        let name =
            if is_listed { table.name_among(self.column, builder.states())? } else { table.name(self.column)? };
        let state = state(builder, &name, || table.here())?;
        if self.was_rewritten.len() <= state {
            self.was_rewritten.resize(state + 1, None);
        }
        let is_rewritten = name.len() != text.len() && !text.starts_with('\'');
        self.has_rewritten_any |= is_rewritten;
        if *self.was_rewritten[state].get_or_insert(is_rewritten) != is_rewritten {
            return Err(table.here().fault(
                format!("the state {name:?} is written both as a whole number and as a decimal"),
                "write one state in one way, or put an apostrophe before a name such as '1.0 to keep it apart",
            ));
        }
        Ok(state)
    }
}

/// Reads a table with a row for each outcome.
pub fn from_table<N: Number>(
    reading: &Reading,
    input: &Input,
    states: Option<Names>,
) -> Result<Transitions<N>, Faults> {
    let mut faults = Faults::default();
    let mut table = reading.table(input, &is_role)?;
    let mut roles = Roles::of_table(reading, &table, is_role)?;
    let required = ["state", "action", "next_state"].map(|role| faults.keep(require_name(&mut roles, role)));
    let [Some(from), Some(action), Some(to)] = required else { return Err(faults) };
    let probability = roles.find("probability", Use::Value)?;
    let endings = Endings::find(&mut roles)?;
    let costs = cost_names(roles.offered(is_cost).iter().map(String::as_str), table.file())?;
    let signal_columns: Vec<Option<usize>> = ["reward"]
        .into_iter()
        .chain(costs.iter())
        .map(|role| roles.find(role, Use::Value))
        .collect::<Result<_, _>>()?;
    if probability.is_none() {
        super::doubt_probabilities(&mut roles);
    }
    if signal_columns[0].is_none() {
        roles.doubt_role(&lookalike::REWARD, "reward");
    }
    super::doubt_costs(&mut roles);
    super::doubt_action_masks(&mut roles);
    roles.settle(&mut table, &[])?;

    let is_listed = states.is_some();
    let [mut from_column, mut to_column] =
        [from, to].map(|column| StateColumn { column, was_rewritten: Vec::new(), has_rewritten_any: false });
    let mut signals = vec![N::ZERO; signal_columns.len()];
    let mut builder = MdpBuilder::new(table.file().clone(), states, costs);
    let mut count = 0;
    let (mut next_states, mut looked_up_to) = (Vec::new(), 0);
    while !faults.is_full() && faults.keep(table.advance()) == Some(true) {
        if count == 0 {
            builder.note_stored_kinds(table.stored_kind(from), table.stored_kind(action));
        }
        count += 1;
        MdpBuilder::<N>::check_size(count, || table.here())?;
        let mut read_row = || {
            for (amount, column) in signals.iter_mut().zip(&signal_columns) {
                if let Some(column) = *column {
                    *amount = table.number(column)?;
                }
            }
            let outcome = Outcome {
                probability: if let Some(column) = probability { table.number(column)? } else { N::ONE },
                state: from_column.read(&table, &mut builder, is_listed)?,
                action: &table.name(action)?,
                next: to_column.read(&table, &mut builder, is_listed)?,
                signals: &signals,
                terminated: Endings::read(endings, &table)?,
                line: table.line(),
            };
            builder.push(outcome)
        };
        let in_context = |fault: Fault, table: &Table| Fault {
            cause: format!("{}, for action {:?} in state {:?}", fault.cause, table.text(action), table.text(from)),
            ..fault
        };
        if let Err(fault) = read_row() {
            faults.push(in_context(fault, &table));
        } else if let Some(probability) = probability.filter(|_| !N::EXACT && table.line() > looked_up_to) {
            // The other outcomes of this action mostly follow, and are taken column by column.
            let alike = table.rows_named_alike([from, action]);
            looked_up_to = table.line() + alike as u64;
            let going_on = endings.map_or(alike, |endings| table.rows_flagged(endings.column, !endings.mark, alike));
            to_column.read_ahead(&table, &builder, going_on, &mut next_states);
            let numbers = |column| table.numbers_ahead(column, next_states.len());
            let signal = |index: usize| signal_columns[index].map_or(Some(&[][..]), numbers);
            if numbers(probability).is_some_and(|chances| builder.push_more(&next_states, chances, signal)) {
                table.skip(next_states.len());
                count += next_states.len();
            }
        }
    }
    faults.keep(roles.settle_late_keys(&table));
    faults.or(Transitions::new(builder, signal_columns[0].is_some()))
}

/// Reads the rows of a problem file, in which a state may be a name, a list or `"*"`.
pub fn from_rows<N: Number>(rows: Node<'_>, states: Option<Names>) -> Result<Transitions<N>, Faults> {
    let reading = rows.reading();
    let (place, rows, listed) = (rows.place(), rows.items()?, states.as_ref().map(Names::count));
    let keys: Names = rows.iter().flat_map(|row| row.entries().unwrap_or_default()).map(|entry| entry.key).collect();
    let keys: Vec<String> = keys.iter().map(str::to_owned).collect();
    let dismissed: Vec<&str> = (keys.iter().zip(reading.dismissed_among(&keys)))
        .filter_map(|(key, is_dismissed)| is_dismissed.then_some(key.as_str()))
        .collect();
    dismissed.iter().for_each(|key| reading.note_ignored(key));
    let heeded = || keys.iter().map(String::as_str).filter(|key| !dismissed.contains(key));
    let costs = cost_names(heeded(), &place)?;
    let known: Vec<&str> = COLUMNS
        .into_iter()
        .chain(costs.iter().filter(|name| *name != "cost"))
        .chain(dismissed.iter().copied())
        .collect();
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
                .of_kind(FaultKind::TooLarge)
                .into());
        }
    }

    let (mut builder, mut faults) = (MdpBuilder::new(place.at(0), states, costs.clone()), Faults::default());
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
        let optional = |key| row.get(key).filter(|_| !dismissed.contains(&key));
        let probability = optional("probability").map_or(Ok(N::ONE), Node::number)?;
        let amount = |key| optional(key).map_or(Ok(N::ZERO), Node::number);
        let signals: Vec<N> = ["reward"].into_iter().chain(costs.iter()).map(amount).collect::<Result<_, _>>()?;
        let (terminated, line) =
            (optional("terminated").map_or(Ok(false), Node::flag)?, row.place().line.unwrap_or_default());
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
    faults.or(Transitions::new(builder, heeded().any(|key| key == "reward")))
}

/// The column of `role`. If there is none, the fault suggests the one header that looks like it.
fn require_name(roles: &mut Roles<'_>, role: &str) -> Result<usize, Fault> {
    if let Some(column) = roles.find(role, Use::Name)? {
        return Ok(column);
    }
    let alike: Vec<usize> = roles.free().filter(|(_, name)| likely_role(name) == Some(role)).map(|it| it.0).collect();
    let mut fault = roles.missing_role(role);
    if let [column] = alike[..] {
        let name = roles.name(column);
        fault.help =
            format!("if {name:?} holds it, pass `--column {role}={}`; otherwise add it", crate::roles::typed(name));
    }
    Err(fault)
}

/// The role that a plain header suggests. It is only ever offered as advice.
fn likely_role(header: &str) -> Option<&'static str> {
    let letters = header.replace(['_', '.'], "");
    let core = letters.trim_start_matches("id").trim_end_matches("id");
    match core {
        "s" | "s0" | "from" | "source" | "src" | "statefrom" | "fromstate" | "currentstate" | "state" => Some("state"),
        "a" | "act" | "action" | "choice" => Some("action"),
        "s'" | "sp" | "sprime" | "snext" | "nexts" | "next" | "to" | "dst" | "destination" | "stateto" | "tostate"
        | "nextstate" | "newstate" | "successor" => Some("next_state"),
        _ => None,
    }
}
