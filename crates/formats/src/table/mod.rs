//! The one table reader. It streams rows, and gives a table as people save it the same meaning as a clean one.

mod cell;
mod columns;
mod delimited;
mod json_lines;
mod open;
mod parquet;
mod write;

use std::rc::Rc;

use surestep_model::{Fault, Place, Watch, listing};
use surestep_numeric::Number;

use cell::DecimalMark;
pub(crate) use cell::flag;
pub use columns::{Column, is_cost};
use open::Extent;
pub use write::{Cell, write_table};

/// A format, standing on one of its rows.
trait Source {
    /// Moves to the next row, and returns its line.
    fn advance(&mut self, place: &Place) -> Result<Option<u64>, Fault>;
    /// A cell as text.
    fn text(&self, column: usize) -> &str;
    /// A cell that is stored as a finite number, which spares the way through text.
    fn double(&self, _column: usize) -> Option<f64> {
        None
    }
}

/// What a format knows once it has found its header.
struct Opened {
    source: Box<dyn Source>,
    headers: Vec<String>,
    header_line: Option<u64>,
    mark: DecimalMark,
}

/// An open table, and its current row.
pub struct Table {
    place: Place,
    source: Box<dyn Source>,
    headers: Vec<String>,
    header_line: Option<u64>,
    mark: DecimalMark,
    extent: Rc<Extent>,
    line: u64,
}

/// A header in its plain form: `Next State` is `next_state`.
pub fn normalize_header(header: &str) -> String {
    let lower = cell::trimmed(header).to_lowercase().replace("behaviour", "behavior");
    lower.split(|c: char| c.is_whitespace() || c == '-').filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

impl Table {
    /// The headers in plain form.
    pub fn headers(&self) -> &[String] {
        &self.headers
    }

    /// The columns that hold data: not those without a name, nor the row numbers that pandas, polars and R add.
    pub fn data_columns(&self) -> impl Iterator<Item = (usize, &str)> + Clone {
        let is_index = |header: &str| {
            matches!(header, "" | "index" | "row_nr")
                || header.starts_with("unnamed:")
                || header.starts_with("__index_level")
        };
        self.headers.iter().map(String::as_str).enumerate().filter(move |(_, header)| !is_index(header))
    }

    /// The file.
    pub fn file(&self) -> &Place {
        &self.place
    }

    /// The header row.
    pub fn header_place(&self) -> Place {
        Place { line: self.header_line, ..self.place.clone() }
    }

    /// The column with this plain header, if there is one.
    pub fn find(&self, header: &str) -> Result<Option<usize>, Fault> {
        let mut found = (0..self.headers.len()).filter(|&column| self.headers[column] == header);
        match (found.next(), found.next()) {
            (_, Some(_)) => {
                Err(self.header_place().fault(format!("two columns are named {header:?}"), "remove or rename one"))
            }
            (first, None) => Ok(first),
        }
    }

    /// The column with this plain header.
    pub fn require(&self, header: &str) -> Result<usize, Fault> {
        self.find(header)?.ok_or_else(|| self.missing(header, "add it, or correct its header"))
    }

    /// The fault of a missing column.
    pub fn missing(&self, header: &str, mend: &str) -> Fault {
        let found = listing(self.data_columns().map(|(_, header)| header));
        self.header_place().fault(format!("there is no column {header:?}; the columns are {found}"), mend)
    }

    /// Moves to the next row that is not blank. Returns whether there is one.
    #[inline]
    pub fn advance(&mut self) -> Result<bool, Fault> {
        Ok(self.source.advance(&self.place)?.map(|line| self.line = line).is_some())
    }

    /// Tells `watch` how far reading has come, and fails if it asks to stop.
    pub fn report_to(&self, watch: &Watch) -> Result<(), Fault> {
        watch.set(self.extent.done.get(), self.extent.total.get());
        if watch.is_stopped() { Err(self.here().fault("reading was interrupted", "run it again")) } else { Ok(()) }
    }

    /// The line of the current row.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// The current row.
    pub fn here(&self) -> Place {
        self.place.at(self.line)
    }

    /// A cell's text.
    #[inline]
    pub fn text(&self, column: usize) -> &str {
        cell::trimmed(self.source.text(column))
    }

    /// A cell that names something. A whole number saved as `3.0` is the name `3`.
    #[inline]
    pub fn name(&self, column: usize) -> Result<&str, Fault> {
        Some(cell::name(self.text(column)))
            .filter(|name| !name.is_empty())
            .ok_or_else(|| self.bad_cell(column, "is empty", "fill it in"))
    }

    /// A cell that holds a finite number.
    #[inline]
    pub fn number<N: Number>(&mut self, column: usize) -> Result<N, Fault> {
        if let Some(number) = self.source.double(column).and_then(N::from_stored) {
            return Ok(number);
        }
        self.mark
            .parse(cell::trimmed(self.source.text(column)))
            .map_err(|(cause, mend)| self.bad_cell(column, &cause, mend))
    }

    /// A cell that is true or false.
    #[inline]
    pub fn flag(&self, column: usize) -> Result<bool, Fault> {
        flag(self.text(column))
            .ok_or_else(|| self.bad_cell(column, "is neither true nor false", "write true, false, 1 or 0"))
    }

    /// A fault of one cell in the current row.
    #[cold]
    pub fn bad_cell(&self, column: usize, cause: &str, mend: &str) -> Fault {
        let (header, text): (_, String) = (&self.headers[column], self.text(column).chars().take(40).collect());
        if text.is_empty() {
            return self.here().fault(format!("the {header} is missing"), "fill it in");
        }
        self.here().fault(format!("the {header} {text:?} {cause}"), mend)
    }
}
