//! The declared options as clap's arguments, and clap's matches as the values that were given.

use std::ffi::{OsStr, OsString};

use clap::builder::{PossibleValue, TypedValueParser};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches};
use surestep_formats::{Input, Value};

use crate::options::{Arity, Declaration, ValueKind};

/// Takes any value, since the library checks it, and tells the help and the shell's completions of the choices.
#[derive(Clone)]
struct Unchecked(Vec<&'static str>);

impl TypedValueParser for Unchecked {
    type Value = OsString;

    fn parse_ref(&self, _: &clap::Command, _: Option<&Arg>, value: &OsStr) -> Result<OsString, clap::Error> {
        Ok(value.to_owned())
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        (!self.0.is_empty()).then(|| Box::new(self.0.iter().map(PossibleValue::new)) as _)
    }
}

pub fn argument(declaration: &Declaration) -> Arg {
    let Declaration { name, kind, .. } = declaration;
    let mut argument = Arg::new(name).help(declaration.help).required(declaration.is_required);
    if !declaration.is_positional {
        argument = argument.long(name.replace('_', "-")).help_heading(declaration.heading);
    }
    if *kind == ValueKind::Flag {
        return argument.action(ArgAction::SetTrue);
    }
    let choices = if let ValueKind::Choice(choices) = kind { choices.clone() } else { Vec::new() };
    let may_be_negative =
        matches!(kind, ValueKind::Number | ValueKind::NumberByCost | ValueKind::ChanceByCost | ValueKind::Grid);
    argument = argument
        .value_name(declaration.placeholder)
        .value_parser(Unchecked(choices))
        .default_values(declaration.default)
        .allow_hyphen_values(may_be_negative)
        .action(if declaration.arity == Arity::One { ArgAction::Set } else { ArgAction::Append });
    match kind {
        ValueKind::FlagOrText => argument.num_args(0..=1).require_equals(true),
        ValueKind::Input | ValueKind::Output => argument.value_hint(clap::ValueHint::AnyPath),
        _ => argument,
    }
}

/// The options among `declarations` that the user typed.
pub fn given(declarations: &[Declaration], matches: &ArgMatches) -> Vec<(String, Value)> {
    let value = |declaration: &Declaration| {
        if declaration.kind == ValueKind::Flag {
            return Value::Truth(true);
        }
        // A path need not be Unicode.
        let word = |word: &OsString| word.to_str().map_or_else(|| Value::Input(Input::from(word)), Value::from);
        let mut words = matches.get_many(declaration.name).into_iter().flatten().map(word);
        match declaration.arity {
            Arity::One => words.next().unwrap_or(Value::Truth(true)),
            Arity::Repeated | Arity::Listed => Value::List(words.collect()),
        }
    };
    let is_typed =
        |declaration: &&Declaration| matches.value_source(declaration.name) == Some(ValueSource::CommandLine);
    declarations.iter().filter(is_typed).map(|declaration| (declaration.name.to_owned(), value(declaration))).collect()
}
