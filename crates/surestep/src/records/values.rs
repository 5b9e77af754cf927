//! The numbers, sentences and collections inside records.

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};
use surestep_base::{Spelling, as_flag, respelled};
use surestep_numeric::{Number, Rational};

use super::declaration::Field;

/// A double. JSON shows an infinite one as `"inf"` or `"-inf"`, and leaves out the key of a NaN.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Real(pub f64);

impl Serialize for Real {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // Adding 0 turns −0 into 0.
        if self.0.is_infinite() { serializer.collect_str(&self.0) } else { serializer.serialize_f64(self.0 + 0.0) }
    }
}

impl Field for Real {
    fn is_absent(&self) -> bool {
        self.0.is_nan()
    }
}

/// A number that may be known exactly. JSON shows the double under its key, and the fraction under `exact`.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(with = "f64"))]
pub struct Figure {
    /// The nearest double.
    pub value: f64,
    /// The exact value.
    pub exact: Option<Rational>,
}

impl From<&surestep_numeric::Figure> for Figure {
    fn from(figure: &surestep_numeric::Figure) -> Self {
        Self { value: figure.value, exact: figure.exact.clone() }
    }
}

impl From<&Rational> for Figure {
    fn from(fraction: &Rational) -> Self {
        Self { value: fraction.to_double(), exact: Some(fraction.clone()) }
    }
}

impl Serialize for Figure {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Real(self.value).serialize(serializer)
    }
}

impl Field for Figure {
    fn is_absent(&self) -> bool {
        self.value.is_nan()
    }

    fn exact(&self) -> Option<Value> {
        self.exact.as_ref().map(|fraction| fraction.to_string().into())
    }
}

/// Words for people, which may name options. They display, and JSON shows them, as the command line spells them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Sentence(pub(super) String);

impl Sentence {
    pub(super) fn each(texts: &[String]) -> Vec<Self> {
        texts.iter().cloned().map(Self).collect()
    }
}

impl std::fmt::Display for Sentence {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&respelled(&self.0, as_flag))
    }
}

impl Serialize for Sentence {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Field for Sentence {
    fn respell(&mut self, spelling: Spelling) {
        self.0 = respelled(&self.0, spelling);
    }
}

/// A value for each cost, in the order of the costs. JSON shows an object whose keys are their names alone.
#[derive(Clone, Debug, PartialEq)]
pub struct ByName<T>(pub Vec<(String, T)>);

impl<T> ByName<T> {
    /// The value of the cost `name`.
    pub fn get(&self, name: &str) -> Option<&T> {
        self.0.iter().find(|(own, _)| own == name).map(|(_, value)| value)
    }
}

impl<Name: Into<String>, T> FromIterator<(Name, T)> for ByName<T> {
    fn from_iter<I: IntoIterator<Item = (Name, T)>>(entries: I) -> Self {
        Self(entries.into_iter().map(|(name, value)| (name.into(), value)).collect())
    }
}

impl<T: Serialize> Serialize for ByName<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

impl<T: Field> Field for ByName<T> {
    fn exact(&self) -> Option<Value> {
        let known: Map<String, Value> =
            self.0.iter().filter_map(|(name, value)| Some((name.clone(), value.exact()?))).collect();
        (!known.is_empty()).then(|| known.into())
    }

    fn respell(&mut self, spelling: Spelling) {
        self.0.iter_mut().for_each(|(_, value)| value.respell(spelling));
    }
}

impl<T: Field> Field for Option<T> {
    fn is_absent(&self) -> bool {
        self.as_ref().is_none_or(T::is_absent)
    }

    fn exact(&self) -> Option<Value> {
        self.as_ref()?.exact()
    }

    fn respell(&mut self, spelling: Spelling) {
        self.iter_mut().for_each(|value| value.respell(spelling));
    }
}

impl<T: Field> Field for Vec<T> {
    /// A list is exact only as a whole.
    fn exact(&self) -> Option<Value> {
        if self.is_empty() { None } else { self.iter().map(T::exact).collect() }
    }

    fn respell(&mut self, spelling: Spelling) {
        self.iter_mut().for_each(|value| value.respell(spelling));
    }
}

impl<T: Field> Field for &T {
    fn is_absent(&self) -> bool {
        T::is_absent(self)
    }
}

impl Field for [Real; 2] {}
impl Field for String {}
impl Field for &'static str {}
impl Field for bool {}
impl Field for u32 {}
impl Field for u64 {}
impl Field for usize {}

/// The object `exact` of a record with these `fields`, each under its name in Rust.
pub(super) fn exact_sibling(fields: &[(&str, &dyn Field)]) -> Map<String, Value> {
    let key = |name: &str| name.trim_start_matches("r#").to_owned();
    fields.iter().filter_map(|(name, field)| Some((key(name), field.exact()?))).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::records::declaration::record;
    use crate::records::to_json;

    record! {
        pub struct Sample {
            pub r#return: Figure,
            pub costs: ByName<Figure>,
            pub partly_exact: Vec<Figure>,
            pub bounds: [Real; 2],
            pub not_a_number: Option<Real>,
            pub missing: Option<u64>,
            pub name: String,
            pub notes: Vec<Sentence>,
        }
    }

    fn sample() -> Sample {
        let half = Figure::from(&Rational::parse("1/2").unwrap());
        let rounded = Figure { value: 0.25, exact: None };
        Sample {
            r#return: half.clone(),
            costs: [("exact", half.clone()), ("wear", rounded.clone())].into_iter().collect(),
            partly_exact: vec![half, rounded],
            bounds: [Real(f64::NEG_INFINITY), Real(-0.0)],
            not_a_number: Some(Real(f64::NAN)),
            missing: None,
            name: "--check".to_owned(),
            notes: vec![Sentence("Pass `--check sampled`.".to_owned())],
        }
    }

    #[test]
    fn a_record_follows_the_conventions_of_the_json() {
        let expected = json!({
            "return": 0.5,
            "costs": { "exact": 0.5, "wear": 0.25 },
            "partly_exact": [0.5, 0.25],
            "bounds": ["-inf", 0.0],
            "name": "--check",
            "notes": ["Pass --check sampled."],
            "exact": { "return": "1/2", "costs": { "exact": "1/2" } },
        });
        assert_eq!(serde_json::to_string(&sample()).unwrap(), expected.to_string());
    }

    #[test]
    fn sentences_are_respelled_and_names_are_not() {
        let json = to_json(sample(), |mention| Some(format!("{}={:?}", mention.option, mention.value?)));
        assert_eq!((&json["notes"], &json["name"]), (&json!(["Pass check=\"sampled\"."]), &json!("--check")));
    }
}
