//! JSON Lines: an object on each line. The columns are the keys of the first lines, with `a.b` for a key inside another,
//! and numbers keep their text.

use std::borrow::Cow;
use std::fmt;
use std::io::{BufRead, BufReader, Cursor, Read};

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use surestep_model::{Fault, FaultKind, Names, Place};

use super::delimited::LONGEST_LINE;
use super::{Opened, Run, Source};
use crate::bytes::unreadable;

/// An object that is nested deeper is one value.
const DEEPEST: usize = 8;
/// Objects that are used as maps may bring new keys for ever. Past this many, only keys at the top are noted.
const MOST_LATE_KEYS: usize = 1_000;

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

/// Hands each key's path and its value's text to a function.
struct Entries<'f> {
    /// The keys around this object, each with its dot.
    prefix: &'f str,
    depth: usize,
    visit: &'f mut dyn FnMut(&str, &str),
}

impl<'a> Visitor<'a> for Entries<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<(), M::Error> {
        while let Some((Key(key), value)) = map.next_entry::<Key<'a>, &'a RawValue>()? {
            let path = if self.prefix.is_empty() { key } else { format!("{}{key}", self.prefix).into() };
            if value.get().starts_with('{') && self.depth < DEEPEST {
                let inner = Entries { prefix: &format!("{path}."), depth: self.depth + 1, visit: &mut *self.visit };
                value.deserialize_map(inner).map_err(serde::de::Error::custom)?;
            } else {
                (self.visit)(&path, value.get());
            }
        }
        Ok(())
    }
}

/// The line with Python's `NaN` as `null`, and its `Infinity` in quotes.
fn standard_json(line: &[u8]) -> Vec<u8> {
    const WORDS: [(&[u8], &[u8]); 3] = [(b"NaN", b"null"), (b"Infinity", b"\"inf\""), (b"-Infinity", b"\"-inf\"")];
    let mut standard = Vec::new();
    let mut rest = line;
    let mut is_in_string = false;
    while let Some(&byte) = rest.first() {
        let escaped = rest.get(..2).filter(|_| is_in_string && byte == b'\\').unwrap_or(&rest[..1]);
        let word = WORDS.into_iter().find(|(word, _)| !is_in_string && rest.starts_with(word));
        let (taken, written) = word.unwrap_or((escaped, escaped));
        is_in_string ^= byte == b'"';
        standard.extend_from_slice(written);
        rest = &rest[taken.len()..];
    }
    standard
}

/// Puts a JSON `value` into a `cell`, which `null` leaves as it is.
pub fn store_value(cell: &mut String, value: &str) {
    if value.starts_with('"') {
        *cell = serde_json::from_str(value).unwrap_or_default();
    } else if value != "null" {
        value.clone_into(cell);
    }
}

pub fn for_each_entry(line: &[u8], visit: &mut dyn FnMut(&str, &str)) -> serde_json::Result<()> {
    let mut parse = |line: &[u8]| {
        let mut parser = serde_json::Deserializer::from_slice(line);
        parser.deserialize_map(Entries { prefix: "", depth: 1, visit: &mut *visit })?;
        parser.end()
    };
    parse(line).or_else(|_| parse(&standard_json(line)))
}

struct JsonLines {
    text: BufReader<Box<dyn Read>>,
    /// The columns, and after them the keys that came later.
    keys: Names,
    cells: Vec<String>,
    /// The first line of each key that came later.
    late_lines: Vec<u64>,
    buffer: Vec<u8>,
    line: u64,
}

pub fn open(mut head: Vec<u8>, text: Box<dyn Read>, place: &Place) -> Result<Opened, Fault> {
    let mut text = BufReader::new(text);
    let mut keys = Names::default();
    text.by_ref().take(LONGEST_LINE as u64).read_until(b'\n', &mut head).map_err(|error| unreadable(place, error))?;
    for (line, number) in head.split(|&byte| byte == b'\n').zip(1..).filter(|(line, _)| !line.trim_ascii().is_empty()) {
        if line.len() >= LONGEST_LINE {
            return Err(too_long(place, number));
        }
        for_each_entry(line, &mut |key, _| _ = keys.insert(key)).map_err(|error| malformed(place, number, &error))?;
    }
    let headers: Vec<String> = keys.iter().map(str::to_owned).collect();
    let text = BufReader::with_capacity(1 << 16, Box::new(Cursor::new(head).chain(text)) as Box<dyn Read>);
    let cells = vec![String::new(); headers.len()];
    let source = JsonLines { text, keys, cells, late_lines: Vec::new(), buffer: Vec::new(), line: 0 };
    Ok(Opened::new(Box::new(source), headers))
}

fn too_long(place: &Place, line: u64) -> Fault {
    let help = "leave out large values that play no part, such as observations, or write fewer steps on a line";
    place.at(line).fault("the line is longer than 16 MB", help).of_kind(FaultKind::TooLarge)
}

fn malformed(place: &Place, line: u64, error: &serde_json::Error) -> Fault {
    let cause = format!("the line is not one JSON object, from column {} on", error.column());
    place.at(line).fault(cause, "write one whole object on each line")
}

impl Source for JsonLines {
    fn advance(&mut self, place: &Place, _: &mut Run) -> Result<Option<u64>, Fault> {
        self.buffer.clear();
        while self.buffer.trim_ascii().is_empty() {
            self.buffer.clear();
            self.line += 1;
            let length = self.text.by_ref().take(LONGEST_LINE as u64).read_until(b'\n', &mut self.buffer);
            if length.map_err(|error| unreadable(place, error))? == 0 {
                return Ok(None);
            }
        }
        if self.buffer.len() == LONGEST_LINE && !self.buffer.ends_with(b"\n") {
            return Err(too_long(place, self.line));
        }
        self.cells.iter_mut().for_each(String::clear);
        let mut store = |key: &str, value: &str| match self.keys.find(key).map(|column| self.cells.get_mut(column)) {
            Some(Some(cell)) => store_value(cell, value),
            None if self.late_lines.len() < MOST_LATE_KEYS * if key.contains('.') { 1 } else { 10 } => {
                self.keys.insert(key);
                self.late_lines.push(self.line);
            }
            _ => {}
        };
        for_each_entry(&self.buffer, &mut store).map_err(|error| malformed(place, self.line, &error))?;
        Ok(Some(self.line))
    }

    fn text(&self, _: usize, column: usize) -> &str {
        &self.cells[column]
    }

    fn is_json(&self) -> bool {
        true
    }

    fn require_key(&mut self, key: &str) -> Option<usize> {
        self.keys.insert(key);
        self.cells.resize(self.keys.iter().count(), String::new());
        self.keys.find(key)
    }

    fn late_keys(&self) -> Vec<(String, u64)> {
        self.keys.iter().skip(self.cells.len()).map(str::to_owned).zip(self.late_lines.iter().copied()).collect()
    }
}
