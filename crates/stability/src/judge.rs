//! Decides any method on one prediction task: exactly where the size allows, else in doubles.

use std::cell::OnceCell;

use dashu_base::BitTest;
use surestep_linalg::Matrix;
use surestep_model::certificate::{Prover, fraction, matrix};
use surestep_model::{Chain, Features, Policy, Prediction, Problem, Signal, Weighting};
use surestep_numeric::{Dense, Evidence, ExactMatrix, Number, Rational, common_denominator};
use surestep_verify::format;

use crate::analysis::SIDE_RESULT_STATES;
use crate::approximate::ApproximateTask;
use crate::search::Search;
use crate::{Decision, ExpectedUpdate, Method, Settings, Task, Verdict, numerical};

const MOST_EXACT_WEIGHTS: usize = 1_024;
const MOST_FLOAT_WEIGHTS: usize = 2_048;
/// The limit on the bits of a matrix with an entry for each state and feature.
const MOST_MATRIX_BITS: usize = 1 << 31;
/// Past so many bits in the denominators of all rows of a system, its exact solution takes seconds.
const MOST_QUICK_BITS: usize = 4_000;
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
    exact: OnceCell<Option<Task<Rational>>>,
    approximate: OnceCell<Option<ApproximateTask>>,
    doubles: OnceCell<Option<Doubles>>,
}

impl<'a> Judge<'a> {
    pub fn new(problem: &'a Problem<Rational>, prediction: &'a Prediction<Rational>) -> Self {
        Self { problem, prediction, exact: OnceCell::new(), approximate: OnceCell::new(), doubles: OnceCell::new() }
    }

    /// The task in exact numbers, if it is within the size for that.
    pub fn exact(&self) -> Option<&Task<Rational>> {
        let Self { problem, prediction, .. } = *self;
        let weights = || fits_exact_work(problem, prediction).then(|| prediction.state_weights(problem).ok())?;
        self.exact.get_or_init(|| Some(Task::new(problem, prediction, weights()?))).as_ref()
    }

    /// Whether the update of a large problem needs a solution that would be long in exact numbers.
    fn has_long_solutions(&self, settings: &Settings) -> bool {
        let mdp = &self.problem.mdp;
        let is_long = |policy: &Policy<Rational>, extra_bits: usize| {
            let chain = Chain::new(mdp, policy);
            let bits = |state: usize| {
                let row = chain.moves().row(state).iter().map(|(_, chance)| chance);
                common_denominator(row, MOST_QUICK_BITS).map_or(MOST_QUICK_BITS, |it| it.bit_len() + extra_bits)
            };
            mdp.acting_states().map(bits).sum::<usize>() > MOST_QUICK_BITS
        };
        let is_stationary = matches!(self.prediction.weighting, Weighting::Stationary);
        let factor_bits = (&settings.discount * &settings.lambda).denominator().bit_len();
        mdp.size() > SIDE_RESULT_STATES
            && ((is_stationary && is_long(&self.prediction.behavior, 0))
                || (!settings.is_one_step() && is_long(&self.prediction.target, factor_bits)))
    }

    /// The exact task for a proof about sampled runs, which is left out if it would be slow and is not asked for in `full`.
    pub fn exact_for_runs(&self, settings: &Settings, full: bool) -> Option<&Task<Rational>> {
        if full || !self.has_long_solutions(settings) { self.exact() } else { None }
    }

    /// The exact update, unless approximate solutions are to be tried first.
    pub fn quick_update(&self, settings: &Settings) -> Option<ExpectedUpdate<Rational>> {
        if self.has_long_solutions(settings) { None } else { self.exact_update(settings) }
    }

    pub fn weight_count(&self, settings: &Settings) -> usize {
        self.prediction.feature_count * if settings.method.has_second_weights() { 2 } else { 1 }
    }

    pub fn exact_update(&self, settings: &Settings) -> Option<ExpectedUpdate<Rational>> {
        (self.weight_count(settings) <= MOST_EXACT_WEIGHTS).then(|| self.exact())??.update(settings).ok()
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
        let approximate = self.approximate.get().and_then(|it| Some(&it.as_ref()?.task));
        let weights = match self.exact.get().and_then(Option::as_ref).or(approximate) {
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

    /// The method with the solutions of `task` and `update`, as a claim states them.
    fn header(&self, settings: &Settings, task: &Task<Rational>, update: &ExpectedUpdate<Rational>) -> format::Update {
        format::Update {
            method: settings.method.in_certificate(),
            lambda: fraction(&settings.lambda),
            eta: settings.method.has_second_weights().then(|| fraction(&settings.eta)),
            discount: (settings.discount != self.problem.discount).then(|| fraction(&settings.discount)),
            stationary: matches!(self.prediction.weighting, Weighting::Stationary)
                .then(|| matrix(&Dense::vector(&task.weights))),
            emphasis: update.emphasis.as_ref().map(matrix),
            traces: update.traces.as_ref().map(matrix),
            behavior_traces: update.behavior_traces.as_ref().map(matrix),
            approximate: None,
        }
    }

    fn prove_exactly(
        &self,
        settings: &Settings,
        update: &ExpectedUpdate<Rational>,
        initial_weights: Option<&[Rational]>,
        prover: &mut Prover<'_>,
    ) -> Option<Decision> {
        let header = self.header(settings, self.exact()?, update);
        Search::new(update, header, prover).decide(self.prediction.feature_count, initial_weights)
    }

    fn prove_approximately(
        &self,
        settings: &Settings,
        initial_weights: Option<&[Rational]>,
        prover: &mut Prover<'_>,
    ) -> Option<Decision> {
        let build = || ApproximateTask::new(self.problem, self.prediction);
        let near = (self.weight_count(settings) <= MOST_EXACT_WEIGHTS)
            .then(|| self.approximate.get_or_init(build))?
            .as_ref()?;
        let update = near.task.update(settings).ok()?;
        let header =
            format::Update { approximate: Some(near.witness.clone()), ..self.header(settings, &near.task, &update) };
        let idle = near.idle_weights(settings);
        Search::new(&update, header, prover).decide_with_margin(self.prediction.feature_count, initial_weights, &idle)
    }

    /// The verdict on `settings`, given its [`quick_update`](Self::quick_update).
    pub fn decide(
        &self,
        settings: &Settings,
        update: Option<&ExpectedUpdate<Rational>>,
        initial_weights: Option<&[Rational]>,
        prover: &mut Prover<'_>,
    ) -> Decision {
        let proved = match update {
            Some(update) => self.prove_exactly(settings, update, initial_weights, prover),
            None => {
                let nearly = self.prove_approximately(settings, initial_weights, prover);
                // Only exact solutions can settle an update on the edge, or a start that is an exception.
                let is_settled = nearly.as_ref().is_some_and(|it| it.from_initial_weights != Some(Verdict::Undecided));
                let update = (!is_settled && self.has_long_solutions(settings)).then(|| self.exact_update(settings));
                update
                    .flatten()
                    .and_then(|update| self.prove_exactly(settings, &update, initial_weights, prover))
                    .or(nearly)
            }
        };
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
