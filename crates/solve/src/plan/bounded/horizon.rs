//! Backward induction, with bounds that include rounding. Only the values of one step are held at a time.

use rayon::prelude::*;
use surestep_model::{Rule, Watch};

use crate::float::{CHUNK, largest};
use crate::plan::engine::{Best, Values};
use crate::plan::graph::Graph;
use crate::plan::process::{Amounts, Process, TINY};

/// The best rule for each of `horizon` steps, and bounds on the sum from each situation.
pub fn best(
    graph: &Graph<f64>,
    amounts: &Amounts<f64>,
    horizon: usize,
    rounding: f64,
    watch: &Watch,
) -> Option<Best<f64>> {
    // Each value is rounded up, so it bounds every policy's. The rules found fall short of it by at most twice `excess`.
    let mut later = vec![0.0; graph.size()];
    let mut values = later.clone();
    let mut excess = 0.0;
    let mut rules = Vec::with_capacity(horizon);
    for _ in 0..horizon {
        if watch.is_stopped() {
            return None;
        }
        let later_size = largest(&later);
        let mut places = vec![0u16; graph.size()];
        let in_chunk = |(chunk, (values, places)): (usize, (&mut [f64], &mut [u16]))| {
            let mut greatest_error = 0.0f64;
            for (situation, (value, place)) in (chunk * CHUNK..).zip(values.iter_mut().zip(places)) {
                let (mut best, mut best_error) = (f64::NEG_INFINITY, 0.0);
                for (choice, own_place) in graph.choices(situation).zip(0..) {
                    let onward =
                        |sum: f64, (next, chance): (u32, &f64)| sum + chance * later.get(next as usize).unwrap_or(&0.0);
                    let error = rounding * (amounts.sizes[choice] + later_size);
                    let own = graph.outcomes(choice).fold(amounts.means[choice] + error, onward);
                    if own > best {
                        (best, best_error, *place) = (own, error, own_place);
                    }
                }
                *value = if graph.choices(situation).is_empty() { 0.0 } else { best };
                greatest_error = greatest_error.max(best_error);
            }
            greatest_error
        };
        let chunks = values.par_chunks_mut(CHUNK).zip(places.par_chunks_mut(CHUNK)).enumerate();
        excess += chunks.map(in_chunk).reduce(|| 0.0, f64::max);
        rules.push(Rule::deterministic(places));
        std::mem::swap(&mut values, &mut later);
    }
    rules.reverse();
    let bounds = later.iter().map(|&value| [value - 2.5 * excess, value]).collect();
    largest(&later).is_finite().then_some(Best { rules, values: Values { bounds, exact: Vec::new() } })
}

/// Bounds on the sum of `amounts` from each situation. One that can meet no amount has exactly 0.
pub fn evaluate(
    process: &Process<f64>,
    rules: &[Rule<f64>],
    amounts: &Amounts<f64>,
    horizon: usize,
    rounding: f64,
    watch: &Watch,
) -> Option<Vec<[f64; 2]>> {
    // A value and a bound on its error.
    let mut later = vec![[0.0f64; 2]; process.graph.size()];
    let mut values = later.clone();
    let steps = if amounts.sizes.iter().any(|size| *size > 0.0) { horizon } else { 0 };
    for step in (0..steps).rev() {
        if watch.is_stopped() {
            return None;
        }
        let rule = &rules[step.min(rules.len() - 1)];
        values.par_chunks_mut(CHUNK).enumerate().for_each(|(chunk, values)| {
            for (situation, value) in (chunk * CHUNK..).zip(values) {
                let (mut sum, mut error) = (0.0, 0.0);
                for (choice, share) in process.taken(rule, situation) {
                    sum += share * amounts.means[choice];
                    error += share * rounding * amounts.sizes[choice];
                    for (next, chance) in process.graph.moves(choice) {
                        let [value, own_error] = later[next];
                        sum += share * chance * value;
                        error += share * chance * (own_error + rounding * (value.abs() + own_error));
                    }
                }
                *value = [sum, if error > 0.0 { error.max(TINY) } else { error }];
            }
        });
        std::mem::swap(&mut values, &mut later);
    }
    Some(later.into_iter().map(|[value, error]| [value - error, value + error]).collect())
}
