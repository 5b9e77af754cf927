//! Delimited text: finds the header row and the separator, then streams the rows.

use std::io::{self, Cursor, Read};

use csv::{ErrorKind, ReaderBuilder, StringRecord, Terminator};
use surestep_model::{Fault, Place};

use super::blocks::Blocks;
use super::cell::{DecimalMark, trimmed};
use super::{Opened, Run, Source, normalize_header};
use crate::bytes::{SAVE_AS_UTF8, unreadable};

const MOST_TITLE_ROWS: usize = 100;
const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
pub const LONGEST_LINE: usize = 1 << 24;

/// Any delimited text, row by row.
pub struct Delimited {
    reader: csv::Reader<LineLimit>,
    record: StringRecord,
    width: usize,
    lines_before: u64,
    /// The line of the latest row of data, or 0.
    last_line: u64,
    rows: u64,
}

/// Stops a file with no line ends before it fills the memory.
struct LineLimit {
    text: Box<dyn Read>,
    since_line_end: usize,
    exhausted: bool,
}

impl Read for LineLimit {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.text.read(buffer)?;
        self.exhausted = length == 0;
        let has_line_end = buffer[..length].iter().any(|byte| matches!(byte, b'\n' | b'\r'));
        self.since_line_end = if has_line_end { 0 } else { self.since_line_end + length };
        if self.since_line_end > LONGEST_LINE {
            Err(io::Error::other("a line is longer than 16 MB"))
        } else {
            Ok(length)
        }
    }
}

fn dialect(delimiter: u8, line_end: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(delimiter).terminator(Terminator::Any(line_end));
    builder
}

fn cells(line: &[u8], delimiter: u8) -> Vec<String> {
    // Setting up a parser costs as much as a thousand cells.
    let bare = line.strip_suffix(b"\n").unwrap_or(line);
    if !bare.is_empty() && !bare.contains(&b'"') {
        return bare.split(|&byte| byte == delimiter).map(|cell| String::from_utf8_lossy(cell).into_owned()).collect();
    }
    let record = dialect(delimiter, b'\n').from_reader(line).into_byte_records().flatten().next().unwrap_or_default();
    record.iter().map(|cell| String::from_utf8_lossy(cell).into_owned()).collect()
}

/// Opens the text that starts with `head` and goes on in `text`.
pub fn open(
    mut head: Vec<u8>,
    text: Box<dyn Read>,
    place: &Place,
    known: &dyn Fn(&str) -> bool,
) -> Result<Opened, Fault> {
    let line_end = if head.contains(&b'\r') && !head.contains(&b'\n') { b'\r' } else { b'\n' };
    let lines: Vec<&[u8]> = head.split_inclusive(|&byte| byte == line_end).take(2 * MOST_TITLE_ROWS).collect();
    let header = find_header(&lines, known)
        .ok_or_else(|| place.fault(super::EMPTY_TABLE, "give it a header row and rows of data"))?;
    let Header { row, delimiter, .. } = header;
    let first_rows: Vec<Vec<String>> = lines[row + 1..].iter().map(|line| cells(line, delimiter)).collect();
    let mark = DecimalMark::of_text(delimiter, &first_rows);
    let starts_with_row_name = lines.get(row + 1).is_some_and(|line| line.starts_with(b"\"1\""));

    let skipped: usize = lines[..row].iter().map(|line| line.len()).sum();
    let header_end = skipped + lines[row].len();
    // An odd number of quotes means that the header goes on in the next line.
    let is_one_line = lines[row].ends_with(b"\n") && lines[row].iter().filter(|&&byte| byte == b'"').count() % 2 == 0;
    let (first_text, later_text): (Box<dyn Read>, Option<Box<dyn Read>>) = if is_one_line {
        let rows = Cursor::new(head.split_off(header_end)).chain(text);
        (Box::new(Cursor::new(head.split_off(skipped))), Some(Box::new(rows)))
    } else {
        (Box::new(Cursor::new(head.split_off(skipped)).chain(text)), None)
    };
    let mut source = Delimited::new(first_text, delimiter, line_end, 0, row as u64);
    let header_line = source.read(place)?;
    let mut headers = header.commented.unwrap_or_else(|| source.record.iter().map(str::to_owned).collect());
    // R's write.table puts quoted row numbers under no header at all.
    if starts_with_row_name
        && first_rows[0].len() == headers.len() + 1
        && !normalize_header(&first_rows[0][headers.len()]).is_empty()
    {
        headers.insert(0, String::new());
    }
    while headers.last().is_some_and(|header| header.trim().is_empty()) {
        headers.pop();
    }
    let (width, lines_before) = (headers.len(), row as u64 + 1);
    let source: Box<dyn Source> = match later_text {
        Some(rows) if width > 1 => Box::new(Blocks::new(rows, delimiter, width, lines_before)),
        Some(rows) => Box::new(Delimited::new(rows, delimiter, line_end, width, lines_before)),
        None => Box::new(Delimited { width, ..source }),
    };
    Ok(Opened { header_line, mark, ..Opened::new(source, headers) })
}

/// A line that may be the header.
struct Header {
    row: usize,
    /// The separator of the rows of data.
    delimiter: u8,
    /// The names, if they stand in a comment.
    commented: Option<Vec<String>>,
}

/// The ways to read a comment as the header of the `next` line, as `numpy.savetxt` writes it. Its user types the
/// header by hand, so its separator may not be that of the data.
fn commented_headers(row: usize, comment: &[u8], next: &[u8]) -> Vec<Header> {
    let is_separator = |letter: char| ",;\t|".contains(letter);
    let text = String::from_utf8_lossy(comment);
    let names: Vec<String> = if text.contains(is_separator) {
        text.split(is_separator).map(|name| name.trim().to_owned()).collect()
    } else {
        text.split_whitespace().map(str::to_owned).collect()
    };
    let fits = |delimiter: &u8| {
        let cells = cells(next.trim_ascii_end(), *delimiter);
        cells.len() == names.len() && cells.iter().any(|cell| trimmed(cell).parse::<f64>().is_ok())
    };
    let header = |delimiter| Header { row, delimiter, commented: Some(names.clone()) };
    DELIMITERS.into_iter().chain([b' ']).filter(fits).map(header).collect()
}

/// The first line, and its separator, with the most known names. Without any, the first line that has text.
fn find_header(lines: &[&[u8]], known: &dyn Fn(&str) -> bool) -> Option<Header> {
    let mut best: Option<(_, Header)> = None;
    for (row, line) in lines.iter().enumerate().take(MOST_TITLE_ROWS) {
        let mut candidates = match (line.strip_prefix(b"#"), lines.get(row + 1)) {
            (Some(comment), Some(next)) => commented_headers(row, comment, next),
            _ => Vec::new(),
        };
        // Otherwise a space separates only the quoted headers that R writes.
        let delimiters = DELIMITERS.into_iter().chain(line.starts_with(b"\"").then_some(b' '));
        candidates.extend(delimiters.map(|delimiter| Header { row, delimiter, commented: None }));
        for candidate in candidates {
            let names = candidate.commented.clone().unwrap_or_else(|| cells(line, candidate.delimiter));
            let headers: Vec<String> =
                names.iter().map(|name| normalize_header(name)).filter(|header| !header.is_empty()).collect();
            let score = (headers.iter().filter(|header| known(header)).count(), std::cmp::Reverse(row), headers.len());
            if !headers.is_empty() && best.as_ref().is_none_or(|(most, _)| score > *most) {
                best = Some((score, candidate));
            }
        }
    }
    best.map(|(_, header)| header)
}

impl Source for Delimited {
    fn advance(&mut self, place: &Place, _: &mut Run) -> Result<Option<u64>, Fault> {
        let is_blank = |cell: &str| trimmed(cell).is_empty();
        loop {
            let (bytes_before, line_before) = (self.reader.position().byte(), self.last_line);
            let Some(line) = self.read(place)? else { return Ok(None) };
            let (cells, width) = (self.record.len(), self.width);
            // pandas saves a missing value in a table of one column as a pair of quotes.
            let is_missing_value =
                width == 1 && matches!(&self.record[0], "" | "\r") && self.reader.position().byte() > bytes_before + 2;
            if !is_missing_value && self.record.iter().all(is_blank) {
                continue;
            }
            self.last_line = line;
            // polars and spreadsheets save a missing value in such a table as an empty line.
            if width == 1 && line_before > 0 && line > line_before + 1 {
                return Err(place.at(line_before + 1).fault(
                    "the only column has an empty line, which may be a missing value",
                    "fill it in, or remove the line",
                ));
            }
            if cells == width || (cells > width && self.record.iter().skip(width).all(is_blank)) {
                return Ok(Some(line));
            }
            let help = "give the row one cell for each column, and quote any cell that holds the separator";
            return Err(place.at(line).fault(format!("the row has {cells} cells and the header has {width}"), help));
        }
    }

    fn text(&self, _: usize, column: usize) -> &str {
        &self.record[column]
    }
}

impl Delimited {
    /// The rows of `text`, which has `width` columns and comes after so many lines.
    pub fn new(text: Box<dyn Read>, delimiter: u8, line_end: u8, width: usize, lines_before: u64) -> Self {
        let text = Box::new(text.chain(Cursor::new([line_end])));
        let limited = LineLimit { text, since_line_end: 0, exhausted: false };
        let reader = dialect(delimiter, line_end).buffer_capacity(1 << 16).from_reader(limited);
        Self { reader, record: StringRecord::new(), width, lines_before, last_line: 0, rows: 0 }
    }

    #[inline]
    fn read(&mut self, place: &Place) -> Result<Option<u64>, Fault> {
        let (line_before, result) = (self.reader.position().line(), self.reader.read_record(&mut self.record));
        let lines_read = self.reader.position().line() - 1;
        self.rows += 1;
        // The reader counts only line feeds, so rows stand in for lines that end in a bare carriage return.
        let line = self.lines_before + lines_read.max(self.rows);
        match result {
            // Only a quote that is never closed takes in the line end that was added after the last row.
            Ok(true) if self.record.as_slice().ends_with('\n') && self.reader.get_ref().exhausted => Err(place
                .at(self.lines_before + line_before)
                .fault("a quote opens here and never closes", "close it or remove it")),
            Ok(found) => Ok(found.then_some(line)),
            Err(error) if matches!(error.kind(), ErrorKind::Utf8 { .. }) => {
                Err(place.at(line).fault("the row is not UTF-8 text", SAVE_AS_UTF8))
            }
            Err(error) => Err(unreadable(&place.at(line), error)),
        }
    }
}
