//! Inputs that a caller holds in memory. Each has a name that stands where a path would, so the same readers see it.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use surestep_model::Place;

use crate::Table;

/// Streams an array in NumPy's `.npy` format, from its beginning each time.
pub type ArrayStream = Arc<dyn Fn() -> Box<dyn Read + Send> + Send + Sync>;

/// One input.
#[derive(Clone)]
pub enum Held {
    /// The text of a problem file or a certificate.
    Text(String),
    /// Opens a table at its first row.
    Table(Arc<dyn Fn(Place) -> Table + Send + Sync>),
    /// Named arrays, as an `.npz` archive has.
    Arrays(Vec<(String, ArrayStream)>),
}

/// Inputs by name. Any other name is a path.
#[derive(Clone, Default)]
pub struct Memory(pub BTreeMap<PathBuf, Held>);

impl Memory {
    /// Whether an input has this `name`.
    pub fn holds(&self, name: impl AsRef<Path>) -> bool {
        self.0.contains_key(name.as_ref())
    }

    pub(crate) fn exists(&self, path: &Path) -> bool {
        self.holds(path) || path.exists()
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_set().entries(self.0.keys()).finish()
    }
}
