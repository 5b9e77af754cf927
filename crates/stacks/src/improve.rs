//! Learns candidates from the first rows of a log, and judges them on the rows after those.
//!
//! Given the first part, the candidates are fixed. The part ends at one of a fixed list of rows, each √2 times the last, so
//! it stays the same while the log grows to the next. Each such split has its own share of the risk, and those add up to 1.

use surestep_gate::{Bounds, GateError, Specification, Verdict};

use crate::judge::{Judgement, judge_stacks, like_discount};
use crate::learn::Model;
use crate::objections::objections;
use crate::stacks::Stacks;
use crate::{Start, StateLog, StatePolicy};

/// The fewest rows that can be divided.
pub const FEWEST_ROWS: usize = 512;
/// The share of the log that is learned from, when it has just reached a split. It falls to a third before the next.
const LEARNING_SHARE: f64 = 0.46;
/// So many splits have `EVEN_SHARE` of the risk each. The later ones each take half of what is left.
const EVEN_SPLITS: i32 = 31;
const EVEN_SHARE: f64 = 0.03;

/// A learned policy, and what the later rows show of it.
#[derive(Clone, Debug)]
pub struct Candidate {
    /// It has actions in the states of the first part.
    pub policy: StatePolicy,
    /// It holds together with that of every other candidate.
    pub judgement: Judgement,
}

/// What was learned and judged.
#[derive(Clone, Debug)]
pub struct Improvement {
    /// The rows that were learned from.
    pub learning_rows: usize,
    /// The later ones.
    pub certifying_rows: usize,
    /// The episodes that begin in those. With none, the logged starts are unknown.
    pub certifying_episodes: usize,
    /// The length of the log at which the first part grows.
    pub learns_again_at: usize,
    /// Whether the first part has every state of the task, by the count that was declared.
    pub knows_all_states: bool,
    /// The best first: among the accepted, by their guaranteed return, and then the others by how near they came.
    pub candidates: Vec<Candidate>,
    /// The return of the logger's frequencies, in the model that is counted from the whole log. It is an estimate.
    pub logger_return: f64,
}

impl Improvement {
    /// The candidate that passed with the best guaranteed return, if any passed.
    pub fn released(&self) -> Option<&Candidate> {
        self.candidates.first().filter(|candidate| candidate.judgement.verdict == Verdict::Accept)
    }
}

/// The rows of the log from which this `split` applies.
fn first_length(split: i32) -> usize {
    let whole_doublings = FEWEST_ROWS << (split / 2);
    if split % 2 == 0 { whole_doublings } else { whole_doublings * 181 / 128 }
}

fn risk_share(split: i32) -> f64 {
    if split < EVEN_SPLITS {
        return EVEN_SHARE;
    }
    (1.0 - f64::from(EVEN_SPLITS) * EVEN_SHARE) / 2f64.powi(split - EVEN_SPLITS + 1)
}

/// By how much the upper bounds of the costs miss their limits at most, as a share of each one's width.
fn shortfall(judgement: &Judgement) -> f64 {
    let miss = |bounds: &Bounds| {
        let limit = crate::learn::limit(&bounds.requirement)?;
        Some((bounds.upper - limit) / (bounds.upper - bounds.lower).max(f64::MIN_POSITIVE))
    };
    judgement.bounds.iter().filter_map(miss).fold(0.0, f64::max)
}

/// Finds a policy that keeps the limits of `question`, which has one requirement on the reward, with or without a floor.
///
/// Unless the task's `state_count` is given and the first part has that many, any step may enter a state that the log never
/// showed, and the bounds allow for the worst there.
///
/// # Errors
/// As [`judge`](crate::judge), or if the log has fewer than [`FEWEST_ROWS`], or the question has no reward.
pub fn improve(
    log: &StateLog,
    start: &Start,
    question: &Specification,
    state_count: Option<usize>,
) -> Result<Improvement, GateError> {
    if log.rows.len() < FEWEST_ROWS {
        return Err(GateError::Specification("the log has too few rows to learn from some and certify on the rest"));
    }
    let split = (1..).take_while(|&split| first_length(split) <= log.rows.len()).count() as i32;
    let learning_rows = (LEARNING_SHARE * first_length(split) as f64) as usize;
    let discount = like_discount(question);
    let model = Model::new(log, learning_rows, start, question, discount)?;
    let knows_all_states = state_count.is_some_and(|count| model.node_count() >= count);
    let policies = model.candidates();

    let objections = objections(log, start);
    let risk = question.risk * risk_share(split) / policies.len() as f64;
    let shared = Specification { risk, ..question.clone() };
    let judged = |policy: StatePolicy| {
        let stacks = Stacks::new(log, learning_rows, &policy, start, knows_all_states);
        let mut judgement = judge_stacks(&stacks, &shared, objections.clone())?;
        if !question.has_test() && !judgement.is_inconsistent && objections.is_empty() {
            judgement.verdict = Verdict::Accept;
        }
        Ok(Candidate { policy, judgement })
    };
    let mut candidates: Vec<Candidate> = policies.into_iter().map(judged).collect::<Result<_, _>>()?;
    let rank = |Candidate { judgement, .. }: &Candidate| match judgement.verdict {
        Verdict::Accept => {
            (false, -judgement.bounds.iter().find(|it| it.requirement.rule.is_reward()).map_or(0.0, |it| it.lower))
        }
        _ => (true, shortfall(judgement)),
    };
    candidates.sort_by(|one, other| {
        let (one, other) = (rank(one), rank(other));
        one.0.cmp(&other.0).then(one.1.total_cmp(&other.1))
    });
    Ok(Improvement {
        learning_rows,
        certifying_rows: log.rows.len() - learning_rows,
        certifying_episodes: log.first_rows().filter(|&row| row >= learning_rows).count(),
        learns_again_at: first_length(split + 1),
        knows_all_states,
        candidates,
        logger_return: Model::new(log, log.rows.len(), start, question, discount)?.logger_return(),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_shares_of_all_splits_add_up_to_the_risk() {
        let total: f64 = (0..90).map(super::risk_share).sum();
        assert!((total - 1.0).abs() < 1e-9);
    }
}
