//! What both commands find about a policy, what it lacks, and what it rests on.

use surestep_formats::Reading;
use surestep_gate::{Bounds, Specification, Verdict};
use surestep_model::{Names, listing};
use surestep_numeric::Number;
use surestep_stacks::{Judgement, Start};

use super::Read;
use crate::GateOptions;
use crate::gate::{Terms, rough};
use crate::pages::gate::limit_line;

/// An undecided case is taken to need from so many to so many times its data.
const GROWTH: [f64; 2] = [2.0, 100.0];
const MOST_NEEDED_ROWS: f64 = 1e15;
const MOST_NAMED_PAIRS: usize = 5;

/// What logs of states and actions show of one policy.
#[derive(Clone, Debug)]
pub struct Findings {
    /// The logs.
    pub sources: Vec<String>,
    /// The question.
    pub question: Specification,
    /// The confidence over all candidates.
    pub confidence: f64,
    /// The number of candidates that share the risk.
    pub candidates: u32,
    /// The verdict and the bounds, with states and actions as indices.
    pub judgement: Judgement,
    /// The names of the states.
    pub states: Names,
    /// The names of the actions.
    pub actions: Names,
    /// The episodes of the logs.
    pub episodes: u64,
    /// Their steps.
    pub steps: u64,
    /// Those that stop before their end and before the horizon.
    pub cut_off_episodes: u64,
    /// What else is worth knowing.
    pub notes: Vec<String>,
    /// The columns that play no part.
    pub ignored: Vec<String>,
    pub(crate) terms: Terms,
    /// The episodes that the bounds rest on.
    pub(super) judged_episodes: u64,
    pub(super) can_end: bool,
    pub(super) uses_starts: bool,
}

/// A shortage by its names.
pub(crate) struct Lack<'a> {
    pub state: &'a str,
    pub action: Option<&'a str>,
    pub rows: u64,
    pub visits: f64,
    /// A rough guide, and no promise.
    pub needed_rows: u64,
}

impl Lack<'_> {
    pub fn words(&self) -> String {
        match self.action {
            Some(action) => format!("{action:?} in {:?}", self.state),
            None => format!("any action in {:?}", self.state),
        }
    }
}

impl Findings {
    pub(super) fn new(
        mut read: Read,
        judgement: Judgement,
        start: &Start,
        options: &GateOptions,
        reading: &Reading,
    ) -> Self {
        let ignored = read.account(reading);
        let Read { logged, question, sources, notes, terms } = read;
        Self {
            sources,
            question,
            confidence: options.confidence.to_double(),
            candidates: options.candidates,
            judgement,
            episodes: logged.episodes,
            steps: logged.log.rows.len() as u64,
            cut_off_episodes: logged.cut_off_episodes,
            notes,
            ignored,
            terms,
            judged_episodes: logged.episodes,
            can_end: logged.log.can_end,
            uses_starts: *start == Start::Logged,
            states: logged.log.states,
            actions: logged.log.actions,
        }
    }

    /// Whether the log speaks against the assumptions, so that there is no verdict and no bound.
    pub fn is_doubted(&self) -> bool {
        self.judgement.is_inconsistent || !self.judgement.objections.is_empty()
    }

    /// The tests that more data could settle.
    pub(super) fn open_tests(&self) -> impl Iterator<Item = &Bounds> {
        let is_open = |bounds: &&Bounds| bounds.requirement.rule.is_test() && bounds.verdict == Verdict::Undecided;
        self.judgement.bounds.iter().filter(is_open)
    }

    /// How many times its data would settle every test, if widths fall as 1/√n and the estimates stay.
    fn growth(&self) -> f64 {
        let of_test = |bounds: &Bounds| {
            let (_, limit) = limit_line(bounds.requirement.rule)?;
            let reach = if limit > bounds.estimate { bounds.upper } else { bounds.lower } - bounds.estimate;
            let gap = (limit - bounds.estimate).abs().max(f64::MIN_POSITIVE);
            Some((reach / gap).powi(2).clamp(GROWTH[0], GROWTH[1]))
        };
        self.open_tests().filter_map(of_test).fold(1.0, f64::max)
    }

    /// Each shortage needs the rows that the policy would make itself, in as many episodes as the log has. An open test
    /// may need more: the episodes that the scarcest pair is worth, times the growth.
    pub(crate) fn lacks(&self) -> Vec<Lack<'_>> {
        let shortages = &self.judgement.shortages;
        let worth = shortages.first().map_or(0.0, |worst| (worst.rows + 1) as f64 / worst.visits);
        let episodes = (self.judged_episodes as f64).max(worth * self.growth());
        let named = shortages.iter().map(|shortage| Lack {
            state: self.states.get(shortage.state as usize),
            action: shortage.action.map(|action| self.actions.get(action as usize)),
            rows: shortage.rows,
            visits: shortage.visits,
            needed_rows: rough((shortage.visits * episodes).ceil().min(MOST_NEEDED_ROWS) as u64),
        });
        named.collect()
    }

    pub(crate) fn unseen_states(&self) -> impl Iterator<Item = &str> {
        self.judgement.unseen_states.iter().map(|&state| self.states.get(state as usize))
    }

    /// The pairs to collect.
    pub(super) fn lack_advice(&self) -> Option<String> {
        let short = self.lacks().into_iter().filter(|lack| lack.rows < lack.needed_rows).take(MOST_NAMED_PAIRS);
        let pairs: Vec<String> =
            short.map(|lack| format!("{} ({} of roughly {})", lack.words(), lack.rows, lack.needed_rows)).collect();
        (!pairs.is_empty()).then(|| {
            format!(
                "Rows are lacking most for {}. Log more episodes, or let the logger take these more often where that \
                 is safe, and append every row.",
                pairs.join(", ")
            )
        })
    }

    /// What a given policy's states without rows do to the bounds.
    pub(super) fn unseen_advice(&self) -> Option<String> {
        (!self.judgement.unseen_states.is_empty()).then(|| {
            format!(
                "No row has the policy's actions in {}, so the bounds allow for the worst there. Log them. Only if the \
                 task never lets the policy act in such a state, take it out of the policy.",
                listing(self.unseen_states())
            )
        })
    }

    /// The options that would cap the sums of `bounds`, where none does yet.
    pub(super) fn missing_caps<'a>(bounds: impl Iterator<Item = &'a Bounds>) -> Vec<&'static str> {
        let option = |bounds: &Bounds| {
            let asked = bounds.requirement.rule.expectation().filter(|_| bounds.requirement.least >= 0.0)?;
            asked.total_cap.is_none().then_some(if asked.is_reward { "--max-total-reward" } else { "--max-total-cost" })
        };
        let mut options: Vec<&str> = bounds.filter_map(option).collect();
        options.dedup();
        options
    }

    /// The caps that would narrow these `bounds`.
    pub(super) fn cap_advice<'a>(bounds: impl Iterator<Item = &'a Bounds>) -> Option<String> {
        let options = Self::missing_caps(bounds);
        (!options.is_empty()).then(|| {
            format!(
                "If the task itself caps the sum of every possible episode, as when a failure ends it, declare that \
                 with {}, which can narrow the bounds a lot. Never take a cap from the log.",
                options.join(" and ")
            )
        })
    }

    /// What any answer from such logs takes on trust.
    pub(super) fn assumptions(&self) -> Vec<&'static str> {
        let mut assumptions = vec![
            "the state is Markov, so that nothing earlier bears on what follows",
            "the dynamics are fixed, in the log and in deployment",
            "the rows are in the order of time, and none was left out",
            "the logger saw only the state (hidden confounding cannot be seen in any log)",
            "the declared ranges and caps hold",
        ];
        assumptions
            .extend(self.uses_starts.then_some("the logged starts are independent, and like those of deployment"));
        assumptions.extend((!self.can_end).then_some("episodes never end, as the log has no column of endings"));
        assumptions.extend((self.sources.len() > 1).then_some("the logs do not overlap"));
        assumptions
    }
}
