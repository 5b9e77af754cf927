//! Where a piece of input is.

use std::fmt;
use std::sync::Arc;

use crate::{Fault, FaultKind};

/// For a value that has no lines: the keys that lead to each of its parts, which are numbered from 1 in their stead.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct KeyPaths(Vec<Part>);

#[derive(Debug, PartialEq, Eq)]
struct Part {
    parent: u64,
    key: Box<str>,
}

impl KeyPaths {
    /// Adds the part that `key`, such as `['start']`, reaches from `parent`, and returns its number. The whole is 0.
    pub fn add(&mut self, parent: u64, key: &str) -> u64 {
        self.0.push(Part { parent, key: key.into() });
        self.0.len() as u64
    }

    fn path(&self, number: u64) -> String {
        let part = number.checked_sub(1).and_then(|index| self.0.get(index as usize));
        part.map_or(String::new(), |part| self.path(part.parent) + &part.key)
    }
}

/// A file and a line in it, a part of a value, or an option.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// The file's path, a built-in name, the name of an input in memory, or that of an option.
    pub source: Arc<str>,
    /// The line, or the row of a table that has no lines, counted from 1.
    pub line: Option<u64>,
    is_option: bool,
    keys: Option<Arc<KeyPaths>>,
}

impl Place {
    /// A whole input.
    pub fn of(source: impl fmt::Display) -> Self {
        Self { source: source.to_string().into(), ..Self::default() }
    }

    /// The option that a Rust field of this name holds, such as `max_cost`.
    pub fn option(name: &str) -> Self {
        Self { is_option: true, ..Self::of(name) }
    }

    /// A value whose parts have these `keys` in place of lines.
    pub fn of_value(source: impl fmt::Display, keys: KeyPaths) -> Self {
        Self { keys: Some(Arc::new(keys)), ..Self::of(source) }
    }

    /// The option's name, if this is one.
    pub fn as_option(&self) -> Option<&str> {
        self.is_option.then_some(&self.source)
    }

    /// A line of the same input. Line 0 is the whole of it.
    pub fn at(&self, line: u64) -> Self {
        Self { line: Some(line).filter(|&line| line > 0), ..self.clone() }
    }

    /// A fault at this place: of the kind [`Option`](FaultKind::Option) at an option, and else of the
    /// [`Content`](FaultKind::Content).
    pub fn fault(&self, cause: impl fmt::Display, help: impl fmt::Display) -> Fault {
        let place = match (&self.keys, self.line) {
            (Some(keys), Some(part)) => Self::of(self.source.trim_matches(['<', '>']).to_owned() + &keys.path(part)),
            _ => Self { keys: None, ..self.clone() },
        };
        let kind = if self.is_option { FaultKind::Option } else { FaultKind::Content };
        Fault { kind, place, column: None, cause: cause.to_string(), help: help.to_string() }
    }

    /// The fault of `work`, such as "reading", that was asked to stop here.
    pub fn interrupted(&self, work: &str) -> Fault {
        self.fault(format!("{work} was interrupted"), "run it again").of_kind(FaultKind::Interrupted)
    }
}
