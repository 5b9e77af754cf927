//! Files to values, and values to files.

mod builtin;
mod input;
mod log;
mod output;
mod problem;
mod suggest;
mod table;

pub use builtin::{BUILT_IN, BuiltIn};
pub use input::read_text;
pub use log::{EpisodeIds, Log, LogOptions};
pub use output::write_atomically;
pub use problem::{Overrides, load_problem, parse_problem};
pub use suggest::choose_from;
pub use table::{Column, Table, normalize_header};
