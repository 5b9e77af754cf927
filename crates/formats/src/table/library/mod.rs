//! Logs as other libraries write them, turned into tables with a row for each step and the usual roles.

mod d4rl;
mod dsjson;
mod rllib;
mod steps;

use surestep_model::Fault;

pub use rllib::shifted_info;

use super::{ColumnKind, Source, Table, normalize_header};
use crate::{Input, Reading};

/// What the reader of a log is looking for.
pub struct Sought<'a> {
    pub reading: &'a Reading,
    /// The costs that the user named, which keep their names.
    pub amounts: &'a [String],
    pub is_role: &'a dyn Fn(&str) -> bool,
}

impl Sought<'_> {
    /// The role that the user gave to a column with this `header`, or else its `plain` name.
    fn role_of<'a>(&'a self, header: &str, plain: &'a str) -> &'a str {
        let header = normalize_header(header);
        let mapping = self.reading.columns.iter().find(|(_, mapped)| normalize_header(mapped) == header);
        mapping.map_or(plain, |(role, _)| role)
    }
}

/// Opens a `log` of any format.
pub fn open(log: &Input, sought: &Sought<'_>) -> Result<Table, Fault> {
    let is_archive = d4rl::is_archive(log);
    let mut table = if is_archive { d4rl::open(log, sought)? } else { sought.reading.table(log, sought.is_role)? };
    if dsjson::is_dsjson(&table) {
        return Ok(dsjson::adapt(table, sought));
    }
    if let Some(shape) = steps::Shape::of(&mut table, sought)? {
        return steps::expand(table, shape, sought);
    }
    if rllib::has_its_names(&table) {
        rllib::name_roles(&mut table, sought);
    } else if is_archive || d4rl::has_its_names(&table) {
        d4rl::name_roles(&mut table, sought);
    }
    Ok(table)
}

impl Table {
    /// The column with exactly this `header`.
    fn column(&self, header: &str) -> Option<usize> {
        self.written_headers.iter().position(|written| written == header)
    }

    fn has(&self, header: &str) -> bool {
        self.column(header).is_some()
    }

    /// Lets the column `header` play `role`, unless another has that name.
    fn alias(&mut self, header: &str, role: &str, sought: &Sought<'_>) {
        let is_free =
            !self.headers.iter().any(|name| name == role) && !sought.amounts.iter().any(|name| name == header);
        if let Some(column) = self.column(header).filter(|_| is_free) {
            role.clone_into(&mut self.headers[column]);
        }
    }

    /// The same file with other `columns`, which the source that `wrap` makes of this one serves.
    fn wrapped(
        self,
        columns: Vec<(String, ColumnKind)>,
        wrap: impl FnOnce(Box<dyn Source>) -> Box<dyn Source>,
    ) -> Self {
        let (written_headers, kinds): (Vec<String>, _) = columns.into_iter().unzip();
        let headers = written_headers.iter().map(|header| normalize_header(header)).collect();
        Self { source: wrap(self.source), headers, written_headers, kinds, peeked: None, ..self }
    }
}
