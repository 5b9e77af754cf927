//! The figures of a policy in any form, for any question.

use surestep_formats::Asked;
use surestep_model::certificate::{self, Prover};
use surestep_model::{Fault, Faults, Plan, Problem, Question, Requirement, Watch};
use surestep_numeric::{Evidence, Number, Rational};
use surestep_solve::evaluation::Total;
use surestep_solve::plan::{self, Evaluated, described};
use surestep_solve::proposal::Verdict;
use surestep_verify::format::Certificate;

use super::{names, notes};
use crate::words;

/// A policy's figures for a planning question.
#[derive(Clone, Debug)]
pub struct Followed<N> {
    /// The problem and the question.
    pub asked: Asked<N>,
    /// The policy with its figures.
    pub evaluated: Evaluated<N>,
    /// The proof of exact figures.
    pub certificate: Option<Certificate>,
}

pub(super) fn stopped<N>(problem: &Problem<N>) -> Fault {
    problem.place.interrupted("the work")
}

fn in_doubles(
    problem: &Problem<f64>,
    question: &Question,
    plan: &Plan<f64>,
    watch: &Watch,
) -> Result<Evaluated<f64>, Fault> {
    problem.require_start()?;
    plan::evaluate(problem, question, plan, watch)?.ok_or_else(|| stopped(problem))
}

/// Evaluates `plan` in doubles, with bounds that include rounding.
///
/// # Errors
/// If there is no start, the objective or a limited sum is not finite, or the policy must end and may not.
pub fn follow(asked: Asked<f64>, plan: &Plan<f64>, watch: &Watch) -> Result<Followed<f64>, Faults> {
    let evaluated = in_doubles(&asked.problem, &asked.question, plan, watch)?;
    Followed { asked, evaluated, certificate: None }.explained()
}

/// Evaluates it in fractions. Past the size for exact work it gives bounds, and is undecided.
///
/// # Errors
/// As [`follow`].
pub fn follow_exactly(
    mut asked: Asked<Rational>,
    plan: &Plan<Rational>,
    watch: &Watch,
) -> Result<Followed<Rational>, Faults> {
    let stated = certificate::problem(&asked.problem);
    let mut prover = Prover::new(&stated);
    let proved = plan::evaluate_exactly(&asked.problem, &asked.question, plan, &mut prover, watch)?;
    let claims = prover.into_claims();
    let certificate = proved.is_some().then(|| Certificate::new(stated, claims));
    let evaluated = match proved {
        Some(evaluated) => evaluated,
        None => {
            asked.problem.notes.push(words::PAST_EXACT_WORK.to_owned());
            let Evaluated { totals, resting, .. } =
                in_doubles(&asked.problem.to_doubles(), &asked.question, &plan.to_doubles(), watch)?;
            Evaluated { plan: plan.clone(), totals, resting }
        }
    };
    Followed { asked, evaluated, certificate }.explained()
}

/// Whether `total` keeps `requirement`, if that is known.
pub(crate) fn keeps(total: &Total, requirement: &Requirement) -> Option<bool> {
    if !requirement.is_floor {
        return total.is_within(&requirement.value);
    }
    let mut negated = Total { bounds: [-total.bounds[1], -total.bounds[0]], ..total.clone() };
    negated.figure.exact = negated.figure.exact.map(|exact| -exact);
    negated.is_within(&-requirement.value.clone())
}

impl<N: Number> Followed<N> {
    /// The total of the objective.
    pub fn objective(&self) -> Option<&Total> {
        names::total(&self.asked, &self.evaluated, &self.asked.question.objective)
    }

    pub(crate) fn evidence(&self) -> Evidence {
        if self.certificate.is_some() { Evidence::Proved } else { Evidence::Bounded }
    }

    pub(crate) fn is_past_exact_work(&self) -> bool {
        N::EXACT && self.certificate.is_none()
    }

    pub(crate) fn has_bounded_objective(&self) -> bool {
        self.objective().is_some_and(|it| it.figure.exact.is_some() || it.bounds.iter().all(|bound| bound.is_finite()))
    }

    /// The one verdict behind the words, the JSON and the exit code.
    pub(crate) fn verdict(&self) -> Verdict {
        let side = |it: &Requirement| keeps(names::total(&self.asked, &self.evaluated, &it.quantity)?, it);
        let sides: Vec<Option<bool>> = self.asked.question.requirements.iter().map(side).collect();
        if self.is_past_exact_work() {
            Verdict::Undecided
        } else if sides.contains(&Some(false)) {
            Verdict::Infeasible
        } else if sides.contains(&None) || !self.has_bounded_objective() {
            Verdict::Undecided
        } else {
            Verdict::Feasible
        }
    }

    /// The same with its notes, unless a figure that is asked for does not exist.
    fn explained(mut self) -> Result<Self, Faults> {
        let Self { asked, evaluated, .. } = &self;
        let Asked { problem, question, .. } = asked;
        let states = notes::named(&problem.mdp, &evaluated.resting);
        if let Some(quantity) = question.asked().find(|it| names::total(asked, evaluated, it).is_none()) {
            let quantity = described(problem, quantity);
            let cause = format!(
                "the discount is 1, and the policy never ends from {states}, so the sum of {quantity} is infinite or not defined"
            );
            let help = "pass `--horizon H`, --average or a discount below 1, or mark the outcomes that end an episode as terminated";
            return Err(problem.place.fault(cause, help).into());
        }
        if question.must_end && !evaluated.resting.is_empty() {
            let cause = format!("only policies that are sure to end count, and this one may stay for ever in {states}");
            return Err(problem.place.fault(cause, "for its sums all the same, pass --may-not-end").into());
        }
        let mut all = notes::setting(asked);
        all.extend(notes::resting(asked, &evaluated.resting, false));
        self.asked.problem.notes.splice(0..0, all);
        Ok(self)
    }
}
