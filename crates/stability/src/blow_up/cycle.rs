//! Finds a cycle round which a trace grows.

use surestep_model::certificate::{Prover, fraction};
use surestep_numeric::{Evidence, Number};
use surestep_verify::format::{Claim, Move, TraceCycleClaim};

use super::{Run, Step};
use crate::{Covered, Finding, Method, Options, Sampling};

/// A cycle can grow and still prove nothing, so this many are tried.
const MOST_CYCLES: usize = 8;
/// The limit on states × transitions.
const MOST_RELAXATIONS: usize = 1 << 24;
/// A gain in a logarithm that is below this may be rounding.
const LEAST_GAIN: f64 = 1e-12;

/// Instability in mean square of TD(λ) or ETD(0).
pub fn prove(run: &Run<'_>, options: &Options, prover: &mut Prover<'_>) -> Option<Finding> {
    let settings = &options.settings;
    let decay = match settings.method {
        Method::Td => &settings.discount * &settings.lambda,
        Method::Etd if settings.lambda.is_zero() => settings.discount.clone(),
        Method::Etd | Method::Gtd2 | Method::Tdc | Method::Tdrc | Method::Htd | Method::Vtrace | Method::TreeBackup => {
            return None;
        }
    };
    let mdp = &run.judge.problem.mdp;
    if run.sampling != Sampling::Trajectory || mdp.size() * mdp.probabilities().len() > MOST_RELAXATIONS {
        return None;
    }
    let steps = run.steps();
    let edge = |step| Edge::new(step, (&decay * &step.ratio).to_double().ln());
    let mut edges: Vec<Edge<'_>> = steps.iter().filter_map(edge).collect();
    let named = |edge: &Edge<'_>| Move {
        state: mdp.states().get(edge.step.state).to_owned(),
        action: mdp.action_name(edge.step.choice).to_owned(),
        next_state: mdp.states().get(edge.next).to_owned(),
    };
    for _ in 0..MOST_CYCLES {
        let cycle = growing_cycle(&edges, mdp.size())?;
        let claim = TraceCycleClaim {
            method: settings.method.in_certificate(),
            lambda: fraction(&settings.lambda),
            step_size: options.step_size.as_ref().map(fraction),
            stationary: run.stationary(),
            path: path_to(edges[cycle[0]].step.state, &edges, run)?.into_iter().map(named).collect(),
            cycle: cycle.iter().map(|&index| named(&edges[index])).collect(),
        };
        if prover.prove(Claim::TraceCycle(claim)) {
            let step_sizes = options.step_size.clone().map_or(Covered::AlmostEvery, Covered::Only);
            return Some(Finding::unstable(step_sizes, Evidence::Proved));
        }
        edges[cycle[0]].gain = f64::NEG_INFINITY;
    }
    None
}

/// A step that does not end the episode, and the logarithm of its factor on the trace.
struct Edge<'a> {
    step: &'a Step,
    next: usize,
    gain: f64,
}

impl<'a> Edge<'a> {
    fn new(step: &'a Step, gain: f64) -> Option<Self> {
        Some(Self { step, next: step.next?, gain })
    }
}

/// The edges of a cycle whose gains have a positive sum, by Bellman–Ford.
fn growing_cycle(edges: &[Edge<'_>], size: usize) -> Option<Vec<usize>> {
    let mut best = vec![0.0; size];
    let mut last_edge = vec![None; size];
    let mut changed = None;
    for _ in 0..=size {
        changed = None;
        for (index, edge) in edges.iter().enumerate() {
            let total = best[edge.step.state] + edge.gain;
            if total > best[edge.next] + LEAST_GAIN {
                (best[edge.next], last_edge[edge.next], changed) = (total, Some(index), Some(edge.next));
            }
        }
        changed?;
    }
    // As many steps back as there are states end on the cycle.
    let on_cycle = (0..size).try_fold(changed?, |state, _| Some(edges[last_edge[state]?].step.state))?;
    let mut cycle = vec![last_edge[on_cycle]?];
    while edges[cycle[0]].step.state != on_cycle {
        cycle.insert(0, last_edge[edges[cycle[0]].step.state]?);
    }
    Some(cycle)
}

/// A shortest path from a start state. The edges are in breadth-first order, so the first into a state is on it.
fn path_to<'a, 'b>(mut state: usize, edges: &'a [Edge<'b>], run: &Run<'_>) -> Option<Vec<&'a Edge<'b>>> {
    let mut path = Vec::new();
    while run.start()[state].is_zero() {
        let edge = edges.iter().find(|edge| edge.next == state)?;
        path.insert(0, edge);
        state = edge.step.state;
    }
    Some(path)
}
