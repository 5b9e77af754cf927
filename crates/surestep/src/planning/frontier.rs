//! The optimum at a range of limits on one cost, by a solve at each.

use surestep_model::{Fault, Problem, Quantity, Question, Requirement, Signal, Watch};
use surestep_numeric::{Number, Rational};
use surestep_solve::optimum::FrontierPoint;
use surestep_solve::plan::{self, Finding};

use super::solve::feasible;
use crate::SolveOptions;
use crate::solve::Frontier;

/// `count` round limits from `least` to `most`. Each is a little above its point, to leave room for rounding.
fn limits(least: f64, most: f64, count: usize, tolerance: f64) -> Vec<Rational> {
    let span = (most - least).max(0.0);
    let exponent = (span / 1_000.0).max(1e-7 * most.abs()).max(10.0 * tolerance).log10().floor();
    let unit = 10f64.powf(exponent);
    let limit = |index: usize| {
        let point = least + span * index as f64 / (count - 1) as f64;
        let units = if point == 0.0 { 0.0 } else { (point / unit + 0.01).ceil() };
        Rational::parse(&format!("{units}e{exponent}")).ok()
    };
    let mut limits: Vec<Rational> = (0..count).filter_map(limit).collect();
    limits.dedup();
    limits
}

/// From the least `cost` that the other requirements allow, to where a limit on it stops binding.
pub fn frontier(
    problem: &Problem<f64>,
    question: &Question,
    cost: usize,
    options: &SolveOptions,
    watch: &Watch,
) -> Result<Frontier, Fault> {
    let name = problem.mdp.costs().get(cost).to_owned();
    let swept = Quantity::Amount(Signal::Cost(cost));
    if question.objective == swept {
        let cause = format!("the frontier would vary a limit on {name:?}, which is the objective");
        return Err(problem.place.fault(cause, "name another cost with `--frontier=COST`"));
    }
    let tolerance = options.tolerance.to_double();
    let mut free = question.clone();
    free.requirements.retain(|it| it.is_floor || it.quantity != swept);
    // The cost follows the reward among the totals.
    let spent = |question: &Question| -> Result<Option<f64>, Fault> {
        let planned = plan::solve(problem, question, tolerance, watch)?;
        let Some(found) = feasible(&planned.finding) else { return Ok(None) };
        let endless = || {
            let cause = format!("with no limit the best policy has no finite {name:?}, so the frontier has no end");
            problem.place.fault(cause, "leave out --frontier, and try single limits")
        };
        Ok(Some(found.totals[cost + 1].as_ref().ok_or_else(endless)?.bounds[1]))
    };
    let cheapest = Question { objective: swept.clone(), minimizes: true, ..free.clone() };
    let Some((most, least)) = spent(&free)?.zip(spent(&cheapest)?) else { return Ok((name, Vec::new())) };
    let point = |limit: Rational| {
        let mut limited = free.clone();
        limited.requirements.insert(0, Requirement { quantity: swept.clone(), is_floor: false, value: limit.clone() });
        let planned = plan::solve(problem, &limited, tolerance, watch)?;
        let verdict = match planned.finding {
            Finding::Optimal(_) => "optimal",
            Finding::Infeasible(_) => "infeasible",
            Finding::Undecided(_) => "undecided",
        };
        let best = feasible(&planned.finding).and(planned.objective).map(|total| total.figure.value);
        Ok(FrontierPoint { limit, verdict, best, multiplier: best.and(planned.multipliers.first()).map(|it| it.value) })
    };
    let limits = limits(least, most, options.points, tolerance).into_iter().take_while(|_| !watch.is_stopped());
    let points = limits.map(point).collect::<Result<_, Fault>>()?;
    Ok((name, points))
}
