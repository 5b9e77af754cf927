//! The best policy for any question.

use std::time::Instant;

use surestep_formats::Asked;
use surestep_model::certificate::{self, Prover};
use surestep_model::{Faults, Watch};
use surestep_numeric::{Number, Rational};
use surestep_solve::plan::{self, Evaluated, Finding, Planned};
use surestep_verify::format::Certificate;

use super::names::REWARD;
use super::{frontier, notes};
use crate::options::Options;
use crate::solve::{Frontier, require_few_limits, require_reward, swept_cost};
use crate::{SolveOptions, words};

/// The answer to a planning question.
#[derive(Clone, Debug)]
pub struct Planning<N> {
    /// The problem and the question.
    pub asked: Asked<N>,
    /// What was found.
    pub planned: Planned<N>,
    /// The name of a cost, and the optimum at a range of limits on it.
    pub frontier: Option<Frontier>,
    /// The proof of an exact answer.
    pub certificate: Option<Certificate>,
    /// The time taken, without reading.
    pub seconds: f64,
}

/// Refuses what cannot be answered, and gives the cost whose frontier is asked for.
fn check<N: Number>(asked: &Asked<N>, options: &SolveOptions) -> Result<Option<usize>, Faults> {
    let Asked { problem, question, .. } = asked;
    options.validate()?;
    require_few_limits(problem, question.requirements.len())?;
    // Without a reward, limits may still be shown to be out of reach. At discount 1 a loop could hide why that fails.
    if question.objective == REWARD && (question.requirements.is_empty() || asked.is_undiscounted_sum()) {
        require_reward(problem)?;
    }
    let swept = swept_cost(problem, options)?;
    if swept.is_some() {
        problem.require_start()?;
    }
    Ok(swept)
}

/// Answers the question in doubles, with bounds that include rounding.
///
/// # Errors
/// If an option is faulty, the optimum is infinite or not defined, or the question does not fit the problem or is too large.
pub fn plan(asked: Asked<f64>, options: &SolveOptions, watch: &Watch) -> Result<Planning<f64>, Faults> {
    let swept = check(&asked, options)?;
    let began = Instant::now();
    let planned = plan::solve(&asked.problem, &asked.question, options.tolerance.to_double(), watch)?;
    let frontier = swept.map(|cost| frontier(&asked.problem, &asked.question, cost, options, watch)).transpose()?;
    Planning { asked, planned, frontier, certificate: None, seconds: began.elapsed().as_secs_f64() }.explained()
}

/// Answers it in fractions. Past the size for exact work it gives bounds, and is undecided.
///
/// # Errors
/// As [`plan()`].
pub fn plan_exactly(
    mut asked: Asked<Rational>,
    options: &SolveOptions,
    watch: &Watch,
) -> Result<Planning<Rational>, Faults> {
    let swept = check(&asked, options)?;
    let began = Instant::now();
    let stated = certificate::problem(&asked.problem);
    let mut prover = Prover::new(&stated);
    let proved = plan::prove(&asked.problem, &asked.question, &mut prover, watch)?;
    let claims = prover.into_claims();
    let certificate = proved.is_some().then(|| Certificate::new(stated, claims));
    let doubles = asked.problem.to_doubles();
    let planned = match proved {
        Some(planned) => planned,
        None => {
            asked.problem.notes.extend((!watch.is_stopped()).then(|| words::PAST_EXACT_WORK.to_owned()));
            let Planned { evidence, objective, state_bounds, .. } =
                plan::solve(&doubles, &asked.question, options.tolerance.to_double(), watch)?;
            Planned { finding: Finding::Undecided(None), evidence, objective, multipliers: Vec::new(), state_bounds }
        }
    };
    let frontier = swept.map(|cost| frontier(&doubles, &asked.question, cost, options, watch)).transpose()?;
    Planning { asked, planned, frontier, certificate, seconds: began.elapsed().as_secs_f64() }.explained()
}

pub(super) fn feasible<N>(finding: &Finding<N>) -> Option<&Evaluated<N>> {
    match finding {
        Finding::Optimal(feasible) | Finding::Undecided(Some(feasible)) => Some(feasible),
        Finding::Infeasible(_) | Finding::Undecided(None) => None,
    }
}

impl<N: Number> Planning<N> {
    /// The policy with its figures, if one was found that keeps every requirement.
    pub fn feasible(&self) -> Option<&Evaluated<N>> {
        feasible(&self.planned.finding)
    }

    /// Without a start: the least and the greatest optimum of any state in which an episode can go on.
    pub fn range(&self) -> Option<[f64; 2]> {
        let Asked { problem, question, .. } = &self.asked;
        let ends = problem.mdp.marks(&question.until);
        let bounds = self.planned.state_bounds.iter().zip(ends).filter(|(_, ends)| problem.start.is_none() && !ends);
        let optima = bounds.filter_map(|(bounds, _)| bounds.map(|[lower, upper]| [lower.midpoint(upper); 2]));
        optima.reduce(|one, other| [one[0].min(other[0]), one[1].max(other[1])])
    }

    /// The same, with the notes that say how to take it.
    fn explained(mut self) -> Result<Self, Faults> {
        let (asked, found) = (&self.asked, self.feasible());
        // Requirements that no policy keeps are an answer with any reward.
        if found.is_some() && asked.question.objective == REWARD {
            require_reward(&asked.problem)?;
        }
        let mdp = &asked.problem.mdp;
        let mut all = notes::setting(asked);
        all.extend(notes::rivals(asked).map(str::to_owned));
        if let Some(found) = found {
            let lacks_value = |&state: &usize| self.planned.state_bounds.get(state) == Some(&None);
            let lost: Vec<usize> =
                mdp.acting_states().filter(|_| asked.problem.start.is_none()).filter(lacks_value).collect();
            all.extend(
                (!lost.is_empty()).then(|| format!("There is no finite optimum from {}.", notes::named(mdp, &lost))),
            );
            all.extend(notes::resting(asked, &found.resting, true));
            all.extend(notes::form(asked, &found.plan));
        }
        self.asked.problem.notes.splice(0..0, all);
        Ok(self)
    }
}
