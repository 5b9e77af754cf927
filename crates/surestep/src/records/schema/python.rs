//! Writes Python's classes from the schema. `UPDATE_DOCS=1` rewrites the file.

use serde_json::{Map, Value};

use super::{definitions, in_repository, referred_name, when_present};

const GENERATED_FILE: &str = "python/surestep/_records.py";
const HEAD: &str = r#""""The keys of each result. Generated from `surestep::records`: `UPDATE_DOCS=1 cargo test` rewrites this file."""

from __future__ import annotations

from typing import Literal

from ._values import Named, Record
"#;

/// Records that Python shows as the class of another. That class has the keys of both.
const SHOWN_AS: [(&str, &str); 5] = [
    ("JudgedRecord", "GatingRecord"),
    ("TaskEvaluationRecord", "EvaluationRecord"),
    ("LoggedStability", "Stability"),
    ("LoggedFix", "Fix"),
    ("TrainedCost", "Bounds"),
];

fn class_name(record: &str) -> &str {
    SHOWN_AS.iter().find(|(own, _)| *own == record).map_or(record, |(_, class)| class)
}

/// The type of a key that is present.
fn annotation(schema: &Value) -> String {
    match referred_name(schema) {
        Some("Real" | "Figure") => return "float".to_owned(),
        Some("Sentence") => return "str".to_owned(),
        Some(name) => return class_name(name).to_owned(),
        None => {}
    }
    let schema = when_present(schema);
    // The type of an `Option` is a pair, whose second is "null".
    match schema["type"].as_str().or(schema["type"][0].as_str()) {
        Some("boolean") => "bool".to_owned(),
        Some("integer") => "int".to_owned(),
        Some("string") => "str".to_owned(),
        Some("array") => format!("list[{}]", annotation(&schema["items"])),
        Some("object") => format!("Named[{}]", annotation(&schema["additionalProperties"])),
        _ => panic!("no Python type is known for {schema}"),
    }
}

fn docstring(schema: &Value) -> String {
    let first_line = schema["description"].as_str().and_then(|text| text.lines().next());
    format!("\"\"\"{}\"\"\"", first_line.expect("everything in a record has a comment"))
}

/// Strings between brackets, a line each.
fn listed<'a>(words: impl Iterator<Item = &'a str>) -> String {
    format!("[\n{}]", words.map(|word| format!("    {word:?},\n")).collect::<String>())
}

fn literal(name: &str, schema: &Value) -> Option<String> {
    let words = schema["oneOf"].as_array()?.iter().map(|variant| variant["const"].as_str().unwrap());
    Some(format!("\n{name} = Literal{}\n{}\n", listed(words), docstring(schema)))
}

fn class(name: &str, definitions: &Map<String, Value>) -> String {
    let others = SHOWN_AS.iter().filter(|(_, class)| *class == name).map(|(record, _)| *record);
    let records: Vec<&Value> = [name].into_iter().chain(others).map(|record| &definitions[record]).collect();
    let mut keys = Map::new();
    for (key, schema) in records.iter().flat_map(|record| record["properties"].as_object().unwrap()) {
        let first = keys.entry(key).or_insert_with(|| schema.clone());
        assert_eq!(annotation(first), annotation(schema), "{name}.{key} has two types");
    }
    let mut text = format!("\n\nclass {name}(Record):\n    {}\n\n", docstring(records[0]));
    for (key, schema) in &keys {
        let is_required = |record: &&Value| record["required"].as_array().unwrap().contains(&key.as_str().into());
        let or_none = if records.iter().all(is_required) { "" } else { " | None" };
        let underscore = if ["lambda", "return"].contains(&key.as_str()) { "_" } else { "" };
        text += &format!("    {key}{underscore}: {}{or_none}\n    {}\n", annotation(schema), docstring(schema));
    }
    text
}

fn module() -> String {
    let definitions = definitions();
    let having = |part: &str| {
        let mut names: Vec<&str> = definitions.keys().map(String::as_str).collect();
        names.retain(|name| definitions[*name].get(part).is_some() && class_name(name) == *name);
        names.sort_unstable();
        names
    };
    let labels = having("oneOf");
    let records = having("properties");
    // `results.py` extends each command's own record, and shows the rest as they are.
    let exported = labels.iter().chain(&records).copied().filter(|name| !name.ends_with("Record"));
    let mut text = format!("{HEAD}\n__all__ = {}\n", listed(exported));
    text.extend(labels.iter().filter_map(|name| literal(name, &definitions[*name])));
    text.extend(records.iter().map(|name| class(name, &definitions)));
    text
}

#[test]
fn pythons_classes_are_those_of_the_records() {
    let path = in_repository(GENERATED_FILE);
    let current = module();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, &current).unwrap();
    }
    let committed = std::fs::read_to_string(&path).unwrap();
    assert!(committed.lines().eq(current.lines()), "{GENERATED_FILE} is out of date; run this with UPDATE_DOCS=1");
}
