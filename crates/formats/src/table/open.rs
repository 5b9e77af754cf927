//! Opens a table of any format, which its first bytes tell.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;
use std::rc::Rc;

use flate2::read::MultiGzDecoder;
use surestep_model::{Fault, Place};

use super::{Batches, ColumnKind, Opened, Run, Table, cell, columns, delimited, is_row_number, json_lines};
use super::{normalize_header, parquet};
use crate::bytes::{GZIP_SIGNATURE, PARQUET_SIGNATURE, ZIP_SIGNATURE, decoded, first_bytes, sniffed, unreadable};
use crate::foreign;

/// How much text is searched for the header.
const HEAD_BYTES: u64 = 1 << 18;

/// How far reading has come, in bytes or rows.
#[derive(Default)]
pub struct Extent {
    pub done: Cell<u64>,
    pub total: Cell<u64>,
}

struct Counted(File, Rc<Extent>);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&length| self.1.done.set(self.1.done.get() + length as u64))
    }
}

fn open_stream(
    bytes: Box<dyn Read>,
    place: &Place,
    known: &dyn Fn(&str) -> bool,
    extent: &Rc<Extent>,
) -> Result<Opened, Fault> {
    let (mut signature, mut bytes) = sniffed(bytes, place)?;
    if signature.starts_with(GZIP_SIGNATURE) {
        (signature, bytes) = sniffed(Box::new(MultiGzDecoder::new(bytes)), place)?;
    }
    if signature.starts_with(PARQUET_SIGNATURE) {
        // Parquet keeps its index at the end, so a stream has to be saved first.
        let saved = tempfile::tempfile().and_then(|mut file| io::copy(&mut bytes, &mut file).map(|_| file));
        return parquet::open(saved.map_err(|error| unreadable(place, error))?, place, extent);
    }
    if signature.starts_with(ZIP_SIGNATURE) {
        return Err(place.fault(
            "this is a zip archive, an .npz archive or a workbook, and a table is needed here",
            "save the table as CSV, JSON Lines or Parquet",
        ));
    }
    let mut text = Box::new(decoded(bytes));
    let head = first_bytes(&mut text, HEAD_BYTES, place)?;
    foreign::refuse_text(&head, place)?;
    match head.trim_ascii_start() {
        [b'{', ..] => json_lines::open(head, text, place),
        [b'[', rest @ ..] if rest.trim_ascii_start().starts_with(b"{") => {
            Err(place.fault("this is one JSON array", "save it as JSON Lines, with one object on each line"))
        }
        _ => delimited::open(head, text, place, known),
    }
}

impl Table {
    /// Opens a file, or standard input for `-`. The header is the row with the most `known` names in plain form.
    pub fn open(path: &Path, known: &dyn Fn(&str) -> bool) -> Result<Self, Fault> {
        if path == Path::new("-") {
            return Self::from_reader(Box::new(io::stdin()), Place::of("standard input"), known);
        }
        let (place, extent) = (Place::of(path.display()), Rc::<Extent>::default());
        let mut file = File::open(path).map_err(|error| unreadable(&place, error))?;
        extent.total.set(file.metadata().map_or(0, |metadata| metadata.len()));
        let magic = first_bytes(&mut file, 4, &place)?;
        let opened = if magic == PARQUET_SIGNATURE && path.is_file() {
            parquet::open(file, &place, &extent)
        } else {
            open_stream(Box::new(Cursor::new(magic).chain(Counted(file, extent.clone()))), &place, known, &extent)
        };
        Ok(Self::new(opened?, place, extent))
    }

    /// Opens a stream of bytes.
    pub fn from_reader(bytes: Box<dyn Read>, place: Place, known: &dyn Fn(&str) -> bool) -> Result<Self, Fault> {
        let extent = Rc::default();
        Ok(Self::new(open_stream(bytes, &place, known, &extent)?, place, extent))
    }

    /// A table of about this many `rows`, which come in batches of `columns`.
    pub fn from_batches(
        columns: Vec<(String, ColumnKind)>,
        rows: u64,
        batches: impl Batches + 'static,
        place: Place,
    ) -> Self {
        let extent = Rc::new(Extent { total: rows.into(), ..Extent::default() });
        Self::new(columns::open(columns, Box::new(batches), &extent), place, extent)
    }

    fn new(opened: Opened, place: Place, extent: Rc<Extent>) -> Self {
        let Opened { source, headers: written, mut kinds, header_line, mark } = opened;
        let headers: Vec<String> = written.iter().map(|header| normalize_header(header)).collect();
        for (column, header) in headers.iter().enumerate() {
            if is_row_number(header) || (column == 0 && header == "index") {
                kinds[column] = ColumnKind::Index;
            }
        }
        let written_headers = written.iter().map(|header| cell::trimmed(header).to_owned()).collect();
        Self {
            place,
            source,
            headers,
            written_headers,
            kinds,
            header_line,
            mark,
            extent,
            uses: Vec::new(),
            run: Run::new(1, 0),
            row: 0,
            line: 0,
            peeked: None,
            how_to_add_target: None,
        }
    }
}
