//! Bad input: where it is, what is wrong, and what to do.

use std::fmt;

use crate::{Place, Spelling, as_flag, respelled};

/// Past this many faults, a message only says that there are more.
const MOST_LISTED: usize = 20;

/// What sort of thing is wrong, for a program to act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FaultKind {
    /// An option is missing, out of range, or at odds with another.
    Option,
    /// An input does not exist, or cannot be read to its end.
    Unreadable,
    /// An input is in a format that is not read.
    Format,
    /// A column or array is missing, doubled, or may play a role that it was not given.
    Column,
    /// What an input says is malformed or inconsistent, or breaks a declaration.
    Content,
    /// An input or a request is past a stated limit.
    TooLarge,
    /// An output cannot be written, or would replace something else.
    Unwritable,
    /// The caller asked to stop.
    Interrupted,
}

impl FaultKind {
    /// The word for it outside Rust.
    pub fn label(self) -> &'static str {
        match self {
            Self::Option => "option",
            Self::Unreadable => "unreadable",
            Self::Format => "format",
            Self::Column => "column",
            Self::Content => "content",
            Self::TooLarge => "too_large",
            Self::Unwritable => "unwritable",
            Self::Interrupted => "interrupted",
        }
    }
}

/// One thing wrong with the input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// What sort of thing it is.
    pub kind: FaultKind,
    /// The option, or the file and row.
    pub place: Place,
    /// The column or array, if it is about one.
    pub column: Option<Box<str>>,
    /// What is wrong. Pass it through [`respelled`] before you show it.
    pub cause: String,
    /// What to do, likewise.
    pub help: String,
}

impl Fault {
    /// The same, of another kind.
    pub fn of_kind(self, kind: FaultKind) -> Self {
        Self { kind, ..self }
    }

    /// The same, about this column or array.
    pub fn in_column(self, column: &str) -> Self {
        Self { column: Some(column.into()), ..self }
    }

    /// The message, with options in a front end's `spelling`.
    pub fn message(&self, spelling: Spelling) -> String {
        let option =
            self.place.as_option().map(|option| respelled(&format!("--{}", option.replace('_', "-")), spelling));
        let source = option.unwrap_or_else(|| self.place.source.to_string());
        let line = self.place.line.map_or(String::new(), |line| format!(":{line}"));
        let [cause, help] = [&self.cause, &self.help].map(|text| respelled(text, spelling));
        format!("error: {source}{line}: {cause}\n  help: {help}")
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message(as_flag))
    }
}

/// Every fault that was found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Faults {
    listed: Vec<Fault>,
    has_more: bool,
}

impl Faults {
    /// Records a fault. A line that stands for many states reports each kind of fault once.
    pub fn push(&mut self, fault: Fault) {
        let is_repeat = |known: &Fault| {
            *known == fault
                || (fault.place.line.is_some() && (&known.place, &known.help) == (&fault.place, &fault.help))
        };
        if self.listed.iter().any(is_repeat) {
            return;
        }
        if self.listed.len() == MOST_LISTED {
            self.has_more = true;
        } else {
            self.listed.push(fault);
        }
    }

    /// The value of `result`, or `None` once its faults are recorded.
    pub fn keep<T>(&mut self, result: Result<T, impl Into<Faults>>) -> Option<T> {
        let record = |faults: Faults| {
            self.has_more |= faults.has_more;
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

    /// Whether reading on would list no further fault.
    pub fn is_full(&self) -> bool {
        self.has_more
    }

    /// Their messages, with options in a front end's `spelling`.
    pub fn message(&self, spelling: Spelling) -> String {
        let more = self.is_full().then(|| "… and more".to_owned());
        self.listed.iter().map(|fault| fault.message(spelling)).chain(more).collect::<Vec<_>>().join("\n")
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
        Self { listed: vec![fault], has_more: false }
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message(as_flag))
    }
}

impl std::error::Error for Fault {}
impl std::error::Error for Faults {}
