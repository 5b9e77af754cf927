//! How options are declared, and those that several commands share.
//!
//! A front end lists a command's [`Declaration`]s and hands back what the user gave, so it has no rule and no default of
//! its own.

mod declaration;
mod grid;
mod question;
mod values;

use std::path::PathBuf;

use surestep_base::{Fault, Faults, Place};
use surestep_formats::{Asked, Input, Overrides, Reading, load_asked, load_problem};
use surestep_model::Problem;
use surestep_numeric::{Number, Rational};

pub use declaration::{Arity, Declaration, Options, Range, ValueKind};
pub(crate) use declaration::{Field, options};
pub use grid::List;
pub use question::QuestionOptions;
pub use values::{ByCost, OfCost};

/// Checks a rule about `option`.
pub(crate) fn require(holds: bool, option: &str, cause: &str, help: &str) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(Place::option(option).fault(cause, help)) }
}

options! {
    /// The options that every command takes.
    pub struct CommonOptions {
        /// The number of threads; results do not depend on it (default: all cores)
        pub threads: Option<usize> = shown_as("N").within(Range::AtLeast(1));
        /// Write the result as a page that works offline
        pub report: Option<PathBuf> = shown_as("FILE.html");
    }
    heading "Everywhere"
}

options! {
    /// Which columns of the tables play which part.
    pub struct TableOptions {
        /// Read a role, such as cost or terminated, from a column with another header
        pub column: Vec<(String, String)> = shown_as("ROLE=HEADER");
        /// This column, array or cost plays no part; repeat for several
        pub ignore: Vec<String> = shown_as("NAME");
    }
    heading "Reading"
}

impl TableOptions {
    /// These options as the readers take them.
    pub fn reading(&self) -> Reading {
        Reading::new(&self.column, &self.ignore)
    }
}

options! {
    /// What an option can replace in a problem.
    pub struct ProblemOptions {
        /// Replace the problem's discount
        pub discount: Option<Rational> = shown_as("G").within(Range::Share);
        /// Set or replace the limit on a cost, or in a planning question on the reward or a label; repeat for several
        pub limit: Vec<ByCost> = shown_as("[NAME=]X");
        /// The first state, or a table of state and probability
        pub start: Option<Input> = shown_as("STATE_OR_FILE");
        /// For a DRN file: the reward model to maximise
        pub reward: Option<String> = shown_as("NAME");
        /// For a DRN file: a reward model that is a cost; repeat for several
        pub cost: Vec<String> = shown_as("NAME");
        /// Which columns to read
        pub tables: TableOptions;
    }
    heading "Problem"
}

impl ProblemOptions {
    /// These options as the readers take them, through `reading`.
    pub(crate) fn overrides(&self, reading: &Reading) -> Overrides {
        Overrides {
            discount: self.discount.clone(),
            limits: self.limit.clone(),
            start: self.start.clone(),
            reward: self.reward.clone(),
            costs: self.cost.clone(),
            counts_visits: false,
            asking: None,
            reading: reading.clone(),
        }
    }

    /// The names of the options that are set.
    pub(crate) fn given(&self) -> impl Iterator<Item = &'static str> {
        let options = [
            ("discount", self.discount.is_some()),
            ("limit", !self.limit.is_empty()),
            ("start", self.start.is_some()),
            ("reward", self.reward.is_some()),
            ("cost", !self.cost.is_empty()),
            ("column", !self.tables.column.is_empty()),
            ("ignore", !self.tables.ignore.is_empty()),
        ];
        options.into_iter().filter_map(|(name, is_given)| is_given.then_some(name))
    }

    /// Reads a problem file, a built-in problem or a table of transitions, in exact or floating numbers.
    ///
    /// # Errors
    /// Every fault of these options, and of the problem's files.
    pub fn load<N: Number>(&self, source: impl Into<Input>) -> Result<Problem<N>, Faults> {
        self.validate()?;
        let reading = self.tables.reading();
        let problem = load_problem(&source.into(), &self.overrides(&reading))?;
        reading.require_all_used().map(|()| problem)
    }

    /// The same, with the planning question that its file and `question` put.
    ///
    /// # Errors
    /// As [`load`](Self::load), or if a name in the question is unknown or ambiguous.
    pub fn ask<N: Number>(&self, source: impl Into<Input>, question: &QuestionOptions) -> Result<Asked<N>, Faults> {
        self.validate()?;
        question.validate()?;
        let reading = self.tables.reading();
        let asked =
            load_asked(&source.into(), &Overrides { asking: Some(question.asking()), ..self.overrides(&reading) })?;
        reading.require_all_used().map(|()| asked)
    }
}
