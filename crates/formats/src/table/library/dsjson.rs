//! Vowpal Wabbit's dsjson: one decision of a contextual bandit on each line.

use surestep_model::{Fault, Place};

use super::{ColumnKind, Sought, Source, Table};
use crate::table::{Run, Use};
use crate::table::{flag, list, plain_name};

const COST: &str = "_label_cost";
const NEGATED_COST: &str = "-_label_cost";
const MOST_ACTIONS: usize = 1 << 20;

/// A key that says that a line is not one fair draw.
struct Warning {
    key: &'static str,
    cause: &'static str,
    help: &'static str,
}

const WARNINGS: [Warning; 2] = [
    Warning {
        key: "_skipLearn",
        cause: "this decision is marked _skipLearn, so its cost may never have been observed",
        help: "remove such lines if the mark depends on neither the action nor the outcome; only if their costs are \
               real, pass `--ignore _skipLearn`",
    },
    Warning {
        key: "pdrop",
        cause: "this decision has a pdrop, so others were dropped from the log, and rows cannot be weighted",
        help: "log every decision; only if all had the same chance to be dropped, pass `--ignore pdrop`",
    },
];

/// Where a column's cells come from.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Key(usize),
    /// `p`, put in the order of the actions' numbers.
    Probabilities,
    /// The negated cost.
    Reward,
}

struct Decisions {
    lines: Box<dyn Source>,
    origins: Vec<Origin>,
    warnings: Vec<(usize, &'static Warning)>,
    cost: usize,
    /// The keys `a` and `p`, if the probabilities are wanted.
    ranking: Option<(usize, usize)>,
    probabilities: String,
    reward: String,
}

pub fn is_dsjson(table: &Table) -> bool {
    table.source.is_json() && table.has(COST) && table.has("_label_probability")
}

pub fn adapt(mut table: Table, sought: &Sought<'_>) -> Table {
    let mut warnings = Vec::new();
    for warning in WARNINGS.iter().filter(|warning| !sought.reading.dismisses(warning.key)) {
        warnings.extend(table.source.require_key(warning.key).map(|column| (column, warning)));
    }
    let ranking = table.column("a").zip(table.column("p"));
    let mut columns: Vec<(String, Origin)> = Vec::new();
    for (column, header) in table.written_headers.iter().enumerate() {
        if ranking.is_some_and(|(_, probabilities)| column == probabilities) {
            columns.push((header.clone(), Origin::Probabilities));
        } else if warnings.iter().all(|(checked, _)| *checked != column) {
            columns.push((header.clone(), Origin::Key(column)));
        }
    }
    if !table.headers.iter().any(|header| header == "reward") {
        columns.push((NEGATED_COST.to_owned(), Origin::Reward));
    }
    let cost = table.column(COST).unwrap_or_default();
    let (headers, origins): (Vec<String>, Vec<Origin>) = columns.into_iter().unzip();
    let mut table = table.wrapped(headers.into_iter().map(|header| (header, ColumnKind::Data)).collect(), |lines| {
        let (probabilities, reward) = Default::default();
        Box::new(Decisions { lines, origins, warnings, cost, ranking, probabilities, reward })
    });
    table.alias(COST, "cost", sought);
    table.alias(NEGATED_COST, "reward", sought);
    table.alias("_label_probability", "behavior_probability", sought);
    table.alias("_labelIndex", "action", sought);
    if ranking.is_some() {
        table.alias("p", "behavior_probabilities", sought);
    }
    let mut roles =
        table.written_headers.iter().zip(&table.headers).map(|(header, plain)| sought.role_of(header, plain));
    if roles.any(|role| role == "target_probabilities") {
        sought
            .reading
            .note("Lists that were added to dsjson count in the order of _multi, and not in that of a and p.");
    }
    table.how_to_add_target = Some(
        "dsjson has only the logger's probabilities, so give each line the key target_probabilities with the \
         candidate's, in the order of _multi and not in that of a",
    );
    table
}

/// The list of the `probabilities` of the `ranked` actions, by the actions' numbers, which count from 1.
fn by_number(ranked: &str, probabilities: &str) -> Option<String> {
    let (ranked, probabilities): (Vec<&str>, Vec<&str>) =
        (list::entries(ranked)?.collect(), list::entries(probabilities)?.collect());
    let mut ordered: Vec<Option<&str>> = Vec::new();
    for (number, probability) in ranked.iter().zip(&probabilities) {
        let number = plain_name(number).parse().ok().filter(|number| (1..=MOST_ACTIONS).contains(number))?;
        ordered.resize(ordered.len().max(number), None);
        if ordered[number - 1].replace(probability).is_some() {
            return None;
        }
    }
    let ordered: Vec<&str> = ordered.into_iter().map(|probability| probability.unwrap_or("0")).collect();
    (ranked.len() == probabilities.len()).then(|| format!("[{}]", ordered.join(",")))
}

impl Source for Decisions {
    fn advance(&mut self, place: &Place, run: &mut Run) -> Result<Option<u64>, Fault> {
        let Some(line) = self.lines.advance(place, run)? else { return Ok(None) };
        for &(column, warning) in &self.warnings {
            let text = self.lines.text(0, column);
            if !text.is_empty() && flag(text) != Some(false) {
                return Err(place.at(line).fault(warning.cause, warning.help).in_column(warning.key));
            }
        }
        if let Some((ranked, probabilities)) = self.ranking {
            self.probabilities =
                by_number(self.lines.text(0, ranked), self.lines.text(0, probabilities)).ok_or_else(|| {
                    let help =
                        "list each action once in a, by its number from 1, and its probability at the same place in p";
                    place.at(line).fault("the keys a and p do not give a probability for each action", help)
                })?;
        }
        let cost = self.lines.text(0, self.cost);
        self.reward = match cost.strip_prefix('-') {
            None if !cost.is_empty() => format!("-{cost}"),
            negated => negated.unwrap_or_default().to_owned(),
        };
        Ok(Some(line))
    }

    fn text(&self, _: usize, column: usize) -> &str {
        match self.origins[column] {
            Origin::Key(key) => self.lines.text(0, key),
            Origin::Probabilities => &self.probabilities,
            Origin::Reward => &self.reward,
        }
    }

    fn focus(&mut self, uses: &[Option<Use>]) {
        let is_wanted =
            self.origins.iter().zip(uses).any(|(origin, usage)| usage.is_some() && *origin == Origin::Probabilities);
        self.ranking = self.ranking.filter(|_| is_wanted);
    }

    fn late_keys(&self) -> Vec<(String, u64)> {
        self.lines.late_keys()
    }
}
