//! Which column of a log plays which role.

use std::borrow::Cow;

use surestep_model::{Fault, Faults};

use super::LogOptions;
use super::order::Clock;
use super::policies::{self, Policies};
use super::policy_columns::{self, PolicyColumns};
use crate::endings::Endings;
use crate::lookalike;
use crate::roles::{Roles, typed};
use crate::table::{ColumnKind, Use};
use crate::{Table, is_cost};

const ROLES: [&str; 12] = [
    "episode",
    "step",
    "time",
    "cost",
    "reward",
    "terminated",
    "continues",
    "truncated",
    "behavior_probability",
    "target_probability",
    "behavior_log_probability",
    "target_log_probability",
];
/// With `--on-policy`, saved probabilities may differ by this share, as single precision makes them.
pub const SAME_PROBABILITY: f64 = 1e-4;
/// So many unused columns help to tell one log from another.
const MOST_COMPARED_COLUMNS: usize = 6;

/// Whether `name` is a role in a log from which these `amounts` are read.
pub fn is_role(name: &str, amounts: &[String]) -> bool {
    is_basic_role(name, amounts) || policy_columns::is_role(name, amounts)
}

fn is_basic_role(name: &str, amounts: &[String]) -> bool {
    ROLES.contains(&name) || is_cost(name) || amounts.iter().any(|amount| amount == name)
}

#[derive(Clone, Copy)]
pub struct Probability {
    pub column: usize,
    is_logarithm: bool,
}

#[derive(Clone, Copy)]
pub struct Probabilities {
    pub behavior: Probability,
    pub target: Probability,
}

/// Both policies over every action, and any columns that repeat their probabilities of the action taken.
struct FullPolicies {
    columns: PolicyColumns,
    behavior: Option<Probability>,
    target: Option<Probability>,
}

pub struct Layout {
    pub episode: Option<usize>,
    pub step: Option<usize>,
    pub endings: Option<Endings>,
    pub truncated: Option<usize>,
    pub time: Option<Clock>,
    pub segment: Option<usize>,
    /// The column of each amount.
    pub amounts: Vec<usize>,
    pub probabilities: Option<Probabilities>,
    policies: Option<FullPolicies>,
    /// The columns by which this log is told from a copy.
    pub content: Vec<usize>,
}

fn amounts(roles: &mut Roles<'_>, options: &LogOptions) -> Result<Vec<usize>, Fault> {
    let columns = options.amounts.iter().map(|name| roles.require(name, Use::Value)).collect::<Result<_, _>>()?;
    roles.doubt_slips(&options.amounts);
    Ok(columns)
}

fn probability(roles: &mut Roles<'_>, policy: &str) -> Result<Option<Probability>, Fault> {
    let mut forms = [(format!("{policy}_probability"), false), (format!("{policy}_log_probability"), true)];
    forms.sort_by_key(|(role, _)| !roles.is_mapped(role));
    for (role, is_logarithm) in forms {
        if let Some(column) = roles.find(&role, Use::Value)? {
            return Ok(Some(Probability { column, is_logarithm }));
        }
    }
    Ok(None)
}

const HOW_TO_MAP_PROBABILITIES: &str = "name the logger's probability of each action with \
     `--column behavior_probability=HEADER`, and the candidate's with `--column target_probability=HEADER`; for logarithms, the roles \
     end in _log_probability";

/// The policies over every action, if they are asked for or nothing else gives the ratio.
fn full_policies(roles: &mut Roles<'_>, options: &LogOptions) -> Result<Option<FullPolicies>, Fault> {
    let (behavior, target) = (probability(roles, "behavior")?, probability(roles, "target")?);
    let columns = match &options.policies {
        Some(predicted) => Some(PolicyColumns::with_predictions(roles, predicted)?),
        None if behavior.is_some() && target.is_some() => None,
        None => PolicyColumns::find(roles)?,
    };
    Ok(columns.map(|columns| FullPolicies { columns, behavior, target }))
}

fn probabilities(roles: &mut Roles<'_>, table: &Table, on_policy: bool) -> Result<Option<Probabilities>, Fault> {
    let (missing, found) = match (probability(roles, "behavior")?, probability(roles, "target")?) {
        (Some(behavior), Some(target)) => return Ok(Some(Probabilities { behavior, target })),
        (None, target) => ("behavior_probability", target),
        (behavior, None) => ("target_probability", behavior),
    };
    if on_policy {
        // Probabilities are a sign that another policy made the log, and only both together can show that none did.
        found.into_iter().for_each(|alone| roles.release(alone.column));
        for likeness in [&lookalike::PROBABILITY, &lookalike::RATIO] {
            roles.doubt(likeness, |_| {
                format!(
                    "unless the candidate itself made this log, leave out --on-policy and {HOW_TO_MAP_PROBABILITIES}"
                )
            });
        }
        return Ok(None);
    }
    // Any other column might be a probability under a name of its own.
    let help =
        if found.is_none() && roles.free().all(|(column, name)| roles.is_index(column) || is_basic_role(name, &[])) {
            "log the logger's and the candidate's probability of each action; only if the candidate itself chose every \
         action in this log, pass --on-policy"
        } else {
            HOW_TO_MAP_PROBABILITIES
        };
    let has_states = found.is_none() && super::states::has_states_and_actions(table);
    let help = if has_states { &format!("{}; otherwise {}", super::states::HOW_TO_JUDGE_STATES, help) } else { help };
    let help = table.how_to_add_target.filter(|_| missing == "target_probability").unwrap_or(help);
    Err(roles.missing(missing, help))
}

impl Layout {
    /// Finds each role in `table`, and accounts for its other columns. Those from its `own_width` on are of folders.
    pub fn new(
        roles: &mut Roles<'_>,
        table: &mut Table,
        own_width: Option<usize>,
        options: &LogOptions,
    ) -> Result<Self, Faults> {
        let own_width = own_width.unwrap_or(table.headers().len());
        roles.require_mappings(&[&ROLES[..], &policy_columns::ROLES].concat())?;
        let episode = roles.find("episode", Use::Name)?;
        let step = roles.find("step", Use::Value)?;
        let endings = Endings::find(roles)?;
        let amounts = amounts(roles, options)?;
        let needs_truncation = episode.is_none() || endings.is_some_and(|endings| endings.is_mapped);
        let truncated = if needs_truncation { roles.find("truncated", Use::Value)? } else { None };
        let policies = full_policies(roles, options)?;
        let probabilities = if policies.is_some() { None } else { probabilities(roles, table, options.on_policy)? };
        let time = Clock::find(roles, &options.amounts)?;
        let time = time.map(|clock| clock.with_calendar(roles, table, own_width)).transpose()?;
        let segment = options.segment.as_deref().map(|header| roles.require_header(header)).transpose()?;
        let mut layout = Self {
            episode,
            step,
            endings,
            truncated,
            time,
            segment,
            amounts,
            probabilities,
            policies,
            content: Vec::new(),
        };

        if episode.is_none() {
            roles.doubt_role(&lookalike::EPISODE, "episode");
            if layout.marks_episodes() {
                let help = "add an episode column, or sort the log so that each simulator's rows are together";
                roles.doubt(&lookalike::SIMULATOR, |_| help.to_owned());
            } else {
                roles.doubt(&lookalike::EPISODE_START, |_| "if it does, add an episode column".to_owned());
                roles.doubt(&lookalike::STEP_TYPE, |_| "if it does, add an episode column".to_owned());
            }
        }
        if step.is_none() {
            roles.doubt(&lookalike::STEP, |name| {
                format!("if it counts the steps of each episode, pass `--column step={}`", typed(name))
            });
        }
        if needs_truncation && truncated.is_none() {
            roles.doubt_role(&lookalike::TRUNCATION, "truncated");
        }
        roles.doubt(&lookalike::WEIGHT, |_| {
            "rows cannot be weighted, so log each episode once, with the two probabilities of each action".to_owned()
        });

        if options.several_logs {
            layout.content = layout.content_columns(roles, table, own_width);
        }
        let also_read: Vec<usize> = layout.content.iter().copied().chain(time.map(|clock| clock.column)).collect();
        roles.settle(table, &also_read)?;
        if episode.is_none() && !layout.marks_episodes() && options.horizon != Some(1) && options.discount != 0.0 {
            let help = "name it with `--column episode=HEADER`, or add a terminated column that is true on each \
                        episode's last row";
            return Err(roles.missing("episode", help).into());
        }
        Ok(layout)
    }

    /// The columns in use that do not just number the rows, the time, and the first few others by name.
    fn content_columns(&self, roles: &Roles<'_>, table: &Table, own_width: usize) -> Vec<usize> {
        let time = self.time.map(|clock| clock.column).filter(|&column| !roles.is_index(column));
        // Text does not say which columns hold lists, so these take their places in every format.
        let is_other = |&(column, _): &(usize, &str)| {
            matches!(table.kinds()[column], ColumnKind::Data | ColumnKind::Lists)
                && Some(column) != time
                && column < own_width
        };
        let mut others: Vec<(usize, &str)> = roles.free().filter(is_other).collect();
        others.sort_by_key(|(_, name)| *name);
        let probabilities = self.probabilities.iter().flat_map(|both| [both.behavior.column, both.target.column]);
        let full = self.policies.iter().map(|full| &full.columns);
        let probabilities = probabilities
            .chain(full.flat_map(|full| [full.action, full.blocks[0].columns[0], full.blocks[1].columns[0]]));
        let others = others.iter().map(|(column, _)| *column).take(MOST_COMPARED_COLUMNS);
        let others = others.filter(|&column| table.kinds()[column] == ColumnKind::Data);
        self.amounts.iter().copied().chain(probabilities).chain(time).chain(self.segment).chain(others).collect()
    }

    /// The columns that hold the policies as lists.
    pub fn lists(&self) -> impl Iterator<Item = usize> {
        let full = self.policies.iter().map(|full| &full.columns).filter(|columns| columns.are_lists());
        full.flat_map(|columns| columns.blocks.iter().map(|block| block.columns[0]))
    }

    /// The current row's segment. Truth values are 1 and 0, as typed formats give them.
    #[inline(always)]
    pub fn segment_name<'t>(&self, table: &'t Table) -> Result<Cow<'t, str>, Fault> {
        let Some(column) = self.segment else { return Ok("".into()) };
        Ok(match table.name(column)? {
            name if name.eq_ignore_ascii_case("true") => "1".into(),
            name if name.eq_ignore_ascii_case("false") => "0".into(),
            name => name,
        })
    }

    /// The columns that say where in which episode a row stands.
    pub fn numbering(&self) -> impl Iterator<Item = usize> {
        [self.episode, self.step, self.endings.map(|endings| endings.column), self.truncated].into_iter().flatten()
    }

    /// Whether the rows show where episodes begin or end, without naming them.
    #[inline]
    pub fn marks_episodes(&self) -> bool {
        self.step.is_some() || self.endings.is_some() || self.truncated.is_some()
    }

    /// The column of the episodes' names, if the later rows of an episode can be taken as a stretch.
    pub fn episode_of_stretches(&self) -> Option<usize> {
        self.episode.filter(|_| self.time.is_none() && self.segment.is_none() && self.policies.is_none())
    }

    /// Whether only the times can show that an episode's rows are in order.
    pub fn orders_steps_by_time(&self) -> bool {
        self.step.is_none() && self.time.is_some_and(|clock| clock.has_role)
    }

    /// Whether the answer depends on the order of an episode's rows.
    pub fn needs_rows_in_order(&self, options: &LogOptions) -> bool {
        self.step.is_none() && (options.discount < 1.0 || !options.on_policy || self.episode.is_none())
    }

    /// Whether the current row is terminated, and whether it is truncated.
    #[inline(always)]
    pub fn ending(&self, table: &Table) -> Result<(bool, bool), Fault> {
        Endings::read_with_truncation(self.endings, self.truncated, table)
    }

    /// The current row's step number, if the log has them.
    #[inline(always)]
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

    /// The current row's ratio, and its policies if they are asked for. Their numbers go into `values`.
    #[inline(always)]
    pub fn weigh<'v>(
        &self,
        table: &mut Table,
        values: &'v mut Vec<f64>,
        options: &LogOptions,
    ) -> Result<(f64, Option<Policies<'v>>), Fault> {
        let Some(full) = &self.policies else { return Ok((self.ratio(table, options.on_policy)?, None)) };
        let policies = full.columns.read(table, values, options.on_policy)?;
        for (single, all) in [(full.behavior, policies.behavior), (full.target, policies.target)] {
            single.map_or(Ok(()), |single| single.require(table, all[policies.taken]))?;
        }
        Ok((policies.ratio(), options.policies.is_some().then_some(policies)))
    }

    /// The current row's target probability over its behaviour probability.
    #[inline(always)]
    fn ratio(&self, table: &mut Table, on_policy: bool) -> Result<f64, Fault> {
        let Some(both @ Probabilities { behavior, target }) = self.probabilities else { return Ok(1.0) };
        let (below, above) = (behavior.read(table)?, target.read(table)?);
        if !both.is_possible(below) {
            return Err(table.bad_cell(
                behavior.column,
                "says that the logger could not take the action that it took",
                "log the true probability, with enough digits",
            ));
        }
        let ratio = both.ratio(below, above);
        if on_policy && (ratio - 1.0).abs() > SAME_PROBABILITY {
            return Err(table
                .here()
                .fault("the two probabilities differ, so this log is not on-policy", "leave out --on-policy"));
        }
        Ok(if on_policy { 1.0 } else { ratio })
    }
}

impl Probabilities {
    /// Whether the logger can take an action to which it gives this `value`.
    #[inline(always)]
    pub fn is_possible(self, value: f64) -> bool {
        value != if self.behavior.is_logarithm { f64::NEG_INFINITY } else { 0.0 }
    }

    /// The ratio, given the behaviour's cell `below` and the target's `above`.
    #[inline(always)]
    pub fn ratio(self, below: f64, above: f64) -> f64 {
        if self.behavior.is_logarithm || self.target.is_logarithm {
            (self.target.logarithm(above) - self.behavior.logarithm(below)).exp()
        } else {
            above / below
        }
    }
}

impl Probability {
    /// Whether a cell with this `value` needs no second look.
    #[inline(always)]
    pub fn is_sound(self, value: f64) -> bool {
        value.is_finite() && (value >= 0.0 || self.is_logarithm)
    }

    // Once inlined, the compiler takes the logarithm in every row, in case it is needed.
    #[inline(never)]
    fn logarithm(self, value: f64) -> f64 {
        if self.is_logarithm { value } else { value.ln() }
    }

    /// Requires that the current row has the probability that its policy over every action has `given`.
    fn require(self, table: &mut Table, given: f64) -> Result<(), Fault> {
        let value = self.read(table)?;
        if policies::agree(if self.is_logarithm { value.exp() } else { value }, given) {
            return Ok(());
        }
        Err(table.bad_cell(
            self.column,
            &format!("disagrees with the policy over every action, which gives this action {}", given as f32),
            "check that the action and the probabilities are of one step, and that lists count the actions from 0",
        ))
    }

    #[inline(always)]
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
