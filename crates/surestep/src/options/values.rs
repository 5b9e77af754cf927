//! The types that options have, and how each is read from what a front end gives.

use std::path::PathBuf;

use surestep_formats::{EpisodeIds, Input, Value, choose_from};
use surestep_numeric::{Number, Rational};

use super::{Arity, Range, ValueKind};

/// A number, and the cost that it is about unless only one can be meant.
pub type ByCost = (Option<String>, Rational);

/// Why a value does not fit its option.
pub(crate) struct Misfit {
    pub cause: String,
    pub help: String,
}

impl Misfit {
    pub fn of(value: &Value, help: impl Into<String>) -> Self {
        Self { cause: format!("it cannot be {}", value.describe()), help: help.into() }
    }
}

pub(crate) trait OptionValue: Sized {
    const IS_REPEATED: bool = false;

    fn kind() -> ValueKind;

    fn read(value: &Value, arity: Arity) -> Result<Self, Misfit>;

    /// Reads an entry of a mapping, which stands for one repetition of the option.
    fn read_entry(key: &str, value: &Value) -> Result<Self, Misfit> {
        Err(Misfit::of(&Value::Map(vec![(key.to_owned(), value.clone())]), "give a value, or a list of them"))
    }

    /// Whether a list with these items is one value, and not several.
    fn is_one(_items: &[Value]) -> bool {
        false
    }

    /// The value of an option that is left out and has no default.
    fn absent() -> Option<Self> {
        None
    }

    fn is_absent(&self) -> bool {
        false
    }

    fn is_within(&self, _range: Range) -> bool {
        true
    }
}

pub(crate) fn text<'a>(value: &'a Value, help: &str) -> Result<&'a str, Misfit> {
    value.text().ok_or_else(|| Misfit::of(value, help))
}

pub(crate) fn number(text: &str) -> Result<Rational, Misfit> {
    Rational::parse(text.trim())
        .map_err(|error| Misfit { cause: format!("\"{text:.40}\" {error}"), help: WRITE_A_NUMBER.to_owned() })
}

const WRITE_A_NUMBER: &str = "write a number such as 0.25, 1e-3 or 1/3";

impl OptionValue for bool {
    fn kind() -> ValueKind {
        ValueKind::Flag
    }

    fn read(value: &Value, _: Arity) -> Result<Self, Misfit> {
        if let Value::Truth(truth) = value { Ok(*truth) } else { Err(Misfit::of(value, "give true or false")) }
    }

    fn absent() -> Option<Self> {
        Some(false)
    }
}

impl OptionValue for Rational {
    fn kind() -> ValueKind {
        ValueKind::Number
    }

    fn read(value: &Value, _: Arity) -> Result<Self, Misfit> {
        number(text(value, WRITE_A_NUMBER)?)
    }

    fn is_within(&self, range: Range) -> bool {
        range.holds(self)
    }
}

macro_rules! counts {
    ($($type:ty),*) => {$(
        impl OptionValue for $type {
            fn kind() -> ValueKind {
                ValueKind::Count
            }

            /// A count may be written as 1e6.
            fn read(value: &Value, _: Arity) -> Result<Self, Misfit> {
                let count = value.text().and_then(|text| number(text).ok()?.to_string().parse().ok());
                count.ok_or_else(|| Misfit::of(value, format!("give a whole number from 0 to {}", Self::MAX)))
            }

            fn is_within(&self, range: Range) -> bool {
                range.holds(&(*self as f64))
            }
        }
    )*};
}

counts!(u32, u64, usize);

impl OptionValue for String {
    fn kind() -> ValueKind {
        ValueKind::Text
    }

    fn read(value: &Value, _: Arity) -> Result<Self, Misfit> {
        text(value, "give a name").map(str::to_owned)
    }
}

impl OptionValue for PathBuf {
    fn kind() -> ValueKind {
        ValueKind::Output
    }

    fn read(value: &Value, arity: Arity) -> Result<Self, Misfit> {
        let path = Input::read(value, arity).ok().and_then(|input| input.path().map(Self::from));
        path.ok_or_else(|| Misfit::of(value, "give a path"))
    }

    fn absent() -> Option<Self> {
        Some(Self::new())
    }

    fn is_absent(&self) -> bool {
        self.as_os_str().is_empty()
    }
}

impl OptionValue for Input {
    fn kind() -> ValueKind {
        ValueKind::Input
    }

    fn read(value: &Value, _: Arity) -> Result<Self, Misfit> {
        match value {
            Value::Input(input) => Ok(input.clone()),
            _ => text(value, "give a name, a path or a table").map(Self::from),
        }
    }

    fn absent() -> Option<Self> {
        Some("".into())
    }

    fn is_absent(&self) -> bool {
        self.name().is_empty()
    }
}

impl OptionValue for ByCost {
    fn kind() -> ValueKind {
        ValueKind::NumberByCost
    }

    fn read(value: &Value, _: Arity) -> Result<Self, Misfit> {
        let text = text(value, WRITE_A_NUMBER)?;
        let (name, amount) = text.rsplit_once('=').map_or((None, text), |(name, amount)| (Some(name), amount));
        Ok((name.map(|name| name.trim().to_owned()), number(amount)?))
    }

    fn read_entry(key: &str, value: &Value) -> Result<Self, Misfit> {
        Ok((Some(key.trim().to_owned()), Rational::read(value, Arity::One)?))
    }
}

/// An episode's cost, and the greatest chance of exceeding it.
impl OptionValue for (ByCost, Rational) {
    fn kind() -> ValueKind {
        ValueKind::ChanceByCost
    }

    fn read(value: &Value, arity: Arity) -> Result<Self, Misfit> {
        let parts = match value {
            Value::List(items) => <&[Value; 2]>::try_from(&items[..]).ok().cloned(),
            _ => value
                .text()
                .and_then(|text| text.rsplit_once(':'))
                .map(|(cost, chance)| [cost, chance].map(Value::from)),
        };
        let [cost, chance] =
            parts.ok_or_else(|| Misfit::of(value, "give a cost and a chance, as in `--chance 10:0.05`"))?;
        Ok((ByCost::read(&cost, arity)?, Rational::read(&chance, arity)?))
    }

    fn read_entry(key: &str, value: &Value) -> Result<Self, Misfit> {
        let ((_, cost), chance) = Self::read(value, Arity::One)?;
        Ok(((Some(key.trim().to_owned()), cost), chance))
    }

    fn is_one(items: &[Value]) -> bool {
        !items.is_empty() && items.iter().all(|item| item.text().is_some_and(|text| !text.contains(':')))
    }

    fn is_within(&self, range: Range) -> bool {
        range.holds(&self.1)
    }
}

/// A role, and the header of the column that plays it.
impl OptionValue for (String, String) {
    fn kind() -> ValueKind {
        ValueKind::Mapping
    }

    fn read(value: &Value, _: Arity) -> Result<Self, Misfit> {
        let pair = value.text().and_then(|text| text.split_once('='));
        let (role, header) =
            pair.ok_or_else(|| Misfit::of(value, "give a role and a header, as in `--column cost=click`"))?;
        Ok((role.to_owned(), header.to_owned()))
    }

    fn read_entry(key: &str, value: &Value) -> Result<Self, Misfit> {
        Ok((key.to_owned(), text(value, "give each role a header")?.to_owned()))
    }
}

/// Makes each type an option that takes one of its values by name, in any case.
macro_rules! choices {
    ($($type:ty),*) => {$(
        impl OptionValue for $type {
            fn kind() -> ValueKind {
                ValueKind::Choice(Self::ALL.map(Self::name).to_vec())
            }

            fn read(value: &Value, _: Arity) -> Result<Self, Misfit> {
                let is_meant = |choice: &Self| value.text().is_some_and(|text| choice.name().eq_ignore_ascii_case(text.trim()));
                Self::ALL.into_iter().find(is_meant).ok_or_else(|| Misfit::of(value, choose_from("", Self::ALL.map(Self::name))))
            }
        }
    )*};
}

choices!(EpisodeIds, surestep_cpo::Check, surestep_learn::Method, surestep_learn::Sampling, crate::AnalyzeMethod);

impl<T: OptionValue> OptionValue for Option<T> {
    const IS_REPEATED: bool = T::IS_REPEATED;

    fn kind() -> ValueKind {
        T::kind()
    }

    fn read(value: &Value, arity: Arity) -> Result<Self, Misfit> {
        T::read(value, arity).map(Some)
    }

    fn absent() -> Option<Self> {
        Some(None)
    }

    fn is_absent(&self) -> bool {
        self.is_none()
    }

    fn is_within(&self, range: Range) -> bool {
        self.iter().all(|value| value.is_within(range))
    }
}

/// Whether something is asked for, and of which cost.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum OfCost {
    /// It is not asked for.
    #[default]
    Off,
    /// Of the one cost that can be meant.
    Only,
    /// Of this cost.
    Named(String),
}

impl OptionValue for OfCost {
    fn kind() -> ValueKind {
        ValueKind::FlagOrText
    }

    fn read(value: &Value, arity: Arity) -> Result<Self, Misfit> {
        match value {
            Value::Truth(false) => Ok(Self::Off),
            Value::Truth(true) => Ok(Self::Only),
            _ => String::read(value, arity).map(Self::Named),
        }
    }

    fn absent() -> Option<Self> {
        Some(Self::Off)
    }
}

impl<T: OptionValue> OptionValue for Vec<T> {
    const IS_REPEATED: bool = true;

    fn kind() -> ValueKind {
        T::kind()
    }

    fn read(value: &Value, arity: Arity) -> Result<Self, Misfit> {
        let read_item = |item: &Value| match item.text().filter(|_| arity == Arity::Listed) {
            Some(list) => list.split(',').map(|part| T::read(&part.into(), arity)).collect(),
            None => T::read(item, arity).map(|item| vec![item]),
        };
        match value {
            Value::Map(entries) => entries.iter().map(|(key, value)| T::read_entry(key, value)).collect(),
            Value::List(items) if !T::is_one(items) => {
                Ok(items.iter().map(read_item).collect::<Result<Vec<Self>, _>>()?.into_iter().flatten().collect())
            }
            _ => read_item(value),
        }
    }

    fn absent() -> Option<Self> {
        Some(Self::new())
    }

    fn is_absent(&self) -> bool {
        self.is_empty()
    }

    fn is_within(&self, range: Range) -> bool {
        self.iter().all(|value| value.is_within(range))
    }
}
