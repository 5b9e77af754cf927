//! Finds the loops that make a sum at discount 1 infinite, or leave it undefined.
//!
//! A policy that stays in a loop which loses has the sum −∞, and can be passed over. One that stays in a loop without amounts
//! has a finite sum. Any other loop gains without end, or has amounts that cancel and a sum that never settles. A policy
//! that must end gets nothing from such cancelling, so then only a gain counts.

use surestep_model::Watch;
use surestep_numeric::Number;

use super::bounded::GainTask;
use super::engine::Goal;
use super::graph::Graph;
use super::process::{Amounts, Process};

/// A loop that does not lose.
#[derive(Clone)]
pub struct Runaway {
    /// The index of the gain: 0 for the objective, and then each requirement.
    pub gain: usize,
    /// Whether it is known to gain. Otherwise its amounts cancel, as far as doubles can tell.
    pub is_infinite: bool,
    pub situations: Vec<u32>,
}

/// Bounds on the best mean of a step in one end component, over its loops that have amounts.
fn best_mean(graph: &Graph<f64>, amounts: &Amounts<f64>, rounding: f64, watch: &Watch) -> [f64; 2] {
    let free = graph.end_components(|choice| amounts.sizes[choice] == 0.0);
    let (node_of, others) = free.nodes();
    let (graph, origins) =
        graph.regrouped(free.groups(&others), |choice| !free.is_inside[choice], |state| node_of[state]);
    GainTask { graph: &graph, amounts: &amounts.of_choices(&origins), rounding, watch }.solve(0.0).bounds
}

pub fn runaways(process: &Process<f64>, goal: &Goal, rounding: f64, watch: &Watch) -> Vec<Runaway> {
    let graph = &process.graph;
    let mut all_loops = None;
    let mut found = Vec::new();
    for (gain, (quantity, sign)) in goal.gains.iter().enumerate() {
        let own = &process.amounts[*quantity];
        let sign = sign.to_double();
        let may_gain =
            |choice: usize| own.sizes[choice] > 0.0 && sign * own.means[choice] >= -rounding * own.sizes[choice];
        if !(0..graph.choice_count()).any(|choice| may_gain(choice) && !graph.can_end(choice)) {
            continue;
        }
        let loops = all_loops.get_or_insert_with(|| {
            // A policy that must end cannot go where it might not.
            let mut allowed = vec![true; graph.choice_count()];
            if goal.must_end {
                graph.steer_surely(&mut allowed, |_| false, &mut vec![0; graph.size()]);
            }
            graph.end_components_in(&graph.all_components(), |choice| allowed[choice])
        });
        let places = loops.places();
        for (component, situations) in loops.members.iter().enumerate() {
            let mut choices = situations.iter().flat_map(|&situation| graph.choices(situation as usize));
            if !choices.any(|choice| loops.is_inside[choice] && may_gain(choice)) {
                continue;
            }
            let (alone, origins) = loops.alone(graph, component, &places);
            let mut amounts = own.of_choices(&origins);
            amounts.means.iter_mut().for_each(|mean| *mean *= sign);
            let [lower, upper] = best_mean(&alone, &amounts, rounding, watch);
            found.extend((lower > 0.0 || (upper >= 0.0 && !goal.must_end)).then(|| Runaway {
                gain,
                is_infinite: lower > 0.0,
                situations: situations.clone(),
            }));
        }
    }
    found
}

/// Which situations can reach one of the `runaways`. It is empty if there are none.
pub fn can_reach(graph: &Graph<f64>, runaways: &[Runaway]) -> Vec<bool> {
    if runaways.is_empty() {
        return Vec::new();
    }
    let mut is_marked = vec![false; graph.size()];
    runaways.iter().flat_map(|runaway| &runaway.situations).for_each(|&situation| is_marked[situation as usize] = true);
    for states in graph.all_components().each() {
        let states = || states.iter().map(|&state| state as usize);
        let enters =
            |state: usize| graph.choices(state).flat_map(|it| graph.moves(it)).any(|(next, _)| is_marked[next]);
        if states().any(|state| is_marked[state] || enters(state)) {
            states().for_each(|state| is_marked[state] = true);
        }
    }
    is_marked
}
