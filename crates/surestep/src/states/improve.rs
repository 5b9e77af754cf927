//! `improve`: learns a policy from the first part of a log, and certifies it on the rest.

use std::path::{Path, PathBuf};

use surestep_formats::{EpisodeIds, Input, LoggedStates, Reading, natural_order, write_state_policy};
use surestep_gate::{Bounds, Specification, Verdict};
use surestep_model::{Fault, Faults, Place, Watch};
use surestep_numeric::Rational;
use surestep_stacks::{FEWEST_ROWS, MOST_STATES, StateLog, StatePolicy};

use super::{Findings, contradicted, read};
use crate::GateOptions;
use crate::options::{ByCost, Options, Range, TableOptions, options, require};

options! {
    /// The options of [`Improve`](crate::commands::Improve).
    pub struct ImproveOptions {
        /// The limit on a cost's expected discounted sum; repeat for several costs
        pub limit: Vec<ByCost> = shown_as("[NAME=]X");
        /// The greatest cost that one step can have
        pub max_cost: Vec<ByCost> = shown_as("[NAME=]X");
        /// The least cost that one step can have (default: 0)
        pub min_cost: Vec<ByCost> = shown_as("[NAME=]X");
        /// The greatest reward that one step can have
        pub max_reward: Option<Rational>;
        /// The least reward that one step can have
        pub min_reward: Rational = by_default("0");
        /// Release only with a guaranteed return of at least X
        pub min_return: Option<Rational>;
        /// The most steps that count in an episode
        pub horizon: Option<u64> = shown_as("H").within(Range::AtLeast(1));
        /// The discount; without --horizon it must be below 1
        pub discount: Rational = shown_as("G").by_default("1").within(Range::Share);
        /// A release is wrong at most 1 − confidence of the time
        pub confidence: Rational = by_default("0.95").within(Range::OpenShare);
        /// How many questions are put to this log in all; they share the risk
        pub candidates: u32 = shown_as("K").by_default("1").within(Range::AtLeast(1));
        /// The most that an episode's costs can add up to at any step, without discounting
        pub max_total_cost: Vec<ByCost> = shown_as("[NAME=]X");
        /// The most that an episode's rewards can add up to at any step, without discounting
        pub max_total_reward: Option<Rational>;
        /// The task has exactly N states in which one acts
        pub states: Option<usize> = shown_as("N").within(Range::Between(1, MOST_STATES));
        /// The first state, or a table of state and probability (default: as in the log)
        pub start: Option<Input> = shown_as("STATE_OR_FILE");
        /// Whether an episode's name means the same episode in every file
        pub episode_ids: Option<EpisodeIds> = shown_as("SCOPE").under("Reading");
        /// Declare that the logs hold different episodes, even where their rows agree
        pub distinct_logs: bool = under("Reading");
        /// Which columns to read
        pub tables: TableOptions;
    }
    heading "Question", rules check_together
}

impl ImproveOptions {
    fn check_together(&self) -> Result<(), Fault> {
        require(
            self.max_reward.as_ref().is_some_and(|most| *most > self.min_reward),
            "max_reward",
            "no return can be guaranteed without a greatest reward, above the least",
            "give --max-reward, the most that one step can earn",
        )?;
        require(
            self.horizon.is_some() || self.discount < Rational::ONE,
            "horizon",
            "there is neither a horizon nor a discount below 1",
            "give --horizon, the most steps that count in an episode, or --discount",
        )
    }

    /// The same question for a gate, with a floor that stands in where there is none.
    fn of_a_gate(&self) -> GateOptions {
        GateOptions {
            limit: self.limit.clone(),
            max_cost: self.max_cost.clone(),
            min_cost: self.min_cost.clone(),
            max_reward: self.max_reward.clone(),
            min_reward: self.min_reward.clone(),
            min_return: self.min_return.clone().or_else(|| (!self.limit.is_empty()).then_some(Rational::ZERO)),
            horizon: self.horizon,
            discount: self.discount.clone(),
            confidence: self.confidence.clone(),
            candidates: self.candidates,
            max_total_cost: self.max_total_cost.clone(),
            max_total_reward: self.max_total_reward.clone(),
            episode_ids: self.episode_ids,
            distinct_logs: self.distinct_logs,
            ..GateOptions::default()
        }
    }

    fn question(&self, costs: &[String]) -> Result<Specification, Faults> {
        let mut question = self.of_a_gate().gate(costs)?.specification().clone();
        for requirement in question.requirements.iter_mut().filter(|_| self.min_return.is_none()) {
            if let Some(asked) = requirement.rule.expectation().filter(|asked| asked.is_reward) {
                requirement.rule = surestep_gate::Expectation { test: None, ..asked }.into();
            }
        }
        Ok(question)
    }
}

/// What was learned from logs of states and actions, and whether it was released.
#[derive(Clone, Debug)]
pub struct Improved {
    /// What the later rows show of the released policy, or else of the candidate that came nearest.
    pub findings: Findings,
    /// The state, action and probability of each choice of the policy, if it was released.
    pub policy: Option<Vec<(String, String, f64)>>,
    /// The file that the policy goes to, if it was released.
    pub policy_file: Option<PathBuf>,
    /// The states in which the policy has an action.
    pub policy_states: usize,
    /// The states of the log in which it has none, because only the later rows have them.
    pub states_without_action: Vec<String>,
    /// An estimate of the logger's return.
    pub logger_return: f64,
    /// The rows that were learned from.
    pub learning_rows: usize,
    /// The episodes that begin after those.
    pub certifying_episodes: usize,
    /// The number of rows at which it learns anew, from more.
    pub learns_again_at: usize,
    /// The number of states that was declared.
    pub declared_states: Option<usize>,
    /// Whether the first part has all of those.
    pub knows_all_states: bool,
}

impl Improved {
    /// Whether a policy passed.
    pub fn is_released(&self) -> bool {
        self.policy.is_some()
    }

    /// The bounds on the return.
    pub fn of_return(&self) -> &Bounds {
        let is_return = |bounds: &&Bounds| bounds.requirement.rule.is_reward();
        self.findings.judgement.bounds.iter().find(is_return).expect("the question has the return")
    }

    pub(crate) fn write_policy(&self) -> Result<(), Fault> {
        let (Some(path), Some(rows)) = (&self.policy_file, &self.policy) else { return Ok(()) };
        write_state_policy(path, [&self.findings.states, &self.findings.actions], rows)
    }
}

fn require_size(logged: &LoggedStates, states: Option<usize>) -> Result<(), Fault> {
    let log = &logged.log;
    if let Some(count) = states.filter(|&count| log.states.count() > count) {
        return Err(logged.place_of_state(count as u32).fault(
            format!(
                "the log has {} states in which one acts, and --states declares {count}; {:?} is the first too many",
                log.states.count(),
                log.states.get(count)
            ),
            "spell each state one way and mark every ending as terminated; take the number from the task and never \
             from the log, or leave out --states",
        ));
    }
    let cause = format!("there are {} rows, too few to learn from some and certify on the rest", log.rows.len());
    require(log.rows.len() >= FEWEST_ROWS, "logs", &cause, &format!("log at least {FEWEST_ROWS}"))
}

fn named_rows(log: &StateLog, policy: &StatePolicy) -> Vec<(String, String, f64)> {
    let in_state = |(state, name): (usize, &str)| {
        let row =
            |&(action, chance): &(u32, f64)| (name.to_owned(), log.actions.get(action as usize).to_owned(), chance);
        policy.actions(state).iter().map(row).collect::<Vec<_>>()
    };
    let mut rows: Vec<_> = log.states.iter().enumerate().flat_map(in_state).collect();
    rows.sort_by(|one, other| natural_order(&one.0, &other.0).then_with(|| natural_order(&one.1, &other.1)));
    rows
}

fn not_written(path: &Path) -> String {
    let older = " The file that is there is an older one, and this run does not vouch for it.";
    format!("{:?} was not written.{}", path.display().to_string(), if path.is_file() { older } else { "" })
}

/// Reads the inputs, lets `check_inputs` refuse them, and learns.
pub(crate) fn improve_in(
    reading: &Reading,
    logs: &[Input],
    options: &ImproveOptions,
    policy_out: Option<&Path>,
    watch: &Watch,
    check_inputs: impl FnOnce() -> Result<(), Faults>,
) -> Result<Improved, Faults> {
    options.validate()?;
    let of_a_gate = options.of_a_gate();
    let mut read = read(reading, logs, &of_a_gate, options.start.is_none(), watch, |costs| options.question(costs))?;
    let start = read.logged.read_start(options.start.as_ref(), reading)?;
    check_inputs()?;
    require_size(&read.logged, options.states)?;
    let log = &read.logged.log;
    let mut found = surestep_stacks::improve(log, &start, &read.question, options.states).map_err(contradicted)?;
    if watch.is_stopped() {
        return Err(Place::option("logs").interrupted("learning").into());
    }
    let best = found.candidates.swap_remove(0);
    let is_released = best.judgement.verdict == Verdict::Accept;
    let lacks_action = |(state, _): &(usize, &str)| best.policy.actions(*state).is_empty();
    let states_without_action: Vec<String> =
        log.states.iter().enumerate().filter(lacks_action).map(|(_, name)| name.to_owned()).collect();
    read.notes.extend(policy_out.filter(|_| !is_released).map(not_written));
    Ok(Improved {
        policy: is_released.then(|| named_rows(log, &best.policy)),
        policy_file: policy_out.filter(|_| is_released).map(Path::to_owned),
        policy_states: log.states.count() - states_without_action.len(),
        states_without_action,
        logger_return: found.logger_return,
        learning_rows: found.learning_rows,
        certifying_episodes: found.certifying_episodes,
        learns_again_at: found.learns_again_at,
        declared_states: options.states,
        knows_all_states: found.knows_all_states,
        findings: Findings {
            judged_episodes: found.certifying_episodes as u64,
            ..Findings::new(read, best.judgement, &start, &of_a_gate, reading)
        },
    })
}
