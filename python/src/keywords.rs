//! Python's keywords as the library's options, and the library's declarations for Python's signatures.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyInt, PyList, PyString};
use surestep::formats::{Input, Value};
use surestep::options::{Arity, ValueKind};
use surestep::{Options, commands};

use crate::errors::{keyword, refused, with_keywords};
use crate::inputs::Held;

/// Reads what `plain_value` in `_options.py` has reduced to truth values, integers, strings, lists, dicts, paths and inputs in memory.
pub fn value(object: &Bound<'_, PyAny>) -> PyResult<Value> {
    if let Ok(truth) = object.cast::<PyBool>() {
        Ok(Value::Truth(truth.is_true()))
    } else if object.is_instance_of::<PyInt>() {
        Ok(Value::Whole(object.to_string()))
    } else if let Some(text) = object.cast::<PyString>().ok().and_then(|text| text.to_cow().ok()) {
        Ok(Value::Text(text.into_owned()))
    } else if let Ok(items) = object.cast::<PyList>() {
        items.iter().map(|item| value(&item)).collect::<PyResult<_>>().map(Value::List)
    } else if let Ok(entries) = object.cast::<PyDict>() {
        given(entries).map(Value::Map)
    } else if let Ok(path) = object.extract::<PathBuf>() {
        Ok(Value::Input(Input::from(path)))
    } else {
        object.extract::<Held<'_>>()?.into_input().map(Value::Input)
    }
}

pub fn given(keywords: &Bound<'_, PyDict>) -> PyResult<Vec<(String, Value)>> {
    keywords.iter().map(|(name, object)| Ok((name.extract()?, value(&object)?))).collect()
}

pub fn options<T: Options>(keywords: &Bound<'_, PyDict>) -> PyResult<T> {
    T::from_given(&given(keywords)?).map_err(refused)
}

/// One keyword of a command.
#[derive(IntoPyObject)]
pub struct Keyword {
    name: String,
    help: String,
    heading: &'static str,
    /// Its type, in the names of `_options.py`.
    annotation: String,
    default: Option<&'static str>,
}

fn annotation(kind: &ValueKind, arity: Arity) -> String {
    let one = match kind {
        ValueKind::NumberByCost => return "ByCost".to_owned(),
        ValueKind::ChanceByCost => return "Chance".to_owned(),
        ValueKind::Mapping => return "Mapping[str, str]".to_owned(),
        ValueKind::Input => return "Any".to_owned(),
        ValueKind::Flag => "bool".to_owned(),
        ValueKind::Count => "int".to_owned(),
        ValueKind::Number | ValueKind::Grid => "Number".to_owned(),
        ValueKind::Text => "str".to_owned(),
        ValueKind::FlagOrText => "bool | str".to_owned(),
        ValueKind::Output => "Path".to_owned(),
        ValueKind::Choice(_) if arity != Arity::One => "str".to_owned(),
        ValueKind::Choice(choices) => format!("Literal{choices:?}"),
    };
    if arity == Arity::One { one } else { format!("{one} | Iterable[{one}]") }
}

/// The options of `command` that may be left out.
#[pyfunction]
pub fn keywords(command: &str) -> Vec<Keyword> {
    let declarations = commands::all().iter().filter(|it| it.name == command).flat_map(|it| (it.declarations)());
    let describe = |declaration: surestep::options::Declaration| Keyword {
        name: keyword(declaration.name),
        help: with_keywords(declaration.help)
            .replace("; repeat for several costs", "")
            .replace("; repeat for several", ""),
        heading: declaration.heading,
        annotation: annotation(&declaration.kind, declaration.arity),
        default: declaration
            .default
            .or(matches!(declaration.kind, ValueKind::Flag | ValueKind::FlagOrText).then_some("false")),
    };
    declarations.filter(|declaration| !declaration.is_required).map(describe).collect()
}
