//! The library's faults as `InputError`, with each option spelled as a keyword.

use pyo3::prelude::*;
use surestep::options::{Declaration, ValueKind};
use surestep::{Faults, Mention, Place, commands, respelled};

/// The keyword of an option. `lambda` is a word of the language.
pub fn keyword(option: &str) -> String {
    if option == "lambda" { "lambda_".to_owned() } else { option.to_owned() }
}

/// A word of a shell as a Python value. A placeholder in capitals stays as it is.
fn literal(word: &str) -> String {
    let is_placeholder = word.chars().all(|letter| letter.is_ascii_uppercase());
    if is_placeholder || word.parse::<f64>().is_ok_and(f64::is_finite) { word.to_owned() } else { quoted(word) }
}

fn quoted(word: &str) -> String {
    let unquoted = word.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
    format!("{:?}", unquoted.map_or(word.to_owned(), |inside| inside.replace("'\\''", "'")))
}

/// Python's [`Spelling`](surestep::Spelling).
pub fn as_keyword(mention: Mention<'_>) -> Option<String> {
    if mention.option == "json" {
        return Some("to_dict()".to_owned());
    }
    let mut declarations = commands::all().iter().flat_map(|command| (command.declarations)());
    let Declaration { kind, .. } = declarations.find(|it| it.name == mention.option)?;
    let keyword = keyword(mention.option);
    let Some(value) = mention.value else {
        return Some(if kind == ValueKind::Flag { format!("{keyword}=True") } else { keyword });
    };
    let value = match (kind, value.split_once('='), value.split_once(':')) {
        (ValueKind::Mapping, Some((role, header)), _) => format!("{{{}: {}}}", quoted(role), quoted(header)),
        (ValueKind::NumberByCost, Some((cost, number)), _) => format!("{{{}: {}}}", literal(cost), literal(number)),
        (ValueKind::ChanceByCost, _, Some((cost, chance))) => format!("({cost}, {chance})"),
        (ValueKind::Text, ..) => quoted(value),
        _ => literal(value),
    };
    Some(format!("{keyword}={value}"))
}

/// `text` with its options as keywords.
#[pyfunction]
pub fn with_keywords(text: &str) -> String {
    respelled(text, as_keyword)
}

/// A fault, as `surestep.Fault` takes it.
#[derive(IntoPyObject)]
struct Fields {
    kind: &'static str,
    cause: String,
    help: String,
    option: Option<String>,
    file: Option<String>,
    row: Option<u64>,
    column: Option<String>,
}

pub fn refused(faults: impl Into<Faults>) -> PyErr {
    let faults = faults.into();
    let fields = faults.listed().iter().map(|fault| Fields {
        kind: fault.kind.label(),
        cause: with_keywords(&fault.cause),
        help: with_keywords(&fault.help),
        option: fault.place.as_option().map(keyword),
        file: fault.place.as_option().is_none().then(|| fault.place.source.to_string()),
        row: fault.place.line,
        column: fault.column.as_deref().map(str::to_owned),
    });
    let arguments = (fields.collect::<Vec<_>>(), faults.is_full());
    let error =
        |py: Python<'_>| Ok(PyErr::from_value(py.import("surestep._errors")?.call_method1("from_native", arguments)?));
    Python::attach(error).unwrap_or_else(|failure| failure)
}

/// The error of an argument that no option of the library stands for.
pub fn misused(argument: &str, cause: impl std::fmt::Display, help: &str) -> PyErr {
    refused(Place::of(argument).fault(cause, help))
}
