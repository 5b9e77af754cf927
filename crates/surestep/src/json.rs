//! Builds JSON objects in which exact numbers are repeated under `exact`.

use serde_json::{Map, Value};
use surestep_numeric::{Figure, Rational};

/// A JSON number, or `"inf"` or `"-inf"`.
pub fn number(value: f64) -> Value {
    if value.is_infinite() { value.to_string().into() } else { (value + 0.0).into() }
}

/// A JSON object under construction. A key whose value does not apply is left out.
#[derive(Default)]
pub struct Object {
    keys: Map<String, Value>,
    exact: Map<String, Value>,
}

impl Object {
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        match value.into() {
            Value::Null => None,
            value => self.keys.insert(key.to_owned(), value),
        };
        self
    }

    pub fn number(self, key: &str, value: impl Into<Option<f64>>) -> Self {
        self.with(key, value.into().map(number))
    }

    pub fn figure<'a>(mut self, key: &str, figure: impl Into<Option<&'a Figure>>) -> Self {
        let Some(figure) = figure.into() else { return self };
        self.exact.extend(figure.exact.as_ref().map(|exact| (key.to_owned(), exact.to_string().into())));
        self.number(key, figure.value)
    }

    pub fn fraction<'a>(self, key: &str, value: impl Into<Option<&'a Rational>>) -> Self {
        self.figure(key, value.into().map(Figure::of).as_ref())
    }

    /// An object of named figures. Their exact values go in its sibling, so that its keys are the names alone.
    pub fn figures_by_name<'a>(mut self, key: &str, figures: impl Iterator<Item = (&'a str, Figure)>) -> Self {
        let named = figures.fold(Self::default(), |named, (name, figure)| named.figure(name, &figure));
        self.exact.extend((!named.exact.is_empty()).then(|| (key.to_owned(), named.exact.into())));
        self.with(key, named.keys)
    }

    pub fn figures(mut self, key: &str, figures: Option<&[Figure]>) -> Self {
        let Some(figures) = figures else { return self };
        let exact: Option<Value> =
            figures.iter().map(|figure| figure.exact.as_ref().map(Rational::to_string)).collect();
        self.exact.extend(exact.map(|exact| (key.to_owned(), exact)));
        self.with(key, figures.iter().map(|figure| number(figure.value)).collect::<Value>())
    }
}

impl From<Object> for Value {
    fn from(Object { mut keys, exact }: Object) -> Self {
        if !exact.is_empty() {
            keys.insert("exact".to_owned(), exact.into());
        }
        keys.into()
    }
}
