//! Cells that hold a list of numbers. Every format hands them over as text.

use std::ops::Range;

use surestep_model::Fault;
use surestep_numeric::Number;

use super::{Column, Table, cell};

const WRITE_A_LIST: &str = "write one number for each action, as in [0.1, 0.9]";

/// The entries of a list as JSON, Python, NumPy, PyTorch or PostgreSQL write one.
pub fn entries(text: &str) -> Option<impl Iterator<Item = &str>> {
    let between = |(open, close): (char, char)| Some(text.split_once(open)?.1.rsplit_once(close)?.0.trim());
    let inside = [('[', ']'), ('{', '}'), ('(', ')')].into_iter().find_map(between)?;
    let has_commas = inside.contains(',');
    let parts =
        inside.split_terminator(move |letter: char| if has_commas { letter == ',' } else { letter.is_whitespace() });
    Some(parts.filter(move |part| has_commas || !part.is_empty()).map(|part| {
        let part = cell::trimmed(part);
        // NumPy's scalars print as `np.float32(0.1)`.
        let scalar = part.strip_prefix("np.").and_then(|rest| rest.split_once('(')?.1.strip_suffix(')'));
        scalar.unwrap_or(part)
    }))
}

impl Column {
    /// Lists, each of which is a range of the `entries`.
    pub fn lists(entries: &Self, ranges: impl Iterator<Item = Option<Range<usize>>>) -> Self {
        let entries = entries.to_text();
        let entry = |at| entries.get(at).filter(|entry| !entry.is_empty()).unwrap_or("null");
        let written = |range: Range<usize>| format!("[{}]", range.map(entry).collect::<Vec<_>>().join(","));
        Self::Texts(ranges.map(|range| range.map(written)).collect())
    }
}

impl Table {
    /// Appends the finite numbers of a cell that holds a list.
    pub(crate) fn append_numbers(&self, column: usize, numbers: &mut Vec<f64>) -> Result<(), Fault> {
        let entries = entries(self.text(column)).ok_or_else(|| self.bad_cell(column, "is not a list", WRITE_A_LIST))?;
        for entry in entries {
            numbers.push(f64::parse(entry).map_err(|_| {
                let entry: String = entry.chars().take(40).collect();
                self.bad_cell(column, &format!("has the entry {entry:?}, which is not a finite number"), WRITE_A_LIST)
            })?);
        }
        Ok(())
    }
}
