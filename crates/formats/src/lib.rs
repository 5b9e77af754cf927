//! Files to values, and values to files.

mod arrays;
mod builtin;
mod bytes;
mod endings;
mod feature_layout;
mod feature_log;
mod foreign;
mod input;
mod log;
mod lookalike;
mod output;
mod problem;
mod reading;
mod roles;
mod sparse_features;
mod suggest;
mod table;

pub use builtin::{BUILT_IN, BuiltIn, PROBLEM_SCHEMA};
pub use feature_log::FeatureFile;
pub use input::{ArrayStream, Input, Value};
pub use log::states::{LoggedStates, StateLogOptions, StateReader, cap_help, write_state_policy};
pub use log::{Dates, is_calendar_key, is_log_role, is_period, partitions_of};
pub use log::{
    Direction, EpisodeIds, EpisodeSink, Log, LogFindings, LogOptions, Policies, Refusal, Step, Stretch, offered_costs,
    offered_policies, open_log,
};
pub use log::{LogFile, LogFiles, Memory, OpenLog, is_passed_over, natural_order, restore, store};
pub use lookalike::{is_one_slip_apart, looks_like_cost};
pub use output::write_atomically;
pub use problem::{Asked, Asking, ChanceLimit, Word, load_asked};
pub use problem::{Followable, PolicyTable, counter_header, is_policy_role, load_plan, read_policy_table, steps_of};
pub use problem::{Overrides, find_cost, load_policy, load_problem, parse_problem};
pub use problem::{is_uncertified_policy, write_policy, write_uncertified_policy};
pub use reading::{Reading, ignored_note};
pub use roles::typed;
pub use sparse_features::SparseFile;
pub use suggest::choose_from;
pub use table::{Batch, Batches, Cell, Column, ColumnKind, NameColumn, Table, is_cost, normalize_header, write_table};
