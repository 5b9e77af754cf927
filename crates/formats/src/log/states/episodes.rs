//! Says which episode each row is of, within a file and across files.

use surestep_model::{Fault, Names};

use super::names::MISSING;
use crate::{EpisodeIds, Table, natural_order};

const SHARED_OR_NOT: &str =
    "pass `--episode-ids shared` if episodes go on in later files, or `--episode-ids per-file` if they never do";

/// The latest episode of a name.
#[derive(Clone, Copy)]
struct Latest {
    index: u32,
    file: u32,
    least_step: Option<u64>,
    is_over: bool,
}

/// What an episode is sorted by, where the rows do not show its place.
#[derive(Clone, Copy)]
struct Label {
    /// The file in which its numbering began.
    numbered_from: u32,
    name: u32,
}

pub struct Episodes {
    ids: Option<EpisodeIds>,
    names: Names,
    /// By name. Unnamed episodes share one entry.
    latest: Vec<Latest>,
    labels: Vec<Label>,
    numbered_from: u32,
}

impl Episodes {
    pub fn new(ids: Option<EpisodeIds>) -> Self {
        Self { ids, names: Names::default(), latest: Vec::new(), labels: Vec::new(), numbered_from: 0 }
    }

    pub fn count(&self) -> usize {
        self.labels.len()
    }

    fn begin(&mut self, name: usize, file: usize, step: Option<u64>) {
        let latest = Latest { index: self.labels.len() as u32, file: file as u32, least_step: step, is_over: false };
        self.labels.push(Label { numbered_from: self.numbered_from, name: name as u32 });
        match self.latest.get_mut(name) {
            Some(known) => *known = latest,
            None => self.latest.push(latest),
        }
    }

    #[inline]
    fn go_on(&mut self, name: usize, file: usize, step: Option<u64>, is_last: bool) -> u32 {
        let latest = &mut self.latest[name];
        latest.file = file as u32;
        latest.least_step = latest.least_step.min(step);
        latest.is_over |= is_last;
        latest.index
    }

    /// The episode of the current row, which `column` names.
    #[inline]
    pub fn named(
        &mut self,
        table: &Table,
        column: usize,
        file: usize,
        step: Option<u64>,
        is_last: bool,
    ) -> Result<u32, Fault> {
        let name = self.names.insert(&table.name(column)?);
        match self.latest.get(name) {
            None if MISSING.contains(&self.names.get(name)) => {
                return Err(table.bad_cell(column, "stands for a missing value", "fill it in"));
            }
            None => self.begin(name, file, step),
            Some(known) if known.file as usize != file && self.is_another(known, name, step, table)? => {
                self.numbered_from = file as u32;
                self.begin(name, file, step);
            }
            Some(_) => {}
        }
        Ok(self.go_on(name, file, step, is_last))
    }

    /// Whether a `name` of an earlier file stands for another episode in this one.
    fn is_another(&self, known: &Latest, name: usize, step: Option<u64>, table: &Table) -> Result<bool, Fault> {
        let name = self.names.get(name);
        let starts_anew = match (self.ids, step) {
            (Some(ids), _) => return Ok(ids == EpisodeIds::PerFile),
            (None, Some(step)) => step <= 1 && Some(step) == known.least_step,
            (None, None) if known.is_over => true,
            (None, None) => {
                let cause = format!(
                    "episode {name:?} was left unfinished in an earlier file, and this may be the same episode or another"
                );
                return Err(table.here().fault(cause, SHARED_OR_NOT));
            }
        };
        // Each worker numbers its episodes afresh, but a name that comes back is a sign of overlapping logs.
        if starts_anew && name.parse::<u64>().is_err() {
            return Err(table.here().fault(
                format!("episode {name:?} is also in an earlier file"),
                "log each episode once, in logs that do not overlap; only if these are different episodes under one \
                 name, pass `--episode-ids per-file`",
            ));
        }
        Ok(starts_anew)
    }

    /// The episode of the current row, in a log that is divided after each last row and before each first step.
    #[inline]
    pub fn unnamed(&mut self, table: &Table, file: usize, step: Option<u64>, is_last: bool) -> Result<u32, Fault> {
        let starts_anew = match (self.latest.first(), step, self.ids) {
            (None, ..) => true,
            (Some(known), ..) if known.is_over => true,
            (Some(known), Some(step), _) => step == 0 || Some(step) <= known.least_step,
            (Some(known), None, _) if known.file as usize == file => false,
            (Some(_), None, Some(ids)) => ids == EpisodeIds::PerFile,
            (Some(_), None, None) => {
                let cause = "the file before stops within an episode, and this may be the rest of it or another";
                return Err(table.here().fault(cause, SHARED_OR_NOT));
            }
        };
        if starts_anew {
            self.begin(0, file, step);
        }
        Ok(self.go_on(0, file, step, is_last))
    }

    /// The place of each episode in the order of the names, which does not depend on what happened in it.
    pub fn ranks(&self) -> Vec<u32> {
        let mut order: Vec<usize> = (0..self.count()).collect();
        if self.names.count() > 0 {
            let name = |label: Label| self.names.get(label.name as usize);
            order.sort_by(|&one, &other| {
                let (one, other) = (self.labels[one], self.labels[other]);
                one.numbered_from.cmp(&other.numbered_from).then_with(|| natural_order(name(one), name(other)))
            });
        }
        let mut ranks = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(&episode, rank)| ranks[episode] = rank);
        ranks
    }
}
