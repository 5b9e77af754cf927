//! Which column of a log plays which role.

use surestep_gate::{Specification, Weights};
use surestep_model::{Fault, Place};

use super::LogOptions;
use crate::suggest::nearest;
use crate::table::is_cost;
use crate::{Table, choose_from, normalize_header};

pub const ROLES: [&str; 9] = [
    "episode",
    "step",
    "cost",
    "reward",
    "terminated",
    "behavior_probability",
    "target_probability",
    "behavior_log_probability",
    "target_log_probability",
];
/// With `--on-policy`, saved probabilities may differ by this share, as single precision makes them.
const SAME_PROBABILITY: f64 = 1e-4;

#[derive(Clone, Copy)]
struct Probability {
    column: usize,
    is_logarithm: bool,
}

pub struct Layout {
    pub episode: Option<usize>,
    step: Option<usize>,
    pub terminated: Option<usize>,
    /// The column of each requirement.
    pub amounts: Vec<usize>,
    /// The behaviour's and the target's.
    probabilities: Option<[Probability; 2]>,
}

impl Layout {
    pub fn new(table: &Table, specification: &Specification, options: &LogOptions) -> Result<Self, Fault> {
        if let Some((role, _)) =
            options.columns.iter().find(|(role, _)| !ROLES.contains(&role.as_str()) && !is_cost(role))
        {
            return Err(Place::of("--column").fault(
                format!("{role:?} is not a role"),
                format!("write --column ROLE=HEADER; {}", choose_from(role, ROLES)),
            ));
        }
        let mapped = |role: &str| {
            options.columns.iter().rfind(|(known, _)| known == role).map(|(_, header)| normalize_header(header))
        };
        let find = |role: &str| match mapped(role) {
            Some(header) => table.require(&header).map(Some),
            None if options.columns.iter().any(|(_, header)| normalize_header(header) == role) => Ok(None),
            None => table.find(role),
        };
        let missing = |role: &str, otherwise: &str| {
            let header =
                nearest(role, table.headers().iter().map(String::as_str).filter(|header| !ROLES.contains(header)))
                    .unwrap_or("HEADER");
            table.missing(role, &format!("name it with --column {role}={header}{otherwise}"))
        };
        let amounts = specification
            .requirements
            .iter()
            .map(|requirement| find(&requirement.name)?.ok_or_else(|| missing(&requirement.name, "")));
        let amounts = amounts.collect::<Result<_, _>>()?;
        let probability = |policy: &str| -> Result<Probability, Fault> {
            let (plain, logarithm) = (format!("{policy}_probability"), format!("{policy}_log_probability"));
            match (find(&plain)?, find(&logarithm)?) {
                (Some(column), _) if mapped(&logarithm).is_none() => Ok(Probability { column, is_logarithm: false }),
                (_, Some(column)) => Ok(Probability { column, is_logarithm: true }),
                _ => Err(missing(&plain, ", or pass --on-policy if the candidate itself made this log")),
            }
        };
        let probabilities = match (probability("behavior"), probability("target")) {
            (Ok(behavior), Ok(target)) => Some([behavior, target]),
            _ if specification.weights == Weights::OnPolicy => None,
            (Err(fault), _) | (_, Err(fault)) => return Err(fault),
        };
        let episode = find("episode")?;
        if episode.is_none() && !specification.is_one_step() {
            return Err(missing("episode", ", or pass --horizon 1 if each row is an episode"));
        }
        Ok(Self { episode, step: find("step")?, terminated: find("terminated")?, amounts, probabilities })
    }

    /// The current row's step number, if the log has them.
    #[inline]
    pub fn step_number(&self, table: &mut Table) -> Result<Option<u64>, Fault> {
        let Some(column) = self.step else { return Ok(None) };
        let number: f64 = table.number(column)?;
        if number as u64 as f64 != number {
            return Err(table.bad_cell(
                column,
                "is not a whole number of 0 or more",
                "count each episode's steps from 0 or from 1",
            ));
        }
        Ok(Some(number as u64))
    }

    /// The current row's target probability over its behaviour probability.
    #[inline]
    pub fn ratio(&self, table: &mut Table, on_policy: bool) -> Result<f64, Fault> {
        let Some([behavior, target]) = self.probabilities else { return Ok(1.0) };
        let (below, above) = (behavior.read(table)?, target.read(table)?);
        if below == if behavior.is_logarithm { f64::NEG_INFINITY } else { 0.0 } {
            return Err(table.bad_cell(
                behavior.column,
                "says that the logger could not take the action that it took",
                "log the true probability, with enough digits",
            ));
        }
        let logarithm = |value: f64, of: Probability| if of.is_logarithm { value } else { value.ln() };
        let ratio = if behavior.is_logarithm || target.is_logarithm {
            (logarithm(above, target) - logarithm(below, behavior)).exp()
        } else {
            above / below
        };
        if on_policy && (ratio - 1.0).abs() > SAME_PROBABILITY {
            return Err(table
                .here()
                .fault("the two probabilities differ, so this log is not on-policy", "leave out --on-policy"));
        }
        Ok(if on_policy { 1.0 } else { ratio })
    }
}

impl Probability {
    #[inline]
    fn read(self, table: &mut Table) -> Result<f64, Fault> {
        match table.number::<f64>(self.column) {
            Ok(value) if value < 0.0 && !self.is_logarithm => Err(table.bad_cell(
                self.column,
                "is negative",
                "if the column holds logarithms, its role ends in _log_probability",
            )),
            Err(_) if self.is_logarithm && table.text(self.column).parse() == Ok(f64::NEG_INFINITY) => {
                Ok(f64::NEG_INFINITY)
            }
            other => other,
        }
    }
}
