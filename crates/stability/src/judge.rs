//! Decides any method on one prediction task: exactly where the size allows, else in doubles.

use std::cell::OnceCell;

use surestep_linalg::Matrix;
use surestep_model::certificate::{Prover, fraction, matrix};
use surestep_model::{Chain, Features, Prediction, Problem, Signal, Weighting};
use surestep_numeric::{Dense, Evidence, ExactMatrix, Number, Rational, common_denominator};
use surestep_verify::format;

use crate::search::Search;
use crate::{Decision, ExpectedUpdate, Method, Settings, Task, Verdict, numerical};

const MOST_EXACT_WEIGHTS: usize = 1_024;
const MOST_FLOAT_WEIGHTS: usize = 2_048;
/// The limit on the bits of a matrix with an entry for each state and feature.
const MOST_MATRIX_BITS: usize = 1 << 31;
/// The relative error allowed for in a matrix that was built in doubles.
const ROUNDING: f64 = 1e-12;

/// The task in doubles.
pub struct Doubles {
    pub problem: Problem<f64>,
    pub task: Task<f64>,
    /// The projector on the weights that no state's features touch.
    idle: Matrix,
}

impl Doubles {
    /// A, made invertible where features depend on each other.
    pub fn deflated(&self, update: &ExpectedUpdate<f64>, method: Method) -> Option<Matrix> {
        let count = self.idle.rows();
        // TDRC's regulariser acts on all second weights.
        let blocks = if method.regularizes_second_weights() { 1 } else { 2 };
        let entry = |i: usize, j: usize| {
            if i / count == j / count && i / count < blocks { self.idle[(i % count, j % count)] } else { 0.0 }
        };
        if self.idle.max_abs() == 0.0 {
            Some(update.a.clone())
        } else {
            numerical::deflate(&update.a, &Matrix::from_fn(update.size(), update.size(), entry))
        }
    }
}

pub struct Judge<'a> {
    pub problem: &'a Problem<Rational>,
    pub prediction: &'a Prediction<Rational>,
    pub exact: Option<Task<Rational>>,
    doubles: OnceCell<Option<Doubles>>,
}

impl<'a> Judge<'a> {
    pub fn new(problem: &'a Problem<Rational>, prediction: &'a Prediction<Rational>) -> Self {
        let weights = fits_exact_work(problem, prediction).then(|| prediction.state_weights(problem).ok()).flatten();
        Self {
            problem,
            prediction,
            exact: weights.map(|weights| Task::new(problem, prediction, weights)),
            doubles: OnceCell::new(),
        }
    }

    pub fn weight_count(&self, settings: &Settings) -> usize {
        self.prediction.feature_count * if settings.method.has_second_weights() { 2 } else { 1 }
    }

    pub fn exact_update(&self, settings: &Settings) -> Option<ExpectedUpdate<Rational>> {
        self.exact.as_ref().filter(|_| self.weight_count(settings) <= MOST_EXACT_WEIGHTS)?.update(settings).ok()
    }

    /// The task in doubles, if `settings` is within the size for that.
    pub fn doubles(&self, settings: &Settings) -> Option<&Doubles> {
        (self.weight_count(settings) <= MOST_FLOAT_WEIGHTS)
            .then(|| self.doubles.get_or_init(|| self.to_doubles()))?
            .as_ref()
    }

    pub fn float_update(&self, settings: &Settings) -> Option<(&Doubles, ExpectedUpdate<f64>)> {
        let doubles = self.doubles(settings)?;
        Some((doubles, doubles.task.update(settings).ok()?))
    }

    fn to_doubles(&self) -> Option<Doubles> {
        let problem = self.problem.to_doubles();
        let prediction = problem.prediction.as_ref()?;
        let weights = match &self.exact {
            Some(task) => task.weights.iter().map(Number::to_double).collect(),
            None => prediction.state_weights(&problem).ok()?,
        };
        let task = Task::new(&problem, prediction, weights);
        let svd = task.features.svd()?;
        let count = prediction.feature_count;
        // Doubles cannot tell dependent features from nearly dependent ones, so the exact features say which they are.
        let rank = match (svd.rank(1e-9), &self.prediction.features) {
            (rank, Features::Given(rows))
                if rank < svd.values.len() && common_denominator(rows, MOST_MATRIX_BITS / rows.len()).is_some() =>
            {
                ExactMatrix::from_fn(rows.len() / count, count, |state, feature| rows[state * count + feature].clone())
                    .modular_rank()
                    .ok()
            }
            _ => None,
        };
        let used = svd.right.first_columns(rank.unwrap_or(svd.values.len()));
        let idle = if used.columns() == count {
            Matrix::zeros(count, count)
        } else {
            used.times_t(&used).scaled(-1.0).shifted(1.0)
        };
        Some(Doubles { problem, task, idle })
    }

    /// The verdict on `settings`, whose exact `update` is at hand if it is within the size for exact work.
    pub fn decide(
        &self,
        settings: &Settings,
        update: Option<&ExpectedUpdate<Rational>>,
        initial_weights: Option<&[Rational]>,
        prover: &mut Prover<'_>,
    ) -> Decision {
        let proved = update.zip(self.exact.as_ref()).and_then(|(update, task)| {
            let header = format::Update {
                method: settings.method.in_certificate(),
                lambda: fraction(&settings.lambda),
                eta: settings.method.has_second_weights().then(|| fraction(&settings.eta)),
                discount: (settings.discount != self.problem.discount).then(|| fraction(&settings.discount)),
                stationary: matches!(self.prediction.weighting, Weighting::Stationary)
                    .then(|| matrix(&Dense::vector(&task.weights))),
                emphasis: update.emphasis.as_ref().map(matrix),
                traces: update.traces.as_ref().map(matrix),
                behavior_traces: update.behavior_traces.as_ref().map(matrix),
            };
            Search::new(update, header, prover).decide(self.prediction.feature_count, initial_weights)
        });
        let in_doubles = || {
            let (doubles, update) = self.float_update(settings)?;
            let increment = initial_weights
                .map(|weights| update.increment(&weights.iter().map(Number::to_double).collect::<Vec<_>>()));
            // Cancellation in I − γP can leave A far smaller than the terms whose rounding it carries.
            let terms = doubles.task.weighted(&doubles.task.features).t_times(&doubles.task.features).norm();
            let uncertainty = ROUNDING * update.a.norm().max(terms);
            let decision =
                numerical::decide(&doubles.deflated(&update, settings.method)?, uncertainty, increment.as_ref());
            Some(Decision { eigenvalues: update.a.eigenvalues()?, ..decision })
        };
        proved.or_else(in_doubles).unwrap_or_else(|| Decision::new(Verdict::Undecided, Evidence::Numerical))
    }
}

/// Whether the task's matrices stay within the limit once each is over one denominator.
fn fits_exact_work(problem: &Problem<Rational>, prediction: &Prediction<Rational>) -> bool {
    let Features::Given(rows) = &prediction.features else { return false };
    let most_bits = (MOST_MATRIX_BITS / rows.len().max(problem.mdp.probabilities().len())).min(1 << 17);
    let target = Chain::new(&problem.mdp, &prediction.target);
    let weights = if let Weighting::Given(weights) = &prediction.weighting { weights.as_slice() } else { &[] };
    let moves = target.moves().entries().map(|(_, _, value)| value);
    let rewards = target.one_step(Signal::Reward);
    prediction.feature_count <= MOST_EXACT_WEIGHTS
        && common_denominator(rows.iter().chain(moves).chain(weights).chain(&rewards), most_bits).is_some()
}
