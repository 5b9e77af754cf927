//! `evaluate`: a policy's return and costs.

use std::path::Path;

use serde_json::Value;
use surestep_formats::{Cell, write_table};
use surestep_model::certificate::{self, Prover};
use surestep_model::{Faults, Policy, Problem};
use surestep_numeric::{Number, Rational};
use surestep_report::{Figure, Summary};
use surestep_solve::evaluation::{self, Evaluation};
use surestep_solve::proposal::Verdict;
use surestep_verify::format::Certificate;

use crate::totals::figure_rows;
use crate::{Answer, Spelling, Status, pages, records, words};

/// A policy's figures on a problem.
#[derive(Clone, Debug)]
pub struct Evaluated<N> {
    /// The problem.
    pub problem: Problem<N>,
    /// The policy.
    pub policy: Policy<N>,
    /// Its return and costs.
    pub evaluation: Evaluation,
    /// The proof of exact figures.
    pub certificate: Option<Certificate>,
}

/// Evaluates `policy` in doubles, with bounds that include rounding.
///
/// # Errors
/// If the problem has no start, or at discount 1 the policy may never end.
pub fn evaluate(problem: Problem<f64>, policy: Policy<f64>) -> Result<Evaluated<f64>, Faults> {
    evaluation::require_defined(&problem, &policy)?;
    Ok(Evaluated { evaluation: evaluation::bounded(&problem, &policy), problem, policy, certificate: None })
}

/// Evaluates `policy` in fractions. Past the size for exact work it gives bounds, and is undecided.
///
/// # Errors
/// As [`evaluate`].
pub fn evaluate_exactly(
    mut problem: Problem<Rational>,
    policy: Policy<Rational>,
) -> Result<Evaluated<Rational>, Faults> {
    evaluation::require_defined(&problem, &policy)?;
    let stated = certificate::problem(&problem);
    let mut prover = Prover::new(&stated);
    let proved = evaluation::proved(&problem, &policy, &mut prover);
    let claims = prover.into_claims();
    let certificate = proved.is_some().then(|| Certificate::new(stated, claims));
    problem.notes.extend(proved.is_none().then(|| words::PAST_EXACT_WORK.to_owned()));
    let evaluation = proved.unwrap_or_else(|| evaluation::bounded(&problem.to_doubles(), &policy.to_doubles()));
    Ok(Evaluated { problem, policy, evaluation, certificate })
}

impl<N: Number> Evaluated<N> {
    /// Whether fractions were asked for, and the problem is too large for them.
    pub(crate) fn is_past_exact_work(&self) -> bool {
        N::EXACT && self.certificate.is_none()
    }

    /// The one verdict behind the words, the JSON and the exit code.
    pub(crate) fn verdict(&self) -> Verdict {
        match self.evaluation.verdict(&self.problem) {
            _ if self.is_past_exact_work() => Verdict::Undecided,
            Verdict::Feasible if !self.has_bounded_return() => Verdict::Undecided,
            verdict => verdict,
        }
    }

    fn has_bounded_return(&self) -> bool {
        let reward = &self.evaluation.reward;
        reward.figure.exact.is_some() || reward.bounds.iter().all(|bound| bound.is_finite())
    }

    /// Writes a row for each state and action: its probability, its occupancy, and each signal's value and advantage.
    pub fn write_values(&self, path: &Path) -> Result<(), Faults> {
        write_values(&self.problem, &self.policy, path)
    }
}

pub(crate) fn write_values<N: Number>(problem: &Problem<N>, policy: &Policy<N>, path: &Path) -> Result<(), Faults> {
    let (mdp, discount) = (&problem.mdp, problem.gamma());
    let found = evaluation::breakdown(problem, policy)
        .map_err(|error| problem.place.fault(error, "leave out --exact, or lower the discount"))?;
    let prefixes = [String::new()].into_iter().chain(mdp.costs().iter().map(|cost| format!("{cost}_")));
    let figures = prefixes.flat_map(|prefix| [format!("{prefix}value"), format!("{prefix}advantage")]);
    let headers: Vec<String> =
        ["state", "action", "probability", "occupancy"].map(str::to_owned).into_iter().chain(figures).collect();
    let states = surestep_formats::NameColumn::of_states(mdp);
    let actions = surestep_formats::NameColumn::of_actions(mdp);
    let row = |(state, choice): (usize, usize)| {
        let chance = &policy.0[choice];
        let mut row = vec![
            states.cell(mdp.states().get(state)),
            actions.cell(mdp.action_name(choice)),
            Cell::of(Some(chance)),
            Cell::of(Some(&(found.visits[state].clone() * chance))),
        ];
        let leads_to_values =
            mdp.outcomes(choice).filter_map(|outcome| mdp.next(outcome)).all(|next| found.is_defined[next]);
        for (signal, values) in mdp.signals().zip(&found.values) {
            let value = found.is_defined[state].then_some(&values[state]);
            let advantage = value
                .filter(|_| leads_to_values)
                .map(|value| mdp.action_value(choice, signal, &discount, values) - value);
            row.extend([Cell::of(value), Cell::of(advantage.as_ref())]);
        }
        row
    };
    Ok(write_table(path, &headers, mdp.pairs().map(row))?)
}

impl<N: Number> Answer for Evaluated<N> {
    fn respelled_json(&self, spelling: Spelling) -> Value {
        records::to_json(self.record(), spelling)
    }

    fn summary(&self) -> Summary {
        let mut summary = Summary::new(words::title(&self.problem));
        let verdict = match self.verdict() {
            Verdict::Feasible if self.problem.limits.is_empty() => {
                format!("The policy's return is {}", words::precise(self.evaluation.reward.figure.value))
            }
            Verdict::Feasible => "The policy is feasible".to_owned(),
            Verdict::Infeasible => "The policy is infeasible".to_owned(),
            Verdict::Undecided if self.is_past_exact_work() => words::NO_EXACT_ANSWER.to_owned(),
            Verdict::Undecided if !self.has_bounded_return() => {
                "Undecided: floating point cannot bound the return; try --exact".to_owned()
            }
            Verdict::Undecided => words::TOO_CLOSE_TO_CALL.to_owned(),
        };
        summary.verdict(verdict, self.evaluation.evidence.label(), self.status().tone());
        summary.table(["", "Value", "Error", "Limit"], figure_rows(&self.problem, &self.evaluation));
        self.problem.notes.iter().for_each(|note| summary.text(note));
        if self.is_past_exact_work() {
            summary.text(words::WITHOUT_EXACT);
        }
        summary
    }

    fn certificate(&self) -> Option<&Certificate> {
        self.certificate.as_ref()
    }

    fn advice(&self) -> Vec<String> {
        if self.is_past_exact_work() {
            return vec![words::WITHOUT_EXACT.to_owned()];
        }
        pages::policies::evaluation_advice(self.status())
    }

    fn figures(&self) -> Vec<Figure> {
        pages::policies::evaluation(self)
    }

    fn status(&self) -> Status {
        self.verdict().into()
    }
}
