//! The parts of a problem, each with its place, and read as the type that its key takes.

use std::path::{Path, PathBuf};

use surestep_base::{Fault, Faults, KeyPaths, Place};
use surestep_numeric::Number;

use super::tree::{Content, Tree};
use crate::table::flag;
use crate::{Input, Reading, Value, choose_from, normalize_header};

/// A problem file, or a value with its keys.
pub struct Document<'a> {
    root: Tree<'a>,
    origin: Origin,
}

struct Origin {
    place: Place,
    /// What paths are relative to.
    folder: PathBuf,
    reading: Reading,
}

/// A value in a document, with the key that it stands under.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub key: &'a str,
    tree: &'a Tree<'a>,
    origin: &'a Origin,
}

const ROOT: &str = "the file";

impl<'a> Document<'a> {
    pub fn parse(text: &'a str, place: Place, folder: &Path, reading: &Reading) -> Result<Self, Fault> {
        let root = Tree::of_toml(text, &place)?;
        Self { root, origin: Origin { place, folder: folder.to_owned(), reading: reading.clone() } }.with_reading_keys()
    }

    pub fn of_value(value: &'a Value, name: &str, reading: &Reading) -> Result<Self, Fault> {
        let mut paths = KeyPaths::default();
        let root = Tree::of_value(value, 0, 0, &mut paths);
        let place = Place::of_value(name, paths);
        Self { root, origin: Origin { place, folder: PathBuf::new(), reading: reading.clone() } }.with_reading_keys()
    }

    /// Adds the file's own `column` and `ignore` to those of the options, which take precedence.
    fn with_reading_keys(mut self) -> Result<Self, Fault> {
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
        Ok(self)
    }

    pub fn root(&self) -> Node<'_> {
        Node { key: ROOT, tree: &self.root, origin: &self.origin }
    }
}

impl<'a> Node<'a> {
    pub fn place(self) -> Place {
        self.origin.place.at(self.tree.line)
    }

    fn expected(self, what: &str) -> Fault {
        let cause = format!("{:?} has a value of type {}", self.key, self.tree.content.type_name());
        self.place().fault(cause, format!("give it {what}"))
    }

    pub fn is_table(self) -> bool {
        matches!(self.tree.content, Content::Map(_))
    }

    pub fn text(self) -> Option<&'a str> {
        if let Content::Text(text) = &self.tree.content { Some(text) } else { None }
    }

    /// A table in memory, or the path that a string stands for, relative to the problem file.
    pub fn input(self) -> Option<Input> {
        match self.tree.content {
            Content::Input(input) => Some(input.clone()),
            _ => self.text().map(|path| self.origin.folder.join(path).into()),
        }
    }

    /// The way to the tables that it names.
    pub fn reading(self) -> &'a Reading {
        &self.origin.reading
    }

    /// The entries of a table, in the order of the file.
    pub fn entries(self) -> Result<Vec<Self>, Fault> {
        let Content::Map(entries) = &self.tree.content else {
            return Err(self.expected("a table such as { name = value }"));
        };
        Ok(entries.iter().map(|(key, tree)| Self { key, tree, ..self }).collect())
    }

    pub fn items(self) -> Result<Vec<Self>, Fault> {
        let Content::List(items) = &self.tree.content else { return Err(self.expected("a list in square brackets")) };
        Ok(items.iter().map(|tree| Self { tree, ..self }).collect())
    }

    pub fn get(self, key: &str) -> Option<Self> {
        let Content::Map(entries) = &self.tree.content else { return None };
        entries.iter().find(|(known, _)| known == key).map(|(key, tree)| Self { key, tree, ..self })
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
            let help = if super::keys().contains(&entry.key) && ![ROOT, "transitions"].contains(&self.key) {
                "move it above the first [section], where it belongs to the whole file".to_owned()
            } else {
                choose_from(entry.key, known.iter().copied())
            };
            faults.push(entry.place().fault(format!("unknown key {:?} in {}", entry.key, self.key), help));
        }
        faults.or(())
    }

    /// A name: a string or a whole number.
    pub fn name(self) -> Result<&'a str, Fault> {
        match &self.tree.content {
            Content::Text(name) if !name.trim().is_empty() => Ok(name.trim()),
            Content::Whole(number) => Ok(number),
            _ => Err(self.expected("a name in quotes")),
        }
    }

    /// A number, read from its source text.
    pub fn number<N: Number>(self) -> Result<N, Fault> {
        let (Content::Text(text) | Content::Decimal(text) | Content::Whole(text)) = &self.tree.content else {
            return Err(self.expected("a decimal number, or a fraction such as \"6/7\""));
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
        match self.tree.content {
            Content::Truth(truth) => Ok(truth),
            _ => self.name().ok().and_then(flag).ok_or_else(|| self.expected("true or false")),
        }
    }
}
