//! JSON Lines: an object on each line. The columns are the keys of the first lines, and numbers keep their text.

use std::borrow::Cow;
use std::fmt;
use std::io::{BufRead, BufReader, Cursor, Read};

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use surestep_model::{Fault, Names, Place};

use super::cell::DecimalMark;
use super::delimited::LONGEST_LINE;
use super::{Opened, Source, normalize_header};
use crate::input::unreadable;

/// Keys that change a result by their absence, so they must not first appear after the columns are fixed.
const OPTIONAL_KEYS: [&str; 6] = ["terminated", "step", "probability", "reward", "rho", "episode"];

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

/// Hands each key and its value's text to a function.
struct Entries<F>(F);

impl<'a, F: FnMut(&str, &'a str)> Visitor<'a> for Entries<F> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<(), M::Error> {
        while let Some((Key(key), value)) = map.next_entry::<Key<'a>, &'a RawValue>()? {
            self.0(&key, value.get());
        }
        Ok(())
    }
}

fn for_each_entry<'a>(line: &'a [u8], visit: impl FnMut(&str, &'a str)) -> serde_json::Result<()> {
    let mut parser = serde_json::Deserializer::from_slice(line);
    parser.deserialize_map(Entries(visit))?;
    parser.end()
}

struct JsonLines {
    text: BufReader<Box<dyn Read>>,
    keys: Names,
    cells: Vec<String>,
    buffer: Vec<u8>,
    line: u64,
}

pub fn open(mut head: Vec<u8>, text: Box<dyn Read>, place: &Place) -> Result<Opened, Fault> {
    let (mut text, mut keys) = (BufReader::new(text), Names::default());
    text.by_ref().take(LONGEST_LINE as u64).read_until(b'\n', &mut head).map_err(|error| unreadable(place, error))?;
    for (line, number) in head.split(|&byte| byte == b'\n').zip(1..).filter(|(line, _)| !line.trim_ascii().is_empty()) {
        for_each_entry(line, |key, _| _ = keys.insert(key)).map_err(|error| malformed(place, number, &error))?;
    }
    let headers: Vec<String> = keys.iter().map(str::to_owned).collect();
    let text = BufReader::with_capacity(1 << 16, Box::new(Cursor::new(head).chain(text)) as Box<dyn Read>);
    let source = JsonLines { text, keys, cells: vec![String::new(); headers.len()], buffer: Vec::new(), line: 0 };
    Ok(Opened { source: Box::new(source), headers, header_line: None, mark: DecimalMark::default() })
}

fn malformed(place: &Place, line: u64, error: &serde_json::Error) -> Fault {
    let cause = format!("the line is not one JSON object, from column {} on", error.column());
    place.at(line).fault(
        cause,
        "write one whole object on each line; JSON has no NaN, and infinity is the string \"inf\" or \"-inf\"",
    )
}

impl Source for JsonLines {
    fn advance(&mut self, place: &Place) -> Result<Option<u64>, Fault> {
        self.buffer.clear();
        while self.buffer.trim_ascii().is_empty() {
            self.buffer.clear();
            self.line += 1;
            if self
                .text
                .by_ref()
                .take(LONGEST_LINE as u64)
                .read_until(b'\n', &mut self.buffer)
                .map_err(|error| unreadable(place, error))?
                == 0
            {
                return Ok(None);
            }
        }
        self.cells.iter_mut().for_each(String::clear);
        let mut late_key = None;
        let store = |key: &str, value: &str| match self.keys.find(key) {
            Some(column) if value.starts_with('"') => {
                self.cells[column] = serde_json::from_str(value).unwrap_or_default()
            }
            Some(column) if value != "null" => value.clone_into(&mut self.cells[column]),
            Some(_) => {}
            None => {
                late_key = late_key.take().or(Some(normalize_header(key))
                    .filter(|key| OPTIONAL_KEYS.contains(&key.as_str()) || key.starts_with("cost")))
            }
        };
        for_each_entry(&self.buffer, store).map_err(|error| malformed(place, self.line, &error))?;
        late_key.map_or(Ok(Some(self.line)), |key| {
            Err(place
                .at(self.line)
                .fault(format!("the key {key:?} is missing from the first lines"), "give it on every line"))
        })
    }

    fn text(&self, column: usize) -> &str {
        &self.cells[column]
    }
}
