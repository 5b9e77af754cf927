//! Bad input: where it is, what is wrong, and how to mend it.

use std::fmt;
use std::sync::Arc;

/// After this many faults the rest are only counted.
const MOST_LISTED: usize = 20;

/// A file or an option, and a line in it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// The file's path, a built-in name, or an option such as `--limit`.
    pub source: Arc<str>,
    /// The line, or the row of a table that has no lines, counted from 1.
    pub line: Option<u64>,
}

impl Place {
    /// A whole file, or an option.
    pub fn of(source: impl fmt::Display) -> Self {
        Self { source: source.to_string().into(), line: None }
    }

    /// A line of the same file. Line 0 is the whole file.
    pub fn at(&self, line: u64) -> Self {
        Self { source: self.source.clone(), line: Some(line).filter(|&line| line > 0) }
    }

    /// A fault at this place.
    pub fn fault(&self, cause: impl fmt::Display, mend: impl fmt::Display) -> Fault {
        Fault { place: self.clone(), cause: cause.to_string(), mend: mend.to_string() }
    }
}

/// One thing wrong with the input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// Where it is.
    pub place: Place,
    /// What is wrong.
    pub cause: String,
    /// What to do.
    pub mend: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.place.line.map_or(String::new(), |line| format!(":{line}"));
        write!(out, "error: {}{line}: {}\n  mend: {}", self.place.source, self.cause, self.mend)
    }
}

/// Every fault that was found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Faults {
    listed: Vec<Fault>,
    unlisted: usize,
}

impl Faults {
    /// Records a fault. A line that stands for many states reports each kind of fault once.
    pub fn push(&mut self, fault: Fault) {
        let is_repeat = |known: &Fault| {
            *known == fault
                || (fault.place.line.is_some() && (&known.place, &known.mend) == (&fault.place, &fault.mend))
        };
        if self.listed.len() == MOST_LISTED {
            self.unlisted += 1;
        } else if !self.listed.iter().any(is_repeat) {
            self.listed.push(fault);
        }
    }

    /// The value of `result`, or `None` once its faults are recorded.
    pub fn keep<T>(&mut self, result: Result<T, impl Into<Faults>>) -> Option<T> {
        let record = |faults: Faults| {
            self.unlisted += faults.unlisted;
            faults.listed.into_iter().for_each(|fault| self.push(fault));
        };
        result.map_err(Into::into).map_err(record).ok()
    }

    /// The first faults.
    pub fn listed(&self) -> &[Fault] {
        &self.listed
    }

    /// Whether there is no fault.
    pub fn is_empty(&self) -> bool {
        self.listed.is_empty()
    }

    /// Whether reading on would only add to the count.
    pub fn is_full(&self) -> bool {
        self.unlisted > 0
    }

    /// `value` if there is no fault.
    pub fn or<T>(self, value: T) -> Result<T, Self> {
        if self.is_empty() { Ok(value) } else { Err(self) }
    }
}

impl Extend<Fault> for Faults {
    fn extend<I: IntoIterator<Item = Fault>>(&mut self, faults: I) {
        faults.into_iter().for_each(|fault| self.push(fault));
    }
}

impl From<Fault> for Faults {
    fn from(fault: Fault) -> Self {
        Self { listed: vec![fault], unlisted: 0 }
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let more = self.is_full().then(|| "… and more".to_owned());
        out.write_str(&self.listed.iter().map(Fault::to_string).chain(more).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Fault {}
impl std::error::Error for Faults {}
