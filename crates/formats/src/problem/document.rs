//! A TOML value that knows its line and its file.

use std::path::{Path, PathBuf};

use surestep_model::{Fault, Faults, Place};
use surestep_numeric::Number;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::table::flag;
use crate::{Reading, choose_from, normalize_header};

/// A parsed problem file.
pub struct Document<'a> {
    root: Spanned<DeValue<'a>>,
    origin: Origin,
}

struct Origin {
    place: Place,
    folder: PathBuf,
    reading: Reading,
    line_ends: Vec<usize>,
}

impl Origin {
    fn at(&self, offset: usize) -> Place {
        self.place.at(self.line_ends.partition_point(|&end| end < offset) as u64 + 1)
    }
}

/// A value in a document, with the key that it stands under.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub key: &'a str,
    value: &'a Spanned<DeValue<'a>>,
    origin: &'a Origin,
}

impl<'a> Document<'a> {
    pub fn parse(text: &'a str, place: Place, folder: &Path, reading: &Reading) -> Result<Self, Fault> {
        let origin = Origin {
            place,
            folder: folder.to_owned(),
            reading: reading.clone(),
            line_ends: text.match_indices('\n').map(|(at, _)| at).collect(),
        };
        match DeTable::parse(text) {
            Ok(table) => Ok(Self { root: Spanned::new(table.span(), DeValue::Table(table.into_inner())), origin }),
            Err(error) => {
                let place = error.span().map_or(origin.place.clone(), |span| origin.at(span.start));
                // Text without a single assignment is some other kind of file.
                if !text.contains('=') && !origin.place.source.ends_with(".toml") {
                    let what = "neither a TOML problem file nor named as a table (.csv, .tsv, .jsonl), and so a format";
                    return Err(crate::foreign::not_read(&origin.place, what));
                }
                let mend = "correct the TOML; names and fractions such as \"6/7\" go in straight quotes";
                Err(place.fault(format!("this is not valid TOML: {}", error.message()), mend))
            }
        }
    }

    /// Adds the file's own `column` and `ignore` to those of the options, which take precedence.
    pub fn adopt_reading_keys(&mut self) -> Result<(), Fault> {
        let mut reading = self.origin.reading.clone();
        for entry in self.root().get("column").map(Node::entries).transpose()?.unwrap_or_default() {
            let role = normalize_header(entry.key);
            if reading.columns.iter().all(|(given, _)| *given != role) {
                reading.columns.push((role, entry.name()?.to_owned()));
            }
        }
        for name in self.root().get("ignore").into_iter().flat_map(|node| node.items().unwrap_or(vec![node])) {
            reading.ignore.push(name.name()?.to_owned());
        }
        reading.note_wishes();
        self.origin.reading = reading;
        Ok(())
    }

    pub fn root(&self) -> Node<'_> {
        Node { key: "the file", value: &self.root, origin: &self.origin }
    }
}

impl<'a> Node<'a> {
    pub fn place(self) -> Place {
        self.origin.at(self.value.span().start)
    }

    fn expected(self, what: &str) -> Fault {
        self.place().fault(
            format!("{:?} has a value of type {}", self.key, self.value.get_ref().type_str()),
            format!("give it {what}"),
        )
    }

    pub fn is_table(self) -> bool {
        self.value.get_ref().is_table()
    }

    pub fn text(self) -> Option<&'a str> {
        self.value.get_ref().as_str()
    }

    /// The path that a string stands for, relative to the problem file.
    pub fn path(self) -> Option<PathBuf> {
        self.text().map(|path| self.origin.folder.join(path))
    }

    /// The way to the tables that a path names.
    pub fn reading(self) -> &'a Reading {
        &self.origin.reading
    }

    /// The entries of a table, in the order of the file.
    pub fn entries(self) -> Result<Vec<Self>, Fault> {
        let table = self.value.get_ref().as_table().ok_or_else(|| self.expected("a table such as { name = value }"))?;
        let mut entries: Vec<Self> =
            table.iter().map(|(key, value)| Self { key: key.get_ref(), value, ..self }).collect();
        entries.sort_by_key(|entry| entry.value.span().start);
        Ok(entries)
    }

    pub fn items(self) -> Result<Vec<Self>, Fault> {
        let array = self.value.get_ref().as_array().ok_or_else(|| self.expected("a list in square brackets"))?;
        Ok(array.iter().map(|value| Self { value, ..self }).collect())
    }

    pub fn get(self, key: &'a str) -> Option<Self> {
        self.value.get_ref().get(key).map(|value| Self { key, value, ..self })
    }

    pub fn require(self, key: &'a str) -> Result<Self, Fault> {
        self.get(key).ok_or_else(|| {
            self.place().fault(format!("{key:?} is missing from {}", self.key), format!("add {key} = …"))
        })
    }

    /// Requires a table whose keys are all `known`.
    pub fn check_keys(self, known: &[&str]) -> Result<(), Faults> {
        let mut faults = Faults::default();
        for entry in self.entries()?.into_iter().filter(|entry| !known.contains(&entry.key)) {
            let mend = if super::KEYS.contains(&entry.key) && self.value.span().start > 0 && self.key != "transitions" {
                "move it above the first [section], where it belongs to the whole file".to_owned()
            } else {
                choose_from(entry.key, known.iter().copied())
            };
            faults.push(entry.place().fault(format!("unknown key {:?} in {}", entry.key, self.key), mend));
        }
        faults.or(())
    }

    /// A name: a string or a whole number.
    pub fn name(self) -> Result<&'a str, Fault> {
        match self.value.get_ref() {
            DeValue::String(name) if !name.trim().is_empty() => Ok(name.trim()),
            DeValue::Integer(number) if number.radix() == 10 => Ok(number.as_str()),
            _ => Err(self.expected("a name in quotes")),
        }
    }

    /// A number, read from its source text.
    pub fn number<N: Number>(self) -> Result<N, Fault> {
        let text = match self.value.get_ref() {
            DeValue::String(text) => text,
            DeValue::Float(number) => number.as_str(),
            DeValue::Integer(number) if number.radix() == 10 => number.as_str(),
            _ => return Err(self.expected("a decimal number, or a fraction such as \"6/7\"")),
        };
        N::parse(text).map_err(|error| {
            self.place().fault(
                format!("\"{text:.40}\" in {:?} {error}", self.key),
                "write a number such as 0.25, 1e-3 or \"1/3\"",
            )
        })
    }

    pub fn numbers<N: Number>(self) -> Result<Vec<N>, Fault> {
        self.items()?.into_iter().map(Self::number).collect()
    }

    pub fn count(self) -> Result<usize, Fault> {
        let count = self.name().ok().and_then(|text| text.parse().ok()).filter(|&count| count > 0);
        count.ok_or_else(|| {
            self.place().fault(format!("{:?} is not a positive whole number", self.key), "write a number such as 6")
        })
    }

    pub fn flag(self) -> Result<bool, Fault> {
        self.value.get_ref().as_bool().or_else(|| flag(self.name().ok()?)).ok_or_else(|| self.expected("true or false"))
    }
}
