//! What the user says about the inputs, and the record of what reading did with them.

use std::collections::{BTreeSet, HashSet};
use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use surestep_model::{Fault, Faults, Place, listing};

use crate::arrays::Archive;
use crate::bytes::read_text;
use crate::input::Held;
use crate::{Input, Table, choose_from, normalize_header};

/// The way to every input of one command. Copies share one record.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// Pairs of a role, such as `cost`, and the header of the column that plays it.
    pub columns: Vec<(String, String)>,
    /// The columns, arrays and costs that play no part.
    pub ignore: Vec<String>,
    record: Arc<Mutex<Record>>,
}

#[derive(Debug, Default)]
struct Record {
    files: Vec<PathBuf>,
    known_files: HashSet<PathBuf>,
    ignored: Vec<String>,
    notes: Vec<String>,
    /// The mappings and dismissals that problem files added.
    added_columns: Vec<(String, String)>,
    added_ignore: Vec<String>,
    /// Every name that an input had.
    offered: BTreeSet<String>,
    /// The roles in `columns` that some input has, and those whose header was found there.
    known_roles: BTreeSet<String>,
    mapped_roles: BTreeSet<String>,
    /// The entries of `ignore` that named something.
    dismissed: BTreeSet<String>,
}

/// What became of the columns of some tables, for a reader that goes on from them.
#[derive(serde::Serialize, serde::Deserialize)]
pub(crate) struct Accounts {
    ignored: Vec<String>,
    notes: Vec<String>,
    mapped_roles: BTreeSet<String>,
    dismissed: BTreeSet<String>,
}

/// The places among `names` that `typed` stands for: itself if it is there, and else any name of the same plain form.
pub(crate) fn named_by(typed: &str, names: &[String]) -> Vec<usize> {
    let places = |is_meant: &dyn Fn(&str) -> bool| (0..names.len()).filter(|&at| is_meant(&names[at])).collect();
    let exact: Vec<usize> = places(&|name| name == typed);
    let plain = normalize_header(typed);
    if exact.is_empty() { places(&|name| normalize_header(name) == plain) } else { exact }
}

impl Reading {
    /// Reading with these roles mapped to headers, and these names ignored.
    pub fn new(columns: &[(String, String)], ignore: &[String]) -> Self {
        let columns = columns.iter().map(|(role, header)| (normalize_header(role), header.clone())).collect();
        Self { columns, ignore: ignore.to_vec(), ..Self::default() }
    }

    fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The files that were read so far.
    pub fn files(&self) -> Vec<PathBuf> {
        self.record().files.clone()
    }

    /// Records that `input` is read, if it is a file.
    pub fn note_file(&self, input: &Input) {
        let mut record = self.record();
        let is_new = |path: &&Path| path.exists() && record.known_files.insert(path.to_path_buf());
        if let Some(path) = input.path().filter(is_new) {
            record.files.push(path.to_owned());
        }
    }

    /// The text of `input`, whose file may have at most `most_megabytes`.
    pub fn text(&self, input: &Input, most_megabytes: u64) -> Result<Arc<str>, Fault> {
        self.note_file(input);
        match (&input.held, input.path()) {
            (Some(Held::Text(text)), _) => Ok(text.clone()),
            (_, Some(path)) => read_text(path, most_megabytes).map(Arc::from),
            _ => Err(input.place().fault("this is not text", "give a path")),
        }
    }

    /// The table in `input`. Its header is the row with the most names for which `is_role` holds.
    pub fn table(&self, input: &Input, is_role: &dyn Fn(&str) -> bool) -> Result<Table, Fault> {
        self.note_file(input);
        let mapped: Vec<String> = self.columns.iter().map(|(_, header)| normalize_header(header)).collect();
        let is_known = |header: &str| is_role(header) || mapped.iter().any(|name| name == header);
        match (&input.held, input.path()) {
            (Some(Held::Table(open)), _) => open(input.place()),
            (Some(Held::Text(text)), _) => {
                Table::from_reader(Box::new(Cursor::new(Arc::<[u8]>::from(text.clone()))), input.place(), &is_known)
            }
            (_, Some(path)) => Table::open(path, &is_known),
            _ => Err(input.place().fault("this is not a table", "give a table, or its path")),
        }
    }

    pub(crate) fn archive(&self, input: &Input) -> Result<Archive, Fault> {
        self.note_file(input);
        Archive::open(input)
    }

    /// Which of an input's `names` the user has dismissed.
    pub(crate) fn dismissed_among(&self, names: &[String]) -> Vec<bool> {
        let mut record = self.record();
        record.offered.extend(names.iter().filter(|name| !name.is_empty()).cloned());
        let mut is_dismissed = vec![false; names.len()];
        for typed in &self.ignore {
            for at in named_by(typed, names) {
                is_dismissed[at] = true;
                record.dismissed.insert(typed.clone());
            }
        }
        is_dismissed
    }

    /// Whether the user has dismissed exactly this `name`.
    pub(crate) fn dismisses(&self, name: &str) -> bool {
        let is_dismissed = self.ignore.iter().any(|typed| typed == name);
        if is_dismissed {
            self.record().dismissed.insert(name.to_owned());
        }
        is_dismissed
    }

    /// Records a problem file's mappings and dismissals, so that these too must name something.
    pub(crate) fn note_wishes(&self) {
        let mut record = self.record();
        record.added_columns.extend(self.columns.iter().cloned());
        record.added_ignore.extend(self.ignore.iter().cloned());
    }

    pub(crate) fn note_mapping(&self, role: &str, was_found: bool) {
        let mut record = self.record();
        record.known_roles.insert(role.to_owned());
        if was_found {
            record.mapped_roles.insert(role.to_owned());
        }
    }

    pub(crate) fn note_ignored(&self, name: &str) {
        let mut record = self.record();
        if !name.is_empty() && !record.ignored.iter().any(|known| known == name) {
            record.ignored.push(name.to_owned());
        }
    }

    /// Records a sentence on how an input was understood.
    pub(crate) fn note(&self, note: &str) {
        let mut record = self.record();
        if !record.notes.iter().any(|known| known == note) {
            record.notes.push(note.to_owned());
        }
    }

    /// The sentences on how inputs were understood, since the last call.
    pub fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut self.record().notes)
    }

    pub(crate) fn accounts(&self) -> Accounts {
        let Record { ignored, notes, mapped_roles, dismissed, .. } = &*self.record();
        Accounts {
            ignored: ignored.clone(),
            notes: notes.clone(),
            mapped_roles: mapped_roles.clone(),
            dismissed: dismissed.clone(),
        }
    }

    pub(crate) fn add_accounts(&self, accounts: Accounts) {
        accounts.ignored.iter().for_each(|name| self.note_ignored(name));
        accounts.notes.iter().for_each(|note| self.note(note));
        let mut record = self.record();
        record.mapped_roles.extend(accounts.mapped_roles);
        record.dismissed.extend(accounts.dismissed);
    }

    /// The columns, arrays and costs that were passed over since the last call.
    pub fn take_ignored(&self) -> Vec<String> {
        std::mem::take(&mut self.record().ignored)
    }

    /// Once every input is read, refuses a mapping or a dismissal that named nothing.
    pub fn require_all_used(&self) -> Result<(), Faults> {
        let record = self.record();
        let offered = || record.offered.iter().map(String::as_str);
        let mut faults = Faults::default();
        for (role, header) in
            self.columns.iter().chain(&record.added_columns).filter(|(role, _)| !record.mapped_roles.contains(role))
        {
            faults.push(if record.known_roles.contains(role) {
                Place::option("column").fault(format!("there is no column {header:?}"), choose_from(header, offered()))
            } else {
                Place::option("column")
                    .fault(format!("{role:?} is not a role in any table that was read"), "correct it, or leave it out")
            });
        }
        for name in self.ignore.iter().chain(&record.added_ignore).filter(|name| !record.dismissed.contains(*name)) {
            faults.push(
                Place::option("ignore")
                    .fault(format!("there is no column, array or cost {name:?}"), choose_from(name, offered())),
            );
        }
        faults.or(())
    }
}

/// The sentence that lists what was `ignored`, if anything was.
pub fn ignored_note(ignored: &[String]) -> Option<String> {
    (!ignored.is_empty()).then(|| format!("Ignored in the input: {}.", listing(ignored)))
}
