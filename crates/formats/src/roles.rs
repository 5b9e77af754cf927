//! Accounts for every column of a table, or array of an archive: it plays a role, is listed as ignored, or is refused.
//!
//! A reader asks for its roles, says which others would change its answer, and then calls [`Roles::settle`].

use surestep_model::{Fault, FaultKind, Faults, Place, listing};

use crate::lookalike::{Content, Likeness, is_one_slip_apart};
use crate::reading::named_by;
use crate::table::{ColumnKind, Use};
use crate::{Reading, Table, choose_from, normalize_header};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Claim {
    Free,
    Dismissed,
    /// The user gave it a role, which the reader has not asked for yet.
    Mapped,
    Used(Use),
}

/// A kind of name that must not be passed over.
struct Doubt<'a> {
    meaning: String,
    content: Content,
    matches: Box<dyn Fn(&str) -> bool + 'a>,
    help: Box<dyn Fn(&str) -> String + 'a>,
}

/// The columns of one input, and what has become of each.
pub struct Roles<'a> {
    reading: &'a Reading,
    place: Place,
    /// "column" or "array".
    noun: &'static str,
    is_role: Box<dyn Fn(&str) -> bool + 'a>,
    written: Vec<String>,
    plain: Vec<String>,
    kinds: Vec<ColumnKind>,
    claims: Vec<Claim>,
    /// The user's mappings that apply here, as roles and columns.
    mapped: Vec<(&'a str, usize)>,
    doubts: Vec<Doubt<'a>>,
}

/// A name as it is typed after an option.
pub fn typed(name: &str) -> String {
    let is_plain = name.chars().all(|letter| letter.is_alphanumeric() || "_.-".contains(letter));
    if is_plain { name.to_owned() } else { format!("'{}'", name.replace('\'', "'\\''")) }
}

impl<'a> Roles<'a> {
    /// The columns of `table`, whose reader knows the roles for which `is_role` holds.
    pub fn of_table(reading: &'a Reading, table: &Table, is_role: impl Fn(&str) -> bool + 'a) -> Result<Self, Fault> {
        let columns = table.written_headers().iter().cloned().zip(table.kinds().iter().copied());
        let roles = Self::new(reading, table.header_place(), "column", columns.collect(), Box::new(is_role))?;
        // A library's own name for a role has become that role.
        Ok(Self { plain: table.headers().to_vec(), ..roles })
    }

    /// The arrays of an archive.
    pub fn of_arrays(
        reading: &'a Reading,
        place: &Place,
        names: &[String],
        is_role: impl Fn(&str) -> bool + 'a,
    ) -> Result<Self, Fault> {
        let arrays = names.iter().map(|name| (name.clone(), ColumnKind::Data));
        Self::new(reading, place.clone(), "array", arrays.collect(), Box::new(is_role))
    }

    fn new(
        reading: &'a Reading,
        place: Place,
        noun: &'static str,
        columns: Vec<(String, ColumnKind)>,
        is_role: Box<dyn Fn(&str) -> bool + 'a>,
    ) -> Result<Self, Fault> {
        let (written, kinds): (Vec<String>, _) = columns.into_iter().unzip();
        let claim = |is_dismissed| if is_dismissed { Claim::Dismissed } else { Claim::Free };
        let mut roles = Self {
            claims: reading.dismissed_among(&written).into_iter().map(claim).collect(),
            plain: written.iter().map(|name| normalize_header(name)).collect(),
            mapped: Vec::new(),
            doubts: Vec::new(),
            reading,
            place,
            noun,
            is_role,
            written,
            kinds,
        };
        for (role, header) in &reading.columns {
            if (roles.is_role)(role) {
                roles.map(role, header)?;
            }
        }
        Ok(roles)
    }

    fn map(&mut self, role: &'a str, header: &str) -> Result<(), Fault> {
        let column = self.only(header, &named_by(header, &self.written))?;
        self.reading.note_mapping(role, column.is_some());
        let Some(column) = column else { return Ok(()) };
        let option = Place::option("column");
        if self.claims[column] == Claim::Dismissed {
            return Err(option.fault(format!("{header:?} is given a role, and is also ignored"), "choose one of these"));
        }
        if self.mapped.iter().any(|&(known, other)| known == role && other != column) {
            return Err(option.fault(format!("the role {role:?} is given twice"), "give each role one header"));
        }
        self.claims[column] = Claim::Mapped;
        self.mapped.push((role, column));
        Ok(())
    }

    /// For the one kind of input that a command reads: refuses a mapping that does not apply to it.
    pub fn require_mappings(&self, choices: &[&str]) -> Result<(), Fault> {
        match self.reading.columns.iter().find(|(role, _)| !self.is_mapped(role)) {
            Some((role, header)) if (self.is_role)(role) => {
                Err(self.missing(header, &choose_from(header, self.written.iter().map(String::as_str))))
            }
            Some((role, _)) => Err(Place::option("column").fault(
                format!("{role:?} is not a role"),
                format!("write `--column ROLE=HEADER`; {}", choose_from(role, choices.iter().copied())),
            )),
            None => Ok(()),
        }
    }

    fn fault(&self, column: &str, cause: String, help: impl std::fmt::Display) -> Fault {
        self.place.fault(cause, help).of_kind(FaultKind::Column).in_column(column)
    }

    /// The one column among the `candidates` for `role`, if there is any.
    fn only(&self, role: &str, candidates: &[usize]) -> Result<Option<usize>, Fault> {
        let [one, other, ..] = *candidates else { return Ok(candidates.first().copied()) };
        let [one, other] = [one, other].map(|column| &self.written[column]);
        Err(self.fault(
            role,
            format!("two {}s could be {role:?}: {one:?} and {other:?}", self.noun),
            if one == other { "remove or rename one" } else { "remove one, or name it with --ignore" },
        ))
    }

    /// Whether the user chose the column for `role`.
    pub fn is_mapped(&self, role: &str) -> bool {
        self.mapped.iter().any(|(known, _)| *known == role)
    }

    /// A column's name as it was written.
    pub fn name(&self, column: usize) -> &str {
        &self.written[column]
    }

    /// The columns that have no part yet, with their plain names.
    pub fn free(&self) -> impl Iterator<Item = (usize, &str)> + Clone {
        let is_free = |column: &usize| self.claims[*column] == Claim::Free;
        (0..self.plain.len()).filter(is_free).map(|column| (column, self.plain[column].as_str()))
    }

    /// Whether a column labels the rows of a frame.
    pub fn is_index(&self, column: usize) -> bool {
        self.kinds[column] == ColumnKind::Index
    }

    /// Whether the user has dismissed a column with this plain `name`.
    pub fn is_dismissed(&self, name: &str) -> bool {
        self.plain.iter().zip(&self.claims).any(|(plain, claim)| plain == name && *claim == Claim::Dismissed)
    }

    /// Takes a column's part away again.
    pub fn release(&mut self, column: usize) {
        self.claims[column] = Claim::Free;
    }

    /// The roles of a `family`, such as the costs, that some column plays.
    pub fn offered(&self, family: impl Fn(&str) -> bool) -> Vec<String> {
        let by_name = (0..self.plain.len()).filter(|&column| self.claims[column] == Claim::Free);
        let all = self.mapped.iter().map(|(role, _)| *role).chain(by_name.map(|column| self.plain[column].as_str()));
        let distinct: surestep_model::Names = all.filter(|role| family(role)).collect();
        distinct.iter().map(str::to_owned).collect()
    }

    /// Gives `column` a part.
    pub fn take(&mut self, column: usize, usage: Use) -> Result<usize, Fault> {
        if self.kinds[column] == ColumnKind::Lists && usage != Use::List {
            let cause = format!("the column {:?} holds lists", self.written[column]);
            return Err(self.fault(&self.written[column], cause, "give each entry a row or a column of its own"));
        }
        if self.kinds[column] == ColumnKind::Shifted {
            let (cause, help) = crate::table::library::shifted_info(&self.written[column]);
            return Err(self.fault(&self.written[column], cause, help));
        }
        self.claims[column] = Claim::Used(usage);
        Ok(column)
    }

    /// The column that plays the first of `names`, which may go by any of them.
    pub fn find_any(&mut self, names: &[&str], usage: Use) -> Result<Option<usize>, Fault> {
        let is_candidate = |column: &usize| {
            let is_open = match self.claims[*column] {
                Claim::Free => true,
                Claim::Used(_) => self.mapped.iter().all(|(_, mapped)| mapped != column),
                Claim::Dismissed | Claim::Mapped => false,
            };
            is_open && names.contains(&self.plain[*column].as_str())
        };
        let column = match self.mapped.iter().find(|(role, _)| *role == names[0]) {
            Some(&(_, column)) => Some(column),
            None => self.only(names[0], &(0..self.plain.len()).filter(is_candidate).collect::<Vec<_>>())?,
        };
        column.map(|column| self.take(column, usage)).transpose()
    }

    /// The column with this `header`, which may also play a role.
    pub fn require_header(&mut self, header: &str) -> Result<usize, Fault> {
        let column = self.only(header, &named_by(header, &self.written))?;
        let choices = || choose_from(header, self.written.iter().map(String::as_str));
        let column = column.ok_or_else(|| self.missing(header, &choices()))?;
        if matches!(self.claims[column], Claim::Used(_)) { Ok(column) } else { self.take(column, Use::Name) }
    }

    /// The column that plays `role`, if there is one.
    pub fn find(&mut self, role: &str, usage: Use) -> Result<Option<usize>, Fault> {
        self.find_any(&[role], usage)
    }

    /// The column that plays `role`.
    pub fn require(&mut self, role: &str, usage: Use) -> Result<usize, Fault> {
        self.find(role, usage)?.ok_or_else(|| self.missing_role(role))
    }

    /// The fault of a `role` that no column plays.
    pub fn missing_role(&self, role: &str) -> Fault {
        let sought = self.reading.columns.iter().find(|(known, _)| known == role).map_or(role, |(_, header)| header);
        self.missing(sought, &format!("add it, or name it with `--column {role}=HEADER`"))
    }

    /// The fault of a missing column.
    pub fn missing(&self, name: &str, help: &str) -> Fault {
        let found = listing(self.written.iter().filter(|name| !name.is_empty()));
        self.fault(name, format!("there is no {noun} {name:?}; the {noun}s are {found}", noun = self.noun), help)
    }

    /// Refuses any column left over that looks like `likeness`. `help` says what to do if it is one, given its name.
    pub fn doubt(&mut self, likeness: &'static Likeness, help: impl Fn(&str) -> String + 'a) {
        self.doubts.push(Doubt {
            meaning: likeness.meaning.to_owned(),
            content: likeness.content,
            matches: Box::new(|name| likeness.matches(name)),
            help: Box::new(help),
        });
    }

    /// The same, for a column that only needs mapping to `role`.
    pub fn doubt_role(&mut self, likeness: &'static Likeness, role: &'static str) {
        self.doubt(likeness, move |name| format!("if it does, pass `--column {role}={}`", typed(name)));
    }

    /// Doubts each column whose name is one slip from a cost among the `amounts` that a question is about.
    pub fn doubt_slips(&mut self, amounts: &[String]) {
        for limited in amounts.iter().filter(|name| *name != "reward") {
            let limited = limited.clone();
            let meaning = format!("part of {limited:?}, which has a limit");
            let is_slip = move |name: &str| is_one_slip_apart(&normalize_header(name), &limited);
            self.doubt_where(meaning, is_slip, "correct its header, or give it a limit of its own");
        }
    }

    /// Doubts each column of numbers whose name `matches`, as it may hold `meaning`.
    pub fn doubt_where(&mut self, meaning: String, matches: impl Fn(&str) -> bool + 'a, help: &'a str) {
        self.doubts.push(Doubt {
            meaning,
            content: Content::Number,
            matches: Box::new(matches),
            help: Box::new(move |_| help.to_owned()),
        });
    }

    /// The fault of a column that is left over, if it is in doubt and `may_hold` what the doubt is about.
    fn objection(&self, name: &str, may_hold: impl Fn(Content) -> bool) -> Option<Fault> {
        let doubt = self.doubts.iter().find(|doubt| (doubt.matches)(name) && may_hold(doubt.content))?;
        Some(self.fault(
            name,
            format!("the {} {name:?} is not used, and may hold {}", self.noun, doubt.meaning),
            format!("{}; only if it plays no part, pass `--ignore {}`", (doubt.help)(name), typed(name)),
        ))
    }

    fn account(&self, may_hold: impl Fn(usize, Content) -> bool) -> Result<(), Faults> {
        let mut faults = Faults::default();
        for (column, _) in self.free() {
            faults.extend(self.objection(&self.written[column], |content| may_hold(column, content)));
        }
        let unused = self.written.iter().zip(&self.claims).filter(|(_, claim)| !matches!(claim, Claim::Used(_)));
        unused.for_each(|(name, _)| self.reading.note_ignored(name));
        faults.or(())
    }

    /// Lists the arrays that are left over as ignored, and refuses those in doubt.
    pub fn settle_arrays(&self) -> Result<(), Faults> {
        self.account(|_, _| true)
    }

    /// Lists the columns that are left over as ignored, and refuses those in doubt. The first row clears a column
    /// that holds something else, such as dates under `end`. From here on, `table` reads only the columns in use.
    pub fn settle(&self, table: &mut Table, also_read: &[usize]) -> Result<(), Faults> {
        let usage = |claim: &Claim| if let Claim::Used(usage) = claim { Some(*usage) } else { None };
        let mut uses: Vec<Option<Use>> = self.claims.iter().map(usage).collect();
        let in_doubt: Vec<usize> = (self.free().map(|(column, _)| column))
            .filter(|&column| self.objection(&self.written[column], |_| true).is_some())
            .collect();
        for &column in in_doubt.iter().chain(also_read) {
            uses[column].get_or_insert(Use::Name);
        }
        table.focus(&uses);
        let has_row = !in_doubt.is_empty() && table.peek()?;
        self.account(|column, content| !has_row || table.may_hold(column, content))
    }

    /// After the last row, accounts for the keys that JSON Lines did not have in its first lines.
    pub fn settle_late_keys(&self, table: &Table) -> Result<(), Faults> {
        let (names, lines): (Vec<String>, Vec<u64>) = table.late_keys().into_iter().unzip();
        let mut faults = Faults::default();
        for ((name, line), is_dismissed) in names.iter().zip(lines).zip(self.reading.dismissed_among(&names)) {
            self.reading.note_ignored(name);
            let is_in_doubt = (self.is_role)(&normalize_header(name)) || self.objection(name, |_| true).is_some();
            if is_in_doubt && !is_dismissed {
                faults.push(
                    self.place
                        .at(line)
                        .fault(
                            format!("the key {name:?} is missing from the first lines"),
                            format!("give it on every line; only if it plays no part, pass `--ignore {}`", typed(name)),
                        )
                        .of_kind(FaultKind::Column)
                        .in_column(name),
                );
            }
        }
        faults.or(())
    }
}
