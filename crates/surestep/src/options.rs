//! Options that several commands share, and the parsers of their values.

use std::ffi::OsStr;

use clap::builder::{PossibleValue, TypedValueParser};
use clap::{Arg, Args, FromArgMatches};
use surestep_formats::{Overrides, Reading, choose_from, load_problem, normalize_header};
use surestep_model::{Fault, Faults, Place, Problem};
use surestep_numeric::{Number, Rational};

/// Which columns of the tables play which part.
#[derive(Args, Clone, Debug, Default)]
pub struct TableOptions {
    /// Read a role, such as cost or terminated, from a column with another header
    #[arg(long, value_name = "ROLE=HEADER", value_parser = column)]
    pub column: Vec<(String, String)>,
    /// This column, array or cost plays no part; repeat for several
    #[arg(long, value_name = "NAME")]
    pub ignore: Vec<String>,
}

impl TableOptions {
    /// These options as the readers take them.
    pub fn reading(&self) -> Reading {
        Reading::new(&self.column, &self.ignore)
    }
}

/// What an option can replace in a problem.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Problem")]
pub struct ProblemOptions {
    /// Replace the problem's discount
    #[arg(long, value_name = "G", value_parser = unit_interval, allow_hyphen_values = true)]
    pub discount: Option<Rational>,
    /// Set or replace the limit on a cost; repeat for several
    #[arg(long, value_name = "[NAME=]X", value_parser = named_number, allow_hyphen_values = true)]
    pub limit: Vec<(Option<String>, Rational)>,
    /// The first state, or a table of state and probability
    #[arg(long, value_name = "STATE_OR_FILE")]
    pub start: Option<String>,
    /// For a DRN file: the reward model to maximise
    #[arg(long, value_name = "NAME")]
    pub reward: Option<String>,
    /// For a DRN file: a reward model that is a cost; repeat for several
    #[arg(long, value_name = "NAME")]
    pub cost: Vec<String>,
    /// Which columns to read
    #[command(flatten)]
    pub tables: TableOptions,
}

impl ProblemOptions {
    /// These options as the readers take them.
    pub fn overrides(&self) -> Overrides {
        Overrides {
            discount: self.discount.clone(),
            limits: self.limit.clone(),
            start: self.start.clone(),
            reward: self.reward.clone(),
            costs: self.cost.clone(),
            counts_visits: false,
            reading: self.tables.reading(),
        }
    }

    /// Reads a problem file, a built-in problem or a table of transitions, in exact or floating numbers.
    pub fn load<N: Number>(&self, source: &str) -> Result<Problem<N>, Faults> {
        let overrides = self.overrides();
        let problem = load_problem(source, &overrides)?;
        overrides.reading.require_all_used().map(|()| problem)
    }
}

/// Options from their command-line `arguments`.
pub fn parse<T: Args + FromArgMatches>(arguments: &[String]) -> Result<T, clap::Error> {
    T::from_arg_matches(
        &T::augment_args(clap::Command::new("surestep").no_binary_name(true)).try_get_matches_from(arguments)?,
    )
}

/// The values that the command line gives to options that are left out.
pub fn defaults<T: Args + FromArgMatches>() -> T {
    parse(&[]).expect("every option has a default")
}

/// Checks an option that a caller may have set without the parser.
pub fn require(in_range: bool, option: &str, mend: &str) -> Result<(), Fault> {
    if in_range { Ok(()) } else { Err(Place::of(option).fault("the value is out of range", mend)) }
}

pub fn number(text: &str) -> Result<Rational, String> {
    Rational::parse(text).map_err(|error| format!("it {error}; write a number such as 0.25, 1e-3 or 1/3"))
}

pub fn positive(text: &str) -> Result<Rational, String> {
    Some(number(text)?).filter(|value| *value > Rational::ZERO).ok_or_else(|| "give a number above 0".to_owned())
}

pub fn unit_interval(text: &str) -> Result<Rational, String> {
    Some(number(text)?)
        .filter(|value| (Rational::ZERO..=Rational::ONE).contains(value))
        .ok_or_else(|| "give a number from 0 to 1".to_owned())
}

pub fn named_number(text: &str) -> Result<(Option<String>, Rational), String> {
    let (name, value) =
        text.rsplit_once('=').map_or((None, text), |(name, value)| (Some(name.trim().to_owned()), value));
    Ok((name, number(value)?))
}

/// Parses one of some choices by its name, in any case, and tells the help and the shell's completions of them.
#[derive(Clone)]
pub struct OneOf<T: 'static>(pub &'static [T], pub fn(T) -> &'static str);

impl<T: Copy + Send + Sync> TypedValueParser for OneOf<T> {
    type Value = T;

    fn parse_ref(&self, command: &clap::Command, option: Option<&Arg>, value: &OsStr) -> Result<T, clap::Error> {
        let Self(choices, name) = *self;
        let find = move |text: &str| {
            let found = choices.iter().copied().find(|&choice| name(choice).eq_ignore_ascii_case(text.trim()));
            found.ok_or_else(|| choose_from("", choices.iter().map(|&choice| name(choice))))
        };
        find.parse_ref(command, option, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(self.0.iter().map(|&choice| PossibleValue::new(self.1(choice)))))
    }
}

pub fn column(text: &str) -> Result<(String, String), String> {
    let (role, header) = text.split_once('=').ok_or("write the role and the header, as in cost=click")?;
    Ok((normalize_header(role), header.to_owned()))
}
