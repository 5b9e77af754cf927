//! The one table reader. It streams rows, and gives a table as people save it the same meaning as a clean one.

mod ahead;
mod block;
mod blocks;
pub(crate) mod calendar;
mod cell;
mod columns;
mod constants;
mod delimited;
mod json_lines;
mod key;
pub(crate) mod library;
mod list;
mod open;
mod parquet;
mod run;
#[cfg(test)]
mod tests;
mod write;

use std::borrow::Cow;
use std::rc::Rc;

use surestep_model::{Fault, NameKind, Names, Place, Watch};
use surestep_numeric::Number;

use cell::DecimalMark;
pub(crate) use cell::{flag, name as plain_name};
pub use columns::{Batch, Batches, Column};
pub(crate) use key::Key;
pub(crate) use list::entries;
use open::Extent;
use run::Run;
pub use write::{Cell, NameColumn, write_table};

use crate::lookalike::{Content, words};

/// The cause of the fault of a file without even a header.
pub(crate) const EMPTY_TABLE: &str = "the table is empty";

const OTHER_TRUTH_WORDS: [&str; 14] = [
    "true",
    "false",
    "wahr",
    "falsch",
    "vrai",
    "faux",
    "verdadero",
    "verdadeiro",
    "vero",
    "falso",
    "waar",
    "onwaar",
    "истина",
    "ложь",
];

/// A format, standing on a run of its rows.
trait Source {
    /// Moves to the next rows, and returns the line of the first. A format that reads one at a time leaves `run` alone.
    fn advance(&mut self, place: &Place, run: &mut Run) -> Result<Option<u64>, Fault>;
    /// A cell of the run as text.
    fn text(&self, row: usize, column: usize) -> &str;
    /// The type in which a column is stored, if the format has types.
    fn stored_kind(&self, _column: usize) -> Option<NameKind> {
        None
    }
    /// Before the first row: says how each column will be read, if at all.
    fn focus(&mut self, _uses: &[Option<Use>]) {}
    /// Whether it is JSON Lines, whose cells may hold JSON.
    fn is_json(&self) -> bool {
        false
    }
    /// Before the first row: the column of a `key` that any later line may bring, if the format has keys.
    fn require_key(&mut self, _key: &str) -> Option<usize> {
        None
    }
    /// The keys that came after the columns were fixed, each with its first line.
    fn late_keys(&self) -> Vec<(String, u64)> {
        Vec::new()
    }
}

/// What a column holds, as far as the file says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnKind {
    /// One value in each row.
    Data,
    /// The labels of a frame's rows, which count only if they are named for a role.
    Index,
    /// Lists, which only the roles of lists can take.
    Lists,
    /// Infos as RLlib's sampler stores them, each with the step after its own, so that they can play no role.
    Shifted,
}

/// How a reader takes a column's cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Use {
    /// As text.
    Name,
    /// As numbers or truth values.
    Value,
    /// As lists of numbers.
    List,
}

/// What a format knows once it has found its header.
struct Opened {
    source: Box<dyn Source>,
    headers: Vec<String>,
    kinds: Vec<ColumnKind>,
    header_line: Option<u64>,
    mark: DecimalMark,
}

impl Opened {
    fn new(source: Box<dyn Source>, headers: Vec<String>) -> Self {
        let kinds = vec![ColumnKind::Data; headers.len()];
        Self { source, headers, kinds, header_line: None, mark: DecimalMark::default() }
    }
}

/// An open table, and its current row.
pub struct Table {
    place: Place,
    source: Box<dyn Source>,
    headers: Vec<String>,
    written_headers: Vec<String>,
    kinds: Vec<ColumnKind>,
    header_line: Option<u64>,
    mark: DecimalMark,
    extent: Rc<Extent>,
    uses: Vec<Option<Use>>,
    run: Run,
    /// The current row within the run, and its line.
    row: usize,
    line: u64,
    /// Whether there is a first row, if the source has moved there ahead of the reader.
    peeked: Option<bool>,
    /// For the log of a known library: how to add the candidate's probabilities.
    pub(crate) how_to_add_target: Option<&'static str>,
}

/// Whether a role is a cost: `cost` or `cost_<anything>`.
pub fn is_cost(name: &str) -> bool {
    name == "cost" || name.starts_with("cost_")
}

/// Whether a plain `header` is one that pandas, polars or R gives to row numbers.
fn is_row_number(header: &str) -> bool {
    matches!(header, "" | "#" | "row_nr" | "level_0" | "...1")
        || header.starts_with("unnamed:")
        || header.starts_with("__index_level")
}

/// From 2⁵³ on, a double may stand for several names.
#[inline(always)]
fn as_whole_name(number: f64) -> Option<u64> {
    let whole = number as i64;
    ((0..1 << 53).contains(&whole) && (whole as f64).to_bits() == number.to_bits()).then_some(whole as u64)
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

    /// The headers as they were written.
    pub fn written_headers(&self) -> &[String] {
        &self.written_headers
    }

    pub(crate) fn kinds(&self) -> &[ColumnKind] {
        &self.kinds
    }

    /// The file.
    pub fn file(&self) -> &Place {
        &self.place
    }

    /// The header row.
    pub fn header_place(&self) -> Place {
        self.place.at(self.header_line.unwrap_or_default())
    }

    /// Before the first row: reads only the columns that have a use.
    pub(crate) fn focus(&mut self, uses: &[Option<Use>]) {
        self.mark.heed(|column| uses.get(column) == Some(&Some(Use::Value)));
        let readable = |(usage, kind): (&Option<Use>, &ColumnKind)| {
            usage.filter(|usage| *usage == Use::List || *kind != ColumnKind::Lists)
        };
        self.uses = uses.iter().zip(&self.kinds).map(readable).collect();
        self.source.focus(&self.uses);
    }

    /// Shows the first row, to which the next [`advance`](Self::advance) still moves. Returns whether there is one.
    pub(crate) fn peek(&mut self) -> Result<bool, Fault> {
        let has_row = self.advance()?;
        self.peeked = Some(has_row);
        Ok(has_row)
    }

    /// Whether the current row leaves it possible that `column` holds such `content`.
    pub(crate) fn may_hold(&self, column: usize, content: Content) -> bool {
        let text = self.text(column);
        let is_number = || f64::parse(&text.replace(',', ".")).is_ok() || text.parse::<f64>().is_ok();
        // Such as `tensor(False)`, or the words of a spreadsheet in another language.
        let is_wrapped =
            text.ends_with([']', ')']) || words(text).iter().any(|word| OTHER_TRUTH_WORDS.contains(&word.as_str()));
        match content {
            _ if text.is_empty() || is_wrapped || text == "NA" || flag(text).is_some() => true,
            Content::Anything => true,
            Content::Number => is_number() || text.ends_with('%'),
            Content::Truth => false,
        }
    }

    pub(crate) fn late_keys(&self) -> Vec<(String, u64)> {
        self.source.late_keys()
    }

    /// Moves to the next row that is not blank. Returns whether there is one.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<bool, Fault> {
        if self.peeked.is_none() && self.row + 1 < self.run.rows {
            self.row += 1;
            self.line += 1;
            return Ok(true);
        }
        self.advance_source()
    }

    fn advance_source(&mut self) -> Result<bool, Fault> {
        if let Some(has_row) = self.peeked.take() {
            return Ok(has_row);
        }
        let Some(line) = self.source.advance(&self.place, &mut self.run)? else { return Ok(false) };
        self.row = 0;
        self.line = line;
        Ok(true)
    }

    /// Tells `watch` how far reading has come, and fails if it asks to stop.
    pub fn report_to(&self, watch: &Watch) -> Result<(), Fault> {
        watch.set(self.extent.done.get(), self.extent.total.get());
        if watch.is_stopped() {
            return Err(self.here().interrupted("reading"));
        }
        Ok(())
    }

    /// The line of the current row.
    #[inline]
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
        cell::trimmed(self.source.text(self.row, column))
    }

    /// A cell that names something. A whole number saved as `3.0` is the name `3`.
    #[inline]
    pub fn name(&self, column: usize) -> Result<Cow<'_, str>, Fault> {
        Some(cell::name(self.text(column)))
            .filter(|name| !name.is_empty())
            .ok_or_else(|| self.bad_cell(column, "is empty", "fill it in"))
    }

    /// A name that the format has already read as a whole number, which spares the way through text.
    #[inline(always)]
    pub(crate) fn whole_name(&self, column: usize) -> Option<u64> {
        as_whole_name(self.run.number(self.row, column).filter(|_| self.holds_names(column))?)
    }

    #[inline(always)]
    fn holds_names(&self, column: usize) -> bool {
        self.uses.get(column) == Some(&Some(Use::Name))
    }

    /// The same as [`name`](Self::name), for a name that is only compared.
    #[inline(always)]
    pub(crate) fn key(&self, column: usize) -> Result<Key<'_>, Fault> {
        match self.whole_name(column) {
            Some(number) => Ok(Key::Whole(number)),
            None => self.name(column).map(Key::new),
        }
    }

    /// The type in which the current row stores a name, if the format has types.
    pub(crate) fn stored_kind(&self, column: usize) -> Option<NameKind> {
        self.source.stored_kind(column)
    }

    /// The same as [`name`](Self::name), but a cell that is one of the `known` names as it stands is that name.
    #[inline]
    pub fn name_among(&self, column: usize, known: &Names) -> Result<Cow<'_, str>, Fault> {
        let name = self.name(column)?;
        let text = self.text(column);
        Ok(if name.len() != text.len() && known.find(text).is_some() { text.into() } else { name })
    }

    /// A cell's number, if it has one that needs no interpretation.
    #[inline]
    pub(crate) fn plain_number(&self, column: usize) -> Option<f64> {
        self.run.number(self.row, column).or_else(|| f64::parse(self.text(column)).ok())
    }

    /// A cell that holds a finite number.
    #[inline(always)]
    pub fn number<N: Number>(&mut self, column: usize) -> Result<N, Fault> {
        match self.run.number(self.row, column).filter(|_| self.mark.is_point()).and_then(N::from_stored) {
            Some(number) => Ok(number),
            None => self.number_from_text(column),
        }
    }

    fn number_from_text<N: Number>(&mut self, column: usize) -> Result<N, Fault> {
        self.mark
            .parse(cell::trimmed(self.source.text(self.row, column)))
            .map_err(|(cause, help)| self.bad_cell(column, &cause, help))
    }

    /// A cell that is true or false.
    #[inline]
    pub fn flag(&self, column: usize) -> Result<bool, Fault> {
        (self.run.number(self.row, column).filter(|&number| number == 0.0 || number == 1.0).map(|number| number == 1.0))
            .or_else(|| flag(self.text(column)))
            .ok_or_else(|| self.bad_cell(column, "is neither true nor false", "write true, false, 1 or 0"))
    }

    /// A fault of one cell in the current row.
    #[cold]
    pub fn bad_cell(&self, column: usize, cause: &str, help: &str) -> Fault {
        let (header, text): (_, String) = (&self.headers[column], self.text(column).chars().take(40).collect());
        if text.is_empty() {
            return self
                .here()
                .fault(format!("the {header} is missing"), "fill it in")
                .in_column(&self.written_headers[column]);
        }
        self.here().fault(format!("the {header} {text:?} {cause}"), help).in_column(&self.written_headers[column])
    }
}
