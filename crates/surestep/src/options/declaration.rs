//! Declares each option once: its type, its help, its default and its range. The front ends are built from that.

use surestep_base::{Fault, Faults, Place};
use surestep_formats::{Value, choose_from};
use surestep_numeric::Number;

use super::values::OptionValue;

/// What an option holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ValueKind {
    /// True or false.
    Flag,
    /// A whole number.
    Count,
    /// A decimal or a fraction.
    Number,
    /// A number, which may name the cost that it is about.
    NumberByCost,
    /// A threshold and a chance, which may name the cost that they are about.
    ChanceByCost,
    /// Numbers and ranges of powers.
    Grid,
    /// A name.
    Text,
    /// A name that may be left out, which is not the same as leaving out the option.
    FlagOrText,
    /// A name for another name.
    Mapping,
    /// One of these words.
    Choice(Vec<&'static str>),
    /// A file to write.
    Output,
    /// A name, a path, or something in memory.
    Input,
}

/// How many values an option takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arity {
    /// At most one.
    One,
    /// Any number, each given on its own.
    Repeated,
    /// Several, which may be joined by commas.
    Listed,
}

/// The numbers that an option may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Range {
    /// From 0 to 1.
    Share,
    /// Between 0 and 1.
    OpenShare,
    /// Above this.
    Above(usize),
    /// This or more.
    AtLeast(usize),
    /// From the one to the other.
    Between(usize, usize),
}

impl Range {
    pub(super) fn holds<N: Number>(self, value: &N) -> bool {
        match self {
            Self::Share => Self::Between(0, 1).holds(value),
            Self::OpenShare => N::ZERO < *value && *value < N::ONE,
            Self::Above(least) => *value > N::from_count(least),
            Self::AtLeast(least) => *value >= N::from_count(least),
            Self::Between(least, most) => N::from_count(least) <= *value && *value <= N::from_count(most),
        }
    }

    fn describe(self) -> String {
        match self {
            Self::Share => Self::Between(0, 1).describe(),
            Self::OpenShare => "strictly between 0 and 1".to_owned(),
            Self::Above(least) => format!("above {least}"),
            Self::AtLeast(least) => format!("at least {least}"),
            Self::Between(least, most) => format!("from {least} to {most}"),
        }
    }
}

/// One option, as a front end needs to know it.
#[derive(Clone, Debug)]
pub struct Declaration {
    /// The name of its field.
    pub name: &'static str,
    /// What it means.
    pub help: &'static str,
    /// The group that it is shown in.
    pub heading: &'static str,
    /// What it holds.
    pub kind: ValueKind,
    /// How many values it takes.
    pub arity: Arity,
    /// What stands for its value in help.
    pub placeholder: &'static str,
    /// Its default, as a user would type it.
    pub default: Option<&'static str>,
    /// The numbers that it may take.
    pub range: Option<Range>,
    /// Whether it is given by its place and not by its name.
    pub is_positional: bool,
    /// Whether it must be given.
    pub is_required: bool,
    /// Whether a list that has a default may be given empty.
    pub may_be_empty: bool,
}

impl Declaration {
    pub(crate) fn new(name: &'static str, help: &'static str, heading: &'static str) -> Self {
        Self {
            name,
            help: help.trim(),
            heading,
            kind: ValueKind::Flag,
            arity: Arity::One,
            placeholder: "X",
            default: None,
            range: None,
            is_positional: false,
            is_required: false,
            may_be_empty: false,
        }
    }

    pub(crate) fn shown_as(self, placeholder: &'static str) -> Self {
        Self { placeholder, ..self }
    }

    pub(crate) fn by_default(self, default: &'static str) -> Self {
        Self { default: Some(default), ..self }
    }

    pub(crate) fn within(self, range: Range) -> Self {
        Self { range: Some(range), ..self }
    }

    pub(crate) fn listed(self) -> Self {
        Self { arity: Arity::Listed, placeholder: "LIST", ..self }
    }

    pub(crate) fn or_empty(self) -> Self {
        Self { may_be_empty: true, ..self }
    }

    pub(crate) fn under(self, heading: &'static str) -> Self {
        Self { heading, ..self }
    }

    pub(crate) fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    pub(crate) fn positional(self) -> Self {
        Self { is_positional: true, ..self.required() }
    }

    fn fault(&self, cause: &str, help: &str) -> Fault {
        Place::option(self.name).fault(cause, help)
    }
}

/// A set of options, which `Default` gives their documented defaults.
pub trait Options: Default {
    /// Each option, those of the sets inside it included.
    fn declarations() -> Vec<Declaration>;

    /// Sets the option `name`, and returns whether there is one.
    ///
    /// # Errors
    /// If `value` is not of the option's kind.
    fn set(&mut self, name: &str, value: &Value) -> Result<bool, Fault>;

    /// Checks each option's range, and the rules between them. Every function that takes options calls this.
    ///
    /// # Errors
    /// A fault for each option that is missing, out of range, or at odds with another.
    fn validate(&self) -> Result<(), Faults>;

    /// The defaults, with the options that are `given` by name.
    ///
    /// # Errors
    /// A fault for each name that is unknown, and for each value that is not of its option's kind.
    fn from_given(given: &[(String, Value)]) -> Result<Self, Faults> {
        let mut options = Self::default();
        let mut faults = Faults::default();
        for (name, value) in given {
            if faults.keep(options.set(name, value)) == Some(false) {
                let known = Self::declarations().into_iter().map(|declaration| declaration.name);
                faults.push(Place::option(name).fault("there is no such option", choose_from(name, known)));
            }
        }
        faults.or(options)
    }
}

/// A field of a set of options: one option, or another set.
pub(crate) trait Field: Sized {
    fn declare(declaration: Declaration) -> Vec<Declaration>;
    fn initial(declaration: &Declaration) -> Self;
    fn assign(&mut self, declaration: &Declaration, name: &str, value: &Value) -> Result<bool, Fault>;
    fn check(&self, declaration: &Declaration) -> Result<(), Faults>;
}

impl<T: OptionValue> Field for T {
    fn declare(declaration: Declaration) -> Vec<Declaration> {
        let arity = if T::IS_REPEATED && declaration.arity == Arity::One { Arity::Repeated } else { declaration.arity };
        vec![Declaration { kind: T::kind(), arity, ..declaration }]
    }

    fn initial(declaration: &Declaration) -> Self {
        let typed = declaration.default.and_then(|text| T::read(&Value::Text(text.to_owned()), declaration.arity).ok());
        typed.or_else(T::absent).expect("an option has a default that reads, or can be absent")
    }

    fn assign(&mut self, declaration: &Declaration, name: &str, value: &Value) -> Result<bool, Fault> {
        if name == declaration.name {
            *self =
                T::read(value, declaration.arity).map_err(|misfit| declaration.fault(&misfit.cause, &misfit.help))?;
        }
        Ok(name == declaration.name)
    }

    fn check(&self, declaration: &Declaration) -> Result<(), Faults> {
        let is_list_with_default = declaration.arity == Arity::Listed && declaration.default.is_some();
        let is_needed = declaration.is_required || (is_list_with_default && !declaration.may_be_empty);
        if is_needed && self.is_absent() {
            return Err(declaration.fault("it is missing", "give it a value").into());
        }
        match declaration.range.filter(|&range| !self.is_within(range)) {
            Some(range) => Err(declaration
                .fault(&format!("it must be {}", range.describe()), "give it a value in that range")
                .into()),
            None => Ok(()),
        }
    }
}

/// Defines a struct of options. After a field's type come calls of [`Declaration`]'s methods, and after the struct the
/// heading of its options and any method that checks the rules between them.
macro_rules! options {
    (
        $(#[doc = $about:literal])*
        pub struct $name:ident {
            $(
                $(#[doc = $help:literal])+
                pub $field:ident: $type:ty $(= $($method:ident($($argument:expr),*)).+)?;
            )*
        }
        heading $heading:literal $(, rules $rules:ident)?
    ) => {
        $(#[doc = $about])*
        #[derive(Clone, Debug)]
        pub struct $name {
            $($(#[doc = $help])+ pub $field: $type,)*
        }

        const _: () = {
            use surestep_base::{Fault, Faults};
            use surestep_formats::Value;
            use $crate::options::{Declaration, Field, Options};

            $(fn $field() -> Declaration {
                Declaration::new(stringify!($field), concat!($($help),+), $heading)$($(.$method($($argument),*))+)?
            })*

            impl Default for $name {
                fn default() -> Self {
                    Self { $($field: Field::initial(&$field()),)* }
                }
            }

            impl Options for $name {
                fn declarations() -> Vec<Declaration> {
                    [$(<$type as Field>::declare($field()),)*].concat()
                }

                fn set(&mut self, name: &str, value: &Value) -> Result<bool, Fault> {
                    Ok($(self.$field.assign(&$field(), name, value)? ||)* false)
                }

                fn validate(&self) -> Result<(), Faults> {
                    let mut faults = Faults::default();
                    $(faults.keep(self.$field.check(&$field()));)*
                    $(faults.keep(self.$rules());)?
                    faults.or(())
                }
            }

            impl Field for $name {
                fn declare(_: Declaration) -> Vec<Declaration> {
                    Self::declarations()
                }

                fn initial(_: &Declaration) -> Self {
                    Self::default()
                }

                fn assign(&mut self, _: &Declaration, name: &str, value: &Value) -> Result<bool, Fault> {
                    self.set(name, value)
                }

                fn check(&self, _: &Declaration) -> Result<(), Faults> {
                    self.validate()
                }
            }
        };
    };
}

pub(crate) use options;
