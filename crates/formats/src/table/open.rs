//! Opens a table of any format, which its first bytes tell.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;
use std::rc::Rc;

use flate2::read::MultiGzDecoder;
use surestep_model::{Fault, Place};

use super::{Column, Opened, Table, columns, delimited, json_lines, normalize_header, parquet};
use crate::input::{decoded, unreadable};

/// How much text is searched for the header.
const HEAD_BYTES: u64 = 1 << 18;
const PARQUET: &[u8] = b"PAR1";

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

fn first_bytes(bytes: &mut dyn Read, count: u64, place: &Place) -> Result<Vec<u8>, Fault> {
    let mut first = Vec::new();
    bytes.take(count).read_to_end(&mut first).map_err(|error| unreadable(place, error))?;
    Ok(first)
}

fn open_stream(
    mut bytes: Box<dyn Read>,
    place: &Place,
    known: &dyn Fn(&str) -> bool,
    extent: &Rc<Extent>,
) -> Result<Opened, Fault> {
    let magic = first_bytes(&mut bytes, 4, place)?;
    let mut bytes: Box<dyn Read> = Box::new(Cursor::new(magic.clone()).chain(bytes));
    match magic.as_slice() {
        // Parquet keeps its index at the end, so a stream has to be saved first.
        PARQUET => {
            let saved = tempfile::tempfile().and_then(|mut file| io::copy(&mut bytes, &mut file).map(|_| file));
            return parquet::open(saved.map_err(|error| unreadable(place, error))?, place, extent);
        }
        b"PK\x03\x04" => {
            return Err(
                place.fault("this is a zip archive or a workbook, not a table", "save the table as CSV or Parquet")
            );
        }
        [0x1f, 0x8b, ..] => bytes = Box::new(MultiGzDecoder::new(bytes)),
        _ => {}
    }
    let mut text = Box::new(decoded(bytes));
    let head = first_bytes(&mut text, HEAD_BYTES, place)?;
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
        let opened = if magic == PARQUET && path.is_file() {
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

    /// A table whose `rows` come in batches of columns, one for each of `headers`.
    pub fn from_batches(
        headers: Vec<String>,
        rows: u64,
        batches: impl Iterator<Item = Result<Vec<Column>, String>> + 'static,
        place: Place,
    ) -> Self {
        let extent = Rc::new(Extent { total: rows.into(), ..Extent::default() });
        Self::new(columns::open(headers, Box::new(batches), &extent), place, extent)
    }

    fn new(Opened { source, headers, header_line, mark }: Opened, place: Place, extent: Rc<Extent>) -> Self {
        let headers = headers.iter().map(|header| normalize_header(header)).collect();
        Self { place, source, headers, header_line, mark, extent, line: 0 }
    }
}
