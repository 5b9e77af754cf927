//! The keys of a problem, whether they came as TOML or as a value. Each part knows its line, or its number in the value.

use std::borrow::Cow;

use surestep_base::{Fault, KeyPaths, Place};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::{Input, Value, foreign};

/// Deeper than any key of a problem.
const DEEPEST: usize = 8;

pub struct Tree<'a> {
    pub line: u64,
    pub content: Content<'a>,
}

pub enum Content<'a> {
    Truth(bool),
    Text(Cow<'a, str>),
    Whole(Cow<'a, str>),
    Decimal(Cow<'a, str>),
    List(Vec<Tree<'a>>),
    /// In the order in which they were written.
    Map(Vec<(Cow<'a, str>, Tree<'a>)>),
    Input(&'a Input),
    /// Something that no key takes, such as a date.
    Other(&'static str),
}

impl Content<'_> {
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Truth(_) => "boolean",
            Self::Text(_) => "string",
            Self::Whole(_) => "integer",
            Self::Decimal(_) => "float",
            Self::List(_) => "array",
            Self::Map(_) => "table",
            Self::Input(_) => "frame",
            Self::Other(name) => name,
        }
    }
}

impl<'a> Tree<'a> {
    pub fn of_toml(text: &'a str, file: &Place) -> Result<Self, Fault> {
        let line_ends: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
        let line_at = |offset: usize| line_ends.partition_point(|&end| end < offset) as u64 + 1;
        match DeTable::parse(text) {
            Ok(table) => Ok(Self::of_parsed(Spanned::new(table.span(), DeValue::Table(table.into_inner())), &line_at)),
            // Text without a single assignment is some other kind of file.
            Err(_) if !text.contains('=') && !file.source.ends_with(".toml") => Err(foreign::not_read(
                file,
                "neither a TOML problem file nor named as a table (.csv, .tsv, .jsonl), and so a format",
            )),
            Err(error) => Err(file.at(error.span().map_or(0, |span| line_at(span.start))).fault(
                format!("this is not valid TOML: {}", error.message()),
                "correct the TOML; names and fractions such as \"6/7\" go in straight quotes",
            )),
        }
    }

    fn of_parsed(value: Spanned<DeValue<'a>>, line_at: &dyn Fn(usize) -> u64) -> Self {
        let line = line_at(value.span().start);
        let content = match value.into_inner() {
            DeValue::Boolean(truth) => Content::Truth(truth),
            DeValue::String(text) => Content::Text(text),
            DeValue::Integer(number) if number.radix() == 10 => Content::Whole(number.as_str().to_owned().into()),
            DeValue::Float(number) => Content::Decimal(number.as_str().to_owned().into()),
            DeValue::Array(items) => {
                Content::List(items.into_iter().map(|item| Self::of_parsed(item, line_at)).collect())
            }
            DeValue::Table(table) => {
                let mut entries: Vec<_> = table.into_iter().collect();
                entries.sort_by_key(|(_, value)| value.span().start);
                Content::Map(
                    entries
                        .into_iter()
                        .map(|(key, value)| (key.into_inner(), Self::of_parsed(value, line_at)))
                        .collect(),
                )
            }
            other => Content::Other(other.type_str()),
        };
        Self { line, content }
    }

    /// The part of a value with this `number`. Its own parts are added to `paths`.
    pub fn of_value(value: &'a Value, number: u64, depth: usize, paths: &mut KeyPaths) -> Self {
        let mut part = |key: String, value| Self::of_value(value, paths.add(number, &key), depth + 1, paths);
        let content = match value {
            _ if depth > DEEPEST => Content::Other("deeply nested value"),
            Value::Truth(truth) => Content::Truth(*truth),
            Value::Whole(text) => Content::Whole(text.into()),
            Value::Text(text) => Content::Text(text.into()),
            Value::Input(input) => Content::Input(input),
            Value::List(items) => {
                Content::List(items.iter().enumerate().map(|(at, item)| part(format!("[{at}]"), item)).collect())
            }
            Value::Map(entries) => {
                Content::Map(entries.iter().map(|(key, item)| (key.into(), part(format!("['{key}']"), item))).collect())
            }
        };
        Self { line: number, content }
    }
}
