//! Chooses the methods and splits the risk by the question alone, and joins their intervals.

use rayon::prelude::*;
use surestep_gate::{Bounds, Gate, GateError, Requirement, Rule, Specification, Test, Verdict, Weights};

use crate::objections::{Objection, objections};
use crate::robust::Backup;
use crate::signal::{End, Signal, Tally, total_cap};
use crate::stacks::{Node, Pair, Place, Stacks};
use crate::{Start, StateLog, StatePolicy, flow, stitch};

/// A horizon is as good as none if the discount leaves less than this share beyond it.
const NEGLIGIBLE_TAIL: f64 = 1e-4;
/// Backward induction is left out past this many steps × cells. Leaving a method out only widens an interval.
const MOST_INDUCTION_WORK: u64 = 30_000_000;
const MOST_SHORTAGES: usize = 10;

/// A way to bound a policy from its stacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Episodes stitched from the rows, of which those that get stuck count as the cap.
    Stitching,
    /// Whole episodes stitched from the rows, until one is missing.
    Replay,
    /// One bet on all Bellman residuals.
    Flow,
    /// Robust backward induction.
    Induction,
}

impl Method {
    /// The name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Stitching => "stitching",
            Self::Replay => "replay",
            Self::Flow => "flow",
            Self::Induction => "induction",
        }
    }
}

/// γ to the power of the horizon, which is 0 without one.
fn beyond_horizon(question: &Specification) -> f64 {
    question.horizon.map_or(0.0, |horizon| question.discount.powf(horizon as f64))
}

/// The methods for `requirement`, each with its share of the risk.
pub fn methods(requirement: &Requirement, question: &Specification) -> &'static [(Method, f64)] {
    match requirement.rule {
        Rule::Chance { .. } => &[(Method::Replay, 1.0)],
        _ if beyond_horizon(question) > NEGLIGIBLE_TAIL => &[(Method::Replay, 0.7), (Method::Induction, 0.3)],
        _ if total_cap(requirement).is_some() => &[(Method::Stitching, 0.8), (Method::Flow, 0.2)],
        _ => &[(Method::Flow, 0.8), (Method::Replay, 0.2)],
    }
}

/// A state, or an action in it, that the policy needs more often than the log has it.
#[derive(Clone, Debug, PartialEq)]
pub struct Shortage {
    /// The index of the state.
    pub state: u32,
    /// That of the action, unless the policy has none there.
    pub action: Option<u32>,
    /// Its rows.
    pub rows: u64,
    /// About how often an episode of the policy meets it, with discounting.
    pub visits: f64,
}

/// What a log shows of a policy. All its intervals hold together, at every look, but for the question's risk.
#[derive(Clone, Debug)]
pub struct Judgement {
    /// The verdict on all tests. With none it is undecided.
    pub verdict: Verdict,
    /// For each requirement. An estimate is that of the counted model, or else of the replayed episodes.
    pub bounds: Vec<Bounds>,
    /// Whether the ends of some interval crossed, which they do with at most the risk if the assumptions hold.
    pub is_inconsistent: bool,
    /// Signs that the state is not Markov or that the dynamics change. With any, there is no verdict and no bound.
    pub objections: Vec<Objection>,
    /// Where the policy has the most visits for each row, the worst first.
    pub shortages: Vec<Shortage>,
    /// The states that the policy lists and of whose actions the log has no row. Each counts as the worst case, and
    /// without a cap that widens every bound.
    pub unseen_states: Vec<u32>,
    /// The states without an action that the rows show the policy can reach.
    pub reached_outside: Vec<u32>,
}

/// Judges `policy`, which lists every state that it can reach. The question's `weights` play no part.
///
/// The policy and the question must be fixed without the log, whose amounts must lie in the declared ranges.
///
/// # Errors
/// If the question asks for an improvement, or the rows join into an episode that passes a declared cap.
pub fn judge(
    log: &StateLog,
    policy: &StatePolicy,
    start: &Start,
    question: &Specification,
) -> Result<Judgement, GateError> {
    let objections = objections(log, start);
    judge_stacks(&Stacks::new(log, 0, policy, start, true), question, objections)
}

pub fn judge_stacks(
    stacks: &Stacks<'_>,
    question: &Specification,
    objections: Vec<Objection>,
) -> Result<Judgement, GateError> {
    if question.requirements.iter().any(|requirement| requirement.rule.improvement().is_some()) {
        return Err(GateError::Specification("an improvement needs the logger's probabilities"));
    }
    let outgrows_its_cap = |it: &Requirement| total_cap(it).is_some() && it.least > 0.0;
    if !stacks.log.can_end && question.horizon.is_none() && question.requirements.iter().any(outgrows_its_cap) {
        return Err(GateError::Specification(
            "each step adds a positive amount and episodes never end, so no cap on their total can hold without a horizon or a terminated column",
        ));
    }
    let risk = question.risk / question.requirements.len() as f64;
    let found = question.requirements.par_iter().map(|requirement| bounds(stacks, requirement, question, risk));
    let mut bounds: Vec<Bounds> = found.collect::<Result<_, _>>()?;
    let is_inconsistent = bounds.iter().any(|bounds| bounds.lower > bounds.upper);
    let is_doubted = is_inconsistent || !objections.is_empty();
    for bounds in &mut bounds {
        if is_doubted {
            let possible = possible(&bounds.requirement, question)?;
            (bounds.lower, bounds.upper) = (possible.lower, possible.upper);
        }
        bounds.estimate = bounds.unclipped_estimate.clamp(bounds.lower, bounds.upper);
        bounds.verdict = if is_doubted { Verdict::Undecided } else { verdict(bounds) };
    }
    let tests = bounds.iter().filter(|bounds| bounds.requirement.rule.is_test()).map(|bounds| bounds.verdict);
    let verdict = Verdict::of_all(tests);

    let mut counts = vec![0.0; stacks.cells.len()];
    stacks.draws.iter().for_each(|draw| counts[draw.cell as usize] += 1.0);
    let rows = stacks.rows_by_pair(&counts);
    let is_unseen = |node: &&Node| node.pairs.clone().all(|pair| rows[pair] == 0.0);
    let listed = |node: &Node| if let Place::Listed(state) = node.place { Some(state) } else { None };
    Ok(Judgement {
        verdict,
        bounds,
        is_inconsistent,
        objections,
        shortages: shortages(stacks, question, &counts),
        unseen_states: stacks.nodes.iter().filter(is_unseen).filter_map(listed).collect(),
        reached_outside: reached_outside(stacks),
    })
}

/// All that the declarations leave possible, which are the gate's bounds with no episode.
fn possible(requirement: &Requirement, question: &Specification) -> Result<Bounds, GateError> {
    let alone = Specification { requirements: vec![requirement.clone()], weights: Weights::OnPolicy, ..*question };
    Ok(Gate::new(alone)?.bounds().remove(0))
}

/// The ends and the unclipped estimate of one requirement. The ends may cross.
fn bounds(
    stacks: &Stacks<'_>,
    requirement: &Requirement,
    question: &Specification,
    risk: f64,
) -> Result<Bounds, GateError> {
    let possible = possible(requirement, question)?;
    let (mut lower, mut upper) = (possible.lower, possible.upper);
    let mut estimate = None;
    for &(method, share) in methods(requirement, question) {
        let risk = share * risk;
        let signal = Signal::new(stacks, requirement, question, method != Method::Flow);
        // What lies beyond a horizon is at most its weight times the range of any value.
        let tail =
            || beyond_horizon(question) * End::BOTH.map(|end| signal.greatest_value(end).max(0.0)).iter().sum::<f64>();
        let widened = |[lower, upper]: [f64; 2]| [(lower - tail()) * signal.unit, (upper + tail()) * signal.unit];
        let ends = match method {
            Method::Stitching => {
                let passed = || GateError::OverTotalCap { name: requirement.name.clone(), cap: signal.unit };
                Some(widened(
                    stitch::capped_interval(stacks, &signal, question.horizon.is_some(), risk).ok_or_else(passed)?,
                ))
            }
            Method::Flow => flow::interval(stacks, &signal, risk).map(|(counted, ends)| {
                estimate = Some(counted * signal.unit);
                widened(ends)
            }),
            Method::Replay => {
                let (found, episodes) = stitch::replay(stacks, requirement, question, risk)?;
                estimate = estimate.or((episodes > 0).then_some(found.unclipped_estimate));
                Some([found.lower, found.upper])
            }
            Method::Induction => {
                let is_affordable = |horizon: &u64| {
                    horizon.saturating_mul((stacks.cells.len() + stacks.pairs.len()) as u64) <= MOST_INDUCTION_WORK
                };
                question.horizon.filter(is_affordable).map(|horizon| {
                    let tally = Tally::of_all(stacks, &signal);
                    let backup = Backup::new(stacks, &signal, &tally, risk, horizon);
                    End::BOTH.map(|end| end.sign() * backup.over(horizon, end) * signal.unit)
                })
            }
        };
        if let Some([own_lower, own_upper]) = ends {
            lower = lower.max(own_lower);
            upper = upper.min(own_upper);
        }
    }
    Ok(Bounds { unclipped_estimate: estimate.unwrap_or(lower.midpoint(upper)), lower, upper, ..possible })
}

fn verdict(bounds: &Bounds) -> Verdict {
    let Bounds { requirement: Requirement { rule, .. }, lower, upper, .. } = *bounds;
    let asked = rule.expectation();
    let (holds, fails) = match (rule, asked.and_then(|asked| asked.test)) {
        (_, Some(Test::Threshold(floor))) if asked.is_some_and(|asked| asked.is_reward) => {
            (lower >= floor, upper < floor)
        }
        (Rule::Chance { limit, .. }, _) | (_, Some(Test::Threshold(limit))) => (upper <= limit, lower > limit),
        (_, Some(Test::Improvement { .. }) | None) => (false, false),
    };
    match (holds, fails) {
        (true, _) => Verdict::Accept,
        (_, true) => Verdict::Reject,
        _ => Verdict::Undecided,
    }
}

/// A discount whose episodes are about as long as those of `question`.
pub fn like_discount(question: &Specification) -> f64 {
    match question.horizon.filter(|_| beyond_horizon(question) > NEGLIGIBLE_TAIL) {
        Some(horizon) if question.discount == 1.0 => 1.0 - 1.0 / horizon as f64,
        Some(_) => 1.0 - (1.0 - question.discount) / (1.0 - beyond_horizon(question)),
        None => question.discount,
    }
}

fn shortages(stacks: &Stacks<'_>, question: &Specification, counts: &[f64]) -> Vec<Shortage> {
    let rows = stacks.rows_by_pair(counts);
    let occupancy = stacks.occupancy(like_discount(question), counts);
    let shortage = |(index, pair): (usize, &Pair)| match stacks.nodes[pair.node].place {
        Place::Listed(state) | Place::Outside(state) if occupancy[index] > 1e-12 => {
            Some(Shortage { state, action: pair.action, rows: rows[index] as u64, visits: occupancy[index] })
        }
        _ => None,
    };
    let mut shortages: Vec<Shortage> = stacks.pairs.iter().enumerate().filter_map(shortage).collect();
    let need = |shortage: &Shortage| shortage.visits / (shortage.rows + 1) as f64;
    shortages.sort_by(|one, other| need(other).total_cmp(&need(one)));
    shortages.truncate(MOST_SHORTAGES);
    shortages
}

fn reached_outside(stacks: &Stacks<'_>) -> Vec<u32> {
    let mut is_reached = vec![false; stacks.nodes.len() + 1];
    is_reached[stacks.ended()] = true;
    let mut waiting: Vec<usize> = stacks.initial.iter().map(|(node, _)| *node).collect();
    let mut outside = Vec::new();
    while let Some(node) = waiting.pop() {
        if std::mem::replace(&mut is_reached[node], true) {
            continue;
        }
        if let Place::Outside(state) = stacks.nodes[node].place {
            outside.push(state);
        }
        let cells = stacks.nodes[node].pairs.clone().flat_map(|pair| stacks.pairs[pair].cells.clone());
        waiting.extend(cells.map(|cell| stacks.cells[cell].next as usize));
    }
    outside.sort_unstable();
    outside
}
