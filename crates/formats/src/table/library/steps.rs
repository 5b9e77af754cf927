//! JSON Lines whose lines each hold many steps, with a list under each key, as RLlib's sample batches do.

use serde_json::value::RawValue;
use surestep_model::{Fault, Names, Place};

use super::rllib::{self, POLICY_BATCHES, TIME_LIMIT};
use super::{ColumnKind, Sought, Source, Table};
use crate::table::json_lines::{for_each_entry, store_value};
use crate::table::{Run, Use};

/// A list in one of these roles can only be a list of steps, where a list of costs may be one step's.
const NUMBERING: [&str; 5] = ["episode", "step", "terminated", "continues", "truncated"];
/// One value may stand for all steps of a line in these roles.
const SHARED: [&str; 2] = ["episode", "time"];

/// The entries of a JSON list.
fn entries(text: &str) -> Option<Vec<&RawValue>> {
    text.starts_with('[').then(|| serde_json::from_str(text).ok()).flatten()
}

/// How a file holds its steps.
pub struct Shape {
    /// The key whose list says how many steps a line has.
    counter: usize,
    /// What stands before the name of each column.
    prefix: String,
}

impl Shape {
    /// The shape of `table`, if its first line holds lists of steps.
    pub fn of(table: &mut Table, sought: &Sought<'_>) -> Result<Option<Self>, Fault> {
        if !table.source.is_json() || !table.peek()? {
            return Ok(None);
        }
        let kind = table.column("type").map_or("", |column| table.text(column));
        let mut prefix = String::new();
        if kind == "MultiAgentBatch" {
            let of_policy = table.written_headers.iter().filter_map(|header| header.strip_prefix(POLICY_BATCHES));
            let policies: Names = of_policy.filter_map(|rest| rest.strip_suffix(".rewards")).collect();
            let [policy] = policies.iter().collect::<Vec<_>>()[..] else { return Err(several_policies(&table.here())) };
            prefix = format!("{POLICY_BATCHES}{policy}.");
        }
        let is_batch = kind == "SampleBatch" || kind == "MultiAgentBatch" || rllib::has_its_names(table);
        let counts_steps = |&column: &usize| {
            let header = &table.written_headers[column];
            let is_rewards = is_batch && header.strip_prefix(&prefix) == Some("rewards");
            let is_numbering = NUMBERING.contains(&sought.role_of(header, &table.headers[column]));
            (is_rewards || is_numbering) && table.text(column).starts_with('[')
        };
        // An episode's name may itself be a list, such as a worker and a count.
        let is_name =
            |&column: &usize| sought.role_of(&table.written_headers[column], &table.headers[column]) == "episode";
        let counter = (0..table.headers.len()).filter(counts_steps).find(|column| !is_name(column));
        Ok(counter.map(|counter| Self { counter, prefix }))
    }
}

fn several_policies(place: &Place) -> Fault {
    place.fault(
        "these batches do not hold just one policy, and the agents of an episode are not independent",
        "log one row for each joint step, with the product of the agents' probabilities",
    )
}

/// A column of the table of steps.
struct Field {
    header: String,
    /// The key of the line that holds it.
    source: usize,
    /// Its own key, if that holds a list of objects.
    key: Option<String>,
    /// Whether it plays a role that needs a value for each step.
    is_per_step: bool,
    is_wanted: bool,
    /// Its cells in the current line: one for each step, or one for all.
    cells: Vec<String>,
}

struct Steps {
    lines: Box<dyn Source>,
    shape: Shape,
    fields: Vec<Field>,
    /// The first line, which is current before it has been split.
    first_line: Option<u64>,
    length: usize,
    step: usize,
    /// Rows are numbered through the file, since their order must show in their numbers.
    rows: u64,
}

/// The columns that the first line shows, each with its kind.
fn fields(table: &Table, shape: &Shape) -> Vec<(Field, ColumnKind)> {
    let length = entries(table.text(shape.counter)).map_or(0, |steps| steps.len());
    let mut fields = Vec::new();
    for (source, header) in table.written_headers.iter().enumerate() {
        // Beside its policy's columns, a MultiAgentBatch states its own length, which is no weight.
        if header == "count" && !shape.prefix.is_empty() {
            continue;
        }
        let header = header.strip_prefix(&shape.prefix).unwrap_or(header);
        let mut add = |key: Option<&str>, kind| {
            let header = key.map_or(header.to_owned(), |key| format!("{header}.{key}"));
            let key = key.map(str::to_owned);
            fields.push((Field { header, source, key, is_per_step: false, is_wanted: true, cells: Vec::new() }, kind));
        };
        let steps = entries(table.text(source));
        let mut keys = Names::default();
        for step in steps.iter().flatten().filter(|step| step.get().starts_with('{')) {
            // The line has been parsed already, so this cannot fail.
            _ = for_each_entry(step.get().as_bytes(), &mut |key, _| _ = keys.insert(key));
        }
        if header == "infos" && table.has(&format!("{}dones", shape.prefix)) {
            keys.insert(&TIME_LIMIT["infos.".len()..]);
        }
        keys.iter().for_each(|key| add(Some(key), ColumnKind::Data));
        if keys.iter().next().is_none() {
            let is_compressed = steps.is_none() && header.ends_with("obs");
            let is_other_list = steps.is_some_and(|steps| steps.len() != length);
            add(None, if is_compressed || is_other_list { ColumnKind::Lists } else { ColumnKind::Data });
        }
    }
    fields
}

/// The table with a row for each step of `table`, which stands on its first line.
pub fn expand(table: Table, shape: Shape, sought: &Sought<'_>) -> Result<Table, Fault> {
    let (mut fields, kinds): (Vec<Field>, Vec<ColumnKind>) = fields(&table, &shape).into_iter().unzip();
    let is_rllib = table.written_headers[shape.counter].ends_with("rewards") || rllib::has_its_names(&table);
    let first_line = Some(table.line);
    let columns = fields.iter().map(|field| field.header.clone()).zip(kinds).collect();
    let mut table = table.wrapped(columns, |lines| lines);
    if is_rllib {
        rllib::name_roles(&mut table, sought);
    }
    let shifts_infos = rllib::shifts_infos(&table, sought);
    for (column, field) in fields.iter_mut().enumerate() {
        let role = sought.role_of(&field.header, &table.headers[column]);
        field.is_per_step = (sought.is_role)(role) && !SHARED.contains(&role);
        if field.is_per_step {
            let is_shifted = shifts_infos && field.header.starts_with("infos.");
            table.kinds[column] = if is_shifted { ColumnKind::Shifted } else { ColumnKind::Data };
        }
    }
    let steps = Steps { lines: table.source, shape, fields, first_line, length: 0, step: 0, rows: 0 };
    Ok(Table { source: Box::new(steps), ..table })
}

impl Steps {
    /// Splits the current `line` into the cells of its steps.
    fn split(&mut self, line: u64, place: &Place) -> Result<(), Fault> {
        let is_other_policy = |key: &str| key.starts_with(POLICY_BATCHES) && !key.starts_with(&self.shape.prefix);
        if !self.shape.prefix.is_empty() && self.lines.late_keys().iter().any(|(key, _)| is_other_policy(key)) {
            return Err(several_policies(place));
        }
        let uneven =
            |cause: String| place.fault(cause, "give each key a list with one entry for each step of its line");
        let steps = entries(self.lines.text(0, self.shape.counter));
        self.length = steps.ok_or_else(|| uneven(format!("line {line} holds no list of steps")))?.len();
        for field in self.fields.iter_mut().filter(|field| field.is_wanted) {
            let text = self.lines.text(0, field.source);
            field.cells = match entries(text) {
                Some(steps) if steps.len() == self.length => steps.iter().map(|step| field.cell(step)).collect(),
                _ if field.is_per_step => {
                    let (header, length) = (&field.header, self.length);
                    return Err(uneven(format!(
                        "line {line} has {length} steps, and {header:?} is no list of so many"
                    )));
                }
                Some(_) => vec![String::new()],
                None => vec![text.to_owned()],
            };
        }
        Ok(())
    }
}

impl Field {
    fn cell(&self, step: &RawValue) -> String {
        let mut cell = if self.header == TIME_LIMIT { "false".to_owned() } else { String::new() };
        match &self.key {
            None => store_value(&mut cell, step.get()),
            // A step that is no object has no value, which is refused where one is needed.
            Some(wanted) => {
                _ = for_each_entry(step.get().as_bytes(), &mut |key, value| {
                    if key == wanted {
                        store_value(&mut cell, value);
                    }
                })
            }
        }
        cell
    }
}

impl Source for Steps {
    fn advance(&mut self, place: &Place, run: &mut Run) -> Result<Option<u64>, Fault> {
        self.step += 1;
        while self.step >= self.length {
            let line =
                if self.first_line.is_some() { self.first_line.take() } else { self.lines.advance(place, run)? };
            let Some(line) = line else { return Ok(None) };
            self.split(line, place)?;
            self.step = 0;
        }
        self.rows += 1;
        Ok(Some(self.rows))
    }

    fn text(&self, _: usize, column: usize) -> &str {
        let cells = &self.fields[column].cells;
        cells.get(self.step).or(cells.first()).map_or("", String::as_str)
    }

    fn focus(&mut self, uses: &[Option<Use>]) {
        self.fields.iter_mut().zip(uses).for_each(|(field, usage)| field.is_wanted = usage.is_some());
    }

    fn late_keys(&self) -> Vec<(String, u64)> {
        let bare = |key: String| key.strip_prefix(&self.shape.prefix).unwrap_or(&key).to_owned();
        self.lines.late_keys().into_iter().map(|(key, line)| (bare(key), line)).collect()
    }
}
