//! The answers to planning questions in words.

use std::path::Path;

use serde_json::Value;
use surestep_formats::{Asked, Cell, PolicyTable};
use surestep_model::{Faults, Quantity, Requirement, Watch};
use surestep_numeric::{Figure, Number, short};
use surestep_report::Summary;
use surestep_solve::evaluation::Total;
use surestep_solve::optimum::Conflict;
use surestep_solve::plan::{Evaluated, Finding};
use surestep_solve::proposal::Verdict;
use surestep_verify::format::Certificate;

use super::names::{self, REWARD, heading};
use super::values::write_values;
use super::{Followed, Planning};
use crate::solve::describe_frontier;
use crate::totals::value_and_error;
use crate::{Answer, Spelling, Status, pages, records, words};

fn limit_text(requirement: &Requirement) -> String {
    format!("{}{}", if requirement.is_floor { "≥ " } else { "" }, short(requirement.value.to_double()))
}

/// The value of `total`, or 0 if its bounds cannot tell it from that.
fn plain(total: &Total) -> f64 {
    if total.bounds[0] <= 0.0 && 0.0 <= total.bounds[1] { 0.0 } else { total.figure.value }
}

/// The name, value, error, limits and multipliers of each quantity.
fn rows<N: Number>(asked: &Asked<N>, policy: &Evaluated<N>, multipliers: &[Figure]) -> Vec<[String; 5]> {
    let Asked { problem, question, .. } = asked;
    let is_shown = |quantity: &Quantity| *quantity != REWARD || problem.has_reward || question.objective == REWARD;
    let row = |quantity: Quantity| {
        let own = || question.requirements.iter().enumerate().filter(|(_, it)| it.quantity == quantity);
        let limits: Vec<String> = own().map(|(_, it)| limit_text(it)).collect();
        let prices: Vec<String> = own().filter_map(|(at, _)| Some(short(multipliers.get(at)?.value))).collect();
        let [value, error] =
            names::total(asked, policy, &quantity).map_or(["not finite".to_owned(), String::new()], value_and_error);
        [heading(asked, &quantity), value, error, limits.join(", "), prices.join(", ")]
    };
    question.quantities(&problem.mdp).into_iter().filter(is_shown).map(row).collect()
}

fn title<N: Number>(asked: &Asked<N>) -> String {
    let until = (!asked.until.is_empty()).then(|| format!(", until {}", surestep_model::listing(&asked.until)));
    words::title(&asked.problem) + &until.unwrap_or_default()
}

impl<N: Number> Planning<N> {
    /// Writes the figures of the policy in each state, if one was found.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn write_values(&self, path: &Path, watch: &Watch) -> Result<(), Faults> {
        self.feasible().map_or(Ok(()), |found| write_values(&self.asked, &found.plan, path, watch))
    }

    fn headline(&self) -> String {
        let optimum = names::optimum(&self.asked);
        let everywhere = if self.asked.problem.start.is_none() { " from every state" } else { "" };
        let is_partial =
            self.asked.problem.mdp.acting_states().any(|it| self.planned.state_bounds.get(it) == Some(&None));
        match (&self.planned.finding, &self.planned.objective, self.range()) {
            (Finding::Optimal(_), Some(total), _) => {
                let place = if is_partial && !everywhere.is_empty() { " wherever it is finite" } else { everywhere };
                format!("Optimal: the {optimum} is {}{place}", words::precise(total.figure.value))
            }
            (Finding::Optimal(_), None, range) => {
                let [least, most] = range.unwrap_or_default().map(words::precise);
                format!("Optimal: the {optimum} is from {least} to {most}, depending on the first state")
            }
            (Finding::Infeasible(_), ..) => words::NO_FEASIBLE_POLICY.to_owned(),
            (Finding::Undecided(_), ..) if N::EXACT => words::NO_EXACT_ANSWER.to_owned(),
            (Finding::Undecided(_), ..) => words::BOUNDS_DO_NOT_MEET.to_owned(),
        }
    }

    fn describe_conflict(&self, conflict: &Conflict, summary: &mut Summary) {
        let requirements = &self.asked.question.requirements;
        let name = |it: &Requirement| heading(&self.asked, &it.quantity);
        let rows = requirements.iter().zip(&conflict.least_costs);
        summary.table(
            ["", "Limit", "Best on its own"],
            rows.map(|(it, best)| [name(it), limit_text(it), words::precise(plain(best))]),
        );
        if requirements.len() > 1 {
            let weighted = || requirements.iter().zip(&conflict.weights).filter(|(_, weight)| weight.value > 0.0);
            let signed = |it: &Requirement, weight: &Figure| if it.is_floor { -weight.value } else { weight.value };
            let terms: Vec<String> =
                weighted().map(|(it, weight)| format!("{} × {}", short(signed(it, weight)), name(it))).collect();
            let allowed: f64 = weighted().map(|(it, weight)| signed(it, weight) * it.value.to_double()).sum();
            summary.text(format!(
                "Under every policy, {} is at least {}, and the limits allow only {}.",
                terms.join(" + ").replace("+ -", "- "),
                words::precise(conflict.least_weighted_cost.value),
                words::precise(allowed)
            ));
        }
    }

    /// What the bounds say, unless the answer is exact.
    fn bounds_in_words(&self) -> Option<String> {
        let bounds = self.planned.objective.as_ref().map(|total| total.bounds);
        let known = match bounds {
            Some([lower, upper]) if lower.is_finite() && upper.is_finite() => {
                format!("The optimum is between {lower} and {upper}. ")
            }
            Some([_, upper]) if upper.is_finite() => format!("The optimum is at most {upper}. "),
            Some([lower, _]) if lower.is_finite() => format!("The optimum is at least {lower}. "),
            _ => String::new(),
        };
        let widths = self.planned.state_bounds.iter().flatten().map(|[lower, upper]| upper - lower);
        let gap = bounds.map_or_else(|| widths.fold(0.0, f64::max), |[lower, upper]| upper - lower);
        Some(match &self.planned.finding {
            Finding::Optimal(_) if !N::EXACT && gap > 0.0 => {
                format!("No feasible policy is over {:.0e} better than this one, rounding included.", 1.5 * gap)
            }
            Finding::Optimal(_) | Finding::Infeasible(_) => return None,
            Finding::Undecided(_) if N::EXACT => known + words::WITHOUT_EXACT,
            Finding::Undecided(None) if !self.asked.question.requirements.is_empty() => {
                known
                    + "A limit is too close to the best possible to tell whether any policy keeps it. Loosen it a little, or pass --exact."
            }
            Finding::Undecided(_) => known + "Rounding allows no closer bounds; raise --tolerance, or pass --exact.",
        })
    }
}

impl<N: Number> Answer for Planning<N> {
    fn respelled_json(&self, spelling: Spelling) -> Value {
        records::to_json(self.record(), spelling)
    }

    fn summary(&self) -> Summary {
        let mut summary = Summary::new(title(&self.asked));
        summary.verdict(self.headline(), self.planned.evidence.label(), self.status().tone());
        if let Some(found) = self.feasible().filter(|_| self.asked.problem.start.is_some()) {
            summary.table(
                ["", "Value", "Error", "Limit", "Multiplier"],
                rows(&self.asked, found, &self.planned.multipliers),
            );
        }
        if let Finding::Infeasible(conflict) = &self.planned.finding {
            self.describe_conflict(conflict, &mut summary);
        }
        self.bounds_in_words().into_iter().for_each(|text| summary.text(text));
        if let Some(frontier) = &self.frontier {
            describe_frontier(frontier, "Optimum", &mut summary);
        }
        self.asked.problem.notes.iter().for_each(|note| summary.text(note));
        summary
    }

    fn certificate(&self) -> Option<&Certificate> {
        self.certificate.as_ref()
    }

    fn policy(&self) -> Option<Vec<(&str, &str, Cell)>> {
        let mdp = &self.asked.problem.mdp;
        Some(crate::solve::policy_rows(mdp, &self.feasible()?.plan.stationary(mdp)?))
    }

    fn policy_table(&self) -> Option<PolicyTable<'_>> {
        Some(PolicyTable::new(&self.asked.problem.mdp, &self.feasible()?.plan, self.asked.question.criterion))
    }

    fn advice(&self) -> Vec<String> {
        pages::planning::advice(self)
    }

    fn figures(&self) -> Vec<surestep_report::Figure> {
        pages::planning::solution(self)
    }

    fn status(&self) -> Status {
        match self.planned.finding {
            Finding::Optimal(_) => Status::Done,
            Finding::Infeasible(_) => Status::Refused,
            Finding::Undecided(_) => Status::Undecided,
        }
    }
}

impl<N: Number> Followed<N> {
    /// Writes the figures of the policy in each state.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn write_values(&self, path: &Path, watch: &Watch) -> Result<(), Faults> {
        write_values(&self.asked, &self.evaluated.plan, path, watch)
    }
}

impl<N: Number> Answer for Followed<N> {
    fn respelled_json(&self, spelling: Spelling) -> Value {
        records::to_json(self.record(), spelling)
    }

    fn summary(&self) -> Summary {
        let mut summary = Summary::new(title(&self.asked));
        let objective = names::objective(&self.asked);
        let verdict = match (self.verdict(), self.objective()) {
            (Verdict::Feasible, Some(total)) if self.asked.question.requirements.is_empty() => {
                format!("The policy's {objective} is {}", words::precise(total.figure.value))
            }
            (Verdict::Feasible, _) => "The policy is feasible".to_owned(),
            (Verdict::Infeasible, _) => "The policy is infeasible".to_owned(),
            _ if self.is_past_exact_work() => words::NO_EXACT_ANSWER.to_owned(),
            _ if !self.has_bounded_objective() => {
                format!("Undecided: floating point cannot bound the {objective}; try --exact")
            }
            _ => words::TOO_CLOSE_TO_CALL.to_owned(),
        };
        summary.verdict(verdict, self.evidence().label(), self.status().tone());
        let rows = rows(&self.asked, &self.evaluated, &[]).into_iter();
        summary.table(
            ["", "Value", "Error", "Limit"],
            rows.map(|[name, value, error, limit, _]| [name, value, error, limit]),
        );
        self.asked.problem.notes.iter().for_each(|note| summary.text(note));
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

    fn figures(&self) -> Vec<surestep_report::Figure> {
        pages::planning::evaluation(self)
    }

    fn status(&self) -> Status {
        self.verdict().into()
    }
}
