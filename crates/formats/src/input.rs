//! What a command reads: a path, or a table or a value that the caller holds in memory.

use std::borrow::Cow;
use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use surestep_base::{Fault, Place};

use crate::Table;

/// Streams an array in NumPy's `.npy` format, from its beginning each time.
pub type ArrayStream = Arc<dyn Fn() -> Box<dyn Read + Send> + Send + Sync>;

#[derive(Clone)]
pub(crate) enum Held {
    Text(Arc<str>),
    Keys(Arc<Value>),
    Table(Arc<dyn Fn(Place) -> Result<Table, Fault> + Send + Sync>),
    Arrays(Vec<(String, ArrayStream)>),
}

/// One input. Any string or path converts into one: it names a file, a built-in problem, a policy or a state.
#[derive(Clone)]
pub struct Input {
    name: PathBuf,
    pub(crate) held: Option<Held>,
}

impl<P: AsRef<Path>> From<P> for Input {
    fn from(path: P) -> Self {
        Self { name: path.as_ref().to_owned(), held: None }
    }
}

impl Input {
    fn holding(name: &str, held: Held) -> Self {
        Self { name: format!("<{name}>").into(), held: Some(held) }
    }

    /// The text of a problem file, a certificate or a table, which messages call `name`.
    pub fn text(name: &str, text: impl Into<Arc<str>>) -> Self {
        Self::holding(name, Held::Text(text.into()))
    }

    /// A problem, as a map with the keys of a problem file.
    pub fn keys(name: &str, keys: Value) -> Self {
        Self::holding(name, Held::Keys(Arc::new(keys)))
    }

    /// A table, which `open` gives from its first row, at the place that it is handed.
    pub fn table(name: &str, open: impl Fn(Place) -> Result<Table, Fault> + Send + Sync + 'static) -> Self {
        Self::holding(name, Held::Table(Arc::new(open)))
    }

    /// Named arrays, as an `.npz` archive has.
    pub fn arrays(name: &str, arrays: Vec<(String, ArrayStream)>) -> Self {
        Self::holding(name, Held::Arrays(arrays))
    }

    /// What messages call it.
    pub fn name(&self) -> String {
        self.name.display().to_string()
    }

    /// Its path, unless it is in memory.
    pub fn path(&self) -> Option<&Path> {
        self.held.is_none().then_some(&self.name)
    }

    /// The whole of it, as the place of a fault.
    pub fn place(&self) -> Place {
        Place::of(self.name.display())
    }

    /// Whether it is in memory, or a file that is there.
    pub fn exists(&self) -> bool {
        self.path().is_none_or(|path| path == Path::new("-") || path.exists())
    }

    /// The end of its file's name, in lower case.
    pub(crate) fn extension(&self) -> String {
        self.path().and_then(Path::extension).unwrap_or_default().to_string_lossy().to_lowercase()
    }
}

impl fmt::Debug for Input {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(out)
    }
}

/// What a front end gives for an option, or for a key of a problem.
#[derive(Clone, Debug)]
pub enum Value {
    /// True or false.
    Truth(bool),
    /// A whole number, in decimal digits.
    Whole(String),
    /// A name, or any other number as it is typed.
    Text(String),
    /// Several values.
    List(Vec<Value>),
    /// Values by name, in order.
    Map(Vec<(String, Value)>),
    /// A table, or anything else that is read.
    Input(Input),
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl Value {
    /// Its text, if it is a name or a number.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Whole(text) | Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// What it is, for a message.
    pub fn describe(&self) -> Cow<'static, str> {
        match self {
            Self::Truth(truth) => truth.to_string().into(),
            Self::Whole(text) | Self::Text(text) => format!("{:?}", text.chars().take(40).collect::<String>()).into(),
            Self::List(_) => "a list".into(),
            Self::Map(_) => "a mapping".into(),
            Self::Input(_) => "a table".into(),
        }
    }
}
