//! The records of `evaluate` and `solve` for any planning question.

use surestep_formats::{Asked, PolicyTable};
use surestep_model::{Criterion, Quantity, Signal};
use surestep_numeric::Number;
use surestep_solve::evaluation::Total;
use surestep_solve::plan::{Evaluated, Finding};

use super::declaration::serialize_as_record;
use super::policies::{bounds, figure};
use super::{ByName, EvaluationRecord, Feasibility, Figure, FrontierPoint, Optimality, Real, Sentence, SolutionRecord};
use crate::planning::names::{self, REWARD};
use crate::{Followed, Planning};

/// A policy's totals, sorted by their keys in the record.
struct Totals<'a, N> {
    asked: &'a Asked<N>,
    policy: &'a Evaluated<N>,
}

impl<N: Number> Totals<'_, N> {
    fn each<T>(&self, is_wanted: fn(&Quantity) -> bool, part: fn(&Total) -> T) -> ByName<T> {
        let quantities = self.asked.question.quantities(&self.asked.problem.mdp);
        let wanted = quantities.iter().zip(&self.policy.totals).filter(|(quantity, _)| is_wanted(quantity));
        wanted.filter_map(|(quantity, total)| Some((names::key(self.asked, quantity), part(total.as_ref()?)))).collect()
    }

    fn reward(&self) -> Option<&Total> {
        names::total(self.asked, self.policy, &REWARD)
    }

    fn costs<T>(&self, part: fn(&Total) -> T) -> ByName<T> {
        self.each(|quantity| matches!(quantity, Quantity::Amount(Signal::Cost(_))), part)
    }

    fn chances<T>(&self, part: fn(&Total) -> T) -> Option<ByName<T>> {
        Some(self.each(|quantity| !matches!(quantity, Quantity::Amount(_)), part)).filter(|it| !it.0.is_empty())
    }

    fn not_finite(&self) -> Option<Vec<String>> {
        let quantities = self.asked.question.quantities(&self.asked.problem.mdp);
        let lacking = quantities.iter().zip(&self.policy.totals).filter(|(_, total)| total.is_none());
        let names: Vec<String> = lacking.map(|(quantity, _)| names::key(self.asked, quantity)).collect();
        (!names.is_empty()).then_some(names)
    }
}

fn required<N: Number>(asked: &Asked<N>, is_floor: bool) -> ByName<Real> {
    let own = asked.question.requirements.iter().filter(|it| it.is_floor == is_floor);
    own.map(|it| (names::key(asked, &it.quantity), Real(it.value.to_double()))).collect()
}

fn floors<N: Number>(asked: &Asked<N>) -> Option<ByName<Real>> {
    Some(required(asked, true)).filter(|floors| !floors.0.is_empty())
}

fn horizon<N>(asked: &Asked<N>) -> Option<usize> {
    if let Criterion::Horizon(steps) = asked.question.criterion { Some(steps) } else { None }
}

impl<N: Number> Planning<N> {
    fn by_requirement(&self, values: impl IntoIterator<Item = Figure>) -> ByName<Figure> {
        self.asked.question.requirements.iter().map(|it| names::requirement_key(&self.asked, it)).zip(values).collect()
    }

    /// The result as plain data.
    pub fn record(&self) -> SolutionRecord {
        let Self { asked, planned, frontier, .. } = self;
        let Asked { problem, question, .. } = asked;
        let (verdict, conflict) = match &planned.finding {
            Finding::Optimal(_) => (Optimality::Optimal, None),
            Finding::Infeasible(conflict) => (Optimality::Infeasible, Some(conflict)),
            Finding::Undecided(_) => (Optimality::Undecided, None),
        };
        let found = self.feasible();
        let totals = found.filter(|_| problem.start.is_some()).map(|policy| Totals { asked, policy });
        let totals = totals.as_ref();
        let objective = found.and(planned.objective.as_ref()).map(figure);
        let objective_bounds = planned.objective.as_ref().map(bounds);
        let is_of_reward = question.objective == REWARD;
        let reward = totals.and_then(Totals::reward);
        SolutionRecord {
            verdict,
            evidence: planned.evidence.into(),
            r#return: if is_of_reward { objective.clone() } else { reward.map(figure) },
            return_bounds: if is_of_reward { objective_bounds } else { reward.map(bounds) },
            objective,
            objective_bounds,
            objective_range: self.range().map(|range| range.map(Real)),
            costs: totals.map(|it| it.costs(figure)),
            cost_bounds: totals.map(|it| it.costs(bounds)),
            chances: totals.and_then(|it| it.chances(figure)),
            chance_bounds: totals.and_then(|it| it.chances(bounds)),
            not_finite: totals.and_then(Totals::not_finite),
            policy_columns: found.map(|it| PolicyTable::new(&problem.mdp, &it.plan, question.criterion).headers),
            multipliers: found.map(|_| self.by_requirement(planned.multipliers.iter().map(Figure::from))),
            least_costs: conflict.map(|it| self.by_requirement(it.least_costs.iter().map(figure))),
            conflict_weights: conflict.map(|it| self.by_requirement(it.weights.iter().map(Figure::from))),
            least_weighted_cost: conflict.map(|it| Figure::from(&it.least_weighted_cost)),
            frontier_cost: frontier.as_ref().map(|(cost, _)| cost.clone()),
            frontier: (frontier.as_ref())
                .map(|(_, points)| points.iter().map(|point| FrontierPoint::of(point, is_of_reward)).collect()),
            limits: required(asked, false),
            floors: floors(asked),
            horizon: horizon(asked),
            problem: problem.place.source.to_string(),
            notes: Sentence::each(&problem.notes),
            ignored: problem.ignored.clone(),
        }
    }
}

serialize_as_record!(Planning<N>);

impl<N: Number> Followed<N> {
    /// The result as plain data.
    pub fn record(&self) -> EvaluationRecord {
        let Self { asked, evaluated: policy, .. } = self;
        let Asked { problem, question, .. } = asked;
        let totals = Totals { asked, policy };
        let verdict = Feasibility::from(self.verdict());
        let value = |total: Option<&Total>| total.map_or(Figure { value: f64::NAN, exact: None }, figure);
        let around = |total: Option<&Total>| total.map_or([f64::NEG_INFINITY, f64::INFINITY].map(Real), bounds);
        EvaluationRecord {
            verdict: (!question.requirements.is_empty() || verdict == Feasibility::Undecided).then_some(verdict),
            evidence: self.evidence().into(),
            objective: value(self.objective()),
            objective_bounds: around(self.objective()),
            r#return: value(totals.reward()),
            return_bounds: around(totals.reward()),
            costs: totals.costs(figure),
            cost_bounds: totals.costs(bounds),
            chances: totals.chances(figure),
            chance_bounds: totals.chances(bounds),
            not_finite: totals.not_finite(),
            limits: required(asked, false),
            floors: floors(asked),
            horizon: horizon(asked),
            problem: problem.place.source.to_string(),
            notes: Sentence::each(&problem.notes),
            ignored: problem.ignored.clone(),
        }
    }
}

serialize_as_record!(Followed<N>);
