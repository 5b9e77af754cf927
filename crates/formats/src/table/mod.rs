//! The one table reader. It streams rows, and gives a table as people save it the same meaning as a clean one.

mod cell;
mod delimited;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use csv::StringRecord;
use flate2::bufread::MultiGzDecoder;
use surestep_model::{Fault, Place, listing};
use surestep_numeric::Number;

use cell::DecimalMark;
pub(crate) use cell::flag;

use crate::input::{decoded, unreadable};

/// A format that yields rows of text.
trait Source {
    /// Fills `record` with the next row, and returns its line.
    fn read(&mut self, record: &mut StringRecord, place: &Place) -> Result<Option<u64>, Fault>;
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
    record: StringRecord,
    line: u64,
}

/// A header in its plain form: `Next State` is `next_state`.
pub fn normalize_header(header: &str) -> String {
    let lower = cell::trimmed(header).to_lowercase().replace("behaviour", "behavior");
    lower.split(|c: char| c.is_whitespace() || c == '-').filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

impl Table {
    /// Opens a file, or standard input for `-`. The header is the row with the most `known` names in plain form.
    pub fn open(path: &Path, known: &dyn Fn(&str) -> bool) -> Result<Self, Fault> {
        if path == Path::new("-") {
            return Self::from_reader(Box::new(io::stdin()), Place::of("standard input"), known);
        }
        let place = Place::of(path.display());
        Self::from_reader(Box::new(File::open(path).map_err(|error| unreadable(&place, error))?), place, known)
    }

    /// Opens a stream of bytes.
    pub fn from_reader(bytes: Box<dyn Read>, place: Place, known: &dyn Fn(&str) -> bool) -> Result<Self, Fault> {
        let mut bytes = BufReader::with_capacity(1 << 16, bytes);
        let is_gzip = bytes.fill_buf().map_err(|error| unreadable(&place, error))?.starts_with(&[0x1f, 0x8b]);
        let bytes: Box<dyn Read> = if is_gzip { Box::new(MultiGzDecoder::new(bytes)) } else { Box::new(bytes) };
        let Opened { source, headers, header_line, mark } = delimited::open(Box::new(decoded(bytes)), &place, known)?;
        let headers = headers.iter().map(|header| normalize_header(header)).collect();
        Ok(Self { place, source, headers, header_line, mark, record: StringRecord::new(), line: 0 })
    }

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
        while let Some(line) = self.source.read(&mut self.record, &self.place)? {
            self.line = line;
            // In a table of one column, an empty cell is a missing value.
            let is_missing_value = self.headers.len() == 1 && self.record.len() == 1 && self.record[0].is_empty();
            let is_blank = |cell: &str| cell::trimmed(cell).is_empty();
            if !is_missing_value && self.record.iter().all(is_blank) {
                continue;
            }
            let (cells, width) = (self.record.len(), self.headers.len());
            if cells == width || (cells > width && self.record.iter().skip(width).all(is_blank)) {
                return Ok(true);
            }
            let mend = "give the row one cell for each column, and quote any cell that holds the separator";
            return Err(self.here().fault(format!("the row has {cells} cells and the header has {width}"), mend));
        }
        Ok(false)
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
        cell::trimmed(&self.record[column])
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
        self.mark
            .parse(cell::trimmed(&self.record[column]))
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
