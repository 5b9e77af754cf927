//! The records of `evaluate` and `solve`.

use surestep_model::Problem;
use surestep_numeric::Number;
use surestep_solve::evaluation::{Evaluation, Total};
use surestep_solve::optimum::{self, Finding};

use super::declaration::{record, serialize_as_record};
use super::{ByName, Decision, Evidence, Feasibility, Figure, Optimality, Real, Sentence};
use crate::{Assessed, Evaluated, Solved};

/// The confidence of the bounds on the costs of fresh episodes.
const TASK_CONFIDENCE: f64 = 0.95;

record! {
    /// The answer of `evaluate` on a finite problem.
    pub struct EvaluationRecord {
        /// The verdict, if there are limits or it is undecided.
        pub verdict: Option<Feasibility>,
        /// What the figures rest on.
        pub evidence: Evidence,
        /// The policy's total of the objective.
        pub objective: Figure,
        /// A pair around that total.
        pub objective_bounds: [Real; 2],
        /// The policy's expected return.
        pub r#return: Figure,
        /// Its expected costs.
        pub costs: ByName<Figure>,
        /// A pair around each cost.
        pub cost_bounds: ByName<[Real; 2]>,
        /// A pair around the return.
        pub return_bounds: [Real; 2],
        /// The chance of each label that is asked about, and of each cost passing its threshold.
        pub chances: Option<ByName<Figure>>,
        /// A pair around each chance.
        pub chance_bounds: Option<ByName<[Real; 2]>>,
        /// The reward and the costs whose sums are infinite or not defined.
        pub not_finite: Option<Vec<String>>,
        /// The floors.
        pub floors: Option<ByName<Real>>,
        /// The most steps that count.
        pub horizon: Option<usize>,
        /// The limits.
        pub limits: ByName<Real>,
        /// The problem's file, or its built-in name.
        pub problem: String,
        /// What else is worth knowing about the input or the result.
        pub notes: Vec<Sentence>,
        /// The columns, arrays and costs that played no part.
        pub ignored: Vec<String>,
    }
}

record! {
    /// The answer of `evaluate` on fresh episodes of a task.
    pub struct TaskEvaluationRecord {
        /// Whether the policy keeps its limits.
        pub verdict: Feasibility,
        /// What the verdict rests on.
        pub evidence: Evidence,
        /// The confidence of the verdict and of the bounds on the costs.
        pub confidence: Real,
        /// The discount of the return and of the limits.
        pub discount: Real,
        /// The steps that the promise covers. Without one, it covers whole episodes.
        pub horizon: Option<u64>,
        /// The mean return.
        pub r#return: Real,
        /// The standard error of the mean return.
        pub return_standard_error: Real,
        /// The estimate of each cost.
        pub costs: ByName<Real>,
        /// A pair around each cost.
        pub cost_bounds: ByName<[Real; 2]>,
        /// The number of fresh episodes.
        pub episodes: u64,
        /// What else is worth knowing about the input or the result.
        pub notes: Vec<Sentence>,
        /// The columns, arrays and costs that played no part.
        pub ignored: Vec<String>,
    }
}

record! {
    /// The answer of `solve`.
    pub struct SolutionRecord {
        /// What was found.
        pub verdict: Optimality,
        /// What the verdict rests on.
        pub evidence: Evidence,
        /// The optimum, whichever quantity it is of. Without a start it is given if all states agree on it.
        pub objective: Option<Figure>,
        /// A pair around the optimum.
        pub objective_bounds: Option<[Real; 2]>,
        /// Without a start: the least and the greatest optimum of any state.
        pub objective_range: Option<[Real; 2]>,
        /// The expected return of the feasible policy that was found.
        pub r#return: Option<Figure>,
        /// Its expected costs.
        pub costs: Option<ByName<Figure>>,
        /// A pair around each cost.
        pub cost_bounds: Option<ByName<[Real; 2]>>,
        /// The chance of each label that is asked about, and of each cost passing its threshold.
        pub chances: Option<ByName<Figure>>,
        /// A pair around each chance.
        pub chance_bounds: Option<ByName<[Real; 2]>>,
        /// The reward and the costs whose sums are infinite or not defined.
        pub not_finite: Option<Vec<String>>,
        /// The floors.
        pub floors: Option<ByName<Real>>,
        /// The most steps that count.
        pub horizon: Option<usize>,
        /// The columns of the policy's table, which show its form.
        pub policy_columns: Option<Vec<String>>,
        /// How fast the optimum improves as each limit or floor is loosened.
        pub multipliers: Option<ByName<Figure>>,
        /// When infeasible: the least that each cost can be on its own.
        pub least_costs: Option<ByName<Figure>>,
        /// When infeasible: weights under which every policy's costs add up to more than the limits do.
        pub conflict_weights: Option<ByName<Figure>>,
        /// When infeasible: the least that the costs add up to under those weights.
        pub least_weighted_cost: Option<Figure>,
        /// A pair around the optimum if that is of the reward, and else around the policy's return.
        pub return_bounds: Option<[Real; 2]>,
        /// The cost whose limit the frontier varies.
        pub frontier_cost: Option<String>,
        /// The best return at a range of limits.
        pub frontier: Option<Vec<FrontierPoint>>,
        /// The limits.
        pub limits: ByName<Real>,
        /// The problem's file, or its built-in name.
        pub problem: String,
        /// What else is worth knowing about the input or the result.
        pub notes: Vec<Sentence>,
        /// The columns, arrays and costs that played no part.
        pub ignored: Vec<String>,
    }
}

record! {
    /// The best return at one limit, in floating point.
    pub struct FrontierPoint {
        /// The limit.
        pub limit: Real,
        /// What was found there.
        pub verdict: Optimality,
        /// The optimum, if a feasible policy was found.
        pub objective: Option<Real>,
        /// The same, if the objective is the reward.
        pub r#return: Option<Real>,
        /// The slope of the best return in the limit.
        pub multiplier: Option<Real>,
    }
}

fn by_cost<N: Number, T>(problem: &Problem<N>, evaluation: &Evaluation, part: fn(&Total) -> T) -> ByName<T> {
    problem.mdp.costs().iter().zip(evaluation.costs.iter().map(part)).collect()
}

fn by_limit<N: Number, T>(problem: &Problem<N>, values: impl IntoIterator<Item = T>) -> ByName<T> {
    problem.limits.iter().map(|limit| problem.mdp.costs().get(limit.cost)).zip(values).collect()
}

fn limits<N: Number>(problem: &Problem<N>) -> ByName<Real> {
    by_limit(problem, problem.limits.iter().map(|limit| Real(limit.value.to_double())))
}

pub(super) fn figure(total: &Total) -> Figure {
    Figure::from(&total.figure)
}

pub(super) fn bounds(total: &Total) -> [Real; 2] {
    total.bounds.map(Real)
}

impl<N: Number> Evaluated<N> {
    /// The result as plain data.
    pub fn record(&self) -> EvaluationRecord {
        let Self { problem, evaluation, .. } = self;
        let verdict = Feasibility::from(self.verdict());
        EvaluationRecord {
            verdict: (!problem.limits.is_empty() || verdict == Feasibility::Undecided).then_some(verdict),
            evidence: evaluation.evidence.into(),
            objective: figure(&evaluation.reward),
            objective_bounds: bounds(&evaluation.reward),
            chances: None,
            chance_bounds: None,
            not_finite: None,
            floors: None,
            horizon: None,
            r#return: figure(&evaluation.reward),
            costs: by_cost(problem, evaluation, figure),
            cost_bounds: by_cost(problem, evaluation, bounds),
            return_bounds: bounds(&evaluation.reward),
            limits: limits(problem),
            problem: problem.place.source.to_string(),
            notes: Sentence::each(&problem.notes),
            ignored: problem.ignored.clone(),
        }
    }
}

serialize_as_record!(Evaluated<N>);

impl Assessed {
    /// The result as plain data.
    pub fn record(&self) -> TaskEvaluationRecord {
        let (mean_return, standard_error) = self.reward;
        let costs = || self.report.bounds.iter().map(|cost| (&cost.requirement.name, cost));
        TaskEvaluationRecord {
            verdict: match Decision::from(self.report.verdict) {
                Decision::Accept => Feasibility::Feasible,
                Decision::Reject => Feasibility::Infeasible,
                Decision::Undecided => Feasibility::Undecided,
            },
            evidence: Evidence::Statistical,
            confidence: Real(TASK_CONFIDENCE),
            discount: Real(self.discount),
            horizon: self.horizon,
            r#return: Real(mean_return),
            return_standard_error: Real(standard_error),
            costs: costs().map(|(name, cost)| (name, Real(cost.estimate))).collect(),
            cost_bounds: costs().map(|(name, cost)| (name, [Real(cost.lower), Real(cost.upper)])).collect(),
            episodes: self.report.episodes,
            notes: Sentence::each(&self.notes),
            ignored: self.ignored.clone(),
        }
    }
}

serialize_as_record!(Assessed);

impl<N: Number> Solved<N> {
    /// The result as plain data.
    pub fn record(&self) -> SolutionRecord {
        let Self { problem, solution, frontier, .. } = self;
        let feasible = solution.feasible();
        let (verdict, conflict) = match &solution.finding {
            Finding::Optimal(_) => (Optimality::Optimal, None),
            Finding::Infeasible(conflict) => (Optimality::Infeasible, Some(conflict)),
            Finding::Undecided(_) => (Optimality::Undecided, None),
        };
        SolutionRecord {
            verdict,
            evidence: solution.evidence.into(),
            objective: feasible.map(|found| figure(&found.evaluation.reward)),
            objective_bounds: conflict.is_none().then(|| solution.return_bounds.map(Real)),
            objective_range: None,
            policy_columns: feasible.map(|_| ["state", "action", "probability"].map(str::to_owned).into()),
            chances: None,
            chance_bounds: None,
            not_finite: None,
            floors: None,
            horizon: None,
            r#return: feasible.map(|found| figure(&found.evaluation.reward)),
            costs: feasible.map(|found| by_cost(problem, &found.evaluation, figure)),
            cost_bounds: feasible.map(|found| by_cost(problem, &found.evaluation, bounds)),
            multipliers: feasible.map(|found| by_limit(problem, found.multipliers.iter().map(Figure::from))),
            least_costs: conflict.map(|conflict| by_limit(problem, conflict.least_costs.iter().map(figure))),
            conflict_weights: conflict.map(|conflict| by_limit(problem, conflict.weights.iter().map(Figure::from))),
            least_weighted_cost: conflict.map(|conflict| Figure::from(&conflict.least_weighted_cost)),
            return_bounds: conflict.is_none().then(|| solution.return_bounds.map(Real)),
            frontier_cost: frontier.as_ref().map(|(cost, _)| cost.clone()),
            frontier: frontier
                .as_ref()
                .map(|(_, points)| points.iter().map(|point| FrontierPoint::of(point, true)).collect()),
            limits: limits(problem),
            problem: problem.place.source.to_string(),
            notes: Sentence::each(&problem.notes),
            ignored: problem.ignored.clone(),
        }
    }
}

serialize_as_record!(Solved<N>);

impl FrontierPoint {
    pub(super) fn of(point: &optimum::FrontierPoint, is_of_reward: bool) -> Self {
        Self {
            limit: Real(point.limit.to_double()),
            verdict: match point.verdict {
                "optimal" => Optimality::Optimal,
                "infeasible" => Optimality::Infeasible,
                _ => Optimality::Undecided,
            },
            objective: point.best.map(Real),
            r#return: point.best.filter(|_| is_of_reward).map(Real),
            multiplier: point.multiplier.map(Real),
        }
    }
}
