//! Files to values, and values to files.

mod arrays;
mod builtin;
mod feature_log;
mod input;
mod log;
mod memory;
mod output;
mod problem;
mod suggest;
mod table;

pub use builtin::{BUILT_IN, BuiltIn, PROBLEM_SCHEMA};
pub use feature_log::FeatureFile;
pub use input::read_text;
pub use log::{EpisodeIds, Log, LogOptions};
pub use memory::{ArrayStream, Held, Memory};
pub use output::write_atomically;
pub use problem::{Overrides, find_cost, load_policy, load_problem, parse_problem, write_policy};
pub use suggest::choose_from;
pub use table::{Cell, Column, Table, normalize_header, write_table};
